"""What all the robust covariances share. In white coordinates the bread is I, and only the meat is left."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.columns import unnamed
from lminfer.covariance.clusters import cluster_column
from lminfer.covariance.coordinates import white_at
from lminfer.errors import counted, listed
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.estimates import Fit
from lminfer.fitting.rows import Rows
from lminfer.inference.wald import overall_test
from lminfer.memory import slices
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import WHITE

# The share of a white vector's length that rounding can put along the lone directions.
_MOST_LEANING = 1e-7
# A standard error this far below the largest possible for its white vector is rounding.
_NOISE = 1e-13
# Past this condition number of the root, a quadratic form would lose digits in its quiet directions.
_MOST_CONDITION = 100
_FEW_DF, _FEW_CLUSTERS = 4, 30


class Meat(NamedTuple):
    root: Floats  # rank × rank; the meat is SSE · root·rootᵀ
    lone: Floats  # orthonormal rows: the white directions that rest on one row or one cluster alone
    clusters: int = 0


def coefficient_whites(fit: Fit) -> Floats:
    """NaN for an aliased coefficient; the others are those of the model without it."""
    solution = fit._solution
    return np.where(solution.kept[:, None], solution.coefficient_forms[0, :, WHITE:], np.nan)


class Sandwich(Covariance):
    """HC0 to HC3, and CR1."""

    spherical = False
    _square: Doubles | None = None  # the quadratic form for a row's variance, once a prediction needs it

    def __init__(self, name: str, meat: Meat) -> None:
        self.name, self.meat = name, meat

    def rests_alone(self, white: Floats) -> Bools:
        """Whether each quantity depends on a row or cluster whose error no residual shows."""
        return row_norms(white @ self.meat.lone.T) > _MOST_LEANING * row_norms(white)

    def root(self, fit: Fit, white: Floats) -> Floats:
        root = white @ self.meat.root
        largest = np.abs(self.meat.root).max(initial=fit.n**-0.5)
        root[row_norms(root) < _NOISE * largest * row_norms(white)] = 0.0
        if len(self.meat.lone):
            root[self.rests_alone(white)] = np.nan
        return root * fit._solution.residual_norm

    def _df(self, fit: Fit) -> float:
        return self.meat.clusters - 1 if self.meat.clusters else fit.df_resid

    def df(self, fit: Fit, white: Floats) -> Floats | float:
        return self._df(fit)

    def joint(self, fit: Fit, white: Floats) -> tuple[float, float]:
        return 1.0, self._df(fit)

    def _coefficient_errors(self, fit: Fit) -> Floats:
        return np.where(fit._solution.kept, row_norms(self.root(fit, coefficient_whites(fit))), np.nan)

    def of_coefficients(self, fit: Fit) -> tuple[Floats, Floats | float]:
        return self._coefficient_errors(fit), self._df(fit)

    @cached_property
    def _well_conditioned(self) -> bool:
        lengths = np.linalg.svd(self.meat.root, compute_uv=False)
        return bool(len(lengths) and lengths[-1] > max(lengths[0] / _MOST_CONDITION, _NOISE**0.5))

    def of_means(self, fit: Fit, rows: Rows) -> tuple[Floats, Floats | float]:
        if len(self.meat.lone) or not self._well_conditioned:
            return self._of_white_rows(fit, rows)
        if self._square is None:
            self._square = fit._solution.row_square(self.meat.root)
        std_error = rows.evaluate(fit._solution.row_forms[:, :0], self._square)[0, 0]
        np.sqrt(np.maximum(std_error, 0.0, out=std_error), out=std_error)
        std_error *= fit._solution.residual_norm
        std_error[np.isnan(rows.variance)] = np.nan
        return std_error, self._df(fit)

    def _of_white_rows(self, fit: Fit, rows: Rows) -> tuple[Floats, Floats]:
        places, unknown = rows.places, np.isnan(rows.variance)
        std_error, df = np.empty((2, len(places)))
        for some in slices(len(places), fit.rank):
            white = white_at(rows, places[some])
            white[unknown[some]] = np.nan
            std_error[some], df[some] = row_norms(self.root(fit, white)), self.df(fit, white)
        return std_error, df

    def notes(self, fit: Fit) -> list[str]:
        return [self._description(fit), *(self._warnings(fit) if fit.df_resid else ())]

    def _description(self, fit: Fit) -> str:
        if not self.meat.clusters:
            return f"Standard errors and tests are robust to unequal variances ({self.name})."
        column = cluster_column(fit)
        named = "" if column == unnamed("cluster") else f" of {column}"
        df = "Satterthwaite" if self.name == "CR2" else f"{self.meat.clusters - 1:,}"
        return (
            f"Standard errors and tests are cluster-robust ({self.name}), from {self.meat.clusters:,} "
            f"clusters{named}, with {df} degrees of freedom."
        )

    def _warnings(self, fit: Fit) -> Iterator[str]:
        names, clusters = np.array(fit._design.names), self.meat.clusters
        std_error, df = self.of_coefficients(fit)
        if len(self.meat.lone):
            alone = names[self.rests_alone(coefficient_whites(fit))]
            yield (
                f"What rests on one {'cluster alone' if clusters else 'row alone (leverage 1)'} has no "
                f"robust standard error, so it is NaN: {listed(alone)}. The same holds for any test or "
                "prediction that rests there."
            )
        elif fit._solution.residual_norm > 0:
            test = overall_test(fit, self)
            if test.df_num and np.isnan(test.statistic):
                cause = f"{clusters:,} clusters are too few" if clusters else "too few residuals are not zero"
                restrictions = counted(test.df_num, "restriction")
                yield f"The overall F test is NaN: {cause} to test {restrictions} at once."
        if (flat := std_error == 0).any() and fit._solution.residual_norm > 0:
            yield f"The residuals show no variation for {listed(names[flat])}, so there is no test."
        if self.name == "CR1" and clusters < _FEW_CLUSTERS:
            yield 'With so few clusters, CR1 can reject a true null far too often. Prefer cov="CR2".'
        elif clusters and (few := np.less(df, _FEW_DF) & (std_error > 0)).any():
            yield (
                f"There are fewer than {_FEW_DF} effective degrees of freedom for {listed(names[few])}: "
                "very few clusters carry the information, so treat the tests and intervals as rough."
            )
