"""Degrees of freedom that depend on what is asked, by Pustejovsky and Tipton (2018).

Under a working model, the adjusted scores of clusters g and h, for q quantities, have a q × q covariance
Ω[g, h]. The estimated covariance is matched to a Wishart law with η = q(q + 1) / spread degrees of freedom,
where the spread is Σ tr(Ω[g, h])² + tr(Ω[g, h]²). For q = 1 that is Satterthwaite's.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.leverage import Axes
from lminfer.memory import slices

# A cluster above this leverage is paired with the others one by one: its pairing with itself is too large to
# be added and then taken away.
HEAVY_LEVERAGE = 0.99
# Past this, the terms between clusters are bounded. With many clusters the bound is close, and comes sooner.
_MOST_OPERATIONS, _MANY_CLUSTERS = 3e10, 2000
# The largest side for a matrix of sums over clusters.
_MOST_SIDE = 2500


def dots(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i->...", left, right)
    return products


def pair_spread(omega: Floats) -> Floats:
    """Σ tr(Ω)² + tr(Ω²) over the second axis of sets × pairs × q × q."""
    traces = np.einsum("sgii->sg", omega)
    crossed: Floats = np.einsum("sgij,sgji->s", omega, omega)
    return dots(traces, traces) + crossed


class Spread(ABC):
    most_exact = np.inf  # quantities in a set, beyond which the spread is an upper bound
    has_moments = True

    @abstractmethod
    def of_sets(self, q_coords: Floats) -> Floats:
        """The spread of each of sets × q × rank."""

    @abstractmethod
    def moments(self, basis: Floats) -> Floats:
        """Σ vec(Ω)·vec(Ω)ᵀ for the rows of a basis, from which follows the spread of any set."""


class NarrowedSpread(Spread):
    """For quantities whose first Q coordinates are zero, and left out."""

    has_moments = False

    def __init__(self, spread: Spread, zeros: int) -> None:
        self.spread, self.zeros, self.most_exact = spread, zeros, spread.most_exact

    def of_sets(self, q_coords: Floats) -> Floats:
        return self.spread.of_sets(np.pad(q_coords, ((0, 0), (0, 0), (self.zeros, 0))))

    def moments(self, basis: Floats) -> Floats:
        raise NotImplementedError


class Block(NamedTuple):
    """Some clusters. With A = q_coords·vectorsᵀ, Ω[g, g] = (A·own)(A·own)ᵀ.

    Between clusters, Ω[g, h] = −B[g]·B[h]ᵀ with B = A·shared·vectors. A stack's models come first.
    """

    vectors: Floats  # clusters × axes × rank, at right angles within a cluster
    own: Floats  # clusters × axes × axes, or only the diagonals
    shared: Floats
    heavy: bool = False

    def mean_rows(self) -> Floats:
        """Rows whose squares sum to Σ Ω[g, g]."""
        rows = _times(self.vectors.mT, self.own).mT
        *models, clusters, axes, rank = rows.shape
        return rows.reshape(*models, clusters * axes, rank)


def blocks_of(axes: Axes, block: Block) -> list[Block]:
    heavy = ((axes.leverages > HEAVY_LEVERAGE) & ~axes.lone).any(axis=1)
    if not heavy.any():
        return [block]
    kinds = [(heavy == kind, kind) for kind in np.unique(heavy).tolist()]
    return [Block(block.vectors[which], block.own[which], block.shared[which], kind) for which, kind in kinds]


def stretched_blocks(axes: Axes, power: float) -> list[Block]:
    """For clusters whose residuals are multiplied by (I − H)^−power."""
    stretch = axes.stretch(power)
    return blocks_of(axes, Block(axes.vectors, stretch * np.sqrt(np.abs(1 - axes.leverages)), stretch))


def _times(along: Floats, matrix: Floats) -> Floats:
    return along * matrix[..., None, :] if matrix.ndim < along.ndim else along @ matrix


def _outer(factor: Floats) -> Floats:
    if factor.shape[-2] == 1:
        return dots(factor, factor)[..., None]
    return factor * factor.swapaxes(-1, -2) if factor.shape[-1] == 1 else factor @ factor.swapaxes(-1, -2)


def _pairings(left: Floats, right: Floats, q: int) -> Floats:
    """The spread over all pairs of one cluster from each of two groups, from their Σ vec(B)·vec(B)ᵀ."""
    shape = (len(left), q, left.shape[1] // q, q, -1)
    straight: Floats = np.einsum("sij,sij->s", left, right)
    return straight + (
        straight if q == 1 else np.einsum("siajb,sjaib->s", left.reshape(shape), right.reshape(shape))
    )


class _Step(NamedTuple):
    """Some clusters' A·own and A·shared, as sets × clusters × q × axes. A stack has a set a model."""

    own: Floats
    shared: Floats
    vectors: Floats
    heavy: bool

    def reach(self) -> Floats:
        """A matrix with the same B·Bᵀ, and no more columns than axes."""
        reach: Floats = self.shared * np.sqrt(dots(self.vectors, self.vectors))[..., None, :]
        return reach

    def between(self) -> Floats:
        """B."""
        if self.vectors.shape[-2] == 1:
            return self.shared * self.vectors
        if self.vectors.ndim == 4:
            return self.shared @ self.vectors
        sets, clusters, q, axes = self.shared.shape
        between = self.shared.swapaxes(0, 1).reshape(clusters, sets * q, axes) @ self.vectors
        return between.reshape(clusters, sets, q, -1).swapaxes(0, 1)


