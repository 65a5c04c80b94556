"""A file's text as blocks of whole lines, in UTF-8 with one kind of line end."""

import codecs
import re
from collections.abc import Iterator

from lminfer.errors import Error
from lminfer.readers.cells import UNDECODED
from lminfer.readers.options import option
from lminfer.readers.source import LocalFile

LONGEST_LINE = 16 << 20
_LATIN = ["cp1252", "cp1250", "cp1254", "cp1257"]
_CODE_PAGES = [*_LATIN, "cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]

# Bad bytes are kept as a tag, so that they matter only in a column that is used.
codecs.register_error("lminfer.tag", lambda error: (UNDECODED, error.end))


class Text:
    """One pass over a file's text. Unless given, the encoding is settled by the first bytes beyond ASCII."""

    def __init__(self, source: LocalFile, encoding: str | None) -> None:
        self.source, self.encoding = source, encoding

    def chunks(self, size: int) -> Iterator[bytes]:
        """Pieces of UTF-8 whose line ends are all LF."""
        after_return = False
        for index, chunk in enumerate(self._decoded(size)):
            if index == 0:
                chunk = chunk.removeprefix(codecs.BOM_UTF8)
            if after_return:
                chunk = chunk.removeprefix(b"\n")
            after_return = chunk.endswith(b"\r")
            yield chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk else chunk

    def blocks(self, size: int, *, quotes: bool = True) -> Iterator[bytes]:
        """Pieces of about this size that end with a line, outside quotes."""
        rest = b""
        for chunk in self.chunks(size):
            first_end = chunk.find(b"\n")
            if len(rest) + (len(chunk) if first_end < 0 else first_end) > LONGEST_LINE:
                raise Error(
                    f"{self.source.name} has a line of over {LONGEST_LINE >> 20} MB, which is the limit."
                )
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

    def _decoded(self, size: int) -> Iterator[bytes]:
        decoder = None
        for index, chunk in enumerate(self.source.chunks(size)):
            if self.encoding is None and (not chunk.isascii() or (index == 0 and _is_wide(chunk))):
                self.encoding = self._guess(chunk, wide=index == 0 and _is_wide(chunk))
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
                raise Error(
                    f"Cannot read {self.source.name} with the encoding {self.encoding}: {error}."
                ) from None
        if decoder and decoder.getstate()[0]:
            yield UNDECODED.encode()

    def _guess(self, chunk: bytes, *, wide: bool) -> str:
        if not wide:
            # The last bytes may be half a character.
            text = codecs.getincrementaldecoder("utf-8")("lminfer.tag").decode(chunk, len(chunk) < 4096)
            bad = text.count(UNDECODED)
            good = len(text) - len(text.encode("ascii", "ignore")) - bad
            if bad * 2 <= good:
                return "utf-8"
        from charset_normalizer import from_bytes

        sample = chunk[:65536] if wide else b"\n".join(x for x in chunk.splitlines() if not x.isascii())
        # Lone bytes are accents or signs such as ° and µ, never another script.
        pages = _CODE_PAGES if re.search(rb"[\x80-\xff]{2}", sample) else _LATIN
        if pages is _LATIN and re.search(rb"\xa3 ?[0-9]", sample):  # an amount in pounds, not a Polish Ł
            pages = _LATIN[:1]
        matches = from_bytes(sample, cp_isolation=_WIDE if wide else pages, threshold=10)
        best = matches.best()
        if best is None:
            raise not_text(self.source)
        # A few accents fit many code pages equally well, and Western European is by far the most common.
        tied = [
            name for match in matches if match.chaos <= best.chaos for name in match.could_be_from_charset
        ]
        return "cp1252" if "cp1252" in tied else best.encoding

    def notes(self) -> list[str]:
        """The note for a guessed encoding."""
        if self.encoding is None or self.encoding.startswith("utf"):
            return []
        return [
            self.source.name + f" is not UTF-8, and is read as {self.encoding}. "
            "If letters look wrong, pass encoding= (--encoding)."
        ]


def not_text(source: LocalFile) -> Error:
    return Error(
        f"{source.name} is binary, and not a table in a known format. Save it as CSV, Parquet or Excel, "
        f"or if it is text, name its encoding, as in {option('encoding', 'utf-16')}."
    )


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
    if len(block) < 1 << 20:
        return block.count(ord(character))
    import numpy as np

    data, step = np.frombuffer(block, np.uint8), 1 << 18
    return sum(int(np.count_nonzero(data[i : i + step] == ord(character))) for i in range(0, len(data), step))


def _is_utf8(chunk: bytes) -> bool:
    """Checked in small parts, as a large string is slow to make and takes up to four times the room."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for start in range(0, len(chunk), 1 << 16):
            decoder.decode(chunk[start : start + (1 << 16)])
    except UnicodeDecodeError:
        return False
    return not decoder.getstate()[0]


def _is_wide(head: bytes) -> bool:
    marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
    return marked or head.count(0, 0, 1000) * 3 > min(len(head), 1000)
