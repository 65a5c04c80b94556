"""Solving the Schur complement's equations: directly if they are few, and else by conjugate gradients."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from lminfer.arrays import Floats
from lminfer.numerics.by_level import new_table
from lminfer.numerics.matrices import irregular
from lminfer.numerics.schur import Schur, reciprocal

# Forming S takes a pass over the rows for every eight columns.
_ALWAYS_DIRECT, _MOST_DIRECT = 32, 1_000  # equations
_FEW_ENTRIES, _MOST_DIRECT_ENTRIES = 2_000_000, 200_000_000  # equations × rows
# Against a diagonal of ones, an eigenvalue of S below the first is rounding, and so is a curvature below the
# second.
_LEAST_EIGENVALUE, _LEAST_CURVATURE = 1e-10, 1e-14
# The effects' error before the last step, as a share of their length. That of the estimates is its square.
_TOLERANCE = 1e-7
MOST_ITERATIONS = 10_000
_PATIENCE = 30  # iterations, before a better preconditioner is worth its cost
_MOST_LINKS, _MOST_BAND, _MOST_BAND_WORK = 1e8, 1e8, 5e10
_RIDGE = 1e-11

Preconditioner: TypeAlias = Callable[[Floats], Floats]


class NotConverged(Exception):
    pass


def are_few(schur: Schur, *, rank_known: bool) -> bool:
    """Whether to solve directly, which is worth more work where only that gives the rank."""
    size = len(schur.diagonal)
    most = _FEW_ENTRIES if rank_known else _MOST_DIRECT_ENTRIES
    return size <= _ALWAYS_DIRECT or (size <= _MOST_DIRECT and size * schur.rows <= most)


def _columns(schur: Schur, start: int, scale: Floats) -> Floats:
    """Those of S from `start` on, each times its `scale`."""
    size = len(schur.diagonal)
    matrix = np.empty((size, size - start))
    for first in range(start, size, 16):
        count = min(16, size - first)
        units = new_table(size, count)
        np.fill_diagonal(units[first : first + count], scale[first - start :][:count])
        product = schur.apply(units, calls=(size - first) // 16 + 2)
        matrix[:, first - start :][:, :count] = product[:, :count]
    return matrix


class Direct:
    """The pseudo-inverse of S. `rank` is found from its eigenvalues, unless it is known."""

    def __init__(self, schur: Schur, rank: int | None) -> None:
        size, scale = len(schur.diagonal), np.sqrt(reciprocal(schur.diagonal))
        values, vectors = np.linalg.eigh(_columns(schur, 0, scale) * scale[:, None])
        self.rank = int(np.count_nonzero(values > _LEAST_EIGENVALUE)) if rank is None else rank
        if self.rank and values[size - self.rank] < _LEAST_CURVATURE:
            raise NotConverged
        null = vectors[:, : size - self.rank]
        self.null = null @ irregular(np.arange(null.shape[1])) * scale
        self.null /= np.abs(self.null).max() or 1.0
        self.root = vectors[:, size - self.rank :] * scale[:, None] / np.sqrt(values[size - self.rank :])

    def solve(self, right: Floats, noise: Floats) -> Floats:
        solution: Floats = self.root @ (self.root.T @ right)
        return solution


def _dots(a: Floats, b: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->j", a, b)
    return dots


def _banded(schur: Schur, size: int) -> Preconditioner | None:
    """The inverse of S's block for the first of the rest, an intercept of `size` levels, if that is cheap.

    The block is a graph's Laplacian. When the graph is poorly connected, which is when conjugate gradients
    are slow, the reverse Cuthill-McKee order usually gives it a narrow band.
    """
    from scipy import linalg, sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    largest, codes = schur.largest[0].codes, schur.rest[0].codes
    # A spell is a run of rows in one level of each. Only levels of the largest with several spells link.
    starts = np.flatnonzero(np.append(True, (largest[1:] != largest[:-1]) | (codes[1:] != codes[:-1])))
    weights = (
        np.diff(starts, append=len(codes))
        if schur.weights is None
        else np.add.reduceat(schur.weights, starts)
    )
    levels = largest[starts]
    shared = levels[1:] == levels[:-1]
    moves = np.flatnonzero(np.append(shared, False) | np.append(False, shared))
    levels = levels[moves]
    bounds = np.flatnonzero(np.diff(levels, prepend=-1, append=-1))
    if not len(bounds):
        return None
    entries = weights[moves] * np.sqrt(schur.inverse[levels])
    table = sparse.csr_array((entries, codes[starts[moves]], bounds), (len(bounds) - 1, size))
    if np.sum(np.diff(bounds).astype(float) ** 2) > _MOST_LINKS:
        table.sum_duplicates()
        if np.sum(np.diff(table.indptr).astype(float) ** 2) > _MOST_LINKS:
            return None
    links = table.T.tocsr() @ table
    order = reverse_cuthill_mckee(links, symmetric_mode=True)
    places, links = np.argsort(order), links.tocoo()
    rows, columns = places[links.row], places[links.col]
    rows, columns, values = (some[rows > columns] for some in (rows, columns, links.data))
    width = int((rows - columns).max(initial=0))
    if size * width > _MOST_BAND or size * width**2 > _MOST_BAND_WORK:
        return None
    band = np.zeros((width + 1, size), order="F")
    band[rows - columns, columns] = -values
    degrees = np.bincount(rows, values, size) + np.bincount(columns, values, size)
    band[0] = np.where(degrees > 0, degrees * (1 + _RIDGE), schur.diagonal[order])
    factor = linalg.cholesky_banded(band, True, True, False)
    return lambda right: linalg.cho_solve_banded((factor, True), right[order], True, False)[places]


def _bordered(schur: Schur, size: int, block: Preconditioner) -> Preconditioner:
    """From the inverse of S's first block to that of S. Of many more equations, only the diagonal counts."""
    inverse = reciprocal(schur.diagonal[size:])
    if len(inverse) > _ALWAYS_DIRECT:
        return lambda right: np.vstack([block(right[:size]), right[size:] * inverse[:, None]])
    if not len(inverse):
        return block
    scale = np.sqrt(inverse)
    border = _columns(schur, size, scale)
    solved = block(border[:size])
    values, vectors = np.linalg.eigh(border[size:] * scale[:, None] - border[:size].T @ solved)
    corner = vectors / np.where(values > _LEAST_EIGENVALUE, values, 1.0) @ vectors.T

    def precondition(right: Floats) -> Floats:
        rest = corner @ (right[size:] * scale[:, None] - solved.T @ right[:size])
        return np.vstack([block(right[:size]) - solved @ rest, rest * scale[:, None]])

    return precondition


