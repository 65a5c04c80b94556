"""The columns that `check` compares the residuals with.

Weights and Q coordinates are rescaled here so that the weights are near 1.
"""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.numerics.doubles import Doubles, widen
from lminfer.numerics.matrices import product, row_norms
from lminfer.numerics.solution import Q_COORDS

FITTED = -1  # in place of a variable's number
_MOST_VARIABLES = 50


class Bend(NamedTuple):
    """A column that the model might lack: a power of a variable, or of the fitted value."""

    variable: int
    power: int


def bends_of(fit: Estimates) -> list[Bend]:
    """The next two powers of each variable that has a slope, and of the fitted value."""
    monomials = {coefficient.monomial for coefficient in fit.design.coefficients}
    variables = sorted(monomial[0] for monomial in monomials if len(monomial) == 1)
    bends = []
    for variable in variables if len(variables) <= _MOST_VARIABLES else ():
        power = 2
        while (variable,) * power in monomials:
            power += 1
        bends += [Bend(variable, power), Bend(variable, power + 1)]
    if fit.rank - fit.solution.centred > bool(bends):
        bends += [Bend(FITTED, 2), Bend(FITTED, 3)]
    return bends


def weight_unit(fit: Estimates) -> float:
    """What brings the weights' square roots near to 1."""
    return fit.solution.weight_root if fit.schema.request.weights else 1.0


def forms_along(fit: Estimates, directions: Floats) -> Doubles:
    """The forms that give the products of a row of Q with some directions."""
    return product(widen(directions / weight_unit(fit)), fit.solution.row_forms[:, Q_COORDS:])


def scaled_fitted(rows: FittedRows) -> Floats:
    """The fitted values about their mean, in units of about their spread."""
    effects = rows.fit.solution.centred_effects
    direction = effects / (row_norms(effects) or 1.0) * np.sqrt(rows.fit.n)
    fitted: Floats = rows.evaluate(forms_along(rows.fit, direction[None]))[0, 0]
    return fitted


def root_weights(rows: FittedRows) -> Floats:
    return np.ones(rows.size) if rows.weight is None else np.sqrt(rows.weight) * weight_unit(rows.fit)


def values_of(rows: FittedRows, variable: int) -> AnyArray:
    values = rows.columns.arrays[rows.fit.schema.layout.variable_columns[variable]]
    assert values is not None
    return rows.of_batch(values)


def bent(fit: Estimates, bend: Bend, values: AnyArray) -> Floats:
    """A bend's column, from the values of its variable."""
    if bend.variable != FITTED:
        number, moments = fit.schema.layout.variable_columns[bend.variable], fit.moments
        mean, deviation = moments.mean(number), moments.deviation(number)
        origin = mean if fit.solution.centred else 0.0
        values = np.subtract(values, origin, dtype=float) / (np.hypot(deviation, mean - origin) or 1.0)
    column: Floats = values * values
    for _ in range(bend.power - 2):
        column *= values
    return column


def cells_of(rows: FittedRows) -> AnyArray:
    """Groupings × rows."""
    cells = [rows.of_batch(codes) for codes in rows.columns.feed.cells]
    return np.array(cells, np.intp).reshape(len(cells), rows.size)
