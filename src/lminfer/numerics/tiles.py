"""Loading a few hundred rows into a cache-sized tile: screened, shifted, scaled and multiplied out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints
from lminfer.numerics.doubles import Doubles, multiply, two_sum
from lminfer.numerics.layout import FIRST, GROUPING, Basis
from lminfer.numerics.primitives import greater, lanes, lesser, memory, pick, plus, plus_product

TILE_ROWS = 512

# Rows of a frame, which has a column a line. A variable x is worked as (x − shift)·scale, with the scale a
# power of two, and is itself known to a relative error of `rounding`.
SHIFT, SCALE, ROUNDING = 0, 1, 2
# Rows of a summary, which has a column a line. Sums are of worked values, by frequency but not by weight.
# Line 0 is the constant: its SUM counts the rows used, and its ABSENT the infinite values met.
LEAST, MOST, SUM, SQUARES, ABSENT, FRACTION = 0, 1, 2, 3, 4, 5
# Columns of the table of sources.
ADDRESS, STEP, KIND = 0, 1, 2
FLOAT64, FLOAT32, INT64, INT32 = 0, 1, 2, 3
_KINDS = {np.dtype("f8"): FLOAT64, np.dtype("f4"): FLOAT32, np.dtype("i8"): INT64, np.dtype("i4"): INT32}
_NO_SOURCE = (0, 0, 0)


class Feed(NamedTuple):
    """A batch as kernels see it. It points into arrays that the `Columns` which made it keeps alive."""

    sources: Ints
    cells: Ints
    products: Ints
    slots: Ints
    channels: int
    weight_line: int  # 0, the constant's, when there is no such source
    count_line: int
    used: Bools  # filled in as the rows are loaded


class Tile(NamedTuple):
    """Room for a few hundred rows."""

    values: Doubles  # a row a line; zero in the data rows that are not used
    spare: Doubles  # the same shape, for whoever needs it
    columns: Ints  # the basis column that each slot touches
    lengths: Floats  # of each line


class Columns:
    """A batch of unnamed columns: an array or None for each line, and each row's cell in each grouping."""

    def __init__(self, basis: Basis, lines: Sequence[AnyArray | None], cells: Ints, rows: int) -> None:
        layout = basis.layout
        self.basis, self.rows = basis, rows
        self.lines = [None if values is None else _readable(values, rows) for values in lines]
        sources = [
            _NO_SOURCE if a is None else (a.ctypes.data, a.strides[0] // a.itemsize, _KINDS[a.dtype])
            for a in self.lines
        ]
        self.feed = Feed(
            np.array(sources, np.int64),
            cells,
            layout.products,
            basis.slots,
            layout.channels,
            0 if lines[layout.weight_line] is None else layout.weight_line,
            0 if lines[layout.count_line] is None else layout.count_line,
            np.empty(rows, np.bool_),
        )

    def with_line(self, line: int, values: AnyArray | None) -> "Columns":
        lines = [values if at == line else old for at, old in enumerate(self.lines)]
        return Columns(self.basis, lines, self.feed.cells, self.rows)

    def new_tile(self) -> Tile:
        lines, rows = max(len(self.lines), 4), min(self.rows, TILE_ROWS)
        if rows < TILE_ROWS:
            room = np.zeros((4, lines, rows))
        else:
            # Loads that straddle cache lines run at half speed, and rows 4 KB apart share cache sets.
            flat = np.zeros(4 * lines * (rows + 8) + 8)
            skip = -flat.ctypes.data % 64 // 8
            room = flat[skip : skip - 8].reshape(4, lines, rows + 8)
        return Tile(room[:2], room[2:], np.empty((len(self.basis.slots), rows), np.int64), np.empty(lines))


def _readable(values: AnyArray, rows: int) -> AnyArray:
    assert values.shape == (rows,), "kernels read by address, with no bounds"
    stride = values.strides[0]
    if values.dtype in _KINDS and stride >= 0 and stride % values.itemsize == 0 and values.flags.aligned:
        return values
    return values.astype(np.float64)


def reset_summary(summary: Floats) -> None:
    for line in lanes(summary.shape[1]):
        summary[LEAST, line], summary[MOST, line] = np.inf, -np.inf
        summary[SUM, line], summary[SQUARES, line], summary[ABSENT, line] = 0.0, 0.0, 0.0
        summary[FRACTION, line] = 0.0


def _convert(source: AnyArray, start: int, step: int, rows: int, out: Floats) -> None:
    part = source[start * step :]
    if step == 1:
        for r in lanes(rows):
            out[r] = part[r]
    else:
        for r in lanes(rows):
            out[r] = part[np.uint64(r) * np.uint64(step)]


def _gather(feed: Feed, line: int, start: int, rows: int, out: Floats) -> None:
    address, step, kind = feed.sources[line, ADDRESS], feed.sources[line, STEP], feed.sources[line, KIND]
    extent = (start + rows - 1) * step + 1
    if kind == FLOAT64:
        _convert(memory(address, extent, np.float64), start, step, rows, out)
    elif kind == FLOAT32:
        _convert(memory(address, extent, np.float32), start, step, rows, out)
    elif kind == INT64:
        _convert(memory(address, extent, np.int64), start, step, rows, out)
    else:
        _convert(memory(address, extent, np.int32), start, step, rows, out)


def _in_place(feed: Feed, line: int) -> bool:
    """Whether a source is adjacent floats already. Any other is gathered into the spare room first."""
    return bool(feed.sources[line, KIND] == FLOAT64 and feed.sources[line, STEP] == 1)


def _raw_address(feed: Feed, tile: Tile, line: int, start: int) -> int:
    if _in_place(feed, line):
        return int(feed.sources[line, ADDRESS] + 8 * start)
    return int(np.int64(tile.spare[0, line].ctypes.data))


def _screen(raw: Floats, keep: Floats, rows: int, summary: Floats, line: int) -> None:
    """Strike out the rows where a value is not finite, and count them."""
    probe = 0.0
    for r in lanes(rows):
        probe = plus_product(probe, raw[r], 0.0)
    if probe == 0:
        return
    absent = infinite = 0.0
    for r in lanes(rows):
        size = np.abs(raw[r])
        keep[r] = pick(size < np.inf, keep[r], 0.0)
        absent = plus(absent, pick(size != size, 1.0, 0.0))
        infinite = plus(infinite, pick(size == np.inf, 1.0, 0.0))
    summary[ABSENT, line] += absent
    summary[ABSENT, 0] += infinite


def _shift(
    raw: Floats, tile: Tile, line: int, count_line: int, rows: int, frame: Floats, summary: Floats
) -> None:
    keep, count, high = tile.values[0, 0], tile.values[0, count_line], tile.values[0, line]
    first = 0
    while first < rows - 1 and keep[first] == 0:
        first += 1
    scale = frame[SCALE, line]
    shift = frame[SHIFT, line] * scale
    # A used row stands in for the others, since a minimum that skips rows does not vectorise.
    least = most = stand_in = raw[first] if keep[first] > 0 else frame[SHIFT, line]
    total = squares = 0.0
    for r in lanes(rows):
        value = pick(keep[r] > 0, raw[r], stand_in)
        worked = (value * scale - shift) * keep[r]
        counted = count[r] * worked
        high[r] = worked
        least, most = lesser(least, value), greater(most, value)
        total, squares = plus(total, counted), plus_product(squares, counted, worked)
    if keep[first] > 0:
        summary[LEAST, line], summary[MOST, line] = (
            min(summary[LEAST, line], least),
            max(summary[MOST, line], most),
        )
    summary[SUM, line] += total
    summary[SQUARES, line] += squares


def _shift_error(raw: Floats, tile: Tile, line: int, rows: int, frame: Floats) -> None:
    keep, low, scale = tile.values[0, 0], tile.values[1, line], frame[SCALE, line]
    shift = frame[SHIFT, line] * scale
    for r in lanes(rows):
        low[r] = pick(keep[r] > 0, two_sum(raw[r] * scale, -shift)[1], 0.0)


def multiply_lines(
    values: Doubles, left: int, right: int, out: Doubles, line: int, rows: int, exact: bool
) -> None:
    a, b, high = values[0, left], values[0, right], out[0, line]
    if exact:
        a_low, b_low, low = values[1, left], values[1, right], out[1, line]
        for r in lanes(rows):
            high[r], low[r] = multiply((a[r], a_low[r]), (b[r], b_low[r]))
    else:
        for r in lanes(rows):
            high[r] = a[r] * b[r]


def load(feed: Feed, frame: Floats, start: int, rows: int, exact: bool, tile: Tile, summary: Floats) -> None:
    """Fill the tile from `rows` rows, and add them to the summary. Low parts are filled only if `exact`."""
    keep, used = tile.values[0, 0], feed.used[start : start + rows]
    for r in lanes(rows):
        keep[r] = 1.0
    for slot in range(feed.channels, len(feed.slots)):
        cells, columns = feed.cells[feed.slots[slot, GROUPING], start : start + rows], tile.columns[slot]
        first = feed.slots[slot, FIRST]
        for r in lanes(rows):
            keep[r] = pick(cells[r] < 0, 0.0, keep[r])
            columns[r] = pick(cells[r] < 0, 0, first + cells[r])
    for line in range(len(feed.sources)):
        if feed.sources[line, ADDRESS]:
            raw = memory(_raw_address(feed, tile, line, start), rows, np.float64)
            if not _in_place(feed, line):
                _gather(feed, line, start, rows, raw)
            _screen(raw, keep, rows, summary, line)
    # Backwards, so that the frequencies are in place for the others' sums.
    for line in range(len(feed.sources) - 1, 0, -1):
        if feed.sources[line, ADDRESS]:
            raw = memory(_raw_address(feed, tile, line, start), rows, np.float64)
            _shift(raw, tile, line, 0 if line == feed.count_line else feed.count_line, rows, frame, summary)
            if exact:
                _shift_error(raw, tile, line, rows, frame)
    count, total = tile.values[0, feed.count_line], 0.0
    for r in lanes(rows):
        used[r] = keep[r] > 0
        total = plus(total, count[r])
    summary[SUM, 0] += total
    for k in range(len(feed.products)):
        line, left, right = feed.products[k, 0], feed.products[k, 1], feed.products[k, 2]
        multiply_lines(tile.values, left, right, tile.values, line, rows, exact)
