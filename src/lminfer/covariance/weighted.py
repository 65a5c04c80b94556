"""CR2's adjustment when weights vary within a cluster.

The working variances are V = 1 / weight, and the adjustment of weighted residuals is (V(I − H)V)^(−1/2)·V.
That root is not I plus a matrix of low rank, but it is a short sum of inverses, each of which is diagonal
plus low rank.
"""

import math

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.cluster_blocks import AdjustedClusters, Factors
from lminfer.covariance.leverage import Axes
from lminfer.covariance.roots import triangle


def inverse_root_rule(least: float, most: float) -> tuple[Floats, Floats]:
    """Nodes t and weights a with 1/x = Σ a / (x² + t²) to 13 digits, for x from `least` to `most`.

    The midpoint rule for (2/π)∫dt/(x² + t²), after Zolotarev's substitution t = sc(y), here as a theta
    product.
    """
    span = math.log(4 * most / least)
    count = math.ceil(3.2 * span) + 1
    y = (np.arange(count) + 0.5) * span / count
    powers = np.arange(1, 16)[:, None]
    up, down, signs = np.exp(2 * (y - powers * span)), np.exp(-2 * (y + powers * span)), (-1.0) ** powers
    nodes = least * np.sinh(y) * np.prod(((1 - up) * (1 - down)) ** signs, axis=0)
    slopes = 1 / np.tanh(y) + 2 * np.sum(signs * (down / (1 - down) - up / (1 - up)), axis=0)
    return nodes, nodes * slopes * (2 / math.pi * span / count)


def _adjusted(basis: Floats, axes: Axes, variances: Floats, targets: Floats) -> Floats:
    """basisᵀ·(V(I − H)V)^(−1/2)·V·targets, by Woodbury's identity at each node."""
    count, lone = basis.shape[-1], axes.lone
    lengths, one_less_h = np.sqrt(axes.leverages)[..., None], np.where(lone, 0.0, 1 - axes.leverages)
    across, columns = np.ascontiguousarray(basis.mT), np.concatenate([basis, targets], axis=-1)
    along = (across @ targets) * ~lone[..., None]
    total = np.zeros_like(along)
    least = float(variances.min()) * math.sqrt(one_less_h[~lone].min(initial=1.0))
    for node, weight in zip(*inverse_root_rule(least, 1.0), strict=True):
        inverse = 1 / (variances**2 + node**2)
        first = (across * (inverse * variances)[..., None, :]) @ columns
        second = (across * (inverse * node**2)[..., None, :]) @ columns
        middle = lengths * second[..., :count] * lengths.mT + one_less_h[..., None] * np.eye(count)
        solved = lengths * np.linalg.solve(middle, lengths * (along - second[..., count:]))
        total += weight * (first[..., count:] + first[..., :count] @ solved)
    return total


def _svd(q_coords: Floats, most_axes: int) -> tuple[Floats, Floats, Floats]:
    if 2 * most_axes + 16 > min(q_coords.shape[-2:]):
        return np.linalg.svd(q_coords, full_matrices=False)
    # A few more irregular blends of the columns than there are axes span all the columns.
    span = np.linalg.qr(q_coords @ np.random.default_rng(0).normal(size=(q_coords.shape[-1], most_axes + 8)))[
        0
    ]
    turn, lengths, directions = np.linalg.svd(span.mT @ q_coords, full_matrices=False)
    return span @ turn, lengths, directions


def weighted_cr2(
    q_coords: Floats, weights: Floats, residuals: Floats, most_axes: int | None = None
) -> AdjustedClusters:
    """From clusters × rows × rank, clusters × rows, and weighted residuals as clusters × rows × any number.

    Rows that pad a cluster are zero, and repeat one of its weights. `most_axes` bounds a cluster's rank.
    """
    basis, lengths, directions = _svd(q_coords, most_axes or q_coords.shape[-1])
    count = int((lengths > 1e-13 * lengths[..., :1]).sum(axis=-1).max(initial=1))
    basis, lengths, directions = basis[..., :count], lengths[..., :count], directions[..., :count, :]
    axes = Axes(directions * lengths[..., None], lengths**2)
    rows, lone = basis * lengths[..., None, :], axes.lone[..., None, :]
    variances = weights.min(axis=-1, keepdims=True) / weights
    targets = np.concatenate([rows * ~lone, residuals], axis=-1)
    adjusted = lengths[..., None] * _adjusted(basis, axes, variances, targets)
    if lone.any():
        # The pseudo-inverse leaves out the null space of V(I − H)V.
        null = basis * lone / variances[..., None]
        across = null.mT
        rows = rows - null @ np.linalg.solve(across @ null + ~lone * np.eye(count), across @ rows)
    scores = adjusted[..., count:].mT @ directions
    factors = Factors(triangle(rows) @ directions, adjusted[..., :count].mT @ directions, directions)
    return AdjustedClusters(scores, factors, axes)
