import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def trial():
    """A simulated, unbalanced trial. Every cell of a × b has rows, but a[p]:k[k2] has none."""
    rng, n = np.random.default_rng(1), 150
    a, x, k = rng.choice(list("pqrs"), n), rng.uniform(1, 9, n), rng.integers(0, 3, n)
    k = np.char.add("k", np.where(a == "p", k % 2, k).astype(str))
    return pl.DataFrame(
        {
            "y": x + (a == "q") + rng.normal(size=n),
            "a": a,
            "b": rng.choice(list("uvw"), n),
            "k": k,
            "subject": np.char.add(a, k),
            "dose": rng.choice([5, 10, 20], n),
            "flag": rng.random(n) < 0.4,
            "x": x,
            "w": rng.uniform(0.5, 3, n),
            "copies": rng.integers(1, 4, n),
        }
    )
