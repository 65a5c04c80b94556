"""Digits, against exact fractions and sparse direct solves; and the compiled kernels, against NumPy."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panels.conftest import simulated_panel
from scipy import sparse
from scipy.sparse.linalg import splu

import lminfer as lm
from lminfer.numerics import by_level, numbering, schur, solvers


def exact_slope(x, y, unit):
    """With its squared standard error."""
    xx = xy = yy = Fraction(0)
    for level in np.unique(unit):
        a, b = ([Fraction(value) for value in values[unit == level]] for values in (x, y))
        xx += sum(u * u for u in a) - sum(a) ** 2 / len(a)
        xy += sum(u * v for u, v in zip(a, b, strict=True)) - sum(a) * sum(b) / len(a)
        yy += sum(v * v for v in b) - sum(b) ** 2 / len(b)
    return float(xy / xx), float((yy - xy * xy / xx) / (len(x) - len(np.unique(unit)) - 1) / xx)


@pytest.mark.parametrize("tier", ["exact", "fast first"])
@pytest.mark.parametrize("batches", [1, 7])
@pytest.mark.parametrize("apart", [1.0, 1e4, 1e9])
def test_one_factor_has_ten_digits_however_far_apart_its_levels(apart, batches, tier, monkeypatch):
    if tier != "exact":
        monkeypatch.setattr("lminfer.fitting.absorbed.within._FEW_PRODUCTS", 0)
    rng = np.random.default_rng(0)
    unit = rng.permutation(np.arange(700) % 70)
    x = rng.normal(size=700) + apart * rng.normal(size=70)[unit]
    y = x / 3 + rng.normal(size=700) + apart * rng.normal(size=70)[unit]
    parts = [{"x": x[at::batches], "y": y[at::batches], "unit": unit[at::batches]} for at in range(batches)]
    table, (slope, variance) = lm.fit("y ~ x | unit", parts).coefficients(), exact_slope(x, y, unit)
    assert_allclose([table["estimate"][0], table["std_error"][0]], [slope, variance**0.5], rtol=1e-10)


def chain(firms, rng):
    """Firms in a line. Each has two stayers, and one mover links it to the next."""
    worker = np.arange(9 * firms - 3) // 3
    firm = worker // 3 + ((worker % 3 == 2) & (np.arange(len(worker)) % 3 == 2))
    drift = np.cumsum(rng.normal(size=firms))[firm]
    x = rng.normal(size=len(firm)) + drift
    y = x / 3 + 3 * drift + rng.normal(size=len(firm)) + rng.normal(size=3 * firms)[worker]
    return {"x": x, "y": y, "worker": worker, "firm": rng.permutation(firms)[firm], "fixed": drift}


def by_sparse_dummies(data):
    rows = np.arange(len(data["x"]))
    worker, firm = (sparse.csc_array((np.ones(len(rows)), (rows, data[name]))) for name in ("worker", "firm"))
    dummies = sparse.hstack([worker, firm[:, 1:]], "csc")
    factor, left = splu((dummies.T @ dummies).tocsc()), np.column_stack([data["x"], data["y"]])
    for _ in range(3):
        left = left - dummies @ factor.solve(dummies.T @ left)
    x, y = left.T
    return x @ y / (x @ x), y - x * (x @ y / (x @ x)), len(rows) - dummies.shape[1] - 1


@pytest.mark.parametrize(("firms", "banded"), [(1200, True), (300, False)])
def test_a_poorly_connected_graph_has_eight_digits(firms, banded, monkeypatch):
    monkeypatch.setattr("lminfer.fitting.absorbed.several_factors.are_few", lambda schur, rank_known: False)
    if not banded:
        monkeypatch.setattr(solvers, "_MOST_BAND", 0)
    data = chain(firms, np.random.default_rng(0))
    slope, residuals, df = by_sparse_dummies(data)
    model = lm.fit("y ~ x + fixed | worker + firm", data)
    assert model.df_resid == df and np.isnan(model.coef["fixed"])
    assert_allclose([model.coef["x"], model.sigma], [slope, np.sqrt(residuals @ residuals / df)], rtol=1e-9)
    assert_allclose(model.residuals(), residuals, atol=1e-7)


@pytest.mark.parametrize("periods", [4, 40])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_third_factor_beside_a_poorly_connected_pair(periods, weighted, monkeypatch):
    """Few periods are eliminated exactly, and many are left to the iterations."""
    monkeypatch.setattr("lminfer.fitting.absorbed.several_factors.are_few", lambda schur, rank_known: False)
    monkeypatch.setattr(solvers, "_PATIENCE", 0)
    rng = np.random.default_rng(1)
    data = chain(120, rng)
    data |= {"period": rng.integers(periods, size=len(data["x"])), "w": rng.uniform(1, 9, len(data["x"]))}
    weights = "w" if weighted else None
    model = lm.fit("y ~ x | worker + firm + period", data, weights=weights)
    columns = [
        data["x"][:, None],
        *(np.eye(data[g].max() + 1)[data[g]] for g in ("worker", "firm", "period")),
    ]
    root = np.sqrt(data["w"]) if weighted else np.ones(len(data["x"]))
    solution = np.linalg.lstsq(np.hstack(columns) * root[:, None], data["y"] * root, rcond=1e-11)[0]
    assert_allclose(model.coef["x"], solution[0], rtol=1e-9)
    assert_allclose(model.residuals(), data["y"] - np.hstack(columns) @ solution, atol=1e-7)


def test_a_solve_that_does_not_converge_is_an_error(monkeypatch):
    monkeypatch.setattr("lminfer.fitting.absorbed.several_factors.are_few", lambda schur, rank_known: False)
    monkeypatch.setattr(solvers, "_MOST_BAND", 0)
    monkeypatch.setattr(solvers, "MOST_ITERATIONS", 40)
    with pytest.raises(lm.Error, match="did not converge"):
        lm.fit("y ~ x | worker + firm", chain(200, np.random.default_rng(0)))


def test_a_long_chain_of_singletons_unravels():
    """A path hangs from a block of four rows, and each row that goes leaves the next one alone."""
    rng, step = np.random.default_rng(0), np.arange(5000)
    worker, firm = np.r_[0, 0, 1, 1, 0, 1, 2 + step // 2], np.r_[0, 1, 0, 1, 0, 1, 1 + (step + 1) // 2]
    data = {"x": rng.normal(size=len(firm)), "y": rng.normal(size=len(firm)), "worker": worker, "firm": firm}
    model = lm.fit("y ~ x | worker + firm", data)
    assert (model.n, model.df_resid) == (6, 2) and "5,000 singletons" in model.notes[0]


@pytest.mark.parametrize("absorbed", ["id", "id[t] + firm"])
def test_compiled_kernels_agree_with_numpy(absorbed, monkeypatch):
    data = simulated_panel(2, units=150, periods=9).with_columns(pl.col("id") * 10**9)
    monkeypatch.setattr("lminfer.fitting.absorbed.within._FEW_PRODUCTS", 0)
    monkeypatch.setattr("lminfer.numerics.schur._FEWEST_SECONDS", 0)
    found = []
    for compiles in False, True:
        for kernel in by_level._sweep, schur._apply, numbering._probing, numbering._subtracting:
            monkeypatch.setattr(kernel, "compiles", lambda seconds, answer=compiles: answer)
        model = lm.fit(f"y ~ x * g + z | {absorbed}", data, weights="w", cov="CR1", cluster="id")
        found.append(np.r_[model.coefficients()["std_error"], model.residuals()])
    assert_allclose(*found, atol=1e-10)
