"""A cluster's block of the hat matrix, and what a power of I − H does to its score.

A row's Q coordinates q include the root of its weight, so that Σ q·qᵀ = I, and its leverage is ‖q‖². A
cluster's score is Σ q·r over its rows, for weighted residuals r.
"""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.fitting.directions import FULL_LEVERAGE, unit_rows

# Below this leverage, a correction for a row or a cluster cannot show in four digits.
SLIGHT_LEVERAGE = 1e-4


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
        return unit_rows(self.vectors[self.lone])

    def stretch(self, power: float) -> Floats:
        """The eigenvalues of (I − H)^−power, as a pseudo-inverse."""
        stretch: Floats = np.where(self.lone, np.inf, 1 - self.leverages) ** -power
        return stretch

    def adjusted(self, scores: Floats, power: float) -> Floats:
        """Qᵀ(I − H)^−power·r from the scores Qᵀr, which are clusters × any number of vectors r × rank."""
        # (stretch − 1) / leverage, without cancelling at a small leverage.
        leverages = np.clip(self.leverages, 1e-100, FULL_LEVERAGE)
        gain = np.where(self.lone, -1.0, np.expm1(-power * np.log1p(-leverages)) / leverages)
        along = scores @ self.vectors.swapaxes(1, 2)
        adjusted: Floats = scores + (along * gain[:, None]) @ self.vectors
        return adjusted


def cluster_axes(q_coords: Floats) -> Axes:
    """From clusters × rows × rank; rows of zeros may pad the smaller clusters."""
    if q_coords.shape[1] == 1:
        return Axes(q_coords, np.einsum("gik,gik->gi", q_coords, q_coords))
    if q_coords.shape[1] < q_coords.shape[2]:
        leverages, turn = np.linalg.eigh(q_coords @ q_coords.swapaxes(1, 2))
        return Axes(turn.swapaxes(1, 2) @ q_coords, np.maximum(leverages, 0.0))
    leverages, turn = np.linalg.eigh(q_coords.swapaxes(1, 2) @ q_coords)
    leverages = np.maximum(leverages, 0.0)
    return Axes(turn.swapaxes(1, 2) * np.sqrt(leverages)[:, :, None], leverages)
