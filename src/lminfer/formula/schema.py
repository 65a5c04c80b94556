"""A formula bound to the kinds of its columns: its variables, factors and terms, but not yet its levels."""

from collections import Counter
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lminfer.columns import Kind
from lminfer.errors import Error
from lminfer.formula.functions import columns_in, kind_of, learning_calls, names_in, relabellings, unwrapped
from lminfer.formula.grouping import AbsorbedTerm
from lminfer.formula.request import Request, parsed
from lminfer.formula.settings import MOST_DEGREE, factor_settings
from lminfer.formula.syntax import INTERCEPT as INTERCEPT
from lminfer.formula.syntax import Node, chain, display, fault, grouped, label
from lminfer.formula.terms import MOST_COEFFICIENTS, expand
from lminfer.formula.transforms import SPLINES, STANDARDIZING, several_columns
from lminfer.numerics.layout import Grouping, Layout, Monomial
from lminfer.text.catalogue import design as design_words
from lminfer.times import TICKS_PER_DAY


class Variable(NamedTuple):
    """A numeric expression. If `learning` is "center" or "scale", that is applied to the moments."""

    node: Node
    learning: str = ""


class Factor(NamedTuple):
    node: Node
    name: str  # as in its coefficients: "dose" for factor(dose)
    reference: Any


class Part(NamedTuple):
    """One member of an interaction: a factor, or some numeric columns."""

    label: str
    factor: int = -1
    full: bool = False  # whether the factor keeps a column for its reference level
    columns: tuple[tuple[str, Monomial], ...] = ()


class Term(NamedTuple):
    label: str
    parts: tuple[Part, ...]  # none for the intercept

    @property
    def grouping(self) -> Grouping:
        return tuple(sorted(part.factor for part in self.parts if part.factor >= 0))

    @property
    def monomials(self) -> list[Monomial]:
        choices = product(*(part.columns for part in self.parts if part.factor < 0))
        return [tuple(sorted(v for _, monomial in choice for v in monomial)) for choice in choices]

    @property
    def variables(self) -> list[int]:
        return list(dict.fromkeys(v for monomial in self.monomials for v in monomial))


