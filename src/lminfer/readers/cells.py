"""What a cell can look like: blanks, missing markers, and the tags that readers put on cells."""

from collections.abc import Callable, Mapping
from string import ascii_lowercase
from typing import NamedTuple, TypeAlias

import polars as pl

from lminfer import columns
from lminfer.columns import BLANKS as BLANKS

# Two Unicode noncharacters, which real text does not hold, serve as tags.
EXACT = "\ufffe"  # precedes a number that the file stores as one, so its point is surely a decimal point
UNDECODED = "\uffff"  # stands for bytes that the file's encoding does not have

_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV", "#WERT!")
DASHES = ("-", "--", "---", "–", "—", "−")
# Among text, letter case counts: Na is sodium and null a genotype.
MISSING_TEXT = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "<NA>", "\\N", *_ERRORS)
MISSING_VALUES = frozenset(
    marker.lower()
    for marker in (
        *MISSING_TEXT,
        *DASHES,
        ".",
        "..",
        "...",
        "?",
        *("*" * count for count in range(1, 9)),
        ":",
        *(f": {letter}" for letter in ascii_lowercase),  # Eurostat
        "n.a.",
        "none",
        "missing",
        "nat",
        "-nan",
        *(f".{letter}" for letter in ascii_lowercase),  # Stata and SAS
    )
)


Dtypes: TypeAlias = Mapping[int, type[pl.Float64 | pl.Int64]]  # of the columns that hold bare numbers


class Example(NamedTuple):
    row: int
    cell: str


def tidy_cell(text: str) -> str:
    """A name or a cell, trimmed and in Unicode's composed form."""
    return columns.tidy(text.encode(errors="replace").decode().strip(BLANKS).removeprefix(EXACT))


def tidy_cells(cells: pl.Series) -> pl.Series:
    """`tidy_cell` for a column, but stored numbers keep their tag."""
    cells = cells.str.strip_chars(BLANKS)
    if cells.str.len_bytes().sum() == cells.str.len_chars().sum():
        return cells
    return cells.str.replace_all("\xa0", " ", literal=True).str.normalize("NFC")


def by_distinct(convert: Callable[[pl.Series], pl.Series], cells: pl.Series) -> pl.Series:
    """`convert(cells)`, worked out once for each distinct cell where cells repeat."""
    if len(cells) < 2000 or not 0 < len(distinct := cells.unique().drop_nulls()) * 2 < len(cells):
        return convert(cells)
    values = convert(distinct)
    return cells.replace_strict(distinct, values, return_dtype=values.dtype)


def as_levels(cells: pl.Series, markers: tuple[str, ...]) -> pl.Series:
    """Text that is tidy, with null for blanks and for the markers."""

    def convert(text: pl.Series) -> pl.Series:
        return nulled(tidy_cells(text).str.strip_prefix(EXACT), ("", *markers))

    distinct = cells.unique().cast(pl.String)
    return cells if convert(distinct).equals(distinct) else convert(cells.cast(pl.String)).cast(cells.dtype)


def nulled(cells: pl.Series, markers: tuple[str, ...] | tuple[float, ...]) -> pl.Series:
    """The cells, with null in place of the markers."""
    if not markers:
        return cells
    found = (cells if cells.dtype == pl.String else cells.cast(pl.Float64)).is_in(list(markers))
    return cells.set(found.fill_null(False), None) if found.any() else cells
