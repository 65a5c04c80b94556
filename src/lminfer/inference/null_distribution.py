"""What a procedure's statistics are compared with. This one is t and F, or z and χ²."""

from collections.abc import Sequence

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.directions import overall_directions
from lminfer.fitting.estimates import Estimates
from lminfer.inference.families import Family, adjusted_rows, against_margin
from lminfer.inference.wald import FTest, TRows, classical_f, f_test, t_rows
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Linear
from lminfer.table import Table


class NullDistribution:
    """By default, the model's own. The covariance gives the errors and the degrees of freedom."""

    resampled = False

    def __init__(
        self, fit: Estimates, covariance: Covariance | None = None, notes: Sequence[str] = ()
    ) -> None:
        self.fit, self.covariance, self.notes = fit, covariance or fit.covariance, notes

    def coefficient_rows(self, chosen: list[int] | slice, level: float) -> TRows:
        std_error, df = self.covariance.of_coefficients(self.fit)
        if isinstance(df, np.ndarray) and isinstance(chosen, list):
            df = np.broadcast_to(df, std_error.shape)[..., chosen]
        return t_rows(self.fit.solution.estimates[..., chosen], std_error[..., chosen], df, level=level)

    def rows(
        self,
        linear: Linear,
        *,
        level: float,
        null: Floats | None = None,
        alternative: str = "two-sided",
        margin: float | None = None,
        adjust: str = "none",
        families: Sequence[Family] = (),
    ) -> TRows:
        """The t rows of some quantities: one family, unless several are given."""
        q_coords, difference = linear.q_coords, linear.minus(0.0 if null is None else null)
        root, df = self.covariance.root(self.fit, q_coords), self.covariance.df(self.fit, q_coords)
        rows = t_rows(
            linear.estimate,
            row_norms(root),
            df,
            level=level,
            null=null,
            difference=difference,
            alternative=alternative,
        )
        if margin is not None:
            rows = against_margin(rows, margin)
        return self._adjusted(rows, q_coords, root, adjust, families or [Family(len(linear))])

    def _adjusted(
        self, rows: TRows, q_coords: Floats, root: Floats, adjust: str, families: Sequence[Family]
    ) -> TRows:
        return adjusted_rows(rows, q_coords, root, adjust, families)

    def f_test(self, directions: Floats, distances: Floats) -> FTest:
        return f_test(self.fit, directions, distances, self.covariance)

    @property
    def by_squares(self) -> bool:
        """Whether F is a ratio of mean squares, so that a test needs no directions."""
        return not self.covariance.own_df

    def overall_test(self) -> FTest:
        """The test of everything but the constant."""
        fit, solution = self.fit, self.fit.solution
        if self.by_squares:
            return classical_f(solution.regression_norm, fit.rank - solution.centred, fit)
        directions = overall_directions(fit)
        return self.f_test(directions, (directions @ solution.centred_effects[..., None])[..., 0])

    def described(self, table: Table, alpha: float) -> Table:
        """A table of F tests, with whatever its notes and its explanation must say of this distribution."""
        return table
