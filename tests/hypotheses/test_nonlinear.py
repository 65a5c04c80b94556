"""Functions of the coefficients, on simulated data."""

import numpy as np
import pytest
from scipy import stats

import lminfer as lm


def simulated(seed=1, n=40, weak=0.15):
    rng = np.random.default_rng(seed)
    data = {name: rng.normal(size=n) for name in "abc"} | {"g": np.arange(n) % 10, "w": rng.uniform(1, 3, n)}
    noise = rng.normal(size=n) + rng.normal(size=10)[data["g"]]
    return data | {"y": 1 + data["a"] + weak * data["b"] + 2 * data["c"] + noise}


def holds(row, value):
    return row["lower"] <= value <= row["upper"] and not row["gap_lower"] < value < row["gap_upper"]


MODEL = lm.fit("y ~ a + b + c", simulated())


def test_a_ratio_solves_fiellers_quadratic():
    b, v = (
        np.array([MODEL.coef[name] for name in "ac"]),
        MODEL.vcov()[1::2, 1::2],
    )
    t2 = stats.t.ppf(0.975, MODEL.df_resid) ** 2
    roots = np.roots([b[1] ** 2 - t2 * v[1, 1], -2 * (b[0] * b[1] - t2 * v[0, 1]), b[0] ** 2 - t2 * v[0, 0]])
    gradient = np.array([1, -b[0] / b[1]]) / b[1]
    for text in ("a / c", "(a + c) / c - 1", "a * c^-1", "3*a / c - 2*a / c"):
        row = MODEL.estimate(text).row()
        assert [row["lower"], row["upper"]] == pytest.approx(sorted(roots), rel=1e-10)
        assert row["std_error"] == pytest.approx(np.sqrt(gradient @ v @ gradient))
    assert "Fieller" in MODEL.estimate("a / c").explain()


@pytest.mark.parametrize(
    ("text", "inner", "function"),
    [
        ("100 * (exp(a) - 1)", "a", lambda u: 100 * np.expm1(u)),
        ("exp(-a)", "a", lambda u: np.exp(-u)),
        ("exp(a) / (1 + exp(a))", "a", lambda u: 1 / (1 + np.exp(-u))),
        ("exp(a) / exp(c)", "a - c", np.exp),
        ("1 / (2 - log(c, 10))", "c", lambda u: 1 / (2 - np.log10(u))),
        ("10^(-a / c)", "a / c", lambda u: 10**-u),
    ],
)
def test_a_monotone_function_maps_the_limits(text, inner, function):
    ours, plain = MODEL.estimate(text, inner).rows()
    ends = function(np.array([plain["lower"], plain["upper"]]))
    assert [ours["lower"], ours["upper"]] == pytest.approx(sorted(ends))
    assert ours["estimate"] == pytest.approx(function(plain["estimate"]))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + b + c", {}),
        ("y ~ a + b + c", {"weights": "w", "cov": "HC3"}),
        ("y ~ a + b + c", {"cluster": "g"}),
        ("y ~ a + b + c | g", {"cluster": "g", "cov": "CR2"}),
        ("y ~ a + b + c + (1 | g)", {}),
    ],
)
def test_the_interval_inverts_the_test(formula, options, tmp_path):
    model = lm.fit(formula, simulated(weak=0.1), **options)
    for text in ("a / c", "c / b", "exp(-a / c)", "1 / b", "c^2", "a * c"):
        row = model.estimate(text).row()
        ends = [
            row[end]
            for end in ("lower", "upper", "gap_lower", "gap_upper")
            if np.isfinite(row.get(end, np.nan))
        ]
        assert len(ends) == 2
        assert model.estimate(text, text, null=ends)["p_value"] == pytest.approx([0.05] * 2, rel=1e-6)
    for side, end in (("less", "upper"), ("greater", "lower")):
        limit = model.estimate("exp(-a / c)", alternative=side)[end]
        assert model.estimate("exp(-a / c)", null=limit, alternative=side)["p_value"] == pytest.approx(0.05)
    model.save(tmp_path / "model.lm")
    assert lm.load(tmp_path / "model.lm").estimate("a / c").row() == pytest.approx(
        model.estimate("a / c").row()
    )


def test_fieller_keeps_its_level_with_a_weak_denominator():
    rng, runs, n = np.random.default_rng(5), 400, 12
    x, z = rng.normal(size=(2, runs * n))
    data = {"run": np.arange(runs * n) // n, "x": x, "z": z, "y": x + 0.25 * z + rng.normal(size=runs * n)}
    rows = lm.fit_each("y ~ x + z", data, by="run").estimate("x / z = 4").rows()
    covered = np.array([holds(row, 4) for row in rows])
    assert abs(covered.mean() - 0.95) < 0.033  # three standard errors
    assert covered.tolist() == [row["p_value"] > 0.05 for row in rows]
    assert np.mean([np.isinf(row["upper"]) for row in rows]) > 0.5


def test_a_peak_on_timestamps_keeps_its_digits():
    rng, t = np.random.default_rng(2), np.arange(200.0)
    y = 5 - ((t - 120) / 50) ** 2 + rng.normal(size=200)
    near, far = (
        lm.fit("y ~ t + I(t^2)", {"t": t + origin, "y": y}).estimate(
            "-t / (2 * I(t^2))", "Intercept - (t)^2 / (4 * I(t^2))"
        )
        for origin in (0, 1.7e9)
    )
    for name in ("estimate", "lower", "upper"):
        assert far[name] - [1.7e9, 0] == pytest.approx(near[name], abs=1e-6)
    assert far["std_error"] == pytest.approx(near["std_error"], rel=1e-9)


def test_families_and_resampling():
    both = MODEL.estimate("a / c", "exp(a) = 1", adjust="bonferroni")
    assert both["upper"] == pytest.approx(MODEL.estimate("a / c", "exp(a) = 1", level=0.975)["upper"])
    drawn = MODEL.estimate("exp(-a) = 1", "a", "a * c", reference="bootstrap", runs=199)
    assert drawn["lower"][0] == pytest.approx(np.exp(-drawn["upper"][1]))
    assert "bootstrap" in drawn.explain() and "delta method" in drawn.explain()


def test_an_aliased_coefficient_gives_no_number():
    data = simulated()
    table = lm.fit("y ~ a + c + d", data | {"d": 2 * data["c"]}).estimate(
        "a / d", "exp(c)", "a * c", "exp(a)"
    )
    assert np.isnan(table["lower"]).tolist() == np.isnan(table["estimate"]).tolist() == [True] * 3 + [False]


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda: MODEL.estimate("log(-a)"), "undefined"),
        (lambda: MODEL.estimate("exp(1000 * c)"), "too large"),
        (lambda: MODEL.estimate("a / a"), "does not change"),
        (lambda: MODEL.estimate("floor(a)"), "jumps"),
        (lambda: MODEL.estimate("a / c", reference="bootstrap"), "no resampled form"),
        (lambda: MODEL.estimate("a / c", "a", adjust="exact"), "holm"),
        (lambda: lm.fit("y ~ a + I(a^2)", simulated()).estimate("a^2 / (4 * I(a^2))"), "may be a power"),
        (lambda: MODEL.test("a / c = 2"), r"a = 2\*b"),
        (lambda: MODEL.retention("a / c = 2"), "not linear"),
    ],
)
def test_refusals(ask, words):
    with pytest.raises(lm.Error, match=words):
        ask()
