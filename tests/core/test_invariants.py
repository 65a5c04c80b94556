"""What must not change a fit. The data is simulated."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.numerics import jit

FORMULAS = ["y ~ x + z", "y ~ x * g + z", "y ~ g * h + poly(x, 2)", "y ~ 0 + g + x * z", "y ~ g / x + h"]
every_formula = pytest.mark.parametrize("formula", FORMULAS)
every_seed = pytest.mark.parametrize("seed", range(4))


def simulated(seed, rows=90):
    rng = np.random.default_rng(seed)
    # Multiples of 1/64 stay exact when an origin is added.
    x, z, noise = np.round(rng.normal(size=(3, rows)) * 64) / 64
    g, h = rng.choice(["a", "b", "c"], rows), rng.choice(["p", "q"], rows)
    columns = {"x": x, "z": z, "g": g, "h": h, "y": x - z + (g == "b") + noise}
    return pl.DataFrame(columns | {"k": rng.integers(0, 4, rows), "w": rng.uniform(0.5, 2, rows)})


def assert_same_tests(first, second, rtol=1e-11):
    assert first.names == second.names
    assert_allclose(
        first.coefficients()["statistic"], second.coefficients()["statistic"], rtol=rtol, atol=1e-12
    )
    assert_allclose(first.stats()["p_value"], second.stats()["p_value"], rtol=rtol * 100)


@every_formula
@every_seed
def test_row_order_batch_size_and_units(formula, seed):
    data = simulated(seed)
    model = lm.fit(formula, data, weights="w")
    assert_same_tests(model, lm.fit(formula, data.sort("g", "x", descending=True), weights="w"))
    assert_same_tests(model, lm.fit(formula, data.iter_slices(1 + 6 * seed), weights="w"))
    rescaled = data.with_columns(
        pl.col("x") * 1e-60, pl.col("z") * 7e80, pl.col("y") * 3e150, pl.col("w") * 1e-99
    )
    assert_same_tests(model, lm.fit(formula, rescaled, weights="w"))


@every_formula
@every_seed
def test_origin_and_reference_level(formula, seed):
    data = simulated(seed)
    model = lm.fit(formula, data)
    moved = data.with_columns(pl.col("x") + 2.0**40, pl.col("z") - 1e9)
    other = lm.fit(formula.replace("g", 'factor(g, ref="c")'), moved)
    assert other.rank == model.rank
    assert_allclose(other.stats()["statistic"], model.stats()["statistic"], rtol=1e-11)
    for column in ("estimate", "lower"):
        assert_allclose(other.predict()[column], model.predict()[column], atol=1e-11)


@every_formula
@every_seed
def test_sums_of_squares_add_up(formula, seed):
    data = simulated(seed)
    model = lm.fit(formula, data)
    regression, error, total = model.anova()["sum_sq"]
    assert regression + error == pytest.approx(total, rel=1e-14)
    assert total == pytest.approx(data["y"].var() * (len(data) - 1), rel=1e-13)
    assert error == pytest.approx(
        np.sum((data["y"].to_numpy() - model.predict()["estimate"]) ** 2), rel=1e-12
    )


@pytest.mark.parametrize("formula", [*FORMULAS, "y ~ scale(x) * z", "y ~ sin(scale(x))"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_frequencies_equal_repeated_rows(formula, weights):
    data = simulated(5).with_columns(pl.when(pl.col("x") < 1.5).then("y"))
    counted = lm.fit(formula, data, weights=weights, frequencies="k")
    repeated = lm.fit(formula, data[np.repeat(np.arange(len(data)), data["k"])], weights=weights)
    assert_allclose(counted.vcov(), repeated.vcov(), rtol=1e-11)
    assert counted.stats().rows()[0] == pytest.approx(repeated.stats().rows()[0], rel=1e-11)


def test_threads_change_only_the_last_digits(monkeypatch):
    data, estimates = simulated(6, 300_000), []
    for threads in ("1", "2"):
        monkeypatch.setenv("LMINFER_THREADS", threads)
        estimates.append([lm.fit(formula, data).coefficients()["estimate"] for formula in FORMULAS[:2]])
    assert_allclose(np.concatenate(estimates[0]), np.concatenate(estimates[1]), rtol=1e-11)
    monkeypatch.setenv("LMINFER_THREADS", "many")
    with pytest.raises(lm.Error, match="LMINFER_THREADS"):
        lm.fit("y ~ x", data)


@every_formula
def test_uncompiled_kernels_agree_with_compiled_ones(formula, monkeypatch):
    data = simulated(7, 600).with_columns(pl.when(pl.col("x") < 1.5).then("z").cast(pl.Float32))
    results = []
    for choose in (lambda kernel, seconds: kernel.uncompiled, lambda kernel, seconds: kernel.compiled):
        monkeypatch.setattr(jit.Kernel, "for_job", choose)
        model = lm.fit(formula, data.iter_slices(550), weights="w", frequencies="k")
        results.append(np.concatenate([model.coefficients()["lower"], model.predict(data)["upper"]]))
    assert_allclose(results[0], results[1], rtol=1e-13, atol=1e-14)


def test_a_small_job_does_not_load_the_compiler():
    code = "import sys, lminfer as lm; print(lm.fit_arrays([1, 2, 4], [1, 3, 4])); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numba", "polars", "pandas", "matplotlib", "scipy.stats"} & set(loaded)


def test_models_are_immutable_picklable_and_shareable():
    data = simulated(8)
    model = lm.fit("y ~ x * g", data)
    with pytest.raises(AttributeError):
        model.sigma = 1
    with pytest.raises(ValueError, match="read-only"):
        model.coefficients()["estimate"][0] = 0
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        uppers = list(pool.map(lambda m: m.predict()["upper"], [model, copy] * 4))
    assert all(np.array_equal(upper, uppers[0]) for upper in uppers)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*fork")
def test_a_forked_child_can_fit():
    x = np.arange(300_000.0)
    slope = lm.fit_arrays(x, np.sin(x)).coefficients()["estimate"][1]
    if (child := os.fork()) == 0:
        os._exit(int(lm.fit_arrays(x, np.sin(x)).coefficients()["estimate"][1] != slope))
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("formula", ["y ~ g * x + h + factor(k)", "y ~ g * h + factor(k) * z + I(x > 0)"])
def test_pooled_factors_equal_separate_ones(formula):
    data = simulated(9, 30_000).with_columns(pl.when(pl.col("z") < 2).then("h"))
    whole, in_small_batches = (lm.fit(formula, rows, weights="w") for rows in (data, data.iter_slices(9000)))
    assert whole.notes == in_small_batches.notes
    assert_same_tests(whole, in_small_batches, rtol=1e-13)
