"""The mean response of a stack's models at given rows."""

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.columns import Column, codes_among
from lminfer.each.fits import Fits
from lminfer.each.held import InMemorySource
from lminfer.each.keys import ranked, runs_of
from lminfer.each.quantities import Weights, errors_in, forms_of
from lminfer.each.stack import Stack
from lminfer.fitting.rows import new_rows
from lminfer.formula.conforming import as_fitted
from lminfer.formula.design import Design
from lminfer.formula.encoding import Encoding
from lminfer.inference import wald
from lminfer.memory import slices
from lminfer.numerics import many_models
from lminfer.numerics.doubles import Doubles, add, multiply, two_sum
from lminfer.numerics.solution import VALUE, Linear

_SPARE_DIGITS = 17


def encoding_of(design: Design, held: InMemorySource) -> Encoding:
    def column(name: str) -> Column:
        return as_fitted(design.schema, name, held.columns[name], held.place)

    return Encoding(design.schema, column, held.place, response=False)


def _variables(stack: Stack, encoding: Encoding, entries: Ints, rows: Ints) -> dict[int, Doubles]:
    """The predictors at some rows, each over its gain in the model that goes with the row."""
    design, units, variables = stack.design, stack.factors.units, {}
    for variable in {v for coefficient in design.coefficients for v in coefficient.monomial}:
        column = design.schema.layout.variable_columns[variable]
        values = np.asarray(encoding.arrays[column])[rows].astype(float)
        moved = np.array(two_sum(values, -units[entries, many_models.ORIGIN, column]))
        variables[variable] = moved * units[entries, many_models.WORKING_SCALE, column]
    return variables


def _row_weights(stack: Stack, encoding: Encoding, levels: list[Ints]) -> Weights:
    """The model's columns at some rows, multiplied out in double-double."""
    design = stack.design

    def weights_of(entries: Ints, rows: Ints) -> Doubles:
        variables = _variables(stack, encoding, entries, rows)
        weights = np.zeros((2, len(rows), len(design.coefficients)))
        for j, (_, monomial, indicator) in enumerate(design.coefficients):
            product = variables[monomial[0]] if monomial else np.array([[1.0], [0.0]])
            for variable in monomial[1:]:
                product = np.array(multiply(product, variables[variable]))
            weights[:, :, j] = product * np.all([levels[f][rows] == at for f, at in indicator], axis=0)
        return weights

    return weights_of


def _is_delicate(stack: Stack, encoding: Encoding, models: Ints, rows: Ints) -> Bools:
    """Where raw powers, as of timestamps, would cancel more digits than double-double can spare."""
    delicate, schema = np.zeros(len(rows), np.bool_), stack.design.schema
    if schema.layout.degree > 1:
        entries = models if len(stack.factors.units) > 1 else np.zeros_like(models)
        variables = _variables(stack, encoding, entries, rows)
        logs = {at: np.log10(np.maximum(np.abs(values[0]), 1.0)) for at, values in variables.items()}
        for monomial in {c.monomial for c in stack.design.coefficients if len(c.monomial) > 1}:
            delicate |= sum(logs[variable] for variable in monomial) > _SPARE_DIGITS
    return delicate


def means_at(
    fits: Fits, stack: Stack, held: InMemorySource, models: Ints, rows: Ints, null: Floats
) -> tuple[Floats, Bools]:
    """For each model and row: the mean, that less a null, its error and df; and if the row is whole."""
    distinct, rows = ranked(rows, held.rows)
    held = held.only(stack.design.schema.predictor_columns)
    held = held if len(distinct) == held.rows else held.take(distinct)
    encoding = encoding_of(stack.design, held)
    if any(v is not None for v in encoding.arrays) and (error := encoding.infinity()):
        raise error
    whole, known, levels = np.ones(len(distinct), np.bool_), np.ones(len(distinct), np.bool_), []
    for values in encoding.arrays:
        whole &= values is None or ~np.isnan(values)
    for given, own in zip(encoding.factors, stack.design.levels, strict=True):
        levels.append(codes_among(given, own))
        whole &= given.codes >= 0
        known &= levels[-1] >= 0
    found = np.full((4, len(rows)), np.nan)
    if stack.fit is None:
        found[3] = fits._df[stack.members[models]]
    wanted, weights_of = np.flatnonzero((whole & known)[rows]), _row_weights(stack, encoding, levels)
    offset = np.broadcast_to(encoding.offset(), len(distinct))
    delicate = _is_delicate(stack, encoding, models[wanted], rows[wanted])
    alone, wanted = wanted[delicate], wanted[~delicate]
    for at in (alone[run] for run in runs_of(models[alone]) if len(run)):
        model = fits._model(int(stack.members[models[at[0]]]))
        linear = new_rows(model, held.take(rows[at]).batch(held.names)).linear()
        found[:2, at] = linear.estimate, linear.minus(null[at])
        found[2, at], found[3, at] = wald.errors_of(model, linear)
    for piece in slices(len(wanted), 2 * (len(stack.design.names) + 2)):
        at = wanted[piece]
        linear = Linear(forms_of(stack, weights_of, models[at], rows[at]))
        linear.forms[:, :, VALUE] = add(linear.forms[:, :, VALUE], (offset[rows[at]], 0.0))
        errors = errors_in(fits, stack, stack.members[models[at]], linear)
        found[:, at] = linear.estimate, linear.minus(null[at]), *errors
    return found, whole[rows]
