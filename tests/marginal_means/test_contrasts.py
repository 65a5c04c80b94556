import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats.multitest import multipletests

import lminfer as lm
from lminfer.inference.null_distribution import NullDistribution
from lminfer.table import format_p


def groups_of(trial):
    return [trial.filter(a=level)["y"].to_numpy() for level in "pqrs"]


def test_tukey_agrees_with_scipy(trial):
    table, peer = lm.fit("y ~ a", trial).contrasts("a", adjust="tukey"), stats.tukey_hsd(*groups_of(trial))
    pairs = np.triu_indices(4, 1)[::-1]
    assert table["term"].tolist() == ["q - p", "r - p", "s - p", "r - q", "s - q", "s - r"]
    assert_allclose(table["p_value"], peer.pvalue[pairs], rtol=1e-7)
    assert_allclose(table["lower"], peer.confidence_interval().low[pairs], rtol=1e-7)


def test_dunnett_agrees_with_scipy(trial):
    p, q, r, s = groups_of(trial)
    table = lm.fit("y ~ a", trial).contrasts("a", control="q")
    assert table["term"].tolist() == ["p - q", "r - q", "s - q"]
    assert_allclose(table["p_value"], stats.dunnett(p, r, s, control=q, rng=0).pvalue, atol=1e-3)


@pytest.mark.parametrize(("adjust", "peer"), [("holm", "holm"), ("fdr", "fdr_bh"), ("bonferroni", "b")])
def test_adjusted_p_values_agree_with_statsmodels(trial, adjust, peer):
    model = lm.fit("y ~ a + x", trial)
    table, plain = model.contrasts("a", adjust=adjust), model.contrasts("a", adjust="none")
    assert_allclose(table["p_value"], multipletests(plain["p_value"], method=peer)[1])
    assert_allclose(table["upper"], model.contrasts("a", adjust="none", level=1 - 0.05 / 6)["upper"])


@pytest.mark.parametrize("method", ["pairwise", "control"])
@pytest.mark.parametrize("adjust", ["exact", "tukey", "scheffe", "bonferroni", "holm"])
def test_each_family_keeps_its_rate(adjust, method):
    """Simulated null data on an unbalanced design with a covariate, fitted here by NumPy."""
    rng, group, runs = np.random.default_rng(2), np.repeat(np.arange(4), [3, 4, 6, 11]), 40_000
    x = rng.normal(size=24) + group
    model = lm.fit("y ~ factor(g) + x", {"y": rng.normal(size=24), "g": group, "x": x})
    table = model.contrasts("g", method=method, adjust=adjust)
    multiplier = (table["upper"] - table["estimate"]) / table["std_error"]
    design, errors = np.column_stack([np.eye(4)[group], x]), rng.normal(size=(24, runs))
    solver = np.linalg.pinv(design)
    earlier, later = (side[: len(table)] for side in np.triu_indices(4, 1))
    differences = solver[later] - solver[earlier]
    sigma = np.linalg.norm(errors - design @ solver @ errors, axis=0) / np.sqrt(19)
    t = differences @ errors / np.linalg.norm(differences, axis=1)[:, None] / sigma
    rate, allowed = (np.abs(t) > multiplier[:, None]).any(axis=0).mean(), 3 * np.sqrt(0.05 * 0.95 / runs)
    assert (0.05 - allowed if adjust == "exact" else 0.01) < rate < 0.05 + allowed


@pytest.mark.parametrize("adjust", ["exact", "tukey", "scheffe", "bonferroni", "none"])
def test_an_interval_touches_zero_at_its_p_value(trial, adjust):
    model = lm.fit("y ~ a + x", trial, cov="HC3")
    p_values = model.contrasts("a", adjust=adjust)["p_value"]
    row = np.argmin(np.abs(p_values - 0.05))
    table = model.contrasts("a", adjust=adjust, level=1 - p_values[row])
    assert min(abs(table["lower"][row]), abs(table["upper"][row])) < 1e-5


