"""The kernels that add rows of the basis up by level, and take the levels' effects out of them.

A *term* is one column of effects for each level of a factor: its dummies, times a variable if it is a slope.
A *table* has a row for each level of each term, and a column for each column of the basis. Its width is a
multiple of eight, so that a level is read and written a cache line at a time.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints
from lminfer.numerics.doubles import Doubles, add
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
from lminfer.numerics.tiles import SCALE, Columns, Feed, Tile, capacity, load, reset_summary

# Columns of the table of terms: two addresses, and the term's first row in a table.
CODES, VALUES, FIRST_ROW = 0, 1, 2
_STEP_NUMBERS = 1 << 19  # of deviations held at once, so that they stay in the cache
_NO_CELLS, _NO_TABLE = np.zeros((0, 0), np.int32), np.zeros((0, 0))


class Term(NamedTuple):
    codes: Ints  # int32: each row's level; −1 only in a row that is not used
    values: Floats | None = None  # finite; None for an intercept
    first_row: int = 0

    def at(self, rows: slice | Ints) -> "Term":
        return Term(self.codes[rows], None if self.values is None else self.values[rows], self.first_row)


def _addresses(terms: Sequence[Term]) -> Ints:
    """Terms as kernels see them. Whoever calls the kernel keeps the terms alive."""
    assert all(term.codes.dtype == np.int32 and term.codes.flags.c_contiguous for term in terms)
    rows = [
        (t.codes.ctypes.data, 0 if t.values is None else t.values.ctypes.data, t.first_row) for t in terms
    ]
    return np.array(rows, np.int64).reshape(-1, 3)


def new_table(rows: int, columns: int) -> Floats:
    width = -(-columns // 8) * 8
    flat = np.zeros(rows * width + 8)
    skip = -flat.ctypes.data % 64 // 8
    return flat[skip : skip + rows * width].reshape(rows, width)


def _floats_at(address: int, start: int, ones: Floats) -> int:
    """The address of some values from row `start`, or else that of the ones."""
    return address + 8 * start if address else int(np.int64(ones.ctypes.data))


def _gather(
    terms: Ints, table: Floats, start: int, rows: int, ones: Floats, fresh: bool, dense: Floats
) -> None:
    """Subtract each row's effects from `dense` or, if `fresh`, from nothing."""
    for k in range(len(terms)):
        codes = memory(terms[k, CODES] + 4 * start, rows, np.int32)
        values = memory(_floats_at(terms[k, VALUES], start, ones), rows, np.float64)
        for first in range(0, table.shape[1], 8):
            for r in adjacent(rows):
                effect = (
                    octet(table, pick(codes[r] < 0, 0, terms[k, FIRST_ROW] + codes[r]), first) * values[r]
                )
                put_octet(dense, r, first, -effect if fresh and not k else octet(dense, r, first) - effect)


def _scatter(
    terms: Ints, dense: Floats, weights: Floats, start: int, rows: int, ones: Floats, table: Floats
) -> None:
    """Add each row of `dense`, weighted, to its level in each term."""
    for k in range(len(terms)):
        codes = memory(terms[k, CODES] + 4 * start, rows, np.int32)
        values, first_row = (
            memory(_floats_at(terms[k, VALUES], start, ones), rows, np.float64),
            terms[k, FIRST_ROW],
        )
        for first in range(0, table.shape[1], 8):
            for r in adjacent(rows):
                row = octet(dense, r, first) * (weights[r] * values[r])
                add_octet(table, pick(codes[r] < 0, 0, first_row + codes[r]), first, row)


def _weigh_by_residuals(form: Floats, rows: int, dense: Floats, turned: Floats, weights: Floats) -> None:
    """Put the residuals in the constant's column, and their products with the weights in `turned[0]`."""
    transpose_into(dense, rows, len(form), turned)
    residuals = turned[0]
    clear(residuals)
    for column in range(1, len(form)):
        times, values = form[column], turned[column]
        for r in adjacent(rows):
            residuals[r] += times * values[r]
    for r in adjacent(rows):
        dense[r, 0], residuals[r] = residuals[r], residuals[r] * weights[r]


def _spread(feed: Feed, tile: Tile, rows: int, dense: Floats) -> None:
    """Write out the tile's rows of the basis."""
    if len(feed.slots) > feed.monomial_count:
        clear(dense.reshape(dense.size))
    transpose_into(tile.values[0], feed.monomial_count, rows, dense)
    for slot in range(feed.monomial_count, len(feed.slots)):
        values, columns = tile.values[0, feed.slots[slot, MONOMIAL]], tile.columns[slot]
        for r in lanes(rows):
            dense[r, np.uint64(columns[r])] += values[r]


def _write_out(
    feed: Feed, tile: Tile, turned: Floats, at: int, rows: int, precise: bool, out: Floats
) -> None:
    """`turned` holds the effects, a row a column, with the sign changed."""
    keep = tile.values[0, 0]
    for column in range(1, len(out)):
        target, effects = out[column, at : at + rows], turned[column]
        if column < feed.monomial_count:
            high = tile.values[0, column]
            for r in adjacent(rows):
                value = high[r] + effects[r]
                target[r] = pick(keep[r] > 0, value, np.nan)
            if precise:
                low = tile.values[1, column]
                for r in adjacent(rows):
                    target[r] += low[r]
        else:
            for r in adjacent(rows):
                target[r] = pick(keep[r] > 0, effects[r], np.nan)
    for slot in range(feed.monomial_count, len(feed.slots)):
        values, columns = tile.values[0, feed.slots[slot, MONOMIAL]], tile.columns[slot]
        for r in lanes(rows):
            out[np.uint64(columns[r]), np.uint64(at) + np.uint64(r)] += values[r]


