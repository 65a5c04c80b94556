import numpy as np
import polars as pl
import pytest


def simulated_panel(seed, units=30, periods=6, gaps=0.15):
    """Simulated workers in two regions that share no firm, with gaps, singletons and missing values."""
    rng = np.random.default_rng(seed)
    unit, t = np.divmod(np.arange(units * periods), periods)
    region = unit % 2
    firm = 2 * ((unit // 2 + (rng.random(len(t)) < 0.4) * rng.integers(0, 5, len(t))) % 5) + region
    x = rng.normal(size=len(t)) + rng.normal(size=units)[unit] + 0.3 * t
    z = rng.lognormal(size=len(t))
    y = (
        x
        - 0.5 * z
        + 2 * rng.normal(size=units)[unit]
        + firm / 4
        + np.sin(t)
        + rng.normal(size=len(t)) * (1 + region)
    )
    frame = pl.DataFrame(
        {
            "y": y,
            "x": np.where(rng.random(len(t)) < 0.03, np.nan, x),
            "z": z,
            "g": rng.choice(["a", "b", "c"], len(t)),
            "fixed": rng.normal(size=units)[unit],
            "id": unit * 7 + 100,
            "t": t + 2001,
            "firm": [None if rng.random() < 0.02 else f"firm {at}" for at in firm],
            "region": np.array(["north", "south"])[region],
            "w": rng.uniform(0.2, 4, len(t)),
            "f": rng.integers(0, 4, len(t)),
        }
    )
    short = (unit < 4) & (t > unit % 2)  # one row, or two
    return frame.filter((rng.random(len(t)) >= gaps) & ~short).sample(fraction=1, shuffle=True, seed=seed)


@pytest.fixture(scope="session")
def panel():
    return simulated_panel(0)


@pytest.fixture(scope="session")
def complete(panel):
    """No missing values, and no unit with under three rows."""
    return panel.drop_nans().drop_nulls().filter(pl.len().over("id") > 2)
