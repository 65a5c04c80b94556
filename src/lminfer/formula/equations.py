"""From the text of hypotheses to expressions in the coefficients, and from linear ones to their weights."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from lminfer.errors import Error
from lminfer.formula.calculus import ZERO, LinearForm, add_forms, linear_form
from lminfer.formula.functions import check_expression, columns_in, names_in
from lminfer.formula.mathematics import MATHEMATICS
from lminfer.formula.parser import Parser, function_name
from lminfer.formula.syntax import NUMBER, WORD, Node, chain, fault, grouped, walk
from lminfer.formula.vocabulary import REFERENCE, Vocabulary
from lminfer.text.catalogue import formula as words
from lminfer.text.catalogue import nonlinear

_NUMBER = re.compile(NUMBER)
_COMMA_IN_NUMBER = re.compile(r"(?<=[0-9]),[0-9]")
_SIGN = re.compile(r"\s*(\*\*|==|.|$)", re.DOTALL)
_SAME_SIGN = {"**": "^", "==": "=", "−": "-", "×": "*", "·": "*", ";": ",", "&": ","}
_CALL = re.compile(rf"({WORD}+)\s*(?=\()")
_POWER = re.compile(rf"({WORD}+)\s*(?:\^|\*\*)\s*([0-9]+)")
_NAME_LIKE = re.compile(rf"(?:`[^`]*`|(?:{WORD}|:|(?<=\w) (?=\w))(?:\([^()]*\)|\[[^\[\]]*\])*)+")

_MOST_NODES = 1000  # in a nonlinear function, whose gradient takes their square

# Weights by the position of their coefficient.
Weights = dict[int, float]


class Side(NamedTuple):
    """An expression whose names are coefficients, as it was written."""

    node: Node
    text: str


class Statement(NamedTuple):
    """left = right, linear or not. `positions` has that of each name, or REFERENCE for a reference level."""

    left: Side
    right: Side
    bare: bool  # whether it had no equals sign, so that the right side is 0
    positions: dict[str, int]

    @property
    def text(self) -> str:
        return self.left.text if self.bare else f"{self.left.text} = {self.right.text}"

    @property
    def is_linear(self) -> bool:
        return all(linear_form(side.node) is not None for side in (self.left, self.right))


class NonlinearFunction(NamedTuple):
    """An expression that is not linear in its coefficients, which `positions` lists."""

    node: Node
    text: str
    positions: dict[str, int]
    references: list[str]  # the reference levels in it, which count as 0


class Equation(NamedTuple):
    """Σ weight·coefficient = null. `left` is the text of that sum, if it was written as one side.

    With a `function`, it is that which equals the null, and the weights only mark its coefficients.
    """

    weights: Weights
    null: float
    left: str
    bare: bool
    uses_reference: bool
    function: NonlinearFunction | None = None


def _operand(
    text: str, at: int, vocabulary: Vocabulary, positions: dict[str, int]
) -> tuple[Node, int] | None:
    """The coefficient, number or function that starts at a place, and its end."""
    name, number = vocabulary.find(text, at), _NUMBER.match(text, at)
    if number and not (name and name.end > number.end()):
        if name and name.end == number.end() and number[0] in vocabulary.names:
            raise fault(text, at, words.number_or_coefficient(number[0]))
        return Node("number", number[0], (), at), number.end()
    if name and not text.startswith((":", "[", "("), name.end):
        spelt = text[at : name.end] if name.position == REFERENCE else vocabulary.names[name.position]
        positions[spelt] = name.position
        return Node("coefficient", spelt, (), at), name.end
    if (call := _CALL.match(text, at)) and function_name(call[1]) in MATHEMATICS:
        return Node("word", call[1], (), at), call.end()
    if unknown := _NAME_LIKE.match(text, at):
        raise fault(text, at, vocabulary.unknown(unknown[0]))
    return None


def _tokens(text: str, vocabulary: Vocabulary, positions: dict[str, int]) -> Iterator[Node]:
    """A coefficient's name may hold any sign, so the model's names are tried wherever one may come."""
    at, last = 0, Node("sign", "", (), 0)
    while (match := _SIGN.match(text, at)) and match[1]:
        sign, at = _SAME_SIGN.get(match[1], match[1]), match.start(1)
        if last.kind == "number" and (sign in "(`" or sign.isalpha()):  # as in "2 x" and "2(a + b)"
            last = Node("sign", "*", (), at)
        elif (
            last.kind == "sign" and last.value != ")" and (found := _operand(text, at, vocabulary, positions))
        ):
            last, at = found
        elif sign in "<>≤≥≠!":
            raise fault(text, at, words.equation_wanted())
        elif _COMMA_IN_NUMBER.match(text, at):
            raise fault(text, at, words.comma_in_number())
        elif sign in "+-*/^()=,":
            last, at = Node("sign", sign, (), at), match.end()
        else:
            word = _NAME_LIKE.match(text, at) or match
            last, at = Node("stray", word[0].strip(), (), at), word.end()
        yield last


def _side(parser: Parser) -> Side:
    start, node = parser.token.at, parser.expression()
    check_expression(parser.text, node, outermost=False)
    return Side(node, parser.text[start : parser.token.at].strip())


def statements(text: str, vocabulary: Vocabulary) -> list[Statement]:
    """The statements in a text such as "a / b", "a = 2*b + 1", "a = b = c" or "a = 0, b = 1"."""
    positions: dict[str, int] = {}
    parser, found = Parser(text, "hypothesis", _tokens(text, vocabulary, positions)), list[Statement]()
    while True:
        sides = [_side(parser)]
        while parser.sign() == "=":
            parser.take()
            sides.append(_side(parser))
        if bare := len(sides) == 1:
            sides.append(Side(ZERO, "0"))
        # In "a = b = 0" each side is set against the number; in "a = b = c", against the next side.
        number = next((side for side in reversed(sides) if not names_in(side.node)), None)
        pairs = [(side, number) for side in sides if side is not number] if number else pairwise(sides)
        found += [Statement(left, right, bare, positions) for left, right in pairs]
        if parser.token.kind == "end":
            return found
        if parser.sign() != ",":
            raise parser.unexpected("an operator such as + or =")
        parser.take()


def _linear(side: Side, statement: Statement) -> LinearForm:
    if (form := linear_form(side.node)) is None:
        raise fault(statement.text, statement.text.index(side.text), nonlinear.not_linear())
    return form


def linear_equation(statement: Statement) -> Equation:
    """Refuses a statement that is not linear in the coefficients."""
    left, right = _linear(statement.left, statement), _linear(statement.right, statement)
    form = add_forms(dict(left), right, -1.0)
    if not all(map(math.isfinite, form.values())):
        raise Error(words.not_finite(statement.text))
    weights = {statement.positions[name]: weight for name, weight in form.items() if name is not None}
    uses_reference = weights.pop(REFERENCE, None) is not None
    if not any(weights.values()):
        raise Error(words.says_nothing(statement.text, uses_reference))
    written = statement.left.text if right.keys() == {None} and None not in left else ""
    return Equation(weights, 0.0 - form.get(None, 0.0), written, statement.bare, uses_reference)


def _check_powers(text: str, names: list[Node]) -> None:
    """x^2 names a coefficient. Met twice, as in x^2 / (4 * I(x^2)), it may once be meant as a square."""
    for name in names:
        power = _POWER.match(text, name.at)
        if power and power[1] != name.value and sum(other.value == name.value for other in names) > 1:
            raise fault(text, name.at, nonlinear.power_or_coefficient(power[1], power[2], name.value))


def _nonlinear_equation(text: str, statement: Statement) -> Equation:
    left, right = sorted((statement.left, statement.right), key=lambda side: not names_in(side.node))
    if names_in(right.node):
        node = chain("-", grouped(left.node), grouped(right.node))
        left, right = Side(node, f"{left.text} - ({right.text})"), Side(ZERO, "0")
    nodes, null = list(walk(left.node)), _linear(right, statement)[None]
    if len(nodes) > _MOST_NODES:
        raise Error(nonlinear.too_large(_MOST_NODES))
    if any(node.is_a("call", "floor") for node in nodes):
        raise Error(nonlinear.not_smooth(left.text))
    if not math.isfinite(null):
        raise Error(words.not_finite(statement.text))
    _check_powers(text, names_in(left.node))
    named = {name: statement.positions[name] for name in columns_in(left.node)}
    positions = {name: at for name, at in named.items() if at != REFERENCE}
    if not positions:
        raise Error(words.says_nothing(statement.text, True))
    function = NonlinearFunction(
        left.node, left.text, positions, [name for name in named if name not in positions]
    )
    marks = dict.fromkeys(positions.values(), 1.0)
    return Equation(marks, null, left.text, statement.bare, bool(function.references), function)


def equations(text: str, vocabulary: Vocabulary, *, functions: bool = False) -> list[Equation]:
    """Without `functions`, a statement that is not linear is refused."""
    return [
        _nonlinear_equation(text, statement)
        if functions and not statement.is_linear
        else linear_equation(statement)
        for statement in statements(text, vocabulary)
    ]
