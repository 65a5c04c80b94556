"""What each special path of the robust covariances gains: the same work, with that path turned off."""

import math
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

import lminfer as lm
from benchmarks import files
from benchmarks.data import formula, names, simulated, with_factor
from benchmarks.markdown import duration, multiple, table


class ShortCut(NamedTuple):
    name: str  # under lminfer.covariance
    off: Any  # the value that turns it off
    rows: int
    predictors: int
    clusters: int  # 0 for `robust`
    levels: int = 0  # of a factor
    predicting: bool = False

    def work(self, most_rows):
        rows = min(self.rows, most_rows)
        frame = simulated(rows, self.predictors).with_columns(c=np.arange(rows) % max(self.clusters, 1))
        frame = with_factor(frame, "g", self.levels) if self.levels else frame
        text = formula(names(self.predictors) + (["g"] if self.levels else []))
        options = {"cluster": "c"} if self.clusters else {"cov": "robust"}
        method = lm.Model.predict if self.predicting else lm.Model.coefficients
        return lambda: method(lm.fit(text, frame, **options))


_PAIRING = "cluster_variance.ClusterVariance._one_by_one"
SHORT_CUTS = {
    "Each cluster's cross-products, not its rows": ShortCut(
        "cr3.moments_pay", lambda _: False, 100_000, 3, 4000
    ),
    "A series, not eigenvectors": ShortCut("cr3.by_series", lambda *_: None, 100_000, 29, 4000),
    "Rows as their cells": ShortCut("coordinates.basis_to_q_coords", lambda _: None, 100_000, 1, 50, 200),
    "Long clusters by products, not QR": ShortCut("cluster_rows._LONG_RUN", math.inf, 1_000_000, 19, 50),
    "Slight clusters left uncorrected": ShortCut(
        "cluster_rows.MANY_CLUSTERS", math.inf, 1_000_000, 14, 300_000
    ),
    "Sums over clusters, for df": ShortCut(_PAIRING, lambda *_: True, 100_000, 14, 1500),
    "Pairs of clusters, for df": ShortCut(_PAIRING, lambda *_: False, 10_000, 199, 20),
    "Fourth moments, for the df of predictions": ShortCut(
        "working._MOMENTS_RANK", 0, 10_000, 14, 500, 0, True
    ),
    "A bound on df": ShortCut("cluster_variance._MOST_OPERATIONS", math.inf, 20_000, 99, 0),
}


def run(bench):
    yield "Default errors on simulated rows: the best of three calls, with a short cut and without it."
    rows = []
    for name, short_cut in bench.selected(SHORT_CUTS).items():
        work = short_cut.work(bench.most_rows)
        quick = files.seconds(work)
        with patch(f"lminfer.covariance.{short_cut.name}", short_cut.off):
            slow = files.seconds(work)
        coefficients = short_cut.predictors + (short_cut.levels or 1)
        shape = f"{min(short_cut.rows, bench.most_rows):,} × {coefficients}"
        rows.append(
            (name, shape, f"{short_cut.clusters:,}", *map(duration, (quick, slow)), multiple(slow, quick))
        )
    yield table(("Short cut", "Size", "Clusters", "With", "Without", "Gain"), rows)
