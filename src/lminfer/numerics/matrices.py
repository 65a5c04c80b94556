"""Products of double-double matrices, dense and sparse."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.doubles import Doubles, Pair, add_product
from lminfer.numerics.jit import Kernel
from lminfer.numerics.primitives import Lane, adjacent
from lminfer.stacks import models_first

# Uncompiled seconds for one operation on a short row, for each number in a long one, and on a single number.
ROW_SECONDS, LANE_SECONDS, NUMBER_SECONDS = 4e-5, 8e-9, 4e-6

# A sparse matrix is a table of entries, sorted by row, with their values beside it.
ROW, COLUMN = 0, 1


def get(matrix: Doubles, i: Lane, j: Lane) -> Pair:
    return matrix[0, i, j], matrix[1, i, j]


def put(matrix: Doubles, i: Lane, j: Lane, value: Pair) -> None:
    matrix[0, i, j], matrix[1, i, j] = value


def clear(row: Floats) -> None:
    for k in adjacent(len(row)):
        row[k] = 0.0


def add_multiple(
    target: Doubles, i: int, factor: Pair, source: Doubles, j: int, start: int, stop: int
) -> None:
    """Add `factor` times row j of `source` to row i of `target`, in columns start to stop."""
    high, low = target[0, i, start:stop], target[1, i, start:stop]
    source_high, source_low = source[0, j, start:stop], source[1, j, start:stop]
    for k in adjacent(stop - start):
        high[k], low[k] = add_product((high[k], low[k]), factor, (source_high[k], source_low[k]))


def congruence_into(entries: Ints, values: Doubles, gram: Doubles, row: Doubles, out: Doubles) -> None:
    """Add A·gram·Aᵀ to `out` for a sparse A. `row` is room for one row of A·gram."""
    at = 0
    while at < len(entries):
        i = entries[at, ROW]
        clear(row[0, 0])
        clear(row[1, 0])
        while at < len(entries) and entries[at, ROW] == i:
            add_multiple(row, 0, (values[0, at], values[1, at]), gram, entries[at, COLUMN], 0, gram.shape[2])
            at += 1
        for k in range(at):
            j, part = entries[k, ROW], get(row, 0, entries[k, COLUMN])
            if part[0] != 0:
                total = add_product(get(out, i, j), (values[0, k], values[1, k]), part)
                put(out, i, j, total)
                put(out, j, i, total)


def _product_into(lefts: Floats, rights: Floats, outs: Floats) -> None:
    for model in range(len(outs)):
        left, right, out = lefts[model % len(lefts)], rights[model % len(rights)], outs[model]
        # A few rows at a time, so that each row of `right` serves several while it is in the cache.
        for first in range(0, left.shape[1], 16):
            for k in range(left.shape[2]):
                for i in range(first, min(first + 16, left.shape[1])):
                    if left[0, i, k] != 0:
                        add_multiple(out, i, get(left, i, k), right, k, 0, right.shape[2])


_congruence, _product = Kernel(congruence_into), Kernel(_product_into)


def add_congruence(entries: Ints, values: Doubles, gram: Doubles, out: Doubles) -> None:
    """Add A·gram·Aᵀ to the symmetric matrix `out`, for the sparse A given by `entries` and `values`."""
    run = _congruence.for_job(len(entries) * (ROW_SECONDS + NUMBER_SECONDS * out.shape[1] / 2))
    run(entries, values, gram, np.empty((2, 1, gram.shape[2])), out)


def product(left: Doubles, right: Doubles) -> Doubles:
    """left·right, either of which may be a stack. Zeros in `left` cost nothing, even against a NaN."""
    lefts, rights = models_first(left, 3), models_first(right, 3)
    out = np.zeros((max(len(lefts), len(rights)), 2, left.shape[-2], right.shape[-1]))
    steps = np.count_nonzero(lefts[0, 0]) * len(out)
    _product.for_job(steps * ROW_SECONDS * (1 + right.shape[-1] / 1000))(lefts, rights, out)
    return out[0] if left.ndim == right.ndim == 3 else out.swapaxes(0, 1)


def transposed(matrix: Doubles) -> Doubles:
    return matrix.swapaxes(-1, -2)


def irregular(numbers: Ints) -> Floats:
    """A weight from 1 to 2 for each number. A blend of null vectors by these stands for them all."""
    weights: Floats = 1 + np.log(numbers + 2.5) * 1000 % 1
    return weights


def row_norms(matrix: Floats) -> Floats:
    """The length of each row, also where its square would overflow or vanish."""
    norms: Floats = np.sqrt(np.einsum("...j,...j->...", matrix, matrix))
    if (extreme := (norms < 1e-140) | (norms > 1e150)).any():
        rows, norms = matrix[extreme], np.array(norms)
        largest = np.abs(rows).max(axis=-1, initial=0.0)
        scaled = rows / np.where(largest > 0, largest, 1.0)[:, None]
        norms[extreme] = largest * np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
        return norms[()]
    return norms
