"""The largest classical F over many responses of one design, in each of Freedman and Lane's shuffles.

Shuffling the design in place of the residuals gives the same fits, so a block of shuffles is one matrix
product. It is in single precision, and only finds the response; that one's F is then worked out in double.
"""

from functools import partial

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.memory import slices
from lminfer.numerics.matrices import row_norms
from lminfer.resampling.by_row import FreedmanLane
from lminfer.resampling.scheme import of_blocks
from lminfer.threads import one_blas_thread

# Products at a time, so that they stay in the cache.
_TILE = 1 << 19
_ABOVE_ONE = 1 + 1e-6  # no share is divided by 0


@one_blas_thread()
def largest_statistics(
    scheme: FreedmanLane, responses: Floats, directions: Floats, nulls: Floats, side: int | None
) -> Floats:
    """For each draw. `responses` has a weighted row each, and `nulls` is what D·Qᵀy would be under the null.

    The statistic is F or, given the `side` of a t test, t towards that side.
    """
    count, q_coords = len(directions), scheme.q_coords
    turn = np.linalg.qr(directions.T, mode="complete")[0]
    design = q_coords @ np.column_stack([directions.T, turn[:, count:]])
    effects = responses @ design
    effects[:, :count] = nulls
    residuals = effects @ design.T
    np.subtract(responses, residuals, out=residuals)
    lengths = row_norms(residuals)
    residuals /= np.where(lengths > 0, lengths, 1.0)[:, None]
    singles = np.ascontiguousarray(residuals.T, np.float32)
    work = partial(_largest, design, _changing(design, count), count, side, residuals, singles)
    explained, left = np.concatenate(list(of_blocks(work, scheme.draws)), axis=1)
    ratio: Floats = explained / np.sqrt(np.maximum(left, 1e-100) / scheme.fit.df_resid)
    return ratio**2 / count if side is None else ratio


def _changing(design: Floats, count: int) -> AnyArray:
    """The design's columns, a row each, less a constant on which the residuals have no part in any order."""
    tested, rest = design[:, :count], design[:, count:]
    along = rest.sum(axis=0) / np.sqrt(len(design))
    if along @ along > 1 - 1e-12:
        rest = rest @ np.linalg.qr(along[:, None], mode="complete")[0][:, 1:]
    return np.vstack([tested.T, rest.T], dtype=np.float32)


def _largest(
    design: Floats,
    columns: AnyArray,
    count: int,
    side: int | None,
    residuals: Floats,
    singles: AnyArray,
    block: Ints,
) -> Floats:
    """The length of the tested effects, and the residual sum of squares, of each draw's leading response."""
    found = []
    for some in slices(len(block), 2 * design.size):
        leading = residuals[_leaders(columns.take(block[some], axis=1), count, side, singles)]
        drawn = np.empty_like(leading)
        np.put_along_axis(drawn, block[some], leading, axis=1)
        effects = drawn @ design
        drawn -= effects @ design.T
        explained = effects[:, 0] * side if side else np.linalg.norm(effects[:, :count], axis=1)
        found.append([explained, np.vecdot(drawn, drawn)])
    return np.concatenate(found, axis=1)


def _leaders(shuffled: AnyArray, count: int, side: int | None, singles: AnyArray) -> Ints:
    """For columns × draws × rows: the response with the largest partial R², which rises with F."""
    columns, draws, rows = shuffled.shape
    step = max(_TILE // (columns * draws), 1)
    best, leaders = np.full(draws, -np.inf, np.float32), np.zeros(draws, np.intp)
    for start in range(0, singles.shape[1], step):
        effects = (shuffled.reshape(-1, rows) @ singles[:, start : start + step]).reshape(columns, draws, -1)
        shares = _shares(effects[:count], effects[count:], side)
        at = shares.argmax(axis=1)
        better = (top := shares[np.arange(draws), at]) > best
        best[better], leaders[better] = top[better], at[better] + start
    return leaders


def _shares(tested: AnyArray, rest: AnyArray, side: int | None) -> AnyArray:
    shares: AnyArray = (
        side * tested[0] * np.abs(tested[0]) if side else np.einsum("kdr,kdr->dr", tested, tested)
    )
    if len(rest):
        fitted = np.einsum("kdr,kdr->dr", rest, rest)
        shares /= np.subtract(_ABOVE_ONE, fitted, out=fitted)
    return shares
