"""Log F, on the log scale: right where plain tails and densities overflow or underflow."""

from functools import cache
from typing import Any

import numpy as np

from lminfer.arrays import Floats

# Below this, scipy's incomplete beta function can lose every digit.
TRUSTED_TAIL = 1e-200
# Beyond this many degrees of freedom, no double tells F from its chi-square limit.
_ENDLESS = 1e30


@cache
def special() -> Any:
    """scipy.special, which is slow to import."""
    import scipy.special

    return scipy.special


def plain_tail(f: Floats | float, df_num: Floats | float, df_den: Floats | float) -> Floats:
    """P(F > f), good down to TRUSTED_TAIL."""
    # With whole shape parameters scipy sums a binomial series, which loses 8 digits by df_den = 1e9.
    off_whole = np.nextafter(np.minimum(df_den, _ENDLESS), np.inf)
    tail: Floats = special().fdtrc(df_num, off_whole, f)
    return tail


def log_density(log_f: Floats, df_num: Floats | float, df_den: Floats | float) -> Floats:
    """The log density of log F, with no cancellation between huge log gamma values."""
    df_den = np.minimum(df_den, _ENDLESS)
    small, large = np.minimum(df_num, df_den) / 2, np.maximum(df_num, df_den) / 2
    total = small + large
    u = np.where(df_num <= df_den, log_f, -log_f)
    log_mean = np.log1p(small / total * np.expm1(np.minimum(u, 700))) + np.maximum(u - 700, 0)
    constant = np.log(small * large / (2 * np.pi * total)) / 2
    constant += _stirling_error(total) - _stirling_error(small) - _stirling_error(large)
    return np.where(np.isinf(u) & ~np.isnan(constant), -np.inf, small * u - total * log_mean + constant)


def log_tail(log_f: Floats, df_num: Floats, df_den: Floats) -> Floats:
    """log P(log F > log_f), for 1-d arrays of one length."""
    result = np.log(plain_tail(np.exp(log_f), df_num, df_den))
    far = ((result < np.log(TRUSTED_TAIL)) | (log_f > 600)) & np.isfinite(log_f)
    if far.any():
        result[far] = _far_log_tail(log_f[far], df_num[far], np.minimum(df_den[far], _ENDLESS))
    return result


def upper_quantile(alpha: Floats, df_num: Floats, df_den: Floats, *, guess: Floats) -> Floats:
    """The log of F's upper quantile, by Newton's method, which converges because the log tail is concave."""
    log_f = np.where(np.isfinite(guess), guess, np.log(2 - 4 * np.log(alpha) / df_num))
    for _ in range(100):
        tail = log_tail(log_f, df_num, df_den)
        step = (tail - np.log(alpha)) * np.exp(tail - log_density(log_f, df_num, df_den))
        log_f = log_f + step
        if not (np.abs(step) > 1e-10).any():
            break
    return log_f


def _far_log_tail(log_f: Floats, df_num: Floats, df_den: Floats) -> Floats:
    """Gauss's continued fraction for the incomplete beta function, which is quick far in the tail."""
    a, b = df_den / 2, df_num / 2
    odds = a / b * np.exp(-log_f)
    fraction = np.ones_like(odds)
    for m in range(12, -1, -1):
        fraction = 1 + odds * (m + 1) * (a + b + m) / ((a + 2 * m + 1) * (a + 2 * m + 2)) / fraction
        fraction = 1 - odds * (a + m) * (b - 1 - m) / ((a + 2 * m) * (a + 2 * m + 1)) / fraction
    result: Floats = log_density(log_f, df_num, df_den) + np.log((1 + odds) / (a * fraction))
    return result


def _stirling_error(x: Floats) -> Floats:
    """log gamma(x) less Stirling's formula."""
    r = 1 / (x * x)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / x
    direct = special().gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return np.where(x > 15, series, direct)
