"""The parts of a saved model for absorbed effects: the sums within them always, and the levels on request."""

from dataclasses import replace
from typing import Any

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.factors import Absorbed, Factor, factors_of
from lminfer.fitting.absorbed.level_table import LevelTable, Link
from lminfer.fitting.absorbed.one_factor import ByLevel, LevelMeans, solve_means
from lminfer.fitting.estimates import Estimates, solve_statistics
from lminfer.fitting.levels import Levels, as_keys
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.schema import Schema
from lminfer.numerics.by_level import new_table
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.matrices import product, transposed
from lminfer.numerics.moments import Moments, Within, change_of_basis
from lminfer.saved_values import count, each, finite_array, require, typed
from lminfer.storage.aggregates import without_row_values
from lminfer.storage.labelling import basis_columns, variable_names

_LEVEL = (str, int, float, bool)


def _sorted_columns(schema: Schema, moments: Moments) -> Ints:
    """An order of the basis that depends only on what its columns mean. The constant is first."""
    keys = [(sorted(cell), sorted(powers)) for powers, cell in basis_columns(schema, moments.cells)]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__))


class _Saving:
    """Takes arrays from the fit's basis to the file's: sorted, and with the shifts that are saved."""

    def __init__(self, fit: Estimates) -> None:
        moments = fit.row_moments
        move, _ = change_of_basis(moments, without_row_values(fit.schema, moments))
        move = move[:, _sorted_columns(fit.schema, moments)[1:]]
        self.constant, self.move = move[0, :, 0], move[:, :, 1:]

    def products(self, gram: Doubles) -> Doubles:
        return product(self.move, transposed(product(self.move, gram[:, 1:, 1:])))

    def table(self, table: Floats, intercepts: slice) -> Floats:
        moved: Floats = table[:, 1 : 1 + len(self.constant)] @ self.move[0].T
        moved[intercepts] += self.constant
        return moved


class _Restoring:
    def __init__(self, fit: Estimates) -> None:
        self.columns, self.moments = _sorted_columns(fit.schema, fit.moments)[1:], fit.moments

    def products(self, entries: Any) -> Doubles:
        size, gram = len(self.columns), np.zeros_like(self.moments.gram)
        gram[:, self.columns[:, None], self.columns] = finite_array(entries, 2, size, size)
        gram[:, 0, 0] = self.moments.gram[:, 0, 0]
        return gram

    def table(self, entries: Any, rows: int) -> Floats:
        table = new_table(rows, len(self.columns) + 1)
        table[:, self.columns] = finite_array(entries, rows, len(self.columns))
        return table


def _level_entries(levels: Levels) -> list[list[Any]]:
    return [values.tolist() for values in levels.values]


def _levels(entries: Any, factor: Factor) -> Levels:
    levels = Levels([as_keys(each(values, *_LEVEL)) for values in entries])
    require([len(values) for values in levels.values] == [len(levels)] * len(factor.nodes), "levels")
    require(len(Levels.union([levels])[0]) == len(levels) > 0, "levels")
    return levels


def saved_within(fit: Estimates) -> Any:
    effects, within = fit.effects, fit.moments.within
    if not isinstance(effects, AbsorbedEffects) or effects.level_means:
        return None
    assert within is not None
    return {
        "levels": [size for _, size in effects.sizes],
        "rank": effects.rank,
        "exact_rank": effects.exact_rank,
        "singletons": fit.solved.sufficient.singletons,
        "noise": within.noise,
        "cross_products": _Saving(fit).products(within.gram),
    }


def with_within(entries: Any, fit: Estimates) -> Estimates:
    names = [name for factor in factors_of(fit.schema.request) for name in factor.term_names]
    sizes = tuple(zip(names, map(count, entries["levels"]), strict=True))
    effects = AbsorbedEffects(sizes, count(entries["rank"]), typed(entries["exact_rank"], bool))
    within = Within(_Restoring(fit).products(entries["cross_products"]), typed(entries["noise"], float))
    sufficient = fit.solved.sufficient._replace(
        moments=replace(fit.moments, within=within), singletons=count(entries["singletons"])
    )
    fit = replace(fit, solved=solve_statistics(sufficient)._replace(effects=effects))
    require(fit.df_resid >= 0, "counts")
    return fit


