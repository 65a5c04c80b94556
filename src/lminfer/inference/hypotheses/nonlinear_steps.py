"""The worked explanation of a function of the coefficients: which method gave its interval, and how."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from lminfer.formula.composition import Interval
from lminfer.inference.explanations.common import (
    cells_at,
    decision,
    first_rows,
    interval_meaning,
)
from lminfer.inference.explanations.t_tests import TExplanation, undefined_steps
from lminfer.table import Step
from lminfer.table.maths import formula, number

_APPROXIMATE = "Approximate: the delta method takes the function for its tangent at the estimates."


class Working(NamedTuple):
    parts: list[str]  # the linear quantity, or the ratio's two; none for the delta method
    estimates: list[float]  # theirs
    tested: float  # the value of the quantity or the ratio that the null comes to
    pivot_error: float
    inner: list[Interval]  # the confidence set of the quantity or the ratio
    mapped: bool  # whether the function is more than that


def _delta_step(std_error: float) -> Step:
    return formula(
        "Standard error",
        "By the delta method, SE = √(gᵀVg) = @, with g the gradient at the estimates",
        r"\text{By the delta method, } SE = \sqrt{g^T V g} = @",
        std_error,
    )


def function_steps(as_linear: TExplanation, workings: Mapping[int, Working]) -> list[Step]:
    """`workings` has the rows that are not linear."""
    rows = as_linear.rows

    def steps_of(at: int) -> list[Step]:
        cells = cells_at(rows.columns, at)
        if at not in workings:
            return as_linear.of_row(at)
        if not workings[at].parts:
            working = [_delta_step(cells["std_error"]), Step("Interval's method", _APPROXIMATE)]
            return replace(as_linear, working=working).of_row(at)
        more = [*as_linear.shared_steps(), *(Step("Reference", note) for note in rows.resampling)]
        return _exact_steps(as_linear.terms[at], cells, workings[at], rows.level, more)

    return first_rows(len(as_linear.terms), steps_of)


def _set_text(pieces: Sequence[Interval], beside: float) -> str:
    return " and ".join(f"from {number(a, beside).text} to {number(b, beside).text}" for a, b in pieces)


def _exact_steps(
    name: str, cells: Mapping[str, float], working: Working, level: float, more: Sequence[Step]
) -> list[Step]:
    """For a function of one linear quantity or of a ratio. `more` says where the errors come from."""
    error, null = cells["std_error"], cells["null"]
    if not working.inner:
        return [Step(name, ""), *undefined_steps(cells["estimate"])]
    values = [number(value, working.pivot_error).text for value in working.estimates]
    if len(working.parts) == 1:
        inner, pivot = "u", f"u = {number(working.tested, working.pivot_error).text}"
        method = (
            f"Exact: it is a function of one linear quantity, u = {working.parts[0]} = {values[0]}, so the "
            "limits of u are mapped through it."
        )
    else:
        inner = "N / D"
        pivot = f"N − r × D = 0, with r = {working.tested:.12g}" if math.isfinite(working.tested) else "D = 0"
        method = (
            f"Fieller's exact interval for the ratio of N = {working.parts[0]} = {values[0]} to "
            f"D = {working.parts[1]} = {values[1]}: every r that the t test of N − r × D = 0 does not reject."
        )
    test = (
        f"The null is tested as {pivot}: t = {number(cells['statistic']).text}, with standard error "
        f"{number(working.pivot_error).text} and {number(cells['df']).text} degrees of freedom."
    )
    ends = [
        cells[end]
        for end in ("lower", "gap_lower", "gap_upper", "upper")
        if not math.isnan(cells.get(end, math.nan))
    ]
    pieces = [Interval(*pair) for pair in zip(ends[::2], ends[1::2], strict=True)]
    width = working.inner[0].high - working.inner[0].low
    return [
        Step(name, ""),
        formula("Estimate", "@", "@", number(cells["estimate"], error)),
        _delta_step(error),
        Step("Interval's method", f"{method} It does not use that standard error."),
        *more,
        formula("Null", "@ = @", "@ = @", name, number(null, error / 100)),
        Step("Test", "The function cannot take that value." if math.isnan(working.tested) else test),
        decision(cells["p_value"], 1 - level),
        *([Step(f"Limits of {inner}", _set_text(working.inner, width))] if working.mapped else []),
        Step("Interval", _set_text(pieces, error)),
        Step("Meaning", interval_meaning(level)),
    ]
