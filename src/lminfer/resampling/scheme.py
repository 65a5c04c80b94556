"""What every way of resampling supplies.

Responses are weighted, divided by √SSE, and given by their coordinates against [Q, e]. If quantities with
orthonormal Q coordinates D are estimated at distances δ from their nulls, the residuals of the model under
the null are e + Q·Dᵀδ. A draw's estimates and scores are linear in those, and so in δ. Hence the same draws
give the test of every null, and an interval needs no more of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.memory import slices
from lminfer.progress import progress
from lminfer.resampling.draws import Draws
from lminfer.threads import map_in_order, one_blas_thread

Result = TypeVar("Result")


class Hypothesis(NamedTuple):
    directions: Floats  # q × rank
    scaled: Floats  # the same, with the covariance's correction for a joint test
    responses: Floats  # any number × (rank + 1)

    def widened(self, rank: int) -> "Hypothesis":
        """For a model whose last Q coordinates are these."""
        zeros = (0, 0), (rank - self.directions.shape[1], 0)
        return Hypothesis(*(np.pad(matrix, zeros) for matrix in self))


class DrawnFits(NamedTuple):
    """For each draw. The other axes run over the responses, and within each over the directions."""

    estimates: Floats
    covariances: Floats  # up to a factor that is the same in every draw


Refit: TypeAlias = Callable[[AnyArray], DrawnFits]


class Prepared(NamedTuple):
    draws: Draws
    refit: Refit  # takes some of the draws
    width: int  # about how many numbers it holds for each
    note: str  # names the method and its runs


class Untestable(Exception):
    """A scheme cannot test some quantities. The argument says why."""


class Scheme(ABC):
    @abstractmethod
    def prepare(self, hypothesis: Hypothesis) -> Prepared: ...


def covariances_of(scores: Floats) -> Floats:
    """The covariances, from scores as draws × estimates × units."""
    if scores.shape[1] > 2:
        products: Floats = scores @ scores.mT
    else:
        products = np.vecdot(scores[:, :, None], scores[:, None])
    return products


def of_blocks(work: Callable[[AnyArray], Result], draws: Draws) -> Iterator[Result]:
    """Work on the blocks of draws, side by side and in order."""
    with progress("Resampling") as update, one_blas_thread():
        for done, result in enumerate(map_in_order(lambda span: work(draws.block(span)), draws.spans), 1):
            update(done / len(draws.spans))
            yield result


def in_each_draw(together: Sequence[Prepared], summary: Callable[[DrawnFits], Floats]) -> Floats:
    """Questions × draws × what `summary` keeps, for questions that have the same draws."""

    def of_block(block: AnyArray) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.array(
                [
                    np.concatenate(
                        [summary(one.refit(block[some])) for some in slices(len(block), one.width)]
                    )
                    for one in together
                ]
            )

    return np.concatenate(list(of_blocks(of_block, together[0].draws)), axis=1)
