"""Each model's response at given predictors."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.columns import Column, absent, recode
from lminfer.data.opening import ColumnOrValues, Data, open_source, with_columns
from lminfer.each.fits import Fits
from lminfer.each.held import Held, hold
from lminfer.each.keys import Keys, group_codes, ranked, runs_of, sorted_labels, stable_order
from lminfer.each.quantities import Weights, errors_in, forms_of, pieces
from lminfer.each.stack import Stack
from lminfer.each.tables import one_if_equal
from lminfer.engine.rows import new_rows
from lminfer.engine.tally import positive_values
from lminfer.errors import Error, counted, listed, quoted
from lminfer.formula.conforming import check_levels, conformed
from lminfer.formula.design import Design
from lminfer.formula.encoding import Encoding
from lminfer.formula.request import all_columns
from lminfer.inference import funnel
from lminfer.inference.options import check_choice, check_probability
from lminfer.inference.room import check_room
from lminfer.numerics import stacked
from lminfer.numerics.doubles import Doubles, multiply, two_sum
from lminfer.numerics.solution import Linear
from lminfer.table import Table

_SPARE_DIGITS = 17


class _Pairs(NamedTuple):
    """The table's rows: a model (−1 for none), and a row of the predictors."""

    held: Held
    models: Ints
    rows: Ints
    keys: Keys  # with an entry for each of `labelled`'s values
    labelled: Ints
    notes: list[str]


def _encoding(design: Design, held: Held) -> Encoding:
    def column(name: str) -> Column:
        return conformed(held.columns[name], name, design.schema.kinds[name], held.place)

    return Encoding(design.schema, column, held.place, response=False)


def _variables(stack: Stack, encoding: Encoding, entries: Ints, rows: Ints) -> dict[int, Doubles]:
    """The predictors at some rows, each over its gain in the model that goes with the row."""
    design, units, variables = stack.design, stack.factors.units, {}
    for variable in {v for coefficient in design.coefficients for v in coefficient.monomial}:
        line = design.schema.layout.variable_lines[variable]
        values = np.asarray(encoding.lines[line])[rows].astype(float)
        moved = np.array(two_sum(values, -units[entries, stacked.ORIGIN, line]))
        variables[variable] = moved * units[entries, stacked.WORKING_SCALE, line]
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


def _means(fits: Fits, stack: Stack, held: Held, models: Ints, rows: Ints) -> tuple[Floats, Bools]:
    """For pairs of a model and a row: the mean response, its error and df; and whether the row is whole."""
    distinct, rows = ranked(rows, held.rows)
    held = held.only(stack.design.schema.predictor_columns)
    held = held if len(distinct) == held.rows else held.take(distinct)
    encoding = _encoding(stack.design, held)
    if error := encoding.infinity() if any(v is not None for v in encoding.lines) else None:
        raise error
    whole, known, levels = np.ones(len(distinct), np.bool_), np.ones(len(distinct), np.bool_), []
    for values in encoding.lines:
        whole &= values is None or ~np.isnan(values)
    for given, own in zip(encoding.factors, stack.design.levels, strict=True):
        places = {level: at for at, level in enumerate(own)}
        levels.append(recode(given.codes, [places.get(level, -1) for level in given.levels]))
        whole &= given.codes >= 0
        known &= levels[-1] >= 0
    found = np.full((3, len(rows)), np.nan)
    wanted, weights_of = np.flatnonzero((whole & known)[rows]), _row_weights(stack, encoding, levels)
    offset = np.broadcast_to(encoding.offset(), len(distinct))
    delicate = _is_delicate(stack, encoding, models[wanted], rows[wanted])
    alone, wanted = wanted[delicate], wanted[~delicate]
    for at in (alone[run] for run in runs_of(models[alone]) if len(run)):
        model = fits._model(int(stack.members[models[at[0]]]))
        linear = new_rows(model, held.take(rows[at]).batch(held.names)).linear()
        found[0, at], (found[1, at], found[2, at]) = linear.estimate, funnel.errors_of(model, linear)
    for piece in pieces(len(wanted), len(stack.design.names) + 2):
        at = wanted[piece]
        linear = Linear(forms_of(stack, weights_of, models[at], rows[at]))
        errors = errors_in(fits, stack, stack.members[models[at]], linear)
        found[:, at] = linear.minus(-offset[rows[at]]), *errors
    return found, whole[rows]


def _by_stack(fits: Fits, models: Ints) -> Iterator[tuple[Stack, Ints, Ints]]:
    """Each stack, the entries of `models` that are in it, and their places there."""
    homes, places = np.zeros((2, len(fits) + 1), np.intp)
    for at, stack in enumerate(fits._stacks):
        homes[stack.members], places[stack.members] = at + 1, np.arange(len(stack.members))
    runs = runs_of(homes[models])[1:]
    return (
        (stack, run, places[models[run]]) for stack, run in zip(fits._stacks, runs, strict=False) if len(run)
    )


def _check_size(count: int) -> None:
    check_room(
        12 * count, f"A table of {counted(count, 'prediction')}", "Give fewer rows, or fit fewer models."
    )


