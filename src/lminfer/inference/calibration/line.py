"""Calibration on a straight line, where the set of x that could have given y solves a quadratic."""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.estimates import Estimates
from lminfer.inference import wald
from lminfer.inference.hypotheses.fieller import fieller
from lminfer.inference.response.back_transform import BackTransform
from lminfer.inference.response.straight_line import StraightLine
from lminfer.numerics.doubles import add
from lminfer.numerics.solution import VALUE


class Inverted(NamedTuple):
    limits: dict[str, Floats]  # `estimate`, `lower`, `upper`; if a set is two rays, `gap_lower`, `gap_upper`
    df: Floats
    multiplier: Floats  # t, at each estimate
    bounded: bool
    line: StraightLine | None = None
    slope_t: float = np.nan


def invert_line(
    fit: Estimates,
    line: StraightLine,
    transform: BackTransform | None,
    observed: Floats,
    scatter: Floats,
    level: float,
) -> Inverted:
    """Solve (y − a − bz)² ≤ t²·(s²·scatter + var(a + bz)) for z, as Fieller does.

    `scatter` is the variance of each observed y over σ², and 0 if y is a mean response. `transform` takes the
    results back through the predictor's transform.
    """
    unit = fit.sigma if fit.sigma > 0 else abs(line.ends.estimate[1]) or 1.0  # so that no square overflows
    rise = -add(line.ends.forms[:, 0, VALUE], (-observed, 0.0))[0] / unit  # y − a
    slope = line.ends.estimate[1] / unit
    root = fit.covariance.root(fit, line.ends.q_coords) / unit
    (var_a, covariance), (_, var_b) = root @ root.T
    with np.errstate(all="ignore"):
        estimate = rise / slope if slope else np.full(len(rise), np.nan)
        df = _df_at(fit, line, estimate)
        t2 = np.square(multiplier := wald.t_multiplier(level, df))
        var_rise = var_a + scatter * (fit.sigma / unit) ** 2
        size = np.fmax(np.abs(rise), 1.0)  # z is found in this unit, however far y is from the line
        rise, var_rise, covariance = rise / size, var_rise / size / size, covariance / size
        # The set is where quadratic·z² − 2·linear·z + constant ≤ 0.
        quadratic = slope**2 - t2 * var_b
        linear = rise * slope + t2 * covariance
        constant = rise**2 - t2 * var_rise
        # linear² − quadratic·constant, with rise²·slope² cancelled by hand.
        discriminant = t2 * (
            rise * (rise * var_b + 2 * slope * covariance) + var_rise * quadratic + t2 * covariance**2
        )
        # The form of the quadratic formula in which neither root suffers cancellation.
        q = linear + np.copysign(np.sqrt(discriminant), linear)
        low, high = size * np.sort([q / quadratic, np.where(q == 0, 0.0, constant / q)], axis=0)
        slope_t = slope / np.sqrt(var_b)
    # A slope that is not significant gives two rays or, with no real roots, the whole line.
    unbounded = (quadratic <= 0) & (var_b > 0) & ~np.isnan(constant)
    limits = {
        "estimate": estimate,
        "lower": np.where(unbounded, -np.inf, np.where(quadratic > 0, low, np.nan)),
        "upper": np.where(unbounded, np.inf, np.where(quadratic > 0, high, np.nan)),
    }
    if unbounded.any():
        gap = unbounded & (discriminant > 0)
        limits |= {"gap_lower": np.where(gap, low, np.nan), "gap_upper": np.where(gap, high, np.nan)}
    if fit.covariance.own_df and slope and not scatter.any():
        limits = {"estimate": estimate} | _limits_for_mean(fit, line, observed, level)
        unbounded = np.isinf(limits["lower"])
    with np.errstate(over="ignore"):
        limits = {name: line.origin + line.unit * z for name, z in limits.items()}
    return Inverted(
        _back_transformed(transform, limits) if transform else limits,
        df,
        multiplier,
        not unbounded.any(),
        line,
        float(slope_t),
    )


def _limits_for_mean(fit: Estimates, line: StraightLine, observed: Floats, level: float) -> dict[str, Floats]:
    """Fieller's set for (y − a) / b, found numerically, as the degrees of freedom change along the line."""
    found = np.full((4, len(observed)), np.nan)
    for row in np.flatnonzero(~np.isnan(observed)):
        pair = line.ends.combine(np.diag([-1.0, 1.0]))
        pair.forms[:, 0, VALUE] = add(pair.forms[:, 0, VALUE], (observed[row], 0.0))
        if pieces := fieller(fit, fit.covariance, pair, (1 - level) / 2):
            found[:2, row] = pieces[0].low, pieces[-1].high
        if len(pieces) == 2:
            found[2:, row] = pieces[0].high, pieces[1].low
    names = ("lower", "upper", "gap_lower", "gap_upper")
    return dict(zip(names, found if np.isinf(found).any() else found[:2], strict=False))


def _df_at(fit: Estimates, line: StraightLine, z: Floats) -> Floats:
    """The degrees of freedom of the fitted mean at each estimate."""
    if not fit.covariance.own_df or not len(z):
        return np.full(len(z), float(fit.df_resid))
    return np.broadcast_to(fit.covariance.df(fit, line.at(np.nan_to_num(z)).q_coords), len(z))


def _back_transformed(transform: BackTransform, limits: dict[str, Floats]) -> dict[str, Floats]:
    """Undo the predictor's transform. What lies wholly beyond its range is NaN."""
    estimate = transform.backward(limits["estimate"])
    columns = {"estimate": np.where(transform.at_end(estimate), np.nan, estimate)}
    for prefix in ("", "gap_") if "gap_upper" in limits else ("",):
        lower, upper = transform.limits(limits[prefix + "lower"], limits[prefix + "upper"])
        empty = (lower == upper) & transform.at_end(lower)
        columns[prefix + "lower"], columns[prefix + "upper"] = np.where(empty, np.nan, [lower, upper])
    return columns
