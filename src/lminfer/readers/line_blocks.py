"""A text file's blocks of lines: its head, a range of them, and their parsing on threads."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from lminfer.errors import Error
from lminfer.readers.decoding import Text, outside_quotes
from lminfer.readers.options import CellRange
from lminfer.readers.regular_blocks import Parsed
from lminfer.text.catalogue import opening

_HEAD_BYTES = 1 << 16
_CONTROLS = bytes([*range(1, 9), *range(14, 26)])


def head_of(text: Text, span: CellRange) -> str:
    """The first lines of the span."""
    head = b""
    for block in within_lines(text.blocks(_HEAD_BYTES), span.first, span.last):
        if not head and _is_binary(block[:4096]):
            raise Error(opening.binary(text.source.name))
        head += block
        filled = sum(map(bool, head[: 1 << 20].split(b"\n", 2000)[:-1]))
        if filled >= 200 or (len(head) > 2 << 20 and head.count(b"\n") > 3):
            break
    if re.match(rb"(?i)\s*<(?:!doctype|html|\?xml|table)", head):
        raise Error(opening.web_page(text.source.name))
    return head.decode()


def _is_binary(sample: bytes) -> bool:
    controls = len(sample) - len(sample.translate(None, _CONTROLS))
    if b"\0" in sample:  # some programs pad cells with it
        if not sample.strip(b"\0\n"):
            return True
        controls += len(re.findall(rb'\0+[^\0\s,;|"]', sample))
    return controls * 50 > len(sample)


def within_lines(blocks: Iterator[bytes], first: int, last: int | None) -> Iterator[bytes]:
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


def parsing_ahead(
    blocks: Iterator[bytes], size: int, parse: Callable[[bytes], Parsed | None]
) -> Iterator[tuple[bytes, Parsed | None, bool]]:
    """Each block, its cells, and whether it is the last, which is left unparsed for its footer to be cut.

    Two threads keep polars busy while the next block is read and the one before is typed.
    """
    block = next(blocks, b"")
    with ThreadPoolExecutor(2) as pool:
        pending: deque[tuple[bytes, Future[Parsed | None]]] = deque()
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


def pieces(block: bytes, size: int) -> Iterator[bytes]:
    """A block in parts of about this size."""
    while block:
        end = block.find(b"\n", size) + 1 or len(block)
        if end < len(block):
            end = outside_quotes(block[:end], end) or len(block)
        yield block[:end]
        block = block[end:]
