"""Effect sizes, on simulated data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm


@pytest.fixture(scope="module")
def rows():
    random, g = np.random.default_rng(1), np.tile([0, 1, 2], 20)
    block, x = np.repeat(np.arange(20), 3), random.normal(size=60)
    return {"g": g, "block": block, "x": x, "y": g + random.normal(size=20)[block] + random.normal(size=60)}


@pytest.mark.parametrize("formula", ["y ~ factor(g) + x", "y ~ factor(g) + x | block"])
@pytest.mark.parametrize("type", [None, 2])
def test_sizes_and_limits_follow_their_definitions(rows, formula, type):
    model = lm.fit(formula, rows)
    table, error = model.anova(type=type, effect_size=True), model.sigma**2
    row = table.rows()[0]
    total = np.sum((rows["y"] - rows["y"].mean()) ** 2)
    assert_allclose(row["partial_eta_sq"], row["sum_sq"] / (row["sum_sq"] + error * model.df_resid))
    assert_allclose(row["omega_sq"], (row["sum_sq"] - row["df"] * error) / (total + error))
    shares = np.array([row["lower"], row["upper"]])
    cases = row["df"] + model.df_resid + 1
    tails = stats.ncf.sf(row["statistic"], row["df"], model.df_resid, cases * shares / (1 - shares))
    assert_allclose(tails, [0.025, 0.975], rtol=1e-7)
    assert np.isnan(table.row("Error")["omega_sq"]) and "partial η²" in str(table.explain())


def test_robust_errors_keep_the_sizes_and_lose_the_limits(rows):
    plain, robust = (lm.fit("y ~ g + x", rows, cov=c).anova(type=2, effect_size=True) for c in (None, "HC3"))
    assert_allclose(robust["omega_sq"], plain["omega_sq"])
    assert np.isnan(robust["lower"]).all()


def test_random_blocks_give_the_share_of_the_stratum(rows):
    fixed, mixed = (
        lm.fit(f"y ~ factor(g) {blocks}", rows).anova(type=3, effect_size=True)
        for blocks in ("| block", "+ (1 | block)")
    )
    assert_allclose(mixed["partial_eta_sq"][0], fixed["partial_eta_sq"][0], rtol=1e-5)
