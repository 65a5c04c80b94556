"""Inverse prediction: the values of the predictor that could have given a response."""

import math
from functools import partial
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from lminfer.arrays import Floats
from lminfer.choices import CalibrationInterval, Scale
from lminfer.columns import Numbers
from lminfer.data.conversion import convert, sliceable
from lminfer.data.frames import is_scalar
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.formula.syntax import Node, display
from lminfer.inference.calibration.curve import MeanCurve
from lminfer.inference.calibration.line import Inverted, invert_line
from lminfer.inference.calibration.steps import CalibrationFacts, calibration_steps
from lminfer.inference.given_rows import given_rows, temporal_of
from lminfer.inference.marginal_means.axes import Names, axes_of, column_set, resolve
from lminfer.inference.marginal_means.describing import level_columns, settings
from lminfer.inference.marginal_means.grid import Grid
from lminfer.inference.response import notes as response_notes
from lminfer.inference.response.back_transform import back_transform
from lminfer.inference.response.extrapolation import Support
from lminfer.inference.response.scale import scale_of
from lminfer.inference.response.straight_line import straight_line
from lminfer.options import check_choice, check_count, check_probability
from lminfer.table import Table
from lminfer.table.digits import percent
from lminfer.text.catalogue import calibration as words
from lminfer.text.catalogue import prediction
from lminfer.times import TICKS_PER_DAY, date_text

# In days: an interval narrower than the first shows parts of a second, and the second is beyond any date.
_HOUR, _MOST_DAYS = 1 / 24, 1e8


def calibrate(
    fit: Estimates,
    y: ArrayLike,
    *,
    interval: CalibrationInterval = "prediction",
    by: Names | None = None,
    level: float = 0.95,
    mean_of: int = 1,
    weights: ArrayLike | None = None,
    scale: Scale = "formula",
    data: Data = None,
) -> Table:
    """The predictor's value behind each response y, on a line or any curve that is monotone over the data.

    The interval is every x whose prediction interval holds y. Each y is one new case, or the mean of
    `mean_of`; a weighted model needs their `weights`. With `interval="confidence"`, y is a value of the mean
    response. `by` names the model's factors, for a curve at each level. `scale="response"` takes y before the
    formula's transform. If a line's slope is not clearly different from zero, the interval is unbounded:
    `lower` and `upper` are the ends of the scale, and `gap_lower` and `gap_upper` give any stretch left out.
    Dates are in days since 1970, with ISO text beside them.

    >>> import lminfer as lm
    >>> model = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]})
    >>> model.calibrate(5)["estimate"]
    array([2.5])
    """
    level, mean_of = check_probability(level, "level"), check_count(mean_of, "mean_of")
    about_cases = check_choice(interval, "interval", get_args(CalibrationInterval)) == "prediction"
    if not about_cases and (mean_of > 1 or weights is not None):
        raise Error(words.about_cases("mean_of" if mean_of > 1 else "weights"))
    fit.require("calibrate")
    if fit.schema.offsets:
        raise Error(prediction.unknown_offset())
    fit, given = given_rows(fit, data), _numbers(y, "y")
    units, groups = scale_of(fit, scale), [] if by is None else resolve(fit, by, "by")
    units.check_mean_of(mean_of)
    observed = units.to_formula(given, "y")
    scatter = 1 / mean_of / _weights(fit, weights, len(given)) if about_cases else np.zeros(len(given))

    calibration = _Calibration(fit, groups)
    found = [calibration.invert(held, observed, scatter, level) for held in calibration.held]
    names = dict.fromkeys(name for part in found for name in part.limits)
    nothing = np.full(len(given), np.nan)
    numbers = {name: np.concatenate([part.limits.get(name, nothing) for part in found]) for name in names}
    columns = {"observed": np.tile(given, len(found)), **numbers}
    facts = CalibrationFacts(
        fit.schema.response_name, calibration.answer, fit.sigma, level, mean_of if about_cases else 0
    )
    what = f"an observed {units.name}" if about_cases else f"a {units.centre} {units.name}"
    dated = fit.schema.kinds.get(calibration.answer) == "date"
    dates = _as_dates(fit, calibration.answer, numbers) if dated else {}
    return Table(
        calibration.levels(len(given)) | columns | dates,
        title=f"{calibration.answer} for {what}, with {percent(level)} "
        f"{'calibration' if about_cases else 'confidence'} intervals",
        notes=[
            *calibration.notes(columns, np.tile(scatter, len(found)), found),
            *([prediction.in_days("Results are")] if dated else []),
            *(units.notes("y is taken") if units.name == fit.schema.response_name else []),
            *response_notes.error_notes(fit, about_cases),
        ],
        steps=partial(calibration_steps, facts, calibration.places, found, observed, scatter),
    )


