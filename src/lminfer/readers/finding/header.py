"""Which of the first rows names the columns."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from lminfer.readers.cells import EXACT, MISSING_VALUES
from lminfer.readers.dates import is_moment
from lminfer.readers.finding.rows import Row, is_value, is_word

_BASE_UNIT = (
    r"(?:[kmcdnµμuMG]?(?:m|g|s|[lL]|mol|Pa|W|Wh|J|Hz|V|A|N|M|bar|cal)[23²³]?|[°º] ?[CF]?|deg ?[CF]?"
    r"|[CFK%‰$€£¥℃#1-]|h|hrs?|min|secs?|d|ha|t|lbs?|oz|ft|in|mi|mph|mpg|hp|psi|rpm|bpm|pp[mb]|mmHg|yrs?|USD|EUR|GBP|pcs"
    r"|(?i:(?:year|month|week|day|hour|minute|second|meter|metre|gram|dollar|euro|unit|ton|tonne|degree)s?"
    r"|percent|inches|pounds))"
)
_UNIT = rf"\(.*\)|\[.*\]|\{{.*\}}|{_BASE_UNIT}(?:(?:[/·* ]| per ){_BASE_UNIT}(?:\^?-?[123])?)*"

_NOT_MEASURED = r"(?i)[<>≤≥~]=? ?(?:[.,]?\d.*|lo[dq])|n\.?d\.?|bdl|bl[dq]|lo[dq]|trace"
_STOCK_NAME = r"C\d+(?:-[TD])?|V\d+|Column ?\d+"


@dataclass(frozen=True)
class Shape:
    """What the bulk of the rows look like."""

    width: int
    filled: int
    valued: frozenset[int]  # columns that hold mostly numbers or dates

    @classmethod
    def of(cls, rows: list[Row]) -> "Shape":
        lengths = Counter(len(row.cells) for row in rows)
        if len(lengths) > 1:
            # Titles and notes may outnumber the rows of a short table, but they hold no numbers.
            numeric = Counter(len(row.cells) for row in rows if any(map(is_value, row.cells[:20])))
            lengths = Counter(
                {width: count + 2 * numeric[width] * (width > 1) for width, count in lengths.items()}
            )
            if not numeric[1] and numeric:
                del lengths[1]
        width = lengths.most_common(1)[0][0]
        fitting = [row.cells for row in rows if len(row.cells) == width]
        sample = fitting[len(fitting) > 1 :]
        sample = sample[:: 1 + len(sample) // max(3, min(25, 100_000 // width))]
        valued = [
            index
            for index, cells in enumerate(zip(*sample, strict=True))
            if (values := sum(map(is_value, cells)))
            and (values * 2 > len(cells) or values >= sum(map(is_word, cells)))
        ]
        filled = sorted(width - cells.count("") for cells in sample)
        return cls(width, filled[len(filled) // 2], frozenset(valued))

    @cached_property
    def judged(self) -> list[int]:
        """The valued columns by which a row is judged."""
        return sorted(self.valued)[:200]

    def values(self, cells: list[str]) -> int:
        return sum(is_value(cells[index]) for index in self.judged if index < len(cells))

    def words(self, cells: list[str]) -> int:
        return sum(is_word(cells[index]) for index in self.judged if index < len(cells))


def find_header(rows: list[Row], shape: Shape, *, aligned: bool) -> int | None:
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
        unusual = fits and not exact and (_heads_words(row, shape, below) or _steps_evenly(row, shape, below))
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


def _is_annotation(row: Row, shape: Shape) -> bool:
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


def after_prose(rows: list[Row], shape: Shape) -> int:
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


def _after_details(rows: list[Row], shape: Shape) -> int:
    """Where the table starts, if lines such as "Runs,12" and then a blank line stand above it."""
    for index, (above, row) in enumerate(pairwise(rows[:20]), 1):
        if len(above.filled) > 2 or not is_word(above.cells[0]) or above.cells == row.cells:
            break
        if above.next_line < row.line and len(rows) > 2 * index and len(row.cells) == shape.width:
            details = index > 1 or (shape.values(above.cells) > 0 and all(map(is_word, row.cells)))
            fresh = details and all(other.cells != row.cells for other in rows[:index])
            names = shape.words(row.cells) and not shape.values(row.cells) and not _recurs(row, shape, rows)
            return index if fresh and names else 0
    return 0


def describes_columns(row: Row, shape: Shape, below: list[Row]) -> bool:
    """Whether a row under the header gives units or descriptions, and no data."""
    if len(row.cells) > shape.width and any(row.cells[shape.width :]):
        return False
    asks = any(cell.endswith("?") or cell.count(" ") > 2 for cell in row.cells) and all(
        map(is_word, row.cells)
    )
    described = shape.words(row.cells) + asks >= 2 and not shape.values(row.cells)
    if _holds_units(row, shape, below):
        return True
    return described and not _recurs(row, shape, below) and not _is_unmeasured(row)


def _is_unmeasured(row: Row) -> bool:
    """Whether the row has results such as "<0.1", which are data though they are no numbers."""
    return any(re.fullmatch(_NOT_MEASURED, cell) for cell in row.cells)


def _holds_units(row: Row, shape: Shape, below: list[Row]) -> bool:
    over_values = [row.cells[index] for index in shape.judged if index < len(row.cells) and row.cells[index]]
    return (
        (any(map(is_word, over_values)) or (bool(over_values) and set(row.filled) == {"-"}))
        and all(cell.lower() in MISSING_VALUES or is_unit(cell) for cell in over_values)
        and not _recurs(row, shape, below)
    )


def _recurs(row: Row, shape: Shape, below: list[Row]) -> bool:
    """Whether one of the row's labels comes again in a row of data."""
    labels = [
        (index, cell) for index, cell in enumerate(row.cells) if index not in shape.valued and is_word(cell)
    ]
    return any(
        other.cells[index : index + 1] == [cell] and other.cells != row.cells
        for other in below
        for index, cell in labels
    )


