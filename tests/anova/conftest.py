"""Simulated unbalanced data, and least squares on dense columns in exact fractions."""

from fractions import Fraction

import numpy as np
import pytest


@pytest.fixture
def data():
    rng = np.random.default_rng(7)
    n = 72
    a, b = rng.choice(list("pqr"), n, p=[0.45, 0.3, 0.25]), rng.choice(list("uv"), n, p=[0.6, 0.4])
    x = rng.integers(-40, 40, n) / 8
    return {
        "a": a,
        "b": b,
        "x": x,
        "z": x + rng.integers(-40, 40, n) / 8,
        "w": rng.integers(1, 5, n),
        "y": np.round(64 * (x / 3 + (a == "q") + rng.normal(size=n))) / 64,
    }


class Exact:
    @staticmethod
    def of(values):
        return np.array([Fraction(value) for value in np.asarray(values).tolist()], object)

    @staticmethod
    def sum_coded(labels):
        *levels, last = np.unique(labels)
        return [Exact.of((labels == level) * 1 - (labels == last)) for level in levels]

    @staticmethod
    def sse(columns, y, weights=1):
        """By Gram-Schmidt, passing over aliased columns."""
        rest = [*columns, Exact.of(y)]
        while len(rest) > 1:
            first, *rest = rest
            if square := (weights * first * first).sum():
                rest = [other - first * ((weights * first * other).sum() / square) for other in rest]
        return (weights * rest[0] * rest[0]).sum()

    @staticmethod
    def extra(given, added, y, weights=1):
        return float(Exact.sse(given, y, weights) - Exact.sse(given + added, y, weights))


@pytest.fixture
def exact():
    return Exact
