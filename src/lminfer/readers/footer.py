"""Totals and notes under a table."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

import polars as pl

from lminfer.errors import Error
from lminfer.readers.cells import tidy_cells
from lminfer.readers.layout import Layout
from lminfer.readers.numbers import parse_numbers
from lminfer.readers.rows import Row, is_value, is_word

TAIL_ROWS = 60
_CHECKED_COLUMNS = 50
_TOTAL = (
    r"(?i)(?:.{1,30} (?:sub)?total|(?:grand|sub)?-?(?:totals?|sum|summe|gesamt|insgesamt|totale|totaal"
    r"|suma|soma|somme|summa|итого|всего|合计|合計|总计|합계)(?: .{1,30})?) ?:?"
)
_MEAN = "mean|average|avg|mittelwert|moyenne"
# What each label claims. Most could as well name a person, a state or a treatment.
_STATISTICS: dict[str, Callable[[pl.Series], Sequence[Any]]] = {
    f"{_MEAN}|media|média": lambda parts: [parts.mean()],
    "all|overall": lambda parts: [parts.sum(), parts.mean()],
    "median": lambda parts: [parts.median()],
    r"sd|std|st\.? ?dev|std\.? ?dev|standard deviation": lambda parts: [parts.std(), parts.std(0)],
    "se|sem": lambda parts: [(parts / len(parts) ** 0.5).std()],
    "variance": lambda parts: [parts.var(), parts.var(0)],
    "min|minimum": lambda parts: [parts.min()],
    "max|maximum": lambda parts: [parts.max()],
    "count|n": lambda parts: [len(parts)],
}
_SUMMARY = rf"(?i)({'|'.join(_STATISTICS)})\.? ?:?"
_NOTE = (
    r"(?i)(?:notes?|sources?|quelle|fuente|fonte|legend|key|generated|exported|printed|copyright)\b"
    r"|[*†©]|\(\d+ rows? |[^:]{1,40}: "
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
        *above, row = rows
        if _is_summary(row, above, layout, whole):
            totals.insert(0, row)
        elif not _is_note(row, above, layout):
            break
        footer.insert(0, rows.pop())
    apart = _last_group(rows, layout)
    if apart and _is_summary(apart[0], rows[: -len(apart)], layout, whole):  # and other statistics under it
        rows, footer, totals, apart = rows[: -len(apart)], apart + footer, apart + totals, []
    notes = [layout.place.left_out(totals, "totals")] if totals else []
    if remarks := [row for row in footer if row not in totals]:
        notes.append(layout.place.left_out(remarks, "notes"))
    doubtful = [row for row in rows[:-1] if re.fullmatch(_TOTAL, _label(row)[1])]
    doubtful += [row for row in rows[-1:] if _looks_like_summary(row, rows[:-1])]
    if doubtful:
        notes.append(layout.place.remark(doubtful[0], "is read as data, though it may be a total"))
    elif apart:
        notes.append(layout.place.remark(apart[0], "is read as data, though it stands apart from the table"))
    return footer[0].line if footer else None, notes


def _last_group(rows: list[Row], layout: Layout) -> list[Row]:
    """The few rows under the only blank line, unless they have labels of the table's own."""
    starts = [i for i in range(1, len(rows)) if rows[i - 1].next_line < rows[i].line]
    if len(starts) != 1 or len(rows) - starts[0] > min(starts[0], 8) or layout.shape.width == 1:
        return []
    above, group = rows[: starts[0]], rows[starts[0] :]
    return [] if any(is_word(_label(row)[1]) and not _is_new(row, above) for row in group) else group


def _label(row: Row) -> tuple[int, str]:
    return next(((index, cell) for index, cell in enumerate(row.cells) if cell), (0, ""))


def _set_apart(row: Row, above: list[Row], layout: Layout) -> bool:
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


def _looks_like_summary(row: Row, above: list[Row]) -> bool:
    label = _label(row)[1]
    return bool(re.fullmatch(_TOTAL, label) or re.fullmatch(_SUMMARY, label)) and _is_new(row, above)


