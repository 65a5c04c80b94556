"""Sheets of Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import polars as pl

from lminfer.errors import Error, quoted, suggestion
from lminfer.readers.cells import BLANKS, EXACT
from lminfer.readers.finding.grid import find_in_grid
from lminfer.readers.finding.layout import Layout
from lminfer.readers.finding.rows import Place
from lminfer.readers.options import ReadOptions
from lminfer.readers.reader import Reader
from lminfer.readers.source import EmptyFile, LocalFile
from lminfer.text.catalogue import opening

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MOST_CELLS = 50_000_000
MOST_UNPACKED_BYTES = 2 << 30


@dataclass(frozen=True)
class _Sheet:
    name: str
    layout: Layout
    cells: pl.DataFrame  # the rows of data
    lines: pl.Series
    notes: list[str]
    hints_at_totals: bool


class WorkbookReader(Reader):
    """Holds one sheet in memory, as the formats allow nothing else."""

    typed = False
    may_hold_totals = in_one_block = True

    def __init__(self, source: LocalFile, options: ReadOptions) -> None:
        self.source, self._options = source, options
        book = _open(source)
        self._notes: list[str] = []
        if options.sheet is None:
            sheet = self._choose(book)
        else:
            sheet = self._load(book, _sheet_name(options.sheet, book.sheet_names, source.name))
        self._loaded: _Sheet | None = sheet
        self._sheet_name, self._notes = sheet.name, self._notes + sheet.notes
        self.names, self.decimal, self.rows = sheet.layout.names, sheet.layout.decimal, sheet.cells.height
        self.layout, self.hints_at_totals = sheet.layout, sheet.hints_at_totals

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_loaded": None}  # a pickle holds no rows

    def blocks(self, columns: Sequence[int], plain: Container[int]) -> Iterator[list[pl.Series]]:
        sheet = self._sheet()
        yield [_untagged(sheet.cells.to_series(sheet.layout.positions[column])) for column in columns]

    def locate(self, row: int) -> str:
        sheet = self._sheet()
        return sheet.layout.place.at(sheet.lines[row]) if row < len(sheet.lines) else super().locate(row)

    def notes(self, columns: Sequence[int]) -> list[str]:
        return list(self._notes)

    def _sheet(self) -> _Sheet:
        if self._loaded is None:
            self._loaded = self._load(_open(self.source), self._sheet_name)
        return self._loaded

    def _choose(self, book: "ExcelReader") -> _Sheet:
        """The first visible sheet with names over values, or else the first with any table."""
        tables, refusals = [], []
        for name in book.sheet_names:
            try:
                sheet = self._load(book, name, hidden=False)
            except Error as error:
                refusals.append(error)
                continue
            complete = bool(sheet.layout.headers) and len(sheet.layout.names) > 1
            tables.append((complete and sheet.cells.height > 2, complete, bool(sheet.layout.headers), sheet))
            if tables[-1][0]:
                break
        if not tables:
            raise refusals[0] if refusals else Error(f"{self.source.name} has no sheets.")
        chosen = max(tables, key=lambda table: table[:3])[-1]
        if others := [name for name in book.sheet_names if name != chosen.name]:
            self._notes.append(opening.sheet_chosen(chosen.name, self.source.name, others))
        return chosen

    def _load(self, book: "ExcelReader", name: str, *, hidden: bool = True) -> _Sheet:
        place = Place(opening.sheet(name, self.source.name), "row")
        with self.source.failing_as("workbook"):
            cells = _cells(book, name, place, hidden=hidden, ods=b"opendocument" in self.source.magic)
        return _Sheet(name, *find_in_grid(cells, place, self._options))


def _open(source: LocalFile) -> "ExcelReader":
    import fastexcel

    with source.failing_as("workbook"):
        if source.magic.startswith(b"PK"):
            _check_archive(source)
        # Given a path, the library would go by the extension.
        with open(source.path, "rb") as file:
            content = file.read()
        if "EncryptedPackage".encode("utf-16-le") in content:
            raise Error(f"{source.name} is protected by a password. Save it without one.")
        return fastexcel.read_excel(content)


def _check_archive(source: LocalFile) -> None:
    """Refuse what is no workbook, or would fill the memory: a sheet is laid out from A1 to its last cell."""
    with zipfile.ZipFile(source.path) as archive:
        members = archive.infolist()
        if not any(member.filename.startswith(("xl/", "content.xml")) for member in members):
            raise Error(
                f"{source.name} is a zip archive, not a workbook. Unpack it, and name the table in it."
            )
        if sum(member.file_size for member in members) > MOST_UNPACKED_BYTES:
            raise Error(
                f"{source.name} unpacks to over {MOST_UNPACKED_BYTES >> 30} GB, the limit. Save it as CSV."
            )
        for member in members:
            if re.fullmatch(r"xl/worksheets/[^/]*\.xml", member.filename):
                with archive.open(member) as sheet:
                    _check_extent(iter(lambda: sheet.read(1 << 22), b""), source.name)


def _check_extent(chunks: Iterator[bytes], name: str) -> None:
    width, height = 26, 1
    for chunk in chunks:
        # Cells that only carry a format end in "/>", and take no room.
        for letters in set(re.findall(rb'<c r="([A-Z]{2,3})[0-9]+"[^>/]*>', chunk)):
            width = max(width, sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])))
        if last := re.match(
            rb'<c r="[A-Z]+([0-9]{1,9})', chunk[chunk.rfind(b'<c r="', 0, chunk.rfind(b"</c>") + 1) :]
        ):
            height = max(height, int(last[1]))
    if width * height > MOST_CELLS:
        raise Error(
            f"A sheet of {name} spans {height:,} rows and {width:,} columns, and the limit is {MOST_CELLS:,} "
            "cells. Delete stray cells far from the table, or save it as CSV."
        )


def _sheet_name(sheet: str | int, names: list[str], file: str) -> str:
    for same in (
        lambda name: name == sheet,
        lambda name: name.strip().casefold() == str(sheet).strip().casefold(),
    ):
        if isinstance(sheet, str) and (found := next(filter(same, names), None)) is not None:
            return found
    if str(sheet) in map(str, range(1, len(names) + 1)):
        return names[int(sheet) - 1]
    counting = " Sheets count from 1." if isinstance(sheet, int) else ""
    raise Error(f"{file} has no sheet {quoted(sheet)}.{counting} {suggestion(str(sheet), names, 'sheets')}")


def _cells(book: "ExcelReader", name: str, place: Place, *, hidden: bool, ods: bool) -> pl.DataFrame:
    """Every cell of a sheet as trimmed text, with stored numbers tagged and exact."""

    def view(dtype: Literal["string", "float", "boolean", "duration"]) -> pl.DataFrame:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        if not sheet.width:
            raise EmptyFile(f"{place.name} is empty.")
        if not hidden and sheet.visible != "visible":
            raise Error(f"{place.name} is hidden.")
        return pl.DataFrame(sheet)

    # As text, the library rounds numbers to nine decimals; as floats, it parses text too. The Boolean view
    # is null for text, and so tells the two apart.
    columns: list[pl.Series] = []
    texts = view("string")
    if ods:  # its times and durations are null in every other view
        texts = pl.DataFrame(
            text.fill_null(_clock(span)) for text, span in zip(texts, view("duration"), strict=True)
        )
    for text, number, stored in zip(texts, view("float"), view("boolean"), strict=True):
        exact = stored.is_not_null() & number.is_not_null() & ~text.is_in(["true", "false"]).fill_null(False)
        spelt = EXACT + number.cast(pl.String).str.strip_suffix(".0")
        text = text.str.strip_chars(BLANKS).fill_null("")
        # A time of day is stored as a moment on day zero, and a date as its midnight.
        if not text.str.starts_with("1900-01-0").any():
            text = text.str.replace(r"^1899-12-3[01] ", "")
        text = text.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]00:00:00$", "${1}")
        columns.append(spelt.zip_with(exact, text).alias(str(len(columns))))
    return pl.DataFrame(columns)


def _clock(spans: pl.Series) -> pl.Series:
    seconds = spans.dt.total_seconds()
    hours, minutes, rest = (
        part.cast(pl.String).str.zfill(2) for part in (seconds // 3600, seconds // 60 % 60, seconds % 60)
    )
    return hours + ":" + minutes + ":" + rest


def _untagged(cells: pl.Series) -> pl.Series:
    """The column as numbers, if it holds only stored ones."""
    if not (cells.str.starts_with(EXACT) | (cells == "")).all():
        return cells
    digits = cells.str.strip_prefix(EXACT)
    whole, numbers = (digits.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
    return whole if whole.null_count() == numbers.null_count() else numbers
