"""Sums of products over the rows used, by group and cell: from the moments if they suffice, or in a pass."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.columns import Column, codes_among, without_unused
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.formula.encoding import crossed
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.functions import names_in
from lminfer.formula.request import parsed
from lminfer.formula.syntax import Node
from lminfer.inference.marginal_means.grid import check_size
from lminfer.numerics.layout import FIRST, Grouping, Monomial
from lminfer.text.catalogue import marginal
from lminfer.text.catalogue import slopes as words

# The value, as a column of one row, that each of some columns takes in every row.
Setting: TypeAlias = Mapping[str, Column]
# One level of each factor that parts the rows.
Group: TypeAlias = tuple[Any, ...]


class Product(NamedTuple):
    """Variables, shifted and scaled as in the moments, to be summed within each cell of some factors."""

    variables: Monomial = ()
    factors: Grouping = ()
    slope: Node | None = None  # a derivative that multiplies them
    setting: int | None = None  # None if no column that is set enters it


class Sums(NamedTuple):
    """For each group, every product's cells from end to end."""

    by_group: dict[Group, Floats]
    orders: list[Sequence[Any]]  # the levels that each factor of the groups declares, in order
    ungrouped: int = 0  # rows that lack one of those factors


def cell_counts(fit: Estimates, factors: Grouping) -> list[int]:
    return [len(fit.design.levels[factor]) for factor in factors]


def _slot(fit: Estimates, monomial: Monomial, factors: set[int]) -> tuple[int, list[dict[int, Any]]] | None:
    """The first column of a slot that is split by these factors at least, and each of its cells."""
    moments = fit.solved.sufficient.moments
    assert moments
    for (at, split), first in zip(moments.layout.slots, moments.basis.slots[:, FIRST].tolist(), strict=True):
        grouping, cells = ((), [()]) if split < 0 else (moments.layout.groupings[split], moments.cells[split])
        if moments.layout.monomials[at] == monomial and factors <= set(grouping):
            return first, [dict(zip(grouping, cell, strict=True)) for cell in cells]
    return None


def _from_moments(fit: Estimates, products: Sequence[Product], by: Sequence[Node]) -> Sums | None:
    """A product's sum within a group is its cross-product with that group's indicator."""
    sufficient, request, nodes = (
        fit.solved.sufficient,
        fit.schema.request,
        [f.node for f in fit.schema.factors],
    )
    if request.precision_weights or parsed(request.formula).absorbed or not all(node in nodes for node in by):
        return None
    parting = [nodes.index(node) for node in by]
    slots = [_slot(fit, product.variables, set(product.factors)) for product in products]
    if not (groups := _slot(fit, (), set(parting))) or any(
        p.slope or p.setting is not None for p in products
    ):
        return None
    assert sufficient.moments
    keys = [tuple(cell[factor] for factor in parting) for cell in groups[1]]
    gram, parts = sufficient.moments.gram[0, groups[0] : groups[0] + len(keys)], []
    places = [{level: at for at, level in enumerate(levels)} for levels in fit.design.levels]
    for product, slot in zip(products, slots, strict=True):
        if slot is None:
            return None
        part = np.zeros((*cell_counts(fit, product.factors), len(keys)))
        for column, cell in enumerate(slot[1], slot[0]):
            part[tuple(places[factor][cell[factor]] for factor in product.factors)] += gram[:, column]
        parts.append(part.reshape(-1, len(keys)))
    rows = (Sums({key: row}, []) for key, row in zip(keys, np.concatenate(parts).T, strict=True))
    return _added(list(rows))._replace(orders=[sufficient.orders.get(factor, ()) for factor in parting])


