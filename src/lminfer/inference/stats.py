"""The fit in one row."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from lminfer.fitting.estimates import Estimates
from lminfer.inference.anova.anova import regression_table
from lminfer.inference.anova.squares import fit_columns
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.wald import table_columns
from lminfer.stacks import vectorised
from lminfer.table import Step, Table
from lminfer.table.maths import formula
from lminfer.text.catalogue import absorbed, fitting, mixed
from lminfer.text.message import affecting


@vectorised()
def stats(fit: Estimates) -> Table:
    """The fit in one row: sizes, σ, R², the overall F test, the log-likelihood, AIC and BIC.

    AIC and BIC count σ as a parameter, as R does.
    """
    test = NullDistribution(fit).overall_test()
    columns = fit_columns(fit, test)
    steps = partial(_steps, columns, regression_table(fit, test))
    notes = affecting(fit.notes, [fitting.OVERALL])
    if fit.effects.absorbed and fit.covariance.robust:
        notes = (*notes, absorbed.no_overall_test(fit.covariance.name))
    if not fit.effects.one_error:
        steps, notes = partial(_reml_steps, columns), (*notes, mixed.reml_stats())
    return Table(table_columns(fit, columns), title="Fit", notes=notes, steps=steps)


def _reml_steps(columns: Mapping[str, Any]) -> list[Step]:
    fixed, both, log_lik, aic = (
        columns[name].item() for name in ("r_squared", "conditional_r_squared", "log_lik", "aic")
    )
    shares = "fixed + random + residual = @ + @ + @"
    return [
        Step("Fit", ""),
        formula("Shares of the variance", shares, r"@ + @ + @", fixed, both - fixed, 1 - both),
        formula("Conditional R²", "@ + @ = @", "@ + @ = @", fixed, both - fixed, both),
        formula(
            "AIC", "2 × @ − 2 × @ = @", r"2 \times @ - 2 \times @ = @", round(aic / 2 + log_lik), log_lik, aic
        ),
        Step("Meaning", mixed.reml_stats()),
    ]


def _steps(columns: Mapping[str, Any], squares: Table) -> list[Step]:
    n, rank, df, sigma, adjusted, log_lik, aic, bic = (
        columns[name].item()
        for name in ("n", "rank", "df_resid", "sigma", "adj_r_squared", "log_lik", "aic", "bic")
    )
    (_, sse, sst), df_total = squares["sum_sq"].tolist(), squares["df"][2].item()
    if "within_r_squared" in columns:  # those sums of squares are within the absorbed effects
        sst, df_total = sse / ((1 - columns["r_squared"].item()) or float("nan")), n - 1
    return [
        *squares.explain().steps,
        Step("Fit", ""),
        formula("Residual df", "n − rank = @ − @ = @", r"n - \text{rank} = @ - @ = @", n, rank, df),
        formula("Sigma", "s = √(SSE / df) = √(@ / @) = @", r"s = \sqrt{@ / @} = @", sse, df, sigma),
        formula(
            "Adjusted R²",
            "1 − (SSE / df) / (SST / df) = 1 − (@ / @) / (@ / @) = @",
            r"1 - \frac{SSE / df}{SST / df} = 1 - \frac{@ / @}{@ / @} = @",
            *(sse, df, sst, df_total, adjusted),
        ),
        formula("AIC", "2 × @ − 2 × @ = @", r"2 \times @ - 2 \times @ = @", rank + 1, log_lik, aic),
        formula(
            "BIC", "log(@) × @ − 2 × @ = @", r"\log(@) \times @ - 2 \times @ = @", n, rank + 1, log_lik, bic
        ),
        Step(
            "Meaning",
            "R² is the share of variation that is fitted; it does not show that the model is right.",
        ),
    ]