class ConjugateGradients:
    """For all columns at once. `linked` counts the levels of the first of the rest, if an intercept."""

    def __init__(self, schur: Schur, linked: int) -> None:
        self.schur, self.linked = schur, linked
        self.inverse = reciprocal(schur.diagonal)[:, None]
        self.precondition: Preconditioner = partial(np.multiply, self.inverse)
        self.patience = _PATIENCE if linked else MOST_ITERATIONS
        sample = schur.rest[0].codes[:100_000]
        if linked and np.count_nonzero(sample[1:] != sample[:-1]) < len(sample) / 3:  # few rows are moves
            self.patience = 0

    def solve(self, right: Floats, noise: Floats) -> Floats:
        """`noise` is the squared length, in each column, of what rounding has left in the rows."""
        x, direction, residual = np.zeros_like(right), new_table(*right.shape), right.copy()
        active, previous = np.ones(right.shape[1], np.bool_), np.full(right.shape[1], np.inf)
        gains: list[Floats] = []
        for step in range(MOST_ITERATIONS):
            active &= _dots(residual, residual * self.inverse) > noise
            if not active.any():
                return x
            if step == self.patience:
                self.patience = MOST_ITERATIONS
                if block := _banded(self.schur, self.linked):
                    self.precondition = _bordered(self.schur, self.linked, block)
                    previous = np.full(len(previous), np.inf)
            preconditioned = self.precondition(residual)
            size = _dots(residual, preconditioned)
            direction *= np.divide(size, previous, out=np.zeros(len(size)), where=active)
            direction += preconditioned
            product = self.schur.apply(direction, calls=10 + step)
            curvature = _dots(direction, product)
            active &= curvature > _LEAST_CURVATURE * _dots(
                direction, direction * self.schur.diagonal[:, None]
            )
            length, previous = np.divide(size, curvature, out=np.zeros(len(size)), where=active), size
            x += direction * length
            residual -= product * length
            # What the steps gain in the sum of squares is the error that was left before them (Hestenes and
            # Stiefel). The slower the progress, the more steps are summed.
            gains.append(length * size)
            active &= np.sum(gains[-1 - step // 8 :], axis=0) > _TOLERANCE**2 * _dots(x, right)
        raise NotConverged
