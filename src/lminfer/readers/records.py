"""JSON Lines, and JSON documents that hold one table.

polars would refuse the NaN that Python writes, name no line in an error, and stall on many different keys.
"""

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import polars as pl

from lminfer.errors import Error, NoRows
from lminfer.readers import reader
from lminfer.readers.cells import EXACT, Dtypes, tidy_cell
from lminfer.readers.decoding import Text, count_byte
from lminfer.readers.finding.rows import check_width
from lminfer.readers.local_file import LocalFile
from lminfer.readers.numbers import without_codes
from lminfer.readers.options import ReadOptions
from lminfer.text.catalogue import formats, opening

# Parsed, a key or a value takes up to 100 bytes, however short its text.
LARGEST_DOCUMENT, MOST_ITEMS = 256 << 20, 10_000_000
# Past so many cells, records must have at least one key in so many.
_FEW_CELLS, _SPARSEST = 1_000_000, 50
_SAMPLE_BYTES, _MOST_KEYS = 1 << 16, 1000
_ARROW_TYPES = {
    frozenset({int}): "int64",
    frozenset({float}): "float64",
    frozenset({int, float}): "float64",
    frozenset({str}): "string",
    frozenset({bool}): "bool",
}
Record = dict[str, Any]


class RecordReader(reader.Reader):
    typed = False

    def __init__(self, source: LocalFile, options: ReadOptions) -> None:
        self.source, self._encoding = source, options.encoding
        self._lines = self._holds_lines()
        self._dtypes: dict[str, str] = {}
        records = self._first_records() if self._lines else self._document()
        self._keys = list(dict.fromkeys(chain.from_iterable(records)))
        if not self._keys:
            raise NoRows(formats.no_records(source.name))
        if len(records) * len(self._keys) > max(_FEW_CELLS, _SPARSEST * sum(map(len, records))):
            raise Error(formats.keys_differ(source.name, len(records), len(self._keys)))
        check_width(len(self._keys), source.name)
        self.names = tuple(map(tidy_cell, self._keys))
        self._notes: list[str] = []

    def blocks(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        keys = [self._keys[column] for column in columns]
        if not self._lines:
            yield _columns(self._document(), keys)
            return
        for block, line in self._blocks():
            if (table := self._regular(block)) is not None:
                yield [_as_cells(pl.Series(table[key])) for key in keys]
                continue
            records = self._records(block, line)
            if not self._notes and (late := set(chain.from_iterable(records)).difference(self._keys)):
                self._notes = [opening.late_key(tidy_cell(min(late)), self.source.name)]
            yield _columns(records, keys)

    def locate(self, row: int) -> str:
        left = row
        for block, start in self._blocks() if self._lines else ():
            lines = list(_filled_lines(block, start))
            if left < len(lines):
                return opening.place("line", lines[left], self.source.name)
            left -= len(lines)
        return opening.place("record", row + 1, self.source.name)

    def notes(self, columns: Sequence[int]) -> list[str]:
        return list(self._notes)

    def _first_records(self) -> list[Record]:
        """Enough of the first block's to show all its keys."""
        block, line = next(self._blocks())
        records = self._records(block[: block.find(b"\n", _SAMPLE_BYTES) + 1 or None], line)
        if len(block) > 4 * _SAMPLE_BYTES and len(keys := set(chain.from_iterable(records))) <= _MOST_KEYS:
            dtypes = {key: _ARROW_TYPES.get(_kinds(record.get(key) for record in records)) for key in keys}
            self._dtypes = {key: dtype for key, dtype in dtypes.items() if dtype}
        return records if self._regular(block) is not None else self._records(block, line)

    def _regular(self, block: bytes) -> Any:
        """The block as pyarrow reads it, far faster, if each line has only the first keys and types."""
        if not self._dtypes:
            return None
        import pyarrow as pa
        from pyarrow import json as arrow_json

        strict = arrow_json.ParseOptions(pa.schema(self._dtypes), unexpected_field_behavior="error")
        with contextlib.suppress(pa.ArrowException, UnicodeError):
            table = arrow_json.read_json(pa.py_buffer(block), parse_options=strict)
            table.validate(full=True)
            return table if len(table) == count_byte(block, "\n") else None
        return None

    def _holds_lines(self) -> bool:
        """Whether the first line is a whole object, and more follows."""
        head = next(Text(self.source, self._encoding).chunks(4 << 20), b"")
        first, _, rest = head.lstrip().partition(b"\n")
        with contextlib.suppress(ValueError, RecursionError):
            return bool(rest.strip()) and isinstance(json.loads(first), dict)
        return False

    def _blocks(self) -> Iterator[tuple[bytes, int]]:
        """Whole lines, and the number of the first."""
        line = 1
        for block in Text(self.source, self._encoding).blocks(reader.BLOCK_BYTES // 4, quotes=False):
            if block.strip():
                self._check_size(len(block), _item_count(block) if len(block) > MOST_ITEMS else 0)
                yield block, line
            line += count_byte(block, "\n")

    def _records(self, block: bytes, start: int) -> list[Record]:
        records = {number: self._parse(line, number) for number, line in _filled_lines(block, start).items()}
        for number, record in records.items():
            if not isinstance(record, dict):
                raise Error(formats.not_a_record(self.source.name, number))
        return list(records.values())

    def _document(self) -> list[Record]:
        content, items = bytearray(), 0
        for chunk in Text(self.source, self._encoding).chunks(reader.BLOCK_BYTES):
            content += chunk
            items += _item_count(chunk)
            self._check_size(len(content), items)
        records = _table_in(self._parse(content.decode(), 1))
        if not set(map(type, records)) <= {dict}:
            raise Error(formats.no_json_table(self.source.name))
        return records

    def _check_size(self, size: int, items: int) -> None:
        if size > LARGEST_DOCUMENT or items > MOST_ITEMS:
            raise Error(formats.json_too_large(self.source.name, LARGEST_DOCUMENT >> 20, MOST_ITEMS))

    def _parse(self, text: str, line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            fault = formats.invalid_json(self.source.name, line + error.lineno - 1, error.colno, error.msg)
        except (RecursionError, ValueError):
            fault = formats.json_too_deep(self.source.name)
        raise Error(fault)


def _item_count(text: bytes) -> int:
    """At least the number of keys and values."""
    return sum(map(text.count, b",:[{"))


def _filled_lines(block: bytes, start: int) -> dict[int, str]:
    return {number: line for number, line in enumerate(block.decode().split("\n"), start) if line.strip()}


def _table_in(document: Any) -> list[Any]:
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


def _columns(records: list[Record], keys: list[str]) -> list[pl.Series]:
    return [_column([record.get(key) for record in records]) for key in keys]


def _kinds(values: Iterable[Any]) -> frozenset[type]:
    return frozenset(map(type, values)) - {type(None)}


def _as_cells(values: pl.Series) -> pl.Series:
    return without_codes(values, None) if values.dtype.is_numeric() else values.cast(pl.String)


def _column(values: list[Any]) -> pl.Series:
    kinds = _kinds(values)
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
