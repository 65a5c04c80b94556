"""The simulated errors, on the scale of weighted rows: mean 0 and, on average, variance 1."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.periods import periods_of
from lminfer.covariance.units import Clustering
from lminfer.errors import Error
from lminfer.fitting.directions import FULL_LEVERAGE
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span
from lminfer.text.catalogue import simulation as words

_SERIAL_CORRELATION = 0.7


class ErrorDistribution(NamedTuple):
    name: str = "normal"
    deviations: Floats | None = None  # of each row, if they differ
    central_deviation: float = 1.0  # at the mean of the rows
    pool: Floats | None = None  # what is resampled
    clusters: tuple[Ints, ...] = ()  # each row's, in each way
    periods: Ints | None = None  # each row's, in order of time
    # Sampling weights say nothing of variances, so the errors are weighted as the rows are.
    root_weight: Floats | float = 1.0

    def independent(self, random: "np.random.Generator", shape: tuple[int, int]) -> Floats:
        if self.pool is not None:
            return random.choice(self.pool, shape)
        if self.name == "heavy":
            return random.standard_t(3, shape) / math.sqrt(3)
        if self.name == "skewed":
            return random.standard_exponential(shape) - 1
        return random.standard_normal(shape)

    def of_rows(self, random: "np.random.Generator", shape: tuple[int, int]) -> Floats:
        """The errors of whole data sets, a row a run."""
        errors, runs = self.independent(random, shape), shape[0]
        if self.deviations is not None:
            errors *= self.deviations
        if self.clusters:
            for codes in self.clusters:
                errors += (
                    random.standard_normal((runs, codes.max() + 1))[:, codes] / len(self.clusters) ** 0.5
                )
            errors *= math.sqrt(0.5)
        if self.periods is not None:
            shared = _autoregressive(random, runs, int(self.periods.max()) + 1)
            is_series = shared.shape == errors.shape
            errors = (
                shared[:, self.periods] if is_series else (errors + shared[:, self.periods]) * math.sqrt(0.5)
            )
        errors *= self.root_weight
        return errors


def _autoregressive(random: "np.random.Generator", runs: int, periods: int) -> Floats:
    from scipy.signal import lfilter

    shocks = random.standard_normal((runs, periods))
    shocks[:, 1:] *= math.sqrt(1 - _SERIAL_CORRELATION**2)
    return np.asarray(lfilter([1.0], [1.0, -_SERIAL_CORRELATION], shocks))


def error_distribution(name: str, fit: Estimates, span: Span) -> ErrorDistribution:
    dependence = fit.dependence
    plain = ErrorDistribution(name, root_weight=span.root_weight if dependence.sampling else 1.0)
    if name == "unequal":
        variances = _unequal_variances(fit, span)
        return plain._replace(
            deviations=np.sqrt(variances / variances.mean()),
            central_deviation=1 / math.sqrt(variances.mean()),
        )
    if name == "residuals":
        free = span.leverage < FULL_LEVERAGE
        pool = (
            (span.residual / plain.root_weight)[free]
            / (fit.sigma or math.inf)
            / np.sqrt(1 - span.leverage[free])
        )
        if not pool.std() > 1e-8:
            raise Error(words.constant_residuals())
        return plain._replace(pool=(pool - pool.mean()) / pool.std())
    if name == "clustered":
        strata = () if dependence.strata is None else (dependence.strata,)
        ways = (Clustering((*strata, *way)).of_span(fit, span).codes for way in dependence.clusters)
        return plain._replace(clusters=tuple(ways))
    if name == "serial":
        timed = dependence.time is not None
        return plain._replace(periods=periods_of(fit).of_span(fit, span).codes if timed else np.arange(fit.n))
    return plain


def _unequal_variances(fit: Estimates, span: Span) -> Floats:
    solution = fit.solution
    trend = span.vectors(solution.centred_effects[None] / (solution.total_norm or 1.0))[0] / span.root_weight
    if not solution.regression_norm > 0 or not trend.std() > 0:
        trend = np.arange(float(fit.n))
    # Clipped, so that one far row does not take all of the variance.
    variances: Floats = np.exp(np.clip((trend - trend.mean()) / trend.std(), -3, 3))
    return variances
