"""Plots of estimates with their intervals: coefficients, adjusted means, and simulated intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from lminfer.arrays import AnyArray, Floats
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import named_positions
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference import coefficients as coefficient_tables
from lminfer.inference.explaining import percent
from lminfer.inference.families import Adjustment
from lminfer.inference.geometry.draw import Seed
from lminfer.inference.marginal_means import means as mean_tables
from lminfer.inference.marginal_means.adjusted import Average
from lminfer.inference.marginal_means.axes import Names, resolve
from lminfer.options import check_count
from lminfer.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    RED,
    SKY,
    Key,
    axes_for,
    error_notes,
    finish,
    ink,
    name_places,
    room,
    shortened,
    step_notes,
    text_width,
)
from lminfer.plots.cloud import MOST_SHAPES
from lminfer.simulation.simulate import simulated_intervals
from lminfer.table import Table, format_number
from lminfer.table.digits import rounded
from lminfer.text.catalogue import contrasts as contrast_words
from lminfer.text.catalogue import marginal, plotting
from lminfer.text.catalogue.simulation import ERRORS
from lminfer.text.message import only

_MOST_RUNS = 2_000
_MOST_UPRIGHT = 8  # levels; more are listed down the side


def _height(rows: int) -> float:
    return min(max(1.9 + 0.26 * rows, 2.8), 12.0)


def _draw_intervals(
    ax: Axes,
    places: AnyArray,
    table: Table,
    rows: AnyArray,
    *,
    upright: bool,
    colour: str = BLUE,
    marker: str = "o",
    scale: float = 1.0,
) -> tuple[Artist, Artist]:
    """Some rows of a table, each as a bar from `lower` to `upper` with a mark at `estimate`."""
    estimate, lower, upper = (table[name][rows] for name in ("estimate", "lower", "upper"))
    style: dict[str, Any] = {"color": colour, "rasterized": len(places) > MOST_SHAPES}
    draw = ax.vlines if upright else ax.hlines
    bars = draw(places, lower, upper, linewidth=1.8 * scale, label="_intervals", **style)
    points = (places, estimate) if upright else (estimate, places)
    [marks] = ax.plot(*points, marker, markersize=6 * scale, label="_estimates", **style)
    if (bare := _lacks_interval(table)[rows]).any():  # a full mark with no bar would look certain
        hollow = (values[bare] for values in points)
        ax.plot(
            *hollow, marker, markersize=6 * scale, markerfacecolor=ax.get_facecolor(), label="_bare", **style
        )
    return bars, marks


def _scale(count: int) -> float:
    return float(np.interp(count, (25, 100, 400), (1.0, 0.55, 0.3)))


def _lacks_interval(table: Table) -> AnyArray:
    lacking: AnyArray = ~np.isnan(table["estimate"]) & ~(table["upper"] > table["lower"])
    return lacking


def _bar_notes(table: Table, rows: AnyArray | slice, level: float) -> list[str]:
    bare, estimated = _lacks_interval(table)[rows], ~np.isnan(table["estimate"][rows])
    notes: list[str] = [plotting.bars(percent(level))] if (estimated & ~bare).any() else []
    return [*notes, plotting.hollow_marks()] if bare.any() else notes


def coefficients(
    fit: Estimates, *terms: str | Sequence[str], level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Each coefficient with its confidence interval: those of some terms, or all but the intercept."""
    table = coefficient_tables.coefficients(fit, level=level)
    rows = np.array(named_positions(vocabulary_of(fit.design), terms))
    if not terms and fit.schema.intercept and len(rows) > 1:
        rows = rows[1:]
    ax = axes_for(ax, height=_height(len(rows)))
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    places = np.arange(len(rows), dtype=float)
    _draw_intervals(ax, places, table, rows, upright=False, scale=_scale(len(rows)))
    step, margin = name_places(ax, "y", table["term"][rows].tolist())
    estimates = table["estimate"][rows]
    notes = [*_bar_notes(table, rows, level), *error_notes(fit), *step_notes(step, len(rows), "coefficient")]
    if step == 1:
        margin += _write_values(ax, estimates, table["upper"][rows] - estimates, room(ax)[0] - margin)
    elif aliased := np.isnan(estimates).sum():
        notes.append(plotting.aliased_left_blank(aliased))
    return finish(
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
    named, settings = resolve(fit, term, "term"), table.columns[: table.columns.index("estimate")]
    compared = [name for name in settings if name in named or name.removesuffix(" (level)") in named]
    grouping = [name for name in settings if name not in compared]
    groups, group = _combinations(table, grouping)
    if len(groups) > len(COLOURS):  # too many to tell apart by colour, so each mean gets its own place
        compared, grouping, groups, group = settings, [], [""], np.zeros(len(table), int)
    levels, place = _combinations(table, compared)
    if (undefined := np.isnan(table["estimate"])).all():
        raise Error(plotting.together(only(table.notes, marginal.not_estimable)))
    upright = len(levels) <= _MOST_UPRIGHT and max(map(len, levels)) * len(levels) <= 60
    ax = axes_for(ax) if upright else axes_for(ax, height=_height(len(table)))
    key: Key = []
    for number, name in enumerate(groups):
        rows = np.flatnonzero(group == number)
        places = place[rows] + (number - (len(groups) - 1) / 2) * min(0.12, 0.7 / len(groups))
        colour, marker = COLOURS[number], MARKERS[number]
        _, marks = _draw_intervals(
            ax, places, table, rows, upright=upright, colour=colour, marker=marker, scale=_scale(len(table))
        )
        if letters:
            _write_letters(ax, places, table, rows, upright=upright, colour=colour)
        if grouping:
            key.append((marks, f"{shortened(', '.join(grouping))} = {shortened(name)}"))
            if upright:
                ax.plot(places, table["estimate"][rows], color=colour, linewidth=0.9, alpha=0.6)
    step, margin = name_places(ax, "x" if upright else "y", levels)
    notes: list[str] = [
        *only(table.notes, marginal.averaged_over, marginal.averaged_over_rows, contrast_words.letters)
    ]
    notes += (plotting.held_at(note.facts["values"]) for note in only(table.notes, marginal.taken_at))
    if undefined.any():
        notes.append(plotting.means_left_blank(int(undefined.sum())))
    names = ", ".join(compared), f"Mean {fit.schema.response_name}"
    return finish(
        ax,
        "Adjusted means",
        *(names if upright else names[::-1]),
        notes=[
            *_bar_notes(table, slice(None), level),
            *notes,
            *error_notes(fit),
            *step_notes(step, len(levels), "level"),
        ],
        key=key,
        margin=0 if upright else margin,
    )


def _write_letters(
    ax: Axes, places: AnyArray, table: Table, rows: AnyArray, *, upright: bool, colour: str
) -> None:
    """Beyond the upper end of each interval."""
    ends = np.fmax(table["upper"][rows], table["estimate"][rows])
    for place, end, text in zip(places, ends, table["letters"][rows], strict=True):
        if text and upright:
            ax.annotate(text, (place, end), (0, 4), textcoords="offset points", ha="center", color=colour)
        elif text:
            ax.annotate(text, (end, place), (5, 0), textcoords="offset points", va="center", color=colour)
    (ax.set_ymargin if upright else ax.set_xmargin)(0.15)


def _combinations(table: Table, columns: list[str]) -> tuple[list[str], AnyArray]:
    """The distinct settings of some columns, as text, and which of them each row has."""
    values = [table[name].tolist() for name in columns]
    places: dict[tuple[Any, ...], int] = {}
    which = [places.setdefault(tuple(v[row] for v in values), len(places)) for row in range(len(table))]
    names = [", ".join(v if isinstance(v, str) else format_number(v) for v in setting) for setting in places]
    return names, np.array(which)


def coverage(
    fit: Estimates,
    term: str | None = None,
    *,
    runs: int = 100,
    errors: str = "normal",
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
        drawn = _draw_intervals(
            ax,
            rows + 1,
            table,
            rows,
            upright=True,
            colour=colour,
            marker=marker,
            scale=scale * _scale(runs),
        )
        key.append((drawn, f"{verb} it: {len(rows):,}"))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.margins(x=0.015)
    return finish(
        ax,
        f"{covered.sum():,} of {runs:,} simulated {percent(level)} intervals hold the truth",
        "Simulated data set",
        f"Coefficient of {table['term'][0]}",
        notes=[
            plotting.simulated_errors(ERRORS[errors.casefold()]),
            *(error_notes(fit) if fit.sigma > 0 else ()),
        ],
        key=key,
    )
