"""Sentences and symbols that many explanations use."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lminfer.errors import counted
from lminfer.fitting.covariance import Method
from lminfer.table import Step, format_number, format_p
from lminfer.table.digits import percent
from lminfer.table.maths import Maths, formula, maths, typeset

ROWS_EXPLAINED = 4
UNDEFINED = "It cannot be worked out from these data; the table's notes say why."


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


def critical_step(statistic: Maths, critical: Maths) -> Step:
    return formula("Critical value", "Reject if @ ≥ @", r"\text{Reject if }@ \geq @", statistic, critical)


def degrees_text(df: float) -> str:
    return f"{format_number(df)} degree{'' if df == 1 else 's'} of freedom"


def cells_at(columns: Mapping[str, Any], row: int) -> dict[str, float]:
    return {name: float(column[row]) for name, column in columns.items()}


def first_rows(count: int, steps_of: Callable[[int], Sequence[Step]]) -> list[Step]:
    """The steps of a table's first few rows, and a line for the rest."""
    shown = count if count <= ROWS_EXPLAINED + 1 else ROWS_EXPLAINED
    steps = [step for row in range(shown) for step in steps_of(row)]
    if count > shown:
        steps.append(Step(f"The other {counted(count - shown, 'row')} are worked in the same way.", ""))
    return steps or [Step("The table has no rows.", "")]