class Schema:
    """Everything about a model that its formula and the kinds of its columns decide."""

    def __init__(self, request: Request, kinds: tuple[tuple[str, Kind], ...]) -> None:
        self.request, self.kinds = request, dict(kinds)
        self.learnt = {entry[0]: entry[1:] for entry in request.learnt}
        self.variables: list[Variable] = []
        self.factors: list[Factor] = []
        self.splines: list[Node] = []
        self._numbered: dict[tuple[str, str], int] = {}

        response, predictors, absorbed, _ = parsed(request.formula)
        assert response is not None
        written = expand(request.formula, predictors, request.dot, self._is_factor)
        self.absorbs = bool(absorbed)  # whose effects then take the intercept's place
        self.intercept, self.offsets = written.intercept and not absorbed, written.offsets
        self.response_node, self.response_name = response, display(response)
        dummies = [self._dummies(absorbed[at]) for at in request.written_out]
        self.terms = dummies + self._coded(written.interactions)
        self.response = self._response(response, written.interactions)
        self.predictor_columns = tuple(
            columns_in(*(node for term in written.interactions for node in term), *self.offsets)
        )

        self.modelled = len(self.variables)
        self.learning = [at for at, variable in enumerate(self.variables) if variable.learning]
        in_numbers = set(columns_in(*(variable.node for variable in self.variables)))
        self.trends = [name for name, kind in kinds if kind == "date" and name in in_numbers]
        expressions = [v.node for v in self.variables] + [factor.node for factor in self.factors]
        # The transforms that must learn from the rows before a row can be worked out, each with its variable.
        self.inner_learning = {
            label(call): (call.value, self._variable(call.children[0]))
            for node in expressions
            for call in learning_calls(request.formula, node)
        }
        watched = {
            name: self._variable(Node("name", name, (), 0))
            for name, kind in kinds
            if kind in ("number", "date")
        }
        self.offset_variables = {node: self._variable(node) for node in self.offsets}
        widths = (prod(len(part.columns) or 1 for part in term.parts) for term in self.terms)
        if sum(widths) > MOST_COEFFICIENTS:
            raise Error(design_words.too_many_coefficients(MOST_COEFFICIENTS))
        blocks = [(monomial, term.grouping) for term in self.terms for monomial in term.monomials]
        # The last watched column marks the rows that lack a cluster.
        self.layout = Layout(self.modelled, len(self.variables) - self.modelled + 1, blocks)
        numbers = self.layout.variable_columns
        self.response_column = numbers[self.response]
        self.column_numbers = {name: numbers[variable] for name, variable in watched.items()}
        self.units = np.zeros((2, self.layout.column_count))
        self.units[1] = 1.0
        for column, (node, _) in zip(numbers, self.variables, strict=False):
            if node.kind == "name" and self.kinds[node.value] == "date":
                self.units[1, column] = TICKS_PER_DAY

    def __reduce__(self) -> tuple[Any, ...]:
        return schema_of, (self.request, tuple(self.kinds.items()))

    def _kind(self, node: Node) -> Kind:
        return kind_of(self.request.formula, node, self.kinds)

    def _is_factor(self, node: Node) -> bool:
        read = all(name in self.kinds for name in columns_in(node))  # not if its term was taken out
        return read and self._kind(node) in ("text", "boolean")

    def _variable(self, node: Node) -> int:
        node, learning = unwrapped(node), ""
        if node.is_a("call", *STANDARDIZING):
            next(learning_calls(self.request.formula, node))
            node, learning = unwrapped(node.children[0]), node.value
        number = self._numbered.setdefault((label(node), learning), len(self.variables))
        if number == len(self.variables):
            self.variables.append(Variable(node, learning))
        return number

    def _monomial(self, node: Node) -> Monomial:
        """Products and whole powers are kept apart, to be multiplied out exactly after the shift."""
        inner = unwrapped(node)
        if inner.kind == "power":
            base, exponent = inner.children
            if exponent.kind == "number" and exponent.value in range(1, MOST_DEGREE + 1):
                return self._powered(self._monomial(base), int(exponent.value), node)
        elif inner.kind == "chain" and set(inner.value) == {"*"} and all(map(names_in, inner.children)):
            return self._powered(tuple(v for child in inner.children for v in self._monomial(child)), 1, node)
        return (self._variable(inner),)

    def _powered(self, monomial: Monomial, power: int, node: Node) -> Monomial:
        if len(monomial) * power > MOST_DEGREE:
            raise fault(self.request.formula, node.at, design_words.degree_too_high(MOST_DEGREE))
        return monomial * power

    def _part(self, node: Node) -> Part:
        name = display(node)
        if self._is_factor(node):
            calls, inner = relabellings(node)
            references = (factor_settings(call).reference for call in calls if call.value == "factor")
            reference = next((level for level in references if level is not None), None)
            stem = f"({label(inner)})" if inner.kind == "chain" else display(inner)
            self.factors.append(Factor(node, stem, reference))
            return Part(name, len(self.factors) - 1)
        if node.is_a("call", *SPLINES):
            self.splines.append(node)
            self._variable(node.children[0])  # so that the moments show that the spline holds the line
        columns = several_columns(node) or [(name, node)]
        return Part(name, columns=tuple((title, self._monomial(column)) for title, column in columns))

    def _dummies(self, term: AbsorbedTerm) -> Term:
        """A column for each of an absorbed term's effects."""
        parts = [
            self._part(Node("call", "factor", (node,), node.at))._replace(full=True) for node in term.factors
        ]
        if term.slope:
            parts.append(self._part(Node("call", "numeric", (term.slope,), term.slope.at)))
        return Term(term.name, tuple(parts))

    def _coded(self, interactions: list[tuple[Node, ...]]) -> list[Term]:
        """A factor drops its reference level where earlier terms span what is left without it."""
        known: dict[Node, Part] = {}
        terms = [Term(INTERCEPT, ())] if self.intercept else []
        # For each set of numeric parts, the sets of factors that it has been crossed with.
        spanned: dict[frozenset[str], list[set[int]]] = (
            {frozenset(): [set()]} if self.intercept or self.absorbs else {}
        )
        pieces = 0  # that shifting the variables breaks the terms into
        for nodes in interactions:
            parts = [known.get(node) or known.setdefault(node, self._part(node)) for node in nodes]
            factors = {part.factor for part in parts if part.factor >= 0}
            earlier = spanned.setdefault(frozenset(part.label for part in parts if part.factor < 0), [])
            for at, part in enumerate(parts):
                if part.factor >= 0 and not any(map((factors - {part.factor}).issubset, earlier)):
                    parts[at] = part._replace(full=True)
            earlier.append(factors)
            terms.append(Term(":".join(part.label for part in parts), tuple(parts)))
            highest = Counter(v for part in parts if part.columns for v in part.columns[-1][1])
            divisors = prod(power + 1 for power in highest.values())
            pieces += divisors
            if divisors > MOST_COEFFICIENTS // 10 or pieces > 20 * MOST_COEFFICIENTS:
                raise fault(self.request.formula, nodes[0].at, design_words.product_too_long())
        if not terms and not self.absorbs:
            raise Error(design_words.no_terms())
        return terms

    def _response(self, node: Node, interactions: list[tuple[Node, ...]]) -> int:
        name = label(node)
        if self._kind(node) == "text":
            raise Error(design_words.text_response(display(node), name))
        for term in interactions:
            if len(term) == 1 and label(term[0]) == name:
                raise fault(self.request.formula, term[0].at, design_words.response_is_predictor(name))
        for offset in self.offsets:
            self._kind(Node("unary", "-", (offset,), offset.at))
        if self.offsets:
            offsets = sorted(self.offsets, key=label)  # so that any order gives models that merge
            node = chain("-", node, *(grouped(part) if part.kind == "chain" else part for part in offsets))
        return self._variable(node)


@lru_cache(maxsize=256)
def schema_of(request: Request, kinds: tuple[tuple[str, Kind], ...]) -> Schema:
    return Schema(request, kinds)
