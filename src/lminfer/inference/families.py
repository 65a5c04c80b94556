"""Families of t rows, with p-values and intervals adjusted for their number."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Adjustment
from lminfer.distributions import multiplicity
from lminfer.distributions.multiplicity import BY_P_VALUE
from lminfer.distributions.t_and_f import f_critical, f_tail, t_critical
from lminfer.errors import Error
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.directions import RANK_TOLERANCE, unit_rows
from lminfer.fitting.estimates import Estimates
from lminfer.inference.equivalence import against_margin
from lminfer.inference.resampled import resampled_columns
from lminfer.inference.wald import interval, t_multiplier, t_rows
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Linear
from lminfer.options import check_choice
from lminfer.resampling.reference import Resampled
from lminfer.text.catalogue import contrasts as words
from lminfer.text.catalogue import resampling, testing


class Members(NamedTuple):
    """Consecutive rows that are adjusted together."""

    size: int
    means: int | None = None  # if they are the differences among so many means, as Tukey's method needs
    covered: Floats | None = None  # the Q coordinates of what Scheffé's method is to cover as well


class Family(NamedTuple):
    columns: dict[str, Floats]  # from `estimate` to `upper`
    adjust: str  # the method applied: "none" for a family of one, and "exact" where Tukey's does not fit
    sizes: list[int]  # how many rows have a test, in each set of members
    notes: list[str]


def check_adjust(adjust: object) -> Adjustment:
    chosen: Adjustment = check_choice(adjust, "adjust", get_args(Adjustment))
    return chosen


def family_rows(
    fit: Estimates,
    linear: Linear,
    adjust: str,
    *,
    level: float,
    null: Floats | float = 0.0,
    alternative: str = "two-sided",
    covariance: Covariance | None = None,
    margin: float | None = None,
    members: Sequence[Members] = (),
) -> Family:
    """The t rows of some quantities, as one family or one for each of `members`.

    A row with no test is NaN and does not count. With a `margin`, the tests are against it.
    """
    adjust, covariance, q_coords = check_adjust(adjust), covariance or fit.covariance, linear.q_coords
    root, df = covariance.root(fit, q_coords), covariance.df(fit, q_coords)
    std_error, difference, notes = row_norms(root), linear.minus(null), list[str]()
    columns = t_rows(
        linear.estimate, std_error, df, level=level, difference=difference, alternative=alternative
    )
    if isinstance(covariance, Resampled):
        if margin is not None:
            raise Error(resampling.margin_not_resampled())
        columns, sizes = resampled_columns(
            covariance,
            columns,
            q_coords,
            difference,
            level=level,
            alternative=alternative,
            adjust=adjust,
            families=[family.size for family in members],
        )
        if adjust == "none" or (size := max(sizes)) < 2:
            return Family(columns, "none", sizes, [])
        note = testing.adjusted(adjust, size) if adjust in BY_P_VALUE else resampling.largest_in_family(size)
        return Family(columns, adjust, sizes, [note])
    if margin is not None:
        columns |= against_margin(difference, std_error, df, margin, alternative)
        notes.append(words.margin(margin, alternative, level))
    members, tested = members or [Members(len(linear))], np.flatnonzero(~np.isnan(columns["p_value"]))
    parts = np.split(tested, np.searchsorted(tested, np.cumsum([family.size for family in members[:-1]])))
    sizes = list(map(len, parts))
    fewest = 2 if members[0].covered is None else 1
    if adjust == "none" or max(sizes) < fewest:
        return Family(columns, "none", sizes, notes)

    families = [(rows, family) for rows, family in zip(parts, members, strict=True) if len(rows) >= fewest]
    alpha, two_sided, df = 1 - level, alternative == "two-sided", columns["df"]
    equivalence, statistic = two_sided and margin is not None, columns["statistic"]
    # Equivalence is shown from whichever side is in doubt, so its family is judged as two-sided.
    towards = np.maximum(-statistic, 0) if equivalence else _towards(statistic, alternative)
    if adjust == "tukey":
        means = [family.means or _count_paired_means(q_coords[rows]) for rows, family in families]
        if not all(means) or not two_sided:
            adjust = "exact"
            notes.append(testing.tukey_needs_pairs())
    notes.append(testing.adjusted(adjust, max(sizes)))
    found, parts = [], [rows for rows, _ in families]
    if adjust in ("exact", "tukey"):
        from lminfer.distributions import many_families

        t, dfs = [towards[rows] for rows in parts], [df[rows] for rows in parts]
        if adjust == "tukey":
            found = many_families.of_pairs(means, t, dfs, alpha)
        else:
            roots = [root if len(rows) == len(root) else root[rows] for rows in parts]
            found = many_families.of_roots(roots, t, dfs, alpha, two_sided=two_sided)
    elif adjust == "scheffe":
        ranks = [_dimensions(q_coords[rows], family.covered) for rows, family in families]
        for rows, rank in zip(parts, ranks, strict=True):
            tail = f_tail(np.maximum(towards[rows], 0) ** 2 / rank, rank, df[rows])
            found.append((tail, np.sqrt(rank * f_critical(alpha, rank, df[rows]))))
        if families[0][1].covered is not None:
            notes.append(words.scheffe_covers_all(max(ranks)))
    else:
        for rows in parts:
            critical = t_critical(alpha / len(rows) / (1 + two_sided), df[rows])
            found.append((BY_P_VALUE[adjust](columns["p_value"][rows]), critical))

    p_value, multiplier = columns["p_value"].copy(), np.array(t_multiplier(level, df, alternative))
    for rows, (tail, critical) in zip(parts, found, strict=True):
        bound = multiplicity.bonferroni(p_value[rows]) if equivalence else 1.0
        p_value[rows], multiplier[rows] = np.minimum(tail, bound), critical
    if equivalence and adjust not in BY_P_VALUE:
        notes.append(words.equivalence_family())
    columns |= {"p_value": p_value, **interval(linear.estimate, std_error * multiplier, alternative)}
    return Family(columns, adjust, sizes, notes)


def _towards(statistic: Floats, alternative: str) -> Floats:
    """How far each statistic lies towards the alternative."""
    return {"two-sided": np.abs(statistic), "greater": statistic, "less": -statistic}[alternative]


def _dimensions(q_coords: Floats, covered: Floats | None) -> int:
    if covered is not None:
        q_coords = np.vstack([q_coords, covered[covered.any(axis=1)]])
    return int(_span(q_coords).shape[1])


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
