"""Each cluster's Ω[g, g] and B (see `cluster_variance.py`), in two forms, and their fourth moments."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.leverage import Axes
from lminfer.covariance.roots import gram, triangle_places
from lminfer.covariance.satterthwaite import FourthMoments, Whitening, pairs_of
from lminfer.memory import slices
from lminfer.stacks import Members

_FEW_NUMBERS = 4000


class Dense(NamedTuple):
    """Some clusters' Ω[g, g] and B, in Q coordinates, as rank × rank × … × clusters."""

    within: Floats
    between: Floats

    def take(self, members: Members) -> "Dense":
        within = self.within[:, :, members]
        return Dense(within, within if self.between is self.within else self.between[:, :, members])


class Factors(NamedTuple):
    """Ω[g, g] = withinᵀ·within and B = leftᵀ·right, from arrays of clusters × axes × rank.

    The arrays are often one and the same, which saves work.
    """

    within: Floats
    left: Floats
    right: Floats

    @classmethod
    def of(cls, axes: Axes, power: float) -> "Factors":
        """For residuals that are multiplied by (I − H)^−power."""
        half = axes.stretched(power / 2)
        return cls(half if power == 1 else axes.stretched(power - 0.5), half, half)

    def each(self, function: Callable[[Floats], Floats]) -> "Factors":
        results = {key: function(part) for key, part in {id(part): part for part in self}.items()}
        return Factors(*(results[id(part)] for part in self))

    def steps(self, numbers: int) -> Iterator["Factors"]:
        """A few clusters at a time, where each takes so many numbers in each model."""
        *models, clusters, _, _ = self.within.shape
        for some in slices(clusters, numbers * math.prod(models)):
            yield self.each(lambda part: part[..., some, :, :])  # noqa: B023

    def dense(self) -> Dense:
        within, left, right = self.each(lambda part: np.moveaxis(part, (-2, -1), (0, 1)).copy())
        between = np.einsum("ai...,aj...->ij...", left, right)
        return Dense(
            between if within is left is right else np.einsum("ai...,aj...->ij...", within, within), between
        )

    def along(self, q_coords: Floats) -> tuple[Floats, Floats]:
        """`within` and `left` for sets × q × rank, as clusters × (sets × q) × axes."""
        *models, clusters, axes, rank = self.within.shape
        columns = np.ascontiguousarray(q_coords.reshape(*models, -1, rank).mT)
        within, left, _ = self._replace(right=self.left).each(
            lambda part: (part.reshape(*models, -1, rank) @ columns).reshape(*models, clusters, axes, -1).mT
        )
        return within, left


class AdjustedClusters(NamedTuple):
    """Some clusters, adjusted for their leverage."""

    scores: Floats  # clusters × residual vectors × rank
    factors: Factors
    axes: Axes | None = None  # if they were needed


def _squares(matrices: Floats) -> Floats:
    """Σ vec·vecᵀ over the clusters of rank × rank × … × clusters."""
    return gram(np.moveaxis(matrices.reshape(-1, *matrices.shape[2:]), 0, -1))


def _symmetric_squares(matrices: Floats) -> Floats:
    """As `_squares`. With many clusters, it pays to multiply only a triangle of each."""
    rank = len(matrices)
    if matrices.shape[-1] < 2 * rank**2 or matrices.size < _FEW_NUMBERS:
        return _squares(matrices)
    places = triangle_places(rank).ravel()
    return _squares(matrices[np.tril_indices(rank)][None])[..., places[:, None], places]


def _regrouped(sums: Floats) -> Floats:
    """From Σ B[a, b]·B[c, d] with rows (a, b), to rows (a, c)."""
    rank = math.isqrt(sums.shape[-1])
    return sums.reshape(-1, rank, rank, rank, rank).swapaxes(2, 3).reshape(sums.shape)


def fourth_moments(light: Iterable[Dense], heavy: Sequence[Factors], mean: Floats) -> FourthMoments:
    diagonal, between = np.zeros((2, *mean.shape[:-2], mean.shape[-1] ** 2, mean.shape[-1] ** 2))
    for some in light:
        diagonal += (squares := _symmetric_squares(some.within))
        between += squares if some.between is some.within else _squares(some.between)
        diagonal -= _symmetric_squares(np.einsum("ik...,jk...->ij...", some.between, some.between))
    between = _regrouped(between)
    if not heavy:
        diagonal += _regrouped(gram(between.mT))
        return FourthMoments(diagonal)
    basis = Whitening.of(mean)
    pairs, turn = pairs_of(basis.rows), basis.rows.mT[..., None, :, :]
    diagonal, between = pairs @ diagonal @ pairs.mT, pairs @ between
    crossed = gram(between.mT)
    for block in heavy:
        some = Factors(block.within @ turn, block.left @ turn, block.right).dense()
        diagonal += _squares(some.within)
        for at in range(some.between.shape[-1]):
            one = _regrouped(_squares(some.between[..., at, None]))
            crossed += one @ between.mT + between @ one.mT
            between += one
    return FourthMoments(diagonal + _regrouped(crossed), basis.inverse)
