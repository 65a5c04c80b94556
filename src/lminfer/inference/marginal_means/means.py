"""Adjusted means of a factor's levels."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.explaining import percent, t_table_steps
from lminfer.inference.given_rows import given_rows
from lminfer.inference.marginal_means.axes import chosen_values, resolve
from lminfer.inference.marginal_means.describing import (
    adjustment_notes,
    error_notes,
    level_columns,
    settings,
    undefined_notes,
)
from lminfer.inference.marginal_means.grid import Grid
from lminfer.inference.wald import df_column, errors_of, interval, t_multiplier
from lminfer.options import check_probability
from lminfer.table import Step, Table
from lminfer.text.catalogue import marginal

Names: TypeAlias = str | Sequence[str]


def means(
    fit: Estimates,
    term: Names,
    *,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    data: Data = None,
) -> Table:
    """The model's mean response at each level of a factor, or each combination of several ("a:b").

    The other factors' levels get equal weight, and covariates are held at their means. `by` gives the means
    within each level of other factors. `at` chooses one or several values of a covariate, or some levels of a
    factor. A mean that needs an empty cell is NaN.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + origin", "examples/cars.csv")
    >>> model.means("origin", at={"weight": 3000})["origin"].tolist()
    ['America', 'Europe', 'Japan']
    """
    level = check_probability(level, "level")
    fit = given_rows(fit, data)
    grid, compared, groups = grid_for(fit, term, by, at)
    linear = grid.linear(grid.weights())
    std_error, df = errors_of(fit, linear)
    numbers = {
        "estimate": linear.estimate,
        "std_error": std_error,
        "df": df_column(df, grid.size),
        **interval(linear.estimate, std_error * t_multiplier(level, df)),
    }
    rows = np.arange(grid.size)
    names = settings(grid, [*compared, *groups], rows)
    adjustment = adjustment_notes(grid, compared)
    how = Step("Mean", marginal.how_a_mean_is_taken(adjustment[:2]))
    return Table(
        level_columns(grid, [*groups, *compared], rows) | numbers,
        title=f"Adjusted means of {fit.schema.response_name}, with {percent(level)} confidence intervals",
        notes=[*adjustment, *undefined_notes(grid, "mean", names, linear.estimable, rows), *error_notes(fit)],
        steps=partial(t_table_steps, {"term": names, **numbers}, level=level, working=[how]),
    )


def grid_for(fit: Estimates, term: object, by: object, at: object) -> tuple[Grid, list[str], list[str]]:
    """The grid, the axes whose levels are compared, and those that form groups."""
    compared, groups = resolve(fit, term, "term"), [] if by is None else resolve(fit, by, "by")
    if not compared:
        raise Error(marginal.no_term())
    if twice := [name for name in groups if name in compared]:
        raise Error(marginal.term_in_by(twice[0]))
    grid = Grid(fit, [*compared, *groups], {} if at is None else chosen_values(fit, at))
    # What a compared factor is nested in tells its levels apart; any other added axis forms groups.
    parents = {parent for name in compared if name in grid.nests for parent in grid.nests[name].parents}
    compared += [name for name in grid.shown if name in parents and name not in (*compared, *groups)]
    groups += [name for name in grid.shown if name not in (*compared, *groups)]
    order = np.lexsort([grid.codes[name] for name in (*compared, *groups)])
    grid.codes = {name: codes[order] for name, codes in grid.codes.items()}
    return grid, compared, groups
