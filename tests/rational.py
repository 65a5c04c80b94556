"""Least squares in exact rational arithmetic, as the reference for accuracy."""

import math
from fractions import Fraction

import numpy as np


class Column:
    """Floats as integers times one power of two, so that sums and products are exact."""

    def __init__(self, integers, exponent):
        self.integers, self.exponent = integers, exponent

    @classmethod
    def of(cls, values):
        mantissas, exponents = np.frexp(np.asarray(values, float))
        least = int(exponents.min())
        whole = (mantissas * 2.0**53).astype(np.int64).astype(object)
        return cls(whole << (exponents - least).astype(object), least - 53)

    def __mul__(self, other):
        return Column(self.integers * other.integers, self.exponent + other.exponent)

    def dot(self, other):
        return int(np.dot(self.integers, other.integers)) * Fraction(2) ** (self.exponent + other.exponent)


def _root(value):
    shift = (value.numerator.bit_length() - value.denominator.bit_length()) // 2
    return math.ldexp(math.sqrt(value / Fraction(4) ** shift), shift)


def least_squares(columns, y, weights=None):
    """Estimates and standard errors. A tuple of arrays stands for their exact product."""
    exact = [math.prod(map(Column.of, c[1:]), start=Column.of(c[0])) if isinstance(c, tuple) else Column.of(c)
             for c in (*columns, y)]  # fmt: skip
    weighted = exact if weights is None else [column * Column.of(weights) for column in exact]
    k = len(columns)
    gram = [[None] * (k + 1) for _ in exact]
    for i in range(k + 1):
        for j in range(i + 1):
            gram[i][j] = gram[j][i] = weighted[i].dot(exact[j])
    rows = [gram[i] + [Fraction(i == j) for j in range(k)] for i in range(k)]
    for i in range(k):
        rows[i] = [value / rows[i][i] for value in rows[i]]
        for j in range(k):
            if j != i:
                rows[j] = [a - rows[j][i] * b for a, b in zip(rows[j], rows[i], strict=True)]
    estimates = [row[k] for row in rows]
    variance = (gram[k][k] - sum(b * gram[i][k] for i, b in enumerate(estimates))) / (len(y) - k)
    return np.array(estimates, float), np.array([_root(variance * rows[i][k + 1 + i]) for i in range(k)])
