"""A section through the fitted surface: one predictor varies, some tell lines apart, the rest are held."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.columns import codes_among
from lminfer.errors import Error, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.formula.vocabulary import term_number
from lminfer.inference.marginal_means.axes import (
    Axis,
    axes_of,
    chosen_values,
    column_set,
    outside_data,
    resolve,
)
from lminfer.inference.marginal_means.grid import MOST_CELLS, Grid
from lminfer.inference.response.intervals import IntervalSpec, joint_reference, multiplier_of, scheffe
from lminfer.inference.wald import errors_of, t_multiplier
from lminfer.numerics.doubles import add
from lminfer.numerics.matrices import product
from lminfer.numerics.solution import VALUE, Linear
from lminfer.text.catalogue import arguments, plotting
from lminfer.times import TICKS_PER_DAY

Curves = list[tuple[Floats, Floats]]  # the x and y of each line

_MOST_LINES_UNASKED, _MOST_LINES = 6, 500
DEVIATIONS = 2  # either side of the mean, for a model that does not know its range


class LineMeans(NamedTuple):
    x: Floats
    line: Ints
    estimate: Floats
    half_widths: dict[str, Floats]  # of each kind of interval that is defined


class Section:
    """The rest are held as `means` holds them: covariates at their means, and factors averaged."""

    def __init__(self, fit: Estimates, along: object, by: object, at: Mapping[str, Any] | None) -> None:
        self.fit, self.chosen = fit, {} if at is None else chosen_values(fit, at)
        axes = axes_of(fit, [], self.chosen)
        self.along = self._usual_along(axes) if along is None else self._named_along(along)
        is_factor = self.along in axes and axes[self.along].factor >= 0
        self.numeric = not is_factor and self.along in fit.schema.column_numbers
        if not (is_factor or self.numeric) and self.along in fit.schema.predictor_columns:
            raise Error(plotting.no_axis(self.along))
        self.ends = self._ends() if self.numeric else (0.0, 0.0)
        named = self._usual_by(axes) if by is None else resolve(fit, by, "by")
        if self.along in named:
            raise Error(arguments.in_both(self.along, "along", "by"))
        self.named = [self.along, *named]
        grid = self._grid(np.array(self.ends[:1]))
        grid.weights()  # which finds the expressions that are held at their own means
        self.axes, self.own_means = grid.axes, grid.own_means
        self.by = [grid.axes[name] for name in grid.shown if name != self.along]
        self.held = [axis for name, axis in grid.axes.items() if name not in grid.shown]
        self.keys = np.unique(self._keys(grid))
        # How many lines share a level of `along`: only one, if it is nested in the others.
        self.abreast = len(self.keys) if np.bincount(grid.codes[self.along]).max() > 1 else 1
        if len(self.keys) > _MOST_LINES:
            raise Error(plotting.too_many_lines(len(self.keys), _MOST_LINES))
        schema = fit.schema
        # Whether each row lies on its own line's setting, so that its response can be shown as it is.
        shown = {grid.axes[name].column for name in grid.shown}
        self.is_whole = all(axis.factor >= 0 for axis in self.by) and set(schema.predictor_columns) <= shown
        self.is_whole &= not fit.effects.absorbed

    def _named_along(self, along: object) -> str:
        schema = self.fit.schema
        # A term such as log(x) stands for its column.
        if isinstance(along, str) and (term := term_number(self.fit.design, along)) is not None:
            nodes = [schema.variables[v].node for v in schema.terms[term].variables]
            if len(columns := set().union(*map(column_set, nodes))) == 1 and not schema.terms[term].grouping:
                return str(columns.pop())
        if not isinstance(along, str) or len(names := resolve(self.fit, along, "along")) != 1:
            raise Error(plotting.bad_along(quoted(along)))
        return names[0]

    def _usual_along(self, axes: Mapping[str, Axis]) -> str:
        schema = self.fit.schema
        used = {v for term in schema.terms for v in term.variables}
        in_terms = set().union(*(column_set(schema.variables[v].node) for v in used))
        summaries = {
            name: self.fit.column_summary(name)
            for name, axis in axes.items()
            if axis.factor < 0 and name in in_terms and name in schema.column_numbers
        }
        varying = [name for name, column in summaries.items() if column.least < column.most]
        choices = [*varying, *(name for name, axis in axes.items() if axis.factor >= 0)]
        if not choices:
            raise Error(plotting.nothing_varies())
        return next((name for name in choices if name not in self.chosen), choices[0])

    def _usual_by(self, axes: Mapping[str, Axis]) -> list[str]:
        """A factor with few levels, and one that interacts with `along` before any other."""
        others = {name: axis for name, axis in axes.items() if name != self.along}
        if any(axis.factor < 0 and len(axis.levels) > 1 for axis in others.values()):
            return []  # at= has asked for lines already
        few = [
            name
            for name, axis in others.items()
            if axis.factor >= 0
            and 1 < len(axis.levels) <= _MOST_LINES_UNASKED
            and self.along not in column_set(self.fit.schema.factors[axis.factor].node)
        ]
        terms = map(Grid(self.fit, few[:1], self.chosen).axes_in, self.fit.schema.terms) if few else ()
        interacting = {name for names in terms if self.along in names for name in names}
        return sorted(few, key=lambda name: name not in interacting)[:1]

    def _ends(self) -> tuple[float, float]:
        if self.along in self.chosen:
            given = self._values(axes_of(self.fit, [], self.chosen)[self.along])
            low, high = given.min(), given.max()
        else:
            low, high, mean, deviation = self.fit.column_summary(self.along)
            if not math.isfinite(high - low):
                low, high = mean - DEVIATIONS * deviation, mean + DEVIATIONS * deviation
        if not low < high:
            raise Error(plotting.one_value(self.along))
        return float(low), float(high)

    @property
    def is_date(self) -> bool:
        return self.numeric and self.fit.schema.kinds[self.along] == "date"

    @staticmethod
    def _values(axis: Axis) -> Floats:
        assert axis.values is not None
        values: Floats = np.asarray(axis.values[0], float)
        return values / TICKS_PER_DAY if axis.values.kind == "date" else values

    def _grid(self, x: Floats) -> Grid:
        return Grid(self.fit, self.named, self.chosen | ({self.along: x.tolist()} if self.numeric else {}))

    def _keys(self, grid: Grid) -> Ints:
        keys = np.zeros(grid.size, np.int64)
        for axis in self.by:
            keys = keys * len(axis.levels) + grid.codes[axis.name]
        return keys

    def _places(self, grid: Grid) -> tuple[Floats, Ints]:
        """Where each of a grid's means is along the axis, and on which line."""
        codes = grid.codes[self.along]
        x = self._values(grid.axes[self.along])[codes] if self.numeric else codes.astype(float)
        return x, np.searchsorted(self.keys, self._keys(grid))

    def steps(self, count: int) -> Floats:
        """Values from end to end, with more of them near zero, where a logarithm or a root bends."""
        low, high = self.ends
        count = max(min(count, MOST_CELLS // (2 * len(self.keys) * (len(self.fit.names) + 1))), 2)
        steps = np.linspace(low, high, count)
        return np.union1d(steps, np.geomspace(low, high, count // 2)) if 0 < 20 * low < high else steps

    def _weights(self, grid: Grid) -> Floats:
        weights = grid.weights()
        weights[:, :, -1] = add(weights[:, :, -1], (self.fit.effects.average(self.fit), 0.0))
        return weights

    def means(self, x: Floats, intervals: Sequence[str], level: float, weight: float) -> LineMeans:
        """The mean response on each line, at these values or else at the levels. `weight` is a new case's."""
        grid = self._grid(x)
        linear = grid.linear(self._weights(grid))
        half_widths = _half_widths(self.fit, linear, intervals, level, weight)
        return LineMeans(*self._places(grid), linear.estimate, half_widths)

    def heights(self, x: Floats) -> Curves:
        """Each line's x and estimates alone, which are cheap enough to have at thousands of values."""
        pieces, forms = [], self.fit.solution.coefficient_forms[:, :, VALUE : VALUE + 1]
        size = max(MOST_CELLS // (4 * len(self.keys) * (forms.shape[1] + 1)), 1)
        for start in range(0, len(x), size):
            grid = self._grid(x[start : start + size])
            weights = self._weights(grid)
            estimate = add(product(weights[:, :, :-1], forms)[:, :, 0], weights[:, :, -1])[0]
            pieces.append((*self._places(grid), estimate))
        places, line, estimate = map(np.concatenate, zip(*pieces, strict=True))
        return [(places[line == at], estimate[line == at]) for at in range(len(self.keys))]

    def place_rows(self, rows: FittedRows) -> tuple[Floats, Ints]:
        """Where each row is along the axis, and its line; NaN or −1 if it is not in the picture."""
        if self.numeric:
            x = self._column(rows, self.along)
            if self.along in self.chosen:
                x = np.where((x < self.ends[0]) | (x > self.ends[1]), np.nan, x)
        else:
            codes = self._codes(rows, self.axes[self.along])
            x = np.where(codes < 0, np.nan, codes)
        keys, absent = np.zeros(rows.size, np.int64), np.isnan(x)
        for axis in self.by:
            codes = self._codes(rows, axis)
            keys, absent = keys * len(axis.levels) + codes, absent | (codes < 0)
        line = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return x, np.where(absent | (self.keys[line] != keys), -1, line)

    def _column(self, rows: FittedRows, name: str) -> Floats:
        values = np.asarray(rows.of_batch(rows.encoding.evaluation.column(name)[0]), float)
        return values / TICKS_PER_DAY if self.fit.schema.kinds[name] == "date" else values

    def _codes(self, rows: FittedRows, axis: Axis) -> Ints:
        """Each row's level of a factor, or the nearest of a covariate's values."""
        if axis.factor >= 0:
            return rows.of_batch(codes_among(rows.encoding.factors[axis.factor], axis.levels))
        values = self._values(axis)
        order = np.argsort(values)
        return order[
            np.searchsorted((values[order][1:] + values[order][:-1]) / 2, self._column(rows, axis.name))
        ]

    def line_settings(self) -> list[dict[str, str]]:
        """For each line, the level or value of each predictor in `by`."""
        codes = np.unravel_index(self.keys, [len(axis.levels) for axis in self.by] or [1])
        return [
            {axis.name: axis.text(code[line]) for axis, code in zip(self.by, codes, strict=False)}
            for line in range(len(self.keys))
        ]

    @property
    def range_is_guessed(self) -> bool:
        is_free = self.numeric and self.along not in self.chosen
        return is_free and self.fit.column_summary(self.along).most == math.inf

    def beyond_the_data(self) -> list[str]:
        given = axes_of(self.fit, [], self.chosen)
        return [name for name in self.chosen if outside_data(self.fit, given[name])]


def _half_widths(
    fit: Estimates, linear: Linear, kinds: Sequence[str], level: float, weight: float
) -> dict[str, Floats]:
    if not kinds or not fit.sigma > 0:
        return {}
    std_error, df = errors_of(fit, linear)
    found = {}
    for kind in kinds:
        if kind == "band":
            joint = scheffe(1, max(fit.rank, 1), level, *joint_reference(fit))
            found[kind] = std_error * multiplier_of(IntervalSpec(kind, level), joint, df)
        else:
            scatter = fit.sigma / math.sqrt(weight) if kind == "prediction" else 0.0
            found[kind] = np.hypot(std_error, scatter) * t_multiplier(level, df)
    return {kind: half for kind, half in found.items() if not np.isnan(half).all()}
