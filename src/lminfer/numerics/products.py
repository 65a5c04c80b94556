"""The kernel that turns rows into cross-products, in a fast and a precise tier."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, aligned
from lminfer.numerics.doubles import Doubles, add, loose_product, two_sum
from lminfer.numerics.layout import FIRST, GROUPING, MONOMIAL, Basis
from lminfer.numerics.matrices import get, put
from lminfer.numerics.primitives import (
    Lane,
    add_at,
    add_doubles_octet,
    adjacent,
    count_at,
    fma,
    greater,
    lanes,
    multiply_add,
    octet,
    pack,
    pack_of,
    pack_width,
    packs,
    plus,
    plus_product,
    prefetch,
    transpose_into,
)
from lminfer.numerics.scaling import choose_scaling
from lminfer.numerics.tile_loading import load, multiply_columns, reset_summary
from lminfer.numerics.tiles import FRACTION, Feed, Tile, capacity, whole_octets

# What a scan does: choose the scaling, or add up cross-products in one of the tiers.
SURVEY, FAST, PRECISE = 0, 1, 2

_PANEL = 64  # monomials, whose rows in a tile stay in the second cache
_MOST_TURNS = 4

Four = tuple[Lane, Lane, Lane, Lane]


class CellScratch(NamedTuple):
    """Scratch for the sums by cell, which go along the monomials but the constant."""

    rows: Doubles  # the tile's monomials, transposed
    sums: Doubles  # a row for each column of the basis; zero between scans


_NO_CELLS = CellScratch(np.zeros((2, 0, 0)), np.zeros((2, 0, 0)))


def new_cell_scratch(basis: Basis, tile: Tile) -> CellScratch:
    if not basis.cell_counts:
        return _NO_CELLS
    width = whole_octets(basis.layout.monomial_count - 1)
    return CellScratch(
        aligned((2, whole_octets(capacity(tile)), width), zeros=True),
        aligned((2, basis.size, width), zeros=True),
    )


def _four_rows(values: Floats, first: int, count: int) -> Four:
    second, third, fourth = min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)
    return values[first], values[second], values[third], values[fourth]


def _ended(sums: Four) -> Four:
    return plus(0.0, sums[0]), plus(0.0, sums[1]), plus(0.0, sums[2]), plus(0.0, sums[3])


def _plus_four(sums: Four, a: Lane, b: Four) -> Four:
    return (
        plus_product(sums[0], a, b[0]),
        plus_product(sums[1], a, b[1]),
        plus_product(sums[2], a, b[2]),
        plus_product(sums[3], a, b[3]),
    )


def _ahead(tile: Tile, column: int) -> int:
    """The address of a column's next rows; for want of one, an address that is in the cache already."""
    if column < len(tile.ahead) and tile.ahead[column]:
        return int(tile.ahead[column])
    return int(np.int64(tile.values.ctypes.data))


def _sixteen_sums(
    a: Four, b: Four, rows: int, ahead: tuple[int, int], pace: int
) -> tuple[Four, Four, Four, Four]:
    """Four monomials by four, so that the sums stay in registers."""
    zero, (first, second) = pack_of(0.0), ahead
    s0 = s1 = s2 = s3 = (zero, zero, zero, zero)
    for r in packs(rows):
        if pace:
            prefetch(first)
            prefetch(second)
            first, second = first + pace, second + pace
        values = (pack(b[0], r), pack(b[1], r), pack(b[2], r), pack(b[3], r))
        s0, s1 = _plus_four(s0, pack(a[0], r), values), _plus_four(s1, pack(a[1], r), values)
        s2, s3 = _plus_four(s2, pack(a[2], r), values), _plus_four(s3, pack(a[3], r), values)
    return _ended(s0), _ended(s1), _ended(s2), _ended(s3)


