"""The kernels that add rows of the basis up by level, and take the levels' effects out of them.

A *term* is one column of effects for each level of a factor: its dummies, times a variable if it is a slope.
A *table* has a row for each level of each term, and a column for each column of the basis. Its width is a
multiple of eight, so that a level is read and written a cache line at a time.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints, aligned
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.jit import Kernel
from lminfer.numerics.layout import MONOMIAL, Layout, basis_of
from lminfer.numerics.matrices import LANE_SECONDS, ROW_SECONDS, clear
from lminfer.numerics.moments import cross_products, plain_scaling
from lminfer.numerics.primitives import (
    add_octet,
    adjacent,
    lanes,
    memory,
    octet,
    pick,
    put_octet,
    transpose_into,
)
from lminfer.numerics.products import add_fast, add_precise, mirror
from lminfer.numerics.tile_loading import load, multiply_columns, reset_summary
from lminfer.numerics.tiles import SCALE, TILE_ROWS, Columns, Feed, Tile, capacity, whole_octets

# Columns of the table of terms: two addresses, and the term's first row in a table.
CODES, VALUES, FIRST_ROW = 0, 1, 2
_NARROW = 16  # columns, of which half a tile stays in the first cache both ways round
_NO_CELLS, _NO_TABLE = np.zeros((0, 0), np.int32), np.zeros((0, 0))


class Dummies(NamedTuple):
    codes: Ints  # int32: each row's level; −1 only in a row that is not used
    values: Floats | None = None  # finite; None for an intercept
    first_row: int = 0

    def at(self, rows: slice | Ints) -> "Dummies":
        return Dummies(self.codes[rows], None if self.values is None else self.values[rows], self.first_row)


def _addresses(terms: Sequence[Dummies]) -> Ints:
    """Terms as kernels see them. Whoever calls the kernel keeps the terms alive."""
    assert all(term.codes.dtype == np.int32 and term.codes.flags.c_contiguous for term in terms)
    rows = [
        (t.codes.ctypes.data, 0 if t.values is None else t.values.ctypes.data, t.first_row) for t in terms
    ]
    return np.array(rows, np.int64).reshape(-1, 3)


def new_table(rows: int, columns: int) -> Floats:
    return aligned((rows, whole_octets(columns)), zeros=True)


def _floats_at(address: int, start: int, constant: Floats) -> int:
    """The address of some values from row `start`, or else that of the constant's column."""
    return address + 8 * start if address else int(np.int64(constant.ctypes.data))


def _table_rows(terms: Ints, k: int, start: int, rows: int, out: Ints) -> None:
    """Worked out apart, as the fewer instructions a row takes, the more cache misses overlap."""
    codes, first_row = memory(terms[k, CODES] + 4 * start, rows, np.int32), terms[k, FIRST_ROW]
    for r in adjacent(rows):
        out[r] = pick(codes[r] < 0, 0, first_row + codes[r])


def _gather(terms: Ints, table: Floats, start: int, rows: int, tile: Tile, by_row: Floats) -> None:
    """Each row's effects."""
    places = tile.columns[0]
    for k in range(len(terms)):
        _table_rows(terms, k, start, rows, places)
        values = memory(_floats_at(terms[k, VALUES], start, tile.values[0, 0]), rows, np.float64)
        for first in range(0, table.shape[1], 8):
            for r in adjacent(rows):
                effect = octet(table, places[r], first) * values[r]
                put_octet(by_row, r, first, octet(by_row, r, first) + effect if k else effect)


def _scatter(
    terms: Ints, by_row: Floats, weights: Floats, start: int, rows: int, tile: Tile, table: Floats
) -> None:
    """Add each row, weighted, to its level in each term."""
    places, times = tile.columns[0], tile.spare[1, 0]
    for k in range(len(terms)):
        _table_rows(terms, k, start, rows, places)
        values = memory(_floats_at(terms[k, VALUES], start, tile.values[0, 0]), rows, np.float64)
        for r in adjacent(rows):
            times[r] = weights[r] * values[r]
        for first in range(0, table.shape[1], 8):
            for r in adjacent(rows):
                add_octet(table, places[r], first, octet(by_row, r, first) * times[r])


