"""Giving a model its rows, when it was loaded, merged or made from a summary."""

from dataclasses import replace

from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.second_pass import own_source


def given_rows(fit: Estimates, data: Data) -> Estimates:
    """The model, reading its rows from `data` if that is given. A saved covariance is made whole."""
    if data is None:
        return fit
    fit = replace(fit, source=own_source(fit, data))
    fit = replace(fit, solved=fit.effects.with_rows(fit))
    return replace(fit, covariance=fit.covariance.with_rows(fit))