def _is_summary(
    row: Row, above: list[Row], layout: Layout, whole: Callable[[], Sequence[Row]] | None
) -> bool:
    shape = layout.shape
    index, label = _label(row)
    peers = [other.cells for other in above if len(other.cells) == shape.width]
    if not peers or not any(map(is_value, row.cells)):
        return False
    # Columns that other rows fill and this one does not.
    gaps = [i for i, cell in enumerate(row.cells[: shape.width]) if not cell and all(p[i] for p in peers[:9])]
    odd = bool(gaps) or (index in shape.valued and is_word(label))
    if not _looks_like_summary(row, above):
        if whole is None:
            return False
        if not is_word(label) and _set_apart(row, above, layout):
            return _adds_up(row, whole(), layout, "apart")
        columns = _CHECKED_COLUMNS if _is_new(row, above) else int(not is_word(label))
        suspect = odd or _tops_a_column(row, peers, layout, columns)
        return suspect and _adds_up(row, whole(), layout, "none")
    total = bool(re.fullmatch(_TOTAL, label))
    apart = _set_apart(row, above, layout) or any(i not in shape.valued for i in gaps)
    plain = re.fullmatch(f"(?i)(?:{_MEAN}):?", label) or (total and label.count(" ") < 2)
    if index in shape.valued or (apart and (plain or whole is None)):
        return True
    if len(row.cells) != shape.width:
        return total
    # A firm may be called Total, and a grade Average: the figures decide.
    if total and _tops_a_column(row, peers, layout) and (whole is None or apart or " " not in label):
        if whole is None or apart or _adds_up(row, whole(), layout, "total"):
            return True
        raise Error(
            layout.place.remark(row, "looks like totals, but none of its figures is a column's sum")
            + " Delete that line if it is no data, or else give it another label."
        )
    if whole is not None and _adds_up(row, whole(), layout, "label"):
        return True
    follows = len(above) > 1 and _looks_like_summary(above[-1], above[:-1])
    return follows and _is_summary(above[-1], above[:-1], layout, whole)


def _column(rows: Sequence[list[str]], index: int, layout: Layout) -> pl.Series:
    cells = pl.Series([cells[index] if index < len(cells) else "" for cells in rows], dtype=pl.String)
    plain = cells.cast(pl.Float64, strict=False)
    if layout.decimal != "," and not plain.has_nulls():
        return plain
    return parse_numbers(tidy_cells(cells), layout.decimal)


def _tops_a_column(row: Row, peers: list[list[str]], layout: Layout, columns: int = _CHECKED_COLUMNS) -> bool:
    """Whether one of the row's first numbers is clearly larger than all those above it."""
    for index in sorted(layout.shape.valued)[:columns]:
        *others, last = (abs(value or 0) for value in _column([*peers, row.cells], index, layout).to_list())
        if last > 1.5 * max(others):
            return True
    return False


def _claims(label: str, parts: pl.Series) -> Sequence[float]:
    """The figures that a row with this label may give for a column."""
    name = found[1] if (found := re.fullmatch(_SUMMARY, label)) else "all"
    return next(work for names, work in _STATISTICS.items() if re.fullmatch(names, name, re.I))(parts)


def _adds_up(
    row: Row, rows: Sequence[Row], layout: Layout, sign: Literal["total", "label", "apart", "none"]
) -> bool:
    """Whether the row's numbers sum up those above. With no other sign of that, only exact sums will do."""
    labelled = sign in ("total", "label")
    above = [other for other in rows if other.line < row.line and layout.role(other) == "data"]
    while len(above) > 1 and _looks_like_summary(above[-1], above[:-1]):
        above.pop()
    agree, sums = [], 0
    for index in sorted(layout.shape.valued)[:_CHECKED_COLUMNS]:
        values = _column([other.cells for other in (*above, row)], index, layout)
        claimed, parts = values[-1], values.head(-1).drop_nulls()
        if not claimed or len(parts) < (2 if labelled else 4):
            continue
        total = float(parts.sum())
        if sign != "none":
            decimals = re.search("[.,]([0-9]+)", row.cells[index])
            rounding = 0.51 * 0.1 ** len(decimals[1]) if decimals else 0.51 * labelled
            targets = _claims(_label(row)[1], parts)
            slack = 5e-3 if labelled else 1e-12
            hits = [x for x in targets if math.isclose(claimed, x, rel_tol=slack, abs_tol=rounding)]
            # With no label, a value that the column already has is more likely one more measurement.
            agree.append(bool(hits) and (labelled or not (parts == claimed).any()))
            sums += total in hits
        else:  # a mere 1 among zeros and a one proves nothing
            agree.append(math.isclose(claimed, total) and not (parts == claimed).any())
            sums += agree[-1]
    if sign == "total":
        return sums > 0 or not agree
    if labelled:  # a row of data is often near the mean, but hardly ever the sum
        return bool(agree) and (sums * 2 >= len(agree) or sum(agree) * 2 > len(agree))
    # Chance can make one small sum come out right, but not two, nor one of many rows.
    return bool(agree) and all(agree) and (len(agree) > 1 or (sums > 0 and len(above) >= 10))


def _is_note(row: Row, above: list[Row], layout: Layout) -> bool:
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
