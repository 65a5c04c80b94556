"""What has no robust error, and what is refused."""

import numpy as np
import pytest
from covariance.textbook import Textbook, design, simulated
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer import memory

TYPES = ["HC0", "HC1", "HC2", "HC3", "CR1", "CR2"]


def fit(formula, data, cov):
    return lm.fit(formula, data, cov=cov, cluster="cl" if cov[0] == "C" else None)


@pytest.mark.parametrize("cov", TYPES)
def test_what_rests_on_one_row_or_cluster_is_nan_and_the_rest_is_right(cov):
    data = simulated()
    data["treated"] = data["cl"] == 4 if cov[0] == "C" else np.arange(96) == 7
    model = fit("y ~ x + z + treated", data, cov)
    book = Textbook(design(data, "treated"), data["y"], cov, data["cl"])
    assert_allclose(model.coefficients()["std_error"], [*book.std_error[:3], np.nan])
    assert any("rests on one" in note and "treated[True]" in note for note in model.notes)
    assert np.isnan(model.test()["p_value"][0])
    assert np.isfinite(model.test("x", "z")["p_value"][0])
    assert np.array_equal(np.isnan(model.predict()["std_error"]), data["treated"])


@pytest.mark.parametrize("cov", ["CR1", "CR2"])
def test_more_restrictions_than_the_clusters_allow(cov):
    model = fit("y ~ x + z + g", simulated(sizes=(20, 20, 20)), cov)
    assert np.isnan(model.stats()["statistic"][0])
    assert any("3 clusters are too few to test 4" in note for note in model.notes)
    test = model.test("x", "z", "g[g01]", "Intercept")
    assert np.isnan(test["p_value"][0])
    assert np.isfinite(model.coefficients()["p_value"]).all()


@pytest.mark.parametrize("cov", TYPES)
def test_fits_with_nothing_left_over(cov):
    line = {"x": [1, 2, 3, 4], "y": [3, 5, 7, 9], "cl": [0, 1, 0, 1]}
    for model in fit("y ~ x", line, cov), fit("y ~ factor(x)", line, cov), fit("y ~ x", line | {"y": 2}, cov):
        assert np.isnan(model.coefficients()["p_value"]).all()
        assert cov in str(model)


@pytest.mark.parametrize("cov", TYPES)
def test_models_of_one_column_or_none(cov):
    data = simulated()
    book = Textbook(design(data)[:, :1], data["y"], cov, data["cl"])
    assert_allclose(fit("y ~ 1", data, cov).coefficients()["std_error"], book.std_error)
    assert cov in str(fit("y ~ 0 + x", data | {"x": np.zeros(96)}, cov))


@pytest.mark.parametrize("cov", TYPES)
def test_a_group_without_variation_has_no_test(cov):
    data = simulated()
    data["y"][data["g"] == "g00"] = 0.1
    model = fit("y ~ g", data, cov)
    assert np.isnan(model.coefficients()["p_value"]).tolist() == [True, False, False]
    assert any("no variation for Intercept" in note for note in model.notes)


def test_notes_warn_of_few_clusters():
    assert "fewer than 4 effective degrees" in " ".join(fit("y ~ x", simulated(), "CR2").notes)
    assert "so few clusters" in " ".join(fit("y ~ x", simulated(), "CR1").notes)
    assert len(fit("y ~ x", simulated(sizes=(4,) * 50), "CR2").notes) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cluster": ["a"] * 96}, "at least two clusters"),
        ({"cluster": ["a"] * 96, "cov": "CR1"}, "at least two clusters"),
        ({"cluster": "cl", "cov": "HC3"}, "no account of clusters"),
        ({"cluster": "cl", "cov": "classical"}, "no account of clusters"),
        ({"cov": "CR2"}, "needs cluster="),
        ({"cov": "HC4"}, "'HC3'"),
        ({"cov": 3}, "cov must be"),
        ({"cluster": "farm"}, "no column 'farm'"),
        ({"cluster": ["cl", "farm"]}, "no column 'farm'"),
        ({"cluster": ["cl", "cl"]}, "twice"),
        ({"cluster": ["cl", "g"], "cov": "CR2"}, "one way only"),
        ({"cluster": []}, "from 1 to 4"),
        ({"cluster": [1, 2]}, "2 values"),
        ({"cluster": np.arange(2**62, 2**62 + 96, dtype=float)}, "as text"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(lm.Error, match=message):
        lm.fit("y ~ x", simulated(), **options)


def test_clusters_must_be_of_one_type():
    data = simulated()
    with pytest.raises(lm.Error, match="one type throughout"):
        lm.fit("y ~ x", [data, data | {"cl": data["cl"].astype(str)}], cluster="cl")


def test_a_generator_is_refused_and_what_is_left_of_it_cannot_pass_for_the_data():
    batches = (simulated(seed) for seed in range(3))
    with pytest.raises(lm.Error, match="only once"):
        lm.fit("y ~ x", batches, cov="HC3")
    with pytest.raises(lm.Error, match="used up"):
        lm.fit("y ~ x", list(batches), cov="HC3")


@pytest.mark.parametrize("cov", ["CR1", "CR2"])
def test_too_much_memory_is_refused(monkeypatch, cov):
    monkeypatch.setattr(memory, "_memory", lambda: 1000)
    with pytest.raises(lm.Error, match="robust errors would take"):
        fit("y ~ x + z", simulated(), cov)


@pytest.mark.parametrize("cov", ["CR1", "CR2"])
def test_clusters_with_equal_means_leave_no_test(cov):
    model = fit("y ~ 1", {"y": [0.1, 0.7, 0.2, 0.2, 0.1, 0.7], "cl": [0, 0, 0, 1, 1, 1]}, cov)
    assert np.isnan(model.coefficients()["p_value"][0])
