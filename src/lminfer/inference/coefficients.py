"""The coefficients and their covariance."""

from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.estimates import Estimates
from lminfer.inference import explaining
from lminfer.inference.references import chosen_reference
from lminfer.inference.wald import t_rows
from lminfer.numerics.solution import Q_COORDS
from lminfer.options import check_probability
from lminfer.table import Table
from lminfer.text.message import affecting


def coefficients(
    fit: Estimates, *, level: float = 0.95, reference: str = "exact", sigma: float | None = None
) -> Table:
    """A row a coefficient, with its t test against zero and its confidence interval.

    An aliased coefficient is NaN, and the others are those of the model without it.
    `reference="asymptotic"`, or a known `sigma`, gives z in place of t, and `df` is then infinite.
    """
    level = check_probability(level, "level")
    covariance, notes = fit.covariance, affecting(fit.notes, fit.design.names)
    if sigma is not None or not (isinstance(reference, str) and reference == "exact"):
        covariance, more = chosen_reference(fit, reference, sigma)
        notes += more
    std_error, df = covariance.of_coefficients(fit)
    columns: dict[str, Any] = {
        "term": fit.design.names,
        **t_rows(fit.solution.estimates, std_error, df, level=level),
    }
    working = partial(explaining.error_working, std_error, fit.covariance.method(fit), fit.sigma, sigma, ())
    return Table(
        columns,
        title=f"Coefficients, with {explaining.percent(level)} confidence intervals",
        notes=notes,
        steps=partial(explaining.t_table_steps, columns, level=level, working=working),
    )


def vcov(fit: Estimates) -> Floats:
    """The coefficients' covariance matrix, NaN in the rows and columns of aliased ones."""
    solution = fit.solution
    root = fit.covariance.vcov_root(fit, solution.coefficient_forms[0, :, Q_COORDS:])
    root[~solution.kept] = np.nan
    with np.errstate(over="ignore"):
        return root @ root.T
