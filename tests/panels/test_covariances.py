"""Every covariance is that of the model with dummies."""

import polars as pl
import pytest
from numpy.testing import assert_allclose
from panels.test_equals_dummies import ABSORBED, assert_same, with_dummies

import lminfer as lm

COVARIANCES = [
    *({"cov": name} for name in ("robust", "HC0", "HC1", "HC2", "HC3")),
    *({"cov": name, "cluster": by} for name in ("CR1", "CR2", "CR3") for by in ("id", "t")),
    {"cluster": "group"},
    {"cov": "CR1", "cluster": "group"},
    {"cluster": ["id", "t"]},
    {"cov": "CR1", "cluster": ["id", "t"]},
    {"time": "t"},
    {"cov": "NW", "time": "t", "lags": 1},
    {"strata": "region"},
    {"strata": "region", "cluster": "id"},
]


@pytest.fixture(scope="module")
def data():
    from panels.conftest import simulated_panel

    return simulated_panel(1, units=20, periods=14).with_columns(group=pl.col("id") % 6)


@pytest.mark.parametrize("options", COVARIANCES, ids=str)
@pytest.mark.parametrize(
    ("absorbed", "roles"), [("id", {}), ("id + t", {"weights": "w"}), ("id[t]", {"frequencies": "f"})]
)
def test_errors_and_joint_tests(absorbed, roles, options, data):
    if "strata" in options and "weights" in roles:
        roles = {"sampling_weights": "w"}
    model = lm.fit(f"y ~ fixed + x + z + g | {absorbed}", list(data.iter_slices(150)), **roles, **options)
    expected, _ = with_dummies("fixed + x + z + g", data, ABSORBED[absorbed], roles, **options)
    assert_same(model, expected)
    ours, theirs = model.test("x = 1", "z = 0"), expected.test("x = 1", "z = 0")
    for column in "statistic", "p_value":
        assert_allclose(ours[column], theirs[column], rtol=1e-7)


@pytest.mark.parametrize("roles", [{}, {"weights": "w", "frequencies": "f"}], ids=str)
@pytest.mark.parametrize("absorbed", ["id", "t + id", "id[t]"])
def test_the_fused_pass_for_clusters_that_are_levels(absorbed, roles, data, monkeypatch):
    parts = list(data.with_columns(pl.col("id") * -(10**9)).sort("id").iter_slices(100))
    options = {"cov": "CR1", "cluster": "id", **roles}
    expected = lm.fit(f"y ~ x + z + g | {absorbed}", parts, **options)
    monkeypatch.setattr("lminfer.fitting.absorbed.within._FEW_PRODUCTS", 0)
    monkeypatch.setattr("lminfer.covariance.cluster_scores._of_batch", None)
    assert_same(lm.fit(f"y ~ x + z + g | {absorbed}", parts, **options), expected)
