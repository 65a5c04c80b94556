from itertools import combinations, permutations, product

import numpy as np
import polars as pl
import pytest

import lminfer as lm
from tests.resampling.refits import each, share, simulated, under_null

PERMUTATION = {"reference": "permutation"}


@pytest.mark.parametrize("options", [{}, {"cov": "HC3"}, {"weights": "w"}])
def test_every_shuffle_gives_the_p_value_of_refitting(options):
    data = simulated([1] * 6)
    fitted, residuals = under_null(data, {"x": 0.3}, [data["z"]], options.get("weights"))
    roots = np.sqrt(data["w"].to_numpy()) if "weights" in options else 1.0
    responses = fitted + np.array(list(permutations(residuals * roots))) / roots
    drawn = each("~ x + z", data, responses, **options).estimate("x = 0.3")["statistic"]
    found = lm.fit("y ~ x + z", data, **options).estimate("x = 0.3", **PERMUTATION)
    assert found["p_value"][0] == share(np.abs(drawn), abs(drawn[0]))
    assert "all 720 arrangements" in found.notes[-1]


@pytest.mark.parametrize("formula", ["y ~ arm + factor(g)", "y ~ arm | g"])
def test_within_pairs_it_is_fishers_sign_test(formula):
    data = simulated([2] * 9).with_columns(arm=pl.int_range(18) % 2)
    differences = np.diff(data["y"])[::2]
    drawn = np.abs(np.array(list(product([1, -1], repeat=9))) @ differences)
    found = lm.fit(formula, data).test("arm", blocks="g", **PERMUTATION)
    assert found["p_value"][0] == share(drawn, drawn[0])


def test_blocks_cannot_be_compared_within_themselves():
    model = lm.fit("y ~ x + factor(t)", simulated([1] * 30))
    assert np.isnan(model.anova(type=2, blocks="t", **PERMUTATION)["p_value"]).tolist() == [False, True, True]
    with pytest.raises(lm.Error, match="between its levels"):
        model.contrasts("t", blocks="t", **PERMUTATION)


def test_random_shuffles_approach_all_of_them():
    model = lm.fit("y ~ factor(t)", simulated([1] * 12))
    every = model.anova(runs=34_650, **PERMUTATION)
    assert "all 34,650 arrangements" in every.notes[-1]
    assert model.anova(**PERMUTATION)["p_value"][0] == pytest.approx(every["p_value"][0], abs=0.015)


def test_three_against_three_cannot_reject():
    model = lm.fit("y ~ arm", {"y": [1, 2, 3, 11, 12, 14], "arm": list("aaabbb")})
    table = model.coefficients(**PERMUTATION)
    np.testing.assert_equal(table["p_value"], [np.nan, 0.1])
    assert (table["lower"][1], table["upper"][1]) == (-np.inf, np.inf)
    assert "intercept" in table.notes[-2] and "no less than 0.1" in table.notes[-1]
    assert model.test(**PERMUTATION)["critical"][0] == np.inf
    with pytest.raises(lm.Error, match="intercept"):
        model.estimate("Intercept", **PERMUTATION)


@pytest.mark.parametrize(
    ("formula", "treated", "column"),
    [
        ("y ~ d + z", 1, "estimate"),
        ("y ~ d + z", 2, "statistic"),
        ("y ~ d + z | g + t", 1, "estimate"),
        ("y ~ d + z | g + t", 2, "statistic"),
    ],
)
def test_a_treatment_moves_between_whole_clusters(formula, treated, column):
    data = simulated([3, 6, 9, 3, 30, 6, 3, 6]).with_columns(t=pl.int_range(66) % 3)
    options, when = (
        {"cluster": "g", "cov": "CR1", "weights": "w"},
        pl.col("t") > 0 if "|" in formula else True,
    )

    def given_to(clusters):
        return lm.fit(
            formula, data.with_columns(d=(pl.col("g").is_in(clusters) & when).cast(float)), **options
        )

    drawn = np.abs([given_to(some).estimate("d")[column][0] for some in combinations(range(8), treated)])
    for at, some in list(enumerate(combinations(range(8), treated)))[::3]:
        assert given_to(some).estimate("d", **PERMUTATION)["p_value"][0] == share(drawn, drawn[at])
        assert given_to(some).test("d", **PERMUTATION)["p_value"][0] == share(drawn, drawn[at])


