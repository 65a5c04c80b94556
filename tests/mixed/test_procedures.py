"""What users do with a mixed model."""

import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from mixed.designs import growth, random_design, split_plot
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm

FORMULA = "y ~ x * t + (1 + x | a) + (1 | b)"


@pytest.fixture(scope="module")
def frame():
    return random_design(np.random.default_rng(3), 12, 150, deviations=(1.5, 2)).sort("t", "x")


@pytest.fixture(scope="module")
def model(frame):
    return lm.fit(FORMULA, frame, weights="w")


def assert_same(first, second):
    for name in ("estimate", "std_error", "df"):
        assert_allclose(first.coefficients()[name], second.coefficients()[name], 1e-7)
    assert_allclose(first.anova()["df_den"], second.anova()["df_den"], 1e-7)
    assert_allclose(first.variance_components()["upper"], second.variance_components()["upper"], 1e-5)


def test_streams_merges_and_updates_give_the_fit_of_all_the_rows(frame, model, tmp_path):
    assert_same(model, lm.fit(FORMULA, frame.iter_slices(11), weights="w"))
    assert_same(model, pickle.loads(pickle.dumps(model)))
    first, second = (lm.fit(FORMULA, part, weights="w") for part in (frame[:70], frame[70:]))
    first.save(tmp_path / "first.lm", effects=True)
    assert_same(model, lm.load(tmp_path / "first.lm").update(frame[70:]))
    assert_same(model, lm.merge([first, second]))
    assert_same(model, lm.merge([first, lm.fit("y ~ t * x + (1+x|a) + (1|b)", frame[70:], weights="w")]))
    with pytest.raises(lm.Error, match="formulas differ"):
        lm.merge([first, lm.fit("y ~ x * t + (1 | a)", frame[70:], weights="w")])


def test_a_factors_slope_merges_by_its_levels(frame):
    formula = "y ~ x + (1 + t | a)"
    assert_same(lm.fit(formula, frame), lm.fit(formula, frame.reverse().iter_slices(20)))


def test_a_saved_model_holds_no_group_unless_asked(frame, tmp_path):
    named, path = frame.with_columns(a="person " + pl.col("a").cast(str)), tmp_path / "model.lm"
    model = lm.fit(FORMULA, named)
    model.save(path)
    loaded, new = lm.load(path), {"x": [0.5], "t": ["q"]}
    assert b"person" not in path.read_bytes() and str(loaded) == str(model)
    assert_same(model, loaded)
    assert_allclose(*(m.predict(new, interval="prediction")["upper"] for m in (model, loaded)), 1e-9)
    for needs_levels in (loaded.effects, lambda: loaded.predict(named), lambda: loaded.update(named)):
        with pytest.raises(lm.Error, match="effects=True"):
            needs_levels()
    with pytest.raises(lm.Error, match="only at levels"):
        loaded.variance_components(level=0.5)
    with pytest.raises(lm.Error, match="have changed"):
        lm.load(path, named.with_columns(pl.col("a").reverse()))
    assert_allclose(lm.load(path, named).effects()["estimate"], model.effects()["estimate"], 1e-7)
    model.save(path, effects=True)
    assert_allclose(lm.load(path).predict(named)["lower"], model.predict()["lower"], 1e-6)


def test_new_levels_are_predicted_for_the_population(model):
    new = {"x": [0.5, 0.5], "t": ["q", "q"], "a": [99, None], "b": [0, 0]}
    table = model.predict(new, interval="prediction", weights=1)
    without = model.predict({"x": [0.5], "t": ["q"], "b": [0]}, interval="prediction", weights=1)
    assert_allclose(table["upper"], np.repeat(without["upper"], 2))
    assert any("new in rows 0 and 1" in note for note in table.notes)
    assert_allclose(*(model.predict(new | {"a": a})["estimate"] for a in (["1", "2"], [1, 2])))
    with pytest.raises(lm.Error, match="another type"):
        model.predict(new | {"a": ["one", "two"]})


def test_compare_tests_fixed_terms_by_f(frame, model):
    row = lm.compare(model, lm.fit("y ~ x + (1 | b) + (1 + x | a)", frame, weights="w")).rows()[1]
    expected = model.test("t[q] = 0", "x:t[q] = 0").rows()[0]
    assert row["test"] == "F"
    assert_allclose(
        *([some[name] for name in ("statistic", "df_den", "p_value")] for some in (row, expected)), 1e-8
    )


