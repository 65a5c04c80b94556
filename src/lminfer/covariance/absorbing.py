"""What the robust covariances need to know of absorbed effects.

Effects that are nested in the clusters change no cluster's adjustment, and stay absorbed. The others have
leverage across clusters, so the model is fitted again with as many of them as is cheap among its first
coefficients. Its last Q coordinates are then the model's own, and the covariance is narrowed to those.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Ints
from lminfer.covariance.sandwich import Meat
from lminfer.covariance.units import Clustering, UnitLabels
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.level_table import AbsorbedRows
from lminfer.fitting.absorbed.written_out import cheap_factors, written_out
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.memory import merging

_SEVERAL = -1
# Taking out effects that cross clusters spreads a column of one cluster over the others, so that it no longer
# looks lone. Most of its length stays where it was, so it is sought only beside this much leverage.
SUSPECT_LEVERAGE = 0.25


class _Homes(NamedTuple):
    """Some levels of a factor, each with its one cluster, or `_SEVERAL`."""

    labels: UnitLabels
    levels: Ints
    values: Ints


def _homes(labels: UnitLabels, levels: Ints, clusters: Ints) -> _Homes:
    least = int(levels.min())
    offsets, homes = levels - least, np.full(int(levels.max()) - least + 1, _SEVERAL - 1)
    homes[offsets] = clusters
    homes[offsets[homes[offsets] != clusters]] = _SEVERAL
    seen = np.flatnonzero(homes >= _SEVERAL)
    return _Homes(labels, seen + least, homes[seen])


def _of_batch(grouping: Clustering, factors: Sequence[int], rows: FittedRows) -> list[list[_Homes]]:
    if not rows.size:
        return [[] for _ in factors]
    assert isinstance(rows.worked, AbsorbedRows)
    units = grouping.units(rows)
    return [[_homes(units.labels, rows.of_batch(rows.worked.codes[at]), units.codes)] for at in factors]


def _merged(grouping: Clustering, parts: list[_Homes]) -> _Homes:
    labels, places = grouping.united([part.labels for part in parts])
    clusters = [np.append(at, _SEVERAL)[part.values] for part, at in zip(parts, places, strict=True)]
    return _homes(labels, np.concatenate([part.levels for part in parts]), np.concatenate(clusters))


def crossing_levels(fit: Estimates, grouping: Clustering, factors: Sequence[int]) -> dict[int, int]:
    """For each of some absorbed factors, how many of its levels have rows in several clusters."""
    assert isinstance(fit.effects, AbsorbedEffects)
    absorbed, merged = fit.effects.known().absorbed, partial(_merged, grouping)
    counts = {at: 0 for at in factors if absorbed[at].factor.plain_columns >= set(grouping.columns)}
    if rest := [at for at in factors if at not in counts]:
        found = reduce_rows(fit, partial(_of_batch, grouping, rest), partial(_combined, grouping))
        counts |= {
            at: int(np.sum(merged(parts).values == _SEVERAL)) for at, parts in zip(rest, found, strict=True)
        }
    return counts


def _combined(grouping: Clustering, found: list[list[list[_Homes]]]) -> list[list[_Homes]]:
    return [merging(partial(_merged, grouping), lists) for lists in zip(*found, strict=True)]


def may_widen(fit: Estimates, grouping: Clustering) -> bool:
    """Whether `widened` could write out any factor, judged without reading the rows."""
    assert isinstance(fit.effects, AbsorbedEffects)
    columns, absorbed = set(grouping.columns), enumerate(fit.effects.known().absorbed)
    return bool(cheap_factors(fit, [at for at, some in absorbed if not some.factor.plain_columns >= columns]))


def nested_rank(fit: Estimates, meats: Sequence[Meat]) -> int:
    """Of the absorbed effects that are nested in the clusters of some way. There is a meat for each way."""
    if not isinstance(fit.effects, AbsorbedEffects):
        return 0
    known, nested = fit.effects.known(), set[int]()
    for way, meat in zip(fit.dependence.clusters, meats, strict=True):
        possible = [at for at, some in enumerate(known.absorbed) if len(some.levels) >= meat.clusters]
        nested |= {at for at, count in crossing_levels(fit, Clustering(way), possible).items() if not count}
    return min(known.rank_of(sorted(nested)), fit.effects.rank)


class Widened(NamedTuple):
    fit: Estimates  # whose last Q coordinates are the model's
    inflation: float = 1.0  # of the errors, for the degrees of freedom of effects whose leverage is left out
    nested: bool = False  # whether some effects are nested in the clusters


def widened(fit: Estimates, grouping: Clustering | None, *, every: bool = False) -> Widened:
    """The model on which to work out the leverage of clusters or, with no grouping, of rows.

    A row's leverage already has that of the largest factor, so it is written out only if `every` one is
    wanted; so too with the nested ones.
    """
    if not isinstance(fit.effects, AbsorbedEffects):
        return Widened(fit)
    known = fit.effects.known()
    factors = range(len(known.absorbed))
    if grouping:
        crossing = crossing_levels(fit, grouping, factors)
    else:
        crossing = {at: len(some.levels) if some.first_row else 0 for at, some in enumerate(known.absorbed)}
    chosen = cheap_factors(fit, [at for at in factors if crossing[at]], [at for at in factors if every])
    wide = written_out(fit, chosen) if chosen else fit
    left_out = sum(crossing[at] * known.absorbed[at].factor.width for at in factors if at not in chosen)
    inflation = math.sqrt(1 + min(left_out, fit.effects.rank) / max(fit.df_resid, 1))
    return Widened(wide, inflation, bool(grouping) and not all(crossing.values()))
