"""Analysis of variance."""

import numpy as np

from lminfer.engine.fit import Fit
from lminfer.inference.funnel import overall_test
from lminfer.inference.options import check_probability
from lminfer.table import Table


def anova(fit: Fit, *, alpha: float = 0.05) -> Table:
    """Regression, Error and Total, with the overall F test and its critical value."""
    alpha, solution, test = check_probability(alpha, "alpha"), fit._solution, overall_test(fit)
    df = np.array([fit.rank - solution.centred, fit.df_resid, fit.n - solution.centred])
    with np.errstate(over="ignore"):
        sum_sq = np.square([solution.regression_norm, solution.residual_norm, solution.total_norm])
    columns = {
        "term": ["Regression", "Error", "Total"],
        "df": df,
        "sum_sq": sum_sq,
        "mean_sq": sum_sq / np.where(df > 0, df, np.nan) * [1, 1, np.nan],
        "statistic": [test.statistic, None, None],
        "p_value": [test.p_value, None, None],
        "critical": [test.critical(alpha), None, None],
    }
    return Table(columns, title="Analysis of variance", notes=fit._notes)
