"""Files as sources, and the notes about them."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from lminfer.data.source import Batch, Source, StartAgain
from lminfer.data.streams import as_batches
from lminfer.errors import Error, counted, printable, quoted

if TYPE_CHECKING:
    from lminfer.data.files import ReadOptions, TableFile

_MOST_NOTES_ALIKE = 3


class FileNote(str):
    """A note that may name a file or quote its cells, with a wording that does neither."""

    shareable: str


def shareable(note: str) -> str:
    """A note as it may go into a saved model."""
    return note.shareable if isinstance(note, FileNote) else note


def _file_note(text: str, file: str, columns: Iterable[str]) -> FileNote:
    names = set(map(quoted, columns))
    # A file named with one plain word, such as "data", is told from that word by what comes before it.
    before = r"(^|\b(?:of|in|into) )" if file.isalpha() else r"((?<![\w']))"
    plain = re.sub(rf"{before}{re.escape(file)}(?!\w)", r"\1the file", text)
    if re.match(r"(Line|Row)s? \d", plain):  # these quote a whole row
        plain = re.sub(r"(:|, starting with) '.*'", "", plain)
    plain = re.sub(
        r"(?<!\w)'.*?'(?!\w)",
        lambda m: "'…'" if m[0] not in names and re.search(r"\d", m[0]) else m[0],
        plain,
    )
    note = FileNote(text)
    note.shareable = plain[0].upper() + plain[1:]
    return note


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


def lacks_rows(error: Error) -> bool:
    """Whether all that is wrong with some data is that it has no rows."""
    return bool(re.search(r"^There are no rows in |( but no rows of data| holds no records)\.$", str(error)))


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
        except Error as error:
            if not (self._among_others and lacks_rows(error)):
                raise
            self._rowless = True

    def notes(self, columns: Sequence[str]) -> list[str]:
        if self._rowless:
            return RowlessFile(self.origin).notes(columns)
        notes = self.file.notes(list(dict.fromkeys(map(self.header, columns))))
        return [_file_note(note, printable(self.origin), self.names) for note in notes]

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
        return [_file_note(f"{self.origin} has no rows.", self.origin, ())]


def expand_path(path: "str | os.PathLike[str]") -> list[str]:
    """The files that a path or glob means, sorted by name. An existing file is always that file."""
    text = os.path.expanduser(os.fsdecode(path))
    if "\0" in text or os.path.lexists(text) or not glob.has_magic(text):
        return [text]
    if not (found := sorted(set(filter(os.path.isfile, glob.glob(text, recursive=True))))):
        raise Error(f"No file matches {quoted(text)}.")
    return found


def open_file(path: str, options: "ReadOptions | None", *, among_others: bool) -> Source:
    from lminfer.data.files import ReadOptions, open_table

    options = options or ReadOptions()
    try:
        return FileSource(open_table(path, options), options, among_others=among_others)
    except Error as error:
        if among_others and (lacks_rows(error) or str(error).endswith(" is empty.")):
            return RowlessFile(path)
        raise
