"""Linear quantities of the models in a stack, as forms (see `numerics/solution.py`)."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.each.fits import Fits
from lminfer.each.keys import ranked
from lminfer.each.stack import Stack
from lminfer.inference.wald import errors_of
from lminfer.numerics import cholesky
from lminfer.numerics.doubles import Doubles, multiply, widen
from lminfer.numerics.many_models import combine
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Q_COORDS, SLACK, VALUE, Linear

# Given entries of a stack's factors and numbers of quantities: their weights on the model's columns,
# each over that column's gain.
Weights: TypeAlias = Callable[[Ints, Ints], Doubles]


def matrix_weights(stack: Stack, matrix: Floats) -> Weights:
    gains = stack.factors.columns[:, cholesky.GAIN, :-2]
    return lambda entries, rows: np.array(multiply(widen(matrix[rows]), (1 / gains[entries], 0.0)))


def _q_forms(stack: Stack, weights: Doubles, entries: Ints) -> Doubles:
    """The forms, but for the value. An aliased column keeps its place in the Q coordinates, as 0."""
    factors = stack.factors
    needed, places = ranked(entries, len(factors.user))
    parts = combine(weights, factors.user[needed, :, :-2, :-2].swapaxes(2, 3), places)
    parts *= factors.weight_root[entries, None]
    forms = np.zeros((2, len(entries), Q_COORDS + parts.shape[2]))
    if not (kept := factors.kept[entries]).all():
        # The null vectors, each in units of its own rounding.
        limits = np.maximum(factors.columns[entries, cholesky.LIMIT, :-2], 1e-100)
        slack = row_norms(np.where(kept, 0.0, parts[0]) / limits)
        forms[0, :, SLACK] = slack / np.sqrt(np.maximum((~kept).sum(axis=1), 1))
    forms[:, :, Q_COORDS:] = np.where(kept, parts, 0.0)
    return forms


def forms_of(stack: Stack, weights_of: Weights, models: Ints, rows: Ints) -> Doubles:
    """The forms of each pair of a model, by its place in the stack, and a quantity."""
    if len(stack.factors.user) > 1:
        weights = weights_of(models, rows)
        forms = _q_forms(stack, weights, models)
    else:
        distinct, places = ranked(rows, int(rows.max()) + 1)
        weights = weights_of(shared := np.zeros_like(distinct), distinct)
        weights, forms = weights[:, places], _q_forms(stack, weights, shared)[:, places]
    needed, places = ranked(models, len(stack.members))
    residuals = combine(weights, stack.residual_rows[needed, :, :-2, None], places)[:, :, 0]
    forms[:, :, VALUE] = multiply(residuals, (-stack.gains[models], 0.0))
    return forms


def errors_in(fits: Fits, stack: Stack, models: Ints, linear: Linear) -> tuple[Floats, Floats]:
    """The standard errors and degrees of freedom of quantities, each of the model with that number."""
    if stack.fit is None:
        return row_norms(linear.q_coords) * fits._sigma[models], fits._df[models]
    # Its own Q is the stack's, without the places of aliased columns.
    kept = np.concatenate([np.ones(Q_COORDS, np.bool_), stack.factors.kept[0]])
    std_error, df = errors_of(stack.fit, Linear(linear.forms[:, :, kept]))
    return std_error, np.broadcast_to(df, len(std_error))
