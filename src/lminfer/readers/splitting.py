"""Lines of text into rows of cells, and the separator that does it best."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, pairwise, takewhile
from typing import NamedTuple

from lminfer.readers.cells import BLANKS
from lminfer.readers.finding.rows import Row, is_value

SPACES = " "  # any run of spaces and tabs
WIDE_SPACES = "  "  # a run of two or more, so that a cell may hold single spaces
NO_SEPARATOR = "\n"
_GAPS = {SPACES: r"[ \t]+", WIDE_SPACES: r"[ \t]{2,}|\t"}


class _Score(NamedTuple):
    headed: bool = False  # names stand over values
    proven: bool = False  # and a real separator shows that
    merit: float = 0.0  # regular rows, and cells that are values
    regular: float = 0.0  # the share of rows that have the usual width


def split_rows(text: str, separator: str, first_line: int = 1, cuts: Sequence[int] = ()) -> Iterator[Row]:
    """The rows of some whole lines, blank ones included, with trimmed cells. For `cuts`, see `find_cuts`."""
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
            if cuts and (len(cuts) + 1 - len(cells) not in (0, 1) or any(map(is_value, cells))):
                cells = _cut(row, cuts) or cells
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
    best, best_score = NO_SEPARATOR, _Score()
    for separator in (*candidates, NO_SEPARATOR):
        # Tabs that were typed to line columns up come in runs of any length.
        ragged = best == "\t" and best_score.regular < 1
        if best_score.proven and separator in (SPACES, NO_SEPARATOR) and not ragged:
            break
        score = _score(text, separator)
        if ragged and separator in _GAPS and score.headed and score.regular > best_score.regular:
            best, best_score = separator, score._replace(proven=True)
        elif score[:3] > best_score[:3]:
            best, best_score = separator, score
    return best


def find_cuts(text: str) -> tuple[int, ...]:
    """Where the columns of a printed table part, if labels with spaces or blank cells make rows uneven."""
    if "\t" in text or '"' in text:
        return ()
    lines = text.split("\n", 1000)[:1000]
    if len({len(line.split()) for line in lines} - {0}) < 2:
        return ()
    runs = groupby(lines, lambda line: any(map(is_value, line.split()[:50])))
    lines = max((list(run) for valued, run in runs if valued), key=len, default=[])
    if len(lines) < 3 or len({len(line.split()) for line in lines}) < 2 or max(map(len, lines)) > 1000:
        return ()
    inked = {index for line in lines for index, letter in enumerate(line) if letter != " "}
    cuts = tuple(left + 1 for left, right in pairwise(sorted(inked)) if right > left + 1)
    rows = [_cut(line, cuts) for line in lines]
    if not all(rows):
        return ()
    # Where the spacing is only ragged, the cuts leave a column half empty, or numbers within other cells.
    for column in zip(*rows, strict=True):
        mixed = sum(" " in cell and any(map(is_value, cell.split())) for cell in column)
        joined = any("  " in cell or sum(map(is_value, cell.split())) > 1 for cell in column)
        if joined or max(column.count(""), mixed) * 2 >= len(column):
            return ()
    return cuts


def _cut(line: str, cuts: Sequence[int]) -> list[str]:
    """The line's cells, if it is blank at each cut and reaches the last column."""
    if not cuts or len(line.rstrip()) <= cuts[-1] or any(line[cut] != " " for cut in cuts):
        return []
    return [line[start:end].strip() for start, end in pairwise((0, *cuts, len(line)))]


def _score(text: str, separator: str) -> _Score:
    rows = [row.cells for row in islice(split_rows(text, separator), 150) if any(row.cells)]
    rows = [cells for cells in rows if not cells[0].startswith("#")] or rows
    if not rows:
        return _Score()
    width, count = Counter(map(len, rows)).most_common(1)[0]
    if width == 1 and separator != NO_SEPARATOR:
        # A long title may outnumber the rows of a short table.
        width, count = (Counter(len(cells) for cells in rows if len(cells) > 1).most_common(1) or [(1, 0)])[0]
        if count < 3 or width not in map(len, rows[-3:]):
            return _Score()
    fitting = [cells[:50] for cells in rows if len(cells) == width]
    shares = [
        sum(map(is_value, cells)) / max(1, sum(map(bool, cells))) for cells in fitting[:1] + fitting[1:][-9:]
    ]
    values = sum(shares[1:]) / (len(shares) - 1) if len(shares) > 1 else shares[0]
    headed = shares[0] < values / 2
    regular = count / len(rows)
    if separator == NO_SEPARATOR:
        if _hides_columns([cells[0] for cells in rows], headed=headed):
            return _Score()
        headed, regular = headed and values > 0.5, 0.6
    elif separator in _GAPS:
        regular -= 0.05 if values else 0.45
    proven = headed and separator not in (*_GAPS, NO_SEPARATOR)
    padded = sum(len(cells) > width and not any(cells[width:]) for cells in rows)
    return _Score(headed, proven, round(regular + values, 2), (count + padded) / len(rows))


def _hides_columns(lines: list[str], *, headed: bool) -> bool:
    """Whether lines that pass for single values, such as "2,4", "192 112" or "5 m", are really pairs."""
    parts = re.split("[,;|\t]", lines[0])
    if len(parts) > 2 or (headed and len(parts) == 2 and is_value(parts[1])):
        return True
    if headed and all(map(is_value, lines[0].split())):
        return True
    # Numbers share one unit, while labels differ.
    labels = {found[1] for line in lines if (found := re.fullmatch(r".*\d[ ,]([^\W\d]+)", line))}
    top = [lines[0], *takewhile(lambda line: not is_value(line), lines)][-1]
    return len(labels) > 1 and bool(re.search("[ ,]", top))
