"""CR3: the cluster jackknife, with the scale and degrees of freedom of B. Hansen.

Each cluster's residuals are multiplied by (I − H)⁻¹, which makes its score the change in the estimates when
it is left out. CR2 is the same with another power.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Self

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.absorbing import widened
from lminfer.covariance.cluster_rows import ClusterRows, Retained, cluster_rows, clusters_with_leverage
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.corrected import Corrected
from lminfer.covariance.cr1 import cluster_counts
from lminfer.covariance.groups import runs, square_root, stacks_of, symmetric_power, triangle
from lminfer.covariance.leverage import Axes, cluster_axes
from lminfer.covariance.many_models import Clusters, check_stack, stack_model
from lminfer.covariance.sandwich import Meat
from lminfer.covariance.satterthwaite import Block, ClusterSpread, stretched_blocks
from lminfer.covariance.summed import clusters_by_model, squares, stacked_meat, summing
from lminfer.covariance.units import Grouping, WithinModels, check_clusters, clusters_of
from lminfer.covariance.working import WorkingModel
from lminfer.fitting.covariance import CLUSTERED, UNEQUAL, ClusterAdjustment, Refitting
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span
from lminfer.memory import slices
from lminfer.text.catalogue import covariance as words

# From some clusters' plain scores, and all the residuals, to their adjusted scores.
Adjustment = Callable[[Floats, Floats], Floats]


class CR3(Corrected):
    name = "CR3"
    robust_to = frozenset({UNEQUAL, CLUSTERED})
    needs = frozenset({"cluster"})
    default = vectorised = True
    unit = "cluster"
    power = 1.0  # of the inverse of I − H
    by_weight = False  # whether the adjustment needs each row's weight

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        return cls._of_models(fit) if fit.stacked else cls.by(fit, clusters_of(fit))

    @classmethod
    def _of_models(cls, fit: Estimates) -> Self:
        check_stack(fit)
        grouping = WithinModels(clusters_of(fit).columns)
        found = cluster_rows(fit, Retained(grouping, by_weight=cls.by_weight))
        grouping.check_spellings(found.labels)
        models, clusters = found.labels[0], []
        by_model, scores = clusters_by_model(fit, models, 2), np.empty((len(models), fit.rank))
        for members, axes, adjusted, blocks in cls._adjusted(fit, found):
            scores[members] = adjusted
            clusters.append(Clusters(models[members], axes, blocks))
        return cls(stacked_meat(fit, scores[by_model]), [stack_model(fit, clusters)])

    @classmethod
    def _adjusted(
        cls, fit: Estimates, found: ClusterRows
    ) -> Iterator[tuple[Ints, Axes, Floats, list[Block]]]:
        """Some clusters at a time: their numbers, axes, adjusted scores and blocks."""
        if not (fit.rank and len(found.values)):
            return
        most_axes = found.coordinates.most_axes(found.keys)
        check_size(found.values.size + found.keys.size + 1.5 * int(most_axes.sum()) * fit.rank)
        for index in found.stacks():
            members = found.members(index)
            axes, adjusted, blocks = cls.of_stack(fit, found, index, int(most_axes[members].max()))
            yield members, axes, adjusted[:, 0], blocks

    @classmethod
    def by(cls, fit: Estimates, grouping: Grouping) -> Self:
        # An adjustment that treats weights as inverse variances is changed even by nested effects.
        wide, inflation, _ = widened(fit, grouping, every=cls.by_weight and bool(fit.schema.request.weights))
        return cls._of_clusters(wide, grouping).narrowed(fit.rank, inflation)

    @classmethod
    def _of_clusters(cls, fit: Estimates, grouping: Grouping) -> Self:
        rank = fit.rank
        found, slight, count = clusters_with_leverage(fit, Retained(grouping, by_weight=cls.by_weight))
        check_clusters(grouping, count)
        scores = mean = np.empty((0, rank))
        lone, rest = [scores], np.eye(rank)
        blocks: list[Block] = []
        for _, axes, adjusted, some in cls._adjusted(fit, found):
            scores = triangle(scores, adjusted)
            mean = triangle(mean, *(block.mean_rows() for block in some))
            lone.append(axes.lone_directions)
            blocks += some
            if slight:
                rest -= np.einsum("gia,gib->ab", axes.vectors, axes.vectors, optimize=True)
        if slight:
            scores, mean = triangle(scores, slight.root.T), triangle(mean, symmetric_power(rest, 0.5))
        meat = Meat(square_root(scores), np.concatenate(lone), count)
        spread = ClusterSpread(blocks, rank, rank - len(meat.lone))
        return cls(meat, [WorkingModel(square_root(mean), spread, slight=slight and slight.leverage * rest)])

    @classmethod
    def of_stack(
        cls, fit: Estimates, found: ClusterRows, index: Ints, most_axes: int
    ) -> tuple[Axes, Floats, list[Block]]:
        """Some clusters' axes, adjusted scores and blocks."""
        rows = found.reduced(index)
        q_coords, residuals = rows[..., :-1], rows[..., -1:]
        axes = cluster_axes(q_coords)
        if most_axes < axes.leverages.shape[1]:
            axes = Axes(axes.vectors[:, -most_axes:].copy(), axes.leverages[:, -most_axes:])
        scores = axes.adjusted(residuals.swapaxes(1, 2) @ q_coords, cls.power)
        return axes, scores, stretched_blocks(axes, cls.power)

    def cluster_adjustment(self) -> ClusterAdjustment:
        return ClusterAdjustment(self.power, self.by_weight)

    def adjustment(self, span: Span, index: Ints, real: Floats) -> Adjustment:
        """For the clusters whose rows in the span are `index`, where `real` is 1."""
        parts = (
            span.rows(index[:, some].ravel()).reshape(*real[:, some].shape, -1) * real[:, some, None]
            for some in slices(index.shape[1], len(self.meat.root))
        )
        axes = cluster_axes(reduce(triangle, parts))
        return lambda scores, _: axes.adjusted(scores, self.power)

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        return self.refitting_by(fit, span, clusters_of(fit))

    def refitting_by(self, fit: Estimates, span: Span, grouping: Grouping) -> Refitting:
        units = grouping.of_span(fit, span)
        order, plain, stacks = np.argsort(units.codes, kind="stable"), summing(span, units), []
        for places in stacks_of(*runs(units.codes[order][None]), fit.rank):
            index = order[np.where(places >= 0, places, places[:, :1])]
            stacks.append(
                (units.codes[index[:, 0]], self.adjustment(span, index, (places >= 0).astype(float)))
            )

        def meats(residuals: Floats) -> Floats:
            scores = plain(residuals)
            for members, adjusted in stacks:
                scores[members] = adjusted(scores[members], residuals)
            return squares(scores)

        return Refitting(lambda residuals: self.replicates(meats(residuals)), fit.n + units.size * fit.rank)

    def description(self, fit: Estimates) -> str:
        return words.clustered(self.name, [(fit.dependence.clusters[0], self.meat.clusters)], None)

    def counts(self, fit: Estimates) -> dict[str, str | int]:
        return cluster_counts(fit, [self.meat.clusters])
