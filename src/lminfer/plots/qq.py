"""Q-Q plots: of the residuals, from exact order statistics gathered in flat memory, and of random effects."""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lminfer.arrays import Floats
from lminfer.data.opening import Data
from lminfer.diagnostics.influence import standardized
from lminfer.distributions.t_and_f import t_critical
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.inference.variance_components import effect_name, standardized_effects
from lminfer.options import check_probability
from lminfer.plots.canvas import BLUE, Key, add_headings, axes_for, exact_fit_notes, ink, name_rows
from lminfer.plots.cloud import MOST_POINTS, MOST_SHAPES, Notable, most_notable, notable_rows
from lminfer.plots.diagnostics import exact_row_notes, need_residuals
from lminfer.table.digits import percent
from lminfer.table.wrapping import shortened
from lminfer.text.catalogue import mixed, plotting

_CELLS_A_UNIT = 200  # of asinh(residual), so that a wild residual needs few more
_ENVELOPE_POINTS = 200


class _Sample(NamedTuple):
    """Residuals and the cases that each stands for: itself and, once thinned, those just below it."""

    values: Floats
    cases: Floats
    notable: list[Notable]


def qq(fit: Estimates, *, level: float = 0.95, data: Data = None, ax: Axes | None = None) -> Axes:
    """The sorted standardized residuals against those expected from normal errors.

    The envelope is pointwise: each point has about the chance `level` of lying in it, or more. Extreme rows
    that are outside it are named.
    """
    from scipy.special import betaincinv

    level, df = check_probability(level, "level"), fit.df_resid
    need_residuals(fit, "Q-Q plot", 2)
    thin = fit.n > MOST_POINTS
    values, cases, notable = reduce_rows(
        fit, partial(_of_batch, thin), partial(_joined, thin), data=data, leverage=True
    )
    if not thin:
        values = np.sort(np.repeat(values, cases.astype(int)))
        cases = np.ones(len(values))
    ranks, n = np.cumsum(cases), float(cases.sum())

    def expected(rank: Floats) -> Floats:
        return _quantile(_plotting_position(rank, n), df)

    def envelope(rank: Floats) -> list[Floats]:
        return [_quantile(betaincinv(rank, n + 1 - rank, (1 + side) / 2), df) for side in (-level, level)]

    ax = axes_for(ax)
    lower_half = np.geomspace(1, (n + 1) / 2, _ENVELOPE_POINTS // 2)
    steps = np.arange(1.0, n + 1) if n <= _ENVELOPE_POINTS else np.unique([lower_half, n + 1 - lower_half])
    x = expected(steps)
    lower, upper = envelope(steps)
    band = ax.fill_between(x, lower, upper, color=BLUE, alpha=0.2, linewidth=0, label="_envelope")
    line = _draw_quantiles(ax, x, expected(ranks), values, n)
    named = []
    for _, _, value, row in notable:
        rank = ranks[np.searchsorted(values, [value])]
        low, high = envelope(rank)
        if not low[0] <= value <= high[0]:
            named.append((float(expected(rank)[0]), value, row))
    name_rows(ax, named)
    key: Key = [(line, "Normal errors"), (band, f"{percent(level)} pointwise envelope")]
    notes = [plotting.overlapping(n)] if len(values) < n else []
    return add_headings(
        ax,
        "Normal Q-Q plot of the residuals",
        "Quantile expected from normal errors",
        "Standardized residual",
        notes=[*exact_fit_notes(fit), *exact_row_notes(fit, n), *notes],
        key=key,
    )


def effects(
    fit: Estimates, group: str | None = None, term: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """One set of predicted random effects, standardized, against those expected if they are normal.

    By default it is the first set. `group` and `term` are as in `variance_components`.
    """
    sets = {(of, effect): scores for of, effect, _, scores in standardized_effects(fit)}
    if not sets:
        raise Error(mixed.no_random_terms())
    chosen = [(of, effect) for of, effect in sets if group in (None, of) and term in (None, effect)]
    if not chosen:
        raise Error(mixed.no_such_effects(list(sets)))
    name, scores = effect_name(*chosen[0]), np.sort(sets[chosen[0]])
    if not (n := len(scores)):
        raise Error(mixed.effects_are_zero(name))
    ax, expected = axes_for(ax), _t_quantile(_plotting_position(np.arange(1.0, n + 1), n), np.inf)
    line = _draw_quantiles(ax, expected, expected, scores, n)
    title = f"Normal Q-Q plot of the effects of {shortened(name, 40)}"
    x, y = "Quantile expected from normal effects", "Standardized effect"
    return add_headings(ax, title, x, y, key=[(line, "Normal effects")])


def _draw_quantiles(ax: Axes, extent: Floats, expected: Floats, values: Floats, n: float) -> Line2D:
    """The points, and the line of equality from one end of `extent` to the other."""
    [line] = ax.plot(extent[[0, -1]], extent[[0, -1]], color=BLUE, linewidth=1.2, label="_line")
    area, many = np.interp(n, (30, 300, 3000), (24, 12, 7)), len(values) > MOST_SHAPES
    ax.scatter(
        expected,
        values,
        area,
        color=ink(),
        alpha=0.7,
        linewidths=0,
        zorder=3,
        rasterized=many,
        label="_points",
    )
    return line


def _plotting_position(rank: Floats, n: float) -> Floats:
    """Blom's."""
    return (rank - 0.375) / (n + 0.25)


def _t_quantile(probability: Floats, df: float) -> Floats:
    return np.copysign(t_critical(np.minimum(probability, 1 - probability), df), probability - 0.5)


def _quantile(probability: Floats, df: int) -> Floats:
    """Of a standardized residual, which is a function of the studentized one, a t on df − 1."""
    t = _t_quantile(probability, df - 1)
    return np.asarray(t * np.sqrt(df / (df - 1 + t * t)))


def _of_batch(thin: bool, rows: FittedRows) -> _Sample:
    values = standardized(rows)[0]
    defined, cases = ~np.isnan(values), rows.frequencies
    sample = _Sample(values[defined], cases[defined], notable_rows(rows, np.abs(values), values, values))
    return _thinned(sample) if thin else sample


def _joined(thin: bool, parts: list[_Sample]) -> _Sample:
    sample = _Sample(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.cases for part in parts]),
        most_notable([row for part in parts for row in part.notable]),
    )
    return _thinned(sample) if thin else sample


def _thinned(sample: _Sample) -> _Sample:
    """The largest value in each narrow cell, in order. The running count is then its exact rank."""
    if not len(sample.values):
        return sample
    cells = np.floor(np.arcsinh(sample.values) * _CELLS_A_UNIT).astype(np.intp)
    cells -= cells.min()
    cases = np.bincount(cells, sample.cases).astype(float)
    largest = np.full(len(cases), -np.inf)
    np.maximum.at(largest, cells, sample.values)
    return _Sample(largest[cases > 0], cases[cases > 0], sample.notable)
