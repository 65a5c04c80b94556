"""Recognising a large family whose correlations come from one common factor, as against a control.

The correlation matrix is never formed: only its products with a few vectors are.
"""

import numpy as np

from lminfer.arrays import Floats

# Smaller families are quick enough to check in full and, failing that, to sample.
FEWEST_ROWS = 200
# The root mean square of the correlations that may be left over. Their first-order effect on a tail cancels
# in a least-squares fit, and the rest is far below the error of sampling a family of this size.
_MOST_MISFIT = 3e-4
_PROBES = 16


def fitted_loadings(unit: Floats) -> Floats | None:
    """Least-squares loadings for unit rows, if their products leave next to nothing of the correlations."""
    size = len(unit)
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (size, _PROBES))
    probed = unit @ (unit.T @ probes) - probes
    if np.linalg.norm(probed) < 1e-9:
        return np.zeros(size)
    loadings: Floats = probed[:, np.argmax(np.abs(probed).sum(axis=0))]
    for _ in range(8):
        pulled = unit @ (loadings @ unit) - loadings
        others = loadings @ loadings - loadings**2
        if others.min() <= 0 or loadings @ pulled <= 0:
            return None
        last, loadings = loadings, pulled / others
        # Left alone, the scale would swing to and fro.
        loadings *= ((last @ last) / (loadings @ loadings)) ** 0.25
        if np.abs(loadings - last).max() < 1e-10:
            break
    left = probed - np.outer(loadings, loadings @ probes) + loadings[:, None] ** 2 * probes
    misfit = np.linalg.norm(left) / np.sqrt(_PROBES)
    return loadings if misfit < _MOST_MISFIT * size and np.abs(loadings).max() < 0.998 else None
