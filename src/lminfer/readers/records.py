"""JSON Lines, and JSON documents that hold one table."""

import contextlib
import json
from collections.abc import Container, Iterator, Sequence
from itertools import chain
from typing import Any

import polars as pl

from lminfer.errors import Error, NoRows
from lminfer.readers import reader
from lminfer.readers.cells import EXACT, tidy
from lminfer.readers.decoding import Text
from lminfer.readers.finding.rows import check_width
from lminfer.readers.options import ReadOptions
from lminfer.readers.source import LocalFile
from lminfer.text.catalogue import opening

LARGEST_DOCUMENT = 256 << 20
Record = dict[str, Any]


class RecordReader(reader.Reader):
    typed = False

    def __init__(self, source: LocalFile, options: ReadOptions) -> None:
        self.source, self._encoding = source, options.encoding
        self._lines = self._holds_lines()
        self._keys = list(dict.fromkeys(chain.from_iterable(next(self._batches(), ([], []))[0])))
        if not self._keys:
            raise NoRows(f"{source.name} holds no records.")
        check_width(len(self._keys), source.name)
        self.names = tuple(map(tidy, self._keys))
        self._notes: dict[str, str] = {}

    def blocks(self, columns: Sequence[int], plain: Container[int]) -> Iterator[list[pl.Series]]:
        for records, _ in self._batches():
            if late := set(chain.from_iterable(records)).difference(self._keys):
                self._notes.setdefault("late", opening.late_key(tidy(min(late)), self.source.name))
            yield [_column([record.get(self._keys[column]) for record in records]) for column in columns]

    def locate(self, row: int) -> str:
        left = row
        for _, lines in self._batches() if self._lines else ():
            if left < len(lines):
                return f"line {lines[left]} of {self.source.name}"
            left -= len(lines)
        return f"record {row + 1} of {self.source.name}"

    def notes(self, columns: Sequence[int]) -> list[str]:
        return list(self._notes.values())

    def _holds_lines(self) -> bool:
        """Whether the first line is a whole object, and more follows."""
        head = next(Text(self.source, self._encoding).chunks(4 << 20), b"")
        first, _, rest = head.lstrip().partition(b"\n")
        with contextlib.suppress(ValueError, RecursionError):
            return bool(rest.strip()) and isinstance(json.loads(first), dict)
        return False

    def _batches(self) -> Iterator[tuple[list[Record], list[int]]]:
        """Records, and for JSON Lines the line of each."""
        text = Text(self.source, self._encoding)
        if not self._lines:
            yield self._document(text), []
            return
        start = 1
        # Python's objects take several times the room of their text.
        for block in text.blocks(reader.BLOCK_BYTES // 4, quotes=False):
            lines = {n: line for n, line in enumerate(block.decode().split("\n"), start) if line.strip()}
            start += block.count(b"\n")
            records = [self._parse(line, number) for number, line in lines.items()]
            for number, record in zip(lines, records, strict=True):
                if not isinstance(record, dict):
                    raise Error(f'Line {number} of {self.source.name} is no record, such as {{"x": 1}}.')
            if records:
                yield records, list(lines)

    def _document(self, text: Text) -> list[Record]:
        content = bytearray()
        for chunk in text.chunks(reader.BLOCK_BYTES):
            content += chunk
            if len(content) > LARGEST_DOCUMENT:
                raise Error(
                    f"{self.source.name} is one JSON document of over {LARGEST_DOCUMENT >> 20} MB, the "
                    "limit. Save it as JSON Lines or Parquet."
                )
        records = _records(self._parse(content.decode(), 1))
        if not all(isinstance(record, dict) for record in records):
            raise Error(
                f'{self.source.name} holds no table. Expected records, as in [{{"x": 1}}, {{"x": 2}}].'
            )
        return records

    def _parse(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            place = f"Line {line + error.lineno - 1} of {self.source.name}"
            raise Error(f"{place} is not valid JSON at character {error.colno}: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise Error(
                f"{self.source.name} holds JSON that is nested too deep, or a number too long."
            ) from None


def _records(document: Any) -> list[Any]:
    """The records of an array, of an object around one array, or of an object of columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(tables) == 1:
        return tables[0]
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        values = [[value[label] for label in values[0]] for value in values]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    return [None] if any(isinstance(value, list | dict) for value in values) else [document]


def _column(values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    with contextlib.suppress(OverflowError, TypeError):
        if kinds == {int}:
            return pl.Series(values, dtype=pl.Int64)
        if kinds <= {int, float}:
            return pl.Series(values, dtype=pl.Float64).fill_nan(None)
    return pl.Series([_cell(value) for value in values], dtype=pl.String)


def _cell(value: object) -> str | None:
    if value is None or value != value:
        return None
    if type(value) in (int, float):
        return f"{EXACT}{value!r}"
    return (value if isinstance(value, str) else json.dumps(value)).encode(errors="replace").decode()
