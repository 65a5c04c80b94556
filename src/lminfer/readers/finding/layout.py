"""Where the table lies among rows of cells, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from lminfer.errors import Error, NoRows
from lminfer.readers.cells import EXACT, MISSING_VALUES, UNDECODED, tidy
from lminfer.readers.finding.header import (
    Shape,
    after_prose,
    describes_columns,
    find_header,
    is_unit,
    through_import_ids,
)
from lminfer.readers.finding.rows import Place, Row, check_width, is_value, is_word
from lminfer.readers.finding.tables import second_table
from lminfer.readers.finding.watch import is_level, total_labels
from lminfer.readers.numbers import decimal_mark, is_number
from lminfer.readers.options import Span
from lminfer.readers.source import EmptyFile
from lminfer.text.catalogue import finding, opening

_COMMENT_SIGN = "#+|%+|//|[!;*]"
Role = Literal["data", "empty", "comment", "repeated header", "misfit"]
HEAD_ROWS = 1000
_RULE = re.compile(r"[-=:+| ]*(?:---|===)[-=:+| ]*|```\w*|(?:<(?:dbl|int|chr|fct|ord|lgl|date|dttm)> *)+")


@dataclass(frozen=True)
class Layout:
    place: Place
    shape: Shape
    names: tuple[str, ...]
    positions: tuple[int, ...]  # of each name's cell in a row
    spare: tuple[int, ...]  # columns that start with neither a name nor values
    start: int  # the line after the header
    end: int | None  # the last line, if the file goes on past it
    closed: bool  # whether the user has said where the table ends
    named_width: int  # cells beyond this must be empty
    headers: tuple[list[str], ...]
    hints_at_totals: bool  # whether one of the first rows is called a total
    levels: frozenset[str]  # labels that speak of totals, but are plainly data
    decimal: str | None  # the mark that the first rows prove, or "?" if they hold both
    notes: tuple[str, ...]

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

    def misfit(self, row: Row) -> Error:
        return _misfit(self.place, row, self.named_width)


def find_layout(rows: list[Row], place: Place, span: Span, *, aligned: bool = False) -> Layout:
    """The layout that the first rows of the span show."""
    rows = [row for row in rows if not _is_empty(row.cells)]
    if not rows:
        if span != Span():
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
    shape = Shape.of(live)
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
    cells = _header_cells(header, shape, body, fitting, place) if header else [""] * shape.width
    named, spare = _name_columns(cells, fitting, place, notes, headed=header is not None)
    last = units[-1] if units else header
    decimal, labels = _decimal(fitting, shape), total_labels(body)
    levels = frozenset(label for label in labels if is_level(label, fitting, shape.judged, decimal))
    return Layout(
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
        notes=tuple(notes),
    )


def _is_empty(cells: list[str]) -> bool:
    first = next(filter(None, cells), "")
    return not first or (first[0] in "-=:+|`<" and all(_RULE.fullmatch(cell) for cell in cells if cell))


def _starts_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and cells[0].lower() not in MISSING_VALUES


def _unlabelled(row: Row, shape: Shape) -> Row:
    """A header such as "Data: y x" without its label."""
    labelled = len(row.cells) == shape.width + 1 and re.fullmatch(
        "(?i:data|columns|variables):", row.cells[0]
    )
    return row._replace(cells=row.cells[1:]) if labelled else row


def _given_header(row: Row, shape: Shape) -> Row | None:
    fractions = any(is_value(cell) and not cell.removeprefix(EXACT).isalnum() for cell in row.cells)
    return row if shape.words(row.cells) or (any(map(is_word, row.cells)) and not fractions) else None


def _header(rows: list[Row], live: list[Row], shape: Shape, place: Place, *, aligned: bool) -> Row | None:
    if len(rows) == 1:
        return rows[0] if any(map(is_word, rows[0].cells)) else None
    index = find_header(live, shape, aligned=aligned)
    if index is not None and shape.valued:
        _check_comment(live[index], live[index + 1 :], shape, place, aligned=aligned)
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


def _check_comment(header: Row, body: list[Row], shape: Shape, place: Place, *, aligned: bool) -> None:
    """Refuse a header whose first name is likelier the sign of a comment, which has shifted the others."""
    sign, column = header.cells[0], [row.cells[0] for row in body[:3]]
    if len(header.cells) != shape.width or not re.fullmatch(_COMMENT_SIGN, sign):
        return
    counts = column in (["0", "1", "2"][: len(column)], ["1", "2", "3"][: len(column)])
    if not counts and (aligned or (sign == "#" and any(map(_is_fraction, column)))):
        raise Error(finding.partial_header(place.line(header), shape.width, sign))


def _headless_body(live: list[Row], shape: Shape, place: Place) -> list[Row]:
    """The rows under any description. A short one that ends in several words may be a header."""
    first = after_prose(live, shape)
    while first < len(live) - 1 and len(live[first].filled) == 1 and not shape.values(live[first].cells):
        first += 1
    if 0 < first < 4 and len(live[first - 1].filled) > 1 and live[first - 1].next_line == live[first].line:
        raise _misfit(place, live[first], len(live[first - 1].cells), title=live[first - 1].line)
    return live[first:]


def _header_cells(
    header: Row, shape: Shape, body: list[Row], fitting: list[list[str]], place: Place
) -> list[str]:
    cells = [" ".join(tidy(cell).replace(UNDECODED, "\ufffd").split("\n")) for cell in header.cells]
    if all(re.fullmatch("'.+'", cell) for cell in cells):
        cells = [cell[1:-1] for cell in cells]
    elif all(cell.endswith(",") for cell in cells[:-1]):  # over columns that spaces separate
        cells = [cell.removesuffix(",") for cell in cells]
    if len(cells) == shape.width - 1 and any(row[-1] for row in fitting):
        others = [row for row in body if len(row.cells) == len(cells) and any(map(is_value, row.cells))]
        labels = [row[0] for row in fitting]
        if others or not _are_row_labels(labels) or all(map(_is_fraction, labels)):
            raise _misfit(place, next(row for row in body if len(row.cells) == shape.width), len(cells))
        return ["", *cells]
    return cells


def _name_columns(
    cells: list[str], fitting: list[list[str]], place: Place, notes: list[str], *, headed: bool
) -> tuple[dict[int, str], tuple[int, ...]]:
    """The name at each position that is kept, and the positions that are spare."""
    named, spare, taken, invented = {}, [], set(cells), []
    for index, name in enumerate(cells):
        if not name:
            column = [row[index] for row in fitting if index < len(row)]
            if not any(column):
                spare.append(index)
                continue
            if (
                headed
                and index == len(spare)
                and any(cells)
                and _are_row_labels(column)
                and _is_index(column)
            ):
                notes.append(finding.row_labels(place.name))
                continue
            name = f"x{index - len(spare) + 1}"
            while name in taken:
                name += "_"
            invented.append(name)
        named[index] = name
    if not named:
        raise Error(opening.no_table(place.name))
    if not headed:
        notes.append(finding.no_header(place.name, invented[0], invented[-1]))
    elif invented:
        notes.append(finding.unnamed_columns(place.name, len(invented), invented[0]))
    return named, tuple(spare)


def _are_row_labels(column: list[str]) -> bool:
    labels = [cell for cell in column if cell]
    return len(set(labels)) == len(labels) and len(labels) * 10 >= len(column) * 8


def _is_fraction(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d*[.,]\d+", cell))


def _is_index(column: list[str]) -> bool:
    """Whether distinct labels are names or row numbers, as against years, dates or measurements."""
    values = [cell.removeprefix(EXACT) for cell in column if is_value(cell)]
    years = all(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in values)
    return len(values) * 2 < len(column) or (all(cell.isdigit() for cell in values) and not years)


def _decimal(fitting: list[list[str]], shape: Shape) -> str | None:
    marks: Counter[str] = Counter()
    for index in sorted(shape.valued)[:200]:
        for row in fitting[:1000]:
            cell = row[index]
            if ("." in cell or "," in cell) and is_number(cell) and (mark := decimal_mark(cell)):
                marks[mark] += 1
                break
    return "?" if len(marks) > 1 else next(iter(marks), None)


def _misfit(place: Place, row: Row, width: int, *, title: int | None = None) -> Error:
    if row.unclosed:
        return Error(finding.unclosed_quote(place.line(row)))
    return Error(finding.misfit(place.line(row), len(row.cells), width, title))
