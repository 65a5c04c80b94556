"""Exact derivatives, inverses and linear forms of expressions, for formulas and hypotheses alike."""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.formula.evaluation import value_at
from lminfer.formula.functions import columns_in, operands, unwrapped
from lminfer.formula.mathematics import MATHEMATICS
from lminfer.formula.parser import Parser
from lminfer.formula.settings import log_base
from lminfer.formula.syntax import Node, chain, grouped, label, number
from lminfer.formula.transforms import STANDARDIZING, Learnt
from lminfer.text.catalogue.formula import no_inverse

ZERO, ONE = number(0), number(1)
# The weight of each name, and under None the constant.
LinearForm = dict[str | None, float]


def uses(node: Node, name: str) -> bool:
    return name in columns_in(node)


def _operand(node: Node) -> Node:
    return grouped(node) if node.kind in ("chain", "unary", "power") else node


def _signed(node: Node) -> list[tuple[str, Node]]:
    """The operands of a sum or a product, each with its sign."""
    return list(zip(("+" if node.value[0] in "+-" else "*", *node.value), node.children, strict=True))


def _joined(parts: list[tuple[str, Node]], neutral: Node) -> Node:
    """A sum or a product, without the operands that change nothing."""
    if neutral == ONE and any(sign == "*" and part.is_a("number", 0) for sign, part in parts):
        return ZERO
    parts = [(sign, _operand(part)) for sign, part in parts if not part.is_a("number", neutral.value)]
    if not parts or parts[0][0] in "-/":
        parts.insert(0, ("", neutral))
    signs, nodes = zip(*parts, strict=True)
    return Node("chain", signs[1:], nodes, 0) if len(parts) > 1 else parts[0][1]


def _product(*factors: Node) -> Node:
    return _joined([("*", factor) for factor in factors], ONE)


@cache
def _template(text: str) -> Node:
    return Parser(text, "formula").rest()


def _filled(template: Node, **parts: Node) -> Node:
    if template.kind == "name":
        return _operand(parts[template.value])
    return template._replace(children=tuple(_filled(child, **parts) for child in template.children))


def derivative(node: Node, name: str, learnt: Learnt | None = None) -> Node:
    """The derivative in one name. A step, such as a comparison, has derivative 0. Dates count in days."""
    node, slope = unwrapped(node), partial(derivative, name=name, learnt=learnt)
    if not uses(node, name):
        return ZERO
    first = node.children[0] if node.children else node
    match node.kind, node.value:
        case "name", _:
            return ONE
        case "unary", "+" | "-":
            return _joined([(node.value, slope(first))], ZERO)
        case "chain", ("+" | "-", *_):
            return _joined([(sign, slope(child)) for sign, child in _signed(node)], ZERO)
        case "chain", ("*" | "/", *_):
            parts, terms = _signed(node), []
            for at, (sign, child) in enumerate(parts):
                factors = [("*", slope(child)), *([("/", child)] * 2 if sign == "/" else [])]
                factors += [*parts[:at], *parts[at + 1 :]]
                terms.append(("+" if sign == "*" else "-", _joined(factors, ONE)))
            return _joined(terms, ZERO)
        case "power", _:
            power = node.children[1]
            by_base = _product(power, _filled(_template("u^(p - 1)"), u=first, p=power), slope(first))
            by_power = _product(node, _filled(_template("log(u)"), u=first), slope(power))
            return _joined([("+", by_base), ("+", by_power)], ZERO)
        case "index", 0:
            return _product(node._replace(value=1), slope(first.children[0]))
        case "call", "numeric":
            return slope(first)
        case "call", function if function in STANDARDIZING:
            return _joined([("*", slope(first)), ("/", number((learnt or {})[label(node)][1]))], ONE)
        case "call", function if function in MATHEMATICS:
            outer = _filled(_template(MATHEMATICS[function].derivative), u=first)
            base = log_base(node) if function == "log" else None
            return _joined(
                [("*", outer), ("*", slope(first)), ("/", number(math.log(base) if base else 1))], ONE
            )
    return ZERO


def add_forms(total: LinearForm, part: LinearForm, sign: float) -> LinearForm:
    for key, weight in part.items():
        value = total.get(key, 0.0) + sign * weight
        # What rounding leaves of 0.1*x + 0.2*x - 0.3*x is nothing.
        total[key] = 0.0 if abs(value) < 4e-16 * abs(weight) else value
    return total


