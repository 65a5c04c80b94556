"""The labels and notes of a table of means or of their differences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lminfer.arrays import Bools, Ints
from lminfer.fitting.estimates import Estimates
from lminfer.inference.marginal_means.axes import outside_data
from lminfer.inference.marginal_means.grid import Grid
from lminfer.table import format_number
from lminfer.text.catalogue import fitting, marginal, mixed
from lminfer.text.message import affecting, only

_VOCABULARY = ("term", "estimate", "std_error", "statistic", "df", "p_value", "lower", "upper", "letters")


def level_heading(name: str) -> str:
    """For a column of levels, which must not pass for one of results."""
    return f"{name} (level)" if name in _VOCABULARY else name


def level_texts(grid: Grid, names: Sequence[str], rows: Ints) -> list[list[str]]:
    words = {name: list(map(grid.axes[name].text, range(len(grid.axes[name].levels)))) for name in names}
    return [[words[name][grid.codes[name][row]] for name in names] for row in rows.tolist()]


def settings(grid: Grid, names: Sequence[str], rows: Ints) -> list[str]:
    """Each row's levels, as "a = low, x = 3"."""
    return [", ".join(map("{} = {}".format, names, cell)) for cell in level_texts(grid, names, rows)]


def level_columns(grid: Grid, names: Sequence[str], rows: Ints) -> dict[str, list[Any]]:
    """A column an axis: text for a factor's levels, and numbers for a covariate's values."""
    columns = {}
    for name in names:
        axis = grid.axes[name]
        levels = axis.levels if axis.factor < 0 else list(map(str, axis.levels))
        columns[level_heading(name)] = [levels[code] for code in grid.codes[name][rows].tolist()]
    return columns


def adjustment_notes(grid: Grid, compared: Sequence[str], *, differences: bool = False) -> list[str]:
    """What was averaged or held fixed, then what a reader should beware of."""
    hidden = {name: axis for name, axis in grid.axes.items() if name not in grid.shown}
    interacting: dict[str, None] = {}
    for names in map(grid.axes_in, grid.fit.schema.terms):
        if set(names) & set(compared):
            interacting |= dict.fromkeys(name for name in names if name in hidden and name not in grid.nests)
    if differences:  # in which the rest cancel
        hidden = {name: axis for name, axis in hidden.items() if name in interacting or name in grid.nests}
    averaged = [name for name, axis in hidden.items() if len(axis.levels) > 1]
    held = [f"{name} = {axis.text(0)}" for name, axis in hidden.items() if len(axis.levels) == 1]
    if not differences or any(
        term.variables and set(grid.axes_in(term)) & set(compared) for term in grid.fit.schema.terms
    ):
        held += [f"{name} = {format_number(value, digits=6)}" for name, value in grid.own_means.items()]
    notes: list[str] = [marginal.averaged_over(averaged)] if averaged else []
    if held:
        notes.append(marginal.taken_at(held))
    notes += [marginal.nested(name, nest.parents) for name, nest in grid.nests.items()]
    term = ":".join(compared)
    if factors := [name for name in interacting if name in averaged]:
        notes.append(marginal.averages_an_interaction(term, factors, differences=differences))
    if covariates := [name for name in interacting if name not in averaged]:
        notes.append(marginal.interacts_with_covariates(term, covariates))
    return [*notes, *_extrapolation_notes(grid)]


def observed_notes(grid: Grid, set_in_rows: Sequence[str], groups: Sequence[str]) -> list[str]:
    """As `adjustment_notes`, for averages over the rows."""
    given = [name if name in grid.shown else f"{name} = {grid.axes[name].text(0)}" for name in set_in_rows]
    subsets = [name for name in groups if name not in set_in_rows]
    weighted = grid.fit.dependence.sampling
    return [marginal.averaged_over_rows(given, subsets, weighted=weighted), *_extrapolation_notes(grid)]


def _extrapolation_notes(grid: Grid) -> list[str]:
    outside = {name: outside_data(grid.fit, axis) for name, axis in grid.axes.items()}
    return [marginal.extrapolation(name, values) for name, values in outside.items() if values]


def undefined_notes(
    grid: Grid, noun: str, names: Sequence[str], estimable: Bools, *wanting: Ints
) -> list[str]:
    """`wanting` are the means that the undefined rows use."""
    if estimable.all():
        return []
    empty = grid.empty_cells(np.concatenate(wanting))
    undefined = [names[row] for row in np.flatnonzero(~estimable).tolist()]
    return [marginal.not_estimable(noun, undefined, empty), *only(grid.fit.notes, mixed.between_levels)]


def standard_error_notes(fit: Estimates) -> Sequence[str]:
    """Those that bear on the standard errors."""
    if fit.perfect:
        return only(fit.notes, fitting.exact_fit)
    return [
        *only(fit.notes, mixed.zero_variance, mixed.singular),
        *affecting(fit.covariance.notes(fit), fit.names),
    ]
