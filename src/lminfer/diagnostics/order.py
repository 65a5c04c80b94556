"""The second pass of `check`: sums over neighbouring rows, with and without the best curve."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.covariance.units import Grouping
from lminfer.data.opening import Data
from lminfer.diagnostics.columns import (
    FITTED,
    Bend,
    bent,
    cells_of,
    forms_along,
    root_weights,
    scaled_fitted,
    values_of,
)
from lminfer.diagnostics.influence import response
from lminfer.fitting.covariance import CLUSTERED
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.numerics.doubles import Doubles

_MOST_PROBES = 16


class FittedBend(NamedTuple):
    """A bend added to the model."""

    bend: Bend
    projection: Floats  # of its column, on the directions in Q coordinates
    norm: float  # of what the projection leaves
    slope: float  # the coefficient of that remainder, at unit length, in units of s


class Order(NamedTuple):
    ends: Floats  # the series at the first and last rows, to join batches by; no columns if there are no rows
    lagged: Floats  # Σ neighbours' products: the residual, that with the curve, the curve, and the probes
    moves: Floats  # rises and falls of each variable: between all neighbours, then within cells
    curve_variance: float
    clustered: float  # neighbours in one cluster


def order_of(fit: Estimates, curve: FittedBend | None, data: Data) -> Order:
    """The probes' lagged products add up to the trace of the hat matrix's first off-diagonal."""
    probes = np.eye(fit.rank)
    if fit.rank > _MOST_PROBES:  # an estimate, whose error is far below the correlation's own
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_MOST_PROBES, fit.rank))
        probes = signs / np.sqrt(_MOST_PROBES)
    forms = forms_along(fit, np.vstack([curve.projection if curve else np.zeros(fit.rank), probes]))
    sections = [3 + len(probes), 3 + len(probes) + fit.schema.modelled]
    join: Callable[[list[Order]], Order] = partial(_joined, sections)
    return reduce_rows(fit, partial(_order, curve, forms), join, data=data, leverage=True)


def _order(curve: FittedBend | None, forms: Doubles, rows: FittedRows) -> Order:
    fit, roots = rows.fit, root_weights(rows)
    along = rows.evaluate(forms)[0]
    along *= roots
    plain = rows.residual / fit.sigma * (1.0 if rows.weight is None else np.sqrt(rows.weight))
    added, curved, variance = np.zeros(rows.size), plain, 0.0
    arrays = [values_of(rows, variable) for variable in range(fit.schema.modelled)]
    if curve:
        variables = [*arrays, scaled_fitted(rows)] if curve.bend.variable == FITTED else arrays
        added = (bent(fit, curve.bend, variables) * roots - along[0]) / curve.norm
        curved = plain - curve.slope * added
        terms = np.square(added * curved) / np.maximum(1 - rows.leverage - added**2, 1e-6)
        variance = float(terms.sum() if rows.count is None else terms @ rows.count)
    arrays[fit.schema.response] = response(rows) + rows.offset
    series, cells = [plain, curved, added, *along[1:]], cells_of(rows)
    ends = np.array([values[[0, -1] if rows.size else []] for values in (*series, *arrays, *cells)], float)
    clustered = 0
    if CLUSTERED in fit.covariance.robust_to and rows.size:
        ways = [Grouping(way).units(rows).codes for way in fit.dependence.clusters]
        clustered = int(np.count_nonzero(np.any([codes[1:] == codes[:-1] for codes in ways], axis=0)))
    lagged, moves = _neighbours(series, arrays, cells)
    if fit.effects.absorbed:
        lagged[-1] += rows.worked.neighbours_leverage(rows)
    return Order(ends, lagged, moves, variance, clustered)


def _neighbours(
    series: Sequence[Floats], arrays: Sequence[AnyArray], cells: AnyArray
) -> tuple[Floats, Floats]:
    same = (cells[:, 1:] == cells[:, :-1]).all(axis=0)
    moves = np.zeros((2, 2, len(arrays)))
    for at, values in enumerate(arrays):
        for way, moved in enumerate((values[1:] > values[:-1], values[1:] < values[:-1])):
            moves[:, way, at] = np.count_nonzero(moved), np.count_nonzero(moved & same)
    return np.array([np.einsum("i,i", values[1:], values[:-1]) for values in series]), moves


def _joined(sections: list[int], parts: Sequence[Order]) -> Order:
    filled = [part for part in parts if part.ends.size]
    whole = filled[0] if filled else parts[0]
    for part in filled[1:]:
        series, arrays, cells = np.split(np.column_stack([whole.ends[:, 1], part.ends[:, 0]]), sections)
        lagged, moves = _neighbours(list(series), list(arrays), cells)
        whole = Order(
            np.column_stack([whole.ends[:, 0], part.ends[:, 1]]),
            whole.lagged + part.lagged + lagged,
            whole.moves + part.moves + moves,
            whole.curve_variance + part.curve_variance,
            whole.clustered + part.clustered,
        )
    return whole
