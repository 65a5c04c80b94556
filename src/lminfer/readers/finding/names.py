"""The names of a table's columns, from the cells of its header."""

import re

from lminfer.errors import Error
from lminfer.readers.cells import EXACT, UNDECODED, tidy_cell
from lminfer.readers.finding.rows import Place, Row, is_fraction, is_value
from lminfer.readers.finding.shape import RowShape
from lminfer.text.catalogue import finding, opening


def header_cells(
    header: Row, shape: RowShape, body: list[Row], fitting: list[list[str]], place: Place
) -> list[str]:
    cells = [" ".join(tidy_cell(cell).replace(UNDECODED, "\ufffd").split("\n")) for cell in header.cells]
    if all(re.fullmatch("'.+'", cell) for cell in cells):
        cells = [cell[1:-1] for cell in cells]
    elif all(cell.endswith(",") for cell in cells[:-1]):  # over columns that spaces separate
        cells = [cell.removesuffix(",") for cell in cells]
    if len(cells) == shape.width - 1 and any(row[-1] for row in fitting):
        others = [row for row in body if len(row.cells) == len(cells) and any(map(is_value, row.cells))]
        labels = [row[0] for row in fitting]
        if others or not _are_row_labels(labels) or all(map(is_fraction, labels)):
            raise place.misfit(next(row for row in body if len(row.cells) == shape.width), len(cells))
        return ["", *cells]
    return cells


def name_columns(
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


def _is_index(column: list[str]) -> bool:
    """Whether distinct labels are names or row numbers, as against years, dates or measurements."""
    values = [cell.removeprefix(EXACT) for cell in column if is_value(cell)]
    years = all(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in values)
    return len(values) * 2 < len(column) or (all(cell.isdigit() for cell in values) and not years)
