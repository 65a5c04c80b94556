"""What the tables of sums of squares share: their columns and their notes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.fitting.estimates import Estimates
from lminfer.inference.wald import FTest, by_term
from lminfer.stacks import PerModel, shared
from lminfer.text.catalogue import anova as words

AnovaColumns = Mapping[str, Any]
_NO_TEST = (math.nan,) * 4


def squared(norms: Sequence[float] | Floats) -> Floats:
    with np.errstate(over="ignore"):
        squares: Floats = np.square(np.array(norms, float))
    return squares


def square_columns(terms: Sequence[str], df: Sequence[PerModel], norms: Sequence[PerModel]) -> dict[str, Any]:
    """The columns from `term` to `mean_sq`."""
    counts, sum_sq = by_term(df), squared(by_term(norms))
    return {
        "term": terms,
        "df": counts,
        "sum_sq": sum_sq,
        "mean_sq": sum_sq / np.where(counts > 0, counts, np.nan),
    }


def regression_squares(fit: Estimates) -> dict[str, Any]:
    """Those columns for Regression, Error and Total."""
    solution = fit.solution
    df_regression = fit.rank - solution.centred
    df = df_regression, fit.df_resid, df_regression + fit.df_resid
    norms = solution.regression_norm, solution.residual_norm, solution.total_norm
    columns = square_columns(("Regression", "Error", "Total"), df, norms)
    columns["mean_sq"][..., 2] = np.nan
    return columns


def _positive(value: PerModel) -> Floats:
    """A column of one row, with NaN in place of what is not above zero."""
    column = by_term([value]).astype(float)  # a huge count is a Python int
    return np.where(column > 0, column, np.nan)


def fit_columns(fit: Estimates, test: FTest | None = None) -> dict[str, AnyArray]:
    """The columns of `stats`, given the overall test."""
    solution, sufficient, rank = fit.solution, fit.solved.sufficient, fit.rank + fit.effects.rank
    n, df, total = _positive(fit.n), _positive(fit.df_resid), _positive(solution.total_norm)
    residual, regression = by_term([solution.residual_norm]), by_term([solution.regression_norm])
    log_variance = 2 * np.log(_positive(solution.residual_norm)) - np.log(n)
    log_lik = (by_term([sufficient.log_weights]) - n * (math.log(2 * math.pi) + 1 + log_variance)) / 2
    columns = {
        "n": by_term([fit.n]),
        "n_dropped": by_term([np.int64(sufficient.dropped)]),
        "rank": by_term([rank]),
        "df_resid": by_term([fit.df_resid]),
        "sigma": residual / np.sqrt(df),
        "r_squared": np.minimum((regression / total) ** 2, 1.0),
        "adj_r_squared": 1 - (residual / total) ** 2 * (n - by_term([solution.centred])) / df,
        "statistic": by_term([test.statistic if test else math.nan]),
        "p_value": by_term([test.p_value if test else math.nan]),
        "log_lik": log_lik,
        "aic": 2 * (rank + 1) - 2 * log_lik,
        "bic": np.log(n) * (rank + 1) - 2 * log_lik,
    }
    return fit.effects.stats(fit, columns)


def f_columns(fit: Estimates | None, tests: Sequence[FTest | None], alpha: float) -> dict[str, Floats]:
    """The columns from `statistic` to `critical`, with `df_den` if the fit's covariance is a robust one."""
    rows = [
        (test.statistic, test.df_den, test.p_value, test.critical(alpha))
        if test and test.df_num
        else _NO_TEST
        for test in tests
    ]
    statistic, df_den, p_value, critical = (by_term(cells).astype(float) for cells in zip(*rows, strict=True))
    return {
        "statistic": statistic,
        **({"df_den": df_den} if fit and fit.covariance.own_df else {}),
        "p_value": p_value,
        "critical": critical,
    }


def range_notes(fit: Estimates) -> list[str]:
    """A length is a float in any units, but its square may not be."""
    norms = fit.solution.residual_norm, fit.solution.total_norm
    if all(shared((norm == 0) | ((norm > 1e-150) & (norm < 1e154))) for norm in norms):
        return []
    return [words.squares_overflow()]


def wald_notes(fit: Estimates, tests: Sequence[FTest | None]) -> list[str]:
    name = fit.covariance.name
    if not fit.covariance.own_df:
        return []
    notes: list[str] = [words.wald_tests(name)]
    if shared(fit.sigma > 0) and any(
        test and test.df_num and shared(np.isnan(test.statistic)) for test in tests
    ):
        notes.append(words.unsupported_test(name))
    return notes
