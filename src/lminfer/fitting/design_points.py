"""The distinct settings of a model's predictors, which tell replicates and blocks apart."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lminfer.columns import Column, Labels
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.formula.functions import columns_in
from lminfer.formula.schema import Schema

if TYPE_CHECKING:
    import polars as pl

COUNT = "\0count"  # no column has this name


class TooManyPoints(Exception):
    """Ends a pass that would not stay in flat memory."""


def columns_of_terms(schema: Schema) -> list[str]:
    """The columns behind the terms. An offset is taken from the response instead."""
    variables = sorted({v for term in schema.terms for v in term.variables})
    nodes = [schema.variables[v].node for v in variables] + [factor.node for factor in schema.factors]
    return columns_in(*nodes)


def key_of(rows: FittedRows, column: Column) -> "pl.Series":
    import polars as pl

    if isinstance(column, Labels):
        return pl.Series(list(map(str, column.levels)), dtype=pl.String).gather(rows.of_batch(column.codes))
    return pl.Series(np.add(rows.of_batch(column.values), 0.0, dtype=float))  # −0.0 becomes 0.0


def design_points(fit: Estimates, columns: Sequence[str], most: int) -> "pl.DataFrame":
    """Each combination of these columns among the rows used, with its `COUNT`."""
    work = partial(_points, columns, most)
    points: pl.DataFrame = reduce_rows(fit, work, partial(_pooled, most))
    return points


def _points(columns: Sequence[str], most: int, rows: FittedRows) -> "pl.DataFrame":
    import polars as pl

    keys = {name: key_of(rows, rows.batch.column(name)) for name in columns}
    counts = rows.frequencies
    return _pooled(most, [pl.DataFrame(keys | {COUNT: counts.astype(np.int64)})])


def _pooled(most: int, parts: "list[pl.DataFrame]") -> "pl.DataFrame":
    import polars as pl

    points = pl.concat([part for part in parts if part.height] or parts[:1])
    points = points.group_by(pl.exclude(COUNT)).sum() if points.width > 1 else points.sum()
    if points.height > most:
        raise TooManyPoints
    return points