class _Values:
    """The variables and factors of one batch's used rows, under one setting."""

    def __init__(self, rows: FittedRows, setting: Setting) -> None:
        self.rows, self.setting, self.schema = rows, setting, rows.fit.schema
        self.evaluation = own = rows.encoding.evaluation
        if setting or rows.size < rows.batch.rows:
            self.evaluation = Evaluation(self._column, lambda row: own.locate(rows.places[row]), own.learnt)

    def _column(self, name: str) -> Column:
        return self.setting[name] if name in self.setting else self.rows.column(name)

    def variable(self, number: int) -> Floats:
        node, column = self.schema.variables[number].node, self.schema.layout.variable_columns[number]
        values = self.rows.encoding.arrays[column]
        is_set = values is None or any(name.value in self.setting for name in names_in(node))
        raw = self.evaluation.finite(node) if values is None or is_set else self.rows.of_batch(values)
        moments = self.rows.fit.solved.sufficient.moments
        assert moments
        shift, scale = moments.working_units[:, column]
        scaled: Floats = (raw - shift) * scale
        return scaled

    def slope(self, node: Node) -> Floats:
        values = self.evaluation.numbers(node)
        if np.isinf(values.sum()) and (infinite := np.isinf(values)).any():
            raise Error(words.infinite_slope(self.evaluation.locate(int(np.argmax(infinite)))))
        return values

    def positions(self, factor: int) -> Ints:
        return level_positions(self.rows.fit, factor, self.evaluation)


def level_positions(fit: Estimates, factor: int, evaluation: Evaluation) -> Ints:
    """Each row's place among a factor's levels in the model."""
    labels = evaluation.labels(fit.schema.factors[factor].node)
    positions = codes_among(labels, fit.design.levels[factor])
    if positions.min() < 0:
        level = labels.levels[labels.codes[np.argmin(positions)]]
        raise Error(marginal.level_without_rows(fit.schema.factors[factor].name, level))
    return positions


def _of_batch(
    products: Sequence[Product], settings: Sequence[Setting], by: Sequence[Node], rows: FittedRows
) -> Sums:
    if not rows.size:
        return Sums({}, [()] * len(by))
    values = {at: _Values(rows, {} if at is None else settings[at]) for at in {p.setting for p in products}}
    parting = [values[None].evaluation.labels(node) for node in by]
    groups = crossed(list(map(without_unused, parting))) if by else None
    keys, parts = groups.levels if groups else [()], []
    check_size(len(keys), len(rows.fit.design.names) + 1)
    for product in products:
        own, counts = values[product.setting], cell_counts(rows.fit, product.factors)
        factors: list[AnyArray] = [*map(own.variable, product.variables)]
        factors += [] if product.slope is None else [own.slope(product.slope)]
        factors += [] if rows.averaging_weights is None else [rows.averaging_weights]
        factors = [np.broadcast_to(own, rows.size) for own in factors]
        if groups is None and not counts:
            total = np.einsum(",".join("i" * len(factors)) + "->", *factors) if factors else rows.size
            parts.append(np.array([[total]]))
            continue
        terms = reduce(np.multiply, factors) if factors else None
        # The rows that have no group go in a first one, which is then left out.
        cells = np.ones(rows.size, np.int64) if groups is None else groups.codes.astype(np.int64) + 1
        for factor, count in zip(product.factors, counts, strict=True):
            cells = cells * count + own.positions(factor)
        parts.append(np.bincount(cells, terms, (len(keys) + 1) * prod(counts)).reshape(len(keys) + 1, -1)[1:])
    orders = [labels.levels if labels.ordered else () for labels in parting]
    ungrouped = int(np.count_nonzero(groups.codes < 0)) if groups else 0
    return Sums(dict(zip(keys, np.hstack(parts, dtype=float), strict=True)), orders, ungrouped)


def _added(parts: Sequence[Sums]) -> Sums:
    total: dict[Group, Floats] = {}
    for part in parts:
        for group, sums in part.by_group.items():
            total[group] = total[group] + sums if group in total else sums
    declared = zip(*(part.orders for part in parts), strict=True)
    orders: list[Sequence[Any]] = [list(dict.fromkeys(v for order in own for v in order)) for own in declared]
    return Sums(total, orders, sum(part.ungrouped for part in parts))


def sums_of(
    fit: Estimates, products: Sequence[Product], settings: Sequence[Setting], by: Sequence[Node]
) -> Sums:
    """The first product must be the empty one, whose sum is a group's size."""
    if len(products) == 1 and not by:
        return Sums({(): np.ones(1)}, [])
    extra = [name.value for node in by for name in names_in(node)]
    work = partial(_of_batch, products, settings, by)
    return _from_moments(fit, products, by) or reduce_rows(fit, work, _added, extra=extra)
