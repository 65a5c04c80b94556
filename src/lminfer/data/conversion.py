"""Columns of polars, pandas, Arrow, NumPy and plain Python, as `Numbers` or `Labels`.

A library's objects are recognised by their module, so that none is imported unless the user has it in hand.
"""

import datetime
import numbers
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.columns import (
    BLANKS,
    Column,
    Labels,
    Numbers,
    Temporal,
    absent,
    all_tidy,
    as_labels,
    recode,
    relabel,
    tidy,
    with_gaps,
    without_unused,
)
from lminfer.data.buffers import codes_and_levels, values_and_nulls
from lminfer.errors import Error, type_of
from lminfer.forking import check_polars_usable
from lminfer.numerics.string_views import worth_numbering
from lminfer.text.catalogue import data
from lminfer.times import TICKS_PER_DAY, ticks

_BOOLEANS = (False, True)
_NUMBER_TYPES = (numbers.Real, Decimal, np.bool_)
FEW_ROWS = 20_000  # below this, a call into the polars query engine costs more than it saves
_MICROSECONDS = {"ns": 1e-3, "us": 1.0, "ms": 1e3}


def library_of(value: object) -> str:
    """The data library that an object's class, or one that it inherits from, belongs to."""
    cls: Any = type(value)
    return _library_of_class(cls)


@lru_cache(maxsize=256)
def _library_of_class(cls: type) -> str:
    for kind in cls.__mro__:
        if (library := kind.__module__.partition(".")[0]) in ("polars", "numpy", "pandas", "pyarrow", "dask"):
            return library
    return ""


def sliceable(values: Any, name: str) -> Any:
    """A column as a polars Series, an Arrow array, a pandas extension array or a NumPy array."""
    library = library_of(values)
    if library == "pandas" and values.ndim == 1:
        if hasattr(values.dtype, "pyarrow_dtype"):
            return getattr(values, "array", values).__arrow_array__()
        if not isinstance(values.dtype, np.dtype):
            return getattr(values, "array", values)
    elif library in ("polars", "pyarrow") and not hasattr(values, "columns"):
        return values
    elif not library:
        if isinstance(values, str | bytes | set | frozenset | dict) or not hasattr(values, "__iter__"):
            raise Error(data.not_a_column(name, type_of(values)))
        items = list(values)
        kinds = set(map(type, items))
        if (kinds <= {float, int, np.float64} and float in kinds) or kinds == {np.float64}:
            return np.array(items, np.float64)
        return np.fromiter(items, object, len(items))
    array = values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise Error(data.not_one_dimension(name, array.shape))
    return array


def check_aligned(given: Mapping[str, Any]) -> None:
    """Rows pair up by position. Refuse pandas objects whose indexes would pair them otherwise."""
    indexes = [(name, values.index) for name, values in given.items() if hasattr(values, "iloc")]
    for name, index in indexes[1:]:
        first, usual = indexes[0]
        if len(index) == len(usual) and not index.equals(usual) and index.isin(usual).all():
            raise Error(data.indexes_differ(first, name))


def convert(values: Any, name: str) -> Column:
    """A `sliceable` column in the form that formulas use; numbers are not copied."""
    if isinstance(values, np.ndarray):
        return _from_numpy(values, name)
    library = library_of(values)
    if library == "pandas":
        return _from_pandas(values, name)
    if library == "polars":
        return _from_polars(values, name)
    return _from_arrow(values, name)


def is_plain_series(values: Any) -> bool:
    """Whether this is a column of polars, in one piece, of a type that kernels read."""
    plain = library_of(values) == "polars" and str(values.dtype) in ("Float64", "Float32", "Int64", "Int32")
    return plain and values.n_chunks() == 1


def is_never_missing(values: Any) -> bool:
    """Whether a `sliceable` column's type shows that it has a value in every row."""
    if type(values) is np.ndarray:
        return values.dtype.kind in "iu"
    return is_plain_series(values) and values.dtype.is_integer() and not values.null_count()


def numbers_and_gaps(values: Any) -> tuple[Numbers, Bools] | None:
    """A `sliceable` column of numbers as it is stored, and its null rows; None if `convert` does as well."""
    if not is_plain_series(values) or not values.null_count():
        return None
    stored, nulls = values_and_nulls(values)
    return Numbers(stored), nulls


