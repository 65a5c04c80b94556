"""Rows that sum up other rows. A row is one only if its figures bear that out, wherever it stands.

A label such as "Total" lets the sums be rounded. With no label they must be exact, and have too many digits
for chance. The search takes a pass of its own, which is made only on a sign of totals.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from lminfer.arrays import Bools, Floats, Ints
from lminfer.readers.finding.chance import EXACT, beyond_chance, last_place, rounding_error
from lminfer.readers.finding.statistics import LAST_ROWS, STATISTIC, FigureSummary, unnamed_statistics

# These patterns mean the same to Python and to polars.
_TOTAL_WORD = (
    "(?:sub-?|zwischen)?(?:totals?|sum|summe|gesamt|insgesamt|totale|totaal|suma|soma|somme|summa|итого|всего"
    "|合计|合計|总计|小计|합계)"
)
TOTAL = rf"(?im)\b{_TOTAL_WORD}\b|^(?:all|overall):?$"
_SURE_STATISTIC = r"(?i)(?:mean|median|sd)\b"
_SAMPLE_ROWS = 2000
_NAMES = 500  # of the last rows, to tell whether names repeat


class LabelledRow(NamedTuple):
    row: int
    label: str


class FoundTotals(NamedTuple):
    rows: Ints  # in order
    labels: list[str]
    false: LabelledRow | None  # called a total, and unfit to be data, but no sum
    doubtful: LabelledRow | None  # called a total, and read as data
    likely_means: int | None = None  # a row that holds the means, in too few digits to be sure


class _RunningSums:
    """Running summaries of each column over some rows. A gap counts as 0 in the sums."""

    def __init__(self, width: int) -> None:
        self.rows, self.sums, self.largest = 0, np.zeros(width), np.zeros(width)

    def add(self, figures: Floats) -> None:
        self.rows += len(figures)
        self.sums = self.sums + figures.sum(0)
        self.largest = np.maximum(self.largest, abs(figures).max(0, initial=0))


class _Called(NamedTuple):
    """Rows whose label speaks of a total, with the sums and the count of the other rows above each."""

    rows: Ints
    figures: Floats
    sums_above: Floats
    count_above: Ints


def find_totals(blocks: Iterable[pl.DataFrame]) -> FoundTotals:
    """Blocks have a "label" that matches `TOTAL` or `STATISTIC`, a "name" of any kind, and the figures."""
    search, last, names = None, pl.DataFrame(), list[str | None]()
    with np.errstate(all="ignore"):
        for block in blocks:
            names, block = [*names, *block["name"].tail(_NAMES)][-_NAMES:], block.drop("name")
            search = search or _Search(block)
            last = pl.concat([last, block]) if last.height else block
            search.add(last.head(max(last.height - LAST_ROWS, 0)))
            last = last.tail(LAST_ROWS)
        return search.finish(last, names) if search else FoundTotals(np.zeros(0, np.int64), [], None, None)


class _Search:
    def __init__(self, first: pl.DataFrame) -> None:
        width = first.width - 1
        self.count, self.first, self.sample = 0, _figures(first.head(1))[0], first
        self.data, self.run = (
            _RunningSums(width),
            _RunningSums(width),
        )  # all the data, and that since the last total
        median = first.filter(pl.col("label").is_null()).drop("label").median()
        self.summary = FigureSummary.empty(median.to_numpy()[0])
        self.found: list[int] = []
        self.called: list[_Called] = []
        self.labels: list[pl.Series] = []
        self.seen: set[str | None] = set()  # the labels that name no total

    def add(self, block: pl.DataFrame) -> None:
        figures, rows = _figures(block), self.count + np.arange(block.height)
        called = block["label"].str.contains(TOTAL).fill_null(False).to_numpy()
        sums, count = self.data.sums, self.data.rows
        data = ~called
        data[data] = ~self.unlabelled(figures[data])
        self.found += rows[~called & ~data].tolist()
        above = sums + np.cumsum(figures * data[:, None], 0)
        self.called.append(
            _Called(rows[called], figures[called], above[called], count + np.cumsum(data)[called])
        )
        self.labels.append(block["label"].filter(called))
        self.seen.update(block["label"].filter(~called).unique())
        self.summary = self.summary.plus(block.drop("label").to_numpy()[data])
        self.count += block.height

    def unlabelled(self, figures: Floats) -> Bools:
        """Which rows are the exact sums of those since the last total, or of all above."""
        found, start, size = np.zeros(len(figures), np.bool_), 0, 64
        while len(part := figures[start : start + size]):
            at = self._first_sum(part)
            for sums in (self.data, self.run):
                sums.add(part[:at])
            if at is None:
                start, size = start + size, 2 * size
            else:
                found[start + at] = True
                start, size, self.run = start + at + 1, 64, _RunningSums(figures.shape[1])
        return found

    def _first_sum(self, part: Floats) -> int | None:
        above, rows = np.cumsum(part, 0) - part, []
        for sums in (self.run, self.data):
            agree = (abs(part - above - sums.sums) <= EXACT * abs(part)) & (part != 0)
            likely = agree.any(1) & (2 * agree.sum(1) >= (part != 0).sum(1))
            if not likely.any():
                continue
            largest = np.maximum.accumulate(np.vstack([sums.largest, abs(part)]))
            for at in np.flatnonzero(likely).tolist():
                if beyond_chance(part[at], agree[at], largest[at], sums.rows + at):
                    rows.append(at)
                    break
        return min(rows, default=None)

    def finish(self, last: pl.DataFrame, names: list[str | None]) -> FoundTotals:
        first, labels, values = self.count, last["label"].to_list(), last.drop("label").to_numpy()
        called = last["label"].str.contains(TOTAL).fill_null(False).to_numpy()
        sample = self.sample.head(min(first, _SAMPLE_ROWS)).filter(pl.col("label").is_null()).drop("label")
        unnamed = unnamed_statistics(self.summary, sample.to_numpy(), values, called, names)
        sure = bool(unnamed and unnamed.sure)
        if unnamed and sure:
            statistics = [at for at in range(unnamed.start, len(labels)) if not called[at]]
        else:
            statistics = self._named_statistics(labels)
        self._add_singly(last, first, [at for at in range(len(labels)) if at not in statistics])
        if sure or any(self._sums_up(labels[at], values[at], len(statistics) == 1) for at in statistics):
            self.found += [first + at for at in statistics]
        else:
            self._add_singly(last, first, statistics)
        self._find_heads(whole=self.sample.height == first + len(labels))
        totals = self._judged()
        named = [LabelledRow(first + at, labels[at]) for at in statistics if labels[at]]
        totals.labels.extend(label for row, label in named if row in totals.rows)
        doubtful = totals.doubtful or next((one for one in named if one.row not in totals.rows), None)
        means = first + unnamed.start if unnamed and first + len(labels) - 1 not in totals.rows else None
        return totals._replace(doubtful=doubtful, likely_means=means)

    def _named_statistics(self, labels: list[str | None]) -> list[int]:
        """Which of the last rows may hold statistics, by their labels."""
        start = max((at + 1 for at, label in enumerate(labels) if label is None), default=0)
        rows = [at for at in range(start, len(labels)) if re.match(STATISTIC, labels[at] or "")]
        if labels[-1] is None or re.fullmatch("(?i)all|overall", labels[-1]):
            rows.append(len(labels) - 1)  # which may hold rounded sums, or means
        # A label that comes again is a level, such as the grade "Average".
        levels = {label for label in labels if label and (label in self.seen or labels.count(label) > 1)}
        return [at for at in rows if labels[at] not in levels]

    def _add_singly(self, last: pl.DataFrame, first: int, rows: list[int]) -> None:
        for at in rows:
            self.count = first + at
            self.add(last[at])

    def _find_heads(self, *, whole: bool) -> None:
        """A first row that sums the rest and, if the sample is all there is, rows that sum their groups."""
        rest = self.data.sums - self.first
        agree = np.isclose(self.first, rest, rtol=EXACT, atol=0) & (rest != 0)
        if agree.any() and beyond_chance(self.first, agree, 0 * rest, self.data.rows - 1, at_end=True):
            self.found.append(0)
        if whole:
            self.found += _heads(self.sample)

    def _sums_up(self, label: str | None, values: Floats, alone: bool) -> bool:
        """Whether one of the last rows holds the statistic that it names, or with no name rounded sums."""
        if label is not None:
            # A level or a person may be called Max.
            by_chance = alone and self.summary.is_coarse(values) and not re.match(_SURE_STATISTIC, label)
            return not by_chance and self.summary.holds(label, values)
        figures, count = np.nan_to_num(values, posinf=0, neginf=0), self.summary.filled
        given = (figures != 0) & (count > 1)
        error = rounding_error(figures, last_place(figures), count, 0)
        summed = given & (abs(figures - self.data.sums) <= error)
        return bool(2 * summed.sum() > given.sum()) and beyond_chance(
            figures, summed, self.data.largest, self.data.rows, at_end=True
        )

    def _judged(self) -> FoundTotals:
        """Judge each label by all its rows, so that chance cannot take a row from a level of the data."""
        called = _Called(*map(np.concatenate, zip(*self.called, strict=True)))
        labels = pl.concat(self.labels)
        codes = (labels.rank("dense") - 1).to_numpy().astype(np.int64)
        sizes = np.bincount(codes)
        summed = _summed(called, codes, np.zeros(len(codes), np.bool_), self.data)
        levels = ((sizes > 1) & (2 * np.bincount(codes, summed) <= sizes))[codes]
        if levels.any():
            summed = _summed(called, codes, levels, self.data) & ~levels
        rows = np.unique(np.concatenate([called.rows[summed], np.array(self.found, np.int64)]))
        failed = ~summed & ~levels & called.figures.any(1)
        towering = (abs(called.figures) > 1.5 * self.data.largest).any(1) & (self.data.rows > 1)
        plain = labels.str.contains(rf"(?i)\b{_TOTAL_WORD} ?:?$").to_numpy()
        among_sums = np.bincount(codes, summed)[codes] > 0
        means = np.isclose(called.figures, self.summary.mean, rtol=0.02).all(1)
        false = failed & (among_sums | plain & (towering | means | (summed.sum() > 1)))
        false_one, doubtful = (
            next((LabelledRow(int(called.rows[at]), labels[int(at)]) for at in np.flatnonzero(some)), None)
            for some in (false, failed)
        )
        return FoundTotals(
            rows, labels.filter(summed).unique(maintain_order=True).head(9).to_list(), false_one, doubtful
        )


def _heads(table: pl.DataFrame) -> list[int]:
    """The rows that head groups and sum them, as continents do their countries, from the first row on."""
    rows = np.flatnonzero(table["label"].is_null().to_numpy())[::-1]
    heads = rows[_Search(table).unlabelled(_figures(table)[rows])]
    return heads.tolist() if len(heads) > 1 and heads[-1] == rows[-1] else []


def _summed(called: _Called, codes: Ints, levels: Bools, data: _RunningSums) -> Bools:
    """Which of the rows that are called totals are sums, if those of `levels` are data."""
    of_levels = called.figures * levels[:, None]
    whole, count = data.sums + of_levels.sum(0), data.rows + int(levels.sum())
    figures, codes = called.figures[~levels], codes[~levels]
    edges = np.vstack([0 * whole, (called.sums_above + np.cumsum(of_levels, 0))[~levels], whole])
    counts = np.r_[0, (called.count_above + np.cumsum(levels))[~levels], count]
    given, here, unit = figures != 0, slice(1, -1), last_place(figures[:1000]).min(0, initial=1)
    result = np.zeros(len(levels), np.bool_)
    summed, possible = np.zeros((2, len(figures)), np.bool_)
    # The rows since the last total, all those above, the rows up to the next total, and all those below.
    for start, end in ((slice(-2), here), (slice(1), here), (here, slice(2, None)), (here, slice(-1, None))):
        parts = counts[end] - counts[start]
        agree = given & (
            abs(figures - edges[end] + edges[start]) <= rounding_error(figures, unit, parts[:, None])
        )
        sizes = abs(figures) * agree
        most = 2 * agree.sum(1) > given.sum(1)
        telling = ((sizes > data.largest) | (sizes >= 30 * unit)).any(1)
        summed |= (parts > 1) & (most & telling | (sizes > 1.5 * data.largest).any(1))
        possible |= (parts > 0) & (most | ~given.any(1))  # small figures, or a group of one
    if summed.any():
        summed |= possible
    # Nested totals, and those that stand far from their parts, together count each row so many times.
    for group in (np.zeros_like(codes), codes) if len(codes) else ():
        sums = np.stack([np.bincount(group, column) for column in figures.T], 1).astype(float)
        times = np.round(sums / whole)
        exact = (abs(sums - times * whole) <= EXACT * abs(sums)) & (abs(sums) >= 100 * last_place(sums))
        summed |= (exact & (times <= 5) & (times * count >= 2 * np.bincount(group)[:, None])).any(1)[group]
    result[~levels] = summed
    return result


def _figures(block: pl.DataFrame) -> Floats:
    figures = block.drop("label").to_numpy()
    return np.where(np.isfinite(figures), figures, 0.0)
