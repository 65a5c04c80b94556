"""Giving a model its rows, when it was loaded, merged or made from a summary."""

from dataclasses import replace

from lminfer.columns import Numbers, Temporal
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.second_pass import own_source
from lminfer.formula.conforming import as_fitted
from lminfer.passes import until_settled


def given_rows(fit: Estimates, data: Data) -> Estimates:
    """The model, reading its rows from `data` if that is given. A saved covariance is made whole."""
    if data is None:
        return fit
    fit = replace(fit, source=own_source(fit, data))
    fit = replace(fit, solved=fit.effects.with_rows(fit))
    return replace(fit, covariance=fit.covariance.with_rows(fit))


def temporal_of(fit: Estimates, name: str) -> Temporal | None:
    """What a column of the kind "date" holds; None without the rows, as only they tell."""
    try:
        batch = until_settled(lambda: next(own_source(fit).batches([name])))
        column = as_fitted(fit.schema, name, batch.column(name), batch.locate)
    except (Error, OSError, StopIteration):
        return None
    return column.temporal if isinstance(column, Numbers) else None
