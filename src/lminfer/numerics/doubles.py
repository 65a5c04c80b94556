"""Double-double arithmetic: a number is a pair (high, low) of floats, good to about 31 digits.

An array of them, `Doubles`, has a leading axis of two. Everything here works on scalars inside kernels
and on whole arrays outside them.
"""

from typing import Any, TypeAlias

import numpy as np

from lminfer.arrays import Floats
from lminfer.numerics.primitives import Lane, fma

Doubles: TypeAlias = Floats
# A tuple (high, low) or, outside kernels, `Doubles`.
Pair: TypeAlias = Any


def widen(values: Floats) -> Doubles:
    doubles = np.zeros((2, *np.shape(values)))
    doubles[0] = values
    return doubles


def two_sum(a: Lane, b: Lane) -> Pair:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _normalized(high: Lane, low: Lane) -> Pair:
    total = high + low
    return total, low - (total - high)


def negate(a: Pair) -> Pair:
    return -a[0], -a[1]


def add(a: Pair, b: Pair) -> Pair:
    high, error = two_sum(a[0], b[0])
    return _normalized(high, error + (a[1] + b[1]))


def loose_product(a: Pair, b: Pair) -> Pair:
    """Not normalised, which a sum does anyway."""
    high = a[0] * b[0]
    return high, fma(a[0], b[0], -high) + (a[0] * b[1] + a[1] * b[0])


def multiply(a: Pair, b: Pair) -> Pair:
    high, low = loose_product(a, b)
    return _normalized(high, low)


def scaled(doubles: Doubles, factors: Floats) -> Doubles:
    """An array times plain floats, which are mostly powers of two."""
    if (np.abs(np.frexp(factors)[0]) == 0.5).all():
        return doubles * factors
    return np.array(multiply(doubles, (factors, 0.0)))


def add_product(total: Pair, a: Pair, b: Pair) -> Pair:
    return add(total, loose_product(a, b))


def divide(a: Pair, b: Pair) -> Pair:
    quotient = a[0] / b[0]
    remainder = add_product(a, b, (-quotient, 0.0))
    return _normalized(quotient, remainder[0] / b[0])


def square_root(a: Pair) -> Pair:
    root = np.sqrt(a[0])
    remainder = add_product(a, (root, 0.0), (-root, 0.0))
    return _normalized(root, remainder[0] / (2 * root))
