"""Rows of cells, as both text and workbooks give them, and the plain facts about a cell."""

from collections.abc import Sequence
from typing import NamedTuple

from lminfer.errors import Error, quoted
from lminfer.readers.cells import MISSING_VALUES, tidy
from lminfer.readers.dates import is_moment
from lminfer.readers.numbers import is_number
from lminfer.text.privacy import private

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

    def shown(self) -> str:
        return quoted(" ".join(tidy(cell) for cell in self.filled[:30]))


class Place(NamedTuple):
    """How messages speak of a table's lines."""

    name: str
    noun: str = "line"

    def at(self, line: int) -> str:
        return f"{self.noun} {line} of {self.name}"

    def opening(self, line: int) -> str:
        return f"{self.noun.capitalize()} {line} of " + self.name

    def remark(self, row: Row, remark: str) -> str:
        """A note on one row."""
        return self.opening(row.line) + f" {remark}" + private(f": {row.shown()}") + "."

    def left_out(self, rows: Sequence[Row], role: str) -> str:
        """A note on rows that are not data."""
        if len(rows) == 1:
            return self.remark(rows[0], f"is left out as {role}")
        span = f"{self.noun.capitalize()}s {rows[0].line} to {rows[-1].line} of " + self.name
        return span + f" are left out as {role}" + private(f", starting with {rows[0].shown()}") + "."


def is_value(cell: str) -> bool:
    return bool(cell) and (is_number(cell) or is_moment(cell))


def is_word(cell: str) -> bool:
    return bool(cell) and cell.lower() not in MISSING_VALUES and not is_value(cell)


def check_width(count: int, name: str) -> None:
    if count > MOST_COLUMNS:
        raise Error(f"{name} has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Save fewer columns.")
