"""Which of the first rows names the columns."""

import re
from itertools import pairwise

from lminfer.readers.cells import EXACT, MISSING_VALUES
from lminfer.readers.finding.numbered_header import numbers_are_names, steps_evenly
from lminfer.readers.finding.rows import Row, is_value, is_word
from lminfer.readers.finding.shape import RowShape

_BASE_UNIT = (
    r"(?:[kmcdnµμuMG]?(?:m|g|s|[lL]|mol|Pa|W|Wh|J|Hz|V|A|N|M|bar|cal)[23²³]?|[°º] ?[CF]?|deg ?[CF]?"
    r"|[CFK%‰$€£¥℃#1-]|h|hrs?|min|secs?|d|ha|t|lbs?|oz|ft|in|mi|mph|mpg|hp|psi|rpm|bpm|pp[mb]|mmHg|yrs?|USD|EUR|GBP|pcs"
    r"|(?i:(?:year|month|week|day|hour|minute|second|meter|metre|gram|dollar|euro|unit|ton|tonne|degree)s?"
    r"|percent|inches|pounds))"
)
_UNIT = rf"\(.*\)|\[.*\]|\{{.*\}}|{_BASE_UNIT}(?:(?:[/·* ]| per ){_BASE_UNIT}(?:\^?-?[123])?)*"

_NOT_MEASURED = r"(?i)[<>≤≥~]=? ?(?:[.,]?\d.*|lo[dq])|n\.?d\.?|bdl|bl[dq]|lo[dq]|trace"
_STOCK_NAME = r"C\d+(?:-[TD])?|V\d+|Column ?\d+"


def find_header(rows: list[Row], shape: RowShape, *, aligned: bool) -> int | None:
    """The index of the header among rows that are neither blank nor comments, if there is one."""
    if (annotated := through_import_ids(rows)) > 1:
        return max(annotated - 3, 0)
    start = _after_details(rows, shape)
    exact: list[int] = []
    short: list[int] = []
    for index, row in enumerate(rows[start:], start):
        length = len(row.cells)
        fits = length == shape.width or (length > shape.width and not any(row.cells[shape.width :]))
        below = rows[index + 1 : index + 30]
        unusual = fits and not exact and (_heads_words(row, shape, below) or steps_evenly(row, shape, below))
        if unusual or (fits and _names_columns(row, shape, below)):
            exact.append(index)
            if not shape.valued:
                break
        elif length == shape.width - 1 and len(row.filled) == length and not all(map(is_value, row.cells)):
            if length == 1 and shape.valued and not _names_one_column(row, below):
                continue
            short.append(index)
            if not shape.valued and length > 1:
                break
        elif (
            fits
            and len(row.filled) >= shape.filled
            and shape.values(row.cells)
            and not shape.words(row.cells)
        ):
            break
    if not exact:
        return short[-1] if short and not _ends_description(rows, short[-1]) else None
    fullest = max(len(rows[index].filled) for index in exact)
    exact = [index for index in exact if len(rows[index].filled) >= min(fullest, shape.filled - 1)]
    header = exact.pop()
    while exact and rows[exact[-1]].next_line == rows[header].line:
        above = exact.pop()
        if not _outranks(rows[above], rows[header], shape, rows[header + 1 :], aligned=aligned):
            break
        header = above
    prose = rows[header + 1 :][: after_prose(rows[header + 1 :], shape)]
    if aligned and (prose[3:] or not all(_is_annotation(row, shape) for row in prose)):
        return None
    # Row names make the header one short, and a title may happen to be as long as the rows.
    return short[-1] if short and short[-1] == header + 1 and aligned and shape.width > 2 else header


def through_import_ids(rows: list[Row]) -> int:
    """The count of the first rows that end with a survey's row of `{"ImportId": ...}`, or 0."""
    for count, row in enumerate(rows[:3], 1):
        if len(row.cells) > 1 and all(cell.startswith("{") and "ImportId" in cell for cell in row.cells):
            return count
    return 0


def _ends_description(rows: list[Row], index: int) -> bool:
    """Whether a line that is one cell short closes a description, and is no header over row names."""
    first = [row.cells[0] for row in rows[index + 1 : index + 3]]
    return index > 2 and any(map(is_value, first)) and first not in (["0", "1"], ["1", "2"])


def _is_annotation(row: Row, shape: RowShape) -> bool:
    """Whether a row under the header may be its units, or the true header over row names."""
    return len(row.cells) == shape.width - 1 > 1 or all(map(is_unit, row.filled))


def is_unit(cell: str) -> bool:
    return re.fullmatch(_UNIT, cell) is not None


def _names_one_column(row: Row, below: list[Row]) -> bool:
    """Whether a lone cell is a name over R's row names and one column, and not a title."""
    if not below or len(below[0].cells) != 2:
        return False
    first = below[0].cells[0]
    return first in ("0", "1") or not is_value(first) or (" " not in row.cells[0] and not first.isdigit())