def missing_rows(values: Any, name: str) -> Bools:
    """Which rows of a `sliceable` column are missing, without encoding text if that can be helped."""
    if library_of(values) == "polars" and not values.dtype.is_numeric():
        import polars as pl

        if values.dtype == pl.String:
            return np.asarray(
                (values.str.strip_chars(BLANKS).str.strip_chars().str.len_bytes() == 0)
                .fill_null(True)
                .to_numpy()
            )
    return absent(convert(values, name))


def _unusable(name: str, held: object) -> Error:
    return Error(data.unusable_type(name, str(held)))


def _text(codes: Ints, levels: list[str], ordered: bool = False) -> Labels:
    """From distinct levels."""
    if all(levels) and all_tidy(levels):
        return Labels(codes, list(map(str.strip, levels)), "text", ordered)  # as plain str, if they were not
    return relabel(Labels(codes, levels, "text", ordered), [tidy(level) or None for level in levels])


def _with_levels(codes: Ints, levels: Any, name: str) -> Labels:
    """A factor from codes into a column of values of any type."""
    own = as_labels(convert(levels, name))
    labels = [None if at < 0 else own.levels[at] for at in own.codes.tolist()]
    return relabel(Labels(codes, labels, "boolean" if own.kind == "boolean" else "text", True), labels)


def _from_numpy(values: AnyArray, name: str) -> Column:
    if isinstance(values, np.ma.MaskedArray):
        column, mask = _from_numpy(values.data, name), np.ma.getmaskarray(values)
        if values.dtype.kind in "iu":
            return with_gaps(values.data, mask)
        if isinstance(column, Numbers):
            return column._replace(values=np.where(mask, np.nan, column.values))
        return column._replace(codes=np.where(mask, -1, column.codes))
    kind = values.dtype.kind
    if kind in "fiu":
        return Numbers(values)
    if kind == "b":
        return Labels(values.view(np.int8), _BOOLEANS, "boolean")
    if kind == "m" and np.datetime_data(values.dtype)[0] in "YM":
        raise Error(data.calendar_duration(name))
    if kind in "Mm":
        elapsed = values - np.datetime64(0, "D") if kind == "M" else values
        exact = values.view(np.int64) if values.dtype == "M8[ns]" else None
        temporal: Temporal = "instant" if kind == "M" else "duration"
        return Numbers(elapsed / np.timedelta64(1, "us"), "date", temporal, integers=exact)
    if kind not in "OUST":
        raise _unusable(name, values.dtype)
    return _from_objects((values.astype(str) if kind == "S" else values).tolist(), name)


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def _temporal(value: Any) -> Temporal:
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return "duration"
    return "time of day" if isinstance(value, datetime.time) else "instant"


def _zone_name(zone: Any) -> str | None:
    """The name of a zone of zoneinfo, pytz or dateutil; or else its offset."""
    if zone is None:
        return None
    path = getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or path:
        return str(name)
    offset = datetime.datetime(2000, 1, 1, tzinfo=zone).isoformat()[19:]
    return "UTC" if offset == "+00:00" else offset


def _from_objects(items: list[Any], name: str) -> Column:
    try:
        distinct = dict.fromkeys(items)
        present = [value for value in distinct if not _is_missing(value)]
    except (TypeError, ValueError):
        raise _unusable(name, "lists or other containers") from None
    places = dict.fromkeys(distinct, -1) | {value: at for at, value in enumerate(present)}
    codes = np.fromiter(map(places.__getitem__, items), np.int32, len(items))
    if present and all(isinstance(value, str) for value in present):
        return _text(codes, present)
    if present and all(type(value).__name__ == "Interval" for value in present):  # the bins of pandas.cut
        return _text(codes, list(map(str, present)))
    if present and all(isinstance(value, bool | np.bool_) for value in present):
        return Labels(recode(codes, list(map(int, present))), _BOOLEANS, "boolean")
    moments = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
    if present and all(isinstance(value, moments) for value in present):
        values = np.array([*map(ticks, present), np.nan]).take(codes)
        return Numbers(values, "date", _temporal(present[0]), _zone_name(getattr(present[0], "tzinfo", None)))
    stray = next((at for at, value in enumerate(present) if not isinstance(value, _NUMBER_TYPES)), None)
    if stray is None:
        try:
            if present and all(isinstance(v, numbers.Integral) and abs(int(v)) < 2**63 for v in present):
                integers = np.array(present, np.int64).take(codes)
                return Numbers(integers) if len(present) == len(distinct) else with_gaps(integers, codes < 0)
            narrow = {type(value) for value in present} in ({np.float32}, {np.float16})
            dtype = type(present[0]) if narrow else float
            return Numbers(np.array([*map(float, present), np.nan], dtype).take(codes))
        except OverflowError:
            raise Error(data.number_too_large(name)) from None
    value = present[stray]
    if not isinstance(value, (str, *moments)):
        raise _unusable(name, type_of(value))
    other = next(item for item in present if type(item) is not type(value))
    raise Error(data.mixed_types(name, str(value), str(other)))


