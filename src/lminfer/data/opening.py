"""From whatever a user gives as data to a source."""

import io
import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from lminfer.columns import unnamed
from lminfer.data.chains import ChainSource
from lminfer.data.conversion import check_aligned, library_of, sliceable
from lminfer.data.frames import FrameSource, is_scalar
from lminfer.data.paths import expand_path, open_file, open_files
from lminfer.data.source import Source
from lminfer.data.streams import ArrowStreamSource, ExtendedSource, open_lazy
from lminfer.errors import Error, type_of
from lminfer.lineage import record_input
from lminfer.text.catalogue import data as messages

if TYPE_CHECKING:
    from lminfer.readers import ReadOptions

# A table of polars, pandas or Arrow, a dict of columns, a path or glob, a lazy frame, or a sequence of these.
Data: TypeAlias = Any
# The name of a column, or a value for each row.
ColumnOrValues: TypeAlias = Any

_RECORDS_A_BATCH = 20_000


def _is_path(data: Data) -> bool:
    return isinstance(data, str | os.PathLike)


def _is_record(data: Data) -> bool:
    return isinstance(data, Mapping) and bool(data) and all(map(is_scalar, data.values()))


def _of_records(records: list[Any]) -> Source:
    names = dict.fromkeys(name for row in records for name in row)
    return FrameSource({name: [row.get(name) for row in records] for name in names})


def _record_batches(records: Iterator[Any]) -> Iterator[Source]:
    while some := list(map(_copied_record, islice(records, _RECORDS_A_BATCH))):
        yield _of_records(some)


def _copied_record(record: Any) -> dict[Any, Any]:
    if not _is_record(record):
        raise Error(messages.records_then_other())
    return dict(record)


def _parts(items: Iterable[Data], options: "ReadOptions | None") -> Iterator[Source]:
    for item in items:
        if _is_path(item):
            yield from open_files(expand_path(item), options)
        else:
            yield open_source(item, options)


def _open_paths(paths: list[Any], options: "ReadOptions | None") -> Source:
    files = [file for path in paths for file in expand_path(path)]
    if len(files) == 1:
        return open_file(files[0], options)
    return ChainSource(open_files(files, options))


def _open_sequence(data: Iterable[Data], options: "ReadOptions | None") -> Source:
    items = iter(data)
    head = list(islice(items, 1))
    # Files can be read again, whatever listed them.
    if isinstance(data, Collection) or (head and _is_path(head[0])):
        listed = [*head, *items]
        if listed and all(map(_is_path, listed)):
            return _open_paths(sorted(listed, key=os.fspath) if isinstance(data, Set) else listed, options)
        if listed and all(map(_is_record, listed)):
            return _of_records(listed)
        return ChainSource(list(_parts(listed, options)))
    if head and _is_record(head[0]):
        return ChainSource(_record_batches(chain(head, items)))
    return ChainSource(_parts(chain(head, items), options))


def _open_on_cluster(data: Data, options: "ReadOptions | None", client: Any) -> Source:
    if client is not None and not hasattr(client, "scheduler_info"):
        raise Error(messages.not_a_client(type_of(client)))
    from lminfer.data.cluster import ClusterFilesSource, DaskFrameSource

    if library_of(data) == "dask" and hasattr(data, "columns") and data.ndim == 2:
        return DaskFrameSource(data, client)
    several = isinstance(data, list | tuple | Iterator) and not library_of(data)
    paths = list(data) if several else [data]
    if not paths or not all(map(_is_path, paths)) or "-" in paths:
        raise Error(messages.not_on_cluster())
    for path in paths:
        record_input(path)
    return ClusterFilesSource(list(map(os.fsdecode, paths)), options, client)


def open_source(data: Data, options: "ReadOptions | None" = None, *, client: Any = None) -> Source:
    """With a Dask `client`, its workers read the files."""
    if isinstance(data, Source):
        return data
    library = library_of(data)
    if library == "dask" or client is not None:
        return _open_on_cluster(data, options, client)
    if hasattr(type(data), "collect_batches"):
        return open_lazy(data)
    tabular = library in ("polars", "pandas", "pyarrow") and hasattr(data, "columns")
    if tabular or isinstance(data, Mapping) or (isinstance(data, np.ndarray) and data.dtype.names):
        return FrameSource(data)
    if _is_path(data):
        return _open_paths([data], options)
    if isinstance(data, io.IOBase):
        raise Error(messages.open_file_given())
    if hasattr(data, "__arrow_c_stream__") and not library:
        return ArrowStreamSource(data)
    if not is_scalar(data) and not hasattr(data, "shape"):
        return _open_sequence(data, options)
    raise Error(messages.not_data(type_of(data), matrix=isinstance(data, np.ndarray)))


def with_columns(source: Source, roles: Mapping[str, ColumnOrValues]) -> tuple[Source, list[str | None]]:
    """Each role's column name, and a source that also holds the roles that were given as values."""
    as_values = [role for role, given in roles.items() if given is not None and not isinstance(given, str)]
    if as_values and source.remote:
        raise Error(messages.values_on_cluster(as_values[0]))
    if as_values and not source.keeps_order():
        raise Error(messages.order_may_change(as_values[0]))
    if as_values and isinstance(source, FrameSource):
        check_aligned({"the data": source.table, **roles})
    extra = {unnamed(role): sliceable(roles[role], role) for role in as_values}
    names = [unnamed(role) if role in as_values else given for role, given in roles.items()]
    return ExtendedSource(source, extra) if extra else source, names
