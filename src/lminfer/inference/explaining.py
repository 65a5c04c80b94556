"""The steps that explanations share: those of t rows, and of F and χ² rows.

A table takes `steps=partial(t_table_steps, columns, level=level)`, or a partial of its own function that
calls the builders here.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.t_and_f import f_critical, f_tail
from lminfer.errors import counted
from lminfer.fitting.covariance import Method
from lminfer.inference.wald import t_multiplier, t_p_values
from lminfer.table import Step, format_number, format_p
from lminfer.table.digits import percent
from lminfer.table.maths import Maths, formula, maths, number, typeset

ROWS_EXPLAINED = 4
UNDEFINED = "It cannot be worked out from these data; the table's notes say why."
_RELATIONS = {"two-sided": "≠", "less": "<", "greater": ">"}


def t_quantile(level: float, df: float, alternative: str = "two-sided") -> Maths:
    """The name of an interval's usual multiplier: t(0.975; 28), or z(0.975)."""
    below = typeset(f"{(1 + level) / 2 if alternative == 'two-sided' else level:.10g}")
    return maths("z(@)", "z_{@}", below) if df == math.inf else maths("t(@; @)", r"t_{@;\,@}", below, df)


def f_quantile(level: float, df_num: float, df_den: float) -> Maths:
    """The name of a critical value: F(0.95; 2, 28), or χ²(0.95; 2)."""
    below = typeset(f"{level:.10g}")
    if df_den == math.inf:
        return maths("χ²(@; @)", r"\chi^2_{@;\,@}", below, df_num)
    return maths("F(@; @, @)", r"F_{@;\,@,\,@}", below, df_num, df_den)


def decision(p_value: float, alpha: float) -> Step:
    p = "p " + (f"= {format_p(p_value)}" if p_value >= 1e-300 else "< 1e-300")
    if p_value <= alpha:
        return Step("Decision", f"Reject the null hypothesis, as {p} is at most α = {alpha:g}.")
    return Step("Decision", f"Do not reject the null hypothesis, as {p} is above α = {alpha:g}.")


def decision_meaning(p_value: float, alpha: float) -> str:
    if p_value <= alpha:
        return (
            "If the null hypothesis and the model were true, a result this extreme would be rare; "
            "that does not show that the difference is large, or what causes it."
        )
    return (
        "The data are compatible with the null hypothesis; that does not show that it is true, "
        "since they are compatible with other values too."
    )


def interval_meaning(level: float) -> str:
    return (
        f"If the model is true, intervals made this way hold the true value in {percent(level)} of repeated "
        "data sets; they do not say where single cases fall."
    )


def method_steps(method: Method) -> list[Step]:
    """What a robust covariance is, and where its degrees of freedom come from."""
    text = f"{method.description} {method.standard_error}".strip()
    return [Step("Method", text)] if text else []


def error_working(
    std_errors: Floats, method: Method, s: float, known: float | None, more: Sequence[Step], row: int
) -> list[Step]:
    """Where a row's standard error comes from, followed by `more`."""
    error = float(std_errors[row])
    if method.own_df:
        text, latex = "SE = √(cᵀVc) = @, with the @ covariance V", r"SE = \sqrt{c^T V c} = @, \quad V = V_{@}"
        return [formula("Standard error", text, latex, error, method.name), *method_steps(method), *more]
    symbol, latex_symbol, sigma = ("s", "s", s) if known is None else ("σ", r"\sigma", float(known))
    step = formula(
        "Standard error",
        f"SE = {symbol} × √(cᵀ(XᵀX)⁻¹c) = @ × @ = @",
        "SE = " + latex_symbol + r"\sqrt{c^T (X^T X)^{-1} c} = @ \times @ = @",
        *(sigma, error / sigma if sigma else math.nan, error),
    )
    return [step, *more]


def t_steps(
    name: str,
    estimate: float,
    std_error: float,
    df: float,
    *,
    level: float,
    null: float | None = None,
    alternative: str = "two-sided",
    statistic: float | None = None,
    p_value: float | None = None,
    multiplier: float | None = None,
    multiplier_name: Maths | str | None = None,
    interval: str | None = "Interval",
    working: Sequence[Step] = (),
    meaning: str | None = None,
) -> list[Step]:
    """One quantity under the heading `name`: its test, if there is a `null`, and its interval.

    `working` shows where the estimate and its error come from. `p_value` may be an adjusted one, and a
    `multiplier` replaces the t quantile in both the test and the interval. `interval` is that step's label,
    or None to leave it out. `meaning` replaces the last sentence.
    """
    if not (math.isfinite(estimate) and std_error > 0 and df > 0):
        known = [Step("Estimate", format_number(estimate))] if math.isfinite(estimate) else []
        return [Step(name, ""), *known, Step("Inference", UNDEFINED)]
    size = float(t_multiplier(level, df, alternative)) if multiplier is None else multiplier
    critical = maths("@ = @", "@ = @", multiplier_name or t_quantile(level, df, alternative), size)
    centre, steps = number(estimate, std_error), [Step(name, "")]
    if null is not None:
        claim = number(null, std_error / 100)
        steps.append(formula("Null", "@ = @", "@ = @", name, claim))
        steps.append(
            formula("Alternative", "@ @ @", r"@ \mathrel{@} @", name, _RELATIONS[alternative], claim)
        )
    steps += working
    if null is None:
        steps.append(Step("Multiplier", *critical))
        meaning = meaning or interval_meaning(level)
    else:
        t = (estimate - null) / std_error if statistic is None else statistic
        p = float(t_p_values(np.asarray(t), df, alternative)) if p_value is None else p_value
        steps += _t_test(maths("@ − @", "@ - @", centre, claim), std_error, t, df, critical, alternative)
        steps.append(decision(p, 1 - level))
        meaning = meaning or decision_meaning(p, 1 - level)
    if interval:
        steps.append(interval_step(interval, estimate, size, std_error, alternative))
    return [*steps, Step("Meaning", meaning)]


