"""Regular blocks of delimited text, parsed by polars at full speed.

polars pads short rows, ignores overlong ones when columns are selected, and has its own ideas on stray
quotes. So its result counts only where the block proves to hold nothing but whole rows of data.
"""

import re
from collections.abc import Container, Sequence

import polars as pl

from lminfer.data.files.cells import BLANKS
from lminfer.data.files.layout import Layout
from lminfer.data.files.splitting import NO_SEPARATOR, SPACES, WIDE_SPACES


def parse_regular(
    block: bytes, separator: str, layout: Layout, positions: Sequence[int], floats: Container[int]
) -> list[pl.Series] | None:
    """The cells at these positions, or None if some line of the block needs a closer look."""
    width = layout.shape.width
    if separator == WIDE_SPACES or layout.positions[-1] >= width or _has_comments(block):
        return None
    if separator == SPACES and (block := _squeezed(block)) == b"":
        return None
    mark = "\x1f" if separator == NO_SEPARATOR else separator
    spare = [*range(layout.named_width, width), *(index for index in layout.spare if index < width)]
    last = layout.positions[-1]
    wanted = sorted({*positions, last, *spare})
    frame = _parse(block, mark, width, wanted, floats)
    if frame is None and any(index in floats for index in wanted):
        frame = _parse(block, mark, width, wanted, ())
    if frame is None or any(frame[str(index)].null_count() < frame.height for index in spare):
        return None
    ends = frame[str(last)]
    if ends.dtype == pl.String:
        ends = ends.str.strip_chars(BLANKS)
        repeats = [cells[-1 if len(cells) < width else last] for cells in layout.headers]
        if ends.is_in(repeats).any() or ends.str.contains("---|===|^```").any():
            return None
    gaps = ends.null_count() > 0 or (ends.dtype == pl.String and (ends == "").any())
    if gaps and _has_empty_rows(block, mark):
        return None
    quoted = b'"' in block
    if quoted and not _quotes_are_regular(block, mark):
        return None
    # With its last cell filled, no row is short. Long rows show in the count of separators, and polars
    # itself refuses them when it reads every column.
    regular = not gaps and last == width - 1
    regular = regular and (len(wanted) == width or count_byte(block, mark) == frame.height * (width - 1))
    return [frame[str(index)] for index in positions] if regular or _rows_fit(block, mark, width) else None


def count_byte(block: bytes, character: str) -> int:
    """As `bytes.count`, but several times faster on a large block."""
    if len(block) < 1 << 20:
        return block.count(ord(character))
    import numpy as np

    data, step = np.frombuffer(block, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(data[i : i + step] == ord(character))) for i in range(0, len(data), step))


def _parse(
    block: bytes, mark: str, width: int, wanted: list[int], floats: Container[int]
) -> pl.DataFrame | None:
    schema = {str(index): pl.Float64 if index in floats else pl.String for index in range(width)}
    try:
        # Without a header of ours, polars would take a block that starts with "x^" for compressed data.
        return pl.read_csv(
            mark.join(f'"{name}"' for name in schema).encode() + b"\n" + block,
            separator=mark,
            schema=schema,
            columns=wanted if len(wanted) < width else None,
        )
    except pl.exceptions.PolarsError:
        return None


def _has_comments(block: bytes) -> bool:
    return b"#" in block and re.search(rb'\n[ \t"]*#(?!N/A)', b"\n" + block) is not None


def _has_empty_rows(block: bytes, mark: str) -> bool:
    nothing = re.escape((BLANKS.replace("\n", "") + mark + '"=:+|-').encode())
    return re.search(b"\n(?:[" + nothing + b"]*+\n|```)", b"\n" + block) is not None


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
    ends = data[marks] == ord("\n")
    return len(ends) == np.count_nonzero(ends) * width and bool(ends[width - 1 :: width].all())
