"""Sheets of Excel and OpenDocument workbooks."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lminfer.arrays import Ints
from lminfer.errors import Error
from lminfer.readers.cells import EXACT, Dtypes
from lminfer.readers.finding.rows import Place
from lminfer.readers.finding.sheets import SheetTable, find_in_grid
from lminfer.readers.local_file import EmptyFile, LocalFile
from lminfer.readers.options import ReadOptions
from lminfer.readers.reader import Reader
from lminfer.readers.sheet_cells import text_column
from lminfer.readers.sheet_markup import Markup, excel_markup, open_document_markup
from lminfer.text.catalogue import formats, opening
from lminfer.text.message import is_kind

MOST_UNPACKED_BYTES = 2 << 30


class _Sheet(NamedTuple):
    name: str
    grid: SheetTable
    unsaved: dict[int, int]  # how many formulas have no saved value, by column of the table


class _Book:
    """An open workbook. Its XML is checked before calamine lays out a sheet, which could fill the memory."""

    def __init__(self, source: LocalFile) -> None:
        self._name, self._archive = source.name, None
        self._open_document: dict[str, Markup] | None = None
        # Given a path, the library would go by the extension.
        with open(source.path, "rb") as file:
            content = file.read()
        if source.magic.startswith(b"PK"):
            self._archive = archive = zipfile.ZipFile(io.BytesIO(content))
            if not any(name.startswith(("xl/", "content.xml")) for name in archive.namelist()):
                raise Error(formats.zip_archive(source.name))
            if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise Error(formats.unpacks_too_far(source.name, MOST_UNPACKED_BYTES >> 30))
            if "content.xml" in archive.namelist():
                self._open_document = open_document_markup(archive, source.name)
        elif "EncryptedPackage".encode("utf-16-le") in content:
            raise Error(formats.password(source.name))
        self._book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        self.names = self._book.sheet_names
        self.visible = [
            sheet.name
            for sheet in self._book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        ]

    def cells(self, name: str) -> tuple[pl.DataFrame, Markup]:
        """A sheet from A1 on. Each column is named by its position."""
        if self._open_document is not None:
            markup, sheet = (
                self._open_document[name],
                self._book.get_sheet_by_name(name, load_merged_cells=False),
            )
        else:
            markup = excel_markup(self._archive, name, self._name) if self._archive else Markup()
            sheet = self._book.get_sheet_by_name(name, load_merged_cells=True)
            markup.merged = sheet.merged_cell_ranges
        if not (rows := sheet.to_python(skip_empty_area=False)):
            raise EmptyFile(formats.empty_sheet(self._name, name))
        for row, column in markup.unsaved:
            if row < len(rows) and column < len(rows[row]):
                rows[row][column] = ""
        return pl.DataFrame(
            {str(at): text_column(cells) for at, cells in enumerate(zip(*rows, strict=True))}
        ), markup


class WorkbookReader(Reader):
    """Holds one sheet in memory, as the formats allow nothing else."""

    typed = False
    may_hold_totals = in_one_block = True

    def __init__(self, source: LocalFile, options: ReadOptions) -> None:
        self.source, self._options = source, options
        self._notes: list[str] = []
        book = self._open()
        if options.sheet is None:
            sheet = self._choose(book)
        else:
            sheet = self._load(book, _sheet_name(options.sheet, book.names, source.name))
        self._loaded: SheetTable | None = sheet.grid
        self._sheet_name, self._unsaved, grid = sheet.name, sheet.unsaved, sheet.grid
        self._notes += grid.notes
        self.names, self.decimal, self.rows = grid.layout.names, grid.layout.decimal, grid.cells.height
        self.layout, self.hints_at_totals = grid.layout, grid.hints_at_totals

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_loaded": None}  # a pickle holds no rows

    def blocks(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        grid = self._grid()
        yield [_untagged(grid.cells.to_series(grid.layout.positions[column])) for column in columns]

    def locate(self, row: int) -> str:
        grid = self._grid()
        return grid.layout.place.at(grid.lines[row]) if row < len(grid.lines) else super().locate(row)

    def notes(self, columns: Sequence[int]) -> list[str]:
        return self._notes + [
            formats.unsaved_formulas(self.source.name, self.names[column], self._unsaved[column])
            for column in columns
            if self._unsaved[column]
        ]

    def _open(self) -> _Book:
        with self.source.failing_as("workbook"):
            return _Book(self.source)

    def _grid(self) -> SheetTable:
        if self._loaded is None:
            self._loaded = self._load(self._open(), self._sheet_name).grid
        return self._loaded

    def _choose(self, book: _Book) -> _Sheet:
        """The first visible sheet with names over values, or else the first with any table."""
        sheets, refusals = [], []
        for name in book.visible:
            try:
                sheets.append(self._load(book, name))
            except Error as error:
                if is_kind(error.message, formats.sheet_too_large):  # it may well be the one meant
                    raise
                refusals.append(error)
                continue
            if all(_merits(sheets[-1])):
                break
        if not sheets:
            raise refusals[0] if refusals else Error(formats.no_visible_sheet(self.source.name))
        chosen = max(sheets, key=_merits)
        if others := [name for name in book.names if name != chosen.name]:
            self._notes.append(opening.sheet_chosen(chosen.name, self.source.name, others))
        return chosen

    def _load(self, book: _Book, name: str) -> _Sheet:
        with self.source.failing_as("workbook"):
            cells, markup = book.cells(name)
        grid = find_in_grid(cells, Place(opening.sheet(name, self.source.name), "row"), self._options)
        rows = grid.lines.to_numpy().astype(np.int64) - 1
        if len(hidden := np.intersect1d(rows, markup.hidden)):
            grid.notes.append(formats.hidden_rows(self.source.name, len(hidden), int(hidden[0]) + 1))
        in_table = set(rows.tolist()) if markup.unsaved else set()
        counts = Counter(str(column) for row, column in markup.unsaved if row in in_table)
        columns = grid.cells.columns
        unsaved = {at: counts[columns[position]] for at, position in enumerate(grid.layout.positions)}
        return _Sheet(name, grid._replace(cells=_merged_filled(grid.cells, rows, markup)), unsaved)


def _merits(sheet: _Sheet) -> tuple[bool, bool, bool]:
    named = bool(sheet.grid.layout.headers)
    several_columns = named and len(sheet.grid.layout.names) > 1
    return several_columns and sheet.grid.cells.height > 2, several_columns, named


def _merged_filled(cells: pl.DataFrame, rows: Ints, markup: Markup) -> pl.DataFrame:
    """A cell that is merged down several rows of data holds for each of them."""
    sources: dict[str, Ints] = {}
    for (top, column), (bottom, _) in markup.merged:
        first, stop = np.searchsorted(rows, [top, bottom + 1])
        if stop - first > 1 and rows[first] == top and (name := str(column)) in cells.schema:
            if name not in sources:
                sources[name] = np.arange(len(rows))
            sources[name][first:stop] = first
    return cells.with_columns(cells[name].gather(source) for name, source in sources.items())


def _sheet_name(sheet: str | int, names: list[str], file: str) -> str:
    if isinstance(sheet, str):
        alike = [name for name in names if name.strip().casefold() == sheet.strip().casefold()]
        if alike:
            return sheet if sheet in alike else alike[0]
    if str(sheet) in map(str, range(1, len(names) + 1)):
        return names[int(sheet) - 1]
    raise Error(formats.no_such_sheet(file, sheet, names))


def _untagged(cells: pl.Series) -> pl.Series:
    """The column as numbers, if it holds only stored ones."""
    if not (cells.str.starts_with(EXACT) | (cells == "")).all():
        return cells
    digits = cells.str.strip_prefix(EXACT)
    whole, numbers = (digits.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64))
    return whole if whole.null_count() == numbers.null_count() else numbers
