"""A file's text as blocks of whole lines, in UTF-8 with one kind of line end."""

import codecs
import re
from collections.abc import Iterator

import numpy as np

from lminfer.errors import Error
from lminfer.readers.cells import UNDECODED
from lminfer.readers.local_file import LocalFile
from lminfer.text.catalogue import opening

LONGEST_LINE = 16 << 20
# Those in which spreadsheets save tables. Not Big5 or Thai, which a few accents can pass for.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (*range(1250, 1258), 932, 949)),
    "gb18030",
]
# The Baltic page is rare, and its ų at the end of a word is the Danish ø.
_PRIOR_ODDS: dict[str | None, float] = {"Windows-1257": 0.25}
_SAMPLE_BYTES = 1 << 18

# Bad bytes are kept as a tag, so that they matter only in a column that is used.
codecs.register_error("lminfer.tag", lambda error: (UNDECODED, error.end))


class Text:
    """One pass over a file's text. Unless given, the encoding is settled by the first bytes beyond ASCII."""

    def __init__(self, source: LocalFile, encoding: str | None) -> None:
        self.source, self.encoding = source, encoding

    def chunks(self, size: int, lead: int = 0) -> Iterator[bytes]:
        """Pieces of UTF-8 whose line ends are all LF."""
        after_return = False
        for index, chunk in enumerate(self._decoded(size, lead)):
            if index == 0:
                chunk = chunk.removeprefix(codecs.BOM_UTF8)
            if after_return:
                chunk = chunk.removeprefix(b"\n")
            after_return = chunk.endswith(b"\r")
            yield _with_line_feeds(chunk) if b"\r" in chunk else chunk

    def blocks(self, size: int, *, lead: int = 0, quotes: bool = True) -> Iterator[bytes]:
        """Pieces of about this size that end with a line, outside quotes."""
        rest = b""
        for chunk in self.chunks(size, lead):
            first_end = chunk.find(b"\n")
            if len(rest) + (len(chunk) if first_end < 0 else first_end) > LONGEST_LINE:
                raise Error(opening.long_line(self.source.name, LONGEST_LINE >> 20))
            if first_end < 0:
                rest += chunk
                continue
            end = chunk.rfind(b"\n") + 1
            block, rest = rest + chunk[:end], chunk[end:]
            del chunk
            if quotes and b'"' in block:
                end = outside_quotes(block, len(block))
                block, rest = block[:end], block[end:] + rest
            if block:
                yield block
        if rest:
            yield rest if rest.endswith(b"\n") else rest + b"\n"

    def _decoded(self, size: int, lead: int) -> Iterator[bytes]:
        decoder = None
        for index, chunk in enumerate(self.source.chunks(size, lead)):
            if self.encoding is None and (not chunk.isascii() or (index == 0 and 0 in chunk[:4])):
                self.encoding = self._detect(chunk)
            if self.encoding is None:
                yield chunk
                continue
            decoder = decoder or codecs.getincrementaldecoder(self.encoding)("lminfer.tag")
            if self.encoding == "utf-8" and not decoder.getstate()[0] and _is_utf8(chunk):
                yield chunk
                continue
            try:
                yield decoder.decode(chunk).encode(errors="replace")
            except UnicodeError as error:
                raise Error(opening.undecodable(self.source.name, self.encoding, str(error))) from None
        if decoder and decoder.getstate()[0]:
            yield UNDECODED.encode()

    def _detect(self, chunk: bytes) -> str:
        if 0 not in chunk[:4]:  # digits and repeats would drown the few words that tell
            start = max(int(np.argmax(np.frombuffer(chunk, np.uint8) > 127)) - 1000, 0)
            words = dict.fromkeys(re.split(rb"[\t-\r -?]+", chunk[start : start + _SAMPLE_BYTES]))
            chunk = b" ".join(word for word in words if not word.isascii())
            if _is_mostly_utf8(chunk):
                return "utf-8"
        import chardet  # slow to import

        found = chardet.detect_all(chunk, ignore_threshold=True, include_encodings=_ENCODINGS)
        best = max(found, key=lambda guess: guess["confidence"] * _PRIOR_ODDS.get(guess["encoding"], 1))
        if best["encoding"] is None:
            raise Error(opening.binary(self.source.name))
        return codecs.lookup(best["encoding"]).name

    def notes(self) -> list[str]:
        """The note for a guessed encoding."""
        if self.encoding is None or self.encoding.startswith("utf"):
            return []
        return [opening.guessed_encoding(self.source.name, self.encoding)]


def _with_line_feeds(chunk: bytes) -> bytes:
    data = np.frombuffer(chunk, np.uint8)
    if chunk.endswith(b"\r") or (data.take(np.flatnonzero(data == ord("\r")) + 1) != ord("\n")).any():
        return chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return chunk.replace(b"\r", b"")  # several times faster


def outside_quotes(block: bytes, end: int) -> int:
    """The last start of a line, up to the one at `end`, with an even number of quotes before it.

    If none is near, the odd quote is taken for a stray one, such as a sign for inches.
    """
    odd, start = (count_byte(block, '"') - block.count(b'"', end)) % 2, end
    while odd and start and end - start < 1 << 18:
        previous = block.rfind(b"\n", 0, start - 1) + 1
        odd ^= block.count(b'"', previous, start) % 2
        start = previous
    return end if odd else start


def count_byte(block: bytes, character: str) -> int:
    """As `bytes.count`, but several times faster on a large block."""
    if len(block) < 1 << 15:
        return block.count(ord(character))
    data, step = np.frombuffer(block, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(data[i : i + step] == ord(character))) for i in range(0, len(data), step))


def _is_mostly_utf8(words: bytes) -> bool:
    """Whether whole characters beyond ASCII far outnumber bad bytes, as they do not in a code page."""
    text = words.decode(errors="replace")
    return len(text) - len(text.encode("ascii", "ignore")) >= 3 * text.count("\ufffd")


def _is_utf8(chunk: bytes) -> bool:
    """Checked in small parts, as a large string is slow to make and takes up to four times the room."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(chunk), 1 << 16):
            decoder.decode(chunk[start : start + (1 << 16)])
    except UnicodeDecodeError:
        return False
    return not decoder.getstate()[0]
