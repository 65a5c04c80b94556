"""Worked explanations of intervals for the response."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lminfer.fitting.covariance import Method
from lminfer.inference.explanations.common import (
    cells_at,
    decision_meaning,
    f_quantile,
    first_rows,
    t_quantile,
)
from lminfer.inference.explanations.one_predictor import OnePredictor, introduction, mean_error_step
from lminfer.inference.explanations.t_tests import SIGNS, interval_step, t_steps, undefined_steps
from lminfer.inference.response.intervals import MEAN_ERROR, Cover, Question, multiplier_of
from lminfer.inference.response.notes import cases_text
from lminfer.inference.response.row_labels import point_text
from lminfer.table import Step, format_number
from lminfer.table.digits import percent
from lminfer.table.maths import Maths, formula, maths, number


class Point(NamedTuple):
    """One of a table's first rows."""

    values: tuple[Any, ...]  # of the predictors
    unscaled_error: float  # √h
    scatter: float  # the variance of what is predicted, over σ²


class Setting(NamedTuple):
    """What an explanation needs of the model."""

    response: str
    predictors: Sequence[str]
    coefficients: Mapping[str, float]  # empty unless there are few, and no offset
    method: Method
    sigma: float
    df: int
    one_error: bool = True
    line: OnePredictor | None = None


def response_steps(
    setting: Setting, question: Question, cover: Cover, columns: Mapping[str, Any], points: Sequence[Point]
) -> list[Step]:
    def steps_of(at: int) -> list[Step]:
        cells = {"df": setting.df} | cells_at(columns, at)
        place = point_text(setting.predictors, points[at].values) or f"row {cells.get('row', at):.0f}"
        test = []
        if question.about_cases and "p_value" in cells:
            of_mean = cells | {"std_error": cells.get(MEAN_ERROR, cells["std_error"]), "lower": math.nan}
            test = _row_steps(
                setting, question._replace(interval="confidence"), cover, of_mean, points[at], place
            )
            del cells["p_value"]
        return [*test, *_row_steps(setting, question, cover, cells, points[at], place)]

    return [*introduction(setting.line), *first_rows(len(columns["estimate"]), steps_of)]


def _row_steps(
    setting: Setting, question: Question, cover: Cover, cells: dict[str, float], point: Point, place: str
) -> list[Step]:
    estimate, std_error, df = cells["estimate"], cells["std_error"], cells["df"]
    subject = f"mean {setting.response}"
    if question.interval == "prediction":
        subject = f"{setting.response} of {cases_text(question.mean_of)}"
    elif question.interval == "tolerance":
        subject = f"{setting.response} of {percent(question.content)} of cases"
    heading = Step(f"The {subject} at {place}", "")
    if not std_error > 0 or math.isnan(cells["upper"]):
        return [heading, *undefined_steps(estimate)]
    working = [_estimate_step(setting, cells, point), _error_step(setting, question, std_error, point)]
    if question.interval == "tolerance":
        return [heading, *working, *_tolerance_steps(setting, question, cover, cells, point)]
    tested = not math.isnan(cells.get("p_value", math.nan))
    multiplier = float(multiplier_of(question, cover, df))
    steps = t_steps(
        subject,
        {name: cell for name, cell in cells.items() if tested or name != "p_value"},
        multiplier,
        level=question.level,
        alternative=question.alternative,
        multiplier_name=_multiplier_name(question, cover, df, multiplier),
        interval="Band" if question.interval == "band" else "Interval",
        working=working,
        meaning=_test_meaning(cells["p_value"], question) if tested else _meaning(question, cover),
    )
    return [heading, *steps]


def _estimate_step(setting: Setting, cells: dict[str, float], point: Point) -> Step:
    estimate = number(cells["estimate"], cells["std_error"])
    values = dict(zip(setting.predictors, point.values, strict=True))
    plain = {name for name, value in values.items() if isinstance(value, int | float)}
    if not plain or setting.coefficients.keys() - {"Intercept"} != plain:
        return formula("Estimate", "ŷ = x′b = @", r"\hat y = x^\top b = @", estimate)
    terms = ["@ × @" if name in values else "@" for name in setting.coefficients]
    numbers = [x for name, b in setting.coefficients.items() for x in (b, values.get(name)) if x is not None]
    text = " + ".join(terms)
    latex = text.replace("×", r"\times")
    return formula("Estimate", f"ŷ = {text} = @", rf"\hat y = {latex} = @", *numbers, estimate)


