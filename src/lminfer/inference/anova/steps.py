"""Worked explanations of the tables of sums of squares."""

import math
from collections.abc import Sequence

from lminfer.errors import listed
from lminfer.fitting.covariance import Method
from lminfer.inference.anova.squares import AnovaColumns
from lminfer.inference.explanations.common import first_rows, method_steps
from lminfer.inference.explanations.f_tests import FRow, f_steps
from lminfer.table import Step
from lminfer.table.maths import formula


def _ratio_steps(
    extra: float, df: float, error: float, df_error: float, statistic: float, method: Method
) -> list[Step]:
    """From two sums of squares to F."""
    if method.own_df:
        text = f"F = @, from the Wald statistic with the {method.name} covariance"
        return [
            formula("Statistic", text, rf"F = @ \text{{ (Wald, {method.name} covariance)}}", statistic),
            *method_steps(method),
        ]
    above, below = extra / df if df else math.nan, error / df_error if df_error else math.nan
    return [
        _quotient("Mean square", "MS", "SS", "df", extra, df, above),
        _quotient("Error", "MSE", "SSE", "df", error, df_error, below),
        _quotient("Statistic", "F", "MS", "MSE", above, below, statistic),
    ]


def _quotient(label: str, name: str, above: str, below: str, *values: float) -> Step:
    latex = rf"{name.replace('²', '^2')} = \frac{{{above}}}{{{below}}} = \frac{{@}}{{@}} = @"
    return formula(label, f"{name} = {above} / {below} = @ / @ = @", latex, *values)


def row_steps(
    columns: AnovaColumns,
    row: int,
    error_row: int,
    hypotheses: tuple[str, str],
    alpha: float,
    method: Method,
    before: Sequence[Step] = (),
    meaning: str = "",
) -> list[Step]:
    """One row of an ANOVA table, tested against another."""
    extra, df, statistic = (float(columns[name][row]) for name in ("sum_sq", "df", "statistic"))
    error, df_error = (float(columns[name][error_row]) for name in ("sum_sq", "df"))
    working = [*before, *_ratio_steps(extra, df, error, df_error, statistic, method)]
    if "expected" in columns:
        working.append(Step("Expected", f"E[MS] = {columns['expected'][row]}, and E[MSE] = σ²"))
        squares = (float(columns["mean_sq"][at]) for at in (row, error_row))
        text, latex = "MS − MSE = @ − @ = @", "MS - MSE = @ - @ = @"
        working.append(formula("Excess", text, latex, *squares, float(columns["excess"][row])))
    return f_steps(columns["term"][row], hypotheses, _f_row(columns, row, df_error), alpha, working, meaning)


def _f_row(columns: AnovaColumns, row: int, df_error: float) -> FRow:
    statistic, df, p_value, critical = (
        float(columns[c][row]) for c in ("statistic", "df", "p_value", "critical")
    )
    return FRow(
        statistic, df, float(columns["df_den"][row]) if "df_den" in columns else df_error, p_value, critical
    )


def regression_steps(columns: AnovaColumns, alpha: float, method: Method, centred: bool) -> list[Step]:
    regression, error, total = map(float, columns["sum_sq"])
    share = regression / total if total else math.nan
    text, latex = "SST = SSR + SSE: @ = @ + @", r"SST = SSR + SSE:\ @ = @ + @"
    before = [
        formula("Sums of squares", text, latex, total, regression, error),
        _quotient("Share explained", "R²", "SSR", "SST", regression, total, share),
    ]
    hypotheses = (
        ("The mean response is the same whatever the predictors.", "It depends on at least one of them.")
        if centred
        else ("Every coefficient is zero.", "At least one is not.")
    )
    return row_steps(columns, 0, 1, hypotheses, alpha, method, before)


def term_steps(
    columns: AnovaColumns, alpha: float, method: Method, type_: int, terms: list[str]
) -> list[Step]:
    def steps_of(row: int) -> list[Step]:
        given = {
            1: f"a model with {listed(terms[:row])}" if row else "a model with no predictors",
            2: "the terms that do not contain it",
            3: "all the other terms, averaged over those that it interacts with",
        }[type_]
        hypotheses = f"{terms[row]} adds nothing to {given}.", "It adds something."
        text = "SS = the drop in SSE when it is added = @"
        latex = r"SS = \text{the drop in SSE when it is added} = @"
        before = [formula("Sum of squares", text, latex, float(columns["sum_sq"][row]))]
        return row_steps(columns, row, -1, hypotheses, alpha, method, before)

    return first_rows(len(terms), steps_of)


def comparison_steps(columns: AnovaColumns, alpha: float, method: Method) -> list[Step]:
    models, rss, df_error = columns["model"], columns["rss"].tolist(), float(columns["df_resid"][-1])

    def steps_of(above: int) -> list[Step]:
        row = above + 1
        extra, df, statistic = (float(columns[name][row]) for name in ("extra_ss", "df", "statistic"))
        working = [
            formula("Drop in SSE", "SS = @ − @ = @", "SS = @ - @ = @", rss[above], rss[row], extra),
            *_ratio_steps(extra, df, rss[-1], df_error, statistic, method),
        ]
        null = f"What the larger model adds to {models[above]} has no effect on the mean response."
        title = f"{models[row]} against {models[above]}"
        return f_steps(title, (null, "Some of it has."), _f_row(columns, row, df_error), alpha, working)

    return first_rows(len(models) - 1, steps_of)
