"""The steps of an F or χ² test."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lminfer.inference.explanations.common import (
    UNDEFINED,
    critical_step,
    decision,
    decision_meaning,
    degrees_text,
    f_quantile,
)
from lminfer.table import Step, format_number
from lminfer.table.maths import Maths, maths


class FRow(NamedTuple):
    """With infinite `df_den`, `statistic` and `critical` are on the scale of χ² = `df_num`·F."""

    statistic: float
    df_num: float
    df_den: float
    p_value: float
    critical: float


def f_steps(
    title: str,
    hypotheses: tuple[str, str],
    row: FRow,
    alpha: float,
    working: Sequence[Step],
    meaning: str = "",
) -> list[Step]:
    """`hypotheses` are the null and the alternative in words, and `working` leads to the statistic."""
    steps = [Step(title, ""), *map(Step, ("Null", "Alternative"), hypotheses)]
    if math.isnan(row.statistic) or not (row.df_num > 0 and row.df_den > 0):
        return [*steps, Step("Statistic", UNDEFINED)]
    if row.df_den == math.inf:
        symbol, degrees = Maths("χ²", r"\chi^2"), degrees_text(row.df_num)
    else:
        symbol = Maths("F", "F")
        degrees = f"{format_number(row.df_num)} and {format_number(row.df_den)} degrees of freedom"
    quantile = f_quantile(1 - alpha, row.df_num, row.df_den)
    return [
        *steps,
        *working,
        Step("Reference", f"{symbol.text} with {degrees}"),
        critical_step(symbol, maths("@ = @", "@ = @", quantile, row.critical)),
        decision(row.p_value, alpha),
        Step("Meaning", meaning or decision_meaning(row.p_value, alpha)),
    ]
