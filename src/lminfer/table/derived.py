"""Tables made from others, by procedures and presenters. Users' tables have none of this as methods."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy

from lminfer.table.columns import TableColumn, taken
from lminfer.table.explanation import Step
from lminfer.table.table import Table
from lminfer.text.message import Message


def given_steps(table: Table) -> Callable[[], Sequence[Step]] | None:
    """What makes a table's explanation, if it has one."""
    return table._steps


def with_notes(table: Table, notes: Iterable[str]) -> Table:
    twin = copy(table)
    twin._notes = tuple(notes)
    return twin


def with_columns(
    table: Table, changed: Mapping[str, TableColumn], steps: Callable[[], Sequence[Step]]
) -> Table:
    twin = copy(table)
    twin._arrays, twin._columns, twin._steps = {}, {**table._columns, **changed}, steps
    return twin


def reworded(table: Table, reword: Callable[[str], str]) -> Table:
    """With its notes, and any cells that are messages, in other words."""
    twin = with_notes(table, map(reword, table.notes))
    twin._arrays, twin._columns = {}, dict(table._columns)
    for name, column in table._columns.items():
        if isinstance(column, list | tuple) and any(isinstance(cell, Message) for cell in column):
            twin._columns[name] = [reword(cell) if isinstance(cell, Message) else cell for cell in column]
    return twin


def some_rows(table: Table, rows: Sequence[int]) -> Table:
    columns = {name: taken(column, rows) for name, column in table._columns.items()}
    return Table(columns, title=table.title, notes=table.notes)
