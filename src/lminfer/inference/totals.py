"""What follows from a model's sizes and sums of squares alone, for one model or for many at once."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints
from lminfer.fitting.estimates import Estimates
from lminfer.inference.wald import by_term


class Totals(NamedTuple):
    """Each is a column of one row, for each model. The norms are the square roots of the sums of squares."""

    n: Ints
    dropped: Ints
    rank: Ints
    centred: Bools
    regression_norm: Floats
    residual_norm: Floats
    total_norm: Floats
    log_weights: Floats
    absorbed: int = 0  # the rank of the effects that were taken out before these sums of squares

    @classmethod
    def of(cls, fit: Estimates) -> "Totals":
        solution, sufficient = fit.solution, fit.solved.sufficient
        sizes = fit.n, np.int64(sufficient.dropped), fit.rank, solution.centred
        norms = solution.regression_norm, solution.residual_norm, solution.total_norm
        return cls._make(
            [*(by_term([value]) for value in (*sizes, *norms, sufficient.log_weights)), fit.effects.rank]
        )

    @property
    def df_resid(self) -> Ints:
        return self.n - self.rank - self.absorbed

    @property
    def df_regression(self) -> Ints:
        return self.rank - self.centred

    @property
    def sigma(self) -> Floats:
        sigma: Floats = self.residual_norm / np.sqrt(positive(self.df_resid))
        return sigma


def positive(values: AnyArray) -> Floats:
    """NaN in place of what is not above zero."""
    return np.where(values > 0, values, np.nan).astype(float, copy=False)  # a huge count is a Python int


def stats_columns(totals: Totals, statistic: Floats, p_value: Floats) -> dict[str, AnyArray]:
    n, total, parameters = positive(totals.n), positive(totals.total_norm), totals.rank + totals.absorbed + 1
    unexplained = (totals.residual_norm / total) ** 2
    log_variance = 2 * np.log(positive(totals.residual_norm)) - np.log(n)
    log_lik = (totals.log_weights - n * (math.log(2 * math.pi) + 1 + log_variance)) / 2
    return {
        "n": totals.n,
        "n_dropped": totals.dropped,
        "rank": totals.rank + totals.absorbed,
        "df_resid": totals.df_resid,
        "sigma": totals.sigma,
        "r_squared": np.minimum((totals.regression_norm / total) ** 2, 1.0),
        "adj_r_squared": 1 - unexplained * (n - totals.centred) / positive(totals.df_resid),
        "statistic": statistic,
        "p_value": p_value,
        "log_lik": log_lik,
        "aic": 2 * parameters - 2 * log_lik,
        "bic": np.log(n) * parameters - 2 * log_lik,
    }
