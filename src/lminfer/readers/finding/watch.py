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

_FIRST_ROWS, _MOST_COLUMNS = 1000, 8


def total_labels(rows: Iterable[Sequence[str]]) -> set[str]:
    words = {cell for cells in rows for cell in cells[:_MOST_COLUMNS] if cell.strip("0123456789.,-")}
    return {word for word in words if re.search(TOTAL, word)}


def is_level(label: str, rows: Sequence[list[str]], columns: Sequence[int], decimal: str | None) -> bool:
    """Whether many rows have this label, and figures of the same size as the others, unlike sums."""
    called = pl.Series([label in cells for cells in rows], dtype=pl.Boolean)
    if not 50 <= called.sum() <= len(rows) - 50:
        return False
    for at in columns[:_MOST_COLUMNS]:
        sizes = parse_numbers(pl.Series([cells[at] for cells in rows]), decimal).abs()
        labelled, others = (cast(float, sizes.filter(some).median() or 0) for some in (called, ~called))
        if labelled > 1.3 * others:
            return False
    return True


class _Seen(NamedTuple):
    """Of a column, so far."""

    filled: int = 0
    total: float = 0.0
    least: float = math.inf
    most: float = -math.inf
    last: Floats = np.zeros(0)

    @property
    def largest(self) -> float:
        return max(-self.least, self.most, 0.0)

    def plus(self, column: pl.Series, values: Floats) -> "_Seen":
        filled = len(column) - column.null_count()
        return _Seen(
            self.filled + filled,
            self.total + float(column.sum()),
            min(self.least, cast(float, column.min())) if filled else self.least,
            max(self.most, cast(float, column.max())) if filled else self.most,
            np.concatenate([self.last, values[-LAST_ROWS:]])[-LAST_ROWS:],
        )


class Watch:
    """Looks in one pass's values for a first total, and then for means in the last rows."""

    def __init__(self) -> None:
        self._seen: dict[int, _Seen] = {}

    @np.errstate(all="ignore")
    def sees_a_sum(self, block: Mapping[int, pl.Series]) -> bool:
        """Whether a row may sum all those above it, or the first row some below it."""
        numeric = [at for at in sorted(block)[: 3 * _MOST_COLUMNS] if block[at].dtype.is_numeric()]
        first_rows = []
        for at in numeric[:_MOST_COLUMNS]:
            column, above = block[at].cast(pl.Float64), self._seen.get(at, _Seen())
            values, before = column.to_numpy(), above.largest
            seen = self._seen[at] = above.plus(column, values)
            if not len(above.last):
                if _heads_others(values, seen):
                    return True
                first_rows.append(values[:_FIRST_ROWS])
                before = np.fmax.reduce(abs(first_rows[-1])) if len(values) > _FIRST_ROWS else math.inf
            # Past the first rows, a sum towers over its parts.
            if not seen.largest <= 2 * before and _holds_a_sum(values[None], above):
                return True
        return bool(first_rows) and _holds_a_sum(np.array(first_rows), _Seen())

    @np.errstate(all="ignore")
    def sees_means(self) -> bool:
        """After the pass. The longer the table, the more a search costs, and the less chance is allowed."""
        rows = max((len(seen.last) for seen in self._seen.values()), default=0)
        if not (columns := [seen for seen in self._seen.values() if len(seen.last) == rows]):
            return False
        filled, total, least, most, last = map(np.array, zip(*columns, strict=True))
        last = last.T
        given = last == last
        # The means of the rows above each of the last.
        below = np.where(given, last, 0)[::-1].cumsum(0)[::-1]
        means = (total - below) / (filled - given[::-1].cumsum(0)[::-1])
        numbering = np.zeros_like(given)
        numbering[1:] = last[1:] - last[:-1] == 1
        digits = np.triu(digits_of_means(last, means[:, None], (most - least) / 3, numbering))
        digits[:-1] -= 0.5
        return bool(digits.max() >= min(3, math.log10(max(filled.max(), 10)) / 2))


def _holds_a_sum(columns: Floats, above: _Seen) -> bool:
    values = np.where(columns == columns, columns, 0)
    sizes, error = abs(values), abs(2 * values - above.total - values.cumsum(1))
    for column, row in zip(*np.nonzero(error < ROUNDED * sizes), strict=True):
        size, peak = sizes[column, row], sizes[column, :row].max(initial=above.largest)
        exact = error[column, row] <= EXACT * size and size != peak and (size > 10 or size % 1 > 0)
        if exact or size > 2 * peak:
            return True
    return False


def _heads_others(values: Floats, seen: _Seen) -> bool:
    """Whether the first value may sum all the rest, or a group that another such group follows."""
    first = abs(values[0])
    if len(values) < 3 or first <= max(abs(values[1]), abs(values[2])):
        return False
    rest = abs(seen.total - values[0])  # twice the first, if it holds sums of its own
    if (first == seen.largest and first >= (1 - ROUNDED) * rest) or abs(rest / 2 - first) <= EXACT * first:
        return True
    return first > 10 and (size := _group_size(values)) > 1 and _group_size(values[size + 1 :]) > 0


def _group_size(values: Floats) -> int:
    """How many of the values that follow the first sum to it, or 0."""
    if len(values) < 2:
        return 0
    agree = abs(np.nancumsum(values[1:]) - values[0]) <= EXACT * abs(values[0])
    return int(agree.argmax()) + 1 if agree.any() else 0
