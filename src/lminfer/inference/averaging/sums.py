"""Sums of products over the rows used, by group and cell: from the moments if they suffice, or in a pass."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from itertools import chain
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.columns import Column, without_unused
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_column, reduce_rows, summed_alone
from lminfer.formula.encoding import crossed
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.functions import columns_in, names_in
from lminfer.formula.syntax import Node
from lminfer.formula.transforms import Learnt
from lminfer.inference.marginal_means.grid import check_grid_size, level_positions
from lminfer.numerics.layout import Grouping, Monomial
from lminfer.text.catalogue import slopes as words

# The value, as a column of one row, that each of some columns takes in every row.
Setting: TypeAlias = Mapping[str, Column]
# One level of each factor that parts the rows.
GroupKey: TypeAlias = tuple[Any, ...]


class Product(NamedTuple):
    """Variables, shifted and scaled as in the moments, to be summed within each cell of some factors."""

    variables: Monomial = ()
    factors: Grouping = ()
    slope: Node | None = None  # a derivative that multiplies them
    setting: int | None = None  # None if no column that is set enters it


class GroupTotals(NamedTuple):
    """For each group, every product's cells from end to end."""

    by_group: dict[GroupKey, Floats]
    orders: list[Sequence[Any]]  # the levels that each factor of the groups declares, in order
    ungrouped: int = 0  # rows that lack one of those factors


def cell_counts(fit: Estimates, factors: Grouping) -> list[int]:
    return [len(fit.design.levels[factor]) for factor in factors]


def _from_moments(fit: Estimates, products: Sequence[Product], by: Sequence[Node]) -> GroupTotals | None:
    """A product's sum within a group is its cross-product with that group's indicator."""
    moments, nodes = fit.row_moments, [factor.node for factor in fit.schema.factors]
    if fit.schema.request.precision_weights or fit.effects.absorbed or not set(by) <= set(nodes):
        return None
    parting = tuple(map(nodes.index, by))
    groups = moments.basis.members(moments.cells, (), parting)
    blocks = [
        moments.basis.members(moments.cells, product.variables, product.factors) for product in products
    ]
    if not groups or not all(blocks) or any(p.slope or p.setting is not None for p in products):
        return None
    gram, parts = np.array([moments.gram[0, columns].sum(axis=0) for columns in groups.values()]), []
    places = [{level: at for at, level in enumerate(levels)} for levels in fit.design.levels]
    for product, block in zip(products, blocks, strict=True):
        part = np.zeros((*cell_counts(fit, product.factors), len(groups)))
        for cell, columns in block.items():
            position = tuple(
                places[factor][level] for factor, level in zip(product.factors, cell, strict=True)
            )
            part[position] = gram[:, columns].sum(axis=1)
        parts.append(part.reshape(-1, len(groups)))
    orders = [fit.solved.sufficient.orders.get(factor, ()) for factor in parting]
    return GroupTotals(dict(zip(groups, np.concatenate(parts).T, strict=True)), orders)


def _from_one_column(fit: Estimates, products: Sequence[Product]) -> GroupTotals | None:
    """For derivatives in a column that interacts with nothing, which need none of the others."""
    slopes = [p.slope for p in products if p.slope and p == Product(slope=p.slope)]
    names = {name.value for slope in slopes for name in names_in(slope)}
    if len(slopes) < len(products) - 1 or len(names) != 1 or not summed_alone(fit, name := names.pop()):
        return None
    totals = reduce_column(fit, name, partial(_slope_totals, slopes, fit.schema.learnt))
    return GroupTotals({(): np.append(fit.n, totals)}, [])


def _slope_totals(
    slopes: Sequence[Node], learnt: Learnt, column: Column, locate: Callable[[int], str]
) -> Floats:
    evaluation = Evaluation(lambda _: column, locate, learnt)
    return np.array([_finite_slope(evaluation, slope)[1] for slope in slopes])


def _finite_slope(evaluation: Evaluation, node: Node) -> tuple[Floats, float]:
    """A derivative's values, and their sum."""
    values = evaluation.numbers(node)
    if not np.isfinite(total := np.einsum("i->", values)) and (infinite := np.isinf(values)).any():
        raise Error(words.infinite_slope(evaluation.locate(int(np.argmax(infinite)))))
    return values, total


