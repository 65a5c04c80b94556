"""Absorbed effects' arrays in another order of the basis: a saved file's, or another formula's."""

from typing import Any

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.fitting.absorbed.one_factor import LevelMeans
from lminfer.fitting.aggregates import without_row_values
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.labelling import basis_columns, variable_names
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.schema import Schema
from lminfer.numerics.by_level import new_table
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.matrices import product, transposed
from lminfer.numerics.merging import change_of_basis
from lminfer.numerics.moments import Moments, Within
from lminfer.saved_values import finite_array


def _sorted_columns(schema: Schema, moments: Moments) -> Ints:
    """An order of the basis that depends only on what its columns mean. The constant is first."""
    keys = [(sorted(cell), sorted(powers)) for powers, cell in basis_columns(schema, moments.cells)]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))


class Saving:
    """Takes arrays from the fit's basis to the file's: sorted, and with the shifts that are saved."""

    def __init__(self, fit: Estimates) -> None:
        moments = fit.row_moments
        move, _ = change_of_basis(moments, without_row_values(fit.schema, moments))
        move = move[:, _sorted_columns(fit.schema, moments)[1:]]
        self.constant, self.move = move[0, :, 0], move[:, :, 1:]

    def products(self, gram: Doubles) -> Doubles:
        return product(self.move, transposed(product(self.move, gram[:, 1:, 1:])))

    def table(self, table: Floats, intercepts: slice) -> Floats:
        moved: Floats = table[:, 1 : 1 + len(self.constant)] @ self.move[0].T
        moved[intercepts] += self.constant
        return moved


class Restoring:
    def __init__(self, fit: Estimates) -> None:
        self.columns, self.moments = _sorted_columns(fit.schema, fit.moments)[1:], fit.moments

    def products(self, entries: Any) -> Doubles:
        size, gram = len(self.columns), np.zeros_like(self.moments.gram)
        gram[:, self.columns[:, None], self.columns] = finite_array(entries, 2, size, size)
        gram[:, 0, 0] = self.moments.gram[:, 0, 0]
        return gram

    def within(self, entries: Any, noise: float) -> Within:
        return Within(self.products(entries), noise)

    def table(self, entries: Any, rows: int) -> Floats:
        table = new_table(rows, len(self.columns) + 1)
        table[:, self.columns] = finite_array(entries, rows, len(self.columns))
        return table


def relaid(means: LevelMeans, sufficient: SufficientStatistics) -> LevelMeans:
    """The same means in the layout of `sufficient`, which is of another spelling of the formula."""
    own, old, schema, moments = means.by_level, means.sufficient.schema, sufficient.schema, sufficient.moments
    if own is None or old is schema:
        return LevelMeans(sufficient, own)
    assert old and schema and moments and means.sufficient.moments
    order = np.empty(moments.basis.size, np.intp)
    order[_sorted_columns(schema, moments)] = _sorted_columns(old, means.sufficient.moments)
    table = new_table(len(own.means), len(order))
    table[:, : len(order)] = own.means[:, order]
    names, wanted = (variable_names(one)[one.modelled : len(one.variables)] for one in (old, schema))
    watched = own.watched[:, [names.index(name) for name in wanted]]
    within = own.within[:, order[:, None], order]
    return LevelMeans(sufficient, own._replace(means=table, watched=watched, within=within))
