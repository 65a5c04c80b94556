"""A source's columns held in memory, whole or a chunk at a time, so that they can be sorted into groups."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta, timezone
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Bools, Ints
from lminfer.columns import (
    Column,
    Labels,
    Numbers,
    absent,
    as_labels,
    is_blank,
    merged_order,
    rearranged,
    recode,
    relabel,
    taken,
)
from lminfer.data.frames import FrameSource, row_place
from lminfer.data.source import Batch, Source
from lminfer.errors import Error
from lminfer.numerics.sorting import moved, order_of
from lminfer.passes import until_settled
from lminfer.text.catalogue import fitting
from lminfer.threads import map_in_order

_MANY_COLUMNS = 50
_MANY_ROWS = 65_536


class InMemoryBatch(Batch):
    """A batch whose columns are already converted."""

    def column(self, name: str) -> Column:
        column: Column = self.raw[name]
        return column

    def stored(self, name: str) -> tuple[Column, None]:
        return self.raw[name], None

    def missing(self, name: str) -> Bools:
        return absent(self.raw[name])


def _place_among(place: Callable[[int], str], rows: Ints | range, row: int) -> str:
    return place(int(rows[row]))


@dataclass
class _Unsorting:
    """Where a sorted row was in the source. Only messages need that, so it is worked out when asked."""

    place: Callable[[int], str]
    places: Ints

    @cached_property
    def order(self) -> Ints:
        return order_of(self.places)

    def __call__(self, row: int) -> str:
        return self.place(int(self.order[row]))


class InMemorySource(Source):
    bounds: Ints | None = None  # these two as in a `Batch`
    numbers: Ints | None = None

    def __init__(
        self, columns: dict[str, Column], rows: int, origin: str, place: Callable[[int], str] = row_place
    ) -> None:
        self.columns, self.rows, self.origin, self.place = columns, rows, origin, place
        self.names = list(columns)

    def batch(self, columns: Sequence[str]) -> Batch:
        raw = {name: self.columns[name if name in self.columns else self.header(name)] for name in columns}
        batch = InMemoryBatch(raw, self.rows, 0, self.place, self.origin)
        batch.bounds, batch.numbers = self.bounds, self.numbers
        return batch

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        if self.rows:
            yield self.batch(columns)

    def only(self, columns: Sequence[str]) -> "InMemorySource":
        return InMemorySource(
            {name: self.columns[name] for name in columns}, self.rows, self.origin, self.place
        )

    def take(self, rows: Ints | slice) -> "InMemorySource":
        chosen = range(self.rows)[rows] if isinstance(rows, slice) else rows
        columns = {name: taken(column, rows) for name, column in self.columns.items()}
        some = InMemorySource(columns, len(chosen), self.origin, partial(_place_among, self.place, chosen))
        some.numbers = None if self.numbers is None else self.numbers[rows]
        return some

    def sorted(self, places: Ints) -> "InMemorySource":
        mapped = map_in_order if self.rows > _MANY_ROWS else map
        move = partial(rearranged, arrange=partial(moved, places=places))
        numbers = [] if self.numbers is None else [Numbers(self.numbers)]
        found = list(mapped(move, [*self.columns.values(), *numbers]))
        columns = dict(zip(self.names, found, strict=False))
        rows = InMemorySource(columns, self.rows, self.origin, _Unsorting(self.place, places))
        rows.numbers = found[-1].entries if numbers else None
        return rows


def _is_local(value: Any) -> bool:
    return isinstance(value, datetime) and str(value.tzinfo) not in ("None", "UTC")


def _plain(value: Any) -> Any:
    """An entry of a raw column as a Python value."""
    if isinstance(value, np.timedelta64):
        value = value.astype("m8[us]")
    value = value.item() if isinstance(value, np.generic) else value
    value = value.as_py() if hasattr(value, "as_py") else value
    if _is_local(value):
        # Within one zone, the two passes of an hour that the clocks repeat would compare equal.
        return value.astimezone(timezone(value.utcoffset()))
    return value


def _key_column(batch: Batch, name: str) -> Column:
    """Floats would join long identifiers, and show durations, times and local dates as dates in UTC."""
    column, raw = batch.column(name), batch.raw[name]
    if isinstance(column, Labels) or is_blank(column):
        return column
    values = column.values
    if column.kind == "date":
        first = _plain(raw[int(absent(column).argmin())])
        if not (isinstance(first, time | timedelta) or _is_local(first)):
            return column._replace(zone=None)
        distinct, firsts, codes = np.unique(values, return_index=True, return_inverse=True)
        levels = [_plain(raw[row]) for row in firsts[distinct == distinct].tolist()]
        return Labels(np.where(absent(column), -1, codes), levels, "date")
    if max(-float(np.fmin.reduce(values)), float(np.fmax.reduce(values))) < 2.0**53:
        return column
    if column.as_integers is not None:
        return as_labels(column)
    rows = Labels(np.where(absent(column), -1, np.arange(batch.rows)), (), "number")
    return relabel(
        rows, [None if at < 0 else _plain(v) for at, v in zip(rows.codes.tolist(), raw, strict=True)]
    )


def joined(name: str, parts: Sequence[Column], origins: list[str]) -> Column:
    """The pieces of a column, end to end."""
    if len(parts) == 1:
        return parts[0]
    filled = {at: part for at, part in enumerate(parts) if not is_blank(part)} or {0: parts[0]}
    first, like = next(iter(filled.items()))
    for at, part in filled.items():
        if part.kind != like.kind:
            raise Error(fitting.column_changes_type(name, like.kind, origins[first], part.kind, origins[at]))
    if isinstance(like, Numbers) and all(isinstance(part, Numbers) for part in filled.values()):
        dtype = np.result_type(np.float16, like.values.dtype)
        values = [
            part.entries if at in filled else np.full(len(part.entries), np.nan, dtype)
            for at, part in enumerate(parts)
        ]
        return like._replace(values=np.concatenate(values), integers=None)
    ordered = isinstance(like, Labels) and like.ordered
    declared = reduce(merged_order, (as_labels(part).levels for part in filled.values())) if ordered else ()
    places = {level: at for at, level in enumerate(declared)}
    codes: list[Ints] = [np.full(len(part.entries), -1, np.int32) for part in parts]
    for at, labels in zip(filled, map(as_labels, filled.values()), strict=True):
        codes[at] = recode(labels.codes, [places.setdefault(level, len(places)) for level in labels.levels])
    return Labels(np.concatenate(codes), list(places), like.kind, ordered)


def _place_in_parts(starts: list[int], places: list[Callable[[int], str]], row: int) -> str:
    part = bisect_right(starts, row) - 1
    return places[part](row - starts[part])


def _plain_floats(source: FrameSource, names: Sequence[str]) -> dict[str, Column]:
    """The float64 columns among many, without the cost of working out each one's type and name."""
    table, position = source.table, {name: at for at, name in enumerate(source.names)}
    if len(position) < len(source.names):
        return {}
    if source.library == "polars":
        import polars as pl

        floats = [type(dtype) is pl.Float64 for dtype in table.dtypes]
    else:
        floats = (table.dtypes == np.dtype(float)).tolist()
    found = {name: position[name] for name in names if name in position and floats[position[name]]}
    if source.library == "polars":
        arrays = (table.to_series(at).to_numpy() for at in found.values())
    else:
        arrays = table.iloc[:, np.fromiter(found.values(), np.intp)].to_numpy().T
    return dict(zip(found, map(Numbers, arrays), strict=True))


