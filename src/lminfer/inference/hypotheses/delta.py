"""A function of the coefficients at their estimates, and its tangent there, in extended precision.

The height of a peak on timestamps is a small difference of huge terms, and so is its gradient's effect.
"""

import decimal
import math
import operator
from collections.abc import Mapping
from decimal import Decimal

import numpy as np

from lminfer.fitting.estimates import Estimates
from lminfer.formula.calculus import derivative
from lminfer.formula.equations import NonlinearFunction
from lminfer.formula.evaluation import value_at
from lminfer.formula.functions import unwrapped
from lminfer.formula.syntax import Node, number
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.matrices import product
from lminfer.numerics.solution import VALUE, Linear

_DIGITS = 40
_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def _value(node: Node, values: Mapping[str, Decimal]) -> Decimal:
    """ArithmeticError where it is undefined."""
    node = unwrapped(node)
    if node.kind in ("name", "number"):
        return values[node.value] if node.kind == "name" else Decimal(node.value)
    first, *others = (_value(child, values) for child in node.children[: 1 if node.kind == "call" else None])
    if node.kind == "chain" and node.value[0] in _OPERATIONS:
        for sign, other in zip(node.value, others, strict=True):
            first = _OPERATIONS[sign](first, other)
        return first
    if node.kind == "unary":
        return -first if node.value == "-" else first
    if node.kind == "power":
        return first ** others[0] if others[0] else Decimal(1)
    operands = [number(float(value)) for value in (first, *others)]
    result = float(value_at(node._replace(children=(*operands, *node.children[len(operands) :])), {})[0])
    if not math.isfinite(result):
        raise ArithmeticError
    return Decimal(result)


def _doubles(values: list[Decimal]) -> Doubles:
    high = list(map(float, values))
    if not all(map(math.isfinite, high)):
        raise ArithmeticError
    return np.array([high, [float(value - Decimal(part)) for value, part in zip(values, high, strict=True)]])


def tangent(fit: Estimates, function: NonlinearFunction) -> Linear | None:
    """The linear quantity with the function's estimate and gradient; None if either is undefined."""
    forms = fit.solution.coefficient_forms[:, list(function.positions.values())]
    with decimal.localcontext(decimal.Context(prec=_DIGITS)):
        estimates = (Decimal(high) + Decimal(low) for high, low in forms[..., VALUE].T.tolist())
        values = dict(zip(function.positions, estimates, strict=True))
        values |= dict.fromkeys(function.references, Decimal(0))
        nodes = [function.node, *(derivative(function.node, name) for name in function.positions)]
        try:
            found = _doubles([_value(node, values) for node in nodes])
        except ArithmeticError:
            return None
    linear = product(np.ascontiguousarray(found[:, None, 1:]), np.ascontiguousarray(forms))
    linear[:, 0, VALUE] = found[:, 0]
    return Linear(linear)
