"""The coefficients, their covariance, and the fit in one row."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.engine.fit import Fit
from lminfer.inference import explaining
from lminfer.inference.funnel import FTest, overall_test, t_rows
from lminfer.inference.options import check_probability
from lminfer.inference.references import chosen_reference
from lminfer.numerics.solution import WHITE
from lminfer.table import Step, Table


def coefficients(
    fit: Fit, *, level: float = 0.95, reference: str = "exact", sigma: float | None = None
) -> Table:
    """A row a coefficient, with its t test against zero and its confidence interval.

    An aliased coefficient is NaN, and the others are those of the model without it.
    `reference="asymptotic"`, or a known `sigma`, gives z in place of t, and `df` is then infinite.
    """
    level = check_probability(level, "level")
    covariance, notes = fit._covariance, fit._notes
    if sigma is not None or not (isinstance(reference, str) and reference == "exact"):
        covariance, more = chosen_reference(fit, reference, sigma)
        notes += more
    std_error, df = covariance.of_coefficients(fit)
    columns: dict[str, Any] = {
        "term": fit._design.names,
        **t_rows(fit._solution.estimates, std_error, df, level=level),
    }
    working = partial(error_working, std_error, fit._covariance.name, fit.sigma, sigma, ())
    return Table(
        columns,
        title=f"Coefficients, with {level * 100:g}% confidence intervals",
        notes=notes,
        steps=partial(explaining.t_table_steps, columns, level=level, working=working),
    )


def error_working(
    std_errors: Floats, covariance: str, s: float, known: float | None, more: Sequence[Step], row: int
) -> list[Step]:
    """Where a row's standard error comes from, followed by `more`."""
    error = float(std_errors[row])
    if covariance != "classical":
        text, latex = "SE = √(cᵀVc) = @, with the @ covariance V", r"SE = \sqrt{c^T V c} = @, \quad V = V_{@}"
        return [explaining.formula("Standard error", text, latex, error, covariance), *more]
    symbol, typeset, sigma = ("s", "s", s) if known is None else ("σ", r"\sigma", float(known))
    step = explaining.formula(
        "Standard error",
        f"SE = {symbol} × √(cᵀ(XᵀX)⁻¹c) = @ × @ = @",
        "SE = " + typeset + r"\sqrt{c^T (X^T X)^{-1} c} = @ \times @ = @",
        *(sigma, error / sigma if sigma else math.nan, error),
    )
    return [step, *more]


def overall_null(fit: Fit) -> str:
    if not fit._solution.centred:
        return "every coefficient is 0"
    return "every coefficient but the intercept is 0" if fit._schema.intercept else "the mean is constant"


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
    norms = solution.regression_norm, solution.residual_norm, solution.total_norm
    return Table(
        {name: np.array([value]) for name, value in row.items()},
        title="Fit",
        notes=fit._notes,
        steps=partial(_stats_steps, row, norms, test, overall_null(fit), fit._covariance.name),
    )


def _stats_steps(
    row: Mapping[str, Any], norms: Sequence[float], test: FTest, null: str, covariance: str
) -> list[Step]:
    ssr, sse, sst = (norm * norm for norm in norms)
    formula, df, parameters = explaining.formula, row["df_resid"], row["rank"] + 1
    if covariance == "classical":
        text, latex = (
            "F = MSR / MSE = (@ / @) / (@ / @) = @",
            r"F = \frac{MSR}{MSE} = \frac{@ / @}{@ / @} = @",
        )
        working = formula("Statistic", text, latex, ssr, test.df_num, sse, df, test.statistic)
    else:
        text, latex = "F = @, a Wald test with the @ covariance", r"F = @ \quad (\text{Wald, } @)"
        working = formula("Statistic", text, latex, test.statistic, covariance)
    return [
        Step("Fit", ""),
        formula(
            "Residual df", "n − rank = @ − @ = @", r"n - \text{rank} = @ - @ = @", row["n"], row["rank"], df
        ),
        formula(
            "Sigma",
            "s = √(SSE / df) = √(@ / @) = @",
            r"s = \sqrt{SSE / \nu} = \sqrt{@ / @} = @",
            sse,
            df,
            row["sigma"],
        ),
        formula(
            "R²", "SSR / SST = @ / @ = @", r"\frac{SSR}{SST} = \frac{@}{@} = @", ssr, sst, row["r_squared"]
        ),
        formula(
            "Adjusted R²",
            "1 − (SSE / @) / (SST / @) = @",
            r"1 - \frac{SSE / @}{SST / @} = @",
            *(df, df + test.df_num, row["adj_r_squared"]),
        ),
        formula(
            "AIC", "2 × @ − 2 × @ = @", r"2 \times @ - 2 \times @ = @", parameters, row["log_lik"], row["aic"]
        ),
        formula(
            "BIC",
            "log(@) × @ − 2 × @ = @",
            r"\log(@) \times @ - 2 \times @ = @",
            *(row["n"], parameters, row["log_lik"], row["bic"]),
        ),
        Step(
            "Meaning",
            "R² is the share of variation that is fitted; it does not show that the model is right.",
        ),
        *explaining.f_steps(
            "Overall F test", null, "The null is false", *test, alpha=0.05, working=[working]
        ),
    ]
