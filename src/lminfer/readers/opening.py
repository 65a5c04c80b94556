"""The ways into a file: as a stream, as one frame, or as a description."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from lminfer.errors import quoted
from lminfer.readers.options import ReadOptions
from lminfer.readers.source import open_local
from lminfer.readers.table import TableFile, TypesChanged

_DEFAULTS = ReadOptions()


def open_table(path: str | os.PathLike[str], options: ReadOptions = _DEFAULTS) -> TableFile:
    """Find the table in a local file, or in standard input for "-"."""
    return TableFile(open_local(path), options)


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    skip: int | None = None,
    types: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """The table in a file, as `fit` would see it. The options only override what the reader finds.

    Args:
        path: A local file, or "-" for standard input.
        sheet: A workbook's sheet, by name or by number from 1.
        separator: One character, or "tab", or "space" for aligned text.
        decimal: "." or ",". The other sign then separates thousands.
        encoding: A name that Python knows, such as "cp1250".
        missing: The cells that mean missing, in place of the usual list. An empty cell always does.
        skip: The number of lines above the header.
        types: For some columns, "text", "number", "day-first", "month-first" or "year-first".

    Columns that share a name are numbered: `rain_1`, `rain_2`.
    """
    options = ReadOptions(
        sheet=sheet,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        missing=missing,
        skip=skip,
        types=types,
    )
    table = open_table(path, options)
    indexes, names = range(len(table.names)), _distinct(table.names)
    try:
        blocks = list(table.blocks(indexes))
    except TypesChanged:
        blocks = list(table.blocks(indexes))
    return pl.concat(
        [pl.DataFrame(dict(zip(names, block, strict=True))) for block in blocks], how="vertical_relaxed"
    )


def describe_columns(
    path: str | os.PathLike[str], options: ReadOptions = _DEFAULTS
) -> tuple[dict[str, list[Any]], list[str]]:
    """The column, type, missing count and an example of each column, and the notes.

    A column that would be refused has the type "refused" and no count, and a note gives the cause.
    """
    table = open_table(path, options)
    refusals = table.refusals()
    usable = [index for index in range(len(table.names)) if index not in refusals]
    types = ["refused" if index in refusals else "empty" for index in range(len(table.names))]
    missing, examples = dict.fromkeys(usable, 0), [""] * len(types)
    for block in table.blocks(usable):
        for index, values in zip(usable, block, strict=True):
            missing[index] += values.null_count()
            if types[index] == "empty" and values.null_count() < len(values):
                types[index], examples[index] = (
                    _type_name(values.dtype),
                    str(values.drop_nulls().head(1).to_list()[0]),
                )
    shared = [name for name, count in Counter(table.names).items() if count > 1]
    notes = [
        *table.notes(table.names),
        *(f"Several columns are named {quoted(name)}, so a formula cannot use them." for name in shared),
        *map(str, refusals.values()),
    ]
    counts = [missing.get(index) for index in range(len(types))]
    return {"column": list(table.names), "type": types, "missing": counts, "example": examples}, notes


def _type_name(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "number"
    return "text" if dtype in (pl.String, pl.Categorical, pl.Enum) else dtype.base_type().__name__.lower()


def _distinct(names: Sequence[str]) -> list[str]:
    counts, taken, used = Counter(names), set(names), Counter[str]()
    distinct = []
    for name in names:
        new = name
        while counts[name] > 1 and new in taken:
            used[name] += 1
            new = f"{name}_{used[name]}"
        taken.add(new)
        distinct.append(new)
    return distinct
