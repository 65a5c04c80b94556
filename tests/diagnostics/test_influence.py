import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm

MEASURES = ["fitted", "residual", "leverage", "standardized", "studentized", "cooks_d", "dffits"]


def test_measures_agree_with_leaving_each_row_out(sound):
    data = sound(25)
    table = lm.fit("y ~ x + g + offset(z)", data, weights="w").influence()
    root = np.sqrt(data["w"].to_numpy())
    design = np.column_stack([data["x"], *(data["g"] == level for level in "abc")]) * root[:, None]
    y = (data["y"] - data["z"]).to_numpy() * root
    whole, (squares,), *_ = np.linalg.lstsq(design, y)
    leverage = np.diagonal(design @ np.linalg.pinv(design))
    assert_allclose(table["fitted"], design @ whole / root + data["z"].to_numpy())
    assert_allclose(table["residual"], data["y"].to_numpy() - table["fitted"])
    assert_allclose(table["leverage"], leverage)
    assert_allclose(table["standardized"], (y - design @ whole) / np.sqrt(squares / 21 * (1 - leverage)))
    for row in range(25):
        without, (rest,), *_ = np.linalg.lstsq(np.delete(design, row, 0), np.delete(y, row))
        moved, sigma = design @ (whole - without), np.sqrt(rest / 20)
        miss = (y[row] - design[row] @ without) * np.sqrt(1 - leverage[row])
        assert_allclose(table["studentized"][row], miss / sigma)
        assert_allclose(table["cooks_d"][row], moved @ moved / (4 * squares / 21))
        assert_allclose(table["dffits"][row], moved[row] / sigma / np.sqrt(leverage[row]))


def test_a_frequency_gives_the_measures_of_one_copy(sound):
    data = sound(30)
    copies = np.repeat(np.arange(30), data["copies"])
    table, repeated = (
        lm.fit("y ~ x", data, frequencies="copies").influence(),
        lm.fit("y ~ x", data[copies]).influence(),
    )
    for name in MEASURES:
        assert_allclose(table[name][copies], repeated[name])


def test_dropped_rows_keep_their_numbers_across_batches(sound):
    data = sound(140_000).with_columns(x=pl.when(pl.col("z") > 0.3).then("x"))
    model = lm.fit("y ~ x", data)
    table, rows = model.influence(), np.flatnonzero(data["x"].is_not_null())
    assert (table["row"] == rows).all()
    assert_allclose(table["fitted"], model.predict(data[rows])["estimate"], atol=1e-12)


def test_a_row_with_leverage_one_has_no_measures(sound):
    data = sound(20).with_columns(g=pl.Series(["alone", *"ab" * 9, "a"]))
    table = lm.fit("y ~ x + g", data).influence()
    assert (table["leverage"][0], table["residual"][0]) == (1, 0)
    for name in MEASURES[3:]:
        assert np.flatnonzero(np.isnan(table[name])).tolist() == [0]
    assert "leverage 1" in table.notes[-1]


def test_exact_fits():
    x = np.arange(6.0)
    table = lm.fit("y ~ x", {"x": x, "y": 2 * x}).influence()
    assert np.isnan(table["cooks_d"]).all()
    assert "exact" in table.notes[0]
    assert "scale" in table.explain()
    assert lm.fit("y ~ x", {"x": x, "y": 2 * x + (x == 2)}).influence()["studentized"][2] > 1e6


def test_units_and_origins_change_nothing(sound):
    data = sound(40).with_columns((pl.col("x") * 1000).round())
    far = data.with_columns(pl.col("y") * 1e200, pl.col("x") + 1.7e9)
    tables = [lm.fit("y ~ poly(x, 3)", some).influence() for some in (data, far)]
    assert_allclose(tables[0]["dffits"], tables[1]["dffits"], rtol=1e-9)


def test_other_rows_are_refused(sound):
    with pytest.raises(lm.Error, match="other rows"):
        lm.fit("y ~ x", sound(20)).influence(data=sound(20, 1))


def test_the_explanation_works_the_most_influential_row(sound):
    table = pickle.loads(pickle.dumps(lm.fit("y ~ x", sound(30)).influence()))
    assert table.explain().startswith(f"Row {np.argmax(table['cooks_d'])},")
