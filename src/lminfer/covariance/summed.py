"""The estimators that need only each cluster's or period's sum of scores."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.absorbing import SUSPECT_LEVERAGE, may_widen, widened
from lminfer.covariance.cluster_rows import Retained, clusters_with_leverage
from lminfer.covariance.cluster_scores import ClusterScores, cluster_scores
from lminfer.covariance.roots import gram, gram_root, is_conditioned
from lminfer.covariance.sandwich import Meat, Sandwich, narrowed_directions, no_directions
from lminfer.covariance.units import Clustering, UnitLabels, Units, check_clusters, clusters_of
from lminfer.fitting.covariance import Refitting
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span
from lminfer.memory import check_memory
from lminfer.stacks import shared

# Along a direction that rests on one cluster, every score is zero. The search for such directions takes
# another pass, so it is made only if the scores are this small, against their largest, in some direction.
_THIN = 1e-4
# Beside absorbed effects those scores are not zero, but shrink as 1/G. Past this many clusters, that shows.
_SOME_CLUSTERS = 2000


def plain_meat(fit: Estimates, grouping: Clustering, found: ClusterScores) -> Meat:
    """The sum of the scores' squares."""
    meat = Meat(gram_root(found.scores), no_directions(fit), found.clusters)
    if not fit.rank:
        return meat
    vanishing = np.einsum("...ij,...ij->...", meat.root, meat.root) * fit.n <= _THIN
    if shared(vanishing | ~is_conditioned(meat.root, _THIN)):
        meat = meat._replace(lone=clusters_with_leverage(fit, Retained(grouping))[0].lone_directions())
    if fit.effects.absorbed and (
        meat.clusters <= _SOME_CLUSTERS or np.linalg.norm(meat.root, -2) ** 2 * fit.n < 0.1
    ):
        return meat._replace(lone=_lone_beside_effects(fit, grouping, meat))
    return meat


def _lone_beside_effects(fit: Estimates, grouping: Clustering, meat: Meat) -> Floats:
    """The directions that would rest on one cluster in the model with dummies."""
    if not may_widen(fit, grouping):
        return meat.lone
    if cluster_scores(fit, grouping, total="leverage").totals.max() < SUSPECT_LEVERAGE:
        return meat.lone
    if (wide := widened(fit, grouping).fit) is fit:
        return meat.lone
    lone = clusters_with_leverage(wide, Retained(grouping))[0].lone_directions()
    return narrowed_directions(lone, fit.rank)


def summing(span: Span, units: Units) -> Callable[[Floats], Floats]:
    """What takes residuals, a row a run, to scores: clusters × runs × rank."""
    from scipy.sparse import csc_array

    (n, width), columns = span.columns.shape, span.columns
    check_memory(
        6 * (units.size * width + columns.size), "Simulating these clusters", "Fit fewer rows or terms."
    )
    values = columns.ravel() if span.mix is None else columns.data
    places = np.arange(width) if span.mix is None else columns.indices.reshape(n, -1)
    targets = units.codes[:, None].astype(np.int64) * width + places
    starts = np.arange(n + 1) * targets.shape[1]
    matrix: Any = csc_array((values, targets.ravel(), starts), shape=(units.size * width, n))

    def scores(residuals: Floats) -> Floats:
        sums = np.ascontiguousarray((matrix @ residuals.T).reshape(units.size, width, -1).swapaxes(1, 2))
        return sums if span.mix is None else np.tensordot(sums, span.mix, 1)

    return scores


def outer_sums(scores: Floats) -> Floats:
    """From clusters × runs × rank to runs × rank × rank."""
    return gram(np.ascontiguousarray(scores.swapaxes(0, 1)))


class Summed(Sandwich):
    """A subclass says which rows are summed, and gives `adjusted`. Fitting and simulation share that."""

    unit = "cluster"

    @classmethod
    def grouping(cls, fit: Estimates) -> Clustering:
        return clusters_of(fit)

    @classmethod
    def prepared(cls, fit: Estimates, meat: Meat, labels: UnitLabels) -> Self:
        """The covariance with the plain meat, and all that does not depend on the response."""
        check_clusters(cls.grouping(fit), meat.clusters)
        return cls(meat)

    @abstractmethod
    def adjusted(self, fit: Estimates, labels: UnitLabels, scores: Floats) -> Floats:
        """The rows whose squares sum to the meat. Both have a first axis of any length, then runs × rank.

        A stack's models stand for the runs, and its labels are models × clusters.
        """

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        grouping = cls.grouping(fit)
        found = cluster_scores(fit, grouping)
        made = cls.prepared(fit, plain_meat(fit, grouping, found), found.labels)
        scores = found.scores.swapaxes(0, 1) if fit.stacked else found.scores[:, None]
        roots = gram_root(made.adjusted(fit, found.labels, scores).swapaxes(0, 1))
        made.meat = made.meat._replace(root=roots if fit.stacked else roots[0])
        return made

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        units = self.grouping(fit).of_span(fit, span)
        scores = summing(span, units)
        return Refitting(
            lambda residuals: self.replicates(
                outer_sums(self.adjusted(fit, units.labels, scores(residuals)))
            ),
            fit.n + units.size * fit.rank,
        )
