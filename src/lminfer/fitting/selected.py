"""A source seen through `where=`, and with the columns that options such as cluster="lower(g)" work out.

A row that is not chosen stays in its place with every value missing, so all rows keep their numbers.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.columns import Column, Labels, Numbers, absent
from lminfer.data.source import Batch, Source, UnknownColumn
from lminfer.errors import NoRows
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.functions import columns_in, names_in
from lminfer.formula.selection import checked_condition, condition, grouping_node, kind_in, truth
from lminfer.formula.syntax import Node, fault
from lminfer.text.catalogue import formula, selection

Result = TypeVar("Result")

_CONDITION_BYTES = 12  # that working out a condition holds for each row


class _SelectedBatch(Batch):
    def __init__(
        self, whole: Batch, names: Sequence[str], where: str | None, derived: dict[str, Node]
    ) -> None:
        self.whole, self.derived, self._converted = whole, derived, {}
        self.raw = {name: whole.raw.get(name) for name in names}
        self.rows, self.origin, self.total, self.place = whole.rows, whole.origin, whole.total, whole.place
        if where is not None:
            chosen = truth(where, condition(where), Evaluation(whole.column, whole.locate, {})).true
            self.excluded = np.broadcast_to(~chosen, self.rows)
        self._gaps: Floats | None = None

    @property
    def start(self) -> int:  # type: ignore[override]
        """Only when it is asked for, since on a cluster it costs a pass."""
        return self.whole.start

    def locate(self, row: int) -> str:
        return self.whole.locate(row)

    def column(self, name: str) -> Column:
        if name not in self._converted:
            if name in self.derived:
                node, evaluation = self.derived[name], Evaluation(self.column, self.whole.locate, {})
                known = kind_in(name, node, evaluation)
                column: Column = evaluation.labels(node) if known else Numbers(np.full(self.rows, np.nan))
            else:
                column = self.whole.column(name)
            self._converted[name] = self._masked(column)
        return self._converted[name]

    def _masked(self, column: Column) -> Column:
        """By arithmetic, as np.where is several times slower on a mask with no pattern."""
        if (excluded := self.excluded) is None:
            return column
        if isinstance(column, Labels):
            return column._replace(codes=column.codes | -excluded.view(np.int8))
        if self._gaps is None:
            self._gaps = np.array([1.0, np.nan]).take(excluded.view(np.uint8))
        values = np.multiply(column.values, self._gaps, dtype=column.precision)
        integers = column.as_integers
        if integers is not None and max(-int(integers.min()), int(integers.max())) >= 2**53:
            return column._replace(values=values, integers=integers * ~excluded)
        return column._replace(values=values, integers=None)

    def stored(self, name: str) -> tuple[Column, Bools | None]:
        if name in self.derived:
            return self.column(name), None
        column, gaps = self.whole.stored(name)
        if self.excluded is None:
            return column, gaps
        if isinstance(column, Labels):
            return self.column(name), None
        return column, self.excluded if gaps is None else gaps | self.excluded

    def missing(self, name: str) -> Bools:
        if name in self.derived:
            return absent(self.column(name))
        return self.whole.missing(name) if self.excluded is None else self.whole.missing(name) | self.excluded

    def release(self) -> None:
        super().release()
        self.whole.release()
        self._gaps = None


class _Counted(NamedTuple, Generic[Result]):
    result: Result
    rows: int
    excluded: int


def _counted(
    view: Callable[[Batch], Batch], work: Callable[[Batch], Result], whole: Batch
) -> _Counted[Result]:
    excluded = (batch := view(whole)).excluded_count
    return _Counted(work(batch), batch.rows, excluded)


def _combined(combine: Callable[[list[Result]], Result], parts: list[_Counted[Result]]) -> _Counted[Result]:
    results, rows, excluded = zip(*parts, strict=True)
    return _Counted(combine(list(results)), sum(rows), sum(excluded))


class SelectedSource(Source):
    """Its passes are those of the source beneath, so on a cluster the workers choose the rows."""

    beneath: Source

    def __init__(self, source: Source, where: str | None, derived: dict[str, Node]) -> None:
        self.beneath, self.where, self.derived = source.in_small_batches(), where, derived
        self.names, self.origin = [*source.names, *derived], source.origin
        self.repeatable, self.remote, self._notes = source.repeatable, source.remote, list[str]()
        for text, node in (derived | ({where: condition(where)} if where is not None else {})).items():
            for name in names_in(node):
                try:
                    source.header(name.value)
                except UnknownColumn as error:
                    raise fault(text, name.at, formula.unknown_column(name.value, error.message)) from None

    def _own(self, columns: Sequence[str]) -> list[str]:
        """The columns to read."""
        nodes = [self.derived[name] for name in columns if name in self.derived]
        nodes += [] if self.where is None else [condition(self.where)]
        needed = [*columns, *columns_in(*nodes)]
        return [name for name in dict.fromkeys(needed) if name not in self.derived]

    def _work(
        self, columns: Sequence[str], work: Callable[[Batch], Result]
    ) -> Callable[[Batch], _Counted[Result]]:
        return partial(
            _counted, partial(_SelectedBatch, names=columns, where=self.where, derived=self.derived), work
        )

    def _finish(self, rows: int, excluded: int) -> None:
        if self.where is not None and rows:
            if excluded == rows:
                raise NoRows(selection.none_chosen(self.where, self.origin))
            self._notes[:] = [selection.rows_chosen(self.where, rows - excluded, rows)]

    def map(self, columns: Sequence[str], work: Callable[[Batch], Result]) -> Iterator[Result]:
        rows = excluded = 0
        for part in self.beneath.map(self._own(columns), self._work(columns, work)):
            rows, excluded = rows + part.rows, excluded + part.excluded
            yield part.result
        self._finish(rows, excluded)

    def reduce(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Result],
        combine: Callable[[list[Result]], Result],
    ) -> Result | None:
        found: _Counted[Result] | None = self.beneath.reduce(
            self._own(columns), self._work(columns, work), partial(_combined, combine)
        )
        if found is None:
            return None
        self._finish(found.rows, found.excluded)
        return found.result

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        return self.map(columns, lambda batch: batch)

    def notes(self, columns: Sequence[str]) -> list[str]:
        return [*self.beneath.notes(self._own(columns)), *self._notes]

    def sized_for(self, copied: float, *, stored: bool = False) -> Source:
        if not stored or self.derived:  # every column is copied
            return self
        sized = copy(self)  # with the same list of notes
        sized.beneath = self.beneath.sized_for(copied + _CONDITION_BYTES, stored=True)
        return sized

    def keeps_order(self) -> bool:
        return self.beneath.keeps_order()


def selected(source: Source, where: str | None, names: Iterable[object]) -> Source:
    """The source as it is, unless there is a condition, or one of the `names` of columns is an expression."""
    where = checked_condition(where)
    nodes = {name: grouping_node(name, source.matches) for name in names if isinstance(name, str)}
    derived = {name: node for name, node in nodes.items() if node}
    return SelectedSource(source, where, derived) if derived or where is not None else source


def columns_behind(source: Source) -> list[str]:
    """The columns from which options work out others."""
    nodes = source.derived.values() if isinstance(source, SelectedSource) else ()
    return columns_in(*nodes)
