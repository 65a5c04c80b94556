"""Where a second table starts under the first."""

import re
from itertools import pairwise

from lminfer.readers.cells import EXACT
from lminfer.readers.finding.rows import Row, is_value, is_word

_MOST_TITLE_ROWS = 8
_YEAR = f"{EXACT}?(19|20)[0-9][0-9]"


def second_table(rows: list[Row]) -> int | None:
    """The index of its title, among rows that are not blank: after data and a gap, and before a header."""
    for start, (above, row) in enumerate(pairwise(rows), 1):
        if start < 3 or _is_like(row, above) or not _is_data(above):
            continue
        first = _run(rows[start - 1 :: -1])
        if first < 2 or not any(map(_is_header, rows[: start - first + 1])):
            continue
        for at in range(start + 1, min(start + _MOST_TITLE_ROWS, len(rows) - 1)):
            if (
                _is_header(rows[at])
                and len(rows[at].cells) == len(rows[at + 1].cells)
                and _is_data(rows[at + 1])
            ):
                # A short list of names and values is the description of the table under it.
                details = len(above.filled) == 2 and is_word(above.filled[0]) and first < _run(rows[at + 1 :])
                apart = rows[at].line - above.line > at - start + 1
                if apart and not details:
                    return start
            if _is_like(rows[at], above):
                break
    return None


def _is_data(row: Row) -> bool:
    return len(row.filled) > 1 and any(map(is_value, row.cells[:50]))


def _is_header(row: Row) -> bool:
    return len(row.filled) > 1 and all(is_word(cell) or re.fullmatch(_YEAR, cell) for cell in row.filled[:50])


def _is_like(row: Row, other: Row) -> bool:
    return len(row.cells) == len(other.cells) and _is_data(row)


def _run(rows: list[Row]) -> int:
    """How many rows of data of one width these start with."""
    return next((at for at, row in enumerate(rows) if not _is_like(row, rows[0])), len(rows))
