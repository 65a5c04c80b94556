"""Many small files under one header, read as one, since finding a table costs more than reading it."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import TypeGuard

import numpy as np

from lminfer.arrays import Floats
from lminfer.readers.delimited import DelimitedReader
from lminfer.readers.finding.plain import PlainRows
from lminfer.readers.finding.watch import WATCHED_COLUMNS, Watch
from lminfer.readers.local_file import LocalFile
from lminfer.readers.options import ReadOptions
from lminfer.readers.reader import Reader

_LARGEST_BYTES = 1 << 17


def is_joinable(reader: Reader) -> TypeGuard[DelimitedReader]:
    """Whether a file has a line of names, and plain rows right under it."""
    return isinstance(reader, DelimitedReader) and reader.starts_plainly


def plain_row_count(source: LocalFile, first: DelimitedReader) -> int:
    """0 unless the file has the names of the first, and then nothing that a reader would have to judge."""
    header, _, body = _text(source).partition("\n")
    if header.replace('"', "").split(first.separator) != list(first.names):
        return 0
    plain = PlainRows.of(body, first.separator)
    if not plain or not first.is_plain_end(plain):
        return 0
    figures = (_figures(plain.columns[at]) for at in sorted(plain.valued)[:WATCHED_COLUMNS])
    columns, watch = [column for column in figures if column is not None], Watch()
    return 0 if watch.sees_a_sum(columns) or watch.sees_means() else plain.height


def _figures(cells: Sequence[str]) -> Floats | None:
    try:
        return np.array(["nan" if cell in ("", "NA") else cell.replace(",", ".") for cell in cells], float)
    except ValueError:  # dates
        return None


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

    def chunks(self, size: int, lead: int = 0) -> Iterator[bytes]:
        pending = bytearray()
        for number, member in enumerate(self.members):
            text = _text(member)
            member.check_unchanged()
            pending += (text.partition("\n")[2] if number else text).encode()
            if len(pending) >= size or number == len(self.members) - 1:
                yield bytes(pending)
                pending.clear()


class JoinedReader(DelimitedReader):
    """Plain files under one header, each with its count of rows."""

    may_hold_totals = False

    def __init__(self, members: Sequence[tuple[LocalFile, int]], options: ReadOptions) -> None:
        self.members, counts = zip(*members, strict=True)
        self._starts = list(accumulate(counts, initial=0))
        first = self.members[0]
        joined = _JoinedFile(first.name, first.path, first.size, first.modified, first.magic, self.members)
        super().__init__(joined, options)
        self.layout, self.rows = replace(self.layout, closed=True), self._starts.pop()

    def locate(self, row: int) -> str:
        at = bisect_right(self._starts, row) - 1
        return self.layout.place._replace(name=self.members[at].name).at(row - self._starts[at] + 2)
