"""From the text of linear equations in the coefficients to their weights. Nothing is evaluated."""

import math
import re
from itertools import pairwise
from typing import NamedTuple

from lminfer.errors import Error, quoted
from lminfer.formula.syntax import MOST_NESTING, NUMBER, WORD, fault
from lminfer.formula.vocabulary import REFERENCE, Vocabulary

_CONSTANT = -2
_NUMBER = re.compile(NUMBER)
_COMMA_IN_NUMBER = re.compile(r"(?<=[0-9]),[0-9]")
_SIGN = re.compile(r"\s*(\*\*|==|.|$)", re.DOTALL)
_SAME_SIGN = {"**": "^", "==": "=", "−": "-", "×": "*", "·": "*", ";": ",", "&": ","}
_NAME_LIKE = re.compile(rf"(?:`[^`]*`|(?:{WORD}|:|(?<=\w) (?=\w))(?:\([^()]*\)|\[[^\[\]]*\])*)+")
_NOT_LINEAR = "The hypothesis is not linear: a coefficient may only be multiplied or divided by a number."

# Weights by the position of their coefficient; the constant has its own key.
Weights = dict[int, float]


class Equation(NamedTuple):
    """Σ weight·coefficient = null. `left` is the text of that sum, if it was written as one side."""

    weights: Weights
    null: float
    left: str
    bare: bool  # whether it had no equals sign
    uses_reference: bool


class _Side(NamedTuple):
    weights: Weights
    text: str


def _is_number(weights: Weights) -> bool:
    return len(weights) == 1 and _CONSTANT in weights


def _add(total: Weights, part: Weights, sign: float) -> Weights:
    for key, weight in part.items():
        value = total.get(key, 0.0) + sign * weight
        # What rounding leaves of 0.1*x + 0.2*x - 0.3*x is nothing.
        total[key] = 0.0 if abs(value) < 4e-16 * abs(weight) else value
    return total


class _Parser:
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary, self.at, self.depth = text, vocabulary, 0, 0

    def peek(self) -> str:
        """The next sign or character, with `at` moved up to it."""
        match = _SIGN.match(self.text, self.at)
        assert match is not None
        self.at, self._after = match.span(1)
        return _SAME_SIGN.get(match[1], match[1])

    def take(self, *signs: str) -> str:
        if (sign := self.peek()) not in signs:
            return ""
        self.at = self._after
        return sign

    def fault(self, cause: str) -> Error:
        return fault(self.text, self.at, cause)

    def unexpected(self, wanted: str) -> Error:
        sign = self.peek()
        if not sign:
            return self.fault(f"The hypothesis ends where {wanted} should come.")
        if sign in "<>≤≥≠!":
            return self.fault(
                "A null hypothesis is an equation, with =. For a one-sided test, use estimate() with "
                'alternative="less" or "greater".'
            )
        word = _NAME_LIKE.match(self.text, self.at)
        return self.fault(
            f"The hypothesis has {quoted(word[0] if word else sign)} where {wanted} should come."
        )

    def chain(self) -> list[_Side]:
        sides: list[_Side] = []
        while not sides or self.take("="):
            start, weights = self.at, self.sum()
            sides.append(_Side(weights, self.text[start : self.at].strip()))
        return sides

    def sum(self) -> Weights:
        total = self.product()
        while sign := self.take("+", "-"):
            _add(total, self.product(), 1.0 if sign == "+" else -1.0)
        return total

    def product(self) -> Weights:
        """At most one factor holds coefficients; the numbers are gathered and applied once."""
        held, times, over, sign = {_CONSTANT: 1.0}, 1.0, 1.0, "*"
        while sign:
            factor = self.factor()
            if not _is_number(factor):
                if sign == "/" or not _is_number(held):
                    raise self.fault(_NOT_LINEAR)
                held = factor
            elif sign == "*":
                times *= factor[_CONSTANT]
            elif not (over := over * factor[_CONSTANT]):
                raise self.fault("The hypothesis divides by zero.")
            sign = self.take("*", "/") or ("*" if _is_number(factor) and self._name_follows() else "")
        return {key: weight * times / over for key, weight in held.items()}

    def _name_follows(self) -> bool:
        """As in "2 x" and "2(a + b)"."""
        return self.peek() in ("(", "`") or self.peek().isalpha()

    def factor(self) -> Weights:
        self.depth += 1
        if self.depth > MOST_NESTING:
            raise self.fault(f"The hypothesis is nested more than {MOST_NESTING} deep.")
        value = self.atom()
        if self.take("^"):
            exponent = self.factor()
            if not (_is_number(value) and _is_number(exponent)):
                raise self.fault(_NOT_LINEAR)
            try:
                value = {_CONSTANT: math.pow(value[_CONSTANT], exponent[_CONSTANT])}
            except (OverflowError, ValueError):
                raise self.fault("This power in the hypothesis is not a finite number.") from None
        self.depth -= 1
        return value

    def atom(self) -> Weights:
        self.peek()
        name, number = self.vocabulary.find(self.text, self.at), _NUMBER.match(self.text, self.at)
        if number and not (name and name.end > number.end()):
            if name and name.end == number.end() and number[0] in self.vocabulary.names:
                zero = "0" if "." in number[0] else ".0"
                raise self.fault(
                    f"{number[0]} could be a number or the coefficient of that name. "
                    f"Write `{number[0]}` for the coefficient, or {number[0]}{zero} for the number."
                )
            self.at = number.end()
            return {_CONSTANT: float(number[0])}
        if name and not self.text.startswith((":", "[", "("), name.end):
            self.at = name.end
            return {name.position: 1.0}
        if sign := self.take("+", "-"):
            return _add({}, self.factor(), 1.0 if sign == "+" else -1.0)
        if self.take("("):
            inner = self.sum()
            if not self.take(")"):
                raise self.unexpected("')'")
            return inner
        if not (word := _NAME_LIKE.match(self.text, self.at)):
            raise self.unexpected("a coefficient or a number")
        cause = self.vocabulary.unknown(word[0])
        raise self.fault(cause + " A hypothesis must be linear in the coefficients." * ("(" in word[0]))


