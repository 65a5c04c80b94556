"""Writing a table, or a stream of them, in a format chosen by name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TextIO

from lminfer.errors import Error
from lminfer.table.columns import TableColumn
from lminfer.table.exact import csv_stream, json_stream
from lminfer.table.markup import html_stream, latex_stream, markdown_stream
from lminfer.table.office import ExcelSheet, check_fits_word, exact_rows, xlsx_bytes
from lminfer.table.printed import PrintedTable, printed_columns
from lminfer.table.table import Table, given_columns, office_bytes
from lminfer.table.text import text_stream
from lminfer.text.catalogue import arguments
from lminfer.text.catalogue import tables as words

_FOR_PROGRAMS = {"json": json_stream, "csv": csv_stream}
_FOR_PEOPLE = {"text": text_stream, "markdown": markdown_stream, "latex": latex_stream, "html": html_stream}
FORMATS = (*_FOR_PEOPLE, *_FOR_PROGRAMS)
OFFICE_FORMATS = ("docx", "xlsx")


def write_stream(tables: Iterable[Table], file: TextIO, format: str) -> list[str]:
    """Write tables with the same columns as one table, each as it comes.

    Returns their distinct notes. CSV and JSON have no place for those; the other formats end with them.
    """
    if format not in FORMATS:
        raise Error(arguments.unknown("format", format, FORMATS))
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
        layouts = (PrintedTable(printed_columns(columns)) for columns in batches)
        file.writelines(_FOR_PEOPLE[format](layouts, start[0].title, notes))
    return list(notes)


def office_stream(tables: Iterable[Table], format: str) -> bytes:
    """Tables with the same columns as one table of Word or Excel."""
    tables = iter(tables)
    start, notes = list(islice(tables, 2)), dict[str, None]()
    if len(start) == 1:
        return office_bytes(start, format)
    rows = exact_rows(_batches(chain(start, tables), notes))
    if format == "xlsx":
        return xlsx_bytes([ExcelSheet(rows)], _remarks(start[0].title, notes))
    names, values = next(rows), list[Sequence[object]]()
    for row in rows:
        values.append(row)
        check_fits_word(len(values), len(names))
    columns = dict(zip(names, zip(*values, strict=True), strict=False))
    return office_bytes([Table(columns, title=start[0].title, notes=list(notes))], format)


def _remarks(title: str, notes: Iterable[str]) -> Iterator[str]:
    """Lazily, since a stream's notes are known only once its rows are written."""
    yield title
    yield from notes


def _batches(tables: Iterable[Table], notes: dict[str, None]) -> Iterator[Mapping[str, TableColumn]]:
    """The columns of each table. Its notes are added to `notes` on the way."""
    names: list[str] = []
    for table in tables:
        names = names or table.columns
        if table.columns != names:
            raise Error(words.other_columns(names, table.columns))
        notes.update(dict.fromkeys(table.notes))
        yield given_columns(table)
