"""The kernel that turns rows into cross-products, in a fast and a precise tier."""

import math

import numpy as np

from lminfer.arrays import Floats
from lminfer.numerics.doubles import Doubles, Pair, add, add_product, loose_product, two_sum
from lminfer.numerics.layout import FIRST, GROUPING, MONOMIAL
from lminfer.numerics.matrices import get, put
from lminfer.numerics.primitives import (
    Lane,
    add_at,
    adjacent,
    fma,
    greater,
    multiply_add,
    plus,
    plus_product,
    put_quad,
    quad,
    quads_in,
)
from lminfer.numerics.scaling import choose_scaling
from lminfer.numerics.tiles import FRACTION, Feed, Tile, capacity, load, multiply_columns, reset_summary

# What a scan does: choose the scaling, or add up cross-products in one of the tiers.
SURVEY, FAST, PRECISE = 0, 1, 2

Four = tuple[Lane, Lane, Lane, Lane]


def _four_monomials(first: int, count: int) -> tuple[int, int, int, int]:
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


def _plus_four(sums: Four, a: Lane, b: Four) -> Four:
    return (
        plus_product(sums[0], a, b[0]),
        plus_product(sums[1], a, b[1]),
        plus_product(sums[2], a, b[2]),
        plus_product(sums[3], a, b[3]),
    )


def _add_fast(weighted: Floats, values: Floats, monomial_count: int, rows: int, gram: Doubles) -> None:
    """Four monomials by four, so that the sums stay in registers."""
    for i in range(0, monomial_count, 4):
        a0, a1, a2, a3 = _four_monomials(i, monomial_count)
        for j in range(0, i + 1, 4):
            b0, b1, b2, b3 = _four_monomials(j, monomial_count)
            s0 = s1 = s2 = s3 = (0.0, 0.0, 0.0, 0.0)
            for r in adjacent(rows):
                b = (values[b0, r], values[b1, r], values[b2, r], values[b3, r])
                s0, s1 = _plus_four(s0, weighted[a0, r], b), _plus_four(s1, weighted[a1, r], b)
                s2, s3 = _plus_four(s2, weighted[a2, r], b), _plus_four(s3, weighted[a3, r], b)
            sums = (s0, s1, s2, s3)
            for p in range(min(4, monomial_count - i)):
                for q in range(min(4, i + p - j + 1)):
                    put(gram, i + p, j + q, add(get(gram, i + p, j + q), (sums[p][q], 0.0)))


def _length(values: Floats, rows: int) -> float:
    squares = 0.0
    for r in adjacent(rows):
        squares = plus_product(squares, values[r], values[r])
    return math.sqrt(squares)


def _add_precise(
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


def _add_four(gram: Doubles, i: Lane, first: int, a: Pair, values: Doubles, r: Lane) -> None:
    """Add a times four monomials of row r to row i of the cross-products."""
    p, q, s, t = np.uint64(first), np.uint64(first + 1), np.uint64(first + 2), np.uint64(first + 3)
    high, low, value_high, value_low = gram[0, i], gram[1, i], values[0, :, r], values[1, :, r]
    total = add_product(
        (quad(high[p], high[q], high[s], high[t]), quad(low[p], low[q], low[s], low[t])),
        a,
        (
            quad(value_high[p], value_high[q], value_high[s], value_high[t]),
            quad(value_low[p], value_low[q], value_low[s], value_low[t]),
        ),
    )
    put_quad(high, first, total[0])
    put_quad(low, first, total[1])


def _add_cells(feed: Feed, weighted: Doubles, tile: Tile, rows: int, gram: Doubles) -> None:
    """The slots that factors split, as sums by cell. Always exact, so that margins add up."""
    values, columns, slots, quads = tile.values, tile.columns, feed.slots, quads_in(feed.monomial_count)
    for slot in range(feed.monomial_count, len(slots)):
        monomial, own = np.uint64(slots[slot, MONOMIAL]), columns[slot]
        for r in adjacent(rows):
            i, a = np.uint64(own[r]), get(weighted, monomial, r)
            for k in range(quads):
                _add_four(gram, i, 4 * k, a, values, r)
            for last in range(4 * quads, feed.monomial_count):
                j = np.uint64(last)
                add_at(gram, i, j, loose_product(a, get(values, j, r)))
        for other in range(feed.monomial_count, slot):
            if slots[other, GROUPING] != slots[slot, GROUPING]:
                partner, theirs = np.uint64(slots[other, MONOMIAL]), columns[other]
                for r in adjacent(rows):
                    term = loose_product(get(weighted, monomial, r), get(values, partner, r))
                    add_at(gram, np.uint64(own[r]), np.uint64(theirs[r]), term)


def _complete(feed: Feed, gram: Doubles) -> None:
    """Fill in the products within a cell, which repeat those with the unsplit monomials, and then mirror."""
    slots, size = feed.slots, gram.shape[1]
    for slot in range(feed.monomial_count, len(slots)):
        first, stop = slots[slot, FIRST], slots[slot + 1, FIRST] if slot + 1 < len(slots) else size
        for other in range(feed.monomial_count, slot + 1):
            if slots[other, GROUPING] == slots[slot, GROUPING]:
                for i in range(first, stop):
                    put(gram, i, i - first + slots[other, FIRST], get(gram, i, slots[other, MONOMIAL]))
    for i in range(size):
        for j in range(i):
            if gram[0, i, j] != 0:
                put(gram, j, i, get(gram, i, j))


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
                multiply_columns(tile.values, monomial, feed.weight_column, weighted, monomial, rows, precise)
        if task == PRECISE:
            _add_precise(weighted, tile.values, feed.monomial_count, rows, tile.lengths, gram)
        else:
            _add_fast(weighted[0], tile.values[0], feed.monomial_count, rows, gram)
        _add_cells(feed, weighted, tile, rows, gram)
    if task == SURVEY:
        choose_scaling(feed, summary, scaling)
    else:
        _complete(feed, gram)
