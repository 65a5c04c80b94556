"""Wald's tests: estimates, their covariance and degrees of freedom in; t rows or an F row out."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.distributions.t_and_f import f_critical, f_tail, t_critical, t_tail, t_two_sided
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.directions import RANK_TOLERANCE, overall_directions
from lminfer.fitting.estimates import Estimates
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Linear
from lminfer.resampling.inversion import as_extreme
from lminfer.resampling.reference import Resampled, critical_value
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
    return t_tail(statistic if alternative == "greater" else -statistic, df)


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


def t_rows(
    estimate: Floats,
    std_error: Floats,
    df: Floats | float,
    *,
    level: float,
    difference: Floats | None = None,
    alternative: str = "two-sided",
) -> dict[str, Floats]:
    """The columns from `estimate` to `upper`. `difference` is the estimate less a null other than 0."""
    statistic = t_statistics(estimate if difference is None else difference, std_error)
    return {
        "estimate": estimate,
        "std_error": std_error,
        "statistic": statistic,
        "df": df_column(df, estimate.shape[-1]),
        "p_value": t_p_values(statistic, df, alternative),
        **interval(estimate, std_error * t_multiplier(level, df, alternative), alternative),
    }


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


class _ResampledTest(FTest):
    drawn: Floats | None = None  # the statistic in each draw, the observed one first

    @property
    def p_value(self) -> float:
        return math.nan if self.drawn is None else float(as_extreme(self.drawn, self.drawn[0]).mean())

    def critical(self, alpha: float) -> float:
        return (
            math.nan
            if self.drawn is None or math.isnan(self.statistic)
            else critical_value(self.drawn, alpha)
        )


def f_test(
    fit: Estimates, directions: Floats, distances: Floats, covariance: Covariance | None = None
) -> FTest:
    """The joint test that quantities with orthonormal Q coordinates, estimated `distances` from their nulls,
    are all at them. The statistic is NaN if their covariance is undefined or has a lower rank."""
    covariance, count = covariance or fit.covariance, directions.shape[-2]
    if isinstance(covariance, Resampled):
        test = _ResampledTest(*f_test(fit, directions, distances, covariance.base))
        test.drawn = covariance.statistics(directions, distances, test.statistic)
        return test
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


def overall_test(fit: Estimates, covariance: Covariance | None = None) -> FTest:
    """The test of everything but the constant."""
    solution, covariance = fit.solution, covariance or fit.covariance
    if not covariance.own_df:
        return classical_f(solution.regression_norm, fit.rank - solution.centred, fit)
    directions = overall_directions(fit)
    return f_test(fit, directions, (directions @ solution.centred_effects[..., None])[..., 0], covariance)
