"""The notes on how a model's data was read. A file holds them as sentences, with no path and no cell."""

import re
from collections.abc import Iterable

from lminfer.errors import printable, quoted
from lminfer.text.catalogue import cells
from lminfer.text.message import worded

# These three sentences are part of the format, since `merge` and `update` compare what they say.
_UNIT = re.compile(r"Column ('.*') is in '(.*)': '…' is read without the unit\.")
_UNIT_UNDER_HEADER = re.compile(r"Column ('.*') is in '(.*)', as the row under its name says\.")
_DATE_ORDER = re.compile(r"Column ('.*') is read as (\S+) dates, as in '…'\.")


def saved_notes(notes: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(worded(note, "page") for note in notes))


def restored_notes(sentences: Iterable[str], columns: Iterable[str]) -> tuple[str, ...]:
    """Those on a column's unit or order of day and month become messages again."""
    whole_names = {printable(quoted(name)): name for name in columns}

    def column(found: re.Match[str]) -> str:
        return whole_names.get(found[1], found[1][1:-1])

    def restored(sentence: str) -> str:
        if found := _UNIT.fullmatch(sentence):
            return cells.unit(column(found), found[2], "…")
        if found := _UNIT_UNDER_HEADER.fullmatch(sentence):
            return cells.unit_under_header(column(found), found[2])
        if found := _DATE_ORDER.fullmatch(sentence):
            return cells.date_order(column(found), found[2], "…")
        return sentence

    return tuple(restored(printable(sentence)) for sentence in sentences)
