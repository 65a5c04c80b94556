"""The tree of an expression, and its standard spelling."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from lminfer.errors import Error
from lminfer.text.catalogue import formula as words

MOST_CHARACTERS = 200_000
INTERCEPT = "Intercept"

# Letters with their combining marks, digits, dots and underscores.
WORD = r"(?:[\w.]|[\u0300-\u036f\u0590-\u0dff\u0e00-\u0eff])"
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_PLAIN_NAME = re.compile(rf"(?![0-9]|\.[0-9]|\.$){WORD}+")


class Node(NamedTuple):
    """A name, number, text, dot, call, option, group, list, index, unary, power, or chain of operands.

    A chain's value has the signs between its operands. An index into a spline is one of its columns if its
    value is 0, and that column's derivative if it is 1.
    """

    kind: str
    value: Any
    children: tuple["Node", ...]
    at: int  # its place in the text

    def is_a(self, kind: str, *values: object) -> bool:
        """Whether it is of a kind and has one of some values, as in `node.is_a("call", "log")`."""
        return self.kind == kind and self.value in values

    def joins_by(self, *signs: str) -> bool:
        """Whether it is a chain that starts with one of some signs. A chain's signs all bind alike."""
        return self.kind == "chain" and self.value[0] in signs


def number(value: float) -> Node:
    return Node("number", float(value), (), 0)


def chain(sign: str, *operands: Node) -> Node:
    return Node("chain", (sign,) * (len(operands) - 1), operands, operands[0].at)


def grouped(node: Node) -> Node:
    return Node("group", "", (node,), node.at)


def fault(text: str, at: int, cause: str) -> Error:
    """An error that points at a place in the text."""
    return Error(words.pointing(cause, text, at))


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from walk(child)


def spelling(name: str) -> str:
    """A column's name as a formula spells it."""
    return name if _PLAIN_NAME.fullmatch(name) else "`" + name.replace("`", "``") + "`"


def label(node: Node) -> str:
    """The standard spelling of an expression, by which it is recognised."""
    parts = [label(child) for child in node.children]
    match node.kind:
        case "name":
            return spelling(node.value)
        case "number":
            return repr(node.value).removesuffix(".0")
        case "text":
            return f"'{node.value}'" if '"' in node.value else f'"{node.value}"'
        case "call":
            return f"{node.value}({', '.join(parts)})"
        case "option":
            return f"{node.value}={parts[0]}"
        case "group":
            return f"({parts[0]})"
        case "list":
            return f"[{', '.join(parts)}]"
        case "index":
            return f"{parts[0]}[{', '.join(parts[1:])}]"
        case "unary":
            return f"{node.value}{parts[0]}"
        case "power":
            return "^".join(parts)
        case "chain":
            return parts[0] + "".join(
                f" {sign} {part}" for sign, part in zip(node.value, parts[1:], strict=True)
            )
    return "."


def display(node: Node) -> str:
    """A variable's name in tables. A bare column has no backticks, unless it passes for the intercept."""
    if node.kind != "name":
        return label(node)
    return f"`{INTERCEPT}`" if node.value == INTERCEPT else str(node.value)


def normalized(text: str, subject: str = "formula") -> str:
    """Text as the parser takes it."""
    if len(text) > MOST_CHARACTERS:
        raise Error(words.too_long(subject, MOST_CHARACTERS))
    return unicodedata.normalize("NFC", text.strip())
