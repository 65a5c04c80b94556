"""Working out a formula's expressions on one batch of columns."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.columns import TICKS_PER_DAY, Column, Labels, Numbers, as_identifiers, recode, relabel
from lminfer.errors import Error, quoted
from lminfer.formula.functions import LEARNING, MATHEMATICS, names_in, unwrapped, written_days
from lminfer.formula.syntax import Node, label

_ARITHMETIC: dict[str, np.ufunc] = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_LOGIC: dict[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}


def _apply(function: np.ufunc, *operands: Floats) -> Floats:
    """A result outside the function's domain is infinite, never NaN, so that it is not taken for missing."""
    try:
        with np.errstate(all="raise", under="ignore"):
            result: Floats = function(*operands)
    except FloatingPointError:
        with np.errstate(all="ignore"):
            result = function(*operands)
        missing = np.any(np.broadcast_arrays(*map(np.isnan, operands)), axis=0)
        return np.where(missing, np.nan, np.where(np.isfinite(result), result, np.inf))
    return result


def _apply_strictly(function: np.ufunc, *operands: Floats) -> Floats:
    """For functions that would hide an infinite or missing operand, as 1/∞ and 1^NaN do."""
    result = _apply(function, *operands)
    if all(np.isfinite(operand).all() for operand in operands):
        return result
    stacked = np.broadcast_arrays(*operands)
    return np.select([np.isnan(stacked).any(axis=0), np.isinf(stacked).any(axis=0)], [np.nan, np.inf], result)


def _truth(values: Any, missing: Any) -> Labels:
    return Labels(np.where(missing, -1, values).astype(np.int32), (False, True), "boolean")


class Evaluation:
    """`learnt` maps each inner `scale` or `center` call to its origin and unit."""

    def __init__(
        self,
        column: Callable[[str], Column],
        locate: Callable[[int], str],
        learnt: Mapping[str, tuple[float, float]],
    ) -> None:
        self.column, self.locate, self.learnt = column, locate, learnt

    def refusal(self, node: Node, row: int) -> Error:
        """The error for an expression that has no finite value at a row."""
        if node.kind == "name":
            return Error(
                f"Column {quoted(node.value)} is infinite at {self.locate(row)}. Correct or remove that row."
            )
        inputs = {name.value: self.column(name.value) for name in names_in(node)}
        shown = [f"{name} = {c.values[row]:g}" for name, c in inputs.items() if isinstance(c, Numbers)]
        where = f"{self.locate(row)}, where {', '.join(shown)}" if shown else self.locate(row)
        return Error(
            f"{label(node)} has no finite value at {where}. Change the transform, or remove that row."
        )

    def numbers(self, node: Node) -> Floats:
        """Float64 values: days for a date, 0 and 1 for a Boolean, and the numbers that codes spell."""
        column = self.of(node)
        if isinstance(column, Numbers):
            values = np.asarray(column.values, np.float64)
            return values / TICKS_PER_DAY if column.kind == "date" else values
        spelt = [self._spelt(node, column, at) for at in range(len(column.levels))]
        return np.array([*spelt, np.nan]).take(column.codes)

    def _spelt(self, node: Node, column: Labels, at: int) -> float:
        try:
            return float(column.levels[at])
        except ValueError:
            if not len(rows := np.flatnonzero(column.codes == at)):
                return math.nan
            level, place = quoted(column.levels[at]), self.locate(int(rows[0]))
            raise Error(f"{label(node)} holds {level} at {place}, which is not a number.") from None

    def finite(self, node: Node) -> Floats:
        """For uses that would hide an infinity, such as a comparison."""
        values = self.numbers(node)
        if (infinite := np.isinf(values)).any():
            raise self.refusal(unwrapped(node), int(np.argmax(infinite)))
        return values

    def labels(self, node: Node) -> Labels:
        column = self.of(node)
        if isinstance(column, Numbers) and column.values.dtype.kind == "f":
            self.finite(node)
        return as_identifiers(column, label(node))

    def of(self, node: Node) -> Column:
        node = unwrapped(node)
        first = node.children[0] if node.children else node
        match node.kind:
            case "name":
                return self.column(node.value)
            case "number":
                return Numbers(np.array([node.value]))
            case "text":
                return Labels(np.zeros(1, np.int32), [node.value])
            case "call":
                return self._call(node, first)
            case "unary" if node.value == "!":
                values = self.finite(first)
                return _truth(values == 0, np.isnan(values))
            case "unary":
                return Numbers(-self.numbers(first) if node.value == "-" else self.numbers(first))
            case "power":
                return Numbers(_apply_strictly(np.power, *map(self.numbers, node.children)))
        if node.value[0] in _LOGIC:
            return self._logic(node)
        values = self.numbers(first)
        for sign, child in zip(node.value, node.children[1:], strict=True):
            apply = _apply_strictly if sign == "/" else _apply
            values = apply(_ARITHMETIC[sign], values, self.numbers(child))
        return Numbers(values)

    def _call(self, node: Node, argument: Node) -> Column:
        if node.value == "factor":
            return self.labels(argument)
        if node.value == "lower":
            text = self.labels(argument)
            return relabel(text, [str(level).lower() for level in text.levels])
        if node.value in LEARNING:
            origin, unit = self.learnt.get(label(node), (0.0, 1.0))
            return Numbers((self.numbers(argument) - origin) / unit)
        if node.value == "numeric":
            return Numbers(self.numbers(argument))
        apply = _apply_strictly if node.value in ("exp", "expm1") else _apply
        return Numbers(apply(MATHEMATICS[node.value], self.numbers(argument)))

    def _logic(self, node: Node) -> Labels:
        if node.value[0] in ("==", "!="):
            left, right = map(self.of, node.children)
            if isinstance(left, Labels) and isinstance(right, Labels) and left.kind != "boolean":
                places = {str(level): at for at, level in enumerate(left.levels)}
                same = left.codes == recode(
                    right.codes, [places.get(str(level), -1) for level in right.levels]
                )
                return _truth(same == (node.value[0] == "=="), (left.codes < 0) | (right.codes < 0))
        # Text that gets this far is a date, written beside a column of dates.
        values, *others = (
            np.array([written_days(child)]) if child.kind == "text" else self.finite(child)
            for child in node.children
        )
        missing = np.isnan(values)
        for sign, other in zip(node.value, others, strict=True):
            values, missing = _LOGIC[sign](values, other), missing | np.isnan(other)
        return _truth(values, missing)
