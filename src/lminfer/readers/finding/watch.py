"""Cheap signs of totals, which decide whether the search for them is worth its pass."""

import re
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import polars as pl

from lminfer.readers.finding.chance import EXACT, ROUNDED, heads_a_group
from lminfer.readers.finding.rows import Row
from lminfer.readers.finding.totals import TOTAL
from lminfer.readers.numbers import parse_numbers

_FIRST_ROWS, _MOST_COLUMNS = 1000, 8


def total_labels(rows: Sequence[Row]) -> set[str]:
    cells = {cell for row in rows for cell in row.cells[:_MOST_COLUMNS]}
    return {cell for cell in cells if re.search(TOTAL, cell)} if re.search(TOTAL, "\n".join(cells)) else set()


def is_level(label: str, rows: Sequence[list[str]], columns: Sequence[int], decimal: str | None) -> bool:
    """Whether many rows have this label, and figures of the same size as the others, unlike sums."""
    called = pl.Series([label in cells for cells in rows], dtype=pl.Boolean)
    if not 50 <= called.sum() <= len(rows) - 50:
        return False
    for at in columns[:_MOST_COLUMNS]:
        sizes = parse_numbers(pl.Series([cells[at] for cells in rows]), decimal).abs()
        if cast(float, sizes.filter(called).median() or 0) > 1.3 * cast(
            float, sizes.filter(~called).median() or 0
        ):
            return False
    return True


class Watch:
    """Looks in one pass's values for a first total, which sums all the rows above it, or heads some."""

    def __init__(self) -> None:
        self._sums: dict[int, float] = {}
        self._largest: dict[int, float] = {}

    def sees_a_sum(self, block: Mapping[int, pl.Series]) -> bool:
        numeric = [at for at in sorted(block)[: 3 * _MOST_COLUMNS] if block[at].dtype.is_numeric()]
        with np.errstate(all="ignore"):
            return any(self._sees(at, block[at].cast(pl.Float64)) for at in numeric[:_MOST_COLUMNS])

    def _sees(self, at: int, column: pl.Series) -> bool:
        starts, above = at not in self._sums, self._sums.get(at, 0.0)
        before = _largest(column.head(_FIRST_ROWS)) if starts else self._largest[at]
        largest = self._largest[at] = max(before, _largest(column))
        total = self._sums[at] = above + float(column.sum())
        if starts and len(column) > 5 and heads_a_group(column.fill_null(0).to_numpy()):
            return True
        if largest <= 2 * before:  # past the first rows, a sum towers over its parts
            if not starts:
                return False
            column = column.head(_FIRST_ROWS)
        values = column.fill_null(0).to_numpy()
        sizes, error = abs(values), abs(2 * values - above - np.cumsum(values))
        peaks = np.maximum.accumulate(np.r_[0 if starts else before, sizes])[:-1]
        sums = (error <= ROUNDED * sizes) & (sizes > 2 * peaks)
        sums |= (error <= EXACT * sizes) & (sizes != peaks) & ((sizes > 10) | (sizes % 1 > 0))
        heads = starts and len(values) > 2 and sizes[0] >= (1 - ROUNDED) * abs(total - values[0])
        return bool(sums.any() or (heads and sizes[0] > sizes[1:].max()))


def _largest(column: pl.Series) -> float:
    return max(cast(float, column.max() or 0), -cast(float, column.min() or 0))
