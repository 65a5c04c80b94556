"""A schema with the levels that the data holds: the coefficients, and how each comes from the basis."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lminfer.errors import Error, suggestion
from lminfer.formula.grouping import grouping_name
from lminfer.formula.request import parsed
from lminfer.formula.schema import INTERCEPT, Part, Schema, Term
from lminfer.formula.syntax import label
from lminfer.formula.terms import MOST_COEFFICIENTS
from lminfer.numerics.cholesky import ColumnPlan
from lminfer.numerics.layout import Cells, Grouping, Monomial, basis_of, binomial_terms
from lminfer.text.catalogue import design as design_words
from lminfer.text.catalogue.absorbed import too_many_levels
from lminfer.times import sorted_levels

# Pairs of a factor's number and the position of one of its levels, sorted.
Indicator: TypeAlias = tuple[tuple[int, int], ...]

_MOST_REMEMBERED_CELLS = 500


class Coefficient(NamedTuple):
    """A column of the model: a product of variables, within the rows that an indicator picks."""

    name: str
    monomial: Monomial
    indicator: Indicator


def _width(part: Part, level_counts: Sequence[int]) -> int:
    return len(part.columns) if part.factor < 0 else max(level_counts[part.factor] - (not part.full), 0)


def check_coefficient_count(schema: Schema, level_counts: Sequence[int], rows: float) -> None:
    """Refuse a model past the limit, naming the factor that is most to blame."""
    count = sum(prod(_width(part, level_counts) for part in term.parts) for term in schema.terms)
    if count > MOST_COEFFICIENTS:
        raise too_large(schema, level_counts, rows)


def too_large(schema: Schema, level_counts: Sequence[int], rows: float) -> Error:
    if not level_counts:
        return Error(design_words.too_many_coefficients(MOST_COEFFICIENTS))
    most = max(level_counts)
    factor = list(level_counts).index(most)
    name, absorbing = schema.factors[factor].name, _absorbing(schema, factor)
    return Error(too_many_levels(MOST_COEFFICIENTS, name, most, rows, absorbing))


def _absorbing(schema: Schema, factor: int) -> str | None:
    """The formula with a factor's terms after the bar, if they can go there."""
    formula, kept, absorbed = parsed(schema.request.formula), list[str](), list[str]()
    for term in schema.terms:
        numeric = [part for part in term.parts if part.factor < 0]
        if factor not in term.grouping:
            kept += [term.label] if term.parts else []
        elif len(numeric) > 1 or any(len(part.columns) > 1 for part in numeric):
            return None
        else:
            nodes = tuple(schema.factors[part.factor].node for part in term.parts if part.factor >= 0)
            absorbed.append(grouping_name(nodes) + "".join(f"[{part.label}]" for part in numeric))
    if formula.random:
        return None
    kept += [f"offset({label(node)})" for node in schema.offsets]
    absorbed += [term.name for term in formula.absorbed]
    return f"{label(schema.response_node)} ~ {' + '.join(kept) or '1'} | {' + '.join(absorbed)}"


def observed_levels(schema: Schema, cells: Cells) -> list[set[Any]]:
    levels: list[set[Any]] = [set() for _ in schema.factors]
    for grouping, some in zip(schema.layout.groupings, cells, strict=True):
        for factor, seen in zip(grouping, zip(*some, strict=True), strict=False):
            levels[factor].update(seen)
    return levels


def _ordered_levels(schema: Schema, cells: Cells, orders: Mapping[int, Sequence[Any]]) -> list[list[Any]]:
    ordered = []
    for at, (factor, seen) in enumerate(zip(schema.factors, observed_levels(schema, cells), strict=True)):
        levels = [level for level in orders.get(at, ()) if level in seen]
        levels += sorted_levels(seen.difference(levels))
        if factor.reference is not None:
            names = [str(level) for level in levels]
            wanted = factor.reference.title() if isinstance(levels[0], bool) else factor.reference
            if wanted not in names:
                hint = suggestion(wanted, names, "levels")
                raise Error(design_words.reference_without_rows(wanted, factor.name, hint))
            levels.insert(0, levels.pop(names.index(wanted)))
        ordered.append(levels)
    return ordered


class Design:
    """`levels` has each factor's levels, the reference first. `spans` has each term's coefficients."""

    def __init__(self, schema: Schema, cells: Cells, orders: Mapping[int, Sequence[Any]]) -> None:
        self.schema, self.cells = schema, cells
        self.levels = _ordered_levels(schema, cells, orders)
        self.ordered = set(orders)  # the factors whose type declares their levels
        self.coefficients: list[Coefficient] = []
        self.spans: list[range] = []
        for term in schema.terms:
            start = len(self.coefficients)
            self.coefficients += self._columns_of(term)
            self.spans.append(range(start, len(self.coefficients)))
        seen: Counter[str] = Counter()
        self.names: list[str] = []
        for name, _, _ in self.coefficients:
            seen[name] += 1
            self.names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
        self.places = [{cell: at for at, cell in enumerate(some)} for some in cells]
        self.plan = _Planner(self).plan()

    def _columns_of(self, term: Term) -> list[Coefficient]:
        choices = []
        for part in term.parts:
            if part.factor < 0:
                choices.append([Coefficient(name, monomial, ()) for name, monomial in part.columns])
            else:
                name = self.schema.factors[part.factor].name
                levels = list(enumerate(self.levels[part.factor]))
                kept = levels if part.full else levels[1:]
                choices.append(
                    [Coefficient(f"{name}[{level}]", (), ((part.factor, at),)) for at, level in kept]
                )
        # The first part varies fastest, as in R.
        return [
            Coefficient(
                ":".join(piece.name for piece in reversed(choice)) if choice else INTERCEPT,
                tuple(sorted(v for piece in choice for v in piece.monomial)),
                tuple(sorted(pair for piece in choice for pair in piece.indicator)),
            )
            for choice in product(*reversed(choices))
        ]


