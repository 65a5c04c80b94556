"""Products of sparse rows with a dense matrix. Several matrices, real or complex, share one pattern."""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Ints
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import NUMBER_SECONDS
from lminfer.numerics.numbering import paired, ranked
from lminfer.numerics.primitives import lanes


class Pattern(NamedTuple):
    """Where the entries are, in compressed sparse rows."""

    starts: Ints
    columns: Ints
    rows: Ints


def pattern_of(rows: Ints, columns: Ints, shape: tuple[int, int]) -> tuple[Pattern, Ints]:
    """The pattern of some entries, and the place of each in it. Repeated entries share a place."""
    keys, places = ranked(paired(rows, columns, shape[1]), shape[0] * shape[1])
    rows, columns = np.divmod(keys, max(shape[1], 1))
    return Pattern(np.searchsorted(rows, np.arange(shape[0] + 1)), columns, rows), places.astype(np.intp)


def sum_by(values: AnyArray, places: Ints, count: int) -> AnyArray:
    """Sums along the last axis, into `count` places."""
    sums = np.zeros((*values.shape[:-1], count), values.dtype)
    for at in np.ndindex(values.shape[:-1]):
        np.add.at(sums[at], places, values[at])
    return sums


def _add_outer(starts: Ints, columns: Ints, left: AnyArray, right: AnyArray, out: AnyArray) -> None:
    for i in range(len(starts) - 1):
        at, values = columns[starts[i] : starts[i + 1]], right[starts[i] : starts[i + 1]]
        for j in range(len(at)):
            target, times = out[at[j]], left[starts[i] + j]
            for k in lanes(j + 1):
                target[np.uint64(at[k])] += times * values[k]


def _multiply(starts: Ints, columns: Ints, left: AnyArray, matrix: AnyArray, out: AnyArray) -> None:
    for i in range(len(starts) - 1):
        at, target = columns[starts[i] : starts[i + 1]], out[starts[i] : starts[i + 1]]
        for j in range(len(at)):
            source, times = matrix[at[j]], left[starts[i] + j]
            for k in lanes(len(at)):
                target[k] += times * source[np.uint64(at[k])]


_add_outer_kernel, _multiply_kernel = Kernel(_add_outer), Kernel(_multiply)


def symmetric_product(pattern: Pattern, left: AnyArray, right: AnyArray, width: int) -> AnyArray:
    """Σ leftᵀ·right over pairs of matrices, where that is known to be symmetric."""
    lower = np.zeros((width, width), right.dtype)
    if not right.size:
        return lower
    for a, b in zip(left.astype(right.dtype, copy=False), right, strict=True):
        run = _add_outer_kernel.for_job(2 * len(a) * NUMBER_SECONDS)
        run(pattern.starts, pattern.columns, np.ascontiguousarray(a), np.ascontiguousarray(b), lower)
    return lower + np.tril(lower, -1).T


def product_on_pattern(pattern: Pattern, left: AnyArray, matrix: AnyArray) -> AnyArray:
    """The entries of each left·matrix that are in the pattern."""
    out, matrix = np.zeros(left.shape, matrix.dtype), np.ascontiguousarray(matrix)
    if not left.size:
        return out
    for a, target in zip(left.astype(matrix.dtype, copy=False), out, strict=True):
        run = _multiply_kernel.for_job(2 * len(a) * NUMBER_SECONDS)
        run(pattern.starts, pattern.columns, np.ascontiguousarray(a), matrix, target)
    return out
