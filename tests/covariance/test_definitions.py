"""Each type against its definition with full matrices, and against statsmodels."""

import numpy as np
import pytest
from covariance.textbook import Textbook, design, simulated
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer import memory
from lminfer.covariance.weighted import inverse_root_rule

TYPES = ["HC0", "HC1", "HC2", "HC3", "CR1", "CR2"]
MANY = tuple(np.random.default_rng(1).integers(1, 14, 60))


def fit(formula, data, cov, **options):
    return lm.fit(formula, data, cov=cov, cluster="cl" if cov[0] == "C" else None, **options)


@pytest.mark.parametrize("cov", TYPES)
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("levels", [3, 20])
def test_covariance_and_tests_follow_the_definition(cov, weights, levels):
    data = simulated(sizes=MANY, levels=levels)
    model = fit("y ~ x + z + g", data, cov, weights=weights)
    book = Textbook(design(data, "g"), data["y"], cov, data["cl"], data.get(weights))
    assert_allclose(model.vcov(), book.vcov, rtol=1e-8, atol=1e-13)
    each = np.eye(model.rank)
    plain = len(MANY) - 1 if cov == "CR1" else model.df_resid
    assert_allclose(model.coefficients()["df"], [book.wishart_df(c) for c in each] if cov == "CR2" else plain)
    for L, test in (each[1:4], model.test(matrix=each[1:4])), (each[1:], model.test()):
        expected = book.hotelling(L) if cov == "CR2" else (book.wald(L), plain)
        assert_allclose([test["statistic"][0], test["df_den"][0]], expected, rtol=1e-8)


@pytest.mark.parametrize("cov", TYPES[:5])
def test_agrees_with_statsmodels(cov):
    from statsmodels.regression.linear_model import WLS

    data = simulated()
    options = (
        {"cov_type": "cluster", "cov_kwds": {"groups": data["cl"]}} if cov == "CR1" else {"cov_type": cov}
    )
    peer = WLS(data["y"], design(data), data["w"]).fit(use_t=True, **options)
    table = fit("y ~ x + z", data, cov, weights="w").coefficients()
    assert_allclose(table["std_error"], peer.bse)
    assert_allclose(table["p_value"], peer.pvalues)


@pytest.mark.parametrize("cov", ["HC3", "CR2"])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("count", [2, 96])
def test_mean_responses(cov, weights, count):
    data = simulated()
    book = Textbook(design(data), data["y"], cov, data["cl"], data.get(weights))
    table = fit("y ~ x + z", data, cov, weights=weights).predict({name: data[name][:count] for name in "xz"})
    X = design(data)[:count]
    assert_allclose(table["std_error"], np.sqrt(np.diag(X @ book.vcov @ X.T)))
    assert_allclose(table["df"], [book.wishart_df(x) for x in X] if cov == "CR2" else 93)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("sizes", [(3, 5, 8, 13, 21, 4, 9, 30, 2, 1), MANY[:30]])
def test_cluster_fixed_effects(weights, sizes):
    data = simulated(sizes=sizes)
    model = fit("y ~ x + z + factor(cl)", data, "CR2", weights=weights)
    book = Textbook(design(data, "cl"), data["y"], "CR2", data["cl"], data.get(weights))
    table, test, slopes = model.coefficients(), model.test("x", "z"), np.eye(model.rank)[1:3]
    assert_allclose(table["std_error"][1:3], book.std_error[1:3])
    assert_allclose(table["df"][1:3], [book.wishart_df(c) for c in slopes])
    assert_allclose([test["statistic"][0], test["df_den"][0]], book.hotelling(slopes))
    assert np.isnan(np.delete(table["std_error"], [1, 2])).all()


def test_fixed_effects_with_weights_in_large_clusters():
    data = simulated(sizes=(32,) + (3,) * 31)
    table = fit("y ~ x + z + factor(cl)", data, "CR2", weights="w").coefficients()
    book = Textbook(design(data, "cl"), data["y"], "CR2", data["cl"], data["w"])
    assert_allclose(table["std_error"][1:3], book.std_error[1:3])
    assert_allclose(table["df"][1], book.wishart_df(np.eye(34)[1]))


def test_weighted_cr2_is_clubsandwichs():
    """From vcovCR(type="CR2", inverse_var=TRUE) with coef_test and Wald_test, on the same simulated rows."""
    model = fit("y ~ x + z", simulated(), "CR2", weights="w")
    table, test = model.coefficients(), model.test()
    assert_allclose(table["std_error"][1:], [0.16010492637, 0.346767343], rtol=1e-9)
    assert_allclose(table["df"][1:], [2.0836841167, 2.0197492845], rtol=1e-9)
    assert_allclose([test["statistic"][0], test["df_den"][0]], [16.382964147, 1.31221859], rtol=1e-9)


def test_a_cluster_of_nearly_full_leverage_keeps_its_degrees_of_freedom():
    data = simulated()
    data["x"][np.argmax(data["cl"] == 0)] = 3e4
    model, book = fit("y ~ x + z", data, "CR2"), Textbook(design(data), data["y"], "CR2", data["cl"])
    assert_allclose(model.coefficients()["df"], [book.wishart_df(c) for c in np.eye(3)], rtol=1e-6)
    assert_allclose(model.test()["df_den"], book.hotelling(np.eye(3)[1:])[1], rtol=1e-6)


@pytest.mark.parametrize("cov", ["HC3", "CR1", "CR2"])
@pytest.mark.parametrize("levels", [3, 20])
def test_the_size_of_a_step_does_not_matter(monkeypatch, cov, levels):
    data = simulated(levels=levels)
    whole = fit("y ~ x + z + g", data, cov).predict()
    monkeypatch.setattr(memory, "STEP_NUMBERS", 200)
    stepped = fit("y ~ x + z + g", data, cov).predict()
    for column in "std_error", "df":
        assert_allclose(stepped[column], whole[column])


@pytest.mark.parametrize("least", [1, 0.3, 1e-4, 1e-20])
def test_the_rule_for_inverse_roots(least):
    nodes, weights = inverse_root_rule(least, 1.0)
    x = np.geomspace(least, 1, 200)
    assert_allclose((weights / (x[:, None] ** 2 + nodes**2)).sum(axis=1), 1 / x, rtol=1e-12)
