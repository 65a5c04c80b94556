"""The wild cluster bootstrap. A draw needs only each cluster's cross-products, whatever its rows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.cluster_rows import ClusterRows, Retained, cluster_rows
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.leverage import cluster_axes
from lminfer.covariance.units import clusters_of
from lminfer.covariance.weighted import weighted_cr2
from lminfer.fitting.covariance import ClusterAdjustment
from lminfer.fitting.estimates import Estimates
from lminfer.resampling.draws import Settings, Signs, ranks_of
from lminfer.resampling.dummies import nested_in, with_dummies
from lminfer.resampling.scheme import DrawnFits, Hypothesis, Prepared, Scheme, covariances_of
from lminfer.text.catalogue import resampling as words


class _SizeClass:
    """Clusters of about one size."""

    # From directions to the adjusted scores of the columns [Q, e]: clusters × columns × directions.
    adjusted: Callable[[Floats], Floats]

    def __init__(self, found: ClusterRows, index: Ints, power: float) -> None:
        self.members, self.rows = found.members(index), found.reduced(index)
        if (weights := found.uneven_weights(index)) is not None:
            whole = found.whole(index)
            scores = weighted_cr2(whole[..., :-1], weights, whole).scores
            self.adjusted = lambda directions: scores @ directions.T
        elif power:
            axes = cluster_axes(self.rows[..., :-1])
            self.adjusted = lambda directions: self._scores(axes.adjusted(directions, power))
        else:
            self.adjusted = self._scores

    def _scores(self, directions: Floats) -> Floats:
        return self.rows.mT @ (self.rows[..., :-1] @ directions.mT)

    def effects(self, responses: Floats) -> Floats:
        """Each cluster's part of Qᵀy: clusters × responses × rank."""
        return (responses @ self.rows.mT) @ self.rows[..., :-1]


class WildClusters(Scheme):
    def __init__(self, fit: Estimates, adjustment: ClusterAdjustment, settings: Settings) -> None:
        grouping, by_weight = clusters_of(fit), adjustment.by_weight and bool(fit.schema.request.weights)
        wide = with_dummies(fit, "bootstrap", nested_in(fit, grouping, by_weight=by_weight))
        found = cluster_rows(wide, Retained(grouping, by_weight=by_weight, squared=not by_weight))
        clusters, self.rank = len(found.labels[0]), wide.rank
        check_size(3 * self.rank * min(len(found.values), clusters * self.rank))
        self.classes = [_SizeClass(found, index, adjustment.power) for index in found.by_size()]
        self.order = np.argsort(
            ranks_of(found.labels)[np.concatenate([some.members for some in self.classes])]
        )
        signs = self.signs = Signs(clusters, settings)
        self.note = words.bootstrap(clusters, signs.count, signs.enumerated, signs.webb, settings.seed)

    def prepare(self, hypothesis: Hypothesis) -> Prepared:
        directions, scaled, responses = hypothesis.widened(self.rank)
        clusters, size = len(self.order), len(responses) * len(scaled)
        check_size(3 * clusters * self.rank * size)
        effects = np.concatenate([some.effects(responses) for some in self.classes])[self.order]
        scores = np.concatenate([some.adjusted(scaled) for some in self.classes])[self.order]
        refit = partial(
            _refit,
            directions,
            effects.reshape(clusters, -1),
            np.ascontiguousarray((responses @ scores).reshape(clusters, -1).T),
            scores[:, :-1].transpose(1, 2, 0).reshape(self.rank, -1),
        )
        return Prepared(self.signs, refit, size * (2 * clusters + size + self.rank), self.note)


def _refit(directions: Floats, effects: Floats, observed: Floats, fitted: Floats, signs: Floats) -> DrawnFits:
    """A cluster's score is its sign times the `observed`, less what the draw's estimates have `fitted`."""
    drawn = (signs @ effects).reshape(-1, directions.shape[1])
    scores = signs[:, None] * observed
    scores -= (drawn @ fitted).reshape(scores.shape)
    return DrawnFits((drawn @ directions.T).reshape(len(signs), -1), covariances_of(scores))
