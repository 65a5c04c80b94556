"""The functions that an expression may call: where each belongs, and what kind of column it gives."""

import datetime
from collections.abc import Iterator, Mapping

from lminfer.columns import Kind
from lminfer.errors import Error
from lminfer.formula.mathematics import MATHEMATICS
from lminfer.formula.settings import READERS, cut_settings, given, spline_settings
from lminfer.formula.syntax import COMPARISONS, Node, chain, fault, label
from lminfer.formula.transforms import SPLINES, TRANSFORMS, learns, several_columns
from lminfer.text.catalogue import formula as words

# Each of these gives a level for each level of its column.
_RELABELLING = ("factor", "lower", "clean")
_FUNCTIONS = (*MATHEMATICS, *TRANSFORMS, *_RELABELLING, "I", "offset", "numeric", "round", "cut")


def operands(node: Node) -> tuple[Node, ...]:
    """The children that are expressions, as opposed to a function's settings."""
    if node.kind == "number":
        return ()
    return node.children[:1] if node.kind in ("call", "index") else node.children


def names_in(node: Node) -> list[Node]:
    return [node] if node.kind == "name" else [name for child in operands(node) for name in names_in(child)]


def columns_in(*nodes: Node) -> list[str]:
    """The names in some expressions, each once, in the order written."""
    return list(dict.fromkeys(name.value for node in nodes for name in names_in(node)))


def unwrapped(node: Node) -> Node:
    """Without brackets and I(), and with `x %in% [a, b]` spelt out as `x == a | x == b`."""
    while node.kind == "group" or node.is_a("call", "I"):
        node = node.children[0]
    if _is_membership(node):
        tests = [chain("==", node.children[0], item) for item in node.children[1].children]
        return chain("|", *tests) if len(tests) > 1 else tests[0]
    return node


def listed_constants(node: Node) -> tuple[Node, list[Node]] | None:
    """The x and the list of an `x %in% [a, b]` that `unwrapped` has spelt out, if it lists only constants."""
    if not node.joins_by("|") or not all(test.is_a("chain", ("==",)) for test in node.children):
        return None
    x, items = node.children[0].children[0], [test.children[1] for test in node.children]
    is_one_x = all(test.children[0] is x for test in node.children)
    return (x, items) if is_one_x and all(item.kind in ("number", "text") for item in items) else None


def relabellings(node: Node) -> tuple[list[Node], Node]:
    """The calls such as factor() and lower() round an expression, outermost first, and that expression."""
    calls = []
    while node.is_a("call", *_RELABELLING):
        calls.append(node)
        node = node.children[0]
    return calls, node


def _is_membership(node: Node) -> bool:
    return node.is_a("chain", ("%in%",)) and node.children[1].kind == "list"


def learning_calls(formula: str, node: Node) -> Iterator[Node]:
    """The calls in an expression that learn from the rows."""
    inner = [call for child in operands(node) for call in learning_calls(formula, child)]
    if learns(node):
        if inner:
            raise fault(formula, inner[0].at, words.learning_inside(label(inner[0]), node.value))
        yield node
    yield from inner


def _check_call(node: Node, alone: bool) -> None:
    if node.value not in _FUNCTIONS:
        raise Error(words.unknown_function(node.value, _FUNCTIONS))
    READERS.get(node.value, given)(node)
    if node.value == "offset" or (several_columns(node) and not alone):
        raise Error(words.own_term(node.value))


def check_expression(text: str, node: Node, *, term: bool = False, outermost: bool = True) -> None:
    """Refuse unknown functions and misplaced pieces. Only a `term` may be several columns."""
    if node.kind == "index" and node.children[0].is_a("call", *SPLINES):
        check_expression(text, node.children[0], term=True)
        if label(node) in dict(several_columns(node.children[0])):
            return
    if _is_membership(node):
        node = unwrapped(node)
    if node.kind == "call":
        try:
            _check_call(node, term)
        except Error as error:
            raise fault(text, node.at, error.message) from None
    elif node.kind in ("dot", "option", "list", "index") or (
        node.kind == "chain" and {":", "%in%", "||"}.intersection(node.value)
    ):
        raise fault(text, node.at, words.not_an_expression())
    for child in operands(node):
        check_expression(text, child, outermost=False)
    if (outermost or node.is_a("call", *TRANSFORMS)) and not names_in(node):
        raise fault(text, node.at, words.no_column(label(node)))


def written_time(text: str) -> datetime.datetime | datetime.time:
    """A date or a time of day in ISO form. ValueError if it is neither."""
    return datetime.time.fromisoformat(text) if text[2:3] == ":" else datetime.datetime.fromisoformat(text)


def _check_numbers(text: str, nodes: tuple[Node, ...], kinds: list[Kind], *, dates: bool) -> None:
    """Refuse text in arithmetic. With `dates`, a date in quotes may stand beside a column of them."""
    for node, kind in zip(nodes, kinds, strict=True):
        if kind == "text" and node.kind != "text":
            raise fault(text, node.at, words.text_as_number(label(node)))
        if kind == "text" and not (dates and "date" in kinds):
            raise fault(text, node.at, words.quoted_number(label(node)))
        if kind == "text":
            try:
                written_time(node.value)
            except ValueError:
                raise fault(text, node.at, words.bad_date()) from None


def kind_of(text: str, node: Node, kinds: Mapping[str, Kind]) -> Kind:
    """What an expression gives; "text" for any factor that is not Boolean."""
    node = unwrapped(node)
    if node.kind == "name":
        return kinds[node.value]
    if node.kind in ("number", "text"):
        return "number" if node.kind == "number" else "text"
    nodes, operation = operands(node), node.value[0] if node.kind == "chain" else node.value
    if operation in SPLINES:
        nodes += (*spline_settings(node).knots, *spline_settings(node).boundary)
    elif operation == "cut":
        nodes += cut_settings(node).breaks
    inner = [kind_of(text, child, kinds) for child in nodes]
    if operation in _RELABELLING:
        if operation != "factor" and inner != ["text"]:
            raise fault(text, node.at, words.needs_text(operation))
        return "text"
    if operation in COMPARISONS and len(inner) > 2:
        raise fault(text, node.at, words.chained_comparison())
    # A factor may be matched with a number that one of its levels spells.
    if operation in ("==", "!=") and (inner == ["text", "text"] or nodes[1].kind == "number"):
        return "boolean"
    if operation != "numeric":
        _check_numbers(text, nodes, inner, dates=operation in (*COMPARISONS, *SPLINES, "cut", "+", "-"))
    if operation == "cut":
        return "text"
    return "boolean" if operation in (*COMPARISONS, "&", "|", "!") else "number"
