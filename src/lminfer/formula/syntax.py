"""From the text of a formula to its tree. Nothing is evaluated."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from lminfer.columns import tidy
from lminfer.errors import Error, quoted
from lminfer.text.catalogue import grouping

MOST_CHARACTERS = 200_000
MOST_NESTING = 30

# Letters with their combining marks, digits, dots and underscores.
WORD = r"(?:[\w.]|[\u0300-\u036f\u0590-\u0dff\u0e00-\u0eff])"
NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>{NUMBER}(?!{WORD}))
    | (?P<word>{WORD}+)
    | `(?P<name>(?:[^`]|``)*)`
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<sign>\*\*|[<>=!]=|%in%|\|\||[-+*/:^~()\[\],=<>&|!−])
    | (?P<stray>\S))""",
    re.VERBOSE,
)
_PLAIN_NAME = re.compile(rf"(?![0-9]|\.[0-9]|\.$){WORD}+")
_SAME_SIGN = {"**": "^", "−": "-"}
_SAME_FUNCTION = {
    "C": "factor",
    "as.factor": "factor",
    "relevel": "factor",
    "as.numeric": "numeric",
    "ln": "log",
}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
# From the loosest binding to the tightest, as in R.
_LEVELS = (("|", "||"), ("&",), COMPARISONS, ("+", "-"), ("*", "/"), ("%in%",), (":",))
_BINDING = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}


class Node(NamedTuple):
    """A name, number, text, dot, call, option, group, list, index, unary, power, or chain with its signs."""

    kind: str
    value: Any
    children: tuple["Node", ...]
    at: int


class Parsed(NamedTuple):
    response: Node | None
    predictors: Node


def fault(formula: str, at: int, cause: str) -> Error:
    """An error that points at a place in the formula."""
    start = max(0, at - 50)
    shown = re.sub(r"\s", " ", formula[start : at + 24])
    before, after = "..." * (start > 0), "..." * (at + 24 < len(formula))
    return Error(f"{cause}\n  {before}{shown}{after}\n  {' ' * (len(before) + at - start)}^")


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


class _Parser:
    def __init__(self, formula: str) -> None:
        self.formula, self.position, self.depth = formula, 0, 0
        self.tokens = []
        for match in _TOKEN.finditer(formula.rstrip()):
            kind = str(match.lastgroup)
            value = _SAME_SIGN.get(match[kind], match[kind]) if kind == "sign" else match[kind]
            self.tokens.append(Node(kind, value, (), match.start(kind)))
        self.tokens += [Node("end", "", (), len(formula))] * 2

    @property
    def token(self) -> Node:
        return self.tokens[self.position]

    def sign(self, ahead: int = 0) -> str:
        token = self.tokens[self.position + ahead]
        return str(token.value) if token.kind == "sign" else ""

    def take(self) -> Node:
        self.position += 1
        return self.tokens[self.position - 1]

    def unexpected(self, wanted: str) -> Error:
        token = self.token
        if self.sign(-1) in ("|", "||") and (token.kind == "end" or self.sign() == ")"):
            cause: str = grouping.empty_bar()
        elif self.sign() == "~" and any(earlier[:2] == ("sign", "|") for earlier in self.tokens):
            cause = grouping.instruments()
        elif token.kind == "end":
            cause = f"The formula ends where {wanted} should come."
        elif token.kind == "stray" and token.value in "`\"'":
            cause = f"This {token.value} in the formula is never closed."
        else:
            cause = f"The formula has {quoted(token.value)} where {wanted} should come."
            if token.kind != "sign" or token.value in "([":
                cause += " Put a name with spaces or signs in backticks, as in `lot size`."
        return fault(self.formula, token.at, cause)

    def expect(self, sign: str) -> None:
        if self.sign() != sign:
            raise self.unexpected(quoted(sign))
        self.take()

    def expression(self, loosest: int = 0) -> Node:
        node = self.operand()
        while (level := _BINDING.get(self.sign(), -1)) >= loosest:
            signs, operands = [], [node]
            while self.sign() in _LEVELS[level]:
                signs.append(self.take().value)
                operands.append(self.expression(level + 1))
            node = Node("chain", tuple(signs), tuple(operands), node.at)
        return node

    def operand(self) -> Node:
        self.depth += 1
        if self.depth > MOST_NESTING:
            raise fault(self.formula, self.token.at, f"The formula is nested more than {MOST_NESTING} deep.")
        if self.sign() in ("+", "-", "!"):
            sign = self.take()
            inner = self.expression(_BINDING["=="]) if sign.value == "!" else self.operand()
            node = Node("unary", sign.value, (inner,), sign.at)
        else:
            node = self.atom()
            if self.sign() == "[":
                node = Node("index", "", (node, *self.items()), node.at)
            if self.sign() == "^":
                self.take()
                node = Node("power", "^", (node, self.operand()), node.at)
        self.depth -= 1
        return node

    def items(self) -> tuple[Node, ...]:
        """Expressions in square brackets."""
        found: list[Node] = []
        while not found or self.sign() == ",":
            self.take()
            found.append(self.expression())
        self.expect("]")
        return tuple(found)

    def atom(self) -> Node:
        if self.sign() == "[":
            at = self.token.at
            return Node("list", "", self.items(), at)
        if self.token.kind in ("stray", "end") or self.sign() not in ("", "("):
            raise self.unexpected("a name")
        token = self.take()
        match token.kind:
            case "sign":
                inner = self.expression()
                self.expect(")")
                return Node("group", "", (inner,), token.at)
            case "number":
                return token._replace(value=float(token.value))
            case "text":
                return token._replace(value=tidy(token.value[1:-1]))
            case "name":
                return token._replace(value=tidy(token.value.replace("``", "`")))
        if self.sign() == "(":
            return self.call(token)
        return token._replace(kind="dot" if token.value == "." else "name")

    def call(self, function: Node) -> Node:
        self.take()
        arguments: list[Node] = []
        while self.sign() != ")":
            if arguments and self.sign() != ",":
                raise self.unexpected("')'")
            if arguments:
                self.take()
            if self.token.kind == "word" and self.sign(1) == "=":
                option, _ = self.take(), self.take()
                arguments.append(Node("option", option.value, (self.expression(),), option.at))
            else:
                arguments.append(self.expression())
        self.take()
        name = re.sub(r"^(np|numpy)\.", "", function.value)
        if name == "Q" and [argument.kind for argument in arguments] == ["text"]:
            return arguments[0]._replace(kind="name")
        return Node("call", _SAME_FUNCTION.get(name, name), tuple(arguments), function.at)


def normalized(formula: str) -> str:
    """The formula's text, as `parse` takes it."""
    if len(formula) > MOST_CHARACTERS:
        raise Error(f"The formula is longer than the limit of {MOST_CHARACTERS:,} characters.")
    return unicodedata.normalize("NFC", formula.strip())


def parse(formula: str) -> Parsed:
    parser = _Parser(formula)
    if not any(token[:2] in (("sign", "~"), ("stray", "`")) for token in parser.tokens):
        raise Error(
            f'The formula {quoted(formula)} has no ~. Write it as "response ~ predictor + predictor".'
        )
    response = None if parser.sign() == "~" else parser.expression()
    parser.expect("~")
    predictors = parser.expression()
    if parser.token.kind != "end":
        raise parser.unexpected("an operator such as +")
    return Parsed(response, predictors)
