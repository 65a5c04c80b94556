"""Serial correlation in the order of the rows, from sums over neighbours with and without the best curve."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats
from lminfer.covariance.units import Clustering
from lminfer.data.opening import Data
from lminfer.diagnostics.checks.assumptions import ALPHA, SUSPECT, Diagnosis, unproven, verdict_of
from lminfer.diagnostics.checks.bends import (
    FITTED,
    FittedBend,
    bent,
    cells_of,
    forms_along,
    root_weights,
    scaled_fitted,
    values_of,
)
from lminfer.diagnostics.influence import response
from lminfer.distributions.t_and_f import t_two_sided
from lminfer.fitting.covariance import CLUSTERED
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.numerics.doubles import Doubles
from lminfer.text.catalogue import checks

_MOST_PROBES = 16
# The series: the residual, that with the curve, the curve's own column, and then the probes.
ADDED, PROBES = 2, 3


class Neighbours(NamedTuple):
    ends: Floats  # the series at the first and last rows, to join batches by; no columns if there are no rows
    lagged: Floats  # Σ neighbours' products in each series
    moves: Floats  # rises and falls of each variable: between all neighbours, then within cells
    curve_variance: float
    clustered: float  # neighbours in one cluster


def neighbours_of(fit: Estimates, curve: FittedBend | None, data: Data) -> Neighbours:
    """The probes' lagged products add up to the trace of the hat matrix's first off-diagonal."""
    probes = np.eye(fit.rank)
    if fit.rank > _MOST_PROBES:  # an estimate, whose error is far below the correlation's own
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_MOST_PROBES, fit.rank))
        probes = signs / np.sqrt(_MOST_PROBES)
    forms = forms_along(fit, np.vstack([curve.projection if curve else np.zeros(fit.rank), probes]))
    sections = [PROBES + len(probes), PROBES + len(probes) + fit.schema.modelled]
    join: Callable[[list[Neighbours]], Neighbours] = partial(_joined, sections)
    return reduce_rows(fit, partial(_of_batch, curve, forms), join, data=data, leverage=True)


def _of_batch(curve: FittedBend | None, forms: Doubles, rows: FittedRows) -> Neighbours:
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
        ways = [Clustering(way).units(rows).codes for way in fit.dependence.clusters]
        clustered = int(np.count_nonzero(np.any([codes[1:] == codes[:-1] for codes in ways], axis=0)))
    lagged, moves = _neighbours(series, arrays, cells)
    if fit.effects.absorbed:
        lagged[-1] += rows.worked.neighbours_leverage(rows)
    return Neighbours(ends, lagged, moves, variance, clustered)


def _neighbours(
    series: Sequence[Floats], arrays: Sequence[AnyArray], cells: AnyArray
) -> tuple[Floats, Floats]:
    same = (cells[:, 1:] == cells[:, :-1]).all(axis=0)
    moves = np.zeros((2, 2, len(arrays)))
    for at, values in enumerate(arrays):
        for way, moved in enumerate((values[1:] > values[:-1], values[1:] < values[:-1])):
            moves[:, way, at] = np.count_nonzero(moved), np.count_nonzero(moved & same)
    return np.array([np.einsum("i,i", values[1:], values[:-1]) for values in series]), moves


def _joined(sections: list[int], parts: Sequence[Neighbours]) -> Neighbours:
    filled = [part for part in parts if part.ends.size]
    whole = filled[0] if filled else parts[0]
    for part in filled[1:]:
        series, arrays, cells = np.split(np.column_stack([whole.ends[:, 1], part.ends[:, 0]]), sections)
        lagged, moves = _neighbours(list(series), list(arrays), cells)
        whole = Neighbours(
            np.column_stack([whole.ends[:, 0], part.ends[:, 1]]),
            whole.lagged + part.lagged + lagged,
            whole.moves + part.moves + moves,
            whole.curve_variance + part.curve_variance,
            whole.clustered + part.clustered,
        )
    return whole


def serial_correlation(fit: Estimates, neighbours: Neighbours, curve: FittedBend | None) -> Diagnosis:
    """The lag-one correlation, less what fitting alone gives. `curve` is a bend to take out first."""
    if fit.solved.sufficient.rows != fit.n:
        return Diagnosis(detail=checks.frequencies_have_no_order())
    if _sorted_by_response(fit, neighbours):
        return Diagnosis(detail=checks.sorted_by_response())
    plain, curved, added, *probes = neighbours.lagged.tolist()
    df = fit.df_resid - bool(curve)
    found = curved / curve.sse(fit.df_resid) if curve else plain / df
    correlation = min(max(found + (sum(probes) + added * bool(curve)) / df, -1.0), 1.0)
    z = correlation * math.sqrt(df + 2)
    p_value = float(t_two_sided(z, math.inf))
    verdict = verdict_of(p_value < ALPHA, abs(correlation) >= 0.15)
    finding = Diagnosis(z, p_value, correlation, verdict, checks.neighbours_correlate(correlation))
    if neighbours.clustered > fit.n / 2:
        return finding.allowed_for(
            checks.correlation_allowed_for(finding.detail), "none, if it stays within clusters"
        )
    return unproven(finding, abs(correlation) >= 0.5 and p_value < SUSPECT)


def _one_way(moves: Floats) -> Bools:
    """For each variable, whether it nearly always moves the same way, and more often than by chance."""
    steps = moves.sum(axis=0)
    one_way: Bools = (moves.min(axis=0) <= 0.05 * steps) & (steps >= 7)
    return one_way


def _sorted_by_response(fit: Estimates, neighbours: Neighbours) -> bool:
    """A response that rises along with a predictor, as two trends do, is taken to be in order of time."""
    y = fit.schema.response
    for at, moves in enumerate(neighbours.moves):
        against, steps = moves.min(axis=0), moves.sum(axis=0)
        if _one_way(moves)[y] or (at == 0 and not against[y]):
            leading = (against <= steps / 4) & (steps >= steps[y] / 2) & (steps > 1)
            return not np.delete(leading, y).any()
    return False


def follows_a_predictor(fit: Estimates, neighbours: Neighbours) -> bool:
    return any(np.delete(_one_way(moves), fit.schema.response).any() for moves in neighbours.moves)
