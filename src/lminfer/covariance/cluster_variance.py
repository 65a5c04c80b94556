"""The variance of a clustered meat when the errors are independent, with equal variances.

Then Ω[g, h] = −B[g]·B[h]ᵀ between clusters, so a sum over pairs of clusters is a product of two sums over
clusters, less each cluster's pairing with itself. See `satterthwaite.py` for Ω and the total.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.cluster_blocks import Dense, Factors, fourth_moments
from lminfer.covariance.leverage import Axes
from lminfer.covariance.roots import gram, gram_root, root_of, times
from lminfer.covariance.runs import chosen
from lminfer.covariance.sandwich import no_directions
from lminfer.covariance.satterthwaite import (
    FourthMoments,
    MeatVariance,
    dots,
    pair_total,
)
from lminfer.fitting.estimates import Estimates
from lminfer.memory import slices
from lminfer.stacks import Members, shared

# A cluster above this leverage is paired with the others one by one: its pairing with itself is too large to
# be added and then taken away.
HEAVY_LEVERAGE = 0.9
# Past this, the terms between clusters are bounded. With many clusters the bound is close, and comes sooner.
_MOST_OPERATIONS, _MANY_CLUSTERS = 3e10, 2000
# The largest side for a matrix of sums over clusters.
_MOST_SIDE = 2500


def _by_set(values: Floats, q: int) -> Floats:
    """From clusters × (sets × q) × any to sets × clusters × q × any."""
    return values.reshape(*values.shape[:-2], -1, q, values.shape[-1]).swapaxes(-4, -3)


def _outer(factor: Floats) -> Floats:
    return dots(factor, factor)[..., None] if factor.shape[-2] == 1 else times(factor, factor.mT)


def _pairings(first: Floats, second: Floats, q: int) -> Floats:
    """The total over all pairs of one cluster from each of two groups, from their Σ vec(B)·vec(B)ᵀ."""
    straight: Floats = np.einsum("...ij,...ij->...", first, second)
    if q == 1:
        return 2 * straight
    shape = (*first.shape[:-2], q, first.shape[-1] // q, q, -1)
    crossed: Floats = np.einsum("...iajb,...jaib->...", first.reshape(shape), second.reshape(shape))
    return straight + crossed


class ClusterVariance(MeatVariance):
    def __init__(self, rank: int) -> None:
        self.rank, self.light, self.heavy = rank, list[Factors](), list[Factors]()
        self.lone: list[Floats] = []  # the directions that rest on one cluster

    def add(self, factors: Factors, axes: Axes | None) -> None:
        """Without `axes`, the clusters are all light."""
        if axes and axes.lone.any():
            self.lone.append(axes.lone_directions)
        if axes and (heavy_axes := (axes.leverages > HEAVY_LEVERAGE) & ~axes.lone).any():
            heavy = np.asarray(heavy_axes.any(axis=-1))
            shared(heavy.any(axis=-1))  # so that a stack's other models are spared the work
            self.heavy.append(factors.each(lambda part: chosen(part, heavy, padding=True)))
            factors = factors.each(lambda part: chosen(part, ~heavy, padding=True))
        if factors.within.size:
            self.light.append(factors)
        self.numbers = self.clusters * self.rank**2

    def lone_directions(self, fit: Estimates) -> Floats:
        return np.concatenate([no_directions(fit), *self.lone], axis=-2)

    def mean(self, rest: Floats) -> Floats:
        """A root of the expected meat, where clusters that are not here add the `rest`."""
        root = root_of(sum((gram(_rows(block.within)) for block in self.light), rest))
        if not self.heavy:
            return root
        return gram_root(np.concatenate([root.mT, *(_rows(block.within) for block in self.heavy)], axis=-2))

    @property
    def clusters(self) -> int:
        return sum(block.within.shape[-3] for block in (*self.light, *self.heavy))

    @cached_property
    def most_exact(self) -> float:  # type: ignore[override]
        clusters, defined = self.clusters, self.rank - sum(lone.shape[-2] for lone in self.lone)
        budget = _MOST_OPERATIONS / (10 if clusters > _MANY_CLUSTERS else 1)
        for q in range(1, min(defined, clusters) + 1):
            partners = clusters if self._one_by_one(clusters, q) else self.rank
            if clusters * partners * self.rank * max(q * q, defined) > budget:
                return q - 1
        return math.inf

    def _one_by_one(self, clusters: int, q: int) -> bool:
        return clusters < self.rank or (q > 1 and q * self.rank > _MOST_SIDE)

    def total(self, q_coords: Floats) -> Floats:
        *models, sets, q, rank = q_coords.shape
        if q > self.most_exact:
            return self.bound(q_coords)
        numbers = (
            q
            * rank
            * max(min(self.clusters, 256), 0 if self._one_by_one(self.clusters, q) else q * rank // 4, 8)
        )
        if models and len(few := list(slices(models[0], sets * numbers))) > 1:
            return np.concatenate([self.take(members).total(q_coords[members]) for members in few])
        steps = slices(sets, numbers)
        return np.concatenate([self._exact(q_coords[..., some, :, :]) for some in steps], axis=-1)

    def _exact(self, q_coords: Floats) -> Floats:
        *shape, q, rank = q_coords.shape
        total, apart, sums = np.zeros(shape), [], None
        for blocks, one_by_one in (self.light, self._one_by_one(self.clusters, q)), (self.heavy, True):
            for step in (step for block in blocks for step in block.steps(shape[-1] * q * rank)):
                within, left = step.along(q_coords)
                total += pair_total(_outer(_by_set(within, q)))
                between = _by_set(times(left, step.right), q)
                if one_by_one:
                    apart.append(between)
                else:
                    squares = gram(between.reshape(*shape, -1, q * rank))
                    sums = squares if sums is None else np.add(sums, squares, out=sums)
                    total -= pair_total(_outer(between))
        if sums is not None:
            total += _pairings(sums, sums, q)
        if apart:
            between = np.concatenate(apart, axis=-3)
            for g in range(1, between.shape[-3]):
                omega = between[..., :g, :, :].reshape(*shape, -1, rank) @ between[..., g, :, :].mT
                total += 2 * pair_total(omega.reshape(*shape, g, q, q))
            if sums is not None:
                total += 2 * _pairings(sums, gram(between.reshape(*shape, -1, q * rank)), q)
        return total

    def bound(self, q_coords: Floats) -> Floats:
        """As M is a projection, Σ‖Ω[g, h]‖² over h ≠ g is at most tr(Ω[g, g]·B[g]·B[g]ᵀ) on average.

        And tr(Ω)² + tr(Ω²) ≤ (rank of Ω + 1)·‖Ω‖².
        """
        *shape, q, rank = q_coords.shape
        total = np.zeros(shape)
        for block in (*self.light, *self.heavy):
            axes = block.within.shape[-2]
            for step in block.steps(axes * max(shape[-1] * q, rank)):
                (within, left), lengths = step.along(q_coords), _outer(step.right)
                if q == 1:
                    diagonal = dots(within, within).mT
                    total += 2 * dots(diagonal, diagonal + dots(times(left, lengths), left).mT)
                else:
                    across = _by_set(within, q).mT
                    crossed = across @ _by_set(left, q)
                    total += pair_total(crossed if left is within else _outer(across))
                    reach = times(crossed, lengths[..., None, :, :, :])
                    total += (min(q, axes) + 1) * np.einsum("...gij,...gij->...", reach, crossed)
        return total

    def moments(self, mean: Floats, more: Sequence[Dense] = ()) -> FourthMoments:
        """With any `more` light clusters. A stack is taken a few models at a time, to stay in the cache."""
        if mean.ndim == 2:
            return self._moments(mean, more)
        clusters = self.clusters + sum(some.within.shape[-1] for some in more)
        parts = [
            self.take(members)._moments(mean[members], [some.take(members) for some in more])
            for members in slices(len(mean), 16 * self.rank**2 * max(clusters, self.rank**2))
        ]
        bases = [part.to_basis for part in parts if part.to_basis is not None]
        return FourthMoments(
            np.concatenate([part.sums for part in parts]), np.concatenate(bases) if bases else None
        )

    def _moments(self, mean: Floats, more: Sequence[Dense]) -> FourthMoments:
        light = (step.dense() for block in self.light for step in block.steps(16 * self.rank**2))
        return fourth_moments(chain(light, more), self.heavy, mean)

    def take(self, members: Members) -> "ClusterVariance":
        taken = ClusterVariance(self.rank)
        taken.light, taken.heavy = (
            [block.each(lambda part: part[members]) for block in blocks]
            for blocks in (self.light, self.heavy)
        )
        taken.lone, taken.numbers = [lone[members] for lone in self.lone], self.numbers
        return taken


def _rows(factor: Floats) -> Floats:
    *models, clusters, axes, rank = factor.shape
    return factor.reshape(*models, clusters * axes, rank)
