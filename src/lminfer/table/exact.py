"""Tables for programs, with every digit: polars frames, CSV and JSON."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

from lminfer.table.columns import Coded, TableColumn, as_array, numbers_or_text
from lminfer.table.escape import escape_spreadsheet

if TYPE_CHECKING:
    import polars as pl

_INFINITIES = {"inf": '"Infinity"', "-inf": '"-Infinity"'}


def polars_frame(columns: Mapping[str, TableColumn]) -> "pl.DataFrame":
    import polars as pl

    def series(column: TableColumn) -> pl.Series:
        if isinstance(column, Coded):
            return _text_series(column, str)
        array = as_array(column)
        return pl.Series(array.tolist(), strict=False) if array.dtype == object else pl.Series(array)

    return pl.DataFrame({name: series(column) for name, column in columns.items()})


def csv_stream(batches: Iterable[Mapping[str, TableColumn]]) -> Iterator[str]:
    import polars as pl

    for index, columns in enumerate(batches):
        if not index:
            names = pl.DataFrame([[escape_spreadsheet(name) for name in columns]], orient="row")
            yield names.write_csv(include_header=False)
        # A blank line would be skipped by most readers, so a lone missing value is written as "".
        missing = '""' if len(columns) == 1 else ""
        frame = _frame(columns, escape_spreadsheet).fill_nan(None)
        yield frame.write_csv(include_header=False, null_value=missing)


def json_stream(batches: Iterable[Mapping[str, TableColumn]]) -> Iterator[str]:
    """An array of objects, a row on each line."""
    import polars as pl

    before = "[\n"
    for columns in batches:
        frame = _frame(columns, json.dumps)
        if frame.is_empty():
            continue
        parts: list[pl.Expr] = []
        for name, values in zip(columns, frame, strict=True):
            words = pl.col(values.name)
            if values.dtype.is_float():
                words = words.fill_nan(None)
                if values.is_infinite().any():
                    words = words.cast(pl.String).replace(_INFINITIES)
            key = pl.lit(f"{', ' if parts else '{'}{json.dumps(name)}: ").alias(f"key {values.name}")
            parts += [key, words]
        # polars' JSON writer turns infinity into null. Its CSV writer is as fast, and can write the pieces.
        lines = frame.select(parts).write_csv(
            include_header=False,
            separator="\0",
            line_terminator="},\n",
            quote_style="never",
            null_value="null",
        )
        yield before
        yield lines.replace("\0", "").removesuffix(",\n")
        before = ",\n"
    yield "[]\n" if before == "[\n" else "\n]\n"


def _frame(columns: Mapping[str, TableColumn], spell: Callable[[str], str]) -> "pl.DataFrame":
    """Text is spelt by `spell`. Columns are named by position, as polars reads some names as patterns."""
    import polars as pl

    return pl.DataFrame(
        {
            str(position): _text_series(column, spell) if isinstance(column, Coded) else pl.Series(column)
            for position, column in enumerate(map(numbers_or_text, columns.values()))
        }
    )


def _text_series(column: Coded, spell: Callable[[str], str]) -> "pl.Series":
    import polars as pl

    labels = [None if label is None else spell(label) for label in column.labels]
    return pl.Series(labels, dtype=pl.String).gather(column.codes)
