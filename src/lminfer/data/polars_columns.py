"""Columns of polars. Long ones are read from their Arrow buffers, which is quicker than its query engine."""

from functools import lru_cache
from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.columns import (
    Column,
    Labels,
    Numbers,
    Temporal,
    with_gaps,
    without_unused,
)
from lminfer.data.python_values import BOOLEANS, from_objects, text_labels
from lminfer.errors import Error
from lminfer.forking import check_polars_usable
from lminfer.numerics.string_views import numbered_strings, worth_numbering
from lminfer.text.catalogue import data
from lminfer.times import TICKS_PER_DAY

FEW_ROWS = 20_000  # below this, a call into the polars query engine costs more than it saves
_MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3}
_FEW_LEVELS = 100  # which are quicker to read one by one than to ask the query engine for


def values_and_nulls(series: Any) -> tuple[AnyArray, Bools]:
    """A numeric column's values, which are arbitrary where it is null, and those rows. It must have some."""
    array = series.to_arrow()
    (validity, values), start, rows = array.buffers(), array.offset, len(array)
    valid = np.frombuffer(validity, np.uint8)[start // 8 : (start + rows + 7) // 8]
    null = np.unpackbits(~valid, bitorder="little")[start % 8 :][:rows].view(np.bool_)
    return np.frombuffer(values, str(series.dtype).lower(), start + rows)[start:], null


def codes_and_levels(series: Any) -> tuple[Ints, list[str]]:
    """A text column's distinct values, and each row's position among them. A null counts as empty text."""
    import polars as pl

    series = series.fill_null("") if series.null_count() else series
    array = series.to_arrow(compat_level=pl.CompatLevel.newest())
    _, views, *buffers = array.buffers()
    words = np.frombuffer(views, np.int64, 2 * len(array), 16 * array.offset).reshape(-1, 2)
    firsts, codes = numbered_strings(words, np.array([b.address if b else 0 for b in buffers], np.int64))
    few = len(firsts) <= _FEW_LEVELS
    return codes, [series[row] for row in firsts.tolist()] if few else series.gather(firsts).to_list()


def codes_of(series: Any) -> Ints:
    import polars as pl

    physical = series.cast(pl.Int8) if series.dtype == pl.Boolean else series.to_physical()
    if series.null_count():
        return np.asarray(physical.cast(pl.Int32).fill_null(-1).to_numpy())
    codes: Ints = physical.to_numpy().astype(np.int32)
    return codes


def _numbers_with_nulls(series: Any) -> Numbers:
    if series.dtype.is_float() and len(series) < FEW_ROWS:
        return Numbers(series.to_numpy())
    check_polars_usable()
    if series.dtype.is_float():
        return Numbers(series.fill_null(np.nan).to_numpy())
    return with_gaps(series.fill_null(0).to_numpy(), series.is_null().to_numpy())


@lru_cache(maxsize=64)
def _numpy_holds(kind: Any) -> bool:
    """Whether a type of polars is one of NumPy's numeric types."""
    import polars as pl

    return bool(kind.is_float() or (kind.is_integer() and kind not in (pl.Int128, pl.UInt128)))


def from_polars(series: Any, name: str) -> Column:
    dtype = series.dtype
    kind: Any = type(dtype)
    if _numpy_holds(kind):
        return _numbers_with_nulls(series) if series.null_count() else Numbers(series.to_numpy())
    import polars as pl

    if kind is pl.Object or (kind in (pl.String, pl.Categorical) and len(series) < FEW_ROWS / 20):
        return from_objects(series.to_list(), name)
    check_polars_usable()
    if dtype.is_numeric() or kind is pl.Null:
        return from_polars(series.cast(pl.Float64), name)
    if kind is pl.Boolean:
        return Labels(codes_of(series), BOOLEANS, "boolean")
    if kind is pl.Enum:
        return text_labels(codes_of(series), dtype.categories.to_list(), ordered=True)
    if kind is pl.Categorical:
        # Its dictionary may be shared with every other column in the process.
        codes = codes_of(series)
        used = without_unused(Labels(codes, range(codes.max() + 1)))
        return text_labels(used.codes, [dtype.categories[code] for code in used.levels])
    if kind is pl.String:
        if worth_numbering(len(series)):
            return text_labels(*codes_and_levels(series))
        codes = codes_of(series.cast(pl.Categorical(pl.Categories.random())))
        # Polars lists its categories one at a time, so each is read from a row that has it.
        rows = np.empty(codes.max() + 2, np.int64)
        rows[codes] = np.arange(len(codes))
        return text_labels(codes, series.gather(rows[:-1]).to_list())
    if dtype.is_temporal():
        ticks = series.to_physical().cast(pl.Float64).to_numpy()
        per_tick = TICKS_PER_DAY if kind is pl.Date else _MICROSECONDS[getattr(dtype, "time_unit", "ns")]
        temporal: dict[type, Temporal] = {pl.Duration: "duration", pl.Time: "time of day"}
        values, zone = ticks / 1e3 if per_tick < 1 else ticks * per_tick, getattr(dtype, "time_zone", None)
        exact = series.to_physical().fill_null(0).to_numpy() if kind is pl.Datetime and per_tick < 1 else None
        return Numbers(values, "date", temporal.get(kind, "instant"), zone, exact)
    raise Error(data.unusable_type(name, str(dtype)))
