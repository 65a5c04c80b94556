"""What each robust type does to a row or a cluster, as pure functions of rows of Q.

A row's Q coordinates q includes the root of its weight, so that Σ q·qᵀ = I, and its leverage is ‖q‖². A
cluster's score is Σ q·r over its rows, for weighted residuals r. Every meat is a sum of squares of adjusted
scores.
"""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats

HC_TYPES, CR_TYPES = ("HC0", "HC1", "HC2", "HC3"), ("CR1", "CR2")
# From here up, a leverage is 1 but for rounding: the fit follows that row or cluster, and leaves no residual.
FULL_LEVERAGE = 1 - 1e-10


def hc_multiplier(name: str, leverage: Floats, n: int, rank: int) -> Floats | float:
    """What multiplies each row's squared residual. HC2 and HC3 give 0 to a row of leverage 1."""
    if name in ("HC0", "HC1"):
        return n / max(n - rank, 1) if name == "HC1" else 1.0
    room = 1 - leverage
    if leverage.max(initial=0.0) >= FULL_LEVERAGE:
        room[leverage >= FULL_LEVERAGE] = np.inf
    if name == "HC3":
        room *= room
    return np.reciprocal(room, out=room)


def cr1_multiplier(clusters: int, n: int, rank: int) -> float:
    """What multiplies each cluster's squared score."""
    return clusters / (clusters - 1) * (n - 1) / max(n - rank, 1)


class Axes(NamedTuple):
    """The eigenvectors of each cluster's Σ q·qᵀ. Its eigenvalues are those of the cluster's hat matrix."""

    vectors: Floats  # clusters × axes × rank, each as long as the root of its leverage
    leverages: Floats  # clusters × axes

    @property
    def lone(self) -> Bools:
        """The axes along which no other cluster has any say."""
        return self.leverages >= FULL_LEVERAGE

    @property
    def stretch(self) -> Floats:
        """The eigenvalues of CR2's (I − H)^(−1/2), as a pseudo-inverse."""
        return 1 / np.sqrt(np.where(self.lone, np.inf, 1 - self.leverages))


def cluster_axes(q_coords: Floats) -> Axes:
    """From clusters × rows × rank; rows of zeros may pad the smaller clusters."""
    if q_coords.shape[1] < q_coords.shape[2]:
        leverages, turn = np.linalg.eigh(q_coords @ q_coords.swapaxes(1, 2))
        return Axes(turn.swapaxes(1, 2) @ q_coords, np.maximum(leverages, 0.0))
    leverages, turn = np.linalg.eigh(q_coords.swapaxes(1, 2) @ q_coords)
    leverages = np.maximum(leverages, 0.0)
    return Axes(turn.swapaxes(1, 2) * np.sqrt(leverages)[:, :, None], leverages)


def cr2_scores(axes: Axes, scores: Floats) -> Floats:
    """Qᵀ(I − H)^(−1/2)r from the scores Qᵀr, which are clusters × any number of residual vectors × rank."""
    stretch = axes.stretch
    # (stretch − 1) / leverage, without dividing by a small leverage.
    gain = np.where(axes.lone, -1.0, stretch**2 / (1 + stretch))
    along = scores @ axes.vectors.swapaxes(1, 2)
    return scores + (along * gain[:, None]) @ axes.vectors
