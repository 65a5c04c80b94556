"""Simulated designs, each with its matrix written out by hand."""

from typing import NamedTuple

import numpy as np
import pytest

import lminfer as lm


class Case(NamedTuple):
    model: lm.Model
    X: np.ndarray  # of the rows used, without aliased columns
    y: np.ndarray  # less the offset
    offset: np.ndarray
    weights: np.ndarray
    counts: np.ndarray
    rows: np.ndarray


def _case(kind):
    random, n = np.random.default_rng(1), 150 if kind.startswith("many levels") else 30
    levels = n // 3 if n > 30 else 3
    x, z, y = random.normal(size=(3, n))
    g = random.permutation(n) % levels
    weights, counts, offset, options = np.ones(n), np.ones(n, int), np.zeros(n), {}
    formula, columns = "y ~ x + z + factor(g)", [np.ones(n), x, z, *np.eye(levels)[g].T[1:]]
    if kind.endswith("weights"):
        weights = options["weights"] = random.uniform(0.2, 5, n)
    if "frequencies" in kind:
        counts = options["frequencies"] = random.integers(1, 4, n)
    if kind == "offset":
        formula, offset = formula + " + offset(z^2)", z**2
    if kind == "no intercept":
        formula, columns = "y ~ 0 + x + z", [x, z]
    if kind == "aliased":
        formula = "y ~ x + z + I(x + z) + factor(g)"
    if kind == "interaction":
        formula, columns = formula + " + z:factor(g)", columns + [z * c for c in columns[3:]]
    if kind == "missing":
        y[[0, 7]] = np.nan
    model, rows = lm.fit(formula, {"x": x, "z": z, "g": g, "y": y}, **options), np.flatnonzero(y == y)
    return Case(
        model, *(a[rows] for a in (np.column_stack(columns), y - offset, offset, weights, counts)), rows
    )


KINDS = ["plain", "weights", "frequencies and weights", "offset", "no intercept", "aliased", "interaction"]


@pytest.fixture(params=[*KINDS, "missing", "many levels", "many levels, frequencies and weights"])
def case(request):
    return _case(request.param)


@pytest.fixture
def plain():
    return _case("plain").model
