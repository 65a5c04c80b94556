"""What must not change robust errors: how the rows arrive, their units, and saving."""

import datetime
import pickle

import numpy as np
import polars as pl
import pytest
from covariance.textbook import design, simulated
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.covariance import working

OPTIONS = [
    {"cov": "HC1"},
    {"cov": "HC3"},
    {"cov": "CR1", "cluster": "cl"},
    {"cluster": "cl"},
    {"cov": "robust"},
]
every_kind = pytest.mark.parametrize("options", OPTIONS, ids=["HC1", "HC3", "CR1", "CR3", "robust"])


def assert_same(model, other, rtol=1e-9):
    for column in "std_error", "df":
        assert np.isfinite(model.coefficients()[column]).all()
        assert_allclose(model.coefficients()[column], other.coefficients()[column], rtol=rtol)
    assert_allclose(model.stats()["p_value"], other.stats()["p_value"], rtol=rtol)


@every_kind
@pytest.mark.parametrize("weights", [None, "w"])
def test_frequencies_are_repeated_rows(options, weights):
    data = simulated()
    repeated = {name: np.repeat(values, data["f"]) for name, values in data.items()}
    counted = lm.fit("y ~ x + g", data, frequencies="f", weights=weights, **options)
    assert_same(counted, lm.fit("y ~ x + g", repeated, weights=weights, **options))


@every_kind
@pytest.mark.parametrize("levels", [3, 16])
def test_clusters_may_span_batches_and_files_and_come_late(options, levels, tmp_path):
    frame = pl.DataFrame(simulated(levels=levels)).sort(pl.col("cl") == 4)
    whole = lm.fit("y ~ x + g", frame, weights="w", **options)
    assert_same(lm.fit("y ~ x + g", list(frame.iter_slices(7)), weights="w", **options), whole)
    for number, part in enumerate(frame.iter_slices(40)):
        part.write_csv(tmp_path / f"{number}.csv")
    assert_same(lm.fit("y ~ x + g", tmp_path / "*.csv", weights="w", **options), whole)
    assert_same(lm.fit("y ~ x + g", tmp_path.glob("*.csv"), weights="w", **options), whole)


@pytest.mark.parametrize(
    "label",
    [
        lambda g: f"site {g}",
        lambda g: g / 4,
        lambda g: 2**62 + g,
        lambda g: datetime.date(2020, 1, 1 + g),
    ],
)
def test_clusters_of_any_type(label):
    data = simulated()
    labels = [label(g) for g in data["cl"].tolist()]
    assert_same(lm.fit("y ~ x", data, cluster=labels), lm.fit("y ~ x", data, cluster="cl"))


@every_kind
def test_dropped_rows_and_their_clusters_do_not_count(options):
    frame, row = pl.DataFrame(simulated()), pl.int_range(pl.len())
    gaps = frame.with_columns(y=pl.when(row >= 10).then("y"), w=pl.col("w") * (pl.col("cl") != 3))
    kept = frame[10:].filter(pl.col("cl") != 3)
    batches = [gaps[:5], gaps[5:]]
    assert_same(
        lm.fit("y ~ x", batches, weights="w", **options), lm.fit("y ~ x", kept, weights="w", **options)
    )


def test_rows_without_a_cluster_are_dropped():
    frame = pl.DataFrame(simulated())
    model = lm.fit("y ~ x", frame.with_columns(cl=pl.when(pl.col("cl") != 2).then("cl")), cluster="cl")
    assert_same(model, lm.fit("y ~ x", frame.filter(pl.col("cl") != 2), cluster="cl"))
    assert any("9 clusters of cl" in note for note in model.notes)


@every_kind
@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_units(options, scale):
    data = simulated()
    plain = lm.fit("y ~ x", data, weights="w", **options).coefficients()
    for name, times in ("y", [scale, scale]), ("x", [1, 1 / scale]), ("w", 1):
        table = lm.fit("y ~ x", data | {name: data[name] * scale}, weights="w", **options).coefficients()
        assert_allclose(table["std_error"], plain["std_error"] * times, rtol=1e-10)
        assert_allclose(table["df"], plain["df"], rtol=1e-10)


