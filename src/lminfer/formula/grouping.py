"""Absorbed terms (`y ~ x | firm`, as in fixest) and random terms (`(1 | g)`, as in lme4)."""

from collections.abc import Iterator
from typing import NamedTuple

from lminfer.formula.functions import check_expression, columns_in
from lminfer.formula.parser import parse
from lminfer.formula.syntax import Node, chain, fault, label
from lminfer.formula.terms import expand
from lminfer.text.catalogue import grouping as words

_BARS = ("|", "||")


def without_factor(node: Node) -> Node:
    """g, for factor(g): what groups the rows is a factor either way."""
    return node.children[0] if node.is_a("call", "factor") else node


def grouping_name(factors: tuple[Node, ...]) -> str:
    """As tables show it: "region:year"."""
    return ":".join(
        node.value if node.kind == "name" else label(node) for node in map(without_factor, factors)
    )


class AbsorbedTerm(NamedTuple):
    """For each combination of the factors' levels, one effect: an intercept, or else a slope."""

    factors: tuple[Node, ...]
    slope: Node | None = None

    @property
    def name(self) -> str:
        return grouping_name(self.factors) + (f"[{label(self.slope)}]" if self.slope else "")


class RandomTerm(NamedTuple):
    """For each combination of the factors' levels, effects that may be correlated with one another."""

    factors: tuple[Node, ...]
    intercept: bool = True
    slopes: tuple[Node, ...] = ()
    last_stratum: bool = False  # of Error(), which is the residual if it has a level for every row

    @property
    def name(self) -> str:
        return grouping_name(self.factors)


class Formula(NamedTuple):
    response: Node | None
    predictors: Node  # the fixed part
    absorbed: tuple[AbsorbedTerm, ...] = ()
    random: tuple[RandomTerm, ...] = ()

    @property
    def grouping_nodes(self) -> list[Node]:
        """The factors and slopes of the absorbed and random terms."""
        absorbed = (node for term in self.absorbed for node in (*term.factors, term.slope) if node)
        return [*absorbed, *(node for term in self.random for node in (*term.factors, *term.slopes))]

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        if not (self.absorbed or self.random):
            return ()
        return tuple(columns_in(*self.grouping_nodes))


def _is_bar(node: Node) -> bool:
    return node.joins_by(*_BARS)


def _in_r_terms(node: Node) -> Node:
    """fixest's `a^b`, `a[t]` and `a[[t]]` as a:b, a + a:numeric(t) and a:numeric(t)."""
    if node.kind == "index":
        slopes_only = [child.kind for child in node.children[1:]] == ["list"]
        factor, *slopes = (node.children[0], *node.children[1].children) if slopes_only else node.children
        terms = [chain(":", factor, Node("call", "numeric", (slope,), slope.at)) for slope in slopes]
        return chain("+", factor, *terms) if slopes and not slopes_only else chain("+", *terms, *terms)
    if node.kind == "power" and node.children[1].kind != "number":
        return chain(":", *map(_in_r_terms, node.children))
    if node.kind in ("chain", "group"):
        return node._replace(children=tuple(map(_in_r_terms, node.children)))
    return node


def _groupings(formula: str, node: Node) -> list[tuple[Node, ...]]:
    terms = expand(formula, node, (), lambda variable: True)
    if terms.offsets or not terms.interactions or not terms.intercept:
        raise fault(formula, node.at, words.not_a_grouping())
    for variable in terms.variables:
        check_expression(formula, variable)
    return terms.interactions


def _absorbed(formula: str, node: Node) -> Iterator[AbsorbedTerm]:
    for members in _groupings(formula, _in_r_terms(node)):
        slopes = [member for member in members if member.is_a("call", "numeric")]
        factors = tuple(member for member in members if member not in slopes)
        if not factors or len(slopes) > 1:
            raise fault(formula, members[0].at, words.slope_without_factor())
        yield AbsorbedTerm(factors, slopes[0].children[0] if slopes else None)


def _random(formula: str, bar: Node) -> Iterator[RandomTerm]:
    if len(bar.children) > 2:
        raise fault(formula, bar.at, words.misplaced_bar())
    terms = expand(formula, bar.children[0], (), lambda variable: False)
    if terms.offsets or not (terms.intercept or terms.interactions):
        raise fault(formula, bar.at, words.empty_random_term())
    for variable in terms.variables:
        check_expression(formula, variable, outermost=False)
    slopes = tuple(
        term[0] if len(term) == 1 else Node("call", "I", (chain("*", *term),), term[0].at)
        for term in terms.interactions
    )
    for factors in _groupings(formula, bar.children[1]):
        if bar.value[0] == "|":
            yield RandomTerm(factors, terms.intercept, slopes)
            continue
        if terms.intercept:
            yield RandomTerm(factors)
        yield from (RandomTerm(factors, False, (slope,)) for slope in slopes)


def _without_random(formula: str, node: Node, found: list[RandomTerm]) -> Node:
    """The fixed part of a sum. A random term leaves a `nothing` in its place."""
    if node.kind == "group" and _is_bar(node.children[0]):
        found += _random(formula, node.children[0])
    elif node.is_a("call", "Error") and len(node.children) == 1:
        *upper, last = _groupings(formula, node.children[0])
        found += [*map(RandomTerm, upper), RandomTerm(last, last_stratum=True)]
    elif node.joins_by("+", "-"):
        summands = zip(("+", *node.value), node.children, strict=True)
        kept = (_without_random(formula, child, found) if sign == "+" else child for sign, child in summands)
        return node._replace(children=tuple(kept))
    else:
        return node
    return Node("nothing", "", (), node.at)


def _check_distinct(formula: str, terms: list[RandomTerm]) -> None:
    seen: set[tuple[frozenset[str], str]] = set()
    for term in terms:
        effects = [f"slope in {label(slope)}" for slope in term.slopes]
        for effect in ["intercept", *effects] if term.intercept else effects:
            if (key := (frozenset(term.name.split(":")), effect)) in seen:
                raise fault(formula, term.factors[0].at, words.repeated_random_term(effect, term.name))
            seen.add(key)


def parse_formula(formula: str) -> Formula:
    """A formula's parts. `(1 | a / b)` and `(1 + x || g)` each become two terms, and so does `firm[t]`."""
    response, predictors = parse(formula)
    absorbed: tuple[AbsorbedTerm, ...] = ()
    if _is_bar(predictors):
        if "||" in predictors.value:
            raise fault(formula, predictors.at, words.bare_random_term())
        if len(predictors.children) > 2:
            raise fault(formula, predictors.children[2].at, words.instruments())
        predictors, effects = predictors.children
        absorbed = tuple(_absorbed(formula, effects))
    random: list[RandomTerm] = []
    predictors = _without_random(formula, predictors, random)
    _check_distinct(formula, random)
    if absorbed and random:
        raise fault(formula, random[0].factors[0].at, words.absorbed_and_random())
    return Formula(response, predictors, absorbed, tuple(random))
