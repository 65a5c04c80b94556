"""Columns of polars, pandas, Arrow, NumPy and plain Python, as `Numbers` or `Labels`.

A library's objects are recognised by their module, so that none is imported unless the user has it in hand.
"""

from collections.abc import Mapping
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
    as_labels,
    recode,
    relabel,
    with_gaps,
)
from lminfer.data.polars_columns import codes_of, from_polars, values_and_nulls
from lminfer.data.python_values import BOOLEANS, from_objects, zone_name
from lminfer.errors import Error, type_of
from lminfer.text.catalogue import data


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
        return from_polars(values, name)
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


def _with_levels(codes: Ints, levels: Any, name: str) -> Labels:
    """A factor from codes into a column of values of any type."""
    distinct = as_labels(convert(levels, name))
    labels = [None if at < 0 else distinct.levels[at] for at in distinct.codes.tolist()]
    return relabel(Labels(codes, labels, "boolean" if distinct.kind == "boolean" else "text", True), labels)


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
        return Labels(values.view(np.int8), BOOLEANS, "boolean")
    if kind == "m" and np.datetime_data(values.dtype)[0] in "YM":
        raise Error(data.calendar_duration(name))
    if kind in "Mm":
        elapsed = values - np.datetime64(0, "D") if kind == "M" else values
        exact = values.view(np.int64) if values.dtype == "M8[ns]" else None
        temporal: Temporal = "instant" if kind == "M" else "duration"
        return Numbers(elapsed / np.timedelta64(1, "us"), "date", temporal, integers=exact)
    if kind not in "OUST":
        raise Error(data.unusable_type(name, str(values.dtype)))
    return from_objects((values.astype(str) if kind == "S" else values).tolist(), name)


def _from_pandas(values: Any, name: str) -> Column:
    dtype = values.dtype
    if dtype.name == "category":
        binned = values.categories.dtype.name.startswith("interval")  # as from pandas.cut
        levels = sliceable(values.categories.astype(str) if binned else values.categories, name)
        return _with_levels(values.codes, levels, name)
    if dtype.kind in "fiu":
        plain = getattr(dtype, "subtype", None) or dtype.numpy_dtype  # a sparse column has a subtype
        if dtype.kind == "f":
            return Numbers(values.to_numpy(plain, na_value=np.nan))
        integers, missing = values.to_numpy(plain, na_value=0), np.asarray(values.isna())
        return with_gaps(integers, missing) if missing.any() else Numbers(integers)
    if dtype.name.startswith("period"):
        return _from_numpy(np.asarray(values.to_timestamp()), name)
    if dtype.name.startswith("datetime64"):
        instants = _from_numpy(np.asarray(values.tz_convert(None) if values.tz else values), name)
        assert isinstance(instants, Numbers)
        return instants._replace(zone=zone_name(values.tz))
    codes, distinct = values.factorize()
    column = _from_numpy(np.asarray(distinct, object), name)
    if isinstance(column, Numbers):
        return column._replace(values=np.append(column.values, np.nan).take(codes), integers=None)
    return column._replace(codes=recode(codes, column.codes))


def _from_arrow(values: Any, name: str) -> Column:
    from lminfer.readers.arrow import to_series

    if hasattr(values.type, "index_type"):  # a dictionary is a factor, even of numbers
        values = values.combine_chunks() if hasattr(values, "chunks") else values
        return _with_levels(codes_of(to_series(values.indices, name)), values.dictionary, name)
    column = from_polars(to_series(values, name), name)
    return column._replace(zone=values.type.tz) if isinstance(column, Numbers) and column.zone else column
