"""Regular blocks of delimited text, parsed by polars at full speed.

polars pads short rows, ignores overlong ones when columns are selected, and has its own ideas on stray
quotes. So its result counts only where the block proves to hold nothing but whole rows of data.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.readers.cells import BLANKS, Dtypes
from lminfer.readers.decoding import count_byte
from lminfer.readers.finding.placement import TableLayout
from lminfer.readers.finding.rows import is_value, is_word
from lminfer.readers.splitting import NO_SEPARATOR, SPACES, WIDE_SPACES

_QUOTE, _LINE_END = b'"\n'
_CACHED_BYTES = 1 << 17


class Parsed(NamedTuple):
    cells: list[pl.Series]
    lines: Sequence[int] | Ints  # where each row starts, from 0
    line_count: int


class _Records(NamedTuple):
    """The rows of a block as polars counts them, which takes a blank line for one."""

    count_with_blanks: int
    filled: Sequence[int] | Ints  # those that hold more than separators
    lines: Sequence[int] | Ints  # where each of those starts
    line_count: int


class RegularParser:
    """Parses the cells at some positions, in the blocks of one pass."""

    def __init__(
        self, separator: str, layout: TableLayout, positions: Sequence[int], decimal: str, na: str | None
    ) -> None:
        """`decimal` is the mark of floats, and `na` a word for a missing number."""
        self._separator, self._layout, self._positions = separator, layout, positions
        self._mark = "\x1f" if separator == NO_SEPARATOR else separator
        self._decimal, self._na = decimal, na
        self._width = width = layout.shape.width
        self._last = last = layout.positions[-1]
        self._spare = [*range(layout.named_width, width), *(at for at in layout.spare if at < width)]
        self._wanted = sorted({*positions, last, *self._spare, *layout.positions[: len(positions) == 1]})
        # The last column is always parsed, to show short rows. If nobody wants it, floats check fastest.
        self._unwanted = {last} & layout.shape.valued - set(positions)
        # As a float, a name such as 2020 could come again unseen.
        numbered = any(is_value(cells[min(last, len(cells) - 1)]) for cells in layout.headers)
        self._always_text = {last} if numbered else set()

    def parse(self, block: bytes, dtypes: Dtypes) -> Parsed | None:
        """None if some line needs a closer look. `dtypes`, by position, are tried first."""
        if self._separator == WIDE_SPACES or self._last >= self._width:
            return None
        if self._separator == SPACES and not (block := _squeezed(block)):
            return None
        if (quoted := b'"' in block) and not _quotes_enclose_cells(block, self._mark):
            if any(f'{sign}"'.encode() in block for sign in {self._mark, *"\n \t"}) or block[0] == _QUOTE:
                return None
            quoted = False  # none opens a cell, so they are signs for inches or seconds
        dtypes = self._safe({**dict.fromkeys(self._unwanted, pl.Float64), **dtypes}, block)
        if (frame := self._frame(block, dtypes, quoted)) is None and dtypes:
            self._unwanted, dtypes = set(), {}
            frame = self._frame(block, dtypes, quoted)
        if frame is None:
            return None
        skipped = _blank_lines_first(block)
        unbroken = not quoted or count_byte(block, "\n") == skipped + frame.height
        records = self._counted_records(frame, block, skipped) if unbroken else None
        records = records or _records(block, self._mark, self._width, quoted)
        if records is None or records.count_with_blanks != skipped + frame.height:
            return None
        if len(records.filled) < frame.height:
            kept = np.zeros(records.count_with_blanks, np.bool_)
            kept[records.filled] = True
            frame = frame.filter(kept[skipped:])
        if self._holds_other_rows(frame, block, dtypes):
            return None
        columns = dict(zip(self._wanted, frame.rechunk().get_columns(), strict=True))
        return Parsed([columns[at] for at in self._positions], records.lines, records.line_count)

    def _safe(self, dtypes: Dtypes, block: bytes) -> Dtypes:
        """Those under which parsing hides nothing: not the zeros of 007, nor the thousands of 1.234."""
        unsafe: set[type] = {pl.Float64} if self._decimal == "," and b"." in block else set()
        if pl.Int64 in dtypes.values() and _has_leading_zeros(block, self._mark):
            unsafe.add(pl.Int64)
        return {at: kind for at, kind in dtypes.items() if kind not in unsafe and at not in self._always_text}

    def _frame(self, block: bytes, dtypes: Dtypes, quoted: bool) -> pl.DataFrame | None:
        if (0 not in dtypes or self._width == 1) and _has_comments(block):
            return None
        # polars would take a block that starts with "x^" for compressed data, and drop a byte-order mark.
        guarded = b"\n" + block if block.startswith((b"x", b"\x1f", b"(", b"\xef")) else block
        try:
            return pl.read_csv(
                guarded,
                has_header=False,
                skip_lines=_blank_lines_first(guarded),
                separator=self._mark,
                quote_char='"' if quoted else None,
                schema={str(at): dtypes.get(at, pl.String) for at in range(self._width)},
                columns=self._wanted if len(self._wanted) < self._width else None,
                null_values={str(at): self._na for at in dtypes} if self._na else None,
                decimal_comma=self._decimal == ",",
            )
        except pl.exceptions.PolarsError:
            return None

    def _counted_records(self, frame: pl.DataFrame, block: bytes, skipped: int) -> _Records | None:
        """As `_records`, where counts suffice: each row is a line, and is blank or has its last cell."""
        ends, count = frame.to_series(-1), skipped + frame.height
        if self._last < self._width - 1:
            return None
        filled: Sequence[int] | Ints = range(skipped, count)
        if ends.has_nulls():
            if _repeated_line_ends(block) != ends.null_count() + max(skipped - 1, 0):
                return None
            filled = np.flatnonzero(ends.is_not_null().to_numpy()) + skipped
        # Long rows show in the count of separators, and polars refuses them if it reads every column.
        if frame.width < self._width and count_byte(block, self._mark) != len(filled) * (self._width - 1):
            return None
        return _Records(count, filled, filled, count)

    def _holds_other_rows(self, frame: pl.DataFrame, block: bytes, dtypes: Dtypes) -> bool:
        """Whether there may be a cell in a spare column, a repeated header, a rule, or a row of blanks."""
        if any(frame[str(at)].null_count() < frame.height for at in self._spare):
            return True
        for cells in self._layout.headers:
            if not any(is_word(cells[at]) for at in dtypes if at < len(cells)) and _has_row(frame, cells):
                return True
        ends = frame.get_column(str(self._last))
        if ends.dtype == pl.String:
            if (ends := ends.unique()).str.starts_with("```").any():
                return True
            if not ends.has_nulls() and ends.str.contains(r"[\p{L}0-9]").all():
                return False
        elif not ends.has_nulls():
            return False
        return _has_row_of_signs(frame) and _has_line_of_signs(block, self._mark)


def _blank_lines_first(block: bytes) -> int:
    return next((at for at, byte in enumerate(block) if byte != _LINE_END), len(block))


def _has_leading_zeros(block: bytes, mark: str) -> bool:
    """Whether a zero and another digit may start a cell."""
    for part in _overlapping_parts(block, 2):
        before, first, second = part[:-2], part[1:-1], part[2:]
        # Line ends and blanks come before the quote in ASCII.
        if (
            ((before == ord(mark)) | (before <= _QUOTE)) & (first == ord("0")) & (second - ord("0") < 10)
        ).any():
            return True
    return re.match(b"0[0-9]", block) is not None


def _repeated_line_ends(block: bytes) -> int:
    found = (part == _LINE_END for part in _overlapping_parts(block, 1))
    return sum(int(np.count_nonzero(ends[1:] & ends[:-1])) for ends in found)


def _overlapping_parts(block: bytes, overlap: int) -> Iterator[AnyArray]:
    """Small enough for what is worked from them to stay in the cache."""
    data = np.frombuffer(block, np.uint8)
    return (data[start : start + _CACHED_BYTES + overlap] for start in range(0, len(data), _CACHED_BYTES))


def _quotes_enclose_cells(block: bytes, mark: str) -> bool:
    data, count = np.frombuffer(block, np.uint8), 0
    allowed = np.zeros(256, np.bool_)
    allowed[[ord(mark), _LINE_END, _QUOTE]] = True
    for number, part in enumerate(_overlapping_parts(block, 0)):
        quotes = np.flatnonzero(part == _QUOTE) + number * _CACHED_BYTES
        opening, closing = quotes[count % 2 :: 2], quotes[1 - count % 2 :: 2]
        # A block ends with a line end, which index -1 finds for a quote at its start.
        if not (allowed.take(data.take(opening - 1)).all() and allowed.take(data.take(closing + 1)).all()):
            return False
        count += len(quotes)
    return count % 2 == 0


def _records(block: bytes, mark: str, width: int, quoted: bool) -> _Records | None:
    """None unless each row is blank or has just this many cells."""
    data = np.frombuffer(block, np.uint8)
    signs = (data == ord(mark)) | (data == _LINE_END)
    places = np.flatnonzero(signs | (data == _QUOTE) if quoted else signs)
    kinds = data.take(places)
    ends = np.flatnonzero(kinds == _LINE_END)  # of lines, as indexes of `places`
    closing, separators = np.arange(len(ends)), np.diff(ends, prepend=-1) - 1
    if quoted:
        inside, is_mark = np.logical_xor.accumulate(kinds == _QUOTE), kinds == ord(mark)
        closing = np.flatnonzero(~inside[ends])
        # Between two ditto marks, several lines would each be a row.
        if len(closing) < len(ends) and (_counts(_counts(is_mark, ends) == width - 1, closing) > 1).any():
            return None
        separators = _counts(is_mark & ~inside, ends[closing])
    lengths = np.diff(places[ends[closing]], prepend=-1) - 1
    if not ((separators == width - 1) | (lengths == 0)).all():
        return None
    filled = np.flatnonzero(lengths > separators)
    return _Records(len(closing), filled, np.r_[0, closing + 1][filled], len(ends))


def _counts(marked: Bools, lasts: Ints) -> Ints:
    """How many are marked in each of the runs that end at these indexes."""
    counts: Ints = np.add.reduceat(marked, np.r_[0, lasts[:-1] + 1], dtype=np.int32)
    return counts


def _has_row(frame: pl.DataFrame, cells: list[str]) -> bool:
    """Whether some row may be these cells."""
    names = [
        name for name in frame.columns[-20:] if int(name) < len(cells) and frame[name].dtype == pl.String
    ]
    for name in reversed(names):
        if frame.height and (cell := cells[int(name)]):
            frame = frame.filter(frame[name].str.strip_chars(BLANKS) == cell)
    return frame.height > 0 and bool(names)


def _has_comments(block: bytes) -> bool:
    return b"#" in block and re.search(rb'\n[ \t"]*#(?!N/A)', b"\n" + block) is not None


def _has_row_of_signs(frame: pl.DataFrame) -> bool:
    """Whether some row has no letter or digit in any of these columns."""
    for name in reversed(frame.columns[-20:]):
        cells = frame[name]
        text = cells.dtype == pl.String
        frame = frame.filter(~cells.str.contains("[0-9A-Za-z]").fill_null(False) if text else cells.is_null())
    return frame.height > 0


def _has_line_of_signs(block: bytes, mark: str) -> bool:
    """Whether some line holds only blanks, or is a rule."""
    signs = re.escape((BLANKS.replace("\n", "") + mark + '"=:+|`-').encode())
    return re.search(b"\n[" + signs + b"]++\n", b"\n" + block) is not None


def _squeezed(block: bytes) -> bytes:
    """Aligned text with one space between cells, or nothing if that could alter a quoted cell."""
    if b'"' in block and any(spacing in block for spacing in (b"\t", b"  ", b"\n ", b" \n", b"\\")):
        return b""
    block = block.replace(b"\t", b" ")
    while b"  " in block:
        block = block.replace(b"    ", b" ").replace(b"  ", b" ")
    return block.replace(b"\n ", b"\n").replace(b" \n", b"\n").removeprefix(b" ")