def test_compare_tests_random_terms_at_the_boundary():
    frame = growth(np.random.default_rng(0))
    plain, level, both = (
        lm.fit(f"y ~ week{term}", frame) for term in ("", " + (1 | subject)", " + (week | subject)")
    )
    table = lm.compare(both, plain, level)
    first, second = table["statistic"][1:]
    assert second == pytest.approx(2 * (both.stats()["log_lik"][0] - level.stats()["log_lik"][0]))
    assert_allclose(table["p_value"][1:], [stats.chi2.sf(first, 1) / 2, stats.chi2.sf(second, [1, 2]).mean()])
    recoded = lm.compare(lm.fit("y ~ I(3 * week) + (1 | subject)", frame), both)
    assert recoded["statistic"][1] == pytest.approx(second)
    with pytest.raises(lm.Error, match="one at a time"):
        lm.compare(lm.fit("y ~ 1 + (1 | subject)", frame), both)
    with pytest.raises(lm.Error, match="not nested"):
        lm.compare(lm.fit("y ~ week + (1 | arm)", frame), both)


@pytest.mark.parametrize(
    ("formula", "design"),
    [
        ("y ~ a + b + (1 | block / a)", lambda rng: split_plot(rng, 4).sample(fraction=0.8, seed=1)),
        ("y ~ week * arm + (1 + week | subject)", growth),
    ],
)
def test_tests_are_near_their_level_in_unbalanced_designs(formula, design):
    table = lm.fit(formula, design(np.random.default_rng(1))).simulate(runs=300)
    assert np.abs(table["observed"] - table["nominal"]).max() < 0.035


def test_a_simulated_run_is_a_fit_of_its_response(frame, model, monkeypatch):
    from lminfer.simulation.mixed_experiment import MixedExperiment
    from lminfer.simulation.simulate import simulated_intervals

    fit, noise = model._estimates, np.random.default_rng(0).normal(size=150) + frame["a"].to_numpy() % 3
    monkeypatch.setattr(MixedExperiment, "_response", lambda *_: noise * frame["w"].sqrt().to_numpy())
    mean = model.predict(frame.select("x", "t"))["estimate"]
    refit = lm.fit(FORMULA, frame.with_columns(y=mean + model.sigma * noise), weights="w").coefficients()
    run = simulated_intervals(fit, "x", runs=1)
    assert_allclose([run["lower"][0], run["upper"][0]], [refit["lower"][1], refit["upper"][1]], 1e-4)


@pytest.mark.parametrize(
    "ask",
    [
        lambda m: m.coefficients(sigma=1),
        lambda m: m.predict(interval="tolerance"),
        lambda m: m.predict(adjust="scheffe"),
        lambda m: m.anova(expected=True),
        lambda m: m.lack_of_fit(),
        lambda m: m.adjusted("x"),
        lambda m: m.calibrate(1),
        lambda m: m.draw("response"),
        lambda m: m.independent_residuals(),
        lambda m: m.simulate(errors="serial"),
        lambda m: lm.fit(m.formula, random_design(np.random.default_rng(0)), cov="robust"),
    ],
)
def test_what_needs_one_error_a_row_is_refused(model, ask):
    with pytest.raises(lm.Error, match="random effects"):
        ask(model)


def test_check_looks_at_residuals_and_at_each_set_of_effects():
    frame = growth(np.random.default_rng(0), subjects=30)

    def alarms(y):
        table = lm.fit("y ~ week + (week | subject)", frame.with_columns(y=y)).check()
        return set(table["check"][table["verdict"] == "alarm"])

    assert alarms(pl.col("y")) == set()
    assert "outliers in subject" in alarms(pl.col("y") + 25 * (pl.col("subject") == 4))
    assert "outliers" in alarms(pl.col("y") + 12 * (pl.int_range(pl.len()) == 7))
    assert "curvature" in alarms(pl.col("y") + 0.5 * pl.col("week") ** 2)


def test_the_command_line(frame, tmp_path):
    frame.write_csv(tmp_path / "rows.csv")

    def run(*words):
        done = subprocess.run(
            [sys.executable, "-m", "lminfer", *words], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "Standard deviations: a " in run("fit", "rows.csv", FORMULA, "--save", "model.lm", "--effects")
    assert "std_error" in run("effects", "model.lm")
    assert "population" not in run("predict", "model.lm", "--at", "x=1,t=q,a=2,b=0")
    assert "Residual" in run("variance-components", "model.lm", "--level", "0.8")


@pytest.mark.parametrize("terms", ["arm * week + factor(subject)", "factor(subject) + arm * week"])
def test_a_fixed_model_makes_no_comparison_between_subjects(terms):
    frame = growth(np.random.default_rng(0))
    model = lm.fit(f"y ~ {terms}", frame)
    tables = [model.coefficients("arm"), model.test("arm"), model.contrasts("arm"), model.means("arm")]
    for table in [*tables, *(model.anova(type=number) for number in (1, 2, 3))]:
        row = table.row("arm") if "Error" in table.to_text() else table.rows()[0]
        assert np.isnan(row.get("p_value", row.get("estimate")))
        assert any(note.endswith("y ~ arm * week + (1 | subject)") for note in table.notes)
    assert model.anova(type=2).row("arm:week")["p_value"] > 0
    assert lm.fit("y ~ arm / factor(subject) + week", frame).contrasts("arm")["p_value"][0] > 0
