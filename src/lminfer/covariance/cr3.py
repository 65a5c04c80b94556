"""CR3: the cluster jackknife, with the scale and degrees of freedom of B. Hansen.

Each cluster's residuals are multiplied by (I − H)⁻¹, which makes its score the change in the estimates when
it is left out. CR2 is the same with another power.
"""

from collections.abc import Callable
from functools import reduce
from typing import Self

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.absorbing import widened
from lminfer.covariance.cluster_blocks import AdjustedClusters, Dense, Factors
from lminfer.covariance.cluster_rows import ClusterRows, Retained, clusters_with_leverage
from lminfer.covariance.cluster_scores import MANY_CLUSTERS, ClusterScores, check_size, cluster_scores
from lminfer.covariance.cluster_variance import HEAVY_LEVERAGE, ClusterVariance
from lminfer.covariance.corrected import Corrected
from lminfer.covariance.cr1 import cluster_counts
from lminfer.covariance.leverage import by_series, cluster_axes, gram_axes, odds
from lminfer.covariance.roots import gram, gram_root, triangle
from lminfer.covariance.runs import chosen, runs, runs_by_size
from lminfer.covariance.sandwich import Meat, no_directions
from lminfer.covariance.summed import outer_sums, summing
from lminfer.covariance.units import Clustering, check_clusters, clusters_of
from lminfer.covariance.working import WorkingModel, moments_pay
from lminfer.fitting.covariance import CLUSTERED, UNEQUAL, ClusterAdjustment, Refitting
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span
from lminfer.memory import slices
from lminfer.stacks import alone_if, shared
from lminfer.text.catalogue import covariance as words

# From some clusters' plain scores, and all the residuals, to their adjusted scores.
ScoreAdjustment = Callable[[Floats, Floats], Floats]


