"""Plots of a hypothesis: the confidence ellipse of two coefficients, and a test's null distribution."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from lminfer.arrays import Floats
from lminfer.choices import Alternative, AnalyticReference
from lminfer.data.opening import Data
from lminfer.distributions.t_and_f import f_critical, f_density, t_critical, t_density
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import finite_numbers, flattened, named_positions, named_values
from lminfer.formula.vocabulary import Vocabulary, vocabulary_of
from lminfer.inference.coefficients import coefficients
from lminfer.inference.hypotheses import joint
from lminfer.inference.hypotheses import region as regions
from lminfer.inference.hypotheses.estimate import estimate
from lminfer.inference.wald import overall_null, t_multiplier
from lminfer.options import check_choice
from lminfer.plots.canvas import BLUE, GREY, RED, Key, add_headings, axes_for, covariance_notes, ink
from lminfer.table import Table, format_number
from lminfer.table.digits import format_count, p_statement, percent
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import plotting

_NEAR = 4  # half-widths of the ellipse, within which zero is shown unasked
_FARTHEST = 2.5  # times the density's own range, beyond which a statistic is off the scale
_POINTS = 400


def region(
    fit: Estimates,
    *terms: str,
    null: Mapping[str, float] | Sequence[float] | None = None,
    level: float = 0.95,
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """The joint confidence ellipse of two coefficients, with the box of their separate intervals.

    `null` is a point to mark, as two values or by name. By default it is zero, which is drawn if it is near.
    """
    names = [fit.design.names[j] for j in named_positions(vocabulary_of(fit.design), terms)]
    if not terms and len(names) == 3 and fit.schema.intercept:
        names = names[1:]
    if len(names) != 2:
        raise Error(plotting.ellipse_needs_two(names))
    ellipse, table = regions.region(fit, *names, level=level, data=data), coefficients(fit, level=level)
    point, edge, centre = _null_point(names, null), ellipse.boundary(), ellipse.center
    rows = [fit.design.names.index(name) for name in names]
    lower, upper = table["lower"][rows], table["upper"][rows]

    ax = axes_for(ax)
    [inside] = ax.fill(*edge.T, facecolor=to_rgba(BLUE, 0.25), edgecolor=BLUE, linewidth=1.6, label="_region")
    width, height = upper - lower
    box = Rectangle((lower[0], lower[1]), width, height, fill=False, edgecolor=ink(), linestyle="--")
    ax.add_patch(box).set_label("_intervals")
    [mark] = ax.plot(*centre, "o", color=BLUE, label="_estimate")
    key: Key = [
        (inside, f"{percent(level)} joint region"),
        (box, f"Separate {percent(level)} intervals"),
        (mark, "Estimate"),
    ]
    place = f"({', '.join(format_number(value) for value in point)})"
    verdict = "inside: not rejected" if ellipse.contains(point) else "outside: rejected"
    notes = covariance_notes(fit)
    if null is not None or (np.abs(centre) <= _NEAR * np.ptp(edge, axis=0) / 2).all():
        [cross] = ax.plot(*point, "X", color=RED, markersize=9, label="_null")
        key.append((cross, f"Null {place}, {verdict}"))
    else:
        notes.append(plotting.null_off_the_plot(place, verdict))
    ax.margins(0.08)
    ax.locator_params(axis="x", nbins=5)
    x, y = (f"Coefficient of {name}" for name in names)
    return add_headings(ax, "Joint confidence region", x, y, notes=notes, key=key)


def _null_point(names: list[str], null: Any) -> Floats:
    if hasattr(null, "items"):
        given = named_values(Vocabulary(names), null, "null")
        null = [given[at] for at in sorted(given)]
    point = np.zeros(2) if null is None else finite_numbers(null, "null").ravel()
    if len(point) != 2:
        raise Error(plotting.null_needs_two(names, len(point)))
    return point


class _DrawnDensity(NamedTuple):
    """A statistic's distribution under the null, and the values between which the test does not reject."""

    symbol: str
    degrees: str
    density: Callable[[Floats], Floats]
    usual: tuple[float, float]  # nearly all of it lies here
    kept: tuple[float, float]


