"""How a column's cells become values, once that is decided."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from lminfer.readers import dates, numbers
from lminfer.readers.cells import EXACT, MISSING_TEXT, as_levels, by_distinct, nulled, tidy_cell, tidy_cells

ReadingKind = Literal[
    "declared", "written", "empty", "number", "text", "boolean", "date", "datetime", "time", "duration"
]


@dataclass(frozen=True)
class Reading:
    kind: ReadingKind
    notes: tuple[str, ...] = ()
    unit: str = ""
    decimal: str | None = None  # None until a cell holds a point or a comma
    order: str | None = None  # None until a date's order is open to doubt
    whole: bool = False
    dressed: bool = False  # the numbers carry more than digits, a sign and a decimal mark
    bare: bool = False  # the numbers are whole or prove their decimal mark, and may be parsed straight away
    tidy: bool = False  # no text has blanks to trim, and none is a marker

    def upholds(self, earlier: "Reading") -> bool:
        """Whether blocks that were read the earlier way are still right."""
        return earlier.kind == "empty" or (
            earlier.kind == self.kind
            and earlier.decimal in (None, self.decimal)
            and earlier.order in (None, self.order)
        )

    def convert(self, cells: pl.Series, missing: tuple[str, ...] | None) -> pl.Series:
        if self.kind == "declared":
            return _tidied(cells, missing or ())
        if self.kind == "written":
            return nulled(tidy_cells(cells.cast(pl.String)).str.strip_prefix(EXACT), ("",))
        if self.kind == "empty":
            return pl.Series(dtype=pl.Null).extend_constant(None, len(cells))
        if self.kind == "text":
            text = cells.cast(pl.String)
            if cells.dtype.is_float():
                text = text.str.strip_suffix(".0")
            return text if self.tidy else as_levels(text, MISSING_TEXT if missing is None else missing)
        if self.kind == "number":
            values = self._numbers(cells, missing) if cells.dtype == pl.String else cells
            return numbers.without_codes(values, missing)
        if self.kind in ("date", "datetime"):
            moments = dates.parse_iso(cells) if cells.dtype == pl.String and not missing else cells
            if moments is not None and moments.dtype == pl.Datetime:
                return moments.cast(pl.Date) if self.kind == "date" else moments
        return by_distinct(lambda some: self._others(some, missing), cells.cast(pl.String))

    def _others(self, cells: pl.Series, missing: tuple[str, ...] | None) -> pl.Series:
        text = nulled(tidy_cells(cells), ("", *(missing or ())))
        if self.kind == "boolean":
            return text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        if self.kind == "time":
            return dates.parse_times(text)
        if self.kind == "duration":
            return dates.parse_durations(text)
        moments = dates.parse_dates(text, self.order)
        return moments.cast(pl.Date) if self.kind == "date" else moments

    def _numbers(self, cells: pl.Series, missing: tuple[str, ...] | None) -> pl.Series:
        if self.decimal is None and not missing:
            values = cells.cast(pl.Int64 if self.whole else pl.Float64, strict=False)
            if values.null_count() == cells.null_count():
                return values
        cells = nulled(tidy_cells(cells), missing or ())
        if self.dressed:
            values = by_distinct(lambda some: numbers.parse_numbers(some, self.decimal), cells)
            exact = self.whole and not (values.abs() > 2**53).any()
            return values.cast(pl.Int64) if exact else values
        if self.decimal is not None:
            cells = cells.str.replace("," if self.decimal == "." else ".", "", literal=True)
        if self.decimal == ",":
            cells = cells.str.replace(",", ".", literal=True)
        return cells.cast(pl.Int64 if self.whole else pl.Float64, strict=False)


DECLARED = Reading("declared")  # for a column whose type the file states
WRITTEN = Reading("written")


def _tidied(values: pl.Series, markers: tuple[str, ...]) -> pl.Series:
    """The column in its own type, with tidy levels and the user's missing markers."""
    if values.dtype.is_numeric():
        return numbers.without_codes(values, markers)
    if isinstance(values.dtype, pl.Enum):
        levels = values.dtype.categories.to_list()
        kept = [level for level in dict.fromkeys(map(tidy_cell, levels)) if level and level not in markers]
        return values if kept == levels else as_levels(values.cast(pl.String), markers).cast(pl.Enum(kept))
    if values.dtype in (pl.String, pl.Categorical):
        return as_levels(values, markers)
    return values