def after_prose(rows: list[Row], shape: RowShape) -> int:
    """The index after the last line of running text above the first row that is plainly data."""
    start = 0
    for index, row in enumerate(rows[:300], 1):
        words, values = shape.words(row.cells), shape.values(row.cells)
        if len(row.cells) == shape.width:
            if values and not words:
                return start
        elif words > values or not values or (words and is_word(row.cells[-1])):
            start = index
    return 0


def _after_details(rows: list[Row], shape: RowShape) -> int:
    """Where the table starts, if lines such as "Runs,12" and then a blank line stand above it."""
    for index, (above, row) in enumerate(pairwise(rows[:20]), 1):
        if len(above.filled) > 2 or not is_word(above.cells[0]) or above.cells == row.cells:
            break
        if above.next_line < row.line and len(rows) > 2 * index and len(row.cells) == shape.width:
            details = index > 1 or (shape.values(above.cells) > 0 and all(map(is_word, row.cells)))
            fresh = details and all(other.cells != row.cells for other in rows[:index])
            names = shape.words(row.cells) and not shape.values(row.cells) and not shape.recurs(row, rows)
            return index if fresh and names else 0
    return 0


def describes_columns(row: Row, shape: RowShape, below: list[Row]) -> bool:
    """Whether a row under the header gives units or descriptions, and no data."""
    if len(row.cells) > shape.width and any(row.cells[shape.width :]):
        return False
    asks = any(cell.endswith("?") or cell.count(" ") > 2 for cell in row.cells) and all(
        map(is_word, row.cells)
    )
    described = shape.words(row.cells) + asks >= 2 and not shape.values(row.cells)
    if _holds_units(row, shape, below):
        return True
    return described and not shape.recurs(row, below) and not _is_unmeasured(row)


def _is_unmeasured(row: Row) -> bool:
    """Whether the row has results such as "<0.1", which are data though they are no numbers."""
    return any(re.fullmatch(_NOT_MEASURED, cell) for cell in row.cells)


def _holds_units(row: Row, shape: RowShape, below: list[Row]) -> bool:
    over_values = [row.cells[index] for index in shape.judged if index < len(row.cells) and row.cells[index]]
    return (
        (any(map(is_word, over_values)) or (bool(over_values) and set(row.filled) == {"-"}))
        and all(cell.lower() in MISSING_VALUES or is_unit(cell) for cell in over_values)
        and not shape.recurs(row, below)
    )


def _names_columns(row: Row, shape: RowShape, below: list[Row]) -> bool:
    filled = len(row.filled)
    if filled * 2 <= shape.filled and not (filled == 1 and shape.filled == 2 and not row.cells[0]):
        return False
    if not shape.valued:
        return True
    words, values = shape.words(row.cells), shape.values(row.cells)
    if not values:
        # A name such as "missing" is a marker too.
        return words > 0 or (
            filled >= shape.filled > 1 and any(map(is_word, row.cells)) and _marks_names(row, shape)
        )
    return numbers_are_names(row, shape, below) or (words > values and not shape.recurs(row, below))


def _heads_words(row: Row, shape: RowShape, below: list[Row]) -> bool:
    """Whether the row names columns of words, beside row numbers that have no name."""
    if shape.valued != {0} or row.cells[0] or len(row.filled) != shape.width - 1:
        return False
    numbers = {other.cells[0] for other in below if other.cells[0].removeprefix(EXACT).isdigit()}
    return len(numbers) == len(below) and not shape.recurs(row, below)


def _marks_names(row: Row, shape: RowShape) -> bool:
    return all(row.cells[index] in ("Na", "missing", "Missing", "nat", "Nat") for index in shape.valued)


def _outranks(upper: Row, lower: Row, shape: RowShape, below: list[Row], *, aligned: bool) -> bool:
    """Of two rows of words, whether the upper one holds the names."""
    if shape.recurs(lower, below) and all(upper.cells[1 : shape.width]):
        return True
    if len(upper.filled) < len(lower.filled):
        return False
    if upper.cells == lower.cells or _holds_units(lower, shape, below) or shape.recurs(lower, below):
        return True
    if _is_unmeasured(lower):
        return True
    if all(re.fullmatch(_STOCK_NAME, cell) for cell in upper.filled):
        return len(upper.filled) > len(lower.filled) or shape.values(lower.cells) > 0
    repeats = [len(row.filled) - len(set(row.filled)) for row in (upper, lower)]
    if repeats[0] != repeats[1]:
        return repeats[0] < repeats[1]
    if len(upper.filled) > len(lower.filled) or shape.values(lower.cells) > shape.values(upper.cells):
        return True
    prose = [len(re.findall(r"[ :,?]", "".join(row.cells))) for row in (upper, lower)]
    return prose[0] < prose[1] or (prose[0] == prose[1] and not aligned)
