"""The labels and notes of a table of means or of their differences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lminfer.arrays import Bools, Ints
from lminfer.errors import listed, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.inference.marginal_means.axes import outside_data
from lminfer.inference.marginal_means.grid import Grid
from lminfer.table import format_number

_VOCABULARY = ("term", "estimate", "std_error", "statistic", "df", "p_value", "lower", "upper")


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
        heading = f"{name} (level)" if name in _VOCABULARY else name
        columns[heading] = [levels[code] for code in grid.codes[name][rows].tolist()]
    return columns


def adjustment_notes(grid: Grid, compared: Sequence[str], *, differences: bool = False) -> list[str]:
    """What was averaged or held fixed, then what a reader should beware of."""
    hidden = {name: axis for name, axis in grid.axes.items() if name not in grid.shown}
    averaged = [name for name, axis in hidden.items() if len(axis.levels) > 1]
    held = [f"{name} = {axis.text(0)}" for name, axis in hidden.items() if len(axis.levels) == 1]
    held += [f"{name} = {format_number(value, digits=6)}" for name, value in grid.own_means.items()]
    notes = [f"Averaged with equal weight over the levels of {listed(averaged)}."] if averaged else []
    if held:
        notes.append(f"Taken at {listed(held)}; a covariate is at its mean unless at= chooses a value.")
    notes += [
        f"{name} is nested in {listed(nest.parents)}, so only its levels that occur there are used."
        for name, nest in grid.nests.items()
    ]
    interacting: dict[str, None] = {}
    for names in map(grid.axes_in, grid.fit.schema.terms):
        if set(names) & set(compared):
            interacting |= dict.fromkeys(name for name in names if name in hidden and name not in grid.nests)
    what = f"{':'.join(compared)} interacts with"
    if factors := [name for name in interacting if name in averaged]:
        notes.append(
            f"{what} {listed(factors)}, so {'these' if differences else 'its'} differences are averages that "
            f'may hold at none of their levels. To see each, pass by="{":".join(factors)}".'
        )
    if covariates := [name for name in interacting if name not in averaged]:
        notes.append(f"{what} {listed(covariates)}, so the differences change with the values chosen by at=.")
    for name, axis in grid.axes.items():
        if outside := outside_data(grid.fit, axis):
            notes.append(f"{name} = {listed(outside)} is outside the data's range: this is extrapolation.")
    return notes


def undefined_notes(grid: Grid, noun: str, names: Sequence[str], estimable: Bools, *rows: Ints) -> list[str]:
    if estimable.all():
        return []
    empty = grid.empty_cells(np.concatenate([some[~estimable] for some in rows]))
    cause = f"there are no rows in {listed(empty)}" if empty else "the model's columns are collinear"
    lacking = [quoted(names[row]) for row in np.flatnonzero(~estimable).tolist()]
    subject = f"The {noun}{'s' * (len(lacking) > 1)} {'for ' * (noun == 'mean')}{listed(lacking, most=6)}"
    return [f"{subject} cannot be estimated (NaN), as {cause}."]


def error_notes(fit: Estimates) -> Sequence[str]:
    """Those that bear on the standard errors."""
    return fit.notes if fit.perfect else fit.covariance.notes(fit)
