"""Levels that are likelier one level typed in two ways than two levels."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from lminfer.errors import Error
from lminfer.text.catalogue import levels as words

_LETTER = r"[^\W\d_]"
# Signs that carry meaning stay: those of A+ and A-, C++ and C#, 1.5 and 1-2, A* and A'.
_SEPARATORS = re.compile(
    rf"""(?<={_LETTER})[-\s_.,/'’‐-―]+(?=[^\W_])(?!(?<=\s[-.])\d)  # between words; not a minus sign
    | (?<=\d)[-_]+(?={_LETTER}) | (?<!\d)\s+ | \s+(?!\d)
    | (?<=[\w)])[.,;:!]+$""",
    re.VERBOSE,
)
_ENCLOSED = re.compile(rf"""(?<!\w)(?:(['"])({_LETTER}.*?)\1|\(({_LETTER}.*?)\))(?!\w)""")
_ACCENTS = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_ASCII_SIGNS = {code: None for code in range(1, 128) if not chr(code).isalnum()}
_SAME_MARK = str.maketrans("‘’“”‐‑‒–—−", "''\"\"------")
_TAG = re.compile(r"(?i)</?(?:[abipsu]|br|em|strong|span|div|font|su[bp]|mark|code|small)(?:[ /][^<>\0]*)?>")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")  # a terminal's
_ENTITY = re.compile(r"&#?\w{1,30};")
_EMPHASIS = re.compile(r"(\*{1,3}|__|`)(\w.*?)\1")  # Markdown's, around a whole level


def _without_tags(text: str) -> str:
    text = _COLOUR.sub("", _TAG.sub("", text))
    if "&" not in text:
        return text
    import html  # its table of entities is slow to import

    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def cleaned(level: str) -> str:
    """A level without case, accents, spacing, markup, and punctuation that parts, encloses or ends words."""
    letters = _without_tags(level).casefold()
    if emphasised := _EMPHASIS.fullmatch(letters):
        letters = emphasised[2]
    if not letters.isascii():
        letters = _ACCENTS.sub("", unicodedata.normalize("NFKD", letters)).translate(_SAME_MARK)
        letters = unicodedata.normalize("NFC", letters)
    if letters.isalnum():
        return letters
    return _SEPARATORS.sub("", " ".join(_ENCLOSED.sub(r"\2\3", letters).split())) or level


def lookalikes(levels: Iterable[Any]) -> list[list[str]]:
    texts = [level for level in levels if isinstance(level, str)]
    # Levels may be millions, so they are first told apart in bulk, by their letters and digits alone.
    joined = unicodedata.normalize("NFKD", _without_tags("\0".join(texts)).casefold())
    bare = joined.translate(_ASCII_SIGNS) if joined.isascii() else re.sub(r"[^\w\0]|_", "", joined)
    if bare.count("\0") + 1 == len(set(bare.split("\0"))) == len(texts):
        return []
    alike: dict[str, list[str]] = {}
    for level in dict.fromkeys(texts):
        alike.setdefault(cleaned(level), []).append(level)
    return sorted(sorted(group) for group in alike.values() if len(group) > 1)


def check_lookalikes(column: str, levels: Iterable[Any], role: str | None = None) -> None:
    """`column` is spelt as in a formula, and `role` is the option that named it, if one did."""
    if groups := lookalikes(levels):
        case_only = all(len({level.lower() for level in group}) == 1 for group in groups)
        raise Error(words.look_alike(column, groups[:3], len(groups), case_only, role))
