"""Worked explanations of intervals for the response."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lminfer.fitting.covariance import Method
from lminfer.formula.schema import INTERCEPT
from lminfer.inference.explanations.common import (
    cells_at,
    decision_meaning,
    f_quantile,
    first_rows,
    t_quantile,
)
from lminfer.inference.explanations.one_predictor import OnePredictor, introduction, mean_error_step
from lminfer.inference.explanations.t_tests import SIGNS, interval_step, t_steps, undefined_steps
from lminfer.inference.response.intervals import MEAN_ERROR, IntervalSpec, Simultaneous
from lminfer.inference.response.notes import cases_text
from lminfer.inference.response.row_labels import point_text
from lminfer.table import Step, format_number
from lminfer.table.digits import percent
from lminfer.table.maths import Maths, formula, maths, number


class LeadingRow(NamedTuple):
    """One of a table's first rows."""

    values: tuple[Any, ...]  # of the predictors
    unscaled_error: float  # √h
    scatter: float  # the variance of what is predicted, over σ²


class ModelFacts(NamedTuple):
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
    model: ModelFacts,
    spec: IntervalSpec,
    joint: Simultaneous,
    columns: Mapping[str, Any],
    points: Sequence[LeadingRow],
    multipliers: Sequence[float],
) -> list[Step]:
    def steps_of(at: int) -> list[Step]:
        cells = {"df": model.df, "multiplier": multipliers[at]} | cells_at(columns, at)
        place = point_text(model.predictors, points[at].values) or f"row {cells.get('row', at):.0f}"
        test = []
        if spec.about_cases and "p_value" in cells:
            of_mean = cells | {"std_error": cells.get(MEAN_ERROR, cells["std_error"]), "lower": math.nan}
            test = _row_steps(model, spec._replace(interval="confidence"), joint, of_mean, points[at], place)
            del cells["p_value"]
        return [*test, *_row_steps(model, spec, joint, cells, points[at], place)]

    return [*introduction(model.line), *first_rows(len(columns["estimate"]), steps_of)]


def _row_steps(
    model: ModelFacts,
    spec: IntervalSpec,
    joint: Simultaneous,
    cells: dict[str, float],
    point: LeadingRow,
    place: str,
) -> list[Step]:
    estimate, std_error, df = cells["estimate"], cells["std_error"], cells["df"]
    subject = f"mean {model.response}"
    if spec.interval == "prediction":
        subject = f"{model.response} of {cases_text(spec.mean_of)}"
    elif spec.interval == "tolerance":
        subject = f"{model.response} of {percent(spec.content)} of cases"
    heading = Step(f"The {subject} at {place}", "")
    if not std_error > 0 or math.isnan(cells["upper"]):
        return [heading, *undefined_steps(estimate)]
    working = [_estimate_step(model, cells, point), _error_step(model, spec, std_error, point)]
    if spec.interval == "tolerance":
        return [heading, *working, *_tolerance_steps(model, spec, joint, cells, point)]
    tested = not math.isnan(cells.get("p_value", math.nan))
    multiplier = cells["multiplier"]
    steps = t_steps(
        subject,
        {name: cell for name, cell in cells.items() if tested or name != "p_value"},
        multiplier,
        level=spec.level,
        alternative=spec.alternative,
        multiplier_name=_multiplier_name(spec, joint, df, multiplier),
        interval="Band" if spec.interval == "band" else "Interval",
        working=working,
        meaning=_test_meaning(cells["p_value"], spec) if tested else _meaning(spec, joint),
    )
    return [heading, *steps]


def _estimate_step(model: ModelFacts, cells: dict[str, float], point: LeadingRow) -> Step:
    estimate = number(cells["estimate"], cells["std_error"])
    values = dict(zip(model.predictors, point.values, strict=True))
    plain = {name for name, value in values.items() if isinstance(value, int | float)}
    if not plain or model.coefficients.keys() - {INTERCEPT} != plain:
        return formula("Estimate", "ŷ = x′b = @", r"\hat y = x^\top b = @", estimate)
    terms = ["@ × @" if name in values else "@" for name in model.coefficients]
    numbers = [x for name, b in model.coefficients.items() for x in (b, values.get(name)) if x is not None]
    text = " + ".join(terms)
    latex = text.replace("×", r"\times")
    return formula("Estimate", f"ŷ = {text} = @", rf"\hat y = {latex} = @", *numbers, estimate)