def _names_columns(row: Row, shape: Shape, below: list[Row]) -> bool:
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
    return _numbers_are_names(row, shape, below) or (words > values and not _recurs(row, shape, below))


def _heads_words(row: Row, shape: Shape, below: list[Row]) -> bool:
    """Whether the row names columns of words, beside row numbers that have no name."""
    if shape.valued != {0} or row.cells[0] or len(row.filled) != shape.width - 1:
        return False
    numbers = {other.cells[0] for other in below if other.cells[0].removeprefix(EXACT).isdigit()}
    return len(numbers) == len(below) and not _recurs(row, shape, below)


def _steps_evenly(row: Row, shape: Shape, below: list[Row]) -> bool:
    """Whether the row is like "Oven,150,175,200": a label of its own, then steps that no other row has."""

    def has_steps(cells: list[str]) -> bool:
        numbers = [cells[index].removeprefix(EXACT) for index in shape.judged if index < len(cells)]
        if numbers == ["1", "2"]:  # too few to count, but for their size
            under = (
                other.cells[index] for other in below for index in shape.judged if index < len(other.cells)
            )
            return all(len(cell.removeprefix(EXACT)) > 1 for cell in under)
        if len(numbers) < 3 or not all(re.fullmatch("[0-9]{1,9}", number) for number in numbers):
            return False
        steps = {int(right) - int(left) for left, right in pairwise(numbers)}
        return len(steps) == 1 and steps != {0}

    if not is_word(row.cells[0]) or len(below) < 2 or _recurs(row, shape, below):
        return False
    return has_steps(row.cells) and sum(has_steps(other.cells) for other in below) * 4 < len(below)


def _heads_a_grid(row: Row, below: list[Row]) -> bool:
    """Whether the row is an empty corner and then numbers in order, over rows that all have labels."""
    corner, *cells = (cell.removeprefix(EXACT) for cell in row.cells)
    if corner or len(cells) < 3 or not all(re.fullmatch(r"-?\d+(?:[.,]\d+)?", cell) for cell in cells):
        return False
    numbers = [float(cell.replace(",", ".")) for cell in cells]
    return sorted(set(numbers)) in (numbers, numbers[::-1]) and all(other.cells[0] for other in below)


def _marks_names(row: Row, shape: Shape) -> bool:
    return all(row.cells[index] in ("Na", "missing", "Missing", "nat", "Nat") for index in shape.valued)


def _numbers_are_names(row: Row, shape: Shape, below: list[Row]) -> bool:
    """Whether the row's values are dates, years or a count from 0 or 1, over values of another kind."""
    cells = {i: row.cells[i].removeprefix(EXACT) for i in shape.judged if is_value(row.cells[i])}
    under = [other.cells[i].removeprefix(EXACT) for other in below for i in cells if i < len(other.cells)]
    if not under:
        return False
    if all(map(is_moment, cells.values())):
        return any(map(is_value, under)) and not any(map(is_moment, under))
    if _heads_a_grid(row, below):
        return True
    if not all(re.fullmatch("[0-9]{1,4}[A-Za-z]*", cell) for cell in cells.values()):
        return False
    if not any(cell.isdigit() for cell in cells.values()):  # such as 2nd or 24h
        return not any(cell[-1:].isalpha() for cell in under if is_value(cell))
    numbers = [int(cell) for cell in cells.values() if cell.isdigit()]
    if sorted(set(numbers)) not in (numbers, numbers[::-1]):
        return False
    if all(1800 <= number <= 2100 for number in numbers):
        years = sum(bool(re.fullmatch("(1[89]|2[01])[0-9]{2}", cell)) for cell in under)
        return not years and (len(numbers) > 1 or shape.words(row.cells) > 0)
    if shape.words(row.cells) and len(numbers) > 1:
        return True
    if len(numbers) > 2 and is_word(row.cells[0]) and not any(cell.isdigit() for cell in under):
        return not _recurs(row, shape, below)
    counting = len(numbers) > 1 and numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
    indexed = not row.cells[0] and 0 in shape.valued
    return counting and (indexed or (len(numbers) > 2 and not any(cell.isdigit() for cell in under)))


def _outranks(upper: Row, lower: Row, shape: Shape, below: list[Row], *, aligned: bool) -> bool:
    """Of two rows of words, whether the upper one holds the names."""
    if _recurs(lower, shape, below) and all(upper.cells[1 : shape.width]):
        return True
    if len(upper.filled) < len(lower.filled):
        return False
    if upper.cells == lower.cells or _holds_units(lower, shape, below) or _recurs(lower, shape, below):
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
