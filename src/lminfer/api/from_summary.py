"""A model from summary statistics: n, means, standard deviations and correlations."""

import math
from collections.abc import Mapping
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from lminfer.arrays import Floats
from lminfer.columns import tidy
from lminfer.errors import Error, quoted, suggestion
from lminfer.fitting.covariance import CLASSICAL
from lminfer.fitting.estimates import Estimates, solve_statistics
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.fitting.summaries import summary_moments
from lminfer.fitting.unknown_means import without_means
from lminfer.formula.request import Request
from lminfer.formula.schema import schema_of
from lminfer.formula.syntax import normalized, spelling
from lminfer.formula.terms import MOST_COEFFICIENTS
from lminfer.model import Model
from lminfer.options import as_number
from lminfer.text.catalogue import arguments, summary

# How far a computed correlation may be from the true one.
_SLACK = 1e-14


def from_summary(
    *,
    n: int,
    means: Mapping[str, float] | None = None,
    sds: Mapping[str, float],
    corr: ArrayLike | None = None,
    response: str,
) -> Model:
    """The regression of `response` on all the other variables, from summary statistics alone.

    `means` and `sds` map names to numbers; the standard deviations are the usual ones, with n − 1. `corr` is
    a number for two variables, and else a matrix in the order of `means`. For one predictor the slope is
    r·sd(y)/sd(x), and SSE = (n − 1)·sd(y)²·(1 − r²). Without `means` there is no intercept and no
    prediction, and the order is that of `sds`.

    >>> import lminfer as lm
    >>> means, sds = {"size": 126, "time": 0.04}, {"size": 35, "time": 0.01}
    >>> model = lm.from_summary(n=30, means=means, sds=sds, corr=0.86, response="time")
    >>> model.anova()["statistic"][0].round(4).item()
    79.5269
    """
    deviations = _by_name(sds, "sds")
    centres = dict.fromkeys(deviations, 0.0) if means is None else _by_name(means, "means")
    names = list(centres)
    _check_deviations(names, deviations)
    if not isinstance(response, str) or tidy(response) not in centres:
        hint = suggestion(str(response), names, "variables")
        raise Error(summary.unknown_response(response, hint))
    response, rows, matrix = tidy(response), _rows(n), _correlations(corr, names)
    _check_possible(matrix, names, rows)

    predictors = " + ".join(spelling(name) for name in names if name != response)
    request = Request(normalized(f"{spelling(response)} ~ {predictors or 1}"))
    order = [response, *(name for name in names if name != response)]
    schema = schema_of(request, tuple((name, "number") for name in order))
    moments = summary_moments(schema, rows, centres, np.array([deviations[name] for name in names]), matrix)
    sufficient = SufficientStatistics(schema, moments, "the summary", rows, 0.0, {}, 0, 0.0, {})
    fit = Estimates(solve_statistics(sufficient), CLASSICAL)
    return Model(without_means(fit) if means is None else fit)


def _rows(n: object) -> int:
    rows = as_number(n)
    if not rows <= 2**53 or rows % 1:
        raise Error(summary.bad_n(repr(n)))
    if rows < 2:
        raise Error(summary.too_few_rows(rows))
    return int(rows)


def _by_name(given: Mapping[str, float], argument: str) -> dict[str, float]:
    if not hasattr(given, "items") or not len(given):
        raise Error(arguments.not_a_mapping(argument, quoted(given)))
    if len(given) > MOST_COEFFICIENTS:
        raise Error(summary.too_many_variables(argument, len(given), MOST_COEFFICIENTS))
    values: dict[str, float] = {}
    for name, value in given.items():
        if not isinstance(name, str) or not tidy(name):
            raise Error(summary.name_not_text(argument, repr(name)))
        if tidy(name) in values:
            raise Error(summary.named_twice(argument, tidy(name)))
        if not math.isfinite(number := as_number(value)):
            raise Error(summary.not_finite(argument, name, repr(value)))
        values[tidy(name)] = number
    return values


def _check_deviations(names: list[str], deviations: dict[str, float]) -> None:
    if unknown := [name for name in deviations if name not in names]:
        hint = suggestion(unknown[0], names, "names in means")
        raise Error(summary.no_mean(unknown[0], hint))
    if lacking := [name for name in names if name not in deviations]:
        raise Error(summary.no_deviation(lacking))
    for name, value in deviations.items():
        if value < 0:
            raise Error(summary.negative_deviation(name, value))
        if value == 0:
            raise Error(summary.zero_deviation(name))


def _correlations(corr: ArrayLike | None, names: list[str]) -> Floats:
    count = len(names)

    if corr is None and count == 1:
        return np.ones((1, 1))
    try:
        matrix = np.asarray(corr).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise Error(summary.bad_correlations(names)) from None
    if matrix.size == 1 and count == 2:
        matrix = np.array([[1.0, matrix.item()], [matrix.item(), 1.0]])
    if matrix.shape != (count, count):
        raise Error(summary.bad_correlations(names, matrix.shape))
    labels = [tidy(str(label)) for label in getattr(corr, "columns", ())]
    if sorted(labels) == sorted(names):  # a frame says its own order
        order = [labels.index(name) for name in names]
        matrix = matrix[np.ix_(order, order)]

    for i in np.flatnonzero(~(np.abs(np.diagonal(matrix) - 1) <= _SLACK))[:1]:
        raise Error(summary.diagonal_not_one(names[i], matrix[i, i]))
    for i, j in np.argwhere(~(np.abs(matrix) <= 1 + _SLACK))[:1]:
        raise Error(summary.correlation_beyond_one(names[i], names[j], matrix[i, j]))
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > _SLACK)[:1]:
        raise Error(summary.asymmetric(names[i], names[j], matrix[i, j], matrix[j, i]))
    symmetric: Floats = np.clip((matrix + matrix.T) / 2, -1, 1)
    np.fill_diagonal(symmetric, 1.0)
    return symmetric


def _check_possible(matrix: Floats, names: list[str], rows: int) -> None:
    """Some rows have these correlations if no variance is negative, and n − 1 reaches their rank."""
    variances, axes = np.linalg.eigh(matrix)
    slack = _SLACK * variances[-1]
    if variances[0] < -slack:
        suspects = sorted(np.argsort(-np.abs(axes[:, 0]))[:12].tolist())
        raise Error(summary.impossible_correlations(_conflict(matrix, names, suspects)))
    if (rank := int(np.count_nonzero(variances > slack))) >= rows:
        raise Error(summary.too_few_for_correlations(rows, rank + 1))


def _conflict(matrix: Floats, names: list[str], suspects: list[int]) -> str:
    for i, j, k in combinations(suspects, 3):
        first, second, third = matrix[i, j], matrix[i, k], matrix[j, k]
        centre, reach = first * second, math.sqrt((1 - first**2) * (1 - second**2))
        if abs(third - centre) > reach + _SLACK:
            a, b, c = (quoted(names[at]) for at in (i, j, k))
            return summary.conflicting_triple(a, first, b, second, c, centre - reach, centre + reach, third)
    involved = [names[at] for at in suspects]
    return summary.negative_variance(involved)
