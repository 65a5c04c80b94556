"""Notes on how data was read. A saved model or a report must hold no path and no cell of it."""

from collections.abc import Iterable

from lminfer.errors import counted

_MOST_NOTES_ALIKE = 3


class Note(str):
    """Text with a second wording that is fit to share. Joining with `+` keeps both; formatting does not."""

    shareable: str

    def __add__(self, other: str) -> "Note":
        return private(f"{self}{other}", self.shareable + getattr(other, "shareable", other))

    def __radd__(self, other: str) -> "Note":
        return private(f"{other}{self}", other + self.shareable)


def private(text: str, instead: str = "") -> Note:
    """A part of a note that is replaced, or left out, when the note is shared."""
    note = Note(text)
    note.shareable = instead
    return note


def shareable(note: str) -> str:
    """A note as it may go into a saved model."""
    return note.shareable[:1].upper() + note.shareable[1:] if isinstance(note, Note) else note


def condensed(notes: Iterable[str]) -> list[str]:
    """Distinct notes, of which those that many files share are given for the first few."""
    alike: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        alike.setdefault(shareable(note), []).append(note)
    kept = []
    for some in alike.values():
        kept += some[:_MOST_NOTES_ALIKE]
        if rest := len(some[_MOST_NOTES_ALIKE:]):
            kept.append(f"The same goes for {counted(rest, 'more file')}.")
    return kept
