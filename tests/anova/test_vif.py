import numpy as np
import pytest
from numpy.testing import assert_allclose

import lminfer as lm


def test_against_determinants_of_correlations(data):
    x, z, q, r = data["x"], data["z"], data["a"] == "q", data["a"] == "r"
    covariance = np.cov([x, q, r, z, z**2, x * q, x * r], aweights=data["w"])
    expected = [
        np.linalg.det(covariance[np.ix_(own, own)])
        * np.linalg.det(np.delete(np.delete(covariance, own, 0), own, 1))
        / np.linalg.det(covariance)
        for own in ([0], [1, 2], [3, 4], [5, 6])
    ]
    for start in ("", "0 + "):
        table = lm.fit(f"y ~ {start}x * a + poly(z, 2)", data, weights="w").vif()
        assert_allclose(table["vif"], expected, rtol=1e-10)
        assert_allclose(table["se_factor"] ** (2 * table["df"]), expected)
    assert "GVIF" in table.explain()


def test_near_collinearity_keeps_its_digits(data, exact):
    data["z"] = data["x"] + data["z"] * 2.0**-25
    x = exact.of(data["x"])
    expected = float(exact.sse([x**0], data["z"]) / exact.sse([x**0, x], data["z"]))
    assert_allclose(lm.fit("y ~ x + z", data).vif()["vif"], expected, rtol=1e-10)


def test_origin_and_units_do_not_matter(data):
    moved = {**data, "x": data["x"] + 1.7e9, "z": data["z"] * 1e200}
    tables = [lm.fit("y ~ poly(x, 3) + z + a", rows).vif() for rows in (data, moved)]
    assert_allclose(tables[0]["vif"], tables[1]["vif"], rtol=1e-10)


def test_without_a_constant_columns_are_not_centred(data):
    x, z = data["x"] + 3, data["z"] + 2
    table = lm.fit("y ~ 0 + x + z", {**data, "x": x, "z": z}).vif()
    assert_allclose(table["vif"], 1 / (1 - (x @ z) ** 2 / (x @ x) / (z @ z)))


def test_aliased_and_empty_models(data):
    table = lm.fit("y ~ x + I(2 * x) + a", data).vif()
    assert_allclose(table["vif"], np.insert(lm.fit("y ~ x + a", data).vif()["vif"], 1, np.nan))
    assert "infinite" in table.notes[0]
    with pytest.raises(lm.Error, match="no predictors"):
        lm.fit("y ~ 1", data).vif()
