"""Cross-products and their square roots, along the last two axes."""

from contextlib import suppress
from functools import lru_cache, reduce

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.memory import slices

# Past this many rows, cross-products are far quicker than QR. They will do if they are this well conditioned.
_MANY_ROWS, _LEAST_SHARE = 2000, 1e-3
# A tall QR is quicker in blocks of this size, which stay in the cache, and on one of BLAS's threads.
_BLOCK_NUMBERS = 4096
# Up to this size, BLAS's product of two matrices is quicker than that of one with itself.
_SMALL = 500


@lru_cache(maxsize=64)
def triangle_places(side: int) -> Ints:
    """Where each entry of a symmetric matrix is among its `np.tril_indices`."""
    larger, smaller = (pick.outer(np.arange(side), np.arange(side)) for pick in (np.maximum, np.minimum))
    places: Ints = larger * (larger + 1) // 2 + smaller
    return places


def times(left: Floats, right: Floats) -> Floats:
    """left·right for many small matrices. NumPy's own product is slow for a column times a row."""
    if left.shape[-1] > 1:
        return left @ np.ascontiguousarray(right)
    outer: Floats = np.einsum("...i,...j->...ij", left[..., 0], right[..., 0, :])
    return outer


def gram(rows: Floats) -> Floats:
    """rowsᵀ·rows."""
    return rows.mT @ (rows.copy() if rows.shape[-2] * rows.shape[-1] <= _SMALL else rows)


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


def surely_definite(matrix: Floats, share: float) -> bool:
    """A quick proof that every eigenvalue, of every matrix, is above a share of the largest."""
    traces = np.einsum("...ii->...", matrix)
    if matrix.size and 1e-250 < traces.min() <= traces.max() < np.inf:
        with suppress(np.linalg.LinAlgError):
            np.linalg.cholesky(matrix - share * traces[..., None, None] * np.eye(matrix.shape[-1]))
            return True
    return False


def is_conditioned(root: Floats, ratio: float) -> Bools:
    """Whether the least singular value is above a ratio to the largest."""
    if surely_definite(gram(root.mT), max(ratio**2, 1e-12)):
        return np.ones(root.shape[:-2], np.bool_)
    lengths = np.linalg.svd(np.nan_to_num(root, posinf=0.0, neginf=0.0), compute_uv=False)
    return np.asarray(lengths.min(axis=-1, initial=np.inf) > ratio * lengths.max(axis=-1, initial=0.0))


def root_of(matrix: Floats) -> Floats:
    """An A with A·Aᵀ = matrix, which is positive semidefinite but for rounding."""
    try:
        return np.asarray(np.linalg.cholesky(matrix), float)
    except np.linalg.LinAlgError:
        return symmetric_power(matrix, 0.5)


def gram_root(rows: Floats) -> Floats:
    """A square A with A·Aᵀ = rowsᵀ·rows, which keeps the digits of its shortest direction."""
    *models, height, width = rows.shape
    if rows.size > _MANY_ROWS * width and surely_definite(products := gram(rows), _LEAST_SHARE):
        return root_of(products)
    rows = reduce(triangle, (rows[..., some, :] for some in slices(height, width)), rows[..., :0, :])
    root = np.zeros((*models, width, width))
    root[..., : rows.shape[-2]] = rows.mT
    return root


def symmetric_power(matrix: Floats, power: float) -> Floats:
    """Of positive semidefinite matrices."""
    values, axes = np.linalg.eigh(matrix)
    with np.errstate(divide="ignore", invalid="ignore"):
        powered: Floats = (axes * np.maximum(values, 0.0)[..., None, :] ** power) @ axes.mT
    return powered
