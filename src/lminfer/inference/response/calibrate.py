"""Inverse prediction: the values of the predictor that could have given an observed response."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lminfer.arrays import Floats
from lminfer.columns import Numbers
from lminfer.data.conversion import convert, sliceable
from lminfer.data.frames import is_scalar
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference import wald
from lminfer.inference.explaining import percent
from lminfer.inference.given_rows import given_rows
from lminfer.inference.response import notes as response_notes
from lminfer.inference.response.calibration_steps import calibration_steps, story_of
from lminfer.inference.response.extrapolation import Support
from lminfer.inference.response.straight_line import Line, straight_line
from lminfer.numerics.doubles import add
from lminfer.numerics.solution import VALUE
from lminfer.options import check_count, check_probability
from lminfer.table import Table
from lminfer.text.catalogue import prediction


def calibrate(
    fit: Estimates,
    y: ArrayLike,
    *,
    level: float = 0.95,
    mean_of: int = 1,
    weights: ArrayLike | None = None,
    data: Data = None,
) -> Table:
    """For a straight line, the predictor's value behind each observed response y: (y − a) / b.

    The interval is every x whose prediction interval holds y. Each y is one new case, or the mean of
    `mean_of`; a weighted model needs their `weights`. If the slope is not clearly different from zero, the
    interval is unbounded: `lower` and `upper` are the ends of the scale, and the columns `gap_lower` and
    `gap_upper` give the stretch that is left out, if there is one.

    >>> import lminfer as lm
    >>> model = lm.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]})
    >>> model.calibrate(5)["estimate"]
    array([2.5])
    """
    level, mean_of = check_probability(level, "level"), check_count(mean_of, "mean_of")
    fit.require("calibrate")
    line = straight_line(fit, "calibrate")
    if fit.schema.offsets:
        raise Error(prediction.unknown_offset())
    observed = _numbers(y, "y")
    own = 1 / mean_of / _weights(fit, weights, len(observed))
    found = _invert(given_rows(fit, data), line, observed, own, level)
    columns = {"observed": observed, **_in_column_units(line, found.limits)}
    subject = f"{line.column or line.name} for an observed {fit.schema.response_name}"
    return Table(
        columns,
        title=f"{subject}, with {percent(level)} calibration intervals",
        notes=_notes(fit, line, columns, own, found.bounded),
        steps=partial(
            calibration_steps, columns, own, story_of(fit, line, found.slope_t, level, mean_of), found.df
        ),
    )


def _numbers(given: Any, name: str) -> Floats:
    values = sliceable(np.ravel(given) if is_scalar(given) else given, name)
    column = convert(values, name) if len(values) else Numbers(np.zeros(0))
    if column.kind != "number" or given is None or np.isinf(column[0]).any():
        raise Error(prediction.not_numbers(name))
    return np.array(column[0], np.float64)


def _weights(fit: Estimates, given: Any, count: int) -> Floats:
    if given is None and fit.schema.request.precision_weights:
        raise Error(prediction.calibration_needs_weights())
    weights = _numbers(1.0 if given is None else given, "weights")
    if len(weights) not in (1, count):
        raise Error(prediction.weights_length(len(weights), count))
    if (weights <= 0).any():
        raise Error(prediction.weight_not_positive(np.nanmin(weights)))
    return np.broadcast_to(weights, count)


class _Inverse(NamedTuple):
    limits: dict[str, Floats]  # in z
    bounded: bool
    slope_t: float
    df: Floats


def _invert(fit: Estimates, line: Line, observed: Floats, own: Floats, level: float) -> _Inverse:
    """Solve (y − a − bz)² ≤ t²·(s²·own + var(a + bz)), a quadratic in z."""
    unit = fit.sigma if fit.sigma > 0 else abs(line.ends.estimate[1]) or 1.0  # so that no square overflows
    rise = -add(line.ends.forms[:, 0, VALUE], (-observed, 0.0))[0] / unit
    slope = line.ends.estimate[1] / unit
    root = fit.covariance.root(fit, line.ends.q_coords) / unit
    (var_a, covariance), (_, var_b) = root @ root.T
    with np.errstate(all="ignore"):
        estimate = rise / slope if slope else np.full(len(rise), np.nan)
        df = _degrees(fit, line, estimate)
        t2, base = np.square(wald.t_multiplier(level, df)), var_a + own * (fit.sigma / unit) ** 2
        size = np.fmax(np.abs(rise), 1.0)  # z is found in this unit, however far y is from the line
        rise, base, covariance = rise / size, base / size / size, covariance / size
        square, linear, constant = slope**2 - t2 * var_b, rise * slope + t2 * covariance, rise**2 - t2 * base
        # The discriminant, with its largest terms cancelled by hand.
        reach = t2 * (rise * (rise * var_b + 2 * slope * covariance) + base * square + t2 * covariance**2)
        far = linear + np.copysign(np.sqrt(reach), linear)
        low, high = size * np.sort([far / square, np.where(far == 0, 0.0, constant / far)], axis=0)
        slope_t = slope / np.sqrt(var_b)
    unbounded = (square <= 0) & (var_b > 0) & ~np.isnan(constant)
    limits = {
        "estimate": estimate,
        "lower": np.where(unbounded, -np.inf, np.where(square > 0, low, np.nan)),
        "upper": np.where(unbounded, np.inf, np.where(square > 0, high, np.nan)),
    }
    if unbounded.any():
        gap = unbounded & (reach > 0)
        limits |= {"gap_lower": np.where(gap, low, np.nan), "gap_upper": np.where(gap, high, np.nan)}
    return _Inverse(limits, not unbounded.any(), float(slope_t), df)


def _degrees(fit: Estimates, line: Line, z: Floats) -> Floats:
    """The degrees of freedom of the fitted mean at each estimate."""
    if not fit.covariance.own_df or not len(z):
        return np.full(len(z), float(fit.df_resid))
    return np.broadcast_to(fit.covariance.df(fit, line.at(np.nan_to_num(z)).q_coords), len(z))


def _in_column_units(line: Line, limits: dict[str, Floats]) -> dict[str, Floats]:
    """Undo the predictor's transform. What lies wholly below its range is NaN."""
    columns = {name: line.in_column_units(z) for name, z in limits.items()}
    if line.functions:
        end = line.in_column_units(np.array([-np.inf]))
        columns["estimate"][columns["estimate"] == end] = np.nan
        for prefix in ("", "gap_") if "gap_upper" in columns else ("",):
            empty = columns[prefix + "upper"] == end
            columns[prefix + "lower"][empty] = columns[prefix + "upper"][empty] = np.nan
    return columns


def _notes(fit: Estimates, line: Line, columns: dict[str, Floats], own: Floats, bounded: bool) -> list[str]:
    name, estimate, missing = line.column or line.name, columns["estimate"], np.isnan(columns["observed"])
    flags: dict[Any, Any] = {
        prediction.missing_weight: np.isnan(own),
        prediction.missing_response: missing,
        prediction.no_inverse: np.isnan(estimate) & ~missing,
    }
    if line.column in fit.schema.column_numbers:
        flags |= Support(fit).beyond_along(name, estimate)
    notes = response_notes.findings_notes(response_notes.findings_of(flags, 0))

    if not bounded:
        notes.append(prediction.unbounded_calibration(name))
    if line.functions:
        notes.append(prediction.turned_back(line.name, name))
    elif line.column is None:
        notes.append(prediction.values_of_variable(name))
    if fit.schema.kinds.get(name) == "date":
        notes.append(prediction.in_days("Results are"))
    return [*notes, *response_notes.scale_notes(fit, "y is taken"), *response_notes.error_notes(fit, True)]
