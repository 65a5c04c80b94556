"""The kernel that sums products of pairs of columns within each cluster."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.by_level import new_table
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import LANE_SECONDS, ROW_SECONDS
from lminfer.numerics.primitives import add_octet, adjacent, octet, transpose_into

_TILE_NUMBERS = 2048  # so that the products, both ways round, stay in the first cache


def _add_products_into(
    values: Floats, pairs: Ints, codes: Ints, by_pair: Floats, by_row: Floats, table: Floats
) -> None:
    for start in range(0, len(codes), len(by_row)):
        rows = min(len(by_row), len(codes) - start)
        clusters = codes[start : start + rows]
        for pair in range(len(pairs)):
            left, right = values[pairs[pair, 0], start:], values[pairs[pair, 1], start:]
            products = by_pair[pair]
            for r in adjacent(rows):
                products[r] = left[r] * right[r]
        transpose_into(by_pair, len(pairs), rows, by_row)
        for first in range(0, by_row.shape[1], 8):
            for r in adjacent(rows):
                add_octet(table, clusters[r], first, octet(by_row, r, first))


_add_products = Kernel(_add_products_into)


def add_products(values: Floats, pairs: Ints, codes: Ints, table: Floats) -> None:
    """Add values[i]·values[j] for each pair (i, j) to the first columns of a `new_table`, a row a code."""
    run = _add_products.for_job(len(pairs) * (ROW_SECONDS + len(codes) * LANE_SECONDS) / 2)
    rows = max(_TILE_NUMBERS // table.shape[1], 32) if run == _add_products.compiled else len(codes)
    by_pair = new_table(len(pairs), max(rows, 1))
    by_row = new_table(by_pair.shape[1], len(pairs))
    run(values, pairs, np.require(codes, np.int32, ["C", "W"]), by_pair, by_row, table)
