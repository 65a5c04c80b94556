"""Where the table lies among rows of cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lminfer.errors import Error, NoRows
from lminfer.readers.cells import EXACT, MISSING_VALUES, Example
from lminfer.readers.finding.header import (
    after_prose,
    describes_columns,
    find_header,
    is_unit,
    through_import_ids,
)
from lminfer.readers.finding.names import header_cells, name_columns
from lminfer.readers.finding.numbered_header import check_steps
from lminfer.readers.finding.rows import Place, Row, check_width, is_fraction, is_value, is_word
from lminfer.readers.finding.shape import RowShape
from lminfer.readers.finding.statistics import LAST_ROWS
from lminfer.readers.finding.tables import second_table
from lminfer.readers.finding.watch import is_level, total_labels
from lminfer.readers.local_file import EmptyFile
from lminfer.readers.numbers import decimal_mark, is_number
from lminfer.readers.options import CellRange
from lminfer.text.catalogue import finding, opening

_COMMENT_SIGN = "#+|%+|//|[!;*]"
Role = Literal["data", "empty", "comment", "repeated header", "misfit"]
HEAD_ROWS = 1000
_RULE = re.compile(r"[-=:+| ]*(?:---|===)[-=:+| ]*|```\w*|(?:<(?:dbl|int|chr|fct|ord|lgl|date|dttm)> *)+")


@dataclass(frozen=True)
class TableLayout:
    place: Place
    shape: RowShape
    names: tuple[str, ...]
    positions: tuple[int, ...]  # of each name's cell in a row
    start: int  # the line after the header
    named_width: int  # cells beyond this must be empty
    headers: tuple[list[str], ...]
    decimal: str | None  # this and the next are from `decimal_marks`
    proofs: dict[int, Example]
    spare: tuple[int, ...] = ()  # columns that start with neither a name nor values
    end: int | None = None  # the last line, if the file goes on past it
    closed: bool = False  # whether the user has said where the table ends
    hints_at_totals: bool = False  # whether one of the first rows is called a total
    levels: frozenset[str] = frozenset()  # labels that speak of totals, but are plainly data
    notes: tuple[str, ...] = ()

    def role(self, row: Row) -> Role:
        """What a row below the header is."""
        cells = row.cells
        if _is_empty(cells):
            return "empty"
        fits = self.positions[-1] < len(cells) <= max(self.named_width, self.shape.width)
        fits = fits and not any(cells[self.named_width :])
        if cells in self.headers:
            return "repeated header"
        if _starts_comment(cells):
            commented = 0 in self.shape.valued and not self.names[0].startswith("#")
            if (
                not fits
                or commented
                or (self.shape.valued and self.shape.words(cells) > self.shape.values(cells))
            ):
                return "comment"
            if self.shape.valued and len(row.filled) == 1:
                return "comment"
        return "data" if fits and not row.unclosed else "misfit"

    def unit(self, column: int) -> str:
        """What a row under the header gives as the column's unit, if anything."""
        position = self.positions[column]
        cells = [cells[position] for cells in self.headers[1:] if position < len(cells)]
        units = [cell.strip("()[]{} ") for cell in cells if is_unit(cell) and cell != self.names[column]]
        return units[0] if units and position in self.shape.valued and units[0] != "-" else ""

    def check_repeated_header(self, above: Row) -> None:
        """Refuse a second table too far down to be foreseen. `above` is the row over its header."""
        if self.shape.width > 1 and len(above.filled) == 1 and is_word(above.filled[0]):
            raise Error(finding.late_table(self.place.line(above), self.start - 1))


def find_layout(rows: list[Row], place: Place, span: CellRange, *, aligned: bool = False) -> TableLayout:
    """The layout that the first rows of the span show."""
    rows = [row for row in rows if not _is_empty(row.cells)]
    if not rows:
        if span != CellRange():
            raise Error(finding.nothing_in_range(place.name, place.noun, span.first))
        raise EmptyFile(opening.empty(place.name))
    notes: list[str] = []
    end = span.last
    if end is None and (second := second_table(rows)):
        notes.append(finding.second_table(place.line(rows[second])))
        rows, end = rows[:second], rows[second].line - 1
    check_width(max(len(row.cells) for row in rows), place.name)
    live = [row for row in rows if not _starts_comment(row.cells)]
    if len(live) * 2 < len(rows) and _starts_comment(rows[-1].cells):  # labels such as #1
        live = [row for row in rows if not row.cells[0].startswith("# ")] or rows
    shape = RowShape.of(live)
    if aligned:
        rows, live = ([_unlabelled(row, shape) for row in some] for some in (rows, live))
    header = (
        _given_header(rows[0], shape) if span.given else _header(rows, live, shape, place, aligned=aligned)
    )
    if header is None:
        body = live if span.given else _headless_body(live, shape, place)
    else:
        body = [row for row in live if row.line > header.line]
    units = body[: through_import_ids(body)] if header else []
    del body[: len(units)]
    while header and len(units) < 3 and len(body) > 1 and describes_columns(body[0], shape, body[1:]):
        units.append(body.pop(0))
    if not body:
        raise NoRows(opening.header_only(place.name))

    if not span.given and (title := [row for row in rows if row.line < (header or body[0]).line]):
        notes.append(finding.title(place.line(title[0]), title[-1].line))
    if header and not span.given and all(map(is_value, header.filled)):
        notes.append(finding.header_of_numbers(place.line(header)))
    if described := [row for row in units if header and row.cells != header.cells]:
        notes.append(place.left_out(described, "units or descriptions"))
    fitting = [row.cells for row in body if len(row.cells) == shape.width]
    cells = header_cells(header, shape, body, fitting, place) if header else [""] * shape.width
    named, spare = name_columns(cells, fitting, place, notes, headed=header is not None)
    last = units[-1] if units else header
    decimal, proofs = decimal_marks(list(zip(*fitting, strict=True)), shape)
    labels = total_labels(row.cells for row in body)
    levels = frozenset(label for label in labels if is_level(label, fitting, shape.judged, decimal))
    return TableLayout(
        place=place,
        shape=shape,
        names=tuple(named.values()),
        positions=tuple(named),
        spare=spare,
        start=last.next_line if last else body[0].line,
        end=end,
        closed=span.last is not None,
        named_width=len(cells),
        headers=tuple(row.cells for row in (header, *units) if row and shape.valued),
        hints_at_totals=labels != levels,
        levels=levels,
        decimal=decimal,
        proofs=proofs,
        notes=tuple(notes),
    )


