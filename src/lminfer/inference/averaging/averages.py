"""Averaged rows of the design, as weights on the coefficients.

Each variable is its distance from the moments' origin plus that origin. Only products of the distances are
averaged, and the origins are multiplied back in double-double, since a distant one makes coefficients cancel.
"""

from collections.abc import Iterator, Sequence
from itertools import product as combinations
from math import prod
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Ints
from lminfer.columns import taken
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates, user_units
from lminfer.formula.calculus import ONE, ZERO, derivative
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.level_checks import check_spellings
from lminfer.formula.syntax import Node, label
from lminfer.inference.averaging.sums import GroupKey, Product, cell_counts, sums_of
from lminfer.inference.marginal_means.axes import Axis, column_set
from lminfer.inference.marginal_means.grid import check_grid_size, level_positions
from lminfer.numerics.doubles import Doubles, Pair, add, divide, multiply, two_sum
from lminfer.numerics.layout import Grouping, Monomial, binomial_terms
from lminfer.text.catalogue import many
from lminfer.text.catalogue import slopes as words


class Averages(NamedTuple):
    """A row for each group and each combination of the axes' levels; the first axis varies fastest."""

    weights: Doubles  # on each coefficient, and last the offset; `linear_of` makes them quantities
    codes: dict[str, Ints]  # each row's level on each axis
    groups: list[GroupKey]  # each row's
    ungrouped: int  # rows of the data that are in no group


class _SplitMonomial(NamedTuple):
    """Columns of the design that differ only in their cell."""

    monomial: Monomial
    factors: Grouping
    columns: Ints
    levels: Ints  # columns × factors


class _Summand(NamedTuple):
    columns: Ints
    product: Product
    cells: Ints  # of the product, one a column
    multiplier: Pair


def _split_monomials(fit: Estimates) -> Iterator[_SplitMonomial]:
    found: dict[tuple[Monomial, Grouping], list[int]] = {}
    coefficients = fit.design.coefficients
    for at, (_, monomial, indicator) in enumerate(coefficients):
        found.setdefault((monomial, tuple(factor for factor, _ in indicator)), []).append(at)
    for (monomial, factors), columns in found.items():
        levels = [[level for _, level in coefficients[at].indicator] for at in columns]
        yield _SplitMonomial(monomial, factors, np.array(columns), np.array(levels, int))
    for variable in fit.schema.offset_variables.values():
        yield _SplitMonomial((variable,), (), np.array([len(coefficients)]), np.zeros((1, 0), int))


class _SetRows:
    """The design's columns under one setting, as sums of products of whatever still varies between rows."""

    def __init__(self, fit: Estimates, number: int, chosen: Sequence[tuple[Axis, int]]) -> None:
        self.fit, self.number, self.units = fit, number, user_units(fit.schema, fit.moments)
        self.shifts, self.scales = fit.row_moments.working_units
        self.setting = {
            a.column: taken(a.values, slice(at, at + 1)) for a, at in chosen if a.column and a.values
        }
        self.evaluation = Evaluation(
            self.setting.__getitem__, lambda _: "the values chosen", fit.schema.learnt
        )
        self.levels = {a.factor: a.positions[at] for a, at in chosen if a.positions is not None}
        for factor, (node, _, _) in enumerate(fit.schema.factors):
            if factor not in self.levels and self.is_fixed(node):
                self.levels[factor] = level_positions(fit, factor, self.evaluation)[0]

    def is_fixed(self, node: Node) -> bool:
        return column_set(node) <= self.setting.keys()

    def origin(self, variable: int) -> Pair:
        """In the user's units: the variable's value if it is fixed, or else the moments' origin."""
        schema = self.fit.schema
        node, column = schema.variables[variable].node, schema.layout.variable_columns[variable]
        raw = self.shifts[column]
        if self.is_fixed(node):
            raw = float(self.evaluation.checked(node, self.evaluation.numeric(node)).values[0])
        return divide(two_sum(raw, -self.units[0, column]), (self.units[1, column], 0.0))

    def slopes(self, monomial: Monomial, name: str) -> Iterator[tuple[Monomial, Node | None, float]]:
        """The product rule's terms: the other variables, and a derivative or, if it is fixed, its value."""
        schema = self.fit.schema
        for variable in set(monomial):
            node, column = schema.variables[variable].node, schema.layout.variable_columns[variable]
            if (slope := derivative(node, name, schema.learnt)) == ZERO:
                continue
            at = monomial.index(variable)
            others = monomial[:at] + monomial[at + 1 :]
            times = monomial.count(variable) * schema.units[1, column] / self.units[1, column]
            if not self.is_fixed(slope):
                yield others, slope, times
            elif np.isfinite(value := 1.0 if slope == ONE else self.evaluation.numbers(slope)[0]):
                yield others, None, times * value
            else:
                raise Error(words.undefined_slope(label(node)))

    def summands(self, split: _SplitMonomial, slope_in: str | None) -> Iterator[_Summand]:
        schema, kept, cells, free = self.fit.schema, np.ones(len(split.columns), bool), 0 * split.columns, []
        for factor, levels in zip(split.factors, split.levels.T, strict=True):
            if factor in self.levels:
                kept &= levels == self.levels[factor]
            else:
                free.append(factor)
                cells = cells * len(self.fit.design.levels[factor]) + levels
        terms = self.slopes(split.monomial, slope_in) if slope_in else [(split.monomial, None, 1.0)]
        for monomial, slope, times in terms if kept.any() else ():
            for distances, ways, origins in binomial_terms(monomial):
                nodes = [schema.variables[variable].node for variable in distances]
                if any(map(self.is_fixed, nodes)):
                    continue
                multiplier = multiply((float(ways), 0.0), (times, 0.0))
                for variable in origins:
                    multiplier = multiply(multiplier, self.origin(variable))
                for column in (schema.layout.variable_columns[variable] for variable in distances):
                    multiplier = divide(multiplier, (self.scales[column] * self.units[1, column], 0.0))
                nodes += [*(schema.factors[factor].node for factor in free), *([slope] if slope else [])]
                is_set = any(column_set(node) & self.setting.keys() for node in nodes)
                product = Product(distances, tuple(free), slope, self.number if is_set else None)
                yield _Summand(split.columns[kept], product, cells[kept], multiplier)


