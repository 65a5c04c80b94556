"""The covariance of a REML fit, with Satterthwaite's degrees of freedom as lmerTest has them.

An estimated variance v has 2 / Var(log v) degrees of freedom. With β and σ profiled out, that is
1 / df = 1 / (n − rank) + Σ (change in log v)², over independent errors in the variances' ratios.
"""

import math
from dataclasses import replace

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.covariance import Covariance, Method
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.mixed.effects import RandomEffects, with_random_effects
from lminfer.fitting.mixed.rows import GroupedRows, Variance
from lminfer.fitting.mixed.variances import Variances
from lminfer.fitting.rows import Rows
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Q_COORDS
from lminfer.text.catalogue import mixed as words


def _grouped(rows: Rows) -> GroupedRows:
    assert isinstance(rows.fit.effects, RandomEffects)
    return rows.fit.effects.grouped(rows)


class Satterthwaite(Covariance):
    name = "REML"
    spherical = True

    def __init__(self, variances: Variances) -> None:
        self.variances = variances

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        return q_coords * fit.sigma

    def _df(self, fit: Estimates, variance: Variance) -> Floats:
        """At least 1: the approximation fails for a variance that is mostly a ratio estimated near zero."""
        changes = variance.changes / np.where(variance.ratio == 0, np.inf, variance.ratio)
        changes += self.variances.scale_errors[:, None]
        df: Floats = 1 / (1 / fit.df_resid + np.sum(changes**2, axis=0))
        return np.where(np.isnan(variance.ratio), np.nan, np.maximum(df, 1.0))

    def df(self, fit: Estimates, q_coords: Floats) -> Floats:
        lengths = row_norms(q_coords)
        units = q_coords / np.where(lengths == 0, 1.0, lengths)[:, None]
        return self._df(fit, Variance.of_quantities(self.variances, units))

    def joint(self, fit: Estimates, q_coords: Floats) -> tuple[float, float]:
        """Fai and Cornelius's: the F with the mean of some independent squared t statistics.

        lmerTest takes their axes from the covariance of the hypothesis as written. Here they are those along
        which the degrees of freedom differ most, so that no unit, origin or coding enters.
        """
        variances, directions = self.variances, np.linalg.qr(q_coords.T)[0].T
        changes = directions @ variances.fixed_errors @ directions.T
        changes += variances.scale_errors[:, None, None] * np.eye(len(directions))
        df = self.df(fit, np.linalg.eigh(np.sum(changes @ changes, axis=0))[1].T @ directions)
        if not len(df) or df.min() <= 2:  # that t² has no mean
            return 1.0, float(df.min()) if len(df) else math.nan
        return 1.0, 2 + 1 / float(np.mean(1 / (df - 2)))

    def of_coefficients(self, fit: Estimates) -> tuple[Floats, Floats]:
        solution = fit.solution
        df = self.df(fit, solution.coefficient_forms[0, :, Q_COORDS:])
        return solution.unscaled_errors * fit.sigma, np.where(solution.kept, df, np.nan)

    def method(self, fit: Estimates) -> Method:
        return Method(self.name, False, words.method())

    def _of_rows(self, fit: Estimates, rows: Rows, variance: Variance) -> tuple[Floats, Floats]:
        variance = variance._replace(ratio=np.where(np.isnan(rows.mean), np.nan, variance.ratio))
        return np.sqrt(variance.ratio) * fit.sigma, self._df(fit, variance)

    def of_means(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats]:
        return self._of_rows(fit, rows, _grouped(rows).error(rows.q_coords()))

    def of_cases(self, fit: Estimates, rows: Rows, own: Floats | float) -> tuple[Floats, Floats]:
        grouped = _grouped(rows)
        mean, unknown = grouped.error(rows.q_coords()), grouped.unknown()
        whole = Variance(mean.ratio + unknown.ratio + own, mean.changes + unknown.changes)
        return self._of_rows(fit, rows, whole)


def by_reml(fit: Estimates) -> Estimates:
    """From the least-squares fit of a formula's fixed terms to the fit of it all."""
    if fit.solved.sufficient.groups is None:
        return fit
    solved = with_random_effects(fit.solved)
    if not isinstance(solved.effects, RandomEffects):
        return fit
    return replace(fit, solved=solved, covariance=Satterthwaite(solved.effects.variances))
