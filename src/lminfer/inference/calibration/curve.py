"""Calibration on a curve: the x at which its limits, followed from the estimate, meet the observed y."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.columns import Numbers
from lminfer.data.opening import open_source
from lminfer.distributions.numerical import find_root
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows, new_rows
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.syntax import Node
from lminfer.inference.calibration.line import Inverted
from lminfer.inference.response.monotone import Branch, branch_over
from lminfer.inference.response.straight_line import StraightLine
from lminfer.inference.wald import t_multiplier
from lminfer.text.catalogue import calibration as words
from lminfer.times import TICKS_PER_DAY


class MeanCurve:
    """The mean response along one column, with the others `held`. Dates are in days."""

    def __init__(self, fit: Estimates, column: str, held: Mapping[str, Any]) -> None:
        self.fit, self.column, self.held = fit, column, held
        self.low, self.high, mean, deviation = fit.column_summary(column)
        if not np.isfinite(self.high - self.low):  # a model from a summary has no ranges
            self.low, self.high = mean - deviation, mean + deviation

    def _variable(self, node: Node, x: Floats) -> Floats:
        kind = self.fit.schema.kinds[self.column]
        column = Numbers(x * TICKS_PER_DAY if kind == "date" else x, kind)
        return Evaluation(lambda _: column, str, self.fit.schema.learnt).numbers(node)

    def _rows(self, x: Floats) -> Iterator[Rows]:
        table = {self.column: x, **{name: [value] * len(x) for name, value in self.held.items()}}
        return (new_rows(self.fit, batch) for batch in open_source(table).batches(list(table)))

    def mean(self, x: Floats) -> Floats:
        """NaN where the formula is undefined."""
        schema, defined = self.fit.schema, np.ones(len(x), bool)
        if schema.kinds[self.column] == "date":
            defined = np.abs(x - self.low) < 1e5
        for variable in {variable for term in schema.terms for variable in term.variables}:
            defined &= np.abs(self._variable(schema.variables[variable].node, x)) < 1e300
        mean = np.full(len(x), np.nan)
        if defined.any():
            with np.errstate(all="ignore"):
                mean[defined] = np.concatenate([rows.mean for rows in self._rows(x[defined])])
        return mean

    def errors(self, x: Floats) -> Floats:
        """The mean, its standard error and its degrees of freedom, a row each."""
        with np.errstate(all="ignore"):
            parts = [(rows.mean, *self.fit.covariance.of_means(self.fit, rows)) for rows in self._rows(x)]
        return np.hstack([np.array(np.broadcast_arrays(*part)) for part in parts])

    def line(self, node: Node) -> StraightLine:
        """For a model that is straight in one expression."""
        x = np.array([self.low, self.high])
        values, [rows] = self._variable(node, x), self._rows(x)
        if self.fit.schema.kinds[self.column] == "date" and node.kind == "name":
            values = x
        ends = rows.linear().combine(np.array([[0.5, 0.5], np.sign(values - values[::-1])]))
        return StraightLine(node, float(values.mean()), float(np.ptp(values)), ends, None)

    def invert(self, observed: Floats, scatter: Floats, level: float) -> Inverted:
        if (branch := branch_over(self.mean, self.low, self.high)) is None:
            raise Error(words.not_monotone(self.column, {name: str(at) for name, at in self.held.items()}))
        estimate = branch.solve(observed)
        estimate[np.isin(estimate, branch.ends)] = np.nan
        df, found = np.full(len(observed), float(self.fit.df_resid)), ~np.isnan(estimate)
        if self.fit.covariance.own_df and found.any():
            df[found] = self.errors(estimate[found])[2]
        # Each limit lies between an x that is kept and one that is not, or else at the branch's end.
        kept, rejected = np.full((2, 2, len(observed)), np.nan)
        mean, error, degrees = self.errors(branch.x)
        multiplier = t_multiplier(level, degrees)
        for row, (y, variance) in enumerate(zip(observed, scatter, strict=True)):
            reach = multiplier * np.hypot(error, self.fit.sigma * np.sqrt(variance))
            if not np.isnan(reach[branch.x >= self.low][0]):
                kept[:, row], rejected[:, row] = self._brackets(
                    branch, ~(np.abs(y - mean) > reach), estimate[row], y
                )
        between = ~np.isnan(rejected)
        rows, outer, inner = np.nonzero(between)[1], rejected[between], kept[between]

        def excess(x: Floats) -> Floats:
            mean, error, degrees = self.errors(x)
            reach = t_multiplier(level, degrees) * np.hypot(error, self.fit.sigma * np.sqrt(scatter[rows]))
            found: Floats = np.abs(observed[rows] - mean) - reach
            return found

        kept[between] = find_root(excess, outer, inner, scale=np.abs(outer - inner))
        return Inverted(
            {"estimate": estimate, "lower": kept[0], "upper": kept[1]},
            df,
            t_multiplier(level, df),
            not np.isinf(kept).any(),
        )

    def _brackets(self, branch: Branch, kept: Any, estimate: float, y: float) -> Floats:
        """The outermost x that are kept, and the next ones out.

        Far from the data a polynomial's limits are so wide that they hold any y again. So the interval spans
        the estimate and what is kept among the data, and goes on from there only until an x is rejected.
        """
        x, found = branch.x, np.full((2, 2), np.nan)
        core = np.append(x[kept & (x >= self.low) & (x <= self.high)], estimate)
        if np.isnan(y) or np.isnan(core).all():
            return found
        low, high = np.nanmin(core), np.nanmax(core)
        below, above = np.flatnonzero(~kept & (x < low)), np.flatnonzero(~kept & (x > high))
        found[0] = branch.ends
        if len(below):
            found[:, 0] = min(x[below[-1] + 1], low), x[below[-1]]
        if len(above):
            found[:, 1] = max(x[above[0] - 1], high), x[above[0]]
        return found