class Chunk(NamedTuple):
    rows: InMemorySource
    keys: dict[str, Column]  # columns that only tell groups apart
    excluded: Bools | None = None  # the rows that `where` leaves out

    @property
    def chosen(self) -> int:
        return self.rows.rows - (0 if self.excluded is None else int(np.count_nonzero(self.excluded)))


def _read(names: Sequence[str], keys: Sequence[str], batch: Batch) -> tuple[Batch, deque[Column]]:
    columns = deque([*map(batch.column, names), *(_key_column(batch, key) for key in keys)])
    batch.release()
    return batch, columns


def _chunk(
    parts: list[tuple[Batch, deque[Column]]], names: Sequence[str], keys: Sequence[str], origin: str
) -> Chunk:
    if not parts:
        raise Error(fitting.no_rows(origin))
    batches = [batch for batch, _ in parts]
    origins = [batch.origin for batch in batches]
    # Each column's parts are let go as soon as it is whole.
    columns = [joined(name, [left.popleft() for _, left in parts], origins) for name in [*names, *keys]]
    starts = [0, *accumulate(batch.rows for batch in batches)]
    place = partial(_place_in_parts, starts, [batch.locate for batch in batches])
    rows = InMemorySource(dict(zip(names, columns, strict=False)), starts[-1], origin, place)
    masks = [batch.excluded for batch in batches if batch.excluded is not None]
    keyed = dict(zip(keys, columns[len(names) :], strict=True))
    return Chunk(rows, keyed, np.concatenate(masks) if masks else None)


def chunks_of(source: Source, names: Sequence[str], keys: Sequence[str], numbers: float) -> Iterator[Chunk]:
    """Some columns of a source, in chunks of at least so many numbers, but for the last."""
    wanted, parts, rows = list(dict.fromkeys([*names, *keys])), list[tuple[Batch, deque[Column]]](), 0
    for batch, columns in source.map(wanted, partial(_read, names, keys)):
        if rows * len(wanted) >= numbers:
            yield _chunk(parts, names, keys, source.origin)
            parts, rows = [], 0
        parts.append((batch, columns))
        rows += batch.rows
    yield _chunk(parts, names, keys, source.origin)


def hold(source: Source, names: Sequence[str], keys: Sequence[str] = ()) -> Chunk:
    """Some columns of a source, whole. Numbers that are in memory already are not copied."""
    if not isinstance(source, FrameSource):
        return until_settled(lambda: next(chunks_of(source, names, keys, math.inf)))
    plain = source.library in ("pandas", "polars") and len(names) > _MANY_COLUMNS
    ready = _plain_floats(source, names) if plain else {}
    rest = [name for name in names if name not in ready]
    batch = source.whole(list(dict.fromkeys([*rest, *keys])))
    chunk = _chunk([_read(rest, keys, batch)] if batch.rows else [], rest, keys, source.origin)
    chunk.rows.columns |= ready
    chunk.rows.names = list(chunk.rows.columns)
    return chunk
