"""Rows of cells, as both text and workbooks give them, and the plain facts about a cell."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lminfer.errors import Error
from lminfer.readers.cells import MISSING_VALUES, tidy_cell
from lminfer.readers.dates import is_moment
from lminfer.readers.numbers import is_number
from lminfer.text.catalogue import finding, opening

MOST_COLUMNS = 100_000


class Row(NamedTuple):
    line: int  # from 1
    cells: list[str]
    unclosed: bool = False  # a cell opens a quote and never closes it
    breaks: int = 0  # line ends within quoted cells

    @property
    def next_line(self) -> int:
        return self.line + self.breaks + 1

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


class Place(NamedTuple):
    """How messages speak of a table's lines."""

    name: str
    noun: str = "line"

    def at(self, line: int) -> str:
        return opening.place(self.noun, line, self.name)

    def line(self, row: Row) -> finding.Line:
        text = " ".join(tidy_cell(cell[:100]) for cell in row.filled[:30])
        return finding.Line(self.name, self.noun, row.line, text)

    def left_out(self, rows: Sequence[Row], role: str) -> str:
        return finding.left_out(self.line(rows[0]), rows[-1].line, role)

    def misfit(self, row: Row, width: int, *, title: int | None = None) -> Error:
        if row.unclosed:
            return Error(finding.unclosed_quote(self.line(row)))
        return Error(finding.misfit(self.line(row), len(row.cells), width, title))


def is_value(cell: str) -> bool:
    return bool(cell) and (is_number(cell) or is_moment(cell))


def is_word(cell: str) -> bool:
    return bool(cell) and cell.lower() not in MISSING_VALUES and not is_value(cell)


def is_fraction(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d*[.,]\d+", cell))


def check_width(count: int, name: str) -> None:
    if count > MOST_COLUMNS:
        raise Error(opening.too_wide(name, count, MOST_COLUMNS))
