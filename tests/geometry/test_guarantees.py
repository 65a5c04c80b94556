"""Each promise, checked by refitting simulated data sets with `lm.fit` and asking the public methods."""

import numpy as np
import pytest
from scipy import stats

import lminfer as lm

RUNS, LEVEL = 600, 0.8
X = np.array([0.0, 1, 2, 3, 5, 8, 13, 14])
Z = X + np.array([1.0, -2, 3, 0, -3, 2, -4, 1])
WEIGHTS = np.array([1, 3, 0.5, 2, 1, 4, 0.3, 1])


def assert_rate(hits, nominal):
    assert abs(np.mean(hits) - nominal) < 3.5 * np.sqrt(nominal * (1 - nominal) / len(hits))


def holds(table, truth):
    return (table["lower"] <= truth) & (truth <= table["upper"])


def test_intervals_regions_and_tests():
    random, beta, found = np.random.default_rng(1), np.array([2.0, -1, 0.5]), []
    new, mean = {"x": [20.0], "z": [3.0]}, beta @ [1, 20, 3]
    for _ in range(RUNS):
        y = beta[0] + beta[1] * X + beta[2] * Z + 3 * random.normal(size=len(X)) / np.sqrt(WEIGHTS)
        model = lm.fit("y ~ x + z", {"x": X, "z": Z, "y": y}, weights=WEIGHTS)
        prediction = model.predict(new, interval="prediction", level=LEVEL, weights=[0.1])
        found.append(
            [
                *holds(model.coefficients(level=LEVEL), beta),
                *holds(model.predict(new, level=LEVEL), mean),
                *holds(prediction, mean + 3 * random.normal() / np.sqrt(0.1)),
                model.region("x", "z", level=LEVEL).contains(beta[1:]),
                *(model.estimate("x - 2*z = -2", alternative="less")["p_value"] > 1 - LEVEL),
                *(model.test("x = -1", "z = 0.5")["p_value"] > 1 - LEVEL),
            ]
        )
    for hits in np.transpose(found):
        assert_rate(hits, LEVEL)


def test_the_band_holds_the_whole_line_and_single_intervals_do_not():
    random, bands, singles = np.random.default_rng(2), [], []
    # Even in angle, so that the grid reaches far out on both sides.
    grid = X.mean() + X.std() * np.tan(np.linspace(-1.57, 1.57, 120))
    for _ in range(RUNS):
        model = lm.fit("y ~ x", {"x": X, "y": 1 + 2 * X + random.normal(size=len(X))})
        bands.append(holds(model.band({"x": grid}, level=LEVEL), 1 + 2 * grid).all())
        singles.append(holds(model.predict({"x": grid}, level=LEVEL), 1 + 2 * grid).all())
    assert_rate(bands, LEVEL)
    assert np.mean(singles) < LEVEL - 0.15


def null_statistics(formula, other, sigma, seed, runs=RUNS):
    """The t of x, whose true coefficient is 0."""
    responses = 5 * other + other * Z + sigma * np.random.default_rng(seed).normal(size=(runs, len(X)))
    return np.array(
        [lm.fit(formula, {"x": X, "z": Z, "y": y}).coefficients()["statistic"][1] for y in responses]
    )


@pytest.mark.parametrize(("other", "sigma", "seed"), [(0, 1, 1), (50, 0.01, 2), (-3, 1000, 3)])
def test_the_null_distribution_of_t_ignores_the_other_coefficients_and_sigma(other, sigma, seed):
    statistics = null_statistics("y ~ x + z", other, sigma, seed)
    assert stats.kstest(statistics, stats.t(len(X) - 3).cdf).pvalue > 0.001
    # More than that: the same errors give the same statistics.
    np.testing.assert_allclose(statistics[:20], null_statistics("y ~ x + z", 1, 2, seed, 20), atol=1e-8)


def test_that_of_the_unadjusted_t_does_not():
    assert np.median(null_statistics("y ~ x", 1, 1, 1, 50)) > 3
    assert abs(np.median(null_statistics("y ~ x", 0, 1, 1, 50))) < 0.5
