"""The columns that `check` compares the residuals with.

Weights and Q coordinates are rescaled here so that the weights are near 1.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.numerics.doubles import Doubles, widen
from lminfer.numerics.matrices import product, row_norms
from lminfer.numerics.solution import Q_COORDS

# In place of a variable's number: the fitted value, and the distance from the centre of the predictors.
FITTED, RADIUS = -1, -2
_MOST_VARIABLES = 50


class Bend(NamedTuple):
    """A column that the model might lack: a power of a variable, or of the fitted value."""

    variable: int
    power: int


class FittedBend(NamedTuple):
    """A bend added to the model."""

    bend: Bend
    projection: Floats  # of its column, on the directions in Q coordinates
    norm: float  # of what the projection leaves
    slope: float  # the coefficient of that remainder, at unit length, in units of s

    def sse(self, df_resid: int) -> float:
        """The residual sum of squares with it, in units of s²."""
        return max(df_resid - self.slope**2, 1e-14 * df_resid)


def _with_slopes(fit: Estimates) -> list[int]:
    return sorted({c.monomial[0] for c in fit.design.coefficients if len(c.monomial) == 1})


def bends_of(fit: Estimates) -> list[Bend]:
    """The next two powers of each variable that has a slope and of the fitted value, and a dome."""
    monomials = {coefficient.monomial for coefficient in fit.design.coefficients}
    variables = _with_slopes(fit)
    bends = []
    for variable in variables if len(variables) <= _MOST_VARIABLES else ():
        power = 2
        while (variable,) * power in monomials:
            power += 1
        bends += [Bend(variable, power), Bend(variable, power + 1)]
    if 1 < len(variables) <= _MOST_VARIABLES:
        bends.append(Bend(RADIUS, 2))
    if fit.rank - fit.solution.centred > bool(bends):
        bends += [Bend(FITTED, 2), Bend(FITTED, 3)]
    return bends


def weight_unit(fit: Estimates) -> float:
    """What brings the weights' square roots near to 1."""
    return fit.solution.weight_root if fit.schema.request.weights else 1.0


def forms_along(fit: Estimates, directions: Floats) -> Doubles:
    """The forms that give the products of a row of Q with some directions."""
    return product(widen(directions / weight_unit(fit)), fit.solution.row_forms[:, Q_COORDS:])


def pull_on_slopes(rows: FittedRows) -> Floats:
    """Zero, but for rounding, where a row's response cannot move any slope. At most about 1."""
    fit = rows.fit
    slopes = [bool(coefficient.monomial) for coefficient in fit.design.coefficients] & fit.solution.kept
    directions = fit.solution.coefficient_forms[0, slopes, Q_COORDS:]
    # One irregular blend of the slopes stands for them all.
    blend = np.random.default_rng(0).uniform(1, 2, len(directions)) / row_norms(directions) @ directions
    pulls: Floats = np.abs(rows.evaluate(forms_along(fit, blend[None]))[0, 0]) * root_weights(rows)
    return pulls


def scaled_fitted(rows: FittedRows) -> Floats:
    """The fitted values about their mean, in units of about their spread."""
    effects = rows.fit.solution.centred_effects
    direction = effects / (row_norms(effects) or 1.0) * np.sqrt(rows.fit.n)
    fitted: Floats = rows.evaluate(forms_along(rows.fit, direction[None]))[0, 0]
    return fitted


def root_weights(rows: FittedRows) -> Floats:
    return np.ones(rows.size) if rows.weight is None else np.sqrt(rows.weight) * weight_unit(rows.fit)


def values_of(rows: FittedRows, variable: int) -> AnyArray:
    return rows.values(rows.fit.schema.layout.variable_columns[variable])


def bent(fit: Estimates, bend: Bend, variables: Sequence[AnyArray]) -> Floats:
    """A bend's column, from the values of each variable and, last, the scaled fitted values."""
    if bend.variable == RADIUS:
        return reduce(np.add, (bent(fit, Bend(variable, 2), variables) for variable in _with_slopes(fit)))
    values = variables[bend.variable]
    if bend.variable != FITTED:
        number, moments = fit.schema.layout.variable_columns[bend.variable], fit.moments
        mean, deviation = moments.mean(number), moments.deviation(number)
        origin = mean if fit.solution.centred or fit.effects.absorbed else 0.0
        values = np.subtract(values, origin, dtype=float) / (np.hypot(deviation, mean - origin) or 1.0)
    column: Floats = values * values
    for _ in range(bend.power - 2):
        column *= values
    return column


def cells_of(rows: FittedRows) -> AnyArray:
    """Groupings × rows."""
    cells = [rows.of_batch(codes) for codes in rows.columns.feed.cells]
    return np.array(cells, np.intp).reshape(len(cells), rows.size)