def saved_means(fit: Estimates) -> Any:
    """For one factor. The file's moments then include the singletons, as these do."""
    if not isinstance(fit.effects, AbsorbedEffects) or not fit.effects.level_means:
        return None
    own, saving = fit.effects.level_means.by_level, _Saving(fit)
    assert own is not None
    return {
        "levels": _level_entries(own.levels),
        "counts": own.counts,
        "weights": own.weights,
        "means": saving.table(own.means, slice(None)),
        "watched": own.watched,
        "cross_products": saving.products(own.within),
        "exact": own.exact,
    }


def with_means(entries: Any, fit: Estimates) -> Estimates:
    (factor,), restoring = factors_of(fit.schema.request), _Restoring(fit)
    size = len(levels := _levels(entries["levels"], factor))
    own = ByLevel(
        levels,
        finite_array(entries["counts"], size),
        finite_array(entries["weights"], size),
        restoring.table(entries["means"], size),
        finite_array(entries["watched"], size, fit.schema.layout.watched - 1),
        restoring.products(entries["cross_products"]),
        typed(entries["exact"], bool),
    )
    require(own.counts.sum() == fit.n and own.counts.min() >= 1 and own.weights.min() > 0, "counts")
    return replace(fit, solved=solve_means(LevelMeans(fit.solved.sufficient, own)))


def saved_table(fit: Estimates) -> Any:
    """For several factors, or slopes."""
    effects = fit.effects
    if not isinstance(effects, AbsorbedEffects) or effects.level_means or not (known := effects.levels):
        return None
    return {
        "factors": [
            {
                "levels": _level_entries(some.levels),
                "first_row": some.first_row,
                "projections": some.projections,
            }
            for some in known.absorbed
        ],
        "effects": _Saving(fit).table(known.table, known.first_intercepts),
        "null_vector": known.table[:, 0],
        "squares": known.diagonal,
        "links": [link._asdict() for link in known.links],
    }


def _absorbed(entries: Any, factor: Factor) -> Absorbed:
    levels, projections = _levels(entries["levels"], factor), None
    if factor.slopes:
        projections = finite_array(entries["projections"], factor.width, factor.width, len(levels))
    return Absorbed(factor, levels, count(entries["first_row"]), projections)


def _link(entries: Any, absorbed: list[Absorbed]) -> Link:
    ends = count(entries["earlier"]), count(entries["later"])
    earlier, later = (
        finite_array(entries[key], len(absorbed[at].levels)).astype(np.int32)
        for key, at in zip(("earlier_sets", "later_sets"), ends, strict=True)
    )
    numbers = np.unique(later)
    require(np.array_equal(np.unique(earlier), numbers) and numbers[-1] == len(numbers) - 1, "connected sets")
    return Link(*ends, earlier, later)


def with_table(entries: Any, fit: Estimates) -> Estimates:
    absorbed = [
        _absorbed(*pair) for pair in zip(entries["factors"], factors_of(fit.schema.request), strict=True)
    ]
    spans = sorted((some.rows().start, some.rows().stop) for some in absorbed)
    # The kernels read the table with no bounds.
    require([start for start, _ in spans] == [0, *(stop for _, stop in spans[:-1])], "levels")
    table = _Restoring(fit).table(entries["effects"], rows := spans[-1][1])
    table[:, 0] = finite_array(entries["null_vector"], rows)
    links = [_link(link, absorbed) for link in entries["links"]]
    levels = LevelTable(absorbed, table, finite_array(entries["squares"], rows), links)
    require(isinstance(fit.effects, AbsorbedEffects), "effects")
    assert isinstance(fit.effects, AbsorbedEffects)
    return replace(fit, solved=fit.solved._replace(effects=replace(fit.effects, levels=levels)))


def relaid(means: LevelMeans, sufficient: SufficientStatistics) -> LevelMeans:
    """The same means in the layout of `sufficient`, which is of another spelling of the formula."""
    own, old, schema, moments = means.by_level, means.sufficient.schema, sufficient.schema, sufficient.moments
    if own is None or old is schema:
        return LevelMeans(sufficient, own)
    assert old and schema and moments and means.sufficient.moments
    order = np.empty(moments.basis.size, np.intp)
    order[_sorted_columns(schema, moments)] = _sorted_columns(old, means.sufficient.moments)
    table = new_table(len(own.means), len(order))
    table[:, : len(order)] = own.means[:, order]
    names, wanted = (variable_names(one)[one.modelled : len(one.variables)] for one in (old, schema))
    watched = own.watched[:, [names.index(name) for name in wanted]]
    within = own.within[:, order[:, None], order]
    return LevelMeans(sufficient, own._replace(means=table, watched=watched, within=within))
