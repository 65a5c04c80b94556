"""Notes on how data was read. A saved model or a report must hold no path and no cell of it."""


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
