"""Plots with a point for each row: residuals, leverage, and the added-variable plot."""

import math
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from lminfer.arrays import Floats
from lminfer.data.opening import Data
from lminfer.diagnostics.influence import influence_columns, response
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.formula.hypotheses import named_positions
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.coefficients import coefficients
from lminfer.inference.geometry import adjusted as adjusting
from lminfer.inference.given_rows import given_rows
from lminfer.options import check_probability
from lminfer.plots.canvas import (
    BLUE,
    GREY,
    RED,
    Key,
    add_headings,
    axes_for,
    covariance_notes,
    exact_fit_notes,
    name_rows,
)
from lminfer.plots.cloud import Cloud, cloud_of, draw_cloud, read_cloud
from lminfer.plots.column_axis import ColumnAxis
from lminfer.table import format_number
from lminfer.table.digits import percent
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import plotting

_FEWEST_FOR_TREND, _TREND_POINTS, _TREND_SPAN = 15, 50, 0.6


def need_residuals(fit: Estimates, plot: str, df: int = 1) -> None:
    if not fit.sigma > 0:
        raise Error(plotting.no_residuals(plot, *exact_fit_notes(fit)))
    if fit.df_resid < df:
        raise Error(plotting.too_few_df(plot, df, fit.df_resid))


def exact_row_notes(fit: Estimates, shown: float) -> list[str]:
    missing = round(fit.n - shown)
    return [plotting.leverage_one_not_shown(missing)] if missing > 0 else []


def _name_notable(ax: Axes, cloud: Cloud) -> None:
    name_rows(ax, [row[1:] for row in cloud.notable])


def residuals(
    fit: Estimates, against: str | None = None, *, data: Data = None, ax: Axes | None = None
) -> Axes:
    """Residuals against fitted values, with their trend. A curve or a funnel is a fault in the model.

    `against` names a column of the data instead, which need not be in the model. A weighted model's residuals
    are multiplied by √weight. The three largest are named by their rows.
    """
    fit = given_rows(fit, data)
    column = None if against is None else ColumnAxis(fit, against)
    cloud = read_cloud(fit, partial(_residual_points, column), extra=[column.name] if column else [])
    ax, is_numeric = axes_for(ax), not (column and column.levels)
    notes = draw_cloud(ax, cloud)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    key, varies = [], is_numeric and np.ptp(cloud.x) > 0 if column else fit.rank > fit.solution.centred
    if fit.sigma > 0 and len(cloud.x) >= _FEWEST_FOR_TREND and varies:
        key = [(ax.plot(*_trend(cloud), color=RED, linewidth=1.8, label="_trend")[0], "Trend (local mean)")]
    if column:
        notes += column.mark(ax, round(fit.n - cloud.cases.sum()))
    _name_notable(ax, cloud)
    return add_headings(
        ax,
        f"Residuals against {shortened(column.name, 60) if column else 'fitted values'}",
        column.name if column else f"Fitted {fit.schema.response_name}",
        "Residual × √weight" if fit.schema.request.weights else "Residual",
        notes=[*exact_fit_notes(fit), *notes],
        key=key,
    )


def _residual_points(column: ColumnAxis | None, rows: FittedRows) -> Cloud:
    fit, fitted = rows.fit, response(rows) - rows.residual + rows.offset
    if fit.rank <= fit.solution.centred and not fit.schema.offsets:
        fitted = rows.mean  # one value, which rounding must not spread over the axis
    residual = rows.residual if rows.weight is None else rows.residual * np.sqrt(rows.weight)
    if not fit.sigma > 0:
        residual = np.zeros(rows.size)  # magnified, rounding would look like a pattern
    x = column.places(rows) if column else fitted
    cloud = cloud_of(
        rows, x, residual, score=None if fit.perfect else np.where(np.isnan(x), 0, abs(residual))
    )
    return cloud._replace(weight=cloud.cases)  # the residuals already allow for the weights


def _trend(cloud: Cloud) -> tuple[Floats, Floats]:
    """A local straight line through the nearest points, with tricube weights."""
    order = np.argsort(cloud.x)
    x, y, cases = cloud.x[order], cloud.y[order], cloud.cases[order]
    shares = np.cumsum(cases) / cases.sum()
    start, end = x[np.searchsorted(shares, (0.002, 0.998))]
    # With many rows a narrower window is steady enough, and shows more.
    span = _TREND_SPAN if cloud.cell is None else _TREND_SPAN / 3
    places, trend = np.linspace(start, end, _TREND_POINTS), []
    for place in places:
        distance = np.abs(x - place)
        nearest = np.argsort(distance, kind="stable")
        reach = distance[nearest[np.searchsorted(np.cumsum(cases[nearest]), span * cases.sum())]]
        along = np.clip((x - place) / (max(1.2 * reach, (end - start) / 8) or 1.0), -1, 1)
        weights = cases * (1 - np.abs(along) ** 3) ** 3
        weights /= weights.sum()
        centre = weights @ along
        # The small ridge turns the line into a mean where the window holds a single fitted value.
        slope = (weights * (along - centre)) @ y / (weights @ (along - centre) ** 2 + 1e-3)
        trend.append(weights @ y - slope * centre)
    return places, np.array(trend)


