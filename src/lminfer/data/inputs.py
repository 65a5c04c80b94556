"""The files behind a source."""

from os import PathLike

from lminfer.atomic import FilePath
from lminfer.data.chains import ChainSource
from lminfer.data.paths import FileSource, RowlessFile, is_same_file
from lminfer.data.source import Source
from lminfer.data.streams import ExtendedSource
from lminfer.errors import Error, quoted


def file_parts(source: Source | None) -> list[FileSource]:
    """The files that hold all of a source's rows, if files do."""
    if isinstance(source, ExtendedSource):
        return file_parts(source.source)
    parts = source.parts if isinstance(source, ChainSource) else [source]
    files = [part for part in parts if isinstance(part, FileSource)]
    whole = all(isinstance(part, FileSource | RowlessFile) for part in parts)
    piped = any(part.origin == "standard input" or part.origin.startswith("/dev/fd/") for part in files)
    return files if whole and not piped else []


def check_not_input(path: FilePath, source: Source | None, what: str) -> None:
    """Refuse to write over a model's own data."""
    if isinstance(path, str | PathLike) and any(
        is_same_file(part.file.path, path) for part in file_parts(source)
    ):
        raise Error(f"{what} would overwrite {quoted(path)}, the model's data. Choose another name.")
