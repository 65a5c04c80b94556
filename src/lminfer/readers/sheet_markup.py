"""What only a sheet's XML tells: its extent, hidden rows, and formulas with no saved value."""

import posixpath
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias
from xml.etree import ElementTree
from zipfile import ZipFile

from lminfer.errors import Error
from lminfer.readers.options import column_number
from lminfer.text.catalogue import formats

MOST_CELLS = 50_000_000
# A sheet is laid out from A1 to its last cell. Past this many cells, at least one in so many must be filled.
_FEW_CELLS, _SPARSEST = 2_000_000, 10

Position: TypeAlias = tuple[int, int]  # row and column, from 0

# A cell that only carries a format ends in "/>", and takes no room.
_CELL = re.compile(rb'c\s(?:[^>]*?\s)?r="([A-Z]+)([0-9]+)"[^>/]*>')
_FAR_CELL = re.compile(rb'r="[A-Z](?:[A-Z]|[0-9]{6})')  # without one, a sheet cannot be much too large
_HIDDEN_ROW = re.compile(rb'row\s(?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="([0-9]+)"')
_FORMULA = re.compile(_CELL.pattern + rb"<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)(?:<(?:\w+:)?v>([^<]*))?")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


@dataclass
class Markup:
    hidden: list[int] = field(default_factory=list)  # rows, from 0
    unsaved: list[Position] = field(default_factory=list)
    merged: list[tuple[Position, Position]] = field(default_factory=list)  # first and last cells


def check_extent(file: str, height: int, width: int, filled: int) -> None:
    if height * width > (limit := min(max(_FEW_CELLS, _SPARSEST * filled), MOST_CELLS)):
        raise Error(formats.sheet_too_large(file, height, width, limit))


def excel_markup(archive: ZipFile, sheet: str, file: str) -> Markup:
    if "xl/workbook.xml" not in archive.namelist():
        _check_binary_sheets(archive, file)
        return Markup()
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    markup, member, reaches_far = Markup(), _sheet_member(archive, book, sheet), False
    zeros: list[Position] = []
    calculated = book.find("{*}calcPr[@fullCalcOnLoad]") is None
    for rows in _whole_rows(archive, member):
        reaches_far = reaches_far or _FAR_CELL.search(rows) is not None
        if b"hidden=" in rows:
            markup.hidden += [int(number) - 1 for number in _HIDDEN_ROW.findall(rows)]
        for found in _FORMULA.finditer(rows) if b"<f" in rows or b":f" in rows else ():
            position, value = (int(found[2]) - 1, column_number(found[1].decode()) - 1), found[3]
            if value == b"0":
                zeros.append(position)
            elif value or b't="str"' in found[0]:
                calculated = True
            else:
                markup.unsaved.append(position)
    if reaches_far:
        _check_cells(_whole_rows(archive, member), file)
    if not calculated:  # XlsxWriter saves 0 for every formula, and asks that all be calculated on opening
        markup.unsaved += zeros
    return markup


def _sheet_member(archive: ZipFile, book: ElementTree.Element, sheet: str) -> str:
    entry = next(entry for entry in book.iterfind("{*}sheets/{*}sheet") if entry.get("name") == sheet)
    identifier = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == identifier)
    path = posixpath.normpath(posixpath.join("/xl", target.removeprefix("xl/")))[1:]
    return next(name for name in archive.namelist() if name.lower() == path.lower())


def _whole_rows(archive: ZipFile, member: str) -> Iterator[bytes]:
    rest = b""
    with archive.open(member) as sheet:
        while chunk := sheet.read(1 << 22):
            rows, end, tail = chunk.rpartition(b"row>")
            yield rest + rows + end
            rest = tail
    yield rest


def _check_cells(pieces: Iterator[bytes], file: str) -> None:
    height = width = filled = 0
    for cells in filter(None, map(_CELL.findall, pieces)):
        letters, digits = map(set, zip(*cells, strict=True))
        height = max(height, *map(int, digits))
        width = max(width, *(column_number(name.decode()) for name in letters))
        filled += len(cells)
    check_extent(file, height, width, filled)


def _check_binary_sheets(archive: ZipFile, file: str) -> None:
    """Each sheet of an xlsb file begins with a record of its extent, and a cell takes at least 10 bytes."""
    for member in archive.infolist():
        if re.fullmatch(r"xl/worksheets/[^/]*\.bin", member.filename):
            with archive.open(member) as sheet:
                if record := re.search(rb"(?s)\x94\x01\x10(.{16})", sheet.read(1024)):
                    _, last_row, _, last_column = struct.unpack("<4I", record[1])
                    check_extent(file, last_row + 1, last_column + 1, member.file_size // 10)


def open_document_markup(archive: ZipFile, file: str) -> dict[str, Markup]:
    """For every sheet, since calamine lays them all out on opening."""
    sheets: dict[str, Markup] = {}
    markup, row, height, width, filled = Markup(), 0, 0, 0, 0
    with archive.open("content.xml") as content:
        for _, element in ElementTree.iterparse(content):
            if element.tag == f"{_TABLE}table":
                sheets[element.get(f"{_TABLE}name", "")] = markup
                markup, row, height, width, filled = Markup(), 0, 0, 0, 0
            elif element.tag == f"{_TABLE}table-row":
                repeats, columns = _count(element, "rows-repeated"), _note_cells(element, row, markup)
                if columns:
                    height, width, filled = row + repeats, max(width, columns[-1]), filled + len(columns)
                    check_extent(file, height, width, filled)
                    if element.get(f"{_TABLE}visibility", "visible") != "visible":
                        markup.hidden += range(row, height)
                row += repeats
                element.clear()
    return sheets


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _note_cells(cells: ElementTree.Element, row: int, markup: Markup) -> list[int]:
    """Note a row's merged cells and formulas. Returns the column, from 1, where each filled cell ends."""
    ends, column = [], 0
    for cell in cells:
        if (span := _count(cell, "rows-spanned")) > 1:
            markup.merged.append(((row, column), (row + span - 1, column)))
        has_value = f"{_OFFICE}value-type" in cell.attrib or len(cell) > 0
        if not has_value and f"{_TABLE}formula" in cell.attrib:
            markup.unsaved.append((row, column))
        column += _count(cell, "columns-repeated")
        if has_value:
            ends.append(column)
    return ends
