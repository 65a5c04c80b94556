"""Adjusted means as weights on the coefficients.

The whole reference grid is never built: a mean is a sum over terms, and each term is averaged over its own
few axes. Weights are double-double, since a distant origin makes the coefficients cancel.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.columns import Column, codes_among, taken
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates, learnt_units, user_units
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.schema import Term
from lminfer.formula.syntax import Node, label
from lminfer.inference.marginal_means.axes import Axis, axes_of, column_set
from lminfer.inference.marginal_means.nesting import filled_cells, nests_of, with_parents
from lminfer.inference.marginal_means.typical import typical_value
from lminfer.numerics.doubles import Doubles, add, divide, multiply, widen
from lminfer.numerics.matrices import product
from lminfer.numerics.solution import VALUE, Linear
from lminfer.text.catalogue import marginal

# Rows times coefficients; past this, a table would take gigabytes and be of no use to read.
MOST_CELLS = 10_000_000


def check_grid_size(rows: float, width: int) -> None:
    if rows * width > MOST_CELLS:
        raise Error(marginal.too_many_rows(rows, MOST_CELLS // width))


def linear_of(fit: Estimates, weights: Doubles) -> Linear:
    """The quantities that some weights give: one on each coefficient, and last an offset."""
    forms = product(weights[:, :, :-1], fit.solution.coefficient_forms)
    forms[:, :, VALUE] = add(forms[:, :, VALUE], weights[:, :, -1])
    return Linear(forms)


def level_positions(fit: Estimates, factor: int, evaluation: Evaluation) -> Ints:
    """Each row's place among a factor's levels in the model."""
    labels = evaluation.labels(fit.schema.factors[factor].node)
    positions = codes_among(labels, fit.design.levels[factor])
    if positions.min() < 0:
        level = labels.levels[labels.codes[np.argmin(positions)]]
        raise Error(marginal.level_without_rows(fit.schema.factors[factor].name, level))
    return positions


class Points(NamedTuple):
    """Combinations of levels. Each goes into one mean, with a weight of 1 / share."""

    codes: dict[str, Ints]
    mean: Ints
    share: Floats

    def take(self, rows: Ints) -> "Points":
        return Points({name: c[rows] for name, c in self.codes.items()}, self.mean[rows], self.share[rows])


class Grid:
    """The means for each combination of the `named` axes, of which the first varies fastest."""

    def __init__(self, fit: Estimates, named: Sequence[str], chosen: Mapping[str, list[Any]]) -> None:
        self.fit, self.width = fit, len(fit.design.names) + 1
        self.axes = axes_of(fit, named, chosen)
        self.nests = nests_of(fit, self.axes, [*named, *chosen])
        self.factor_axes = {axis.factor: axis for axis in self.axes.values() if axis.factor >= 0}
        self.fixed = {axis.column for axis in self.axes.values()}
        self.set_columns = {*chosen, *(axis.column for axis in self.factor_axes.values())}
        several = [n for n in chosen if self.axes[n].factor < 0 and len(self.axes[n].levels) > 1]
        needed = with_parents([*named, *several], self.nests)
        self.shown = list(dict.fromkeys([*named, *needed]))
        points = Points({}, np.zeros(1, int), np.ones(1))
        for name in needed:
            check_grid_size(
                len(points.mean) * len(self.axes[name].levels), 1 if name in self.nests else self.width
            )
            points = self._crossed(points, name, only_filled=True)
        if not len(points.mean):
            raise Error(marginal.levels_not_together())
        check_grid_size(len(points.mean), self.width)
        self.codes = points.take(np.lexsort([points.codes[name] for name in self.shown])).codes
        self.size = len(points.mean)
        self.own_means: dict[str, float] = {}  # offsets, and expressions in columns that have no mean

    def keep(self, rows: Ints) -> None:
        """Only these means, in this order."""
        self.codes, self.size = {name: codes[rows] for name, codes in self.codes.items()}, len(rows)

    def _crossed(self, points: Points, name: str, *, only_filled: bool = False) -> Points:
        """Each point at every level of one more axis, or at its own levels of a nested one."""
        axis, count = self.axes[name], len(points.mean)
        present = np.ones((count, len(axis.levels)), bool)
        if nest := self.nests.get(name):
            keys = np.column_stack([self._positions(self.axes[p], points) for p in nest.parents])
            distinct, which = np.unique(keys, axis=0, return_inverse=True)
            positions = np.asarray(axis.positions).tolist()
            filled = [[(*key, level) in nest.cells for level in positions] for key in distinct.tolist()]
            present = np.array(filled, bool).reshape(-1, len(positions))[which.ravel()]
            if not only_filled:  # an empty nest must still make its mean undefined
                present[~present.any(axis=1)] = True
        rows, levels = np.nonzero(present)
        codes, mean, share = points.take(rows)
        return Points(codes | {name: levels}, mean, share * present.sum(axis=1)[rows])

    @staticmethod
    def _positions(axis: Axis, points: Points) -> Ints:
        return np.asarray(axis.positions)[points.codes[axis.name]]

    def axes_in(self, term: Term) -> list[str]:
        """The axes that a term's columns depend on."""
        schema, axes = self.fit.schema, self.factor_axes
        nodes = [schema.variables[v].node for v in term.variables]
        nodes += [schema.factors[factor].node for factor in term.grouping if factor not in axes]
        return [axes[factor].name for factor in term.grouping if factor in axes] + self._axes_of(nodes)

    def _axes_of(self, nodes: Sequence[Node]) -> list[str]:
        return sorted({name for node in nodes if column_set(node) <= self.fixed for name in column_set(node)})

    def _points(self, names: Sequence[str]) -> tuple[Points, Ints]:
        """The points to average over some axes, and for each of the grid's means, which average is its."""
        names = with_parents(names, self.nests)
        held = [name for name in names if name in self.codes]
        keys = np.column_stack([np.zeros(self.size, int), *(self.codes[name] for name in held)])
        distinct, which = np.unique(keys, axis=0, return_inverse=True)
        count = len(distinct)
        points = Points(dict(zip(held, distinct.T[1:], strict=True)), np.arange(count), np.ones(count))
        for name in names:
            if name not in held:
                check_grid_size(len(points.mean) * len(self.axes[name].levels), 1)
                points = self._crossed(points, name)
        return points, which.ravel()

    def _evaluation(self, points: Points) -> Evaluation:
        def column(name: str) -> Column:
            values = self.axes[name].values
            assert values is not None
            return taken(values, points.codes[name])

        return Evaluation(column, lambda _: "the values where the means are taken", self.fit.schema.learnt)

    def _finite(self, node: Node, points: Points) -> Floats:
        values = self._evaluation(points).numbers(node)
        if not (finite := np.isfinite(values)).all():
            row = np.argmin(finite)
            where = (
                f"{name} = {self.axes[name].text(points.codes[name][row])}" for name in self._axes_of([node])
            )
            raise Error(marginal.not_finite(label(node), list(where)))
        return values

    def _variable(self, number: int, points: Points) -> Floats:
        schema, moments = self.fit.schema, self.fit.moments
        node, learning = schema.variables[number]
        if column_set(node) <= self.fixed:
            values = self._finite(node, points)
        else:
            column = schema.layout.variable_columns[number]
            mean = self.own_means[label(node)] = typical_value(self.fit, column)
            values = np.full(len(points.mean), mean)
        origin, unit = learnt_units(schema, moments, learning, number) if learning else (0.0, 1.0)
        return (values - origin) / unit

    def _levels(self, factor: int, points: Points) -> Ints:
        """A factor's position among the design's levels, at each point."""
        if factor in self.factor_axes:
            return self._positions(self.factor_axes[factor], points)
        return level_positions(self.fit, factor, self._evaluation(points))

    def weights(self) -> Doubles:
        """A row a mean: its weight on each coefficient, and last its offset."""
        schema, design = self.fit.schema, self.fit.design
        weights = np.zeros((2, self.size, self.width))
        for term, span in zip(schema.terms, design.spans, strict=True):
            if span:
                weights[:, :, span.start : span.stop] = self._term_weights(term, span)
        for node in schema.offsets:
            weights[0, :, -1] += self._offset(node)
        return weights

    def _offset(self, node: Node) -> Floats | float:
        """Its own mean over the rows, unless the grid sets one of its columns."""
        schema, columns = self.fit.schema, column_set(node)
        if not columns & self.set_columns:
            column = schema.layout.variable_columns[schema.offset_variables[node]]
            origin, unit = user_units(schema, self.fit.moments)[:, column].tolist()
            mean = (typical_value(self.fit, column) - origin) / unit
            self.own_means[f"offset({label(node)})"] = mean
            return float(mean)
        if unknown := columns - self.fixed:
            raise Error(marginal.offset_needs_value(min(unknown)))
        points, which = self._points(self._axes_of([node]))
        return np.bincount(points.mean, self._finite(node, points) / points.share)[which].astype(float)

    def _term_weights(self, term: Term, span: range) -> Doubles:
        points, which = self._points(self.axes_in(term))
        coefficients = self.fit.design.coefficients[span.start : span.stop]
        levels = [self._levels(factor, points).tolist() for factor in term.grouping]
        indicators = [
            tuple(zip(term.grouping, cell[1:], strict=True))
            for cell in zip(points.mean, *levels, strict=True)
        ]
        variables = {v: self._variable(v, points) for v in term.variables}
        places: dict[Any, list[int]] = {}
        for at, (_, monomial, indicator) in enumerate(coefficients):
            places.setdefault((monomial, indicator), []).append(at)
        weights = np.zeros((2, int(points.mean.max()) + 1, len(span)))
        for monomial in set(term.monomials):
            values = divide(widen(np.ones(len(points.mean))), (points.share, 0.0))
            for variable in monomial:
                values = multiply(values, (variables[variable], 0.0))
            hits = [(row, at) for row, key in enumerate(indicators) for at in places.get((monomial, key), ())]
            rows, columns = np.array(hits, int).reshape(-1, 2).T
            _add_at(weights, points.mean[rows], columns, np.array(values)[:, rows])
        if not np.isfinite(weights).all():
            raise Error(marginal.term_overflows(term.label))
        return weights[:, which]

    def linear(self, weights: Doubles) -> Linear:
        return linear_of(self.fit, weights)

    def empty_cells(self, wanting: Ints) -> list[str]:
        """The combinations without rows that some of the means would need."""
        empty: list[str] = []
        for term in self.fit.schema.terms:
            if len(term.grouping) > 1:
                points, which = self._points(self.axes_in(term))
                points = points.take(np.flatnonzero(np.isin(points.mean, which[wanting])))
                needed = zip(
                    *(self._levels(factor, points).tolist() for factor in term.grouping), strict=True
                )
                for cell in sorted(set(needed) - filled_cells(self.fit, term.grouping)):
                    empty.append(":".join(map(self._level_name, term.grouping, cell)))
        return empty

    def _level_name(self, factor: int, position: int) -> str:
        return f"{self.fit.schema.factors[factor].name}[{self.fit.design.levels[factor][position]}]"


def _add_at(total: Doubles, rows: Ints, columns: Ints, values: Doubles) -> None:
    """np.add.at in double-double."""
    while len(rows):
        first = np.unique(rows * total.shape[2] + columns, return_index=True)[1]
        total[:, rows[first], columns[first]] = add(total[:, rows[first], columns[first]], values[:, first])
        rows, columns, values = np.delete(rows, first), np.delete(columns, first), np.delete(values, first, 1)
