"""Measuring and wrapping text in terminal columns, of which a wide character takes two."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import repeat

from lminfer.errors import printable
from lminfer.table.escape import escape_text

WIDTH = 80


def width_of(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_character_width, text))


def padded(text: str, width: int, *, right: bool = False) -> str:
    space = " " * (width - width_of(text))
    return space + text if right else text + space


def widest(texts: Sequence[str]) -> int:
    return max(map(len if "".join(texts).isascii() else width_of, texts), default=0)


def all_padded(texts: Sequence[str], width: int, *, right: bool) -> list[str]:
    if "".join(texts).isascii():  # several times faster, and columns may have millions of cells
        return list(map(str.rjust if right else str.ljust, texts, repeat(width)))
    return [padded(text, width, right=right) for text in texts]


def shortened(name: object, most: int = 32) -> str:
    """A name on one line. A long one loses its middle, since names often differ only at their ends."""
    text = printable(str(name)).replace("\n", " ")
    most = most * len(text) // max(width_of(text), 1)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def wrap(text: str, *, first: str = "") -> str:
    """A paragraph that is safe for a terminal. It starts with `first`, and later lines hang under its end."""
    indent = width_of(first)
    return (first + ("\n" + " " * indent).join(lines_of(escape_text(text), WIDTH - indent))).rstrip()


def lines_of(text: str, width: int) -> list[str]:
    """Break at spaces, and inside a word only where it is longer than a line."""
    if width_of(text) <= width:
        return [text]
    lines: list[str] = []
    for word in text.split(" "):
        if lines and width_of(lines[-1]) + 1 + width_of(word) <= width:
            lines[-1] += " " + word
        else:
            lines.extend(_pieces(word, width))
    return lines


def _pieces(word: str, width: int) -> Iterator[str]:
    start = used = 0
    for position, character in enumerate(word):
        used += (size := _character_width(character))
        if used > width:
            yield word[start:position]
            start, used = position, size
    yield word[start:]


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1
