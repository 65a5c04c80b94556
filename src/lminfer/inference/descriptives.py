"""Descriptive statistics of a model's columns and variables, from its moments alone."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.estimates import Estimates, user_units
from lminfer.formula.request import GROUP_SIZES
from lminfer.numerics.solution import Linear


class VariableRange(NamedTuple):
    least: float
    most: float
    deviation: float


def variable_range(fit: Estimates, variable: int) -> VariableRange:
    """Of a variable such as log(x) or scale(x), in the units of its coefficient."""
    column = fit.schema.layout.variable_columns[variable]
    origin, unit = user_units(fit.schema, fit.moments)[:, column]
    least, most = (fit.moments.ranges[:, column] - origin) / unit
    return VariableRange(float(least), float(most), float(fit.moments.deviation(column) / unit))


def correlations(fit: Estimates) -> Floats:
    """Of the columns of a model from `from_summary`, which has a constant and no weights."""
    columns, products = list(fit.schema.column_numbers.values()), fit.moments.gram[0]
    sums = products[0, columns]  # about a shift that is the mean, until the model is saved or merged
    gram = products[np.ix_(columns, columns)] - np.outer(sums, sums) / products[0, 0]
    lengths = np.sqrt(np.diagonal(gram))
    matrix: Floats = gram / np.outer(lengths, lengths)
    return matrix


def is_estimable(fit: Estimates, coefficient: int) -> bool:
    """Whether a coefficient is neither aliased nor changed by which aliased column is left out."""
    solution = fit.solution
    return bool(
        solution.kept[coefficient] and Linear(solution.coefficient_forms[:, [coefficient]]).estimable[0]
    )


def knows_means(fit: Estimates) -> bool:
    return not fit.effects.refusal("column means")


def is_summary(fit: Estimates) -> bool:
    """Whether it rests on summary statistics, which do not give the range of a column."""
    if not knows_means(fit) or fit.schema.request.frequencies == GROUP_SIZES:
        return True
    return any(fit.column_summary(name).most == np.inf for name in fit.schema.column_numbers)


def is_two_valued(fit: Estimates, column: int) -> bool:
    """Only values that all lie at the two ends of their range have so much variance."""
    least, most = fit.moments.ranges[:, column].tolist()
    if not 0 < most - least < math.inf:
        return bool(least == most)
    share, deviation = np.divide(
        [fit.moments.mean(column) - least, fit.moments.deviation(column)], most - least
    )
    return math.isclose(deviation**2 * (fit.n - 1) / fit.n, share * (1 - share))


def two_values(fit: Estimates, column: str) -> list[float]:
    """The ends of its range, if it has no other values."""
    number = fit.schema.column_numbers.get(column)
    if not knows_means(fit) or number is None or not is_two_valued(fit, number):
        return []
    summary = fit.column_summary(column)
    return [summary.least, summary.most]


def usual_values(fit: Estimates, column: str, *, middle: bool = True) -> list[float]:
    """A low, a middling and a high value, rounded but within the data."""
    if ends := two_values(fit, column):
        return ends
    least, most, mean, deviation = fit.column_summary(column)
    values = [max(mean - deviation, (least + mean) / 2), mean, min(mean + deviation, (most + mean) / 2)]
    gap = min(values[1] - values[0], values[2] - values[1])
    digits = -math.floor(math.log10(gap / 3)) if 0 < gap < math.inf else 15
    return [round(value, digits) for value in values[:: 1 if middle else 2]]


def reaches_zero(fit: Estimates, column: str) -> bool:
    """A summary has no range, so it never does."""
    if fit.schema.kinds.get(column) != "number" or not knows_means(fit):
        return False
    return -math.inf < fit.column_summary(column).least <= 0 <= fit.column_summary(column).most


def typical_weight(fit: Estimates) -> float:
    """The geometric mean, to two digits."""
    return float(f"{math.exp(fit.solved.sufficient.log_weights / fit.n):.2g}")
