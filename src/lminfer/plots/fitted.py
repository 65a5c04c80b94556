"""The fitted line among the data, with its confidence interval, band and prediction interval."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lminfer.arrays import Floats, Ints
from lminfer.choices import PlottedInterval, Scale
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.descriptives import typical_weight
from lminfer.inference.given_rows import given_rows
from lminfer.inference.marginal_means.section import DEVIATIONS, Section
from lminfer.inference.response.scale import scale_of
from lminfer.options import check_choice, check_positive, check_probability
from lminfer.plots.bars import DASHES
from lminfer.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    RED,
    Key,
    add_headings,
    axes_for,
    covariance_notes,
    ink,
    name_places,
    step_notes,
)
from lminfer.plots.cloud import Cloud, draw_cloud
from lminfer.plots.column_axis import mark_dates, shift_of
from lminfer.plots.fitted_points import SLOT, dodge, points_of_section
from lminfer.table import format_number
from lminfer.table.digits import percent
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import plotting
from lminfer.text.catalogue.absorbed import at_average_effect

INTERVALS = {
    "confidence": "confidence interval of the {}",
    "band": "Working-Hotelling band",
    "prediction": "prediction interval",
}
_STEPS = 121
_MOST_LEVELS_IN_FULL = 12
_MOST_SPANS = 2  # how far the view follows a limit, in ranges of the points and lines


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
    x, line, estimate, half_widths = section.means(section.steps(_STEPS), kinds, level, weight or 1.0)
    if not (np.bincount(line, ~np.isnan(estimate)) > section.numeric).any():
        raise Error(plotting.line_not_estimable(section.along))
    curves = [(x[line == number], estimate[line == number]) for number in range(count)]
    cloud = points_of_section(section, units, curves) if points and fit.source is not None else None
    limits = {kind: units.limits(estimate - half, estimate + half) for kind, half in half_widths.items()}
    estimate = units.back(estimate)
    view = _view(estimate, cloud, limits) if units.centre == "median" else None

    ax, notes = axes_for(ax), _section_notes(section)
    if cloud is not None:
        notes += [] if section.is_whole else [plotting.partial_residuals()]
        shifted = cloud._replace(x=cloud.x + shift_of(section))
        notes += draw_cloud(ax, shifted, grouped=_is_coloured(section), span=float(np.ptp(x)))
        if missing := round(fit.n - cloud.cases.sum()):
            notes.append(plotting.rows_not_shown(missing))
    key = _draw_means(ax, section, x, line, estimate, units.centre, among_points=cloud is not None)
    words = {kind: INTERVALS[kind].format(units.centre) for kind in kinds}
    for kind, (lower, upper) in limits.items():
        case = f" at weight {weight:g}" if weight and kind == "prediction" else ""
        drawn = _draw_interval(ax, section, kind, x, line, lower, upper)
        key.append((drawn, f"{percent(level)} {words[kind]}{case}"))
    if fit.sigma > 0 and (undefined := [words[kind] for kind in kinds if kind not in limits]):
        notes.append(plotting.no_intervals(undefined))
    if any((np.isnan(half) & ~np.isnan(estimate)).any() for half in half_widths.values()):
        notes.append(plotting.gaps_in_intervals())
    if "prediction" in limits and fit.covariance.own_df:
        notes.append(plotting.prediction_assumes())
    notes += [*_mark_axis(ax, section), *covariance_notes(fit)]
    if view:
        ax.set_ylim(view)
    title = f"{shortened(units.name, 40)} against {shortened(section.along, 40)}"
    y = units.name if section.is_whole else f"{shortened(units.name, 60)}, with the rest held"
    return add_headings(ax, title, section.along, y, notes=notes, key=key)


def _section_notes(section: Section) -> list[str]:
    """What is held, and where."""
    fixed = [f"{shortened(a.name)} = {shortened(a.text(0))}" for a in section.held if len(a.levels) == 1]
    fixed += [f"{shortened(name)} = {format_number(mean)}" for name, mean in section.own_means.items()]
    notes: list[str] = [plotting.held_at(fixed)] if fixed else []
    if averaged := [shortened(axis.name) for axis in section.held if len(axis.levels) > 1]:
        notes.append(plotting.averaged_over(averaged))
    if section.range_is_guessed:
        notes.append(plotting.range_from_summary(DEVIATIONS))
    if beyond := section.beyond_the_data():
        notes.append(plotting.beyond_the_data(list(map(shortened, beyond))))
    return [*notes, at_average_effect()] if section.fit.effects.absorbed else notes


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
    if weight is not None:
        return check_positive(weight, "weight")
    return typical_weight(fit) if fit.schema.request.precision_weights else None


def _is_coloured(section: Section) -> bool:
    return 1 < len(section.keys) <= len(COLOURS)


def _along_axis(section: Section, number: int, x: Floats, *heights: Floats) -> list[Floats]:
    """A line's places and heights. Along a factor, each level gets a stroke as wide as its slot."""
    if section.numeric:
        return [x + shift_of(section), *heights]
    ends = np.array([-0.45, 0.45, np.nan]) * SLOT / section.abreast
    places = np.add.outer(x + dodge(number, section.abreast), ends).ravel()
    return [places, *(np.repeat(values, 3) for values in heights)]


