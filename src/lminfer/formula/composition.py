"""A function of several names as steps on one linear quantity or one ratio, and what the steps do to sets.

A confidence set for that quantity then maps to one for the function, with no approximation.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lminfer.formula.calculus import LinearForm, add_forms
from lminfer.formula.evaluation import value_at
from lminfer.formula.functions import names_in, unwrapped
from lminfer.formula.mathematics import MATHEMATICS
from lminfer.formula.settings import log_base
from lminfer.formula.syntax import Node, chain, grouped, label


class Interval(NamedTuple):
    low: float
    high: float


# The sign of each zero says from which side a pole is met.
_LINE, _NEGATIVE, _POSITIVE = (
    Interval(-math.inf, math.inf),
    Interval(-math.inf, -0.0),
    Interval(0.0, math.inf),
)
_ONE: LinearForm = {None: 1.0}


class MonotoneMap(NamedTuple):
    """A function that is monotone on each piece. With two pieces, `backward` gives the positive one."""

    forward: Callable[[Any], Any]
    backward: Callable[[Any], Any]
    pieces: tuple[Interval, ...] = (_LINE,)

    def image(self, intervals: Iterable[Interval]) -> list[Interval]:
        parts = [
            (low if low > start else start, high if high < end else end)
            for low, high in intervals
            for start, end in self.pieces
            if high > start and low < end
        ]
        return [Interval(*sorted(self.forward(np.array(part)).tolist())) for part in parts]

    def preimages(self, value: float) -> list[float]:
        found = []
        for piece in self.pieces:
            low, high = sorted(self.forward(np.array(piece)))
            if low <= value <= high:
                point = float(self.backward(np.float64(value)))
                found.append(-point if piece is _NEGATIVE else point)
        return found


def _affine(slope: float, shift: float) -> MonotoneMap:
    return MonotoneMap(lambda u: slope * u + shift, lambda v: (v - shift) / slope)


def _power(power: float) -> MonotoneMap:
    pieces = (_NEGATIVE, _POSITIVE) if power % 1 == 0 else (_POSITIVE,)
    return MonotoneMap(lambda u: u**power, lambda v: abs(v) ** (1 / power), pieces)


class Composition(NamedTuple):
    """The `stages`, innermost first, of top / bottom or, with no bottom, of top."""

    top: LinearForm
    bottom: LinearForm | None
    stages: tuple[MonotoneMap, ...]

    def image(self, intervals: list[Interval]) -> list[Interval]:
        """In order, and with those that meet joined."""
        with np.errstate(all="ignore"):
            for stage in self.stages:
                intervals = _joined(stage.image(intervals))
        return intervals

    def preimages(self, value: float) -> list[float]:
        values = [value]
        with np.errstate(all="ignore"):
            for stage in reversed(self.stages):
                values = [point for one in values for point in stage.preimages(one)]
        return values


def _joined(intervals: list[Interval]) -> list[Interval]:
    joined: list[Interval] = []
    for low, high in sorted(intervals):
        if joined and low <= joined[-1].high:
            joined[-1] = Interval(joined[-1].low, max(high, joined[-1].high))
        else:
            joined.append(Interval(low, high))
    return joined


class _Quotient(NamedTuple):
    """Of two linear forms in atoms: the labels of names, and of expressions that are not such quotients."""

    top: LinearForm
    bottom: LinearForm = _ONE


def _varying(form: LinearForm) -> LinearForm:
    return {key: weight for key, weight in form.items() if key is not None and weight}


def _multiple(form: LinearForm, of: LinearForm) -> float | None:
    """The number that one form is of another, if there is one."""
    key = max(of, key=lambda key: abs(of[key]), default=None)
    times = form.get(key, 0.0) / of[key] if of.get(key) else 0.0
    return None if any(add_forms(dict(form), of, -times).values()) else times


def _sum(left: _Quotient, right: _Quotient, sign: float) -> _Quotient | None:
    if times := _multiple(left.bottom, right.bottom):
        return _Quotient(add_forms(dict(left.top), right.top, sign * times), left.bottom)
    if (constant := _multiple(right.top, right.bottom)) is not None:
        return _Quotient(add_forms(dict(left.top), left.bottom, sign * constant), left.bottom)
    if (constant := _multiple(left.top, left.bottom)) is not None:
        return _Quotient(add_forms(add_forms({}, right.top, sign), right.bottom, constant), right.bottom)
    return None


def _product(left: _Quotient, right: _Quotient) -> _Quotient | None:
    """One of the tops must cancel one of the bottoms."""
    for top, other_top in ((left.top, right.top), (right.top, left.top)):
        for bottom, other_bottom in ((left.bottom, right.bottom), (right.bottom, left.bottom)):
            if (times := _multiple(top, bottom)) is not None:
                return _Quotient(add_forms({}, other_top, times), other_bottom)
    return None


def _constant(node: Node) -> float | None:
    return None if names_in(node) else float(value_at(node, {})[0])


def _quotient(node: Node, atoms: dict[str | None, Node]) -> _Quotient:
    node, of = unwrapped(node), partial(_quotient, atoms=atoms)
    found: _Quotient | None = None
    if (constant := _constant(node)) is not None:
        found = _Quotient({None: constant})
    elif node.kind == "unary":
        found = _product(of(node.children[0]), _Quotient({None: -1.0 if node.value == "-" else 1.0}))
    elif node.kind == "power" and _constant(node.children[1]) == -1:
        found = _Quotient(*reversed(of(node.children[0])))
    elif node.kind == "chain":
        found, *others = map(of, node.children)
        for sign, other in zip(node.value, others, strict=True):
            if found and sign in "+-":
                found = _sum(found, other, 1.0 if sign == "+" else -1.0)
            elif found:
                found = _product(found, other if sign == "*" else _Quotient(*reversed(other)))
    if found is None:
        atoms[label(node)] = node
    return found or _Quotient({label(node): 1.0})


def _with_one_exponential(quotient: _Quotient, atoms: dict[str | None, Node]) -> _Quotient:
    """exp(a) / exp(b) and its like, in terms of exp(a - b)."""
    keys = list(dict.fromkeys([*_varying(quotient.top), *_varying(quotient.bottom)]))
    are_exponentials = len(keys) == 2 and all(atoms[key].is_a("call", "exp") for key in keys)
    if not are_exponentials or any(form.get(None) for form in quotient):
        return quotient
    exponents = (grouped(atoms[key].children[0]) for key in keys)
    node = Node("call", "exp", (chain("-", *exponents),), 0)
    atoms[label(node)] = node
    return _Quotient(*({label(node): f.get(keys[0], 0.0), None: f.get(keys[1], 0.0)} for f in quotient))


def _in_one_quantity(quotient: _Quotient) -> tuple[LinearForm, list[MonotoneMap]] | None:
    """(a·u + b) / (c·u + d), as u and the stages that follow it."""
    top, bottom = map(_varying, quotient)
    shift, below = quotient.top.get(None, 0.0), quotient.bottom.get(None, 0.0)
    if not bottom:
        return (top, [_affine(1 / below, shift / below)]) if below else None
    if (times := _multiple(top, bottom)) is None:
        return None
    return bottom, [_affine(1.0, below), _power(-1.0), _affine(shift - times * below, times)]


def _outermost(node: Node) -> tuple[Node, list[MonotoneMap]] | None:
    """The one operand of a call or a power, and what is done to it."""
    if node.kind == "power":
        base, power = map(_constant, node.children)
        if power:
            return node.children[0], [_power(power)]
        if base is not None and base > 0:
            return node.children[1], [_affine(math.log(base), 0.0), MonotoneMap(np.exp, np.log)]
    elif node.is_a("call", "abs"):
        return node.children[0], [MonotoneMap(np.abs, np.abs, (_NEGATIVE, _POSITIVE))]
    elif node.kind == "call" and (backward := MATHEMATICS[node.value].inverse):
        with np.errstate(all="ignore"):
            domain = Interval(*backward(np.array(_LINE)).tolist())
        stages = [MonotoneMap(MATHEMATICS[node.value].function, backward, (domain,))]
        if node.value == "log" and (base := log_base(node)):
            stages.append(_affine(1 / math.log(base), 0.0))
        return node.children[0], stages
    return None


def composition(node: Node) -> Composition | None:
    """None for a function, such as a·b, that depends on its names in more than one way."""
    atoms: dict[str | None, Node] = {}
    quotient = _with_one_exponential(_quotient(node, atoms), atoms)
    inner = _in_one_quantity(quotient)

    def by_name(form: LinearForm) -> LinearForm:
        return {key and atoms[key].value: weight for key, weight in form.items() if weight}

    if all(atoms[key].kind == "name" for form in quotient for key in _varying(form)):
        if inner:
            return Composition(by_name(inner[0]), None, tuple(inner[1]))
        return Composition(by_name(quotient.top), by_name(quotient.bottom), ())
    if inner is None or len(inner[0]) > 1:
        return None
    [(key, weight)] = inner[0].items()
    if (outer := _outermost(atoms[key])) is None or (rest := composition(outer[0])) is None:
        return None
    return rest._replace(stages=(*rest.stages, *outer[1], _affine(weight, 0.0), *inner[1]))
