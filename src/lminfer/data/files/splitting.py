"""Lines of text into rows of cells, and the separator that does it best."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from lminfer.data.files.cells import BLANKS
from lminfer.data.files.rows import Row, is_value

SPACES = " "  # any run of spaces and tabs
WIDE_SPACES = "  "  # a run of two or more, so that a cell may hold single spaces
NO_SEPARATOR = "\n"
_GAPS = {SPACES: r"[ \t]+", WIDE_SPACES: r"[ \t]{2,}|\t"}


def split_rows(text: str, separator: str, first_line: int = 1) -> Iterator[Row]:
    """The rows of some whole lines, blank ones included, with trimmed cells."""
    aligned = separator in _GAPS
    gap = _GAPS.get(separator, re.escape(separator))
    if aligned:
        cell = rf'[ \t]*+(?:"((?:[^"\\]++|\\"(?![ \t\n])|\\|"")*+)"|((?:(?!{gap})[^\n])*+))([ \t]*+\n|{gap})'
    else:
        cell = rf'(?: *+"((?:[^"]++|"")*+)" *+|([^{gap}\n]*+))(\n|{gap})'
    start, line = 0, first_line
    cells: list[str]
    while start < len(text):
        end = text.index("\n", start) + 1
        row = text[start : end - 1]
        if '"' not in row:
            cells = re.split(gap, row.strip(BLANKS)) if aligned else row.split(separator)
            yield Row(line, [cell.strip(BLANKS) for cell in cells])
            start, line = end, line + 1
            continue
        cells = []
        end, unclosed, pattern = start, False, re.compile(cell)
        while match := pattern.match(text, end):
            inside, bare, ending = match.groups()
            if bare is None:
                cells.append(inside.replace('""', '"').strip(BLANKS))
            else:
                cells.append(bare.strip(BLANKS))
                unclosed |= cells[-1].startswith('"') and bare.count('"') == 1
            end = match.end()
            if ending.endswith("\n"):
                break
        breaks = text.count("\n", start, end - 1)
        yield Row(line, cells, unclosed, breaks)
        start, line = end, line + breaks + 1


def find_separator(text: str) -> str:
    """The separator under which the text looks most like a table. Earlier ones win ties."""
    candidates = [mark for mark in ("\t", ";", "|", ",") if mark in text]
    if " " in text or "\t" in text:
        candidates += [SPACES, WIDE_SPACES]
    best, best_score = NO_SEPARATOR, (False, False, 0.0)
    for separator in (*candidates, NO_SEPARATOR):
        if best_score[1] and separator in (SPACES, NO_SEPARATOR):
            break
        score = _score(text, separator)
        if score > best_score:
            best, best_score = separator, score
    return best


def _score(text: str, separator: str) -> tuple[bool, bool, float]:
    """Whether names stand over values, whether a real separator shows that, and how regular the rows are."""
    rows = [row.cells for row in islice(split_rows(text, separator), 150) if any(row.cells)]
    rows = [cells for cells in rows if not cells[0].startswith("#")] or rows
    if not rows:
        return False, False, 0.0
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width == 1 and separator != NO_SEPARATOR:
        # A long title may outnumber the rows of a short table.
        width, count = (Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1) or [(1, 0)])[0]
        if count < 3 or len(rows[-1]) != width:
            return False, False, 0.0
    fitting = [cells[:50] for cells in rows if len(cells) == width]
    shares = [
        sum(map(is_value, cells)) / max(1, sum(map(bool, cells))) for cells in fitting[:1] + fitting[1:][-9:]
    ]
    values = sum(shares[1:]) / (len(shares) - 1) if len(shares) > 1 else shares[0]
    headed = shares[0] < values / 2
    regular = count / len(rows)
    if separator == NO_SEPARATOR:
        if re.search("[,;|\t].*[,;|\t]", rows[0][0]):
            return False, False, 0.0
        headed, regular = headed and values > 0.5, 0.6
    elif separator in _GAPS:
        regular -= 0.05 if values else 0.45
    return headed, headed and separator not in (*_GAPS, NO_SEPARATOR), round(regular + values, 2)
