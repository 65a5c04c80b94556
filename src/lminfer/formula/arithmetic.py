"""Arithmetic on columns that keeps their digits, and never takes an undefined result for a missing one."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.columns import Numbers
from lminfer.times import TICKS_PER_DAY

_ORDERS: dict[str, np.ufunc] = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def apply(function: Callable[..., Any], *operands: Floats) -> Floats:
    """A result outside the function's domain is infinite, never NaN, so that it is not taken for missing."""
    try:
        with np.errstate(all="raise", under="ignore"):
            result: Floats = function(*operands)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            result = function(*operands)
        missing = np.any(np.broadcast_arrays(*map(np.isnan, operands)), axis=0)
        return np.where(missing, np.nan, np.where(np.isfinite(result), result, np.inf))
    return result


def apply_strictly(function: Callable[..., Floats], *operands: Floats) -> Floats:
    """For functions that would hide an infinite or missing operand, as 1/∞ and 1^NaN do."""
    result = apply(function, *operands)
    if all(np.isfinite(operand).all() for operand in operands):
        return result
    stacked = np.broadcast_arrays(*operands)
    return np.select([np.isnan(stacked).any(axis=0), np.isinf(stacked).any(axis=0)], [np.nan, np.inf], result)


def _exact_parts(column: Numbers) -> list[Floats]:
    """Floats that add up to the column: two, if it has integers that one float would round."""
    if column.kind == "date" and column.integers is not None:
        whole, nanoseconds = np.divmod(column.integers, 1000)
        return [np.where(np.isnan(column.values), np.nan, whole), nanoseconds / 1000]
    exact = column.as_integers
    if exact is None or max(-int(exact.min(initial=0)), int(exact.max(initial=0))) < 2**53:
        return [np.asarray(column.values, np.float64)]
    low = exact & 0x7FF  # which leaves 53 bits
    return [np.where(np.isnan(column.values), np.nan, exact - low), low.astype(np.float64)]


def signed_sum(columns: Sequence[Numbers], signs: Sequence[str]) -> Floats:
    """Dates and long integers cancel exactly, before any rounding. A date counts in days."""
    sums: dict[tuple[bool, int], Floats] = {}
    for column, sign in zip(columns, signs, strict=True):
        for rank, part in enumerate(_exact_parts(column)):
            key = (column.kind != "date", rank)
            if key in sums:
                sums[key] = apply(np.add if sign == "+" else np.subtract, sums[key], part)
            else:
                sums[key] = part if sign == "+" else -part
    total, *rest = (part if plain else part / TICKS_PER_DAY for (plain, _), part in sorted(sums.items()))
    for part in rest:
        total = apply(np.add, total, part)
    return total


def _tolerance(right: Numbers, precision: type[np.floating[Any]]) -> Floats:
    """How far apart two values may be and mean one number: 0.1 in float32 and 0.1, or 0.1·3 and 0.3."""
    with np.errstate(all="ignore"):
        spacing = np.spacing(np.abs(right.values.astype(precision))).astype(np.float64)
    tolerance = spacing * (4 if precision is np.float64 else 0.5)
    return np.where(tolerance <= 0.5, tolerance, 0.0)  # whole numbers are never joined


def compared(sign: str, left: Numbers, right: Numbers, precision: type[np.floating[Any]]) -> Bools:
    """A comparison at the precision of the columns that the values come from."""
    difference = signed_sum([left, right], "+-")
    tolerance = np.zeros(1) if "date" in (left.kind, right.kind) else _tolerance(right, precision)
    if sign in ("==", "!="):
        result: Bools = (np.abs(difference) <= tolerance) == (sign == "==")
    else:
        result = _ORDERS[sign](difference, tolerance if sign in (">", "<=") else -tolerance)
    return result
