"""`Estimates`: what fitting gives, and every procedure takes as its first argument.

It holds one model or a stack of them (see `stacks.py`), where a number may be an array, an entry a model.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.effects import NO_EFFECTS, Effects
from lminfer.fitting.nested_terms import with_nested_terms_out
from lminfer.fitting.notes import dropped_causes, fit_notes
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.dependence import Dependence
from lminfer.formula.design import Design, design_of
from lminfer.formula.schema import Schema
from lminfer.numerics.cholesky import GAIN
from lminfer.numerics.moments import Moments
from lminfer.numerics.solution import Solution
from lminfer.numerics.solving import solve
from lminfer.numerics.tiles import LEAST, MOST
from lminfer.stacks import PerModel, per_model, shared
from lminfer.text.catalogue import fitting
from lminfer.times import TICKS_PER_DAY


class PointEstimates(NamedTuple):
    """A model that is solved, but has no covariance yet. With one, it becomes `Estimates`."""

    sufficient: SufficientStatistics
    moments: Moments
    design: Design
    solution: Solution
    effects: Effects = NO_EFFECTS


class ColumnSummary(NamedTuple):
    """A numeric column over the rows used, by frequency but not by weight. Dates are days since 1970."""

    least: float
    most: float
    mean: float
    deviation: float


def learnt_units(schema: Schema, moments: Moments, function: str, variable: int) -> tuple[float, float]:
    """The origin and the unit that `center` or `scale` gives a variable, as an expression sees it."""
    column = schema.layout.variable_columns[variable]
    unit = schema.units[1, column]
    # A constant column keeps its unit, and is then aliased like any other.
    deviation = moments.deviation(column) / unit if function == "scale" else 1.0
    scale = np.where(deviation == 0, 1.0, deviation)
    origin, scale = np.broadcast_arrays(moments.mean(column) / unit, scale)
    return per_model(origin), per_model(scale)


def user_units(schema: Schema, moments: Moments) -> Floats:
    """The origin and the unit of the user's variable on each column."""
    units = schema.units
    if schema.learning:
        units = np.array([np.broadcast_to(row, moments.scaling.shape[1:]) for row in units])
    for variable in schema.learning:
        column, function = schema.layout.variable_columns[variable], schema.variables[variable].learning
        units[..., column] = np.multiply(
            learnt_units(schema, moments, function, variable), schema.units[1, column]
        )
    return units


def check_rows(sufficient: SufficientStatistics) -> tuple[Schema, Moments]:
    schema, moments = sufficient.schema, sufficient.moments
    if schema is None or moments is None or shared(moments.count == 0):
        raise Error(fitting.no_usable_rows(sufficient.origin, sufficient.dropped, dropped_causes(sufficient)))
    return schema, moments


def solve_statistics(sufficient: SufficientStatistics, *, whole: bool = True) -> PointEstimates:
    schema, moments = check_rows(sufficient)
    design = design_of(schema, moments.cells, sufficient.orders)
    solution = solve(design.plan, moments, user_units(schema, moments), whole=whole)
    if schema.layout.degree > 1:
        gains = solution.work.columns[GAIN]
        if not shared(((gains > 0) & (gains < math.inf)).all(axis=-1)):
            raise Error(fitting.product_overflows())
    return PointEstimates(sufficient, moments, design, with_nested_terms_out(design, solution))


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    solved: PointEstimates
    covariance: Covariance
    source: Source | None = None  # where the rows can be read again
    source_notes: tuple[str, ...] = ()

    @property
    def formula(self) -> str:
        """The formula, as it was written."""
        return self.schema.request.formula

    @property
    def names(self) -> list[str]:
        """The coefficients' names, in order."""
        return list(self.design.names)

    @cached_property
    def n(self) -> int:
        """The number of rows used, by frequency."""
        count: PerModel = self.solved.moments.count
        if isinstance(count, np.ndarray):  # the distributions are much quicker with one df for all
            count = count[0] if (count == count[0]).all() else count
        n: int = count.round().astype(np.int64) if isinstance(count, np.ndarray) else round(count)  # type: ignore[assignment]
        return n

    @property
    def rows(self) -> int:
        """The number of rows used, each counted once."""
        return self.solved.sufficient.rows

    @property
    def shape(self) -> tuple[int, ...]:
        """(models,) for a stack, and () for one model."""
        return getattr(self.solved.solution.residual_norm, "shape", ())

    @property
    def stacked(self) -> bool:
        return bool(self.shape)

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return self.solved.solution.rank

    @property
    def df_resid(self) -> int:
        """n − rank, less the rank of any absorbed effects."""
        return self.n - self.solved.solution.rank - self.solved.effects.rank

    @property
    def sigma(self) -> float:
        """The residual standard deviation; NaN with no residual degrees of freedom."""
        df = self.df_resid
        sigma: float = self.solved.solution.residual_norm / (df**0.5 if shared(df > 0) else math.nan)
        return sigma

    @cached_property
    def notes(self) -> tuple[str, ...]:
        solved = self.solved
        own = fit_notes(solved.sufficient, solved.design, solved.solution, self.df_resid)
        return (*self.source_notes, *own, *self.effects.notes(self), *self.covariance.notes(self))

    @property
    def design(self) -> Design:
        return self.solved.design

    @property
    def schema(self) -> Schema:
        return self.solved.design.schema

    @property
    def dependence(self) -> Dependence:
        return self.schema.request.dependence

    @property
    def solution(self) -> Solution:
        return self.solved.solution

    @property
    def effects(self) -> Effects:
        return self.solved.effects

    def require(self, procedure: str) -> None:
        """Refuse a procedure that the model's absorbed or random effects rule out."""
        if reason := self.effects.refusal(procedure):
            raise Error(reason)

    @property
    def moments(self) -> Moments:
        return self.solved.moments

    @property
    def row_moments(self) -> Moments:
        """Those of the rows as they are, where `moments` allow for the effects of groups."""
        return self.solved.sufficient.moments or self.moments

    @property
    def perfect(self) -> bool:
        """Whether the residuals are none, or only rounding, so that nothing measures the uncertainty."""
        return not shared(self.sigma > 0) or self.solution.nearly_exact

    def column_summary(self, column: str) -> ColumnSummary:
        self.require("column means")
        number, moments = self.schema.column_numbers[column], self.moments
        unit = TICKS_PER_DAY if self.schema.kinds[column] == "date" else 1.0
        values = (*moments.summary[[LEAST, MOST], number], moments.mean(number), moments.deviation(number))
        return ColumnSummary(*(float(value / unit) for value in values))


class HasEstimates:
    """What a user's model is to the functions that take several, such as `compare`."""

    def __init__(self, estimates: Estimates) -> None:
        self._estimates = estimates


def estimates_of(model: HasEstimates) -> Estimates:
    return model._estimates