def test_one_treated_cluster_has_an_interval():
    data = simulated([4] * 40).with_columns(d=(pl.col("g") == 7).cast(float), post=pl.int_range(160) % 4 // 2)
    for formula, term in ("y ~ d", "d"), ("y ~ d * post", "d:post"):
        model = lm.fit(formula, data, cluster="g")
        table = model.coefficients(term, **PERMUTATION)
        ends = np.repeat([table["lower"][0], table["upper"][0]], 2) + [-1e-6, 1e-6] * 2
        found = model.estimate(*(f"{term} = {end}" for end in ends), **PERMUTATION)["p_value"]
        assert (found > 0.05).tolist() == [False, True, True, False]


def test_clusters_stay_in_their_blocks():
    data = simulated([3] * 12).with_columns(d=pl.col("g") % 2, pair=pl.col("g") // 2)
    model = lm.fit("y ~ d + x", data, cluster="g")
    assert "all 64 arrangements" in model.test("d", blocks="pair", **PERMUTATION).notes[-1]
    with pytest.raises(lm.Error, match="one block"):
        model.test("d", blocks="t", **PERMUTATION)
    with pytest.raises(lm.Error, match="x cannot move"):
        model.test("x", **PERMUTATION)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}, {"cov": "HC3"}])
def test_max_t_is_the_largest_refitted_statistic(options):
    data, names = simulated([1] * 5), ["a", "b", "c"]
    values = np.random.default_rng(2).normal(size=(3, 5)) * [[1e6], [1], [0.1]]
    roots, drawn = np.sqrt(data["w"].to_numpy()) if "weights" in options else 1.0, []
    for y in values:
        fitted, residuals = under_null(
            data.with_columns(y=y), {"x": 0.05}, [data["z"]], options.get("weights")
        )
        responses = fitted + np.array(list(permutations(residuals * roots))) / roots
        drawn.append(each("~ x + z", data, responses, **options).estimate("x = 0.05")["statistic"])
    wide = data.with_columns(**dict(zip(names, values, strict=True)))
    models, drawn = lm.fit_each("~ x + z", wide, responses=names, **options), np.array(drawn)
    for alternative, towards in {"two-sided": np.abs, "less": np.negative}.items():
        found = models.estimate("x = 0.05", adjust="permutation", alternative=alternative)
        assert found["p_value"].tolist() == [
            share(towards(drawn).max(axis=0), t) for t in towards(drawn[:, 0])
        ]
        assert found["p_unadjusted"] == pytest.approx(
            models.estimate("x = 0.05", alternative=alternative)["p_value"]
        )


def test_max_t_over_copies_of_a_response_adjusts_nothing():
    data = simulated([1] * 40).with_columns(copy=3 - 2 * pl.col("y"), flat=1.0)
    models = lm.fit_each("~ x + factor(t)", data, responses=["flat", "y", "copy"])
    for method, options in ("coefficients", {}), ("anova", {"type": 2}), ("test", {}):
        options |= {"runs": 499, "seed": 3, "blocks": "f"}
        alone = getattr(models["y"], method)(**PERMUTATION, **options)["p_value"]
        found = getattr(models, method)(adjust="permutation", **options)["p_value"]
        np.testing.assert_allclose(found, [*alone * np.nan, *alone, *alone])


def test_max_t_adjusts_the_overall_test_in_stats():
    models = lm.fit_each("~ x", simulated([1] * 20), responses=["y", "z"])
    expected = models.test(adjust="permutation", runs=99)["p_value"]
    assert models.stats(adjust="permutation", runs=99)["p_value"].tolist() == expected.tolist()


def test_max_t_uses_the_rows_that_were_fitted():
    data = simulated([1] * 40)
    found, expected = (
        lm.fit_each("~ x", rows, responses=["y", "z"], where=where).test(adjust="permutation", runs=499)
        for rows, where in ((data, "f > 1"), (data.filter(pl.col("f") > 1), None))
    )
    assert found["p_value"].tolist() == expected["p_value"].tolist()


def test_max_t_keeps_the_level_of_the_family():
    rng, names, rejected = np.random.default_rng(4), [f"y{at}" for at in range(30)], []
    for run in range(150):
        x, z = rng.normal(size=(2, 20))
        values = rng.exponential(size=(30, 20)) + rng.normal(size=20) + z
        values[0, 3] = np.nan
        models = lm.fit_each(
            "~ x + z", {"x": x, "z": z} | dict(zip(names, values, strict=True)), responses=names
        )
        rejected.append(models.estimate("x", adjust="permutation", runs=99, seed=run)["p_value"].min() <= 0.2)
    assert 0.1 < np.mean(rejected) < 0.3


def test_max_t_is_for_responses_alone():
    data = simulated([10] * 3)
    with pytest.raises(lm.Error, match="responses="):
        lm.fit_each("y ~ x", data, by="g").coefficients(adjust="permutation")
    models = lm.fit_each("~ x", data, responses=["y", "z"])
    with pytest.raises(lm.Error, match="own reference"):
        models.test(adjust="permutation", reference="bootstrap")
    with pytest.raises(lm.Error, match="runs goes with"):
        models.test(adjust="holm", runs=99)