class CR3(Corrected):
    name = "CR3"
    robust_to = frozenset({UNEQUAL, CLUSTERED})
    needs = frozenset({"cluster"})
    default = True
    unit = "cluster"
    power = 1.0  # of the inverse of I − H
    by_weight = False  # whether the adjustment needs each row's weight

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        return cls.by(fit, clusters_of(fit))

    @classmethod
    def by(cls, fit: Estimates, grouping: Clustering) -> Self:
        # An adjustment that treats weights as inverse variances is changed even by nested effects.
        by_weight = cls.by_weight and bool(fit.schema.request.weights)
        (wide, inflation, _), sums = widened(fit, grouping, every=by_weight), None
        if moments_pay(wide) and not by_weight:
            sums = cluster_scores(wide, grouping, total="leverage", grams=True)
        if sums and sums.products is not None:
            made = cls._from_grams(wide, sums)
        else:
            made = cls._from_rows(wide, Retained(grouping, by_weight=by_weight, squared=not by_weight), sums)
        check_clusters(grouping, made.meat.clusters)
        alone_if(np.broadcast_to(made.meat.clusters > MANY_CLUSTERS, fit.shape))
        return made.narrowed(fit.rank, inflation)

    @classmethod
    def _from_grams(cls, fit: Estimates, sums: ClusterScores) -> Self:
        """With few coefficients, each cluster's Σ q·qᵀ is all that is needed of its rows."""
        variance, light = ClusterVariance(fit.rank), list[Dense]()
        scores = np.moveaxis(sums.scores, -1, 0).copy()
        adjusted = np.moveaxis(scores, 0, -1)
        for some in slices(scores.shape[-1], 16 * fit.rank**2):
            grams = sums.grams(some)
            ratios = odds(grams.copy())
            heavy = ~(np.einsum("ij...,ij...->...", ratios, ratios) < (1 / (1 - HEAVY_LEVERAGE) - 1) ** 2)
            if shared(heavy.any(axis=-1)):
                axes = gram_axes(chosen(np.moveaxis(grams, (0, 1), (-2, -1)), heavy, padding=True))
                variance.add(Factors.of(axes, cls.power), axes)
                plain = chosen(adjusted[..., some, :], heavy, padding=True)[..., None, :]
                real = chosen(heavy, heavy, padding=True) > 0
                adjusted[..., some, :][heavy] = axes.adjusted(plain, cls.power)[real][:, 0]
                grams[:, :, heavy] = ratios[:, :, heavy] = 0.0
            light.append(cls._adjust_light(grams, ratios, scores[..., some]))
        mean = variance.mean(reduce(np.add, (np.einsum("ij...g->...ij", some.within) for some in light)))
        meat = Meat(gram_root(adjusted), variance.lone_directions(fit), sums.clusters)
        return cls(meat, [WorkingModel(mean, variance.moments(mean, light))])

    @classmethod
    def _adjust_light(cls, grams: Floats, ratios: Floats, scores: Floats) -> Dense:
        """Adjust some scores in place, given each A = Σ q·qᵀ and its A·(I − A)⁻¹. The clusters come last."""
        scores += np.einsum("ij...,j...->i...", ratios, scores)
        return Dense(ratios, ratios)

    @classmethod
    def _from_rows(cls, fit: Estimates, retained: Retained, sums: ClusterScores | None) -> Self:
        found, slight, count = clusters_with_leverage(fit, retained, sums)
        variance, scores = ClusterVariance(fit.rank), [no_directions(fit)]
        rest = np.eye(fit.rank) if slight else np.zeros((*fit.shape, fit.rank, fit.rank))
        if fit.rank and len(found.values):
            most_axes = found.coordinates.most_axes(found.keys)
            check_size(found.values.size + found.keys.size + 1.5 * int(most_axes.sum()) * fit.rank)
            for index in found.by_size():
                some = cls._adjust_rows(found, index, int(most_axes[found.keys[0, index[..., 0]]].max()))
                variance.add(some.factors, some.axes)
                scores.append(some.scores[..., 0, :])
                if slight:
                    rest -= gram(found.reduced(index).reshape(-1, fit.rank + 1))[:-1, :-1]
        if slight:
            scores.append(slight.root.T)
        meat = Meat(gram_root(np.concatenate(scores, axis=-2)), variance.lone_directions(fit), count)
        model = WorkingModel(variance.mean(rest), variance, slight=slight and slight.leverage * rest)
        return cls(meat, [model.compact() if fit.stacked and moments_pay(fit) else model])

    @classmethod
    def _adjust_rows(cls, found: ClusterRows, index: Ints, most_axes: int) -> AdjustedClusters:
        """`most_axes` bounds the clusters' rank."""
        rows = found.reduced(index)
        q_coords, residuals = rows[..., :-1], rows[..., -1:]
        if rows.shape[-2] <= 2 * most_axes + 2 and (half := by_series(rows, cls.power / 2)) is not None:
            left = np.ascontiguousarray(half[..., :-1])
            factors = Factors(left if cls.power == 1 else q_coords.copy(), left, left)
            return AdjustedClusters(half[..., -1:].mT @ left, factors)
        axes = cluster_axes(q_coords).largest(most_axes)
        return AdjustedClusters(
            axes.adjusted(residuals.mT @ q_coords, cls.power), Factors.of(axes, cls.power), axes
        )

    def cluster_adjustment(self) -> ClusterAdjustment:
        return ClusterAdjustment(self.power, self.by_weight)

    def adjustment(self, span: Span, index: Ints, real: Floats) -> ScoreAdjustment:
        """For the clusters whose rows in the span are `index`, where `real` is 1."""
        parts = (
            span.rows(index[:, some].ravel()).reshape(*real[:, some].shape, -1) * real[:, some, None]
            for some in slices(index.shape[1], len(self.meat.root))
        )
        axes = cluster_axes(reduce(triangle, parts))
        return lambda scores, _: axes.adjusted(scores, self.power)

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        return self.refitting_by(fit, span, clusters_of(fit))

    def refitting_by(self, fit: Estimates, span: Span, grouping: Clustering) -> Refitting:
        units = grouping.of_span(fit, span)
        order, plain, classes = np.argsort(units.codes, kind="stable"), summing(span, units), []
        for places in runs_by_size(*runs(units.codes[order][None]), fit.rank):
            index = order[np.where(places >= 0, places, places[:, :1])]
            classes.append(
                (units.codes[index[:, 0]], self.adjustment(span, index, (places >= 0).astype(float)))
            )

        def meats(residuals: Floats) -> Floats:
            scores = plain(residuals)
            for members, adjusted in classes:
                scores[members] = adjusted(scores[members], residuals)
            return outer_sums(scores)

        return Refitting(lambda residuals: self.replicates(meats(residuals)), fit.n + units.size * fit.rank)

    def description(self, fit: Estimates) -> str:
        return words.clustered(self.name, [(fit.dependence.clusters[0], self.meat.clusters)], None)

    def counts(self, fit: Estimates) -> dict[str, str | int]:
        return cluster_counts(fit, [self.meat.clusters])
