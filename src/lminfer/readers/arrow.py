"""What polars loses of an Arrow column, or panics on: declared levels, offsets from UTC and rare types."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from types import SimpleNamespace
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from lminfer.errors import Error
from lminfer.text.catalogue import data

_COMMON_TYPES = {pa.type_for_alias(name).id for name in ("f8", "f4", "i8", "i4", "utf8", "large_utf8")}
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
# pandas stores a period as a count of such units since 1970.
_PERIODS = {"Y-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}


def declares_levels(field: pa.Field) -> bool:
    """Whether a column is a dictionary in the user's order. That of a polars Categorical is arbitrary."""
    categorical = any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())
    return pa.types.is_dictionary(field.type) and not categorical


def enum_levels(field: pa.Field) -> list[str] | None:
    """The levels that polars declares for an Enum, each as "length;text". It panics on damaged ones."""
    if (declared := (field.metadata or {}).get(b"_PL_ENUM_VALUES2")) is None:
        return None
    levels, start = [], 0
    while start < len(declared):
        text = declared.index(b";", start) + 1
        start = text + int(declared[start : text - 1].lstrip(b"-"))
        levels.append(declared[text:start].decode())
    return levels


def check_field_text(field: pa.Field) -> None:
    """Raises `UnicodeError` where polars would panic: on damaged names and metadata within a type."""
    for text in (field.name.encode(), *chain.from_iterable((field.metadata or {}).items())):
        text.decode()
    for at in range(field.type.num_fields):
        check_field_text(field.type.field(at))


def has_offset(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(dtype) and (dtype.tz or "").startswith(("+", "-")))


def column_of(table: Any, index: int) -> Any:
    """A column of a table or record batch, with what its field says of it applied."""
    field, values = table.schema.field(index), table.column(index)
    if pa.types.is_dictionary(field.type) and not declares_levels(field):
        return pl.Series(values)
    metadata = field.metadata or {}
    extension, details = (metadata.get(b"ARROW:extension:" + key, b"") for key in (b"name", b"metadata"))
    if extension == b"pandas.period":
        return _periods(values, json.loads(details)["freq"], field.name)
    if pa.types.is_dictionary(field.type):
        if extension == b"pandas.interval":
            return _bins(values, json.loads(details)["closed"])
        if closed := getattr(field.type.value_type, "closed", None):  # straight from pandas
            return _bins(values, closed)
    return values


@contextmanager
def without_pandas_intervals() -> Iterator[None]:
    """Once pandas has registered its type for intervals, it fails on the bins that it saved itself."""
    import pandas as pd

    registered = pa.array(pd.arrays.IntervalArray.from_breaks([0, 1])).type
    pa.unregister_extension_type(registered.extension_name)
    try:
        yield
    finally:
        pa.register_extension_type(registered)


def _bins(values: Any, closed: str) -> pa.DictionaryArray:
    """The bins of pandas.cut, spelt as pandas spells them."""
    coded = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    left, right = "[" if closed in ("left", "both") else "(", "]" if closed in ("right", "both") else ")"
    names = [f"{left}{ends['left']}, {ends['right']}{right}" for ends in coded.dictionary.to_pylist()]
    return pa.DictionaryArray.from_arrays(coded.indices, pa.array(names))


def to_series(values: Any, name: str) -> pl.Series:
    """A time with an offset comes in UTC."""
    if isinstance(values, pl.Series):
        return values
    dtype = values.type
    if isinstance(values, pa.Array) and dtype.id in _COMMON_TYPES:
        # Given the array itself, polars imports pyarrow.compute, which takes a tenth of a short command.
        return pl.Series(SimpleNamespace(__arrow_c_array__=values.__arrow_c_array__))
    if has_offset(dtype):
        values = values.cast(pa.timestamp(dtype.unit, "UTC"))
    elif pa.types.is_decimal256(dtype):
        values = values.cast(pa.string()).cast(pa.float64())  # rounded correctly, as a direct cast is not
    elif pa.types.is_interval(dtype):
        return _durations(values, name)
    elif getattr(dtype, "extension_name", "") == "pandas.period":  # once pandas has registered the type
        return _periods(values.cast(dtype.storage_type), dtype.freq, name)
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        if _polars_holds(values.type):  # a panic prints before it can be caught
            return pl.Series(values)
    raise Error(data.unusable_type(name, str(dtype)))


def _polars_holds(dtype: pa.DataType) -> bool:
    lacking = (
        has_offset,
        pa.types.is_decimal256,
        pa.types.is_interval,
        pa.types.is_union,
        pa.types.is_run_end_encoded,
        pa.types.is_list_view,
        pa.types.is_large_list_view,
    )
    return not any(test(dtype) for test in lacking) and all(
        _polars_holds(dtype.field(at).type) for at in range(dtype.num_fields)
    )


def _durations(intervals: Any, name: str) -> pl.Series:
    array = intervals.combine_chunks() if isinstance(intervals, pa.ChunkedArray) else intervals
    parts = np.frombuffer(array.buffers()[1], _INTERVAL, len(array), array.offset * _INTERVAL.itemsize)
    missing = pl.Series(array.is_null()).to_numpy()
    if parts["months"][~missing].any():
        raise Error(data.calendar_duration(name))
    elapsed = parts["days"].astype("m8[D]") + (parts["nanoseconds"] // 1000).astype("m8[us]")
    return pl.Series(np.where(missing, np.timedelta64("NaT", "us"), elapsed))


def _periods(ordinals: Any, frequency: str, name: str) -> pl.Series:
    """The instant at which each period starts."""
    if frequency not in _PERIODS:
        raise Error(data.unusable_type(name, f"periods of {frequency}"))
    counts = pl.Series(ordinals).fill_null(np.iinfo(np.int64).min).to_numpy()  # NumPy's NaT
    return pl.Series(counts.view(f"M8[{_PERIODS[frequency]}]").astype("M8[us]"))


def resized(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """The same rows in batches of at most `size`, with small ones joined."""
    pending: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        for start in range(0, len(batch), size):
            part = batch.slice(start, size)
            if rows + len(part) > size:
                yield _joined(pending)
                pending, rows = [], 0
            pending.append(part)
            rows += len(part)
    if pending:
        yield _joined(pending)


def _joined(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    return pa.concat_batches(batches) if len(batches) > 1 else batches[0]
