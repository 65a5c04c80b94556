"""Families of t rows, with p-values and intervals adjusted for their number."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, get_args

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Adjustment
from lminfer.distributions import many_families
from lminfer.distributions.multiplicity import BY_P_VALUE, bonferroni
from lminfer.distributions.t_and_f import f_critical, f_tail, t_critical
from lminfer.fitting.directions import RANK_TOLERANCE, unit_rows
from lminfer.inference.wald import MarginTest, TRows, interval, t_p_values, t_statistics, towards
from lminfer.numerics.matrices import row_norms
from lminfer.options import check_choice
from lminfer.text.catalogue import contrasts as words
from lminfer.text.catalogue import testing


class Family(NamedTuple):
    """Consecutive rows that are adjusted together."""

    size: int
    means: int | None = None  # if they are the differences among so many means, as Tukey's method needs
    covered: Floats | None = None  # the Q coordinates of what Scheffé's method is to cover as well


def check_adjust(adjust: object) -> Adjustment:
    chosen: Adjustment = check_choice(adjust, "adjust", get_args(Adjustment))
    return chosen


def against_margin(rows: TRows, margin: float) -> TRows:
    """Non-inferiority, by one test, or equivalence, by the less sure of two one-sided tests."""
    std_error, df, tests = rows.columns["std_error"], rows.columns["df"], []
    for side, edge in ("greater", -margin), ("less", margin):
        if rows.alternative in (side, "two-sided"):
            t = t_statistics(rows.difference - edge, std_error)
            tests.append(MarginTest(side, edge, t, t_p_values(t, df, side)))
    statistic = tests[0].statistic if len(tests) == 1 else np.maximum(-tests[0].statistic, tests[1].statistic)
    columns = rows.columns | {
        "statistic": statistic,
        "p_value": np.maximum(tests[0].p_value, tests[-1].p_value),
    }
    note = words.margin(margin, rows.alternative, rows.level)
    return rows._replace(columns=columns, notes=[note], margin_tests=tests)


def adjusted_rows(
    rows: TRows, q_coords: Floats, root: Floats, adjust: str, families: Sequence[Family]
) -> TRows:
    """With each family's p-values and intervals adjusted. A row with no test is NaN, and does not count."""
    columns, notes, two_sided = rows.columns, list(rows.notes), rows.alternative == "two-sided"
    tested = np.flatnonzero(~np.isnan(columns["p_value"]))
    parts = np.split(tested, np.searchsorted(tested, np.cumsum([family.size for family in families[:-1]])))
    sizes, fewest = list(map(len, parts)), 2 if families[0].covered is None else 1
    if adjust == "none" or max(sizes) < fewest:
        return rows._replace(sizes=sizes)
    families = [family for family, size in zip(families, sizes, strict=True) if size >= fewest]
    parts = [part for part in parts if len(part) >= fewest]

    alpha, equivalence, statistic = 1 - rows.level, len(rows.margin_tests) == 2, columns["statistic"]
    # Equivalence is shown from whichever side is in doubt, so its family is judged as two-sided.
    extreme = np.maximum(-statistic, 0) if equivalence else towards(statistic, rows.alternative)
    t, dfs = [extreme[part] for part in parts], [columns["df"][part] for part in parts]
    if adjust == "tukey":
        means = [
            f.means or _count_paired_means(q_coords[part]) for f, part in zip(families, parts, strict=True)
        ]
        if not all(means) or not two_sided:
            adjust = "exact"
            notes.append(testing.tukey_needs_pairs())
    notes.append(testing.adjusted(adjust, max(sizes)))
    if adjust == "tukey":
        found = many_families.of_pairs(means, t, dfs, alpha)
    elif adjust == "exact":
        roots = [root if len(part) == len(root) else root[part] for part in parts]
        found = many_families.of_roots(roots, t, dfs, alpha, two_sided=two_sided)
    elif adjust == "scheffe":
        ranks = [_dimensions(q_coords[part], f.covered) for f, part in zip(families, parts, strict=True)]
        found = list(map(partial(_scheffe, alpha), ranks, t, dfs))
        if families[0].covered is not None:
            notes.append(words.scheffe_covers_all(max(ranks)))
    else:
        found = [
            (BY_P_VALUE[adjust](columns["p_value"][part]), t_critical(alpha / len(df) / (1 + two_sided), df))
            for part, df in zip(parts, dfs, strict=True)
        ]

    p_value = columns["p_value"].copy()
    multiplier = np.broadcast_to(rows.multiplier, len(p_value)).copy()
    for part, (tail, critical) in zip(parts, found, strict=True):
        bound = bonferroni(p_value[part]) if equivalence else 1.0
        p_value[part], multiplier[part] = np.minimum(tail, bound), critical
    if equivalence and adjust not in BY_P_VALUE:
        notes.append(words.equivalence_family())
    limits = interval(columns["estimate"], columns["std_error"] * multiplier, rows.alternative)
    columns = columns | {"p_value": p_value, **limits}
    return rows._replace(columns=columns, multiplier=multiplier, adjust=adjust, sizes=sizes, notes=notes)


def _scheffe(alpha: float, rank: int, t: Floats, df: Floats) -> tuple[Floats, Floats]:
    """The p-values and the multipliers."""
    return f_tail(np.maximum(t, 0) ** 2 / rank, rank, df), np.sqrt(rank * f_critical(alpha, rank, df))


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
