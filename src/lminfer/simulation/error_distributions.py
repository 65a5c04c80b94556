"""The laws of the simulated errors, on the scale of weighted rows: mean 0 and, on average, variance 1."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.adjustments import FULL_LEVERAGE
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.geometry.span import Span

DESCRIPTIONS = {
    "normal": "independent and normal",
    "heavy": "independent and heavy-tailed (t on 3 degrees of freedom)",
    "skewed": "independent and skewed (exponential, less its mean)",
    "unequal": "independent and normal, with a variance that grows e-fold for each standard deviation of "
    "the fitted values",
    "residuals": "drawn independently from the model's own standardised residuals",
    "clustered": "normal, with a correlation of 0.5 within each cluster",
}


class ErrorDistribution(NamedTuple):
    name: str = "normal"
    deviations: Floats | None = None  # of each row, if they differ
    central_deviation: float = 1.0  # at the mean of the rows
    pool: Floats | None = None  # what is resampled
    clusters: Ints | None = None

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
        errors = self.independent(random, shape)
        if self.deviations is not None:
            errors *= self.deviations
        if self.clusters is not None:
            errors += random.standard_normal((shape[0], self.clusters.max() + 1))[:, self.clusters]
            errors *= math.sqrt(0.5)
        return errors


def law_on(name: str, fit: Estimates, span: Span) -> ErrorDistribution:
    if name == "unequal":
        return _unequal(fit, span)
    if name == "residuals":
        free = span.leverage < FULL_LEVERAGE
        pool = span.residual[free] / (fit.sigma or math.inf) / np.sqrt(1 - span.leverage[free])
        if not pool.std() > 1e-8:
            raise Error("The residuals do not vary, so there is nothing to draw from. Choose other errors.")
        return ErrorDistribution(name, pool=(pool - pool.mean()) / pool.std())
    return ErrorDistribution(name, clusters=span.cluster if name == "clustered" else None)


def _unequal(fit: Estimates, span: Span) -> ErrorDistribution:
    solution = fit.solution
    trend = span.vectors(solution.centred_effects[None] / (solution.total_norm or 1.0))[0] / span.root_weight
    if not solution.regression_norm > 0 or not trend.std() > 0:
        trend = np.arange(float(fit.n))
    # Clipped, so that one far row does not take all of the variance.
    variances = np.exp(np.clip((trend - trend.mean()) / trend.std(), -3, 3))
    return ErrorDistribution(
        "unequal", np.sqrt(variances / variances.mean()), 1 / math.sqrt(variances.mean())
    )
