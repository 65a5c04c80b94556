"""Directions in Q coordinates."""

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.estimates import Estimates
from lminfer.numerics.matrices import row_norms

# Below this, a direction among standardised quantities is taken for rounding.
RANK_TOLERANCE = 1e-8
# From here up, a leverage is 1 but for rounding: the fit follows that row or cluster, and leaves no residual.
FULL_LEVERAGE = 1 - 1e-10


def unit_rows(q_coords: Floats) -> Floats:
    lengths = row_norms(q_coords)
    return q_coords / np.where(lengths > 0, lengths, 1.0)[..., None]


def complement(direction: Floats) -> Floats:
    """Orthonormal rows that span everything at right angles to a vector."""
    normal = direction / row_norms(direction)[..., None]
    normal[..., 0] += np.copysign(1.0, normal[..., 0])
    outer = normal[..., None] * (normal / np.abs(normal[..., :1]))[..., None, :]
    reflection: Floats = np.eye(normal.shape[-1]) - outer
    return reflection[..., 1:, :]


def overall_directions(fit: Estimates) -> Floats:
    """Orthonormal Q coordinates for everything but the constant."""
    return complement(fit.solution.constant_effects) if fit.solution.centred else np.eye(fit.rank)
