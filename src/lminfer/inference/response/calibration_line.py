"""Calibration on a straight line, where the set of x that could have given y solves a quadratic."""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.estimates import Estimates
from lminfer.inference import wald
from lminfer.inference.hypotheses.fieller import fieller
from lminfer.inference.response.straight_line import Line
from lminfer.inference.response.undoing import Undoing
from lminfer.numerics.doubles import add
from lminfer.numerics.solution import VALUE


class Inverted(NamedTuple):
    limits: dict[str, Floats]  # `estimate`, `lower` and `upper`, and any gap's ends
    df: Floats
    bounded: bool
    line: Line | None = None
    slope_t: float = np.nan


def invert_line(
    fit: Estimates, line: Line, undone: Undoing | None, observed: Floats, scatter: Floats, level: float
) -> Inverted:
    """Solve (y − a − bz)² ≤ t²·(s²·scatter + var(a + bz)). With `undone`, results are in its column."""
    unit = fit.sigma if fit.sigma > 0 else abs(line.ends.estimate[1]) or 1.0  # so that no square overflows
    rise = -add(line.ends.forms[:, 0, VALUE], (-observed, 0.0))[0] / unit
    slope = line.ends.estimate[1] / unit
    root = fit.covariance.root(fit, line.ends.q_coords) / unit
    (var_a, covariance), (_, var_b) = root @ root.T
    with np.errstate(all="ignore"):
        estimate = rise / slope if slope else np.full(len(rise), np.nan)
        df = _degrees(fit, line, estimate)
        t2, base = np.square(wald.t_multiplier(level, df)), var_a + scatter * (fit.sigma / unit) ** 2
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
    if fit.covariance.own_df and slope and not scatter.any():
        limits = {"estimate": estimate} | _fiellers(fit, line, observed, level)
        unbounded = np.isinf(limits["lower"])
    with np.errstate(over="ignore"):
        limits = {name: line.origin + line.unit * z for name, z in limits.items()}
    return Inverted(
        _in_column(undone, limits) if undone else limits, df, not unbounded.any(), line, float(slope_t)
    )


def _fiellers(fit: Estimates, line: Line, observed: Floats, level: float) -> dict[str, Floats]:
    """For the mean, whose own degrees of freedom change along the line: (y − a) / b is a ratio."""
    found = np.full((4, len(observed)), np.nan)
    for row in np.flatnonzero(~np.isnan(observed)):
        pair = line.ends.combine(np.diag([-1.0, 1.0]))
        pair.forms[:, 0, VALUE] = add(pair.forms[:, 0, VALUE], (observed[row], 0.0))
        if pieces := fieller(fit, fit.covariance, pair, (1 - level) / 2):
            found[:2, row] = pieces[0][0], pieces[-1][1]
        if len(pieces) == 2:
            found[2:, row] = pieces[0][1], pieces[1][0]
    names = ("lower", "upper", "gap_lower", "gap_upper")
    return dict(zip(names, found if np.isinf(found).any() else found[:2], strict=False))


def _degrees(fit: Estimates, line: Line, z: Floats) -> Floats:
    """The degrees of freedom of the fitted mean at each estimate."""
    if not fit.covariance.own_df or not len(z):
        return np.full(len(z), float(fit.df_resid))
    return np.broadcast_to(fit.covariance.df(fit, line.at(np.nan_to_num(z)).q_coords), len(z))


def _in_column(undone: Undoing, limits: dict[str, Floats]) -> dict[str, Floats]:
    """Undo the predictor's transform. What lies wholly beyond its range is NaN."""
    estimate = undone.backward(limits["estimate"])
    columns = {"estimate": np.where(undone.at_end(estimate), np.nan, estimate)}
    for prefix in ("", "gap_") if "gap_upper" in limits else ("",):
        lower, upper = undone.limits(limits[prefix + "lower"], limits[prefix + "upper"])
        empty = (lower == upper) & undone.at_end(lower)
        columns[prefix + "lower"], columns[prefix + "upper"] = np.where(empty, np.nan, [lower, upper])
    return columns
