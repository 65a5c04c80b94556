"""The normal equations of the effects, with those of the largest factor eliminated exactly.

Write D₁ for the largest factor's terms, whose columns are orthogonal, D₂ for the rest, and M₁ for the
residual maker of D₁. What remains is the Schur complement S = D₂ᵀWM₁D₂, which is applied and never stored.
"""

from collections.abc import Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.numerics.by_level import Dummies, new_table
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import LANE_SECONDS, ROW_SECONDS
from lminfer.numerics.primitives import (
    Lane,
    add_octet,
    lanes,
    levels_in,
    octet,
    octet_of,
    of_level,
    plus_by_level,
    put_octet,
)
from lminfer.numerics.sorting import moved, sort_codes
from lminfer.threads import map_in_order, thread_count

# The kernel is compiled for each number of terms, with and without slopes and weights, so that it can unroll.
Variables: TypeAlias = tuple[Floats, ...] | None

_NUMPY_RUN_ROWS = 16_384
_FEWEST_ROWS = 50_000  # for a thread
_FEWEST_SECONDS = 0.03  # of work that is worth another compilation
_NO_TABLE = np.zeros((0, 8))


def _times(row: Lane, variables: Variables, term: int, r: Lane) -> Lane:
    if variables is None:
        return row
    return row * variables[term][r]


def _effects(sums: Lane, inverse: Floats, table: Floats, levels: Lane, first: int) -> Lane:
    """Those in the table, if there is one, less those that fit the sums. The table keeps them."""
    effects = sums * -inverse[levels]
    if len(table):
        effects = effects + octet(table, levels, first)
        put_octet(table, levels, first, effects)
    return effects


def _apply_into(
    edges: Ints,
    largest: Ints,
    largest_variables: Variables,
    rest: tuple[Ints, ...],
    rest_variables: Variables,
    weights: Variables,
    inverses: tuple[Floats, ...],
    tables: tuple[Floats, ...],
    x: tuple[Floats, ...],
    out: tuple[Floats, ...],
    first: int,
    residuals: Floats,
) -> None:
    """For eight columns from `first`. Each tuple has an entry a term; `residuals` has a run's rows."""
    last = len(inverses) - 1
    for run in range(len(edges) - 1):
        start, rows = np.uint64(edges[run]), edges[run + 1] - edges[run]
        levels, sums = levels_in(largest, edges[run], rows), octet_of(0.0)
        for at in lanes(rows):
            r = start + np.uint64(at)
            row = _times(octet(x[0], rest[0][r], first), rest_variables, 0, r)
            for k in range(1, len(rest)):
                row = row + _times(octet(x[k], rest[k][r], first), rest_variables, k, r)
            put_octet(residuals, at, 0, row)
            weighted = _times(_times(row, weights, 0, r), largest_variables, 0, r)
            sums = plus_by_level(sums, levels, largest[r], weighted)
        effects = _effects(sums, inverses[0], tables[0], levels, first)
        for k in range(1, last + 1):
            sums = octet_of(0.0)
            for at in lanes(rows):
                r = start + np.uint64(at)
                effect = _times(of_level(effects, levels, largest[r]), largest_variables, k - 1, r)
                row = octet(residuals, at, 0) + effect
                put_octet(residuals, at, 0, row)
                weighted = _times(_times(row, weights, 0, r), largest_variables, k, r)
                sums = plus_by_level(sums, levels, largest[r], weighted)
            effects = _effects(sums, inverses[k], tables[k], levels, first)
        for at in lanes(rows if len(out[0]) else 0):
            r = start + np.uint64(at)
            effect = _times(of_level(effects, levels, largest[r]), largest_variables, last, r)
            row = _times(octet(residuals, at, 0) + effect, weights, 0, r)
            for k in range(len(rest)):
                add_octet(out[k], rest[k][r], first, _times(row, rest_variables, k, r))


_apply = Kernel(_apply_into)


def _starts(codes: Ints) -> Ints:
    """Where each run of one code begins, and the last one ends."""
    changes = np.ones(len(codes) + 1, np.bool_)
    np.not_equal(codes[1:], codes[:-1], out=changes[1:-1])
    return np.flatnonzero(changes)


class _Share(NamedTuple):
    """The runs of one thread."""

    edges: Ints
    longest: int


