"""The parts of a saved model for absorbed effects: the sums within them always, and the levels on request."""

from dataclasses import replace
from typing import Any

import numpy as np

from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.factors import Absorbed, AbsorbedFactor, factors_of
from lminfer.fitting.absorbed.level_table import FactorPair, LevelTable
from lminfer.fitting.absorbed.one_factor import ByLevel, LevelMeans, solve_means
from lminfer.fitting.absorbed.reordering import Restoring, Saving
from lminfer.fitting.estimates import Estimates, solve_statistics
from lminfer.fitting.levels import Levels
from lminfer.saved_values import count, finite_array, require, typed
from lminfer.storage.levels import restored_levels, saved_levels


def _levels(entries: Any, factor: AbsorbedFactor) -> Levels:
    levels = restored_levels(entries, len(factor.nodes))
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
        "cross_products": Saving(fit).products(within.gram),
    }


def with_within(entries: Any, fit: Estimates) -> Estimates:
    names = [name for factor in factors_of(fit.schema.request) for name in factor.term_names]
    sizes = tuple(zip(names, map(count, entries["levels"]), strict=True))
    effects = AbsorbedEffects(sizes, count(entries["rank"]), typed(entries["exact_rank"], bool))
    within = Restoring(fit).within(entries["cross_products"], typed(entries["noise"], float))
    sufficient = fit.solved.sufficient._replace(
        moments=replace(fit.moments, within=within), singletons=count(entries["singletons"])
    )
    fit = replace(fit, solved=solve_statistics(sufficient)._replace(effects=effects))
    require(fit.df_resid >= 0, "counts")
    return fit


def saved_means(fit: Estimates) -> Any:
    """The means by level of one absorbed factor. They and the file's moments both include the singletons."""
    if not isinstance(fit.effects, AbsorbedEffects) or not fit.effects.level_means:
        return None
    by_level, saving = fit.effects.level_means.by_level, Saving(fit)
    assert by_level is not None
    return {
        "levels": saved_levels(by_level.levels),
        "counts": by_level.counts,
        "weights": by_level.weights,
        "means": saving.table(by_level.means, slice(None)),
        "watched": by_level.watched,
        "cross_products": saving.products(by_level.within),
        "exact": by_level.precise,
    }


def with_means(entries: Any, fit: Estimates) -> Estimates:
    (factor,), restoring = factors_of(fit.schema.request), Restoring(fit)
    size = len(levels := _levels(entries["levels"], factor))
    by_level = ByLevel(
        levels,
        finite_array(entries["counts"], size),
        finite_array(entries["weights"], size),
        restoring.table(entries["means"], size),
        finite_array(entries["watched"], size, fit.schema.layout.watched - 1),
        restoring.products(entries["cross_products"]),
        typed(entries["exact"], bool),
    )
    require(
        by_level.counts.sum() == fit.n and by_level.counts.min() >= 1 and by_level.weights.min() > 0, "counts"
    )
    return replace(fit, solved=solve_means(LevelMeans(fit.solved.sufficient, by_level)))


def saved_table(fit: Estimates) -> Any:
    """For several factors, or slopes."""
    effects = fit.effects
    if not isinstance(effects, AbsorbedEffects) or effects.level_means or not (known := effects.levels):
        return None
    return {
        "factors": [
            {
                "levels": saved_levels(some.levels),
                "first_row": some.first_row,
                "projections": some.projections,
            }
            for some in known.absorbed
        ],
        "effects": Saving(fit).table(known.table, known.first_intercepts),
        "null_vector": known.table[:, 0],
        "squares": known.diagonal,
        "links": [link._asdict() for link in known.links],
    }


def _absorbed(entries: Any, factor: AbsorbedFactor) -> Absorbed:
    levels, projections = _levels(entries["levels"], factor), None
    if factor.slopes:
        projections = finite_array(entries["projections"], factor.width, factor.width, len(levels))
    return Absorbed(factor, levels, count(entries["first_row"]), projections)


def _link(entries: Any, absorbed: list[Absorbed]) -> FactorPair:
    ends = count(entries["earlier"]), count(entries["later"])
    earlier, later = (
        finite_array(entries[key], len(absorbed[at].levels)).astype(np.int32)
        for key, at in zip(("earlier_sets", "later_sets"), ends, strict=True)
    )
    numbers = np.unique(later)
    require(np.array_equal(np.unique(earlier), numbers) and numbers[-1] == len(numbers) - 1, "connected sets")
    return FactorPair(*ends, earlier, later)


def with_table(entries: Any, fit: Estimates) -> Estimates:
    absorbed = [
        _absorbed(*pair) for pair in zip(entries["factors"], factors_of(fit.schema.request), strict=True)
    ]
    spans = sorted((some.rows().start, some.rows().stop) for some in absorbed)
    # The kernels read the table with no bounds.
    require([start for start, _ in spans] == [0, *(stop for _, stop in spans[:-1])], "levels")
    table = Restoring(fit).table(entries["effects"], rows := spans[-1][1])
    table[:, 0] = finite_array(entries["null_vector"], rows)
    links = [_link(link, absorbed) for link in entries["links"]]
    levels = LevelTable(absorbed, table, finite_array(entries["squares"], rows), links)
    require(isinstance(fit.effects, AbsorbedEffects), "effects")
    assert isinstance(fit.effects, AbsorbedEffects)
    return replace(fit, solved=fit.solved._replace(effects=replace(fit.effects, levels=levels)))
