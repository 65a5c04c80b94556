"""Notes under a table."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from lminfer.readers.finding.placement import TableLayout
from lminfer.readers.finding.rows import Row, is_word
from lminfer.readers.finding.statistics import LAST_ROWS, STATISTIC
from lminfer.readers.finding.watch import total_labels
from lminfer.text.catalogue import finding

TAIL_ROWS = 60
_NOTE = (
    r"(?i)(?:notes?|sources?|quelle|fuente|fonte|legend|key|generated|exported|printed|copyright)\b"
    r"|[*†©]|\(\d+ rows? |[^:]{1,40}: "
)


class Footer(NamedTuple):
    start: int | None  # its first line, if there is one
    notes: list[str]
    hints_at_totals: bool


def find_footer(tail: Sequence[Row], layout: TableLayout) -> Footer:
    """What the last rows show."""
    rows = [row for row in tail if layout.role(row) in ("data", "misfit")]
    footer: list[Row] = []
    while len(rows) > 1 and not layout.closed and _is_note(rows[-1], rows[:-1], layout):
        footer.insert(0, rows.pop())
    notes = [layout.place.left_out(footer, "notes")] if footer else []
    if apart := _last_group(rows, layout):
        notes.append(finding.stands_apart(layout.place.line(apart[0])))
    hints = bool(apart) or _hints_at_totals(rows, layout)
    return Footer(footer[0].line if footer else None, notes, hints)


def _hints_at_totals(rows: list[Row], layout: TableLayout) -> bool:
    """Whether one of the last rows is called a total or a statistic, or the last has lost its label."""
    if len(rows) < 3:
        return False
    *above, last = ([*row.cells[:8], *[""] * (8 - len(row.cells))] for row in rows)
    for at, cell in enumerate(last):
        column = [cells[at] for cells in above]
        if cell not in column and (re.match(STATISTIC, cell) if cell else is_word(column[0])):
            return True
    return bool(total_labels(row.cells for row in rows[-LAST_ROWS:]) - layout.levels)


def _last_group(rows: list[Row], layout: TableLayout) -> list[Row]:
    """The few rows under the only blank line, unless they have labels of the table's own."""
    starts = [i for i in range(1, len(rows)) if rows[i - 1].next_line < rows[i].line]
    if len(starts) != 1 or len(rows) - starts[0] > min(starts[0], 8) or layout.shape.width == 1:
        return []
    above, group = rows[: starts[0]], rows[starts[0] :]
    return [] if any(is_word(_label(row)[1]) and not _is_new(row, above) for row in group) else group


def _label(row: Row) -> tuple[int, str]:
    return next(((index, cell) for index, cell in enumerate(row.cells) if cell), (0, ""))


def _set_apart(row: Row, above: list[Row], layout: TableLayout) -> bool:
    """Whether a blank line lies between the row and the last one that is plainly data."""
    for other in reversed(above):
        if other.next_line < row.line:
            return above[-1].line - above[0].line < 2 * len(above) - 2 or len(above) < 3  # not double-spaced
        if (
            layout.role(other) == "data"
            and layout.shape.values(other.cells)
            and not layout.shape.words(other.cells)
        ):
            return False
        row = other
    return False


def _is_new(row: Row, above: list[Row]) -> bool:
    """Whether the row's label is a word that its column has not had."""
    index, label = _label(row)
    return is_word(label) and all(other.cells[index : index + 1] != [label] for other in above)


def _is_note(row: Row, above: list[Row], layout: TableLayout) -> bool:
    shape, filled = layout.shape, row.filled
    index, label = _label(row)
    misfit = layout.role(row) == "misfit"
    values = shape.values(row.cells)
    if re.fullmatch(r"\(\d+ rows?\)", " ".join(filled)):
        return True
    if not is_word(label) or (not misfit and values and (values > 1 or not shape.words(row.cells))):
        credit = shape.width == 2 and re.match(r"(?i)(?:notes?|sources?):", label)
        return bool(credit) and not any(re.match(_NOTE, _label(other)[1]) for other in above[:5])
    if not misfit and len(filled) == shape.width > 1 and not shape.words(row.cells) and ":" not in label:
        return False
    column = [other.cells[index] for other in above[:20] if index < len(other.cells)]
    if column[:-1].count(label) or (label in column and len(column) < 20):
        return False
    announced = re.match(_NOTE, f"{label} ") and sum(
        bool(re.match(_NOTE, cell)) for cell in column
    ) * 2 < len(column)
    if announced or (_set_apart(row, above, layout) and (misfit or len(filled) == 1) and values < 2):
        return True
    if values or shape.width == 1:
        return False
    if len(filled) == 1:
        return (
            misfit
            or index in shape.valued
            or label.count(" ") > max(cell.count(" ") for cell in column or [""]) + 1
        )
    return (
        misfit
        and (index in shape.valued or " ".join(filled).count(" ") > shape.width + 1)
        and bool(shape.valued)
    )
