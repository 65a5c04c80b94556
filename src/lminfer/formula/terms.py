"""R's algebra of terms: from the right side of a formula to an ordered list of interactions."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from lminfer.errors import Error
from lminfer.formula.syntax import Node, fault, label
from lminfer.text.catalogue import formula as words
from lminfer.text.catalogue.grouping import misplaced_bar

MOST_COEFFICIENTS = 5_000
_MOST_PRODUCTS = 1_000_000


class Terms(NamedTuple):
    intercept: bool
    interactions: list[tuple[Node, ...]]  # by degree, then as written
    offsets: list[Node]
    variables: list[Node]  # also those that were taken out again


class _Expansion:
    """A term is a set of variables, held as the bits of an int."""

    def __init__(self, formula: str, dot: Sequence[str], is_factor: Callable[[Node], bool]) -> None:
        self.formula, self.dot, self.is_factor = formula, dot, is_factor
        self.intercept, self.products = True, 0
        self.offsets: dict[str, Node] = {}
        self.bits: dict[str, int] = {}
        self.variables: list[Node] = []

    def refuse(self, node: Node, cause: str) -> Error:
        return fault(self.formula, node.at, cause)

    def variable(self, node: Node) -> int:
        bit = self.bits.setdefault(label(node), len(self.variables))
        if bit == len(self.variables):
            self.variables.append(node)
        return 1 << bit

    def distinct(self, terms: Iterable[int], node: Node) -> list[int]:
        found = list(dict.fromkeys(terms))
        if len(found) > MOST_COEFFICIENTS:
            raise self.too_many(node)
        return found

    def too_many(self, node: Node) -> Error:
        return self.refuse(node, words.too_many_terms(MOST_COEFFICIENTS))

    def interact(self, left: list[int], right: list[int], node: Node) -> list[int]:
        self.products += len(left) * len(right)
        if self.products > _MOST_PRODUCTS:
            raise self.too_many(node)
        return self.distinct((a | b for a in left for b in right), node)

    def expand(self, node: Node, sign: int = 0) -> list[int]:
        """`sign` is +1 or −1 for a summand of the whole formula, and 0 inside an interaction."""
        match node.kind:
            case "dot":
                columns = (Node("name", name, (), node.at) for name in self.dot)
                return self.distinct(map(self.variable, columns), node)
            case "nothing":
                return []
            case "group":
                return self.expand(node.children[0], sign)
            case "number" if node.value in (0, 1) and sign:
                self.intercept = (node.value == 1) == (sign > 0)
                return []
            case "call" if node.value == "offset":
                if sign <= 0 or len(node.children) != 1:
                    raise self.refuse(node, words.offset_alone())
                self.offsets[label(node)] = node.children[0]
                return []
            case "name" | "call":
                return [self.variable(node)]
            case "unary" if node.value == "+":
                return self.expand(node.children[0], sign)
            case "unary" if node.value == "-" and sign:
                self.expand(node.children[0], -sign)
                return []
            case "power":
                return self.power(node)
            case "chain" if node.value[0] in ("+", "-"):
                return self.sum(node, sign)
            case "chain" if node.value[0] in ("*", "/", ":", "%in%"):
                return self.product(node)
            case "text":
                raise self.refuse(node, words.quoted_name())
            case "chain" if node.value[0] in ("|", "||"):
                raise self.refuse(node, misplaced_bar())
            case "index":
                raise self.refuse(node, words.bracketed_name())
        raise self.refuse(node, words.not_a_term())

    def sum(self, node: Node, sign: int) -> list[int]:
        terms: dict[int, None] = {}
        for operator, child in zip(("+", *node.value), node.children, strict=True):
            for term in self.expand(child, sign if operator == "+" else -sign):
                if operator == "+":
                    terms[term] = None
                else:
                    terms.pop(term, None)
            if len(terms) > MOST_COEFFICIENTS:
                raise self.too_many(node)
        return list(terms)

    def product(self, node: Node) -> list[int]:
        left = self.expand(node.children[0])
        for operator, child in zip(node.value, node.children[1:], strict=True):
            right = self.expand(child)
            if operator == "*":
                left = self.distinct(left + right + self.interact(left, right, node), node)
            elif operator == "/":
                left = self.distinct(left + self.interact([reduce(or_, left, 0)], right, node), node)
            else:
                left = self.interact(left, right if operator == ":" else [reduce(or_, right, 0)], node)
        return left

    def power(self, node: Node) -> list[int]:
        base, exponent = node.children
        while base.kind == "group":
            base = base.children[0]
        if base.kind in ("name", "call") and not self.is_factor(base):
            powered = base if exponent.is_a("number", 1) else node._replace(children=(base, exponent))
            return [self.variable(powered)]
        if exponent.kind != "number" or exponent.value < 1 or exponent.value % 1 != 0:
            raise self.refuse(exponent, words.fractional_power())
        terms = single = self.expand(base)
        for _ in range(int(min(exponent.value, len(single))) - 1):
            terms = self.interact(single, terms, node)
        return terms

    def members(self, term: int) -> tuple[Node, ...]:
        found = []
        while term:
            found.append(self.variables[(term & -term).bit_length() - 1])
            term &= term - 1
        return tuple(found)


def expand(formula: str, predictors: Node, dot: Sequence[str], is_factor: Callable[[Node], bool]) -> Terms:
    """The terms of a right side. `dot` lists the columns that `.` stands for."""
    expansion = _Expansion(formula, dot, is_factor)
    terms = sorted(expansion.expand(predictors, 1), key=int.bit_count)
    interactions = [expansion.members(term) for term in terms]
    return Terms(expansion.intercept, interactions, list(expansion.offsets.values()), expansion.variables)
