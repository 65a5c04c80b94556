"""A stratified sample: the scores are centred within each stratum, as in R's survey package."""

from functools import partial
from typing import Any, Self

import numpy as np

from lminfer import saved_values
from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.covariance.cluster_scores import cluster_scores
from lminfer.covariance.cr1 import cluster_counts
from lminfer.covariance.heteroskedastic import HC0, RowSums, joined_sums, lone_rows, row_meats
from lminfer.covariance.sandwich import Meat, Sandwich
from lminfer.covariance.summed import Summed, outer_sums, summing
from lminfer.covariance.units import Clustering, UnitLabels, distinct
from lminfer.errors import Error
from lminfer.fitting.covariance import CLUSTERED, UNEQUAL, Refitting
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.fitting.span import Span
from lminfer.stacks import alone_if, shared
from lminfer.text.catalogue import covariance as words

# In cross-products, a variance this far below the largest is rounding.
_ROUNDING = 1e-14


class Stratified(Sandwich):
    name = "survey"
    default = True

    def __init__(self, meat: Meat, strata: int) -> None:
        super().__init__(meat)
        self.strata = strata

    @classmethod
    def check_sizes(cls, fit: Estimates, strata: AnyArray, sizes: AnyArray) -> None:
        alone_if(sizes.min(axis=-1) < 2)
        if sizes.min() < 2:
            labels = list(map(str, strata[sizes < 2].tolist()))
            raise Error(words.lonely_strata(str(fit.dependence.strata), labels, cls.unit))

    def common_df(self, fit: Estimates) -> int:
        return (self.meat.clusters or shared(fit.n)) - self.strata

    def description(self, fit: Estimates) -> str:
        return words.stratified(
            self.meat.clusters or shared(fit.n), self.unit, self.strata, str(fit.dependence.strata)
        )

    def counts(self, fit: Estimates) -> dict[str, str | int]:
        clusters = cluster_counts(fit, [self.meat.clusters]) if self.meat.clusters else {}
        return clusters | {"Strata": self.strata}

    def saved(self, fit: Estimates) -> dict[str, Any]:
        return super().saved(fit) | {"strata": self.strata}

    @classmethod
    def restored(cls, entries: Any, fit: Estimates) -> Self:
        return cls(Meat.restored(entries, fit.rank), saved_values.count(entries["strata"]))


class StratifiedClusters(Stratified, Summed):
    robust_to = frozenset({UNEQUAL, CLUSTERED})
    needs = frozenset({"strata", "cluster"})

    @classmethod
    def grouping(cls, fit: Estimates) -> Clustering:
        """Clusters' labels may repeat across strata."""
        return Clustering((str(fit.dependence.strata), *fit.dependence.clusters[0]))

    @classmethod
    def prepared(cls, fit: Estimates, meat: Meat, labels: UnitLabels) -> Self:
        codes, sizes = _strata(labels[0])
        cls.check_sizes(fit, labels[0], sizes[codes])
        return cls(meat, int(shared(np.sum(1 / sizes[codes], axis=-1).round())))

    def adjusted(self, fit: Estimates, labels: UnitLabels, scores: Floats) -> Floats:
        codes, sizes = _strata(np.broadcast_to(labels[0], scores.shape[1::-1]))
        sums = np.empty((len(sizes), fit.rank))
        for at, column in enumerate(scores.T):
            sums[:, at] = np.bincount(codes.ravel(), column.ravel())
        sizes = sizes[codes.T, None]
        centred: Floats = (scores - sums[codes.T] / sizes) * np.sqrt(sizes / (sizes - 1))
        return centred


def _strata(labels: AnyArray) -> tuple[Ints, Ints]:
    """Each cluster's stratum, numbered apart in each model or run; and the strata's sizes."""
    strata, rows = distinct(labels.ravel()), np.arange(labels.size) // labels.shape[-1]
    codes = distinct(rows * strata.size + strata.codes).codes
    return codes.reshape(labels.shape), np.bincount(codes)


def _inflated_squares(strata: Clustering, labels: UnitLabels, sizes: Floats, rows: FittedRows) -> RowSums:
    if rows.size:
        rows.residual *= np.sqrt(sizes / (sizes - 1)).take(strata.places(rows, labels))
    return HC0.row_sums(rows)


class StratifiedRows(Stratified):
    """Each row was sampled by itself. The meat is the rows' squares less those of the strata's means."""

    needs = frozenset({"strata"})

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        strata = Clustering((str(fit.dependence.strata),))
        labels, scores, sizes, *_ = cluster_scores(fit, strata, total="rows")
        cls.check_sizes(fit, labels[0], sizes)
        sums = reduce_rows(fit, partial(_inflated_squares, strata, labels, sizes), joined_sums, leverage=True)
        meat = fit.solution.to_q_coords(sums.gram) - scores.mT / (sizes - 1)[..., None, :] @ scores
        variances, axes = np.linalg.eigh(meat)
        variances[variances < _ROUNDING * variances[..., -1:]] = 0.0
        root = axes * np.sqrt(np.maximum(variances, 0.0))[..., None, :]
        return cls(Meat(root, lone_rows(fit, sums)), sizes.shape[-1])

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        strata = Clustering((str(fit.dependence.strata),)).of_span(fit, span)
        sizes, scores = np.bincount(strata.codes), summing(span, strata)

        def meats(residuals: Floats) -> Floats:
            means = outer_sums(scores(residuals) / np.sqrt(sizes - 1)[:, None, None])
            return row_meats(span, residuals**2 * (sizes / (sizes - 1))[strata.codes]) - means

        return Refitting(lambda residuals: self.replicates(meats(residuals)), span.columns.size)
