import numpy as np
import pytest
from numpy.testing import assert_allclose

import lminfer as lm


@pytest.mark.parametrize("pieces", [1, 12])
@pytest.mark.parametrize("gap", [0, 1e9])
def test_against_the_model_of_cell_means(data, exact, pieces, gap):
    data["x"] = np.round(data["x"] / 3) + 1.7e9
    data["y"] = data["y"] + 1e12 + gap * (data["x"] % 2)
    batches = [{name: values[at::pieces] for name, values in data.items()} for at in range(pieces)]
    table = lm.fit("y ~ x + b + offset(z)", batches, weights="w").lack_of_fit()
    keys = np.char.add(data["x"].astype(str), data["b"])
    cells = [exact.of((keys == key) * 1) for key in np.unique(keys)]
    x, y, w = exact.of(data["x"]), data["y"] - data["z"], exact.of(data["w"])
    lack = exact.extra([x**0, x, *exact.sum_coded(data["b"])], cells, y, w)
    assert table["df"].tolist() == [len(cells) - 3, 72 - len(cells)]
    assert_allclose(table["sum_sq"], [lack, float(exact.sse(cells, y, w))], rtol=1e-10)


def test_frequencies_missing_rows_and_units(data):
    data["y"][3] = np.nan
    repeated = {name: np.repeat(values, data["w"]) for name, values in data.items()}
    expected = lm.fit("y ~ x + a", repeated).lack_of_fit()
    for unit in (1, 1e200):
        table = lm.fit("y ~ x + a", {**data, "y": data["y"] * unit}, frequencies="w").lack_of_fit()
        assert_allclose(table["df"], expected["df"])
        assert_allclose(table["statistic"], expected["statistic"])


def test_groups_are_of_the_underlying_columns():
    data = {"x": [-1, -1, -0.0, 0.0, 1, 1, 2, 2], "y": [1, 2, 0, 1, 5, 6, 3, 5]}
    model = lm.fit("y ~ I(x^2)", iter([data]))
    with pytest.raises(lm.Error, match="data="):
        model.lack_of_fit()
    table = model.lack_of_fit(data=data)
    assert table["df"].tolist() == [2, 4]
    assert "F(0.95; 2, 4)" in table.explain()


def test_nothing_to_test(data):
    with pytest.raises(lm.Error, match="replicates"):
        lm.fit("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]}).lack_of_fit()
    counted = {"x": [1, 2, 3], "y": [1, 3, 2], "f": [2, 2, 1]}
    for model, words in [
        (lm.fit("y ~ a * b", data), "cannot lack fit"),
        (lm.fit("y ~ 1", data), "cannot lack fit"),
        (lm.fit("y ~ x", counted, frequencies="f"), "no pure error"),
    ]:
        table = model.lack_of_fit()
        assert np.isnan(table["statistic"]).all()
        assert words in " ".join(table.notes)
