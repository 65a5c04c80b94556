"""Functions that learn a state from the rows, or give several columns."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from lminfer.formula.settings import poly_degree, spline_settings
from lminfer.formula.syntax import Node, display, label, number

# What each call has learnt, by its label: an origin and a unit, or knots.
Learnt: TypeAlias = Mapping[str, tuple[float, ...]]

STANDARDIZING = ("scale", "center")
SPLINES = ("spline", "ns")


class Transform(NamedTuple):
    learns: Callable[[Node], bool]  # whether this call needs a look at the rows
    columns: Callable[[Node], list[tuple[str, Node]]] | None = None  # the name and expression of each


def _powers(call: Node) -> list[tuple[str, Node]]:
    base = call.children[0]
    stem = display(base) if base.kind in ("name", "call", "group") else f"({label(base)})"
    powers = range(2, poly_degree(call) + 1)
    return [(stem, base), *((f"{stem}^{k}", Node("power", "^", (base, number(k)), call.at)) for k in powers)]


def _basis(call: Node) -> list[tuple[str, Node]]:
    nodes = [Node("index", 0, (call, number(k + 1)), call.at) for k in range(spline_settings(call).columns)]
    return [(label(node), node) for node in nodes]


TRANSFORMS = {
    **dict.fromkeys(STANDARDIZING, Transform(lambda call: True)),
    **dict.fromkeys(SPLINES, Transform(lambda call: not spline_settings(call).is_complete, _basis)),
    "poly": Transform(lambda call: False, _powers),
}


def learns(node: Node) -> bool:
    return node.kind == "call" and node.value in TRANSFORMS and TRANSFORMS[node.value].learns(node)


def several_columns(node: Node) -> list[tuple[str, Node]]:
    """The columns of a call such as poly(x, 3); none for any other expression."""
    transform = TRANSFORMS.get(node.value) if node.kind == "call" else None
    return transform.columns(node) if transform and transform.columns else []
