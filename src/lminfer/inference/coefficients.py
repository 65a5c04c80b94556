"""The coefficients and their covariance."""

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Reference
from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import named_positions
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.explanations.standard_errors import explained_by_coefficients
from lminfer.inference.given_rows import given_rows
from lminfer.inference.references import BlockColumns, chosen_reference
from lminfer.inference.wald import table_columns
from lminfer.numerics.solution import Q_COORDS
from lminfer.options import check_probability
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
    blocks: BlockColumns = None,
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
    distribution = chosen_reference(fit, reference, sigma, runs, seed, blocks)
    rows = distribution.coefficient_rows(chosen, level)
    return Table(
        table_columns(fit, {"term": names, **rows.columns}),
        title=f"Coefficients, with {percent(level)} confidence intervals",
        notes=(*affecting(fit.notes, names), *distribution.notes, *rows.resampling),
        steps=explained_by_coefficients(fit, rows, names, chosen, sigma),
    )


def vcov(fit: Estimates) -> Floats:
    """The coefficients' covariance matrix, NaN in the rows and columns of aliased ones."""
    solution = fit.solution
    root = fit.covariance.vcov_root(fit, solution.coefficient_forms[0, :, Q_COORDS:])
    root[~solution.kept] = np.nan
    with np.errstate(over="ignore"):
        return root @ root.T