class ClusterSpread(Spread):
    """For independent errors of equal variance."""

    def __init__(self, blocks: list[Block], rank: int, defined: int) -> None:
        """`defined` counts the directions that do not rest on one cluster."""
        self.blocks, self.rank = blocks, rank
        self.clusters = sum(block.vectors.shape[-3] for block in blocks)
        budget = _MOST_OPERATIONS / (10 if self.clusters > _MANY_CLUSTERS else 1)
        for q in range(1, min(defined, self.clusters) + 1):
            partners = self.clusters if self._one_by_one(q) else rank
            if self.clusters * partners * rank * max(q * q, defined) > budget:
                self.most_exact = q - 1
                break

    def _one_by_one(self, q: int) -> bool:
        return self.clusters < self.rank or (q > 1 and q * self.rank > _MOST_SIDE)

    def _steps(self, q_coords: Floats, width: int) -> Iterator[_Step]:
        sets, q, rank = q_coords.shape
        for block in self.blocks:
            *models, clusters, axes, _ = block.vectors.shape
            flat = q_coords.reshape(*models, -1, rank)
            for step in slices(clusters, sets * q * max(width, axes)):
                some = (slice(None), step) if models else (step,)
                vectors, count = block.vectors[some], step.stop - step.start
                along = (vectors.reshape(*models, -1, rank) @ flat.mT).reshape(*models, count, axes, -1).mT
                own, shared = (_times(along, matrix[some]) for matrix in (block.own, block.shared))
                if not models:
                    own, shared = (part.reshape(count, sets, q, -1).swapaxes(0, 1) for part in (own, shared))
                yield _Step(own, shared, vectors, block.heavy)

    def of_sets(self, q_coords: Floats) -> Floats:
        sets, q, rank = q_coords.shape
        if q > self.most_exact:
            return self._bounded(q_coords)
        spread = np.zeros(sets)
        for some in slices(sets, q * rank * max(min(self.clusters, q * rank), 16) // 4):
            spread[some] = self._exact(q_coords[some])
        return spread

    def _exact(self, q_coords: Floats) -> Floats:
        sets, q, rank = q_coords.shape
        total, apart, one_by_one = np.zeros(sets), [], self._one_by_one(q)
        sums = np.zeros((sets, 0, 0) if one_by_one else (sets, q * rank, q * rank))
        for step in self._steps(q_coords, rank):
            total += pair_spread(_outer(step.own))
            between = step.between()
            if step.heavy or one_by_one:
                apart.append(between)
            else:
                flat = np.ascontiguousarray(between).reshape(sets, -1, q * rank)
                sums += flat.swapaxes(1, 2) @ flat
                total -= pair_spread(_outer(between))
        if not one_by_one:
            total += _pairings(sums, sums, q)
        if apart:
            between = np.concatenate(apart, axis=1)
            for g in range(1, between.shape[1]):
                omega = between[:, :g].reshape(sets, -1, rank) @ between[:, g].swapaxes(1, 2)
                total += 2 * pair_spread(omega.reshape(sets, g, q, q))
            if not one_by_one:
                flat = between.reshape(sets, -1, q * rank)
                total += 2 * _pairings(sums, flat.swapaxes(1, 2) @ flat, q)
        return total

    def _bounded(self, q_coords: Floats) -> Floats:
        """As M is a projection, Σ‖Ω[g, h]‖² over h ≠ g is at most tr(Ω[g, g]·B[g]·B[g]ᵀ) on average.

        And tr(Ω)² + tr(Ω²) ≤ (rank of Ω + 1)·‖Ω‖².
        """
        total = np.zeros(len(q_coords))
        for step in self._steps(q_coords, 1):
            q, axes = step.shared.shape[2:]
            reach = step.reach()
            if q == 1:
                own = dots(step.own, step.own)[..., 0]
                total += 2 * dots(own, own + dots(reach, reach)[..., 0])
            else:
                across = step.own.swapaxes(2, 3)
                total += pair_spread(across @ step.own)
                total += (min(q, axes) + 1) * np.sum((across @ reach) ** 2, axis=(1, 2, 3))
        return total

    def moments(self, basis: Floats) -> Floats:
        *models, rank, _ = basis.shape
        shape = (*models, rank**2, rank**2)
        moments, sums, heavy = np.zeros(shape), np.zeros(shape), []

        def squares(matrices: Floats) -> Floats:
            flat = matrices.reshape(*models, -1, rank**2)
            return flat.mT @ flat

        def regrouped(matrix: Floats) -> Floats:
            return matrix.reshape(-1, rank, rank, rank, rank).swapaxes(2, 3).reshape(shape)

        for step in self._steps(basis.reshape(-1, rank, rank), rank):
            moments += squares(_outer(step.own))
            if step.heavy:
                heavy += list(step.between()[0])
            else:
                sums += squares(step.between())
                moments -= squares(_outer(step.reach()))
        sums = regrouped(sums)
        between = sums @ sums.mT
        for one in heavy:
            alone = regrouped(squares(one))
            between += alone @ sums.T + sums @ alone.T
            sums += alone
        return moments + regrouped(between)
