"""The normal equations of the effects, with those of the largest factor eliminated exactly.

Write D₁ for the largest factor's terms, whose columns are orthogonal, D₂ for the rest, and M₁ for the
residual maker of D₁. What remains is the Schur complement S = D₂ᵀWM₁D₂, which is applied and never stored.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.numerics.by_level import Term, new_table
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import LANE_SECONDS, ROW_SECONDS
from lminfer.numerics.primitives import Lane, add_octet, lanes, octet, put_octet
from lminfer.numerics.sorting import moved, sort_codes
from lminfer.threads import map_in_order, thread_count

# The kernel is compiled for each number of terms, with and without slopes and weights, so that it can unroll.
Variables: TypeAlias = tuple[Floats, ...] | None

_RUN_ROWS, _NUMPY_RUN_ROWS = 256, 16_384
_STRIDE = 16  # between rows taken in turn, so that one need not wait for the last one's sum in the same level
_FEWEST_ROWS = 50_000  # for a thread
_FEWEST_SECONDS = 0.03  # of work that is worth another compilation
_NO_TABLE = np.zeros((0, 8))


def _times(row: Lane, variables: Variables, term: int, r: Lane) -> Lane:
    if variables is None:
        return row
    return row * variables[term][r]


def _apply_into(
    edges: Ints,
    largest: Ints,
    own_variables: Variables,
    rest: tuple[Ints, ...],
    rest_variables: Variables,
    weights: Variables,
    inverses: tuple[Floats, ...],
    tables: tuple[Floats, ...],
    x: tuple[Floats, ...],
    out: tuple[Floats, ...],
    first: int,
    stride: int,
    fitted: Floats,
    effects: tuple[Floats, ...],
) -> None:
    """For eight columns from `first`. Each tuple has an entry a term; `effects` is zero between runs."""
    for run in range(len(edges) - 1):
        start, least = np.uint64(edges[run]), largest[edges[run]]
        rows, levels = edges[run + 1] - edges[run], largest[edges[run + 1] - 1] - least + 1
        for phase in range(stride):
            for step in lanes((rows - phase + stride - 1) // stride):
                at = np.uint64(step) * np.uint64(stride) + np.uint64(phase)
                r = start + np.uint64(at)
                row = _times(octet(x[0], rest[0][r], first), rest_variables, 0, r)
                for k in range(1, len(rest)):
                    row = row + _times(octet(x[k], rest[k][r], first), rest_variables, k, r)
                put_octet(fitted, at, 0, row)
                for k in range(len(effects)):
                    add_octet(
                        effects[k],
                        largest[r] - least,
                        0,
                        _times(_times(row, weights, 0, r), own_variables, k, r),
                    )
        for k in range(len(effects)):
            inverse, table = inverses[k][least:], tables[k][least:]
            for level in lanes(levels):
                effect = octet(effects[k], level, 0) * -inverse[level]
                if len(table):
                    effect = effect + octet(table, level, first)
                    put_octet(table, level, first, effect)
                put_octet(effects[k], level, 0, effect)
        for at in lanes(rows if len(out[0]) else 0):
            r, row = start + np.uint64(at), octet(fitted, at, 0)
            for k in range(len(effects)):
                row = row + _times(octet(effects[k], largest[r] - least, 0), own_variables, k, r)
            row = _times(row, weights, 0, r)
            for k in range(len(rest)):
                add_octet(out[k], rest[k][r], first, _times(row, rest_variables, k, r))
        for k in range(len(effects)):
            for level in lanes(levels):
                put_octet(effects[k], level, 0, octet(effects[k], level, 0) * 0.0)


_apply = Kernel(_apply_into)


def _run_edges(codes: Ints, rows: int) -> Ints:
    """Where runs of about so many rows begin, none of which splits a level."""
    starts = np.searchsorted(codes, codes[::rows])
    return np.append(starts[np.diff(starts, prepend=-1) > 0], len(codes))


def _variables(terms: Sequence[Term]) -> Variables:
    if all(term.values is None for term in terms):
        return None
    return tuple(np.ones(len(codes)) if values is None else values for codes, values, _ in terms)


def _by_term(table: Floats, terms: Sequence[Term]) -> tuple[Floats, ...]:
    return tuple(table[term.first_row :] for term in terms)


class Schur:
    """`diagonals` are those of D₁ᵀWD₁ and D₂ᵀWD₂. Each side's terms count their first rows from 0."""

    def __init__(
        self,
        largest: Sequence[Term],
        rest: Sequence[Term],
        weights: Floats | None,
        diagonals: tuple[Floats, Floats],
    ) -> None:
        codes = largest[0].codes
        if codes[0] < 0 or (codes[1:] < codes[:-1]).any():
            places, bounds = sort_codes(codes, len(diagonals[0]) // len(largest))
            codes = np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))

            def ordered(values: AnyArray) -> AnyArray:
                return moved(values, places)[: bounds[-1]]

            def of_term(term: Term) -> Term:
                own = codes if term.codes is largest[0].codes else ordered(term.codes)
                return Term(own, None if term.values is None else ordered(term.values), term.first_row)

            largest, rest = (list(map_in_order(of_term, terms)) for terms in (largest, rest))
            weights = None if weights is None else ordered(weights)
        self.largest, self.rest, self.weights, self.rows = largest, rest, weights, len(codes)
        self.inverse, self.diagonal = reciprocal(diagonals[0]), diagonals[1]
        self._rows = (
            *(codes, _variables(largest), tuple(term.codes for term in rest), _variables(rest)),
            *(None if weights is None else (weights,), _by_term(self.inverse, largest)),
        )
        self._edges: dict[int, Ints] = {}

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
        compiled = _RUN_ROWS in self._edges or (
            calls * seconds > _FEWEST_SECONDS and _apply.compiles(calls * seconds)
        )
        length = _RUN_ROWS if compiled else _NUMPY_RUN_ROWS
        if length not in self._edges:
            self._edges[length] = _run_edges(self.largest[0].codes, length)
        edges, threads = self._edges[length], min(thread_count(), self.rows // _FEWEST_ROWS + 1)
        cuts = sorted({(len(edges) - 1) * at // threads for at in range(threads + 1)})
        shares = (edges[start : stop + 1] for start, stop in pairwise(cuts))
        return list(map_in_order(partial(self._on_runs, compiled, x, table, out_rows), shares))

    def _on_runs(self, compiled: bool, x: Floats, table: Floats, out_rows: int, edges: Ints) -> Floats:
        longest, out = int(np.diff(edges).max()), new_table(out_rows, x.shape[1])
        effects = tuple(new_table(min(longest, _NUMPY_RUN_ROWS + 1), 8) for _ in self.largest)
        tables = _by_term(table, self.largest), _by_term(x, self.rest), _by_term(out, self.rest)
        run, fitted = _apply.compiled if compiled else _apply.uncompiled, new_table(longest, 8)
        for first in range(0, x.shape[1], 8):
            run(edges, *self._rows, *tables, first, _STRIDE if compiled else 1, fitted, effects)
        return out


def reciprocal(values: Floats) -> Floats:
    """0 where there is none."""
    with np.errstate(divide="ignore"):
        inverse = 1 / values
    inverse[values <= 0] = 0.0
    return inverse
