"""Waits for very large and very many families of contrasts, with the default adjustment."""

import numpy as np

import lminfer as lm
from benchmarks import files


def _model(formula, levels, rows):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, rows))
    return lm.fit(formula, {"g": random.integers(levels, size=rows), "x": x, "y": y})


def against_control(bench):
    levels = min(3000, bench.most_rows // 100)
    model = _model("y ~ factor(g) + x", levels, 10 * levels)
    return files.seconds(lambda: model.contrasts("g", method="control")), 2


def along_covariate(bench):
    model, values = _model("y ~ factor(g) * x", 4, 600), np.linspace(-3, 3, min(1000, bench.most_rows // 20))
    return files.seconds(lambda: model.contrasts("g", at={"x": values})), 2


WORK = {
    "Contrasts: 3,000 levels against a control": against_control,
    "Contrasts: all pairs of 4 levels at 1,000 values": along_covariate,
}


def run(bench):
    return files.run(bench, WORK)
