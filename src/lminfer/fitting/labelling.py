"""Moments with every row and column named by what it means, so that they fit any layout of one model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.formula.design import check_coefficient_count, observed_levels
from lminfer.formula.schema import Schema
from lminfer.formula.syntax import label
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.layout import Cells
from lminfer.numerics.moments import Moments, plain_scaling
from lminfer.numerics.tiles import LEAST, MOST, ROUNDING, SCALE, SHIFT, SQUARES, SUM
from lminfer.text.catalogue import saving

# A product of variables, each with its power, in the rows where some factors have given levels.
BasisColumn: TypeAlias = tuple[frozenset[tuple[str, int]], frozenset[tuple[str, Any]]]

# The columns of `Labelled.values`.
_FROM_SCALING, _FROM_SUMMARY = [SHIFT, SCALE, ROUNDING], [LEAST, MOST, SUM, SQUARES]


class Labelled(NamedTuple):
    variables: list[str]
    values: Floats  # a row a variable: shift, scale, rounding, least, most, sum, squares
    columns: list[BasisColumn]
    gram: Doubles
    total: float  # the rows, by frequency
    precise: bool
    orders: dict[str, Sequence[Any]]


def variable_names(schema: Schema) -> list[str]:
    names = [f"{learning}({label(node)})" if learning else label(node) for node, learning in schema.variables]
    return [*names, "<weights>", "<frequencies>"]


def factor_names(schema: Schema) -> list[str]:
    return [label(factor.node) for factor in schema.factors]


def named_columns(schema: Schema) -> list[int]:
    """The column of each of the `variable_names`."""
    layout = schema.layout
    return [*layout.variable_columns[: len(schema.variables)], layout.weight_column, layout.count_column]


def basis_columns(schema: Schema, cells: Cells) -> Iterator[BasisColumn]:
    layout, variables, factors = schema.layout, variable_names(schema), factor_names(schema)
    named = [
        [frozenset(zip((factors[f] for f in grouping), cell, strict=True)) for cell in some]
        for grouping, some in zip(layout.groupings, cells, strict=True)
    ]
    for monomial, grouping in layout.slots:
        powers = frozenset(Counter(variables[v] for v in layout.monomials[monomial]).items())
        for cell in named[grouping] if grouping >= 0 else [frozenset()]:
            yield powers, cell


def labelled(schema: Schema, moments: Moments, orders: dict[int, Sequence[Any]]) -> Labelled:
    values = np.concatenate([moments.scaling[_FROM_SCALING], moments.summary[_FROM_SUMMARY]])
    factors = factor_names(schema)
    return Labelled(
        variable_names(schema),
        values[:, named_columns(schema)].T,
        list(basis_columns(schema, moments.cells)),
        moments.gram,
        moments.count,
        moments.precise,
        {factors[at]: list(order) for at, order in orders.items()},
    )


def _cells(schema: Schema, columns: list[BasisColumn]) -> Cells:
    factors = factor_names(schema)
    by_grouping: dict[frozenset[str], list[dict[str, Any]]] = {}
    for cell in (dict(cell) for powers, cell in columns if not powers):
        by_grouping.setdefault(frozenset(cell), []).append(cell)
    groupings = [[factors[f] for f in grouping] for grouping in schema.layout.groupings]
    return tuple(
        [tuple(cell[name] for name in names) for cell in by_grouping[frozenset(names)]] for names in groupings
    )


def laid_out(schema: Schema, given: Labelled) -> tuple[Moments, dict[int, Sequence[Any]]]:
    """The moments, and the declared orders of levels, in a schema's own layout."""
    layout, cells = schema.layout, _cells(schema, given.columns)
    check_coefficient_count(schema, list(map(len, observed_levels(schema, cells))), given.total)
    place_of = {column: at for at, column in enumerate(given.columns)}
    if len(place_of) < len(given.columns):
        raise Error(saving.repeated_column())
    places = np.array([place_of[column] for column in basis_columns(schema, cells)])
    row_of = {name: at for at, name in enumerate(given.variables)}
    values = given.values[[row_of[name] for name in variable_names(schema)]].T

    scaling, summary = plain_scaling(np.zeros(layout.column_count)), np.zeros((6, layout.column_count))
    summary[LEAST], summary[MOST] = np.inf, -np.inf
    scaling[np.ix_(_FROM_SCALING, named_columns(schema))] = values[: len(_FROM_SCALING)]
    summary[np.ix_(_FROM_SUMMARY, named_columns(schema))] = values[len(_FROM_SCALING) :]
    summary[SUM, 0] = given.total
    gram = np.ascontiguousarray(given.gram[:, places[:, None], places])
    orders = {at: given.orders[name] for at, name in enumerate(factor_names(schema)) if name in given.orders}
    return Moments(layout, cells, scaling, summary, gram, given.precise), orders