class _Task(NamedTuple):
    """With no effects, rows are summed. Otherwise they lose their effects, and are written out or scored."""

    terms: Ints
    effects: Floats = _NO_TABLE
    precise: bool = False
    targets: Ints = np.zeros((0, 3), np.int64)  # the terms by which to sum
    form: Floats = np.zeros(0)  # of the residual, which multiplies the rows that are summed


def _sweep_into(
    feed: Feed,
    scaling: Floats,
    span: tuple[int, int],
    task: _Task,
    tile: Tile,
    dense: Floats,
    turned: Floats,
    summary: Floats,
    out: Floats,
) -> None:
    reset_summary(summary)
    ones, summing = tile.values[0, 0], len(task.targets) > 0  # with zeros in the rows that are not used
    for start in range(span[0], span[1], capacity(tile)):
        rows, weights = min(capacity(tile), span[1] - start), tile.values[0, feed.weight_column]
        load(feed, scaling, start, rows, task.precise, tile, summary)
        if summing:
            _spread(feed, tile, rows, dense)
        if len(task.effects):
            _gather(task.terms, task.effects, start, rows, ones, not summing, dense)
        if len(task.form):
            _weigh_by_residuals(task.form, rows, dense, turned, weights)
            weights = turned[0]
        if summing:
            _scatter(task.targets, dense, weights, start, rows, ones, out)
        else:
            transpose_into(dense, rows, len(out), turned)
            _write_out(feed, tile, turned, start - span[0], rows, task.precise, out)


_sweep = Kernel(_sweep_into)


@lru_cache(maxsize=64)
def _flat_layout(size: int) -> Layout:
    return Layout(size - 1, 0, ())


class Block(NamedTuple):
    """A batch of rows, the scaling in which to work them, and their terms."""

    columns: Columns
    scaling: Floats
    terms: Sequence[Term]

    def _run(self, span: tuple[int, int], task: _Task, out: Floats) -> Floats:
        columns = self.columns
        steps = 2 * len(columns.arrays) + max(columns.basis.size, 8) * len(self.terms)
        run = _sweep.for_job(steps * (ROW_SECONDS + (columns.rows - span[0]) * LANE_SECONDS))
        tile, summary = columns.new_tile(compiled=run == _sweep.compiled), np.empty((6, len(columns.arrays)))
        dense = new_table(capacity(tile) + 8, columns.basis.size)
        run(columns.feed, self.scaling, span, task, tile, dense, new_table(*dense.shape[::-1]), summary, out)
        return summary

    def add_sums(self, table: Floats) -> None:
        """Add the weighted rows to their levels. An intercept's column 0 gets the sum of the weights."""
        terms = _addresses(self.terms)
        self._run((0, self.columns.rows), _Task(terms, targets=terms), table)

    def add_scores(self, effects: Floats, form: Floats, by: Term, table: Floats) -> Floats:
        """Add w·r·(the row less its effects) to the levels of a term, where r is a form in that row.

        Column 0 gets Σ w·r². Returns the rows' summary.
        """
        task = _Task(_addresses(self.terms), effects, False, _addresses([by]), np.array(form))
        return self._run((0, self.columns.rows), task, table)

    def deviations(
        self, table: Floats, precise: bool, rows: slice = slice(None), out: Floats | None = None
    ) -> tuple["Block", Floats]:
        """Some rows less their effects, in the same basis but with no cells; and the rows' summary."""
        start, stop, _ = rows.indices(self.columns.rows)
        layout = self.columns.basis.layout
        out = np.empty((self.columns.basis.size, stop - start)) if out is None else out
        summary = self._run((start, stop), _Task(_addresses(self.terms), table, precise), out)
        weights = self.columns.arrays[layout.weight_column]
        block = flat_block(
            out[1:, : stop - start],
            None if weights is None else weights[rows],
            self.scaling[SCALE, layout.weight_column],
            [term.at(rows) for term in self.terms],
        )
        return block, summary

    def deviations_in_steps(self, table: Floats, precise: bool) -> Iterator["Block"]:
        """Each block is written over the one before."""
        size, rows = self.columns.basis.size, self.columns.rows
        step = max(_STEP_NUMBERS // size, 4096)
        out = np.empty((size, min(step, rows)))
        for start in range(0, rows, step):
            yield self.deviations(table, precise, slice(start, start + step), out)[0]

    def cross_products(self, precise: bool) -> Doubles:
        return cross_products(self.columns, self.scaling, precise=precise)[1]

    def within(self, table: Floats, precise: bool) -> Doubles:
        """The cross-products of the rows less their effects."""
        total = np.zeros((2, self.columns.basis.size, self.columns.basis.size))
        for block in self.deviations_in_steps(table, precise):
            total[:] = add(total, block.cross_products(precise))
        return total


def without_rows(columns: Columns, dropped: Bools) -> Columns:
    """The last watched column marks the rows to leave out."""
    marker = columns.basis.layout.variable_columns[-1]
    earlier = columns.arrays[marker]
    return columns.with_column(marker, np.where(dropped, np.nan, 0.0 if earlier is None else earlier))


def flat_block(
    values: Floats, weights: AnyArray | None, weight_scale: float, terms: Sequence[Term] = ()
) -> Block:
    """Rows given in full, as worked values of every basis column but the constant: columns × rows."""
    layout = _flat_layout(len(values) + 1)
    columns = Columns(basis_of(layout, ()), [None, *values, weights, None], _NO_CELLS, values.shape[1])
    scaling = plain_scaling(np.zeros(layout.column_count))
    scaling[SCALE, layout.weight_column] = weight_scale
    return Block(columns, scaling, terms)
