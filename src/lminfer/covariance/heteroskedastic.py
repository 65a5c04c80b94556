"""The meat of HC0 to HC3: Σ multiplier·r²·q·qᵀ over the rows."""

from functools import partial, reduce

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.adjustments import FULL_LEVERAGE, hc_multiplier
from lminfer.covariance.cluster_scores import Retained, cluster_scores, unit_residuals
from lminfer.covariance.coordinates import Coordinates, q_coords_at
from lminfer.covariance.groups import square_root, triangle
from lminfer.covariance.sandwich import Meat
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows, reduce_rows
from lminfer.inference.wald import unit_rows
from lminfer.memory import slices
from lminfer.numerics.doubles import Doubles, add

# Cross-products leave too few digits in a direction whose variance is this far below the largest.
_LEAST_SHARE = 1e-6


def _squares(name: str, rows: FittedRows) -> Floats:
    """The adjusted squared residuals, written over the residuals in steps that fit the cache."""
    n, rank = rows.fit.n, rows.fit.rank
    for some in slices(rows.size, 32):
        squares = unit_residuals(rows, some)
        squares *= squares
        np.multiply(squares, hc_multiplier(name, rows.leverage[some], n, rank), out=rows.residual[some])
    return rows.residual


def _roots(name: str, rows: FittedRows) -> Floats:
    return np.sqrt(_squares(name, rows))


def _of_batch(name: str, rows: FittedRows) -> tuple[Doubles, Floats]:
    squares = _squares(name, rows)
    for times in (rows.weight, rows.count):
        if times is not None:
            squares *= times
    lone = np.empty((0, rows.fit.rank))
    if rows.leverage.max(initial=0.0) >= FULL_LEVERAGE:
        lone = unit_rows(q_coords_at(rows, rows.places[rows.leverage >= FULL_LEVERAGE]))
    return rows.cross_products(squares), lone


def _combined(parts: list[tuple[Doubles, Floats]]) -> tuple[Doubles, Floats]:
    grams, lones = zip(*parts, strict=True)
    return np.asarray(reduce(add, grams)), np.concatenate(lones)


def _root_by_reflections(fit: Estimates, name: str) -> Floats:
    """Slower than cross-products, but it keeps its digits when variances differ by many powers of ten."""
    coordinates = Coordinates(fit)
    _, keys, values = cluster_scores(fit, Retained(coordinates, None, partial(_roots, name)))
    rows = np.empty((0, fit.rank))
    for some in slices(len(values), fit.rank):
        rows = triangle(rows, coordinates.q_coords(values[some], keys[1:, some]))
    return square_root(rows)


def hc_meat(fit: Estimates, name: str) -> Meat:
    gram, lone = reduce_rows(fit, partial(_of_batch, name), _combined, leverage=True)
    variances, axes = np.linalg.eigh(fit.solution.to_q_coords(gram))
    if len(lone) < fit.rank and variances[len(lone)] < _LEAST_SHARE * variances[-1]:
        return Meat(_root_by_reflections(fit, name), lone)
    variances[: len(lone)] = 0.0
    return Meat(axes * np.sqrt(variances), lone)
