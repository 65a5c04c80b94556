"""Confidence limits by test inversion: the nulls that a bootstrap or permutation test does not reject.

A null is named by its observed statistic, t = (estimate − null) / standard error. Each draw's statistic is a
known function of t (see `scheme.py`), so one set of draws tests every null.
"""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.resampling.scheme import DrawnFits

# Statistics this close are tied, and a tie counts as at least as extreme.
TIE = 1e-9
# The values of t at which the search for a limit starts. If the last is not rejected, the limit is infinite.
_GRID = np.array([0.0, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0, 30.0, 1e2, 1e3, 1e4, 1e6])
# Each round cuts the bracket round the limit into so many sections, and keeps one.
_SECTIONS, _ROUNDS = 16, 11


def least_as_extreme(observed: Floats | float) -> Floats:
    """The smallest statistic that ties with the observed one."""
    return np.asarray(observed - TIE * (1 + np.abs(observed)))


def as_extreme(drawn: Floats, observed: Floats | float) -> Bools:
    """A draw that has no statistic counts against rejection."""
    return ~(drawn < least_as_extreme(observed))


def most_rejected(alpha: float, draws: int) -> int:
    """The most draws as extreme as the observed one, itself among them, in a test that rejects."""
    return math.floor(alpha * draws * (1 + 1e-12))


def curve_terms(refits: DrawnFits) -> Floats:
    """For each draw: the estimates from the responses e and Q·Dᵀ, then their V₁₁, V₁₂ and V₂₂."""
    return np.column_stack([refits.estimates, refits.covariances.reshape(-1, 4)[:, [0, 1, 3]]])


class StatisticCurve(NamedTuple):
    """If the observed statistic is t, a draw's is (a + b·t) / √(c + d·t + e·t²). Draw 0 is the data."""

    terms: Floats  # a to e, then the largest statistic in the rest of the family; a column a draw
    side: int  # 1 or −1 for a test against greater or less; 0 for two sides

    @classmethod
    def of(cls, terms: Floats, std_error: float, side: int) -> "StatisticCurve":
        """From `curve_terms`. `std_error` is the observed one, divided by √SSE·‖Q coordinates‖."""
        terms = np.vstack([terms.T, np.full(len(terms), -np.inf)])
        terms[:2] *= [[1 / std_error], [1.0]]
        # Variances are known up to a factor, so they are taken relative to that of the data.
        terms[2:5] *= np.array([[1.0], [2 * std_error], [std_error**2]]) / terms[2, 0]
        return cls(terms, side)

    def oriented(self, statistic: Floats) -> Floats:
        """Larger is more extreme, whatever the alternative."""
        return statistic * self.side if self.side else np.abs(statistic)

    def single(self, t: Floats | float) -> Floats:
        """Each draw's oriented statistic for this quantity alone."""
        a, b, c, d, e, _ = self.terms
        with np.errstate(all="ignore"):
            return self.oriented((a + b * t) / np.sqrt(np.maximum(c + t * (d + t * e), 0.0)))

    def among(self, others: Floats) -> "StatisticCurve":
        """For a max-t test. `others` is each draw's largest statistic in the rest of the family."""
        return StatisticCurve(np.vstack([self.terms[:-1], others]), self.side)

    def drawn(self, t: Floats | float) -> Floats:
        """Each draw's largest statistic in the family."""
        largest: Floats = np.maximum(self.single(t), self.terms[-1])
        return largest

    def _extreme(self, values: Floats) -> Bools:
        """Whether each draw is at least as extreme as each t: values × draws."""
        return as_extreme(self.drawn(values[:, None]), self.oriented(values)[:, None])

    def p_value(self, t: float) -> float:
        return max(int(self._extreme(np.array([t])).sum()), 1) / len(self.terms[0])

    def limit(self, sign: int, alpha: float, observed: float) -> float:
        """The farthest t in the direction of `sign` that is not rejected. The p-value need not be monotone.

        A `sign` of 1 gives the lower limit. `observed` is the t of the null that the table tests.
        """
        most = most_rejected(alpha, self.terms.shape[1])
        if self.side == -sign or not most:
            return sign * math.inf
        grid = np.concatenate([-_GRID[:0:-1], _GRID]) if self.side else _GRID
        # With the tested null on the grid, it lies inside the interval whenever it is not rejected.
        tested = np.clip(sign * observed, grid[0], grid[-1])
        values = sign * np.sort(np.append(grid, tested))
        curve, settled = self, 0  # `settled` counts the draws that are extreme at both ends of the bracket
        for _ in range(_ROUNDS):
            extreme = curve._extreme(values)
            accepted: Ints = np.flatnonzero(settled + np.count_nonzero(extreme, axis=1) > most)
            at = int(accepted[-1]) if len(accepted) else 0
            if at == len(values) - 1:
                return sign * math.inf
            # Only the draws that change between the two values are followed. Few do, so the search is cheap.
            settled += int(np.count_nonzero(extreme[at] & extreme[at + 1]))
            curve = StatisticCurve(curve.terms[:, extreme[at] != extreme[at + 1]], self.side)
            values = np.linspace(values[at], values[at + 1], _SECTIONS + 1)
        return float(values[0])
