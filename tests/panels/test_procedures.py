"""Each procedure gives what the model with dummies gives, or says why it cannot."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lminfer as lm

TERMS, DUMMIES = "x * g + z", "factor(id) + factor(t)"
CALLS = {
    "test": lambda model: model.test("g", "x = 1"),
    "estimate": lambda model: model.estimate("x + 2 * z"),
    "contrasts": lambda model: model.contrasts("g", at={"x": 1}, adjust="bonferroni"),
    "slopes": lambda model: model.slopes("x", by="t"),
    "anova": lambda model: model.anova(type=2),
    "influence": lambda model: model.influence(),
}


def assert_tables_agree(ours, theirs):
    """The dummies' own rows come first, and are not compared."""
    for column in ours.columns:
        if ours[column].dtype.kind == "f":
            assert_allclose(ours[column], theirs[column][-len(ours) :], rtol=1e-7, atol=1e-12, err_msg=column)


@pytest.fixture(scope="module", params=[{}, {"weights": "w", "cluster": "id"}], ids=str)
def models(request, complete):
    formulas = f"y ~ {TERMS} + offset(w) | id + t", f"y ~ {DUMMIES} + {TERMS} + offset(w)"
    return [lm.fit(formula, complete, **request.param) for formula in formulas]


@pytest.mark.parametrize("name", CALLS)
def test_tables(name, models):
    assert_tables_agree(*map(CALLS[name], models))
    assert CALLS[name](models[0]).explain()


def test_rows_checks_and_regions(models):
    ours, theirs = models
    assert_allclose(ours.residuals(), theirs.residuals(), atol=1e-9)
    assert_allclose(ours.fitted(), theirs.fitted(), atol=1e-9)
    exact = [0, 1, 2, 4, 5]  # serial correlation rests on random probes
    assert_allclose(ours.check()["statistic"][exact], theirs.check()["statistic"][exact], rtol=1e-6)
    assert len({repr(model.region("x", "z")).partition("Note:")[0] for model in models}) == 1


def test_the_overall_test_is_of_the_coefficients(complete):
    model = lm.fit("y ~ x + z | id + t", complete)
    table, test = model.anova(), lm.fit(f"y ~ {DUMMIES} + x + z", complete).test("x", "z")
    assert_allclose(table["statistic"][0], test["statistic"])
    assert table["df"][2] == table["df"][:2].sum()
    assert_allclose(model.stats()["within_r_squared"], table["sum_sq"][0] / table["sum_sq"][2])


@pytest.mark.parametrize("interval", ["confidence", "prediction"])
def test_one_factor_has_exact_intervals_under_classical_errors(interval, complete):
    new = complete.head(5).with_columns(pl.col("x") + 1, pl.col("t") + 1)
    ours = lm.fit("y ~ x + g | id[t]", complete, weights="w").predict(new, interval=interval)
    theirs = lm.fit("y ~ x + g + factor(id) * t", complete, weights="w").predict(new, interval=interval)
    assert_tables_agree(ours, theirs)


@pytest.mark.parametrize(("absorbed", "cov"), [("id + t", "classical"), ("id", "HC1")])
def test_other_predictions_say_why_they_have_no_interval(absorbed, cov, complete):
    table = lm.fit(f"y ~ x | {absorbed}", complete, cov=cov).predict(complete.head(2))
    assert np.isfinite(table["estimate"]).all() and np.isnan(table["lower"]).all()
    assert any("no interval" in note for note in table.notes)


@pytest.mark.parametrize("direct", [True, False])
def test_a_prediction_across_connected_sets_is_not_estimable(direct, complete, monkeypatch):
    monkeypatch.setattr("lminfer.fitting.absorbed.several_factors.are_few", lambda schur, rank_known: direct)
    model, row = lm.fit("y ~ x | id + firm", complete), complete.filter(region="north").head(1)
    firms = [complete.filter(region=name)["firm"][-1] for name in ("north", "south")]
    table = model.predict({"x": 0.0, "id": row["id"][0], "firm": firms})
    assert np.isfinite(table["estimate"]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("absorbed", "dummies"),
    [
        (["x | id", "x + z | id"], ["factor(id) + x", "factor(id) + x + z"]),
        (["I(x + z) | id + t", "x + z | t + id"], [f"{DUMMIES} + I(x + z)", f"{DUMMIES} + x + z"]),
        (["x", "x | id", "x + z | id + t"], ["x", "factor(id) + x", f"{DUMMIES} + x + z"]),
        (["x + factor(t)", "x | id + t"], ["x + factor(t)", f"{DUMMIES} + x"]),
        (["x | t", "x | region:t"], ["x + factor(t)", "x + region * factor(t)"]),
    ],
)
def test_compare(absorbed, dummies, complete):
    ours, theirs = (
        lm.compare(lm.fit(f"y ~ {terms}", complete) for terms in some) for some in (absorbed, dummies)
    )
    assert_tables_agree(ours, theirs)


@pytest.mark.parametrize("small", ["x", "I(x + z)"])
def test_compare_under_clustered_errors(small, complete):
    ours, theirs = (
        lm.compare(lm.fit(form.format(terms), complete, cluster="id") for terms in (small, "x + z + g"))
        for form in ("y ~ {} | id + t", f"y ~ {DUMMIES} + {{}}")
    )
    assert_tables_agree(ours, theirs)


