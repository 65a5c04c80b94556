"""One source after another: lists of files, and batches."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np

from lminfer.data.agreement import check_distinct, condensed
from lminfer.data.conversion import library_of
from lminfer.data.frames import FrameSource, row_place
from lminfer.data.paths import FileSource, RowlessFile, check_agreement
from lminfer.data.source import Batch, Source
from lminfer.errors import Error, NoRows, counted
from lminfer.text.catalogue import data

# Below this many rows, what each batch costs outweighs its arithmetic.
_FEWEST_ROWS = 4096


def _detached(values: Any) -> Any:
    """A column in memory of its own. Tables of every library can share a NumPy array's."""
    if isinstance(values, np.ndarray):
        return values.copy()
    if library_of(values) != "polars":
        return values.take(np.arange(len(values)))
    shares = values.dtype.is_numeric() or values.dtype.is_temporal()
    return values.gather(np.arange(len(values))) if shares else values


def _joining_types(batch: Batch) -> list[Any] | None:
    """The columns' types, if the batch is a small part of a table and they are simple to join."""
    if batch.rows >= _FEWEST_ROWS or batch.place is not row_place:
        return None
    for values in batch.raw.values():
        if not (values.dtype.kind != "O" if type(values) is np.ndarray else library_of(values) == "polars"):
            return None
    return [(type(values), values.dtype) for values in batch.raw.values()]


def _joined(run: list[Batch]) -> Batch:
    first = run[0]
    if len(run) > 1:
        first.rows = sum(batch.rows for batch in run)
        first.raw = {name: _concatenated([batch.raw[name] for batch in run]) for name in first.raw}
    return first


def _concatenated(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    import polars as pl

    return pl.concat(pieces, rechunk=True)


def _coalesced(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Runs of small batches of the same types, as one."""
    for types, alike in groupby(batches, _joining_types):
        run: list[Batch] = []
        for batch in alike:
            run.append(batch)
            if types is None or batch.start + batch.rows - run[0].start >= _FEWEST_ROWS:
                yield _joined(run)
                run = []
        if run:
            yield _joined(run)


def _named(parts: Iterable[Source]) -> Iterator[Source]:
    for number, part in enumerate(parts):
        if part.origin == Source.origin:
            part.origin = f"batch {number:,}"
        yield part


def _all_names(parts: list[Source]) -> list[str]:
    """So that `.` takes in a column that only some parts have, and the others are refused for lacking it."""
    names = list(parts[0].names)
    for others in dict.fromkeys(tuple(part.names) for part in parts):
        names += [name for name in others if name not in names and not parts[0].matches(name)]
    return names


class ChainSource(Source):
    """Given an iterator and not a list, it can be read only once. A part with no columns is passed over."""

    def __init__(self, parts: list[Source] | Iterator[Source]) -> None:
        self.parts = list(_named(parts)) if isinstance(parts, list) else []
        self.repeatable = isinstance(parts, list) and all(part.repeatable for part in parts)
        filled = (part for part in self.parts or _named(parts) if part.names)
        if (first := next(filled, None)) is None:
            if self.parts:
                raise NoRows(data.no_rows_in_any_part())
            raise Error(data.no_batches())
        self._files = [part for part in self.parts if isinstance(part, FileSource)]
        sources = [source for part in self._files for source in part.file.sources]
        check_distinct((source.name, source.path) for source in sources)
        self._unread: Iterable[Source] | None = chain([first], filled)
        self.names = first.names
        if self.parts:
            self._unread = [first, *filled]
            self.names = _all_names(self._unread)
            if all(isinstance(part, FileSource | RowlessFile) for part in self.parts):
                others = len(self.parts) - len(self._files) + len(sources) - 1
                self.origin = first.origin + (f" and {counted(others, 'other file')}" if others else "")
        self._share: float | None = None

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        return _coalesced(self._each_batch(columns))

    def _each_batch(self, columns: Sequence[str]) -> Iterator[Batch]:
        parts = self._unread
        if parts is None:
            raise Error(data.read_once("a second pass"))
        if not self.repeatable:
            self._unread = None
        start = 0
        for number, part in enumerate(parts):
            for batch in part.batches(columns):
                if batch.place is row_place:
                    batch.numbered_from(start)
                if isinstance(part, FrameSource) and not self.parts:
                    # The iterator may fill the same arrays again for its next batch.
                    batch.raw = {name: _detached(values) for name, values in batch.raw.items()}
                if self.parts:
                    self._share = (number + (part.share_read(batch.start + batch.rows) or 0)) / len(
                        self.parts
                    )
                batch.start, batch.total = start, None
                start += batch.rows
                yield batch
        check_agreement(self._files, columns)

    def notes(self, columns: Sequence[str]) -> list[str]:
        return condensed(note for part in self.parts for note in part.notes(columns))

    def keeps_order(self) -> bool:
        return all(part.keeps_order() for part in self.parts)

    def share_read(self, rows: int) -> float | None:
        return self._share
