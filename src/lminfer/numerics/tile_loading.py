"""Loading a few hundred rows into a tile: screened, shifted, scaled and multiplied out."""

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.numerics.doubles import Doubles, multiply, two_sum
from lminfer.numerics.layout import FIRST, GROUPING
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
from lminfer.numerics.tiles import (
    ABSENT,
    ADDRESS,
    FLOAT32,
    FLOAT64,
    FRACTION,
    GAPS,
    INT32,
    INT64,
    KIND,
    LEAST,
    MOST,
    SCALE,
    SHIFT,
    SQUARES,
    STEP,
    SUM,
    Feed,
    Tile,
    whole_octets,
)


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
