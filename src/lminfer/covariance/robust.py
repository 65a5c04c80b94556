"""The adjusted jackknife with a row a cluster: HC3's meat, with CR3's scale and degrees of freedom."""

from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.absorbing import widened
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.corrected import Corrected
from lminfer.covariance.groups import square_root, symmetric_power
from lminfer.covariance.heteroskedastic import HC3, RowSums, joined_sums, row_refitting, weighted_squares
from lminfer.covariance.leverage import SLIGHT_LEVERAGE, Axes
from lminfer.covariance.many_models import Clusters, check_stack, stack_model
from lminfer.covariance.satterthwaite import ClusterSpread, stretched_blocks
from lminfer.covariance.working import WorkingModel
from lminfer.fitting.covariance import Refitting, RowMultiplier
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.fitting.span import Span
from lminfer.numerics.doubles import Doubles, add
from lminfer.text.catalogue import covariance as words

# Up to this many rows, and numbers in them, every row is held for the degrees of freedom.
MANY_ROWS, _MOST_NUMBERS = 20_000, 20_000_000
_NEARLY_FULL = 0.9


class _Pass(NamedTuple):
    sums: RowSums
    slight: Doubles  # Σ h/(1 − h)·q·qᵀ over the rows that are not held, in the columns of the basis
    bound: Doubles  # with absorbed effects, what bounds the part of tr S² that the held rows do not give
    q_coords: list[Floats]  # of the rows that are held
    leverages: list[Floats]
    models: list[Ints]  # in a stack


def _least_held(fit: Estimates) -> float:
    """The leverage below which a row is not held. Leverages sum to the rank, so few rows are above it."""
    if fit.stacked or (fit.n <= MANY_ROWS and fit.n * fit.rank <= _MOST_NUMBERS):
        return 0.0
    return min(max(SLIGHT_LEVERAGE, fit.rank**2 / _MOST_NUMBERS), 0.2)


def _of_batch(least: float, rows: FittedRows) -> _Pass:
    absorbed, own = rows.fit.effects.absorbed, rows.leverage
    if absorbed:
        own = np.maximum(rows.leverage - rows.absorbed_leverage, 0.0)
    holding = (own >= least) | (rows.leverage >= _NEARLY_FULL)
    held = np.flatnonzero(holding)
    if rows.count is not None:
        held = np.repeat(held, rows.count[held].astype(np.intp))
    check_size(3 * len(held) * rows.fit.rank)
    q_coords = rows.q_coords_at(rows.places_of(held)) if len(held) else np.empty((0, rows.fit.rank))
    if rows.weight is not None:
        q_coords *= np.sqrt(rows.weight[held, None])
    sums, leverages = HC3.row_sums(rows), rows.leverage[held]
    slight = bound = np.zeros_like(sums.gram)
    if absorbed:  # a held row lacks only its ties to the other rows of its level
        cubes = HC3.multiplier(rows.leverage, 0, 0) ** 1.5
        bound = weighted_squares(rows, own * cubes * np.where(holding, rows.absorbed_leverage, 1.0))
    if least:
        rows.leverage[held] = 0.0
        odds = np.divide(rows.leverage, np.subtract(1, rows.leverage, out=rows.residual), out=rows.residual)
        slight = weighted_squares(rows, odds)
    return _Pass(
        sums, slight, bound, [q_coords], [leverages], [rows.models[held]] if rows.fit.stacked else []
    )


def _joined(parts: list[_Pass]) -> _Pass:
    return _Pass(
        joined_sums([part.sums for part in parts]),
        np.asarray(reduce(add, [part.slight for part in parts])),
        np.asarray(reduce(add, [part.bound for part in parts])),
        [some for part in parts for some in part.q_coords],
        [some for part in parts for some in part.leverages],
        [some for part in parts for some in part.models],
    )


class Robust(Corrected):
    name = "robust"
    default = vectorised = True

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        if fit.stacked:
            check_stack(fit)
        wide, inflation, _ = widened(fit, None, every=True)
        return cls._of_rows(wide).narrowed(fit.rank, inflation)

    @classmethod
    def _of_rows(cls, fit: Estimates) -> Self:
        least, rank = _least_held(fit), fit.rank
        found = reduce_rows(fit, partial(_of_batch, least), _joined, leverage=True)
        meat, q_coords = HC3.meat_from(fit, found.sums), np.concatenate(found.q_coords)
        axes = Axes(q_coords[:, None], np.concatenate(found.leverages)[:, None])
        blocks = stretched_blocks(axes, 1.0) if q_coords.size else []
        if fit.stacked:
            return cls(meat, [stack_model(fit, [Clusters(np.concatenate(found.models), axes, blocks)])])
        mean, slight = [np.empty((0, rank)), *(block.mean_rows() for block in blocks)], None
        if least:
            odds = fit.solution.to_q_coords(found.slight)
            mean.append(symmetric_power(np.eye(rank) - q_coords.T @ q_coords + odds, 0.5))
            # A row adds at most (q·w)⁴/(1 − h)³ to tr S², and (q·w)² ≤ h.
            slight = odds / (1 - least) ** 2
        if fit.effects.absorbed:
            slight = fit.solution.to_q_coords(found.bound)
        spread = ClusterSpread(blocks, rank, rank - len(meat.lone))
        return cls(meat, [WorkingModel(square_root(np.concatenate(mean)), spread, slight=slight)])

    def description(self, fit: Estimates) -> str:
        return words.row_jackknife()

    def row_multiplier(self) -> RowMultiplier:
        return HC3.multiplier

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        return row_refitting(self, HC3, fit, span)
