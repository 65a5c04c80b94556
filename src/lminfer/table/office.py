"""Tables for Word and Excel. Text is never a formula, and in Excel a number stays a number."""

import io
import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache, partial
from typing import Any, NamedTuple

from lminfer.errors import Error
from lminfer.table.columns import Coded, TableColumn, numbers_or_text, spelled
from lminfer.table.escape import escape_text
from lminfer.table.printed import PrintedNumber, PrintedTable
from lminfer.table.wrapping import width_of
from lminfer.text.catalogue import tables

# Word's own limit on columns; more cells than this take minutes to open.
_WORD_COLUMNS, _WORD_CELLS = 63, 50_000
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_576, 16_384, 32_767
_EXCEL_WHOLE = 10**15  # Excel keeps 15 digits of a number that it shows or saves again
_WIDEST_COLUMN = 60


class ExcelSheet(NamedTuple):
    """A table as Excel holds it: a header and rows of numbers, Booleans or text, None where blank."""

    rows: Iterable[Sequence[Any]]
    rules: Sequence[int] = (0,)
    centred: bool = False


def _fit_for_xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "\ufffd", escape_text(text))


def check_fits_word(rows: int, columns: int) -> None:
    if columns > _WORD_COLUMNS or rows * columns > _WORD_CELLS:
        raise Error(tables.too_large_for_word(_WORD_COLUMNS, _WORD_CELLS))


def docx_bytes(parts: Iterable["str | tuple[str, PrintedTable, Sequence[str]]"]) -> bytes:
    """A document of paragraphs and of tables, each with its title and notes."""
    import docx
    from docx.shared import Pt

    document = docx.Document()
    document.core_properties.author = document.core_properties.comments = ""
    for part in parts:
        if isinstance(part, str):
            document.add_paragraph(_fit_for_xml(part))
            continue
        title, layout, notes = part
        if title:
            heading = document.add_paragraph()
            heading.add_run(_fit_for_xml(title)).bold = True
            heading.paragraph_format.keep_with_next = True
        _add_table(document, layout)
        # Word joins two tables that no paragraph parts.
        for text in [f"Note: {note}" for note in notes] or [""]:
            below = document.add_paragraph()
            below.add_run(_fit_for_xml(text)).font.size = Pt(9)
            below.paragraph_format.space_before = below.paragraph_format.space_after = Pt(3)
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _add_table(document: Any, layout: PrintedTable) -> None:
    """Ruled as a paper's is: above, under the header, between the groups of rows, and below."""
    from docx.oxml.ns import qn
    from docx.shared import Pt

    if not layout.columns:
        return
    rows, table = layout.rows(), document.add_table(0, len(layout.columns))
    sizes = [min(max(map(width_of, words)), _WIDEST_COLUMN) + 2 for words in zip(*rows, strict=True)]
    page = sum(column.width for column in table.columns)
    for column, size in zip(table.columns, sizes, strict=True):
        column.width = min(Pt(6.5 * size), page * size // sum(sizes))
    blank_row = cache(partial(_blank_row, table, layout))  # to copy a row is far quicker than to build it
    for at, words in enumerate(rows):
        row = deepcopy(blank_row(top=at == 0, bottom=at in layout.rules or at == len(rows) - 1))
        for element, word in zip(row.iter(qn("w:t")), words, strict=True):
            element.text = _fit_for_xml(word)
        table._tbl.append(row)


def _blank_row(table: Any, layout: PrintedTable, **ruled: bool) -> Any:
    """The XML of a row with a space in each cell. python-docx has no API for borders, or to copy a row."""
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.oxml import OxmlElement
    from docx.oxml.ns import qn
    from docx.shared import Pt

    aligned = WD_ALIGN_PARAGRAPH.CENTER if layout.centred else WD_ALIGN_PARAGRAPH.RIGHT
    row, line = table.add_row(), {qn("w:val"): "single", qn("w:sz"): "6"}
    for cell, column in zip(row.cells, layout.columns, strict=True):
        paragraph = cell.paragraphs[0]
        paragraph.add_run(" ").font.size = Pt(10)
        paragraph.paragraph_format.space_after = Pt(1)
        paragraph.alignment = aligned if column.numeric else None
        if any(ruled.values()):
            borders = OxmlElement("w:tcBorders")
            borders.extend(OxmlElement(f"w:{side}", line) for side, has_rule in ruled.items() if has_rule)
            cell._tc.get_or_add_tcPr().append(borders)
    table._tbl.remove(row._tr)
    return row._tr


def exact_rows(batches: Iterable[Mapping[str, TableColumn]]) -> Iterator[Sequence[Any]]:
    """The header, and then the values of each batch with every digit."""
    count = 1
    for index, columns in enumerate(batches):
        count += len(next(iter(columns.values()), ()))
        if count > _EXCEL_ROWS or len(columns) > _EXCEL_COLUMNS:
            raise Error(tables.too_large_for_excel(_EXCEL_ROWS, _EXCEL_COLUMNS))
        if not index:
            yield list(columns)
        values = [
            spelled(column, str) if isinstance(column, Coded) else column.tolist()
            for column in map(numbers_or_text, columns.values())
        ]
        yield from zip(*values, strict=True)


def xlsx_bytes(sheets: Iterable[ExcelSheet], remarks: Iterable[str]) -> bytes:
    """A sheet a table, with its header in the first row so that programs can read it; then the remarks."""
    import xlsxwriter

    file = io.BytesIO()
    # Rows go to disk as they are written; held in memory, a full sheet takes gigabytes.
    with (
        tempfile.TemporaryDirectory() as folder,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder}) as book,
    ):
        for number, sheet in enumerate(sheets, 1):
            _write_sheet(book, book.add_worksheet("Table" if number == 1 else f"Table {number}"), sheet)
        if lines := [[remark] for remark in remarks if remark]:
            _write_sheet(book, book.add_worksheet("Notes"), ExcelSheet(lines, rules=()))
    return file.getvalue()


