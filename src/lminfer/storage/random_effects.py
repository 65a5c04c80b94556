"""The parts of a saved model for random effects: the variances always, and the groups' sums on request."""

from dataclasses import replace
from typing import Any

import numpy as np

from lminfer.covariance.mixed import Satterthwaite, by_reml
from lminfer.fitting.aggregates import without_row_values
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.labelling import basis_columns
from lminfer.fitting.levels import Levels
from lminfer.fitting.mixed.degrees import Degrees
from lminfer.fitting.mixed.effects import RandomEffects
from lminfer.fitting.mixed.reml import generalised
from lminfer.fitting.mixed.sums import GroupSums, Slope, groupings_of, slopes_of
from lminfer.fitting.mixed.variances import Component, Variances
from lminfer.formula.request import parsed
from lminfer.saved_values import (
    array,
    count,
    each,
    finite_array,
    level_list,
    number,
    require,
    typed,
)
from lminfer.storage.levels import restored_levels, saved_levels

_ARRAYS = ("psi", "psi_errors", "explained")
_NUMBERS = ("log_lik", "fixed_share", "random_share", "residual_share")


def _slope_entries(slopes: dict[str, Slope]) -> list[Any]:
    return [[name, *slope] for name, slope in slopes.items()]


def _slopes(entries: Any, fit: Estimates) -> dict[str, Slope]:
    slopes = {
        typed(name, str): Slope(
            number(shift),
            None if levels is None else tuple(level_list(levels)),
            tuple(level_list(declared)),
        )
        for name, shift, levels, declared in entries
    }
    require(list(slopes) == list(slopes_of(parsed(fit.formula).random)), "slopes")
    return slopes


def saved_variances(fit: Estimates) -> Any:
    effects = fit.effects
    if not isinstance(effects, RandomEffects) or effects.saved_limits is None:
        return None
    variances = effects.variances
    return {
        "terms": [component._asdict() for component in variances.components],
        "levels": list(variances.counts.items()),
        "slopes": _slope_entries(variances.slopes),
        "limits": list(effects.saved_limits.items()),
        "scale_errors": variances.degrees.scale_errors,
        "fixed_errors": variances.degrees.fixed_errors,
        **{name: getattr(variances, name) for name in (*_ARRAYS, *_NUMBERS)},
    }


def _component(entries: Any) -> Component:
    effects = each(entries["effects"], str)
    size = len(effects)
    ratios, squares = finite_array(entries["ratios"], size, size), finite_array(entries["squares"], size)
    require(size and (np.diagonal(ratios) >= 0).all(), "variances")
    return Component(typed(entries["group"], str), effects, ratios, squares, count(entries["rank"]))


def with_variances(entries: Any, fit: Estimates) -> Estimates:
    components, slopes = list(map(_component, entries["terms"])), _slopes(entries["slopes"], fit)
    counts = {typed(name, str): count(levels) for name, levels in entries["levels"]}
    names = [term.name for term in groupings_of(parsed(fit.formula).random) if term.name in counts]
    require(
        components and list(counts) == names and {part.group for part in components} == {*names}, "groups"
    )
    z, axes, rank = 1 + sum(slope.width for slope in slopes.values()), len(entries["scale_errors"]), fit.rank
    shapes = (len(counts), z, z), (len(counts), axes, z, z), (rank + 1, rank + 1)
    errors = (
        finite_array(entries["scale_errors"], axes),
        finite_array(entries["fixed_errors"], axes, rank, rank),
    )
    values: dict[str, Any] = {
        "degrees": Degrees(fit.df_resid, *errors),
        **{name: finite_array(entries[name], *shape) for name, shape in zip(_ARRAYS, shapes, strict=True)},
        **{name: number(entries[name]) for name in _NUMBERS},
    }
    variances = Variances(components, counts, slopes, **values)
    rows = 1 + sum(len(component.effects) for component in components)
    limits = {typed(level, float): array(found, rows, 2) for level, found in entries["limits"]}
    effects = RandomEffects(fit.solved, variances, None, limits)
    solved = generalised(fit.solved, variances.explained)._replace(effects=effects)
    return replace(fit, solved=solved, covariance=Satterthwaite(variances.degrees))


def saved_sums(fit: Estimates) -> Any:
    if (sums := fit.solved.sufficient.groups) is None:
        return None
    saved = without_row_values(fit.schema, fit.row_moments)
    return {
        "slopes": _slope_entries(sums.slopes),
        "levels": list(map(saved_levels, sums.levels)),
        "cells": np.array(sums.cells.values, float),
        "squares": sums.squares,
        "columns": [list(map(sorted, column)) for column in basis_columns(fit.schema, saved.cells)],
        "products": sums.moved(fit.row_moments, saved).products,
    }


def with_sums(entries: Any, fit: Estimates) -> Estimates:
    """The variances are estimated again."""
    slopes, groupings = _slopes(entries["slopes"], fit), groupings_of(parsed(fit.formula).random)
    levels = [
        restored_levels(some, len(term.factors))
        for some, term in zip(entries["levels"], groupings, strict=True)
    ]
    z, size = 1 + sum(slope.width for slope in slopes.values()), entries["cells"].shape[-1]
    cells = finite_array(entries["cells"], len(levels), size).astype(np.intp)
    for codes, some in zip(cells, levels, strict=True):
        require(np.array_equal(np.unique(codes), np.arange(len(some))), "cells")
    columns = [tuple(frozenset(map(tuple, pairs)) for pairs in column) for column in entries["columns"]]
    place_of = {column: at for at, column in enumerate(columns)}
    places = [place_of[column] for column in basis_columns(fit.schema, fit.moments.cells)]
    products = [
        finite_array(found, len(columns), z, len(some))[places]
        for found, some in zip(entries["products"], levels, strict=True)
    ]
    sums = GroupSums(
        slopes, levels, Levels(list(cells)), finite_array(entries["squares"], z, z, size), products
    )
    return by_reml(
        replace(fit, solved=fit.solved._replace(sufficient=fit.solved.sufficient._replace(groups=sums)))
    )
