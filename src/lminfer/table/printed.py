"""A table's values as the words that people read, chosen by the vocabulary of column names."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.table.columns import Coded, TableColumn, ends, numbers_or_text, spelled
from lminfer.table.digits import DIGITS, format_column, format_count, format_p
from lminfer.table.escape import escape_text

ELLIPSIS = "..."
_LONGEST_PREVIEW = 60
_PREVIEW_END = 10


class PrintedColumn(NamedTuple):
    """One column, ready to be laid out. Its words hold no control characters."""

    name: str
    words: list[str]
    numeric: bool


class PrintedNumber(str):
    """A number among words, as a paper prints it: rounded, and perhaps in brackets or with stars."""

    value: float
    digits: str
    stars: str
    bracketed: bool

    @classmethod
    def of(cls, value: float, digits: str, *, stars: str = "", bracketed: bool = False) -> Self:
        figure = cls(f"({digits})" if bracketed else digits + stars)
        figure.value, figure.digits, figure.stars, figure.bracketed = float(value), digits, stars, bracketed
        return figure


class PrintedTable(NamedTuple):
    """A table's words, as every rendering for people takes them."""

    columns: Sequence[PrintedColumn]
    rules: Sequence[int] = (0,)  # the rows that have a rule under them; the names are row 0
    centred: bool = False  # as in a paper, where a numeric column holds both words and `PrintedNumber`s

    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*([column.name, *column.words] for column in self.columns), strict=True))


def printed_columns(
    columns: Mapping[str, TableColumn], *, digits: int = DIGITS, preview: bool = False
) -> list[PrintedColumn]:
    """The words of each column. With `preview`, dots stand for the middle of a long or a wide table."""
    if preview and is_cut(len(columns)):
        names = list(columns)
        kept = {name: columns[name] for name in (*names[:_PREVIEW_END], *names[-_PREVIEW_END:])}
        shown = printed_columns(kept, digits=digits, preview=True)
        shown.insert(_PREVIEW_END, PrintedColumn(ELLIPSIS, [ELLIPSIS] * len(shown[0].words), numeric=False))
        return shown
    if preview and any(is_cut(len(column)) for column in columns.values()):
        kept = {name: ends(column, _PREVIEW_END) for name, column in columns.items()}
        shown = printed_columns(kept, digits=digits)
        for column in shown:
            column.words.insert(_PREVIEW_END, ELLIPSIS)
        return shown
    values = {name: numbers_or_text(column) for name, column in columns.items()}
    floats = {
        name: column
        for name, column in values.items()
        if not isinstance(column, Coded) and column.dtype.kind == "f"
    }
    # Columns in front of these are the user's data, where a name such as n or df has no special meaning.
    results = next((at for at, name in enumerate(values) if name in ("term", "estimate", "fitted")), 0)
    return [
        _cells(name, column, floats, digits, is_data=at < results)
        for at, (name, column) in enumerate(values.items())
    ]


def is_cut(count: int) -> bool:
    """Whether a preview shows only the ends of so many rows or columns."""
    return count > _LONGEST_PREVIEW


def _cells(
    name: str, column: AnyArray | Coded, floats: Mapping[str, Floats], digits: int, *, is_data: bool
) -> PrintedColumn:
    if isinstance(column, Coded):
        return PrintedColumn(escape_text(name), spelled(column, escape_text), numeric=False)
    if name not in floats:
        return PrintedColumn(
            escape_text(name), list(map(str, column.tolist())), numeric=column.dtype.kind != "b"
        )
    words = format_column(floats[name], digits=digits) if is_data else _float_words(name, floats, digits)
    # NaN marks an estimate that could not be made. Any other cell without a value does not apply.
    if name != "estimate":
        for row in np.flatnonzero(np.isnan(column)):
            words[row] = ""
    return PrintedColumn(escape_text(name), words, numeric=True)


def _float_words(name: str, floats: Mapping[str, Floats], digits: int) -> list[str]:
    values = floats[name]
    if name.startswith("p_") and not np.any((values < 0) | (values > 1)):
        return list(map(format_p, values.tolist()))
    if name in ("df", "n") or name.startswith("df_"):
        return list(map(format_count, values.tolist()))
    if name in ("statistic", "critical", "effect"):
        return format_column(values, decimals=3)
    if "mc_error" in floats:  # simulated rates
        return format_column(values, decimals=4)
    if name.endswith("r_squared"):
        return format_column(values, decimals=4, gaps=np.where(values < 1 - 1e-12, 1 - values, 0))
    gaps = _uncertainty(floats) if name in ("estimate", "null", "lower", "upper") else None
    return format_column(values, digits=digits, gaps=gaps)


def _uncertainty(floats: Mapping[str, Floats]) -> Floats | None:
    """The width of each row's interval, or its standard error where the interval has no two ends."""
    errors = floats.get("std_error")
    if "lower" not in floats or "upper" not in floats:
        return errors
    with np.errstate(invalid="ignore", over="ignore"):
        widths = floats["upper"] - floats["lower"]
    return widths if errors is None else np.where(np.isfinite(widths), widths, errors)
