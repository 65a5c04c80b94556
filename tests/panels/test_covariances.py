"""Every covariance is that of the model with dummies."""

import numpy as np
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
    monkeypatch.setattr("lminfer.covariance.summed.may_widen", lambda *_: False)
    monkeypatch.setattr("lminfer.covariance.cluster_scores._of_batch", None)
    assert_same(lm.fit(f"y ~ x + z + g | {absorbed}", parts, **options), expected)


@pytest.mark.parametrize(
    ("term", "effects", "options"),
    [
        ("treated", "state + year", {"cluster": "state", "cov": "CR1"}),
        ("untreated", "state + year", {"cluster": "state", "cov": "CR1"}),
        ("treated", "year", {"cluster": ["state", "year"], "cov": "CR1"}),
        ("event", "state", {"time": "year", "cov": "NW"}),
        ("outlier", "state + year", {"cov": "HC1"}),
        ("outlier", "state", {"cov": "HC2"}),
    ],
)
def test_what_rests_on_one_cluster_has_no_error_as_with_dummies(term, effects, options):
    rng, (state, year) = np.random.default_rng(0), np.divmod(np.arange(120), 12)
    rows = {"state": state, "year": year, "x": rng.normal(size=120), "y": rng.normal(size=120)}
    marks = {"treated": (state == 0) & (year > 5), "untreated": (state > 0) & (year > 5)}
    marks |= {"event": (year == 3) & (state < 4), "outlier": (state == 1) & (year == 2)}
    rows[term] = 1.0 * marks[term]
    written = " + ".join(f"factor({name})" for name in effects.split(" + "))
    absorbed, dummies = (
        lm.fit(f"y ~ {term} + x {rest}", rows, **options) for rest in (f"| {effects}", f"+ {written}")
    )
    assert np.isnan([absorbed.se[term], dummies.se[term]]).all() and "alone" in " ".join(absorbed.notes)
    if "cluster" not in options:  # for CR1, the dummies count the lone column among the nested effects
        np.testing.assert_allclose(absorbed.se["x"], dummies.se["x"], rtol=1e-9)
