"""CR2's degrees of freedom, by Pustejovsky and Tipton (2018).

Under the working model, the clusters' adjusted scores for q quantities have q × q covariances Ω[g, h]. The
estimated covariance is matched to a Wishart law with η = q(q + 1) / Σ (tr(Ω[g, h])² + tr(Ω[g, h]²)) degrees
of freedom; for q = 1 that is Satterthwaite's. Between clusters Ω[g, h] = −B[g]·B[h]ᵀ with B of size q × rank,
so the sum over pairs comes from sums over clusters.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.memory import slices

# A cluster that stretches its residuals more than this is paired with the others one by one: its pairing with
# itself is too large to be added and then taken away.
HEAVY_STRETCH = 30.0
# Past this, a joint test bounds the terms between clusters.
_MOST_OPERATIONS = 3e10
# The largest side for a matrix of sums over clusters.
_MOST_SIDE = 2500


class Block(NamedTuple):
    """Some clusters. With A = q_coords·vectorsᵀ, Ω[g, g] = (A·own)(A·own)ᵀ and B[g] = A·shared·vectors."""

    vectors: Floats  # clusters × axes × rank
    own: Floats  # clusters × axes × axes, or only the diagonals
    shared: Floats
    heavy: bool


def _times(along: Floats, matrix: Floats) -> Floats:
    return along * matrix[:, None] if matrix.ndim == 2 else along @ matrix


def _factors(blocks: list[Block], q_coords: Floats) -> Iterator[tuple[Floats, Floats, bool]]:
    """For sets × q × rank Q coordinates: each step's A·own and B, as sets × clusters × q × anything."""
    sets, q, rank = q_coords.shape
    flat = q_coords.reshape(-1, rank)
    for block in blocks:
        for some in slices(len(block.vectors), q_coords.size):
            vectors = block.vectors[some]
            along = (vectors.reshape(-1, rank) @ flat.T).reshape(len(vectors), -1, sets * q).swapaxes(1, 2)
            own, shared = _times(along, block.own[some]), _times(along, block.shared[some]) @ vectors
            own, shared = (a.reshape(len(vectors), sets, q, -1).swapaxes(0, 1) for a in (own, shared))
            yield own, shared, block.heavy


def _outer(factor: Floats) -> Floats:
    return factor @ factor.swapaxes(-1, -2) if factor.shape[-2] > 1 else _dots(factor, factor)[..., None]


def _dots(left: Floats, right: Floats) -> Floats:
    dots: Floats = np.einsum("...i,...i->...", left, right)
    return dots


def _spread(omega: Floats) -> Floats:
    """Σ tr(Ω)² + tr(Ω²) over the second axis of sets × pairs × q × q."""
    traces = np.einsum("sgii->sg", omega)
    crossed: Floats = np.einsum("sgij,sgji->s", omega, omega)
    return _dots(traces, traces) + crossed


