"""Totals and notes under a table."""

import math
import re
from collections.abc import Callable, Sequence

import polars as pl

from lminfer.data.files.cells import tidy_cells
from lminfer.data.files.layout import Layout
from lminfer.data.files.numbers import parse_numbers
from lminfer.data.files.rows import Row, is_value, is_word

TAIL_ROWS = 60
_TOTAL = (
    r"(?i)(?:(?:grand|overall|column|sub)[- ]?)?(?:totals?|sum|summe|gesamt|insgesamt|totale|totaal|suma|soma"
    r"|somme|summa|итого|всего|合计|合計|总计|합계)(?: général| general| geral| ?\(.*\))? ?:?"
)
_SUMMARY = (
    r"(?i)(?:mean|average|avg|median|mittelwert|moyenne|media|média|sd|se|sem|std|st\.? ?dev|std\.? ?dev"
    r"|standard deviation|variance|min|max|minimum|maximum|count|n|all|overall)\.? ?:?"
)
_NOTE = (
    r"(?i)(?:notes?|sources?|quelle|fuente|fonte|legend|key|generated|exported|printed|copyright)\b"
    r"|[*†©]|\(\d+ rows?|[^:]{1,40}: "
)


def split_footer(
    tail: Sequence[Row], layout: Layout, whole: Callable[[], Sequence[Row]] | None
) -> tuple[int | None, list[str]]:
    """The line at which a footer starts among the last rows, if one does, and the notes on it.

    `whole` gives all the rows, where there are few enough to check a total against them.
    """
    rows = [row for row in tail if layout.role(row) in ("data", "misfit")]
    footer: list[Row] = []
    totals: list[Row] = []
    while len(rows) > 1:
        row = rows.pop()
        if _is_summary(row, rows, layout, whole):
            totals.insert(0, row)
        elif not _is_note(row, rows, layout):
            break
        footer.insert(0, row)
    notes = [layout.place.left_out(totals, "totals")] if totals else []
    if remarks := [row for row in footer if row not in totals]:
        notes.append(layout.place.left_out(remarks, "notes"))
    kept = [row for row in tail if not footer or row.line < footer[0].line]
    if labelled := next((row for row in kept if re.fullmatch(_TOTAL, _label(row)[1])), None):
        notes.append(
            f"{layout.place.opening(labelled.line)} is read as data, though it may be a total: "
            f"{labelled.shown()}."
        )
    return footer[0].line if footer else None, notes


def _label(row: Row) -> tuple[int, str]:
    return next(((index, cell) for index, cell in enumerate(row.cells) if cell), (0, ""))


def _set_apart(row: Row, above: list[Row], layout: Layout) -> bool:
    """Whether a blank line lies between the row and the last one that is plainly data."""
    for other in reversed(above):
        if other.line + 1 + sum(cell.count("\n") for cell in other.cells) < row.line:
            return above[-1].line - above[0].line < 2 * len(above) - 2 or len(above) < 3  # not double-spaced
        if (
            layout.role(other) == "data"
            and layout.shape.values(other.cells)
            and not layout.shape.words(other.cells)
        ):
            return False
        row = other
    return False


def _is_summary(
    row: Row, above: list[Row], layout: Layout, whole: Callable[[], Sequence[Row]] | None
) -> bool:
    shape = layout.shape
    index, label = _label(row)
    peers = [other.cells for other in above if len(other.cells) == shape.width]
    if not peers or not any(map(is_value, row.cells)):
        return False
    # Columns that other rows fill and this one does not.
    gaps = [
        i
        for i, cell in enumerate(row.cells[: shape.width])
        if not cell and all(cells[i] for cells in peers[:9])
    ]
    total = re.fullmatch(_TOTAL, label)
    if not total and not re.fullmatch(_SUMMARY, label):
        unlabelled = bool(gaps) or (index in shape.valued and is_word(label))
        return unlabelled and whole is not None and _adds_up(row, whole(), layout, labelled=False)
    if index < shape.width and any(cells[index] == label for cells in peers):
        return False
    if index in shape.valued or _set_apart(row, above, layout) or any(i not in shape.valued for i in gaps):
        return True
    if len(row.cells) != shape.width or (whole is None and total):
        return bool(total)
    # A firm may be called Total, and a grade Average: the figures decide.
    if whole is not None and _adds_up(row, whole(), layout, labelled=True):
        return True
    previous = _label(above[-1])[1]
    follows = re.fullmatch(_TOTAL, previous) or re.fullmatch(_SUMMARY, previous)
    return bool(follows) and len(above) > 1 and _is_summary(above[-1], above[:-1], layout, whole)


def _adds_up(row: Row, rows: Sequence[Row], layout: Layout, *, labelled: bool) -> bool:
    """Whether the row's numbers are the sums of those above, or with a label, the means."""
    above = [
        other.cells
        for other in rows
        if other.line < row.line
        and layout.role(other) == "data"
        and not re.fullmatch(_TOTAL, _label(other)[1])
    ]
    agree = []
    for index in sorted(layout.shape.valued)[:50]:
        cells = pl.Series([cells[index] if index < len(cells) else "" for cells in (*above, row.cells)])
        values = parse_numbers(tidy_cells(cells), layout.decimal)
        claimed, parts = values[-1], values.head(-1).drop_nulls()
        if claimed and len(parts) >= (2 if labelled else 4):
            total = float(parts.sum())
            targets = (total, total / len(parts)) if labelled else (total,)
            agree.append(any(math.isclose(claimed, x, rel_tol=5e-3 if labelled else 1e-9) for x in targets))
            if not labelled and (parts == claimed).any():  # a mere 1 among zeros and ones
                agree[-1] = False
    if labelled:
        return bool(agree) and sum(agree) * 2 >= len(agree)
    return all(agree) and len(agree) >= 2


def _is_note(row: Row, above: list[Row], layout: Layout) -> bool:
    shape, filled = layout.shape, row.filled
    index, label = _label(row)
    misfit = layout.role(row) == "misfit"
    values = shape.values(row.cells)
    if not is_word(label) or (not misfit and values and (values > 1 or not shape.words(row.cells))):
        credit = shape.width == 2 and re.match(r"(?i)(?:notes?|sources?):", label)
        return bool(credit) and not any(re.match(_NOTE, _label(other)[1]) for other in above[:5])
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
