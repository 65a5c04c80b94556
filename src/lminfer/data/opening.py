"""From whatever a user gives as data to a source."""

import glob
import io
import os
from collections.abc import Mapping
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from lminfer.data.conversion import library_of, sliceable
from lminfer.data.frames import FrameSource, is_scalar
from lminfer.data.source import Source
from lminfer.data.streams import ChainSource, ExtendedSource, FileSource, LazySource
from lminfer.errors import Error, quoted

if TYPE_CHECKING:
    from lminfer.data.files import ReadOptions

# A table of polars, pandas or Arrow, a dict of columns, a path or glob, a lazy frame, or a sequence of these.
Data: TypeAlias = Any
# The name of a column, or a value for each row.
ColumnOrValues: TypeAlias = Any


def expand_path(path: "str | os.PathLike[str]") -> list[str]:
    """The files that a path or glob means. An existing file is always that file."""
    text = os.path.expanduser(os.fspath(path))
    if "\0" in text or os.path.lexists(text) or not glob.has_magic(text):
        return [text]
    if not (found := sorted(filter(os.path.isfile, glob.glob(text, recursive=True)))):
        raise Error(f"No file matches {quoted(text)}.")
    return found


def _open_files(path: "str | os.PathLike[str]", options: "ReadOptions | None") -> Source:
    from lminfer.data.files import ReadOptions, open_table

    files: list[Source] = [
        FileSource(open_table(file, options or ReadOptions())) for file in expand_path(path)
    ]
    return files[0] if len(files) == 1 else ChainSource(files)


def open_source(data: Data, options: "ReadOptions | None" = None) -> Source:
    if isinstance(data, Source):
        return data
    library = library_of(data)
    if hasattr(data, "collect_batches"):
        return LazySource(data)
    tabular = library in ("polars", "pandas", "pyarrow") and hasattr(data, "columns")
    if tabular or isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
        return FrameSource(data)
    if isinstance(data, str | os.PathLike):
        return _open_files(data, options)
    if isinstance(data, io.IOBase):
        raise Error("The data is an open file. Give its path instead.")
    if isinstance(data, list | tuple):
        if data and all(isinstance(row, Mapping) and all(map(is_scalar, row.values())) for row in data):
            names = dict.fromkeys(name for row in data for name in row)
            return FrameSource({name: [row.get(name) for row in data] for name in names})
        return ChainSource([open_source(part, options) for part in data])
    if hasattr(data, "__iter__") and not is_scalar(data) and not hasattr(data, "shape"):
        parts = iter(data)
        head = list(islice(parts, 1))
        if head and isinstance(head[0], str | os.PathLike):  # files can be read again, whatever listed them
            return open_source([*head, *parts], options)
        return ChainSource(open_source(part, options) for part in chain(head, parts))
    if hasattr(data, "__arrow_c_stream__") and not library:
        import polars as pl

        return LazySource(pl.scan_arrow_c_stream(data), repeatable=False)
    hint = " For a matrix of predictors, use lm.fit_arrays(X, y)." if isinstance(data, np.ndarray) else ""
    raise Error(
        f"The data must be a table, a dict of columns, a path or batches, not a {type(data).__name__}.{hint}"
    )


def with_columns(source: Source, roles: Mapping[str, ColumnOrValues]) -> tuple[Source, list[str | None]]:
    """Each role's column name, and a source that also holds the roles that were given as values."""
    extra = {
        f"({role})": sliceable(given, role)
        for role, given in roles.items()
        if given is not None and not isinstance(given, str)
    }
    names = [f"({role})" if f"({role})" in extra else given for role, given in roles.items()]
    return ExtendedSource(source, extra) if extra else source, names