def _from_pandas(values: Any, name: str) -> Column:
    dtype = values.dtype
    if dtype.name == "category":
        binned = values.categories.dtype.name.startswith("interval")  # as from pandas.cut
        levels = sliceable(values.categories.astype(str) if binned else values.categories, name)
        return _with_levels(values.codes, levels, name)
    if dtype.kind in "fiu":
        own = getattr(dtype, "subtype", None) or dtype.numpy_dtype  # a sparse column has a subtype
        if dtype.kind == "f":
            return Numbers(values.to_numpy(own, na_value=np.nan))
        integers, missing = values.to_numpy(own, na_value=0), np.asarray(values.isna())
        return with_gaps(integers, missing) if missing.any() else Numbers(integers)
    if dtype.name.startswith("period"):
        return _from_numpy(np.asarray(values.to_timestamp()), name)
    if dtype.name.startswith("datetime64"):
        instants = _from_numpy(np.asarray(values.tz_convert(None) if values.tz else values), name)
        assert isinstance(instants, Numbers)
        return instants._replace(zone=_zone_name(values.tz))
    codes, distinct = values.factorize()
    column = _from_numpy(np.asarray(distinct, object), name)
    if isinstance(column, Numbers):
        return column._replace(values=np.append(column.values, np.nan).take(codes), integers=None)
    return column._replace(codes=recode(codes, column.codes))


def _from_arrow(values: Any, name: str) -> Column:
    from lminfer.readers.arrow import to_series

    if hasattr(values.type, "index_type"):  # a dictionary is a factor, even of numbers
        values = values.combine_chunks() if hasattr(values, "chunks") else values
        return _with_levels(_codes(to_series(values.indices, name)), values.dictionary, name)
    column = _from_polars(to_series(values, name), name)
    return column._replace(zone=values.type.tz) if isinstance(column, Numbers) and column.zone else column


def _codes(series: Any) -> Ints:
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


def _from_polars(series: Any, name: str) -> Column:
    dtype = series.dtype
    kind: Any = type(dtype)
    if _numpy_holds(kind):
        return _numbers_with_nulls(series) if series.null_count() else Numbers(series.to_numpy())
    import polars as pl

    if kind is pl.Object or (kind in (pl.String, pl.Categorical) and len(series) < FEW_ROWS / 20):
        return _from_objects(series.to_list(), name)
    check_polars_usable()
    if dtype.is_numeric() or kind is pl.Null:
        return _from_polars(series.cast(pl.Float64), name)
    if kind is pl.Boolean:
        return Labels(_codes(series), _BOOLEANS, "boolean")
    if kind is pl.Enum:
        return _text(_codes(series), dtype.categories.to_list(), ordered=True)
    if kind is pl.Categorical:
        # Its dictionary may be shared with every other column in the process.
        codes = _codes(series)
        used = without_unused(Labels(codes, range(codes.max() + 1)))
        return _text(used.codes, [dtype.categories[code] for code in used.levels])
    if kind is pl.String:
        if worth_numbering(len(series)):
            return _text(*codes_and_levels(series))
        codes = _codes(series.cast(pl.Categorical(pl.Categories.random())))
        # Polars lists its categories one at a time, so each is read from a row that has it.
        rows = np.empty(codes.max() + 2, np.int64)
        rows[codes] = np.arange(len(codes))
        return _text(codes, series.gather(rows[:-1]).to_list())
    if dtype.is_temporal():
        ticks = series.to_physical().cast(pl.Float64).to_numpy()
        per_tick = TICKS_PER_DAY if kind is pl.Date else _MICROSECONDS[getattr(dtype, "time_unit", "ns")]
        temporal: dict[type, Temporal] = {pl.Duration: "duration", pl.Time: "time of day"}
        values, zone = ticks / 1e3 if per_tick < 1 else ticks * per_tick, getattr(dtype, "time_zone", None)
        exact = series.to_physical().fill_null(0).to_numpy() if kind is pl.Datetime and per_tick < 1 else None
        return Numbers(values, "date", temporal.get(kind, "instant"), zone, exact)
    raise _unusable(name, dtype)
