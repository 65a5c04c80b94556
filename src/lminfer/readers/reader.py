"""What each format provides."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from lminfer.readers.cells import Dtypes, Example
from lminfer.readers.finding.placement import TableLayout
from lminfer.readers.local_file import LocalFile
from lminfer.text.catalogue import opening

BLOCK_BYTES = 16 << 20


class Reader:
    """A file's columns, block by block. Subclasses are picklable, and a pass keeps its state to itself."""

    source: LocalFile
    names: tuple[str, ...]
    typed = True  # False where columns arrive as cells whose type has yet to be found
    decimal: str | None = None  # the mark that the file uses; "?" where a point may well hold thousands
    float_mark = "."  # the mark with which it can parse floats itself
    proofs: Mapping[int, Example] = {}  # by column, a first cell of bare numbers: whole, or proving that mark
    rows: float | None = None  # the count, or an estimate
    layout: TableLayout | None = None  # where the table had to be found
    may_hold_totals = False
    in_one_block = False  # known once the first block has come
    hints_at_totals = False  # in the rows seen so far

    def blocks(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        """These columns in file order. Those that are in `dtypes` at the time may come parsed as such."""
        raise NotImplementedError

    def restored(self, column: int, values: pl.Series) -> Any:
        """The values, with any meaning that the file gives them and polars cannot hold."""
        return values

    def locate(self, row: int) -> str:
        return opening.place("row", row + 1, self.source.name)

    def notes(self, columns: Sequence[int]) -> list[str]:
        return []
