"""Wald's tests: estimates, their covariance and degrees of freedom in; t rows or an F row out."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.distributions.t_and_f import f_critical, f_tail, t_critical, t_tail, t_two_sided
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.directions import RANK_TOLERANCE
from lminfer.fitting.estimates import Estimates
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Linear
from lminfer.stacks import PerModel, per_model, shared
from lminfer.table import Coded


def t_statistics(difference: Floats, std_error: Floats) -> Floats:
    """NaN where there is no error to compare with."""
    if np.count_nonzero(std_error) < std_error.size:
        std_error = np.where(std_error == 0, np.nan, std_error)
    return difference / std_error


def t_p_values(statistic: Floats, df: Floats | float, alternative: str = "two-sided") -> Floats:
    if alternative == "two-sided":
        return t_two_sided(statistic, df)
    return t_tail(towards(statistic, alternative), df)


def t_multiplier(level: float, df: Floats | float, alternative: str = "two-sided") -> Floats:
    return t_critical((1 - level) / (2 if alternative == "two-sided" else 1), df)


def interval(
    centre: Floats,
    half_width: Floats,
    alternative: str = "two-sided",
    out: tuple[Floats | None, Floats | None] = (None, None),
) -> dict[str, Floats]:
    """The limits, written to `out` if given. The upper may take the place of `half_width`."""
    return {
        "lower": np.subtract(centre, half_width if alternative != "less" else half_width + np.inf, out[0]),
        "upper": np.add(centre, half_width if alternative != "greater" else half_width + np.inf, out[1]),
    }


def df_column(df: Floats | float, rows: int) -> Floats:
    if isinstance(df, np.ndarray):
        return df
    return np.full(rows, df, float) if rows < 1000 else np.broadcast_to(float(df), rows)


def towards(statistic: Floats, alternative: str) -> Floats:
    """How far each t lies towards the alternative."""
    if alternative == "two-sided":
        return np.abs(statistic)
    return statistic if alternative == "greater" else -statistic


class MarginTest(NamedTuple):
    """One-sided tests against each null plus a margin."""

    alternative: str
    margin: float
    statistic: Floats
    p_value: Floats


class TRows(NamedTuple):
    """The t tests and intervals of some quantities."""

    columns: dict[str, Floats]  # from `estimate` to `upper`
    difference: Floats  # each estimate less its null
    multiplier: Floats  # of the standard errors, in the intervals
    level: float
    alternative: str
    adjust: str = "none"  # as applied: "none" for a family of one, and "exact" where Tukey's does not fit
    sizes: Sequence[int] = ()  # how many rows of each family have a test
    notes: Sequence[str] = ()  # on the adjustment and the margin
    margin_tests: Sequence[MarginTest] = ()
    resampling: Sequence[str] = ()  # notes on the draws, if the p-values and limits come from them


def t_rows(
    estimate: Floats,
    std_error: Floats,
    df: Floats | float,
    *,
    level: float,
    null: Floats | None = None,
    difference: Floats | None = None,
    alternative: str = "two-sided",
) -> TRows:
    """`difference` is the estimate less the `null`, if that is not 0."""
    difference = estimate if difference is None else difference
    statistic = t_statistics(difference, std_error)
    multiplier = t_multiplier(level, df, alternative)
    columns = {
        "estimate": estimate,
        **({} if null is None else {"null": null}),
        "std_error": std_error,
        "statistic": statistic,
        "df": df_column(df, estimate.shape[-1]),
        "p_value": t_p_values(statistic, df, alternative),
        **interval(estimate, std_error * multiplier, alternative),
    }
    return TRows(columns, difference, multiplier, level, alternative)


def table_columns(fit: Estimates, columns: Mapping[str, Any]) -> Mapping[str, Any]:
    """A stack's columns, whose first is text or has an entry a row, with its models end to end."""
    if not fit.stacked:
        return columns
    shape = (*fit.shape, np.shape(next(iter(columns.values())))[-1])
    codes = np.tile(np.arange(shape[1]), shape[0])
    return {
        name: np.broadcast_to(column, shape).ravel()
        if isinstance(column, np.ndarray)
        else Coded(codes, column)
        for name, column in columns.items()
    }


def by_term(values: Sequence[PerModel]) -> AnyArray:
    """A column from the value in each row."""
    if any(isinstance(value, np.ndarray) for value in values):
        return np.stack(np.broadcast_arrays(*values), axis=-1)
    return np.array(values)


class StandardErrors(NamedTuple):
    std_error: Floats
    df: Floats | float


def errors_of(fit: Estimates, linear: Linear, covariance: Covariance | None = None) -> StandardErrors:
    """The standard errors and degrees of freedom of some quantities; by default, as the model has them."""
    covariance, q_coords = covariance or fit.covariance, linear.q_coords
    return StandardErrors(row_norms(covariance.root(fit, q_coords)), covariance.df(fit, q_coords))


class FTest(NamedTuple):
    """For a stack, a float may be an array."""

    statistic: float
    df_num: int
    df_den: float

    @property
    def p_value(self) -> float:
        p_value: float = per_model(f_tail(self.statistic, self.df_num, self.df_den))
        return p_value

    def critical(self, alpha: float) -> float:
        critical: float = per_model(f_critical(alpha, self.df_num, self.df_den))
        return critical


def f_test(
    fit: Estimates, directions: Floats, distances: Floats, covariance: Covariance | None = None
) -> FTest:
    """The joint test that quantities with orthonormal Q coordinates, estimated `distances` from their nulls,
    are all at them. The statistic is NaN if their covariance is undefined or has a lower rank."""
    covariance, count = covariance or fit.covariance, directions.shape[-2]
    root = covariance.joint_root(fit, directions)
    if not count or not shared(np.isfinite(root).all(axis=(-2, -1)) & np.isfinite(distances).all(axis=-1)):
        return FTest(math.nan, count, math.nan if covariance.own_df else fit.df_resid)
    scale, df_den = covariance.joint(fit, directions)
    if covariance.spherical:
        axes_distances, lengths = distances, row_norms(root)
    else:
        axes, lengths, _ = np.linalg.svd(root, full_matrices=False)
        axes_distances = (distances[..., None, :] @ axes)[..., 0, :]
    if lengths.shape[-1] < count or not shared(lengths.min(axis=-1) > RANK_TOLERANCE * lengths.max(axis=-1)):
        return FTest(math.nan, count, df_den)
    with np.errstate(over="ignore"):
        return FTest(
            scale * per_model(np.sum((axes_distances / lengths) ** 2, axis=-1)) / count, count, df_den
        )


def classical_f(hypothesis_norm: float, df_num: int, fit: Estimates) -> FTest:
    """The F test of a sum of squares, given by its square root."""
    defined = df_num > 0 and shared(fit.sigma > 0)
    return FTest((hypothesis_norm / fit.sigma) ** 2 / df_num if defined else math.nan, df_num, fit.df_resid)


def overall_null(fit: Estimates) -> str:
    if not fit.solution.centred:
        return "every coefficient is 0"
    return "every coefficient but the intercept is 0" if fit.schema.intercept else "the mean is constant"
