"""Cheap signs of totals, which decide whether the search for them is worth its pass."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from lminfer.arrays import Floats
from lminfer.readers.finding.chance import EXACT, ROUNDED, digits_of_means
from lminfer.readers.finding.statistics import LAST_ROWS
from lminfer.readers.finding.totals import TOTAL
from lminfer.readers.numbers import parse_numbers

_FIRST_ROWS, WATCHED_COLUMNS = 1000, 8


def total_labels(rows: Iterable[Sequence[str]]) -> set[str]:
    words = {cell for cells in rows for cell in cells[:WATCHED_COLUMNS] if cell.strip("0123456789.,-")}
    return {word for word in words if re.search(TOTAL, word)}


def is_level(label: str, rows: Sequence[list[str]], columns: Sequence[int], decimal: str | None) -> bool:
    """Whether many rows have this label, and figures of the same size as the others, unlike sums."""
    called = pl.Series([label in cells for cells in rows], dtype=pl.Boolean)
    if not 50 <= called.sum() <= len(rows) - 50:
        return False
    for at in columns[:WATCHED_COLUMNS]:
        sizes = parse_numbers(pl.Series([cells[at] for cells in rows]), decimal).abs()
        labelled, others = (cast(float, sizes.filter(some).median() or 0) for some in (called, ~called))
        if labelled > 1.3 * others:
            return False
    return True


class _Seen(NamedTuple):
    """For each column, of the rows so far."""

    filled: Floats
    total: Floats
    least: Floats
    most: Floats
    last: Floats  # the values in the last rows

    @classmethod
    def of(cls, columns: Floats) -> "_Seen":
        total, filled = columns.sum(1), np.full(len(columns), float(columns.shape[1]))
        if math.isnan(total.sum()):
            total, filled = np.nansum(columns, 1), filled - np.isnan(columns).sum(1)
        ends = np.fmin.reduce(columns, 1), np.fmax.reduce(columns, 1)
        return cls(filled, total, *ends, columns[:, -LAST_ROWS:].copy())

    def then(self, later: "_Seen") -> "_Seen":
        ends = np.fmin(self.least, later.least), np.fmax(self.most, later.most)
        last = np.hstack([self.last, later.last])[:, -LAST_ROWS:]
        return _Seen(self.filled + later.filled, self.total + later.total, *ends, last)

    @property
    def largest(self) -> Floats:
        return np.fmax(-self.least, self.most)


class Watch:
    """Looks in the numeric columns of one pass for a first total, and then for means in the last rows."""

    def __init__(self) -> None:
        self._watched: list[int] | None = None
        self._seen: _Seen | None = None

    def figures(self, block: Mapping[int, pl.Series]) -> list[Floats]:
        """Those of the columns that are watched, which the first block settles."""
        if self._watched is None:
            numeric = [at for at in sorted(block)[: 3 * WATCHED_COLUMNS] if block[at].dtype.is_numeric()]
            self._watched = numeric[:WATCHED_COLUMNS]
        return [block[at].cast(pl.Float64).to_numpy() for at in self._watched]

    @np.errstate(all="ignore")
    def sees_a_sum(self, columns: Sequence[Floats]) -> bool:
        """Whether a row may sum all those above it, or the first row some below it."""
        if not len(columns):
            return False
        above, first_rows = self._seen, np.array([column[:_FIRST_ROWS] for column in columns])
        if short := len(columns[0]) <= _FIRST_ROWS:
            seen = _Seen.of(first_rows)
        else:
            seen = _Seen(*map(np.concatenate, zip(*(_Seen.of(c[None]) for c in columns), strict=True)))
        self._seen = above.then(seen) if above else seen
        if above is None:
            if any(map(_heads_others, columns, seen.total.tolist())) or _holds_a_sum(first_rows):
                return True
            if short:
                return False
        # Past the first rows, a sum towers over its parts.
        before = above or _Seen.of(first_rows)
        outgrown = (seen.least >= 0) & (before.total > 2 * seen.largest)  # as row numbers are, by their sum
        return any(
            _holds_a_sum(columns[at][None], *((above.total[at], above.largest[at]) if above else ()))
            for at in np.flatnonzero((seen.largest > 2 * before.largest) & ~outgrown).tolist()
        )

    @np.errstate(all="ignore")
    def sees_means(self) -> bool:
        """After the pass. The longer the table, the more a search costs, and the less chance is allowed."""
        if (seen := self._seen) is None:
            return False
        upwards = seen.last.T[::-1]
        given = upwards == upwards
        means_above = (seen.total - np.where(given, upwards, 0).cumsum(0)) / (seen.filled - given.cumsum(0))
        numbering = np.zeros_like(given)
        numbering[:-1] = upwards[:-1] - upwards[1:] == 1
        digits = digits_of_means(upwards, means_above[:, None], (seen.most - seen.least) / 3, numbering)
        if not digits.any():
            return False
        digits[1:] -= 0.5  # there are many places for a longer block of statistics
        return bool(np.tril(digits).max() >= min(3, math.log10(max(seen.filled.max(), 10)) / 2))


def _holds_a_sum(columns: Floats, total_above: float = 0.0, largest_above: float = 0.0) -> bool:
    values = np.where(columns == columns, columns, 0)
    sizes, error = abs(values), abs(2 * values - total_above - values.cumsum(1))
    if not (near := error < ROUNDED * sizes).any():
        return False
    peaks = np.maximum.accumulate(np.hstack([np.full((len(sizes), 1), largest_above), sizes[:, :-1]]), 1)
    exact = (error <= EXACT * sizes) & (sizes != peaks) & ((sizes > 10) | (sizes % 1 > 0))
    return bool((near & (exact | (sizes > 2 * peaks))).any())


def _heads_others(values: Floats, total: float) -> bool:
    """Whether the first value may sum all the rest, or a group that another such group follows."""
    first, *following = map(abs, values[:3].tolist())
    if len(following) < 2 or first <= max(following):
        return False
    # The rest may hold sums of its own, or go on in later blocks.
    rest = abs(total - values[0])
    if abs(rest - first) <= EXACT * first or abs(rest / 2 - first) <= EXACT * first:
        return True
    if first > max(rest, 4 * max(following)) and first > 4 * np.fmax.reduce(abs(values[1:])):
        return True
    return first > 10 and (size := _group_size(values)) > 1 and _group_size(values[size + 1 :]) > 0


def _group_size(values: Floats) -> int:
    """How many of the values that follow the first sum to it, or 0."""
    if len(values) < 2:
        return 0
    agree = abs(np.nancumsum(values[1:]) - values[0]) <= EXACT * abs(values[0])
    return int(agree.argmax()) + 1 if agree.any() else 0
