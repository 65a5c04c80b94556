"""A model from standard deviations and correlations alone. It has slopes, but no level."""

from dataclasses import replace
from typing import NoReturn

import numpy as np

from lminfer.errors import Error
from lminfer.fitting.effects import Effects
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.numerics.solving import solve
from lminfer.numerics.tiles import Columns
from lminfer.text.catalogue import summary

_NEED_MEANS = ("calibrate", "column means", "draw", "merge", "update")


class UnknownMeans(Effects):
    def worked(self, rows: Rows, columns: Columns) -> NoReturn:
        raise Error(summary.needs_means())

    def refusal(self, procedure: str) -> str | None:
        return summary.needs_means() if procedure in _NEED_MEANS else None

    def notes(self, fit: Estimates) -> list[str]:
        return [summary.no_intercept_without_means(about=fit.names[:1])]


def without_means(fit: Estimates) -> Estimates:
    """Solved again with each variable's origin unknown, which leaves NaN wherever it matters."""
    units = fit.schema.units.copy()
    units[0] = np.nan
    with np.errstate(invalid="ignore"):
        solution = solve(fit.design.plan, fit.moments, units)
    return replace(fit, solved=fit.solved._replace(solution=solution, effects=UnknownMeans()))
