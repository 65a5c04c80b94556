"""Tiles are screened only once a value is missing, and are read a register at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lminfer as lm


def by_lstsq(columns, kept):
    matrix = np.column_stack([np.ones(kept.sum()), columns["a"][kept], columns["b"][kept]])
    return np.linalg.lstsq(matrix, columns["y"][kept])[0]


@pytest.mark.parametrize("rows", [9, 511, 513, 20_003])
def test_values_that_go_missing_late_are_dropped_and_counted(rows, kernels):
    rng = np.random.default_rng(rows)
    columns = {name: rng.normal(size=rows) for name in ("a", "b", "y")}
    columns["a"][[rows // 2, -1]] = np.nan
    columns["b"][-1] = np.nan  # in a row that is dropped already
    model = lm.fit("y ~ a + b", columns)
    assert_allclose(model.coefficients()["estimate"], by_lstsq(columns, ~np.isnan(columns["a"])), rtol=1e-9)
    assert model.notes[0] == "Dropped 2 rows: 2 missing a and 1 missing b."


def test_a_late_infinity_is_refused(kernels):
    columns = {"x": np.arange(20_000.0), "y": np.arange(20_000.0) % 7}
    columns["x"][19_000] = np.inf
    with pytest.raises(lm.Error, match="19,000"):
        lm.fit("y ~ x", columns)


def test_values_whose_sum_overflows_are_not_taken_for_missing(kernels):
    x = np.random.default_rng(0).uniform(1, 1.7, 2000)
    model = lm.fit("y ~ x", {"x": x * 1e308, "y": (3 * x + np.sin(1000 * x)) * 1e300})
    assert model.n == 2000
    assert_allclose(model.coef["x"], np.polyfit(x, 3 * x + np.sin(1000 * x), 1)[0] * 1e-8, rtol=1e-10)
