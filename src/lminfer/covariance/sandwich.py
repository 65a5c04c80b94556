"""What all the robust covariances share. In Q coordinates the bread is I, and only the meat is left."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.columns import unnamed
from lminfer.covariance.clusters import cluster_column
from lminfer.covariance.coordinates import q_coords_at
from lminfer.errors import counted, listed
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.inference.wald import overall_test
from lminfer.memory import slices
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Q_COORDS

# The share of a quantity's length in Q that rounding can put along the lone directions.
_MOST_LEANING = 1e-7
# A standard error this far below the largest possible for its Q coordinates is rounding.
_NOISE = 1e-13
# Past this condition number of the root, a quadratic form would lose digits in its quiet directions.
_MOST_CONDITION = 100
_FEW_DF, _FEW_CLUSTERS = 4, 30


class Meat(NamedTuple):
    root: Floats  # rank × rank; the meat is SSE · root·rootᵀ
    lone: (
        Floats  # orthonormal rows: the directions in Q coordinates that rest on one row or one cluster alone
    )
    clusters: int = 0


def coefficient_q_coords(fit: Estimates) -> Floats:
    """NaN for an aliased coefficient; the others are those of the model without it."""
    solution = fit.solution
    return np.where(solution.kept[:, None], solution.coefficient_forms[0, :, Q_COORDS:], np.nan)


class Sandwich(Covariance):
    """HC0 to HC3, and CR1."""

    spherical = False
    _square: Doubles | None = None  # the quadratic form for a row's variance, once a prediction needs it

    def __init__(self, name: str, meat: Meat) -> None:
        self.name, self.meat = name, meat

    def rests_alone(self, q_coords: Floats) -> Bools:
        """Whether each quantity depends on a row or cluster whose error no residual shows."""
        return row_norms(q_coords @ self.meat.lone.T) > _MOST_LEANING * row_norms(q_coords)

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        root = q_coords @ self.meat.root
        largest = np.abs(self.meat.root).max(initial=fit.n**-0.5)
        root[row_norms(root) < _NOISE * largest * row_norms(q_coords)] = 0.0
        if len(self.meat.lone):
            root[self.rests_alone(q_coords)] = np.nan
        return root * fit.solution.residual_norm

    def _df(self, fit: Estimates) -> float:
        return self.meat.clusters - 1 if self.meat.clusters else fit.df_resid

    def df(self, fit: Estimates, q_coords: Floats) -> Floats | float:
        return self._df(fit)

    def joint(self, fit: Estimates, q_coords: Floats) -> tuple[float, float]:
        return 1.0, self._df(fit)

    def _coefficient_errors(self, fit: Estimates) -> Floats:
        return np.where(fit.solution.kept, row_norms(self.root(fit, coefficient_q_coords(fit))), np.nan)

    def of_coefficients(self, fit: Estimates) -> tuple[Floats, Floats | float]:
        return self._coefficient_errors(fit), self._df(fit)

    @cached_property
    def _well_conditioned(self) -> bool:
        lengths = np.linalg.svd(self.meat.root, compute_uv=False)
        return bool(len(lengths) and lengths[-1] > max(lengths[0] / _MOST_CONDITION, _NOISE**0.5))

    def of_means(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats | float]:
        if len(self.meat.lone) or not self._well_conditioned:
            return self._of_q_rows(fit, rows)
        if self._square is None:
            self._square = fit.solution.row_square(self.meat.root)
        std_error = rows.evaluate(fit.solution.row_forms[:, :0], self._square)[0, 0]
        np.sqrt(np.maximum(std_error, 0.0, out=std_error), out=std_error)
        std_error *= fit.solution.residual_norm
        std_error[np.isnan(rows.variance)] = np.nan
        return std_error, self._df(fit)

    def _of_q_rows(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats]:
        places, unknown = rows.places, np.isnan(rows.variance)
        std_error, df = np.empty((2, len(places)))
        for some in slices(len(places), fit.rank):
            q_coords = q_coords_at(rows, places[some])
            q_coords[unknown[some]] = np.nan
            std_error[some], df[some] = row_norms(self.root(fit, q_coords)), self.df(fit, q_coords)
        return std_error, df

    def notes(self, fit: Estimates) -> list[str]:
        return [self._description(fit), *(self._warnings(fit) if fit.df_resid else ())]

    def _description(self, fit: Estimates) -> str:
        if not self.meat.clusters:
            return f"Standard errors and tests are robust to unequal variances ({self.name})."
        column = cluster_column(fit)
        named = "" if column == unnamed("cluster") else f" of {column}"
        df = "Satterthwaite" if self.name == "CR2" else f"{self.meat.clusters - 1:,}"
        return (
            f"Standard errors and tests are cluster-robust ({self.name}), from {self.meat.clusters:,} "
            f"clusters{named}, with {df} degrees of freedom."
        )

    def _warnings(self, fit: Estimates) -> Iterator[str]:
        names, clusters = np.array(fit.design.names), self.meat.clusters
        std_error, df = self.of_coefficients(fit)
        if len(self.meat.lone):
            alone = names[self.rests_alone(coefficient_q_coords(fit))]
            yield (
                f"What rests on one {'cluster alone' if clusters else 'row alone (leverage 1)'} has no "
                f"robust standard error, so it is NaN: {listed(alone)}. The same holds for any test or "
                "prediction that rests there."
            )
        elif fit.solution.residual_norm > 0:
            test = overall_test(fit, self)
            if test.df_num and np.isnan(test.statistic):
                cause = f"{clusters:,} clusters are too few" if clusters else "too few residuals are not zero"
                restrictions = counted(test.df_num, "restriction")
                yield f"The overall F test is NaN: {cause} to test {restrictions} at once."
        if (flat := std_error == 0).any() and fit.solution.residual_norm > 0:
            yield f"The residuals show no variation for {listed(names[flat])}, so there is no test."
        if self.name == "CR1" and clusters < _FEW_CLUSTERS:
            yield 'With so few clusters, CR1 can reject a true null far too often. Prefer cov="CR2".'
        elif clusters and (few := np.less(df, _FEW_DF) & (std_error > 0)).any():
            yield (
                f"There are fewer than {_FEW_DF} effective degrees of freedom for {listed(names[few])}: "
                "very few clusters carry the information, so treat the tests and intervals as rough."
            )
