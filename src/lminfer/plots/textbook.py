"""Pictures of two ideas from a first course: the retention interval, and the split of total deviation."""

import math
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.inference.anova.anova import anova
from lminfer.inference.given_rows import given_rows
from lminfer.inference.hypotheses import estimate as estimating
from lminfer.inference.marginal_means.section import Section
from lminfer.inference.predictors import predictors_of
from lminfer.inference.response.points import At, rows_at
from lminfer.inference.response.predict import predict
from lminfer.plots.canvas import BLUE, GREY, RED, Key, add_headings, axes_for, covariance_notes, ink
from lminfer.plots.cloud import Cloud, cloud_of, read_cloud
from lminfer.plots.column_axis import mark_dates, shift_of
from lminfer.table import format_number
from lminfer.table.digits import p_statement, percent, rounded
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import plotting

_MOST_SPLIT, _STEPS = 60, 121


def retention(
    fit: Estimates,
    *hypothesis: str,
    new: Data = None,
    at: At | None = None,
    null: Any = None,
    alpha: float = 0.05,
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """The retention interval around a null, beside the confidence interval around the estimate.

    They are equally wide, so each holds the other's centre or neither does. The options are `retention`'s.
    """
    new, _ = rows_at(fit.schema, new, at)
    kept = estimating.retention(fit, *hypothesis, new=new, null=null, alpha=alpha, data=data)
    if len(kept) != 1:
        raise Error(plotting.one_hypothesis(len(kept)))
    if math.isnan(kept["lower"][0]):
        raise Error(plotting.together(kept.notes[-1:]))
    asked: dict[str, Any] = {"null": null, "level": 1 - alpha, "data": data}
    found = estimating.estimate(fit, *hypothesis, **asked) if new is None else predict(fit, new, **asked)
    name = str(kept["term"][0]) if new is None else f"mean {fit.schema.response_name}"
    ax = axes_for(ax, height=3.2)
    for place, table, centre, label, colour, marker in (
        (1, kept, "null", "Retention interval, around the null", RED, "X"),
        (0, found, "estimate", f"{percent(1 - alpha)} confidence interval, around the estimate", BLUE, "o"),
    ):
        lower, middle, upper = (float(table[column][0]) for column in ("lower", centre, "upper"))
        ax.plot([lower, upper], [place, place], "|-", color=colour, markersize=12, label=f"_around_{centre}")
        ax.plot(middle, place, marker, color=colour, markersize=9)
        ax.vlines(middle, 0, 1, color=colour, linestyle=":", linewidth=1.2)
        ends = (rounded(end, (upper - lower) / 2, 3) for end in (lower, upper))
        ax.text(
            0,
            1.3 if place else -0.3,
            f"{label}: {' to '.join(ends)}",
            color=colour,
            size="small",
            va="center",
            transform=ax.get_yaxis_transform(),
        )
    ax.set(ylim=(-0.55, 1.55), yticks=[])
    ax.spines["left"].set_visible(False)
    verdict = "not rejected" if kept["retained"][0] else "rejected"
    notes = [
        plotting.centres(inside=bool(kept["retained"][0])),
        plotting.decision(p_statement(float(found["p_value"][0])), verdict, alpha),
    ]
    title = f"Test that {shortened(name, 60)} = {format_number(float(kept['null'][0]))}"
    return add_headings(ax, title, f"Estimate of {name}", "", notes=[*notes, *covariance_notes(fit)])


def deviations(fit: Estimates, *, data: Data = None, ax: Axes | None = None) -> Axes:
    """Each row's deviation from the mean response, split into a fitted part and a residual.

    The axis is the predictor if the model has only one and it is a number, or else the fitted value.
    """
    if fit.effects.absorbed or not fit.effects.one_error or fit.schema.offsets or not fit.solution.centred:
        raise Error(plotting.no_split())
    fit, predictors = given_rows(fit, data), list(predictors_of(fit).values())
    section = Section(fit, None, [], None) if len(predictors) == 1 and not predictors[0].levels else None
    mean = _mean_response(fit)
    cloud = read_cloud(fit, partial(_residuals_along, section))
    some = np.argsort(cloud.x, kind="stable")[:: math.ceil(len(cloud.x) / _MOST_SPLIT)]
    x, residual, ax = cloud.x[some], cloud.y[some], axes_for(ax)
    if section:
        [(steps, heights)] = section.heights(np.union1d(section.steps(_STEPS), x))
        fitted, x, steps = np.interp(x, steps, heights), x + shift_of(section), steps + shift_of(section)
    else:
        fitted = steps = heights = x
    regression, error, total = (format_number(value) for value in anova(fit)["sum_sq"].tolist())
    key: Key = [
        (ax.axhline(mean, color=GREY, linestyle="--", linewidth=1, label="_mean"), "Mean, ȳ"),
        (ax.plot(steps, heights, color=ink(), linewidth=1.2, label="_fit")[0], "Fitted, ŷ"),
        (ax.vlines(x, mean, fitted, BLUE, linewidth=4, alpha=0.45, label="_fitted"), "Fitted part, ŷ − ȳ"),
        (ax.vlines(x, fitted, fitted + residual, RED, linewidth=1.4, label="_residual"), "Residual, y − ŷ"),
    ]
    ax.plot(x, fitted + residual, "o", color=ink(), markersize=4, label="_points")
    if section and section.is_date:
        mark_dates(ax.xaxis)
    notes = [plotting.squares_add(total, regression, error, weighted=bool(fit.schema.request.weights))]
    notes += [plotting.some_rows_drawn(len(some), fit.rows)] if len(some) < fit.rows else []
    name = fit.schema.response_name
    across = section.along if section else f"Fitted {name}"
    return add_headings(ax, "Total deviation = fitted part + residual", across, name, notes=notes, key=key)


def _residuals_along(section: Section | None, rows: FittedRows) -> Cloud:
    return cloud_of(rows, section.place_rows(rows)[0] if section else rows.mean, rows.residual)


def _mean_response(fit: Estimates) -> float:
    """Weighted as the sums of squares are. With a constant, the fitted values have the same mean."""
    total, weight = reduce_rows(fit, _weighted_sums, partial(np.sum, axis=0))
    return float(total / weight)


def _weighted_sums(rows: FittedRows) -> Any:
    weight = rows.frequencies if rows.weight is None else rows.frequencies * rows.weight
    return np.array([weight @ rows.mean, weight.sum()])
