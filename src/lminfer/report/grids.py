"""Tables as a page shows them: with readable headings, and cut to a length that can be read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lminfer.report.phrases import clipped, signed
from lminfer.table import Table
from lminfer.table.cells import cells_of

MOST_ROWS = 150


class Grid(NamedTuple):
    title: str
    headings: list[str]
    rows: list[tuple[str, ...]]  # a label, then numbers
    notes: list[str]


def grid(table: Table, headings: Mapping[str, str], *, said: Sequence[str], call: str) -> Grid:
    """The columns in `headings`, and the notes that are not already `said`. `call` gives the whole table."""
    columns = {name: table[name][:MOST_ROWS] for name in table}
    cells = dict(zip(columns, cells_of(columns, digits=4), strict=True))
    words = [map(signed if cells[name].numeric else clipped, cells[name].words) for name in headings]
    notes = [note for note in table.notes if note not in said]
    if len(table) > MOST_ROWS:
        notes.insert(0, f"These are the first {MOST_ROWS} of {len(table):,} rows. {call} gives them all.")
    return Grid(table.title, list(headings.values()), list(zip(*words, strict=True)), notes)