def _pairings(left: Floats, right: Floats, q: int) -> Floats:
    """`_spread` over all pairs of one cluster from each of two groups, from each group's Σ vec(B)·vec(B)ᵀ."""
    shape = (len(left), q, left.shape[1] // q, q, -1)
    straight: Floats = np.einsum("sij,sij->s", left, right)
    return straight + (
        straight if q == 1 else np.einsum("siajb,sjaib->s", left.reshape(shape), right.reshape(shape))
    )


def _exact_variance(blocks: list[Block], q_coords: Floats, one_by_one: bool) -> Floats:
    sets, q, rank = q_coords.shape
    total, apart = np.zeros(sets), []
    sums = np.zeros((sets, 0, 0) if one_by_one else (sets, q * rank, q * rank))
    for own, shared, heavy in _factors(blocks, q_coords):
        total += _spread(_outer(own))
        if heavy or one_by_one:
            apart.append(shared)
        else:
            flat = np.ascontiguousarray(shared).reshape(sets, -1, q * rank)
            sums += flat.swapaxes(1, 2) @ flat
            total -= _spread(_outer(shared))
    if not one_by_one:
        total += _pairings(sums, sums, q)
    if apart:
        shared = np.concatenate(apart, axis=1)
        for g in range(1, shared.shape[1]):
            omega = shared[:, :g].reshape(sets, -1, rank) @ shared[:, g].swapaxes(1, 2)
            total += 2 * _spread(omega.reshape(sets, g, q, q))
        if not one_by_one:
            flat = shared.reshape(sets, -1, q * rank)
            total += 2 * _pairings(sums, flat.swapaxes(1, 2) @ flat, q)
    return total


def _bounded_variance(blocks: list[Block], q_coords: Floats) -> float:
    """A little more than the exact sum, by tr(Ω)² + tr(Ω²) ≤ (rank of Ω + 1)·‖Ω‖² between clusters."""
    q, rank = q_coords.shape
    within = between = 0.0
    earlier = np.zeros((rank, rank))
    for own, shared, _ in _factors(blocks, q_coords[None]):
        within += _spread(_outer(own.swapaxes(2, 3) if own.shape[3] < q else own))[0]
        flat = shared.reshape(-1, rank)
        sums = flat.T @ flat
        between += 2 * np.vdot(earlier, sums) + max(np.vdot(sums, sums) - np.sum(_outer(shared) ** 2), 0.0)
        earlier += sums
    return float(within + (min(q, max(block.vectors.shape[1] for block in blocks)) + 1) * between)


def _quartic_variance(blocks: list[Block], q_coords: Floats) -> Floats:
    """For very many single quantities: the sum is a quartic in their Q coordinates; find its coefficients."""
    rank = q_coords.shape[1]
    quartic, sums = np.zeros((2, rank**2, rank**2))
    for own, shared, _ in _factors(blocks, np.eye(rank)[None]):
        within, itself, flat = (a.reshape(-1, rank**2) for a in (_outer(own), _outer(shared), shared))
        quartic += within.T @ within - itself.T @ itself
        sums += flat.T @ flat
    sums = sums.reshape((rank,) * 4).swapaxes(1, 2).reshape(rank**2, -1)
    quartic += sums @ sums.T
    variance = np.empty(len(q_coords))
    for some in slices(len(q_coords), 8 * rank**2):
        squares = (q_coords[some, :, None] * q_coords[some, None]).reshape(-1, rank**2)
        variance[some] = 2 * _dots(squares @ quartic, squares)
    return variance


def _standardised(blocks: list[Block], q_coords: Floats) -> Floats:
    """The quantities, turned so that their estimated covariance has mean I under the working model."""
    if all(block.own.ndim == 2 for block in blocks):
        return q_coords  # without uneven weights, CR2 is unbiased
    rank = q_coords.shape[2]
    mean = np.zeros((rank, rank))
    for block in blocks:
        rows = _times(block.vectors.swapaxes(1, 2), block.own).swapaxes(1, 2).reshape(-1, rank)
        mean += rows.T @ rows
    if q_coords.shape[1] == 1:  # LAPACK is slow for very many tiny matrices
        return q_coords / np.sqrt(_dots(q_coords[:, 0] @ mean, q_coords[:, 0]))[:, None, None]
    turned: Floats = np.linalg.solve(np.linalg.cholesky(q_coords @ mean @ q_coords.swapaxes(1, 2)), q_coords)
    return turned


def _one_by_one(clusters: int, q: int, rank: int) -> bool:
    return clusters < rank or (q > 1 and q * rank > _MOST_SIDE)


def most_exact(clusters: int, rank: int) -> int:
    """The most restrictions whose joint test has exact degrees of freedom."""
    for q in range(2, rank + 1):
        partners = clusters if _one_by_one(clusters, q, rank) else rank
        if clusters * partners * q * q * rank > _MOST_OPERATIONS:
            return q - 1
    return max(rank, 1)


def wishart_df(blocks: list[Block], q_coords: Floats) -> Floats:
    """η for each of sets × q × rank orthonormal Q coordinates, none of which rests on one cluster alone."""
    sets, q, rank = q_coords.shape
    q_coords, clusters = _standardised(blocks, q_coords), sum(len(block.vectors) for block in blocks)
    one_by_one, small = _one_by_one(clusters, q, rank), rank**2 <= _MOST_SIDE
    variance: Floats = np.empty(sets)
    if q > 1 and q > most_exact(clusters, rank):
        variance[:] = [_bounded_variance(blocks, some) for some in q_coords]
    elif q == 1 and small and rank**2 < min(sets, 30 * clusters) and not any(block.heavy for block in blocks):
        variance = _quartic_variance(blocks, q_coords[:, 0])
    else:
        for some in slices(sets, q * rank * max(min(clusters, q * rank), 16) // 4):
            variance[some] = _exact_variance(blocks, q_coords[some], one_by_one)
    return float(q * (q + 1)) / variance
