"""Waits for the predictions of many models, which are fitted already. The groups' rows are shuffled."""

from functools import partial

import numpy as np

import lminfer as lm
from benchmarks import files
from benchmarks.data import simulated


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


def run(bench):
    return files.run(bench, WORK)
