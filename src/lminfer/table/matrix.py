"""A matrix with names for its rows and columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.table.columns import TableColumn
from lminfer.table.table import Table


class Matrix(Table):
    """A table whose first column names the rows. `np.asarray` gives the numbers."""

    __slots__ = ()

    @classmethod
    def of(
        cls, values: Floats, corner: str, rows: TableColumn, names: Sequence[str], **details: Any
    ) -> "Matrix":
        names = [f"`{name}`" if name == corner else name for name in names]
        return cls({corner: rows, **dict(zip(names, values.T, strict=True))}, **details)

    def __array__(self, dtype: Any = None, copy: object = None) -> AnyArray:  # type: ignore[override]
        columns = [self[name] for name in self.columns[1:]]
        return np.array(columns, dtype).reshape(len(columns), len(self)).T
