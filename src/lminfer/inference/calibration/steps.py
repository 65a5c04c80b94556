"""The worked explanation of a calibration."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lminfer.arrays import Floats
from lminfer.inference.calibration.line import Inverted
from lminfer.inference.explanations.common import cells_at, first_rows, interval_meaning, t_quantile
from lminfer.inference.explanations.t_tests import undefined_steps
from lminfer.inference.response import notes as response_notes
from lminfer.inference.response.straight_line import StraightLine
from lminfer.table import Step
from lminfer.table.digits import percent
from lminfer.table.maths import formula, number


class CalibrationFacts(NamedTuple):
    response: str
    answer: str
    sigma: float
    level: float
    mean_of: int  # 0 for the mean response


def calibration_steps(
    facts: CalibrationFacts,
    places: Sequence[str],
    found: Sequence[Inverted],
    observed: Floats,
    scatter: Floats,
) -> list[Step]:
    """Each group has a place, in words, and an inversion."""

    def steps_of(row: int) -> list[Step]:
        group, at = divmod(row, len(observed))
        return _row_steps(facts, places[group], found[group], at, float(observed[at]), float(scatter[at]))

    return first_rows(len(found) * len(observed), steps_of)


def _line_steps(line: StraightLine, slope_t: float, y: float, sigma: float, width: float) -> list[Step]:
    height, slope = (line.ends.estimate / [1, line.unit]).tolist()
    x = line.origin + (y - height) / slope if slope else math.nan
    a, centre = number(height, sigma), number(line.origin, width)
    return [
        formula("Line", "ŷ = @ + @ × (@ − @)", r"\hat y = @ + @ \times (@ - @)", a, slope, line.name, centre),
        formula(
            "Estimate",
            "@ = @ + (@ − @) / @ = @",
            r"@ = @ + \frac{@ - @}{@} = @",
            *(line.name, centre, number(y, sigma), a, slope, number(x, width)),
        ),
        formula("Slope", "The slope's own t is @", r"\text{The slope's own } t \text{ is } @", slope_t),
    ]


def _row_steps(
    facts: CalibrationFacts, place: str, group: Inverted, row: int, y: float, scatter: float
) -> list[Step]:
    cells, df = cells_at(group.limits, row), float(group.df[row])
    width, place = cells["upper"] - cells["lower"], f", at {place}" if place else ""
    kind = "an observed" if facts.mean_of else "a mean"
    heading = f"{facts.answer} for {kind} {facts.response} of {number(y, facts.sigma).text}{place}"
    if not width > 0:
        return [Step(heading, ""), *undefined_steps(cells["estimate"])]
    steps = [Step(heading, "")]
    if group.line:
        steps += _line_steps(group.line, group.slope_t, y, facts.sigma, width)
    else:
        at = number(cells["estimate"], width)
        steps.append(formula("Estimate", "ŷ = y at @ = @", r"\hat y = y \text{ at } @ = @", facts.answer, at))
    multiplier = t_quantile(facts.level, df), float(group.multiplier[row])
    lower, upper = number(cells["lower"], width), number(cells["upper"], width)
    steps.append(formula("Multiplier", "t = @ = @", "t = @ = @", *multiplier))
    if facts.mean_of:
        text = "|y − ŷ| ≤ t √(@ × s² + SE(ŷ)²), with s = @"
        latex = r"|y - \hat y| \leq t \sqrt{@\,s^2 + \text{SE}(\hat y)^2},\ s = @"
        steps.append(formula("Condition", text, latex, scatter, facts.sigma))
    else:
        steps.append(Step("Condition", "|y − ŷ| ≤ t × SE(ŷ)", r"|y - \hat y| \leq t\,\text{SE}(\hat y)"))
    steps.append(
        formula("Interval", "@ from @ to @", r"@ \text{ from } @ \text{ to } @", facts.answer, lower, upper)
    )
    if not math.isnan(cells.get("gap_lower", math.nan)):
        gap = cells["gap_lower"], cells["gap_upper"]
        steps.append(formula("Except", "from @ to @", r"\text{from } @ \text{ to } @", *gap))
    if not facts.mean_of:
        return [*steps, Step("Meaning", interval_meaning(facts.level))]
    meaning = (
        f"If the model is true and its errors are normal, intervals made this way hold the {facts.answer} of "
        f"{response_notes.cases_text(facts.mean_of)} in {percent(facts.level)} of repeats of both the data "
        "and the observation; that is not a promise for many readings from one line."
    )
    return [*steps, Step("Meaning", meaning)]
