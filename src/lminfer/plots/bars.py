"""A table's rows as marks with bars: what the plots of coefficients, means, contrasts and slopes share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from lminfer.arrays import AnyArray
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    MARKERS,
    Key,
    add_headings,
    axes_for,
    covariance_notes,
    name_places,
    step_notes,
)
from lminfer.plots.cloud import MOST_SHAPES
from lminfer.table import Table, format_number
from lminfer.table.digits import percent
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import contrasts as contrast_words
from lminfer.text.catalogue import marginal, plotting
from lminfer.text.message import only

_MOST_UPRIGHT = 8  # levels; more are listed down the side
DASHES: tuple[Any, ...] = ("-", (0, (6, 1.5)), (0, (4, 1, 1, 1)), (0, (1.5, 1)))


def height_for(rows: int) -> float:
    return min(max(1.9 + 0.26 * rows, 2.8), 12.0)


def draw_intervals(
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


def mark_scale(count: int) -> float:
    return float(np.interp(count, (25, 100, 400), (1.0, 0.55, 0.3)))


def _lacks_interval(table: Table) -> AnyArray:
    lacking: AnyArray = ~np.isnan(table["estimate"]) & ~(table["upper"] > table["lower"])
    return lacking


def bar_notes(table: Table, rows: AnyArray | slice, level: float) -> list[str]:
    bare, estimated = _lacks_interval(table)[rows], ~np.isnan(table["estimate"][rows])
    notes: list[str] = [plotting.bars(percent(level))] if (estimated & ~bare).any() else []
    return [*notes, plotting.hollow_marks()] if bare.any() else notes


def draw_by_level(
    fit: Estimates,
    table: Table,
    compared: list[str],
    settings: list[str],
    ax: Axes | None,
    *,
    title: str,
    measure: str,
    level: float,
    zero: bool = False,
    notes: Sequence[str] = (),
) -> Axes:
    """A place for each level of the columns `compared`, and a colour for each of the other `settings`.

    With `zero`, the rows are listed down the side, to be read against a line at 0.
    """
    grouping = [name for name in settings if name not in compared]
    groups, group = distinct_settings(table, grouping)
    if len(groups) > len(COLOURS):  # too many to tell apart by colour, so each mean gets its own place
        compared, grouping, groups, group = settings, [], [""], np.zeros(len(table), int)
    levels, place = distinct_settings(table, compared)
    if (undefined := np.isnan(table["estimate"])).all():
        raise Error(plotting.together(only(table.notes, marginal.not_estimable)))
    upright = not zero and len(levels) <= _MOST_UPRIGHT and max(map(len, levels)) * len(levels) <= 60
    ax = axes_for(ax) if upright else axes_for(ax, height=height_for(len(table)))
    if zero:
        ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    key: Key = []
    for number, name in enumerate(groups):
        rows = np.flatnonzero(group == number)
        places = place[rows] + (number - (len(groups) - 1) / 2) * min(
            0.12 if upright else 0.2, 0.7 / len(groups)
        )
        colour, marker = COLOURS[number], MARKERS[number]
        _, marks = draw_intervals(
            ax,
            places,
            table,
            rows,
            upright=upright,
            colour=colour,
            marker=marker,
            scale=mark_scale(len(table)),
        )
        if "letters" in table:
            _write_letters(ax, places, table, rows, upright=upright, colour=colour)
        if grouping:
            key.append((marks, f"{shortened(', '.join(grouping))} = {shortened(name)}"))
            if upright:
                ax.plot(places, table["estimate"][rows], color=colour, linewidth=0.9, alpha=0.6)
    step, margin = name_places(ax, "x" if upright else "y", levels)
    notes = [*notes, *held_notes(table), *only(table.notes, contrast_words.letters)]
    if undefined.any():
        notes.append(plotting.left_blank(int(undefined.sum())))
    names = ", ".join(name for name in compared if name != "term"), measure
    return add_headings(
        ax,
        title,
        *(names if upright else names[::-1]),
        notes=[
            *bar_notes(table, slice(None), level),
            *notes,
            *covariance_notes(fit),
            *step_notes(step, len(levels), "level"),
        ],
        key=key,
        margin=0 if upright else margin,
    )


def held_notes(table: Table) -> list[str]:
    """What a table of means was averaged over, and what was held."""
    averaged = only(table.notes, marginal.averaged_over, marginal.averaged_over_rows)
    return [
        *averaged,
        *(plotting.held_at(note.facts["values"]) for note in only(table.notes, marginal.taken_at)),
    ]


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


def distinct_settings(table: Table, columns: list[str]) -> tuple[list[str], AnyArray]:
    """The distinct settings of some columns, as text, and which of them each row has."""
    values = [table[name].tolist() for name in columns]
    places: dict[tuple[Any, ...], int] = {}
    which = [places.setdefault(tuple(v[row] for v in values), len(places)) for row in range(len(table))]
    names = [", ".join(v if isinstance(v, str) else format_number(v) for v in setting) for setting in places]
    return names, np.array(which)
