"""The worked explanation of a calibration."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lminfer.arrays import Floats
from lminfer.inference import wald
from lminfer.inference.explanations.common import first_rows, interval_meaning, t_quantile
from lminfer.inference.explanations.t_tests import undefined_steps
from lminfer.inference.response import notes as response_notes
from lminfer.inference.response.calibration_line import Inverted
from lminfer.table import Step
from lminfer.table.digits import percent
from lminfer.table.maths import formula, number


class Story(NamedTuple):
    response: str
    answer: str
    sigma: float
    level: float
    mean_of: int  # 0 for the mean response


class _Straight(NamedTuple):
    """The line a + b·(variable − centre)."""

    variable: str
    centre: float
    a: float
    b: float
    slope_t: float


class Group(NamedTuple):
    place: str
    limits: Mapping[str, Floats]
    df: Floats
    line: _Straight | None


def group_of(place: str, found: Inverted) -> Group:
    if (line := found.line) is None:
        return Group(place, found.limits, found.df, None)
    a, b = line.ends.estimate.tolist()
    return Group(
        place, found.limits, found.df, _Straight(line.name, line.origin, a, b / line.unit, found.slope_t)
    )


def calibration_steps(story: Story, groups: Sequence[Group], observed: Floats, scatter: Floats) -> list[Step]:
    def steps_of(row: int) -> list[Step]:
        group, at = divmod(row, len(observed))
        return _row_steps(story, groups[group], at, float(observed[at]), float(scatter[at]))

    return first_rows(len(groups) * len(observed), steps_of)


def _line_steps(line: _Straight, y: float, sigma: float, width: float) -> list[Step]:
    x = line.centre + (y - line.a) / line.b if line.b else math.nan
    a, centre = number(line.a, sigma), number(line.centre, width)
    return [
        formula(
            "Line", "ŷ = @ + @ × (@ − @)", r"\hat y = @ + @ \times (@ - @)", a, line.b, line.variable, centre
        ),
        formula(
            "Estimate",
            "@ = @ + (@ − @) / @ = @",
            r"@ = @ + \frac{@ - @}{@} = @",
            *(line.variable, centre, number(y, sigma), a, line.b, number(x, width)),
        ),
        formula("Slope", "The slope's own t is @", r"\text{The slope's own } t \text{ is } @", line.slope_t),
    ]


def _row_steps(story: Story, group: Group, row: int, y: float, scatter: float) -> list[Step]:
    cells, df = {name: float(column[row]) for name, column in group.limits.items()}, float(group.df[row])
    width, place = cells["upper"] - cells["lower"], f", at {group.place}" if group.place else ""
    kind = "an observed" if story.mean_of else "a mean"
    heading = f"{story.answer} for {kind} {story.response} of {number(y, story.sigma).text}{place}"
    if not width > 0:
        return [Step(heading, ""), *undefined_steps(cells["estimate"])]
    steps = [Step(heading, "")]
    if group.line:
        steps += _line_steps(group.line, y, story.sigma, width)
    else:
        at = number(cells["estimate"], width)
        steps.append(formula("Estimate", "ŷ = y at @ = @", r"\hat y = y \text{ at } @ = @", story.answer, at))
    multiplier = t_quantile(story.level, df), float(wald.t_multiplier(story.level, df))
    lower, upper = number(cells["lower"], width), number(cells["upper"], width)
    steps.append(formula("Multiplier", "t = @ = @", "t = @ = @", *multiplier))
    if story.mean_of:
        text = "|y − ŷ| ≤ t √(@ × s² + SE(ŷ)²), with s = @"
        latex = r"|y - \hat y| \leq t \sqrt{@\,s^2 + \text{SE}(\hat y)^2},\ s = @"
        steps.append(formula("Condition", text, latex, scatter, story.sigma))
    else:
        steps.append(Step("Condition", "|y − ŷ| ≤ t × SE(ŷ)", r"|y - \hat y| \leq t\,\text{SE}(\hat y)"))
    steps.append(
        formula("Interval", "@ from @ to @", r"@ \text{ from } @ \text{ to } @", story.answer, lower, upper)
    )
    if not math.isnan(cells.get("gap_lower", math.nan)):
        gap = cells["gap_lower"], cells["gap_upper"]
        steps.append(formula("Except", "from @ to @", r"\text{from } @ \text{ to } @", *gap))
    if not story.mean_of:
        return [*steps, Step("Meaning", interval_meaning(story.level))]
    meaning = (
        f"If the model is true and its errors are normal, intervals made this way hold the {story.answer} of "
        f"{response_notes.cases_text(story.mean_of)} in {percent(story.level)} of repeats of both the data "
        "and the observation; that is not a promise for many readings from one line."
    )
    return [*steps, Step("Meaning", meaning)]