class _SetBatch:
    """The variables and factors of one batch's used rows, under one setting."""

    def __init__(self, rows: FittedRows, setting: Setting) -> None:
        self.rows, self.setting, self.schema = rows, setting, rows.fit.schema
        self.evaluation = whole = rows.encoding.evaluation
        if setting or rows.size < rows.batch.rows:
            self.evaluation = Evaluation(
                self._column, lambda row: whole.locate(rows.places[row]), whole.learnt
            )

    def _column(self, name: str) -> Column:
        return self.setting[name] if name in self.setting else self.rows.column(name)

    def variable(self, number: int) -> Floats:
        node, column = self.schema.variables[number].node, self.schema.layout.variable_columns[number]
        values = self.rows.encoding.arrays[column]
        is_set = values is None or any(name in self.setting for name in columns_in(node))
        raw = self.evaluation.finite(node) if values is None or is_set else self.rows.of_batch(values)
        shift, scale = self.rows.fit.row_moments.working_units[:, column]
        scaled: Floats = (raw - shift) * scale
        return scaled


def _of_batch(
    products: Sequence[Product], settings: Sequence[Setting], by: Sequence[Node], rows: FittedRows
) -> GroupTotals:
    if not rows.size:
        return GroupTotals({}, [()] * len(by))
    values = {at: _SetBatch(rows, {} if at is None else settings[at]) for at in {p.setting for p in products}}
    parting = [values[None].evaluation.labels(node) for node in by]
    groups = crossed(list(map(without_unused, parting))) if by else None
    keys, parts = groups.levels if groups else [()], []
    check_grid_size(len(keys), len(rows.fit.design.names) + 1)
    for product in products:
        set_rows, counts = values[product.setting], cell_counts(rows.fit, product.factors)
        factors: list[AnyArray] = [*map(set_rows.variable, product.variables)]
        factors += [] if product.slope is None else [_finite_slope(set_rows.evaluation, product.slope)[0]]
        factors += [] if rows.averaging_weights is None else [rows.averaging_weights]
        factors = [np.broadcast_to(factor, rows.size) for factor in factors]
        if groups is None and not counts:
            total = np.einsum(",".join("i" * len(factors)) + "->", *factors) if factors else rows.size
            parts.append(np.array([[total]]))
            continue
        terms = reduce(np.multiply, factors) if factors else None
        # The rows that have no group go in a first one, which is then left out.
        cells = np.ones(rows.size, np.int64) if groups is None else groups.codes.astype(np.int64) + 1
        for factor, count in zip(product.factors, counts, strict=True):
            cells = cells * count + level_positions(rows.fit, factor, set_rows.evaluation)
        parts.append(np.bincount(cells, terms, (len(keys) + 1) * prod(counts)).reshape(len(keys) + 1, -1)[1:])
    orders = [labels.levels if labels.ordered else () for labels in parting]
    ungrouped = int(np.count_nonzero(groups.codes < 0)) if groups else 0
    return GroupTotals(dict(zip(keys, np.hstack(parts, dtype=float), strict=True)), orders, ungrouped)


def _added(parts: Sequence[GroupTotals]) -> GroupTotals:
    total: dict[GroupKey, Floats] = {}
    for part in parts:
        for group, sums in part.by_group.items():
            total[group] = total[group] + sums if group in total else sums
    declared = zip(*(part.orders for part in parts), strict=True)
    orders: list[Sequence[Any]] = [list(dict.fromkeys(chain(*some))) for some in declared]
    return GroupTotals(total, orders, sum(part.ungrouped for part in parts))


def sums_of(
    fit: Estimates, products: Sequence[Product], settings: Sequence[Setting], by: Sequence[Node]
) -> GroupTotals:
    """The first product must be the empty one, whose sum is a group's size."""
    if len(products) == 1 and not by:
        return GroupTotals({(): np.ones(1)}, [])
    if found := _from_moments(fit, products, by) or (None if by else _from_one_column(fit, products)):
        return found
    extra = columns_in(*by)
    return reduce_rows(fit, partial(_of_batch, products, settings, by), _added, extra=extra)
