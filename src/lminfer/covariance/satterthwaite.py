"""Degrees of freedom that depend on what is asked, by Pustejovsky and Tipton (2018).

Under a working model, the adjusted scores of clusters g and h, for q quantities, have a q × q covariance
Ω[g, h]. The sandwich is matched to a Wishart distribution with η = q(q + 1) / total degrees of freedom, where
the total variance of its entries is Σ tr(Ω[g, h])² + tr(Ω[g, h]²). For q = 1 that is Satterthwaite's.

A stack's models come first in each array.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.memory import slices
from lminfer.stacks import Members


def dots(left: Floats, right: Floats) -> Floats:
    products: Floats = np.einsum("...i,...i->...", left, right)
    return products


def pair_total(omega: Floats) -> Floats:
    """Σ tr(Ω)² + tr(Ω²) over the pairs of … × pairs × q × q."""
    if omega.shape[-1] == 1:
        return 2 * dots(omega[..., 0, 0], omega[..., 0, 0])
    traces = np.einsum("...ii->...", omega)
    crossed: Floats = np.einsum("...gij,...gji->...", omega, omega)
    return dots(traces, traces) + crossed


def pairs_of(rows: Floats) -> Floats:
    """The Kronecker product of a matrix with itself."""
    *models, height, width = rows.shape
    pairs: Floats = rows[..., :, None, :, None] * rows[..., None, :, None, :]
    return pairs.reshape(*models, height**2, width**2)


class Whitening(NamedTuple):
    """A basis in which the expected meat is I, so that no direction swamps another."""

    rows: Floats
    inverse: Floats

    @classmethod
    def of(cls, mean: Floats) -> "Whitening":
        axes, lengths, _ = np.linalg.svd(mean)
        # The meat is zero along a direction that rests on one cluster.
        lengths = np.maximum(lengths, 0.1)[..., None, :]
        return cls(axes / lengths @ axes.mT, axes * lengths @ axes.mT)


class MeatVariance(ABC):
    """The variance of the meat under a working model."""

    most_exact = np.inf  # quantities in a set, beyond which the total is only its bound
    has_moments = True
    numbers = 0  # about how many one quantity works on

    @abstractmethod
    def total(self, q_coords: Floats) -> Floats:
        """For each of sets × q × rank."""

    def bound(self, q_coords: Floats) -> Floats:
        """At least the total, and perhaps much quicker."""
        return self.total(q_coords)

    def moments(self, mean: Floats) -> "FourthMoments":
        """Given a root of the expected meat."""
        raise NotImplementedError

    def take(self, members: Members) -> "MeatVariance":
        raise NotImplementedError

    def narrowed(self, zeros: int) -> "MeatVariance":
        """For quantities whose first Q coordinates are zero, and left out."""
        return _Narrowed(self, zeros)


class _Narrowed(MeatVariance):
    has_moments = False

    def __init__(self, whole: MeatVariance, zeros: int) -> None:
        self.whole, self.padding, self.most_exact = whole, ((0, 0), (0, 0), (zeros, 0)), whole.most_exact
        self.numbers = whole.numbers

    def total(self, q_coords: Floats) -> Floats:
        return self.whole.total(np.pad(q_coords, self.padding))

    def bound(self, q_coords: Floats) -> Floats:
        return self.whole.bound(np.pad(q_coords, self.padding))


class FourthMoments(MeatVariance):
    """Σ vec(Ω)·vec(Ω)ᵀ for the rows of a basis: rank⁴ numbers, however many the clusters."""

    def __init__(self, sums: Floats, to_basis: Floats | None = None) -> None:
        """`to_basis` takes Q coordinates to those in the basis, if they differ."""
        self.sums, self.to_basis = sums, to_basis

    def _in_basis(self, q_coords: Floats) -> Floats:
        return q_coords if self.to_basis is None else q_coords @ self.to_basis

    def total(self, q_coords: Floats) -> Floats:
        *models, sets, q, _ = q_coords.shape
        rows = self._in_basis(q_coords.reshape(*models, sets * q, -1)).reshape(*models, sets, q, -1)
        rank, sums, total = rows.shape[-1], self.sums, np.empty((*models, sets))
        # With Π = LᵀL for a set L, tr(Ω)² is Ω[a, b]·Ω[c, d]·Π[a, b]·Π[c, d], and tr(Ω²) has Π[a, d]·Π[b, c].
        if q > 1:
            sums = sums + sums.reshape(-1, rank, rank, rank, rank).swapaxes(2, 4).reshape(sums.shape)
        for some in slices(sets, 8 * rank**2 * total[..., 0].size):
            part = rows[..., some, :, :]
            projections = np.einsum("...qa,...qb->...ab", part, part).reshape(*models, -1, rank**2)
            total[..., some] = dots(projections @ sums, projections)
        return total if q > 1 else 2 * total

    def moments(self, mean: Floats) -> "FourthMoments":
        return self

    def sums_for(self, basis: Floats) -> Floats:
        """For the rows of another basis."""
        pairs = pairs_of(self._in_basis(basis))
        return pairs @ self.sums @ pairs.mT

    def take(self, members: Members) -> "FourthMoments":
        return FourthMoments(self.sums[members], None if self.to_basis is None else self.to_basis[members])

    def narrowed(self, zeros: int) -> "FourthMoments":
        rank = round(len(self.sums) ** 0.5) if self.to_basis is None else len(self.to_basis)
        return FourthMoments(self.sums, self._in_basis(np.eye(rank)[zeros:]))
