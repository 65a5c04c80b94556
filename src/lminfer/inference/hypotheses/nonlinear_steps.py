"""The worked explanation of a function of the coefficients: which method gave its interval, and how."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from lminfer.formula.composition import Interval
from lminfer.inference import explaining
from lminfer.table import Step, Table
from lminfer.table.derived import some_rows
from lminfer.table.maths import formula, number

_APPROXIMATE = "Approximate: the delta method takes the function for its tangent at the estimates."


class Working(NamedTuple):
    parts: list[str]  # the linear quantity, or the ratio's two; none for the delta method
    estimates: list[float]  # theirs
    tested: float  # the value of the quantity or the ratio that the null comes to
    pivot_error: float
    inner: list[Interval]  # the confidence set of the quantity or the ratio
    mapped: bool  # whether the function is more than that


def _delta_steps(std_error: float) -> list[Step]:
    return [
        formula(
            "Standard error",
            "By the delta method, SE = √(gᵀVg) = @, with g the gradient at the estimates",
            r"\text{By the delta method, } SE = \sqrt{g^T V g} = @",
            std_error,
        )
    ]


def t_row_steps(whole: "partial[list[Step]]", table: Table, row: int, working: list[Step]) -> list[Step]:
    """One row's share of the explanation of a t table, with other `working` if any is given."""
    own = {name: table[name][row : row + 1] for name in table}
    return whole.func(own, **whole.keywords | {"working": working or whole.keywords["working"](row)})


def resampled_row_steps(
    whole: "partial[list[Step]]", table: Table, row: int, working: list[Step]
) -> list[Step]:
    heading, *rest = whole.func(some_rows(table, [row]), *whole.args[1:])
    return [heading, *working[:2], *rest]


def mixed_steps(
    table: Table,
    workings: Mapping[int, Working],
    linear_row: Callable[[Table, int, list[Step]], list[Step]],
    level: float,
    more: Sequence[Step],
) -> list[Step]:
    """`linear_row` explains a row as a linear one, and `more` says where the errors come from."""

    def steps_of(row: int) -> list[Step]:
        cells = {name: float(table[name][row]) for name in table if name != "term"}
        if row not in workings:
            return linear_row(table, row, [])
        if workings[row].parts:
            return _exact_steps(str(table["term"][row]), cells, workings[row], level, more)
        method = Step("Interval's method", _APPROXIMATE)
        return linear_row(table, row, [*_delta_steps(cells["std_error"]), method, *more])

    return explaining.first_rows(len(table), steps_of)


def _set_text(pieces: Sequence[Interval], beside: float) -> str:
    return " and ".join(f"from {number(a, beside).text} to {number(b, beside).text}" for a, b in pieces)


def _exact_steps(
    name: str, cells: Mapping[str, float], working: Working, level: float, more: Sequence[Step]
) -> list[Step]:
    """For a function of one linear quantity or of a ratio. `more` says where the errors come from."""
    error, null = cells["std_error"], cells["null"]
    if not working.inner:
        return explaining.t_steps(name, cells["estimate"], math.nan, cells["df"], level=level)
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
        *_delta_steps(error),
        Step("Interval's method", f"{method} It does not use that standard error."),
        *more,
        formula("Null", "@ = @", "@ = @", name, number(null, error / 100)),
        Step("Test", "The function cannot take that value." if math.isnan(working.tested) else test),
        explaining.decision(cells["p_value"], 1 - level),
        *([Step(f"Limits of {inner}", _set_text(working.inner, width))] if working.mapped else []),
        Step("Interval", _set_text(pieces, error)),
        Step("Meaning", explaining.interval_meaning(level)),
    ]
