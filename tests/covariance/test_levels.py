"""How often each test rejects a true null at 5%, in seeded simulations."""

import numpy as np

import lminfer as lm

RUNS = 600  # the rate of a sound test has a standard error of 0.009


def rejects(data, **options):
    return lm.fit("y ~ x", data, **options).coefficients()["p_value"][1] < 0.05


def test_hc3_keeps_its_level_under_unequal_variances():
    rng = np.random.default_rng(0)
    x = np.linspace(-1, 1, 60)
    samples = [{"x": x, "y": x**2 * rng.normal(size=60)} for _ in range(RUNS)]
    assert np.mean([rejects(data) for data in samples]) > 0.14
    assert 0.025 < np.mean([rejects(data, cov="HC3") for data in samples]) < 0.075


def test_cr2_keeps_its_level_with_eight_uneven_clusters():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(8), [40, 5, 5, 30, 5, 5, 5, 5])
    x = (cluster < 3) * 1.0
    samples = [{"x": x, "y": 0.3 * rng.normal(size=8)[cluster] + rng.normal(size=100)} for _ in range(RUNS)]
    assert np.mean([rejects(data, cov="CR1", cluster=cluster) for data in samples]) > 0.14
    assert 0.01 < np.mean([rejects(data, cov="CR2", cluster=cluster) for data in samples]) < 0.075
