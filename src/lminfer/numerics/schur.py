"""The normal equations of the effects, with those of the largest factor eliminated exactly.

Write D₁ for the largest factor's terms, whose columns are orthogonal, D₂ for the rest, and M₁ for the
residual maker of D₁. What remains is the Schur complement S = D₂ᵀWM₁D₂, which is applied and never stored.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.by_level import (
    CODES,
    FIRST_ROW,
    VALUES,
    Term,
    addresses,
    floats_at,
    gather,
    new_table,
    scatter,
)
from lminfer.numerics.graphs import order_by_level
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import LANE_SECONDS, ROW_SECONDS
from lminfer.numerics.primitives import add_octet, lanes, memory, octet, put_octet
from lminfer.threads import map_in_order, thread_count

_RUN_ROWS, _NUMPY_RUN_ROWS = 256, 16_384
_FEWEST_ROWS = 50_000  # for a thread
_NO_TABLE = np.zeros((0, 8))


class _Rows(NamedTuple):
    """Sorted by the largest factor."""

    largest: Ints  # tables of terms
    rest: Ints
    weights: int  # an address, or 0
    inverse: Floats  # of the diagonal of D₁ᵀWD₁


class _Room(NamedTuple):
    ones: Floats
    fitted: Floats  # a row for each row of a run
    effects: Floats  # a row for each of its levels; zero between uses


def _eliminate(rows: _Rows, k: int, start: int, count: int, first: int, table: Floats, room: _Room) -> None:
    """Add to the fitted values the effects of term k that make them orthogonal to it, plus the table's."""
    codes = memory(rows.largest[k, CODES] + 4 * start, count, np.int32)
    values = memory(floats_at(rows.largest[k, VALUES], start, room.ones), count, np.float64)
    weights = memory(floats_at(rows.weights, start, room.ones), count, np.float64)
    least, levels = codes[0], codes[-1] - codes[0] + 1
    inverse, own = (
        rows.inverse[rows.largest[k, FIRST_ROW] + least :],
        table[rows.largest[k, FIRST_ROW] + least :],
    )
    fitted, effects = room.fitted, room.effects
    for r in lanes(count):
        add_octet(effects, codes[r] - least, 0, octet(fitted, r, first) * (weights[r] * values[r]))
    for level in lanes(levels):
        effect = octet(effects, level, 0) * -inverse[level]
        if len(table):
            effect = effect + octet(own, level, first)
            put_octet(own, level, first, effect)
        put_octet(effects, level, 0, effect)
    for r in lanes(count):
        put_octet(fitted, r, first, octet(fitted, r, first) + octet(effects, codes[r] - least, 0) * values[r])
    for level in lanes(levels):
        put_octet(effects, level, 0, octet(effects, level, 0) * 0.0)


def _apply_into(rows: _Rows, edges: Ints, x: Floats, table: Floats, room: _Room, out: Floats) -> None:
    for run in range(len(edges) - 1):
        start, count = edges[run], edges[run + 1] - edges[run]
        gather(rows.rest, x, start, count, room.ones, room.fitted)
        for k in range(len(rows.largest)):
            for first in range(0, x.shape[1], 8):
                _eliminate(rows, k, start, count, first, table, room)
        weights = memory(floats_at(rows.weights, start, room.ones), count, np.float64)
        scatter(rows.rest, room.fitted, weights, start, count, room.ones, out)


_apply = Kernel(_apply_into)


def _run_edges(codes: Ints, rows: int) -> Ints:
    """Where runs of about so many rows begin, none of which splits a level."""
    return np.append(np.unique(np.searchsorted(codes, codes[::rows])), len(codes))


class Schur:
    """`diagonals` are those of D₁ᵀWD₁ and D₂ᵀWD₂. Each side's terms count their first rows from 0."""

    def __init__(
        self,
        largest: Sequence[Term],
        rest: Sequence[Term],
        weights: Floats | None,
        diagonals: tuple[Floats, Floats],
    ) -> None:
        order = order_by_level(largest[0].codes, len(diagonals[0]) // len(largest))
        self.largest, self.rest = ([term.at(order) for term in terms] for terms in (largest, rest))
        self.weights = None if weights is None else weights[order]
        self.inverse, self.diagonal = reciprocal(diagonals[0]), diagonals[1]
        self.rows = len(self.largest[0].codes)
        self._edges: dict[int, Ints] = {}

    def apply(self, x: Floats, table: Floats = _NO_TABLE, *, calls: int = 1) -> Floats:
        """S·x. Given a table u of the largest factor, it takes the fit of D₂x out of u, and adds D₂ᵀWD₁u.

        `calls` is about how many such products are to come.
        """
        steps = x.shape[1] * (len(self.largest) + len(self.rest))
        compiled = _apply.compiles(calls * steps * (ROW_SECONDS / 4 + self.rows * LANE_SECONDS))
        length = _RUN_ROWS if compiled else _NUMPY_RUN_ROWS
        if length not in self._edges:
            self._edges[length] = _run_edges(self.largest[0].codes, length)
        edges, threads = self._edges[length], min(thread_count(), self.rows // _FEWEST_ROWS + 1)
        cuts = np.unique(np.linspace(0, len(edges) - 1, threads + 1).astype(int))
        shares = (edges[start : stop + 1] for start, stop in pairwise(cuts))
        total, *others = map_in_order(partial(self._apply_to_runs, compiled, x, table), shares)
        for other in others:
            total += other
        return total

    def _apply_to_runs(self, compiled: bool, x: Floats, table: Floats, edges: Ints) -> Floats:
        longest, out = int(np.diff(edges).max()), new_table(*x.shape)
        room = _Room(
            np.ones(longest), new_table(longest, x.shape[1]), new_table(min(longest, _NUMPY_RUN_ROWS + 1), 8)
        )
        weights = 0 if self.weights is None else self.weights.ctypes.data
        rows = _Rows(addresses(self.largest), addresses(self.rest), weights, self.inverse)
        (_apply.compiled if compiled else _apply.uncompiled)(rows, edges, x, table, room, out)
        return out


def reciprocal(values: Floats) -> Floats:
    """0 where there is none."""
    return np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)
