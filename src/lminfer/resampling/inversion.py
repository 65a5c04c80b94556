"""One quantity's t in every draw, as a function of the null; and the nulls that the draws keep."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.resampling.scheme import Refits

# Statistics this close are tied, and a tie counts as at least as extreme.
TIE = 1e-9
# The values of t at which the search for a limit starts. One that is kept past the last is infinite.
_GRID = np.array([0.0, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 6.0, 10.0, 30.0, 1e2, 1e3, 1e4, 1e6])
_SECTIONS, _ROUNDS = 16, 11


def least_as_extreme(observed: Floats | float) -> Floats:
    return np.asarray(observed - TIE * (1 + np.abs(observed)))


def as_extreme(drawn: Floats, observed: Floats | float) -> Bools:
    """A draw that has no statistic counts against rejection."""
    return ~(drawn < least_as_extreme(observed))


def most_rejected(alpha: float, draws: int) -> int:
    """The most draws as extreme as the observed one, itself among them, in a test that rejects."""
    return math.floor(alpha * draws * (1 + 1e-12))


def curve_terms(refits: Refits) -> Floats:
    """What `Curve.of` needs, from the refits of the two responses e and Q·Dᵀ."""
    return np.column_stack([refits.estimates, refits.covariances.reshape(-1, 4)[:, [0, 1, 3]]])


class Curve(NamedTuple):
    """If the observed statistic is t, a draw has (a + b·t) / √(c + d·t + e·t²)."""

    terms: Floats  # a to e, then the largest statistic in the rest of the family; a column a draw
    side: int  # 1 or −1 for a test against greater or less; 0 for two sides

    @classmethod
    def of(cls, terms: Floats, std_error: float, side: int) -> "Curve":
        """`std_error` is the observed one, over √SSE, of the quantity with a length of 1."""
        terms = np.vstack([terms.T, np.full(len(terms), -np.inf)])
        terms[:2] *= [[1 / std_error], [1.0]]
        terms[2:5] *= np.array([[1.0], [2 * std_error], [std_error**2]]) / terms[2, 0]
        return cls(terms, side)

    def towards(self, statistic: Floats) -> Floats:
        return statistic * self.side if self.side else np.abs(statistic)

    def own(self, t: Floats | float) -> Floats:
        a, b, c, d, e, _ = self.terms
        with np.errstate(all="ignore"):
            return self.towards((a + b * t) / np.sqrt(np.maximum(c + t * (d + t * e), 0.0)))

    def among(self, others: Floats) -> "Curve":
        return Curve(np.vstack([self.terms[:-1], others]), self.side)

    def drawn(self, t: Floats | float) -> Floats:
        largest: Floats = np.maximum(self.own(t), self.terms[-1])
        return largest

    def _extreme(self, values: Floats) -> Bools:
        """Values of t × draws."""
        return as_extreme(self.drawn(values[:, None]), self.towards(values)[:, None])

    def p_value(self, t: float) -> float:
        return max(int(self._extreme(np.array([t])).sum()), 1) / len(self.terms[0])

    def limit(self, sign: int, alpha: float, observed: float) -> float:
        """The farthest t, on one side of 0, whose null is kept. The p-value need not fall steadily."""
        most = most_rejected(alpha, self.terms.shape[1])
        if self.side == -sign or not most:
            return sign * math.inf
        grid = np.concatenate([-_GRID[:0:-1], _GRID]) if self.side else _GRID
        values, curve, settled = (
            sign * np.sort(np.append(grid, np.clip(sign * observed, grid[0], grid[-1]))),
            self,
            0,
        )
        for _ in range(_ROUNDS):
            extreme = curve._extreme(values)
            kept: Ints = np.flatnonzero(settled + np.count_nonzero(extreme, axis=1) > most)
            at = int(kept[-1]) if len(kept) else 0
            if at == len(values) - 1:
                return sign * math.inf
            # Only the draws that change between the two values are followed. Few do, so the search is cheap.
            settled += int(np.count_nonzero(extreme[at] & extreme[at + 1]))
            curve = Curve(curve.terms[:, extreme[at] != extreme[at + 1]], self.side)
            values = np.linspace(values[at], values[at + 1], _SECTIONS + 1)
        return float(values[0])
