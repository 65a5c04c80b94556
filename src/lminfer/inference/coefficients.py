"""The coefficients and their covariance."""

from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Reference
from lminfer.data.opening import Data
from lminfer.fitting.covariance import coefficient_q_coords
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import named_positions
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference import explaining
from lminfer.inference.given_rows import given_rows
from lminfer.inference.one_predictor import in_scalars
from lminfer.inference.references import Blocks, chosen_reference
from lminfer.inference.resampled import resampled_columns, with_reference
from lminfer.inference.wald import t_rows, table_columns
from lminfer.numerics.solution import Q_COORDS
from lminfer.options import check_probability
from lminfer.resampling.reference import Resampled
from lminfer.stacks import vectorised
from lminfer.table import Table
from lminfer.table.digits import percent
from lminfer.text.message import affecting


@vectorised("level", "sigma")
def coefficients(
    fit: Estimates,
    *terms: str,
    level: float = 0.95,
    reference: Reference = "exact",
    sigma: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    blocks: Blocks = None,
    data: Data = None,
) -> Table:
    """A row a coefficient, with its t test against zero and its confidence interval.

    `terms` keeps only those terms or coefficients.
    An aliased coefficient is NaN, and the others are those of the model without it.
    `reference="asymptotic"`, or a known `sigma`, gives z in place of t, and `df` is then infinite.
    "bootstrap" (wild) and "permutation" (within `blocks`) take p-values and limits from `runs=9999` draws
    under the null, made from `seed=0`. A loaded model needs its `data` for them.
    """
    level = check_probability(level, "level")
    chosen = named_positions(vocabulary_of(fit.design), terms) if terms else slice(None)
    names = fit.design.names if isinstance(chosen, slice) else [fit.design.names[at] for at in chosen]
    fit = given_rows(fit, data)
    covariance, notes = chosen_reference(fit, reference, sigma, runs, seed, blocks)
    std_error, df = covariance.of_coefficients(fit)
    if terms and isinstance(df, np.ndarray):
        df = np.broadcast_to(df, std_error.shape)[..., chosen]
    std_error = std_error[..., chosen]
    rows = t_rows(fit.solution.estimates[..., chosen], std_error, df, level=level)
    if isinstance(covariance, Resampled):
        q_coords = coefficient_q_coords(fit)[chosen]
        rows = resampled_columns(covariance, rows, q_coords, rows["estimate"], level=level)[0]
    columns: dict[str, Any] = {"term": names, **rows}
    working = partial(explaining.error_working, std_error, fit.covariance.method(fit), fit.sigma, sigma, ())
    table = Table(
        table_columns(fit, columns),
        title=f"Coefficients, with {percent(level)} confidence intervals",
        notes=affecting(fit.notes, names) + notes,
        steps=in_scalars(
            fit, partial(explaining.t_table_steps, columns, level=level, working=working), chosen, sigma
        ),
    )
    return with_reference(table, covariance, 1 - level)


def vcov(fit: Estimates) -> Floats:
    """The coefficients' covariance matrix, NaN in the rows and columns of aliased ones."""
    solution = fit.solution
    root = fit.covariance.vcov_root(fit, solution.coefficient_forms[0, :, Q_COORDS:])
    root[~solution.kept] = np.nan
    with np.errstate(over="ignore"):
        return root @ root.T
