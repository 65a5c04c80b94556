"""A fitted model's state, which every procedure takes as its first argument."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.columns import TICKS_PER_DAY
from lminfer.data.source import Source
from lminfer.errors import Error, counted
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.notes import dropped_causes, fit_notes
from lminfer.fitting.sufficient import Tally
from lminfer.formula.design import Design, design_of
from lminfer.formula.schema import Schema
from lminfer.numerics.cholesky import GAIN
from lminfer.numerics.moments import Moments
from lminfer.numerics.solution import Solution, solve
from lminfer.numerics.tiles import LEAST, MOST


class Solved(NamedTuple):
    tally: Tally
    moments: Moments
    design: Design
    solution: Solution


class Spread(NamedTuple):
    """A numeric column over the rows used, by frequency but not by weight. Dates are days since 1970."""

    least: float
    most: float
    mean: float
    deviation: float


def learnt_units(schema: Schema, moments: Moments, function: str, variable: int) -> tuple[float, float]:
    """The origin and the unit that `center` or `scale` gives a variable, as an expression sees it."""
    line = schema.layout.variable_lines[variable]
    unit = schema.units[1, line]
    # A constant column keeps its unit, and is then aliased like any other.
    scale = float(moments.deviation(line) / unit or 1) if function == "scale" else 1.0
    return float(moments.mean(line) / unit), scale


def user_units(schema: Schema, moments: Moments) -> Floats:
    """The origin and the unit of the user's variable on each line."""
    units = schema.units
    for variable in schema.learning:
        line, function = schema.layout.variable_lines[variable], schema.variables[variable].learning
        units = units.copy()
        units[:, line] = np.multiply(learnt_units(schema, moments, function, variable), schema.units[1, line])
    return units


def solve_tally(tally: Tally) -> Solved:
    schema, moments = tally.schema, tally.moments
    if schema is None or moments is None or not moments.count:
        causes = dropped_causes(tally) or "every frequency is zero"
        raise Error(
            f"There are no usable rows in {tally.origin}: of {counted(tally.dropped, 'row')}, {causes}."
        )
    design = design_of(schema, moments.cells, tally.orders)
    solution = solve(design.plan, moments, user_units(schema, moments))
    if schema.layout.degree > 1 and not all(
        0 < gain < math.inf for gain in solution.work.columns[GAIN].tolist()
    ):
        raise Error("A power or product in the formula is beyond floating point. Change its columns' units.")
    return Solved(tally, moments, design, solution)


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    _solved: Solved
    _covariance: Covariance
    _source: Source | None = None  # where the rows can be read again
    _source_notes: tuple[str, ...] = ()

    @property
    def formula(self) -> str:
        """The formula, as it was written."""
        return self._schema.request.formula

    @property
    def names(self) -> list[str]:
        """The coefficients' names, in order."""
        return list(self._design.names)

    @property
    def n(self) -> int:
        """The number of rows used, by frequency."""
        return round(self._solved.moments.count)

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self._solved.solution.rank

    @property
    def df_resid(self) -> int:
        """n − rank."""
        return self.n - self.rank

    @property
    def sigma(self) -> float:
        """The residual standard deviation; NaN with no residual degrees of freedom."""
        df = self.df_resid
        return self._solved.solution.residual_norm / math.sqrt(df) if df > 0 else math.nan

    @property
    def notes(self) -> list[str]:
        """What a careful analyst must know about this fit, in sentences."""
        return list(self._notes)

    @cached_property
    def _notes(self) -> tuple[str, ...]:
        solved = self._solved
        own = fit_notes(solved.tally, solved.design, solved.solution, self.df_resid)
        return (*self._source_notes, *own, *self._covariance.notes(self))

    @property
    def _design(self) -> Design:
        return self._solved.design

    @property
    def _schema(self) -> Schema:
        return self._solved.design.schema

    @property
    def _solution(self) -> Solution:
        return self._solved.solution

    @property
    def _moments(self) -> Moments:
        return self._solved.moments

    @property
    def _classical(self) -> bool:
        return self._covariance.name == "classical"

    @property
    def _clustered(self) -> bool:
        return self._covariance.name.startswith("CR")

    @property
    def _exact(self) -> bool:
        """Whether the residuals are none, or only rounding, so that nothing measures the uncertainty."""
        return not self.sigma > 0 or self._solution.nearly_exact

    def _spread(self, column: str) -> Spread:
        line, moments = self._schema.column_lines[column], self._moments
        unit = TICKS_PER_DAY if self._schema.kinds[column] == "date" else 1.0
        values = (*moments.summary[[LEAST, MOST], line], moments.mean(line), moments.deviation(line))
        return Spread(*(float(value / unit) for value in values))
