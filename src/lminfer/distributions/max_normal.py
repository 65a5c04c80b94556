"""The largest of a family of correlated standard normal values.

A family is described by its inflation at x: the chance that any row passes x, over the chance that one
given row does. It lies between 1 and the number of rows and varies gently, so a table of its log keeps
the relative accuracy of the smallest p-values.
"""

from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.lattice import lead_chance, passing_chances
from lminfer.distributions.log_f import special
from lminfer.distributions.numerical import Function, Interpolant, gauss_rule, in_blocks
from lminfer.threads import one_blas_thread

# The tables' last piece must end before normal tails underflow.
_LAST_X = 34.0
_HEADROOM = 300.0  # added to a log density, so that it does not underflow
_SAME = 1e-9
_MOST_LOADINGS, _CLUSTER_WIDTH = 40, 0.04


def canonical_root(root: Floats) -> Floats:
    """Unit rows with the same correlations, in as few columns as their rank.

    The result depends on the correlations alone, so a sampled answer does not move with the coding.
    """
    unit = root / np.linalg.norm(root, axis=1, keepdims=True)
    axes = np.empty((min(unit.shape), unit.shape[1]))
    unexplained, rank = np.ones(len(unit)), 0
    while rank < len(axes) and unexplained.max() > 1e-12:
        # The first good pivot, not the best: ties are common, and rounding would break them.
        axis = unit[np.argmax(unexplained > 0.371 * unexplained.max())]
        for _ in range(2):
            axis = axis - axes[:rank] @ axis @ axes[:rank]
        axes[rank] = axis / np.linalg.norm(axis)
        unexplained -= np.square(unit @ axes[rank])
        rank += 1
    rows: Floats = unit @ axes[:rank].T
    return rows


def count_balanced_means(rows: Floats) -> int:
    """How many independent, equally precise means a canonical root lists all pairs of, in order; or 0."""
    means: int = rows.shape[1] + 1
    if means < 3 or len(rows) != means * (means - 1) // 2:
        return 0
    identity = np.eye(means)
    for first, second in (np.triu_indices(means, 1), np.tril_indices(means, -1)):
        if np.abs(rows - canonical_root(identity[first] - identity[second])).max() < _SAME:
            return means
    return 0


def log_inflation(rows: Floats, *, two_sided: bool) -> Function | None:
    """For a canonical root; None when it amounts to one row."""
    if rows.shape[1] <= 1:
        if two_sided or (rows > 0).all():
            return None
        return lambda x: -np.maximum(special().log_ndtr(-x), -np.log(2))  # max(z, −z) is |z|
    loadings = _common_factor(rows)
    if loadings is None:
        return _by_sampling(rows, two_sided)
    return by_common_factor(loadings, two_sided)


def log_inflation_of_pairs(means: int) -> Function:
    """For all differences of independent means, by integrating over the largest mean."""
    step = 0.35 / np.sqrt(2 * np.log(means))
    top = np.arange(-8, 22, step)
    below = special().ndtr(top)
    weights = step * means * _density(top) * np.exp((means - 1) * special().log_ndtr(top))

    def inflation(x: Floats) -> Floats:
        far_below = np.minimum(special().ndtr(top - np.sqrt(2) * x[:, None]) / below, 1 - 1e-16)
        ratio: Floats = -np.expm1((means - 1) * np.log1p(-far_below)) @ weights / (2 * special().ndtr(-x))
        return ratio

    return _tabulate(partial(in_blocks, inflation, size=64), two_sided=True, last=15)


def _common_factor(rows: Floats) -> Floats | None:
    """Loadings whose products are the correlations, as for comparisons with a control, if there are any."""
    if len(rows) > rows.shape[1]:
        return None
    correlation = rows @ rows.T
    np.fill_diagonal(correlation, 0)
    i, j = np.unravel_index(np.argmax(np.abs(correlation)), correlation.shape)
    if abs(correlation[i, j]) < _SAME:
        return np.zeros(len(rows))
    k = np.argmax(np.abs(correlation[i] * correlation[j]))
    shared = abs(correlation[i, k] * correlation[j, k]) > _SAME**2
    first = np.sqrt(abs(correlation[i, j] * (correlation[i, k] / correlation[j, k] if shared else 1)))
    loadings: Floats = correlation[i] / first
    loadings[i] = first
    misfit = np.outer(loadings, loadings) - np.diag(loadings**2) - correlation
    # A loading near 1 would need too fine a grid.
    return loadings if np.abs(misfit).max() < _SAME and np.abs(loadings).max() < 0.998 else None


