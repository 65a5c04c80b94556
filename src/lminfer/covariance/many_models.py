"""The working model of a stack. Models of about one size are padded with clusters of zeros."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.groups import padded, run_rows, size_classes
from lminfer.covariance.leverage import Axes
from lminfer.covariance.satterthwaite import HEAVY_LEVERAGE, Block, ClusterSpread, Spread
from lminfer.covariance.working import SAVED_RANK, WorkingModel
from lminfer.fitting.estimates import Estimates
from lminfer.stacks import Uneven, alone_if, shared

# The rows of one model of a stack, and the numbers in the Q of them all.
_MOST_ROWS, _MOST_NUMBERS = 20_000, 4_000_000


class Clusters(NamedTuple):
    """Some clusters of a stack, in any order."""

    models: Ints  # that each belongs to
    axes: Axes
    blocks: list[Block]


def check_stack(fit: Estimates) -> None:
    """Split a stack that is too large to hold, or whose degrees of freedom fourth moments cannot give."""
    if not 0 < fit.rank <= SAVED_RANK:
        raise Uneven
    rows = np.broadcast_to(fit.n, fit.shape).astype(np.int64)
    alone_if(rows > _MOST_ROWS)
    shared((np.cumsum(rows) - rows) * fit.rank // _MOST_NUMBERS)


class _StackSpread(Spread):
    def __init__(self, classes: list[tuple[Ints, ClusterSpread]]) -> None:
        self.classes = classes

    def of_sets(self, q_coords: Floats) -> Floats:
        raise NotImplementedError

    def moments(self, basis: Floats) -> Floats:
        count, rank, _ = basis.shape
        moments = np.empty((count, rank**2, rank**2))
        for members, spread in self.classes:
            moments[members] = spread.moments(basis[members])
        return moments


def stack_model(fit: Estimates, found: Sequence[Clusters]) -> WorkingModel:
    """For independent errors. A model with a cluster of nearly full leverage goes alone."""
    (count,), rank = fit.shape, fit.rank
    heavy = [some.models[(some.axes.leverages > HEAVY_LEVERAGE).any(axis=1)] for some in found]
    alone_if(np.bincount(np.concatenate(heavy), minlength=count) > 0)
    sizes = np.array([np.bincount(some.models, minlength=count) for some in found])
    starts = np.cumsum(sizes, axis=1) - sizes
    orders = [np.append(np.argsort(some.models, kind="stable"), -1) for some in found]
    # `take` would copy the whole of an array that is not contiguous, each time.
    arrays = [
        list(map(np.ascontiguousarray, (b.vectors, b.own, b.shared))) for some in found for b in some.blocks
    ]
    squares, classes = np.zeros((count, rank, rank)), []
    for members in size_classes(sizes.sum(axis=0), 8 * rank**2):
        blocks = []
        for parts, order, start, size in zip(
            arrays, orders, starts[:, members], sizes[:, members], strict=True
        ):
            if (index := order[run_rows(start, size)]).size:
                vectors, own, between = (padded(part, index) for part in parts)
                blocks.append(Block(vectors, own, between))
                rows = blocks[-1].mean_rows()
                squares[members] += rows.mT @ rows
        classes.append((members, ClusterSpread(blocks, rank, 0)))
    # With no heavy cluster, these are well conditioned.
    return WorkingModel(np.asarray(np.linalg.cholesky(squares), float), _StackSpread(classes))
