"""Scatter plots of any number of rows, gathered in one pass and in flat memory.

Many rows are thinned to one real row for each cell of a grid, which carries the cell's count. The cells'
sides are powers of two, so different batches' grids nest, and their counts stay exact when joined.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.data.opening import Data
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.plots.canvas import COLOURS, MARKERS, ink
from lminfer.text.catalogue import plotting

MOST_POINTS = 5_000  # more rows than this are shown by their density
MOST_SHAPES = 1_000  # more points than this are a bitmap in a vector file
_MOST_CELLS = 160  # along each axis
_FEW_ROWS = 2  # a cell with no more is a point, and not a shade
_NAMED_ROWS = 3

Notable = tuple[float, float, float, int]  # a row's score, x, y and number


class Cloud(NamedTuple):
    x: Floats
    y: Floats
    group: Ints
    weight: Floats  # with the frequency in it
    cases: Floats  # how many each point stands for
    notable: list[Notable]
    cell: tuple[float, float] | None = None  # the width and height of the grid's cells, once thinned


def is_crowded(fit: Estimates) -> bool:
    return fit.n > MOST_POINTS


def jitter(rows: FittedRows) -> Floats:
    """From −½ to ½. Multiples of the golden ratio spread the points evenly, and the same way each time."""
    return (rows.index * 0.6180339887498949) % 1 - 0.5


def notable_rows(rows: FittedRows, score: Floats, x: Floats, y: Floats) -> list[Notable]:
    """The few rows with the highest positive scores."""
    score = np.fmax(score, 0.0)
    best = np.argpartition(score, -_NAMED_ROWS)[-_NAMED_ROWS:] if len(score) > _NAMED_ROWS else slice(None)
    found = zip(*(values[best].tolist() for values in (score, x, y, rows.index)), strict=True)
    return most_notable([row for row in found if row[0] > 0])


def most_notable(rows: list[Notable]) -> list[Notable]:
    return sorted(rows, reverse=True)[:_NAMED_ROWS]


def cloud_of(
    rows: FittedRows, x: AnyArray, y: AnyArray, *, group: Ints | None = None, score: Floats | None = None
) -> Cloud:
    """One batch's points, less those that are undefined or whose group is −1."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    cases = rows.frequencies
    group = np.zeros(rows.size, np.int32) if group is None else group
    weight = cases if rows.weight is None else cases * rows.weight
    cloud = Cloud(x, y, group, weight, cases, [] if score is None else notable_rows(rows, score, x, y))
    shown = np.isfinite(x) & np.isfinite(y) & (group >= 0)
    cloud = cloud if shown.all() else _taken(cloud, shown)
    return _thinned(cloud) if is_crowded(rows.fit) else cloud


def read_cloud(
    fit: Estimates, work: Callable[[FittedRows], Cloud], data: Data = None, **reading: Any
) -> Cloud:
    """`reading` holds the options of `reduce_rows`."""
    return reduce_rows(fit, work, _joined, data=data, **reading)


def _taken(cloud: Cloud, which: AnyArray) -> Cloud:
    x, y, group, weight, cases, notable, cell = cloud
    return Cloud(x[which], y[which], group[which], weight[which], cases[which], notable, cell)


def _joined(parts: list[Cloud]) -> Cloud:
    *arrays, notable, cells = zip(*parts, strict=True)
    x, y, group, weight, cases = map(np.concatenate, arrays)
    cloud = Cloud(x, y, group, weight, cases, most_notable([row for rows in notable for row in rows]))
    if not any(cells):
        return cloud
    widths, heights = zip(*filter(None, cells), strict=True)
    return _thinned(cloud._replace(cell=(max(widths), max(heights))))


def _side(values: Floats, least: float) -> float:
    low, high = float(values.min()), float(values.max())
    needed = max((high - low) / _MOST_CELLS, 1e-15 * max(-low, high), 1e-300)
    return max(math.ldexp(1.0, math.frexp(needed)[1]), least)


def _places(values: Floats, side: float) -> tuple[Ints, float]:
    """Each value's cell, counted from the lowest, and where that one starts."""
    cells = np.floor(values / side)
    first = float(cells.min())
    cells -= first
    return cells.astype(np.intp), first * side


