"""From text to a tree: one parser for formulas, conditions and hypotheses. Nothing is evaluated."""

import re
from collections.abc import Iterable, Iterator

from lminfer.columns import tidy
from lminfer.errors import Error, quoted
from lminfer.formula.syntax import COMPARISONS, NUMBER, WORD, Node, fault
from lminfer.text.catalogue import formula as words
from lminfer.text.catalogue import grouping

MOST_NESTING = 30

_TOKEN = re.compile(
    rf"""\s*(?:splines::)?(?:
      (?P<number>{NUMBER}(?!{WORD}))
    | (?P<word>{WORD}+)
    | `(?P<name>(?:[^`]|``)*)`
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<sign>\*\*|[<>=!]=|%in%|\|\||[-+*/:^~()\[\],=<>&|!−])
    | (?P<stray>\S))""",
    re.VERBOSE,
)
_SAME_SIGN = {"**": "^", "−": "-"}
_SAME_FUNCTION = {
    "C": "factor",
    "as.factor": "factor",
    "relevel": "factor",
    "as.numeric": "numeric",
    "ln": "log",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "qlogis": "logit",
    "pd.cut": "cut",
}
# From the loosest binding to the tightest, as in R.
_LEVELS = (("|", "||"), ("&",), COMPARISONS, ("+", "-"), ("*", "/"), ("%in%",), (":",))
_BINDING = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}


def function_name(word: str) -> str:
    name = re.sub(r"^(np|numpy|math)\.", "", word)
    return _SAME_FUNCTION.get(name, name)


def _tokens(text: str) -> Iterator[Node]:
    for match in _TOKEN.finditer(text.rstrip()):
        kind = str(match.lastgroup)
        value = _SAME_SIGN.get(match[kind], match[kind]) if kind == "sign" else match[kind]
        yield Node(kind, value, (), match.start(kind))


def _number(token: Node) -> Node:
    """A whole number that a float would round keeps its exact value as a child."""
    value = float(token.value)
    if token.value.isdecimal() and 2**53 <= value < 2**63:
        return token._replace(value=value, children=(Node("integer", int(token.value), (), token.at),))
    return token._replace(value=value)


class Parser:
    """`subject` is what messages call the text. A hypothesis brings its own tokens."""

    def __init__(self, text: str, subject: str, tokens: Iterable[Node] | None = None) -> None:
        self.text, self.subject, self.position, self.depth = text, subject, 0, 0
        self.tokens = [*(_tokens(text) if tokens is None else tokens), *[Node("end", "", (), len(text))] * 2]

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
        token, in_formula = self.token, self.subject == "formula"
        if in_formula and self.sign(-1) in ("|", "||") and (token.kind == "end" or self.sign() == ")"):
            cause = grouping.empty_bar()
        elif in_formula and self.sign() == "~" and any(other.is_a("sign", "|") for other in self.tokens):
            cause = grouping.instruments()
        elif token.kind == "end":
            cause = words.ends_early(self.subject, wanted)
        elif token.kind == "stray" and token.value in "`\"'":
            cause = words.never_closed(self.subject, token.value)
        else:
            in_name = self.subject != "hypothesis" and (token.kind != "sign" or token.value in "([")
            cause = words.unexpected(self.subject, token.value, wanted, in_name)
        return fault(self.text, token.at, cause)

    def expect(self, sign: str) -> None:
        if self.sign() != sign:
            raise self.unexpected(quoted(sign))
        self.take()

    def rest(self) -> Node:
        """One expression, up to the end of the text."""
        node = self.expression()
        if self.token.kind != "end":
            raise self.unexpected("an operator such as +")
        return node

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
            raise fault(self.text, self.token.at, words.too_deep(self.subject, MOST_NESTING))
        if self.sign() in ("+", "-", "!"):
            sign = self.take()
            inner = self.expression(_BINDING["=="]) if sign.value == "!" else self.operand()
            node = Node("unary", sign.value, (inner,), sign.at)
        else:
            node = self.atom()
            if self.sign() == "[":
                node = Node("index", 0, (node, *self.items()), node.at)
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
            raise self.unexpected("a name or a number")
        token = self.take()
        match token.kind:
            case "sign":
                inner = self.expression()
                self.expect(")")
                return Node("group", "", (inner,), token.at)
            case "number":
                return _number(token)
            case "text":
                return token._replace(value=tidy(token.value[1:-1]))
            case "name":
                return token._replace(value=tidy(token.value.replace("``", "`")))
            case "coefficient":
                return token._replace(kind="name")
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
        if function.value == "Q" and [argument.kind for argument in arguments] == ["text"]:
            return arguments[0]._replace(kind="name")
        if function.value == "c" and arguments:
            return Node("list", "", tuple(arguments), function.at)
        return Node("call", function_name(function.value), tuple(arguments), function.at)


def parse(formula: str) -> tuple[Node | None, Node]:
    """The two sides of a formula."""
    parser = Parser(formula, "formula")
    if not any(token.is_a("sign", "~") or token.is_a("stray", "`") for token in parser.tokens):
        raise Error(words.no_tilde(formula))
    response = None if parser.sign() == "~" else parser.expression()
    parser.expect("~")
    return response, parser.rest()