def test(
    fit: Estimates,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    null: Any = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    reference: AnalyticReference = "exact",
    sigma: float | None = None,
    data: Data = None,
    ax: Axes | None = None,
) -> Axes:
    """A test's density under the null, with its rejection region and the observed value.

    One equation gives the t of `estimate`, which takes `alternative`. Several, a factor, or none (the overall
    test) give the F of `test`.
    """
    alternative = check_choice(alternative, "alternative", get_args(Alternative))
    asked: dict[str, Any] = {
        "matrix": matrix,
        "null": null,
        "reference": check_choice(reference, "reference", get_args(AnalyticReference)),
        "sigma": sigma,
        "data": data,
    }
    table = joint.test(fit, *hypotheses, alpha=alpha, **asked)
    if math.isnan(table["statistic"][0]):
        raise Error(
            plotting.together([note for note in table.notes if note not in fit.notes] or table.notes[-1:])
        )
    restrictions = joint.restrictions_of(fit, hypotheses, matrix, null)
    claim = restrictions.claim if restrictions else overall_null(fit)
    if table["df_num"][0] == 1 and _is_one_equation(fit, flattened(hypotheses), matrix):
        table = estimate(fit, *hypotheses, alternative=alternative, **asked)
        distribution = _t_distribution(float(table["df"][0]), alpha, alternative)
    elif alternative != "two-sided":
        raise Error(plotting.f_has_no_direction())
    else:
        distribution = _f_distribution(table)
    observed, p_value = float(table["statistic"][0]), float(table["p_value"][0])
    ax = axes_for(ax)
    key = _draw_distribution(ax, distribution, observed, alpha)
    verdict = "not rejected" if distribution.kept[0] <= observed <= distribution.kept[1] else "rejected"
    return add_headings(
        ax,
        f"{distribution.symbol} test that {shortened(claim, 90)}",
        f"{distribution.symbol}{distribution.degrees}",
        "Density if the null is true",
        notes=[
            plotting.decision(p_statement(p_value), verdict, alpha),
            *(covariance_notes(fit) if sigma is None else ()),
        ],
        key=key,
    )


def _is_one_equation(fit: Estimates, texts: list[str], matrix: Any) -> bool:
    if matrix is not None:
        return len(np.atleast_2d(matrix)) == 1
    vocabulary = vocabulary_of(fit.design)
    return len(texts) == 1 and (texts[0] in vocabulary.names or vocabulary.term(texts[0]) is None)


def _t_distribution(df: float, alpha: float, alternative: str) -> _DrawnDensity:
    critical = float(t_multiplier(1 - alpha, df, alternative))
    reach = max(min(float(t_critical(5e-4, df)), 6.0), 1.3 * critical)
    kept = (
        -math.inf if alternative == "greater" else -critical,
        math.inf if alternative == "less" else critical,
    )
    symbol, degrees = ("z", "") if df == math.inf else ("t", f" on {format_count(df)} degrees of freedom")
    return _DrawnDensity(symbol, degrees, lambda t: t_density(t, df), (-reach, reach), kept)


def _f_distribution(table: Table) -> _DrawnDensity:
    count, df, critical = (float(table[name][0]) for name in ("df_num", "df_den", "critical"))
    symbol, scale, second = ("χ²", count, "") if df == math.inf else ("F", 1.0, f" and {format_count(df)}")
    reach = max(min(scale * float(f_critical(1e-3, count, df)), 2 * critical), 1.3 * critical)
    degrees = f" on {count:.0f}{second} degrees of freedom"
    return _DrawnDensity(
        symbol, degrees, lambda f: f_density(f / scale, count, df) / scale, (0, reach), (-math.inf, critical)
    )


def _draw_distribution(ax: Axes, distribution: _DrawnDensity, observed: float, alpha: float) -> Key:
    start, end = distribution.usual
    on_scale = abs(observed) <= _FARTHEST * end
    if on_scale:
        start, end = min(start, 1.1 * observed), max(end, 1.1 * observed)
    x = np.linspace(start, end, _POINTS)
    x = x[1:] if start == 0 else x  # the density of F can be infinite at 0
    density = distribution.density(x)
    ax.plot(x, density, color=BLUE, linewidth=1.8, label="_density")
    rules = []
    for critical, edge, sign in zip(distribution.kept, (start, end), "<>", strict=True):
        if math.isfinite(critical):
            tail = np.linspace(critical, edge, _POINTS // 2)
            shade = ax.fill_between(
                tail, distribution.density(tail), color=RED, alpha=0.6, linewidth=0, label="_rejection"
            )
            ax.axvspan(critical, edge, color=RED, alpha=0.07, linewidth=0)
            ax.axvline(critical, color=GREY, linewidth=0.8, linestyle=":", label="_critical")
            rules.append(f"{distribution.symbol} {sign} {format_number(critical, digits=4)}")
    text = f"Observed {distribution.symbol} = {format_number(observed, digits=4)}"
    top = 1.08 * min(float(density.max()), 1.3 * float(density[_POINTS // 50 :].max()))
    if on_scale:
        mark = ax.axvline(observed, color=ink(), linewidth=1.8, label="_observed")
    else:
        edge, arrow = (end, ">") if observed > 0 else (start, "<")
        [mark] = ax.plot(edge, 0.1 * top, arrow, color=ink(), markersize=10, clip_on=False, label="_beyond")
        text += ", off the scale"
    ax.set(xlim=(start, end), ylim=(0, top))
    return [(shade, f"Rejection region, of area {alpha:g}: {' or '.join(rules)}"), (mark, text)]
