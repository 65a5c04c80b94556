"""Kernels that loop over many models of one design. Their arrays have a leading axis of models."""

import math
from itertools import accumulate
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.numerics.cholesky import Plan, Work, solve_into
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import NUMBER_SECONDS, ROW_SECONDS, add_multiple, clear, get
from lminfer.numerics.primitives import lanes, pick, plus
from lminfer.numerics.products import EXACT, SURVEY, scan
from lminfer.numerics.scaling import MOST_RECENTRINGS, deviation_of, mean_of, recentre
from lminfer.numerics.solution import _work_shapes
from lminfer.numerics.tiles import (
    ABSENT,
    ADDRESS,
    ROUNDING,
    SCALE,
    SHIFT,
    SUM,
    TILE_ROWS,
    Columns,
    Feed,
    Tile,
)
from lminfer.threads import map_in_order, thread_count

# Columns of the table of spans: a model's rows, and the address of its own response if it has one.
START, STOP, RESPONSE = 0, 1, 2
# Columns of `Fitted.counts`. A model is left with no ROWS if it has none to use, or meets an infinite value.
ROWS, LOG_WEIGHTS, WEIGHT_ROOT = 0, 1, 2
# Rows of `ManySolutions.units`: the two that `solve_into` takes, and the scaling's scale.
ORIGIN, UNIT, WORKING_SCALE = 0, 1, 2
# What a column learns from each model's own rows.
CENTER, STANDARDISE = 1, 2

_UNCOMPILED_SECONDS_A_THREAD = 2.0


class ColumnTraits(NamedTuple):
    """What the models know of each column, and of each row."""

    rounding: Floats
    units: Floats
    learning: Ints
    log_weights: Floats  # by row and times its frequency; empty without weights


class ManySolutions(NamedTuple):
    """What is kept of each model's `Work`, and the units that it was solved in."""

    user: Floats
    columns: Floats
    totals: Floats
    units: Floats
    counts: Floats


class _Room(NamedTuple):
    whole: Floats  # the memory behind the gram and the work, to clear them at once
    gram: Doubles
    work: Work
    scaling: Floats
    summary: Floats


def _copy(source: Floats, target: Floats) -> None:
    values, out = source.reshape(source.size), target.reshape(target.size)
    for k in lanes(len(values)):
        out[k] = values[k]


def _learn_units(traits: ColumnTraits, scaling: Floats, summary: Floats, units: Floats) -> None:
    for column in range(len(traits.learning)):
        units[ORIGIN, column], units[UNIT, column] = traits.units[ORIGIN, column], traits.units[UNIT, column]
        units[WORKING_SCALE, column] = scaling[SCALE, column]
        if traits.learning[column]:
            units[ORIGIN, column] = mean_of(scaling, summary, column)
        if traits.learning[column] == STANDARDISE:
            deviation = deviation_of(scaling, summary, column)
            units[UNIT, column] = deviation if deviation > 0 else units[UNIT, column]


def _fit_into(
    feed: Feed, plan: Plan, traits: ColumnTraits, spans: Ints, tile: Tile, room: _Room, fitted: ManySolutions
) -> None:
    scaling, summary, work = room.scaling, room.summary, room.work
    for model in range(len(spans)):
        start, stop = spans[model, START], spans[model, STOP]
        if spans[model, RESPONSE]:
            feed.sources[plan.monomials[-1], ADDRESS] = spans[model, RESPONSE]
        for column in lanes(scaling.shape[1]):
            scaling[SHIFT, column], scaling[SCALE, column], scaling[ROUNDING, column] = (
                0.0,
                1.0,
                traits.rounding[column],
            )
        # One call of `scan` serves every step, since each call is compiled in place.
        for step in range(2 + (MOST_RECENTRINGS if feed.weight_column else 0)):
            if step > 1 and not recentre(scaling, room.gram, plan.variables):
                break
            if step:
                clear(room.whole)
            scan(feed, scaling, (start, stop, TILE_ROWS), EXACT if step else SURVEY, tile, summary, room.gram)
        if summary[SUM, 0] == 0 or summary[ABSENT, 0]:
            continue
        _learn_units(traits, scaling, summary, fitted.units[model])
        solve_into(plan, room.gram, scaling, fitted.units[model], work)
        _copy(work.user, fitted.user[model])
        _copy(work.columns, fitted.columns[model])
        _copy(work.totals, fitted.totals[model])
        logs, used, total = traits.log_weights[start:stop], feed.used[start:stop], 0.0
        for r in lanes(len(logs)):
            total = plus(total, pick(used[r], logs[r], 0.0))
        counts = fitted.counts[model]
        counts[ROWS], counts[LOG_WEIGHTS] = summary[SUM, 0], total
        counts[WEIGHT_ROOT] = math.sqrt(scaling[SCALE, plan.weight_column])


