"""Working out expressions on one batch of columns."""

import datetime
import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.columns import Column, Labels, Numbers, as_identifiers, recode, relabel
from lminfer.errors import Error
from lminfer.formula.arithmetic import apply, apply_strictly, compared, signed_sum
from lminfer.formula.functions import columns_in, listed_constants, unwrapped, written_time
from lminfer.formula.lookalikes import cleaned
from lminfer.formula.mathematics import MATHEMATICS
from lminfer.formula.settings import cut_settings, decimals, factor_settings, log_base, spline_settings
from lminfer.formula.syntax import COMPARISONS, Node, label
from lminfer.formula.transforms import STANDARDIZING, Learnt
from lminfer.numerics.splines import natural_basis
from lminfer.text.catalogue import formula as words
from lminfer.times import TICKS_PER_DAY, ticks


def _truth(values: Any, missing: Any) -> Labels:
    codes = np.subtract(0, missing, dtype=np.int32) | values  # several times quicker than np.where
    return Labels(codes, (False, True), "boolean")


def _floats(column: Numbers) -> Floats:
    values = np.asarray(column.values, np.float64)
    return values / TICKS_PER_DAY if column.kind == "date" else values


class Evaluation:
    """`locate` words a row's place for a message."""

    def __init__(self, column: Callable[[str], Column], locate: Callable[[int], str], learnt: Learnt) -> None:
        self.column, self.locate, self.learnt = column, locate, learnt
        self._bases: dict[tuple[str, int], Floats] = {}

    def refusal(self, node: Node, row: int) -> Error:
        """The error for an expression that has no finite value at a row."""
        if node.kind == "name":
            return Error(words.infinite_column(node.value, self.locate(row)))
        return Error(words.no_finite_value(label(node), self.locate(row), self._inputs(node, row)))

    def _inputs(self, node: Node, row: int) -> list[str]:
        columns = {name: self.column(name) for name in columns_in(node)}
        numeric = {name: column.values for name, column in columns.items() if isinstance(column, Numbers)}
        return [f"{name} = {values[min(row, len(values) - 1)]:g}" for name, values in numeric.items()]

    def precision(self, node: Node) -> Numbers:
        """The least precise of the columns that an expression uses."""
        columns = [self.column(name) for name in columns_in(node)]
        numeric = [column for column in columns if isinstance(column, Numbers)]
        return max(numeric, key=lambda column: column.rounding, default=Numbers(np.zeros(1)))

    def numbers(self, node: Node) -> Floats:
        """Float64 values: days for a date, 0 and 1 for a Boolean, and the numbers that codes spell."""
        return _floats(self.numeric(node))

    def numeric(self, node: Node) -> Numbers:
        """As `numbers`, but a column keeps its own type and unit."""
        column = self.of(node)
        if isinstance(column, Numbers):
            return column
        spelt = [self._spelt(node, column, at) for at in range(len(column.levels))]
        return Numbers(np.array([*spelt, np.nan]).take(column.codes))

    def _spelt(self, node: Node, column: Labels, at: int) -> float:
        try:
            return float(column.levels[at])
        except ValueError:
            if not len(rows := np.flatnonzero(column.codes == at)):
                return math.nan
            raise Error(
                words.not_a_number(label(node), column.levels[at], self.locate(int(rows[0])))
            ) from None

    def finite(self, node: Node) -> Floats:
        """For uses that would hide an infinity, such as a comparison."""
        return _floats(self.checked(node, self.numeric(node)))

    def checked(self, node: Node, column: Numbers) -> Numbers:
        if (infinite := np.isinf(column.values)).any():
            raise self.refusal(unwrapped(node), int(np.argmax(infinite)))
        return column

    def labels(self, node: Node) -> Labels:
        column = self.of(node)
        return as_identifiers(
            self.checked(node, column) if isinstance(column, Numbers) else column, label(node)
        )

    def of(self, node: Node) -> Column:
        node = unwrapped(node)
        first = node.children[0] if node.children else node
        match node.kind:
            case "name":
                return self.column(node.value)
            case "number":
                return Numbers(np.array([first.value]))
            case "text":
                return Labels(np.zeros(1, np.int32), [node.value])
            case "call":
                return self._call(node, first)
            case "index":
                return Numbers(self._basis(first, node.value)[int(node.children[1].value) - 1])
            case "unary" if node.value == "!":
                values = self.finite(first)
                return _truth(values == 0, np.isnan(values))
            case "unary":
                return Numbers(-self.numbers(first) if node.value == "-" else self.numbers(first))
            case "power":
                return Numbers(apply_strictly(np.power, *map(self.numbers, node.children)))
        if node.value[0] in COMPARISONS:
            return self._comparison(node)
        if node.value[0] in ("+", "-"):
            return Numbers(signed_sum(self._side_by_side(node.children), ("+", *node.value)))
        if (listed := listed_constants(node)) and (found := self._membership(*listed)):
            return found
        if node.value[0] in ("&", "|"):
            truths = np.broadcast_arrays(*map(self.finite, node.children))
            return _truth((np.all if node.value[0] == "&" else np.any)(truths, 0), np.isnan(truths).any(0))
        values = self.numbers(first)
        for sign, child in zip(node.value, node.children[1:], strict=True):
            other = self.numbers(child)
            values = (
                apply(np.multiply, values, other) if sign == "*" else apply_strictly(np.divide, values, other)
            )
        return Numbers(values)

    def _call(self, node: Node, argument: Node) -> Column:
        match node.value:
            case "factor":
                return self._factor(node, argument)
            case "lower" | "clean":
                text, change = self.labels(argument), str.lower if node.value == "lower" else cleaned
                return relabel(text, [change(str(level)) for level in text.levels])
            case "cut":
                return self._bins(node, argument)
        values = self.numbers(argument)
        if node.value in STANDARDIZING:
            origin, unit = self.learnt.get(label(node), (0.0, 1.0))
            return Numbers((values - origin) / unit)
        if node.value == "round":
            return Numbers(apply(partial(np.round, decimals=decimals(node)), values))
        if node.value == "log" and (base := log_base(node)):
            exact = MATHEMATICS.get(f"log{base:.17g}")
            return Numbers(apply(exact.function, values) if exact else apply(np.log, values) / math.log(base))
        if node.value == "numeric":
            return Numbers(values)
        elementary = MATHEMATICS[node.value]
        return Numbers((apply_strictly if elementary.hides_infinity else apply)(elementary.function, values))

    def _factor(self, node: Node, argument: Node) -> Labels:
        column = self.labels(argument)
        if not (listed := factor_settings(node).levels):
            return column
        places = {(text.title() if column.kind == "boolean" else text): at for at, text in enumerate(listed)}
        targets = [places.get(str(level), -1) for level in column.levels]
        codes = recode(column.codes, targets)
        if (unlisted := (codes < 0) & (column.codes >= 0)).any():
            row = int(np.argmax(unlisted))
            raise Error(
                words.unlisted_level(label(argument), column.levels[column.codes[row]], self.locate(row))
            )
        seen = {str(level): level for level in column.levels}
        return Labels(
            codes, [seen.get(text, _level_like(column, text)) for text in places], column.kind, True
        )

    def _bins(self, node: Node, argument: Node) -> Labels:
        settings, precision = cut_settings(node), self.precision(node).precision
        values, *breaks = self._side_by_side((argument, *settings.breaks))
        missing = np.isnan(self.checked(argument, values).values)
        codes = np.full(len(missing), -1, np.int32)
        for sign, limit in zip(settings.signs, breaks, strict=True):
            codes += (
                limit.values < 0 if np.isinf(limit.values[0]) else compared(sign, values, limit, precision)
            )
        if not all(_floats(a) < _floats(b) for a, b in pairwise(breaks)):
            raise Error(words.usage("cut"))
        if (outside := ((codes < 0) | (codes == len(settings.labels))) & ~missing).any():
            row = int(np.argmax(outside))
            raise Error(
                words.outside_bins(label(node), ", where ".join([self.locate(row), *self._inputs(node, row)]))
            )
        codes[missing] = -1
        return Labels(codes, settings.labels, "text", True)

    def written_knots(self, call: Node) -> tuple[list[float], list[float]]:
        """The inner and the boundary knots that a call gives, in the column's own unit."""
        settings = spline_settings(call)
        column, *points = self._side_by_side((call.children[0], *settings.knots, *settings.boundary))
        knots = [
            point.values[0] * (TICKS_PER_DAY if point.kind != column.kind == "date" else 1.0)
            for point in points
        ]
        return knots[: len(settings.knots)], knots[len(settings.knots) :]

    def _basis(self, call: Node, slopes: int) -> Floats:
        if (key := (label(call), slopes)) not in self._bases:
            knots = self.learnt.get(label(call))
            if knots is None:
                knots = with_boundary(call, *self.written_knots(call))
            column = self.checked(call.children[0], self.numeric(call.children[0]))
            distances = signed_sum([column, Numbers(np.array(knots[:1]), column.kind)], "+-")
            relative = _floats(Numbers(np.subtract(knots, knots[0]), column.kind))
            self._bases[key] = natural_basis(distances, tuple(relative.tolist()), slopes=bool(slopes))
        return self._bases[key]

    def _side_by_side(self, nodes: tuple[Node, ...]) -> list[Numbers]:
        """Numbers to be added or compared. Text among them is a date, in the zone of the column beside it."""
        found = {node: self.numeric(node) for node in nodes if node.kind != "text"}
        for node in (node for node in nodes if node.kind == "text"):
            beside = next(other for other, column in found.items() if column.kind == "date")
            column, time = found[beside], written_time(node.value)
            if isinstance(time, datetime.time) == (column.temporal == "instant"):
                raise Error(words.other_time(label(beside), column.temporal, node.value))
            found[node] = Numbers(np.array([ticks(time, column.zone)]), "date")
        return [found[node] for node in nodes]

    def _membership(self, x: Node, items: list[Node]) -> Labels | None:
        """By one look-up a row, however long the list. None for dates, and integers that floats round."""
        column = self.of(x)
        if (
            all(item.kind == "text" for item in items)
            and isinstance(column, Labels)
            and column.kind == "text"
        ):
            texts = {item.value for item in items}
            is_listed = [str(level) in texts for level in column.levels]
            return Labels(recode(column.codes, is_listed), (False, True), "boolean")
        if not all(item.kind == "number" and abs(item.value) < 2**53 for item in items):
            return None
        column, values = self.checked(x, self.numeric(x)), np.unique([item.value for item in items])
        nearest = Numbers(values[np.searchsorted((values[1:] + values[:-1]) / 2, _floats(column))])
        return _truth(compared("==", column, nearest, self.precision(x).precision), np.isnan(column.values))

    def _comparison(self, node: Node) -> Labels:
        (sign,), sides = node.value, node.children
        if sign in ("==", "!=") and not any(unwrapped(side).kind == "number" for side in sides):
            left, right = map(self.of, sides)
            if isinstance(left, Labels) and isinstance(right, Labels) and left.kind != "boolean":
                places = {str(level): at for at, level in enumerate(left.levels)}
                same: Bools = left.codes == recode(
                    right.codes, [places.get(str(v), -1) for v in right.levels]
                )
                return _truth(same == (sign == "=="), (left.codes < 0) | (right.codes < 0))
        first, second = map(self.checked, sides, self._side_by_side(sides))
        missing = np.isnan(first.values) | np.isnan(second.values)
        return _truth(compared(sign, first, second, self.precision(node).precision), missing)


def _level_like(column: Labels, text: str) -> Any:
    """A listed level that this batch lacks, in the type that it would have."""
    if column.kind == "boolean":
        return {"True": True, "False": False}.get(text, text)
    if column.kind != "number" and all(isinstance(level, str) for level in column.levels):
        return text
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return text


def with_boundary(call: Node, inner: list[float], boundary: list[float]) -> tuple[float, ...]:
    """All of a spline's knots."""
    knots = tuple(map(float, (boundary[0], *inner, boundary[1])))
    if not all(a < b for a, b in pairwise(knots)):
        raise Error(words.knots_outside(label(call)))
    return knots


def value_at(node: Node, values: Mapping[str, Any], learnt: Learnt | None = None) -> Floats:
    """An expression at some values of its names; infinite where it is undefined."""
    columns = {name: Numbers(np.atleast_1d(np.asarray(value, float))) for name, value in values.items()}
    return Evaluation(columns.__getitem__, lambda _: "these values", learnt or {}).numbers(node)