def _write_sheet(book: Any, page: Any, sheet: ExcelSheet) -> None:
    formats: dict[tuple[str, bool, bool], Any] = {}
    widths: dict[int, int] = {}
    for row, values in enumerate(sheet.rows):
        for column, value in enumerate(values):
            shown = _number_format(value) if isinstance(value, PrintedNumber) else "General"
            key = shown, row in sheet.rules, sheet.centred and column > 0
            if key not in formats:
                style = {"num_format": shown, "bottom": int(key[1])}
                formats[key] = book.add_format(style | {"align": "center"} if key[2] else style)
            _write_cell(
                page, row, column, value.value if isinstance(value, PrintedNumber) else value, formats[key]
            )
            if isinstance(value, str):
                widths[column] = max(widths.get(column, 0), width_of(value))
    for column, width in widths.items():
        page.set_column(column, column, min(max(width + 2, 12), _WIDEST_COLUMN))


def _write_cell(page: Any, row: int, column: int, value: Any, style: Any) -> None:
    """Never by `write`, which takes text that starts with = for a formula."""
    if value == "" or value != value:
        page.write_blank(row, column, None, style)
    elif isinstance(value, bool):
        page.write_boolean(row, column, value, style)
    elif (isinstance(value, float) and math.isfinite(value)) or (
        isinstance(value, int) and abs(value) < _EXCEL_WHOLE
    ):
        page.write_number(row, column, value, style)
    elif len(text := _fit_for_xml(str(value))) > _EXCEL_CHARACTERS:
        raise Error(tables.too_long_for_excel(row + 1, _EXCEL_CHARACTERS))
    elif text.startswith("<r>"):  # XlsxWriter would take it for its own markup of rich text
        page.write_rich_string(row, column, *text.partition("r"), style)
    else:
        page.write_string(row, column, text, style)


def _number_format(figure: PrintedNumber) -> str:
    """Excel's code for showing a number as the table does, brackets and stars included."""
    mantissa, _, exponent = figure.digits.partition("e")
    whole, point, decimals = mantissa.partition(".")
    code = ("#,##0" if "," in whole else "0") + point + "0" * len(decimals) + ("E+00" if exponent else "")
    if figure.bracketed:
        return f"({code})"
    return f'{code}"{figure.stars}"' if figure.stars else code