def _subtract_from_basis(
    feed: Feed, tile: Tile, size: int, rows: int, precise: bool, effects: Floats
) -> None:
    """Turn each column's effects into the column less them; zero in the rows that are not used."""
    keep = tile.values[0, 0]
    for r in adjacent(rows):
        effects[0, r] = keep[r]
    for column in range(1, size):
        target = effects[column]
        if column >= feed.monomial_count:
            for r in adjacent(rows):
                target[r] = pick(keep[r] > 0, -target[r], 0.0)
            continue
        high, low = tile.values[0, column], tile.values[1, column]
        for r in adjacent(rows):
            target[r] = pick(keep[r] > 0, high[r] - target[r], 0.0)
        for r in adjacent(rows if precise else 0):
            target[r] += low[r]
    for slot in range(feed.monomial_count, len(feed.slots)):
        values, columns = tile.values[0, feed.slots[slot, MONOMIAL]], tile.columns[slot]
        for r in lanes(rows):
            effects[np.uint64(columns[r]), r] += values[r]


def _weigh_by_residuals(form: Floats, rows: int, values: Floats, weights: Floats, out: Floats) -> None:
    """Put the residuals in the constant's column, and their products with the weights in `out`."""
    residuals = values[0]
    clear(residuals)
    for column in range(1, len(form)):
        times, some = form[column], values[column]
        for r in adjacent(rows):
            residuals[r] += times * some[r]
    for r in adjacent(rows):
        out[r] = residuals[r] * weights[r]


def _write_out(values: Floats, at: int, rows: int, out: Floats) -> None:
    keep = values[0]
    for column in range(1, len(out)):
        source, target = values[column], out[column, at : at + rows]
        for r in adjacent(rows):
            target[r] = pick(keep[r] > 0, source[r], np.nan)


class _Task(NamedTuple):
    """Rows lose any effects. Then they are summed by level, multiplied out, or else written out."""

    terms: Ints
    effects: Floats = _NO_TABLE
    precise: bool = False
    targets: Ints = np.zeros((0, 3), np.int64)  # the terms by which to sum
    form: Floats = np.zeros(0)  # of the residual, which multiplies the rows that are summed
    out: Floats = _NO_TABLE  # the table of sums, or the columns written out
    gram: Doubles = np.zeros((2, 0, 0))


class _Scratch(NamedTuple):
    """A tile's rows of the whole basis."""

    size: int
    by_row: Floats
    by_column: Doubles  # and then the weights
    weighted: Doubles


def _multiply_out(feed: Feed, task: _Task, tile: Tile, scratch: _Scratch, rows: int) -> None:
    values, size = scratch.by_column, scratch.size
    weighted = scratch.weighted if feed.weight_column else values
    if feed.weight_column:
        for r in adjacent(whole_octets(rows)):
            values[0, size, r] = tile.values[0, feed.weight_column, r]
        for column in range(size):
            multiply_columns(values, column, size, weighted, column, whole_octets(rows), task.precise)
    if task.precise:
        add_precise(weighted, values, size, rows, scratch.by_row[0], task.gram)
    else:
        add_fast(weighted[0], values[0], size, rows, tile, task.gram)


def _sweep_into(
    feed: Feed, scaling: Floats, task: _Task, tile: Tile, scratch: _Scratch, summary: Floats
) -> None:
    reset_summary(summary)
    size, by_row = scratch.size, scratch.by_row
    whole = len(task.effects) > 0 or size > feed.monomial_count
    values = scratch.by_column[0] if whole else tile.values[0]
    for start in range(0, len(feed.used), max(capacity(tile), 1)):
        rows, weights = min(capacity(tile), len(feed.used) - start), tile.values[0, feed.weight_column]
        load(feed, scaling, start, rows, task.precise, tile, summary)
        if len(task.effects):
            _gather(task.terms, task.effects, start, rows, tile, by_row)
            transpose_into(by_row, rows, size, values)
        elif whole:
            clear(values.reshape(values.size))
        if whole:
            _subtract_from_basis(feed, tile, size, rows, task.precise, values)
        if len(task.form):
            _weigh_by_residuals(task.form, rows, values, weights, tile.spare[0, 0])
            weights = tile.spare[0, 0]
        if len(task.targets):
            transpose_into(values, size, rows, by_row)
            _scatter(task.targets, by_row, weights, start, rows, tile, task.out)
        elif task.gram.size:
            _multiply_out(feed, task, tile, scratch, rows)
        else:
            _write_out(values, start, rows, task.out)
    mirror(task.gram)


