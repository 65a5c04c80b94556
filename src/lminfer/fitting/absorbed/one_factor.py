"""One factor needs only each level's means, and the cross-products about them. These merge."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.data.source import Batch, Source
from lminfer.errors import NoRows
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.factors import Absorbed, check_one_type, factors_of
from lminfer.fitting.absorbed.level_table import LevelTable
from lminfer.fitting.absorbed.within import (
    check_levels_left,
    checked_table,
    is_small,
    less_singletons,
    level_sums,
    solve_within,
    within_products,
)
from lminfer.fitting.estimates import PointEstimates, check_rows
from lminfer.fitting.levels import CodedFactor, Levels
from lminfer.fitting.sufficient import SufficientStatistics, merge_statistics, read_batch
from lminfer.formula.request import Request, all_columns
from lminfer.memory import merging
from lminfer.numerics.by_level import Dummies, LevelRows, given_in_full, new_table
from lminfer.numerics.doubles import Doubles, add
from lminfer.numerics.matrices import product, transposed
from lminfer.numerics.merging import change_of_basis
from lminfer.numerics.moments import Moments, Within, in_basis
from lminfer.numerics.numbering import count_codes
from lminfer.numerics.schur import reciprocal
from lminfer.numerics.tiles import SCALE, SHIFT, SQUARES, SUM
from lminfer.text.catalogue import fitting
from lminfer.threads import map_in_order

_NOISE = 2e-15  # of a deviation from a mean, as a share of the value


class ByLevel(NamedTuple):
    """In the basis and the scaling of some moments. Singletons are here, since more rows may join them."""

    levels: Levels
    counts: Floats  # by frequency
    weights: Floats
    means: Floats  # a table
    watched: Floats  # levels × watched variables: the values in a row of the level
    within: Doubles
    precise: bool

    def take(self, chosen: Bools) -> "ByLevel":
        if chosen.all():
            return self
        means = new_table(int(np.count_nonzero(chosen)), self.means.shape[1])
        np.compress(chosen, self.means, axis=0, out=means)
        counts, weights, watched = (values[chosen] for values in (self.counts, self.weights, self.watched))
        return ByLevel(self.levels.take(chosen), counts, weights, means, watched, self.within, self.precise)


class LevelMeans(NamedTuple):
    sufficient: SufficientStatistics
    by_level: ByLevel | None  # None if no row can be used


def _watched_columns(moments: Moments) -> list[int]:
    """The last one only marks rows to leave out."""
    return moments.layout.variable_columns[moments.layout.variables : -1]


def _means_and_within(
    blocks: Sequence[LevelRows], levels: int, precise: bool
) -> tuple[Floats, Floats, Doubles]:
    """Each level's weight and means, and the cross-products about those."""
    means = level_sums(blocks, levels)
    weights = means[:, 0].copy()
    inverse = reciprocal(weights)[:, None]
    means *= inverse
    means[:, 0] = 0.0
    if precise:
        means[:, 1:] += level_sums(blocks, levels, less=means)[:, 1:] * inverse
    return weights, means, within_products(blocks, means, precise)


def _batch_means(request: Request, precise: bool, batch: Batch) -> list[LevelMeans]:
    sufficient, read = read_batch(request, batch, precise=False)
    if read is None or sufficient.moments is None or not sufficient.moments.count:
        return [LevelMeans(sufficient, None)]
    (factor,), moments, used = factors_of(request), sufficient.moments, read.columns.feed.used
    keys, complete = factor.keys(read.encoding.evaluation), sufficient.rows == batch.rows
    levels, codes, counts = CodedFactor.of(keys, None if complete else used, read.weighting.counts)
    columns = in_basis(read.columns, read.cells, moments)
    precise = precise or is_small(batch.total or batch.rows, moments)
    weights, means, within = _means_and_within(
        [LevelRows(columns, moments.scaling, [Dummies(codes)])], len(levels), precise
    )
    watched = np.zeros((len(levels), len(_watched_columns(moments))))
    for values, column in zip(watched.T, _watched_columns(moments), strict=True):
        if (given := columns.arrays[column]) is not None:
            values[codes[used]] = given[used]
    return [
        LevelMeans(
            sufficient, ByLevel(levels, counts, weights, means, watched, within, precise).take(counts > 0)
        )
    ]


class _Moved(NamedTuple):
    """A part, in the basis of the whole."""

    weights: Floats
    shared: LevelRows  # the means of the levels that other parts have too, as rows
    within: Doubles


