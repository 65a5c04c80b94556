"""The value at which a covariate is held: its mean over the rows or, in a survey, over the population."""

from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows


def _sums(column: int, origin: float, rows: FittedRows) -> Floats:
    weights = rows.averaging_weights
    assert weights is not None
    return np.array([weights @ (rows.values(column) - origin), weights.sum()])


def typical_value(fit: Estimates, column: int) -> float:
    """For a column of the moments. Only a survey's column that no term has as it is needs the rows."""
    if not fit.dependence.sampling:
        return float(fit.moments.mean(column))
    shift, scale = fit.moments.working_units[:, column].tolist()
    if column < fit.moments.layout.monomial_count:
        return float(shift + fit.moments.gram[0, column, 0] / fit.moments.gram[0, 0, 0] / scale)
    total, weight = reduce_rows(fit, partial(_sums, column, shift), partial(np.sum, axis=0))
    return float(shift + total / weight)
