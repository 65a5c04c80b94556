import pickle
from fractions import Fraction

import numpy as np
import pytest

import lminfer as lm
from lminfer.table import format_number


def residuals(case, targets, others):
    root = np.sqrt(case.weights * case.counts)[:, None]
    return targets - others @ np.linalg.lstsq(others * root, targets * root)[0]


@pytest.mark.parametrize("terms", [("x",), ("z", "x")])
def test_equals_the_residuals_of_separate_regressions(case, terms):
    table, at = case.model.adjusted(*terms), [case.model.names.index(term) for term in terms]
    expected = residuals(case, np.column_stack([case.X[:, at], case.y]), np.delete(case.X, at, axis=1))
    assert table.columns == ["row", *terms, "y"]
    np.testing.assert_array_equal(table["row"], case.rows)
    np.testing.assert_allclose(np.column_stack([table[c] for c in (*terms, "y")]), expected, atol=1e-11)


def test_slope_and_standard_error_are_the_models(plain):
    table, row = plain.adjusted("g[2]"), plain.coefficients().rows()[-1]
    x, y = table["x"], table["y"]
    assert x @ y / (x @ x) == pytest.approx(row["estimate"])
    assert plain.sigma / np.linalg.norm(x) == pytest.approx(row["std_error"])
    assert f"= {format_number(row['std_error'])}" in pickle.loads(pickle.dumps(table)).explain()


def test_a_factor_gives_a_column_a_coefficient(plain):
    assert plain.adjusted("g", "g[1]").columns == ["row", "g[1]", "g[2]", "y"]


def test_a_coefficient_named_like_a_column_keeps_its_own():
    data = dict(zip(["v", "y", "row"], np.random.default_rng(0).normal(size=(3, 9)), strict=True))
    assert lm.fit("v ~ y + row", data).adjusted("y", "row").columns == ["row", "`y`", "`row`", "y"]


def test_an_aliased_coefficient_is_nan():
    table = lm.fit("y ~ x + I(2 * x)", {"x": [1, 2, 3, 5], "y": [1, 3, 2, 6]}).adjusted("I(2 * x)")
    assert np.isnan(table["x"]).all()
    assert "Aliased" in table.notes[0]


def test_powers_of_a_timestamp_keep_their_digits():
    t, y = 1_700_000_000 + np.arange(12) ** 2, np.random.default_rng(0).normal(size=12)
    table = lm.fit("y ~ poly(t, 3)", {"t": t, "y": y}).adjusted("poly(t, 3)")
    np.testing.assert_allclose(table["y"], y - y.mean(), atol=1e-9)
    cubes = [Fraction(int(value) ** 3) for value in t]
    np.testing.assert_allclose(table["t^3"], [float(cube - sum(cubes) / 12) for cube in cubes], rtol=1e-9)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_any_units(unit):
    x, z, y = np.random.default_rng(0).normal(size=(3, 9))
    usual, scaled = (lm.fit("y ~ x + z", {"x": x * u, "z": z, "y": y * u}) for u in (1, unit))
    for column in "xy":
        np.testing.assert_allclose(scaled.adjusted("x")[column] / unit, usual.adjusted("x")[column])
    np.testing.assert_allclose(scaled.independent_residuals()["z"] / unit, usual.independent_residuals()["z"])


@pytest.mark.parametrize(
    ("terms", "message"), [((), "Name a term"), (("xx",), "Did you mean"), ((1,), "as text")]
)
def test_bad_terms(plain, terms, message):
    with pytest.raises(lm.Error, match=message):
        plain.adjusted(*terms)
