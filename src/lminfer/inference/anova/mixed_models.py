"""Nested models with random effects: fixed terms by F, and random terms by the likelihood ratio."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lminfer.distributions.t_and_f import f_tail
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.inference.anova.extra_squares import Extra
from lminfer.inference.explanations.common import first_rows
from lminfer.inference.explanations.f_tests import FRow, f_steps
from lminfer.inference.wald import f_test
from lminfer.table import Step, Table, format_p
from lminfer.table.maths import formula
from lminfer.text.catalogue import anova as anova_words
from lminfer.text.catalogue import mixed as words
from lminfer.text.message import affecting

_NO_GAIN = 1e-6  # in deviance: the larger model is at the smaller one

# A random term: its grouping's factors, its number of levels, and its effects.
_Term = tuple[frozenset[str], int, frozenset[str]]


class _Comparison(NamedTuple):
    test: str = ""
    df: float = math.nan
    statistic: float = math.nan
    df_den: float = math.nan
    p_value: float = math.nan
    at_boundary: int = 0  # the variances that the null puts at zero
    critical: float = math.nan  # of an F


def _terms(fit: Estimates) -> set[_Term]:
    return {
        (frozenset(part.group.split(":")), fit.effects.level_count(part.group), frozenset(part.effects))
        for part in fit.effects.components()
    }


def _parameters(fit: Estimates) -> int:
    return fit.rank + 1 + sum(len(effects) * (len(effects) + 1) // 2 for _, _, effects in _terms(fit))


def _least_squares(fit: Estimates) -> Estimates:
    """With the fit's own covariance, so that a test of it keeps its hypothesis."""
    return replace(fit, solved=fit.effects.least_squares(fit.solved))


def _fixed_test(large: Estimates, extra: Extra, alpha: float) -> _Comparison:
    test = (
        f_test(large, *large.effects.from_least_squares(*extra.hypothesis))
        if extra.hypothesis
        else extra.test
    )
    return _Comparison(
        "F", test.df_num, test.statistic, test.df_den, test.p_value, critical=test.critical(alpha)
    )


def _chi_square_tail(statistic: float, df: int) -> float:
    return float(f_tail(statistic / df, df, math.inf)) if df else 0.0


def _random_test(small: Estimates, large: Estimates) -> _Comparison:
    """Stram and Lee's even mixture of χ² on df − 1 and df, which is conservative for several variances."""
    few, many = _terms(small), _terms(large)
    if not all(any(term[:2] == other[:2] and term[2] <= other[2] for other in many) for term in few):
        raise Error(words.random_not_nested(small.formula, large.formula))
    # Each against its own least squares, since REML's constant depends on how the fixed terms are coded.
    statistic = 2 * (large.effects.likelihood_gain() - small.effects.likelihood_gain())
    df = _parameters(large) - _parameters(small)
    added = sum(len(term[2]) for term in many) - sum(len(term[2]) for term in few)
    if statistic < _NO_GAIN:
        return _Comparison("likelihood ratio", df, 0.0, math.nan, 1.0, added)
    p_value = _chi_square_tail(statistic, df)
    if added:
        p_value = (p_value + _chi_square_tail(statistic, df - 1)) / 2
    return _Comparison("likelihood ratio", df, statistic, math.nan, p_value, added)


def compare_mixed(
    fits: Sequence[Estimates], alpha: float, extras_of: Callable[[list[Estimates]], list[Extra]]
) -> Table:
    """`extras_of` compares least-squares fits, and refuses those that differ in rows or are not nested."""
    fits, rows = sorted(fits, key=_parameters), [_Comparison()]
    for small, large in pairwise(fits):
        same_random = _terms(small) == _terms(large)
        if small.effects.absorbed or large.effects.absorbed or not (same_random or small.rank == large.rank):
            raise Error(words.both_differ(small.formula, large.formula))
        (extra,) = extras_of([_least_squares(small), _least_squares(large)])
        rows.append(_fixed_test(large, extra, alpha) if same_random else _random_test(small, large))
    columns: dict[str, Any] = {
        "model": [fit.formula for fit in fits],
        "parameters": np.array([_parameters(fit) for fit in fits]),
        "test": [row.test for row in rows],
        **{
            name: np.array([getattr(row, name) for row in rows], float)
            for name in ("df", "statistic", "df_den", "p_value")
        },
    }
    pairs = list(zip(pairwise(columns["model"]), rows[1:], strict=True))
    notes: list[str] = [anova_words.same_model(*pair) for pair, row in pairs if not row.df]
    if most := max(row.at_boundary for row in rows):
        notes.append(words.boundary_test(conservative=most > 1))
    steps = partial(_steps, columns["model"], rows, alpha)
    notes += affecting(fits[-1].notes, ())
    return Table(columns, title="Comparison of nested models", notes=notes, steps=steps)


def _steps(models: list[str], rows: list[_Comparison], alpha: float) -> list[Step]:
    def steps_of(at: int) -> list[Step]:
        test, df, statistic, df_den, p_value, at_boundary, critical = rows[at + 1]
        title = f"{models[at + 1]} against {models[at]}"
        if test == "F":
            null = "The fixed terms that the larger model adds have no effect on the mean response."
            working = [formula("Statistic", "F = @, with the larger model's variances", "F = @", statistic)]
            return f_steps(
                title, (null, "Some have."), FRow(statistic, df, df_den, p_value, critical), alpha, working
            )
        reference = f"an even mixture of χ² on {df - 1:g} and {df:g}" if at_boundary else f"χ² on {df:g}"
        decision = "Reject" if p_value <= alpha else "Do not reject"
        return [
            Step(title, ""),
            Step("Null", "The variances and covariances that the larger model adds are zero."),
            formula(
                "Statistic", "twice the gain in REML's log-likelihood = @", r"2\,\Delta\ell = @", statistic
            ),
            Step("P-value", f"{format_p(p_value)}, from {reference} degrees of freedom."),
            Step("Decision", f"{decision} the null hypothesis at α = {alpha:g}."),
            Step("Meaning", "A term that the design calls for belongs in the model whatever this test says."),
        ]

    return first_rows(len(rows) - 1, steps_of)
