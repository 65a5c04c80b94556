"""A reader's rows without those that are totals."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from lminfer.errors import Error, NoRows
from lminfer.passes import StartAgain
from lminfer.readers.cells import Dtypes, by_distinct, tidy_cells
from lminfer.readers.finding.statistics import STATISTIC
from lminfer.readers.finding.totals import TOTAL, FoundTotals, find_totals
from lminfer.readers.finding.watch import Watch
from lminfer.readers.numbers import parse_numbers
from lminfer.readers.reader import Reader
from lminfer.text.catalogue import finding, opening
from lminfer.text.message import is_kind, without

_FIGURE_COLUMNS, _LABEL_COLUMNS = 20, 5


class DataRows:
    def __init__(self, reader: Reader, decimal: str | None) -> None:
        self._reader, self._decimal = reader, decimal or reader.decimal
        self._totals: FoundTotals | None = None
        self._notes: list[str] = []
        self._searching = reader.may_hold_totals

    def blocks(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        """As `Reader.blocks`. Raises `StartAgain` if a row that was given turns out to be a total."""
        start, given = 0, 0
        for cells in self._checked(columns, dtypes):
            if self._reader.hints_at_totals and self._searching:
                self._search()
            rows = len(cells[0])
            if self._totals is not None and len(totals := self._totals.rows):
                first, last = np.searchsorted(totals, [start, start + rows])
                if given > start - first:
                    raise StartAgain
                kept = pl.repeat(True, rows, eager=True).scatter(totals[first:last] - start, False)
                cells = [column.filter(kept) for column in cells] if last > first else cells
            start, given = start + rows, given + len(cells[0])
            if len(cells[0]):
                yield cells
        if not given:
            raise NoRows(opening.header_only(self._reader.source.name))

    def finds_totals(self, watch: Watch, values: Mapping[int, pl.Series]) -> bool:
        """Whether a block's values have led to totals, so that the pass must start again."""
        return self._searching and watch.sees_a_sum(watch.figures(values)) and len(self._search().rows) > 0

    def settle(self, watch: Watch) -> None:
        """After a whole pass, so that later ones give the same rows. Raises `StartAgain` on finding means."""
        if self._searching and watch.sees_means() and len(self._search().rows):
            raise StartAgain
        self._searching = False

    def locate(self, row: int) -> str:
        if self._totals is not None:
            totals = self._totals.rows
            row += int(np.searchsorted(totals - np.arange(len(totals)), row, "right"))
        return self._reader.locate(row)

    def notes(self, columns: Sequence[int]) -> list[str]:
        notes = self._reader.notes(columns)
        return without(notes, finding.stands_apart) + self._notes if self._notes else notes

    def _checked(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        source = self._reader.source
        source.check_unchanged()
        try:
            for cells in self._reader.blocks(columns, dtypes):
                source.check_unchanged()
                if len(cells[0]):
                    yield cells
        except Error:
            source.check_unchanged()  # the likelier cause of a fault
            raise
        source.check_unchanged()

    def _search(self) -> FoundTotals:
        """The columns that decide are the same whichever are in use."""
        layout, everything = self._reader.layout, range(len(self._reader.names))
        assert layout
        valued = [at for at in everything if layout.positions[at] in layout.shape.valued]
        others = sorted({*everything} - {*valued})[:_LABEL_COLUMNS]
        worded = sorted({*everything[:2], *others})
        figures = valued[:_FIGURE_COLUMNS] or [0]
        columns = sorted({*worded, *figures})

        def described(block: list[pl.Series]) -> pl.DataFrame:
            cells = dict(zip(columns, block, strict=True))
            labels = [by_distinct(_labels, cells[at].cast(pl.String)).alias(str(at)) for at in worded]
            numbers = {str(at): self._numbers(cells[at]).cast(pl.Float64) for at in figures}
            name = cells[others[0]].cast(pl.String) if others else pl.lit(None, pl.String)
            return pl.DataFrame(labels).select(label=pl.coalesce(pl.all()), name=name, **numbers)

        totals, locate = find_totals(map(described, self._checked(columns, {}))), self._reader.locate
        apart = any(is_kind(note, finding.stands_apart) for note in self._reader.notes(()))
        called_total = totals.doubtful and re.search(TOTAL, totals.doubtful.label)
        if false := totals.false or (totals.doubtful if apart and called_total else None):
            raise Error(finding.false_total(locate(false.row), false.label))
        if totals.likely_means is not None:
            raise Error(finding.may_be_means(locate(totals.likely_means)))
        notes: list[str] = []
        if len(totals.rows):
            notes.append(finding.totals(len(totals.rows), locate(int(totals.rows[0])), totals.labels))
        if totals.doubtful:
            notes.append(finding.may_be_a_total(locate(totals.doubtful.row), totals.doubtful.label))
        self._totals, self._notes, self._searching = totals, notes, False
        return totals

    def _numbers(self, cells: pl.Series) -> pl.Series:
        if cells.dtype != pl.String:
            return cells
        if self._decimal == ",":
            bare = cells.str.replace_many({".": "", ",": "."}).cast(pl.Float64, strict=False)
        else:
            bare = cells.cast(pl.Float64, strict=False)
        if bare.null_count() == cells.null_count():
            return bare
        rows = (bare.is_null() & cells.is_not_null()).arg_true()
        dressed = by_distinct(partial(parse_numbers, decimal=self._decimal), tidy_cells(cells.gather(rows)))
        return bare.scatter(rows, dressed)


def _labels(cells: pl.Series) -> pl.Series:
    if not cells.str.contains(r"\p{L}").any():
        return cells.clear(len(cells))
    cells = tidy_cells(cells)
    telling = (cells.str.contains(TOTAL) | cells.str.contains(STATISTIC)) & (cells.str.len_chars() < 80)
    return cells.set(~telling.fill_null(False), None)
