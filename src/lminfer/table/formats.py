"""Writing a table, or a stream of them, in a format chosen by name."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import TextIO

from lminfer.errors import Error, listed, quoted, suggestion
from lminfer.table.columns import TableColumn
from lminfer.table.exact import csv_stream, json_stream
from lminfer.table.markup import html_stream, latex_stream, markdown_stream
from lminfer.table.table import Table
from lminfer.table.text import text_stream

_FOR_PROGRAMS = {"json": json_stream, "csv": csv_stream}
_FOR_PEOPLE = {"text": text_stream, "markdown": markdown_stream, "latex": latex_stream, "html": html_stream}
FORMATS = (*_FOR_PEOPLE, *_FOR_PROGRAMS)


def write_stream(tables: Iterable[Table], file: TextIO, format: str) -> list[str]:
    """Write tables with the same columns as one table, each as it comes.

    Returns their distinct notes. CSV and JSON have no place for those; the other formats end with them.
    """
    if format not in FORMATS:
        raise Error(f"There is no format {quoted(format)}. {suggestion(format, FORMATS, 'formats')}")
    tables = iter(tables)
    # Look one ahead: a table known to be whole can be fitted to the page, or have a layout of its own.
    start = list(islice(tables, 2 if format in _FOR_PEOPLE else 1))
    notes: dict[str, None] = {}
    batches = _batches(chain(start, tables), notes)
    if format in _FOR_PROGRAMS:
        file.writelines(_FOR_PROGRAMS[format](batches))
    elif len(start) == 1:
        file.write(getattr(start[0], f"to_{format}")().removesuffix("\n") + "\n")
        return start[0].notes
    elif start:
        file.writelines(_FOR_PEOPLE[format](batches, start[0].title, notes))
    return list(notes)


def _batches(tables: Iterable[Table], notes: dict[str, None]) -> Iterator[Mapping[str, TableColumn]]:
    """The columns of each table. Its notes are added to `notes` on the way."""
    names: list[str] = []
    for table in tables:
        names = names or table.columns
        if table.columns != names:
            raise Error(f"Tables in a stream need the columns {listed(names)}, but one has {listed(table)}.")
        notes.update(dict.fromkeys(table.notes))
        yield table._columns
