"""Undoing a transform that a formula writes, such as log(y) or 1 / x, on the side where the data lie."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates, learnt_units
from lminfer.formula.calculus import derivative, inverse
from lminfer.formula.evaluation import value_at
from lminfer.formula.functions import names_in, unwrapped
from lminfer.formula.mathematics import MATHEMATICS
from lminfer.formula.syntax import Node, display, label
from lminfer.formula.transforms import Learnt
from lminfer.inference.response.monotone import branch_over, is_monotone, points_over


class BackTransform(NamedTuple):
    """`node` as a monotone function of `name`. Beyond its range, `backward` gives the nearer end."""

    node: Node
    name: str
    learnt: Learnt
    backward: Callable[[Floats], Floats]
    increasing: bool

    def forward(self, values: Floats) -> Floats:
        return _evaluated(self.node, self.name, self.learnt, values)

    def slope(self, values: Floats) -> Floats:
        """That of `backward`, given its results; NaN at an end."""
        forward = _evaluated(derivative(self.node, self.name, self.learnt), self.name, self.learnt, values)
        with np.errstate(divide="ignore"):
            return np.where(self.at_end(values), np.nan, 1 / forward)

    def at_end(self, values: Floats) -> Bools:
        first, last = self.backward(np.array([-math.inf, math.inf]))
        at_end: Bools = (values == first) | (values == last)
        return at_end

    def limits(self, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
        low, high = self.backward(lower), self.backward(upper)
        return (low, high) if self.increasing else (high, low)


def _evaluated(node: Node, name: str, learnt: Learnt, values: Floats) -> Floats:
    return np.broadcast_to(value_at(node, {name: values}, learnt), values.shape)


def _learnt(fit: Estimates) -> Learnt:
    learnt = dict(fit.schema.learnt)
    for at in fit.schema.learning:
        node, function = fit.schema.variables[at]
        learnt[label(Node("call", function, (node,), 0))] = learnt_units(
            fit.schema, fit.moments, function, at
        )
    return learnt


def under_rising_calls(node: Node) -> tuple[Node, list[Node]]:
    """What is inside any increasing functions, such as log, and those calls from the outside in."""
    calls = []
    while (node := unwrapped(node)).is_a("call", *MATHEMATICS) and MATHEMATICS[node.value].inverse:
        calls.append(node)
        node = node.children[0]
    return node, calls


def _of_several_columns(node: Node) -> BackTransform | None:
    """log(y / n) is undone as far as y / n. Only rising functions are, as the range of that is not known."""
    node, calls = under_rising_calls(node)
    name = display(node)
    outer, point = Node("name", name, (), 0), np.array([0.5])
    for call in reversed(calls):
        outer = call._replace(children=(outer, *call.children[1:]))
    try:
        return (
            BackTransform(outer, name, {}, inverse(outer, name, {name: point}).__call__, True)
            if calls
            else None
        )
    except Error:
        return None


def back_transform(fit: Estimates, node: Node) -> BackTransform | None:
    """None for an expression that is not monotone over the range of its column."""
    node, columns = unwrapped(node), {name.value for name in names_in(node)}
    if node.kind == "name":
        return BackTransform(node, node.value, {}, np.array, True)
    if any(fit.schema.kinds[name] != "number" for name in columns):
        return None
    if len(columns) > 1:
        return _of_several_columns(node)
    [name], learnt = columns, _learnt(fit)
    forward, number = partial(_evaluated, node, name, learnt), fit.schema.column_numbers[name]
    low, high = fit.row_moments.ranges[:, number].tolist()
    if not math.isfinite(high - low):  # a model from a summary has no ranges
        low = high = fit.row_moments.mean(number)
    elif low < high and not is_monotone(forward(points_over(low, high))):
        return None
    middle = np.array([low + (high - low) / 2])
    if not _evaluated(derivative(node, name, learnt), name, learnt, middle).all():  # steps, as of floor(y)
        return None
    try:
        exact = inverse(node, name, {name: middle}, learnt)
    except Error:  # as for sqrt(y) + sqrt(y + 1)
        branch = branch_over(forward, low, high) if low < high else None
        return branch and BackTransform(node, name, learnt, branch.solve, branch.increasing)
    return BackTransform(node, name, learnt, exact.__call__, exact.increasing)
