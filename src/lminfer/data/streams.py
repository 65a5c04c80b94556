"""Sources that are read piece by piece: files, lazy frames, and sequences of other sources."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from lminfer.data.frames import row_place
from lminfer.data.source import Batch, Source, StartAgain
from lminfer.errors import Error, counted, quoted

if TYPE_CHECKING:
    import polars as pl

    from lminfer.data.files import TableFile

_LAZY_CELLS = 2_000_000


def _as_batches(
    frames: "Iterable[pl.DataFrame]", headers: dict[str, str], place: Callable[[int], str], origin: str
) -> Iterator[Batch]:
    start = 0
    for frame in frames:
        if frame.height:
            raw = {name: frame.get_column(header) for name, header in headers.items()}
            yield Batch(raw, frame.height, start, place, origin)
            start += frame.height


class FileSource(Source):
    def __init__(self, file: "TableFile") -> None:
        self.file, self.names, self.origin = file, file.names, file.name

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        from lminfer.data.files import TypesChanged

        headers = {name: self.header(name) for name in columns}
        frames = self.file.frames(list(dict.fromkeys(headers.values())) or self.names[:1])
        try:
            yield from _as_batches(frames, headers, self.file.locate, self.origin)
        except TypesChanged:
            raise StartAgain from None

    def notes(self, columns: Sequence[str]) -> list[str]:
        return self.file.notes(list(dict.fromkeys(map(self.header, columns))))

    def share_read(self, rows: int) -> float | None:
        return self.file.progress(rows)


class LazySource(Source):
    def __init__(self, frame: "pl.LazyFrame", *, repeatable: bool = True) -> None:
        import polars as pl

        self.frame, self.repeatable = frame, repeatable
        try:
            self.names = frame.collect_schema().names()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise Error(f"The lazy frame cannot be read: {error}") from None

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        import polars as pl

        headers = {name: self.header(name) for name in columns}
        # By position, because polars takes some names for patterns.
        used = pl.nth([self.names.index(header) for header in dict.fromkeys(headers.values())] or [0])
        try:
            frames = self.frame.select(used).collect_batches(chunk_size=_LAZY_CELLS // (len(headers) + 1))
            yield from _as_batches(frames, headers, row_place, self.origin)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise Error(f"The lazy frame cannot be read: {error}") from None


class ChainSource(Source):
    """One source after another. Given an iterator and not a list, it can be read only once."""

    def __init__(self, parts: list[Source] | Iterator[Source]) -> None:
        first = next(iter(parts), None)
        if first is None:
            raise Error("The data has no batches. If it is an iterator, it may have been used up already.")
        self.names, self.origin = first.names, first.origin
        self.parts = parts if isinstance(parts, list) else []
        self.repeatable = isinstance(parts, list) and all(part.repeatable for part in parts)
        self._unread: Iterable[Source] | None = parts if isinstance(parts, list) else chain([first], parts)
        self._share: float | None = None

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        parts = self._unread
        if parts is None:
            raise Error("The data is an iterator that has been used up. Give a list, a file or a LazyFrame.")
        if not self.repeatable:
            self._unread = None
        start = 0
        for number, part in enumerate(parts):
            if part.origin == Source.origin:
                part.origin = f"batch {number:,}"
            for batch in part.batches(columns):
                if not isinstance(part, FileSource):
                    batch.numbered_from(start)
                if not self.repeatable:  # the iterator may fill the same arrays again for its next batch
                    batch.raw = {name: _detached(values) for name, values in batch.raw.items()}
                if self.parts:
                    self._share = (number + (part.share_read(batch.start + batch.rows) or 0)) / len(
                        self.parts
                    )
                batch.start, batch.total = start, None
                start += batch.rows
                yield batch

    def notes(self, columns: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(note for part in self.parts for note in part.notes(columns)))

    def share_read(self, rows: int) -> float | None:
        return self._share


def _detached(values: Any) -> Any:
    return values.copy() if isinstance(values, np.ndarray) else values


class ExtendedSource(Source):
    """A source with further columns given as values, such as weights."""

    def __init__(self, source: Source, extra: dict[str, Any]) -> None:
        self.source, self.extra = source, extra
        self.names, self.origin, self.repeatable = [*source.names, *extra], source.origin, source.repeatable

    def _own(self, columns: Sequence[str]) -> list[str]:
        return [name for name in columns if name not in self.extra]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        rows = 0
        for batch in self.source.batches(self._own(columns)):
            rows = batch.start + batch.rows
            if all(rows <= len(values) for values in self.extra.values()):
                batch.raw.update({name: values[batch.start : rows] for name, values in self.extra.items()})
                yield batch
        for name, values in self.extra.items():
            if len(values) != rows:
                raise Error(
                    f"{quoted(name)} has {counted(len(values), 'value')}, for {counted(rows, 'row')} of data."
                )

    def notes(self, columns: Sequence[str]) -> list[str]:
        return self.source.notes(self._own(columns))

    def share_read(self, rows: int) -> float | None:
        return self.source.share_read(rows)
