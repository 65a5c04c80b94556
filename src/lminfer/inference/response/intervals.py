"""The arithmetic of intervals for the response: a standard error a row, times a multiplier."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.roots import triangle
from lminfer.distributions.multipliers import one_sided_tolerance_factor, tolerance_factor
from lminfer.distributions.t_and_f import f_critical, f_tail, t_critical
from lminfer.fitting.directions import RANK_TOLERANCE, unit_rows
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.fitting.whole_columns import result_column
from lminfer.inference import wald
from lminfer.inference.explanations.common import ROWS_EXPLAINED
from lminfer.numerics.doubles import add
from lminfer.numerics.solution import VALUE

# The column that the test of a mean uses, where `std_error` is that of a prediction.
MEAN_ERROR = "mean_std_error"
# Beside the columns: a list of the multipliers of the rows that an explanation shows.
MULTIPLIERS = "multipliers"
_ROWS_A_COEFFICIENT = 50


class IntervalSpec(NamedTuple):
    """What is asked about each row. `interval` is "confidence", "prediction", "tolerance" or "band"."""

    interval: str
    level: float
    content: float = math.nan
    mean_of: int = 1
    adjust: str = "none"
    alternative: str = "two-sided"

    @property
    def about_cases(self) -> bool:
        """Whether the scatter of new cases counts, and not only the error in their mean."""
        return self.interval in ("prediction", "tolerance")


class Simultaneous(NamedTuple):
    """How intervals are widened to hold together: by sharing α among `size`, or by an F multiplier."""

    size: int = 1
    dimensions: int = 0  # of the F, or 0 if there is none
    df: float = math.nan
    scale: float = 1.0  # what the covariance's joint test multiplies its F by
    angle: float | None = None  # for a band over part of a line
    multiplier: float = math.nan


def scheffe(size: int, dimensions: int, level: float, scale: float, df: float) -> Simultaneous:
    multiplier = math.sqrt(dimensions * float(f_critical(1 - level, dimensions, df)) / scale)
    return Simultaneous(size, dimensions, df, scale, multiplier=multiplier)


def joint_reference(fit: Estimates, directions: Floats | None = None) -> tuple[float, float]:
    """The scale and df of the joint test of some orthonormal directions, or of all; NaN if it has none."""
    if not fit.covariance.own_df:
        return 1.0, fit.df_resid
    directions = np.eye(fit.rank) if directions is None else directions
    if math.isnan(wald.f_test(fit, directions, np.zeros(len(directions))).statistic):
        return math.nan, math.nan
    return fit.covariance.joint(fit, directions)


class FamilyExtent(NamedTuple):
    """The rows of a family that have an interval, and for Scheffé's method rows that span their means."""

    size: int
    span: Floats
    df: float  # the least of theirs


def extent_of(spec: IntervalSpec, rows: Rows, measured: dict[str, Any]) -> FamilyExtent:
    counted = ~np.isnan(measured["std_error"] + measured.get("scatter", 0.0))
    span: Floats = np.zeros((0, 0))
    if spec.adjust == "scheffe" and not spec.about_cases:
        places = rows.places[counted & (rows.variance > 0)]
        for some in places[: _ROWS_A_COEFFICIENT * rows.fit.rank], places:  # the first often span everything
            span = triangle(unit_rows(rows.q_coords_at(some)))
            if len(some) == len(places) or np.linalg.matrix_rank(span, rtol=1e-4) == rows.fit.rank:
                break
    df = np.min(measured["df"][counted], initial=np.inf) if "df" in measured else rows.fit.df_resid
    return FamilyExtent(int(counted.sum()), span, float(df))


def joined_extents(parts: Sequence[FamilyExtent]) -> FamilyExtent:
    span = triangle(*(part.span for part in parts))
    return FamilyExtent(sum(part.size for part in parts), span, min(part.df for part in parts))


def for_family(fit: Estimates, spec: IntervalSpec, extent: FamilyExtent | None) -> Simultaneous:
    if extent is None or extent.size < 2:
        return Simultaneous()
    if spec.adjust == "bonferroni":
        return Simultaneous(extent.size)
    if spec.about_cases:
        return scheffe(extent.size, extent.size, spec.level, 1.0, extent.df)
    if not len(extent.span):
        return Simultaneous()
    _, lengths, axes = np.linalg.svd(extent.span, full_matrices=False)
    directions = axes[lengths > RANK_TOLERANCE * lengths[0]]
    return scheffe(extent.size, len(directions), spec.level, *joint_reference(fit, directions))


