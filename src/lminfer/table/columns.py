"""The forms in which a table is given its columns, and their conversion to arrays."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints


@dataclass(frozen=True, slots=True, eq=False)
class Coded:
    """A column of text, given as positions in a list of labels and expanded only on demand.

    A label of None is a missing cell.
    """

    codes: Ints
    labels: Sequence[str | None]

    def __len__(self) -> int:
        return len(self.codes)


TableColumn: TypeAlias = AnyArray | Sequence[Any] | Coded


def as_array(column: TableColumn) -> AnyArray:
    """A read-only array of the column. Text is held as Python strings."""
    if isinstance(column, Coded):
        array = np.array(column.labels, dtype=object)[column.codes]
    elif isinstance(column, np.ndarray):
        array = column.view()
    elif any(isinstance(value, str) for value in column):
        array = np.array(column, dtype=object)
    else:
        array = np.array([np.nan if value is None else value for value in column])
    array.flags.writeable = False
    return array


def ends(column: TableColumn, count: int) -> TableColumn:
    """The first and last `count` cells, in a time that does not depend on the column's length."""
    if isinstance(column, Coded):
        return [column.labels[code] for code in as_array(ends(column.codes, count))]
    if isinstance(column, np.ndarray):
        return np.concatenate([column[:count], column[-count:]])
    return [*column[:count], *column[-count:]]


def at_rows(column: TableColumn, rows: Sequence[int]) -> TableColumn:
    if isinstance(column, Coded):
        return Coded(column.codes[list(rows)], column.labels)
    return column[list(rows)] if isinstance(column, np.ndarray) else [column[row] for row in rows]


def equals(array: AnyArray, label: object) -> Bools:
    """The cells that are a label. Levels are held as text, so 4 finds "4"."""
    if array.dtype.kind in "iuf" and isinstance(label, numbers.Real):
        return np.asarray(array == label)
    return np.array([str(cell) == str(label) for cell in plain(array)], np.bool_)


def numbers_or_text(column: TableColumn) -> AnyArray | Coded:
    """An array of numbers or Booleans as it is, and anything else as coded text."""
    if isinstance(column, Coded):
        return column
    array = as_array(column)
    if array.dtype.kind == "f":
        return array.astype(np.float64, copy=False)
    if array.dtype.kind in "iub":
        return array
    positions: dict[str | None, int] = {}
    words = (None if value is None or value != value else str(value) for value in plain(array))
    codes = np.array([positions.setdefault(word, len(positions)) for word in words], dtype=np.intp)
    return Coded(codes, list(positions))


def plain(array: AnyArray) -> list[Any]:
    """The cells as Python values."""
    if array.dtype == "datetime64[ns]":
        array = array.astype("datetime64[us]")  # Nanoseconds would come out as integers.
    values: list[Any] = array.tolist()
    return values


def spelled(column: Coded, spell: Callable[[str], str]) -> list[str]:
    """The cells of a text column, with `spell` applied once to each label."""
    labels = [spell(label or "") for label in column.labels]
    return [labels[code] for code in column.codes.tolist()]
