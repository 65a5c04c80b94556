"""A sheet's cells as text, so that they are searched and typed as those of a text file are."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl

from lminfer.readers.cells import BLANKS, EXACT

# Excel counts a 29 February in 1900, so its day zero depends on which side of that a value lies.
_DAY_ZERO, _LEAP_DAY = datetime(1899, 12, 31), datetime(1900, 3, 1)


_ISO_DURATION = r"^(-?)PT([0-9]+)H([0-9]{2})M([0-9]{2}(?:\.[0-9]+)?)S$"  # OpenDocument's, past a day


def text_column(cells: Sequence[Any]) -> pl.Series:
    """A column of trimmed text, with "" for an empty cell, and stored numbers tagged and exact."""
    kinds = set(map(type, cells))
    if kinds & {time, timedelta} and kinds & {date, datetime}:
        cells = list(map(_elapsed, cells))
    if kinds == {str, float}:  # the usual column of numbers, which polars spells far faster
        numbers = pl.Series([cell if type(cell) is float else None for cell in cells], dtype=pl.Float64)
        rows = numbers.is_null().arg_true()
        text = (EXACT + numbers.cast(pl.String).str.strip_suffix(".0")).scatter(
            rows, [cells[at] for at in rows.to_list()]
        )
    else:
        text = pl.Series(cells if kinds == {str} else list(map(_spelt, cells)), dtype=pl.String)
    return text.str.strip_chars(BLANKS).str.replace(_ISO_DURATION, "${1}${2}:${3}:${4}")


def _elapsed(cell: Any) -> Any:
    """Among clock times, a date in 1900 is a sum of hours that has run past a day."""
    if not isinstance(cell, date) or cell.year != 1900:
        return cell
    moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    return moment - _DAY_ZERO + timedelta(days=moment >= _LEAP_DAY)


def _spelt(cell: Any) -> str:
    kind = type(cell)
    if kind is float or kind is int:
        return EXACT + repr(cell).removesuffix(".0")
    if kind is timedelta:
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        sign = "-" if cell < timedelta() else ""
        return f"{sign}{hours:02}:{str(rest).partition(':')[2]}"
    if kind is datetime:
        return str(cell).removesuffix(" 00:00:00")
    return str(cell).lower() if kind is bool else str(cell)
