"""The adjusted jackknife with a row a cluster: HC3's meat, with CR3's scale and degrees of freedom."""

from functools import partial, reduce
from typing import NamedTuple, Self

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.absorbing import widened
from lminfer.covariance.cluster_blocks import Factors
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.cluster_variance import ClusterVariance
from lminfer.covariance.corrected import Corrected
from lminfer.covariance.heteroskedastic import HC3, RowSums, joined_sums, row_refitting, weighted_squares
from lminfer.covariance.leverage import SLIGHT_LEVERAGE, Axes
from lminfer.covariance.roots import gram
from lminfer.covariance.runs import by_model, rows_or_zeros, split_by_size
from lminfer.covariance.working import WorkingModel, moments_pay
from lminfer.fitting.covariance import Refitting, RowMultiplier
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.fitting.span import Span
from lminfer.numerics.doubles import Doubles, add
from lminfer.stacks import shared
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
    if shared((fit.n <= MANY_ROWS) & (fit.n * fit.rank <= _MOST_NUMBERS)):
        return 0.0
    return min(max(SLIGHT_LEVERAGE, fit.rank**2 / _MOST_NUMBERS), 0.2)


def _of_batch(least: float, rows: FittedRows) -> _Pass:
    absorbed, within = rows.fit.effects.absorbed, rows.leverage
    if absorbed:
        within = np.maximum(rows.leverage - rows.absorbed_leverage, 0.0)
    holding = (within >= least) | (rows.leverage >= _NEARLY_FULL)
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
        bound = weighted_squares(rows, within * cubes * np.where(holding, rows.absorbed_leverage, 1.0))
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
    default = True

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        wide, inflation, _ = widened(fit, None, every=True)
        return cls._of_rows(wide).narrowed(fit.rank, inflation)

    @classmethod
    def _of_rows(cls, fit: Estimates) -> Self:
        least, rank = _least_held(fit), fit.rank
        split_by_size(fit, np.minimum(fit.n, rank / least) if least else fit.n, rank)
        found = reduce_rows(fit, partial(_of_batch, least), _joined, leverage=True)
        meat, variance = HC3.meat_from(fit, found.sums), ClusterVariance(rank)
        q_coords, leverages = np.concatenate(found.q_coords), np.concatenate(found.leverages)
        if fit.stacked:
            index = by_model(fit, np.concatenate(found.models), padding=True)
            q_coords, leverages = rows_or_zeros(q_coords, index), rows_or_zeros(leverages, index)
        axes = Axes(q_coords[..., None, :], leverages[..., None])
        variance.add(Factors.of(axes, 1.0), axes)
        rest, slight = np.zeros((*fit.shape, rank, rank)), None
        if least:
            odds = fit.solution.to_q_coords(found.slight)
            rest = np.eye(rank) - gram(q_coords) + odds
            # A row adds at most (q·w)⁴/(1 − h)³ to tr S², and (q·w)² ≤ h.
            slight = odds / (1 - least) ** 2
        if fit.effects.absorbed:
            slight = fit.solution.to_q_coords(found.bound)
        model = WorkingModel(variance.mean(rest), variance, slight=slight)
        return cls(meat, [model.compact() if fit.stacked and moments_pay(fit) else model])

    def description(self, fit: Estimates) -> str:
        return words.row_jackknife()

    def row_multiplier(self) -> RowMultiplier:
        return HC3.multiplier

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        return row_refitting(self, HC3, fit, span)
