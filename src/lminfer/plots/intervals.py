"""Estimates with their intervals: coefficients, adjusted means, contrasts and simulated intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lminfer.arrays import AnyArray, Floats
from lminfer.choices import Adjustment, Average, ContrastMethod, Errors
from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import check_coefficients, named_positions
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference import coefficients as coefficient_tables
from lminfer.inference.geometry.draw import Seed
from lminfer.inference.given_rows import given_rows
from lminfer.inference.marginal_means import contrasts as contrast_tables
from lminfer.inference.marginal_means import means as mean_tables
from lminfer.inference.marginal_means.adjusted_means import AdjustedMeans, adjusted_means
from lminfer.inference.marginal_means.axes import Names, resolve
from lminfer.inference.marginal_means.schemes import Custom, chosen_method, contrasts_of, level_values
from lminfer.options import check_count
from lminfer.plots.bars import bar_notes, draw_by_level, draw_intervals, height_for, mark_scale
from lminfer.plots.canvas import (
    GREY,
    RED,
    SKY,
    Key,
    add_headings,
    axes_for,
    covariance_notes,
    ink,
    name_places,
    size_in_points,
    step_notes,
    text_width,
)
from lminfer.plots.column_axis import mark_dates
from lminfer.simulation.simulate import simulated_intervals
from lminfer.table import format_number
from lminfer.table.derived import setting_columns
from lminfer.table.digits import percent, rounded
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import plotting
from lminfer.text.catalogue.simulation import ERRORS
from lminfer.times import clock_ticks

_MOST_RUNS = 2_000


def coefficients(
    fit: Estimates, *terms: str | Sequence[str], level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Each coefficient with its confidence interval: those of some terms, or all but the intercept."""
    check_coefficients(fit.names)
    table = coefficient_tables.coefficients(fit, level=level)
    rows = np.array(named_positions(vocabulary_of(fit.design), terms))
    if not terms and fit.schema.intercept and len(rows) > 1:
        rows = rows[1:]
    ax = axes_for(ax, height=height_for(len(rows)))
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    places = np.arange(len(rows), dtype=float)
    draw_intervals(ax, places, table, rows, upright=False, scale=mark_scale(len(rows)))
    step, margin = name_places(ax, "y", table["term"][rows].tolist())
    estimates = table["estimate"][rows]
    notes = [
        *bar_notes(table, rows, level),
        *covariance_notes(fit),
        *step_notes(step, len(rows), "coefficient"),
    ]
    if step == 1:
        margin += _write_values(
            ax, estimates, table["upper"][rows] - estimates, size_in_points(ax)[0] - margin
        )
    elif aliased := np.isnan(estimates).sum():
        notes.append(plotting.aliased_left_blank(aliased))
    return add_headings(
        ax,
        "Coefficients",
        f"Coefficient in the model of {fit.schema.response_name}",
        "",
        notes=notes,
        margin=margin,
    )


def _write_values(ax: Axes, estimates: Floats, half_widths: Floats, width: float) -> float:
    """Units differ, so a small coefficient cannot be read off the axis. Gives the width that this takes."""
    short = [
        "aliased" if value != value else rounded(value, half, 2)
        for value, half in zip(estimates, half_widths, strict=True)
    ]
    full = [
        f"{text} ± {rounded(half, half, 2)}" if half > 0 else text
        for text, half in zip(short, half_widths, strict=True)
    ]
    texts = full if max(text_width(text, "small") for text in full) < 0.4 * width else short
    for place, text in enumerate(texts):
        ax.annotate(
            text, (1, place), (6, 0), ("axes fraction", "data"), "offset points", va="center", size="small"
        )
    return max(text_width(text, "small") for text in texts)


