"""Quasi-Monte Carlo for the largest of a family of correlated normal values.

Noise is a chi variable, its length, times a uniform direction. Only directions are sampled, so one sample
serves every threshold and every df.
"""

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.distributions.log_f import special
from lminfer.distributions.numerical import Function
from lminfer.distributions.t_and_f import t_tail
from lminfer.threads import map_in_order

_SEED = 1955
_MOST_DIRECTIONS = 2**19
_FEWEST_DIRECTIONS = 2**13
_PRODUCTS_IN_ALL = 3e8
_PRODUCTS_AT_ONCE = 2**19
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
    count, single = _affordable(size, rank), rows.astype(np.float32)
    steps, at_once = _lattice_steps(rank, count), max(_PRODUCTS_AT_ONCE // size, 64)
    shift = np.random.default_rng(_SEED).random((len(steps), 1))

    def largest_from(start: int) -> AnyArray:
        directions = _on_sphere(steps * np.arange(start, min(start + at_once, count)) + shift)
        values = single @ directions
        ends = [values.max(axis=0), -values.min(axis=0)]
        return np.maximum(*ends) if two_sided else np.concatenate(ends)

    largest = np.concatenate([*map_in_order(largest_from, range(0, count, at_once))], dtype=np.float64)
    # Finer groups than the slopes need, because these chances are read far in their tails.
    largest, shares = _binned(largest, np.full(len(largest), 1 / len(largest)), 16 * rank)

    def chances(x: Floats) -> Floats:
        longer: Floats = special().chdtrc(rank, np.maximum(x[:, None] / largest, 0) ** 2)
        longer[:, largest < 0] = 1 - longer[:, largest < 0]
        return longer

    return chances, shares


def _affordable(size: int, rank: int) -> int:
    """How many directions to sample. A lattice is so even in few dimensions that fewer will do."""
    enough = min(4 ** (rank + 3), 2**15 * rank, _MOST_DIRECTIONS)
    cost = size * max(rank / 100, 1)  # past a hundred dimensions, the products outweigh their maxima
    return int(max(min(_PRODUCTS_IN_ALL / cost, enough), _FEWEST_DIRECTIONS))


def _sample_slopes(rows: Floats, two_sided: bool) -> tuple[Floats, Floats]:
    """Slopes, and weights that add up to the number of distinct rows."""
    size, rank = rows.shape
    random, count = np.random.default_rng(_SEED), _affordable(size, rank)
    leaders = rows if size <= count else rows[random.choice(size, count, replace=False)]
    each = 1 if rank == 2 else count // len(leaders)  # in a plane, noise has only a sign
    steps, single = _lattice_steps(rank - 1, each), rows.astype(np.float32)
    shifts = random.random((len(steps), len(leaders), 1))
    at_once = max(_PRODUCTS_AT_ONCE // (each * size), -(-64 // each))

    def sample_from(start: int) -> tuple[AnyArray, Floats]:
        block = leaders[start : start + at_once]
        directions = _on_sphere(steps[:, None] * np.arange(each) + shifts[:, start : start + at_once])
        slopes, twins = _slopes(_perpendicular(directions, block), single, block @ rows.T, two_sided)
        return slopes.ravel(), np.repeat(size / (len(leaders) * 2 * each * twins), 2 * each)

    slopes, weights = zip(*map_in_order(sample_from, range(0, len(leaders), at_once)), strict=True)
    return np.concatenate(slopes, dtype=np.float64), np.concatenate(weights)


def _slopes(noise: AnyArray, rows: AnyArray, correlation: Floats, two_sided: bool) -> tuple[AnyArray, Floats]:
    """For each leader, the slopes of its directions and of their opposites, and its number of twins."""
    rank, leaders, each = noise.shape
    if leaders * each > len(rows):  # NumPy is fast when the long axis is contiguous
        moved = (rows @ noise.reshape(rank, -1)).reshape(-1, leaders, each)
    else:
        moved = (noise.reshape(rank, -1).T @ rows.T).T.reshape(-1, leaders, each)
    twin = (np.abs(correlation) if two_sided else correlation) > 1 - _TWIN
    rivals = np.where(twin, np.nan, correlation).T[:, :, None]
    slopes = np.full((leaders, 2, each), -1e30, dtype=np.float32)
    for sign in (1, -1) if two_sided else (1,):
        scaled = moved * (1 / (sign - rivals)).astype(np.float32)
        np.fmax(slopes[:, 0], np.fmax.reduce(scaled), out=slopes[:, 0])
        np.fmax(slopes[:, 1], -np.fmin.reduce(scaled), out=slopes[:, 1])
    return slopes, twin.sum(axis=1)


def _on_sphere(points: Floats) -> AnyArray:
    """From the cube to the sphere of as many dimensions, or half of it if that number is even.

    Each pair of coordinates has an angle, and takes a Beta(1, rest / 2) share of the squared length that is
    left. A lattice suits periodic functions, so the shares are folded. Coordinates are on the first axis.
    """
    points = (points - np.floor(points)).astype(np.float32)
    angle, folded = np.float32(2 * np.pi) * points[::2], np.abs(2 * points[1::2] - 1)
    rest = len(points) - 1 - 2 * np.arange(len(folded), dtype=np.float32)
    left = np.ones((len(folded) + 1, *points.shape[1:]), np.float32)
    left[1:] = np.exp(np.cumsum((np.log(folded + 1e-30).T * (2 / rest)).T, axis=0))
    left[:-1] -= left[1:].copy()
    radius, pairs = np.sqrt(np.maximum(left, 0)), len(angle)
    return np.concatenate([radius[:pairs] * np.cos(angle), radius[:pairs] * np.sin(angle), radius[pairs:]])


def _perpendicular(directions: AnyArray, leaders: Floats) -> AnyArray:
    """Reflect directions from the space perpendicular to the first axis into that of each leader."""
    mirror = leaders.T.copy()
    mirror[0] += np.where(leaders[:, 0] > -0.371, 1, -1)
    mirror = (mirror / np.linalg.norm(mirror, axis=0)).astype(np.float32)
    # Not matmul, whose float32 kernel in OpenBLAS can warn of an invalid value where there is none.
    reflected: AnyArray = np.einsum("jle,jl->le", directions, mirror[1:]) * (-2 * mirror[:, :, None])
    reflected[1:] += directions
    return reflected


def _lattice_steps(rank: int, count: int) -> Floats:
    """A column whose first `count` multiples fill the cube evenly: 1 / count, and square roots of primes."""
    is_prime = np.ones(20 * rank + 20, dtype=bool)
    is_prime[:2] = False
    for factor in range(2, int(np.sqrt(len(is_prime))) + 1):
        is_prime[factor * factor :: factor] = False
    return np.append(1 / count, np.sqrt(np.flatnonzero(is_prime)) % 1)[: rank - 1, None]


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
