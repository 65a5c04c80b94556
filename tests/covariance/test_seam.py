"""A new estimator is one class and one line, and then every procedure has it."""

import numpy as np
import pytest
from covariance.textbook import Textbook, design, simulated
from numpy.testing import assert_allclose

import lminfer as lm
from lminfer import covariance
from lminfer.covariance.summed import Summed
from lminfer.fitting.covariance import CLUSTERED, UNEQUAL
from lminfer.fitting.estimates import estimates_of
from lminfer.fitting.span import read_span


class Timid(Summed):
    """Made up: five times the plain clustered errors."""

    name = "timid"
    robust_to = frozenset({UNEQUAL, CLUSTERED})
    needs = frozenset({"cluster"})

    def adjusted(self, fit, labels, scores):
        return 5 * scores


def test_a_made_up_estimator_serves_every_procedure(monkeypatch, tmp_path):
    monkeypatch.setattr(covariance, "ESTIMATORS", [*covariance.ESTIMATORS, Timid])
    data = simulated(sizes=(10,) * 40)
    data["y"] += 4 * data["z"] * np.random.default_rng(1).normal(size=400)
    model = lm.fit("y ~ x + z", data, cov="timid", cluster="cl")
    wald = Textbook(design(data), data["y"], "CR1", data["cl"]).wald(np.eye(3)[1:]) * 40 / 39 * 399 / 397
    assert_allclose(model.test()["statistic"], wald / 25)
    assert "timid" in str(model.test().explain())

    rates = model.simulate(runs=2000)
    assert set(rates["verdict"][rates["guarantee"] == "interval"]) == {"conservative"}
    assert model.check()["verdict"][0] == "handled"

    model.save(tmp_path / "model")
    loaded = lm.load(tmp_path / "model")
    assert_allclose(loaded.test("x = z")["p_value"], model.test("x = z")["p_value"])
    assert loaded.notes == model.notes


EVERY = [
    {"cov": "robust"},
    {"cov": "HC1"},
    {"cov": "welch"},
    {"cluster": "cl"},
    {"cluster": "cl", "cov": "CR2"},
    {"cluster": "cl", "cov": "CR1"},
    {"cluster": ["cl", "t"]},
    {"cluster": ["cl", "t"], "cov": "CR1"},
    {"time": "t"},
    {"time": "t", "cov": "NW", "lags": 2},
    {"strata": "half"},
    {"strata": "half", "cluster": "cl"},
]
every = pytest.mark.parametrize("options", EVERY, ids=lambda options: "-".join(map(str, options.values())))
DATA = simulated() | {"t": np.arange(96) % 30, "half": np.arange(96) % 2}


def fitted(options, data=DATA, **more):
    return lm.fit(
        "y ~ g" if options.get("cov") == "welch" else "y ~ x + z", data, weights="w", **options, **more
    )


def assert_same(model, other):
    tables = [(one.coefficients(), one.test(), one.estimate(matrix=[[1, 2, -1]])) for one in (model, other)]
    for ours, theirs in zip(*tables, strict=True):
        assert np.isfinite(ours["p_value"]).all()
        assert_allclose(ours["p_value"], theirs["p_value"], rtol=1e-8)


@every
def test_a_simulated_response_gets_the_errors_that_fitting_it_would(options):
    fit = estimates_of(fitted(options))
    span, each = read_span(fit), np.eye(3)
    replicates = fit.covariance.refitting(fit, span).replicates(np.array([2 * span.residual, span.residual]))
    assert_allclose(replicates.std_errors(each)[1], np.linalg.norm(fit.covariance.root(fit, each), axis=1))
    root = fit.covariance.joint_root(fit, each[1:])
    assert_allclose(replicates.joint_matrix(each[1:])[1], root @ root.T)


@every
def test_frequencies_batches_and_saving_change_nothing(options, tmp_path):
    model = fitted(options, frequencies="f")
    repeated = {name: np.repeat(values, DATA["f"]) for name, values in DATA.items()}
    assert_same(model, fitted(options, repeated))
    parts = [
        {name: values[start : start + 14] for name, values in DATA.items()} for start in range(0, 96, 14)
    ]
    assert_same(model, fitted(options, parts, frequencies="f"))
    model.save(tmp_path / "model")
    assert_same(model, lm.load(tmp_path / "model"))
    assert lm.load(tmp_path / "model").notes == model.notes


@every
def test_each_group_gets_the_errors_of_its_own_fit(options):
    twice = {name: np.tile(values, 2) for name, values in DATA.items()} | {"copy": np.repeat([0, 1], 96)}
    model = fitted(options)
    table = lm.fit_each(model.formula, twice, by="copy", weights="w", **options).coefficients()
    assert_allclose(table["p_value"], np.tile(model.coefficients()["p_value"], 2))


@pytest.mark.parametrize("options", [{"cluster": "t"}, {"cluster": ["cl", "t"]}, {"time": "t"}])
def test_loading_refuses_rows_in_other_clusters_or_periods(options, tmp_path):
    model = fitted(options)
    model.save(tmp_path / "model")
    assert_same(lm.load(tmp_path / "model", DATA), model)
    with pytest.raises(lm.Error, match="not those of the fit"):
        lm.load(tmp_path / "model", DATA | {"t": np.arange(96) % 20})
