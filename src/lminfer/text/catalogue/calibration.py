"""Calibration on curves, and within groups."""

from collections.abc import Mapping, Sequence

from lminfer.errors import listed
from lminfer.text.message import message, option, subject


@message
def one_predictor(predictors: Sequence[str], factors: Sequence[str]) -> str:
    advice = "Fit the response to that predictor alone."
    if factors and len(predictors) == len(factors) + 1:
        advice = f"For a curve at each level, add {option('by', ':'.join(factors))}."
    has = listed(predictors) or "no predictor"
    return f"calibrate needs a line or a curve in one numeric predictor, but the model has {has}. {advice}"


@message
def not_monotone(column: str, group: Mapping[str, str]) -> str:
    place = "".join(f" for {name} = {level}" for name, level in group.items())
    return (
        f"The fitted curve{place} turns, is flat or is not estimable within the data's range of {column}, so "
        f"a response does not name one {column}. Fit a range where it is monotone, with {option('where')}."
    )


@message
def about_cases(name: str) -> str:
    return (
        f"{subject(name)} describes new cases, and {option('interval', 'confidence')} is about the mean. "
        "Leave one of them out."
    )


@message
def open_ended(column: str) -> str:
    return f"A limit is infinite where no {column} on that side is ruled out before the curve turns."
