"""The profile likelihood of the Box-Cox power."""

import math

import numpy as np
from matplotlib.axes import Axes

from lminfer.data.opening import Data
from lminfer.diagnostics.boxcox import Profile, allowed_fall, boxcox_table
from lminfer.fitting.estimates import Estimates
from lminfer.inference.given_rows import given_rows
from lminfer.options import check_probability
from lminfer.plots.canvas import BLUE, GREY, Key, add_headings, axes_for
from lminfer.table import format_number
from lminfer.table.digits import percent
from lminfer.table.wrapping import shortened

_FITS, _STEPS = 13, 201


def boxcox(fit: Estimates, *, level: float = 0.95, data: Data = None, ax: Axes | None = None) -> Axes:
    """The log-likelihood of each power λ of the response, less the largest, with the interval for λ."""
    from scipy.interpolate import CubicSpline

    level, profile = check_probability(level, "level"), Profile(given_rows(fit, data))
    table = boxcox_table(profile, level)
    peak, lower, upper = (float(table[name][0]) for name in table)
    reach = upper - lower if math.isfinite(upper - lower) else 2.0
    low, high = np.clip([min(peak - reach, -0.25), max(peak + reach, 1.25)], -profile.reach, profile.reach)
    fitted = np.linspace(low, high, _FITS)
    fitted = np.union1d(fitted[np.abs(fitted - peak) > (high - low) / 100], [peak])
    # Each point is a fit. The root of the fall is nearly straight, so a few give the whole curve.
    roots = [math.copysign(max(profile(peak) - profile(at), 0.0) ** 0.5, at - peak) for at in fitted]
    powers = np.union1d(np.linspace(low, high, _STEPS), [peak])

    ax = axes_for(ax)
    ax.plot(powers, -(CubicSpline(fitted, roots)(powers) ** 2), color=BLUE, linewidth=1.8, label="_profile")
    best = ax.axvline(peak, color=BLUE, linewidth=1, linestyle=":", label="_estimate")
    key: Key = [(best, f"Estimate, λ = {format_number(peak, digits=3)}")]
    if lower < upper:
        ax.axhline(-allowed_fall(level), color=GREY, linewidth=1, linestyle="--", label="_cutoff")
        span = ax.axvspan(
            max(lower, low), min(upper, high), color=BLUE, alpha=0.2, linewidth=0, label="_interval"
        )
        key.append((span, f"{percent(level)} confidence interval"))
    title = f"Box-Cox power of {shortened(fit.schema.response_name, 40)}"
    x = "λ (0 is the logarithm, 1 no transform)"
    return add_headings(ax, title, x, "Log-likelihood, less its largest", notes=table.notes, key=key)