def _moved(total: Moments, numbers: Ints, means: Floats, placed: tuple[LevelMeans, Ints]) -> _Moved:
    """`numbers` has each shared level's among those, and −1 for the others, whose `means` are filled in."""
    (sufficient, by_level), place = placed
    assert by_level and sufficient.moments
    move, weight_ratio = change_of_basis(sufficient.moments, total)
    constant, move, size = move[0, :, 0], move[:, :, 1:], sufficient.moments.basis.size
    shared, weights = numbers[place] >= 0, by_level.weights * weight_ratio
    padded = np.zeros((by_level.means.shape[1], means.shape[1]))
    padded[1:size, 1 : len(constant)] = move[0, 1:].T
    if not shared.all():
        moved = by_level.means @ padded
        moved[:, 1 : len(constant)] += constant[1:]
        means[place] = moved
    columns = move[0, 1:] @ by_level.means.compress(shared, axis=0)[:, 1:size].T
    columns += constant[1:, None]
    rows = given_in_full(columns, weights[shared], 1.0, [Dummies(numbers[place[shared]])])
    within = product(move, transposed(product(move, by_level.within[:, 1:, 1:])))
    return _Moved(weights, rows, within * weight_ratio)


def merge_means(parts: Sequence[LevelMeans]) -> LevelMeans:
    """Where parts share a level, their means' scatter about its joint mean adds to their own."""
    if len(parts) == 1:
        return parts[0]
    sufficient = merge_statistics([part.sufficient for part in parts])
    filled = [part for part in parts if part.by_level]
    if not filled:
        return LevelMeans(sufficient, None)
    assert sufficient.schema and sufficient.moments
    tables = [part.by_level for part in filled if part.by_level]
    levels, places = Levels.union([some.levels for some in tables])
    check_one_type(factors_of(sufficient.schema.request)[0], levels)
    shared = count_codes(np.concatenate(places), len(levels)) > 1
    shared[[place[0] for place in places]] = True  # so that no part has none
    numbers, precise = (
        np.where(shared, np.cumsum(shared, dtype=np.int32) - 1, -1),
        all(some.precise for some in tables),
    )
    means = checked_table(len(levels), sufficient.moments.basis.size)
    moved = list(
        map_in_order(partial(_moved, sufficient.moments, numbers, means), zip(filled, places, strict=True))
    )
    _, means[shared], within = _means_and_within([part.shared for part in moved], int(shared.sum()), precise)
    (counts, weights), watched = (
        np.zeros((2, len(levels))),
        np.zeros((len(levels), tables[0].watched.shape[1])),
    )
    for some, place, part in zip(tables, places, moved, strict=True):
        np.add.at(counts, place, some.counts)
        np.add.at(weights, place, part.weights)
        watched[place], within[:] = some.watched, add(within, part.within)
    return LevelMeans(sufficient, ByLevel(levels, counts, weights, means, watched, within, precise))


def _combined(lists: list[list[LevelMeans]]) -> list[LevelMeans]:
    return merging(merge_means, lists, lambda part: len(part.by_level.levels) if part.by_level else 0)


def read_means(request: Request, source: Source, *, precise: bool) -> LevelMeans:
    """One pass."""
    work = partial(_batch_means, request, precise or not source.repeatable)
    parts = source.reduce(all_columns(request), work, _combined)
    if parts is None:
        raise NoRows(fitting.no_rows(source.origin))
    return merge_means(parts)


def _without_singletons(
    sufficient: SufficientStatistics, own: ByLevel, kept: ByLevel
) -> SufficientStatistics:
    """A singleton's means are its row. The variables' ranges still include it."""
    moments, single = sufficient.moments, own.take(own.counts == 1)
    assert moments is not None
    layout, watched, summary = moments.layout, _watched_columns(moments), moments.summary.copy()
    values = np.zeros((len(single.levels), layout.column_count))
    values[:, : layout.variables + 1] = single.means[:, : layout.variables + 1]
    values[:, watched] = (single.watched - moments.scaling[SHIFT, watched]) * moments.scaling[SCALE, watched]
    values[:, 0], weights = 1.0, single.weights / moments.scaling[SCALE, layout.weight_column]
    if summary[SUM, layout.weight_column]:
        values[:, layout.weight_column] = single.weights
    if summary[SUM, layout.count_column]:
        values[:, layout.count_column] = 1.0
    summary[SUM] -= values.sum(axis=0)
    summary[SQUARES, 1:] = np.maximum(summary[SQUARES] - np.sum(values**2, axis=0), 0.0)[1:]
    gram = given_in_full(kept.means[:, 1 : moments.basis.size].T, kept.weights, 1.0).cross_products(
        kept.precise
    )
    gram[:, 1:, 1:] = add(gram[:, 1:, 1:], own.within[:, 1:, 1:])
    return less_singletons(sufficient, replace(moments, summary=summary, gram=gram), weights)


def solve_means(whole: LevelMeans) -> PointEstimates:
    sufficient, own = whole
    check_rows(sufficient)
    assert own and sufficient.schema
    kept, (factor,) = own.take(own.counts > 1), factors_of(sufficient.schema.request)
    check_levels_left(len(kept.levels), [factor])
    if kept is not own:
        sufficient = _without_singletons(sufficient, own, kept)
    levels = LevelTable([Absorbed(factor, kept.levels)], kept.means, kept.weights)
    effects = AbsorbedEffects.of(levels, len(kept.levels), level_means=whole)
    return solve_within(sufficient, Within(own.within, _NOISE), own.precise, effects)
