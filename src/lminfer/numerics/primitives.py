"""The few operations that let one kernel source run both compiled and at NumPy's speed.

These are the NumPy meanings, in which `for r in lanes(n)` runs once, on all n indices.
`intrinsics.py` gives each its compiled meaning, in which that is an ordinary SIMD loop.
"""

import ctypes
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray

# A float when compiled; a float or an array of them when not.
Lane: TypeAlias = Any

_SPLITTER = 2.0**27 + 1


def lanes(count: int) -> Iterable[Lane]:
    """The indices of a loop whose rounds do not depend on each other."""
    return (np.arange(count),) if count > 0 else ()


def adjacent(count: int) -> Iterable[Lane]:
    """`lanes` that serve only as subscripts, so that NumPy can take a slice and copy nothing.

    What is read is then a view: a round must be done with an entry before it writes there.
    """
    return (slice(count),) if count > 0 else ()


def pick(condition: Lane, if_true: Lane, if_false: Lane) -> Lane:
    if np.ndim(if_true) and np.all(condition):  # the usual case, in which no row is left out
        return if_true
    return np.where(condition, if_true, if_false)


def plus(total: float, value: Lane) -> Lane:
    """One step of a sum that may be taken in any order."""
    return total + np.add.reduce(value, None)


def plus_product(total: float, a: Lane, b: Lane) -> Lane:
    return total + np.add.reduce(a * b, None)


def lesser(least: float, value: Lane) -> Lane:
    """One step of a minimum over values that are not NaN."""
    return min(least, np.minimum.reduce(value, None))


def greater(most: float, value: Lane) -> Lane:
    return max(most, np.maximum.reduce(value, None))


def _distinct(indices: AnyArray, size: int) -> tuple[AnyArray, AnyArray]:
    """The distinct ones of some indices below `size`, and the place of each among them, without a sort."""
    marks, order = np.empty(size, np.intp), np.arange(len(indices))
    marks[indices] = order
    distinct = indices[marks[indices] == order]
    marks[distinct] = order[: len(distinct)]
    return distinct, marks[indices]


def add_at(matrix: AnyArray, i: Lane, j: Lane, term: tuple[Lane, Lane]) -> None:
    """Add a double-double term to entry (i, j), which other rounds of the loop may add to as well."""
    high, low = matrix.reshape(2, -1)
    entries, places = _distinct(np.ravel(np.int64(i) * matrix.shape[2] + np.int64(j)), len(high))
    # Adding and subtracting a bound rounds an entry's terms to one grid, on which their sum is exact.
    bound = 2.01 * (np.abs(high[entries]) + np.bincount(places, np.abs(term[0])))
    old, new = high[entries] + bound - bound, term[0] + bound[places] - bound[places]
    on_grid = old + np.bincount(places, new)
    rest = (high[entries] - old + low[entries]) + np.bincount(places, term[0] - new + term[1])
    high[entries] = on_grid + rest
    low[entries] = rest - (high[entries] - on_grid)


def count_at(counts: AnyArray, at: Lane, ones: Lane) -> None:
    """Add whole numbers, which is exact, to entries that other rounds of the loop may add to as well."""
    counts += np.bincount(at, ones, len(counts))


def packs(count: int) -> Iterable[Lane]:
    """`adjacent`, for a loop that the compiler cannot vectorise by itself, as it prefetches.

    Compiled, a round takes a register's worth of floats with `pack`, so the last may pass `count` by seven.
    A running sum or extreme starts as a `pack_of`, and one more step, into a float, ends it.
    """
    return adjacent(count)


def pack_width() -> int:
    return 8


def pack(values: AnyArray, at: Lane) -> Lane:
    return values[at]


def put_pack(values: AnyArray, at: Lane, new: Lane) -> None:
    values[at] = new


def pack_of(value: float) -> Lane:
    return value


def prefetch(address: int) -> None:
    """Start to bring a cache line from memory. A burst is ignored, and an unmapped address is slow."""


def octet(table: AnyArray, row: Lane, first: int) -> Lane:
    """Eight adjacent floats of a table's row, which arithmetic treats as one."""
    return table[row, first : first + 8].T


def put_octet(table: AnyArray, row: Lane, first: int, values: Lane) -> None:
    table[row, first : first + 8] = values.T


def add_octet(table: AnyArray, row: Lane, first: int, values: Lane) -> None:
    """Add to a row that other rounds of the loop may add to as well."""
    for at in range(8):
        np.add.at(table[:, first + at], row, values[at])


def add_doubles_octet(table: AnyArray, row: Lane, first: int, term: tuple[Lane, Lane]) -> None:
    """`add_octet` in double-double."""
    for at in np.flatnonzero(term[0].any(axis=-1)):
        add_at(table, row, first + at, (term[0][at], term[1][at]))


def octet_of(value: float) -> Lane:
    return value


def levels_in(codes: AnyArray, start: int, rows: int) -> Lane:
    """The levels in a run of sorted codes. Compiled, a run has one level, whose sums stay in registers."""
    return np.arange(codes[start], codes[start + rows - 1] + 1)


def plus_by_level(totals: Lane, levels: Lane, codes: Lane, values: Lane) -> Lane:
    """One step of the sums of octets over such a run."""
    return totals + np.array([np.bincount(codes - levels[0], column) for column in values])


def of_level(totals: Lane, levels: Lane, codes: Lane) -> Lane:
    """A row's own among such sums."""
    return totals[:, codes - levels[0]]


def transpose_into(source: AnyArray, height: int, width: int, target: AnyArray) -> None:
    """Copy a corner of `source`, turned. Compiled, it works in blocks of eight by eight: it reads past the
    corner's width, and writes past its edges in `target`, with zeros past its height."""
    target[:width, :height] = source[:height, :width].T
    target[:width, height : -(-height // 8) * 8] = 0.0


def fma(a: Lane, b: Lane, c: Lane) -> Lane:
    """a·b + c without rounding the product, by Dekker's split."""
    a_high, b_high = a * _SPLITTER, b * _SPLITTER
    a_high, b_high = a_high - (a_high - a), b_high - (b_high - b)
    a_low, b_low = a - a_high, b - b_high
    product = a * b
    return (product + c) + (((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low)


def multiply_add(a: Lane, b: Lane, c: Lane) -> Lane:
    """a·b + c in one instruction, where it does not matter whether the product is rounded."""
    return a * b + c


def memory(address: int, count: int, dtype: type[np.generic]) -> AnyArray:
    """The array at an address. Passing columns by address spares a compilation for each mix of them."""
    size = int(count) * np.dtype(dtype).itemsize
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(int(address))), dtype)
