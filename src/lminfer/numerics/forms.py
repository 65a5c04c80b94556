"""The kernel that evaluates linear and quadratic forms in each row of the basis, without building it."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.doubles import Doubles, add_product
from lminfer.numerics.jit import Kernel
from lminfer.numerics.layout import MONOMIAL
from lminfer.numerics.matrices import LANE_SECONDS, ROW_SECONDS, add_multiple, clear, get
from lminfer.numerics.primitives import adjacent, multiply_add, pack, pack_of, packs, pick, put_pack
from lminfer.numerics.tile_loading import load, reset_summary
from lminfer.numerics.tiles import Columns, Feed, Tile, capacity, whole_octets
from lminfer.stacks import models_first

# Columns of the tile's spare room.
_SUM, _SQUARE, _GATHERED = 0, 1, 2
_NO_SQUARE = np.zeros((2, 0, 0))


def _add_products(tile: Tile, target: int, column: int, monomial: int, rows: int, precise: bool) -> None:
    """Add a spare column times a monomial to another spare column."""
    high, a, b = tile.spare[0, target], tile.spare[0, column], tile.values[0, monomial]
    if precise:
        low, a_low, b_low = tile.spare[1, target], tile.spare[1, column], tile.values[1, monomial]
        for r in adjacent(rows):
            high[r], low[r] = add_product((high[r], low[r]), (a[r], a_low[r]), (b[r], b_low[r]))
    else:
        for r in adjacent(rows):
            high[r] += a[r] * b[r]


def _add_monomials(times: Floats, values: Floats, count: int, by: Floats, rows: int, total: Floats) -> None:
    """Add by·Σ times·values over the first monomials in float64, four a round to spare loads and stores."""
    for j in range(0, count, 4):
        k, m, n = min(j + 1, count - 1), min(j + 2, count - 1), min(j + 3, count - 1)
        a, b = times[j], times[k] if k > j else 0.0
        c, d = times[m] if m > k else 0.0, times[n] if n > m else 0.0
        first, second, third, fourth = values[j], values[k], values[m], values[n]
        for r in packs(rows):
            some = multiply_add(pack(second, r), b, pack(first, r) * a)
            some = multiply_add(pack(fourth, r), d, multiply_add(pack(third, r), c, some))
            put_pack(total, r, multiply_add(pack(by, r), some, pack(total, r)))


def _combine(
    feed: Feed, tile: Tile, matrix: Doubles, i: int, split: bool, slots: int, rows: int, precise: bool
) -> None:
    """Sum the first `slots` slots, by row i of the matrix or, if `split`, by the row that slot i touches."""
    summed = 0 if split or precise else min(slots, feed.monomial_count)
    clear(tile.spare[0, _SUM, : whole_octets(rows)])
    _add_monomials(matrix[0, i], tile.values[0], summed, tile.values[0, 0], rows, tile.spare[0, _SUM])
    if precise:
        clear(tile.spare[1, _SUM, :rows])
    for j in range(summed, slots):
        if split or j >= feed.monomial_count:
            for part in range(2 if precise else 1):
                gathered, table = tile.spare[part, _GATHERED], matrix[part]
                for r in adjacent(rows):
                    row = tile.columns[i, r] if split else i
                    column = tile.columns[j, r] if j >= feed.monomial_count else j
                    gathered[r] = table[np.uint64(row), np.uint64(column)]
            _add_products(tile, _SUM, _GATHERED, feed.slots[j, MONOMIAL], rows, precise)
        elif matrix[0, i, j] != 0:
            add_multiple(tile.spare, _SUM, get(matrix, i, j), tile.values, j, 0, rows)


def _write(tile: Tile, column: int, out: Floats, at: int, start: int, rows: int) -> None:
    keep = tile.values[0, 0]
    for part in range(len(out)):
        source, target = tile.spare[part, column], out[part, at, start : start + rows]
        for r in adjacent(rows):
            target[r] = pick(keep[r] > 0, source[r], np.nan)


def _evaluate_tile(
    feed: Feed, forms: Doubles, lower: Doubles, precise: bool, tile: Tile, out: Floats, start: int, rows: int
) -> None:
    for i in range(forms.shape[1]):
        _combine(feed, tile, forms, i, False, len(feed.slots), rows, precise)
        _write(tile, _SUM, out, i, start, rows)
    if lower.shape[1]:
        square = tile.spare[0, _SQUARE, : whole_octets(rows)]
        clear(square)
        if precise:
            clear(tile.spare[1, _SQUARE, :rows])
        for i in range(len(feed.slots)):
            if i < feed.monomial_count and not precise:
                _add_monomials(lower[0, i], tile.values[0], i + 1, tile.values[0, i], rows, square)
            else:
                _combine(feed, tile, lower, i, i >= feed.monomial_count, i + 1, rows, precise)
                _add_products(tile, _SQUARE, _SUM, feed.slots[i, MONOMIAL], rows, precise)
        for r in packs(rows):  # rounding must not make it negative
            put_pack(square, r, pick(pack(square, r) * -1.0 > 0, pack_of(0.0), pack(square, r)))
        _write(tile, _SQUARE, out, forms.shape[1], start, rows)


def _evaluate_into(
    feed: Feed,
    bounds: Ints,
    scalings: Floats,
    forms: Floats,
    lowers: Floats,
    precise: bool,
    tile: Tile,
    summaries: Floats,
    out: Floats,
) -> None:
    for model in range(len(scalings)):
        reset_summary(summaries[model])
        for start in range(bounds[model], bounds[model + 1], max(capacity(tile), 1)):
            rows = min(capacity(tile), bounds[model + 1] - start)
            load(feed, scalings[model], start, rows, precise, tile, summaries[model])
            _evaluate_tile(feed, forms[model], lowers[model % len(lowers)], precise, tile, out, start, rows)


_evaluate = Kernel(_evaluate_into)


def folded(square: Doubles) -> Doubles:
    """A symmetric matrix as the lower triangle that has the same quadratic form."""
    size = square.shape[-1]
    return square * (np.tri(size) + np.tri(size, k=-1))


def evaluate(
    columns: Columns,
    scaling: Floats,
    forms: Doubles,
    lower: Doubles | None = None,
    *,
    precise: bool,
    low: bool = False,
    bounds: Ints | None = None,
) -> tuple[Floats, Floats]:
    """Each form at each row, then the quadratic form of a `folded` matrix if given; and the rows' summary.

    The result is forms × rows, behind an axis for the high and, if asked for, the low parts. Rows that are
    not used hold NaN. Each model of a stack has the rows from one of `bounds` to the next.
    """
    slots, count, scalings = len(columns.basis.slots), forms.shape[-2], models_first(scaling, 2)
    out = np.empty((1 + low, count + (lower is not None), columns.rows))
    summaries = np.empty((len(scalings), 6, len(columns.arrays)))
    steps = 2 * len(columns.arrays) + slots * (count + (0 if lower is None else slots / 2 + 1))
    run = _evaluate.for_job(steps * (len(scalings) * ROW_SECONDS + columns.rows * LANE_SECONDS))
    run(
        columns.feed,
        np.array([0, columns.rows] if bounds is None else bounds, np.int64),
        scalings,
        models_first(forms, 3),
        models_first(_NO_SQUARE if lower is None else lower, 3),
        precise or low,
        columns.new_tile(compiled=run == _evaluate.compiled),
        summaries,
        out,
    )
    return out, summaries[0] if bounds is None else summaries.swapaxes(0, 1)
