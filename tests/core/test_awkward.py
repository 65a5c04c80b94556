"""Inputs that are easy to get wrong. The data is simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from rational import least_squares

import lminfer as lm

X, Z, NOISE = np.random.default_rng(0).uniform(1, 5, (3, 12))
DATA = {"x": X, "z": Z, "y": X + NOISE, "k": np.arange(12) % 3}


def estimates(formula, data):
    return lm.fit(formula, data).coefficients()["estimate"]


@pytest.mark.parametrize("rows", [60, 20_000])
@pytest.mark.parametrize("case", ["wild predictor", "wild response", "proportional errors"])
def test_rows_of_little_weight_cost_no_digits(case, rows):
    x, z, noise = np.random.default_rng(1).normal(size=(3, rows))
    y, w = 3 + x + z + noise, np.ones(rows)
    if case == "wild predictor":
        x[0], w[0] = 1e18, 1e-36
    elif case == "wild response":
        y[0], w[0] = 1e15, 1e-30
    else:
        x = np.exp(np.linspace(0, 40, rows))[::-1]
        y, w = 3 + x * (2 + noise) + z, x**-2.0
    reference = least_squares([np.ones(rows), x, z], y, w)
    frame = pl.DataFrame({"x": x, "z": z, "y": y, "w": w})
    for data in (frame, [frame[: rows - 20], frame[rows - 20 :]], [frame[:1], frame[1:]]):
        model = lm.fit("y ~ x + z", data, weights="w")
        table = model.coefficients()
        assert_allclose([table["estimate"], table["std_error"]], reference, rtol=1e-10)
        assert model.influence()["leverage"].sum() == pytest.approx(3)


def test_large_float32_numbers_are_not_taken_for_exact():
    data = {**DATA, "people": X * 1e9, "third": (X * 1e9 / 3).astype(np.float32)}
    assert lm.fit("y ~ people + third", data).rank == 2


def test_fractions_outside_the_sampled_rows_are_not_taken_for_exact():
    x = np.zeros(40_000)
    x[1000:1012] = X
    assert lm.fit("y ~ x + copy", {"x": x, "copy": 1e6 + x / 3, "y": np.sin(np.arange(len(x)))}).rank == 2


def test_aliasing_allows_for_cancellation_in_the_formula():
    data = {**DATA, "a": 1 + X / 1e4, "b": 1 + Z / 1e4, "start": 1e6 + X, "end": 1e6 + X + Z}
    assert lm.fit("y ~ log(a) + log(b) + log(a * b)", data).rank == 3
    assert lm.fit("y ~ z + I((end - start) / 60)", data).rank == 2
    assert lm.fit("y ~ z + I(z + x / 1e9)", data).rank == 3
    assert "exact" in lm.fit("end ~ z + offset(start)", data).notes[0]
    stamps = {**DATA, "t": 1.7e15 + np.arange(12) ** 2, "near": np.arange(12) ** 2 / 7 + X / 1e7}
    assert lm.fit("y ~ near + I((t - 1.7e15) / 7)", stamps).rank == 3


@pytest.mark.parametrize("term", ["I(x / log(z))", "I(log(z)^2.5)", "exp(log(z))", "I(1^log(z) + x)"])
def test_a_transform_is_refused_only_in_a_row_that_is_used(term):
    data = {**DATA, "z": np.r_[0, Z[1:]]}
    with pytest.raises(lm.Error, match="z = 0"):
        lm.fit(f"y ~ {term}", data)
    data["y"] = np.r_[np.nan, data["y"][1:]]
    assert_allclose(estimates(f"y ~ {term}", data), estimates(f"y ~ {term}", pl.DataFrame(DATA)[1:]))


def test_pandas_indexes_in_different_orders_are_refused():
    frame = pd.DataFrame(DATA)
    ordered = frame.sort_values("x")
    for call in (
        lambda: lm.fit("y ~ x", ordered, weights=frame.z),
        lambda: lm.fit("y ~ x", {"x": ordered.x, "y": frame.y}),
        lambda: lm.fit_arrays(ordered[["x"]], frame.y),
    ):
        with pytest.raises(lm.Error, match="different orders"):
            call()
    assert lm.fit("y ~ x", ordered, weights=ordered.z).sigma == pytest.approx(
        lm.fit("y ~ x", frame, weights=frame.z.set_axis(range(100, 112))).sigma
    )


def test_pandas_bins_and_levels_of_headers():
    frame = pd.DataFrame(DATA).assign(bin=pd.cut(X, [0, 3, 10]))
    assert lm.fit("y ~ bin", frame).names == ["Intercept", "bin[(3, 10]]"]
    assert_allclose(estimates("y ~ bin", frame), estimates("y ~ I(x > 3)", frame))
    means = frame.groupby("k").agg({"x": ["mean"], "y": ["mean"]})
    with pytest.raises(lm.Error, match="reset_index"):
        lm.fit("y_mean ~ k", means)
    assert lm.fit("y_mean ~ k", means.reset_index()).n == 3


def test_numbers_as_levels():
    coded = pa.table({"y": DATA["y"], "k": pa.array(DATA["k"]).dictionary_encode()})
    assert_allclose(estimates("y ~ k", coded), estimates("y ~ factor(k)", DATA))
    assert lm.fit("y ~ factor(k)", {**DATA, "k": np.float16(DATA["k"] / 10)}).names[1:] == [
        "k[0.1]",
        "k[0.2]",
    ]


def test_a_date_is_compared_with_text():
    data = {**DATA, "day": np.datetime64("2025-01-01") + np.arange(12), "late": np.arange(12) >= 4}
    assert_allclose(estimates('y ~ I(day >= "2025-01-05")', data), estimates("y ~ late", data))
    with pytest.raises(lm.Error, match="2025-01-31"):
        lm.fit('y ~ I(day > "soon")', data)


@pytest.mark.parametrize(
    ("term", "advice"),
    [("sin(pi * x)", "3.14159"), ("I(x - mean(x))", "center"), ('I(k == "1")', "quotes"), ("months", "vary")],
)
def test_refusals_say_what_to_write(term, advice):
    with pytest.raises(lm.Error, match=advice):
        lm.fit(f"y ~ {term}", {**DATA, "months": DATA["k"].astype("m8[M]")})
