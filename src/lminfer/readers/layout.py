"""Where the table lies among rows of cells, and what its columns are called."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from lminfer.errors import Error, NoRows, counted
from lminfer.readers.cells import EXACT, MISSING_VALUES, UNDECODED, tidy
from lminfer.readers.header import Shape, describes_columns, find_header
from lminfer.readers.numbers import decimal_mark, is_number
from lminfer.readers.options import option
from lminfer.readers.rows import Place, Row, check_width, is_value, is_word
from lminfer.readers.source import EmptyFile

Role = Literal["data", "empty", "comment", "repeated header", "subtotal", "misfit"]
_SUBTOTAL = r"(?i)(?:.+ )?(?:sub-?)?total:?|sub-?total .*"
_RULE = re.compile(r"[-=:+| ]*(?:---|===)[-=:+| ]*|```\w*|(?:<(?:dbl|int|chr|fct|ord|lgl|date|dttm)> *)+")


@dataclass(frozen=True)
class Layout:
    place: Place
    shape: Shape
    names: tuple[str, ...]
    positions: tuple[int, ...]  # of each name's cell in a row
    spare: tuple[int, ...]  # columns that start with neither a name nor values
    start: int  # the line after the header
    named_width: int  # cells beyond this must be empty
    headers: tuple[list[str], ...]
    subtotals: bool  # whether the first rows hold one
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
        if self.subtotals and re.fullmatch(_SUBTOTAL, row.filled[0]):
            return "subtotal"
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

    def misfit(self, row: Row) -> Error:
        return _misfit(self.place, row, self.named_width)


def find_layout(rows: list[Row], place: Place, *, skip: int | None, aligned: bool = False) -> Layout:
    """The layout that the first rows show. With `skip`, they start at the header."""
    rows = [row for row in rows if not _is_empty(row.cells)]
    if not rows:
        if skip:
            raise Error(f"{place.name} is empty after {counted(skip, place.noun)}.")
        raise EmptyFile(f"{place.name} is empty.")
    check_width(max(len(row.cells) for row in rows), place.name)
    live = [row for row in rows if not _starts_comment(row.cells)]
    if len(live) * 2 < len(rows) and _starts_comment(rows[-1].cells):  # labels such as #1
        live = [row for row in rows if not row.cells[0].startswith("# ")] or rows
    shape = Shape.of(live)
    if aligned:
        rows, live = ([_unlabelled(row, shape) for row in some] for some in (rows, live))
    header = (
        _given_header(rows[0], shape) if skip is not None else _header(rows, live, shape, aligned=aligned)
    )
    if header is None:
        body = _headless_body(live, shape, place) if skip is None else live
    else:
        body = [row for row in live if row.line > header.line]
    units: list[Row] = []
    while header and len(units) < 3 and len(body) > 1 and describes_columns(body[0], shape, body[1:]):
        units.append(body.pop(0))
    if not body:
        raise NoRows(f"{place.name} has a header but no rows of data.")

    notes = []
    if skip is None and (title := [row for row in rows if row.line < (header or body[0]).line]):
        notes.append(place.left_out(title, "a title") + " To choose the header, pass skip= (--skip).")
    if header and skip is None and all(map(is_value, header.filled)):
        notes.append(place.remark(header, "is read as the header, though it holds only numbers"))
    if described := [row for row in units if header and row.cells != header.cells]:
        notes.append(place.left_out(described, "units or descriptions"))
    fitting = [row.cells for row in body if len(row.cells) == shape.width]
    cells = _header_cells(header, shape, body, fitting, place) if header else [""] * shape.width
    named, spare = _name_columns(cells, fitting, place, notes, headed=header is not None)
    last = units[-1] if units else header
    return Layout(
        place=place,
        shape=shape,
        names=tuple(named.values()),
        positions=tuple(named),
        spare=spare,
        start=last.next_line if last else body[0].line,
        named_width=len(cells),
        headers=tuple(row.cells for row in (header, *units) if row and shape.valued),
        subtotals=_has_subtotals(body),
        decimal=_decimal(fitting, shape),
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


def _header(rows: list[Row], live: list[Row], shape: Shape, *, aligned: bool) -> Row | None:
    if len(rows) == 1:
        return rows[0] if any(map(is_word, rows[0].cells)) else None
    index = find_header(live, shape, aligned=aligned)
    if index is not None and shape.valued:
        return live[index]
    # The last comment may be the header, as NumPy writes it, or the first name may start with the sign.
    first = next((row for row in live if shape.values(row.cells) and len(row.cells) == shape.width), live[0])
    if comments := [
        row for row in rows if row.line < first.line and _starts_comment(row.cells) and row.filled != ["#"]
    ]:
        line, cells = comments[-1][:2]
        if aligned and cells[0] == "#" and len(cells) > shape.width:
            cells = cells[1:]
        if len(cells) == shape.width and all(cells) and (index is None or cells[0] == "#"):
            bare = cells[0].removeprefix("# ")
            return Row(line, [cells[0] if bare.startswith("of ") else bare, *cells[1:]])
    return None if index is None else live[index]


def _headless_body(live: list[Row], shape: Shape, place: Place) -> list[Row]:
    """The rows from the first with a value on. A line of several words just above may be a header."""
    first = next((index for index, row in enumerate(live) if _may_be_data(row, shape)), 0)
    while first and len(live[first - 1].cells) == shape.width and len(live[first - 1].filled) > 1:
        first -= 1
    if first and len(live[first - 1].filled) > 1 and live[first - 1].next_line == live[first].line:
        raise _misfit(place, live[first], len(live[first - 1].cells), title=live[first - 1].line)
    return live[first:]


def _may_be_data(row: Row, shape: Shape) -> bool:
    prose = len(row.cells) != shape.width and shape.words(row.cells) > shape.values(row.cells)
    return shape.values(row.cells) > 0 and not prose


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
                notes.append(
                    "The first column of " + place.name + " has no name, and is left out as row labels."
                )
                continue
            name = f"x{index - len(spare) + 1}"
            while name in taken:
                name += "_"
            invented.append(name)
        named[index] = name
    if not named:
        raise Error(f"{place.name} holds no table.")
    if not headed:
        span = invented[0] if len(invented) == 1 else f"{invented[0]} to {invented[-1]}"
        notes.append(place.name + f" has no header, so its columns are named {span}.")
    elif invented:
        notes.append(
            place.name + f" has {counted(len(invented), 'column')} with no name, called {invented[0]}"
            f"{' and so on' if invented[1:] else ''}."
        )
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


def _has_subtotals(body: list[Row]) -> bool:
    """Whether a row is labelled "Subtotal", or "North Total" under rows of "North", as spreadsheets do it."""
    for above, row in pairwise(body):
        label = next(filter(None, row.cells)).lower()
        if "total" in label and (
            re.search(r"\bsub-?total\b", label)
            or any(label == f"{cell.lower()} total" for cell in above.cells)
        ):
            return True
    return False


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
        return Error(
            f"{place.opening(row.line)} opens a quote and does not close it: {row.shown()}. Correct it."
        )
    long = len(row.cells) > width
    remedy = (
        "Put quotes around a cell that holds the separator"
        if long
        else "Write an empty cell or NA for each gap"
    )
    skip = "skip= (--skip)" if title is None else option("skip", title)
    return Error(
        f"{place.opening(row.line)} has {counted(len(row.cells), 'cell')}, but the table has "
        f"{counted(width, 'column')}: {row.shown()}. {remedy}. If the table itself was misjudged, "
        f"pass separator= (--separator), or {skip} for a title above it."
    )
