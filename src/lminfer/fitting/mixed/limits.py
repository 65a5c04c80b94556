"""Confidence limits for the standard deviations, from the profile of the REML criterion.

The usual χ² cut-off covers too seldom when a variance rests on few groups. So each limit has the cut-off that
would be exact for a lone mean square on as many degrees of freedom as the variance's stratum has.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.t_and_f import f_critical
from lminfer.fitting.mixed.criterion import Criterion, Problem
from lminfer.fitting.mixed.newton import Constraint, NoMinimum, NoResidual, deviance, minimum

_TOLERANCE = 1e-5  # Newton's last step then leaves 10 digits
_MOST_STEPS = 60


class Stratum(NamedTuple):
    """One variance: σ² times (constant + weights·parameters)."""

    weights: Floats
    constant: float
    df: float
    direction: Floats  # the least change of the parameters that adds 1 to that ratio
    ratio: float  # what the stratum's mean square estimates, with what lies below it
    at_zero: Callable[[], float]  # the least deviance with the variance at 0


def _deviance_without(point: Criterion, term: int, effect: Floats) -> float:
    problem = point.problem
    rest = np.linalg.svd(effect[None])[2][1:].T
    bases, matrices = list(problem.bases), problem.matrices(point.parameters)
    bases[term], matrices[term] = bases[term] @ rest, rest.T @ matrices[term] @ rest
    kept = [at for at, basis in enumerate(bases) if basis.size]
    reduced = Problem(problem.blocks, [bases[at] for at in kept], problem.df)
    start = Criterion(reduced, reduced.parameters([matrices[at] for at in kept]))
    return minimum(start, tolerance=_TOLERANCE).deviance


def effect_stratum(point: Criterion, term: int, effect: Floats) -> Stratum:
    """For an effect, given as a combination of its term's basis."""
    problem, column = point.problem, effect / (effect @ effect)
    weights, direction = np.zeros((2, len(point.parameters)))
    rows, columns = problem.triangles[term]
    weights[problem.spans[term]] = effect[rows] * effect[columns] * np.where(rows == columns, 1, 2)
    direction[problem.spans[term]] = column[rows] * column[columns]
    trace, information = float(direction @ point.traces), float(direction @ point.information @ direction)
    df = max(trace**2 / information, 1.0)
    return Stratum(weights, 0.0, df, direction, df / trace, lambda: _deviance_without(point, term, effect))


def residual_stratum(point: Criterion, df: float) -> Stratum:
    none = np.zeros(len(point.parameters))
    return Stratum(none, 1.0, max(df, 1.0), none, 1.0, lambda: math.inf)


def _start(near: Criterion, stratum: Stratum, variance: float) -> Criterion:
    """From a nearby point, with the ratio moved to give the variance at that point's σ."""
    problem, parameters = near.problem, near.parameters
    if stratum.constant:
        return near
    wanted, ratio = variance * problem.df / math.exp(near.log_squares), stratum.weights @ parameters
    if wanted > ratio:
        return Criterion(problem, parameters + (wanted - ratio) * stratum.direction)
    matrices = problem.matrices(parameters)
    owns = [stratum.weights[span].any() for span in problem.spans]
    shrunk = [matrix * (wanted / ratio if own else 1.0) for matrix, own in zip(matrices, owns, strict=True)]
    return Criterion(problem, problem.parameters(shrunk))


def _limit(best: Criterion, stratum: Stratum, tail: float) -> float:
    """The variance that the estimate is above with chance `tail`, by Newton's method on the signed root."""
    df, unit = best.problem.df, math.exp(best.log_squares) / best.problem.df
    quantile = float(f_critical(tail, stratum.df, math.inf))
    wanted = math.sqrt(stratum.df * (quantile - 1 - math.log(quantile)))
    estimate, upper = unit * (stratum.constant + float(stratum.weights @ best.parameters)), quantile < 1
    if not upper and (estimate <= 0 or stratum.at_zero() - best.deviance <= wanted**2):
        return 0.0
    # The root is nearly linear in the log of the stratum's whole variance.
    below = max(unit * stratum.ratio - estimate, 0.0)
    inside, outside = estimate, math.inf if upper else 0.0
    variance, near = (estimate + below) / quantile - below, best
    for _ in range(_MOST_STEPS):
        if not min(inside, outside) < variance < max(inside, outside):
            variance = (inside + outside) / 2 if outside < math.inf else 4 * (inside + below)
        constraint = Constraint(stratum.weights, stratum.constant, math.log(variance))
        try:
            near = minimum(_start(near, stratum, variance), constraint, _TOLERANCE)
        except NoResidual:  # the profile is still below the cut-off where σ is next to nothing
            return math.inf if upper else 0.0
        root = math.sqrt(max(deviance(near, constraint) - best.deviance, 1e-30))
        inside, outside = (variance, outside) if root < wanted else (inside, variance)
        slope = -df * math.expm1(constraint.excess(near)) / (2 * root) * (variance + below) / variance
        step = min(max((wanted - root) / slope, -3.0), 3.0) if slope else math.nan
        following = (variance + below) * math.exp(step) - below
        if abs(following - variance) < 1e-4 * variance:
            return following
        if abs(inside - outside) < 1e-7 * variance:
            return variance
        variance = following
    raise NoMinimum


def variance_limits(best: Criterion, stratum: Stratum, level: float) -> tuple[float, float]:
    """In the units of least squares' residual sum of squares. NaN where the profile cannot be followed."""
    found = []
    for tail in ((1 - level) / 2, (1 + level) / 2):
        try:
            found.append(_limit(best, stratum, tail))
        except NoMinimum:
            found.append(math.nan)
    return found[0], found[1]
