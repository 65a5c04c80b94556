"""The first pass of `check`: sums over the residuals that do not depend on the rows' order."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.data.opening import Data
from lminfer.diagnostics.checks.bends import (
    Bend,
    bent,
    cells_of,
    pull_on_slopes,
    root_weights,
    scaled_fitted,
    values_of,
    weight_unit,
)
from lminfer.diagnostics.influence import standardized, studentized
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.numerics.solution import Q_COORDS

# Rows worked at a time, so that their many temporaries stay in the cache.
_STRIDE = 16_384


class Extreme(NamedTuple):
    size: float = 0.0
    row: int = -1
    residual: float = 0.0  # studentized, in size


class ResidualSums(NamedTuple):
    """r is the standardized residual, and rows with leverage 1 are left out of its sums."""

    powers: Floats  # Σ 1, r, r², r³, r⁴
    sizes: Floats  # Σ |r|, r|r|, sign r
    drivers: Floats  # Σ d, d², d|r|, for d the fitted value, distance from the centre and log weight
    columns: Floats  # Σ Q coordinates, then times |r|
    gram: Floats  # Σ q·qᵀ over the rows of Q, without weights; empty if there are none
    bend_squares: Floats  # Σ wq², for each bend q
    bend_residuals: Floats  # Σ wq·e/s
    bend_projections: Floats  # Σ wq times the Q coordinates, a column a bend
    outliers: Floats  # the number of rows past the cutoff, and their Σ we²/s²
    residual: Extreme  # studentized, in size
    shift: Extreme  # DFFITS among the outliers, in size
    leverage: Extreme  # below 1
    lone_pull: Extreme  # on the slopes, among the rows with leverage 1

    @staticmethod
    def joined(parts: Sequence["ResidualSums"]) -> "ResidualSums":
        return ResidualSums._make(
            max(field, key=lambda extreme: extreme.size) if isinstance(field[0], Extreme) else sum(field)
            for field in zip(*parts, strict=True)
        )

    @property
    def count_seen(self) -> float:
        return float(self.powers[0])


def residual_sums(fit: Estimates, bends: Sequence[Bend], cutoff: float, data: Data) -> ResidualSums:
    """`cutoff` is the studentized residual past which a row is an outlier."""
    return reduce_rows(fit, partial(_of_batch, bends, cutoff), ResidualSums.joined, data=data, leverage=True)


def _basis_sums(fit: Estimates, arrays: Sequence[AnyArray], cells: AnyArray, features: Floats) -> Floats:
    """Σ feature × each column of the basis: basis × features."""
    basis, (shifts, scales) = fit.moments.basis, fit.moments.working_units
    monomials = np.ones((basis.layout.monomial_count, features.shape[1]))
    for column, values in enumerate(arrays, 1):
        monomials[column] = (values - shifts[column]) * scales[column]
    for monomial, left, right in basis.layout.products:
        monomials[monomial] = monomials[left] * monomials[right]
    sums = [monomials @ features.T]
    for (monomial, grouping), width in zip(basis.layout.slots, basis.widths, strict=True):
        if grouping >= 0:
            by_cell = [np.bincount(cells[grouping], row, width) for row in features * monomials[monomial]]
            sums.append(np.transpose(by_cell))
    return np.concatenate(sums)


def _of_batch(bends: Sequence[Bend], cutoff: float, rows: FittedRows) -> ResidualSums:
    fit, solution = rows.fit, rows.fit.solution
    residual, residual_sd = standardized(rows)
    alone = np.isnan(residual_sd)
    residual[alone], residual_sd[alone] = 0.0, 1.0
    leverage = np.where(alone, 0.0, np.maximum(rows.leverage - rows.absorbed_leverage, 0.0))
    counts = rows.frequencies
    roots, fitted, cells = root_weights(rows), scaled_fitted(rows), cells_of(rows)
    plain = residual * residual_sd
    arrays = [values_of(rows, variable) for variable in range(fit.schema.modelled)]

    powers, drivers, bend_sums = np.zeros(8), np.zeros((3, 3)), np.zeros((2, len(bends)))
    basis = np.zeros((fit.moments.basis.size, 2 + len(bends)))
    for start in range(0, rows.size, _STRIDE):
        some = slice(start, start + _STRIDE)
        r, root, count = residual[some], roots[some], counts[some]
        size, square, kept = np.abs(r), r * r, count * ~alone[some]
        powers += (
            np.array([np.ones_like(r), r, square, square * r, square**2, size, r * size, np.sign(r)]) @ kept
        )
        d = np.array([fitted[some], np.sqrt(leverage[some] * fit.n) / root, np.log(root)])
        drivers += [d @ kept, (d * d) @ kept, d @ (kept * size)]
        variables = [values[some] for values in (*arrays, fitted)]
        q = np.array([bent(fit, bend, variables) for bend in bends]).reshape(len(bends), len(r)) * root
        bend_sums += [(q * q) @ count, q @ (count * plain[some])]
        features = np.vstack([kept, kept * size, q * (count * root)])
        if fit.effects.absorbed:  # the rows are written out in full
            deviations = (values for values in rows.columns.arrays[1 : len(basis)] if values is not None)
            basis[1:] += np.array([values[rows.places_of(some)] for values in deviations]) @ features.T
        else:
            basis += _basis_sums(fit, variables[:-1], cells[:, some], features)
    q_coords = solution.row_forms[0, Q_COORDS:] @ basis / weight_unit(fit)
    gram = np.zeros(0)
    if rows.weight is not None or not fit.effects.one_error:
        gram = solution.to_q_coords(rows.cross_products(counts)) / weight_unit(fit) / weight_unit(fit)

    deleted = np.abs(studentized(residual, fit.df_resid))
    far, index = np.flatnonzero(deleted > cutoff), rows.index
    shifts = np.minimum(deleted[far], 1e300) * np.sqrt(leverage[far]) / residual_sd[far]
    return ResidualSums(
        powers=powers[:5],
        sizes=powers[5:],
        drivers=drivers,
        columns=q_coords[:, :2].T,
        gram=gram,
        bend_squares=bend_sums[0],
        bend_residuals=bend_sums[1],
        bend_projections=q_coords[:, 2:],
        outliers=np.array([counts[far].sum(), counts[far] @ plain[far] ** 2]),
        residual=_extreme(deleted, index, deleted),
        shift=_extreme(shifts, index[far], deleted[far]),
        leverage=_extreme(leverage, index, deleted),
        lone_pull=_extreme(pull_on_slopes(rows) * alone, index, deleted) if alone.any() else Extreme(),
    )


def _extreme(sizes: Floats, index: AnyArray, residuals: Floats) -> Extreme:
    if not len(sizes):
        return Extreme()
    at = np.argmax(sizes)
    return Extreme(float(sizes[at]), int(index[at]), float(residuals[at]))