def by_common_factor(loadings: Floats, two_sided: bool) -> Function:
    """Given the factor, the rows are independent."""
    distinct, counts = _pooled(loadings)
    residual_sds = np.sqrt(1 - distinct**2)
    closest = np.prod(np.sort(np.abs(loadings))[-2:])
    # From here on, two rows pass together too rarely to matter.
    last = min(np.sqrt(2 * (25 + np.log(len(loadings))) * (1 + closest) / (1 - closest)), _LAST_X)
    step = 0.6 * residual_sds.min() / np.sqrt(1 + 2 * np.log(len(loadings)))
    half = np.arange(step / 2, last * np.abs(loadings).max() + 8, step)
    factor = half if two_sided else np.concatenate([-half, half])

    def inflation(x: Floats) -> Floats:
        log_none = np.zeros((len(x), len(factor)))
        for loading, residual_sd, count in zip(distinct, residual_sds, counts, strict=True):
            passes = special().ndtr((loading * factor - x[:, None]) / residual_sd)
            if two_sided:
                passes += special().ndtr((-loading * factor - x[:, None]) / residual_sd)
            log_none += count * np.log1p(-np.minimum(passes, 1 - 1e-16))
        ratio: Floats = -np.expm1(log_none) @ _density(factor) * step / special().ndtr(-x)
        return ratio

    blockwise = partial(in_blocks, inflation, size=64)
    return _tabulate(blockwise, two_sided=two_sided, last=last, scale=2 * residual_sds.min())


def _pooled(loadings: Floats) -> tuple[Floats, Floats]:
    """Loadings and their counts. Of many, each cluster becomes two with its mean, variance and skewness."""
    distinct, counts = np.unique(loadings.round(12), return_counts=True)
    if len(distinct) <= _MOST_LOADINGS:
        return distinct, counts.astype(float)
    cluster = np.unique(np.floor(np.arctanh(loadings) / _CLUSTER_WIDTH), return_inverse=True)[1]
    sizes = np.bincount(cluster)
    mean = np.bincount(cluster, loadings) / sizes
    variance, third = (np.bincount(cluster, (loadings - mean[cluster]) ** power) / sizes for power in (2, 3))
    shift = third / (2 * variance + 1e-30)
    reach = np.sqrt(shift**2 + variance + 1e-30)
    upper = (1 - shift / reach) / 2
    return np.append(mean + shift + reach, mean + shift - reach), np.append(
        sizes * upper, sizes * (1 - upper)
    )


@one_blas_thread()
def _by_sampling(rows: Floats, two_sided: bool) -> Function:
    """By the leading row, unless rows are so crowded that a given one seldom leads.

    The largest value in each direction is then the better guide, as far out as enough directions count.
    """
    by_leader = _by_leading_row(rows, two_sided)
    x = np.linspace(0, 6, 61)
    one_row = (1 + two_sided) * special().ndtr(-x)
    inflation = np.exp(by_leader(x))
    leading_share = inflation / len(rows)
    if rows.shape[1] == 2 or leading_share[np.argmax(inflation * one_row < 0.05)] > 0.15:
        return by_leader
    chances, shares = passing_chances(rows, two_sided=two_sided)
    useful_share = (chances(x) @ shares) ** 2 / (chances(x) ** 2 @ shares)
    handover = x[useful_share >= 2 * leading_share].max(initial=x[1], keepdims=True)
    by_direction = _tabulate(
        lambda x: chances(x) @ shares / ((1 + two_sided) * special().ndtr(-x)),
        two_sided=two_sided,
        last=handover[0],
        scale=0.2,
    )
    offset = by_leader(handover)
    return lambda x: by_direction(x) + by_leader(np.maximum(x, handover)) - offset


def _by_leading_row(rows: Floats, two_sided: bool) -> Function:
    """The largest value has density φ(x) times the sum over rows of the chance that a row at x leads."""
    scale = 0.02  # nearly parallel rows put detail close to zero
    leads = lead_chance(rows, two_sided=two_sided)
    first, last = 0 if two_sided else np.arcsinh(-9 / scale), np.arcsinh((_LAST_X + 8) / scale)
    table = Interpolant(lambda y: leads(scale * np.sinh(y)), first, last, width=0.25)

    def inflation(x: Floats) -> Floats:
        """The density's integrals between neighbouring points, summed from the far end."""
        points, places = np.unique(x, return_inverse=True)
        value, weights = gauss_rule(np.append(points, points[-1] + np.arange(1, 9) / 4))
        weights *= np.exp(_HEADROOM - value**2 / 2) * table(np.arcsinh(value / scale))
        beyond = np.cumsum(weights.reshape(len(points) + 7, -1).sum(axis=1)[::-1])[::-1][places]
        ratio: Floats = beyond / np.exp(_HEADROOM + special().log_ndtr(-x)) / np.sqrt(2 * np.pi)
        return ratio

    return _tabulate(inflation, two_sided=two_sided, last=_LAST_X, scale=scale)


def _tabulate(inflation: Function, *, two_sided: bool, last: float, scale: float = 1) -> Function:
    """The log of an inflation, with detail down to `scale` near zero, taken as constant beyond `last`."""
    low, high = 0 if two_sided else np.arcsinh(-9 / scale), np.arcsinh(last / scale)
    table = Interpolant(lambda y: np.log(inflation(scale * np.sinh(y))), low, high, width=1 / 12)
    return lambda x: table(np.arcsinh(x / scale))


def _density(x: Floats) -> Floats:
    density: Floats = np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    return density
