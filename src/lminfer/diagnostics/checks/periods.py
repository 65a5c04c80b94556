"""Serial correlation in a model with a time column, where the order of the rows says nothing."""

import math
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.periods import Periods, periods_of
from lminfer.covariance.units import UnitLabels
from lminfer.data.opening import Data
from lminfer.diagnostics.checks.assumptions import ALPHA, Diagnosis, verdict_of
from lminfer.distributions.t_and_f import t_two_sided
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.text.catalogue import checks


def correlation_in_time(fit: Estimates, data: Data) -> Diagnosis:
    """The lag-one correlation of the periods' summed residuals. Taking out their mean alone gives −1/T."""
    periods = periods_of(fit)
    _, sums = reduce_rows(fit, partial(_sums, periods), partial(_united, periods), data=data)
    if not sums @ sums > 1e-12 * fit.n:
        return Diagnosis(detail=checks.periods_have_effects())
    correlation = min(float(sums[1:] @ sums[:-1] / (sums @ sums)) + 1 / len(sums), 1.0)
    z = correlation * math.sqrt(len(sums))
    p_value = float(t_two_sided(z, math.inf))
    finding = Diagnosis(z, p_value, correlation, verdict_of(p_value < ALPHA, abs(correlation) >= 0.15))
    return finding.allowed_for(checks.periods_correlate(correlation), "none, if it dies out with time")


def _sums(periods: Periods, rows: FittedRows) -> tuple[UnitLabels, Floats]:
    units, values = periods.units(rows), rows.residual / rows.fit.sigma
    if rows.weight is not None:
        values *= np.sqrt(rows.weight)
    if rows.count is not None:
        values *= rows.count
    return units.labels, np.bincount(units.codes, values, units.size).astype(float)


def _united(periods: Periods, parts: list[tuple[UnitLabels, Floats]]) -> tuple[UnitLabels, Floats]:
    labels, sums = zip(*([part for part in parts if len(part[1])] or parts), strict=True)
    united, places = periods.united(labels)
    return united, np.bincount(np.concatenate(places), np.concatenate(sums), len(united[0])).astype(float)
