"""Means and other statistics in a table's last rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.readers.finding.chance import (
    DIGITS_BEYOND_CHANCE,
    digits_by_neighbours,
    digits_of_means,
    last_place,
    unshared_spread,
)

LAST_ROWS = 12  # where statistics may stand

_MEAN = "mean|average|avg|mittelwert|moyenne|media|média|promedio|gemiddelde|среднее|平均"
_SD = r"sd|std|st\.? ?dev|std\.? ?dev|standard deviation"
# The pattern means the same to Python and to polars.
STATISTIC = rf"(?i)^({_MEAN}|{_SD}|median|se|sem|cv|variance|min|minimum|max|maximum|count|n)\.? ?:?$"
_LONE_NAME_DIGITS = 2  # about one table in a hundred ends with a level that has no other row

_NEIGHBOUR_DIGITS = 0.5  # the nearest neighbours make a row look more common than it is


class FigureSummary(NamedTuple):
    """Of each column, over its figures in some rows."""

    filled: Floats
    sums: Floats
    squares: Floats
    least: Floats
    most: Floats
    median: Floats  # of the first block

    @classmethod
    def empty(cls, median: Floats) -> "FigureSummary":
        zeros, gaps = np.zeros(len(median)), np.full(len(median), np.nan)
        return cls(zeros, zeros, zeros, gaps, gaps, median)

    def plus(self, values: Floats) -> "FigureSummary":
        """`values` have NaN for a gap."""
        filled = np.isfinite(values)
        figures = np.where(filled, values, 0)
        return self._replace(
            filled=self.filled + filled.sum(0),
            sums=self.sums + figures.sum(0),
            squares=self.squares + (figures**2).sum(0),
            least=np.fmin(self.least, np.fmin.reduce(values, 0, initial=np.nan)),
            most=np.fmax(self.most, np.fmax.reduce(values, 0, initial=np.nan)),
        )

    @property
    def mean(self) -> Floats:
        return self.sums / self.filled

    @property
    def sd(self) -> Floats:
        return np.sqrt(np.maximum(self.squares - self.sums * self.mean, 0) / (self.filled - 1))

    def holds(self, label: str | None, values: Floats) -> bool:
        """Whether most of a row's figures are the statistic that it names or, with no label, any one."""
        count, sd, given = self.filled, self.sd, self._given(values)
        statistics = {
            f"{_MEAN}|all|overall": [self.mean],
            _SD: [sd, sd * np.sqrt(1 - 1 / count)],
            "median": [self.median],
            "se|sem": [sd / np.sqrt(count)],
            "variance": [sd**2, sd**2 * (1 - 1 / count)],
            "min|minimum": [self.least],
            "max|maximum": [self.most],
            "count|n": [count],
            "sum": [self.sums],
        }
        return any(
            2 * (given & (abs(values - statistic) <= 0.51 * last_place(values))).sum() > given.sum()
            for names, versions in statistics.items()
            if label is None or re.fullmatch(names, label.rstrip(".: "), re.I)
            for statistic in versions
        )

    def is_coarse(self, values: Floats) -> bool:
        """Whether a row has so few digits that it may hold a statistic by chance."""
        return bool(np.log10(np.fmax(self.sd / last_place(values), 1))[self._given(values)].sum() < 1)

    def _given(self, values: Floats) -> Bools:
        given: Bools = np.isfinite(values) & (values != 0) & (self.filled > 1)
        return given


class UnnamedStatistics(NamedTuple):
    start: int  # among the last rows
    sure: bool  # or else only likely


def unnamed_statistics(
    above: FigureSummary, sample: Floats, last: Floats, totals: Bools, names: Sequence[str | None]
) -> UnnamedStatistics | None:
    """The last rows from which on one holds the means of the table, whatever they are called.

    `sample` has some of the rows above. `totals` marks the last rows that are called totals, and `names` has
    the first word of these rows and some before.
    """
    found, most_digits = None, DIGITS_BEYOND_CHANCE - 1.0
    numbering = np.diff(last, axis=0, prepend=np.nan) == 1
    for start in range(len(last)):
        table, rows = above.plus(last[:start][~totals[:start]]), last[start:]
        earlier, later = names[: start - len(last)], names[start - len(last) :]
        named = any(earlier)
        if table.filled.max() < 3 or totals[start] or (named and not set(earlier).isdisjoint(later)):
            continue
        # The centre point of a design lies at the means by no accident.
        sds = np.where(np.isclose(table.mean, (table.least + table.most) / 2), 0, table.sd)
        known = np.vstack([sample, last[:start][~totals[:start]]])
        by_row = digits_of_means(rows, table.mean, sds * unshared_spread(known), numbering[start:])
        digits, best = by_row.max(), by_row.argmax()
        if digits:
            figures = np.where(numbering[start + best], np.nan, rows[best])
            digits = min(digits, digits_by_neighbours(figures, known) + _NEIGHBOUR_DIGITS)
        if named and 2 * len(set(earlier)) <= len(earlier):
            digits += _LONE_NAME_DIGITS
        explained = all(table.holds(None, row) for row in rows[~totals[start:]])
        if explained and digits >= DIGITS_BEYOND_CHANCE:
            return UnnamedStatistics(start, sure=True)
        if (digits := digits if explained else digits - 2) >= most_digits:
            found, most_digits = UnnamedStatistics(start, sure=False), digits
    return found
