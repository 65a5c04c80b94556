"""Fitted values and residuals, lined up with the rows of the data."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import attrgetter

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import map_rows
from lminfer.fitting.whole_columns import whole_columns
from lminfer.inference.kept_columns import Keep, Kept, keep_in, labelled_parts
from lminfer.table import Table


def residuals(fit: Estimates, *, data: Data = None) -> Floats:
    """The response less its fitted value, for every row of the data; NaN where the row was not used.

    So `frame["e"] = model.residuals()` is right, whatever was missing or left out by `where`.

    >>> import lminfer as lm
    >>> lm.fit("y ~ x", {"x": [1, 2, None, 3], "y": [1, 4, 9, 4]}).residuals()
    array([-0.5,  1. ,  nan, -0.5])
    """
    return _for_every_row(fit, attrgetter("residual"), data)


def fitted(fit: Estimates, *, data: Data = None) -> Floats:
    """The fitted value for every row of the data; NaN where the row was not used."""
    return _for_every_row(fit, attrgetter("mean"), data)


def residual_tables(fit: Estimates, *, keep: Keep = None) -> Iterator[Table]:
    """Both, a batch at a time."""
    names, _ = keep_in(fit, keep, None)
    for table, kept in map_rows(fit, partial(_residual_table, names), extra=names):
        yield from labelled_parts(table, kept)


def _residual_table(names: Sequence[str], rows: FittedRows) -> tuple[Table, Kept]:
    columns = {"fitted": _lined_up(rows, rows.mean), "residual": _lined_up(rows, rows.residual)}
    return Table(columns, title="Fitted values and residuals"), {
        name: rows.batch.column(name) for name in names
    }


def _for_every_row(fit: Estimates, values_of: Callable[[FittedRows], Floats], data: Data) -> Floats:
    values: Floats = whole_columns(partial(map_rows, fit, data=data), partial(_of_batch, values_of))["values"]
    return values


def _of_batch(values_of: Callable[[FittedRows], Floats], rows: FittedRows) -> dict[str, AnyArray]:
    return {"values": _lined_up(rows, values_of(rows))}


def _lined_up(rows: FittedRows, values: Floats) -> Floats:
    if rows.size == rows.batch.rows:
        return values
    every = np.full(rows.batch.rows, np.nan)
    every[rows.places] = values
    return every
