"""The coefficients of a paper's table: which are shown, which share a row, and what they are called."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lminfer.errors import Error, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.formula.functions import columns_in
from lminfer.formula.request import all_columns, parsed
from lminfer.formula.schema import Term
from lminfer.formula.syntax import label
from lminfer.formula.vocabulary import term_number
from lminfer.inference.coefficients import coefficients
from lminfer.text.catalogue import arguments, tables

QUANTITIES = ("estimate", "std_error", "p_value")


class CoefficientEntry(NamedTuple):
    """One model's coefficient."""

    name: str
    term: int
    parts: tuple[tuple[str, str | None], ...]  # each variable, or each factor with its level
    estimate: float
    std_error: float
    p_value: float


class CoefficientRow(NamedTuple):
    first: CoefficientEntry  # as the first model that has it gives it
    entries: list[CoefficientEntry | None]


def _entries(fit: Estimates) -> Iterator[tuple[Hashable, CoefficientEntry]]:
    """Each coefficient, under a key that is the same for x:g[b] and g[b]:x, or for x^2 and I(x^2)."""
    design, schema, table = fit.design, fit.schema, coefficients(fit)
    values = list(zip(*(table[name].tolist() for name in QUANTITIES), strict=True))
    variables = [(label(variable.node), variable.learning) for variable in schema.variables]
    seen: Counter[Hashable] = Counter()
    for at, (term, span) in enumerate(zip(schema.terms, design.spans, strict=True)):
        for j in span:
            coefficient = design.coefficients[j]
            levels = {f: (schema.factors[f].name, str(design.levels[f][k])) for f, k in coefficient.indicator}
            key = tuple(sorted(variables[v] for v in coefficient.monomial)), frozenset(levels.values())
            seen[key] += 1
            # A part with several columns, such as a spline, cannot be named apart from the coefficient.
            separable = all(len(part.columns) < 2 for part in term.parts)
            parts = tuple(levels.get(part.factor, (part.label, None)) for part in term.parts if separable)
            yield (key, seen[key]), CoefficientEntry(design.names[j], at, parts, *values[j])


def _columns(fit: Estimates, term: Term, *, bare: bool = False) -> set[str]:
    """The columns in a term. With `bare`, none if it does more than centre them or make them factors."""
    nodes = [fit.schema.variables[v].node for v in term.variables]
    if bare and any(node.kind != "name" for node in nodes):
        return set()
    nodes += [fit.schema.factors[f].node for f in term.grouping]
    return set(columns_in(*nodes))


def terms_named(fits: Sequence[Estimates], name: str) -> list[set[int]]:
    """In each model, the term of that name or else those made of the same columns, as center(x) is of x."""
    exact = [term_number(fit.design, name) for fit in fits]
    columns = {piece.strip("` ") for piece in name.split(":")}
    for fit, at in zip(fits, exact, strict=True):
        if at is not None and (bare := _columns(fit, fit.schema.terms[at], bare=True)):
            columns = bare
    return [
        {at}
        if at is not None
        else {k for k, term in enumerate(fit.schema.terms) if _columns(fit, term) == columns}
        for fit, at in zip(fits, exact, strict=True)
    ]


def absorbed_names(fit: Estimates) -> list[str]:
    return [term.name for term in parsed(fit.formula).absorbed]


class ShownCoefficients:
    """The rows of coefficients, and for each omitted term whether each model has it."""

    def __init__(self, fits: Sequence[Estimates], keep: Sequence[str] | None, omit: Sequence[str]) -> None:
        self._fits, self.omitted = fits, dict[str, list[bool]]()
        hidden = [set[int]() for _ in fits]
        for name in omit:
            found = terms_named(fits, name)
            self.omitted[name] = [
                bool(terms) or name in absorbed_names(fit) for fit, terms in zip(fits, found, strict=True)
            ]
            if not any(self.omitted[name]):
                raise self._unknown(name, "omit")
            hidden = list(map(set.union, hidden, found))
        rows: dict[Hashable, CoefficientRow] = {}
        for at, fit in enumerate(fits):
            for key, entry in _entries(fit):
                if entry.term not in hidden[at]:
                    rows.setdefault(key, CoefficientRow(entry, [None] * len(fits))).entries[at] = entry
        # The intercept, main effects and then interactions, each as the models first give them.
        self.rows = sorted(rows.values(), key=self._order)
        if keep is not None:
            places = dict.fromkeys(place for name in keep for place in self._places(name))
            self.rows = [self.rows[place] for place in places]

    def _order(self, row: CoefficientRow) -> int:
        fit = self._fits[row.entries.index(row.first)]
        return len(fit.schema.terms[row.first.term].parts)

    def _places(self, name: str) -> list[int]:
        """The rows of a coefficient, or else of a term."""
        places = [at for at, row in enumerate(self.rows) if any(e and e.name == name for e in row.entries)]
        found = terms_named(self._fits, name)
        places += [
            at
            for at, row in enumerate(self.rows)
            if any(entry and entry.term in terms for entry, terms in zip(row.entries, found, strict=True))
        ]
        if not places:
            raise (
                Error(arguments.in_both(name, "keep", "omit"))
                if any(found) and self.omitted
                else self._unknown(name, "keep")
            )
        return places

    def _unknown(self, name: str, action: str) -> Error:
        known = dict.fromkeys(term.label for fit in self._fits for term in fit.schema.terms)
        return Error(tables.unknown_term(name, action, list(known)))


class PrintedNames:
    """The user's printed names for coefficients, variables, responses and statistics."""

    def __init__(self, labels: object, fits: Sequence[Estimates]) -> None:
        if labels is not None and not isinstance(labels, Mapping):
            raise Error(arguments.not_a_mapping("labels", quoted(labels)))
        self._labels = {str(name): str(text) for name, text in (labels or {}).items()}
        known = dict.fromkeys(tables.STATISTICS)
        for fit in fits:
            schema = fit.schema
            parts = (part.label for term in schema.terms for part in term.parts)
            factors = (factor.name for factor in schema.factors)
            columns = all_columns(schema.request)
            known |= dict.fromkeys(
                (*fit.names, *parts, *factors, *columns, schema.response_name, *absorbed_names(fit))
            )
        if unknown := [name for name in self._labels if name not in known]:
            raise Error(tables.unknown_label(unknown[0], list(known)))

    def __call__(self, name: str, otherwise: str | None = None) -> str:
        return self._labels.get(name, name if otherwise is None else otherwise)

    def of_coefficient(self, entry: CoefficientEntry) -> str:
        """Its own label, or else one made from those of its parts, as in "Origin: Japan × Weight"."""
        pieces = [name if level is None else f"{name}[{level}]" for name, level in entry.parts]
        if entry.name in self._labels or self._labels.keys().isdisjoint([*pieces, *dict(entry.parts)]):
            return self(entry.name)
        return " × ".join(
            self(piece, None if level is None else f"{self(name)}: {level}")
            for piece, (name, level) in zip(pieces, entry.parts, strict=True)
        )
