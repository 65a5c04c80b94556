"""Headers whose names are numbers or dates, as in "Oven,150,175,200"."""

import re
from itertools import pairwise

from lminfer.errors import Error
from lminfer.readers.cells import EXACT
from lminfer.readers.dates import is_moment
from lminfer.readers.finding.rows import Place, Row, is_value, is_word
from lminfer.readers.finding.shape import RowShape
from lminfer.text.catalogue import finding


def steps_evenly(row: Row, shape: RowShape, below: list[Row]) -> bool:
    """Whether the row has a label of its own, and then even steps that few other rows have."""
    if not is_word(row.cells[0]) or len(below) < 2 or not _has_steps(row, shape):
        return False
    if shape.recurs(row, below) or sum(_has_steps(other, shape) for other in below) * 4 >= len(below):
        return False
    if _numbers(row, shape) == ["1", "2"]:  # too few to count, but for their size
        return all(len(cell) > 1 for other in below for cell in _numbers(other, shape))
    return not _is_like_data(row, shape, below)


def check_steps(header: Row, shape: RowShape, below: list[Row], place: Place) -> None:
    """Refuse a first row such as "Anna,1,2,3" if neither its label nor its figures set it apart."""
    labels = [other.cells[0] for other in below]
    if not steps_evenly(header, shape, below) or _stands_apart(header, shape, below):
        return
    if all(map(is_word, labels)) and _pattern(header.cells[0]) in map(_pattern, labels):
        raise Error(finding.header_or_data(place.line(header)))


def _numbers(row: Row, shape: RowShape) -> list[str]:
    return [row.cells[at].removeprefix(EXACT) for at in shape.judged if at < len(row.cells)]


def _has_steps(row: Row, shape: RowShape) -> bool:
    numbers = _numbers(row, shape)
    if len(numbers) < 3 or not all(re.fullmatch("[0-9]{1,9}", number) for number in numbers):
        return numbers == ["1", "2"]
    steps = {int(right) - int(left) for left, right in pairwise(numbers)}
    return len(steps) == 1 and steps != {0}


def _pattern(label: str) -> str:
    """The same for a and b, for S9 and S10, and for Anna and Ben."""
    return re.sub("[0-9]+", "0", re.sub("[A-Z]", "A", re.sub("[a-z]", "a", re.sub("[a-z]{2,}", "…", label))))


def _stands_apart(row: Row, shape: RowShape, below: list[Row]) -> bool:
    """Whether the figures below are of another kind than the row's whole numbers: fractions, or far off."""
    under = [cell for other in below for cell in _numbers(other, shape) if is_value(cell)]
    figures = [int(cell) for cell in under if re.fullmatch("-?[0-9]{1,18}", cell)]
    if not under or 2 * len(figures) < len(under):
        return True
    least, most, steps = min(figures), max(figures), list(map(int, _numbers(row, shape)))
    far_off = sum(max(least - step, step - most) > most - least for step in steps)
    return 2 * far_off > len(steps)


def _is_like_data(row: Row, shape: RowShape, below: list[Row]) -> bool:
    """Whether the row's label is a code like those below, such as a or S1, and comes first or fits in."""
    label, following = row.cells[0], below[0].cells[0]
    code = _pattern(label)
    if code in ("…", "A…") or any(_pattern(other.cells[0]) != code for other in below):
        return False
    whole = all(re.fullmatch("[0-9]{1,9}", number) for number in _numbers(row, shape))
    return label < following or (whole and not _stands_apart(row, shape, below))


def _heads_a_grid(row: Row, below: list[Row]) -> bool:
    """Whether the row is an empty corner and then numbers in order, over rows that all have labels."""
    corner, *cells = (cell.removeprefix(EXACT) for cell in row.cells)
    if corner or len(cells) < 3 or not all(re.fullmatch(r"-?\d+(?:[.,]\d+)?", cell) for cell in cells):
        return False
    numbers = [float(cell.replace(",", ".")) for cell in cells]
    return sorted(set(numbers)) in (numbers, numbers[::-1]) and all(other.cells[0] for other in below)


def numbers_are_names(row: Row, shape: RowShape, below: list[Row]) -> bool:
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
    if is_word(row.cells[0]) and _is_like_data(row, shape, below):
        return False
    if len(numbers) > 2 and is_word(row.cells[0]) and not any(cell.isdigit() for cell in under):
        return not shape.recurs(row, below)
    counting = len(numbers) > 1 and numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
    indexed = not row.cells[0] and 0 in shape.valued
    return counting and (indexed or (len(numbers) > 2 and not any(cell.isdigit() for cell in under)))
