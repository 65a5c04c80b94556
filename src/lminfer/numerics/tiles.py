"""A batch as kernels see it, and the cache-sized tile that its rows pass through."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints, aligned
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.layout import Basis

TILE_ROWS = 512
# Under NumPy, a call costs as much as a thousand rows do. But longer sums in double-double lose digits.
_NUMPY_TILE_ROWS, _NUMPY_PRECISE_ROWS, _NUMPY_TILE_NUMBERS = 32_768, 8192, 1 << 19

# Rows of a scaling, with an entry a column. A variable x is worked as (x − shift)·scale, with the scale a
# power of two, and is itself known to a relative error of `rounding`.
SHIFT, SCALE, ROUNDING = 0, 1, 2
# Rows of a summary, with an entry a column. Sums are of worked values, by frequency but not by weight.
# Column 0 is the constant: its SUM counts the rows used, and its ABSENT the infinite values met.
LEAST, MOST, SUM, SQUARES, ABSENT, FRACTION = 0, 1, 2, 3, 4, 5
# Columns of the table of sources.
ADDRESS, STEP, KIND, GAPS = 0, 1, 2, 3
FLOAT64, FLOAT32, INT64, INT32 = 0, 1, 2, 3
_KINDS = {np.dtype("f8"): FLOAT64, np.dtype("f4"): FLOAT32, np.dtype("i8"): INT64, np.dtype("i4"): INT32}
_NO_SOURCE = (0, 0, 0, 0)


class Feed(NamedTuple):
    """A batch as kernels see it. It points into arrays that the `Columns` which made it keeps alive."""

    sources: Ints
    cells: Ints
    products: Ints
    slots: Ints
    monomial_count: int
    weight_column: int  # 0, the constant's, when there is no such source
    count_column: int
    used: Bools  # filled in as the rows are loaded


class Tile(NamedTuple):
    """A few hundred rows."""

    values: Doubles  # a row a column; zero in the data rows that are not used
    spare: Doubles  # the same shape, for whoever needs it
    columns: Ints  # the basis column that each slot touches
    summary: Floats  # of its own rows, up to SQUARES
    ahead: Ints  # the address of each source's next rows, or 0
    prefetched: int  # the bytes of those that `load` prefetches for every eight rows


def capacity(tile: Tile) -> int:
    return int(tile.columns.shape[1])


def whole_octets(count: int) -> int:
    return (count + 7) // 8 * 8


class Columns:
    """A batch of unnamed columns: an array or None for each column, and each row's cell in each grouping.

    `gaps` has, for some columns, the rows that are read as NaN whatever their array holds.
    """

    pooled: "Columns | None" = None  # see `pooling.py`

    def __init__(
        self,
        basis: Basis,
        arrays: Sequence[AnyArray | None],
        cells: Ints,
        rows: int,
        gaps: Mapping[int, Bools] | None = None,
    ) -> None:
        layout = basis.layout
        self.basis, self.rows = basis, rows
        self.gaps = {at: _readable_mask(mask, rows) for at, mask in gaps.items()} if gaps else {}
        self.arrays = [None if values is None else _readable(values, rows) for values in arrays]
        described = [
            _NO_SOURCE if a is None else (a.ctypes.data, a.strides[0] // a.itemsize, _KINDS[a.dtype], 0)
            for a in self.arrays
        ]
        sources = np.array(described, np.int64)
        for at, mask in self.gaps.items():
            sources[at, GAPS] = mask.ctypes.data
        self.feed = Feed(
            sources,
            cells,
            layout.products,
            basis.slots,
            layout.monomial_count,
            0 if arrays[layout.weight_column] is None else layout.weight_column,
            0 if arrays[layout.count_column] is None else layout.count_column,
            np.empty(rows, np.bool_),
        )

    def with_column(self, column: int, values: AnyArray | None) -> "Columns":
        arrays = [values if at == column else old for at, old in enumerate(self.arrays)]
        gaps = {at: mask for at, mask in self.gaps.items() if at != column}
        return Columns(self.basis, arrays, self.feed.cells, self.rows, gaps)

    def new_tile(
        self,
        *,
        compiled: bool = True,
        precise_sums: bool = False,
        fast_products: bool = False,
        most: int = TILE_ROWS,
    ) -> Tile:
        """Of at `most` so many rows, if compiled. The loop for `fast_products` shares the prefetching."""
        column_count = max(len(self.arrays), 4)
        uncompiled = min(
            _NUMPY_PRECISE_ROWS if precise_sums else _NUMPY_TILE_ROWS,
            _NUMPY_TILE_NUMBERS // max(column_count, self.basis.size // 8),
        )
        rows = min(self.rows, most if compiled else max(uncompiled, most))
        if rows < most:
            floats = np.zeros((4, column_count, whole_octets(rows)))
        else:  # rows that are 4 KB apart would share cache sets
            floats = aligned((4, column_count, whole_octets(rows) + 8), zeros=True)
        columns, summary = np.empty((len(self.basis.slots), rows), np.int64), np.empty((4, column_count))
        ahead = np.zeros(column_count, np.int64)
        return Tile(floats[:2], floats[2:], columns, summary, ahead, 32 if fast_products else 64)


def _readable(values: AnyArray, rows: int) -> AnyArray:
    assert values.shape == (rows,), "kernels read by address, with no bounds"
    stride = values.strides[0]
    if values.dtype in _KINDS and stride >= 0 and stride % values.itemsize == 0 and values.flags.aligned:
        return values
    return values.astype(np.float64)


def _readable_mask(mask: Bools, rows: int) -> Bools:
    assert mask.shape == (rows,), "kernels read by address, with no bounds"
    return np.ascontiguousarray(mask, np.bool_)
