"""Interpolation, quadrature and root finding on whole arrays, without scipy's slow imports."""

from collections.abc import Callable
from functools import cache
from typing import TypeAlias

import numpy as np

from lminfer.arrays import Floats

Function: TypeAlias = Callable[[Floats], Floats]

_TERMS = 12


class Interpolant:
    """A smooth function on [low, high], as polynomials through Chebyshev points. Constant outside.

    The pieces join at the multiples of `width`, so a kink at zero does no harm.
    """

    def __init__(
        self, function: Function, low: float, high: float, *, width: float, terms: int = _TERMS
    ) -> None:
        self._low, self._high, self._width = low, high, width
        self._first = np.floor(low / width)
        starts = np.arange(self._first, np.floor(high / width) + 1)
        chebyshev = -np.cos(np.pi * np.arange(terms) / (terms - 1))
        nodes = (starts + (chebyshev[:, None] + 1) / 2) * width
        values = function(nodes.ravel()).reshape(nodes.shape)
        self._coefficients = np.linalg.solve(np.vander(chebyshev), values)

    def __call__(self, x: Floats) -> Floats:
        return in_blocks(self._evaluate, x.ravel(), size=16_384).reshape(x.shape)

    def _evaluate(self, x: Floats) -> Floats:
        place = np.clip(x, self._low, self._high) / self._width
        start = np.floor(place)
        piece = (start - self._first).astype(np.intp)
        place = 2 * (place - start) - 1
        value: Floats = self._coefficients[0].take(piece)
        for row in self._coefficients[1:]:
            value *= place
            value += row.take(piece)
        return value


def evaluate_smooth(function: Function, x: Floats, *, width: float) -> Floats:
    """A costly smooth function at finite points: interpolated, when that takes fewer evaluations."""
    if len(x) > _TERMS * (np.ptp(x) / width + 2 if len(x) else 0):
        return Interpolant(function, x.min(), x.max(), width=width)(x)
    distinct, position = np.unique(x, return_inverse=True)
    return function(distinct)[position] if len(x) else x


def in_blocks(function: Callable[..., Floats], *arrays: Floats, size: int) -> Floats:
    """An elementwise function of 1-d arrays, a block at a time, which bounds its working memory."""
    result = np.empty(len(arrays[0]))
    for start in range(0, len(result), size):
        result[start : start + size] = function(*(array[start : start + size] for array in arrays))
    return result


def gauss_rule(edges: Floats) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights over the panels between sorted edges, along the last axis."""
    nodes, weights = _legendre()
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], -1)
    return (edges[..., :-1, None] + half * (nodes + 1)).reshape(shape), (half * weights).reshape(shape)


@cache
def _legendre() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(_TERMS)


def find_root(
    function: Function, positive: Floats, negative: Floats, *, scale: Floats | float = 1.0
) -> Floats:
    """Where a function is zero between points at which it has those signs, by the Illinois method.

    It is right to 1e-12 times `scale`. Where the signs are otherwise, it is the end that is nearer to a root.
    """
    if not np.size(positive):
        return positive
    above, below = np.maximum(function(positive), 0), np.minimum(function(negative), 0)
    last = np.zeros_like(positive)
    for _ in range(200):
        x: Floats = positive + (negative - positive) * (above / np.maximum(above - below, 1e-300))
        if not (np.minimum(np.abs(x - positive), np.abs(negative - x)) > 1e-13 * scale).any():
            break
        value = function(x)
        is_above, damping = value > 0, np.where(value * last > 0, 0.5, 1)
        positive, above = np.where(is_above, x, positive), np.where(is_above, value, above * damping)
        negative, below = np.where(is_above, negative, x), np.where(is_above, below * damping, value)
        last = value
    return x