def _thinned(cloud: Cloud) -> Cloud:
    if not len(cloud.x):
        return cloud
    width, height = cloud.cell or (0.0, 0.0)
    width, height = _side(cloud.x, width), _side(cloud.y, height)
    cells = _places(cloud.x, width)[0] * (_MOST_CELLS + 4) + _places(cloud.y, height)[0]
    cases = np.bincount(cells, cloud.cases)
    member = np.empty(len(cases), np.intp)
    member[cells] = np.arange(len(cells))
    filled = np.flatnonzero(cases)
    return _taken(cloud, member[filled])._replace(cases=cases[filled].astype(float), cell=(width, height))


def draw_cloud(ax: Axes, cloud: Cloud, *, grouped: bool = False, span: float = 0.0) -> list[str]:
    """Draw the points, in their groups' colours if `grouped`. Gives the notes that explain them.

    `span` is the length of the x axis, if that is more than the points': cells must not be too thin to see.
    """
    if not len(cloud.x):
        return []
    notes, crowded = list[str](), cloud.cell is not None
    if cloud.cell:
        notes = [plotting.density(cloud.cases.sum())]
        cloud = _thinned(cloud._replace(cell=(_side(np.array([0, span]), cloud.cell[0]), cloud.cell[1])))
        if span or np.ptp(cloud.x) > 0:
            cloud = _draw_density(ax, cloud)
        else:
            notes = [plotting.overlapping(cloud.cases.sum())]
    count = len(cloud.x)
    area = np.full(count, 7.0 if crowded else np.interp(count, (30, 300, 3000), (28, 15, 6)))
    if not crowded and np.ptp(cloud.weight) > 0:
        area = np.clip(area * (cloud.weight / cloud.weight.mean()), 2, 200)
        notes = [plotting.area_is_weight()]
    alpha = 0.75 if crowded else float(np.interp(count, (30, 300, 3000), (0.8, 0.6, 0.35)))
    for group in np.unique(cloud.group).tolist() if grouped else [0]:
        members = cloud.group == group if grouped else slice(None)
        ax.scatter(
            cloud.x[members],
            cloud.y[members],
            area[members] if np.ptp(area) else area[0],  # a file stores one shape for points of one size
            color=COLOURS[group] if grouped else ink(),
            marker=MARKERS[group],
            alpha=alpha,
            linewidths=0,
            zorder=2,
            rasterized=crowded or count > MOST_SHAPES,
            label="_points",
        )
    if cloud.notable:
        _, x, y, _ = zip(*cloud.notable, strict=True)
        ax.scatter(x, y, 30, facecolors="none", edgecolors=ink(), linewidths=0.8, label="_notable")
    return notes


def _draw_density(ax: Axes, cloud: Cloud) -> Cloud:
    """Shade the crowded cells, and give back the points that a shade would hide."""
    assert cloud.cell
    width, height = cloud.cell
    (across, left), (up, bottom) = _places(cloud.x, width), _places(cloud.y, height)
    cases = np.zeros((up.max() + 1, across.max() + 1))
    cases[up, across] = cloud.cases
    filled = np.pad(cases > 0, 1).astype(int)
    neighbours = sum(filled[up + i, across + j] for i in range(3) for j in range(3))
    lone = (neighbours <= 2) | ((cloud.cases <= _FEW_ROWS) & (neighbours <= 6))
    shades = LinearSegmentedColormap.from_list("density", [to_rgba(ink(), 0.09), to_rgba(ink(), 0.55)])
    right, top = left + cases.shape[1] * width, bottom + cases.shape[0] * height
    image = ax.imshow(
        np.ma.masked_equal(cases, 0),
        cmap=shades,
        norm=LogNorm(1, max(cases.max(), 10)),
        extent=(left, right, bottom, top),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        zorder=0.5,
        label="_density",
    )
    # An image would otherwise pin the limits to its own edges.
    image.sticky_edges.x.clear()
    image.sticky_edges.y.clear()
    ax.autoscale()
    return _taken(cloud, lone)