_fit = Kernel(_fit_into)


def _new_room(like: Work, column_count: int, size: int) -> _Room:
    shapes = [(2, size, size), *(part.shape for part in like)]
    ends = list(accumulate(map(math.prod, shapes)))
    whole = np.zeros(ends[-1])
    gram, *work = (whole[a:b].reshape(shape) for a, b, shape in zip([0, *ends], ends, shapes, strict=False))
    return _Room(whole, gram, Work(*work), np.empty((3, column_count)), np.empty((6, column_count)))


def fit_spans(columns: Columns, plan: Plan, traits: ColumnTraits, spans: Ints) -> ManySolutions:
    """Fit a plan to each span of rows, in the exact tier and in a scaling of its own."""
    basis, count, column_count = columns.basis, len(spans), len(columns.arrays)
    sized: Any = SimpleNamespace(gram=np.empty(basis.size), layout=basis.layout)
    like = Work(*map(np.zeros, _work_shapes(plan, sized)))
    shapes = (like.user.shape, like.columns.shape, like.totals.shape, (3, column_count), (3,))
    fitted = ManySolutions(*(np.zeros((count, *shape)) for shape in shapes))

    rows = spans[:, STOP] - spans[:, START]
    split = len(basis.slots) - basis.layout.monomial_count
    steps = (rows // TILE_ROWS + 1) * (4 * column_count + basis.layout.monomial_count**2) + len(
        plan.monomials
    ) ** 2
    seconds = np.cumsum((steps + rows * split * len(basis.slots) / 10) * ROW_SECONDS)
    run = _fit.for_job(float(seconds[-1]))

    def fit_part(part: slice) -> None:
        feed = columns.feed
        if spans[0, RESPONSE]:  # these models share their rows, so they cannot share the account of them
            feed = feed._replace(sources=feed.sources.copy(), used=feed.used.copy())
        room = _new_room(like, column_count, basis.size)
        run(
            feed,
            plan,
            traits,
            spans[part],
            columns.new_tile(),
            room,
            ManySolutions(*(a[part] for a in fitted)),
        )

    parts = int(min(seconds[-1] / _UNCOMPILED_SECONDS_A_THREAD + 1, 4 * thread_count()))
    cuts = [0, *np.searchsorted(seconds, seconds[-1] * np.arange(1, parts) / parts).tolist(), count]
    list(map_in_order(fit_part, map(slice, cuts, cuts[1:])))
    return fitted


def _place_rows(codes: Ints, nexts: Ints, places: Ints) -> None:
    for row in range(len(codes)):
        nexts[codes[row]] += 1
    total = 0
    for code in range(len(nexts)):
        nexts[code], total = total, total + nexts[code]
    for row in range(len(codes)):
        places[row] = nexts[codes[row]]
        nexts[codes[row]] += 1


_place = Kernel(_place_rows)


def sort_codes(codes: Ints, count: int) -> tuple[Ints, Ints]:
    """A counting sort of codes below `count`: each row's new place, and where each code starts and stops.

    Rows of code −1 come after the last bound.
    """
    ends, places = np.zeros(count + 1, np.int64), np.empty(len(codes), np.int64)
    _place.for_job(len(codes) * NUMBER_SECONDS / 4)(np.require(codes, np.int32, ["C", "W"]), ends, places)
    return places, np.append(0, ends[:-1])


def moved(values: AnyArray, places: Ints) -> AnyArray:
    """Each value at its place. This reads in order, so it is faster than taking the values by row."""
    out = np.empty(len(values), values.dtype)
    out[places] = values
    return out


def order_of(places: Ints) -> Ints:
    return moved(np.arange(len(places)), places)


def _combine_into(weights: Doubles, tables: Floats, which: Ints, out: Doubles) -> None:
    for row in range(len(which)):
        table = tables[which[row]]
        for j in range(weights.shape[2]):
            if weights[0, row, j] != 0:
                add_multiple(out, row, get(weights, row, j), table, j, 0, out.shape[2])


_combine = Kernel(_combine_into)


def combine(weights: Doubles, tables: Floats, which: Ints) -> Doubles:
    """Each row of `weights` times a matrix of its own, the `Doubles` in `tables[which[row]]`."""
    out = np.zeros((2, len(which), tables.shape[3]))
    run = _combine.for_job(np.count_nonzero(weights[0]) * ROW_SECONDS)
    run(
        np.require(weights, float, ["C", "W"]),
        np.require(tables, float, ["C", "W"]),
        np.require(which, np.int64, ["C", "W"]),
        out,
    )
    return out
