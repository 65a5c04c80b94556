"""Quasi-Monte Carlo for the largest of a family of correlated normal values.

Noise is a chi variable, its length, times a uniform direction. Only directions are sampled, so one sample
serves every threshold and every df.
"""

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.distributions.calculus import Function
from lminfer.distributions.log_f import special
from lminfer.distributions.t_and_f import t_tail

_SEED = 1955
_MOST_DIRECTIONS = 2**19
_FEWEST_DIRECTIONS = 2**13
_PRODUCTS_IN_ALL = 3e8
_PRODUCTS_AT_ONCE = 2**18
# Rows whose correlation is this close to 1 are one row.
_TWIN = 5e-11


def lead_chance(rows: Floats, *, two_sided: bool) -> Function:
    """The sum over rows of P(the row leads | its value is x), for unit rows of rank 2 or more.

    Fix row j at x. Row i is then ρᵢx + wᵢ, where w does not depend on x, so j leads when x is at least
    max wᵢ/(1 − ρᵢ): the length of the noise, times a slope that depends on its direction. Unlike a count
    of exceedances, this keeps its relative accuracy in the tail.
    """
    noise_df = rows.shape[1] - 1
    slopes, weights = _binned(*_sample_slopes(rows, two_sided), noise_df)
    leads = (1 + two_sided) * t_tail(slopes * np.sqrt(noise_df), noise_df)
    weights = _tilted(weights, leads)

    def chance(x: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            length = np.fmax(x[:, None] / slopes, 0)
        shorter = special().chdtr(noise_df, length**2)
        total: Floats = np.where(slopes < 0, 1 - shorter, shorter) @ weights
        return total

    return chance


def passing_chances(rows: Floats, *, two_sided: bool) -> tuple[Function, Floats]:
    """For groups of directions, P(any row passes x | direction) in a column each, and their shares."""
    size, rank = rows.shape
    steps, single = _lattice_steps(rank), rows.astype(np.float32)
    shift = np.random.default_rng(_SEED).random(len(steps))
    at_once, sampled = max(_PRODUCTS_AT_ONCE // size, 64), []
    for start in range(0, _affordable(size, rank), at_once):
        values = single @ _on_sphere(np.arange(start, start + at_once)[:, None] * steps + shift, rank).T
        ends = [values.max(axis=0), -values.min(axis=0)]
        sampled += [np.maximum(*ends)] if two_sided else ends
    largest = np.concatenate(sampled, dtype=np.float64)
    # Finer groups than the slopes need, because these chances are read far in their tails.
    largest, shares = _binned(largest, np.full(len(largest), 1 / len(largest)), 16 * rank)

    def chances(x: Floats) -> Floats:
        longer: Floats = special().chdtrc(rank, np.maximum(x[:, None] / largest, 0) ** 2)
        longer[:, largest < 0] = 1 - longer[:, largest < 0]
        return longer

    return chances, shares


def _affordable(size: int, rank: int) -> int:
    """How many directions to sample. A lattice is so even in few dimensions that fewer will do."""
    return int(max(min(_PRODUCTS_IN_ALL / size, 2**15 * rank, _MOST_DIRECTIONS), _FEWEST_DIRECTIONS))


def _sample_slopes(rows: Floats, two_sided: bool) -> tuple[Floats, Floats]:
    """Slopes, and weights that add up to the number of distinct rows."""
    size, rank = rows.shape
    random = np.random.default_rng(_SEED)
    directions = _affordable(size, rank)
    leaders = rows if size <= directions else rows[random.choice(size, directions, replace=False)]
    each = 1 if rank == 2 else directions // len(leaders)  # in a plane, noise has only a sign
    steps = _lattice_steps(rank - 1)
    single = rows.astype(np.float32)
    at_once = max(_PRODUCTS_AT_ONCE // (each * size), -(-64 // each))
    slopes, weights = [], []
    for start in range(0, len(leaders), at_once):
        block = leaders[start : start + at_once]
        points = np.arange(each)[:, None] * steps + random.random((len(block), 1, len(steps)))
        noise = _perpendicular(_on_sphere(points, rank - 1), block)
        block_slopes, twins = _slopes(noise, single, block @ rows.T, two_sided)
        slopes.append(block_slopes.ravel())
        weights.append(np.repeat(size / (len(leaders) * 2 * each * twins), 2 * each))
    return np.concatenate(slopes, dtype=np.float64), np.concatenate(weights)


def _slopes(noise: AnyArray, rows: AnyArray, correlation: Floats, two_sided: bool) -> tuple[AnyArray, Floats]:
    """For each leader, the slopes of its directions and of their opposites, and its number of twins."""
    leaders, each, rank = noise.shape
    if each > len(rows):  # NumPy is fast when the long axis is contiguous
        moved = (rows @ noise.transpose(0, 2, 1)).transpose(0, 2, 1)
    else:
        moved = (noise.reshape(-1, rank) @ rows.T).reshape(leaders, each, -1)
    twin = (np.abs(correlation) if two_sided else correlation) > 1 - _TWIN
    rivals = np.where(twin, np.nan, correlation)[:, None, :]
    slopes = np.full((leaders, 2, each), -1e30, dtype=np.float32)
    for sign in (1, -1) if two_sided else (1,):
        scaled = moved * (1 / (sign - rivals)).astype(np.float32)
        np.fmax(slopes[:, 0], np.fmax.reduce(scaled, axis=2), out=slopes[:, 0])
        np.fmax(slopes[:, 1], -np.fmin.reduce(scaled, axis=2), out=slopes[:, 1])
    return slopes, twin.sum(axis=1)


def _on_sphere(points: Floats, dimension: int) -> AnyArray:
    """Box and Muller's map from the cube, whose angles suit a lattice because they are periodic."""
    points = points - np.floor(points)
    angle = (2 * np.pi * points[..., ::2]).astype(np.float32)
    radius = np.sqrt(1e-12 - np.log1p(-points[..., 1::2])).astype(np.float32)
    normal = np.concatenate([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)[..., :dimension]
    unit: AnyArray = normal / np.sqrt(np.einsum("...i,...i", normal, normal))[..., None]
    return unit


def _perpendicular(directions: AnyArray, leaders: Floats) -> AnyArray:
    """Reflect directions from the space perpendicular to the first axis into that of each leader."""
    mirror = leaders.copy()
    mirror[:, 0] += np.where(leaders[:, 0] > -0.371, 1, -1)
    mirror = (mirror / np.linalg.norm(mirror, axis=1, keepdims=True)).astype(np.float32)
    # Not matmul, whose float32 kernel in OpenBLAS can warn of an invalid value where there is none.
    along = np.einsum("lej,lj->le", directions, mirror[:, 1:])
    reflected: AnyArray = along[..., None] * (-2 * mirror[:, None, :])
    reflected[..., 1:] += directions
    return reflected


def _lattice_steps(dimension: int) -> Floats:
    """Square roots of primes, whose multiples fill the cube evenly; a pair for each two dimensions."""
    count = dimension + dimension % 2
    is_prime = np.ones(20 * count + 20, dtype=bool)
    is_prime[:2] = False
    for factor in range(2, int(np.sqrt(len(is_prime))) + 1):
        is_prime[factor * factor :: factor] = False
    steps: Floats = np.sqrt(np.flatnonzero(is_prime)[:count]) % 1
    return steps


def _binned(slopes: Floats, weights: Floats, noise_df: int) -> tuple[Floats, Floats]:
    """Pool slopes that differ by much less than the noise's length varies."""
    position = np.arcsinh(slopes * 100) * np.sqrt(2 * noise_df) / 0.04
    bins = (np.floor(position) - np.floor(position.min())).astype(np.intp)
    total = np.bincount(bins, weights)
    used = total > 0
    return np.bincount(bins, weights * slopes)[used] / total[used], total[used].astype(np.float64)


def _tilted(weights: Floats, leads: Floats) -> Floats:
    """Exactly one row leads. Making the sample agree removes most of the error of large p-values."""
    total = weights.sum()
    excess = leads * total - 1
    for _ in range(20):
        variance = weights @ excess**2
        if variance < 1e-12:
            break
        weights = weights * np.exp(np.minimum(-excess * (weights @ excess) / variance, 1))
        weights *= total / weights.sum()
    return weights
