"""The ways into a file: as a stream, as one frame, or as a description."""

import os
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from lminfer.choices import ColumnType, DecimalMark
from lminfer.errors import Error, NoRows
from lminfer.passes import until_settled
from lminfer.readers.cells import tidy_cell
from lminfer.readers.formats import open_reader
from lminfer.readers.joined import JoinedReader, is_joinable, plain_row_count
from lminfer.readers.local_file import EmptyFile, LocalFile, open_local
from lminfer.readers.options import ReadOptions
from lminfer.readers.table_file import TableFile
from lminfer.text.catalogue import data, opening
from lminfer.text.message import only

_DEFAULTS = ReadOptions()
_MOST_WARNINGS = 20


class ReadWarning(UserWarning):
    """A guess that `read` has made."""


def open_table(path: str | os.PathLike[str], options: ReadOptions = _DEFAULTS) -> TableFile:
    """Find the table in a local file, or in standard input for "-"."""
    return TableFile(open_reader(open_local(path), options), options)


def open_tables(paths: Sequence[str], options: ReadOptions) -> Iterator[TableFile | str]:
    """The tables of many files, in order. Files that are alike share one; an empty file gives its path."""
    form, run = None, list[tuple[LocalFile, int]]()
    joinable = len(paths) > 1 and options.range is None and options.encoding is None

    def end_run() -> Iterator[TableFile]:
        if run:
            yield TableFile(JoinedReader(run, options), options, [source for source, _ in run])
            run.clear()

    for path in paths:
        try:
            source = open_local(path)
            if not (form and (rows := plain_row_count(source, form))):
                yield from end_run()
                reader = open_reader(source, options)
                form = reader if joinable and is_joinable(reader) else None
                if not (form and (rows := plain_row_count(source, form))):
                    yield TableFile(reader, options)
                    continue
            run.append((source, rows))
        except (NoRows, EmptyFile):
            yield from end_run()
            yield path
    yield from end_run()


def read(
    path: str | os.PathLike[str],
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    missing: Sequence[str] | None = None,
    skip: int | None = None,
    range: str | None = None,
    types: Mapping[str, ColumnType] | None = None,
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
        range: The lines or cells that hold the table, header included: "3:40", "B3:F40" or "B3:F".
        types: For some columns, "text", "number", "day-first", "month-first" or "year-first".

    Columns that share a name are numbered: `rain_1`, `rain_2`. Each guess gives a `ReadWarning`.
    """
    options = ReadOptions(
        sheet=sheet,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        missing=missing,
        skip=skip,
        range=range,
        types=types,
    )
    table = open_table(path, options)
    frame, notes = until_settled(lambda: _whole(table)), table.notes(table.names)
    if len(notes) > _MOST_WARNINGS:
        notes[_MOST_WARNINGS:] = [" ".join(notes[_MOST_WARNINGS:])]
    for note in notes:
        warnings.warn(note, ReadWarning, stacklevel=2)
    return frame


def _whole(table: TableFile) -> pl.DataFrame:
    names = _distinct(table.names)
    frames = [
        pl.DataFrame([values.alias(name) for values, name in zip(block, names, strict=True)])
        for block in table.blocks(range(len(names)))
    ]
    return pl.concat(frames, how="vertical_relaxed") if frames[1:] else frames[0]


def describe_columns(
    path: str | os.PathLike[str], options: ReadOptions = _DEFAULTS
) -> tuple[dict[str, list[Any]], list[str]]:
    """The column, type, missing count and an example of each column, and the notes.

    A column that would be refused has the type "refused" and no count, and a note gives the cause.
    """
    table = open_table(path, options)
    return until_settled(lambda: _described(table, {}))


def _described(table: TableFile, refusals: dict[int, Error]) -> tuple[dict[str, list[Any]], list[str]]:
    refusals = refusals | table.refusals()
    usable = [index for index in range(len(table.names)) if index not in refusals]
    missing, examples = dict.fromkeys(usable, 0), dict[int, pl.Series]()
    try:
        for block in table.blocks(usable, lenient=True):
            for index, values in zip(usable, block, strict=True):
                missing[index] += values.null_count()
                if index not in examples and values.null_count() < len(values):
                    examples[index] = values.drop_nulls().head(1)
    except Error as error:
        causes = only([error.message], data.unusable_type, data.calendar_duration)
        if not (
            unusable := [
                at for at in usable for cause in causes if tidy_cell(cause.facts["column"]) == table.names[at]
            ]
        ):
            raise
        return _described(table, refusals | dict.fromkeys(unusable, error))
    refusals |= table.fill_refusals(usable)
    columns, shared = range(len(table.names)), [name for name, n in Counter(table.names).items() if n > 1]
    described: dict[str, list[Any]] = {
        "column": list(table.names),
        "type": ["refused" if at in refusals else _type_name(examples.get(at)) for at in columns],
        "missing": [None if at in refusals else missing[at] for at in columns],
        "example": [_example(examples[at]) if at in examples else "" for at in columns],
    }
    causes_of_refusals = (refusal.message for refusal in refusals.values())
    return described, [*table.notes(table.names), *map(opening.shared_name, shared), *causes_of_refusals]


def _example(value: pl.Series) -> str:
    # Python's dates end with the year 9999.
    dated = value.dtype in (pl.Date, pl.Datetime)
    return str(value.cast(pl.String)[0].replace(".000000", "") if dated else value.to_list()[0])


def _type_name(value: pl.Series | None) -> str:
    if value is None:
        return "empty"
    if (dtype := value.dtype).is_numeric():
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