def _as_dates(fit: Estimates, name: str, days: dict[str, Floats]) -> dict[str, list[str | None]]:
    if temporal_of(fit, name) != "instant":
        return {}
    zone = dict(fit.schema.request.zones).get(name)

    def text(day: float, width: float) -> str | None:
        if not abs(day) < _MOST_DAYS:
            return None if math.isnan(day) else str(math.copysign(math.inf, day))
        return date_text(round(day * TICKS_PER_DAY, 0 if width < _HOUR else -6), zone)

    with np.errstate(invalid="ignore"):
        widths = (days["upper"] - days["lower"]).tolist()
    return {f"{key}_date": list(map(text, values.tolist(), widths)) for key, values in days.items()}


def _numbers(given: Any, name: str) -> Floats:
    values = sliceable(np.ravel(given) if is_scalar(given) else given, name)
    column = convert(values, name) if len(values) else Numbers(np.zeros(0))
    if column.kind != "number" or given is None or np.isinf(column.entries).any():
        raise Error(prediction.not_numbers(name))
    return np.array(column.entries, np.float64)


def _weights(fit: Estimates, given: Any, count: int) -> Floats:
    if given is None and fit.schema.request.precision_weights:
        raise Error(prediction.calibration_needs_weights())
    weights = _numbers(1.0 if given is None else given, "weights")
    if len(weights) not in (1, count):
        raise Error(prediction.weights_length(len(weights), count))
    if (weights <= 0).any():
        raise Error(prediction.weight_not_positive(np.nanmin(weights)))
    return np.broadcast_to(weights, count)


def _only_variable(fit: Estimates) -> Node | None:
    """The expression that the model is straight in, if there is one."""
    monomials = {monomial for term in fit.schema.terms for monomial in term.monomials if monomial}
    return fit.schema.variables[min(monomials)[0]].node if list(map(len, monomials)) == [1] else None


class _Calibration:
    """What is solved for, and in which groups."""

    def __init__(self, fit: Estimates, groups: list[str]) -> None:
        self.fit, schema = fit, fit.schema
        factors = [
            axis.name for axis in axes_of(fit, groups, {}).values() if axis.factor >= 0 and axis.column
        ]
        free = [name for name in schema.predictor_columns if name not in groups]
        self.variable = _only_variable(fit)
        if any(not column_set(factor.node) <= set(groups) for factor in schema.factors):
            self.variable = None
        self.transform = back_transform(fit, self.variable) if self.variable else None
        if self.variable and not groups:
            self.answer = self.transform.name if self.transform else display(self.variable)
        elif len(free) == 1 and free[0] not in factors and set(groups) <= set(factors):
            self.answer = free[0]
        else:
            raise Error(words.one_predictor(schema.predictor_columns, factors))
        self.grid = grid = Grid(fit, groups, {}) if groups else None
        self.held: list[dict[str, Any]] = [{}]
        self.places = [""]
        if grid:
            self.held = [
                {name: grid.axes[name].levels[grid.codes[name][row]] for name in groups}
                for row in range(grid.size)
            ]
            self.places = settings(grid, groups, np.arange(grid.size))

    def invert(self, held: dict[str, Any], observed: Floats, scatter: Floats, level: float) -> Inverted:
        # Where the degrees of freedom change along a line, the prediction limits solve no quadratic.
        varying = (
            self.fit.covariance.own_df and scatter.any() and self.answer in self.fit.schema.column_numbers
        )
        if self.variable and not held and not varying:
            line = straight_line(self.fit, "calibrate")
        elif self.variable and self.transform and not varying:
            line = MeanCurve(self.fit, self.answer, held).line(self.variable)
        else:
            return MeanCurve(self.fit, self.answer, held).invert(observed, scatter, level)
        return invert_line(self.fit, line, self.transform, observed, scatter, level)

    def levels(self, each: int) -> dict[str, Any]:
        if self.grid is None:
            return {}
        return level_columns(self.grid, list(self.held[0]), np.repeat(np.arange(self.grid.size), each))

    def notes(self, columns: dict[str, Floats], scatter: Floats, found: list[Inverted]) -> list[str]:
        fit, name, line = self.fit, self.answer, found[0].line
        missing = np.isnan(columns["observed"])
        flags: dict[Any, Any] = {
            prediction.missing_weight: np.isnan(scatter),
            prediction.missing_response: missing,
            prediction.no_inverse: np.isnan(columns["estimate"]) & ~missing,
        }
        if name in fit.schema.column_numbers:
            flags |= Support(fit).beyond_along(name, columns["estimate"])
        notes = response_notes.flag_notes(response_notes.flagged_rows(flags, 0))
        if not all(part.bounded for part in found):
            notes.append(prediction.unbounded_calibration(name) if line else words.open_ended(name))
        if line and line.name != name:
            notes.append(prediction.turned_back(line.name, name))
        elif name not in fit.schema.kinds:
            notes.append(prediction.values_of_variable(name))
        return notes