def _error_step(model: ModelFacts, spec: IntervalSpec, std_error: float, point: LeadingRow) -> Step:
    label, s, h, scatter = "Standard error", model.sigma, point.unscaled_error**2, point.scatter
    predicting = spec.interval == "prediction"
    if not model.one_error:
        parts = "the estimates and any known groups' effects"
        if predicting:
            parts = f"{parts}, with the variances of the other effects and of the case"
        return Step(label, f"{format_number(std_error)}, from the errors of {parts}.")
    if model.method.own_df:
        if not predicting:
            text, latex = "√(x′Vx) = @, with V from @", r"\sqrt{x^\top V x} = @,\ V \text{ from } @"
            return formula(label, text, latex, std_error, model.method.name)
        text = "√(x′Vx + @ × s²) = @, with s = @ and V from @"
        latex = r"\sqrt{x^\top V x + @\,s^2} = @,\ s = @,\ V \text{ from } @"
        return formula(label, text, latex, scatter, std_error, s, model.method.name)
    if model.line and list(model.predictors) == [model.line.x]:
        case_variance = scatter if predicting else 0
        return mean_error_step(
            model.line, float(point.values[0]), Maths("s", "s"), s, std_error, case_variance
        )
    if not predicting:
        text = "s √h = @ × √@ = @, where h = x′(X′X)⁻¹x"
        return formula(
            label, text, r"s\sqrt{h} = @\sqrt{@} = @,\ h = x^\top (X^\top X)^{-1} x", s, h, std_error
        )
    weighted = not math.isclose(scatter * spec.mean_of, 1)
    if spec.mean_of > 1 and weighted:
        share = "1/(mw)"
    elif spec.mean_of > 1:
        share = "1/m"
    else:
        share = "1/w" if weighted else "1"
    text = f"s √({share} + h) = @ × √(@ + @) = @, where h = x′(X′X)⁻¹x"
    latex = r"s\sqrt{" + share + r" + h} = @\sqrt{@ + @} = @,\ h = x^\top (X^\top X)^{-1} x"
    return formula(label, text, latex, s, scatter, h, std_error)


def _multiplier_name(spec: IntervalSpec, joint: Simultaneous, df: float, multiplier: float) -> Maths:
    level = spec.level
    if not joint.dimensions:
        return t_quantile(1 - (1 - level) / joint.size, df, spec.alternative)
    if multiplier > joint.multiplier:
        return t_quantile(level, df, spec.alternative)
    if joint.angle is not None:
        text = "The exact value for ends with correlation @ and @ degrees of freedom, c"
        return maths(text, r"c(\rho = @,\ \nu = @)", math.cos(joint.angle), joint.df)
    quantile = f_quantile(level, joint.dimensions, joint.df)
    return maths("√(@ × @)", r"\sqrt{@ \times @}", joint.dimensions / joint.scale, quantile)


def _tolerance_steps(
    model: ModelFacts, spec: IntervalSpec, joint: Simultaneous, cells: dict[str, float], point: LeadingRow
) -> list[Step]:
    level, content = 1 - (1 - spec.level) / joint.size, percent(spec.content)
    deviation = model.sigma * math.sqrt(point.scatter)
    sign, latex = SIGNS[spec.alternative]
    return [
        formula("Scatter", "s × √@ = @", r"s\sqrt{@} = @", point.scatter, deviation),
        formula(
            "Factor",
            f"k = @, which solves P(ŷ {sign} k × scatter holds at least @) = @ on @ degrees of freedom",
            rf"k = @:\ P(\hat y {latex} k \times \text{{scatter holds at least }} @) = @,\ \nu = @",
            *(cells["factor"], content, level, model.df),
        ),
        interval_step("Interval", cells["estimate"], cells["factor"], deviation, cells, spec.alternative),
        Step("Meaning", _meaning(spec, joint)),
    ]


def _test_meaning(p_value: float, spec: IntervalSpec) -> str:
    about = " The test is about the average of all such cases, not about any one of them."
    return decision_meaning(p_value, 1 - spec.level) + about


def _meaning(spec: IntervalSpec, joint: Simultaneous) -> str:
    repeats = f"in {percent(spec.level)} of repeated data sets"
    if spec.interval == "band":
        reach = "everywhere" if joint.angle is None else "over the whole range"
        return (
            f"If the model is true, bands made this way hold the true mean {reach} at once {repeats}; "
            "they do not say where single cases fall."
        )
    intervals = "intervals made this way" if joint.size == 1 else f"all {joint.size:,} intervals together"
    if spec.interval == "confidence":
        return (
            f"If the model is true, {intervals} hold the true mean {repeats}; "
            "they do not say where single cases fall."
        )
    held = cases_text(spec.mean_of)
    if spec.interval == "tolerance":
        held = f"at least {percent(spec.content)} of such {'cases' if spec.mean_of == 1 else 'means'}"
    return (
        f"If the model is true and its errors are normal, {intervals} hold {held} {repeats}; "
        "they are no test of the mean response, which is known more closely."
    )
