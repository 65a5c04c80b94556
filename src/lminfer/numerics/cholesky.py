"""The kernel that solves the normal equations in double-double, deciding aliasing in column order.

It works on *working columns*: the model's columns, less whatever earlier columns span because of the shift.
After the model's come the constant, to see whether the model spans it, and the response.
"""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.doubles import (
    Doubles,
    Pair,
    add,
    add_product,
    divide,
    multiply,
    negate,
    square_root,
    two_sum,
)
from lminfer.numerics.layout import MULTIPLIER, REMAINDER, entry_values
from lminfer.numerics.matrices import COLUMN, ROW, add_multiple, congruence_into, get, put
from lminfer.numerics.primitives import adjacent, lanes, plus, plus_product
from lminfer.numerics.tiles import ROUNDING, SCALE, SHIFT

# The error that double-double cross-products leave in the length of a combination of columns.
ARITHMETIC_NOISE = 1e-14
# A residual this small against the response is only the response's own rounding.
_RESPONSE_NOISE = 4e-16

# Rows of `Work.columns`, which has a column for each working column. ESTIMATE and UNSCALED_SE are in the
# user's units, and GAIN converts to them. SIZE bounds the column's length, NOISE is its data's rounding, and
# a residual shorter than LIMIT counts as none.
ESTIMATE, UNSCALED_SE, KEPT, GAIN, SIZE, NOISE, LIMIT = range(7)
# Entries of `Work.totals`. The first three are square roots of sums of squares, in the user's units.
RESIDUAL, REGRESSION, TOTAL, RANK, CENTRED, NEARLY_EXACT, AMPLIFICATION = range(7)


class ColumnPlan(NamedTuple):
    """How a model's columns come from a basis, whatever the data's values."""

    build: Ints  # sparse: working columns from basis columns
    lower: Ints  # sparse: what the model's columns hold of earlier working columns
    monomials: Ints  # of each working column
    expansion: Ints  # of the basis
    products: Ints
    variables: int
    weight_column: int


class Work(NamedTuple):
    """The results, and room to work in. All zeros at the start."""

    factor: Doubles  # R, upper triangular, where the working columns are Q·R
    inverse: Doubles  # row k: column k's residual on the earlier ones, as a combination of working columns;
    # of length 1 if the column is kept
    user: Doubles  # the same rows, as combinations of the model's columns
    columns: Floats
    totals: Floats
    displacement: Doubles
    build_values: Doubles
    lower_values: Doubles
    row: Doubles


def _measure_columns(plan: ColumnPlan, gram: Doubles, scaling: Floats, work: Work) -> None:
    length, noise = work.row[0, 0], work.row[1, 0]
    for b in lanes(len(length)):
        length[b], noise[b] = np.sqrt(np.abs(gram[0, b, b])), 0.0
    for k in range(len(plan.expansion)):
        b, column = plan.expansion[k, ROW], plan.expansion[k, REMAINDER]
        if 0 < column <= plan.variables:  # the derivative of column b by that variable
            unshifted = (
                abs(scaling[SHIFT, column] * scaling[SCALE, column]) * length[plan.expansion[k, COLUMN]]
                + length[b]
            )
            noise[b] += plan.expansion[k, MULTIPLIER] * scaling[ROUNDING, column] * unshifted
    for k in range(len(plan.build)):
        j, b, size = plan.build[k, ROW], plan.build[k, COLUMN], abs(work.build_values[0, k])
        work.columns[SIZE, j] += size * length[b]
        work.columns[NOISE, j] += size * noise[b]


def _eliminate(work: Work, j: int, i: int) -> None:
    if work.columns[KEPT, i] and work.factor[0, i, j] != 0:
        times = negate(get(work.factor, i, j))
        add_multiple(work.factor, j, times, work.factor, i, j, work.factor.shape[2])
        add_multiple(work.inverse, j, times, work.inverse, i, 0, i + 1)


def _scale_row(matrix: Doubles, i: int, times: Pair) -> None:
    high, low = matrix[0, i], matrix[1, i]
    for k in adjacent(len(high)):
        high[k], low[k] = multiply((high[k], low[k]), times)


def _weighted_size(combination: Floats, sizes: Floats) -> float:
    total = 0.0
    for k in adjacent(len(sizes)):
        total = plus_product(total, np.abs(combination[k]), sizes[k])
    return total


def _decide(work: Work, j: int) -> None:
    """Keep column j if its residual is longer than the rounding of the columns that it is made from."""
    columns, combination, count = work.columns, work.inverse[0, j], work.factor.shape[1]
    columns[LIMIT, j] = ARITHMETIC_NOISE * _weighted_size(combination, columns[SIZE])
    columns[LIMIT, j] += _weighted_size(combination, columns[NOISE])
    pivot = get(work.factor, j, j)
    if j != count - 2:
        squares = 0.0
        for k in adjacent(j + 1):
            squares = plus(squares, (combination[k] * columns[SIZE, k]) ** 2)
        if squares > 0:
            growth = squares / pivot[0] if pivot[0] > 0 else math.inf
            work.totals[AMPLIFICATION] = max(work.totals[AMPLIFICATION], growth)
    if j < count - 2 and pivot[0] > columns[LIMIT, j] ** 2:
        columns[KEPT, j] = 1.0
        work.totals[RANK] += 1
        times = divide((1.0, 0.0), square_root(pivot))
        _scale_row(work.factor, j, times)
        _scale_row(work.inverse, j, times)


