"""The adjusted jackknife, by cluster, by row and in several ways, against full matrices."""

import numpy as np
import polars as pl
import pytest
from covariance.textbook import Textbook, assert_follows, design, jackknife, simulated
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer.covariance import cluster_scores, cluster_variance, robust

MANY = tuple(np.random.default_rng(1).integers(1, 8, 30))


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("levels", [3, 16])
@pytest.mark.parametrize("by_row", [False, True])
def test_follows_the_definition(weights, levels, by_row):
    data = simulated(sizes=MANY, levels=levels)
    model = lm.fit(
        "y ~ x + z + g", data, weights=weights, **{"cov": "robust"} if by_row else {"cluster": "cl"}
    )
    cluster = np.arange(model.n) if by_row else data["cl"]
    book = jackknife(design(data, "g"), data["y"], cluster, data.get(weights))
    assert_follows(model, book, slice(4))
    points = model.predict()
    assert_allclose([points["std_error"][:2], points["df"][:2]], book.t(design(data, "g")[:2]))


def test_vcov_is_that_of_leaving_each_cluster_out():
    data = simulated()
    X, y, cluster = design(data), data["y"], data["cl"]
    changes = np.array([np.linalg.lstsq(X[cluster != g], y[cluster != g])[0] for g in range(10)])
    changes -= np.linalg.lstsq(X, y)[0]
    assert_allclose(lm.fit("y ~ x + z", data, cluster="cl").vcov(), changes.T @ changes)
    assert_allclose(lm.fit("y ~ x + z", data, cov="robust").vcov(), Textbook(X, y, "HC3").vcov)


def test_one_restriction_gives_f_equal_to_t_squared():
    model = lm.fit("y ~ x + z", simulated(), cluster="cl")
    assert_allclose(model.test("x = z")["p_value"], model.estimate("x = z")["p_value"])


def test_cluster_effects_and_a_row_of_nearly_full_leverage():
    data = simulated()
    model = lm.fit("y ~ x + z + factor(cl)", data, cluster="cl")
    assert_follows(model, jackknife(design(data, "cl"), data["y"], data["cl"]), slice(1, 3))
    data["x"][0] = 3e3
    for options, cluster in ({"cluster": "cl"}, data["cl"]), ({"cov": "robust"}, np.arange(96)):
        assert_follows(
            lm.fit("y ~ x + z", data, **options), jackknife(design(data), data["y"], cluster), rtol=1e-5
        )


@pytest.mark.parametrize("options", [{"cluster": "cl"}, {"cov": "robust"}, {"cluster": "cl", "cov": "CR2"}])
def test_leaving_out_slight_corrections_does_not_show_in_four_digits(options, monkeypatch):
    rng, n = np.random.default_rng(0), 120_000
    cluster = np.maximum(rng.integers(-300, 50_000, n), 0)
    data = {"x": rng.normal(size=n), "few": (cluster < 6) * 1.0, "cl": cluster, "y": rng.normal(size=n)}
    monkeypatch.setattr(robust, "MANY_ROWS", n)
    whole = lm.fit("y ~ x + few", data, **options).coefficients()
    monkeypatch.setattr(robust, "MANY_ROWS", 0)
    monkeypatch.setattr(cluster_scores, "MANY_CLUSTERS", 0)
    light = lm.fit("y ~ x + few", list(pl.DataFrame(data).iter_slices(50_000)), **options).coefficients()
    assert_allclose(light["std_error"], whole["std_error"], rtol=1e-4)
    assert_allclose(light["upper"] - light["lower"], whole["upper"] - whole["lower"], rtol=2e-4)


@pytest.mark.parametrize("options", [{"cluster": "cl"}, {"cov": "robust"}, {"cluster": "cl", "cov": "CR2"}])
def test_the_bound_on_the_degrees_of_freedom_errs_slightly_on_the_safe_side(options, monkeypatch):
    data = simulated(sizes=(6,) * 100, levels=12)
    exact = lm.fit("y ~ x + z + g", data, **options)
    joint, single = exact.test()["df_den"], exact.coefficients()["df"]
    monkeypatch.setattr(cluster_variance, "_MOST_OPERATIONS", 0)
    bounded = lm.fit("y ~ x + z + g", data, **options)
    for ratio in (
        bounded.test()["df_den"] / joint,
        bounded.coefficients()["df"] / single,
    ):
        assert ((ratio > 0.93) & (ratio < 1)).all()
    assert "lower bound" in " ".join(bounded.notes)


def panel():
    data = simulated(sizes=(8,) * 12)
    data["year"] = np.random.default_rng(3).integers(0, 9, 96)
    return data | {"both": data["cl"] * 10 + data["year"]}


def test_two_ways_take_the_largest_error_and_the_least_df():
    data = panel()
    (one, df_one), (two, df_two), (both, _) = (
        jackknife(design(data), data["y"], data[name]).t(np.eye(3)) for name in ("cl", "year", "both")
    )
    model = lm.fit("y ~ x + z", data, cluster=["cl", "year"])
    table = model.coefficients()
    assert_allclose(table["std_error"] ** 2, np.max([one**2, two**2, one**2 + two**2 - both**2], axis=0))
    assert_allclose(table["df"], np.minimum(df_one, df_two))
    assert_allclose(model.test("z")["p_value"], table["p_value"][2])
    for way in "cl", "year":
        assert model.test()["p_value"][0] >= lm.fit("y ~ x + z", data, cluster=way).test()["p_value"][0]


def test_ways_may_be_names_combinations_or_values():
    data = panel()
    errors = lambda cluster: lm.fit("y ~ x", data, cluster=cluster).coefficients()["std_error"]  # noqa: E731
    assert_allclose(errors("cl:year"), errors("both"))
    assert_allclose(errors(["cl"]), errors("cl"))
    assert_allclose(errors(["cl", "cl:year"]), np.maximum(errors("cl"), errors("both")))
    for values in [data["cl"], data["year"]], np.column_stack([data["cl"], data["year"]]):
        assert_allclose(errors(values), errors(["year", "cl"]))


def test_two_way_cr1_is_the_sum_and_never_negative():
    negative = 0
    for seed in range(12):
        data = panel() | {"y": np.random.default_rng(seed).normal(size=96)}
        one, two, both = (
            np.diag(Textbook(design(data), data["y"], "CR1", data[name]).vcov)
            * (1 - 1 / len(set(data[name])))
            * 9
            / 8
            for name in ("cl", "year", "both")
        )
        model, total = lm.fit("y ~ x + z", data, cov="CR1", cluster=["cl", "year"]), one + two - both
        table = model.coefficients()
        assert_allclose(table["std_error"] ** 2, np.where(total > 0, total, np.maximum(one, two)))
        assert (table["df"] == 8).all()
        assert (total > 0).all() or "below zero" in " ".join(model.notes)
        negative += (total < 0).any()
    assert negative


def test_cr1_counts_nested_dummies_as_one():
    data = panel()
    model = lm.fit("y ~ x + z + factor(cl)", data, cov="CR1", cluster="cl")
    every = Textbook(design(data, "cl"), data["y"], "CR1", data["cl"]).std_error[1:3]
    assert_allclose(model.coefficients()["std_error"][1:3], every * np.sqrt((96 - 14) / (96 - 3)))
