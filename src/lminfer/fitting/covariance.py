"""The classical covariance, whose methods are what every other kind must supply.

Quantities are given by their Q coordinates (see `numerics/solution.py`), a row each.
"""

from typing import TYPE_CHECKING

import numpy as np

from lminfer.arrays import Floats

if TYPE_CHECKING:
    from lminfer.fitting.estimates import Estimates
    from lminfer.fitting.rows import Rows


class Covariance:
    name = "classical"
    spherical = True  # whether orthonormal Q coordinates give uncorrelated quantities of equal variance

    def root(self, fit: "Estimates", q_coords: Floats) -> Floats:
        """A matrix A, a row a quantity, such that A·Aᵀ is their covariance. An undefined row is NaN."""
        return q_coords * fit.sigma

    def df(self, fit: "Estimates", q_coords: Floats) -> Floats | float:
        """The degrees of freedom of each quantity's t, or one number for all."""
        return fit.df_resid

    def joint(self, fit: "Estimates", q_coords: Floats) -> tuple[float, float]:
        """For independent quantities: what multiplies Wald / q to give an F, and its denominator's df."""
        return 1.0, fit.df_resid

    def of_coefficients(self, fit: "Estimates") -> tuple[Floats, Floats | float]:
        """The standard errors and degrees of freedom of the coefficients."""
        return fit.solution.unscaled_errors * fit.sigma, fit.df_resid

    def of_means(self, fit: "Estimates", rows: "Rows") -> tuple[Floats, Floats | float]:
        """The standard errors and degrees of freedom of the mean response at some rows."""
        return np.multiply(rows.unscaled_error, fit.sigma), fit.df_resid

    def notes(self, fit: "Estimates") -> list[str]:
        return []


CLASSICAL = Covariance()
