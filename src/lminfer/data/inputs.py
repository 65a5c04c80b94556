"""The files behind a source."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from lminfer.data.agreement import file_identity
from lminfer.data.chains import ChainSource
from lminfer.data.paths import FileSource, RowlessFile
from lminfer.data.source import Source
from lminfer.data.streams import ExtendedSource
from lminfer.errors import Error
from lminfer.text.catalogue import opening

_MOST_CACHED_BYTES = 64 << 20


def _parts(source: Source | None) -> Sequence[Source | None]:
    if source and source.beneath:
        return _parts(source.beneath)
    if isinstance(source, ExtendedSource):
        return _parts(source.source)
    return source.parts if isinstance(source, ChainSource) else [source]


def files_within(source: Source | None) -> list[FileSource]:
    return [part for part in _parts(source) if isinstance(part, FileSource)]


@contextmanager
def cached_between_passes(source: Source) -> Iterator[None]:
    """For work that reads the rows several times. Longer files are read anew, so that memory stays flat."""
    files = files_within(source)
    for part in files:
        part.cache(_MOST_CACHED_BYTES / len(files))
    try:
        yield
    finally:
        for part in files:
            part.cache(0)


def keep_as_written(source: Source, shown: Sequence[str], used: Sequence[str]) -> None:
    """Have files give the columns that are only shown, such as identifiers, without changing a digit."""
    files = files_within(source)
    taken = {header for part in files for name in used for header in part.matches(name)}
    for name in shown:
        columns = [(part.file, part.header(name)) for part in files]
        if taken.isdisjoint(header for _, header in columns):
            as_text = not all(file.survives_as_numbers(header) for file, header in columns)
            for file, header in columns:
                file.keep(header, as_text=as_text)


def file_parts(source: Source | None) -> list[FileSource]:
    """The files that hold all of a source's rows, if files do."""
    parts, files = _parts(source), files_within(source)
    whole = all(isinstance(part, FileSource | RowlessFile) for part in parts)
    piped = any(part.origin == "standard input" or part.origin.startswith("/dev/fd/") for part in files)
    return files if whole and not piped else []


def check_apart(sources: Iterable[tuple[str, Source | None]]) -> None:
    """Refuse named sources that read the same cells of a file."""
    owners: dict[object, str] = {}
    for name, source in sources:
        for part in file_parts(source):
            for file in part.file.sources:
                cells = (file_identity(file.path), file.modified, part.options.sheet, part.options.range)
                if owners.setdefault(cells, name) != name:
                    raise Error(opening.rows_shared(owners[cells], name, file.name))
