"""What the tables of sums of squares share: their columns, their notes and their explanations."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.engine.fit import Fit
from lminfer.errors import listed
from lminfer.inference.explaining import f_steps, first_rows, formula
from lminfer.inference.funnel import FTest
from lminfer.table import Step

Columns = Mapping[str, Any]
_NO_TEST = (math.nan,) * 4


def squared(norms: Sequence[float]) -> Floats:
    with np.errstate(over="ignore"):
        squares: Floats = np.square(np.array(norms, float))
    return squares


def square_columns(terms: Sequence[str], df: Sequence[float], norms: Sequence[float]) -> dict[str, Any]:
    """The columns from `term` to `mean_sq`."""
    counts, sum_sq = np.array(df), squared(norms)
    return {
        "term": terms,
        "df": counts,
        "sum_sq": sum_sq,
        "mean_sq": sum_sq / np.where(counts > 0, counts, np.nan),
    }


def f_columns(fit: Fit | None, tests: Sequence[FTest | None], alpha: float) -> dict[str, Floats]:
    """The columns from `statistic` to `critical`, with `df_den` if the fit's covariance is a robust one."""
    rows = [
        (test.statistic, test.df_den, test.p_value, test.critical(alpha))
        if test and test.df_num
        else _NO_TEST
        for test in tests
    ]
    statistic, df_den, p_value, critical = np.array(rows, float).T.copy()
    return {
        "statistic": statistic,
        **({"df_den": df_den} if fit and fit._covariance.name != "classical" else {}),
        "p_value": p_value,
        "critical": critical,
    }


def wald_notes(fit: Fit, tests: Sequence[FTest | None]) -> list[str]:
    if (name := fit._covariance.name) == "classical":
        return []
    notes = [
        f"Each F is a Wald test with the {name} covariance, not a ratio of mean squares. The sums of squares "
        "are those of least squares: as evidence, they assume independent errors of equal variance."
    ]
    if fit.sigma > 0 and any(test and test.df_num and math.isnan(test.statistic) for test in tests):
        notes.append(
            f"A test is NaN where the {name} covariance cannot support it: it has too many restrictions for "
            "the clusters, or rests on one row or cluster alone."
        )
    return notes


def _ratio_steps(
    extra: float, df: float, error: float, df_error: float, statistic: float, kind: str
) -> list[Step]:
    """From two sums of squares to F."""
    if kind != "classical":
        text = f"F = @, from the Wald statistic with the {kind} covariance"
        return [formula("Statistic", text, rf"F = @ \text{{ (Wald, {kind} covariance)}}", statistic)]
    above, below = extra / df if df else math.nan, error / df_error if df_error else math.nan
    return [
        formula(
            "Mean square",
            "MS = SS / df = @ / @ = @",
            r"MS = \frac{SS}{df} = \frac{@}{@} = @",
            extra,
            df,
            above,
        ),
        formula(
            "Error",
            "MSE = SSE / df = @ / @ = @",
            r"MSE = \frac{SSE}{df} = \frac{@}{@} = @",
            error,
            df_error,
            below,
        ),
        formula(
            "Statistic",
            "F = MS / MSE = @ / @ = @",
            r"F = \frac{MS}{MSE} = \frac{@}{@} = @",
            above,
            below,
            statistic,
        ),
    ]


def row_steps(
    columns: Columns,
    row: int,
    error_row: int,
    hypotheses: tuple[str, str],
    alpha: float,
    kind: str,
    before: Sequence[Step] = (),
    meaning: str | None = None,
) -> list[Step]:
    """One row of an ANOVA table, tested against another. `kind` names the covariance."""
    extra, df, statistic = (float(columns[name][row]) for name in ("sum_sq", "df", "statistic"))
    error, df_error = (float(columns[name][error_row]) for name in ("sum_sq", "df"))
    working = [*before, *_ratio_steps(extra, df, error, df_error, statistic, kind)]
    if "expected" in columns:
        working.append(Step("Expected", f"E[MS] = {columns['expected'][row]}, and E[MSE] = σ²"))
        squares = (float(columns["mean_sq"][at]) for at in (row, error_row))
        text, latex = "MS − MSE = @ − @ = @", "MS - MSE = @ - @ = @"
        working.append(formula("Excess", text, latex, *squares, float(columns["excess"][row])))
    df_den = float(columns["df_den"][row]) if "df_den" in columns else df_error
    title = str(columns["term"][row])
    return f_steps(title, *hypotheses, statistic, df, df_den, alpha=alpha, working=working, meaning=meaning)


def regression_steps(columns: Columns, alpha: float, kind: str, centred: bool) -> list[Step]:
    regression, error, total = map(float, columns["sum_sq"])
    share = regression / total if total else math.nan
    before = [
        formula(
            "Sums of squares",
            "SST = SSR + SSE: @ = @ + @",
            r"SST = SSR + SSE:\ @ = @ + @",
            total,
            regression,
            error,
        ),
        formula(
            "Share explained",
            "R² = SSR / SST = @ / @ = @",
            r"R^2 = \frac{SSR}{SST} = \frac{@}{@} = @",
            regression,
            total,
            share,
        ),
    ]
    hypotheses = (
        ("The mean response is the same whatever the predictors.", "It depends on at least one of them.")
        if centred
        else ("Every coefficient is zero.", "At least one is not.")
    )
    return row_steps(columns, 0, 1, hypotheses, alpha, kind, before)


def term_steps(columns: Columns, alpha: float, kind: str, type_: int) -> list[Step]:
    terms = columns["term"][:-1]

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
        return row_steps(columns, row, -1, hypotheses, alpha, kind, before)

    return first_rows(len(terms), steps_of)


def comparison_steps(columns: Columns, alpha: float, kind: str) -> list[Step]:
    models, rss, df_error = columns["model"], columns["rss"].tolist(), float(columns["df_resid"][-1])

    def steps_of(above: int) -> list[Step]:
        row = above + 1
        extra, df, statistic = (float(columns[name][row]) for name in ("extra_ss", "df", "statistic"))
        working = [
            formula("Drop in SSE", "SS = @ − @ = @", "SS = @ - @ = @", rss[above], rss[row], extra),
            *_ratio_steps(extra, df, rss[-1], df_error, statistic, kind),
        ]
        return f_steps(
            f"{models[row]} against {models[above]}",
            f"What the larger model adds to {models[above]} has no effect on the mean response.",
            "Some of it has.",
            statistic,
            df,
            float(columns["df_den"][row]) if "df_den" in columns else df_error,
            alpha=alpha,
            working=working,
        )

    return first_rows(len(models) - 1, steps_of)
