"""The options that override what the reader finds, and how messages spell them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from lminfer.errors import Error, listed, quoted
from lminfer.readers.cells import tidy

DATE_ORDERS = ("day-first", "month-first", "year-first")
TYPES = ("text", "number", *DATE_ORDERS)
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Overrides for reading a file; `read` describes each. None leaves the matter to the reader."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Sequence[str] | None = None
    skip: int | None = None
    types: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if self.sheet is not None and type(self.sheet) not in (str, int):
            raise Error(f"sheet must be a name or a number from 1, not {quoted(self.sheet)}.")
        if self.decimal not in (None, ".", ","):
            raise Error(f'decimal must be "." or ",", not {quoted(self.decimal)}.')
        if self.skip is not None and (type(self.skip) is not int or self.skip < 0):
            raise Error(f"skip must be a count of lines, 0 or more, not {quoted(self.skip)}.")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        if self.missing is not None:
            object.__setattr__(self, "missing", _markers(self.missing))
        if self.types is not None:
            object.__setattr__(self, "types", _types(self.types))


def option(name: str, value: str | int) -> str:
    """An option as Python and the command line spell it."""
    spelt = _literal(value)
    return f"{name}={f'[{spelt}]' if name == 'missing' else spelt} (--{name} {spelt})"


def type_option(column: str, kind: str) -> str:
    """The `types` option for one column, as Python and the command line spell it."""
    return f"types={_literal({column: kind})} (--types {_literal(f'{column}={kind}')})"


def _literal(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding).decode(encoding, "replace")
    except (LookupError, TypeError, ValueError):
        raise Error(f'There is no encoding {quoted(encoding)}. Try "utf-8", "utf-16" or "cp1252".') from None


def _separator(given: object) -> str:
    separator = _SEPARATOR_NAMES.get(str(given), str(given))
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise Error(f'separator must be one sign such as ";", or "tab" or "space", not {quoted(given)}.')
    return separator


def _markers(given: object) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(tidy(str(marker)) for marker in (given if several else [given]))  # type: ignore[attr-defined]


def _types(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise Error(f'types must map columns to types, as in {{"dose": "text"}}, not {quoted(given)}.')
    for name, kind in given.items():
        if kind not in TYPES:
            choices = listed(map(quoted, TYPES), last="or")
            raise Error(f"The type of {quoted(name)} must be {choices}, not {quoted(kind)}.")
    return {tidy(str(name)): kind for name, kind in given.items()}