def measure(spec: IntervalSpec, rows: Rows, scatter: Floats | float, null: Floats | None) -> dict[str, Any]:
    """What `finish` needs of each row. `scatter` is the variance of what is predicted, over σ²."""
    fit, measured = rows.fit, {"estimate": rows.mean}
    if not rows.has_errors:
        std_error = np.full(len(rows.mean), np.nan)
    elif spec.interval == "prediction" and not fit.covariance.own_df:
        std_error = np.add(rows.variance, scatter, out=result_column(rows.batch, "std_error", len(rows.mean)))
        np.sqrt(std_error, out=std_error)
        std_error *= rows.by_row(fit.sigma)
    else:
        if spec.interval == "prediction":
            std_error, df = fit.covariance.of_cases(fit, rows, scatter)
        else:
            std_error, df = fit.covariance.of_means(fit, rows)
        if fit.covariance.own_df:
            measured["df"] = wald.df_column(df, len(std_error))
    if fit.schema.offsets or fit.effects.absorbed:
        std_error = np.where(np.isnan(rows.mean), np.nan, std_error)
    measured["std_error"] = std_error
    if spec.interval == "tolerance":
        measured |= {"h": rows.variance + 0 * std_error, "scatter": np.broadcast_to(scatter, len(std_error))}
    if null is not None:
        # Both parts of the estimate, since a null near a huge mean cancels most of the first.
        value = rows.evaluate(fit.solution.row_forms[..., VALUE : VALUE + 1, :], low=True)[:, 0]
        known = rows.given + rows.effects.of_rows(rows)
        measured |= {"null": null, "difference": add(add(value, (known, 0.0)), (-null, 0.0))[0]}
        if spec.interval == "prediction":
            measured[MEAN_ERROR] = np.where(
                np.isnan(rows.mean) | (not rows.has_errors), np.nan, fit.covariance.of_means(fit, rows)[0]
            )
    return measured


def multiplier_of(spec: IntervalSpec, joint: Simultaneous, df: Floats | float) -> Floats:
    """An interval's half-width, in standard errors."""
    sides = 2 if spec.alternative == "two-sided" else 1
    single = t_critical((1 - spec.level) / (1 if joint.dimensions else joint.size) / sides, df)
    # A row with few degrees of freedom of its own must not get less than it would alone.
    return np.maximum(single, joint.multiplier) if joint.dimensions else single


def finish(
    fit: Estimates,
    spec: IntervalSpec,
    joint: Simultaneous,
    measured: dict[str, Any],
    rows: Rows | None = None,
) -> dict[str, Any]:
    """The table's columns. A stack needs its `rows`."""
    estimate, std_error, df = measured["estimate"], measured["std_error"], measured.get("df", fit.df_resid)
    leading: Sequence[str] = ("row", "estimate", "null", "std_error", MEAN_ERROR)
    columns = {name: measured[name] for name in leading if name in measured}
    by_row = rows.by_row if rows and "df" not in measured else lambda values: values
    if "null" in measured:
        statistic = wald.t_statistics(measured["difference"], measured.get(MEAN_ERROR, std_error))
        columns |= {"statistic": statistic, "df": wald.df_column(by_row(df), len(estimate))}
        columns["p_value"] = _p_values(statistic, by_row(df), joint, spec.alternative)
    elif "df" in measured and not joint.dimensions:
        columns["df"] = df
    lower, upper = (
        result_column(rows.batch, name, len(estimate)) if rows else np.empty(len(estimate))
        for name in ("lower", "upper")
    )
    if spec.interval == "tolerance":
        scatter, level = measured["scatter"], 1 - (1 - spec.level) / joint.size
        factor = tolerance_factor if spec.alternative == "two-sided" else one_sided_tolerance_factor
        columns["factor"] = multiplier = factor(
            measured["h"] / scatter, df, content=spec.content, level=level
        )
        half_width = np.multiply(columns["factor"], np.sqrt(scatter) * fit.sigma, out=upper)
    else:
        multiplier = by_row(multiplier_of(spec, joint, df))
        half_width = np.multiply(std_error, multiplier, out=upper)
    columns[MULTIPLIERS] = np.broadcast_to(multiplier, len(estimate))[: ROWS_EXPLAINED + 1].tolist()
    return columns | wald.interval(estimate, half_width, spec.alternative, out=(lower, upper))


def _p_values(statistic: Floats, df: Floats | float, joint: Simultaneous, alternative: str) -> Floats:
    single = wald.t_p_values(statistic, df, alternative)
    if joint.dimensions:
        statistic = np.maximum(wald.towards(statistic, alternative), 0)
        with np.errstate(over="ignore"):
            by_f = f_tail(np.square(statistic) * joint.scale / joint.dimensions, joint.dimensions, joint.df)
        return np.maximum(single, by_f)
    return single if joint.size == 1 else np.minimum(single * joint.size, 1.0)
