"""Putting columns of the data beside results that have a row for each of its rows."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from lminfer.arrays import Ints
from lminfer.columns import Column, Numbers, as_labels
from lminfer.data.inputs import keep_as_written
from lminfer.data.source import Batch, Source
from lminfer.table import Coded, Table
from lminfer.table.columns import TableColumn

Result = TypeVar("Result")

_ROWS_A_TABLE = 25_000  # as text, rows take far more memory than as numbers


class _Piece(NamedTuple):
    start: int
    stop: int
    columns: dict[str, Column]


def _with_piece(names: Sequence[str], work: Callable[[Batch], Result], batch: Batch) -> tuple[Result, _Piece]:
    return work(batch), _Piece(batch.start, batch.start + batch.rows, {n: batch.column(n) for n in names})


class LabellingSource(Source):
    """Keeps some columns of each batch that is mapped, until `label` has put them beside its results."""

    def __init__(self, source: Source, shown: Sequence[str]) -> None:
        self.names, self.origin, self.repeatable = source.names, source.origin, source.repeatable
        self._source, self._shown = source, list(dict.fromkeys(shown))
        self._pieces: deque[_Piece] = deque()
        self._kept_to = 0

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        return self._source.batches(columns)

    def notes(self, columns: Sequence[str]) -> list[str]:
        return self._source.notes(columns)

    def reduce(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Result],
        combine: Callable[[list[Result]], Result],
    ) -> Result | None:
        return self._source.reduce(columns, work, combine)

    def map(self, columns: Sequence[str], work: Callable[[Batch], Result]) -> Iterator[Result]:
        keep_as_written(self._source, self._shown, columns)
        needed = list(dict.fromkeys((*columns, *self._shown)))
        for result, piece in self._source.map(needed, partial(_with_piece, self._shown, work)):
            if piece.start < self._kept_to:  # the pass has started again, with the types put right
                self._pieces = deque(piece if old.start == piece.start else old for old in self._pieces)
            else:
                self._pieces.append(piece)
                self._kept_to = piece.stop
            yield result

    def label(self, tables: Iterable[Table]) -> Iterator[Table]:
        """Results in order, of whole batches. If they leave rows out, they have a `row` column."""
        done = 0
        for table in tables:
            rows = table["row"] if "row" in table else np.arange(done, done + len(table))
            done += len(table)
            if not len(table):
                yield labelled(table, dict.fromkeys(self._shown, Numbers(np.zeros(0))), rows)
            while len(table) and self._pieces and self._pieces[0].start <= rows[-1]:
                piece = self._pieces.popleft()
                first, end = np.searchsorted(rows, [piece.start, piece.stop])
                for start in range(first, end, _ROWS_A_TABLE):
                    part = slice(start, min(start + _ROWS_A_TABLE, end))
                    yield labelled(table, piece.columns, rows[part] - piece.start, part)


def labelled(table: Table, data: Mapping[str, Column], rows: Ints, part: slice = slice(None)) -> Table:
    """Part of a table with some rows of the data in front of its estimates, and after any keys."""
    own = {name: _part_of(column, part) for name, column in table._columns.items()}
    keys = table.columns[: table.columns.index("row") + 1] if "row" in table else []
    labels = {
        f"`{name}`" if name in own else name: _cells(column, rows)
        for name, column in data.items()
        if name not in keys[:-1]
    }
    return Table(
        {name: own[name] for name in keys} | labels | own,
        title=table.title,
        notes=table.notes,
        steps=lambda: table.explain().steps,
    )


def _part_of(column: TableColumn, part: slice) -> TableColumn:
    return Coded(column.codes[part], column.labels) if isinstance(column, Coded) else column[part]


def _cells(column: Column, rows: Ints) -> TableColumn:
    # Floats would round long integers that have gaps.
    if isinstance(column, Numbers) and column.kind == "number" and column.integers is None:
        return column.values[rows]
    labels = as_labels(column)
    codes = labels.codes[rows]
    return Coded(np.where(codes < 0, len(labels.levels), codes), [*map(str, labels.levels), None])
