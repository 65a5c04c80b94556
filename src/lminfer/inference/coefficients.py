"""The coefficients, their covariance, and the fit in one row."""

import math

import numpy as np

from lminfer.arrays import Floats
from lminfer.engine.fit import Fit
from lminfer.inference.funnel import overall_test, t_rows
from lminfer.inference.options import check_probability
from lminfer.numerics.solution import WHITE
from lminfer.table import Table


def coefficients(fit: Fit, *, level: float = 0.95) -> Table:
    """A row a coefficient, with its t test against zero and its confidence interval.

    An aliased coefficient is NaN, and the others are those of the model without it.
    """
    level = check_probability(level, "level")
    std_error, df = fit._covariance.of_coefficients(fit)
    columns = {"term": fit._design.names, **t_rows(fit._solution.estimates, std_error, df, level=level)}
    return Table(columns, title=f"Coefficients, with {level * 100:g}% confidence intervals", notes=fit._notes)


def vcov(fit: Fit) -> Floats:
    """The coefficients' covariance matrix, NaN in the rows and columns of aliased ones."""
    solution = fit._solution
    root = fit._covariance.root(fit, solution.coefficient_forms[0, :, WHITE:])
    root[~solution.kept] = np.nan
    with np.errstate(over="ignore"):
        return root @ root.T


def stats(fit: Fit) -> Table:
    """The fit in one row: sizes, σ, R², the overall F test, the log-likelihood, AIC and BIC.

    AIC and BIC count σ as a parameter, as R does.
    """
    solution, tally, n, df = fit._solution, fit._solved.tally, fit.n, fit.df_resid
    explained = unexplained = math.nan
    if solution.total_norm > 0:
        explained = (solution.regression_norm / solution.total_norm) ** 2
        unexplained = (solution.residual_norm / solution.total_norm) ** 2
    log_lik = math.nan
    if solution.residual_norm > 0:
        log_variance = 2 * math.log(solution.residual_norm) - math.log(n)
        log_lik = (tally.log_weights - n * (math.log(2 * math.pi) + 1 + log_variance)) / 2
    test = overall_test(fit)
    row = {
        "n": n,
        "n_dropped": round(tally.dropped),
        "rank": fit.rank,
        "df_resid": df,
        "sigma": fit.sigma,
        "r_squared": min(explained, 1.0),
        "adj_r_squared": 1 - unexplained * (n - solution.centred) / df if df else math.nan,
        "statistic": test.statistic,
        "p_value": test.p_value,
        "log_lik": log_lik,
        "aic": 2 * (fit.rank + 1) - 2 * log_lik,
        "bic": math.log(n) * (fit.rank + 1) - 2 * log_lik,
    }
    return Table({name: np.array([value]) for name, value in row.items()}, title="Fit", notes=fit._notes)
