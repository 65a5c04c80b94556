import numpy as np
import polars as pl
import pytest

import lminfer as lm
from lminfer.resampling.draws import Settings, Signs
from tests.resampling.refits import each, patterns, share, simulated, under_null

BOOTSTRAP = {"reference": "bootstrap"}
CLUSTERS, ROWS = [2, 3, 20, 4, 5, 3, 9, 4], [1] * 8


def dummies(data, name):
    return list(data[name].to_dummies().to_numpy().T)


@pytest.mark.parametrize(
    ("sizes", "effects", "options"),
    [
        (CLUSTERS, [], {"cluster": "g", "cov": "CR1"}),
        (CLUSTERS, [], {"cluster": "g", "cov": "CR2", "weights": "w"}),
        (CLUSTERS, [], {"cluster": "g", "weights": "w"}),
        (CLUSTERS, ["g", "t"], {"cluster": "g"}),
        ([9, 12, 7], [], {"cluster": "g", "cov": "CR2"}),
        (ROWS, [], {}),
        (ROWS, [], {"cov": "HC1", "weights": "w"}),
        (ROWS, [], {"cov": "HC3"}),
        (ROWS, ["t"], {"cov": "robust"}),
    ],
)
def test_the_draws_give_the_p_values_of_refitting(sizes, effects, options):
    data, formula = simulated(sizes), "y ~ x + z" + (" | " + " + ".join(effects) if effects else "")
    model, signs, asked = lm.fit(formula, data, **options), patterns(len(sizes)), BOOTSTRAP
    if options:  # these refits are slow, so a few draws stand for all
        signs, asked = (
            Signs(len(sizes), Settings(runs=29, seed=0)).block(range(30)),
            {"runs": 29, **BOOTSTRAP},
        )
    signs = signs[:, data["g"]]
    others = [column for name in effects for column in dummies(data, name)]

    fitted, residuals = under_null(data, {"x": 0.1}, [data["z"], *others], options.get("weights"))
    drawn = each(formula, data, fitted + signs * residuals, **options).estimate("x = 0.1")["statistic"]
    for alternative, towards in {"two-sided": np.abs, "greater": np.positive, "less": np.negative}.items():
        found = model.estimate("x = 0.1", alternative=alternative, **asked)
        assert found["p_value"][0] == share(towards(drawn), towards(found["statistic"][0]))

    if not np.isnan(model.test("x", "z")["statistic"][0]):
        fitted, residuals = under_null(data, {"x": 0.1, "z": -0.2}, others, options.get("weights"))
        drawn = each(formula, data, fitted + signs * residuals, **options).test("x = 0.1", "z = -0.2")
        found = model.test("x = 0.1", "z = -0.2", alpha=0.25, **asked)
        assert found["p_value"][0] == share(drawn["statistic"], found["statistic"][0])
        assert found["critical"][0] == pytest.approx(np.sort(drawn["statistic"])[-1 - len(signs) // 4])


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
@pytest.mark.parametrize(
    ("reference", "cluster"), [("bootstrap", "g"), ("bootstrap", None), ("permutation", None)]
)
def test_an_interval_holds_the_nulls_that_are_kept(reference, cluster, alternative):
    model = lm.fit("y ~ x + z", simulated([4, 9] * 7), cluster=cluster)
    options = {"reference": reference, "runs": 999, "alternative": alternative, "level": 0.9}
    table = model.estimate("x", **options)
    ends = {1: table["lower"][0], -1: table["upper"][0]}
    assert [np.isinf(end) for end in ends.values()] == [alternative == "less", alternative == "greater"]
    for inwards, end in ends.items():
        if np.isfinite(end):
            nulls = [end + 1e-7 * inwards, end - 1e-7 * inwards]
            inside, outside = model.estimate(matrix=[[0, 1, 0]] * 2, null=nulls, **options)["p_value"]
            assert inside > 0.1 >= outside


def test_a_family_is_compared_with_its_largest_t():
    data = simulated([6] * 8).with_columns(arm=pl.col("t").cast(str))
    model, signs = lm.fit("y ~ arm", data, cluster="g", cov="CR1"), patterns(8)[:, data["g"]]
    drawn = []
    for apart, hypothesis in (("2", "arm[1]"), ("1", "arm[2]"), ("0", "arm[2] - arm[1]")):
        fitted, residuals = under_null(data, {}, [data["arm"] == apart])
        refits = each("~ arm", data, fitted + signs * residuals, cluster="g", cov="CR1")
        drawn.append(np.abs(refits.estimate(hypothesis)["statistic"]))
    found = model.contrasts("arm", **BOOTSTRAP)
    assert found["p_value"].tolist() == [share(np.max(drawn, axis=0), abs(t)) for t in found["statistic"]]
    alone = model.contrasts("arm", adjust="none", **BOOTSTRAP)
    assert alone["p_value"].tolist() == list(map(share, drawn, np.abs(found["statistic"])))
    assert (found["lower"] <= alone["lower"]).all() and (found["upper"] >= alone["upper"]).all()


@pytest.mark.parametrize("options", [{}, {"cov": "HC2"}, {"cluster": "g"}])
def test_the_procedures_agree_and_frequencies_are_repeated_rows(options):
    data, asked = simulated([5] * 12).with_columns(twice=2 * pl.col("x")), {"runs": 499, **BOOTSTRAP}
    model = lm.fit("y ~ z + x + twice", data, frequencies="f", **options)
    repeated = lm.fit("y ~ z + x", data[np.repeat(np.arange(60), data["f"])], **options)
    table, expected = model.coefficients(**asked), repeated.coefficients(**asked)
    for name in ("p_value", "lower", "upper"):
        np.testing.assert_allclose(table[name], [*expected[name], np.nan], 1e-7)
    assert repeated.test("x", **asked)["p_value"][0] == table["p_value"][2]
    assert repeated.anova(type=2, **asked)["p_value"][:2].tolist() == table["p_value"][1:3].tolist()
    assert repeated.anova(type=1, **asked)["p_value"][1] == table["p_value"][2]
    assert repeated.anova(**asked)["p_value"][0] == repeated.test("x", "z", **asked)["p_value"][0]


def test_only_the_seed_changes_the_draws(tmp_path, monkeypatch):
    data = simulated([3] * 300).with_columns(g=pl.format("site {}", "g"))
    for at, part in enumerate(data.reverse().iter_slices(400)):
        part.write_csv(tmp_path / f"{at}.csv")

    def asked(source, **options):
        table = lm.fit("y ~ x + z", source, cluster="g").coefficients("z", runs=999, **BOOTSTRAP, **options)
        return [table[name][0] for name in ("p_value", "lower", "upper")]

    first = asked(data)
    assert asked(sorted(tmp_path.glob("*.csv"))) == pytest.approx(first, rel=1e-9)
    monkeypatch.setenv("LMINFER_THREADS", "1")
    assert asked(data, seed=0) == first != asked(data, seed=1)


def test_a_loaded_model_needs_its_rows(tmp_path):
    data = simulated(CLUSTERS)
    model = lm.fit("y ~ x | g", data, cluster="g")
    model.save(tmp_path / "m.lm")
    with pytest.raises(lm.Error, match="data="):
        lm.load(tmp_path / "m.lm").coefficients(**BOOTSTRAP)
    found = lm.load(tmp_path / "m.lm").coefficients(data=data, **BOOTSTRAP)
    assert found["lower"] == pytest.approx(model.coefficients(**BOOTSTRAP)["lower"])


def test_the_notes_and_the_explanation_name_the_draws():
    model = lm.fit("y ~ x + z", simulated([4] * 20), cluster="g")
    for ask in (model.coefficients, model.test, model.anova):
        table = ask(runs=199, seed=7, **BOOTSTRAP)
        for text in (" ".join(table.notes), " ".join(str(table.explain()).split())):
            assert "wild bootstrap" in text and "199 runs, seed 7" in text
        assert "degrees of freedom" not in str(table.explain())


def test_too_few_runs_reject_nothing():
    table = lm.fit("y ~ x + z", simulated([4] * 20)).estimate("x = 50", runs=9, **BOOTSTRAP)
    assert (table["p_value"][0], table["lower"][0], table["upper"][0]) == (0.1, -np.inf, np.inf)
    assert "too few" in table.notes[-1]


@pytest.mark.parametrize(
    ("formula", "fitting", "asking", "words"),
    [
        ("y ~ x", {"time": "row"}, BOOTSTRAP, "serially correlated"),
        ("y ~ x + (1 | g)", {}, BOOTSTRAP, "random effects"),
        ("y ~ x", {"strata": "t"}, BOOTSTRAP, "strata"),
        ("y ~ x", {"cluster": ["g", "t"]}, BOOTSTRAP, "several ways"),
        ("y ~ x", {"sampling_weights": "w"}, {"reference": "permutation"}, "unequal chances"),
        ("y ~ x", {}, {"sigma": 1, **BOOTSTRAP}, "Leave one out"),
        ("y ~ x", {}, {"runs": 99}, "runs goes with"),
        ("y ~ x", {}, {"seed": 1, "reference": "asymptotic"}, "seed goes with"),
        ("y ~ x", {}, {"blocks": "g", **BOOTSTRAP}, "blocks goes with"),
        ("y ~ x", {}, {"runs": 0.5, **BOOTSTRAP}, "runs"),
        ("y ~ x", {}, {"blocks": "nowhere", "reference": "permutation"}, "nowhere"),
        ("y ~ x", {}, {"adjust": "scheffe", **BOOTSTRAP}, "Scheffé"),
        ("y ~ x | g", {}, BOOTSTRAP, 'cluster="g"'),
    ],
)
def test_what_has_no_sound_meaning_is_refused(formula, fitting, asking, words):
    model = lm.fit(formula, simulated([2] * 600).with_row_index("row"), **fitting)
    with pytest.raises(lm.Error, match=words):
        model.estimate("x", **asking)


def test_it_keeps_its_level_where_t_does_not():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(10), [4, 6, 8, 10, 12, 15, 20, 25, 30, 60])
    rejected = []
    for _ in range(300):
        x, y = rng.normal(size=(2, len(g))) + rng.normal(size=(2, 10))[:, g]
        model = lm.fit("y ~ x", {"x": x, "y": y, "g": g}, cluster="g", cov="CR1")
        rejected.append(
            [model.test("x", reference=name)["p_value"][0] <= 0.05 for name in ("exact", "bootstrap")]
        )
    by_t, by_bootstrap = np.mean(rejected, axis=0)
    assert 0.02 < by_bootstrap < 0.1 < by_t


def test_long_clusters_give_what_their_frequencies_do():
    data = simulated([30, 300, 150, 8, 200, 120, 90, 400, 3]).with_columns(level=pl.col("g") % 2)
    rows = data.gather_every(10).with_columns(f=10 * pl.col("f"))
    short, long = (
        lm.fit("y ~ x + level", rows, frequencies="f", cluster="g").coefficients(**BOOTSTRAP),
        lm.fit("y ~ x + level", rows[np.repeat(np.arange(len(rows)), rows["f"])], cluster="g").coefficients(
            **BOOTSTRAP
        ),
    )
    for name in ("p_value", "lower", "upper"):
        np.testing.assert_allclose(long[name], short[name], 1e-7)
