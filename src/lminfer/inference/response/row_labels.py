"""Showing which row of a table is which, by the predictors' values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lminfer.columns import Labels, time_text
from lminfer.fitting.rows import Rows
from lminfer.table import Step, Table, format_number
from lminfer.table.columns import TableColumn
from lminfer.table.digits import DIGITS
from lminfer.table.printed import PrintedTable, printed_columns

MOST_LABELLED_ROWS = 60
_MOST_LABELS = 8


def label_names(predictors: Sequence[str], groups: Sequence[str]) -> Sequence[str]:
    names = list(dict.fromkeys((*predictors, *groups)))
    return names if len(names) <= _MOST_LABELS else ()


def first_values(rows: Rows, count: int, groups: Sequence[str]) -> list[tuple[Any, ...]]:
    """The predictors of the first rows."""
    places = rows.places_of(slice(count))
    columns: list[list[Any]] = []
    for name in label_names(rows.fit.schema.predictor_columns, groups):
        column = rows.encoding.evaluation.column(name)
        values = column.entries[places].tolist()
        if isinstance(column, Labels):
            values = [None if code < 0 else str(column.levels[code]) for code in values]
        elif column.kind == "date":
            values = [time_text(value, column) if abs(value) < 6e16 else None for value in values]
        columns.append(values)
    return list(zip(*columns, strict=True)) if columns else [()] * count


def value_text(value: float) -> str:
    """A predictor's value, with the digits to tell timestamps apart."""
    return format_number(value, digits=13 if abs(value) >= 1e9 else 7)


def point_text(names: Sequence[str], values: Sequence[Any]) -> str:
    """A point as in "weight = 3000, origin = Asia"."""
    words = (v if isinstance(v, str) else value_text(np.nan if v is None else v) for v in values)
    return ", ".join(f"{name} = {word}" for name, word in zip(names, words, strict=True))


class LabelledTable(Table):
    """A table whose renderings for people start with row labels, which are not among its columns.

    Programs then see the same columns whatever the number of rows.
    """

    def __init__(
        self,
        columns: Mapping[str, TableColumn],
        names: Sequence[str],
        points: Sequence[Sequence[Any]],
        *,
        title: str,
        notes: Sequence[str],
        steps: Callable[[], Sequence[Step]],
    ) -> None:
        super().__init__(columns, title=title, notes=notes, steps=steps)
        self._names, self._points = names, points

    def _layout(self, digits: int = DIGITS, *, preview: bool = False) -> PrintedTable:
        labels: dict[str, TableColumn] = {}
        if len(self._points) == len(self):
            for name, values in zip(self._names, zip(*self._points, strict=True), strict=False):
                labels[f"`{name}`" if name in self else name] = values
        first = {"row": self._columns["row"]} if "row" in self else {}
        return PrintedTable(
            printed_columns({**first, **labels, **self._columns}, digits=digits, preview=preview)
        )


def labelled_like(
    table: Table, columns: Mapping[str, TableColumn], *, title: str, steps: Callable[[], Sequence[Step]]
) -> Table:
    """Other columns for the rows of a table, with its notes and any labels."""
    if isinstance(table, LabelledTable):
        return LabelledTable(
            columns, table._names, table._points, title=title, notes=table.notes, steps=steps
        )
    return Table(columns, title=title, notes=table.notes, steps=steps)
