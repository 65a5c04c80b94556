"""Variance inflation, and the influence of rows."""

from collections.abc import Sequence

from lminfer.errors import listed
from lminfer.text.message import fixed, message

no_predictors = fixed("The model has no predictors, so there is no variance inflation to measure.")
from_zero = fixed("With no intercept, the columns are measured from zero and not from their means.")
powers_inflate = fixed(
    "Powers and interactions resemble their own parts, by an amount that depends on the origin and the "
    "reference levels. That inflation harms no prediction; center() removes much of it."
)
leverage_one = fixed(
    "A row with leverage 1 is fitted exactly whatever its response, so its measures are undefined."
)
rows_used = fixed("Only the rows used are here; row is each one's place in the data, from 0.")
residual_unweighted = fixed(
    "residual is the response less fitted, not weighted; the other measures use the weights."
)
one_copy = fixed("A row with a frequency has the measures of one of its copies.")
exact_without_a_row = fixed(
    "Without any one row the fit would be exact, so studentized and dffits are undefined."
)


@message
def without_aliased(names: Sequence[str]) -> str:
    return f"These are for the model without {listed(names)}; with an aliased column, inflation is infinite."


@message
def ignores_covariance(covariance: str) -> str:
    return f"These describe the predictors alone, and ignore the {covariance} covariance."


@message
def classical_sigma(covariance: str) -> str:
    return f"These measures use the classical σ, not the {covariance} covariance."
