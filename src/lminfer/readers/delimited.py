"""Delimited and aligned text."""

import re
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice

import polars as pl

from lminfer.errors import Error
from lminfer.readers import reader
from lminfer.readers.decoding import Text, count_byte, not_text, outside_quotes
from lminfer.readers.footer import TAIL_ROWS, split_footer
from lminfer.readers.layout import find_layout
from lminfer.readers.options import ReadOptions
from lminfer.readers.parsing import parse_regular
from lminfer.readers.rows import MOST_COLUMNS, Place, Row, check_width
from lminfer.readers.source import LocalFile
from lminfer.readers.splitting import SPACES, WIDE_SPACES, find_cuts, find_separator, split_rows

_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 1000
_CHECKED_TOTALS_BYTES = 2 << 20


class DelimitedReader(reader.Reader):
    typed = False

    def __init__(self, source: LocalFile, options: ReadOptions) -> None:
        self.source = source
        text = Text(source, options.encoding)
        head, line = _head(text, options.skip or 0)
        self._encoding, self._guessed = text.encoding, options.encoding is None
        separator = options.separator
        if declared := re.match(r'"?sep=([^\w\n"])"?[,;\t]*\n', head):
            separator, head, line = separator or declared[1], head[declared.end() :], line + 1
        if len(head) > MOST_COLUMNS:
            longest = max(head.split("\n"), key=len)
            check_width(max(longest.count(mark) for mark in separator or ",;\t|") + 1, source.name)
        self._separator = separator or find_separator(head)
        aligned = self._separator in (SPACES, WIDE_SPACES)
        self._cuts = find_cuts(head) if aligned else ()
        if self._cuts:
            self._separator = SPACES
        self._layout = find_layout(
            list(islice(split_rows(head, self._separator, line, self._cuts), _HEAD_ROWS)),
            Place(source.name),
            skip=options.skip,
            aligned=aligned,
        )
        self.names = self._layout.names
        # Semicolons are the mark of countries that write 1.234 for a thousand and more.
        self.decimal = self._layout.decimal or ("?" if self._separator == ";" else None)
        if not source.compression:
            self.rows = (
                source.size * head.count("\n") / len(head.encode(self._encoding or "ascii", "replace"))
            )
        # Narrow cells, and words above all, take more room parsed than as text, so their blocks are smaller.
        shape = self._layout.shape
        cell_bytes = len(head) / head.count("\n") / shape.width
        self._block_share = min(1.0, cell_bytes / (10 if len(shape.valued) == shape.width else 14))
        self._late_notes: dict[str, str] = {}

    def blocks(self, columns: Sequence[int], plain: Container[int]) -> Iterator[list[pl.Series]]:
        return (cells for cells, _ in self._parsed(columns, plain))

    def locate(self, row: int) -> str:
        left = row
        for _, lines in self._parsed([0], ()):
            if left < len(lines):
                return self._layout.place.at(lines[left])
            left -= len(lines)
        return super().locate(row)

    def notes(self, columns: Sequence[int]) -> list[str]:
        return [*self._layout.notes, *self._late_notes.copy().values()]

    def _rows(self, block: bytes, line: int) -> Iterator[Row]:
        width = max(self._layout.named_width, self._layout.shape.width)
        for row in split_rows(block.decode(), self._separator, line, self._cuts):
            # Spare tabs cannot be seen, so files collect them. A spare comma may be a shifted cell.
            if len(row.cells) > width and self._separator == "\t" and not any(row.cells[width:]):
                del row.cells[width:]
            yield row

    def _data(self, block: bytes, line: int) -> Iterator[Row]:
        """The rows of data in a block, one at a time."""
        layout = self._layout
        for row in self._rows(block, line):
            role = layout.role(row)
            if role == "misfit":
                raise layout.misfit(row)
            if role == "data":
                self._remark_on(row)
                yield row
            elif role != "empty":
                self._note(role, row, f"is left out as a {role}, as is any like it")

    def _remark_on(self, row: Row) -> None:
        layout = self._layout
        if row.cells[0].startswith("# ") or (
            row.cells[0].startswith("#") and row.cells[0][1:2].isalpha() and row.cells[0][1:2].islower()
        ):
            self._note("hash", row, "is read as data, though it starts like a comment")
        if layout.spare and any(row.cells[index] for index in layout.spare if index < len(row.cells)):
            self._note("spare", row, "has a cell in a column with no name, which is left out")
        if row.breaks and "".join(row.cells).count(self._separator) == row.breaks * (layout.shape.width - 1):
            self._note("swallowed", row, "opens a quote that takes in the next line, which looks like a row")

    def _note(self, topic: str, row: Row, remark: str) -> None:
        if topic not in self._late_notes:
            self._late_notes[topic] = self._layout.place.remark(row, remark)

    def _parsed(
        self, columns: Sequence[int], plain: Container[int]
    ) -> Iterator[tuple[list[pl.Series], Sequence[int]]]:
        """Blocks of cells, with the line of each row."""
        layout, text = self._layout, Text(self.source, self._encoding)
        positions, line = [layout.positions[column] for column in columns], layout.start
        size = max(
            int(reader.BLOCK_BYTES * self._block_share), min(reader.BLOCK_BYTES, 2 * _CHECKED_TOTALS_BYTES)
        )
        # The last column is always parsed, to show short rows. If nobody wants it, floats check fastest.
        unwanted = {layout.positions[-1]} & layout.shape.valued - set(positions)

        def parse(block: bytes) -> list[pl.Series] | None:
            if self._cuts:
                return None
            floats = {layout.positions[column] for column in columns if column in plain}
            return parse_regular(block, self._separator, layout, positions, floats, unwanted)

        for block, cells, last in _parsing_ahead(_skipping(text.blocks(size), line - 1), size, parse):
            if last:
                block = self._without_footer(block, line)
                cells = parse(block) if block else None
            if cells:
                yield cells, range(line, line := line + len(cells[0]))
                continue
            for piece in _pieces(block, 1 << 20):  # cells take far more room as Python strings
                if len(piece) < len(block) and (cells := parse(piece)):
                    yield cells, range(line, line + len(cells[0]))
                elif rows := list(self._data(piece, line)):
                    chosen = ([row.cells[index] or None for row in rows] for index in positions)
                    yield (
                        [pl.Series(column, dtype=pl.String) for column in chosen],
                        [row.line for row in rows],
                    )
                line += piece.count(b"\n")
        if self._guessed:
            self._late_notes.update((note, note) for note in text.notes())

    def _without_footer(self, block: bytes, line: int) -> bytes:
        block = block[: block.find(b"\n", len(block.rstrip(f" \t\n{self._separator}".encode()))) + 1]
        start = len(block)
        for _ in range(TAIL_ROWS):
            start = block.rfind(b"\n", 0, max(start - 1, 0)) + 1
        if b'"' in block:
            start = outside_quotes(block, start)
        tail, tail_line = block[start:], line + count_byte(block, "\n") - block.count(b"\n", start)
        whole = line == self._layout.start and len(block) <= _CHECKED_TOTALS_BYTES
        footer, notes = split_footer(
            list(self._rows(tail, tail_line)),
            self._layout,
            (lambda: list(self._rows(block, line))) if whole else None,
        )
        self._late_notes.update((note, note) for note in notes)
        if footer is None:
            return block
        return block[: len(block) - len(tail.split(b"\n", footer - tail_line)[-1])]


