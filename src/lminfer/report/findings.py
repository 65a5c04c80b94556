"""What each term's estimates mean, in sentences.

A coefficient is a difference in the mean response over its *active* parts: its variables, and its factors
that have a reference level. It holds where each other term with those parts vanishes. Where no such place
can be named, the coefficient is given as a bare number.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from lminfer.errors import counted, listed
from lminfer.fitting.estimates import Estimates
from lminfer.formula.functions import names_in
from lminfer.formula.schema import Term
from lminfer.numerics.solution import Linear
from lminfer.report.phrases import Estimate, Wording, clipped, p_phrase
from lminfer.report.provenance import is_summary
from lminfer.table import Table

MOST_TERMS = 12
_MOST_COEFFICIENTS = 6


class Finding(NamedTuple):
    term: str
    sentences: list[str]  # one for each coefficient
    remarks: list[str]


class _Parts(NamedTuple):
    variables: frozenset[int]
    contrasted: frozenset[int]  # factors with a reference level
    full: frozenset[int]  # factors with a column for every level

    @classmethod
    def of(cls, term: Term) -> "_Parts":
        factors = [part for part in term.parts if part.factor >= 0]
        return cls(
            frozenset(term.variables),
            frozenset(part.factor for part in factors if not part.full),
            frozenset(part.factor for part in factors if part.full),
        )


class _Place(NamedTuple):
    """Where a term's coefficients hold: these variables at zero, and these factors at their reference."""

    variables: list[int]
    factors: list[int]


class _Reader:
    def __init__(self, fit: Estimates, coefficients: Table, level: float) -> None:
        self.fit, self.schema, self.words = fit, fit.schema, Wording(fit, level)
        self.coefficients, self.parts = coefficients, [_Parts.of(term) for term in fit.schema.terms]
        used = set[int]().union(*(parts.variables for parts in self.parts))
        self.powers = [
            Counter(m) for term in self.schema.terms for m in term.monomials if len(set(m)) < len(m)
        ]
        nodes = [*(self.schema.variables[v].node for v in used), *(f.node for f in self.schema.factors)]
        self.uses = Counter(name for node in nodes for name in {leaf.value for leaf in names_in(node)})

    def estimate(self, j: int) -> Estimate:
        value, lower, upper = (float(self.coefficients[name][j]) for name in ("estimate", "lower", "upper"))
        is_exact = self.fit.solution.nearly_exact or not upper > lower
        return Estimate(value, value, value) if is_exact else Estimate(value, lower, upper)

    def shared_columns(self, variables: Iterable[int], factors: Iterable[int]) -> list[str]:
        """The columns of these that the model also uses in another form, as in x + log(x)."""
        nodes = [
            *(self.schema.variables[v].node for v in variables),
            *(self.schema.factors[f].node for f in factors),
        ]
        return sorted({name.value for node in nodes for name in names_in(node) if self.uses[name.value] > 1})

    def degree(self, variable: int) -> int:
        return max([1, *(powers[variable] for powers in self.powers)])

    def place(self, at: int) -> _Place | None:
        own, variables, factors = self.parts[at], set[int](), set[int]()
        powers = list(map(Counter, self.schema.terms[at].monomials))
        for other, term in zip(self.parts, self.schema.terms, strict=True):
            if (
                other != own
                # By powers, since x:z changes the slope in x but not the coefficient of x².
                and any(low <= Counter(high) for low in powers for high in term.monomials)
                and own.contrasted <= other.contrasted | other.full
            ):
                more = other.variables - own.variables, other.contrasted - own.contrasted - own.full
                if not any(more):
                    return None
                variables |= more[0]
                factors |= more[1]
        # Two forms of one column, such as x and log(x), need not be zero together.
        return None if self.shared_columns(variables, factors) else _Place(sorted(variables), sorted(factors))

    def conditions(self, j: int, own: _Parts, place: _Place) -> str:
        words, indicator = self.words, self.fit.design.coefficients[j].indicator
        levels = [*((f, at) for f, at in indicator if f in own.full), *((f, 0) for f in place.factors)]
        clauses = [f"{words.factor(f)} is {words.level(f, at)}" for f, at in levels]
        clauses += map(words.at_zero, place.variables)
        if len(clauses) > 6:
            clauses[5:] = ["the rest are at 0 or at their reference levels"]
        return listed(clauses)

    def bare(self, j: int) -> str:
        name = clipped(self.fit.design.names[j])
        return f"The coefficient of {name} is {self.words.with_interval(self.estimate(j))}."

    def sentence(self, j: int, own: _Parts, place: _Place) -> str:
        words, estimate = self.words, self.estimate(j)
        _, monomial, indicator = self.fit.design.coefficients[j]
        if any(self.degree(v) > 1 for v in own.variables):
            return self.of_curve(j, own, place)
        versus = [
            f"{words.factor(f)} is {words.level(f, at)} rather than {words.level(f, 0)}"
            for f, at in indicator
            if f in own.contrasted
        ]
        where = self.conditions(j, own, place)
        if not monomial and not versus:
            return _placed(where, f"{words.mean} is {words.with_interval(estimate)}.")
        if len(monomial) + len(versus) > 2:
            return self.bare(j)
        if len(monomial) + len(versus) == 1:
            change, size = words.step(monomial[0]) if monomial else (versus[0], 1.0)
            return _placed(where, f"{words.difference(estimate.times(size))} when {change}.")
        # An interaction of two: how the slope or gap of the first differs with the second.
        steps = [*map(words.step, monomial), *((text, 1.0) for text in versus)]
        amount = words.with_interval(estimate.times(steps[1][1]))
        if monomial:
            subject = f"the slope of {words.response} on {words.name(monomial[0])}"
        else:
            f, at = next(pair for pair in indicator if pair[0] in own.contrasted)
            gap = f"{words.factor(f)} {words.level(f, at)} minus {words.level(f, 0)}"
            subject = f"the gap in {words.mean}, {gap},"
        return _placed(where, f"{subject} differs by {amount} when {steps[1][0]}.")

    def of_curve(self, j: int, own: _Parts, place: _Place) -> str:
        words, monomial = self.words, self.fit.design.coefficients[j].monomial
        variable, estimate = monomial[0], self.estimate(j)
        if len(own.variables) > 1 or own.contrasted:
            return self.bare(j)
        if len(monomial) == 1:
            where = self.conditions(j, own, place._replace(variables=[variable, *place.variables]))
            slope = f"the slope of {words.response} on {words.name(variable)}"
            return _placed(where, f"{slope} is {words.with_interval(estimate)}.")
        if len(monomial) == self.degree(variable) == 2 and estimate.value:
            way = "upward" if estimate.value > 0 else "downward"
            amount = (
                f"the coefficient of {clipped(self.fit.design.names[j])} is {words.with_interval(estimate)}"
            )
            return _placed(self.conditions(j, own, place), f"the fitted curve bends {way}: {amount}.")
        return self.bare(j)

    def finding(self, at: int, p_value: float, alpha: float) -> Finding:
        design, solution, own = self.fit.design, self.fit.solution, self.parts[at]
        span, shared = design.spans[at], self.shared_columns(own.variables, own.contrasted | own.full)
        kept = [j for j in span if solution.kept[j]]
        shown = kept[:_MOST_COEFFICIENTS]
        tangled = [] if solution.kept.all() else _not_estimable(self.fit, shown)
        place = self.place(at) if not shared and all(map(self.words.varies, own.variables)) else None
        sentences = [
            self.sentence(j, own, place) if place and j not in tangled else self.bare(j) for j in shown
        ]
        remarks = []
        if not span:
            remarks.append("It has one level only, so there is nothing to compare.")
        if rest := len(kept) - len(shown):
            remarks.append(f"It has {counted(rest, 'more coefficient')}.")
        if aliased := [clipped(design.names[j]) for j in span if not solution.kept[j]]:
            names = listed(aliased, most=3)
            remarks.append(
                f"There is no estimate for {names}: the data hold nothing that the other columns do not."
            )
        if tangled:
            names = listed((clipped(design.names[j]) for j in tangled), most=3)
            remarks.append(
                f"The data cannot tell {names} from the aliased columns, so it has no meaning alone."
            )
        if shared and shown:
            names = listed(map(clipped, shared), most=3)
            remarks.append(f"Other terms use {names} too, so read them together: none can change alone.")
        elif place and len(tangled) < len(shown):
            remarks += self.cautions(own, place, shown)
        elif shown and not place:
            remarks.append("It is no simple difference between rows: read it with the rest of the model.")
        if own.contrasted and (not place or any(place)):
            p_value = math.nan  # its test ignores the interactions, so it is not about these sentences
        remarks += _evidence(
            [self.estimate(j) for j in kept], p_value, alpha, bool(self.schema.terms[at].parts)
        )
        return Finding(clipped(self.schema.terms[at].label), sentences, remarks)

    def cautions(self, own: _Parts, place: _Place, shown: list[int]) -> Iterator[str]:
        words = self.words
        curved = [v for v in sorted(own.variables) if self.degree(v) > 1]
        is_linear = any(len(self.fit.design.coefficients[j].monomial) == 1 for j in shown)
        if curved and is_linear:
            yield f"The model is curved in {words.name(curved[0])}, so no one slope holds throughout."
        if any(place) and (own.variables or own.contrasted):
            others = listed([*map(words.factor, place.factors), *map(words.name, place.variables)], most=4)
            yield f"The model lets this vary with {others}, so it need not hold elsewhere."
        zeros = [*place.variables, *(curved if is_linear and not own.contrasted else ())]
        if outside := [words.at_zero(v) for v in zeros if words.zero_is_outside(v)]:
            where = listed(outside[:3], last="or")
            if is_summary(self.fit):
                yield f"This is probably an extrapolation: the data are centred far from where {where}."
            else:
                yield f"This is an extrapolation: the data do not reach the point where {where}."


