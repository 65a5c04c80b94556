"""The rows of `estimate` that are not linear in the coefficients.

Each is tested through a linear pivot, which takes its place in the family of t rows. The pivot's limits are
then mapped back: exactly for a function of one linear quantity or of a ratio, else by the delta method.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions.multiplicity import BY_P_VALUE
from lminfer.distributions.t_and_f import t_tail
from lminfer.errors import Error
from lminfer.formula.calculus import LinearForm
from lminfer.formula.composition import Composition, Interval, composition
from lminfer.formula.equations import NonlinearFunction
from lminfer.formula.hypotheses import Hypotheses, label_of
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.explanations.common import cells_at
from lminfer.inference.explanations.t_tests import TExplanation
from lminfer.inference.hypotheses.delta import tangent
from lminfer.inference.hypotheses.fieller import fieller
from lminfer.inference.hypotheses.nonlinear_steps import Working, function_steps
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.wald import errors_of
from lminfer.numerics.doubles import add
from lminfer.numerics.solution import SLACK, VALUE, Linear
from lminfer.stacks import Uneven
from lminfer.table import Step
from lminfer.text.catalogue import nonlinear as words

# A null that the function cannot reach is put this many standard errors away.
_OUT_OF_REACH = 1e150


class _Tested(NamedTuple):
    text: str
    tangent: Linear
    composed: Composition | None
    parts: Linear  # the linear quantity, or the ratio's two; for the delta method, the tangent
    pivot: Linear
    pivot_null: float
    sign: float = 1.0  # of the pivot, so that its t is positive where the estimate exceeds the null
    tested: float = math.nan  # the value of the quantity or the ratio that the null comes to

    @property
    def is_ratio(self) -> bool:
        return len(self.parts) == 2


class Nonlinear:
    """`pivots` and `nulls` give the t rows, and `finish` completes their columns."""

    def __init__(self, distribution: NullDistribution, asked: Hypotheses, alternative: str) -> None:
        fit, covariance, self.resampled = distribution.fit, distribution.covariance, distribution.resampled
        if asked.functions and fit.stacked:
            raise Uneven
        self.fit, self.covariance, self.asked, self.alternative = fit, covariance, asked, alternative
        self.pivots, self.nulls = fit.solution.linear(asked.matrix), asked.nulls.copy()
        self.rows = {at: self._row(function, asked.nulls[at]) for at, function in asked.functions.items()}
        for at, row in self.rows.items():
            self.pivots.forms[:, at], self.nulls[at] = row.pivot.forms[:, 0], row.pivot_null
        self.notes: list[str] = []
        self.workings: dict[int, Working] = {}

    def check(self, *, level: float, adjust: str, margin: bool) -> None:
        for row in self.rows.values():
            if margin:
                raise Error(words.no_margin(row.text))
            if self.alternative != "two-sided" and level <= 0.5:
                raise Error(words.one_sided_level(row.text))
            if row.is_ratio and self.resampled:
                raise Error(words.ratio_resampled(row.text))
            if row.is_ratio and len(self.nulls) > 1 and adjust not in ("none", *BY_P_VALUE):
                raise Error(words.ratio_adjusted(row.text, adjust))

    def _std_errors(self, linear: Linear) -> Floats:
        return errors_of(self.fit, linear, self.covariance).std_error

    def _weights(self, function: NonlinearFunction, form: LinearForm) -> dict[int, float]:
        return {at: form[name] for name, at in function.positions.items() if name in form}

    def _linear(self, function: NonlinearFunction, forms: list[LinearForm]) -> Linear:
        matrix = np.zeros((len(forms), len(self.fit.design.names)))
        for row, form in zip(matrix, forms, strict=True):
            weights = self._weights(function, form)
            row[list(weights)] = list(weights.values())
        found = self.fit.solution.linear(matrix).forms
        found[..., VALUE] = add(found[..., VALUE], (np.array([form.get(None, 0.0) for form in forms]), 0.0))
        return Linear(found)

    def _row(self, function: NonlinearFunction, null: float) -> _Tested:
        text, touching = function.text, tangent(self.fit, function)
        if touching is None:
            involved = Linear(self.fit.solution.coefficient_forms[:, list(function.positions.values())])
            if involved.estimable.all():
                raise Error(words.undefined_at_estimate(text))
            touching = Linear(involved.forms[:, [involved.estimable.argmin()]])
        if not touching.forms[0, 0, SLACK:].any():
            raise Error(words.flat(text))
        if not touching.estimable[0] or (composed := composition(function.node)) is None:
            return _Tested(text, touching, None, touching, touching, null)
        parts = self._linear(function, [form for form in (composed.top, composed.bottom) if form is not None])
        tested, pivot, pivot_null = self._nearest_null(composed, parts, null)
        sign = 1.0 if (pivot.minus(pivot_null)[0] < 0) == (touching.minus(null)[0] < 0) else -1.0
        return _Tested(
            text, touching, composed, parts, Linear(pivot.forms * sign), pivot_null * sign, sign, tested
        )

    def _nearest_null(self, composed: Composition, parts: Linear, null: float) -> tuple[float, Linear, float]:
        """Of the values that the null allows the quantity or the ratio, the one that fits the data best."""
        values = composed.preimages(null)
        if self.alternative != "two-sided":  # whose null reaches to any pole
            values += composed.preimages(math.inf) + composed.preimages(-math.inf) + [math.inf]
        if len(parts) == 1 and (values := [value for value in values if math.isfinite(value)]):
            nearest = min(values, key=lambda value: abs(parts.minus(value)[0]))
            return nearest, parts, nearest
        if not values:
            last = Linear(parts.forms[:, -1:])
            return math.nan, last, float(self._std_errors(last)[0]) * _OUT_OF_REACH
        pivots = parts.combine(np.array([[1.0, -r] if math.isfinite(r) else [0.0, 1.0] for r in values]))
        with np.errstate(all="ignore"):
            best = int(np.argmin(np.abs(pivots.estimate) / self._std_errors(pivots)))
        return values[best], Linear(pivots.forms[:, [best]]), 0.0

    def _inner_set(self, row: _Tested, cells: Mapping[str, float]) -> list[Interval]:
        """The two-sided confidence set of the quantity or the ratio, with the tails of the pivot's."""
        centre, low, high = cells["estimate"], cells["lower"], cells["upper"]
        if self.alternative == "greater":
            high = 2 * centre - low
        elif self.alternative == "less":
            low = 2 * centre - high
        if not low < high:
            return []
        if not row.is_ratio:
            return [Interval(low, high) if row.sign > 0 else Interval(-high, -low)]
        tail = t_tail(np.array((high - low) / 2 / cells["std_error"]), cells["df"])
        return fieller(self.fit, self.covariance, row.parts, float(tail))

    def finish(self, columns: Mapping[str, Any]) -> dict[str, Any]:
        """From the pivots' columns, the functions' own."""
        if not self.rows:
            return dict(columns)
        finished = {name: np.array(column, float) for name, column in columns.items()}
        finished["null"] = self.asked.nulls
        gaps = np.full((2, len(self.nulls)), np.nan)
        for at, row in self.rows.items():
            cells = cells_at(finished, at)
            inner = self._inner_set(row, cells) if row.composed else []
            self.workings[at] = self._working(at, cells, inner)
            if row.composed is None:
                if row.tangent.estimable[0]:
                    self.notes.append(words.delta_method(row.text))
                continue
            finished["estimate"][at] = row.tangent.estimate[0]
            finished["std_error"][at] = self._std_errors(row.tangent)[0]
            limits = self._limits(row.composed.image(inner))
            finished["lower"][at], finished["upper"][at], *gaps[:, at] = limits
            if math.isnan(row.tested):
                finished["statistic"][at] *= math.inf
                self.notes.append(words.null_out_of_reach(row.text, self.asked.nulls[at]))
            if row.is_ratio and inner and math.isinf(inner[0].low):
                self.notes.append(words.weak_denominator(row.text))
            if not math.isnan(gaps[0, at]):
                self.notes.append(words.two_pieces(row.text))
        return finished if np.isnan(gaps).all() else finished | {"gap_lower": gaps[0], "gap_upper": gaps[1]}

    def explained(self, as_linear: TExplanation) -> Callable[[], list[Step]]:
        """An explanation that knows each row's method."""
        if not self.rows:
            return as_linear
        return partial(function_steps, as_linear, self.workings)

    def _limits(self, pieces: list[Interval]) -> Floats:
        """A set's ends, and the widest stretch that it leaves out between them."""
        limits = np.full(4, np.nan)
        if pieces:
            limits[0] = -math.inf if self.alternative == "less" else pieces[0].low
            limits[1] = math.inf if self.alternative == "greater" else pieces[-1].high
        if len(pieces) > 1 and self.alternative == "two-sided":
            gaps = [Interval(before.high, after.low) for before, after in pairwise(pieces)]
            limits[2:] = max(gaps, key=lambda gap: gap.high - gap.low)
        return limits

    def _working(self, at: int, pivot: dict[str, float], inner: list[Interval]) -> Working:
        row, function, names = self.rows[at], self.asked.functions[at], list[str]()
        for form in (row.composed.top, row.composed.bottom) if row.composed else ():
            if form is not None:
                constant = form.get(None, 0.0)
                name = label_of(self._weights(function, form), vocabulary_of(self.fit.design))
                names.append(
                    f"{name} {'-' if constant < 0 else '+'} {abs(constant):.12g}" if constant else name
                )
        mapped = bool(row.composed and row.composed.stages)
        return Working(names, row.parts.estimate.tolist(), row.tested, pivot["std_error"], inner, mapped)
