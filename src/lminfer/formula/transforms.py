"""Functions that learn a state from the rows, or give several columns."""

from collections.abc import Mapping
from typing import TypeAlias

from lminfer.formula.settings import poly_degree, spline_settings
from lminfer.formula.syntax import Node, display, label, number

# What each call has learnt, by its label: an origin and a unit, or knots.
Learnt: TypeAlias = Mapping[str, tuple[float, ...]]

STANDARDIZING = ("scale", "center")
SPLINES = ("spline", "ns")
TRANSFORMS = (*STANDARDIZING, *SPLINES, "poly")


def learns(node: Node) -> bool:
    """Whether a call needs a look at the rows."""
    if node.is_a("call", *SPLINES):
        return not spline_settings(node).is_complete
    return node.is_a("call", *STANDARDIZING)


def several_columns(node: Node) -> list[tuple[str, Node]]:
    """The name and expression of each column of a call such as poly(x, 3); none for any other expression."""
    if node.is_a("call", *SPLINES):
        columns = [
            Node("index", 0, (node, number(k + 1)), node.at) for k in range(spline_settings(node).columns)
        ]
        return [(label(column), column) for column in columns]
    if not node.is_a("call", "poly"):
        return []
    base = node.children[0]
    stem = display(base) if base.kind in ("name", "call", "group") else f"({label(base)})"
    powers = range(2, poly_degree(node) + 1)
    return [(stem, base), *((f"{stem}^{k}", Node("power", "^", (base, number(k)), node.at)) for k in powers)]
