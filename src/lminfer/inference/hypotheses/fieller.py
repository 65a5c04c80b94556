"""Fieller's confidence set for a ratio N / D: every r for which the t test of N − r·D = 0 does not reject.

The test is inverted numerically, since under a robust covariance its correction and its degrees of freedom
change with r. The values of r, with ∞ among them, form a circle, of which an arc is rejected.
"""

import math
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.numerical import find_root
from lminfer.distributions.t_and_f import t_critical
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.estimates import Estimates
from lminfer.formula.composition import Interval
from lminfer.inference.wald import errors_of
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Linear

_ANGLES = 16


def fieller(fit: Estimates, covariance: Covariance, pair: Linear, tail: float) -> list[Interval]:
    """One interval, two rays, the whole line or, if undefined, nothing. `tail` is each side's chance."""
    top, bottom = pair.estimate.tolist()
    centre = top / bottom
    # N − centre·D is formed first, as the two may be correlated to the last digit.
    centred = pair.combine(np.array([[1.0, -centre], [0.0, 1.0]]))
    root = covariance.vcov_root(fit, centred.q_coords)
    centred_error, bottom_error = row_norms(root).tolist()
    if not centred_error > 0:
        return []
    unit = centred_error / math.hypot(bottom, bottom_error)
    scale = np.array([1, unit]) / centred_error
    excess = partial(_excess, fit, covariance, centred.combine(np.diag(scale)), tail)
    # The largest t is that of the combination which is uncorrelated with N − centre·D.
    first, second = root * scale[:, None]
    steepest = math.atan2(1, first @ second)
    angles = np.sort([*np.linspace(0, math.pi, _ANGLES + 1), steepest])
    found = excess(angles)
    if np.isnan(found).any():
        return []
    rejected = np.flatnonzero(found > 0)
    if not len(rejected):
        return [Interval(-math.inf, math.inf)]
    # If the rejected values are not all together, only the run round the strongest rejection is left out.
    kept, strongest = np.flatnonzero(found <= 0), found.argmax()
    before = np.array([kept[kept < strongest][-1], kept[kept > strongest][0] - 1])
    ends = find_root(lambda at: excess(at) * [-1, 1], angles[before], angles[before + 1])
    start, end = (centre + unit * np.tan(ends)).tolist()
    if ends[0] < math.pi / 2 < ends[1]:
        return [Interval(end, start)]
    return [Interval(-math.inf, start), Interval(end, math.inf)]


def _excess(fit: Estimates, covariance: Covariance, pair: Linear, tail: float, angles: Floats) -> Floats:
    """Positive where the test rejects r = centre + unit·tan(angle)."""
    tested = pair.combine(np.column_stack([np.cos(angles), -np.sin(angles)]))
    std_error, df = errors_of(fit, tested, covariance)
    excess: Floats = np.abs(tested.estimate) - std_error * t_critical(tail, df)
    return excess
