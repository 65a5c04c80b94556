"""What the parts of one data set must share, and the notes on them all."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress

from lminfer.errors import Error
from lminfer.text.catalogue import cells, opening
from lminfer.text.message import is_kind, only, worded

_MOST_NOTES_ALIKE = 3


def file_identity(path: "str | os.PathLike[str]") -> object:
    with suppress(OSError, ValueError):
        if (status := os.stat(path)).st_ino:
            return status.st_dev, status.st_ino
    return os.path.abspath(path)


def check_distinct(named_paths: Iterable[tuple[str, str]]) -> None:
    """Refuse a file that is reached twice, whether by one name, two globs or a link."""
    seen: dict[object, str] = {}
    for name, path in named_paths:
        if (identity := file_identity(path)) in seen:
            raise Error(opening.reached_twice(seen[identity], name))
        seen[identity] = name


def check_alike(parts: Iterable[tuple[str, Sequence[str]]]) -> None:
    """Refuse named parts whose notes give a column two units, or two orders of day and month."""
    first: dict[tuple[object, str], tuple[str, str]] = {}
    for name, notes in parts:
        for note in only(notes, cells.unit, cells.unit_under_header, cells.date_order):
            dated, facts = is_kind(note, cells.date_order), note.facts
            column, way = facts["column"], facts["order" if dated else "unit"]
            other_way, other = first.setdefault((note.kind, column), (way, name))
            if way != other_way:
                refusal = opening.date_orders_differ if dated else opening.units_differ
                raise Error(refusal(column, [other_way, way], [other, name]))


def condensed(notes: Iterable[str]) -> list[str]:
    """Distinct notes, of which those that many files share are given for the first few."""
    alike: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        alike.setdefault(worded(note, "page"), []).append(note)
    kept = []
    for some in alike.values():
        kept += some[:_MOST_NOTES_ALIKE]
        if rest := len(some[_MOST_NOTES_ALIKE:]):
            kept.append(opening.more_files(rest))
    return kept
