import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lminfer as lm


def rowless(formula, data, **options):
    return lm.fit(formula, iter([data]), **options)


@pytest.mark.parametrize(
    ("small", "large", "reads"),
    [
        ("1", "x", False),
        ("0 + x", "x + z", False),
        ("scale(x)", "x + z", False),
        ("x", "scale(x) * a", False),
        ('0 + factor(a, ref="q")', "b * a", False),
        ("x + I(x^2)", "poly(x, 3)", False),
        ("b:a", "x + a * b", False),
        ("x:z", "z * x", False),
        ("I(x + z)", "0 + a + x + z", True),
        ("w", "factor(w)", True),
        ("poly(w, 2) + a", "factor(w) * a", True),
        ('I(a == "p")', "a", True),
        ("x + offset(z)", "x + z", True),
        ("offset(2 * x) + offset(z)", "x + a + offset(z)", True),
        ("x", "x + z + offset(z / 2)", True),
        ("x + offset(z)", "x + a + offset(z)", False),
        ("I(scale(x) + z)", "x + z", True),
    ],
)
def test_nesting_is_judged_by_span(data, small, large, reads):
    fits = [lm.fit(f"y ~ {formula}", data, weights="w") for formula in (large, small)]
    rss, df = np.array([(fit.sigma**2 * fit.df_resid, fit.df_resid) for fit in fits]).T
    table = lm.compare(*fits)
    assert table["df_resid"].tolist() == df[::-1].tolist()
    assert table["statistic"][1] == pytest.approx((rss[1] - rss[0]) / (df[1] - df[0]) / fits[0].sigma ** 2)
    if "I(scale" not in small:
        fits = [rowless(f"y ~ {formula}", data, weights="w") for formula in (small, large)]
        if reads:
            with pytest.raises(lm.Error, match="data="):
                lm.compare(*fits)
        assert_allclose(lm.compare(*fits, data=data if reads else None)["statistic"], table["statistic"])


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ("y ~ x", "y ~ z + a", "not nested"),
        ("y ~ x", "y ~ z", "not nested"),
        ("y ~ x", "y ~ 0 + x + z + w", "not nested"),
        ("y ~ x + z", "y ~ x:z + a", "not nested"),
        ("y ~ x + offset(z)", "y ~ x + a", "not nested"),
        ("y ~ x", "w ~ x + z", "responses"),
    ],
)
def test_refusals(data, first, second, words):
    with pytest.raises(lm.Error, match=words):
        lm.compare(lm.fit(first, data), lm.fit(second, data))


@pytest.mark.parametrize("small", ["y ~ x + a", "y ~ I(2 * x) + a"])
def test_rows_are_judged_by_identity(data, small):
    large = lm.fit("y ~ x + a + z", data)
    for name in ("y", "x", "a"):
        with pytest.raises(lm.Error, match="different rows"):
            lm.compare(lm.fit(small, {**data, name: np.roll(data[name], 1)}), large)
    for options in ({"weights": "w"}, {"frequencies": "w"}):
        with pytest.raises(lm.Error, match=next(iter(options))):
            lm.compare(lm.fit(small, data, **options), large)
    with pytest.raises(lm.Error, match="different rows"):
        lm.compare(lm.fit(small, data, weights=data["w"][::-1]), lm.fit(large.formula, data, weights="w"))
    halves = [{name: values[half::2] for name, values in data.items()} for half in (1, 0)]
    assert_allclose(lm.compare(lm.fit(small, halves), large)["extra_ss"][1], large.anova(type=1)["sum_sq"][2])


def test_a_change_within_groups_far_apart_is_seen(data):
    data["y"] = data["y"] + 1e12 * (data["b"] == "u")
    changed = {**data, "y": data["y"] + np.resize([0.5, -0.5], 72)}
    with pytest.raises(lm.Error, match="different rows"):
        lm.compare(lm.fit("y ~ b", changed), lm.fit("y ~ b + x", data))


def test_as_many_rows_but_not_the_same(data):
    data["x"][0] = data["z"][1] = np.nan
    with pytest.raises(lm.Error, match="rows"):
        lm.compare(lm.fit("y ~ x", data), lm.fit("y ~ z + a", data))


