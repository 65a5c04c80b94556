"""Delimited and aligned text."""

import re
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice

import polars as pl

from lminfer.errors import Error
from lminfer.readers import reader
from lminfer.readers.decoding import Text, count_byte, outside_quotes
from lminfer.readers.finding.footer import TAIL_ROWS, find_footer
from lminfer.readers.finding.layout import HEAD_ROWS, Layout, find_layout
from lminfer.readers.finding.rows import MOST_COLUMNS, Place, Row, check_width
from lminfer.readers.options import ReadOptions
from lminfer.readers.parsing import parse_regular
from lminfer.readers.source import LocalFile
from lminfer.readers.splitting import SPACES, WIDE_SPACES, find_cuts, find_separator, split_rows
from lminfer.text.catalogue import finding, opening

_HEAD_BYTES = 1 << 16
_PIECE_BYTES = 1 << 20
_SMALL_BYTES = 2 << 20  # not worth parsing in parts
_Parsed = tuple[list[pl.Series], int]  # a block's cells, and its count of lines


class DelimitedReader(reader.Reader):
    typed = False
    may_hold_totals = True
    layout: Layout

    def __init__(self, source: LocalFile, options: ReadOptions) -> None:
        self.source = source
        text = Text(source, options.encoding)
        span = options.span
        head, line, self._columns = _head(text, span.first, span.last), span.first, span.columns
        self._encoding, self._guessed = text.encoding, options.encoding is None
        separator = options.separator
        if declared := re.match(r'"?sep=([^\w\n"])"?[,;\t]*\n', head):
            separator, head, line = separator or declared[1], head[declared.end() :], line + 1
        if len(head) > MOST_COLUMNS:
            longest = max(head.split("\n"), key=len)
            check_width(max(longest.count(mark) for mark in separator or ",;\t|") + 1, source.name)
        self.separator = separator or find_separator(head)
        aligned = self.separator in (SPACES, WIDE_SPACES)
        self._cuts = find_cuts(head) if aligned else ()
        if self._cuts:
            self.separator = SPACES
        rows = list(islice(self._split(head, line), HEAD_ROWS))
        self.layout = find_layout(rows, Place(source.name), span, aligned=aligned)
        self.hints_at_totals = self.layout.hints_at_totals
        self._spaced = any(not row.filled for row in rows[:-TAIL_ROWS] if row.line > self.layout.start)
        self.names = self.layout.names
        # Semicolons are the mark of countries that write 1.234 for a thousand and more.
        self.decimal = self.layout.decimal or ("?" if self.separator == ";" else None)
        if not source.compression:
            self.rows = (
                source.size * head.count("\n") / len(head.encode(self._encoding or "ascii", "replace"))
            )
        # Narrow cells, and words above all, take more room parsed than as text, so their blocks are smaller.
        shape = self.layout.shape
        cell_bytes = len(head) / head.count("\n") / shape.width
        self._block_share = min(1.0, cell_bytes / (10 if len(shape.valued) == shape.width else 14))
        self._late_notes: dict[str, str] = {}

    def blocks(self, columns: Sequence[int], plain: Container[int]) -> Iterator[list[pl.Series]]:
        return (cells for cells, _ in self._parsed(columns, plain))

    def locate(self, row: int) -> str:
        left = row
        for cells, lines in self._parsed([0], ()):
            if left < len(cells[0]):
                return self.layout.place.at(next(islice(lines, left, None)))
            left -= len(cells[0])
        return super().locate(row)

    def notes(self, columns: Sequence[int]) -> list[str]:
        return [*self.layout.notes, *self._late_notes.copy().values()]

    def _split(self, text: str, line: int) -> Iterator[Row]:
        rows = split_rows(text, self.separator, line, self._cuts)
        if self._columns == slice(None):
            return rows
        return (row._replace(cells=row.cells[self._columns] or [""]) for row in rows)

    def _rows(self, block: bytes, line: int) -> Iterator[Row]:
        width = max(self.layout.named_width, self.layout.shape.width)
        for row in self._split(block.decode(), line):
            # Spare tabs cannot be seen, so files collect them. A spare comma may be a shifted cell.
            if len(row.cells) > width and self.separator == "\t" and not any(row.cells[width:]):
                del row.cells[width:]
            yield row

    def _data(self, block: bytes, line: int) -> Iterator[Row]:
        """The rows of data in a block, one at a time."""
        layout, lines = self.layout, block.decode().split("\n")
        above = Row(0, [])
        for row in self._rows(block, line):
            if row.breaks and self._are_rows(lines[row.line - line : row.next_line - line]):
                first = layout.place.line(Row(row.line, [lines[row.line - line]]))
                raise Error(finding.swallowed_rows(first, row.next_line - 1))
            role = layout.role(row)
            if role == "misfit":
                raise layout.misfit(row)
            if role == "data":
                if re.match("#[ a-z]", row.cells[0]):
                    self._note("hash", finding.like_a_comment, row)
                if layout.spare and any(row.cells[at] for at in layout.spare if at < len(row.cells)):
                    self._note("spare", finding.spare_cell, row)
                yield (above := row)
            elif role != "empty":
                if role == "repeated header":
                    layout.check_repeated_header(above)
                self._note(role, partial(finding.left_out_with_others, role=role), row)

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether lines that a quote joins would be rows of the table without it, as between ditto marks."""
        shape = self.layout.shape
        rows = [row.cells for row in self._split("\n".join(lines).replace('"', "'") + "\n", 1) if row.filled]
        whole = [cells for cells in rows if len(cells) == shape.width]
        fitting = sum(not shape.valued or shape.values(cells) > 0 for cells in whole)
        return fitting > max(1, len(rows) // 2)

    def _note(self, topic: str, note: Callable[[finding.Line], str], row: Row) -> None:
        if topic not in self._late_notes:
            self._late_notes[topic] = note(self.layout.place.line(row))

    def _parsed(
        self, columns: Sequence[int], plain: Container[int]
    ) -> Iterator[tuple[list[pl.Series], Iterable[int]]]:
        """Blocks of cells, with the line of each row."""
        layout, text = self.layout, Text(self.source, self._encoding)
        positions, line = [layout.positions[column] for column in columns], layout.start
        size = max(int(reader.BLOCK_BYTES * self._block_share), min(reader.BLOCK_BYTES, 2 * _SMALL_BYTES))
        # The last column is always parsed, to show short rows. If nobody wants it, floats check fastest.
        unwanted = {layout.positions[-1]} & layout.shape.valued - set(positions)
        blanks = (b"", self.separator.encode() * (layout.shape.width - 1))

        def parse(block: bytes) -> _Parsed | None:
            if self._cuts or self._columns != slice(None):
                return None
            floats = {layout.positions[column] for column in columns if column in plain}
            regular = partial(parse_regular, separator=self.separator, layout=layout, positions=positions)
            if not self._spaced and (cells := regular(block, floats=floats, hopeful=unwanted)):
                return cells, len(cells[0])
            dense = _without_lines(block, blanks)
            if dense and (self._spaced or len(dense) < len(block)):
                cells = regular(dense, floats=floats, hopeful=unwanted)
                return (cells, count_byte(block, "\n")) if cells else None
            return None

        blocks = _between(text.blocks(size), layout.start, layout.end)
        for block, parsed, last in _parsing_ahead(blocks, size, parse):
            if last:
                block = self._without_footer(block, line)
                parsed = parse(block) if block else None
                self.in_one_block = line == layout.start and (bool(parsed) or len(block) <= _PIECE_BYTES)
            # Cells take far more room as Python strings.
            for piece in [block] if parsed else _pieces(block, _PIECE_BYTES):
                if found := parsed or (len(piece) < len(block) and parse(piece)):
                    yield found[0], _lines_other_than(piece, blanks, line)
                elif rows := list(self._data(piece, line)):
                    chosen = ([row.cells[index] or None for row in rows] for index in positions)
                    yield [pl.Series(cells, dtype=pl.String) for cells in chosen], [row.line for row in rows]
                line += found[1] if found else piece.count(b"\n")
        if self._guessed:
            self._late_notes.update((note, note) for note in text.notes())

    def _without_footer(self, block: bytes, line: int) -> bytes:
        block = block[: block.find(b"\n", len(block.rstrip(f" \t\n{self.separator}".encode()))) + 1]
        start = len(block)
        for _ in range(TAIL_ROWS):
            start = block.rfind(b"\n", 0, max(start - 1, 0)) + 1
        if b'"' in block:
            start = outside_quotes(block, start)
        tail, tail_line = block[start:], line + count_byte(block, "\n") - block.count(b"\n", start)
        footer = find_footer(list(self._rows(tail, tail_line)), self.layout)
        self._late_notes.update((note, note) for note in footer.notes)
        self.hints_at_totals |= footer.hints_at_totals
        if footer.start is None:
            return block
        return block[: len(block) - len(tail.split(b"\n", footer.start - tail_line)[-1])]


def _without_lines(block: bytes, lines: Sequence[bytes]) -> bytes:
    block = b"\n" + block
    for line in lines:
        while len(shorter := block.replace(b"\n%b\n" % line, b"\n")) < len(block):
            block = shorter
    return block[1:]


def _lines_other_than(block: bytes, lines: Sequence[bytes], first: int) -> Iterator[int]:
    yield from (number for number, line in enumerate(block.split(b"\n"), first) if line not in lines)


def _head(text: Text, first: int, last: int | None) -> str:
    """The first of these lines."""
    head = b""
    for block in _between(text.blocks(_HEAD_BYTES), first, last):
        head += block
        if len(re.findall(rb"[^\n]\n", head[: 1 << 20])) >= 200 or (
            len(head) > 2 << 20 and head.count(b"\n") > 3
        ):
            break
        if len(head) > _HEAD_BYTES and _is_binary(head):
            break
    if _is_binary(head):
        raise Error(opening.binary(text.source.name))
    if re.match(rb"(?i)\s*<(?:!doctype|html|\?xml|table)", head):
        raise Error(opening.web_page(text.source.name))
    return head.decode()


def _is_binary(head: bytes) -> bool:
    sample = head[:4096]
    controls = len(re.findall(rb"[\x01-\x08\x0e-\x19]|\x00+[^\x00\s,;|\"]", sample))
    return controls * 50 > len(sample) or (bool(sample) and not sample.strip(b"\0\n") and b"\0" in sample)


def _between(blocks: Iterator[bytes], first: int, last: int | None) -> Iterator[bytes]:
    """The blocks, cut to these lines."""
    line = 1
    for block in blocks:
        start = 0
        while line < first and start < len(block):
            start, line = block.index(b"\n", start) + 1, line + 1
        if last is not None and (line := line + block.count(b"\n", start)) > last:
            yield block[start : len(block.rsplit(b"\n", line - last)[0]) + 1]
            return
        if start < len(block):
            yield block[start:]


def _parsing_ahead(
    blocks: Iterator[bytes], size: int, parse: Callable[[bytes], _Parsed | None]
) -> Iterator[tuple[bytes, _Parsed | None, bool]]:
    """Each block, its cells, and whether it is the last, which is left unparsed for its footer to be cut.

    Two threads keep polars busy while the next block is read and the one before is typed.
    """
    block = next(blocks, b"")
    # A small first block shows which columns are plain floats.
    if len(block) > min(size // 2, _SMALL_BYTES):
        first = next(_pieces(block, min(size, len(block)) // 64))
        if len(first) < len(block) // 2 and first.count(b"\n") >= 50:
            yield first, parse(first), False
            block = block[len(first) :]
    with ThreadPoolExecutor(2) as pool:
        pending: deque[tuple[bytes, Future[_Parsed | None]]] = deque()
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
