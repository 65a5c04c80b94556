"""A cluster's block H of the hat matrix, and what a power of I − H does to its score.

A row's Q coordinates q include the root of its weight, so that Σ q·qᵀ = I, and its leverage is ‖q‖². A
cluster's score is Σ q·r over its rows, for weighted residuals r. A stack's models come first in each array.
"""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.covariance.runs import chosen
from lminfer.fitting.directions import FULL_LEVERAGE, unit_rows

# Below this leverage, a correction for a row or a cluster cannot show in four digits.
SLIGHT_LEVERAGE = 1e-4
# Up to this leverage, the binomial series of a power of I − H is quicker than its eigenvectors.
_SERIES_LEVERAGE = 0.1


class Axes(NamedTuple):
    """The eigenvectors of each cluster's Σ q·qᵀ. Its eigenvalues are those of the cluster's hat matrix."""

    vectors: Floats  # clusters × axes × rank, each as long as the root of its leverage
    leverages: Floats  # clusters × axes

    @property
    def lone(self) -> Bools:
        """The axes along which no other cluster has any say."""
        return self.leverages >= FULL_LEVERAGE

    @property
    def lone_directions(self) -> Floats:
        *models, clusters, axes, rank = self.vectors.shape
        flat = (*models, clusters * axes)
        return unit_rows(chosen(self.vectors.reshape(*flat, rank), self.lone.reshape(flat)))

    def largest(self, count: int) -> "Axes":
        return Axes(self.vectors[..., -count:, :], self.leverages[..., -count:])

    def stretched(self, power: float) -> Floats:
        """The vectors times the eigenvalues of (I − H)^−power, as a pseudo-inverse."""
        stretch = np.where(self.lone, 0.0, np.where(self.lone, 1.0, 1 - self.leverages) ** -power)
        return self.vectors * stretch[..., None]

    def adjusted(self, scores: Floats, power: float) -> Floats:
        """Qᵀ(I − H)^−power·r from the scores Qᵀr, which are clusters × any number of vectors r × rank."""
        # (stretch − 1) / leverage, without cancelling at a small leverage.
        leverages = np.clip(self.leverages, 1e-100, FULL_LEVERAGE)
        gain = np.where(self.lone, -1.0, np.expm1(-power * np.log1p(-leverages)) / leverages)
        adjusted: Floats = scores + (scores @ self.vectors.mT * gain[..., None, :]) @ self.vectors
        return adjusted


def gram_axes(grams: Floats) -> Axes:
    """From each cluster's Σ q·qᵀ."""
    leverages, turn = np.linalg.eigh(grams)
    leverages = np.maximum(leverages, 0.0)
    return Axes(turn.mT * np.sqrt(leverages)[..., None], leverages)


def cluster_axes(q_coords: Floats) -> Axes:
    """From clusters × rows × rank; rows of zeros may pad the smaller clusters."""
    if q_coords.shape[-2] == 1:
        return Axes(q_coords, np.einsum("...k,...k->...", q_coords, q_coords))
    if q_coords.shape[-2] >= q_coords.shape[-1]:
        return gram_axes(q_coords.mT @ q_coords)
    leverages, turn = np.linalg.eigh(q_coords @ q_coords.mT)
    return Axes(turn.mT @ q_coords, np.maximum(leverages, 0.0))


def by_series(rows: Floats, power: float) -> Floats | None:
    """(I − H)^−power times clusters × rows × (Q coordinates, a residual); None if a leverage is not small."""
    hats = rows[..., :-1] @ np.ascontiguousarray(rows[..., :-1].mT)
    bound = math.sqrt(np.einsum("...ij,...ij->...", hats, hats).max(initial=1e-40))
    if not bound <= _SERIES_LEVERAGE:
        return None
    total, spare = rows.copy(), np.empty_like(rows)
    for term in range(int(math.log(1e-16, bound)), 0, -1):
        np.matmul(hats, total, out=spare)
        spare *= (power + term - 1) / term
        np.add(rows, spare, out=total)
    return total


def odds(grams: Floats) -> Floats:
    """A·(I − A)⁻¹, written over each A of rank × rank × clusters: Sherman and Morrison's formula, by column.

    With the clusters last, each step is a few long loops, where LAPACK would be called for every cluster.
    """
    outer = np.empty_like(grams)
    with np.errstate(all="ignore"):
        for at, column in enumerate(grams):
            grams += np.multiply(column[:, None], column / (1 - column[at]), out=outer)
    return grams


def inverse_roots(grams: Floats) -> Floats:
    """(I − A)^(−1/2) for each A of rank × rank × clusters: Denman and Beavers' iteration, in product form."""
    roots = np.zeros_like(grams)
    roots[np.diag_indices(len(grams))] = 1.0
    while np.abs(grams).max(initial=0.0) > 1e-16:
        step = odds(grams.copy())
        roots += np.einsum("ik...,kj...->ij...", roots, step) / 2
        grams = (grams - step) / 4
    return roots
