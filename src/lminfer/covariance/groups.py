"""Groups of rows as stacks of matrices, so that one NumPy call works on many groups."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.memory import slices
from lminfer.stacks import Uneven, alone_if

_MANY_ROWS, _LEAST_SHARE = 20_000, 1e-3

# A tall QR is quicker in blocks of this size, which stay in the cache, and on one of BLAS's threads.
_BLOCK_NUMBERS = 4096


def runs(keys: Ints) -> tuple[Ints, Ints]:
    """The start and the size of each run of equal columns."""
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    return starts, np.diff(starts, append=keys.shape[1])


def size_classes(sizes: Ints, width: int) -> Iterator[Ints]:
    """Runs of about one size, as many at a time as make a step with `width` numbers a row."""
    classes = np.ceil(2 * np.log2(np.maximum(sizes, 1))).astype(np.int8)
    for size_class in np.flatnonzero(np.bincount(classes)):
        members = np.flatnonzero(classes == size_class)
        yield from (members[some] for some in slices(len(members), int(sizes[members].max()) * width))


def run_rows(starts: Ints, sizes: Ints) -> Ints:
    """The row numbers of some runs, as runs × rows, padded with −1."""
    places = np.arange(sizes.max())
    return np.where(places < sizes[:, None], starts[:, None] + places, -1)


def stacks_of(starts: Ints, sizes: Ints, width: int) -> Iterator[Ints]:
    """`run_rows`, for each of the `size_classes`."""
    return (run_rows(starts[members], sizes[members]) for members in size_classes(sizes, width))


def padded(values: Floats, index: Ints) -> Floats:
    """The rows at `index`, and zeros where it is −1."""
    taken = values.take(index, axis=0)
    taken[index < 0] = 0.0
    return taken


def triangle(*parts: Floats) -> Floats:
    """No more rows than columns, with the same cross-products as all the parts' rows."""
    rows = np.concatenate(parts, axis=-2) if len(parts) > 1 else parts[0]
    *stack, height, width = rows.shape
    if height <= width:
        return rows
    block = _BLOCK_NUMBERS // max(width, 1)
    if width and height > block >= 4 * width:
        whole = height // block * block
        reduced = np.linalg.qr(rows[..., :whole, :].reshape(*stack, -1, block, width), mode="r")
        return triangle(np.reshape(reduced, (*stack, -1, width)), rows[..., whole:, :])
    return np.asarray(np.linalg.qr(rows, mode="r"))


def square_root(rows: Floats) -> Floats:
    """A square matrix A with A·Aᵀ = rowsᵀ·rows."""
    width = rows.shape[1]
    if width and len(rows) > _MANY_ROWS:  # cross-products are far quicker, and will do if well conditioned
        gram = reduce(np.add, (rows[some].T @ rows[some] for some in slices(len(rows), 32 * width)))
        if np.isfinite(gram).all():
            least, *_, most = np.linalg.eigvalsh(gram)[[0, -1]]
            if least > max(_LEAST_SHARE * most, 1e-250):
                return np.asarray(np.linalg.cholesky(gram), float)
    rows = reduce(triangle, (rows[some] for some in slices(len(rows), width)), rows[:0])
    root = np.zeros((width, width))
    root[:, : len(rows)] = rows.T
    return root


def symmetric_power(matrix: Floats, power: float) -> Floats:
    """Of positive semidefinite matrices, along the last two axes."""
    values, axes = np.linalg.eigh(matrix)
    with np.errstate(divide="ignore", invalid="ignore"):
        powered: Floats = (axes * np.maximum(values, 0.0)[..., None, :] ** power) @ axes.swapaxes(-1, -2)
    return powered


def stacked_roots(meats: Floats, least_share: float) -> Floats:
    """Roots of a stack of meats. A model whose variance in some direction is a lesser share of its largest
    needs more care, and so goes alone."""
    rank = meats.shape[-1]
    if not rank:
        raise Uneven
    with suppress(np.linalg.LinAlgError):
        roots = np.asarray(np.linalg.cholesky(meats), float)
        # By the inequality of the means, the share is at least det·(rank − 1)^(rank − 1) / trace^rank.
        pivots = np.einsum("mii->mi", roots) ** 2 * (max(rank - 1, 1) / np.einsum("mii->m", meats))[:, None]
        if (pivots.prod(axis=1) > least_share * rank).all():
            return roots
    variances, axes = np.linalg.eigh(np.nan_to_num(meats, posinf=0.0, neginf=0.0))
    alone_if(variances[:, 0] <= least_share * variances[:, -1])
    spread: Floats = axes * np.sqrt(variances)[:, None]
    return spread
