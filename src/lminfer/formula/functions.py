"""The functions that a formula may call: their arguments, and what kind of column each gives."""

import datetime
from collections.abc import Mapping
from typing import Any

import numpy as np

from lminfer.columns import TICKS_PER_DAY, Kind, ticks
from lminfer.errors import quoted, suggestion
from lminfer.formula.syntax import COMPARISONS, Node, fault, label

MOST_DEGREE = 20
MATHEMATICS: dict[str, np.ufunc] = {
    name: getattr(np, name)
    for name in ("log", "log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sin", "cos", "tan", "floor")
}
LEARNING = ("scale", "center")
_FUNCTIONS = (*MATHEMATICS, *LEARNING, "I", "factor", "poly", "offset", "numeric", "lower")
# What to write for functions that users know from R and Patsy.
_INSTEAD = {
    **dict.fromkeys(("mean", "sd", "std", "standardize"), "Use center(x) or scale(x)."),
    **dict.fromkeys(("power", "pow", "square"), "Write a power as x^2."),
    **dict.fromkeys(
        ("bs", "ns", "cr", "s"), "For a curve, use poly(x, 3), or hinges such as I((x > 5) * (x - 5))."
    ),
    **dict.fromkeys(("ifelse", "where", "cut"), "A comparison is a term, as in I(x > 5)."),
    "cbind": "For several responses, use lm.fit_each with responses=.",
}
_LOGICAL = (*COMPARISONS, "&", "|")


def _option(node: Node, *names: str) -> Node:
    return node.children[0] if node.kind == "option" and node.value in names else node


def reference_of(formula: str, call: Node) -> Any:
    """The reference level that a call of `factor` names, or None."""
    if len(call.children) < 2:
        return None
    node = _option(call.children[1], "ref", "reference")
    if node[:2] == ("call", "Treatment") and len(node.children) == 1:
        node = _option(node.children[0], "reference")
    if node.kind in ("text", "name"):
        return node.value
    if len(call.children) == 2 and "number" in (
        node.kind,
        *(child.kind for child in node.children if node.value == "-"),
    ):
        return label(node)
    raise fault(formula, node.at, 'factor() takes a column and a reference level, as in factor(g, ref="b").')


def degree_of(formula: str, call: Node) -> int:
    """The degree in a call of `poly`."""
    rest = [child for child in call.children[1:] if label(child).lower() not in ("raw=true", "raw=t")]
    degree = _option(rest[0], "degree") if len(rest) == 1 else call
    if degree.kind != "number" or degree.value not in range(1, MOST_DEGREE + 1):
        raise fault(
            formula, call.at, f"poly() takes a column and a degree from 1 to {MOST_DEGREE}, as in poly(x, 3)."
        )
    return int(degree.value)


def operands(node: Node) -> tuple[Node, ...]:
    """The children that are expressions, as opposed to a function's settings."""
    return node.children[:1] if node.kind == "call" else node.children


def names_in(node: Node) -> list[Node]:
    return [node] if node.kind == "name" else [name for child in operands(node) for name in names_in(child)]


def check(formula: str, node: Node, *, outermost: bool = True) -> None:
    """Refuse unknown functions and misplaced pieces in a variable's expression."""
    if node.kind == "call":
        name = node.value
        if name not in _FUNCTIONS:
            hint = _INSTEAD.get(name) or (
                suggestion(name, _FUNCTIONS, "functions")
                + " A column's name with brackets goes in backticks."
            )
            raise fault(formula, node.at, f"There is no function {quoted(name)}. {hint}")
        if name == "offset" or (name == "poly" and not outermost):
            raise fault(formula, node.at, f"{name}() must be a term of its own, on the right of the ~.")
        if name == "poly":
            degree_of(formula, node)
        elif not 0 < len(node.children) <= 1 + (name == "factor") or node.children[0].kind == "option":
            raise fault(formula, node.at, f"{name}() takes one column or expression.")
        elif name == "factor":
            reference_of(formula, node)
    elif node.kind in ("dot", "option", "list", "index") or (
        node.kind == "chain" and {":", "%in%", "||"}.intersection(node.value)
    ):
        raise fault(formula, node.at, "Only arithmetic, comparisons and functions can be used here.")
    for child in operands(node):
        check(formula, child, outermost=False)
    if (outermost or (node.kind == "call" and node.value in LEARNING)) and not names_in(node):
        raise fault(
            formula, node.at, f"{label(node)} uses no column. A name that is a number goes in backticks."
        )


def unwrapped(node: Node) -> Node:
    while node.kind == "group" or node[:2] == ("call", "I"):
        node = node.children[0]
    return node


def written_days(text: Node) -> float:
    """The days since 1970 of a date in quotes."""
    return ticks(datetime.datetime.fromisoformat(text.value)) / TICKS_PER_DAY


def kind_of(formula: str, node: Node, kinds: Mapping[str, Kind]) -> Kind:
    """What an expression gives; "text" for any factor that is not Boolean."""
    node = unwrapped(node)
    if node.kind == "name":
        return kinds[node.value]
    if node.kind in ("number", "text"):
        return "number" if node.kind == "number" else "text"
    inner = [kind_of(formula, child, kinds) for child in operands(node)]
    operation = node.value[0] if node.kind == "chain" else node.value
    if operation == "factor":
        return "text"
    if operation == "lower":
        if inner != ["text"]:
            raise fault(formula, node.at, "lower() needs a column of text.")
        return "text"
    if operation in COMPARISONS and len(inner) > 2:
        raise fault(formula, node.at, "Join comparisons with &, as in I(a < x & x < b).")
    if operation in ("==", "!=") and inner == ["text", "text"]:
        return "boolean"
    if "text" in inner and operation != "numeric":
        text = operands(node)[inner.index("text")]
        if text.kind == "text" and operation in COMPARISONS and "date" in inner:
            try:
                written_days(text)
            except ValueError:
                raise fault(formula, text.at, 'A date is written as "2025-01-31".') from None
            return "boolean"
        if text.kind == "text":
            raise fault(
                formula, text.at, f"{label(text)} is text, where a number is needed. Drop the quotes."
            )
        cause = f"{label(text)} is text, not numbers. If it spells numbers, use numeric({label(text)})."
        raise fault(formula, text.at, cause)
    return "boolean" if operation in (*_LOGICAL, "!") else "number"
