"""Ten digits against exact arithmetic, on simulated data that defeats float64."""

import numpy as np
import polars as pl
import pytest
from rational import least_squares

import lminfer as lm

ROWS = 200_000

pytestmark = pytest.mark.usefixtures("kernels")


def hard_case(name, rows):
    rng = np.random.default_rng(list(name.encode()))
    a, b, c, noise = rng.normal(size=(4, rows))
    match name:
        case "timestamps":
            a = 1.767e12 + np.round(np.cumsum(rng.exponential(30, rows)))
            return a, b, c, 1e-6 * (a - a[0]) + b + c + noise
        case "mildly collinear":
            b = a + 0.03 * b
        case "collinear":
            b = a + 1e-9 * b
        case "near-exact":
            noise *= 1e-9
        case "tight":
            noise *= 0.05
        case "jump":
            a[rows // 2 :] += 1e9
        case "wild first row":
            a[0], noise[0] = 1e11, 1e13
        case "wild response":
            noise[0] = 1e9
        case "tiny and huge":
            return a * 1e-200, b * 1e100, c, (a + b + c + noise) * 1e-50
        case "huge response":
            return a * 1e200, b, c, (a + b + c + noise) * 1e200
        case "constant at first":
            a[: rows // 2] = 0
            return a * 1e-180, b, c, a + b + c + noise
    return a, b, c, 3 + a - 2 * b + c + noise


CASES = ["plain", "timestamps", "mildly collinear", "collinear", "near-exact", "tight", "jump"]
CASES += ["wild first row", "wild response", "tiny and huge", "huge response", "constant at first"]


def assert_digits(model, reference, digits=10):
    table = model.coefficients()
    np.testing.assert_allclose(table["estimate"], reference[0], rtol=10.0**-digits)
    np.testing.assert_allclose(table["std_error"], reference[1], rtol=10.0**-digits)


@pytest.mark.parametrize("rows", [60, ROWS])
@pytest.mark.parametrize("name", CASES)
def test_hard_columns(name, rows):
    a, b, c, y = hard_case(name, rows)
    data = {
        "a": a,
        "b": b,
        "c": c,
        "y": y,
        "pad1": np.sin(np.arange(rows)),
        "pad2": np.cos(np.arange(rows) / 3),
    }
    reference = least_squares([np.ones(rows), a, b, c, data["pad1"], data["pad2"]], y)
    model = lm.fit("y ~ .", data)
    assert_digits(model, reference)
    if rows == ROWS and name in ("plain", "timestamps", "tight"):
        assert not model._estimates.moments.precise, "this case is meant to try the fast tier"
    assert_digits(lm.fit("y ~ .", pl.DataFrame(data).iter_slices(rows // 7)), reference)


@pytest.mark.parametrize("weighted", [False, True])
def test_groups_far_apart(weighted):
    rng = np.random.default_rng(1)
    g = rng.integers(0, 3, ROWS // 2)
    x = rng.normal(size=len(g)) + 1e6 * g
    y = np.array([1.0, 1e9, -3e9])[g] + 2 * x + rng.normal(size=len(g))
    w = rng.uniform(0.1, 3, len(g)) if weighted else None
    dummies = [(g == level).astype(float) for level in (1, 2)]
    reference = least_squares([np.ones(len(g)), *dummies, x, *((x, d) for d in dummies)], y, w)
    assert_digits(lm.fit("y ~ factor(g) * x", {"g": g, "x": x, "y": y}, weights=w), reference)


@pytest.mark.parametrize(("degree", "origin"), [(10, -6), (3, 1.7e9), (5, 2000)])
def test_powers_are_exact(degree, origin):
    rng = np.random.default_rng(degree)
    x = origin + rng.uniform(-3, 3, 80)
    y = np.cos(x) + 0.01 * rng.normal(size=80)
    reference = least_squares([np.ones(80), *((x,) * k for k in range(1, degree + 1))], y)
    assert_digits(lm.fit(f"y ~ poly(x, {degree})", {"x": x, "y": y}), reference, 13)


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("y ~ 0 + x", ["x"]),
        ("y ~ x:z", ["1", "xz"]),
        ("y ~ I(x^2) + x", ["1", "xx", "x"]),
        ("y ~ 0 + x + g", ["x", "a", "b"]),
        ("y ~ g / x", ["1", "b", "xa", "xb"]),
        ("y ~ x:g", ["1", "xa", "xb"]),
        ("y ~ 0 + g + g:poly(x, 2)", ["a", "b", "xa", "xb", "xxa", "xxb"]),
        ("y ~ x * z * g", ["1", "x", "z", "b", "xz", "xb", "zb", "xzb"]),
    ],
)
def test_offsets_with_and_without_lower_terms(formula, columns):
    rng = np.random.default_rng(4)
    x, z, y = rng.normal(size=(3, 50)) + np.array([[1e7], [-3e5], [1e9]])
    g = np.array(["a", "b"] * 25)
    named = {"1": np.ones(50), "x": x, "z": z, "a": g == "a", "b": g == "b"}
    reference = least_squares([tuple(named[letter] for letter in column) for column in columns], y)
    assert_digits(lm.fit(formula, {"x": x, "z": z, "g": g, "y": y}), reference, 12)