def _t_test(
    difference: Maths, std_error: float, t: float, df: float, critical: Maths, alternative: str
) -> list[Step]:
    symbol = "z" if df == math.inf else "t"
    rule = {"two-sided": f"|{symbol}|", "less": f"−{symbol}", "greater": symbol}[alternative]
    reference = "The standard normal" if df == math.inf else f"t with {_freedom(df)}"
    return [
        formula(
            "Statistic",
            f"{symbol} = (estimate − null) / SE = (@) / @ = @",
            symbol + r" = \frac{\text{estimate} - \text{null}}{\text{SE}} = \frac{@}{@} = @",
            *(difference, std_error, t),
        ),
        Step("Reference", f"{reference}, {'two' if alternative == 'two-sided' else 'one'}-sided"),
        formula("Critical value", f"Reject if {rule} ≥ @", _reject_if(rule.replace("−", "-")), critical),
    ]


def _reject_if(statistic: str) -> str:
    return r"\text{Reject if }" + statistic + r" \geq @"


def _freedom(df: float) -> str:
    return f"{format_number(df)} degree{'' if df == 1 else 's'} of freedom"


def interval_step(
    label: str, centre: float, multiplier: float, std_error: float, alternative: str = "two-sided"
) -> Step:
    """centre ± multiplier × std_error, and the two ends."""
    half = multiplier * std_error
    sign, latex = {"two-sided": ("±", r"\pm"), "less": ("+", "+"), "greater": ("−", "-")}[alternative]
    lower = -math.inf if alternative == "less" else centre - half
    upper = math.inf if alternative == "greater" else centre + half
    return formula(
        label,
        f"@ {sign} @ × @, from @ to @",
        rf"@ {latex} @ \times @, \text{{ from }} @ \text{{ to }} @",
        *(number(centre, std_error), multiplier, std_error, number(lower, half), number(upper, half)),
    )


def first_rows(count: int, steps_of: Callable[[int], Sequence[Step]]) -> list[Step]:
    """The steps of a table's first few rows, and a line for the rest."""
    shown = count if count <= ROWS_EXPLAINED + 1 else ROWS_EXPLAINED
    steps = [step for row in range(shown) for step in steps_of(row)]
    if count > shown:
        steps.append(Step(f"The other {counted(count - shown, 'row')} are worked in the same way.", ""))
    return steps or [Step("The table has no rows.", "")]


def t_table_steps(
    columns: Mapping[str, Any],
    *,
    level: float,
    alternative: str = "two-sided",
    multiplier_name: Maths | str | None = None,
    working: Sequence[Step] | Callable[[int], Sequence[Step]] = (),
    meaning: str | None = None,
) -> list[Step]:
    """`t_steps` for the first rows of a table with `term`, `estimate`, `std_error` and `df`.

    A row has a test if there is a `p_value` column, against its `null` column or else 0. With a
    `multiplier_name`, the multiplier is read from `lower` and `upper`. `working` may be a function of the
    row's number.
    """

    def steps_of(row: int) -> list[Step]:
        def cell(column: str) -> Any:
            return float(columns[column][row]) if column in columns else None

        reach = cell("estimate") - cell("lower") if multiplier_name and "lower" in columns else None
        if reach == math.inf:
            reach = cell("upper") - cell("estimate")
        return t_steps(
            str(columns["term"][row]),
            cell("estimate"),
            cell("std_error"),
            cell("df"),
            level=level,
            null=None if "p_value" not in columns else cell("null") or 0.0,
            alternative=alternative,
            statistic=cell("statistic"),
            p_value=cell("p_value"),
            multiplier=reach / cell("std_error") if reach and cell("std_error") else None,
            multiplier_name=multiplier_name,
            interval="Interval" if "lower" in columns and not math.isnan(cell("lower")) else None,
            working=working(row) if callable(working) else working,
            meaning=meaning,
        )

    return first_rows(len(columns["estimate"]), steps_of)


def f_steps(
    title: str,
    null: str,
    alternative: str,
    statistic: float,
    df_num: float,
    df_den: float,
    *,
    alpha: float,
    working: Sequence[Step],
    meaning: str | None = None,
) -> list[Step]:
    """One F test under the heading `title`, with its hypotheses in words and the caller's `working`.

    With infinite `df_den`, `statistic` is a χ² on `df_num` degrees of freedom, not divided by them.
    """
    steps = [Step(title, ""), Step("Null", null), Step("Alternative", alternative)]
    if math.isnan(statistic) or not (df_num > 0 and df_den > 0):
        return [*steps, Step("Statistic", UNDEFINED)]
    if df_den == math.inf:
        scale, symbol, latex, reference = df_num, "χ²", r"\chi^2", _freedom(df_num)
    else:
        scale, symbol, latex = 1, "F", "F"
        reference = f"{format_number(df_num)} and {format_number(df_den)} degrees of freedom"
    p_value = float(f_tail(statistic / scale, df_num, df_den))
    size = scale * float(f_critical(alpha, df_num, df_den))
    critical = maths("@ = @", "@ = @", f_quantile(1 - alpha, df_num, df_den), size)
    return [
        *steps,
        *working,
        Step("Reference", f"{symbol} with {reference}"),
        formula("Critical value", f"Reject if {symbol} ≥ @", _reject_if(latex), critical),
        decision(p_value, alpha),
        Step("Meaning", meaning or decision_meaning(p_value, alpha)),
    ]