def _is_empty(cells: list[str]) -> bool:
    first = next(filter(None, cells), "")
    return not first or (first[0] in "-=:+|`<" and all(_RULE.fullmatch(cell) for cell in cells if cell))


def _starts_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and cells[0].lower() not in MISSING_VALUES


def _unlabelled(row: Row, shape: RowShape) -> Row:
    """A header such as "Data: y x" without its label."""
    labelled = len(row.cells) == shape.width + 1 and re.fullmatch(
        "(?i:data|columns|variables):", row.cells[0]
    )
    return row._replace(cells=row.cells[1:]) if labelled else row


def _given_header(row: Row, shape: RowShape) -> Row | None:
    fractions = any(is_value(cell) and not cell.removeprefix(EXACT).isalnum() for cell in row.cells)
    return row if shape.words(row.cells) or (any(map(is_word, row.cells)) and not fractions) else None


def _header(rows: list[Row], live: list[Row], shape: RowShape, place: Place, *, aligned: bool) -> Row | None:
    if len(rows) == 1:
        return rows[0] if any(map(is_word, rows[0].cells)) else None
    index = find_header(live, shape, aligned=aligned)
    if index is not None and shape.valued:
        _check_comment(live[index], live[index + 1 :], shape, place, aligned=aligned)
        check_steps(live[index], shape, live[index + 1 : index + 30], place)
        return live[index]
    # The last comment may be the header, as NumPy writes it, or the first name may start with the sign.
    first = next((row for row in live if shape.values(row.cells) and len(row.cells) == shape.width), live[0])
    if comments := [
        row for row in rows if row.line < first.line and _starts_comment(row.cells) and row.filled != ["#"]
    ]:
        line, cells = comments[-1][:2]
        if aligned and not cells[0].strip("#") and len(cells) > shape.width:
            cells = cells[1:]
        if len(cells) == shape.width and all(cells) and (index is None or cells[0] == "#"):
            if re.fullmatch(_COMMENT_SIGN, cells[0]):
                body = [row for row in live if row.line >= first.line]
                _check_comment(comments[-1], body, shape, place, aligned=aligned)
            bare = cells[0].removeprefix("# ")
            return Row(line, [cells[0] if bare.startswith("of ") else bare, *cells[1:]])
    return None if index is None else live[index]


def _check_comment(header: Row, body: list[Row], shape: RowShape, place: Place, *, aligned: bool) -> None:
    """Refuse a header whose first name is likelier the sign of a comment, which has shifted the others."""
    sign, column = header.cells[0], [row.cells[0] for row in body[:3]]
    if len(header.cells) != shape.width or not re.fullmatch(_COMMENT_SIGN, sign):
        return
    counts = column in (["0", "1", "2"][: len(column)], ["1", "2", "3"][: len(column)])
    if not counts and (aligned or (sign == "#" and any(map(is_fraction, column)))):
        raise Error(finding.partial_header(place.line(header), shape.width, sign))


def _headless_body(live: list[Row], shape: RowShape, place: Place) -> list[Row]:
    """The rows under any description. A short one that ends in several words may be a header."""
    first = after_prose(live, shape)
    while first < len(live) - 1 and len(live[first].filled) == 1 and not shape.values(live[first].cells):
        first += 1
    if 0 < first < 4 and len(live[first - 1].filled) > 1 and live[first - 1].next_line == live[first].line:
        raise place.misfit(live[first], len(live[first - 1].cells), title=live[first - 1].line)
    return live[first:]


def decimal_marks(columns: Sequence[Sequence[str]], shape: RowShape) -> tuple[str | None, dict[int, Example]]:
    """The mark that these columns prove, or "?" if both; and a proof for each position with bare numbers."""
    marks, proofs = set(), {}
    for at in shape.judged if columns else ():
        joined = "\n".join(cells := columns[at])
        if re.fullmatch("[0-9][0-9NA\n]*", joined.lstrip("NA\n")) and not re.search(
            "\n0[0-9]", f"\n{joined}"
        ):
            proofs[at] = Example(0, "0")
        for row, cell in enumerate(cells if "." in joined or "," in joined else ()):
            if ("." in cell or "," in cell) and is_number(cell) and (mark := decimal_mark(cell)):
                marks.add(mark)
                surely_data = row < max(len(cells) - LAST_ROWS, 1)  # whole numbers have a mean with decimals
                if surely_data and re.fullmatch(f"[-+0-9eENA\n{mark}]*", joined):
                    proofs[at] = Example(row, cell)
                break
    return "?" if len(marks) > 1 else next(iter(marks), None), proofs