def _error_step(setting: Setting, question: Question, std_error: float, point: Point) -> Step:
    label, s, h, scatter = "Standard error", setting.sigma, point.unscaled_error**2, point.scatter
    predicting = question.interval == "prediction"
    if not setting.one_error:
        parts = "the estimates and any known groups' effects"
        if predicting:
            parts = f"{parts}, with the variances of the other effects and of the case"
        return Step(label, f"{format_number(std_error)}, from the errors of {parts}.")
    if setting.method.own_df:
        if not predicting:
            text, latex = "√(x′Vx) = @, with V from @", r"\sqrt{x^\top V x} = @,\ V \text{ from } @"
            return formula(label, text, latex, std_error, setting.method.name)
        text = "√(x′Vx + @ × s²) = @, with s = @ and V from @"
        latex = r"\sqrt{x^\top V x + @\,s^2} = @,\ s = @,\ V \text{ from } @"
        return formula(label, text, latex, scatter, std_error, s, setting.method.name)
    if setting.line and list(setting.predictors) == [setting.line.x]:
        case_variance = scatter if predicting else 0
        return mean_error_step(
            setting.line, float(point.values[0]), Maths("s", "s"), s, std_error, case_variance
        )
    if not predicting:
        text = "s √h = @ × √@ = @, where h = x′(X′X)⁻¹x"
        return formula(
            label, text, r"s\sqrt{h} = @\sqrt{@} = @,\ h = x^\top (X^\top X)^{-1} x", s, h, std_error
        )
    weighted = not math.isclose(scatter * question.mean_of, 1)
    if question.mean_of > 1 and weighted:
        share = "1/(mw)"
    elif question.mean_of > 1:
        share = "1/m"
    else:
        share = "1/w" if weighted else "1"
    text = f"s √({share} + h) = @ × √(@ + @) = @, where h = x′(X′X)⁻¹x"
    latex = r"s\sqrt{" + share + r" + h} = @\sqrt{@ + @} = @,\ h = x^\top (X^\top X)^{-1} x"
    return formula(label, text, latex, s, scatter, h, std_error)


def _multiplier_name(question: Question, cover: Cover, df: float, multiplier: float) -> Maths:
    level = question.level
    if not cover.dimensions:
        return t_quantile(1 - (1 - level) / cover.size, df, question.alternative)
    if multiplier > cover.multiplier:
        return t_quantile(level, df, question.alternative)
    if cover.angle is not None:
        text = "The exact value for ends with correlation @ and @ degrees of freedom, c"
        return maths(text, r"c(\rho = @,\ \nu = @)", math.cos(cover.angle), cover.df)
    quantile = f_quantile(level, cover.dimensions, cover.df)
    return maths("√(@ × @)", r"\sqrt{@ \times @}", cover.dimensions / cover.scale, quantile)


def _tolerance_steps(
    setting: Setting, question: Question, cover: Cover, cells: dict[str, float], point: Point
) -> list[Step]:
    level, content = 1 - (1 - question.level) / cover.size, percent(question.content)
    deviation = setting.sigma * math.sqrt(point.scatter)
    sign, latex = SIGNS[question.alternative]
    return [
        formula("Scatter", "s × √@ = @", r"s\sqrt{@} = @", point.scatter, deviation),
        formula(
            "Factor",
            f"k = @, which solves P(ŷ {sign} k × scatter holds at least @) = @ on @ degrees of freedom",
            rf"k = @:\ P(\hat y {latex} k \times \text{{scatter holds at least }} @) = @,\ \nu = @",
            *(cells["factor"], content, level, setting.df),
        ),
        interval_step("Interval", cells["estimate"], cells["factor"], deviation, cells, question.alternative),
        Step("Meaning", _meaning(question, cover)),
    ]


def _test_meaning(p_value: float, question: Question) -> str:
    about = " The test is about the average of all such cases, not about any one of them."
    return decision_meaning(p_value, 1 - question.level) + about


def _meaning(question: Question, cover: Cover) -> str:
    repeats = f"in {percent(question.level)} of repeated data sets"
    if question.interval == "band":
        reach = "everywhere" if cover.angle is None else "over the whole range"
        return (
            f"If the model is true, bands made this way hold the true mean {reach} at once {repeats}; "
            "they do not say where single cases fall."
        )
    intervals = "intervals made this way" if cover.size == 1 else f"all {cover.size:,} intervals together"
    if question.interval == "confidence":
        return (
            f"If the model is true, {intervals} hold the true mean {repeats}; "
            "they do not say where single cases fall."
        )
    held = cases_text(question.mean_of)
    if question.interval == "tolerance":
        held = f"at least {percent(question.content)} of such {'cases' if question.mean_of == 1 else 'means'}"
    return (
        f"If the model is true and its errors are normal, {intervals} hold {held} {repeats}; "
        "they are no test of the mean response, which is known more closely."
    )
