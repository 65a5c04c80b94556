"""Files as sources, and the notes about them."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from lminfer.data.notes import Note, private
from lminfer.data.source import Batch, Source, StartAgain
from lminfer.data.streams import as_batches
from lminfer.errors import Error, NoRows, counted, printable, quoted

if TYPE_CHECKING:
    from lminfer.data.files import ReadOptions, TableFile

_MOST_NOTES_ALIKE = 3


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


class FileSource(Source):
    """`among_others`: the file is one part of the data, so it is no fault if it has no rows."""

    def __init__(self, file: "TableFile", options: "ReadOptions", *, among_others: bool = False) -> None:
        self.file, self.options, self.names, self.origin = file, options, file.names, file.name
        self._among_others, self._rowless = among_others, False

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        from lminfer.data.files import TypesChanged

        headers = {name: self.header(name) for name in columns}
        frames = self.file.frames(list(dict.fromkeys(headers.values())) or self.names[:1])
        try:
            yield from as_batches(frames, headers, self.file.locate, self.origin)
        except TypesChanged:
            raise StartAgain from None
        except NoRows:
            if not self._among_others:
                raise
            self._rowless = True

    def notes(self, columns: Sequence[str]) -> list[str]:
        if self._rowless:
            return RowlessFile(self.origin).notes(columns)
        return self.file.notes(list(map(self.header, columns)))

    def share_read(self, rows: int) -> float | None:
        return self.file.progress(rows)


class RowlessFile(Source):
    """An empty file among others."""

    names = ()

    def __init__(self, name: str) -> None:
        self.origin = printable(name)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        return iter(())

    def notes(self, columns: Sequence[str]) -> list[str]:
        return [private(self.origin, "the file") + " has no rows."]


def expand_path(path: "str | os.PathLike[str]") -> list[str]:
    """The files that a path or glob means, sorted by name. An existing file is always that file."""
    text = os.path.expanduser(os.fsdecode(path))
    if "\0" in text or os.path.lexists(text) or not glob.has_magic(text):
        return [text]
    if not (found := sorted(set(filter(os.path.isfile, glob.glob(text, recursive=True))))):
        raise Error(f"No file matches {quoted(text)}.")
    return found


def open_file(path: str, options: "ReadOptions | None", *, among_others: bool) -> Source:
    from lminfer.data.files import EmptyFile, ReadOptions, open_table

    options = options or ReadOptions()
    try:
        return FileSource(open_table(path, options), options, among_others=among_others)
    except (NoRows, EmptyFile):
        if among_others:
            return RowlessFile(path)
        raise