_sweep = Kernel(_sweep_into)


@lru_cache(maxsize=64)
def _flat_layout(size: int) -> Layout:
    return Layout(size - 1, 0, ())


class LevelRows(NamedTuple):
    """A batch of rows, the scaling in which to work them, and their terms."""

    columns: Columns
    scaling: Floats
    terms: Sequence[Dummies]

    def _run(self, task: _Task) -> Floats:
        columns, size = self.columns, self.columns.basis.size
        products = task.gram[0].size * (5 if task.precise else 1) // 2
        steps = 2 * len(columns.arrays) + max(size, 8) * len(self.terms) + products
        run = _sweep.for_job(steps * (ROW_SECONDS + columns.rows * LANE_SECONDS))
        tile = columns.new_tile(
            compiled=run == _sweep.compiled,
            precise_sums=task.precise,
            fast_products=products > 0 and not task.precise,
            most=TILE_ROWS // 2 if size <= _NARROW else TILE_ROWS,
        )
        summary = np.empty((6, len(columns.arrays)))
        rows = tile.values.shape[2]
        by_column = aligned((4, whole_octets(size + 1), rows), zeros=True)
        scratch = _Scratch(size, new_table(rows, size), by_column[:2], by_column[2:])
        run(columns.feed, self.scaling, task, tile, scratch, summary)
        return summary

    def add_sums(self, table: Floats, less: Floats | None = None) -> None:
        """Add the weighted rows, `less` any effects, to their levels. Column 0 gets the weights."""
        terms = _addresses(self.terms)
        self._run(_Task(terms, _NO_TABLE if less is None else less, less is not None, terms, out=table))

    def add_scores(self, effects: Floats, form: Floats, by: Dummies, table: Floats) -> Floats:
        """Add w·r·(the row less its effects) to the levels of a term, where r is a form in that row.

        Column 0 gets Σ w·r². Returns the rows' summary.
        """
        return self._run(
            _Task(_addresses(self.terms), effects, False, _addresses([by]), np.array(form), table)
        )

    def deviations(self, effects: Floats, precise: bool) -> tuple["LevelRows", Floats]:
        """The rows less their effects, in the same basis but with no cells; and the rows' summary."""
        column, out = (
            self.columns.basis.layout.weight_column,
            np.empty((self.columns.basis.size, self.columns.rows)),
        )
        summary = self._run(_Task(_addresses(self.terms), effects, precise, out=out))
        return given_in_full(out[1:], self.columns.arrays[column], self.scaling[SCALE, column]), summary

    def within(self, effects: Floats, precise: bool) -> Doubles:
        """The cross-products of the rows less their effects."""
        gram = np.zeros((2, self.columns.basis.size, self.columns.basis.size))
        self._run(_Task(_addresses(self.terms), effects, precise, gram=gram))
        return gram

    def cross_products(self, precise: bool) -> Doubles:
        return cross_products(self.columns, self.scaling, precise=precise)[1]


def without_rows(columns: Columns, dropped: Bools) -> Columns:
    """The last watched column marks the rows to leave out."""
    marker = columns.basis.layout.variable_columns[-1]
    earlier = columns.arrays[marker]
    return columns.with_column(marker, np.where(dropped, np.nan, 0.0 if earlier is None else earlier))


def given_in_full(
    values: Floats, weights: AnyArray | None, weight_scale: float, terms: Sequence[Dummies] = ()
) -> LevelRows:
    """Rows given in full, as worked values of every basis column but the constant: columns × rows."""
    layout = _flat_layout(len(values) + 1)
    columns = Columns(basis_of(layout, ()), [None, *values, weights, None], _NO_CELLS, values.shape[1])
    scaling = plain_scaling(np.zeros(layout.column_count))
    scaling[SCALE, layout.weight_column] = weight_scale
    return LevelRows(columns, scaling, terms)
