"""Which model answers for which row of a table of predictions."""

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Ints
from lminfer.columns import Column, absent, recode
from lminfer.data.source import Source
from lminfer.each.fits import Fits
from lminfer.each.held import InMemorySource, hold
from lminfer.each.keys import Keys, group_codes, sorted_labels
from lminfer.each.means import encoding_of
from lminfer.each.study import Study
from lminfer.errors import Error, counted, listed, quoted
from lminfer.formula.conforming import check_levels
from lminfer.formula.request import all_columns
from lminfer.memory import check_memory
from lminfer.numerics.many_models import order_of, sort_codes


class Pairs(NamedTuple):
    """The table's rows: a model (−1 for none), and a row of the predictors."""

    held: InMemorySource
    models: Ints
    rows: Ints
    keys: Keys  # with an entry for each of `labelled`'s values
    labelled: Ints
    notes: list[str]


def _check_size(count: int) -> None:
    check_memory(
        12 * count, f"A table of {counted(count, 'prediction')}", "Give fewer rows, or fit fewer models."
    )


def used_rows(study: Study) -> Bools:
    """The held rows that the models used, but for those that one of many responses lacks."""
    held, request = study.held, study.request
    usable = np.ones(held.rows, np.bool_)
    for name in set(all_columns(request)).intersection(held.columns):
        usable &= ~absent(held.columns[name])
        if name in (request.weights, request.frequencies):
            usable &= held.columns[name][0] > 0
    return usable


def fitted_pairs(fits: Fits) -> Pairs:
    study, held = fits._study, fits._study.held
    _check_size(held.rows * study.width)
    usable = used_rows(study)
    each = [usable & ~absent(held.columns[name]) for name in study.responses] or [usable]
    responses, rows = np.nonzero(each)
    models = np.arange(study.groups).repeat(np.diff(study.bounds))[rows] * study.width + responses
    order = order_of(sort_codes(models, len(fits))[0])
    order = order[fits._totals.n[models[order]] > 0]
    return Pairs(held, models[order], rows[order], fits._keys, models[order], [])


def _keyed_pairs(fits: Fits, held: InMemorySource, columns: dict[str, Column]) -> Pairs:
    """Each row with the models of its own group."""
    study, (given, codes) = fits._study, group_codes(columns)
    keys = Keys({name: sorted_labels(column) for name, column in columns.items()})
    if study.responses:
        given = given.crossed_with("response", study.responses[:1])
        keys = keys.crossed_with("response", study.responses)
    found = np.array([-1 if (at := fits._keys.find(key)) is None else at for key in given.values()], np.intp)
    _check_size(held.rows * study.width)
    firsts = recode(codes, found)[:, None]
    models = np.where(firsts < 0, -1, firsts + np.arange(study.width)).ravel()
    notes = []
    if (found < 0).any():
        own = Keys({name: given.columns[name] for name in columns})
        notes.append(f"There is no model for {own.names(np.flatnonzero(found < 0))}, so those rows are NaN.")
    return Pairs(held, models, np.arange(held.rows).repeat(study.width), keys, np.arange(len(models)), notes)


def new_pairs(fits: Fits, source: Source, extra: Sequence[str]) -> Pairs:
    by = list(fits._keys.columns)[: -1 if fits._study.responses else None]
    given = [key for key in by if source.matches(key)]
    if given and given != by:
        lacking = listed(quoted(key) for key in by if key not in given)
        raise Error(f"The new data lacks {lacking}. Give all the columns of by=, or none for every model.")
    design = fits._fullest.design
    held, keys = hold(source, list(dict.fromkeys([*design.schema.predictor_columns, *extra])), given)
    if design.levels and not design.schema.inner_learning:
        every = copy.copy(design)
        every.levels = [
            list(dict.fromkeys(level for stack in fits._stacks for level in stack.design.levels[at]))
            for at in range(len(design.levels))
        ]
        if not (keys and fits._failures):  # a failed model's rows may hold levels of their own
            check_levels(every, encoding_of(design, held).factors, held.place)
    if keys:
        return _keyed_pairs(fits, held, keys)
    _check_size(held.rows * len(fits))
    models = np.arange(len(fits)).repeat(held.rows)
    return Pairs(held, models, np.tile(np.arange(held.rows), len(fits)), fits._keys, models, [])