@every_kind
@pytest.mark.parametrize("levels", [2, 20])
def test_timestamps_and_collinear_columns_keep_their_digits(options, levels):
    data = simulated(levels=levels)
    data["x"], data["z"] = np.round(data["x"] * 64), np.round(data["z"] * 64)
    hard = data | {"x": data["x"] + 1.7e15, "z": data["z"] + 2.0**30 * data["x"]}
    table, plain = (lm.fit("y ~ x + z + g", rows, **options).coefficients() for rows in (hard, data))
    for column in "std_error", "df":
        assert_allclose(table[column][2:], plain[column][2:], rtol=1e-11)


@every_kind
def test_a_quiet_group_keeps_its_digits_beside_a_loud_one(options):
    data = simulated()
    loud = data | {"y": data["y"] * np.where(data["g"] == "g01", 1e8, 1)}
    table, plain = (lm.fit("y ~ g", rows, **options).coefficients() for rows in (loud, data))
    assert_allclose(table["std_error"][::2], plain["std_error"][::2], rtol=1e-6)


@every_kind
def test_an_aliased_column_changes_nothing_else(options):
    data = simulated()
    table = lm.fit("y ~ x + I(2 * x) + z", data, **options).coefficients()
    plain = lm.fit("y ~ x + z", data, **options).coefficients()
    assert_allclose(table["p_value"], np.insert(plain["p_value"], 2, np.nan))


def test_arrays():
    data = simulated()
    model = lm.fit_arrays(design(data)[:, 1:], data["y"], cov="cr1", cluster=data["cl"])
    assert_same(model, lm.fit("y ~ x + z", data, cov="CR1", cluster="cl"))


@every_kind
@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ stamp * g", "y ~ z + x + I(2 * x) + factor(cl)"])
def test_a_saved_or_pickled_model_gives_the_same_tables(options, formula, tmp_path):
    data = simulated()
    model = lm.fit(formula, data | {"stamp": 1.7e12 + 1000 * data["x"]}, **options)
    model.save(tmp_path / "model")
    for copy in lm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.notes == model.notes
        assert_allclose(copy.stats()["p_value"], model.stats()["p_value"], rtol=1e-9)
        assert_allclose(copy.coefficients()["p_value"], model.coefficients()["p_value"], rtol=1e-9)
        assert_allclose(copy.estimate(model.names[1])["df"], model.coefficients()["df"][1], rtol=1e-6)


def test_a_large_loaded_model_needs_its_own_rows_for_a_new_hypothesis(tmp_path, monkeypatch):
    monkeypatch.setattr(working, "SAVED_RANK", 2)
    data = simulated()
    model = lm.fit("y ~ x + z", data, cluster="cl")
    model.save(tmp_path / "model")
    loaded = lm.load(tmp_path / "model")
    assert_allclose(loaded.test("-2 * x = 1")["df_den"], model.coefficients()["df"][1])
    assert_allclose(loaded.test("x = 1", "z = x")["df_den"], model.test()["df_den"])
    with pytest.raises(lm.Error, match="data="):
        loaded.estimate("x = z")
    assert_allclose(loaded.estimate("x = z", data=data)["p_value"], model.estimate("x = z")["p_value"])
    with pytest.raises(lm.Error, match="not those of the fit"):
        loaded.estimate("x = z", data=data | {"cl": np.roll(data["cl"], 1)})


def test_a_loaded_model_asks_for_clusters_that_were_given_as_values(tmp_path):
    data = simulated()
    model = lm.fit("y ~ x + z", data, cluster=data["cl"])
    model.save(tmp_path / "model")
    with pytest.raises(lm.Error, match=r"lm\.load\(path, data=\.\.\., cluster="):
        lm.load(tmp_path / "model").estimate("x = z", data=data)
    whole = lm.load(tmp_path / "model", data, cluster=data["cl"])
    assert_allclose(whole.estimate("x = z", data=data)["df"], model.estimate("x = z")["df"])


@every_kind
@pytest.mark.parametrize("loud", [1, 1e8])
def test_predictions_have_the_errors_of_the_same_hypotheses(options, loud):
    data = simulated()
    data["y"] = data["y"] * np.where(data["g"] == "g01", loud, 1)
    model = lm.fit("y ~ g * x", data, weights="w", **options)
    table = model.predict({"g": ["g00", "g02", "g00"], "x": [2, 0, None]})
    expected = model.estimate("Intercept + 2 * x", "Intercept + g[g02]")
    assert_allclose(table["std_error"], [*expected["std_error"], np.nan], rtol=1e-10 if loud == 1 else 1e-6)