@pytest.mark.parametrize(
    ("formulas", "options", "words"),
    [
        (["z | id", "x | id + t"], {}, "not nested"),
        (["x | t", "x | id"], {}, "absorbs t"),
        (["x | id", "x | id + t"], {"cov": "HC1"}, "cannot test"),
    ],
)
def test_what_compare_refuses(formulas, options, words, complete):
    with pytest.raises(lm.Error, match=words):
        lm.compare(lm.fit(f"y ~ {terms}", complete, **options) for terms in formulas)


def test_what_needs_the_level_or_the_whole_matrix_is_refused(complete):
    model = lm.fit("y ~ x + g | id", complete)
    calls = [
        lambda: model.means("g"),
        lambda: model.band(complete.head(2)),
        lambda: model.predict(complete.head(2), adjust="scheffe"),
        lambda: model.simulate(errors="skewed"),
        model.lack_of_fit,
        model.independent_residuals,
    ]
    for call in calls:
        with pytest.raises(lm.Error, match=r"\+ factor\(id\)"):
            call()


def test_the_fitted_line_goes_through_the_means(complete):
    ax = lm.fit("y ~ x | id + t", complete).plot.fit()
    x, y = max(
        (line.get_data() for line in ax.lines), key=lambda data: len(data[0]) * (np.diff(data[0]) > 0).all()
    )
    assert_allclose(np.interp(complete["x"].mean(), x, y), complete["y"].mean())


def test_pages_and_tables_name_the_effects(models, tmp_path):
    models[0].report(tmp_path / "page.html")
    assert "Absorbed: id" in (tmp_path / "page.html").read_text() and "Absorbed: id" in repr(models[0])
    assert "Within R²" in repr(lm.side_by_side(models[0]))


def test_checks_of_a_large_panel_allow_for_its_effects():
    """Taking out each unit's mean makes its residuals correlate at −1/3, and gives each a leverage of 1/4."""
    rng, unit = np.random.default_rng(0), np.arange(4000) // 4
    x = rng.normal(size=4000) + rng.normal(size=1000)[unit]
    data = {"x": x, "y": x + rng.normal(size=1000)[unit] + rng.normal(size=4000), "unit": unit}
    table = lm.fit("y ~ x | unit", data).check()
    assert set(table["verdict"]) <= {"ok", "not checked"}
    bent = lm.fit("y ~ x | unit", data | {"y": data["y"] + x**2 / 2}).check()
    assert bent.row("curvature")["verdict"] == "alarm"


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x |", "Nothing follows the bar"),
        ("y ~ x | z", "looks continuous"),
        ("y ~ x | id:t", "No rows are left"),
        ("fixed ~ x | id", "span the response fixed"),
        ("I(fixed + t) ~ x | id + t", "span the response"),
        ("y ~ 1 | id | x ~ z", "instrumental"),
        ("y ~ x | id[[t]]", r"Write id\[t\]"),
        ("y ~ x | id[g]", "is text"),
        ("y ~ x | id[scale(t)]", "cannot come after the bar"),
        ("y ~ x | worker", "no column 'worker'"),
    ],
)
def test_bad_formulas(formula, words, panel):
    with pytest.raises(lm.Error, match=words):
        lm.fit(formula, panel)


def test_bad_rows(panel):
    model = lm.fit("y ~ x | id", panel)
    with pytest.raises(lm.Error, match="id is '5' at row 1"):
        model.predict({"x": 1.0, "id": [panel["id"][0], 5]})
    with pytest.raises(lm.Error, match="no column 'id'"):
        model.predict({"x": 1.0})
    for absorbed in "id", "id + t":
        with pytest.raises(lm.Error, match="numbers in one part"):
            lm.fit(f"y ~ x | {absorbed}", [panel, panel.with_columns(pl.format("u{}", "id").alias("id"))])


def test_a_model_of_effects_alone(complete):
    ours, theirs = lm.fit("y ~ 1 | id + t", complete), lm.fit(f"y ~ {DUMMIES}", complete)
    assert not ours.names and "Absorbed" in repr(ours)
    assert_allclose(ours.stats()["statistic"], theirs.stats()["statistic"])
    assert_allclose(lm.fit("y ~ 1 | id + t", complete, cluster="id").fitted(), theirs.fitted())


def test_a_factor_past_the_limit_is_refused_with_the_formula_that_absorbs_it():
    rng, person = np.random.default_rng(0), np.arange(12_000) // 2
    data = {"y": rng.normal(size=12_000), "x": rng.normal(size=12_000), "person": person}
    with pytest.raises(lm.Error, match=r"as in y ~ x \| person\."):
        lm.fit("y ~ x + factor(person)", data)


def test_a_model_of_effects_alone_says_that_it_has_no_coefficients():
    model = lm.fit("wage ~ 1 | worker", "examples/wages.csv")
    for method in model.estimate, model.region, model.retention, model.adjusted, model.plot.coefficients:
        with pytest.raises(lm.Error, match="no coefficients"):
            method()


def test_robust_errors_with_nothing_left_to_estimate(tmp_path):
    wages = pl.read_csv("examples/wages.csv")
    exact = lm.fit("I(2 * hours) ~ hours | worker + year", wages, cov="HC1")
    assert "alarm" not in exact.check()["verdict"][:6] and len(exact.influence()) == exact.n
    assert exact.press()["press"][0] < 1e-12
    lm.fit("wage ~ 1 | worker + year", wages, cov="robust").save(tmp_path / "effects.lm")
    assert lm.load(tmp_path / "effects.lm", data=wages).n == exact.n
