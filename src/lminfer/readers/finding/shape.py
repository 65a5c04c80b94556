"""What the bulk of a table's rows look like."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from lminfer.readers.finding.rows import Row, is_value, is_word


@dataclass(frozen=True)
class RowShape:
    width: int
    filled: int  # the usual count of cells that are not empty
    valued: frozenset[int]  # columns that hold mostly numbers or dates

    @classmethod
    def of(cls, rows: list[Row]) -> "RowShape":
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

    def recurs(self, row: Row, below: list[Row]) -> bool:
        """Whether one of the row's labels comes again in a row of data."""
        labels = [(at, cell) for at, cell in enumerate(row.cells) if at not in self.valued and is_word(cell)]
        return any(
            other.cells[at : at + 1] == [cell] and other.cells != row.cells
            for other in below
            for at, cell in labels
        )
