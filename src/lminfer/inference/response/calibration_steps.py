"""The worked explanation of a calibration."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from lminfer.arrays import Floats
from lminfer.fitting.estimates import Estimates
from lminfer.inference import explaining, wald
from lminfer.inference.explaining import formula, number, percent
from lminfer.inference.response import notes as response_notes
from lminfer.inference.response.straight_line import Line
from lminfer.table import Step


class Story(NamedTuple):
    """The line as a + b·(variable − centre), and what else an explanation needs."""

    response: str
    variable: str
    answer: str
    centre: float
    a: float
    b: float
    sigma: float
    slope_t: float
    level: float
    mean_of: int


def story_of(fit: Estimates, line: Line, slope_t: float, level: float, mean_of: int) -> Story:
    a, b = line.ends.estimate.tolist()
    names = fit.schema.response_name, line.name, line.column or line.name
    return Story(*names, line.origin, a, b / line.unit, fit.sigma, slope_t, level, mean_of)


def calibration_steps(columns: Mapping[str, Floats], own: Floats, story: Story, df: Floats) -> list[Step]:
    def steps_of(row: int) -> list[Step]:
        return _row_steps({name: float(c[row]) for name, c in columns.items()}, own[row], story, df[row])

    return explaining.first_rows(len(own), steps_of)


def _row_steps(cells: dict[str, float], own: float, story: Story, df: float) -> list[Step]:
    y, width = cells["observed"], cells["upper"] - cells["lower"]
    heading = f"{story.answer} for an observed {story.response} of {number(y, story.sigma).text}"
    if not width > 0:
        return explaining.t_steps(heading, cells["estimate"], math.nan, df, level=story.level)
    x = story.centre + (y - story.a) / story.b if story.b else math.nan
    a, centre = number(story.a, story.sigma), number(story.centre, width)
    lower, upper = number(cells["lower"], width), number(cells["upper"], width)
    multiplier = explaining.t_quantile(story.level, df), float(wald.t_multiplier(story.level, df))
    steps = [
        Step(heading, ""),
        formula(
            "Line",
            "ŷ = @ + @ × (@ − @)",
            r"\hat y = @ + @ \times (@ - @)",
            a,
            story.b,
            story.variable,
            centre,
        ),
        formula(
            "Estimate",
            "@ = @ + (@ − @) / @ = @",
            r"@ = @ + \frac{@ - @}{@} = @",
            *(story.variable, centre, number(y, story.sigma), a, story.b, number(x, width)),
        ),
        formula(
            "Multiplier",
            "t = @ = @; the slope's own t is @",
            r"t = @ = @;\ \text{the slope's own } t \text{ is } @",
            *(*multiplier, story.slope_t),
        ),
        formula(
            "Condition",
            "|y − ŷ| ≤ t √(@ × s² + SE(ŷ)²), with s = @",
            r"|y - \hat y| \leq t \sqrt{@\,s^2 + \text{SE}(\hat y)^2},\ s = @",
            *(own, story.sigma),
        ),
        formula("Interval", "@ from @ to @", r"@ \text{ from } @ \text{ to } @", story.answer, lower, upper),
    ]
    if not math.isnan(cells.get("gap_lower", math.nan)):
        gap = cells["gap_lower"], cells["gap_upper"]
        steps.append(formula("Except", "from @ to @", r"\text{from } @ \text{ to } @", *gap))
    meaning = (
        f"If the model is true and its errors are normal, intervals made this way hold the {story.answer} of "
        f"{response_notes.cases_text(story.mean_of)} in {percent(story.level)} of repeats of both the data "
        "and the observation; that is not a promise for many readings from one line."
    )
    return [*steps, Step("Meaning", meaning)]
