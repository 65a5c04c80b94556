"""Draws from normal distributions, singular ones too."""

import math
import numbers
from typing import TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from lminfer.arrays import Floats
from lminfer.choices import Drawn
from lminfer.data.opening import Data
from lminfer.errors import Error, counted, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import read_span
from lminfer.formula.hypotheses import finite_numbers
from lminfer.memory import check_memory, slices
from lminfer.numerics.solution import Q_COORDS
from lminfer.options import check_choice, check_count
from lminfer.text.catalogue import geometry

Seed: TypeAlias = "int | np.random.Generator | None"

# On the scale of correlations, how much asymmetry or negative variance passes for rounding.
_ROUNDING = 1e-8


def generator(seed: Seed) -> "np.random.Generator":
    whole = isinstance(seed, numbers.Integral) and int(seed) >= 0
    if whole or seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    raise Error(geometry.bad_seed(quoted(seed)))


def _checked_size(size: object, width: int) -> int:
    size = check_count(size, "size")
    check_memory(
        size * width, f"{counted(size, 'draw')} of {counted(width, 'value')}", "Draw fewer at a time."
    )
    return size


def _blocks(draws: Floats) -> list[Floats]:
    """Views of a few rows each, so that the working arrays stay small beside the result."""
    return [draws[some] for some in slices(*draws.shape)]


def _from_root(mean: Floats, root: Floats, size: int, random: "np.random.Generator") -> Floats:
    draws = np.empty((size, len(mean)))
    for block in _blocks(draws):
        block[:] = mean + random.standard_normal((len(block), root.shape[1])) @ root.T
    return draws


def draw(
    fit: Estimates, what: Drawn = "coefficients", *, size: int = 1, seed: Seed = None, data: Data = None
) -> Floats:
    """Draws from the fitted normal distribution, a row each, with b and s in place of β and σ.

    "coefficients" is N(b, V); "response" N(Xb, s²I); "fitted" N(Xb, s²H); and "residuals" N(0, s²(I − H)).
    The last three have a column for each row used, repeated by its frequency, and allow for weights.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight + hp", "examples/cars.csv").draw("coefficients", size=1000, seed=1).shape
    (1000, 3)
    """
    what = check_choice(what, "what", get_args(Drawn))
    size = _checked_size(size, len(fit.names) if what == "coefficients" else fit.n)
    random, solution, covariance = generator(seed), fit.solution, fit.covariance
    if math.isnan(fit.sigma):
        raise Error(geometry.no_sigma())
    if what == "coefficients":
        root = covariance.root(fit, solution.coefficient_forms[0, :, Q_COORDS:])
        return _from_root(solution.estimates, root, size, random)
    fit.require("draw")
    if what != "fitted" and covariance.robust:
        raise Error(geometry.no_robust_law(covariance.name, what))
    span = read_span(fit, data)
    mean = 0.0 if what == "residuals" else span.fitted
    # A robust covariance may be undefined for some coefficients alone, but these draws mix them all.
    root = covariance.joint_root(fit, np.eye(fit.rank))
    if not np.isfinite(root).all():
        raise Error(geometry.undefined_errors(covariance.name))
    draws = np.empty((size, fit.n))
    for block in _blocks(draws):
        if what == "fitted":
            block[:] = span.vectors(_from_root(np.zeros(fit.rank), root, len(block), random))
        else:
            random.standard_normal(out=block)
            block *= fit.sigma
            if what == "residuals":
                block -= span.vectors(span.coordinates(block))
        block /= span.root_weight
        block += mean
    return draws


def draw_normal(mean: ArrayLike, cov: ArrayLike, *, size: int = 1, seed: Seed = None) -> Floats:
    """Draws from N(mean, cov), a row each, as mean + Aᵀz with AᵀA = cov.

    The covariance may be singular, and its variances of any sizes. `mean` may be one number for all.

    >>> import lminfer as lm
    >>> draws = lm.draw_normal([0, 10], [[1, 1], [1, 1]], size=3, seed=1)
    >>> (draws[:, 1] - draws[:, 0]).round(12)
    array([10., 10., 10.])
    """
    centre, matrix = finite_numbers(mean, "mean"), finite_numbers(cov, "cov")
    if matrix.size == 1:
        matrix = matrix.reshape(1, 1)
    if matrix.ndim != 2 or not 0 < len(matrix) == matrix.shape[1]:
        raise Error(geometry.not_square(matrix.shape))
    if centre.shape not in ((), (len(matrix),)):
        raise Error(geometry.mean_shape(len(matrix), centre.shape))
    size, random = _checked_size(size, len(matrix)), generator(seed)
    return _from_root(np.broadcast_to(centre, len(matrix)), _root(matrix), size, random)


def _root(cov: Floats) -> Floats:
    """A with A·Aᵀ = cov. It works on correlations, so that small variances keep their digits."""
    variances = np.diagonal(cov)
    if variances.min() < 0:
        i = int(variances.argmin())
        raise Error(geometry.negative_variance(i, variances[i]))
    deviations = np.sqrt(variances)
    with np.errstate(all="ignore"):
        correlations = np.where(cov == 0, 0.0, cov / deviations / deviations[:, None])
        uneven = np.abs(correlations - correlations.T) > _ROUNDING
    if uneven.any():
        i, j = np.argwhere(uneven)[0]
        raise Error(geometry.asymmetric(i, j, cov[i, j], cov[j, i]))
    if (beyond := np.abs(correlations) > 1 + _ROUNDING).any():
        i, j = np.argwhere(beyond)[0]
        raise Error(geometry.correlation_beyond_one(i, j, correlations[i, j]))
    values, vectors = np.linalg.eigh(correlations)
    if values[0] < -_ROUNDING * values[-1]:
        raise Error(geometry.negative_eigenvalue(values[0]))
    # A root would turn rounding of 1e-16 into draws that leave their subspace by 1e-8.
    values[values < max(4 * len(values) * np.finfo(float).eps * values[-1], -2 * values[0])] = 0.0
    # The symmetric root is unique, so a seed gives the same draws whatever signs LAPACK picks.
    root: Floats = deviations[:, None] * ((vectors * np.sqrt(values)) @ vectors.T)
    return root