def add_fast(weighted: Floats, values: Floats, count: int, rows: int, tile: Tile, gram: Doubles) -> None:
    """Meanwhile the blocks prefetch the second halves of the next rows, two columns each, at an even pace."""
    block, side = 0, (count + 3) // 4
    turns = min(max(side * (side + 1) // count, 1), _MOST_TURNS)  # the blocks that share two columns
    for panel in range(0, count, _PANEL):
        for i in range(panel, count, 4):
            for j in range(panel, min(i + 1, panel + _PANEL), 4):
                column, offset = 1 + block // turns * 2, 4 * rows + block % turns * (4 * rows // turns)
                ahead = _ahead(tile, column) + offset, _ahead(tile, column + 1) + offset
                pace, block = 4 * pack_width() // turns if column < count else 0, block + 1
                sums = _sixteen_sums(
                    _four_rows(weighted, i, count), _four_rows(values, j, count), rows, ahead, pace
                )
                for p in range(min(4, count - i)):
                    for q in range(min(4, i + p - j + 1)):
                        put(gram, i + p, j + q, add(get(gram, i + p, j + q), (sums[p][q], 0.0)))


def _length(values: Floats, rows: int) -> float:
    squares = 0.0
    for r in adjacent(rows):
        squares = plus_product(squares, values[r], values[r])
    return math.sqrt(squares)


def add_precise(
    weighted: Doubles, values: Doubles, monomial_count: int, rows: int, lengths: Floats, gram: Doubles
) -> None:
    """Adding and subtracting a bound on the sum rounds each product to one grid. On that grid the sum is
    exact in any order, so it vectorises; what the rounding left over is summed apart."""
    for i in range(monomial_count):
        a, a_low = weighted[0, i], weighted[1, i]
        lengths[i], reach = _length(values[0, i], rows), 2.01 * _length(a, rows)
        for j in range(i + 1):
            b, b_low, bound = values[0, j], values[1, j], reach * lengths[j]
            on_grid = rest = 0.0
            for r in adjacent(rows):
                rounded = multiply_add(a[r], b[r], bound) - bound
                on_grid = plus(on_grid, rounded)
                left_over = fma(a[r], b[r], -rounded)
                rest = plus(rest, multiply_add(a_low[r], b[r], multiply_add(a[r], b_low[r], left_over)))
            put(gram, i, j, add(get(gram, i, j), two_sum(on_grid, rest)))


def _add_cells(
    feed: Feed, weighted: Doubles, tile: Tile, rows: int, by_cell: CellScratch, gram: Doubles
) -> None:
    """The slots that factors split, as sums by cell. Always exact, so that margins add up."""
    values, columns, slots, count = tile.values, tile.columns, feed.slots, feed.monomial_count
    high, low = by_cell.rows[0], by_cell.rows[1]
    for part in range(2):
        transpose_into(values[part, 1:], count - 1, rows, by_cell.rows[part])
    for slot in range(count, len(slots)):
        monomial, own = np.uint64(slots[slot, MONOMIAL]), columns[slot]
        for first in range(0, count - 1, 8):
            for r in adjacent(rows):
                term = octet(high, r, first), octet(low, r, first)
                if monomial or feed.weight_column:
                    term = loose_product(get(weighted, monomial, r), term)
                add_doubles_octet(by_cell.sums, own[r], first, term)
        if monomial or feed.weight_column:
            for r in adjacent(rows):
                add_at(gram, np.uint64(own[r]), np.uint64(0), get(weighted, monomial, r))
        else:
            for r in adjacent(rows):
                count_at(gram[0, :, 0], own[r], values[0, 0, r])
        for other in range(count, slot):
            if slots[other, GROUPING] != slots[slot, GROUPING]:
                partner, theirs = np.uint64(slots[other, MONOMIAL]), columns[other]
                for r in adjacent(rows):
                    product = loose_product(get(weighted, monomial, r), get(values, partner, r))
                    add_at(gram, np.uint64(own[r]), np.uint64(theirs[r]), product)


def mirror(gram: Doubles) -> None:
    for i in range(gram.shape[1]):
        for j in range(i):
            if gram[0, i, j] != 0:
                put(gram, j, i, get(gram, i, j))


def _complete(feed: Feed, by_cell: CellScratch, gram: Doubles) -> None:
    """Fill in the products within a cell, which repeat those with the unsplit monomials, and then mirror."""
    slots, size = feed.slots, gram.shape[1]
    for i in range(feed.monomial_count, size):
        for j in lanes(feed.monomial_count - 1):
            put(gram, i, j + 1, get(by_cell.sums, i, j))
            put(by_cell.sums, i, j, (0.0, 0.0))
    for slot in range(feed.monomial_count, len(slots)):
        first, stop = slots[slot, FIRST], slots[slot + 1, FIRST] if slot + 1 < len(slots) else size
        for other in range(feed.monomial_count, slot + 1):
            if slots[other, GROUPING] == slots[slot, GROUPING]:
                for i in range(first, stop):
                    put(gram, i, i - first + slots[other, FIRST], get(gram, i, slots[other, MONOMIAL]))
    mirror(gram)


def _note_fractions(tile: Tile, rows: int, summary: Floats) -> None:
    for column in range(1, summary.shape[1]):
        values, most = tile.values[0, column], summary[FRACTION, column]
        for r in adjacent(rows):
            most = greater(most, np.abs(values[r] - np.floor(values[r])))
        summary[FRACTION, column] = most


def scan(
    feed: Feed,
    scaling: Floats,
    span: tuple[int, int, int],
    task: int,
    tile: Tile,
    by_cell: CellScratch,
    summary: Floats,
    gram: Doubles,
) -> None:
    """Summarise the tiles that begin at range(*span), and do a task with them.

    SURVEY takes a scaling with no shift and no scale, and sets them. The tiers fill a `gram` of zeros.
    """
    start, stop, jump = span
    precise = task == PRECISE or (task == FAST and len(feed.slots) > feed.monomial_count)
    weighted = tile.spare if feed.weight_column else tile.values
    reset_summary(summary)
    for at in range(start, stop, jump):
        rows = min(capacity(tile), stop - at)
        load(feed, scaling, at, rows, precise, tile, summary)
        if task == SURVEY:
            _note_fractions(tile, rows, summary)
            continue
        if feed.weight_column:
            for monomial in range(feed.monomial_count):
                multiply_columns(
                    tile.values, monomial, feed.weight_column, weighted, monomial, whole_octets(rows), precise
                )
        if task == PRECISE:
            add_precise(weighted, tile.values, feed.monomial_count, rows, tile.summary[0], gram)
        else:
            add_fast(weighted[0], tile.values[0], feed.monomial_count, rows, tile, gram)
        if len(feed.slots) > feed.monomial_count:
            _add_cells(feed, weighted, tile, rows, by_cell, gram)
    if task == SURVEY:
        choose_scaling(feed, summary, scaling)
    else:
        _complete(feed, by_cell, gram)
