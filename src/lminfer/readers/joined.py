"""Many small files under one header, read as one, since finding a table costs more than reading it."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from lminfer.readers.delimited import DelimitedReader
from lminfer.readers.finding.chance import EXACT, ROUNDED, heads_a_group
from lminfer.readers.finding.totals import STATISTIC, TOTAL
from lminfer.readers.options import ReadOptions
from lminfer.readers.reader import Reader
from lminfer.readers.source import LocalFile

_LARGEST_BYTES = 1 << 17


class PlainForm:
    """The files that hold another's header and then nothing that a reader would have to judge."""

    def __init__(self, header: str, separator: str, valued: frozenset[int], decimal: str) -> None:
        self._header, self._separator, self._valued = header, separator, sorted(valued)
        value = rf"(?:-?[0-9]+(?:[{decimal}][0-9]+)?(?:[eE][-+]?[0-9]+)?|[0-9]{{4}}-[-0-9: T]{{5,15}}|NA)?"
        word = rf'(?:[^"#\n{re.escape(separator)}]*+|"[^"#\n{re.escape(separator)}]*+")'
        cells = (value if at in valued else word for at in range(header.count(separator) + 1))
        self._body = re.compile(rf"(?:(?=[^\n]*\w){re.escape(separator).join(cells)}\n)++")

    @classmethod
    def of(cls, reader: Reader) -> "PlainForm | None":
        if not isinstance(reader, DelimitedReader) or reader.separator not in (",", ";", "\t", "|"):
            return None
        layout, header = reader.layout, _text(reader.source).partition("\n")[0]
        whole = header.count(reader.separator) + 1 == layout.shape.width == len(layout.names) < 1000
        if layout.notes or layout.start != 2 or layout.end or not whole or not layout.shape.valued:
            return None
        decimal = "," if reader.decimal == "," != reader.separator else "."
        return cls(header, reader.separator, layout.shape.valued, decimal)

    def rows_of(self, source: LocalFile) -> int:
        """0 if the file is not of this form."""
        header, _, body = _text(source).partition("\n")
        if header != self._header or not self._body.fullmatch(body):
            return 0
        rows = [line.split(self._separator) for line in body.replace('"', "")[:-1].split("\n")]
        columns = list(zip(*rows, strict=True))
        words = {cell for at, cells in enumerate(columns) if at not in self._valued for cell in cells}
        if not all(rows[-1]) or re.search(TOTAL, "\n".join(words)):
            return 0
        if any(re.match(STATISTIC, cells[-1]) and cells.count(cells[-1]) == 1 for cells in columns):
            return 0
        return 0 if any(_holds_its_sum(columns[at]) for at in self._valued[:8]) else len(rows)


def _holds_its_sum(cells: Sequence[str]) -> bool:
    try:
        values = [float(cell.replace(",", ".")) for cell in cells if cell not in ("", "NA")]
    except ValueError:  # dates
        return False
    if len(values) < 3:
        return False
    if len(values) > 5 and heads_a_group(np.array(values)):
        return True
    at = values.index(largest := max(values, key=abs))
    parts = values[:at] or values[1:]
    error = ROUNDED if abs(largest) > 2 * max(map(abs, parts)) else EXACT
    return len(parts) > 1 and abs(sum(parts) - largest) < error * abs(largest)


def _text(source: LocalFile) -> str:
    """A small file in UTF-8, with one line end at its end. Any other gives nothing."""
    if source.size > _LARGEST_BYTES:
        return ""
    with source.failing_as("text file"), open(source.path, "rb") as file:
        text = file.read().decode("utf-8-sig", "replace").replace("\r\n", "\n")
    return "" if "\ufffd" in text or "\r" in text else text.rstrip("\n") + "\n"


@dataclass(frozen=True)
class _JoinedFile(LocalFile):
    members: tuple[LocalFile, ...]

    def check_unchanged(self) -> None:
        """Each member is checked as it is read."""

    def chunks(self, size: int) -> Iterator[bytes]:
        held = bytearray()
        for number, member in enumerate(self.members):
            text = _text(member)
            member.check_unchanged()
            held += (text.partition("\n")[2] if number else text).encode()
            if len(held) >= size or number == len(self.members) - 1:
                yield bytes(held)
                held.clear()


class JoinedReader(DelimitedReader):
    """Files of one `PlainForm`, each with its count of rows."""

    may_hold_totals = False

    def __init__(self, members: Sequence[tuple[LocalFile, int]], options: ReadOptions) -> None:
        self.members, counts = zip(*members, strict=True)
        self._starts = list(accumulate(counts, initial=0))
        super().__init__(_JoinedFile(**vars(self.members[0]), members=self.members), options)
        self.layout, self.rows = replace(self.layout, closed=True), self._starts.pop()

    def locate(self, row: int) -> str:
        at = bisect_right(self._starts, row) - 1
        return self.layout.place._replace(name=self.members[at].name).at(row - self._starts[at] + 2)
