"""Files as streams of typed polars frames."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from lminfer.errors import Error


@dataclass(frozen=True)
class ReadOptions:
    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: Sequence[str] | None = None
    skip: int | None = None


class TypesChanged(Exception):
    """Blocks already yielded were typed wrongly: start the pass again."""


class TableFile:
    def __init__(self, path: str | os.PathLike[str], options: ReadOptions) -> None:
        self.name = os.fspath(path)
        try:
            data = Path(path).read_bytes()
            self._frame = (
                pl.read_parquet(data)
                if data.startswith(b"PAR1")
                else pl.read_csv(data, separator=options.separator or ",", infer_schema_length=None)
            )
        except (OSError, pl.exceptions.PolarsError) as error:
            raise Error(f"Cannot read {self.name}: {error}") from None
        self.names = tuple(self._frame.columns)

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        yield self._frame.select(columns)

    def locate(self, row: int) -> str:
        return f"line {row + 2} of {self.name}"

    def notes(self, columns: Sequence[str]) -> list[str]:
        return []

    def progress(self, rows_read: int) -> float | None:
        return None


def open_table(path: str | os.PathLike[str], options: ReadOptions = ReadOptions()) -> TableFile:  # noqa: B008
    return TableFile(path, options)


def read(path: str | os.PathLike[str]) -> pl.DataFrame:
    table = open_table(path)
    return pl.concat(table.frames(table.names))