def average_rows(
    fit: Estimates, axes: Sequence[Axis] = (), *, by: Sequence[Node] = (), slope_in: str | None = None
) -> Averages:
    """The mean row of the design, with each combination of the axes' levels put into every row.

    Rows count by frequency, and by their sampling weights. `by` are expressions that part the rows into
    groups, by their own values. With `slope_in`, it is the mean of the rows' derivatives in that column.
    """
    width, monomials = len(fit.design.names) + 1, list(_split_monomials(fit))
    check_grid_size(prod(len(axis.levels) for axis in axes), width)
    points = [point[::-1] for point in combinations(*(range(len(axis.levels)) for axis in reversed(axes)))]
    set_rows = [_SetRows(fit, at, list(zip(axes, point, strict=True))) for at, point in enumerate(points)]
    with np.errstate(all="ignore"):
        summands = [
            [one for split in monomials for one in rows.summands(split, slope_in)] for rows in set_rows
        ]
    products = list(dict.fromkeys([Product(), *(one.product for some in summands for one in some)]))
    sizes = [prod(cell_counts(fit, product.factors)) for product in products]
    starts = dict(zip(products, np.cumsum([0, *sizes]), strict=False))

    sums = sums_of(fit, products, [rows.setting for rows in set_rows], by)
    groups = [group for group, totals in sums.by_group.items() if totals[0]]
    if not groups:
        raise Error(many.no_groups(list(map(label, by))))
    for at, (node, order) in enumerate(zip(by, sums.orders, strict=True)):
        check_spellings(node, levels := sorted({group[at] for group in groups}))
        places = {level: place for place, level in enumerate(dict.fromkeys([*order, *levels]))}
        groups.sort(key=lambda group: places[group[at]])
    check_grid_size(len(groups) * len(points), width)
    means = np.array([sums.by_group[group] / sums.by_group[group][0] for group in groups])

    weights = np.zeros((2, len(groups), len(points), width))
    with np.errstate(all="ignore"):
        for some, target in zip(summands, np.moveaxis(weights, 2, 0), strict=True):
            for columns, product, cells, multiplier in some:
                part = multiply((means[:, starts[product] + cells], 0.0), multiplier)
                target[:, :, columns] = add(target[:, :, columns], part)
    if not np.isfinite(weights).all():
        raise Error(words.beyond_floats())
    codes = {axis.name: np.tile([point[at] for point in points], len(groups)) for at, axis in enumerate(axes)}
    return Averages(weights.reshape(2, -1, width), codes, [g for g in groups for _ in points], sums.ungrouped)
