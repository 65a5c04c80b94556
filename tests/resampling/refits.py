"""Resampling by brute force: every draw is a new response, fitted again through the public interface."""

from itertools import product

import numpy as np
import polars as pl

import lminfer as lm

WEBB = np.concatenate([np.sqrt([0.5, 1, 1.5]), -np.sqrt([0.5, 1, 1.5])])


def simulated(sizes, seed=0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(len(sizes)), sizes)
    x, z = rng.normal(size=(2, len(g))) + rng.normal(size=(2, len(sizes)))[:, g]
    y = 1 + 0.4 * x + rng.normal(size=len(sizes))[g] + rng.normal(size=len(g)) * (1 + np.abs(z))
    others = {
        "w": rng.uniform(0.5, 3, len(g)),
        "t": rng.permutation(len(g)) % 3,
        "f": rng.integers(1, 4, len(g)),
    }
    return pl.DataFrame({"y": y, "x": x, "z": z, "g": g, **others})


def under_null(data, nulls, others, weights=None):
    """The fitted values and residuals of y, with some slopes fixed."""
    fixed = sum(value * data[name].to_numpy() for name, value in nulls.items())
    roots = np.sqrt(data[weights].to_numpy()) if weights else np.ones(len(data))
    design, y = np.column_stack([np.ones(len(data)), *others]), data["y"].to_numpy()
    fitted = fixed + design @ np.linalg.lstsq(design * roots[:, None], (y - fixed) * roots)[0]
    return fitted, y - fitted


def patterns(units):
    return np.array(list(product(WEBB if units < 8 else [1.0, -1.0], repeat=units)))


def each(formula, data, responses, **options):
    names = [f"y{at}" for at in range(len(responses))]
    wide = data.hstack(pl.DataFrame(np.array(responses).T, names, orient="row"))
    return lm.fit_each(formula[formula.index("~") :], wide, responses=names, **options)


def share(drawn, observed):
    return np.mean(drawn >= observed - 1e-8)
