import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lminfer as lm


@pytest.mark.parametrize("terms", [["x1"], ["x2", "x1"], ["x1", "g"]])
def test_the_region_holds_what_the_test_keeps(any_model, terms):
    region = pickle.loads(pickle.dumps(any_model.region(*terms, level=0.9)))
    for point in [*region.boundary(4), *(region.center + region.axes)]:
        assert_allclose(any_model.test(region.names, null=point)["p_value"], 0.1)
        assert region.contains(region.center + (point - region.center) * (1 - 1e-9))
        assert not region.contains(region.center + (point - region.center) * (1 + 1e-9))


def test_one_coefficient_gives_its_interval(any_model):
    row = any_model.estimate("x1")
    assert_allclose(any_model.region("x1").boundary(), [row["lower"], row["upper"]])


def test_axes_and_named_points(model):
    region = model.region("x1", "x2")
    assert_allclose(region.axes.T @ region.axes, 2 * stats.f.ppf(0.95, 2, 55) * model.vcov()[1:3, 1:3])
    x1, x2 = region.center
    assert region.contains({"x2": x2, "x1": x1}) and not region.contains([x2, x1])
    assert "x2" in repr(region) and "F(0.95; 2, 55)" in region.explain()
    for point in ({"x1": 0}, {"x1": 0, "x3": 0}, [1, 2, 3], [np.nan, 0], "ab", None):
        with pytest.raises(lm.Error):
            region.contains(point)


def test_a_needle_thin_region(data):
    model = lm.fit("y ~ t", {"y": data["y"], "t": 1.7e9 + np.arange(60.0)})
    region = model.region()
    for point in region.boundary(9):
        assert_allclose(model.test(region.names, null=point)["p_value"], 0.05, rtol=1e-5)
        assert region.contains(region.center + 0.999 * (point - region.center))
        assert not region.contains(region.center + 1.001 * (point - region.center))


def test_regions_that_do_not_exist(data):
    with pytest.raises(lm.Error, match="not estimable"):
        lm.fit("y ~ x1 + I(2*x1)", data).region("x1")
    with pytest.raises(lm.Error, match="no region"):
        lm.fit("y ~ x", {"x": [0, 1], "y": [0, 3]}).region()


def test_a_coefficient_named_twice_counts_once(data):
    model = lm.fit("y ~ g", data)
    assert model.region("g", "g[d]").names == model.names[1:]


def test_power_against_the_noncentral_f(model):
    gap, inverse = np.array([0.3, -0.4]), np.linalg.inv(model.vcov()[1:3, 1:3] / model.sigma**2)
    noncentrality = gap @ inverse @ gap / 1.5**2
    found = model.power("x1 = 0", "x2 = 1", truth={"x1": 0.3, "x2": 0.6}, sigma=1.5, alpha=0.1)
    assert_allclose(found["noncentrality"], noncentrality)
    assert_allclose(found["power"], stats.ncf.sf(stats.f.ppf(0.9, 2, 55), 2, 55, noncentrality))
    assert not found.notes and "restates the p-value" in model.power("x1").notes[0]


def test_overall_power_does_not_depend_on_coding(data):
    treatment = lm.fit("y ~ g", data).power(truth={"g[b c]": 0.5, "g[d]": 1})
    cells = lm.fit("y ~ 0 + g", data).power(truth={"g[a]": 7, "g[b c]": 7.5, "g[d]": 8})
    assert_allclose(cells["power"], treatment["power"])
    assert_allclose(treatment["noncentrality"], 20 * 0.5 / lm.fit("y ~ g", data).sigma ** 2)


def test_refitted_data_keep_the_rates(data):
    """Simulated: size, coverage and power, each within four Monte Carlo errors."""
    rng, runs, x = np.random.default_rng(5), 500, np.column_stack([data["x1"], data["x2"]])[:15]
    truth, events = {"a": 0.8, "b": -0.3}, []
    for _ in range(runs):
        model = lm.fit_arrays(x, 2 + x @ [0.8, -0.3] + rng.normal(size=15), names=["a", "b"])
        rejects = [model.test(*asked)["p_value"][0] < 0.05 for asked in (["a = 0.8", "b = -0.3"], ["a"])]
        events.append([*rejects, model.region("a", "b").contains(truth)])
    rates = np.array([0.05, model.power("a", truth=truth, sigma=1)["power"][0], 0.95])
    assert (abs(np.mean(events, axis=0) - rates) < 4 * np.sqrt(rates * (1 - rates) / runs)).all()


def test_sample_size_of_two_groups():
    # R's power.t.test(delta=0.5, power=0.8, strict=TRUE) gives 63.77 a group.
    pilot = lm.fit("y ~ g", {"g": ["a", "b"] * 3, "y": [1, 2, 3, 1, 5, 2]})
    assert pilot.sample_size("g", truth={"g[b]": 0.5}, sigma=1)["n"] == 128
    assert pilot.sample_size("g", truth={"g[b]": 1e6}, sigma=1)["n"] == 4


def test_sample_size_returns_the_n_whose_power_is_asked(any_model):
    asked = {"truth": {"x1": 0.3}}
    wanted = any_model.power("x1", **asked)["power"][0]
    assert any_model.sample_size("x1", **asked, power=wanted - 1e-9)["n"] == 60
    assert any_model.sample_size("x1", **asked, power=wanted + 1e-9)["n"] == 61


@pytest.mark.parametrize(
    "options",
    [{"truth": {"x1": 0}}, {"truth": {"x9": 1}}, {"truth": [1]}, {"truth": {"x1": "a"}}, {"power": 0.01}],
)
def test_bad_plans(model, options):
    with pytest.raises(lm.Error):
        model.sample_size("x1", **options)
