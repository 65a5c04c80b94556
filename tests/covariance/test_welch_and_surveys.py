"""Welch's errors against scipy, and surveys against their definition."""

import numpy as np
import pytest
from covariance.textbook import design, simulated
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm


def test_welch_is_scipys():
    from statsmodels.stats.oneway import anova_oneway

    data = simulated(sizes=(20, 11, 6))
    groups = [data["y"][data["cl"] == g] for g in range(3)]
    model, peer = lm.fit("y ~ factor(cl)", data, cov="welch"), anova_oneway(groups)
    assert_allclose(
        [model.test()[name][0] for name in ("statistic", "df_den")], [peer.statistic, peer.df_denom]
    )
    pairs = [stats.ttest_ind(groups[a], groups[b], equal_var=False) for a, b in ((1, 0), (2, 0), (2, 1))]
    games_howell = [stats.studentized_range.sf(abs(t.statistic) * 2**0.5, 3, t.df) for t in pairs]
    assert_allclose(sorted(model.contrasts("cl", adjust="tukey")["p_value"]), sorted(games_howell), rtol=1e-4)


def test_welch_takes_any_coding_of_the_cells():
    data = simulated()
    treated = data["x"] > 0
    peer = stats.ttest_ind(data["y"][treated], data["y"][~treated], equal_var=False).pvalue
    for formula in "y ~ treated", "y ~ I(x > 0)":
        assert_allclose(lm.fit(formula, data | {"treated": 1 * treated}, cov="welch").test()["p_value"], peer)
    crossed, cells = (lm.fit(f"y ~ {terms}", data, cov="welch") for terms in ("g * I(x > 0)", "g:I(x > 0)"))
    assert_allclose(crossed.test()["p_value"], cells.test()["p_value"])


def test_a_cell_of_one_row_has_no_welch_error():
    table = lm.fit("y ~ factor(cl)", simulated(), cov="welch").coefficients()
    assert np.isnan(table["p_value"]).tolist() == [False] * 9 + [True]


@pytest.mark.parametrize("formula", ["y ~ g + x", "y ~ g + I(x > 0)"])
def test_welch_refuses_other_models(formula):
    with pytest.raises(lm.Error, match="no covariate"):
        lm.fit(formula, simulated(), cov="welch")


@pytest.mark.parametrize("cluster", ["cl", None])
def test_strata_follow_the_definition(cluster):
    data = simulated()
    X, w, units = design(data), data["w"], data.get(cluster, np.arange(96))
    maps = np.linalg.solve(X.T * w @ X, X.T * w)
    scores, expected, df = maps * (data["y"] - X @ maps @ data["y"]), 0, 0
    for stratum in np.unique(data["g"]):
        inside = data["g"] == stratum
        sums = np.array([scores[:, inside & (units == u)].sum(axis=1) for u in np.unique(units[inside])])
        expected, df = expected + np.cov(sums.T) * len(sums), df + len(sums) - 1
    model = lm.fit("y ~ x + z", data, sampling_weights="w", cluster=cluster, strata="g")
    assert_allclose(model.vcov(), expected)
    assert (model.coefficients()["df"] == df).all()


def test_sampling_weights_are_robust_and_their_sum_changes_nothing():
    data = simulated()
    model, large = (
        lm.fit("y ~ x", data | {"w": data["w"] * times}, sampling_weights="w") for times in (1, 5e4)
    )
    assert_allclose(
        model.coefficients()["p_value"],
        lm.fit("y ~ x", data, weights="w", cov="robust").coefficients()["p_value"],
    )
    residuals = data["y"] - model.predict()["estimate"]
    assert_allclose(
        [model.sigma, large.sigma], np.sqrt(np.average(residuals**2, weights=data["w"]) * 96 / 94)
    )
    for fitted in model, large:
        for table in (
            fitted.predict({"x": [0.0]}, interval="prediction"),
            fitted.predict(interval="prediction"),
        ):
            assert (abs(table["std_error"] / model.sigma - 1.1) < 0.1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": "cl", "cluster": "cl"}, "10 strata with one cluster"),
        ({"strata": "cl"}, r"1 stratum with one row in the rows used \('9'\)"),
        ({"strata": "g", "cov": "HC1"}, "no account of strata"),
        ({"strata": "g", "cluster": ["cl", "f"]}, "one column"),
        ({"sampling_weights": "w", "weights": "w"}, "not both"),
        ({"sampling_weights": "w", "cov": "classical"}, "not valid with sampling weights"),
        ({"sampling_weights": "x"}, "zero or positive"),
    ],
)
def test_bad_surveys(options, message):
    with pytest.raises(lm.Error, match=message):
        lm.fit("y ~ x", simulated(), **options)


def test_sampling_weights_scale_sigma_beside_absorbed_effects():
    data = simulated()
    data["w"] *= 300
    absorbed, dummies = (lm.fit(f"y ~ x {sign} g", data, sampling_weights="w") for sign in "|+")
    assert_allclose(absorbed.sigma, dummies.sigma)


@pytest.mark.parametrize(
    "terms", ["g + z", "g * scale(z)", "g + log(z)", "g / z", "g * z | cl", "g + offset(z)"]
)
def test_a_survey_holds_a_covariate_at_the_populations_mean(terms):
    data = simulated(sizes=(20, 11, 6, 30))
    model, at = lm.fit(f"y ~ {terms}", data, sampling_weights="w"), np.average(data["z"], weights=data["w"])
    method = model.contrasts if "|" in terms else model.means
    assert_allclose(method("g")["estimate"], method("g", at={"z": at})["estimate"])


def test_a_level_whose_rows_are_all_alike_has_no_stratified_error():
    data = simulated()
    data["g"][0], data["f"][0] = "once", 3
    model = lm.fit("y ~ 0 + g", data | {"half": np.arange(96) % 2}, strata="half", frequencies="f")
    table = model.coefficients()
    assert table["std_error"][-1] == 0 and np.isnan(table["p_value"][-1])
    data["y"][0] += 1e-3
    model = lm.fit("y ~ g + x", data | {"half": np.arange(96) % 2}, strata="half", frequencies="f")
    assert model.predict()["std_error"][0] == 0
