"""The t and F distributions: tails, critical values, densities and power.

Arguments broadcast, and scalars give a NumPy scalar. Degrees of freedom may be fractional, and infinite
for the normal and chi-square limits. NaN, or degrees of freedom that are not positive, give NaN quietly.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias, cast

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions import log_f
from lminfer.distributions.log_f import special
from lminfer.distributions.numerical import Interpolant, find_root

Values: TypeAlias = float | Floats

_SCALAR = (float, int)
_TABLE_PAYS_FROM = 10_000


def t_two_sided(t: Values, df: Values) -> Floats:
    """P(|T| > |t|)."""
    if not (isinstance(df, _SCALAR) and df >= 3):
        return _elementwise(_t_two_sided, t, df)
    if isinstance(t, np.ndarray) and t.size >= _TABLE_PAYS_FROM:
        return _t_two_sided_by_table(t, df)
    tail: Floats = special().stdtr(df, np.copysign(t, -1.0))
    return tail + tail


def t_tail(t: Values, df: Values) -> Floats:
    """P(T > t)."""
    half = t_two_sided(t, df) / 2
    return np.where(np.less(t, 0), 1 - half, half)[()]


def t_critical(alpha: Values, df: Values) -> Floats:
    """The t with P(T > t) = alpha."""
    if (
        isinstance(df, np.ndarray)
        and df.size >= _TABLE_PAYS_FROM
        and isinstance(alpha, _SCALAR)
        and 1e-12 < alpha < 1
    ):
        return _t_critical_by_table(alpha, df)
    return _critical(_t_critical, alpha, df)


def t_density(t: Values, df: Values) -> Floats:
    """The density of T."""
    return _elementwise(_t_density, t, df)


def f_tail(f: Values, df_num: Values, df_den: Values) -> Floats:
    """P(F > f). With infinite df_den, F is chi-square over df_num."""
    if isinstance(f, _SCALAR) and isinstance(df_num, _SCALAR) and isinstance(df_den, _SCALAR):
        f, total = float(f), float(df_num + df_den)
        if 0 <= f < 1e200 and df_num > 0 and df_den > 0:
            tail = log_f.plain_tail(f, df_num, df_den)
            if tail > log_f.TRUSTED_TAIL:
                return tail
            # Chernoff's bound spares strong fits the slow route to zero.
            if df_num * math.log(f) - total * math.log1p(df_num * (f - 1) / total) < -1500:
                return cast(Floats, np.float64(0))
    return _elementwise(_f_tail, f, df_num, df_den)


def f_critical(alpha: Values, df_num: Values, df_den: Values) -> Floats:
    """The f with P(F > f) = alpha."""
    return _critical(_f_critical, alpha, df_num, df_den)


def f_density(f: Values, df_num: Values, df_den: Values) -> Floats:
    """The density of F."""
    return _elementwise(_f_density, f, df_num, df_den)


def f_power(noncentrality: Values, df_num: Values, df_den: Values, alpha: Values) -> Floats:
    """The chance that an F test of size alpha rejects."""
    return _elementwise(_f_power, noncentrality, df_num, df_den, alpha)


def f_noncentrality(f: Values, df_num: Values, df_den: Values, tail: Values) -> Floats:
    """The noncentrality at which F passes `f` with chance `tail`; 0 if a central F does so more often."""
    return _elementwise(_f_noncentrality, f, df_num, df_den, tail)


def _elementwise(function: Callable[..., Floats], *arguments: Values) -> Floats:
    """Call a function of 1-d arrays whose second argument is degrees of freedom."""
    arrays = np.broadcast_arrays(*(np.asarray(argument, dtype=np.float64) for argument in arguments))
    first, df, *others = (array.ravel() for array in arrays)
    with np.errstate(all="ignore"):
        return function(first, _positive(df), *others).reshape(arrays[0].shape)[()]


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def _critical(function: Callable[..., Floats], *arguments: Values) -> Floats:
    """Quantiles are slow and repeat, so find each once."""
    varying = [i for i, argument in enumerate(arguments) if not isinstance(argument, _SCALAR)]
    if not varying:
        return _remembered(function, *arguments)
    if len(varying) > 1:
        return _elementwise(function, *arguments)
    [i] = varying
    distinct, position = np.unique(arguments[i], return_inverse=True)
    return _elementwise(function, *arguments[:i], distinct, *arguments[i + 1 :])[position]


_remembered: Callable[..., Floats] = lru_cache(maxsize=1024)(_elementwise)


def _t_two_sided(t: Floats, df: Floats) -> Floats:
    size = np.abs(t)
    # At one degree of freedom, scipy loses digits near t = 0.
    tail = np.where(df == 1, np.arctan2(1, size) / (np.pi / 2), 2 * special().stdtr(df, -size))
    huge = size > 1e150  # scipy squares t
    if huge.any():
        tail[huge] = np.exp(log_f.log_tail(2 * np.log(size[huge]), np.ones(huge.sum()), df[huge]))
    return tail


def _t_two_sided_by_table(t: Floats, df: float) -> Floats:
    """With z² = df log(1 + t²/df), the tail is exp(−z²/2) times a gentle function of z: interpolate that."""
    df, last_z = min(df, 1e30), 37.0
    with np.errstate(over="ignore"):
        z_squared = df * np.log1p(np.square(t, dtype=np.float64) / df)
    z = np.fmin(np.sqrt(z_squared), last_z)

    def gentle(z: Floats) -> Floats:
        scaled: Floats = 2 * special().stdtr(df, -np.sqrt(df * np.expm1(z * z / df))) * np.exp(z * z / 2)
        return scaled

    tail = Interpolant(gentle, 0.0, z.max(), width=1 / 32, terms=6)(z)
    tail *= np.exp(z_squared / -2)
    beyond = (z_squared > last_z**2) & (tail > 0)
    tail[beyond] = 2 * special().stdtr(df, -np.abs(t[beyond], dtype=np.float64))
    return np.minimum(tail, 1, out=tail)


def _t_critical(alpha: Floats, df: Floats) -> Floats:
    t: Floats = 0 - special().stdtrit(df, alpha)
    far = (alpha > 0) & (alpha < 1e-50)  # where scipy's answer can be far off
    if far.any():
        ones, guess = np.ones(far.sum()), 2 * np.log(t[far])
        t[far] = np.exp(log_f.upper_quantile(2 * alpha[far], ones, df[far], guess=guess) / 2)
    return np.where(((alpha == 0) | (alpha == 1)) & (df > 0), (0.5 - alpha) * np.inf, t)


def _t_critical_by_table(alpha: float, df: Floats) -> Floats:
    """For a df a row. Unless df is small, the quantile is a gentle function of its reciprocal."""
    few = ~(df >= 8)
    reciprocal = 1 / np.where(few, np.inf, df)
    with np.errstate(divide="ignore"):
        table = Interpolant(lambda x: t_critical(alpha, 1 / x), 0.0, reciprocal.max(), width=1 / 512, terms=8)
    critical = table(reciprocal)
    critical[few] = _critical(_t_critical, alpha, df[few])
    return critical


def _t_density(t: Floats, df: Floats) -> Floats:
    log_size = np.log(np.clip(np.abs(t), 1e-10, None))
    density: Floats = np.exp(log_f.log_density(2 * log_size, 1.0, df) - log_size)
    return density


def _f_tail(f: Floats, df_num: Floats, df_den: Floats) -> Floats:
    return np.exp(log_f.log_tail(np.log(np.maximum(f, 0)), df_num, _positive(df_den)))


def _f_critical(alpha: Floats, df_num: Floats, df_den: Floats) -> Floats:
    df_den = _positive(df_den)
    chi_square = special().chdtri(df_num, alpha) / df_num
    f: Floats = np.where(
        df_den > 1e15, chi_square, 1 / special().fdtri(np.minimum(df_den, 1e15), df_num, alpha)
    )
    upper = (alpha > 0) & (alpha < 0.9)
    guess = np.log(f[upper])
    f[upper] = np.exp(log_f.upper_quantile(alpha[upper], df_num[upper], df_den[upper], guess=guess))
    return f


def _f_density(f: Floats, df_num: Floats, df_den: Floats) -> Floats:
    log_size = np.log(np.maximum(f, 0))
    density = np.exp(log_f.log_density(log_size, df_num, _positive(df_den)) - log_size)
    at_edge = np.where(f == 0, np.power(0.0, df_num / 2 - 1), 0)
    return np.where((f <= 0) & (df_num > 0) & (df_den > 0), at_edge, density)


def _f_power(noncentrality: Floats, df_num: Floats, df_den: Floats, alpha: Floats) -> Floats:
    return _noncentral_tail(noncentrality, df_num, df_den, _f_critical(alpha, df_num, df_den), alpha)


def _f_noncentrality(f: Floats, df_num: Floats, df_den: Floats, tail: Floats) -> Floats:
    central, score = _f_tail(f, df_num, df_den), special().ndtri
    largest = np.square(np.sqrt(f * df_num) * (1 + 10 / np.sqrt(df_den)) + 10)

    def shortfall(share: Floats) -> Floats:
        chance = _noncentral_tail(share**2 * largest, df_num, df_den, f, central)
        scores: Floats = score(tail) - score(np.clip(chance, 1e-15, 1 - 1e-15))
        return scores

    noncentrality: Floats = find_root(shortfall, np.zeros_like(f), np.ones_like(f)) ** 2 * largest
    return noncentrality


def _noncentral_tail(
    noncentrality: Floats, df_num: Floats, df_den: Floats, critical: Floats, alpha: Floats
) -> Floats:
    """A Poisson mixture of central tails: all terms are positive, where scipy's ncfdtr gives NaN.

    `alpha` is the central tail at `critical`.
    """
    mean = np.minimum(noncentrality, 1e24) / 2
    deviation = np.sqrt(mean)
    # The terms are smooth on the scale of the spread, so a wide sum can skip most of them.
    stride = np.maximum(np.floor(deviation / 3), 1)
    counts = np.floor(np.maximum(mean - 10 * deviation, 0)) + stride * np.arange(192)[:, None]
    log_weights = log_f.log_density(np.log(mean / counts), 2 * counts, np.inf) - np.log(counts)
    weights = np.exp(np.where(counts == 0, -mean, log_weights))
    raised = df_num + 2 * counts
    tails = np.zeros_like(weights)
    needed = weights * stride > 1e-20 * alpha
    terms = np.broadcast_arrays(critical * df_num / raised, raised, df_den)
    tails[needed] = _f_tail(*(term[needed] for term in terms))
    power = np.maximum((weights * tails).sum(axis=0) / weights.sum(axis=0), alpha)
    power = np.where(noncentrality == 0, alpha, np.where(noncentrality == np.inf, 1.0, power))
    return np.where(np.isnan(critical), np.nan, power)
