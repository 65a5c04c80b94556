import numpy as np
import pytest

import lminfer as lm


@pytest.fixture(scope="session")
def data():
    """Simulated rows with unequal variances, weights, a factor and clusters."""
    rng, n = np.random.default_rng(11), 60
    x1, x2, g = rng.normal(size=n), rng.normal(size=n), np.array(["a", "b c", "d"])[np.arange(n) % 3]
    x2 += 0.6 * x1
    y = 1 + 0.5 * x1 - 0.2 * x2 + 0.4 * (g == "d") + rng.normal(size=n) * (1 + 0.4 * np.abs(x1))
    return {"y": y, "x1": x1, "x2": x2, "g": g, "w": rng.uniform(0.5, 2, n), "site": rng.integers(0, 9, n)}


@pytest.fixture(scope="session")
def model(data):
    return lm.fit("y ~ x1 + x2 + g", data)


@pytest.fixture(
    scope="session",
    params=[{}, {"weights": "w"}, {"cov": "HC3"}, {"cov": "CR1", "cluster": "site"}, {"cluster": "site"}],
    ids=["classical", "weighted", "HC3", "CR1", "CR2"],
)
def any_model(request, data):
    return lm.fit("y ~ x1 + x2 + g", data, **request.param)
