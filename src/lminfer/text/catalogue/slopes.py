"""Slopes, and other averages over the rows used."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import call, fixed, message, option

beyond_floats = fixed("The model's terms are beyond floating point at the values chosen. Choose others.")


@message
def how_a_slope_is_taken(x: str, by: Sequence[str], chosen: Sequence[str]) -> str:
    within = f" within each level of {listed(by)}" if by else ""
    put = f", with {listed(chosen)} set as shown in every row" if chosen else ""
    return f"The change in the mean response per unit of {x}, averaged over the rows used{within}{put}."


@message
def one_predictor(given: object) -> str:
    instead = "" if str(given) == "" else f", not {quoted(given)}"
    return f"Name one numeric predictor{instead}."


@message
def slope_in_factor(name: str) -> str:
    return (
        f"{quoted(name)} is a factor in this model, or changes the mean only in steps, so it has no slope. "
        f"To compare its levels, use {call('contrasts', name)}."
    )


@message
def absorbed_slope(name: str) -> str:
    return f"The slopes in {name} are absorbed, and have no standard errors. Write them before the bar."


@message
def in_by_and_at(name: str) -> str:
    return (
        f"{quoted(name)} is in both {option('by')}, which parts the rows by their own values, and "
        f"{option('at')}, which puts values into every row. Leave it out of one."
    )


@message
def steps_left_out(x: str, steps: Sequence[str]) -> str:
    return f"The mean also jumps with {x}, through {listed(steps)}. A slope leaves jumps out."


@message
def rows_in_no_group(rows: int, by: Sequence[str]) -> str:
    return f"Left out of the averages: {counted(rows, 'row')} with no {listed(by, last='or')}."


@message
def infinite_slope(place: str) -> str:
    return (
        f"The slope is infinite or undefined at {place}, so it has no average. Choose values of the "
        f"predictor with {option('at')}."
    )


@message
def undefined_slope(expression: str) -> str:
    return f"{expression} has no finite slope at the values chosen. Choose others."
