"""Regular blocks of delimited text, parsed by polars at full speed.

polars pads short rows, ignores overlong ones when columns are selected, and has its own ideas on stray
quotes. So its result counts only where the block proves to hold nothing but whole rows of data.
"""

import re
from collections.abc import Container, Sequence

import polars as pl

from lminfer.readers.cells import BLANKS
from lminfer.readers.decoding import count_byte
from lminfer.readers.finding.layout import Layout
from lminfer.readers.finding.rows import is_value, is_word
from lminfer.readers.splitting import NO_SEPARATOR, SPACES, WIDE_SPACES


def parse_regular(
    block: bytes,
    separator: str,
    layout: Layout,
    positions: Sequence[int],
    floats: set[int],
    hopeful: set[int],
) -> list[pl.Series] | None:
    """The cells at these positions, or None if some line of the block needs a closer look.

    Columns in `floats` and `hopeful` are tried as floats. `hopeful` is emptied when that fails.
    """
    width = layout.shape.width
    if separator == WIDE_SPACES or layout.positions[-1] >= width:
        return None
    if (0 not in floats or width == 1) and _has_comments(block):
        return None
    if separator == SPACES and (block := _squeezed(block)) == b"":
        return None
    mark = "\x1f" if separator == NO_SEPARATOR else separator
    spare = [*range(layout.named_width, width), *(index for index in layout.spare if index < width)]
    last = layout.positions[-1]
    wanted = sorted({*positions, last, *spare, *layout.positions[: len(positions) == 1]})
    repeats = [cells[-1 if len(cells) < width else last] for cells in layout.headers]
    # As a float, a header such as 2020 could come again unseen.
    tried = (floats | hopeful) - ({last} if any(map(is_value, repeats)) else set())
    quoted = b'"' in block
    if quoted and not _quotes_are_regular(block, mark):
        return None
    frame = _parse(block, mark, width, wanted, tried, quoted=quoted)
    if frame is None and tried:
        hopeful.clear()
        frame = None if _has_comments(block) else _parse(block, mark, width, wanted, (), quoted=quoted)
    if frame is None or any(frame[str(index)].null_count() < frame.height for index in spare):
        return None
    if any(_has_row(frame, cells) for cells in layout.headers):
        return None
    ends = frame[str(last)]
    if ends.dtype == pl.String:
        ends = ends.unique().str.strip_chars(BLANKS)
        if ends.str.contains("---|===|^```").any():
            return None
    gaps = ends.has_nulls() or (ends.dtype == pl.String and (ends == "").any())
    if gaps and _may_have_empty_rows(frame) and _has_empty_rows(block, mark):
        return None
    # With its last cell filled, no row is short. Long rows show in the count of separators, and polars
    # itself refuses them when it reads every column.
    regular = not gaps and last == width - 1
    regular = regular and (len(wanted) == width or count_byte(block, mark) == frame.height * (width - 1))
    columns = dict(zip(wanted, frame.get_columns(), strict=True))
    return [columns[index] for index in positions] if regular or _rows_fit(block, mark, width) else None


def _parse(
    block: bytes, mark: str, width: int, wanted: list[int], floats: Container[int], *, quoted: bool
) -> pl.DataFrame | None:
    schema = {str(index): pl.Float64 if index in floats else pl.String for index in range(width)}
    # polars would take a block that starts with "x^" for compressed data, and drop a byte-order mark.
    guarded = block.startswith((b"x", b"\x1f", b"(", b"\xef"))
    try:
        return pl.read_csv(
            b"\n" + block if guarded else block,
            has_header=False,
            skip_lines=int(guarded),
            separator=mark,
            quote_char='"' if quoted else None,
            schema=schema,
            columns=wanted if len(wanted) < width else None,
        )
    except pl.exceptions.PolarsError:
        return None


def _has_row(frame: pl.DataFrame, cells: list[str]) -> bool:
    """Whether some row may be these cells."""
    names = [name for name in frame.columns[-20:] if int(name) < len(cells)]
    if any(frame[name].dtype != pl.String and is_word(cells[int(name)]) for name in names):
        return False
    for name in reversed(names):
        if frame.height and frame[name].dtype == pl.String and (cell := cells[int(name)]):
            frame = frame.filter(frame[name].str.strip_chars(BLANKS) == cell)
    return frame.height > 0 and any(frame[name].dtype == pl.String for name in names)


def _has_comments(block: bytes) -> bool:
    return b"#" in block and re.search(rb'\n[ \t"]*#(?!N/A)', b"\n" + block) is not None


def _may_have_empty_rows(frame: pl.DataFrame) -> bool:
    """Whether some row has no value in any of these columns."""
    for name in reversed(frame.columns[-20:]):
        cells = frame[name]
        text = cells.dtype == pl.String
        frame = frame.filter(~cells.str.contains("[0-9A-Za-z]").fill_null(False) if text else cells.is_null())
    return frame.height > 0


def _has_empty_rows(block: bytes, mark: str) -> bool:
    nothing = re.escape((BLANKS.replace("\n", "") + mark + '"=:+|`-').encode())
    return re.search(b"\n[" + nothing + b"]*+\n", b"\n" + block) is not None


def _squeezed(block: bytes) -> bytes:
    """Aligned text with one space between cells, or nothing if that could alter a quoted cell."""
    if b'"' in block and (
        b"\t" in block or b"  " in block or b"\n " in block or b" \n" in block or b"\\" in block
    ):
        return b""
    block = block.replace(b"\t", b" ")
    while b"  " in block:
        block = block.replace(b"    ", b" ").replace(b"  ", b" ")
    return block.replace(b"\n ", b"\n").replace(b" \n", b"\n").removeprefix(b" ")


def _quotes_are_regular(block: bytes, mark: str) -> bool:
    """Whether quotes only enclose whole cells, each within one line."""
    import numpy as np

    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    if len(quotes) % 2:
        return False
    allowed = np.zeros(256, bool)
    allowed[list(f'{mark}\n"'.encode())] = True
    # A block ends with a line end, which index -1 finds for a quote at its start.
    if not (allowed[data[quotes[::2] - 1]].all() and allowed[data[quotes[1::2] + 1]].all()):
        return False
    return not (np.searchsorted(quotes, np.flatnonzero(data == ord("\n"))) & 1).any()


def _rows_fit(block: bytes, mark: str, width: int) -> bool:
    """Whether each line has just this many cells, given regular quotes."""
    import numpy as np

    data = np.frombuffer(block, np.uint8)
    marks = data == ord(mark)
    if b'"' in block:
        marks &= ~np.logical_xor.accumulate(data == ord('"'))
    marks |= data == ord("\n")
    ends = data.take(np.flatnonzero(marks)) == ord("\n")
    return len(ends) == np.count_nonzero(ends) * width and bool(ends[width - 1 :: width].all())
