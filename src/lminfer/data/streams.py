"""Sources that are read piece by piece: lazy frames, and sources with further columns."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from lminfer.data.frames import FrameSource, row_place
from lminfer.data.source import Batch, Source
from lminfer.errors import Error
from lminfer.forking import check_polars_usable
from lminfer.text.catalogue import data

if TYPE_CHECKING:
    import polars as pl

_LAZY_CELLS = 2_000_000
# Steps in the plan of a polars or DuckDB query that give their rows in no set order.
_UNORDERED_STEPS = re.compile(
    r"maintain_order: false|\.(shuffle|sample\w*|unique)\("
    r"|(\b|_)(JOIN|Join|GROUP_BY|Group By|WINDOW|Window|SAMPLE|Sample)( ─|:|  )"
)


def open_lazy(frame: "pl.LazyFrame") -> Source:
    """A frame in memory with no step to run is read in place."""
    source = LazySource(frame)
    return FrameSource(frame.collect()) if frame.explain(optimized=False).startswith("DF [") else source


class LazySource(Source):
    def __init__(self, frame: "pl.LazyFrame") -> None:
        import polars as pl

        check_polars_usable()
        self.frame = frame
        try:
            self.names = frame.collect_schema().names()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise Error(data.unreadable(str(error))) from None

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        import polars as pl

        headers, start = {name: self.header(name) for name in columns}, 0
        # By position, because polars takes some names for patterns.
        used = pl.nth([self.names.index(header) for header in dict.fromkeys(headers.values())] or [0])
        try:
            frames = self.frame.select(used).collect_batches(chunk_size=_LAZY_CELLS // (len(headers) + 1))
            for frame in (frame for frame in frames if frame.height):
                raw = {name: frame.get_column(header) for name, header in headers.items()}
                yield Batch(raw, frame.height, start, row_place, self.origin)
                start += frame.height
        except (pl.exceptions.PolarsError, OSError) as error:
            raise Error(data.unreadable(str(error))) from None

    def keeps_order(self) -> bool:
        return not _UNORDERED_STEPS.search(self.frame.explain(optimized=False))


class ArrowStreamSource(Source):
    """What gives an Arrow stream. If it has a length, as a DuckDB relation does, it can do so again."""

    def __init__(self, stream: Any) -> None:
        self.stream, self.repeatable = stream, hasattr(type(stream), "__len__")
        self._unread = self._opened()
        self.names = self._unread.schema.names

    def _opened(self) -> Any:
        import pyarrow as pa

        with _query_failures():
            return pa.RecordBatchReader.from_stream(self.stream)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        from lminfer.readers.arrow import column_of, resized

        places = [self.names.index(self.header(name)) for name in columns]
        stream, self._unread = self._unread, None
        if stream is None:
            self.check_repeatable("a second pass")
        used = (batch.select(places or [0]) for batch in stream or self._opened())
        start = 0
        with _query_failures():
            for batch in resized(used, _LAZY_CELLS // (len(places) + 1)):
                raw = {name: column_of(batch, at) for at, name in enumerate(columns)}
                yield Batch(raw, len(batch), start, row_place, self.origin)
                start += len(batch)

    def keeps_order(self) -> bool:
        if not hasattr(type(self.stream), "explain"):
            return True
        self._unread = None  # DuckDB closes an open result when it runs anything else
        with _query_failures():
            return not _UNORDERED_STEPS.search(self.stream.explain())


@contextmanager
def _query_failures() -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:  # each database has its own exceptions
        raise Error(data.unreadable(str(error))) from error


class ExtendedSource(Source):
    """A source with further columns given as values, such as weights."""

    def __init__(self, source: Source, extra: dict[str, Any]) -> None:
        self.source, self.extra = source, extra
        self.names, self.origin, self.repeatable = [*source.names, *extra], source.origin, source.repeatable

    def _inner(self, columns: Sequence[str]) -> list[str]:
        return [name for name in columns if name not in self.extra]

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        rows = 0
        for batch in self.source.batches(self._inner(columns)):
            rows = batch.start + batch.rows
            if all(rows <= len(values) for values in self.extra.values()):
                batch.raw.update({name: values[batch.start : rows] for name, values in self.extra.items()})
                yield batch
        for name, values in self.extra.items():
            if len(values) != rows:
                raise Error(data.wrong_length(name, len(values), rows))

    def sized_for(self, copied: float, *, stored: bool = False) -> Source:
        return ExtendedSource(self.source.sized_for(copied, stored=stored), self.extra)

    def keeps_order(self) -> bool:
        return self.source.keeps_order()

    def notes(self, columns: Sequence[str]) -> list[str]:
        return self.source.notes(self._inner(columns))

    def share_read(self, rows: int) -> float | None:
        return self.source.share_read(rows)
