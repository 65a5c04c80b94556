"""Lines that are plainly rows of data. They need no judging one by one, which takes longer than parsing."""

import re
from typing import NamedTuple

from lminfer.readers.cells import UNDECODED, tidy_cell
from lminfer.readers.finding.placement import TableLayout, decimal_marks
from lminfer.readers.finding.rows import Place, is_value, is_word
from lminfer.readers.finding.shape import RowShape
from lminfer.readers.finding.statistics import STATISTIC
from lminfer.readers.finding.watch import total_labels

# Each matches the cells of a column, with a line end after each.
_NUMERALS = re.compile(r"[-+.,0-9eE\n: TNA]*")
_WORDS = re.compile(r"(?:[^\W\d][^\n:]*+\n|\n)*+")
_MOST_COLUMNS = 1000  # in a wider table, the search looks at fewer cells


class PlainRows(NamedTuple):
    columns: list[list[str]]
    valued: frozenset[int]

    @classmethod
    def of(cls, lines: str, separator: str) -> "PlainRows | None":
        """Rows of one width, in columns of either numerals or words, of which none is called a total."""
        if "---" in lines:
            return None
        columns, valued, words = _columns(lines, separator), set(), set[str]()
        for at, cells in enumerate(columns):
            joined = "\n".join(cells) + "\n"
            if _NUMERALS.fullmatch(joined) and is_value(next(filter(_is_given, cells), "")):
                valued.add(at)
            elif _WORDS.fullmatch(joined) and is_word(next(filter(_is_given, cells), "")):
                words.update(cells)
            else:
                return None
        if not valued or (words and total_labels([["\n".join(words)]])):
            return None
        return cls(columns, frozenset(valued))

    @property
    def height(self) -> int:
        return len(self.columns[0])

    @property
    def end_plainly(self) -> bool:
        """Whether the last row is whole, and not called a statistic."""
        words = (cells for at, cells in enumerate(self.columns) if at not in self.valued)
        return all(cells[-1] for cells in self.columns) and not any(
            re.match(STATISTIC, cells[-1]) and cells.count(cells[-1]) == 1 for cells in words
        )


def plain_layout(head: str, place: Place, given: str | None) -> tuple[str, TableLayout] | None:
    """The separator and the layout of plain rows under a line of distinct names, as a search would give."""
    header, _, body = head.partition("\n")
    separators = [mark for mark in ",;\t|" if mark in header]
    if (
        len(separators) != 1
        or given not in (None, *separators)
        or header.count(separators[0]) > _MOST_COLUMNS
    ):
        return None
    if not (plain := PlainRows.of(body, separator := separators[0])):
        return None
    names = [name for (name,) in _columns(f"{header}\n", separator)]
    width = len(plain.columns)
    if not len(names) == len(set(names)) == width or not all(map(_is_name, names)):
        return None
    if not any(is_value(plain.columns[at][0]) for at in plain.valued):
        return None
    shape = RowShape(width, width, plain.valued)
    decimal, proofs = decimal_marks(plain.columns, shape)
    return separator, TableLayout(
        place, shape, tuple(names), tuple(range(width)), 2, width, (names,), decimal, proofs
    )


def _columns(lines: str, separator: str) -> list[list[str]]:
    """Nothing, if some row is empty or of another width, or quotes hide a separator or a line end."""
    if '"' in lines:
        parts = lines.split('"')
        if len(parts) % 2 == 0 or re.search(f"[\n{separator}]", "".join(parts[1::2])):
            return []
        if lines.count(f'{separator}"') + f"\n{lines}".count('\n"') != len(parts) // 2:
            return []  # some are within cells
        lines = "".join(parts)
    width, height = lines.partition("\n")[0].count(separator) + 1, lines.count("\n")
    # Each line end becomes a cell, so that one split does for all the rows.
    cells = lines.replace("\n", f"{separator}\n{separator}").split(separator)[:-1]
    if len(cells) != height * (width + 1) or set(cells[width :: width + 1]) != {"\n"}:
        return []
    has_empty_row = f"\n{separator * (width - 1)}\n" in f"\n{lines}"
    return [] if has_empty_row else [cells[at :: width + 1] for at in range(width)]


def _is_given(cell: str) -> bool:
    return cell not in ("", "NA")


def _is_name(cell: str) -> bool:
    return cell[:1].isalpha() and is_word(cell) and cell == tidy_cell(cell) and UNDECODED not in cell
