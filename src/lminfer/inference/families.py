"""Families of t rows, with p-values and intervals adjusted for their number."""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.distributions import multiplicity
from lminfer.distributions.t_and_f import f_critical, f_tail, t_critical
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.directions import RANK_TOLERANCE, unit_rows
from lminfer.fitting.estimates import Estimates
from lminfer.inference.wald import interval, t_rows
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Linear
from lminfer.options import check_choice
from lminfer.text.catalogue import testing

BY_P_VALUE = {"fdr": multiplicity.fdr, "holm": multiplicity.holm, "bonferroni": multiplicity.bonferroni}


class Family(NamedTuple):
    columns: dict[str, Floats]  # from `estimate` to `upper`
    adjust: str  # the method applied: "none" for a family of one, and "exact" where Tukey's does not fit
    size: int  # the rows that have a test
    notes: list[str]


def check_adjust(adjust: object) -> str:
    return check_choice(adjust, "adjust", (*testing.ADJUSTMENTS, "none"))


def family_rows(
    fit: Estimates,
    linear: Linear,
    adjust: str,
    *,
    level: float,
    null: Floats | float = 0.0,
    alternative: str = "two-sided",
    covariance: Covariance | None = None,
    means: int | None = None,
) -> Family:
    """The t rows of some quantities as one family. A row with no test is NaN and does not count.

    `means` says that the rows are differences among so many means, which Tukey's method needs to know.
    Without it, that method applies if the rows are all the pairs of some means.
    """
    adjust, covariance, q_coords = check_adjust(adjust), covariance or fit.covariance, linear.q_coords
    root, df = covariance.root(fit, q_coords), covariance.df(fit, q_coords)
    std_error = row_norms(root)
    columns = t_rows(
        linear.estimate, std_error, df, level=level, difference=linear.minus(null), alternative=alternative
    )
    tested = ~np.isnan(columns["p_value"])
    size, notes = int(tested.sum()), list[str]()
    if size < 2 or adjust == "none":
        return Family(columns, "none", size, [])

    statistic, alpha, two_sided = columns["statistic"], 1 - level, alternative == "two-sided"
    towards = {"two-sided": np.abs(statistic), "greater": statistic, "less": -statistic}[alternative]
    if adjust == "tukey":
        means = means or _count_paired_means(q_coords[tested])
        if not means or not two_sided:
            adjust = "exact"
            notes.append(testing.tukey_needs_pairs())
    if adjust in ("exact", "tukey"):
        from lminfer.distributions.max_t import MaxT

        if adjust == "tukey" and means:
            largest = MaxT.of_pairs(means)
        else:
            largest = MaxT.of(root[tested], two_sided=two_sided)
        p_value, multiplier = largest.tail(towards, df), largest.critical(alpha, df)
    elif adjust == "scheffe":
        rank = _span(q_coords[tested]).shape[1]
        p_value = f_tail(np.maximum(towards, 0) ** 2 / rank, rank, df)
        multiplier = np.sqrt(rank * f_critical(alpha, rank, df))
    else:
        p_value = BY_P_VALUE[adjust](columns["p_value"])
        multiplier = t_critical(alpha / size / (1 + two_sided), df)
    columns |= {"p_value": p_value, **interval(linear.estimate, std_error * multiplier, alternative)}
    notes.append(testing.adjusted(adjust, size))
    return Family(columns, adjust, size, notes)


def _span(q_coords: Floats) -> Floats:
    """Orthonormal columns that span the values which the standardised quantities can take together."""
    axes, lengths, _ = np.linalg.svd(unit_rows(q_coords), full_matrices=False)
    span: Floats = axes[:, lengths > RANK_TOLERANCE * lengths[0]]
    return span


def _count_paired_means(q_coords: Floats) -> int:
    """How many means the rows are all the differences of, in any order and direction; or 0."""
    span = _span(q_coords)
    means: int = span.shape[1] + 1
    if len(q_coords) != means * (means - 1) // 2:
        return 0
    # Whatever the means' covariance, the projection on their differences is 2/k on its diagonal, and ±1/k
    # for two differences that share a mean.
    axes = np.linalg.qr(span * row_norms(q_coords)[:, None])[0] * np.sqrt(means)
    overlaps = np.abs(axes @ axes[:means].T)
    whole = np.abs(overlaps - overlaps.round()).max() < 1e-6 and np.allclose(row_norms(axes) ** 2, 2)
    return means if whole and (overlaps > 1.5).sum() == means else 0
