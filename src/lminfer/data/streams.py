"""Sources that are read piece by piece: lazy frames, and sources with further columns."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lminfer.data.frames import row_place
from lminfer.data.source import Batch, Source
from lminfer.errors import Error, counted, quoted

if TYPE_CHECKING:
    import polars as pl

_LAZY_CELLS = 2_000_000


def as_batches(
    frames: "Iterable[pl.DataFrame]", headers: dict[str, str], place: Callable[[int], str], origin: str
) -> Iterator[Batch]:
    start = 0
    for frame in frames:
        if frame.height:
            raw = {name: frame.get_column(header) for name, header in headers.items()}
            yield Batch(raw, frame.height, start, place, origin)
            start += frame.height


class LazySource(Source):
    def __init__(self, frame: "pl.LazyFrame") -> None:
        import polars as pl

        self.frame = frame
        try:
            self.names = frame.collect_schema().names()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise Error(f"The data cannot be read: {error}") from None

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        import polars as pl

        headers = {name: self.header(name) for name in columns}
        # By position, because polars takes some names for patterns.
        used = pl.nth([self.names.index(header) for header in dict.fromkeys(headers.values())] or [0])
        try:
            frames = self.frame.select(used).collect_batches(chunk_size=_LAZY_CELLS // (len(headers) + 1))
            yield from as_batches(frames, headers, row_place, self.origin)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise Error(f"The data cannot be read: {error}") from None


class ArrowStreamSource(Source):
    """What gives an Arrow stream. If it has a length, as a DuckDB relation does, it can do so again."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.repeatable = stream, hasattr(type(stream), "__len__")
        self._unread: LazySource | None = self._opened()
        self.names = self._unread.names

    def _opened(self) -> LazySource:
        import polars as pl

        try:
            frame = pl.scan_arrow_c_stream(self.stream)
        except Exception as error:  # a query runs here, and each database has its own exceptions
            raise Error(f"The data cannot be read: {error}") from error
        return LazySource(frame)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        source, self._unread = self._unread, None
        if source is None and not self.repeatable:
            raise Error("The data is a stream that has been used up. Give a table, a file or a LazyFrame.")
        return (source or self._opened()).batches(columns)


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
