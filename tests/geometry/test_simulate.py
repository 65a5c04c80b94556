import pickle

import numpy as np
import pytest

import lminfer as lm
from lminfer.simulation.error_distributions import ErrorDistribution
from lminfer.simulation.simulate import simulated_intervals


def row_of(table, guarantee, term=""):
    return next(row for row in table.rows() if row["guarantee"] == guarantee and row["term"].startswith(term))


def line(n=100, **options):
    x, errors = np.random.default_rng(1).normal(size=(2, n))
    return lm.fit("y ~ x", {"x": x, "y": 3 * x + errors}, **options)


def test_every_exact_guarantee_holds(case):
    table = case.model.simulate(runs=20_000, level=0.9)
    kinds = {"interval", "mean response", "prediction", "band", "region", "t test", "F test"}
    assert set(table["guarantee"]) == kinds
    assert len(table) <= 22
    assert set(table["verdict"]) == {"holds"}
    assert (np.abs(table["observed"] - table["nominal"]) < 4.5 * table["mc_error"]).all()


@pytest.mark.parametrize(
    ("cov", "levels", "even"),
    [
        *((cov, 2, False) for cov in ("classical", "HC0", "HC1", "HC2", "HC3", "CR1", "CR2")),
        ("CR2", 2, True),
        *((cov, 45, True) for cov in ("HC3", "CR2")),
    ],
)
def test_runs_equal_real_refits_of_the_same_data_sets(monkeypatch, cov, levels, even):
    random, n, runs = np.random.default_rng(2), 4 * levels + 30, 4
    data = {"x": random.normal(size=n), "g": np.arange(n) % levels, "c": random.integers(0, n // 3, n)}
    data |= {"w": 1 + data["c"] / 9 if even else random.uniform(0.5, 3, n), "f": random.integers(1, 3, n)}
    repeated = {name: np.repeat(values, data["f"]) for name, values in data.items()}
    options = {"weights": "w", "cov": cov, "cluster": "c" if cov.startswith("CR") else None}
    model = lm.fit("y ~ x + factor(g)", data | {"y": random.normal(size=n)}, frequencies="f", **options)
    errors = random.normal(size=(runs, model.n))
    stream = iter(errors)
    monkeypatch.setattr(
        ErrorDistribution, "of_rows", lambda self, _, shape: np.array([next(stream) for _ in range(shape[0])])
    )
    beta = random.normal(size=levels + 1)
    mean = beta[0] + beta[1] * repeated["x"] + np.append(0, beta[2:])[repeated["g"]]
    refits = [
        lm.fit("y ~ x + factor(g)", repeated | {"y": mean + 7 * e / np.sqrt(repeated["w"])}, **options)
        for e in errors
    ]
    asked = {"runs": runs, "errors": "heavy", "truth": dict(zip(model.names, beta, strict=True)), "sigma": 7}
    table, real = (
        simulated_intervals(model._estimates, "x", **asked),
        [refit.coefficients() for refit in refits],
    )
    for column in ("estimate", "std_error", "lower", "upper"):
        np.testing.assert_allclose(table[column], [one[column][1] for one in real], rtol=1e-8)
    # At a level between two runs' p-values, the F test must reject in just the runs below it.
    p_values = np.sort(
        [refit.test(matrix=np.eye(len(beta))[1:], null=beta[1:])["p_value"][0] for refit in refits]
    )
    stream, undefined = iter(errors), np.isnan(p_values).all()
    observed = row_of(
        model.simulate(level=0.5 if undefined else 1 - p_values[-3:-1].mean(), **asked), "F test"
    )
    np.testing.assert_equal(observed["observed"], np.nan if undefined else (runs - 2) / runs)


def test_pivotality(plain):
    usual = plain.simulate(runs=2000, errors="skewed")
    moved = plain.simulate(runs=2000, errors="skewed", truth={"z": 1000, "Intercept": -5}, sigma=0.01)
    np.testing.assert_array_equal(usual["observed"], moved["observed"])
    assert "z = 1000" in moved.notes[0]


@pytest.mark.parametrize("errors", ["normal", "heavy"])
@pytest.mark.parametrize("sigma", [1e-200, 1e-15, 1e200])
def test_rounding_never_passes_for_errors(plain, errors, sigma):
    usual, extreme = (plain.simulate(runs=500, errors=errors, sigma=s) for s in (1, sigma))
    np.testing.assert_array_equal(usual["observed"], extreme["observed"])


@pytest.mark.parametrize("errors", ["normal", "heavy", "skewed", "unequal", "residuals"])
def test_each_law_has_mean_zero_and_variance_sigma_squared(errors):
    y = np.random.default_rng(0).exponential(size=50)
    table = simulated_intervals(
        lm.fit("y ~ 1", {"y": y})._estimates, runs=20_000, errors=errors, truth={"Intercept": 4}, sigma=3
    )
    assert table["estimate"].mean() == pytest.approx(4, abs=0.012)
    assert table["estimate"].std() == pytest.approx(3 / np.sqrt(50), rel=0.05)
    np.testing.assert_array_equal(table["covered"], (table["lower"] <= 4) & (table["upper"] >= 4))


def test_more_rows_mend_intervals_under_skew_but_not_predictions():
    few, many = (
        lm.fit("y ~ 1", {"y": np.arange(n)}).simulate(errors="skewed", level=0.8, runs=5000) for n in (3, 500)
    )
    assert row_of(few, "interval")["verdict"] == "fails"
    assert row_of(many, "interval")["verdict"] == "holds"
    # An exponential error less its mean is never below −1, so only the upper end is ever passed.
    assert row_of(many, "prediction")["observed"] == pytest.approx(1 - np.exp(-2.2816), abs=0.015)


def test_hc3_keeps_its_level_under_unequal_variances_where_the_classical_test_does_not():
    classical, robust = (
        row_of(line(cov=cov).simulate(errors="unequal"), "t test", "x") for cov in (None, "HC3")
    )
    assert classical["verdict"] == "fails"
    assert classical["observed"] > 0.1
    assert robust["observed"] < 0.07


def test_cr2_keeps_its_level_with_eight_uneven_clusters_where_cr1_does_not():
    cluster = np.repeat(np.arange(8), [60, 30, 10, 5, 5, 5, 5, 5])
    data = {"x": cluster % 3 == 0, "c": cluster, "y": np.random.default_rng(1).normal(size=len(cluster))}
    models = [lm.fit("y ~ x", data, cov=cov, cluster="c") for cov in ("CR1", "CR2")]
    cr1, cr2 = (row_of(model.simulate(), "t test", "x") for model in models)
    assert cr1["verdict"] == "fails"
    assert cr2["observed"] < 0.055
    # Strong correlation within such uneven clusters strains CR2 too, but far less.
    cr1, cr2 = (row_of(model.simulate(errors="clustered"), "t test", "x") for model in models)
    assert cr1["observed"] > 2 * cr2["observed"]


def test_what_rests_on_one_cluster_has_no_rate():
    x, y = np.random.default_rng(1).normal(size=(2, 60))
    table = lm.fit("y ~ x + factor(c)", {"x": x, "y": y, "c": np.arange(60) % 5}, cluster="c").simulate(
        runs=500
    )
    assert row_of(table, "interval", "x")["observed"] > 0.9
    assert row_of(table, "region")["verdict"] == "undefined"
    assert "nan" not in table.explain().lower()


def test_normal_errors_need_no_rows():
    model = lm.fit(
        "y ~ x", iter([{"x": [1, 2, 4, 5], "y": [1, 3, 2, 6], "f": [10**12] * 4}]), frequencies="f"
    )
    assert set(model.simulate()["verdict"]) == {"holds"}
    with pytest.raises(lm.Error, match="memory"):
        model.simulate(errors="heavy")


def test_the_seed_decides_and_the_threads_do_not(monkeypatch):
    model = line()
    first, other = (model.simulate(errors="skewed", seed=seed)["observed"] for seed in (0, 1))
    monkeypatch.setenv("LMINFER_THREADS", "1")
    np.testing.assert_array_equal(model.simulate(errors="skewed")["observed"], first)
    assert (first != other).any()


def test_a_few_runs_give_no_verdict(plain):
    assert set(plain.simulate(runs=20)["verdict"]) == {"unclear"}


def test_explanation_survives_pickling(plain):
    table = pickle.loads(pickle.dumps(plain.simulate(runs=1000)))
    assert f"= {row_of(table, 'band')['observed']:g} ±" in table.explain()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs"),
        ({"runs": 10**12}, "runs"),
        ({"errors": "odd"}, "'skewed'"),
        ({"errors": None}, "'skewed'"),
        ({"errors": "clustered"}, "cluster="),
        ({"truth": {"xx": 1}}, "Did you mean"),
        ({"truth": {"x": np.nan}}, "finite"),
        ({"truth": [1, 2]}, "truth"),
        ({"sigma": 0}, "sigma"),
        ({"level": 95}, "0.95"),
        ({"seed": 0.5}, "seed"),
    ],
)
def test_bad_options(plain, options, message):
    with pytest.raises(lm.Error, match=message):
        plain.simulate(**options)


def test_fits_that_leave_no_error():
    exact = lm.fit("y ~ x", {"x": [1, 2, 3], "y": [2, 4, 6]})
    with pytest.raises(lm.Error, match="sigma="):
        exact.simulate()
    with pytest.raises(lm.Error, match="do not vary"):
        exact.simulate(sigma=1, errors="residuals")
    assert set(exact.simulate(sigma=1)["verdict"]) == {"holds"}
    with pytest.raises(lm.Error, match="nothing to simulate"):
        lm.fit("y ~ x", {"x": [1, 2], "y": [2, 5]}).simulate(sigma=1)


def test_rates_are_printed_to_four_decimals():
    model = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]})
    assert " 0.9500 " in str(model.simulate(runs=500))
