"""Simulated, seeded data."""

import numpy as np
import polars as pl


def names(count):
    return [f"x{i + 1}" for i in range(count)]


def formula(terms):
    return "y ~ " + " + ".join(terms)


def simulated(rows, predictors, *, noise=1.0):
    """Independent normal predictors x1, x2, ... with slopes from 1 to 2, and the response y."""
    rng = np.random.default_rng(0)
    columns = {name: rng.standard_normal(rows) for name in names(predictors)}
    y = rng.normal(3, noise, rows)
    for slope, column in zip(np.linspace(1, 2, predictors), columns.values(), strict=True):
        y += slope * column
    return pl.DataFrame({**columns, "y": y})


def labels(count):
    return [f"level {i:04}" for i in range(count)]


def with_factor(frame, name, levels, *, seed=1):
    """Add a text column whose levels are equally common, in random order, and shift y by level."""
    codes = np.random.default_rng(seed).permutation(len(frame)) % levels
    text = pl.Series(name, labels(levels)).gather(codes)
    return frame.with_columns(text, y=pl.col("y") + np.sin(codes))


def with_missing(frame):
    """Put a null in 5% of the rows, spread over the columns."""
    place = np.random.default_rng(2).integers(20 * frame.width, size=len(frame), dtype=np.int16)
    return pl.DataFrame([c.clone().scatter(np.flatnonzero(place == i), None) for i, c in enumerate(frame)])
