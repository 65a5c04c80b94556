"""Tests against a margin: equivalence, by two one-sided tests, and non-inferiority, by one of them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.inference import explaining
from lminfer.inference.wald import t_p_values, t_statistics
from lminfer.table import Step
from lminfer.table.maths import formula, number
from lminfer.text.catalogue import contrasts as words


def against_margin(
    difference: Floats, std_error: Floats, df: Floats | float, margin: float, alternative: str
) -> dict[str, Floats]:
    """`statistic` and `p_value`. Of two one-sided tests, they are those of the one that is less sure."""
    if alternative == "greater":
        statistic = t_statistics(difference + margin, std_error)
    else:
        statistic = t_statistics(
            (difference if alternative == "less" else np.abs(difference)) - margin, std_error
        )
    side = "greater" if alternative == "greater" else "less"
    return {"statistic": statistic, "p_value": t_p_values(statistic, df, side)}


def margin_steps(
    columns: Mapping[str, Any],
    *,
    margin: float,
    level: float,
    alternative: str,
    multiplier_name: str | None = None,
    working: Sequence[Step] | Callable[[int], Sequence[Step]] = (),
) -> list[Step]:
    """As `t_table_steps`, for a table whose tests are against a margin."""

    def steps_of(row: int) -> list[Step]:
        cells = {name: column[row : row + 1] for name, column in columns.items()}
        name, p_value, null = str(cells["term"][0]), cells.pop("p_value")[0], cells.get("null", [0.0])[0]
        *steps, last = explaining.t_table_steps(
            cells,
            level=level,
            alternative=alternative,
            multiplier_name=multiplier_name,
            working=working(row) if callable(working) else working,
        )
        if np.isnan(p_value):
            return [*steps, last]
        estimate, std_error = float(cells["estimate"][0]), float(cells["std_error"][0])
        edges = {"greater": float(null - margin), "less": float(null + margin)}
        sides = list(edges) if alternative == "two-sided" else [alternative]
        for side in sides:
            t = (estimate - edges[side]) / std_error
            p = float(t_p_values(np.asarray(t), cells["df"][0], side))
            steps.append(
                formula(
                    "Above the lower margin" if side == "greater" else "Below the upper margin",
                    "t = (@ − @) / @ = @, one-sided p = @",
                    r"t = \frac{@ - @}{@} = @, \quad p = @",
                    *(number(estimate, std_error), edges[side], std_error, t, p),
                )
            )
        claim = words.margin_claim(name, edges["greater"], edges["less"], alternative)
        steps.append(Step("Null", words.margin_null(claim, both=len(sides) > 1)))
        steps.append(explaining.decision(float(p_value), 1 - level))
        return [*steps, Step("Meaning", words.margin_verdict(claim, shown=bool(p_value <= 1 - level)))]

    return explaining.first_rows(len(columns["estimate"]), steps_of)