def _factorize(work: Work) -> None:
    count = work.factor.shape[1]
    # A few rows at a time, so that each finished row serves several while it is in the cache.
    for first in range(0, count, 16):
        last = min(first + 16, count)
        for i in range(first):
            for j in range(first, last):
                _eliminate(work, j, i)
        for j in range(first, last):
            work.inverse[0, j, j] = 1.0
            for i in range(first, j):
                _eliminate(work, j, i)
            _decide(work, j)


def _to_user_columns(plan: ColumnPlan, work: Work) -> None:
    user, count = work.user, work.user.shape[1]
    for k in range(count):
        add_multiple(user, k, (1.0, 0.0), work.inverse, k, 0, k + 1)
        for at in range(len(plan.lower) - 1, -1, -1):
            j, i = plan.lower[at, ROW], plan.lower[at, COLUMN]
            if user[0, k, j] != 0:
                times = (-work.lower_values[0, at], -work.lower_values[1, at])
                put(user, k, i, add_product(get(user, k, i), times, get(user, k, j)))
    # Undoing the shift can bring an aliased column back in.
    for aliased in range(count - 3, -1, -1):
        if not work.columns[KEPT, aliased]:
            for k in range(aliased + 1, count):
                if user[0, k, aliased] != 0:
                    add_multiple(user, k, negate(get(user, k, aliased)), user, aliased, 0, aliased + 1)


def _read_coefficients(work: Work, weight_root: float) -> None:
    columns, response = work.columns, work.user.shape[1] - 1
    unscaled_error, gain = columns[UNSCALED_SE], columns[GAIN]
    for k in range(response - 1):
        if columns[KEPT, k]:
            row = work.user[0, k]
            for j in adjacent(k + 1):
                unscaled_error[j] += row[j] ** 2
    for j in range(response - 1):
        if columns[KEPT, j]:
            columns[ESTIMATE, j] = 0.0 - work.user[0, response, j] * (gain[response] / gain[j])
            unscaled_error[j] = math.sqrt(unscaled_error[j]) * weight_root / gain[j]
        else:
            columns[ESTIMATE, j] = unscaled_error[j] = math.nan


def _read_totals(
    plan: ColumnPlan, gram: Doubles, scaling: Floats, uncentred: Pair, work: Work, unit: float
) -> None:
    columns, totals, response = work.columns, work.totals, work.factor.shape[1] - 1
    y = plan.monomials[response]
    totals[CENTRED] = work.factor[0, response - 1, response - 1] <= columns[LIMIT, response - 1] ** 2
    total, residual = uncentred, get(work.factor, response, response)
    if totals[CENTRED]:
        total = add_product(
            get(gram, y, y), negate(get(gram, y, 0)), divide(get(gram, y, 0), get(gram, 0, 0))
        )
    totals[NEARLY_EXACT] = residual[0] <= columns[LIMIT, response] ** 2
    rounding = (
        _RESPONSE_NOISE * columns[NOISE, response] / scaling[ROUNDING, y] if scaling[ROUNDING, y] else 0.0
    )
    if (
        residual[0]
        <= (ARITHMETIC_NOISE * _weighted_size(work.inverse[0, response], columns[SIZE]) + rounding) ** 2
    ):
        residual = (0.0, 0.0)
    if total[0] <= (ARITHMETIC_NOISE * columns[SIZE, response] + rounding) ** 2:
        total = residual = (0.0, 0.0)
    regression = add(total, negate(residual))[0] if totals[RANK] > totals[CENTRED] else 0.0
    totals[RESIDUAL], totals[TOTAL] = math.sqrt(residual[0]) * unit, math.sqrt(total[0]) * unit
    totals[REGRESSION] = math.sqrt(max(regression, 0.0)) * unit


def solve_into(plan: ColumnPlan, gram: Doubles, scaling: Floats, units: Floats, work: Work) -> None:
    """Fit the model. The user's variable on each column is (x − units[0]) / units[1]."""
    gains = work.row[0, 0]
    gains[0] = 1.0
    for column in range(1, plan.variables + 1):
        high, low = two_sum(scaling[SHIFT, column], -units[0, column])
        work.displacement[0, column], work.displacement[1, column] = (
            high * scaling[SCALE, column],
            low * scaling[SCALE, column],
        )
        gains[column] = 1 / scaling[SCALE, column] / units[1, column]
    for k in range(len(plan.products)):
        gains[plan.products[k, 0]] = gains[plan.products[k, 1]] * gains[plan.products[k, 2]]
    for j in range(len(plan.monomials)):
        work.columns[GAIN, j] = gains[plan.monomials[j]]
    entry_values(plan.products, plan.build, work.displacement, work.build_values)
    entry_values(plan.products, plan.lower, work.displacement, work.lower_values)

    congruence_into(plan.build, work.build_values, gram, work.row, work.factor)
    response, weight_root = len(plan.monomials) - 1, math.sqrt(scaling[SCALE, plan.weight_column])
    uncentred = get(work.factor, response, response)
    _measure_columns(plan, gram, scaling, work)
    _factorize(work)
    _to_user_columns(plan, work)
    _read_coefficients(work, weight_root)
    _read_totals(plan, gram, scaling, uncentred, work, work.columns[GAIN, response] / weight_root)