def _equation(left: _Side, right: _Side, bare: bool) -> Equation:
    weights = _add(dict(left.weights), right.weights, -1.0)
    written = quoted(left.text if bare else f"{left.text} = {right.text}")
    if not all(map(math.isfinite, weights.values())):
        raise Error(f"The hypothesis {written} has a number beyond floating point.")
    null, uses_reference = 0.0 - weights.pop(_CONSTANT, 0.0), weights.pop(REFERENCE, None) is not None
    if not any(weights.values()):
        advice = (
            "A reference level's coefficient is 0 by definition: compare another level with it, "
            "or use means() for its mean."
            if uses_reference
            else "Name at least one that does not cancel."
        )
        raise Error(f"The hypothesis {written} says nothing of the coefficients. {advice}")
    as_written = _is_number(right.weights) and _CONSTANT not in left.weights
    return Equation(weights, null, left.text if as_written else "", bare, uses_reference)


def equations(text: str, vocabulary: Vocabulary) -> list[Equation]:
    """The equations of a text such as "a = 2*b + 1", "a = b = c" or "a = 0, b = 1"."""
    parser, found = _Parser(text, vocabulary), list[Equation]()
    while not found or parser.take(","):
        sides = parser.chain()
        if parser.peek() not in ("", ","):
            raise parser.unexpected("an operator such as + or =")
        if _COMMA_IN_NUMBER.match(text, parser.at):
            raise parser.fault(
                "A comma parts two hypotheses, so write a number without one, as in 1500 or 0.5. "
                "If these are two hypotheses, put a space after the comma."
            )
        if bare := len(sides) == 1:
            sides.append(_Side({_CONSTANT: 0.0}, "0"))
        # In "a = b = 0" each side is set against the number; in "a = b = c", against the next side.
        number = next((side for side in reversed(sides) if _is_number(side.weights)), None)
        pairs = [(side, number) for side in sides if side is not number] if number else pairwise(sides)
        found += [_equation(left, right, bare) for left, right in pairs]
    return found
