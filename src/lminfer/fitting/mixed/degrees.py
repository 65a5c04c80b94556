"""Satterthwaite's degrees of freedom, as lmerTest has them.

An estimated variance v has 2 / Var(log v) of them. With β and σ profiled out, that is
1 / df = 1 / (n − rank) + Σ (change in log v)², over some *axes*: independent errors in the entries of Ψ.
"""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.directions import unit_rows
from lminfer.fitting.mixed.criterion import Criterion
from lminfer.fitting.mixed.newton import Chart


class Variance(NamedTuple):
    """A variance for each of some quantities, over σ², and its change along each axis."""

    ratio: Floats
    changes: Floats


def error_axes(best: Criterion) -> Floats:
    """Changes of the parameters, a row each, whose squares sum to half their covariance.

    That is the inverse of the observed information. What is on the boundary counts as known.
    """
    chart = Chart(best.problem, best.parameters)
    hessian = chart.derivatives(*best.derivatives(exact=True)).hessian[np.ix_(chart.free, chart.free)]
    curvatures, axes = np.linalg.eigh(hessian)
    curved = curvatures > 1e-8
    changes: Floats = chart.jacobian[:, chart.free] @ axes[:, curved] / np.sqrt(curvatures[curved])
    return changes.T


class Degrees(NamedTuple):
    df_resid: float  # n − rank
    scale_errors: Floats  # the change in log σ² along each axis
    fixed_errors: Floats  # the change in the coefficients' covariance over σ², in Q coordinates

    @classmethod
    def at(cls, best: Criterion, axes: Floats) -> "Degrees":
        fixed_errors = np.tensordot(axes, best.sensitivities[:, :-1, :-1], 1)
        return cls(best.problem.df, axes @ best.squares.gradient, fixed_errors)

    @property
    def of_residual(self) -> float:
        return 1 / (1 / self.df_resid + float(self.scale_errors @ self.scale_errors))

    def variance(self, q_coords: Floats) -> Variance:
        changes = [np.sum(q_coords @ change * q_coords, axis=1) for change in self.fixed_errors]
        return Variance(np.sum(q_coords**2, axis=1), np.reshape(changes, (len(changes), len(q_coords))))

    def of_variance(self, variance: Variance) -> Floats:
        """At least 1: the approximation fails for a variance that is mostly a ratio estimated near zero."""
        changes = variance.changes / np.where(variance.ratio == 0, np.inf, variance.ratio)
        df: Floats = 1 / (1 / self.df_resid + np.sum((changes + self.scale_errors[:, None]) ** 2, axis=0))
        return np.where(np.isnan(variance.ratio), np.nan, np.maximum(df, 1.0))

    def of_quantities(self, q_coords: Floats) -> Floats:
        return self.of_variance(self.variance(unit_rows(q_coords)))

    def joint(self, q_coords: Floats) -> float:
        """Fai and Cornelius's: those of the F that has the mean of some independent squared t statistics.

        lmerTest takes their directions from the covariance of the hypothesis as it was written. Here they are
        those whose degrees of freedom differ most, so that no unit, origin or coding enters.
        """
        directions = np.linalg.qr(q_coords.T)[0].T
        changes = directions @ self.fixed_errors @ directions.T
        changes += self.scale_errors[:, None, None] * np.eye(len(directions))
        df = self.of_quantities(np.linalg.eigh(np.sum(changes @ changes, axis=0))[1].T @ directions)
        if not len(df) or df.min() <= 2:  # that t² has no mean
            return float(df.min()) if len(df) else math.nan
        return 2 + 1 / float(np.mean(1 / (df - 2)))
