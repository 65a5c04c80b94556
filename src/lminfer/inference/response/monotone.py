"""Inverting a function that is monotone over the data, on as wide a stretch as it stays so."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.numerical import Function, find_root

_POINTS = 257
# How far beyond the data it is followed, in units of their range.
_OUTWARD = np.geomspace(1e-3, 1e15, 300)
_ZOOMS, _ZOOM_POINTS = 13, 33


class Branch(NamedTuple):
    """A strictly monotone stretch. Its `ends` are the edges of the function's domain, or else infinite."""

    function: Function
    x: Floats  # in rising order
    values: Floats
    ends: tuple[float, float]

    @property
    def increasing(self) -> bool:
        return bool(self.values[-1] > self.values[0])

    def solve(self, targets: Floats) -> Floats:
        """A target beyond the function's reach gives the nearer end."""
        sign = 1.0 if self.increasing else -1.0
        places = np.searchsorted(sign * self.values, sign * targets)
        found = np.select([np.isnan(targets), places == 0], [np.nan, self.ends[0]], self.ends[1])
        within = (places > 0) & (places < len(self.x))
        before, after, wanted = self.x[places[within] - 1], self.x[places[within]], targets[within]
        found[within] = find_root(
            lambda x: sign * (wanted - self.function(x)), before, after, scale=after - before
        )
        return found


def points_over(low: float, high: float) -> Floats:
    """Points from end to end, with more of them near zero, where a logarithm or a root bends."""
    even = np.linspace(low, high, _POINTS)
    return np.union1d(even, np.geomspace(low, high, _POINTS - 1)) if high > 10 * low > 0 else even


def is_monotone(values: Floats) -> bool:
    with np.errstate(invalid="ignore"):
        steps = np.diff(values)
    return bool(np.isfinite(values).all() and ((steps > 0).all() or (steps < 0).all()))


def _followed(function: Function, points: Floats, rise: float) -> tuple[Floats, Floats, float]:
    """The points at which it goes on as `rise` says, their values, and the end that they come to."""
    kept, end = [np.zeros((2, 0))], math.copysign(math.inf, points[1] - points[0])
    open_end = end
    for _ in range(_ZOOMS):
        values = function(points)
        with np.errstate(invalid="ignore"):
            onward = np.isfinite(values[1:]) & (np.diff(values) * rise > 0)
        if onward.all():
            kept.append(np.array([points[1:], values[1:]]))
            break
        last = int(onward.argmin())
        kept.append(np.array([points[1:last], values[1:last]]))  # the last may be past a turn
        edge = 0.0 if points[last] * points[last + 1] <= 0 else points[last]
        end = open_end if abs(values[last + 1] - values[last]) < abs(rise) else edge
        points = np.linspace(points[max(last - 1, 0)], points[last + 1], _ZOOM_POINTS)
    x, values = np.hstack(kept)
    return x, values, end


def branch_over(function: Function, low: float, high: float) -> Branch | None:
    """None unless it is monotone from `low` to `high`. It must be NaN or infinite where it is undefined."""
    x = points_over(low, high)
    if not is_monotone(values := function(x)):
        return None
    rise, reach = values[-1] - values[0], np.append(0.0, _OUTWARD) * (high - low)
    left, right = _followed(function, low - reach, -rise), _followed(function, high + reach, rise)
    return Branch(
        function,
        np.concatenate([left[0][::-1], x, right[0]]),
        np.concatenate([left[1][::-1], values, right[1]]),
        (left[2], right[2]),
    )