def _fitted_pairs(fits: Fits) -> _Pairs:
    study, held = fits._study, fits._study.held
    _check_size(held.rows * study.width)
    usable, request = np.ones(held.rows, np.bool_), study.request
    for name in set(all_columns(request)).intersection(held.columns):
        usable &= ~absent(held.columns[name])
        if name in (request.weights, request.frequencies):
            usable &= held.columns[name][0] > 0
    each = [usable & ~absent(held.columns[name]) for name in study.responses] or [usable]
    responses, rows = np.nonzero(each)
    models = np.arange(study.groups).repeat(np.diff(study.bounds))[rows] * study.width + responses
    order = stable_order(models)
    order = order[fits._totals.n[models[order]] > 0]
    return _Pairs(held, models[order], rows[order], fits._keys, models[order], [])


def _keyed_pairs(fits: Fits, held: Held, columns: dict[str, Column]) -> _Pairs:
    """Each row with the models of its own group."""
    study, (given, codes) = fits._study, group_codes(columns)
    keys = Keys({name: sorted_labels(column) for name, column in columns.items()})
    if study.responses:
        given, keys = (
            given.crossed_with("response", study.responses[:1]),
            keys.crossed_with("response", study.responses),
        )
    found = np.array([-1 if (at := fits._keys.find(key)) is None else at for key in given.values()], np.intp)
    _check_size(held.rows * study.width)
    firsts = recode(codes, found)[:, None]
    models = np.where(firsts < 0, -1, firsts + np.arange(study.width)).ravel()
    notes = []
    if (found < 0).any():
        own = Keys({name: given.columns[name] for name in columns})
        notes.append(f"There is no model for {own.names(np.flatnonzero(found < 0))}, so those rows are NaN.")
    return _Pairs(held, models, np.arange(held.rows).repeat(study.width), keys, np.arange(len(models)), notes)


def _new_pairs(fits: Fits, new: Data, weights: ColumnOrValues) -> tuple[_Pairs, str | None]:
    source, [name] = with_columns(open_source(new), {"weights": weights})
    by = list(fits._keys.columns)[: -1 if fits._study.responses else None]
    given = [key for key in by if source.matches(key)]
    if given and given != by:
        lacking = listed(quoted(key) for key in by if key not in given)
        raise Error(f"The new data lacks {lacking}. Give all the columns of by=, or none for every model.")
    design = fits._fullest.design
    held, keys = hold(
        source, list(dict.fromkeys([*design.schema.predictor_columns, *filter(None, [name])])), given
    )
    if design.levels and not design.schema.inner_learning:
        every = copy.copy(design)
        every.levels = [
            list(dict.fromkeys(level for stack in fits._stacks for level in stack.design.levels[at]))
            for at in range(len(design.levels))
        ]
        if not (keys and fits._failures):  # a failed model's rows may hold levels of their own
            check_levels(every, _encoding(design, held).factors, held.place)
    if keys:
        return _keyed_pairs(fits, held, keys), name
    _check_size(held.rows * len(fits))
    models = np.arange(len(fits)).repeat(held.rows)
    return _Pairs(held, models, np.tile(np.arange(held.rows), len(fits)), fits._keys, models, []), name


def predict(
    fits: Fits,
    new: Data = None,
    *,
    interval: str = "confidence",
    level: float = 0.95,
    weights: ColumnOrValues = None,
) -> Table:
    """The mean response with a "confidence" or "prediction" interval; `row` is the row of `new`, from 0.

    If `new` has the columns of `by`, each row goes to its own group's model, and otherwise to every model.
    Without `new`, each model predicts the rows that it was fitted to. The prediction interval of a weighted
    model needs the new rows' `weights`.
    """
    level = check_probability(level, "level")
    interval = check_choice(interval, "interval", ("confidence", "prediction"))
    own_weights = fits._study.request.weights
    if fits._robust and interval == "prediction":
        raise Error(
            "A prediction interval needs one error variance, which robust errors do not assume. "
            "Fit without cov= and cluster=."
        )
    if weights is not None and (new is None or interval != "prediction"):
        raise Error('weights= gives the weights of new rows for interval="prediction". Leave it out here.')
    if own_weights and weights is None and new is not None and interval == "prediction":
        raise Error("A weighted model's prediction interval needs the new rows' weights. Give weights=.")
    pairs, weight_name = (_fitted_pairs(fits), own_weights) if new is None else _new_pairs(fits, new, weights)
    held, models, rows = pairs[:3]

    found, unknown = np.full((3, len(rows)), np.nan), 0
    mean, std_error, df = found
    for stack, run, places in _by_stack(fits, models):
        found[:, run], whole = _means(fits, stack, held, places, rows[run])
        unknown += int((whole & np.isnan(mean[run])).sum())
    if interval == "prediction":
        noise: Any = 1.0
        if weight_name:
            batch = held.only([weight_name]).take(rows).batch([weight_name])
            noise = 1 / np.sqrt(positive_values(batch, weight_name, "weights")[0], dtype=float)
        std_error = np.hypot(std_error, noise * fits._sigma[models])
    results = {
        "row": fits._order[rows] if new is None and fits._order is not None else rows,
        "estimate": mean,
        "std_error": std_error,
        **funnel.interval(mean, std_error * funnel.t_multiplier(level, one_if_equal(df))),
    }
    if unknown:
        pairs.notes.append(
            f"NaN in {counted(unknown, 'row')} that the model cannot estimate: it has no rows of that "
            "level, or its columns are aliased."
        )
    return Table(
        pairs.keys.in_front(pairs.labelled, results),
        title=f"Predictions, with {level * 100:g}% {interval} intervals",
        notes=[*fits._notes, *pairs.notes],
    )
