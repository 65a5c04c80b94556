"""Files as sources."""

import glob
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

from lminfer.data.agreement import check_alike
from lminfer.data.source import Batch, Source
from lminfer.errors import Error, NoRows
from lminfer.lineage import record_input
from lminfer.numerics.fills import Extremes
from lminfer.text.catalogue import cells, opening

if TYPE_CHECKING:
    import polars as pl

    from lminfer.readers import ReadOptions, TableFile

_Block: TypeAlias = "dict[str, pl.Series]"


class FileSource(Source):
    """`among_others`: the file is one part of the data, so it is no fault if it has no rows."""

    def __init__(self, file: "TableFile", options: "ReadOptions", *, among_others: bool = False) -> None:
        self.file, self.options, self.names, self.origin = file, options, file.names, file.name
        self._among_others, self._rowless = among_others, False
        self._cache_bytes, self._cache = 0.0, list[_Block]()

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        headers, start = {name: self.header(name) for name in columns}, 0
        try:
            for block in self._blocks(list(headers.values()) or self.names[:1]):
                raw = {name: self.file.restored(header, block[header]) for name, header in headers.items()}
                rows = len(next(iter(block.values())))
                yield Batch(raw, rows, start, self.file.locate, self.origin)
                start += rows
        except NoRows:
            if not self._among_others:
                raise
            self._rowless = True

    def cache(self, most_bytes: float) -> None:
        """Keep a pass's columns for the next, if they take no more than this."""
        self._cache_bytes, self._cache = most_bytes, []

    def _blocks(self, headers: Sequence[str]) -> Iterator[_Block]:
        if self._cache and self._cache[0].keys() >= set(headers):
            yield from self._cache
            return
        blocks, size = list[_Block](), 0.0
        for block in self.file.named_blocks(headers):
            if self._cache_bytes:
                size += sum(map(_bytes_of, block.values()))
                blocks = [*blocks, block] if size <= self._cache_bytes else []
            yield block
        self._cache = blocks

    def notes(self, columns: Sequence[str]) -> list[str]:
        if self._rowless:
            return RowlessFile(self.origin).notes(columns)
        return self.file.notes(list(map(self.header, columns)))

    def share_read(self, rows: int) -> float | None:
        return self.file.progress(rows)


def _bytes_of(values: "pl.Series") -> float:
    """polars leaves out the 16 bytes that each string has besides its text."""
    return values.estimated_size() + (0 if values.dtype.is_numeric() else 16 * len(values))


class RowlessFile(Source):
    """An empty file among others."""

    names = ()

    def __init__(self, name: str) -> None:
        self.origin = opening.file_name(name)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        return iter(())

    def notes(self, columns: Sequence[str]) -> list[str]:
        return [opening.rowless(self.origin)]


def check_agreement(parts: Sequence[FileSource], columns: Sequence[str]) -> None:
    """After a pass, refuse between files what would be refused within one."""
    for column in columns if len(parts) > 1 else ():
        tables = [(part.file, part.header(column)) for part in parts]
        ways = []
        for table, header in tables:
            if reading := table.reading(header):
                bare = reading.kind == "number" and not reading.unit
                no_unit = [cells.unit(header, "", "")] if bare else []
                ways.append((table.name, [*no_unit, *table.notes([header])]))
        check_alike(ways)
        extremes = Extremes.of_all(table.extremes(header) for table, header in tables)
        for table, header in tables:
            for refusal in table.fill_refusals([table.names.index(header)], extremes).values():
                raise refusal


def expand_path(path: "str | os.PathLike[str]") -> list[str]:
    """The files that a path or glob means, sorted by name. An existing file is always that file."""
    text = os.path.expanduser(os.fsdecode(path))
    if "\0" in text or os.path.lexists(text) or not glob.has_magic(text):
        return [text]
    if not (found := sorted(set(filter(os.path.isfile, glob.glob(text, recursive=True))))):
        raise Error(opening.no_match(text))
    return found


def open_files(paths: Sequence[str], options: "ReadOptions | None") -> list[Source]:
    """The parts of one data set."""
    from lminfer.readers import ReadOptions, open_tables

    options = options or ReadOptions()
    for path in paths:
        record_input(path)
    return [
        RowlessFile(table) if isinstance(table, str) else FileSource(table, options, among_others=True)
        for table in open_tables(paths, options)
    ]


def open_file(path: str, options: "ReadOptions | None") -> Source:
    from lminfer.readers import ReadOptions, open_table

    options = options or ReadOptions()
    record_input(path)
    return FileSource(open_table(path, options), options)
