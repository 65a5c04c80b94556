import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def sound():
    """Makes simulated data that meets every assumption of y ~ x + z + g."""

    def make(n, seed=0):
        rng = np.random.default_rng(seed)
        x, z, e = rng.normal(size=n), rng.uniform(0, 3, n), rng.normal(size=n)
        extra = {
            "g": rng.choice(list("abc"), n),
            "w": rng.uniform(0.2, 5, n),
            "copies": rng.integers(1, 4, n),
        }
        return pl.DataFrame({"y": x + z + e, "x": x, "z": z, "e": e, **extra})

    return make