def leverage(fit: Estimates, *, data: Data = None, ax: Axes | None = None) -> Axes:
    """Standardized residuals against leverage, with curves of equal Cook's distance.

    The curves are at 0.5 and 1, or lower if no row comes near those. The top three rows are named.
    """
    need_residuals(fit, "leverage plot")
    cloud, ax = read_cloud(fit, _leverage_points, data, leverage=True), axes_for(ax)
    right = min(1.08 * float(cloud.x.max()), 1.02) or 1.0
    notes = draw_cloud(ax, cloud, span=right)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    low, high = ax.get_ylim()
    ax.set(xlim=(0, right), ylim=(min(low, -2.2), max(high, 2.2)))
    key = []
    if cloud.notable:
        largest = cloud.notable[0][0]
        notes.insert(0, plotting.largest_cooks_distance(format_number(largest, digits=3)))
        h = np.linspace(0, min(right, 1.0), 300)[1:]
        for distance, dashes in zip(_cook_levels(largest), ("--", "-"), strict=True):
            curve = np.sqrt(distance * fit.rank * (1 - h) / h)
            both = np.r_[h, np.nan, h], np.r_[curve, np.nan, -curve]
            [line] = ax.plot(*both, dashes, color=RED, linewidth=1.1, label="_cook")
            key.append((line, f"Cook's distance {distance:g}"))
    _name_notable(ax, cloud)
    notes += [*exact_fit_notes(fit), *exact_row_notes(fit, cloud.cases.sum())]
    return add_headings(
        ax, "Influence of each row", "Leverage", "Standardized residual", notes=notes, key=key
    )


def _leverage_points(rows: FittedRows) -> Cloud:
    columns = influence_columns(rows)
    cloud = cloud_of(rows, columns["leverage"], columns["standardized"], score=columns["cooks_d"])
    return cloud._replace(weight=cloud.cases)


def _cook_levels(largest: float) -> tuple[float, float]:
    if largest >= 0.25:
        return 0.5, 1.0
    power = 10.0 ** math.floor(math.log10(largest))
    upper = power * max(step for step in (1, 2, 4) if step == 1 or step * power <= largest)
    return upper / 2, upper


def adjusted(
    fit: Estimates, term: str, *, level: float = 0.95, data: Data = None, ax: Axes | None = None
) -> Axes:
    """The added-variable plot: the response against one coefficient's column, each adjusted for the rest.

    The line's slope is the coefficient, and the points' distances from it are the model's residuals.
    The wedge holds the slopes in the coefficient's confidence interval.
    """
    fit.require("adjusted")
    level, chosen = check_probability(level, "level"), named_positions(vocabulary_of(fit.design), [term])
    names = [fit.design.names[j] for j in chosen]
    if len(names) > 1:
        raise Error(plotting.several_coefficients(term, names))
    table = coefficients(fit, level=level)
    slope, lower, upper = (float(table[name][chosen[0]]) for name in ("estimate", "lower", "upper"))
    if not fit.solution.kept[chosen[0]]:
        raise Error(plotting.aliased(names[0]))
    adjusted_columns = partial(adjusting.adjusted_columns, adjusting.adjusted_forms(fit, chosen))
    cloud = read_cloud(fit, partial(_adjusted_points, adjusted_columns), data)
    ax = axes_for(ax)
    notes = draw_cloud(ax, cloud)
    x = np.array([min(cloud.x.min(), 0), 0, max(cloud.x.max(), 0)])
    [line] = ax.plot(x, slope * x, color=BLUE, linewidth=1.8, zorder=3, label="_line")
    key: Key = [(line, f"Slope {format_number(slope, digits=4)}")]
    if upper > lower:
        wedge = ax.fill_between(
            x, lower * x, upper * x, color=BLUE, alpha=0.3, linewidth=0, label="_confidence"
        )
        key.append((wedge, f"{percent(level)} confidence interval of the slope"))
    _name_notable(ax, cloud)
    return add_headings(
        ax,
        f"What {shortened(names[0], 40)} adds to the other terms",
        f"{shortened(names[0], 60)}, adjusted for the other terms",
        f"{shortened(fit.schema.response_name, 60)}, adjusted for the other terms",
        notes=[*covariance_notes(fit), *notes],
        key=key,
    )


def _adjusted_points(
    adjusted_columns: Callable[[FittedRows], Mapping[str, Floats]], rows: FittedRows
) -> Cloud:
    found = adjusted_columns(rows)
    x = found["x"][:, 0]
    pull = np.abs(x * (rows.residual / (rows.fit.sigma or 1.0)))  # on the slope
    pull *= 1.0 if rows.weight is None else rows.weight
    return cloud_of(rows, x, found["y"], score=None if rows.fit.perfect else pull)
