"""The largest of a family of correlated t statistics: Tukey's, Dunnett's and any other.

The largest t is the largest of the normal numerators over one estimate of σ, so its tail is the normal
family's tail, averaged over that estimate.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions import common_factor, log_f, max_normal
from lminfer.distributions.numerical import Function, evaluate_smooth, find_root, in_blocks
from lminfer.distributions.t_and_f import Values, t_critical, t_tail, t_two_sided

# The normal limit holds to nine digits from here on, and the quadrature would lose more than it gains.
_MOST_DF = 1e14


@dataclass(frozen=True)
class MaxT:
    """The null distribution of max |t|, or of max t, over a family. It gives the same answer each time."""

    size: int
    two_sided: bool
    # log(family's tail / one row's tail) for known σ; None when the family amounts to one row.
    log_inflation: Function | None

    @staticmethod
    def of(root: Floats, *, two_sided: bool = True) -> "MaxT":
        """The family whose estimates have covariance root @ root.T. Rows of zeros or NaN are left out."""
        largest = np.abs(root).max(axis=1, initial=0)
        usable = np.isfinite(largest) & (largest > 0)
        unit = (root if usable.all() else root[usable]) / largest[usable, None]
        unit /= np.sqrt(np.einsum("ij,ij->i", unit, unit))[:, None]
        large = common_factor.FEWEST_ROWS <= len(unit) <= unit.shape[1]
        if large and (loadings := common_factor.fitted_loadings(unit)) is not None:
            return MaxT(len(unit), two_sided, max_normal.by_common_factor(loadings, two_sided))
        rows = max_normal.canonical_root(unit)
        if two_sided and (means := max_normal.count_balanced_means(rows)):
            return MaxT.of_pairs(means)
        return MaxT(len(rows), two_sided, max_normal.log_inflation(rows, two_sided=two_sided))

    @staticmethod
    @lru_cache(maxsize=64)
    def of_pairs(means: int) -> "MaxT":
        """All differences of independent, equally precise means: the studentized range over √2."""
        inflation = max_normal.log_inflation_of_pairs(means) if means > 2 else None
        return MaxT(means * (means - 1) // 2, True, inflation)

    def tail(self, t: Values, df: Values) -> Floats:
        """The adjusted p-value of each t. With a df for each, each is judged as if all had its df."""
        single = t_two_sided(t, df) if self.two_sided else t_tail(t, df)
        if self.log_inflation is None:
            return single
        t, df = np.broadcast_arrays(np.abs(t) if self.two_sided else t, np.minimum(df, _MOST_DF))
        tail = np.array(single)
        inside = (single > 0) & (single < 1)
        tail[inside] = self._tail(t[inside], df[inside])
        return np.clip(tail, single, np.minimum(self.size * single, 1))

    def critical(self, alpha: float, df: Values) -> Floats:
        """The t whose adjusted p-value is alpha, for each df."""
        single = t_critical(alpha / (1 + self.two_sided), df)
        if self.log_inflation is None or not 0 < alpha < 1:
            return single
        critical, finite = np.array(single), np.isfinite(single)
        log_df = np.log(np.minimum(np.asarray(df)[finite], _MOST_DF))
        solved = evaluate_smooth(lambda x: self._asinh_critical(alpha, np.exp(x)), log_df, width=1)
        critical[finite] = np.sinh(solved)
        return critical[()]

    def _tail(self, t: Floats, df: Floats) -> Floats:
        if not len(t) or np.ptp(df) > 0:
            return np.exp(self._log_tail(t, df))
        order = np.argsort(t)
        log_tail = evaluate_smooth(
            lambda x: self._log_tail(np.sinh(x), np.full_like(x, df[0])), np.arcsinh(t[order]), width=1 / 16
        )
        tail = np.empty(len(t))
        tail[order] = np.exp(np.minimum.accumulate(log_tail))  # rounding must not reorder p-values
        return tail

    def _asinh_critical(self, alpha: float, df: Floats) -> Floats:
        one_side = alpha / (1 + self.two_sided)
        single, bonferroni = (np.arcsinh(t_critical(one_side / share, df)) for share in (1, self.size))
        return find_root(lambda x: self._log_tail(np.sinh(x), df) - np.log(alpha), single, bonferroni)

    def _log_tail(self, t: Floats, df: Floats) -> Floats:
        return in_blocks(self._average_over_scale, t, df, size=128)

    def _average_over_scale(self, t: Floats, df: Floats) -> Floats:
        """The trapezoid rule in log s², around the s that most often yields so large a t."""
        assert self.log_inflation is not None
        centre = -2 * np.log(np.hypot(1, np.maximum(t, 0) / np.sqrt(df)))
        depth = 2 * (25 + np.log(self.size)) / df
        reach = depth + np.sqrt(2 * depth)
        left, span = centre - reach, reach + np.log1p(reach)
        step = 0.7 / np.sqrt(df / 2 + (2 + np.log(self.size)) ** 2)
        steps = int(min(np.max(span / step), 10_000)) + 1
        log_variance = left[:, None] + span[:, None] * np.linspace(0, 1, steps + 1)
        x = t[:, None] * np.exp(log_variance / 2)
        terms = log_f.special().log_ndtr(-x) + self.log_inflation(x)
        terms += log_f.log_density(log_variance, df[:, None], np.inf)
        peak = terms.max(axis=1)
        total = np.exp(terms - peak[:, None]).sum(axis=1) * span / steps
        log_tail: Floats = peak + np.log((1 + self.two_sided) * total)
        return log_tail