def linear_form(node: Node) -> LinearForm | None:
    """An expression as a weighted sum of its names, or None if it is not one."""
    node = unwrapped(node)
    if node.kind in ("name", "number"):
        return {node.value: 1.0} if node.kind == "name" else {None: node.value}
    forms = [form for child in operands(node) if (form := linear_form(child)) is not None]
    if not forms or len(forms) < len(operands(node)):
        return None
    varying = [at for at, form in enumerate(forms) if form.keys() != {None}]
    if not varying:
        return {None: float(value_at(node, {})[0])}
    if node.kind == "unary" and node.value != "!":
        return add_forms({}, forms[0], 1.0 if node.value == "+" else -1.0)
    if not node.joins_by("+", "-", "*", "/"):
        return None
    signs, total = [sign for sign, _ in _signed(node)], LinearForm()
    if signs[0] == "+":
        for sign, form in zip(signs, forms, strict=True):
            add_forms(total, form, 1.0 if sign == "+" else -1.0)
        return total
    if len(varying) > 1 or signs[varying[0]] == "/":
        return None
    scaled, _ = forms.pop(varying[0]), signs.pop(varying[0])
    times, over = (
        math.prod(f[None] for s, f in zip(signs, forms, strict=True) if s == sign) for sign in "*/"
    )
    return {key: weight * times / over if over else math.inf for key, weight in scaled.items()}


class Inverse(NamedTuple):
    """Solves an expression for a name. A value beyond its range gives the nearer end of the name's domain."""

    steps: tuple[Callable[[Floats], Floats], ...]
    increasing: bool

    def __call__(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            for step in self.steps:
                values = step(values)
        return values


def _root(values: Floats, power: Floats, inner: Floats, whole: Floats) -> Floats:
    """Solves u^power = values for u, on the side of 0 where `inner` lies; `whole` is its power."""
    if np.all((power > 0) & (power % 2 == 1)):
        return np.copysign(np.abs(values) ** (1 / power), values)
    return np.copysign((np.maximum(values * np.copysign(1, whole), 0.0) + 0.0) ** (1 / power), inner)


def _as_one_fraction(node: Node, name: str) -> Node:
    """(a·y + b) / (c·y + d), such as the odds y / (1 - y), with y written once."""
    if node.is_a("chain", ("/",)) and all(uses(child, name) for child in node.children):
        top, bottom = map(linear_form, node.children)
        if top and bottom and {*top, *bottom} <= {name, None} and bottom[name]:
            ratio = top[name] / bottom[name]
            rest = top.get(None, 0.0) - ratio * bottom.get(None, 0.0)
            return chain("+", number(ratio), chain("/", number(rest), node.children[1]))
    return node


def _outer_step(node: Node, at: int, value: Callable[[Node], Floats]) -> Callable[[Floats], Floats] | None:
    """What undoes an expression's last operation, for the operand at a given place."""
    inner, whole = value(node.children[at]), value(node)
    if node.kind == "unary" and node.value != "!":
        return np.negative if node.value == "-" else np.positive
    if node.joins_by("+", "-", "*", "/"):
        sign, others = (parts := _signed(node)).pop(at)[0], parts
        rest = value(_joined(others, ZERO if sign in "+-" else ONE))
        if sign == "/":
            return lambda v: _root(v / rest, np.array(-1.0), inner, inner)
        return {"+": lambda v: v - rest, "-": lambda v: rest - v, "*": lambda v: v / rest}[sign]
    if node.kind == "power":
        other = value(node.children[1 - at])
        if at == 0:
            return lambda v: _root(v, other, inner, whole)
        return lambda v: np.log(np.maximum(v, 0.0)) / np.log(other)
    if node.is_a("call", "log") and (base := log_base(node)):
        return lambda v: np.power(base, v)
    return MATHEMATICS[node.value].inverse if node.is_a("call", *MATHEMATICS) else None


def inverse(node: Node, name: str, point: dict[str, float | Floats], learnt: Learnt | None = None) -> Inverse:
    """The inverse in one name, on the branch that holds `point`, which gives a value to every name.

    1/y and y^2 have a branch on each side of 0. An expression that is not monotone there is refused.
    """
    value = partial(value_at, values=point, learnt=learnt)
    slope, refusal = value(derivative(node, name, learnt)), Error(no_inverse(label(node), name))
    steps: list[Callable[[Floats], Floats]] = []
    while (node := _as_one_fraction(unwrapped(node), name)).kind != "name":
        holders = [at for at, child in enumerate(operands(node)) if uses(child, name)]
        if node.is_a("call", *STANDARDIZING, "numeric"):
            origin, unit = (learnt or {}).get(label(node), (0.0, 1.0))
            steps.append(partial(lambda v, origin, unit: v * unit + origin, origin=origin, unit=unit))
        elif len(holders) == 1 and (step := _outer_step(node, holders[0], value)):
            steps.append(step)
        else:
            raise refusal
        node = node.children[holders[0]]
    if not np.isfinite(slope).all() or not ((slope > 0).all() or (slope < 0).all()):
        raise refusal
    return Inverse(tuple(steps), bool(slope[0] > 0))
