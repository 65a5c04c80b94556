import numpy as np
import polars as pl
import pytest


@pytest.fixture
def frame():
    """Simulated: six shuffled groups, of which one lacks the reference level and one another level."""
    rng = np.random.default_rng(6)
    n = 180
    g, a = rng.permutation(np.arange(n) % 6), rng.choice(["p", "q", "r"], n)
    a[(g == 1) & (a == "p")], a[(g == 4) & (a == "q")] = "r", "r"
    x, z = rng.normal(size=(2, n))
    y = 1 + g + 2 * x - z + (a == "q") + rng.normal(size=n)
    return pl.DataFrame(
        {
            "g": g,
            "a": a,
            "b": rng.random(n) < 0.5,
            "x": np.where(rng.random(n) < 0.05, np.nan, x),
            "z": z,
            "t": 1.7e9 + np.round(100 * x),
            "y": y,
            "w": rng.uniform(0.5, 2, n) * (rng.random(n) > 0.05),
            "f": rng.integers(0, 4, n),
            "c": rng.integers(0, 8, n),
        }
    )
