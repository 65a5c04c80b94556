"""Parquet and Arrow files."""

import struct
from collections.abc import Container, Iterator, Sequence

import polars as pl

from lminfer.readers import reader
from lminfer.readers.cells import tidy
from lminfer.readers.source import LocalFile

_PANDAS_INDEX = "__index_level_"
_RECORD_BATCH = 3


class ColumnarReader(reader.Reader):
    def __init__(self, source: LocalFile) -> None:
        self.source = source
        self._kind = "Parquet file" if source.magic.startswith(b"PAR1") else "Arrow file"
        with source.failing_as(self._kind):
            if self._is_stream:
                stored = next(_stream_batches(source)).columns
            else:
                stored = self._scan().collect_schema().names()
        self._stored = [name for name in stored if not name.startswith(_PANDAS_INDEX)]
        self.names = tuple(map(tidy, self._stored))

    @property
    def _is_stream(self) -> bool:
        return self.source.magic.startswith(b"\xff\xff\xff\xff")

    def _scan(self) -> pl.LazyFrame:
        scan = pl.scan_parquet if self._kind == "Parquet file" else pl.scan_ipc
        return scan(self.source.path, glob=False, hive_partitioning=False, credential_provider=None)

    def blocks(self, columns: Sequence[int], plain: Container[int]) -> Iterator[list[pl.Series]]:
        names = [self._stored[column] for column in columns]
        size = max(100, reader.BLOCK_BYTES // 8 // len(names))
        with self.source.failing_as(self._kind):
            for frame in _stream_batches(self.source) if self._is_stream else self._slices(names, 3 * size):
                for part in frame.iter_slices(size):
                    yield [part.get_column(name) for name in names]

    def _slices(self, names: list[str], size: int) -> Iterator[pl.DataFrame]:
        """Slices are bounded whatever the file's row groups are, while `collect_batches` holds several."""
        scan = self._scan()
        self.rows = rows = scan.select(pl.len()).collect().item()
        # By position, because polars takes a name such as "^a$" or "*" for a pattern.
        places = {name: index for index, name in enumerate(scan.collect_schema())}
        chosen = scan.select(pl.nth([places[name] for name in names]))
        for start in range(0, rows, size):
            frame = chosen.slice(start, size).collect()
            if frame.height != min(size, rows - start):
                raise EOFError("rows are missing")
            yield frame


def _stream_batches(source: LocalFile) -> Iterator[pl.DataFrame]:
    """An Arrow stream in parts. polars reads only whole streams, so each part gets the schema again."""
    start, size = b"", 0
    batches: list[bytes] = []
    with open(source.path, "rb") as file:
        while (prefix := file.read(8)) and (length := struct.unpack("<ii", prefix)[1]):
            header = file.read(min(max(length, 0), source.size))
            kind, body_length = _message_fields(header)
            if not 0 <= body_length <= source.size - file.tell():
                raise EOFError("a batch is incomplete")
            message = prefix + header + file.read(body_length)
            if batches and (kind != _RECORD_BATCH or size > reader.BLOCK_BYTES):
                yield pl.read_ipc_stream(b"".join((start, *batches)))
                batches, size = [], 0
            if kind == _RECORD_BATCH:
                batches.append(message)
                size += len(message)
            else:
                start += message
    yield pl.read_ipc_stream(b"".join((start, *batches)))


def _message_fields(header: bytes) -> tuple[int, int]:
    """The type and body length of a message: fields 1 and 3 of the flatbuffer in Arrow's Message.fbs."""
    (table,) = struct.unpack_from("<I", header)
    vtable = table - struct.unpack_from("<i", header, table)[0]

    def field(number: int, layout: str) -> int:
        present = 4 + 2 * number < struct.unpack_from("<H", header, vtable)[0]
        offset = struct.unpack_from("<H", header, vtable + 4 + 2 * number)[0] if present else 0
        return int(struct.unpack_from(layout, header, table + offset)[0]) if offset else 0

    return field(1, "<B"), field(3, "<q")
