"""Aliasing, estimability and degenerate fits. The data is simulated."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lminfer as lm


def simulated(rows):
    rng = np.random.default_rng(rows)
    x, z, noise = rng.normal(size=(3, rows))
    return {"x": 50 + x, "z": z, "y": x + z + noise, "g": rng.choice(["a", "b", "c"], rows)}


@pytest.mark.parametrize("rows", [30, 300_000])
@pytest.mark.parametrize(
    "copy",
    [
        lambda d: d["x"] / 25.4,
        lambda d: d["x"] * 1.8 + 32,
        lambda d: 0.1 * d["x"] - 0.3 * d["z"] + 1e9,
        lambda d: (d["x"] / 3).astype(np.float32),
        lambda d: np.full(len(d["x"]), 0.1),
        lambda d: (d["x"] + 0.1) - d["x"] + 1e3,
        lambda d: np.zeros(len(d["x"])),
    ],
)
def test_the_later_of_dependent_columns_is_aliased(copy, rows):
    data = simulated(rows)
    data["copy"] = copy(data)
    model, without = lm.fit("y ~ x + z + copy + x:z", data), lm.fit("y ~ x * z", data)
    assert model.rank == 4 and model.notes[0].startswith("copy is aliased")
    for column in ("estimate", "std_error"):
        assert_allclose(
            model.coefficients()[column], np.insert(without.coefficients()[column], 3, np.nan), rtol=1e-9
        )
    assert_allclose(model.predict()["upper"], without.predict()["upper"], rtol=1e-9, atol=1e-9)
    assert np.isnan(model.predict({"x": [50], "z": [0], "copy": [data["copy"].max() + 99]})["estimate"][0])


def test_a_copy_saved_with_fifteen_digits_is_aliased():
    data = simulated(200)
    data["inches"] = [float(f"{v / 4.9:.15g}") for v in data["x"]]
    assert (
        "inches is aliased: it is a linear combination of x." in lm.fit("y ~ x + z + inches", data).notes[0]
    )


def test_whole_numbers_far_from_zero_are_not_aliased():
    x = np.arange(20) + 2.0**52
    assert lm.fit("y ~ x", {"x": x, "y": np.sin(np.arange(20))}).rank == 2


def test_an_aliased_lower_term_leaves_the_model_without_it():
    data = simulated(40)
    data["twice"] = 2 * data["x"]
    model = lm.fit("y ~ x + twice * z", data)
    design = np.column_stack([np.ones(40), data["x"], data["z"], data["twice"] * data["z"]])
    assert_allclose(
        model.coefficients()["estimate"], np.insert(np.linalg.lstsq(design, data["y"])[0], 2, np.nan)
    )


def test_nested_labels_with_weights():
    data = simulated(100_000)
    data["inner"] = np.char.add(data["g"], np.where(data["z"] > 0, "1", "2"))
    weights = np.abs(data["z"]) + 0.1
    model, cells = (
        lm.fit("y ~ x + g + inner", data, weights=weights),
        lm.fit("y ~ x + inner", data, weights=weights),
    )
    assert model.rank == 7 and model.sigma == pytest.approx(cells.sigma, rel=1e-13)
    means = model.predict({"x": [50, 50], "g": ["b", "a"], "inner": ["b2", "b2"]})["estimate"]
    assert_allclose(means, [cells.predict({"x": [50], "inner": ["b2"]})["estimate"][0], np.nan])


def test_more_columns_than_rows():
    X = np.random.default_rng(1).normal(size=(6, 10))
    model = lm.fit_arrays(X, np.arange(6.0))
    assert (model.rank, model.df_resid) == (6, 0)
    assert_allclose(model.predict()["estimate"], np.arange(6.0), atol=1e-12)
    assert np.isnan(model.coefficients()["std_error"]).all()


def test_exact_fits_and_constant_responses():
    data = simulated(30)
    exact = lm.fit("I(1e6 + 0.7 * x) ~ x + z", data)
    assert exact.sigma == 0 and np.isnan(exact.coefficients()["p_value"]).all() and "exact" in exact.notes[0]
    constant = lm.fit("I(0 * y + 0.7) ~ x", data)
    assert np.isnan(constant.stats()["r_squared"][0]) and "constant" in constant.notes[0]


def test_columns_that_span_the_constant_get_a_centred_fit():
    data = simulated(30)
    data["rest"] = 100 - data["x"] - data["z"]
    mixture, usual = lm.fit("y ~ 0 + x + z + rest", data), lm.fit("y ~ x + z", data)
    assert mixture.stats().rows()[0] == pytest.approx(usual.stats().rows()[0], rel=1e-11)
    assert "no constant" in lm.fit("y ~ 0 + x", data).notes[0]
