"""Tables made from others, by procedures and presenters. Users' tables have none of this as methods."""

from collections.abc import Callable, Iterable, Sequence

from lminfer.table.columns import at_rows
from lminfer.table.table import Table, altered, given_columns
from lminfer.text.message import Message


def with_notes(table: Table, notes: Iterable[str]) -> Table:
    return altered(table, notes=notes)


def reworded(table: Table, reword: Callable[[str], str]) -> Table:
    """With its notes, and any cells that are messages, in other words."""
    columns = {
        name: [reword(cell) if isinstance(cell, Message) else cell for cell in column]
        for name, column in given_columns(table).items()
        if isinstance(column, list | tuple) and any(isinstance(cell, Message) for cell in column)
    }
    return altered(table, columns=columns, notes=map(reword, table.notes))


def some_rows(table: Table, rows: Sequence[int]) -> Table:
    columns = {name: at_rows(column, rows) for name, column in given_columns(table).items()}
    return Table(columns, title=table.title, notes=table.notes)


def setting_columns(table: Table) -> list[str]:
    """Those before the estimates, which say what each row is of."""
    return table.columns[: table.columns.index("estimate")]
