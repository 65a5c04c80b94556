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
from lminfer.numerics.doubles import add
from lminfer.numerics.solution import VALUE

# The column that the test of a mean uses, where `std_error` is that of a prediction.
MEAN_ERROR = "mean_std_error"


class Question(NamedTuple):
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


class Cover(NamedTuple):
    """How intervals are widened to hold together: by sharing α among `size`, or by an F multiplier."""

    size: int = 1
    dimensions: int = 0  # of the F, or 0 if there is none
    df: float = math.nan
    scale: float = 1.0  # what the covariance's joint test multiplies its F by
    angle: float | None = None  # for a band over part of a line
    multiplier: float = math.nan


def f_cover(size: int, dimensions: int, level: float, scale: float, df: float) -> Cover:
    multiplier = math.sqrt(dimensions * float(f_critical(1 - level, dimensions, df)) / scale)
    return Cover(size, dimensions, df, scale, multiplier=multiplier)


def joint_reference(fit: Estimates, directions: Floats | None = None) -> tuple[float, float]:
    """The scale and df of the joint test of some orthonormal directions, or of all; NaN if it has none."""
    if not fit.covariance.own_df:
        return 1.0, fit.df_resid
    directions = np.eye(fit.rank) if directions is None else directions
    if math.isnan(wald.f_test(fit, directions, np.zeros(len(directions))).statistic):
        return math.nan, math.nan
    return fit.covariance.joint(fit, directions)


class Members(NamedTuple):
    """The rows of a family that have an interval, and for Scheffé's method rows that span their means."""

    size: int
    span: Floats
    df: float  # the least of theirs


def members_of(question: Question, rows: Rows, measured: dict[str, Any]) -> Members:
    counted = ~np.isnan(measured["std_error"] + measured.get("scatter", 0.0))
    span: Floats = np.zeros((0, 0))
    if question.adjust == "scheffe" and not question.about_cases:
        q_coords = rows.q_coords()[counted & (rows.variance > 0)]
        span = triangle(unit_rows(q_coords))
    df = np.min(measured["df"][counted], initial=np.inf) if "df" in measured else rows.fit.df_resid
    return Members(int(counted.sum()), span, float(df))


def joined_members(parts: Sequence[Members]) -> Members:
    span = triangle(*(part.span for part in parts))
    return Members(sum(part.size for part in parts), span, min(part.df for part in parts))


def family_cover(fit: Estimates, question: Question, members: Members | None) -> Cover:
    if members is None or members.size < 2:
        return Cover()
    if question.adjust == "bonferroni":
        return Cover(members.size)
    if question.about_cases:
        return f_cover(members.size, members.size, question.level, 1.0, members.df)
    if not len(members.span):
        return Cover()
    _, lengths, axes = np.linalg.svd(members.span, full_matrices=False)
    directions = axes[lengths > RANK_TOLERANCE * lengths[0]]
    return f_cover(members.size, len(directions), question.level, *joint_reference(fit, directions))


def measure(question: Question, rows: Rows, scatter: Floats | float, null: Floats | None) -> dict[str, Any]:
    """What `finish` needs of each row. `scatter` is the variance of what is predicted, over σ²."""
    fit, measured = rows.fit, {"estimate": rows.mean}
    if not rows.has_errors:
        std_error = np.full(len(rows.mean), np.nan)
    elif question.interval == "prediction" and not fit.covariance.own_df:
        std_error = np.add(rows.variance, scatter, out=result_column(rows.batch, "std_error", len(rows.mean)))
        np.sqrt(std_error, out=std_error)
        std_error *= rows.by_row(fit.sigma)
    else:
        if question.interval == "prediction":
            std_error, df = fit.covariance.of_cases(fit, rows, scatter)
        else:
            std_error, df = fit.covariance.of_means(fit, rows)
        if fit.covariance.own_df:
            measured["df"] = wald.df_column(df, len(std_error))
    if fit.schema.offsets or fit.effects.absorbed:
        std_error = np.where(np.isnan(rows.mean), np.nan, std_error)
    measured["std_error"] = std_error
    if question.interval == "tolerance":
        measured |= {"h": rows.variance + 0 * std_error, "scatter": np.broadcast_to(scatter, len(std_error))}
    if null is not None:
        # Both parts of the estimate, since a null near a huge mean cancels most of the first.
        value = rows.evaluate(fit.solution.row_forms[..., VALUE : VALUE + 1, :], low=True)[:, 0]
        known = rows.given + rows.effects.of_rows(rows)
        measured |= {"null": null, "difference": add(add(value, (known, 0.0)), (-null, 0.0))[0]}
        if question.interval == "prediction":
            measured[MEAN_ERROR] = np.where(
                np.isnan(rows.mean) | (not rows.has_errors), np.nan, fit.covariance.of_means(fit, rows)[0]
            )
    return measured


def multiplier_of(question: Question, cover: Cover, df: Floats | float) -> Floats:
    """An interval's half-width, in standard errors."""
    sides = 2 if question.alternative == "two-sided" else 1
    single = t_critical((1 - question.level) / (1 if cover.dimensions else cover.size) / sides, df)
    # A row with few degrees of freedom of its own must not get less than it would alone.
    return np.maximum(single, cover.multiplier) if cover.dimensions else single


def finish(
    fit: Estimates, question: Question, cover: Cover, measured: dict[str, Any], rows: Rows | None = None
) -> dict[str, Any]:
    """The table's columns. A stack needs its `rows`."""
    estimate, std_error, df = measured["estimate"], measured["std_error"], measured.get("df", fit.df_resid)
    leading: Sequence[str] = ("row", "estimate", "null", "std_error", MEAN_ERROR)
    columns = {name: measured[name] for name in leading if name in measured}
    by_row = rows.by_row if rows and "df" not in measured else lambda values: values
    if "null" in measured:
        statistic = wald.t_statistics(measured["difference"], measured.get(MEAN_ERROR, std_error))
        columns |= {"statistic": statistic, "df": wald.df_column(by_row(df), len(estimate))}
        columns["p_value"] = _p_values(statistic, by_row(df), cover, question.alternative)
    elif "df" in measured and not cover.dimensions:
        columns["df"] = df
    lower, upper = (
        result_column(rows.batch, name, len(estimate)) if rows else np.empty(len(estimate))
        for name in ("lower", "upper")
    )
    if question.interval == "tolerance":
        scatter, level = measured["scatter"], 1 - (1 - question.level) / cover.size
        factor = tolerance_factor if question.alternative == "two-sided" else one_sided_tolerance_factor
        columns["factor"] = factor(measured["h"] / scatter, df, content=question.content, level=level)
        half_width = np.multiply(columns["factor"], np.sqrt(scatter) * fit.sigma, out=upper)
    else:
        half_width = np.multiply(std_error, by_row(multiplier_of(question, cover, df)), out=upper)
    return columns | wald.interval(estimate, half_width, question.alternative, out=(lower, upper))


def _p_values(statistic: Floats, df: Floats | float, cover: Cover, alternative: str) -> Floats:
    single = wald.t_p_values(statistic, df, alternative)
    if cover.dimensions:
        statistic = np.maximum(wald.towards(statistic, alternative), 0)
        with np.errstate(over="ignore"):
            joint = f_tail(np.square(statistic) * cover.scale / cover.dimensions, cover.dimensions, cover.df)
        return np.maximum(single, joint)
    return single if cover.size == 1 else np.minimum(single * cover.size, 1.0)