def _draw_means(
    ax: Axes, section: Section, x: Floats, line: Ints, estimate: Floats, centre: str, *, among_points: bool
) -> Key:
    count, coloured, key = len(section.keys), _is_coloured(section), Key()
    for number, setting in enumerate(section.line_settings()):
        on_line, style = line == number, number if coloured else 0
        [mean] = ax.plot(
            *_along_axis(section, number, x[on_line], estimate[on_line]),
            color=ink() if coloured and not section.numeric else COLOURS[style],
            linestyle=DASHES[style % len(DASHES)] if section.numeric else "-",
            linewidth=0.7 if count > len(COLOURS) else 1.8,
            alpha=0.5 if count > len(COLOURS) else 1.0,
            solid_capstyle="butt",
            zorder=4,
            label="_mean",
        )
        if coloured:
            mark = Line2D([], [], color=COLOURS[number], marker=MARKERS[number], markersize=4, linestyle="")
            label = ", ".join(f"{shortened(name, 24)} = {shortened(at, 24)}" for name, at in setting.items())
            if np.count_nonzero(~np.isnan(estimate[on_line])) <= section.numeric:
                label += " (not estimable)"
            key.append((mark if not section.numeric else (mean, mark) if among_points else mean, label))
    each = f" for each of {count} levels of {shortened(', '.join(axis.name for axis in section.by))}"
    return key or [(mean, f"Fitted {centre}{each if count > 1 else ''}")]


def _draw_interval(
    ax: Axes, section: Section, kind: str, x: Floats, line: Ints, lower: Floats, upper: Floats
) -> Artist:
    """One kind of interval on every line. Gives what stands for it in the key."""
    count, coloured = len(section.keys), _is_coloured(section)
    for number in range(count):
        on_line = line == number
        colour = COLOURS[number] if coloured else RED if kind == "prediction" and count == 1 else BLUE
        places, low, high = _along_axis(section, number, x[on_line], lower[on_line], upper[on_line])
        drawn = _draw_limits(ax, kind, places, low, high, colour)
    if coloured:  # the key stands for every line's, so it takes none of their colours
        drawn = _draw_limits(ax, kind, x[:0], x[:0], x[:0], GREY)
        drawn.remove()
    return drawn


def _draw_limits(ax: Axes, kind: str, x: Floats, lower: Floats, upper: Floats, colour: str) -> Artist:
    """A fill, thin lines and dashed lines, which need no colour to be told apart."""
    if kind == "confidence":
        return ax.fill_between(
            x, lower, upper, color=colour, alpha=0.3, linewidth=0, zorder=2.5, label="_confidence"
        )
    both = np.r_[x, np.nan, x], np.r_[lower, np.nan, upper]
    dashes, width = (":", 1.4) if kind == "band" else ((0, (6, 3)), 1.3)
    return ax.plot(*both, color=colour, linestyle=dashes, linewidth=width, zorder=3, label=f"_{kind}")[0]


def _mark_axis(ax: Axes, section: Section) -> list[str]:
    if section.is_date:
        mark_dates(ax.xaxis)
    elif not section.numeric:
        levels = section.axes[section.along].levels
        return step_notes(name_places(ax, "x", levels)[0], len(levels), "level")
    return []