def _placed(where: str, clause: str) -> str:
    return f"Where {where}, {clause}" if where else clause[0].upper() + clause[1:]


def _not_estimable(fit: Estimates, some: list[int]) -> list[int]:
    estimable = Linear(fit.solution.coefficient_forms[:, some]).estimable
    return [j for j, is_estimable in zip(some, estimable, strict=True) if not is_estimable]


def _evidence(estimates: list[Estimate], p_value: float, alpha: float, is_term: bool) -> Iterator[str]:
    if len(estimates) > 1 and not math.isnan(p_value):
        if p_value < alpha:
            yield f"As a whole, the term improves the fit more than chance would ({p_phrase(p_value)})."
        else:
            yield (
                f"As a whole, the term does not clearly improve the fit ({p_phrase(p_value)}). "
                "That does not show that it plays no part."
            )
    elif is_term and len(estimates) == 1 and estimates[0].lower < 0 < estimates[0].upper:
        yield "The interval includes zero: the data show neither a direction nor that there is none."


def term_findings(
    fit: Estimates, coefficients: Table, p_values: Mapping[str, float], level: float
) -> list[Finding]:
    """The first terms, and then the intercept. `p_values` has the test of each term as a whole."""
    reader, terms = _Reader(fit, coefficients, level), fit.schema.terms
    chosen = [at for at, term in enumerate(terms) if term.parts][:MOST_TERMS] + [0] * fit.schema.intercept
    return [reader.finding(at, p_values.get(terms[at].label, math.nan), 1 - level) for at in chosen]
