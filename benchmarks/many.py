"""Many models: under each covariance, and predicting once they are fitted. The groups' rows are shuffled."""

from functools import partial

import numpy as np

import lminfer as lm
from benchmarks import files
from benchmarks.data import simulated
from benchmarks.markdown import duration, table


def predictions(groups, new, bench):
    rows = min(5_000_000, bench.most_rows)
    keys = np.random.default_rng(1).integers(min(groups, rows // 50), size=rows)
    frame = simulated(rows, 3).with_columns(g=keys)
    models = lm.fit_each("y ~ .", frame, by="g")
    return files.seconds(lambda: models.predict(frame if new else None)), 0.2


WORK = {
    f"`fit_each` by {groups:,} groups, then `predict`: 5M {rows} rows": partial(
        predictions, groups, rows == "new"
    )
    for groups in (5, 1000, 100_000)
    for rows in ("fitted", "new")
}


COVARIANCES = {
    "Classical": {},
    "HC3": {"cov": "HC3"},
    "Robust": {"cov": "robust"},
    "Welch, without the predictors": {"cov": "welch"},
    "CR1": {"cluster": "firm", "cov": "CR1"},
    "CR2": {"cluster": "firm", "cov": "CR2"},
    "CR3": {"cluster": "firm"},
    "Two ways, CR1": {"cluster": ["firm", "year"], "cov": "CR1"},
    "Two ways, CR3": {"cluster": ["firm", "year"]},
    "Newey-West": {"time": "row", "cov": "NW"},
    "EWC": {"time": "row"},
    "Survey": {"strata": "half", "cluster": "firm", "sampling_weights": "weight"},
}


def _times(frame, options):
    terms = ("factor(arm)",) * 2 if options.get("cov") == "welch" else ("x1 + x2 + x3", "x1 * x2")
    yield files.seconds(lambda: lm.fit_each(f"y ~ {terms[0]}", frame, by="g", **options).coefficients())
    models = lm.fit_each(f"y ~ {terms[1]}", frame, by="g", **options)
    yield from (files.seconds(partial(models.anova, type=kind)) for kind in (1, 2, 3))


def run(bench):
    yield from files.run(bench, WORK)
    rng, size = np.random.default_rng(1), min(1_000_000, bench.most_rows)
    g, row = np.divmod(rng.permutation(size), 50)
    labels = {"row": row, "firm": row // 5, "year": row % 7, "half": row // 25, "arm": row % 4}
    frame = simulated(size, 3).with_columns(g=g, weight=rng.uniform(1, 2, size), **labels)
    yield f"{size // 50:,} groups of 50 rows and 4 coefficients: the fit and its table, then ANOVA alone."
    chosen = bench.selected(COVARIANCES).items()
    rows = [(name, *map(duration, _times(frame, options))) for name, options in chosen]
    yield table(("Covariance", "Coefficients", "Type I", "Type II", "Type III"), rows)