def test_each_group_is_a_family(trial):
    model = lm.fit("y ~ a * k", trial)
    table = model.contrasts("a", by="k", adjust="bonferroni")
    plain = model.contrasts("a", by="k", adjust="none")["p_value"]
    assert_allclose(table["p_value"], np.minimum(plain * np.repeat([6, 6, 3], 6), 1))
    assert np.isnan(table["p_value"]).sum() == 3
    assert "family of its own" in " ".join(table.notes)


def test_a_reference_sets_the_control_but_not_the_order(trial):
    plain, moved = lm.fit("y ~ a * b", trial), lm.fit('y ~ factor(a, ref="r") * b', trial)
    assert moved.contrasts("a")["term"].tolist() == plain.contrasts("a")["term"].tolist()
    assert_allclose(moved.contrasts("a")["p_value"], plain.contrasts("a")["p_value"], rtol=1e-6)
    assert moved.contrasts("a", method="control")["term"].tolist() == ["p - r", "q - r", "s - r"]
    ordered = trial.cast({"b": pl.Enum(["w", "u", "v"])})
    assert lm.fit("y ~ b", ordered).contrasts("b")["term"].tolist() == ["u - w", "v - w", "v - u"]


def test_controls_of_every_kind(trial):
    model = lm.fit("y ~ factor(dose) + flag + b", trial)
    assert model.contrasts("dose", control=10.0)["term"].tolist() == ["5 - 10", "20 - 10"]
    assert model.contrasts("flag", control=True)["term"].tolist() == ["False - True"]
    for control in ("v:True", ("v", True)):
        assert model.contrasts("b:flag", control=control)["term"][0] == "u:False - v:True"


def test_tukey_recognises_all_pairs_and_nothing_else(trial):
    model = lm.fit("y ~ b + x", trial)
    for last, expected in (([0, 1, -1, 0], "tukey"), ([0, 1, 2, 0], "exact"), ([0, 0, 0, 1], "exact")):
        linear = model._estimates.solution.linear(np.array([[0, 1, 0, 0], [0, 0, -1, 0], last], float))
        assert NullDistribution(model._estimates).rows(linear, adjust="tukey", level=0.95).adjust == expected


@pytest.mark.parametrize("adjust", ["exact", "scheffe", "bonferroni"])
def test_one_sided_families_mirror_each_other(trial, adjust):
    model, matrix = lm.fit("y ~ a", trial), np.eye(4)[1:]
    up, down = (
        NullDistribution(model._estimates)
        .rows(
            model._estimates.solution.linear(sign * matrix),
            adjust=adjust,
            level=0.9,
            alternative=side,
        )
        .columns
        for sign, side in ((1, "greater"), (-1, "less"))
    )
    assert_allclose(up["p_value"], down["p_value"])
    assert_allclose(up["lower"], -down["upper"])
    assert np.isinf(up["upper"]).all()


def test_no_residual_freedom_gives_estimates_alone():
    table = lm.fit("y ~ g", {"y": [1, 3, 7], "g": list("abc")}).contrasts("g")
    assert_allclose(table["estimate"], [2, 6, 4])
    assert np.isnan(table["p_value"]).all()
    assert table.notes


def test_the_explanation_gives_the_adjusted_p_value(trial):
    table = pickle.loads(pickle.dumps(lm.fit("y ~ a", trial).contrasts("a", adjust="scheffe")))
    assert "Scheffé" in table.explain()
    assert f"p = {format_p(table['p_value'][1])}" in table.explain()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"control": "z"}, "control 'z' is not a level"),
        ({"control": "p", "method": "pairwise"}, "no meaning"),
        ({"method": "all"}, "pairwise"),
        ({"adjust": "sidak"}, "holm"),
        ({"at": {"a": "p"}}, "nothing to compare"),
    ],
)
def test_bad_input(trial, options, words):
    with pytest.raises(lm.Error, match=words):
        lm.fit("y ~ a", trial).contrasts("a", **options)
