"""The fitted line among the data, with its confidence interval, band and prediction interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lminfer.arrays import Floats, Ints
from lminfer.choices import PlottedInterval, Scale
from lminfer.data.opening import Data
from lminfer.diagnostics.influence import response
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.inference.given_rows import given_rows
from lminfer.inference.response.intervals import Question, f_cover, joint_reference, multiplier_of
from lminfer.inference.response.scale import FormulaScale, scale_of
from lminfer.inference.wald import errors_of, t_multiplier
from lminfer.numerics.solution import Linear
from lminfer.options import check_choice, check_positive, check_probability
from lminfer.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    RED,
    Key,
    axes_for,
    error_notes,
    finish,
    ink,
    name_places,
    shortened,
    step_notes,
)
from lminfer.plots.cloud import Cloud, cloud_of, draw_cloud, gather, is_crowded, jitter
from lminfer.plots.intervals import DASHES
from lminfer.plots.section import Curves, Section, mark_dates
from lminfer.table.digits import percent
from lminfer.text.catalogue import plotting
from lminfer.text.catalogue.absorbed import at_average_effect

INTERVALS = {
    "confidence": "confidence interval of the {}",
    "band": "Working-Hotelling band",
    "prediction": "prediction interval",
}
_STEPS, _FINE_STEPS = 121, 2_000
_MOST_LEVELS_IN_FULL = 12
_MOST_SPANS = 2  # how far the view follows a limit, in ranges of the points and lines
_SLOT = 0.7  # the share of the space between two levels that one's points and bars take


def fit(
    fit: Estimates,
    along: str | None = None,
    *,
    by: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    intervals: PlottedInterval | Sequence[PlottedInterval] | None = None,
    level: float = 0.95,
    weight: float | None = None,
    points: bool = True,
    scale: Scale = "formula",
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """The fitted mean along one predictor, by default the first numeric one, among the data.

    There is a line for each level of `by`: by default a factor with up to six levels, and `by=[]` gives one
    line. Other covariates are held at their means and other factors are averaged, unless `at` sets them; the
    points are then partial residuals, each row's residual added to its line.

    `intervals` names any of "confidence", "band" and "prediction". One line has all three by default, and
    several have the first. `weight` is a new case's, for a weighted model's prediction interval.
    `scale="response"` undoes the formula's transform of y.
    """
    level = check_probability(level, "level")
    fit = given_rows(fit, data)
    section, units = Section(fit, along, by, at), scale_of(fit, scale)
    count, weight = len(section.keys), _new_weight(fit, weight)
    kinds = [] if fit.effects.absorbed else _kinds(intervals, section)
    if "prediction" in kinds:
        fit.require("plotted predictions")
    x, line, linear = section.curves(section.steps(_STEPS))
    estimate = linear.estimate
    defined = np.bincount(line, ~np.isnan(estimate), count) > section.numeric
    if not defined.any():
        raise Error(plotting.line_not_estimable(section.along))
    half_widths = _half_widths(fit, linear, kinds, level, weight or 1.0)
    curves = [(x[line == number], estimate[line == number]) for number in range(count)]
    cloud = _points(section, units, curves) if points and fit.source is not None else None
    limits = {kind: units.limits(estimate - half, estimate + half) for kind, half in half_widths.items()}
    estimate = units.back(estimate)
    view = _view(estimate, cloud, limits) if units.centre == "median" else None

    ax, coloured = axes_for(ax), 1 < count <= len(COLOURS)
    shift = section.shift
    notes = [*section.notes(), *([at_average_effect()] if fit.effects.absorbed else [])]
    if cloud is not None:
        if not section.is_whole:
            notes.append(plotting.partial_residuals())
        notes += draw_cloud(ax, cloud._replace(x=cloud.x + shift), grouped=coloured, span=float(np.ptp(x)))
        if missing := round(fit.n - cloud.cases.sum()):
            notes.append(plotting.rows_not_shown(missing))
    key: Key = []
    shown: dict[str, Artist] = {}
    for number, name in enumerate(section.line_names()):
        own = line == number
        places = x[own] + (shift if section.numeric else _dodge(number, section.abreast))
        colour = COLOURS[number] if coloured else BLUE
        for kind, (lower, upper) in limits.items():
            draw = _draw_limits if section.numeric else partial(_draw_bars, _SLOT / section.abreast)
            tint = RED if kind == "prediction" and count == 1 else colour
            drawn = draw(ax, kind, places, lower[own], upper[own], tint)
            shown.setdefault(kind, drawn)
        mean = _draw_mean(ax, section, places, estimate[own], number if coloured else None)
        if coloured:
            mark = Line2D([], [], color=colour, marker=MARKERS[number], markersize=4, linestyle="")
            key.append(
                (
                    mark if not section.numeric else (mean, mark) if cloud else mean,
                    name + ("" if defined[number] else " (not estimable)"),
                )
            )
    if not coloured:
        names = shortened(", ".join(axis.name for axis in section.by))
        key.append(
            (
                mean,
                f"Fitted {units.centre}"
                if count == 1
                else f"Fitted {units.centre} for each of {count} levels of {names}",
            )
        )
    for kind, drawn in shown.items():
        if coloured:  # the key stands for every line's, so it takes none of their colours
            drawn = _draw_limits(ax, kind, x[:0], x[:0], x[:0], GREY)
            drawn.remove()
        case = f" at weight {weight:g}" if weight and kind == "prediction" else ""
        key.append((drawn, f"{percent(level)} {INTERVALS[kind].format(units.centre)}{case}"))
    if fit.sigma > 0 and (
        undefined := [INTERVALS[kind].format(units.centre) for kind in kinds if kind not in shown]
    ):
        notes.append(plotting.no_intervals(undefined))
    if any((np.isnan(half) & ~np.isnan(estimate)).any() for half in half_widths.values()):
        notes.append(plotting.gaps_in_intervals())
    if "prediction" in shown and fit.covariance.own_df:
        notes.append(plotting.prediction_assumes())
    notes += _mark_axis(ax, section)
    if view:
        ax.set_ylim(view)
    name = units.name
    return finish(
        ax,
        f"{shortened(name, 40)} against {shortened(section.along, 40)}",
        section.along,
        name if section.is_whole else f"{shortened(name, 60)}, with the rest held",
        notes=[*notes, *error_notes(fit)],
        key=key,
    )


def _view(
    estimate: Floats, cloud: Cloud | None, limits: dict[str, tuple[Floats, Floats]]
) -> tuple[float, float] | None:
    """Limits that run off, as those of 1 / y may, are cut in place; and then the range to show is given."""
    shown = np.concatenate([estimate, [] if cloud is None else cloud.y])
    shown, ends = shown[np.isfinite(shown)], [end for pair in limits.values() for end in pair]
    if not len(shown) or not (span := float(np.ptp(shown))):
        return None
    low, high = shown.min() - _MOST_SPANS * span, shown.max() + _MOST_SPANS * span
    if not any(((end < low) | (end > high)).any() for end in ends):
        return None
    for end in ends:
        np.clip(end, low - span, high + span, out=end)
    drawn = np.concatenate([shown, *ends])
    return max(np.nanmin(drawn) - span / 20, low), min(np.nanmax(drawn) + span / 20, high)


def _kinds(intervals: object, section: Section) -> list[str]:
    if intervals is None:
        lines, levels = len(section.keys), len(section.axes[section.along].levels)
        if lines == 1 and levels <= _MOST_LEVELS_IN_FULL:
            return [kind for kind in INTERVALS if kind != "prediction" or section.fit.effects.one_error]
        return ["confidence"] if lines <= len(COLOURS) else []
    given = intervals if isinstance(intervals, list | tuple) else [intervals]
    asked = {check_choice(kind, "intervals", get_args(PlottedInterval)) for kind in given}
    return [kind for kind in INTERVALS if kind in asked]


def _new_weight(fit: Estimates, weight: object) -> float | None:
    """By default a typical one: the geometric mean, which the model knows without its rows."""
    if weight is not None:
        return check_positive(weight, "weight")
    if not fit.schema.request.precision_weights:
        return None
    return float(f"{math.exp(fit.solved.sufficient.log_weights / fit.n):.2g}")


def _half_widths(
    fit: Estimates, linear: Linear, kinds: list[str], level: float, weight: float
) -> dict[str, Floats]:
    """Of each kind of interval that is defined."""
    if not kinds or not fit.sigma > 0:
        return {}
    std_error, df = errors_of(fit, linear)
    found = {}
    for kind in kinds:
        if kind == "band":
            cover = f_cover(1, max(fit.rank, 1), level, *joint_reference(fit))
            found[kind] = std_error * multiplier_of(Question(kind, level), cover, df)
        else:
            own = fit.sigma / math.sqrt(weight) if kind == "prediction" else 0.0
            found[kind] = np.hypot(std_error, own) * t_multiplier(level, df)
    return {kind: half for kind, half in found.items() if not np.isnan(half).all()}


def _dodge(line: Any, count: int) -> Any:
    return (line % count - (count - 1) / 2) * _SLOT / count


def _points(section: Section, units: FormulaScale, drawn: Curves) -> Cloud:
    """The rows as they are, or as partial residuals. For a crowd, the lines are interpolated."""
    fit, lines = section.fit, len(section.keys)
    if section.is_whole:
        return gather(fit, partial(_of_batch, section, units.back, None))
    if not section.numeric:
        return gather(fit, partial(_of_batch, section, units.back, [drawn]))
    # `heights` does not know what is estimable, so the drawn lines add NaN where they have gaps.
    gaps = [(x, 0 * y) for x, y in drawn]
    if is_crowded(fit) or lines > len(COLOURS):
        heights = section.heights(section.steps(_FINE_STEPS // max(lines // len(COLOURS), 1)))
        return gather(fit, partial(_of_batch, section, units.back, [gaps, heights]))
    cloud = gather(fit, partial(_of_batch, section, np.asarray, [gaps]))
    if not len(cloud.x):
        return cloud
    return cloud._replace(
        y=units.back(cloud.y + _on_lines(section.heights(np.unique(cloud.x)), cloud.x, cloud.group))
    )


def _on_lines(curves: Curves, x: Floats, line: Ints) -> Floats:
    found = np.zeros(len(x))
    for number, curve in enumerate(curves):
        own = np.flatnonzero(line == number)
        found[own] = np.interp(x[own], *curve)
    return found


def _of_batch(
    section: Section, back: Callable[[Floats], Floats], added: list[Curves] | None, rows: FittedRows
) -> Cloud:
    """The responses, or the residuals with some curves added."""
    x, line = section.place_rows(rows)
    y = response(rows) + rows.offset if added is None else rows.residual
    for curves in added or ():
        if any(heights.any() for _, heights in curves):
            y = y + _on_lines(curves, x, line)
    if not section.numeric:
        x = x + _dodge(line, section.abreast) + jitter(rows) * 0.6 * _SLOT / section.abreast
    return cloud_of(rows, x, back(y), group=line)


def _draw_limits(ax: Axes, kind: str, x: Floats, lower: Floats, upper: Floats, colour: str) -> Artist:
    """A fill, thin lines and dashed lines, which need no colour to be told apart."""
    if kind == "confidence":
        return ax.fill_between(
            x, lower, upper, color=colour, alpha=0.3, linewidth=0, zorder=2.5, label="_confidence"
        )
    both = np.r_[x, np.nan, x], np.r_[lower, np.nan, upper]
    dashes, width = (":", 1.4) if kind == "band" else ((0, (6, 3)), 1.3)
    return ax.plot(*both, color=colour, linestyle=dashes, linewidth=width, zorder=3, label=f"_{kind}")[0]


def _draw_bars(
    slot: float, ax: Axes, kind: str, x: Floats, lower: Floats, upper: Floats, colour: str
) -> Artist:
    """The same marks as along a number, each as wide as its level's slot."""
    edges = np.add.outer(x, [-0.45 * slot, 0.45 * slot, np.nan]).ravel()
    return _draw_limits(ax, kind, edges, np.repeat(lower, 3), np.repeat(upper, 3), colour)


def _draw_mean(ax: Axes, section: Section, x: Floats, estimate: Floats, number: int | None) -> Line2D:
    count = len(section.keys)
    if not section.numeric:
        x = np.add.outer(x, np.array([-0.45, 0.45, np.nan]) * _SLOT / section.abreast).ravel()
        estimate = np.repeat(estimate, 3)
    many = count > len(COLOURS)
    return ax.plot(
        x,
        estimate,
        color=COLOURS[number or 0] if section.numeric or number is None else ink(),
        linestyle=DASHES[(number or 0) % len(DASHES)] if section.numeric else "-",
        linewidth=0.7 if many else 1.8,
        alpha=0.5 if many else 1.0,
        solid_capstyle="butt",
        zorder=4,
        label="_mean",
    )[0]


def _mark_axis(ax: Axes, section: Section) -> list[str]:
    if section.is_date:
        mark_dates(ax.xaxis)
    elif not section.numeric:
        levels = section.axes[section.along].levels
        return step_notes(name_places(ax, "x", levels)[0], len(levels), "level")
    return []
