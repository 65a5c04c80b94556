"""What follows the column in a call, as in poly(x, 3), in this package's, R's and patsy's spellings."""

import math
from itertools import pairwise
from typing import NamedTuple

from lminfer.errors import Error
from lminfer.formula.syntax import Node, label, number
from lminfer.text.catalogue import formula as words

MOST_DEGREE = 20
_MOST_SPLINE_COLUMNS = 100
_SAME_OPTION = {
    "reference": "ref",
    "contrast": "ref",
    "bins": "breaks",
    "decimals": "digits",
    "Boundary.knots": "boundary",
    "include.lowest": "include_lowest",
}
_CODINGS = ("Sum", "Helmert", "Poly", "Diff")
_TRUTHS = {"true": True, "t": True, "false": False, "f": False}


def _require(holds: object, call: Node) -> None:
    if not holds:
        raise Error(words.usage(call.value))


def given(call: Node, *names: str) -> dict[str, Node]:
    """A call's settings by name. `names` are those that the function takes, in their order."""
    _require(
        call.children and call.children[0].kind != "option" and len(call.children) <= len(names) + 1, call
    )
    found: dict[str, Node] = {}
    for name, node in zip(names, call.children[1:], strict=False):
        if node.kind == "option":
            name, node = _SAME_OPTION.get(node.value, node.value), node.children[0]
        _require(name in names and name not in found, call)
        found[name] = node
    return found


def _constant(node: Node | None) -> float:
    """The number that is written; NaN for anything else."""
    if node is None:
        return math.nan
    if node.is_a("unary", "-"):
        return -_constant(node.children[0])
    if node.kind == "name" and node.value.lower() in ("inf", "np.inf", "math.inf"):
        return math.inf
    return float(node.value) if node.kind == "number" else math.nan


def _truth(node: Node | None, default: bool, call: Node) -> bool:
    _require(node is None or label(node).lower() in _TRUTHS, call)
    return _TRUTHS[label(node).lower()] if node else default


def _level(node: Node, call: Node) -> str:
    _require(node.kind in ("text", "name") or math.isfinite(_constant(node)), call)
    return str(node.value) if node.kind in ("text", "name") else label(node)


def _levels(node: Node | None, call: Node) -> tuple[str, ...]:
    _require(node is None or node.kind == "list", call)
    levels = tuple(_level(item, call) for item in node.children) if node else ()
    _require(len(set(levels)) == len(levels), call)
    return levels


def _points(node: Node | None, call: Node) -> tuple[Node, ...]:
    """Rising numbers, or dates in quotes."""
    items = () if node is None else node.children if node.kind == "list" else (node,)
    points = tuple(item if item.kind in ("text", "number") else number(_constant(item)) for item in items)
    values = [point.value for point in points if point.kind == "number"]
    _require(not any(map(math.isnan, values)) and all(a < b for a, b in pairwise(values)), call)
    return points


def log_base(call: Node) -> float | None:
    if not (settings := given(call, "base")):
        return None
    base = _constant(settings["base"])
    _require(1 < base < math.inf, call)
    return base


def decimals(call: Node) -> int:
    digits = _constant(given(call, "digits").get("digits", number(0)))
    _require(digits in range(-15, 16), call)
    return int(digits)


def poly_degree(call: Node) -> int:
    settings = given(call, "degree", "raw")
    degree = _constant(settings.get("degree"))
    _require(degree in range(1, MOST_DEGREE + 1) and _truth(settings.get("raw"), True, call), call)
    return int(degree)


class FactorSettings(NamedTuple):
    reference: str | None
    levels: tuple[str, ...]


def factor_settings(call: Node) -> FactorSettings:
    settings = given(call, "ref", "levels")
    node, levels = settings.get("ref"), settings.get("levels")
    if node and node.kind == "list" and not levels:
        node, levels = None, node
    if node and node.kind in ("name", "call"):
        if node.value in ("Treatment", "contr.treatment") and len(node.children) <= 1:
            node = given(node._replace(value="factor", children=(node, *node.children)), "ref").get("ref")
        elif node.value in _CODINGS or node.value.startswith("contr."):
            raise Error(words.other_coding(node.value, label(call.children[0])))
    return FactorSettings(_level(node, call) if node else None, _levels(levels, call))


class SplineSettings(NamedTuple):
    columns: int
    knots: tuple[Node, ...]  # the inner ones; none if they are at quantiles
    boundary: tuple[Node, ...]  # none if it is the range of the data

    @property
    def is_complete(self) -> bool:
        return bool(self.boundary) and len(self.knots) == self.columns - 1


def spline_settings(call: Node) -> SplineSettings:
    settings = given(call, "df", "knots", "boundary")
    knots, boundary = _points(settings.get("knots"), call), _points(settings.get("boundary"), call)
    columns = len(knots) + 1 if knots else _constant(settings.get("df"))
    _require(columns in range(1, _MOST_SPLINE_COLUMNS + 1) and len(boundary) in (0, 2), call)
    _require("df" not in settings or _constant(settings["df"]) == columns, call)
    _require(all(point.kind == "text" or math.isfinite(point.value) for point in (*knots, *boundary)), call)
    return SplineSettings(int(columns), knots, boundary)


class CutSettings(NamedTuple):
    breaks: tuple[Node, ...]
    signs: tuple[str, ...]  # for each break, the comparison that puts a value past it
    labels: tuple[str, ...]


def cut_settings(call: Node) -> CutSettings:
    settings = given(call, "breaks", "labels", "include_lowest", "right")
    breaks, labels = _points(settings.get("breaks"), call), _levels(settings.get("labels"), call)
    _require(len(breaks) > 1 and len(labels) in (0, len(breaks) - 1), call)
    right = _truth(settings.get("right"), True, call)
    signs = [">" if right else ">="] * len(breaks)
    if _truth(settings.get("include_lowest"), False, call):
        signs[0], signs[-1] = ">=", ">"
    limits = [point.value if point.kind == "text" else label(point).replace("inf", "Inf") for point in breaks]
    labels = labels or tuple(
        f"{'(' if opens == '>' else '['}{low},{high}{']' if closes == '>' else ')'}"
        for (low, opens), (high, closes) in pairwise(zip(limits, signs, strict=True))
    )
    return CutSettings(breaks, tuple(signs), labels)


READERS = {
    "log": log_base,
    "round": decimals,
    "poly": poly_degree,
    "factor": factor_settings,
    "spline": spline_settings,
    "ns": spline_settings,
    "cut": cut_settings,
}
