"""Expressions that choose rows (`where=`) or group them (`by="lower(g)"`), in the language of I()."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools
from lminfer.columns import absent, is_blank
from lminfer.errors import Error
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.functions import (
    check_expression,
    columns_in,
    kind_of,
    learning_calls,
    listed_constants,
    unwrapped,
)
from lminfer.formula.parser import Parser
from lminfer.formula.syntax import Node, fault, label, normalized
from lminfer.text.catalogue import selection as words

_MISSING_TESTS = ("is.na", "isna", "isnull", "missing")
_GROUPING_CALL = re.compile(r"\s*(factor|C|as\.factor|lower|clean|cut|round|floor|I)\(.*\)\s*", re.DOTALL)


class Truth(NamedTuple):
    """A row is neither true nor false if it lacks a value that would decide it."""

    true: Bools
    false: Bools


def _connective(node: Node) -> str:
    sign = node.value[0] if node.kind == "chain" else node.value if node.kind == "unary" else ""
    return sign if sign in ("&", "|", "!") else ""


def _is_missing_test(node: Node) -> bool:
    return node.is_a("call", *_MISSING_TESTS) and len(node.children) == 1


def _tests(node: Node) -> Iterator[Node]:
    """The expressions that a condition joins by "and", "or" and "not"."""
    if _connective(inner := unwrapped(node)):
        for child in inner.children:
            yield from _tests(child)
    else:
        yield inner.children[0] if _is_missing_test(inner) else node


def _check_row_wise(text: str, node: Node) -> None:
    check_expression(text, node)
    for call in learning_calls(text, node):
        raise fault(text, call.at, words.learns(label(call)))


@lru_cache(maxsize=64)
def condition(text: str) -> Node:
    node = Parser(normalized(text, "condition"), "condition").rest()
    for test in _tests(node):
        _check_row_wise(text, test)
    return node


def grouping_node(name: str, matches: Callable[[str], list[str]]) -> Node | None:
    """The expression that an option gives in place of a column's name, if it does."""
    if not _GROUPING_CALL.fullmatch(name) or matches(name):
        return None
    _check_row_wise(name, node := Parser(normalized(name), "expression").rest())
    return node


def kind_in(text: str, node: Node, evaluation: Evaluation) -> str | None:
    """What an expression gives on one batch; None if one of its columns has no values there."""
    columns = {name: evaluation.column(name) for name in columns_in(node)}
    if any(map(is_blank, columns.values())):
        return None
    return kind_of(text, node, {name: column.kind for name, column in columns.items()})


def truth(text: str, node: Node, evaluation: Evaluation) -> Truth:
    """By the three-valued logic of R and SQL, in which `a | b` holds if a does, though b is missing."""
    node = unwrapped(node)
    if (sign := _connective(node)) and not listed_constants(node):
        trues, falses = zip(*(truth(text, child, evaluation) for child in node.children), strict=True)
        if sign == "!":
            return Truth(falses[0], trues[0])
        every, some = np.logical_and, np.logical_or
        return Truth(
            reduce(every if sign == "&" else some, trues), reduce(some if sign == "&" else every, falses)
        )
    if _is_missing_test(node):
        lacking = reduce(np.logical_or, (absent(evaluation.column(name)) for name in columns_in(node)))
        return Truth(lacking, ~lacking)
    if (kind := kind_in(text, node, evaluation)) is None:
        return Truth(np.zeros(1, bool), np.zeros(1, bool))
    if kind not in ("boolean", "number"):
        raise fault(text, node.at, words.not_a_condition(label(node)))
    labels = evaluation.labels(node)
    if not set(labels.levels) <= {0, 1}:
        raise fault(text, node.at, words.not_a_condition(label(node)))
    codes = {int(level): at for at, level in enumerate(labels.levels)}
    return Truth(labels.codes == codes.get(1, -2), labels.codes == codes.get(0, -2))


def checked_condition(where: object) -> str | None:
    if where is not None and not isinstance(where, str):
        raise Error(words.not_text(type(where).__name__))
    return where if where is None else normalized(where, "condition")