def _head(text: Text, skip: int) -> tuple[str, int]:
    """The first lines after those skipped, and the number of the first."""
    head = b""
    for block in _skipping(text.blocks(_HEAD_BYTES), skip):
        head += block
        if len(re.findall(rb"[^\n]\n", head[: 1 << 20])) >= 200 or (
            len(head) > 2 << 20 and head.count(b"\n") > 3
        ):
            break
        if len(head) > _HEAD_BYTES and _is_binary(head):
            break
    if _is_binary(head):
        raise not_text(text.source)
    if re.match(rb"(?i)\s*<(?:!doctype|html|\?xml|table)", head):
        raise Error(f"{text.source.name} is a web page or XML, not a table. Save the table as CSV or Excel.")
    return head.decode(), skip + 1


def _is_binary(head: bytes) -> bool:
    sample = head[:4096]
    controls = len(re.findall(rb"[\x01-\x08\x0e-\x19]|\x00+[^\x00\s,;|\"]", sample))
    return controls * 50 > len(sample) or (bool(sample) and not sample.strip(b"\0\n") and b"\0" in sample)


def _skipping(blocks: Iterator[bytes], lines: int) -> Iterator[bytes]:
    for block in blocks:
        start = 0
        while lines and start < len(block):
            start, lines = block.index(b"\n", start) + 1, lines - 1
        if start < len(block):
            yield block[start:]


def _parsing_ahead(
    blocks: Iterator[bytes], size: int, parse: Callable[[bytes], list[pl.Series] | None]
) -> Iterator[tuple[bytes, list[pl.Series] | None, bool]]:
    """Each block, its cells, and whether it is the last, which is left unparsed for its footer to be cut.

    Two threads keep polars busy while the next block is read and the one before is typed.
    """
    block = next(blocks, b"")
    # A small first block shows which columns are plain floats. A small file stays whole, to check its totals.
    if len(block) > min(size // 2, _CHECKED_TOTALS_BYTES):
        first = next(_pieces(block, min(size, len(block)) // 64))
        if len(first) < len(block) // 2 and first.count(b"\n") >= 50:
            yield first, parse(first), False
            block = block[len(first) :]
    with ThreadPoolExecutor(2) as pool:
        pending: deque[tuple[bytes, Future[list[pl.Series] | None]]] = deque()
        for following in blocks:
            # The last block is never short, so that it holds the whole footer.
            if len(following) < size // 16 and len(block) < 2 * size:
                block += following
                continue
            pending.append((block, pool.submit(parse, block)))
            block = following
            if len(pending) == 2:
                yield pending[0][0], pending.popleft()[1].result(), False
        if pending:
            yield pending[0][0], pending.popleft()[1].result(), False
    yield block, None, True


def _pieces(block: bytes, size: int) -> Iterator[bytes]:
    """A block in parts of about this size."""
    while block:
        end = block.find(b"\n", size) + 1 or len(block)
        if end < len(block):
            end = outside_quotes(block[:end], end) or len(block)
        yield block[:end]
        block = block[end:]
