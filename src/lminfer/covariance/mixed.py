"""The covariance of a REML fit: that of GLS at the estimated variances, with Satterthwaite's df."""

from dataclasses import replace

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.covariance import Covariance, Method
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.mixed.degrees import Degrees, Variance
from lminfer.fitting.mixed.effects import RandomEffects, with_random_effects
from lminfer.fitting.mixed.rows import RandomRows
from lminfer.fitting.rows import Rows
from lminfer.numerics.solution import Q_COORDS
from lminfer.text.catalogue import mixed as words


def _grouped(rows: Rows) -> RandomRows:
    assert isinstance(rows.fit.effects, RandomEffects)
    return rows.fit.effects.grouped(rows)


class Satterthwaite(Covariance):
    name = "REML"
    spherical = True

    def __init__(self, degrees: Degrees) -> None:
        self.degrees = degrees

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        return q_coords * fit.sigma

    def df(self, fit: Estimates, q_coords: Floats) -> Floats:
        return self.degrees.of_quantities(q_coords)

    def joint(self, fit: Estimates, directions: Floats) -> tuple[float, float]:
        return 1.0, self.degrees.joint(directions)

    def of_coefficients(self, fit: Estimates) -> tuple[Floats, Floats]:
        solution = fit.solution
        df = self.df(fit, solution.coefficient_forms[0, :, Q_COORDS:])
        return solution.unscaled_errors * fit.sigma, np.where(solution.kept, df, np.nan)

    def method(self, fit: Estimates) -> Method:
        return Method(self.name, self.own_df, words.method())

    def _of_rows(self, fit: Estimates, rows: Rows, variance: Variance) -> tuple[Floats, Floats]:
        variance = variance._replace(ratio=np.where(np.isnan(rows.mean), np.nan, variance.ratio))
        return np.sqrt(variance.ratio) * fit.sigma, self.degrees.of_variance(variance)

    def of_means(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats]:
        return self._of_rows(fit, rows, _grouped(rows).error(rows.q_coords()))

    def of_cases(self, fit: Estimates, rows: Rows, scatter: Floats | float) -> tuple[Floats, Floats]:
        grouped = _grouped(rows)
        mean, unknown = grouped.error(rows.q_coords()), grouped.unknown()
        whole = Variance(mean.ratio + unknown.ratio + scatter, mean.changes + unknown.changes)
        return self._of_rows(fit, rows, whole)


def by_reml(fit: Estimates) -> Estimates:
    """From the least-squares fit of a formula's fixed terms to the fit of it all."""
    if fit.solved.sufficient.groups is None:
        return fit
    solved = with_random_effects(fit.solved)
    if not isinstance(solved.effects, RandomEffects):
        return fit
    return replace(fit, solved=solved, covariance=Satterthwaite(solved.effects.variances.degrees))