def _shares(bounds: Ints, compiled: bool) -> list[_Share]:
    """From the bounds of the levels' rows. NumPy takes many levels in a run."""
    rows = int(bounds[-1])
    if not compiled:
        bounds = np.unique(bounds[np.searchsorted(bounds, [*range(0, rows, _NUMPY_RUN_ROWS), rows])])
    threads = min(thread_count(), rows // _FEWEST_ROWS + 1)
    cuts = np.unique(np.searchsorted(bounds, np.arange(threads + 1) * rows // threads))
    shares = (bounds[start : stop + 1] for start, stop in pairwise(cuts))
    return [_Share(edges, int(np.diff(edges).max())) for edges in shares]


def _variables(terms: Sequence[Dummies]) -> Variables:
    if all(term.values is None for term in terms):
        return None
    return tuple(np.ones(len(codes)) if values is None else values for codes, values, _ in terms)


def _by_term(table: Floats, terms: Sequence[Dummies]) -> tuple[Floats, ...]:
    return tuple(table[term.first_row :] for term in terms)


class Schur:
    """`diagonals` are those of D₁ᵀWD₁ and D₂ᵀWD₂. Each side's terms count their first rows from 0."""

    def __init__(
        self,
        largest: Sequence[Dummies],
        rest: Sequence[Dummies],
        weights: Floats | None,
        diagonals: tuple[Floats, Floats],
    ) -> None:
        codes = largest[0].codes
        if codes[0] >= 0 and not (codes[1:] < codes[:-1]).any():
            bounds = _starts(codes)
        else:
            places, bounds = sort_codes(codes, len(diagonals[0]) // len(largest))
            codes = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))

            def ordered(values: AnyArray) -> AnyArray:
                return moved(values, places)[: bounds[-1]]

            def of_term(term: Dummies) -> Dummies:
                own = codes if term.codes is largest[0].codes else ordered(term.codes)
                return Dummies(own, None if term.values is None else ordered(term.values), term.first_row)

            largest, rest = (list(map_in_order(of_term, terms)) for terms in (largest, rest))
            weights = None if weights is None else ordered(weights)
        self.largest, self.rest, self.weights, self.rows = largest, rest, weights, len(codes)
        self.inverse, self.diagonal = reciprocal(diagonals[0]), diagonals[1]
        self._rows = (
            *(codes, _variables(largest), tuple(term.codes for term in rest), _variables(rest)),
            *(None if weights is None else (weights,), _by_term(self.inverse, largest)),
        )
        self._compiled = False
        self._shares = cache(partial(_shares, bounds))

    def apply(self, x: Floats, table: Floats = _NO_TABLE, *, calls: int = 4) -> Floats:
        """S·x. Given a table u of the largest factor, it takes the fit of D₂x out of u, and adds D₂ᵀWD₁u.

        `calls` is about how many such products are to come.
        """
        total, *others = self._in_threads(x, table, len(x), calls)
        for other in others:
            total += other
        return total

    def substitute(self, x: Floats, table: Floats) -> None:
        """Only take the fit of D₂x out of a table of the largest factor."""
        self._in_threads(x, table, 0, 4)

    def _in_threads(self, x: Floats, table: Floats, out_rows: int, calls: int) -> list[Floats]:
        steps = x.shape[1] * (len(self.largest) + len(self.rest))
        seconds = steps * (ROW_SECONDS / 4 + self.rows * LANE_SECONDS)
        self._compiled |= calls * seconds > _FEWEST_SECONDS and _apply.compiles(calls * seconds)
        shares = map_in_order(partial(self._on_runs, x, table, out_rows), self._shares(self._compiled))
        return list(shares)

    def _on_runs(self, x: Floats, table: Floats, out_rows: int, share: _Share) -> Floats:
        out, residuals = new_table(out_rows, x.shape[1]), new_table(share.longest, 8)
        tables = _by_term(table, self.largest), _by_term(x, self.rest), _by_term(out, self.rest)
        run = _apply.compiled if self._compiled else _apply.uncompiled
        for first in range(0, x.shape[1], 8):
            run(share.edges, *self._rows, *tables, first, residuals)
        return out


def reciprocal(values: Floats) -> Floats:
    """0 where there is none."""
    with np.errstate(divide="ignore"):
        inverse = 1 / values
    inverse[values <= 0] = 0.0
    return inverse
