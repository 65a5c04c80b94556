"""Loading a few hundred rows into a cache-sized tile: screened, shifted, scaled and multiplied out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints, aligned
from lminfer.numerics.doubles import Doubles, multiply, two_sum
from lminfer.numerics.layout import FIRST, GROUPING, Basis
from lminfer.numerics.matrices import clear
from lminfer.numerics.primitives import (
    adjacent,
    greater,
    lanes,
    lesser,
    memory,
    multiply_add,
    pack,
    pack_of,
    pack_width,
    packs,
    pick,
    plus,
    plus_product,
    prefetch,
    put_pack,
)

TILE_ROWS = 512
# Under NumPy, a call costs as much as a thousand rows do.
_NUMPY_TILE_ROWS, _NUMPY_TILE_NUMBERS = 8192, 1 << 19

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
    """Room for a few hundred rows."""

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

    def new_tile(self, *, compiled: bool = True, fast_products: bool = False, most: int = TILE_ROWS) -> Tile:
        """Of at `most` so many rows, if compiled. The loop for `fast_products` shares the prefetching."""
        column_count = max(len(self.arrays), 4)
        roomy = min(_NUMPY_TILE_ROWS, _NUMPY_TILE_NUMBERS // column_count)
        rows = min(self.rows, most if compiled else max(roomy, most))
        if rows < most:
            floats = np.zeros((4, column_count, whole_octets(rows)))
        else:  # rows that are 4 KB apart would share cache sets
            floats = aligned((4, column_count, whole_octets(rows) + 8), zeros=True)
        integers = np.empty((len(self.basis.slots), rows), np.int64), np.zeros(column_count, np.int64)
        return Tile(
            floats[:2],
            floats[2:],
            integers[0],
            np.empty((4, column_count)),
            integers[1],
            32 if fast_products else 64,
        )


def _readable(values: AnyArray, rows: int) -> AnyArray:
    assert values.shape == (rows,), "kernels read by address, with no bounds"
    stride = values.strides[0]
    if values.dtype in _KINDS and stride >= 0 and stride % values.itemsize == 0 and values.flags.aligned:
        return values
    return values.astype(np.float64)


def _readable_mask(mask: Bools, rows: int) -> Bools:
    assert mask.shape == (rows,), "kernels read by address, with no bounds"
    return np.ascontiguousarray(mask, np.bool_)


def reset_summary(summary: Floats) -> None:
    for column in adjacent(summary.shape[1]):
        summary[LEAST, column], summary[MOST, column] = np.inf, -np.inf
        summary[SUM, column], summary[SQUARES, column], summary[ABSENT, column] = 0.0, 0.0, 0.0
        summary[FRACTION, column] = 0.0


def _convert(source: AnyArray, start: int, step: int, rows: int, out: Floats) -> None:
    part = source[start * step :]
    if step == 1:
        for r in adjacent(rows):
            out[r] = part[r]
    else:
        for r in lanes(rows):
            out[r] = part[np.uint64(r) * np.uint64(step)]


def _gather(feed: Feed, column: int, start: int, rows: int, out: Floats) -> None:
    address, step, kind = (
        feed.sources[column, ADDRESS],
        feed.sources[column, STEP],
        feed.sources[column, KIND],
    )
    extent = (start + rows - 1) * step + 1
    if kind == FLOAT64:
        _convert(memory(address, extent, np.float64), start, step, rows, out)
    elif kind == FLOAT32:
        _convert(memory(address, extent, np.float32), start, step, rows, out)
    elif kind == INT64:
        _convert(memory(address, extent, np.int64), start, step, rows, out)
    else:
        _convert(memory(address, extent, np.int32), start, step, rows, out)


def _in_place(feed: Feed, column: int, start: int, rows: int) -> bool:
    """Whether a source is adjacent floats, to the end of the last pack. Any other is gathered first."""
    adjacent_floats = feed.sources[column, KIND] == FLOAT64 and feed.sources[column, STEP] == 1
    return bool(adjacent_floats and start + whole_octets(rows) <= len(feed.used))


def _raw_address(feed: Feed, tile: Tile, column: int, start: int, rows: int) -> int:
    if _in_place(feed, column, start, rows):
        return int(feed.sources[column, ADDRESS] + 8 * start)
    return int(np.int64(tile.spare[0, column].ctypes.data))


def _screen(raw: Floats, gaps: int, keep: Floats, rows: int, summary: Floats, column: int) -> None:
    """Strike out the rows where a value is not finite, and count them. `gaps` is an address, or 0."""
    marks = memory(gaps if gaps else int(np.int64(keep.ctypes.data)), rows, np.uint8)
    absent = infinite = 0.0
    for r in adjacent(rows):
        size = pick((marks[r] > 0) & (gaps != 0), np.nan, np.abs(raw[r]))
        keep[r] = pick(size < np.inf, keep[r], 0.0)
        absent = plus(absent, pick(size != size, 1.0, 0.0))
        infinite = plus(infinite, pick(size == np.inf, 1.0, 0.0))
    summary[ABSENT, column] += absent
    summary[ABSENT, 0] += infinite


def _shift(raw: Floats, tile: Tile, column: int, count_column: int, rows: int, scaling: Floats) -> bool:
    """Work a column into the tile, and summarise it. Returns whether it is finite, in unused rows too."""
    keep, count, high = tile.values[0, 0], tile.values[0, count_column], tile.values[0, column]
    first = 0
    while first < rows - 1 and keep[first] == 0:
        first += 1
    scale = scaling[SCALE, column]
    shift = scaling[SHIFT, column] * scale
    # A used row stands in for the others, so that the extremes need no mask.
    stand_in = raw[first] if keep[first] > 0 else scaling[SHIFT, column]
    least = most = pack_of(stand_in)
    total = squares = probe = pack_of(0.0)
    ahead = tile.ahead[column]
    for r in packs(rows):
        prefetch(ahead)
        ahead += tile.prefetched * pack_width() // 8
        kept = pack(keep, r)
        value = pick(kept > 0, pack(raw, r), stand_in)
        worked = multiply_add(value, scale, -shift) * kept
        counted = pack(count, r) * worked
        put_pack(high, r, worked)
        least, most, probe = lesser(least, value), greater(most, value), plus(probe, pack(raw, r))
        total, squares = plus(total, counted), plus_product(squares, counted, worked)
    summary = tile.summary
    summary[LEAST, column] = lesser(np.inf, least) if keep[first] > 0 else np.inf
    summary[MOST, column] = greater(-np.inf, most) if keep[first] > 0 else -np.inf
    summary[SUM, column], summary[SQUARES, column] = plus(0.0, total), plus(0.0, squares)
    return bool(np.abs(plus(0.0, probe)) < np.inf)


def _shift_error(raw: Floats, tile: Tile, column: int, rows: int, scaling: Floats) -> None:
    keep, low, scale = tile.values[0, 0], tile.values[1, column], scaling[SCALE, column]
    shift = scaling[SHIFT, column] * scale
    for r in adjacent(rows):
        low[r] = pick(keep[r] > 0, two_sum(raw[r] * scale, -shift)[1], 0.0)


def multiply_columns(
    values: Doubles, left: int, right: int, out: Doubles, column: int, rows: int, precise: bool
) -> None:
    a, b, high = values[0, left], values[0, right], out[0, column]
    if precise:
        a_low, b_low, low = values[1, left], values[1, right], out[1, column]
        for r in adjacent(rows):
            high[r], low[r] = multiply((a[r], a_low[r]), (b[r], b_low[r]))
    else:
        for r in adjacent(rows):
            high[r] = a[r] * b[r]


def _shift_all(
    feed: Feed, scaling: Floats, start: int, rows: int, again: bool, tile: Tile, summary: Floats
) -> bool:
    """Screen the columns that have had missing values or, `again`, the rest. False if those need it too."""
    sources, finite = feed.sources, True
    for column in range(1, len(sources)):
        gaps = sources[column, GAPS]
        if sources[column, ADDRESS] and (gaps != 0 or summary[ABSENT, column] > 0) != again:
            raw = memory(_raw_address(feed, tile, column, start, rows), rows, np.float64)
            _screen(raw, gaps + start if gaps else 0, tile.values[0, 0], rows, summary, column)
    # Backwards, so that the frequencies are in place for the others' sums.
    for column in range(len(sources) - 1, 0, -1):
        if sources[column, ADDRESS]:
            raw = memory(_raw_address(feed, tile, column, start, rows), rows, np.float64)
            counts = 0 if column == feed.count_column else feed.count_column
            if not _shift(raw, tile, column, counts, rows, scaling):
                finite &= sources[column, GAPS] != 0 or summary[ABSENT, column] > 0
    return finite


def load(
    feed: Feed, scaling: Floats, start: int, rows: int, precise: bool, tile: Tile, summary: Floats
) -> None:
    """Fill the tile from `rows` rows, and add them to the summary. Low parts are filled only if `precise`.

    High parts are zero from the last row to the end of its octet.
    """
    keep, used, sources = tile.values[0, 0], feed.used[start : start + rows], feed.sources
    for r in adjacent(whole_octets(rows)):
        keep[r] = 1.0
    clear(keep[rows : whole_octets(rows)])
    for slot in range(feed.monomial_count, len(feed.slots)):
        cells, columns = feed.cells[feed.slots[slot, GROUPING], start : start + rows], tile.columns[slot]
        first = feed.slots[slot, FIRST]
        for r in adjacent(rows):
            keep[r] = pick(cells[r] < 0, 0.0, keep[r])
            columns[r] = pick(cells[r] < 0, 0, first + cells[r])
    for column in range(1, len(sources)):
        if sources[column, ADDRESS]:
            size = 4 if sources[column, KIND] == FLOAT32 or sources[column, KIND] == INT32 else 8
            tile.ahead[column] = sources[column, ADDRESS] + size * sources[column, STEP] * (start + rows)
            if not _in_place(feed, column, start, rows):
                _gather(feed, column, start, rows, tile.spare[0, column])
    for attempt in range(2):  # most tiles have no missing value, and need no screening
        if _shift_all(feed, scaling, start, rows, attempt > 0, tile, summary):
            break
    for column in range(1, len(sources)):
        if sources[column, ADDRESS]:
            summary[LEAST, column] = min(summary[LEAST, column], tile.summary[LEAST, column])
            summary[MOST, column] = max(summary[MOST, column], tile.summary[MOST, column])
            summary[SUM, column] += tile.summary[SUM, column]
            summary[SQUARES, column] += tile.summary[SQUARES, column]
            if precise:
                raw = memory(_raw_address(feed, tile, column, start, rows), rows, np.float64)
                _shift_error(raw, tile, column, rows, scaling)
    count, total = tile.values[0, feed.count_column], 0.0
    for r in adjacent(rows):
        used[r] = keep[r] > 0
        total = plus(total, count[r])
    summary[SUM, 0] += total
    for k in range(len(feed.products)):
        column, left, right = feed.products[k, 0], feed.products[k, 1], feed.products[k, 2]
        multiply_columns(tile.values, left, right, tile.values, column, whole_octets(rows), precise)
