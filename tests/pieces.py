"""Simulated rows, ways to cut them up, and what it means for two models to agree."""

import datetime
from itertools import pairwise

import numpy as np
import polars as pl

FORMULAS = [
    "y ~ x + z",
    "y ~ g * x + flag",
    "y ~ 0 + g:h + poly(x, 3)",
    "y ~ scale(x) * g + center(z)^2",
    'log(w) ~ factor(dose, ref="2") + day + offset(z)',
    "y ~ stamp + x:z + I(2 * x) + x",
]


def simulated(rows=120, seed=0):
    """The last level of g comes only at the end, and x has gaps."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(50, 10, rows), rng.normal(0, 1, rows)
    g = np.where(np.arange(rows) >= rows - 9, "a", rng.choice(["b", "c", "d"], rows))
    return pl.DataFrame(
        {
            "y": 3 + 0.2 * x - z + (g == "c") + rng.normal(0, 1, rows),
            "x": pl.Series(np.where(np.arange(rows) % 17 == 3, np.nan, x)).fill_nan(None),
            "z": z,
            "g": g,
            "h": rng.choice(["u", "v"], rows),
            "flag": rng.random(rows) < 0.5,
            "dose": rng.choice([0.5, 2, 10], rows),
            "day": [
                datetime.date(2024, 1, 1) + datetime.timedelta(int(d)) for d in rng.integers(0, 400, rows)
            ],
            "stamp": 1.7e12 + np.sort(rng.uniform(0, 1000, rows)),
            "w": rng.uniform(0.5, 3, rows),
            "count": rng.integers(1, 4, rows),
            "site": rng.integers(0, 12, rows),
        }
    )


def cut(frame, pieces, seed=0, least=1):
    places = np.arange(least, len(frame) - least + 1, least)
    edges = [0, *np.sort(np.random.default_rng(seed).choice(places, pieces - 1, replace=False)), len(frame)]
    return [frame[int(start) : int(stop)] for start, stop in pairwise(edges)]


def assert_same(model, expected, rtol=1e-10):
    assert (model.names, model.n, model.rank) == (expected.names, expected.n, expected.rank)
    for method, columns in (
        ("coefficients", ["estimate", "std_error", "df"]),
        ("stats", ["n_dropped", "sigma", "r_squared", "statistic", "log_lik"]),
    ):
        got, wanted = getattr(model, method)(), getattr(expected, method)()
        for column in columns:
            np.testing.assert_allclose(got[column], wanted[column], rtol=rtol, err_msg=column)


def frames(table, columns):
    """The blocks of an open file, as frames."""
    return map(pl.DataFrame, table.named_blocks(columns))
