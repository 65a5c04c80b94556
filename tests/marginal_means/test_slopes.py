"""Average slopes and averaged rows, against predictions on altered copies of simulated data."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.fitting.estimates import estimates_of
from lminfer.inference.averaging.averages import average_rows
from lminfer.inference.marginal_means.axes import axes_of
from lminfer.inference.marginal_means.grid import linear_of

rng = np.random.default_rng(8)
N = 150
DATA = pl.DataFrame(
    {
        "x": rng.uniform(1, 5, N),
        "z": rng.uniform(1, 2, N),
        "a": rng.choice(["p", "q", "r"], N),
        "b": rng.choice(["u", "v"], N),
        "site": rng.integers(0, 3, N),
        "n": rng.integers(0, 3, N),
    }
).with_columns(y=pl.when(pl.col("z") < 1.9).then(pl.col("x") ** 2 * pl.col("z") + rng.normal(size=N)))
USED = DATA.drop_nulls()
FORMULAS = [
    "x * z + a",
    "a * b * poly(x, 3) + z",
    "a + a:x + b * I(x^2 * z)",
    "scale(x) * center(z) * a + exp(scale(x)) + b",
    "log(x + z):a + sqrt(x) * z + offset(x^2 / z) + b",
    "spline(x, 4) * a + spline(x * z, 2) + I(z > 1.5):x",
]


def averaged(model, rows, values, weights):
    return np.average(model.predict(rows.with_columns(**values))["estimate"], weights=weights)


def numerical(model, rows, at, frequencies):
    rows, x = rows.with_columns(**{name: pl.lit(value) for name, value in at.items()}), pl.col("x")
    above, below = (
        averaged(model, rows, {"x": x + h}, rows["n"] if frequencies else None) for h in (1e-5, -1e-5)
    )
    return (above - below) / 2e-5


@pytest.mark.parametrize("right", FORMULAS)
@pytest.mark.parametrize("role", [None, "frequencies", "weights"])
def test_exact_slopes_equal_numerical_ones(right, role):
    model = lm.fit(f"y ~ {right}", DATA, **({role: "n"} if role else {}))
    rows, counted = USED.filter(pl.col("n") > 0) if role else USED, role == "frequencies"
    for by, at in [
        (None, {}),
        ("a", {}),
        ("site", {"z": [1.2, 1.7]}),
        (None, {"x": [2, 3], "a": ["r", "p"]}),
    ]:
        table = model.slopes("x", by=by, at=at).to_polars()
        expected = [
            numerical(
                model,
                rows.filter(pl.col(by).cast(str) == row[by]) if by else rows,
                {name: row[name] for name in at},
                counted,
            )
            for row in table.to_dicts()
        ]
        assert len(expected) == (3 if by else 1) * 2 ** len(at)
        assert_allclose(table["estimate"], expected, rtol=1e-6)


@pytest.mark.parametrize("right", FORMULAS)
def test_an_averaged_row_gives_the_mean_prediction(right):
    model = lm.fit(f"y ~ {right}", DATA)
    fit = estimates_of(model)
    found = linear_of(fit, average_rows(fit, [axes_of(fit, ["a"], {})["a"]]).weights).estimate
    assert_allclose(found, [averaged(model, USED, {"a": pl.lit(level)}, None) for level in "pqr"])


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"cluster": "site"}])
def test_a_slope_is_tested_as_the_same_combination_of_coefficients(options):
    model = lm.fit("y ~ poly(x, 2) + x:z", DATA, **options)
    table, same = model.slopes("x"), model.estimate(matrix=[0, 1, 2 * USED["x"].mean(), USED["z"].mean()])
    for name in ("estimate", "std_error", "df", "p_value", "lower"):
        assert_allclose(table[name], same[name])
    assert "slope in x = 0" in str(table.explain())


def test_the_moments_suffice_after_loading(tmp_path):
    model = lm.fit("y ~ a * poly(x, 2) * z + b", DATA)
    model.save(tmp_path / "m.lm")
    assert_allclose(
        lm.load(tmp_path / "m.lm").slopes("x", by="b")["lower"], model.slopes("x", by="b")["lower"]
    )
    with pytest.raises(lm.Error, match="data="):
        lm.load(tmp_path / "m.lm").slopes("x", by="site")


def test_a_distant_origin_costs_no_digits():
    near = DATA.with_columns(x=(pl.col("x") * 64).round())
    far, dates = (
        near.with_columns(pl.col("x") + 2**40),
        near.with_columns(pl.col("x").cast(int).cast(pl.Date)),
    )
    expected, *found = (lm.fit("y ~ a * poly(x, 3)", data).slopes("x", by="a") for data in (near, far, dates))
    assert_allclose(found[0]["lower"], expected["lower"], rtol=1e-6)
    assert_allclose(found[1]["lower"], expected["lower"], rtol=1e-10)


def test_a_slope_that_is_not_estimable_is_nan():
    table = lm.fit("y ~ x + I(2 * z) + z", DATA.with_columns(x=pl.col("z") * 3)).slopes("x")
    assert np.isnan(table["estimate"][0]) and "cannot be estimated" in " ".join(table.notes)


@pytest.mark.parametrize(
    ("x", "options", "words"),
    [
        ("a", {}, "no slope"),
        ("site", {}, "no slope"),
        ("w", {}, "no predictor"),
        ("n", {}, "infinite"),
        ("x", {"at": {"x": 0}}, "no finite"),
        ("x", {"by": "nowhere"}, "no column"),
        ("x", {"by": "a", "at": {"a": "p"}}, "in both"),
    ],
)
def test_faults(x, options, words):
    with pytest.raises(lm.Error, match=words):
        lm.fit("y ~ a + log(x) + sqrt(n) + I(site > 1)", DATA).slopes(x, **options)


@pytest.mark.parametrize("gap", [None, "x", "z"])
def test_a_slope_in_one_column_is_averaged_over_the_rows_used_and_refuses_changed_ones(gap):
    random = np.random.default_rng(0)
    data = dict(zip("xzy", random.uniform(1, 5, (3, 40)), strict=True))
    if gap:
        data[gap][0] = np.nan
    model, used = lm.fit("y ~ log(x) + z", data), data["x"][bool(gap) :]
    assert model.slopes("x")["estimate"][0] == pytest.approx(model.coef["log(x)"] * np.mean(1 / used))
    [of_each] = lm.fit_each("y ~ log(x) + z", data | {"g": np.arange(40) // 20}, by="g").slopes("x")[
        "estimate"
    ][1:]
    second = lm.fit("y ~ log(x) + z", {name: values[20:] for name, values in data.items()})
    assert of_each == pytest.approx(second.slopes("x")["estimate"][0])
    data["x"][5] += 1e-3
    with pytest.raises(lm.Error, match="changed"):
        model.slopes("x")