class _Planner:
    """Expands each column in shifted variables, and leaves out the pieces that earlier columns span."""

    def __init__(self, design: Design) -> None:
        self.design, self.layout = design, design.schema.layout
        self.basis = basis_of(self.layout, tuple(map(len, design.cells)))
        self.build: list[tuple[int, int, int, int]] = []
        self.lower: list[tuple[int, int, int, int]] = []
        self.monomials: list[int] = []
        # The working columns that are a shifted monomial and nothing else, and the terms made of them.
        self.pure: dict[tuple[Monomial, Indicator], int] = {}
        self.codings: dict[Monomial, list[tuple[set[int], set[int]]]] = {}
        self.members: dict[tuple[Monomial, Grouping], dict[Indicator, list[int]]] = {}

    def plan(self) -> ColumnPlan:
        design, schema = self.design, self.design.schema
        for term, span in zip(schema.terms, design.spans, strict=True):
            columns = [(design.coefficients[j].monomial, design.coefficients[j].indicator) for j in span]
            for monomial, indicator in columns:
                self.add(monomial, indicator)
            contrasted = {part.factor for part in term.parts if part.factor >= 0 and not part.full}
            mixed = {monomial for monomial, indicator in columns if (monomial, indicator) not in self.pure}
            for monomial in set(term.monomials) - mixed:
                self.codings.setdefault(monomial, []).append((contrasted, set(term.grouping)))
        model_columns = dict(self.pure)
        self.add((), ())
        self.pure = model_columns
        self.add((schema.response,), ())
        build, lower = (np.array(entries, np.int64).reshape(-1, 4) for entries in (self.build, self.lower))
        monomials, layout = np.array(self.monomials, np.int64), self.layout
        return ColumnPlan(
            build,
            lower,
            monomials,
            self.basis.expansion,
            layout.products,
            schema.modelled,
            layout.weight_column,
        )

    def add(self, monomial: Monomial, indicator: Indicator) -> None:
        j, monomial_at, pure = len(self.monomials), self.layout.monomial_numbers, True
        for divisor, multiplier, remainder in binomial_terms(monomial):
            earlier = self.as_earlier_columns(divisor, indicator) if remainder else None
            if earlier is None:
                pure = pure and not remainder
                self.build += [
                    (j, b, multiplier, monomial_at[remainder]) for b in self.basis_columns(divisor, indicator)
                ]
            else:
                self.lower += [
                    (j, i, multiplier * times, monomial_at[remainder])
                    for i, times in earlier.items()
                    if times
                ]
        self.monomials.append(monomial_at[monomial])
        if pure:
            self.pure.setdefault((monomial, indicator), j)

    def basis_columns(self, monomial: Monomial, indicator: Indicator) -> list[int]:
        grouping = tuple(factor for factor, _ in indicator)
        if (monomial, grouping) not in self.members:
            self.members[monomial, grouping] = self.basis.members(self.design.cells, monomial, grouping)
        cell = tuple(self.design.levels[factor][at] for factor, at in indicator)
        return self.members[monomial, grouping].get(cell, [])

    def as_earlier_columns(self, monomial: Monomial, indicator: Indicator) -> dict[int, int] | None:
        """A column as a whole-number combination of earlier pure ones, if it is one."""
        if (monomial, indicator) in self.pure:
            return {self.pure[monomial, indicator]: 1}
        counts = [len(levels) for levels in self.design.levels]
        # A reference level is everything, less the other levels.
        choices: list[list[tuple[Indicator, int]]] = [
            [(((f, at),), 1)] if at else [((), 1), *((((f, other),), -1) for other in range(1, counts[f]))]
            for f, at in indicator
        ]
        combination: Counter[int] = Counter()
        for choice in product(*choices):
            pairs = [pair for piece, _ in choice for pair in piece]
            factors = {f for f, _ in pairs}
            covering = (every for some, every in self.codings.get(monomial, []) if some <= factors <= every)
            if (provider := next(covering, None)) is None:
                return None
            for rest in product(*([(f, at) for at in range(counts[f])] for f in provider - factors)):
                combination[self.pure[monomial, tuple(sorted((*pairs, *rest)))]] += prod(
                    sign for _, sign in choice
                )
        return combination


@lru_cache(maxsize=256)
def _remembered(schema: Schema, cells: Cells, orders: tuple[tuple[int, tuple[Any, ...]], ...]) -> Design:
    return Design(schema, cells, dict(orders))


def design_of(schema: Schema, cells: Cells, orders: Mapping[int, Sequence[Any]]) -> Design:
    """Small designs are remembered, since planning is most of a small fit."""
    if not cells:
        return _remembered(schema, (), ())
    if sum(map(len, (*cells, *orders.values()))) > _MOST_REMEMBERED_CELLS:
        return Design(schema, cells, orders)
    return _remembered(
        schema, tuple(map(tuple, cells)), tuple((f, tuple(order)) for f, order in orders.items())
    )
