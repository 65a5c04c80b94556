"""The options that override what the reader finds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from lminfer.choices import ColumnType, DateOrder, DecimalMark
from lminfer.errors import Error
from lminfer.options import as_list
from lminfer.readers.cells import tidy_cell
from lminfer.text.catalogue import opening

DATE_ORDERS: tuple[str, ...] = get_args(DateOrder)
TYPES = get_args(ColumnType)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}


class CellRange(NamedTuple):
    """The lines, from 1, and the columns that hold the table."""

    given: bool = False  # by the user, so that the table starts on the first line
    first: int = 1
    last: int | None = None
    columns: slice = slice(None)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides for reading a file; `read` describes each. None leaves the matter to the reader."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Sequence[str] | None = None
    skip: int | None = None
    range: str | None = None
    types: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if self.sheet is not None and type(self.sheet) not in (str, int):
            raise Error(opening.bad_option("sheet", "a name or a number from 1", str(self.sheet)))
        if self.decimal not in (None, *get_args(DecimalMark)):
            raise Error(opening.bad_option("decimal", '"." or ","', str(self.decimal)))
        if self.skip is not None and (type(self.skip) is not int or self.skip < 0):
            raise Error(opening.bad_option("skip", "a count of lines, 0 or more", str(self.skip)))
        if self.range is not None:
            _span(self.range)
            if self.skip is not None:
                raise Error(opening.skip_and_range())
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        if self.missing is not None:
            object.__setattr__(self, "missing", _markers(self.missing))
        if self.types is not None:
            object.__setattr__(self, "types", _types(self.types))

    @property
    def span(self) -> CellRange:
        if self.range is not None:
            return _span(self.range)
        return CellRange() if self.skip is None else CellRange(True, self.skip + 1)


def column_number(letters: str) -> int:
    """Of a spreadsheet's column, from 1."""
    return int(sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))))


def _span(given: str) -> CellRange:
    corner = "([A-Z]{0,3})([1-9][0-9]{0,11})?"
    if found := re.fullmatch(f"{corner}:{corner}", re.sub(r"[$\s]", "", str(given)).upper()):
        left, right = column_number(found[1]), column_number(found[3])
        first, last = int(found[2] or 1), int(found[4]) if found[4] else None
        if first <= (last or first) and left <= (right or left):
            return CellRange(bool(found[2]), first, last, slice(left - 1 if left else None, right or None))
    raise Error(opening.bad_option("range", 'lines such as "3:40" or cells such as "B3:F40"', str(given)))


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding).decode(encoding, "replace")
    except (LookupError, TypeError, ValueError):
        raise Error(opening.unknown_encoding(str(encoding))) from None


def _separator(given: object) -> str:
    separator = _SEPARATOR_NAMES.get(str(given), str(given))
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise Error(opening.bad_option("separator", 'one sign such as ";", or "tab" or "space"', str(given)))
    return separator


def _markers(given: object) -> tuple[str, ...]:
    return tuple(tidy_cell(str(marker)) for marker in as_list(given))


def _types(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise Error(
            opening.bad_option("types", 'a map of columns to types, as in {"dose": "text"}', str(given))
        )
    for name, kind in given.items():
        if kind not in TYPES:
            raise Error(opening.bad_type(str(name), TYPES, str(kind)))
    return {tidy_cell(str(name)): kind for name, kind in given.items()}
