"""How much of the variation each row of an analysis of variance explains."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from lminfer.distributions.t_and_f import f_noncentrality
from lminfer.fitting.estimates import Estimates
from lminfer.inference.anova.squares import fit_columns
from lminfer.inference.explanations.common import ROWS_EXPLAINED
from lminfer.table import Step, Table
from lminfer.table.maths import formula
from lminfer.table.table import altered
from lminfer.text.catalogue import anova as words


def with_effect_sizes(fit: Estimates, table: Table, error: int, alpha: float) -> Table:
    """The table with `partial_eta_sq`, its limits, and `omega_sq`. `error` is the row of any Error."""
    df, f = np.asarray(table["df"], float), table["statistic"]
    omega = lower = upper = np.full(len(table), np.nan)
    with np.errstate(all="ignore"):
        if fit.effects.one_error:
            f = np.where(np.arange(len(df)) < error, table["mean_sq"] / table["mean_sq"][error], np.nan)
            df_den, note = np.full(len(df), fit.df_resid), words.with_limits(1 - alpha)
            omega = df * (f - 1) / (df_den / (1 - fit_columns(fit)["r_squared"][0]) + 1)
        else:  # each term has an error of its own, and they add up to no total
            df_den, note = table["df_den"], words.of_mixed_model(1 - alpha)
        eta = 1 / (1 + df_den / (f * df))
    if fit.covariance.robust:
        note = words.without_limits(fit.covariance.name)
    else:
        ends = (f_noncentrality(f, df, df_den, tail) for tail in (alpha / 2, 1 - alpha / 2))
        lower, upper = (end / (end + df + df_den + 1) for end in ends)
    sizes = {"partial_eta_sq": eta, "lower": lower, "upper": upper, "omega_sq": omega}
    worked = {"term": table["term"], "f": f, "df": df, "df_den": df_den, **sizes}
    return altered(
        table, columns=sizes, notes=[*table.notes, note], steps=partial(_steps, table, worked, note)
    )


def _steps(table: Table, columns: Mapping[str, Any], note: str) -> list[Step]:
    steps = [*table.explain().steps, Step("Effect sizes", "")]
    for row in np.flatnonzero(~np.isnan(columns["partial_eta_sq"]))[:ROWS_EXPLAINED]:
        df, f, df_den, eta = (float(columns[name][row]) for name in ("df", "f", "df_den", "partial_eta_sq"))
        steps.append(
            formula(
                str(columns["term"][row]),
                "partial η² = @ × @ / (@ × @ + @) = @",
                r"\eta_p^2 = \frac{@ \times @}{@ \times @ + @} = @",
                *(df, f, df, f, df_den, eta),
            )
        )
    return [*steps, Step("Method", note)]
