"""Exact multipliers of s: for tolerance intervals, and for a band over part of a line."""

from functools import lru_cache

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.log_f import special
from lminfer.distributions.numerical import evaluate_smooth, find_root, gauss_rule, in_blocks
from lminfer.distributions.t_and_f import Values, f_critical, t_critical

# The factor grows as 1 + h/2, so a smaller h changes nothing that matters.
_LEAST_H = 1e-12
# Panel edges for each of three things that can change quickly: the density of the fit's error z, the
# half-width needed at an offset of z√h, and the chance that s falls short of it.
_Z_EDGES = np.array([0, 1, 2, 3, 4.5, 6, 9])
_OFFSET_EDGES = np.array([0.1, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6])
_S_EDGES = np.array([-7, -5, -3, -1.5, 0, 1.5, 3, 5, 7])


def tolerance_factor(h: Values, df: float, *, content: float, level: float) -> Floats:
    """The k for which fit ± k·s holds `content` of the population, with confidence `level`.

    h is the variance of the fitted mean over that of a new case. `df` is finite.
    """
    h = np.asarray(h, dtype=np.float64)
    factor = np.full(h.shape, np.nan)
    if df > 0 and 0 < content < 1 and 0 < level < 1:
        finite = np.isfinite(h) & (h >= 0)
        log_h = np.log(np.maximum(h[finite], _LEAST_H))
        log_k = evaluate_smooth(lambda x: _log_factors(tuple(x), df, content, level), log_h, width=1)
        factor[finite] = np.exp(log_k)
        factor[h == np.inf] = np.inf
    return factor[()]


@lru_cache(maxsize=32)
def _log_factors(log_h: tuple[float, ...], df: float, content: float, level: float) -> Floats:
    """Remembered, since one batch of rows after another is interpolated between the same points."""
    return in_blocks(_Tolerance(df, content, level).log_factor, np.array(log_h), size=256)


def one_sided_tolerance_factor(h: Floats, df: float, *, content: float, level: float) -> Floats:
    """As `tolerance_factor`, for one limit: a quantile of the noncentral t."""

    def factor_at(log_h: Floats) -> Floats:
        unscaled_error = np.exp(log_h / 2)
        factors: Floats = unscaled_error * special().nctdtrit(
            df, special().ndtri(content) / unscaled_error, level
        )
        return factors

    factor, finite = np.where(h == np.inf, np.inf, np.nan), np.isfinite(h) & (df > 0)
    # The quantile slows as h falls, and by this h the factor has settled.
    factor[finite] = evaluate_smooth(factor_at, np.log(np.maximum(h[finite], 1e-8)), width=1)
    return factor


class _Tolerance:
    """The intervals that hold `content` of a standard normal, indexed by their upper end.

    That index gives each interval's centre and half-width in closed form, so no node needs an equation.
    """

    def __init__(self, df: float, content: float, level: float) -> None:
        self.df, self.outside, self.alpha = df, 1 - content, 1 - level
        self.least = -special().ndtri(self.outside / 2)
        beyond = np.concatenate([[0], np.geomspace(1e-8, 1e3, 4000), [1e160]])
        self.uppers = self.least + beyond
        lowers = self.lower(self.uppers)
        self.centres, self.half_widths = (self.uppers + lowers) / 2, (self.uppers - lowers) / 2

    def lower(self, upper: Floats) -> Floats:
        lower: Floats = special().ndtri(self.outside - special().ndtr(-upper))
        return lower

    def log_factor(self, log_h: Floats) -> Floats:
        unscaled_error = np.exp(log_h / 2)
        low = np.full_like(unscaled_error, np.log(self.least / self._s_below(self.alpha)))
        high = np.log(
            (self.least - special().ndtri(self.alpha / 4) * unscaled_error) / self._s_below(self.alpha / 2)
        )
        score = special().ndtri(self.alpha)
        return find_root(lambda x: special().ndtri(self._miss(np.exp(x), unscaled_error)) - score, low, high)

    def _s_below(self, chance: Values) -> Floats:
        s: Floats = np.sqrt(2 * special().gammaincinv(self.df / 2, chance) / self.df)
        return s

    def _miss(self, k: Floats, unscaled_error: Floats) -> Floats:
        """The chance that fit ± k·s holds too little, when the fit's standard error is `unscaled_error`."""
        k, unscaled_error = k[:, None], unscaled_error[:, None]
        offsets = np.hstack(
            [unscaled_error * _Z_EDGES, np.minimum(_OFFSET_EDGES, unscaled_error * _Z_EDGES[-1])]
        )
        by_offset = np.interp(offsets, self.centres, self.uppers)
        by_width = np.interp(k * self._s_below(special().ndtr(_S_EDGES)), self.half_widths, self.uppers)
        edges = np.hstack([by_offset, np.minimum(by_width, by_offset.max(axis=1, keepdims=True))])
        upper, weights = gauss_rule(np.sort(edges))
        lower = self.lower(upper)
        z = (upper + lower) / (2 * unscaled_error)
        weights *= np.exp(-z * z / 2) * (1 + np.exp((lower**2 - upper**2) / 2))
        short = special().chdtr(self.df, self.df * np.square((upper - lower) / (2 * k)))
        miss: Floats = (weights * short).sum(axis=1) / weights.sum(axis=1)
        return np.clip(miss, 1e-300, 1 - 1e-16)


def band_multiplier(angle: float, df: float, *, level: float) -> float:
    """The c for which fit ± c·SE covers a line over a whole range, with confidence `level`.

    `angle`, from 0 to π, is the arc cosine of the correlation between the fits at the range's ends.
    The whitened error points in a uniform direction. Within the angle its whole length counts, and
    outside only its part along the nearer end (Wynn and Bloomfield, 1971; Uusipaikka, 1983).
    """
    if not (0 <= angle <= np.pi and df > 0 and 0 < level < 1):
        return np.nan
    alpha, df = 1 - level, min(df, 1e30)
    # The direction's distance from the nearer end has secant cosh(y).
    last = np.arcsinh(1 / np.tan(max(angle, 1e-16) / 2))
    y, weights = gauss_rule(np.minimum(np.concatenate([[0], np.geomspace(0.05, 40, 30)]), last))
    secants = np.append(np.cosh(y), 1)
    shares = np.append(2 * weights, angle) / (np.pi * secants)

    def excess(log_c: Floats) -> Floats:
        longer = np.exp(-df / 2 * np.log1p(np.square(np.exp(log_c) * secants) / df))
        log_ratio: Floats = np.log(longer @ shares / alpha)
        return log_ratio

    pointwise, whole_line = t_critical(alpha / 2, df), np.sqrt(2 * f_critical(alpha, 2, df))
    return float(np.exp(find_root(excess, np.log(pointwise), np.log(whole_line))))
