"""How much of the variation each row of an analysis of variance explains."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.t_and_f import f_noncentrality
from lminfer.fitting.estimates import Estimates
from lminfer.inference import explaining
from lminfer.inference.anova.squares import regression_squares
from lminfer.table import Step, Table
from lminfer.table.table import given_columns
from lminfer.text.catalogue import effect_sizes as words


def with_effect_sizes(fit: Estimates, table: Table, alpha: float) -> Table:
    """The table with `partial_eta_sq`, its limits, and `omega_sq`."""
    df, f = np.asarray(table["df"], float), table["statistic"]
    blank = np.full(len(table), np.nan)
    with np.errstate(all="ignore"):
        if not fit.effects.one_error:  # each term has an error of its own, and they add up to no total
            df_den, omega, note = table["df_den"], blank, words.of_mixed_model(1 - alpha)
            limits = _limits(f, df, df_den, df + df_den + 1, alpha)
        else:
            *_, mean_error, _ = (squares := regression_squares(fit))["mean_sq"]
            is_term = np.arange(len(table)) < max(np.flatnonzero(table["term"] == "Error"))
            f, df_den = (
                np.where(is_term, table["mean_sq"] / mean_error, np.nan),
                np.full(len(df), fit.df_resid),
            )
            omega = df * (f - 1) / (squares["sum_sq"][-1] / mean_error + 1)
            if fit.covariance.own_df:
                limits, note = [blank, blank], words.without_limits(fit.covariance.name)
            else:
                limits, note = _limits(f, df, df_den, fit.n, alpha), words.with_limits(1 - alpha)
        eta = 1 / (1 + df_den / (f * df))
    sizes = {"partial_eta_sq": eta, "lower": limits[0], "upper": limits[1], "omega_sq": omega}
    worked = {"term": table["term"], "f": f, "df": df, "df_den": df_den, **sizes}
    return Table(
        {**given_columns(table), **sizes},
        title=table.title,
        notes=[*table.notes, note],
        steps=partial(_steps, table, worked, note),
    )


def _limits(
    f: Floats, df: Floats, df_den: Floats | float, cases: Floats | float, alpha: float
) -> list[Floats]:
    """The true share is λ / (λ + cases), and the limits of λ are those that F's two tails would reject."""
    ends = (f_noncentrality(f, df, df_den, tail) for tail in (alpha / 2, 1 - alpha / 2))
    return [end / (end + cases) for end in ends]


def _steps(table: Table, columns: Mapping[str, Any], note: str) -> list[Step]:
    steps = [*table.explain().steps, Step("Effect sizes", "")]
    for row in np.flatnonzero(~np.isnan(columns["partial_eta_sq"]))[: explaining.ROWS_EXPLAINED]:
        df, f, df_den, eta = (float(columns[name][row]) for name in ("df", "f", "df_den", "partial_eta_sq"))
        steps.append(
            explaining.formula(
                str(columns["term"][row]),
                "partial η² = @ × @ / (@ × @ + @) = @",
                r"\eta_p^2 = \frac{@ \times @}{@ \times @ + @} = @",
                *(df, f, df, f, df_den, eta),
            )
        )
    return [*steps, Step("Method", note)]
