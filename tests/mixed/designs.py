"""Simulated designs, and the textbook's dense formulas to check them by."""

from itertools import product

import numpy as np
import polars as pl

FORMULAS = [
    "y ~ x + (1 | a)",
    "y ~ t + (1 | a / b)",
    "y ~ t * x + (1 | a) + (1 | b)",
    "y ~ 1 + (1 | a) + (1 | b) + (1 | a:b)",
    "y ~ x + (1 + x | a)",
    "y ~ x + t + (1 + x || a)",
    "y ~ x + (1 + x | a) + (1 | b)",
    "y ~ x + u + (1 + x + u | a)",
    "y ~ x + (1 + x | a / b)",
    "y ~ t + (1 + t | a)",
]


def effects(rng, *codes):
    _, numbers = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    return rng.normal(size=numbers.max() + 1)[numbers]


def random_design(rng, groups=None, rows=None, deviations=(0, 0.1, 0.5, 1, 3, 100)):
    """Unbalanced, with standard deviations that may be nothing or dwarf the residual's."""
    groups = groups or int(rng.choice([2, 3, 4, 6, 10, 20, 50]))
    rows = rows or int(groups * rng.choice([1.5, 2, 3, 5, 10])) + 3
    a = rng.choice(groups, rows, p=rng.dirichlet(np.full(groups, 3.0)))
    b, x, u = rng.integers(0, rng.integers(2, 6), rows), rng.normal(size=rows), rng.normal(size=rows)
    parts = [effects(rng, a), effects(rng, b), effects(rng, a, b), x * effects(rng, a), u * effects(rng, a)]
    y = x + rng.normal(size=rows) + rng.choice(deviations, 5) @ np.array(parts)
    w, t = rng.uniform(0.3, 3, rows), rng.choice(["p", "q"], rows)
    return pl.DataFrame({"y": y, "x": x, "u": u, "a": a, "b": b, "t": t, "w": w})


def split_plot(rng, blocks=5, plots=3, subplots=4, deviations=(3, 2)):
    block, a, b = np.array(list(product(range(blocks), range(plots), range(subplots)))).T
    y = deviations[0] * effects(rng, block) + deviations[1] * effects(rng, block, a) + rng.normal(size=len(a))
    return pl.DataFrame({"y": y, "block": block, "a": a.astype(str), "b": b.astype(str)})


def growth(rng, subjects=14, weeks=5, kept=0.8):
    subject, week = np.array(list(product(range(subjects), range(weeks)))).T
    y = 2 * effects(rng, subject) + 0.7 * week * effects(rng, subject) + rng.normal(size=len(week))
    frame = pl.DataFrame({"y": y, "subject": subject, "week": week, "arm": np.where(subject % 3, "p", "q")})
    return frame.filter(rng.random(len(frame)) < kept)


def covariance_of(model, frame):
    """Var(y) less the residual's part, from the model's table of variances."""
    table, total, first = model.variance_components().rows()[:-1], 0.0, None
    for row in table:
        cells = frame.select(pl.struct(row["group"].split(":")).rank("dense")).to_series().to_numpy()
        name, _, level = row["term"].rstrip("]").partition("[")
        z = np.ones(len(frame)) if name == "Intercept" else frame[name].to_numpy()
        z = (z == level if level else z) * row["std_dev"]
        part = np.outer(z, z)
        if np.isnan(row.get("correlation", np.nan)):
            first = z
        else:
            part += row["correlation"] * (np.outer(z, first) + np.outer(first, z))
        total = total + part * (cells[:, None] == cells)
    return total


def reml_log_lik(V, X, y):
    inverse = np.linalg.inv(V)
    information = X.T @ inverse @ X
    residual = y - X @ np.linalg.solve(information, X.T @ inverse @ y)
    determinants = np.linalg.slogdet(V)[1] + np.linalg.slogdet(information)[1]
    return -(determinants + residual @ inverse @ residual + (len(y) - X.shape[1]) * np.log(2 * np.pi)) / 2
