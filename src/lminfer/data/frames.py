"""Tables in memory as sources: polars, pandas, Arrow, NumPy records and dicts of columns."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from lminfer.data.conversion import check_aligned, is_plain_series, library_of, sliceable
from lminfer.data.source import Batch, Result, Source, UnknownColumn
from lminfer.errors import Error
from lminfer.text.catalogue import data
from lminfer.threads import thread_count

_FEWEST_ROWS = 65_536
# The copies of a batch are to stay within this share of the table, with at most so many batches a thread.
_COPIED_SHARE, _MOST_BATCHES = 0.08, 12
_CODED_TYPES, _CODE_BYTES = ("String", "Categorical", "Enum", "category"), 12


def is_scalar(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__iter__") or getattr(value, "ndim", 1) == 0


def _copied_bytes(values: Any, stored: bool) -> float:
    """About what converting a column holds for each row."""
    if isinstance(values, np.ndarray):
        plain = type(values) is np.ndarray and values.dtype.kind in "fi" and values.itemsize >= 4
        return 0 if plain else math.inf
    if is_plain_series(values):
        return 0 if not values.null_count() else 1 if stored else math.inf
    coded = library_of(values) != "pyarrow" and str(values.dtype).startswith(_CODED_TYPES)
    return _CODE_BYTES if coded else math.inf


def _is_one_batch(rows: int, columns: int) -> bool:
    return rows < 2 * _FEWEST_ROWS and rows * columns < 32 * _FEWEST_ROWS


def row_place(row: int) -> str:
    return f"row {row:,} (counting from 0)"


class FrameSource(Source):
    """It refers to the user's table and copies nothing, so a later pass sees any change."""

    def __init__(self, table: Any) -> None:
        self.table = table
        self.library = "" if isinstance(table, Mapping) else library_of(table)
        self.copied, self.stored = 0.0, False  # see `sized_for`
        self.names = self._headers(self._keys())

    def _headers(self, keys: list[Any]) -> list[str]:
        if self.library == "pandas" and self.table.columns.nlevels > 1:
            return ["_".join(filter(None, map(str, key))) for key in keys]
        return list(map(str, keys))

    def header(self, name: str) -> str:
        if self.library == "pandas" and name in self.table.index.names and not self.matches(name):
            raise UnknownColumn(data.in_the_index(name))
        return super().header(name)

    def _keys(self) -> list[Any]:
        if self.library == "pyarrow":
            return list(self.table.column_names)
        if self.library == "numpy":
            return list(self.table.dtype.names)
        return list(self.table.columns if self.library else self.table)

    def _raw(self, columns: Sequence[str]) -> tuple[dict[str, Any], int]:
        keys = self._keys()
        self.names = self._headers(keys)
        key_of = dict(zip(self.names, keys, strict=True))
        distinct = len(key_of) == len(keys)
        used = {name: key_of[name if distinct and name in key_of else self.header(name)] for name in columns}
        if self.library == "polars":
            return {name: self.table.get_column(key) for name, key in used.items()}, self.table.height
        if self.library == "pyarrow":
            from lminfer.readers.arrow import column_of

            places = {key: at for at, key in enumerate(keys)}
            return {name: column_of(self.table, places[key]) for name, key in used.items()}, len(self.table)
        if self.library:
            return {name: sliceable(self.table[key], name) for name, key in used.items()}, len(self.table)
        given = {name: self.table[key] for name, key in (used or key_of).items()}
        check_aligned(given)
        raw = {name: sliceable(values, name) for name, values in given.items() if not is_scalar(values)}
        first, rows = next(((name, len(values)) for name, values in raw.items()), ("", 1))
        for name, values in raw.items():
            if len(values) != rows:
                raise Error(data.lengths_differ(first, rows, name, len(values)))
        return {
            name: raw[name] if name in raw else sliceable([given[name]] * rows, name) for name in given
        }, rows

    def whole(self, columns: Sequence[str]) -> Batch:
        return Batch(*self._raw(columns), 0, row_place, self.origin)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        raw, rows = self._raw(columns)
        if _is_one_batch(rows, len(raw)):
            if rows:
                yield Batch(raw, rows, 0, row_place, self.origin)
            return
        copied = self.copied + sum(_copied_bytes(values, self.stored) for values in raw.values())
        threads, wanted = thread_count(), copied / (_COPIED_SHARE * 8 * max(len(self.names), 1))
        count = threads * max(math.ceil(min(wanted, _MOST_BATCHES, rows // _FEWEST_ROWS // threads)), 1)
        size = -(-rows // count)
        for start in range(0, rows, size):
            part = {name: _slice(values, start, size) for name, values in raw.items()}
            batch = Batch(part, min(size, rows - start), start, row_place, self.origin)
            batch.total = rows
            yield batch

    def reduce(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Result],
        combine: Callable[[list[Result]], Result],
    ) -> Result | None:
        """A small table needs no threads and no progress bar."""
        if self.library and (rows := len(self.table)) and _is_one_batch(rows, len(columns)):
            return work(self.whole(columns))
        return super().reduce(columns, work, combine)

    def sized_for(self, copied: float, *, stored: bool = False) -> Source:
        if self.library and _is_one_batch(len(self.table), len(self.names)):
            return self
        sized = copy(self)
        sized.copied, sized.stored = copied, stored
        return sized

    def share_read(self, rows: int) -> float | None:
        return rows / len(self.table) if self.library else None


def _slice(values: Any, start: int, size: int) -> Any:
    return values.slice(start, size) if hasattr(values, "slice") else values[start : start + size]