def means(
    fit: Estimates,
    term: Names,
    *,
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    average: Average = "equal",
    letters: bool = False,
    adjust: Adjustment | None = None,
    level: float = 0.95,
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """The adjusted means of a factor with their confidence intervals, in a colour for each level of `by`."""
    table = mean_tables.means(
        fit, term, by=by, at=at, average=average, letters=letters, adjust=adjust, level=level, data=data
    )
    named, settings = resolve(fit, term, "term"), setting_columns(table)
    compared = [name for name in settings if name in named or name.removesuffix(" (level)") in named]
    measure = f"Mean {fit.schema.response_name}"
    return draw_by_level(
        fit, table, compared, settings, ax, title="Adjusted means", measure=measure, level=level
    )


def contrasts(
    fit: Estimates,
    term: Names,
    *,
    method: ContrastMethod | None = None,
    control: Any = None,
    custom: Custom | None = None,
    adjust: Adjustment = "exact",
    by: Names | None = None,
    at: Mapping[str, Any] | None = None,
    average: Average = "equal",
    level: float = 0.95,
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """The differences of `contrasts` with their intervals, in a colour for each level of `by`.

    Levels that are numbers or dates are by default compared with the control, and drawn along their own axis:
    an event study, if they are times.
    """
    fit = given_rows(fit, data)
    asked = adjusted_means(fit, term, by, at, average)
    values = _level_places(asked)
    if values is not None and method is None and custom is None:
        method = "control"
    options: dict[str, Any] = {"adjust": adjust, "by": by, "at": at, "average": average, "level": level}
    table = contrast_tables.contrasts(fit, term, method=method, control=control, custom=custom, **options)
    settings, factor = setting_columns(table), ":".join(asked.compared)
    title = f"Differences in mean {shortened(fit.schema.response_name)} by {shortened(factor)}"
    # Each group of `by` is a family of its own, so a lone difference in each is not adjusted.
    is_adjusted = adjust != "none" and len(set(table["term"])) > 1
    notes: list[str] = [plotting.bars_together()] if is_adjusted else []
    if values is None or chosen_method(method, control, custom) != "control" or table.columns[0] != "term":
        return draw_by_level(
            fit,
            table,
            ["term"],
            settings,
            ax,
            title=title,
            measure="Difference",
            level=level,
            zero=True,
            notes=notes,
        )
    [group] = contrasts_of(asked, "control", control)
    assert group.pairs is not None
    later, base = asked.grid.codes[factor][group.pairs]
    ax, rows = axes_for(ax), np.arange(len(table))
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    draw_intervals(ax, values[later], table, rows, upright=True, scale=mark_scale(len(table)))
    [mark] = ax.plot(values[base[0]], 0, "D", color=RED, label="_control")
    if values.dtype.kind == "M":
        mark_dates(ax.xaxis)
    elif (values % 1 == 0).all():
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    key: Key = [(mark, f"Compared with {shortened(factor)} = {asked.grid.axes[factor].text(base[0])}")]
    notes = [*bar_notes(table, rows, level), *notes, *covariance_notes(fit)]
    return add_headings(ax, title, factor, "Difference", notes=notes, key=key)


def _level_places(asked: AdjustedMeans) -> AnyArray | None:
    """The numbers or dates that one factor's levels are, if it has more than two."""
    axis = asked.grid.axes[asked.compared[0]]
    if len(asked.compared) > 1 or len(axis.levels) < 3:
        return None
    if asked.grid.fit.schema.kinds.get(axis.name) == "date":
        if clock_ticks(str(axis.levels[0])) is not None:  # durations, or times of day
            return None
        return np.array([str(level)[:19] for level in axis.levels], "datetime64[s]")
    return level_values(asked)


def coverage(
    fit: Estimates,
    term: str | None = None,
    *,
    runs: int = 100,
    errors: Errors = "normal",
    truth: Mapping[str, float] | None = None,
    sigma: float | None = None,
    seed: Seed = 0,
    level: float = 0.95,
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """One coefficient's interval in each of many simulated data sets, with those that miss the truth marked.

    By default it is the first coefficient after the intercept. The options are those of `simulate`.
    """
    runs = check_count(runs, "runs", most=_MOST_RUNS)
    table = simulated_intervals(
        fit, term, runs=runs, errors=errors, truth=truth, sigma=sigma, seed=seed, level=level, data=data
    )
    ax, covered, true_value = axes_for(ax), table["covered"], float(table["truth"][0])
    line = ax.axhline(true_value, color=ink(), linewidth=1, zorder=3, label="_truth")
    key: Key = [(line, f"True value, {format_number(true_value, digits=4)}")]
    for rows, colour, marker, scale, verb in (
        (np.flatnonzero(covered), SKY, "o", 1.0, "Holds"),
        (np.flatnonzero(~covered), RED, "X", 1.7, "Misses"),
    ):
        drawn = draw_intervals(
            ax,
            rows + 1,
            table,
            rows,
            upright=True,
            colour=colour,
            marker=marker,
            scale=scale * mark_scale(runs),
        )
        key.append((drawn, f"{verb} it: {len(rows):,}"))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.margins(x=0.015)
    return add_headings(
        ax,
        f"{covered.sum():,} of {runs:,} simulated {percent(level)} intervals hold the truth",
        "Simulated data set",
        f"Coefficient of {table['term'][0]}",
        notes=[
            plotting.simulated_errors(ERRORS[errors.casefold()]),
            *(covariance_notes(fit) if fit.sigma > 0 else ()),
        ],
        key=key,
    )
