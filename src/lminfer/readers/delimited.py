"""Delimited and aligned text."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import polars as pl

from lminfer.errors import Error
from lminfer.readers import reader
from lminfer.readers.cells import Dtypes
from lminfer.readers.decoding import Text, count_byte, outside_quotes
from lminfer.readers.finding.footer import TAIL_ROWS, find_footer
from lminfer.readers.finding.placement import HEAD_ROWS, TableLayout, find_layout
from lminfer.readers.finding.plain import PlainRows, plain_layout
from lminfer.readers.finding.rows import MOST_COLUMNS, Place, Row, check_width
from lminfer.readers.line_blocks import head_of, parsing_ahead, pieces, within_lines
from lminfer.readers.local_file import LocalFile
from lminfer.readers.numbers import decimal_mark
from lminfer.readers.options import CellRange, ReadOptions
from lminfer.readers.regular_blocks import Parsed, RegularParser
from lminfer.readers.splitting import SPACES, WIDE_SPACES, find_cuts, find_separator, split_rows
from lminfer.text.catalogue import finding

_SHORT_BYTES = 1 << 15
_PIECE_BYTES = 1 << 20
_LEAST_BLOCK_BYTES = 4 << 20


class DelimitedReader(reader.Reader):
    typed = False
    may_hold_totals = True
    layout: TableLayout

    def __init__(self, source: LocalFile, options: ReadOptions) -> None:
        self.source, self._columns = source, options.span.columns
        text = Text(source, options.encoding)
        head = head_of(text, options.span)
        self._encoding, self._guessed = text.encoding, options.encoding is None
        self._cuts: tuple[int, ...] = ()
        if len(head) > MOST_COLUMNS:
            longest = max(head.split("\n"), key=len)
            check_width(max(map(longest.count, options.separator or ",;\t|")) + 1, source.name)
        plain = (
            plain_layout(head, Place(source.name), options.separator) if options.span == CellRange() else None
        )
        self.starts_plainly = plain is not None
        if plain:
            self.separator, self.layout = plain
        else:
            self._find_table(head, options)
        layout, lines = self.layout, head.count("\n")
        self.names, self.hints_at_totals = layout.names, layout.hints_at_totals
        # Semicolons are the mark of countries that write 1.234 for a thousand and more.
        self.decimal = layout.decimal or ("?" if self.separator == ";" else None)
        self._na = "NA" if options.missing is None else None
        self.float_mark = "," if layout.decimal == "," != self.separator and self._na else "."
        self.proofs = {
            column: proof
            for column, proof in enumerate(map(layout.proofs.get, layout.positions))
            if proof and decimal_mark(proof.cell) in (None, self.float_mark)
        }
        if not source.compression:
            self.rows = source.size * lines / len(head.encode(self._encoding or "ascii", "replace"))
        # Narrow cells, and words above all, take more memory parsed, so their blocks are smaller.
        width, worded = layout.shape.width, len(layout.shape.valued) < layout.shape.width
        self._block_share = min(1.0, len(head) / lines / width / (14 if worded else 10))
        self._late_notes: dict[str, str] = {}

    def _find_table(self, head: str, options: ReadOptions) -> None:
        separator, line = options.separator, options.span.first
        if declared := re.match(r'"?sep=([^\w\n"])"?[,;\t]*\n', head):
            separator, head, line = separator or declared[1], head[declared.end() :], line + 1
        self.separator = separator or find_separator(head)
        aligned = self.separator in (SPACES, WIDE_SPACES)
        if aligned and (cuts := find_cuts(head)):
            self.separator, self._cuts = SPACES, cuts
        rows = list(islice(self._split(head, line), HEAD_ROWS))
        self.layout = find_layout(rows, Place(self.source.name), options.span, aligned=aligned)

    def blocks(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        return (parsed.cells for _, parsed in self._parsed(columns, dtypes))

    def locate(self, row: int) -> str:
        left = row
        for first, parsed in self._parsed([0], {}):
            if left < len(parsed.lines):
                return self.layout.place.at(first + int(parsed.lines[left]))
            left -= len(parsed.lines)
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
                raise layout.place.misfit(row, layout.named_width)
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

    def _parsed(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[tuple[int, Parsed]]:
        """Blocks of cells, each with its first line."""
        layout, text = self.layout, Text(self.source, self._encoding)
        positions, line = [layout.positions[column] for column in columns], layout.start
        size = max(int(reader.BLOCK_BYTES * self._block_share), min(reader.BLOCK_BYTES, _LEAST_BLOCK_BYTES))
        parser = RegularParser(self.separator, layout, positions, self.float_mark, self._na)

        def parse(block: bytes) -> Parsed | None:
            if not block or self._cuts or self._columns != slice(None):
                return None
            current = dict(dtypes)  # which the reading thread changes
            return parser.parse(block, {layout.positions[column]: current[column] for column in current})

        blocks = within_lines(text.blocks(size, lead=layout.start - 1), layout.start, layout.end)
        for block, parsed, last in parsing_ahead(blocks, size, parse):
            if last:
                if not (parsed := self._short_and_plain(block, columns, dtypes)):
                    block = self._without_footer(block, line)
                    parsed = parse(block)
                self.in_one_block = line == layout.start and (bool(parsed) or len(block) <= _PIECE_BYTES)
            # Cells take far more memory as Python strings.
            for piece in [block] if parsed else pieces(block, _PIECE_BYTES):
                found = parsed or (len(piece) < len(block) and parse(piece))
                yield line, (found := found or self._row_by_row(piece, line, positions))
                line += found.line_count
        if self._guessed:
            self._late_notes.update((note, note) for note in text.notes())

    def _short_and_plain(self, block: bytes, columns: Sequence[int], dtypes: Dtypes) -> Parsed | None:
        """A few lines are split sooner than polars can start its threads."""
        if not self.starts_plainly or len(block) > _SHORT_BYTES:
            return None
        plain = PlainRows.of(block.decode(), self.separator)
        if not plain or not self.is_plain_end(plain):
            return None
        cells = []
        for at in columns:
            text = pl.Series([cell or None for cell in plain.columns[at]], dtype=pl.String)
            pointed = dtypes.get(at) is pl.Float64 and self.float_mark == "."
            floats = text.cast(pl.Float64, strict=False) if pointed else text
            cells.append(floats if floats.null_count() == text.null_count() else text)
        return Parsed(cells, range(plain.height), plain.height)

    def _row_by_row(self, block: bytes, line: int, positions: Sequence[int]) -> Parsed:
        rows = list(self._data(block, line))
        cells = [pl.Series([row.cells[at] or None for row in rows], dtype=pl.String) for at in positions]
        return Parsed(cells, [row.line - line for row in rows], block.count(b"\n"))

    def _without_footer(self, block: bytes, line: int) -> bytes:
        blanks = f" \t\n{self.separator}".encode()
        if not block[block.rfind(b"\n", 0, -1) + 1 :].strip(blanks):
            block = block[: block.find(b"\n", len(block.rstrip(blanks))) + 1]
        start = len(block)
        for _ in range(TAIL_ROWS):
            start = block.rfind(b"\n", 0, max(start - 1, 0)) + 1
        if b'"' in block[start:]:  # as it must be, if that line starts within quotes
            start = outside_quotes(block, start)
        tail = block[start:]
        if self.starts_plainly and self.is_plain_end(PlainRows.of(tail.decode(), self.separator)):
            return block
        tail_line = line + count_byte(block, "\n") - tail.count(b"\n")
        footer = find_footer(list(self._rows(tail, tail_line)), self.layout)
        self._late_notes.update((note, note) for note in footer.notes)
        self.hints_at_totals |= footer.hints_at_totals
        if footer.start is None:
            return block
        return block[: len(block) - len(tail.split(b"\n", footer.start - tail_line)[-1])]

    def is_plain_end(self, rows: PlainRows | None) -> bool:
        """Whether these are rows of the table, with no footer."""
        shape = self.layout.shape
        if rows is None:
            return False
        return (len(rows.columns), rows.valued) == (shape.width, shape.valued) and rows.end_plainly
