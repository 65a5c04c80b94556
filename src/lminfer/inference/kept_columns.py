"""Putting columns of the data, such as an identifier, beside results that have a row for each of its rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from lminfer.arrays import Ints
from lminfer.columns import Column, Numbers, as_labels, taken
from lminfer.data.inputs import keep_as_written
from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.fitting.second_pass import own_source
from lminfer.formula.request import all_columns
from lminfer.options import check_names
from lminfer.table import Coded, Table
from lminfer.table.columns import TableColumn
from lminfer.table.table import given_columns, given_steps

Keep: TypeAlias = str | Sequence[str] | None
# Some columns of one batch.
Kept: TypeAlias = Mapping[str, Column]
SomeRows = TypeVar("SomeRows", bound=Rows)

_ROWS_A_TABLE = 25_000  # as text, rows take far more memory than as numbers


def kept_names(keep: object) -> list[str]:
    names = check_names(keep, "keep")
    return list(dict.fromkeys(names))


def keep_in(fit: Estimates, keep: object, data: Data) -> tuple[list[str], Data]:
    """The names of the columns to keep of a model's own rows, and `data`, ready to give them as written."""
    if not (names := kept_names(keep)):
        return names, data
    source = own_source(fit, data)
    keep_as_written(source, names, all_columns(fit.schema.request))
    return names, None if data is None else source


def keeping(
    names: Sequence[str], work: Callable[[SomeRows], dict[str, Any]], rows: SomeRows
) -> dict[str, Any]:
    """A batch's results and, under "kept", the named columns at the same rows."""
    places = rows.places_of(slice(None))
    return work(rows) | {"kept": {name: taken(rows.batch.column(name), places) for name in names}}


def with_kept_columns(
    table: Table, names: Sequence[str], batches: Sequence[Kept], part: slice = slice(None)
) -> Table:
    """A table, or part of it, with the kept columns in front of its estimates and after any keys."""
    if not names:
        return table
    results = {name: _part_of(column, part) for name, column in given_columns(table).items()}
    keys = table.columns[: table.columns.index("row") + 1] if "row" in table else []
    labels = {
        f"`{name}`" if name in results else name: _cells([taken(batch[name], part) for batch in batches])
        for name in names
        if name not in keys[:-1]
    }
    return Table(
        {name: results[name] for name in keys} | labels | results,
        title=table.title,
        notes=table.notes,
        steps=given_steps(table),
    )


def labelled_parts(table: Table, batch: Kept) -> Iterator[Table]:
    """One batch's table, labelled, in parts that are small enough to write out as text."""
    if not batch:
        yield table
        return
    for start in range(0, max(len(table), 1), _ROWS_A_TABLE):
        yield with_kept_columns(table, list(batch), [batch], slice(start, start + _ROWS_A_TABLE))


def _part_of(column: TableColumn, part: slice) -> TableColumn:
    return Coded(column.codes[part], column.labels) if isinstance(column, Coded) else column[part]


def _cells(pieces: Sequence[Column]) -> TableColumn:
    # Floats would round long integers that have gaps.
    if all(isinstance(p, Numbers) and p.kind == "number" and p.integers is None for p in pieces):
        return np.concatenate([piece.entries for piece in pieces]) if pieces else np.zeros(0)
    places: dict[str | None, int] = {}
    codes: list[Ints] = []
    for labels in map(as_labels, pieces):
        recoding = [places.setdefault(text, len(places)) for text in (*map(str, labels.levels), None)]
        codes.append(np.array(recoding)[labels.codes])
    return Coded(np.concatenate(codes), list(places))