def test_a_tiny_drop_keeps_its_digits(data, exact):
    data["y"] = data["y"] + 1e12 + 1e6 * (data["b"] == "u")
    data["x"] = data["x"] + 1.7e9
    x, y = exact.of(data["x"]), data["y"]
    residual = y - lm.fit("y ~ x", data).predict()["estimate"]
    data["z"] = data["z"] - residual * (residual @ data["z"]) / (residual @ residual) * (1 - 1e-4)
    table = lm.compare(lm.fit("y ~ x", data), lm.fit("y ~ x + z", data))
    assert table["extra_ss"][1] < 1e-8 * table["rss"][1]
    assert table["extra_ss"][1] == pytest.approx(exact.extra([x**0, x], [exact.of(data["z"])], y), rel=1e-10)


@pytest.mark.parametrize("cov", ["classical", "HC3"])
@pytest.mark.parametrize("line", ["x", "I(2 * x)"])
def test_a_chain_is_the_sequential_table(data, cov, line):
    fits = [lm.fit(f"y ~ {f}", data, weights="w", cov=cov) for f in ("x * a", "1", "x + a", line)]
    table = pickle.loads(pickle.dumps(lm.compare(*fits)))
    assert_allclose(table["statistic"][1:], fits[0].anova(type=1)["statistic"][:-1], rtol=1e-10)
    assert "y ~ x + a against" in table.explain()


def test_equal_models_and_bad_arguments(data):
    model = lm.fit("y ~ a", data)
    table = lm.compare([model, lm.fit("y ~ 0 + a", data)])
    assert np.isnan(table["statistic"]).all()
    assert "same model" in table.notes[0]
    for models in ([model], [model, "y ~ 1"]):
        with pytest.raises(lm.Error, match="models"):
            lm.compare(*models)


@pytest.mark.parametrize("options", [{}, {"weights": "w", "cov": "HC3"}, {"frequencies": "w"}])
@pytest.mark.parametrize("small", ["y ~ x + a", "y ~ a + offset(x)"])
def test_names_and_units_do_not_decide_nesting(data, options, small):
    other = {**data, "a": np.where(data["a"] == "p", "s", data["a"]), "x": data["x"] * 2.54 + 1}
    fits = [lm.fit(small, data, **options), lm.fit("y ~ 1", data, **options)][: 1 + ("offset" not in small)]
    wanted, found = (lm.compare(*fits, lm.fit("y ~ x + a * b", rows, **options)) for rows in (data, other))
    for column in ("df", "extra_ss", "statistic", "p_value"):
        assert_allclose(found[column], wanted[column], rtol=1e-10)


def test_arrays_are_compared_by_their_values(data):
    x, z, w, y = (data[name] for name in "xzwy")
    large = lm.fit_arrays(np.column_stack([x, z]), y)
    table = lm.compare(model for model in (lm.fit_arrays(z, y), large))
    assert table["statistic"][1] == pytest.approx(large.test("x1")["statistic"][0])
    for small in (lm.fit_arrays(w, y), lm.fit_arrays(z + 1e-6 * w, y), lm.fit_arrays(z, y + x)):
        with pytest.raises(lm.Error, match="different rows"):
            lm.compare(small, large)


@pytest.mark.parametrize("largest", ["age + sex + subject", "subject + sex + age", "age + sex | subject"])
def test_a_step_between_subjects_is_not_judged_by_the_scatter_within_them(largest):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(12), 4)
    rows = {"y": 3 * rng.normal(size=12)[subject] + rng.normal(size=48), "age": rng.normal(size=48)}
    rows |= {"subject": np.array(list("abcdefghijkl"))[subject], "sex": np.where(subject % 2, "f", "m")}
    models = [lm.fit(f"y ~ {terms}", rows) for terms in ("1", "age", "age + sex", largest)]
    table = lm.compare(*models)
    assert np.isnan(table["p_value"]).tolist() == [True, False, True, False]
    assert table["extra_ss"][2] > 0 and "adds sex has no test" in " ".join(table.notes) and table.explain()
    assert np.isfinite(lm.compare(models[1], models[3])["p_value"][1])
    assert np.isfinite(lm.compare(models[1], models[3], models[3])["p_value"][1])


def test_a_trend_in_a_replicated_dose_is_judged_by_pure_error():
    rows = {"dose": [1, 1, 2, 2, 3, 3, 4, 4], "y": [1, 1.2, 2, 2.3, 3.5, 3.1, 3.9, 4.4]}
    models = [lm.fit(f"y ~ {terms}", rows) for terms in ("1", "dose", "dose + factor(dose)")]
    assert_allclose(lm.compare(*models)["statistic"][1], 10.609 / 0.0675)
    assert_allclose(models[2].anova(type=1)["statistic"][0], 10.609 / 0.0675)
