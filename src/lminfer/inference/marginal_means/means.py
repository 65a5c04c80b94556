"""Adjusted means of a factor's levels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lminfer.choices import Adjustment, Average, Scale
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.explanations.t_tests import TExplanation
from lminfer.inference.families import check_adjust
from lminfer.inference.given_rows import given_rows
from lminfer.inference.marginal_means.adjusted_means import adjusted_means
from lminfer.inference.marginal_means.axes import Names
from lminfer.inference.marginal_means.describing import (
    level_columns,
    settings,
    standard_error_notes,
    undefined_notes,
)
from lminfer.inference.marginal_means.letters import letters_of
from lminfer.inference.marginal_means.ratios import compared_on
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.response.scale import scale_of
from lminfer.options import check_probability
from lminfer.table import Step, Table
from lminfer.table.digits import percent
from lminfer.text.catalogue import contrasts as words
from lminfer.text.catalogue import marginal


def means(
    fit: Estimates,
    term: Names,
    *,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    average: Average = "equal",
    letters: bool = False,
    adjust: Adjustment | None = None,
    scale: Scale = "formula",
    level: float = 0.95,
    data: Data = None,
) -> Table:
    """The model's mean response at each level of a factor, or each combination of several ("a:b").

    The other factors' levels get equal weight, and covariates are held at their means. `by` gives the means
    within each level of other factors. `at` chooses one or several values of a covariate, or some levels of a
    factor. A mean that needs an empty cell is NaN. `average="observed"` gives the mean prediction over the
    rows used, with the factor set to each level in every row; `by` then parts the rows. With `letters`,
    levels share a letter exactly when `contrasts`, under the same `adjust`, does not tell them apart.
    `scale="response"` undoes the formula's transform of y, which gives medians.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + origin", "examples/cars.csv")
    >>> model.means("origin", at={"weight": 3000})["origin"].tolist()
    ['America', 'Europe', 'Japan']
    """
    level = check_probability(level, "level")
    if adjust is not None and not letters:
        raise Error(words.adjust_needs_letters())
    fit.require("means")
    fit = given_rows(fit, data)
    asked, units = adjusted_means(fit, term, by, at, average), scale_of(fit, scale)
    grid, compared, groups = asked.grid, asked.compared, asked.groups
    linear = grid.linear(asked.weights)
    tests = NullDistribution(fit).rows(linear, level=level)
    numbers = {name: tests.columns[name] for name in ("estimate", "std_error", "df", "lower", "upper")}
    rows = np.arange(grid.size)
    names = settings(grid, [*compared, *groups], rows)
    notes, columns = asked.notes(), level_columns(grid, [*groups, *compared], rows) | numbers
    working = [Step("Mean", marginal.how_a_mean_is_taken(notes[:2]))]
    if letters:
        columns["letters"], note = letters_of(
            compared_on(units, asked).means,
            units.back(linear.estimate),
            check_adjust(adjust or "exact"),
            level,
        )
        notes.append(note)
        working.append(Step("Letters", note))
    undefined = undefined_notes(grid, "mean", names, linear.estimable, rows[~linear.estimable])
    table = Table(
        columns,
        title=f"Adjusted {units.centre}s of {units.name}, with {percent(level)} confidence intervals",
        notes=[*notes, *undefined, *units.notes(), *standard_error_notes(fit)],
        steps=TExplanation(tests._replace(columns=numbers), names, working),
    )
    return units.turned_back(table)
