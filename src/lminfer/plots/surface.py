"""The shape of the fitted surface: its slopes, and its contours."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lminfer.arrays import AnyArray
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.inference import slopes as slope_tables
from lminfer.inference.given_rows import given_rows
from lminfer.inference.marginal_means.axes import Names, chosen_values, resolve
from lminfer.inference.marginal_means.describing import level_heading
from lminfer.inference.marginal_means.means import means
from lminfer.inference.marginal_means.section import Section
from lminfer.inference.predictors import predictors_of
from lminfer.options import check_names
from lminfer.plots.bars import DASHES, distinct_settings, draw_by_level, held_notes
from lminfer.plots.canvas import BLUE, COLOURS, GREY, Key, add_headings, axes_for, covariance_notes, ink
from lminfer.plots.cloud import Cloud, cloud_of, draw_cloud, read_cloud
from lminfer.plots.column_axis import mark_dates, shift_of
from lminfer.table.derived import setting_columns
from lminfer.table.digits import percent
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import marginal, plotting
from lminfer.text.message import only

_SLOPES, _CONTOUR_STEPS = 41, 41


def slopes(
    fit: Estimates,
    x: str,
    along: str | None = None,
    *,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    level: float = 0.95,
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """The slope in `x` along a predictor, with its confidence interval, in a colour for each group of `by`.

    By default that is `x` itself if the model is curved in it, or else the first that it interacts with.
    """
    fit = given_rows(fit, data)
    x, chosen = slope_tables.numeric_predictor(fit, x), {} if at is None else chosen_values(fit, at)
    groups = check_names(by, "by")
    if along is None and (predictor := predictors_of(fit).get(x)) and not predictor.curved:
        along = next((name for name in predictor.partners if name not in groups), None)
    section = Section(fit, x if along is None else along, [], at)
    along, title = section.along, f"Slope of {shortened(fit.schema.response_name)} on {shortened(x)}"
    if not section.numeric:
        groups = [name for name in groups if name != along]
        table = slope_tables.slopes(fit, x, by=[*groups, along], at=at, level=level)
        settings = setting_columns(table)[1:]
        return draw_by_level(
            fit,
            table,
            [level_heading(along)],
            settings,
            ax,
            title=title,
            measure="Slope",
            level=level,
            zero=True,
        )
    steps = section.steps(_SLOPES)
    table = slope_tables.slopes(fit, x, by=groups, at=chosen | {along: steps.tolist()}, level=level)
    grouping = [name for name in setting_columns(table)[1:] if name != level_heading(along)]
    names, line = distinct_settings(table, grouping)
    if len(names) > len(COLOURS):
        raise Error(plotting.too_many_lines(len(names), len(COLOURS)))
    ax = axes_for(ax)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    key: Key = []
    for number, name in enumerate(names):
        estimate, lower, upper = (table[c][line == number] for c in ("estimate", "lower", "upper"))
        colour, places = COLOURS[number], steps + shift_of(section)
        band = ax.fill_between(
            places, lower, upper, color=colour, alpha=0.25, linewidth=0, label="_confidence"
        )
        [curve] = ax.plot(
            places, estimate, color=colour, linestyle=DASHES[number % len(DASHES)], label="_slope"
        )
        key.append(((band, curve), f"{shortened(', '.join(grouping))} = {shortened(name)}"))
    if section.is_date:
        mark_dates(ax.xaxis)
    notes = [plotting.shaded_slopes(percent(level)), *only(table.notes, marginal.not_estimable)]
    return add_headings(
        ax, title, along, "Slope", notes=[*notes, *covariance_notes(fit)], key=key if grouping else []
    )


def contour(
    fit: Estimates,
    a: str,
    b: str,
    *,
    at: Mapping[str, Any] | None = None,
    points: bool = True,
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """Lines of equal mean response over two numeric predictors, with the rest held as `means` holds them."""
    fit = given_rows(fit, data)
    across, up = sections = [Section(fit, name, [], at) for name in (a, b)]
    if across.along == up.along or not (across.numeric and up.numeric):
        raise Error(plotting.contour_needs_two(across.along, up.along))
    x, y = (np.linspace(*section.ends, _CONTOUR_STEPS) for section in sections)
    chosen = across.chosen | {across.along: x.tolist(), up.along: y.tolist()}
    table = means(fit, resolve(fit, [across.along, up.along], "term"), at=chosen)
    if len(table) > x.size * y.size:
        raise Error(plotting.contour_is_one_surface())
    heights: AnyArray = np.empty((len(y), len(x)))
    places = (distinct_settings(table, [level_heading(section.along)])[1] for section in (up, across))
    heights[tuple(places)] = table["estimate"]
    if np.isnan(heights).all():
        raise Error(plotting.line_not_estimable(across.along))
    ax, x, y = axes_for(ax), x + shift_of(across), y + shift_of(up)
    filled = ax.contourf(x, y, heights, levels=10, cmap="Blues", alpha=0.55)
    ax.clabel(ax.contour(x, y, heights, filled.levels, colors=BLUE, linewidths=0.8), colors=ink(), fontsize=9)
    notes = held_notes(table)
    if points and fit.source is not None:
        ax.use_sticky_edges = False
        notes += [plotting.contour_points(), *draw_cloud(ax, read_cloud(fit, partial(_places, across, up)))]
    for section, axis in zip(sections, (ax.xaxis, ax.yaxis), strict=True):
        if section.is_date:
            mark_dates(axis)
    return add_headings(
        ax, f"Mean {shortened(fit.schema.response_name, 60)}", across.along, up.along, notes=notes
    )


def _places(across: Section, up: Section, rows: FittedRows) -> Cloud:
    return cloud_of(
        rows, across.place_rows(rows)[0] + shift_of(across), up.place_rows(rows)[0] + shift_of(up)
    )
