"""What each format provides."""

from collections.abc import Container, Iterator, Sequence

import polars as pl

from lminfer.readers.source import LocalFile

BLOCK_BYTES = 16 << 20


class Reader:
    """A file's columns, block by block. Subclasses are picklable, and a pass keeps its state to itself."""

    source: LocalFile
    names: tuple[str, ...]
    typed = True  # False where columns arrive as cells whose type has yet to be found
    decimal: str | None = None  # the mark that the file uses; "?" where a point may well hold thousands
    rows: float | None = None  # the count, or an estimate

    def blocks(self, columns: Sequence[int], plain: Container[int]) -> Iterator[list[pl.Series]]:
        """These columns in file order. Those that are in `plain` at the time may come as floats."""
        raise NotImplementedError

    def locate(self, row: int) -> str:
        return f"row {row + 1} of {self.source.name}"

    def notes(self, columns: Sequence[int]) -> list[str]:
        return []
