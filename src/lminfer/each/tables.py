"""Stacked tables of what the models' totals and coefficients give, and what all stacked tables share."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.distributions.t_and_f import f_critical, f_tail
from lminfer.each.fits import Fits
from lminfer.each.keys import runs_of
from lminfer.each.stack import quietly
from lminfer.inference.explaining import ROWS_EXPLAINED, f_steps, first_rows, percent, t_table_steps
from lminfer.inference.families import BY_P_VALUE
from lminfer.inference.totals import stats_columns
from lminfer.inference.wald import overall_test, t_rows
from lminfer.numerics import cholesky
from lminfer.options import check_choice, check_probability
from lminfer.table import Coded, Step, Table, format_number
from lminfer.text.catalogue import testing


def check_adjust(adjust: object) -> str:
    return "none" if adjust is None else check_choice(adjust, "adjust", (*BY_P_VALUE, "none"))


def adjusted(columns: dict[str, Any], families: Ints, adjust: str) -> tuple[dict[str, Any], list[str]]:
    """The columns with `p_value` adjusted within each family of rows, and a note that says so."""
    if adjust == "none":
        return columns, []
    raw, p_value = columns["p_value"], np.empty(len(families))
    for rows in runs_of(families):
        p_value[rows] = BY_P_VALUE[adjust](raw[rows])
    result: dict[str, Any] = {}
    for column, values in columns.items():
        result |= {"p_value": p_value, "p_unadjusted": raw} if column == "p_value" else {column: values}
    unadjusted = " Intervals are not adjusted." * ("estimate" in columns)
    unadjusted += " Critical values are not adjusted." * ("critical" in columns)
    return result, [
        f"P-values are adjusted across the models, each test apart, "
        f"by {testing.ADJUSTMENTS[adjust]}.{unadjusted}"
    ]


def one_if_equal(df: Floats) -> Floats | float:
    """The distributions are much quicker with one number for the degrees of freedom."""
    return float(df[0]) if len(df) and (df == df[0]).all() else df


def f_columns(statistic: Floats, df_num: Floats, df_den: Floats, alpha: float) -> dict[str, Floats]:
    # Critical values are slow, so each pair of degrees of freedom is worked once.
    pairs, places = np.unique(np.nan_to_num(df_num) + 1j * np.nan_to_num(df_den), return_inverse=True)
    critical = f_critical(alpha, np.where(pairs.real > 0, pairs.real, np.nan), pairs.imag)
    return {
        "statistic": statistic,
        "df_num": df_num,
        "df_den": df_den,
        "p_value": f_tail(statistic, df_num, df_den),
        "critical": critical[places],
    }


def overall_columns(fits: Fits, alpha: float) -> dict[str, Floats]:
    totals = fits._totals
    df_num, df_den = np.where(totals.n > 0, [totals.df_regression, totals.df_resid], np.nan)
    statistic = totals.statistic
    for model, fit in fits._robust.items():
        statistic[model], _, df_den[model] = overall_test(fit)
    return f_columns(statistic, df_num, np.where(df_num > 0, df_den, np.nan), alpha)


def _first_cells(columns: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """For an explanation: the columns with each of the first rows named, and p-values as tested alone."""
    own = {name: values for name, values in columns.items() if isinstance(values, np.ndarray)}
    if "p_unadjusted" in own:
        own["p_value"] = own["p_unadjusted"]
    return own | {"term": names}


def _with_adjustment(steps: Callable[[], list[Step]], notes: Sequence[str]) -> list[Step]:
    return [*steps(), *(Step("Adjustment", f"The decisions above are each model's own. {n}") for n in notes)]


def t_table(
    fits: Fits,
    models: Ints,
    columns: dict[str, Any],
    *,
    title: str,
    level: float,
    adjust: str,
    alternative: str = "two-sided",
    notes: Sequence[str] = (),
) -> Table:
    """A table of t rows, whose `term` column is `Coded`."""
    terms, first = columns["term"], slice(ROWS_EXPLAINED + 1)
    columns, adjustment = adjusted(columns, terms.codes, adjust)
    names = [
        f"{terms.labels[term]} for {fits._keys.name(model)}"
        for term, model in zip(terms.codes[first].tolist(), models[first].tolist(), strict=True)
    ]
    steps = partial(t_table_steps, _first_cells(columns, names), level=level, alternative=alternative)
    return Table(
        fits._keys.in_front(models, columns),
        title=title,
        notes=[*fits._notes, *notes, *adjustment],
        steps=partial(_with_adjustment, steps, adjustment),
    )


def _f_table_steps(columns: Mapping[str, Any], null: str, alpha: float) -> list[Step]:
    def steps_of(row: int) -> list[Step]:
        statistic, df_num, df_den = (float(columns[name][row]) for name in ("statistic", "df_num", "df_den"))
        working = [
            Step("Statistic", f"F = {format_number(statistic)}; that model's own test() shows the working.")
        ]
        title, other = f"F test for {columns['term'][row]}", "At least one of these equations is false."
        return f_steps(title, null, other, statistic, df_num, df_den, alpha=alpha, working=working)

    return first_rows(len(columns["statistic"]), steps_of)


def f_explanation(
    fits: Fits, test: Mapping[str, Any], null: str | None, alpha: float, adjustment: Sequence[str]
) -> Callable[[], list[Step]]:
    """For an F test of each model; with no `null`, the overall one."""
    names = [fits._keys.name(model) for model in range(min(len(fits), ROWS_EXPLAINED + 1))]
    null = null or "Every coefficient, apart from a constant, is 0."
    return partial(
        _with_adjustment, partial(_f_table_steps, _first_cells(test, names), null, alpha), adjustment
    )


@quietly
def coefficients(fits: Fits, *, level: float = 0.95, adjust: str | None = None) -> Table:
    """A row for each coefficient of each model, with its t test against zero and its confidence interval.

    `adjust` ("fdr", "holm" or "bonferroni") adjusts the p-values across the models, term by term.
    """
    level, adjust = check_probability(level, "level"), check_adjust(adjust)
    places = {name: at for at, name in enumerate(fits._fullest.design.names)}
    widths = np.full(len(fits), len(places))
    for stack in fits._stacks:
        widths[stack.members] = len(stack.design.names)
    starts, models = np.cumsum(widths) - widths, np.arange(len(fits)).repeat(widths)
    terms = np.arange(len(models)) - starts[models]
    estimate, unscaled_error = np.full((2, len(models)), np.nan)
    for stack in fits._stacks:
        rows = starts[stack.members, None] + np.arange(len(stack.design.names))
        terms[rows] = [places.setdefault(name, len(places)) for name in stack.design.names]
        estimate[rows], unscaled_error[rows] = (
            stack.estimates,
            stack.factors.columns[:, cholesky.UNSCALED_SE, :-2],
        )
    std_error, df = unscaled_error * fits._sigma[models], fits._df[models]
    for model, fit in fits._robust.items():
        own = slice(starts[model], starts[model] + widths[model])
        std_error[own], df[own] = fit.covariance.of_coefficients(fit)
    results = t_rows(estimate, std_error, one_if_equal(df), level=level)
    title = f"Coefficients, with {percent(level)} confidence intervals"
    columns = {"term": Coded(terms, list(places)), **results}
    return t_table(fits, models, columns, title=title, level=level, adjust=adjust)


@quietly
def stats(fits: Fits, *, adjust: str | None = None) -> Table:
    """A row a model: sizes, σ, R², the overall F test, the log-likelihood, AIC and BIC."""
    adjust, test = check_adjust(adjust), overall_columns(fits, 0.05)
    columns = stats_columns(fits._totals, test["statistic"], test["p_value"])
    columns, adjustment = adjusted(columns, np.zeros(len(fits), np.intp), adjust)
    return Table(
        fits._keys.in_front(np.arange(len(fits)), columns),
        title="Fits",
        notes=[*fits._notes, *adjustment],
        steps=f_explanation(fits, test, None, 0.05, adjustment),
    )
