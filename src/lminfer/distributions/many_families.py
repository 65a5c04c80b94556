"""The max-t adjustment of many families at once.

Along a covariate, each family's correlations are near its neighbours', and its distribution is a smooth
function of them. So a few families are worked in full, and the others are interpolated between those.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.max_t import MaxT
from lminfer.distributions.t_and_f import t_tail, t_two_sided

TailAndCritical: TypeAlias = tuple[Floats, Floats]  # a family's p-values and critical values

# Of the Gaussian kernel, in the root mean square difference between the angles of two families' rows.
_WIDTH = 0.6
# How far the kernel may leave a family from the span of the chosen ones.
_TOLERANCE = 2e-4
_MOST_CHOSEN = 100
_MOST_ROWS = 300


def of_pairs(
    means: Sequence[int], t: Sequence[Floats], df: Sequence[Floats], alpha: float
) -> list[TailAndCritical]:
    """By Tukey's method, for families of all the pairs of so many means."""
    found: dict[int, TailAndCritical] = {}
    for some in _alike(zip(means, map(len, t), strict=True)):
        largest, weights = [MaxT.of_pairs(means[some[0]])], np.ones((len(some), 1))
        found |= zip(some, _blended(largest, weights, _taken(t, some), _taken(df, some), alpha), strict=True)
    return [found[at] for at in range(len(t))]


def of_roots(
    roots: Sequence[Floats], t: Sequence[Floats], df: Sequence[Floats], alpha: float, *, two_sided: bool
) -> list[TailAndCritical]:
    """By the multivariate t, for families whose covariances are root @ root.T."""
    found: dict[int, TailAndCritical] = {}
    for some in _alike(map(len, t)):
        if (
            len(some) > 1
            and len(t[some[0]]) <= _MOST_ROWS
            and (plan := _interpolation([roots[i] for i in some]))
        ):
            largest = [MaxT.of(roots[some[at]], two_sided=two_sided) for at in plan[0]]
            found |= zip(
                some, _blended(largest, plan[1], _taken(t, some), _taken(df, some), alpha), strict=True
            )
            continue
        for at in some:
            family = MaxT.of(roots[at], two_sided=two_sided)
            found[at] = family.tail(t[at], df[at]), family.critical(alpha, df[at])
    return [found[at] for at in range(len(t))]


def _alike(keys: Iterable[Hashable]) -> list[list[int]]:
    places = defaultdict(list)
    for at, key in enumerate(keys):
        places[key].append(at)
    return list(places.values())


def _taken(arrays: Sequence[Floats], some: list[int]) -> Floats:
    return np.array([arrays[at] for at in some])


def _interpolation(roots: Sequence[Floats]) -> tuple[list[int], Floats] | None:
    """The families to work in full, and each family's weights on them; None if that would save little.

    They are the pivots of the kernel's Cholesky factor, so each is the one that the others predict worst.
    """
    upper, angles = np.triu_indices(len(roots[0]), 1), []
    for root in roots:
        unit = root / np.abs(root).max(axis=1, keepdims=True)
        unit /= np.linalg.norm(unit, axis=1, keepdims=True)
        angles.append((unit @ unit.T)[upper])
    # The distribution has a kink in a correlation of ±1, and none in its angle.
    points = np.arccos(np.clip(angles, -1, 1)) / (_WIDTH * np.sqrt(len(upper[0])))
    if np.ptp(points, axis=0).max() < 1e-9:
        return [0], np.ones((len(roots), 1))
    chosen: list[int] = []
    factor, unexplained = np.zeros((len(roots), 0)), np.ones(len(roots))
    while unexplained.max() > _TOLERANCE**2:
        if len(chosen) >= min(_MOST_CHOSEN, len(roots) // 3):
            return None
        chosen.append(pivot := int(np.argmax(unexplained)))
        kernel = np.exp(-np.square(points - points[pivot]).sum(axis=1) / 2)
        factor = np.column_stack([factor, (kernel - factor @ factor[pivot]) / np.sqrt(unexplained[pivot])])
        unexplained -= factor[:, -1] ** 2
    weights = np.linalg.solve(factor[chosen].T, factor.T).T
    return chosen, weights + (1 - weights.sum(axis=1, keepdims=True)) / len(chosen)


def _blended(
    largest: Sequence[MaxT], weights: Floats, t: Floats, df: Floats, alpha: float
) -> list[TailAndCritical]:
    """`t` and `df` have a row a family. It blends the log of the adjusted over the single p-value."""
    single = t_two_sided(t, df) if largest[0].two_sided else t_tail(t, df)
    log_inflation, critical = np.zeros((2, *t.shape))
    for family, share in zip(largest, weights.T[:, :, None], strict=True):
        log_inflation += share * np.log(
            np.divide(family.tail(t, df), single, out=np.ones(t.shape), where=single > 0)
        )
        critical += share * family.critical(alpha, df)
    p_value = np.minimum(single * np.clip(np.exp(log_inflation), 1, t.shape[1]), 1)
    return list(zip(p_value, critical, strict=True))
