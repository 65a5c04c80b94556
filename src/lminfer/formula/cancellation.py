"""How much an expression magnifies the rounding of its columns, which aliasing must allow for.

A difference of large numbers, or the log of a number near 1, has fewer right digits than its inputs.
"""

from collections.abc import Callable

import numpy as np

from lminfer.arrays import Floats
from lminfer.columns import Column, taken
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.functions import unwrapped
from lminfer.formula.syntax import Node
from lminfer.formula.transforms import STANDARDIZING

_SAMPLED_ROWS = 256
_SPLINE_GROWTH = 16.0  # its columns are sums of many terms, with weights that are rounded too
_LOGS = ("log", "log2", "log10")


def _sampled(column: Column) -> Column:
    return taken(column, slice(None, None, 1 + len(column.entries) // _SAMPLED_ROWS))


def _size(values: Floats) -> float:
    sizes = np.abs(values[np.isfinite(values)])
    return float((sizes / len(sizes)).sum())


def _inexact_size(values: Floats) -> float:
    """Whole numbers carry no rounding."""
    return _size(np.where(values == np.floor(values), 0.0, values))


def _growth(node: Node, numbers: Callable[[Node], Floats]) -> float:
    node = unwrapped(node)
    if node.kind == "index":
        return _SPLINE_GROWTH
    if node.kind in ("unary", "power") or node.joins_by("*", "/"):
        return max(_growth(child, numbers) for child in node.children)
    if node.is_a("call", *STANDARDIZING, "abs", "sqrt"):
        return _growth(node.children[0], numbers)
    if node.is_a("call", *_LOGS):
        error = _growth(node.children[0], numbers)
    elif node.joins_by("+", "-"):
        summands = (child for child in node.children if child.kind != "text")
        error = sum(_growth(child, numbers) * _inexact_size(numbers(child)) for child in summands)
    else:
        return 1.0
    size = _size(numbers(node))
    return max(1.0, error / size) if size else 1.0


def magnification(node: Node, whole: Evaluation) -> float:
    """The expression's relative error over that of its columns, to a power of two, from a sample of rows."""
    sample = Evaluation(lambda name: _sampled(whole.column(name)), whole.locate, whole.learnt)
    return float(2 ** np.rint(np.log2(_growth(node, sample.numbers))))
