"""The joint test of several hypotheses."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Reference
from lminfer.data.opening import Data
from lminfer.errors import Error, counted, listed
from lminfer.fitting.covariance import Method
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import read_hypotheses
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.explanations.common import method_steps
from lminfer.inference.explanations.f_tests import FRow, f_steps
from lminfer.inference.given_rows import given_rows
from lminfer.inference.hypotheses.restrictions import (
    Orthonormalised,
    basis_of,
    independent_rows,
    not_estimable,
    notes_on,
    simple_effects,
)
from lminfer.inference.references import BlockColumns, chosen_reference
from lminfer.inference.wald import FTest, by_term, overall_null, table_columns
from lminfer.options import check_probability
from lminfer.stacks import shared, vectorised
from lminfer.table import Step, Table
from lminfer.table.maths import formula
from lminfer.text.catalogue import testing


class Restrictions(NamedTuple):
    """The independent rows of some hypotheses. There is no `basis` if they cannot be tested."""

    claim: str
    matrix: Floats
    nulls: Floats
    basis: Orthonormalised | None
    notes: tuple[str, ...]


def restrictions_of(
    fit: Estimates, hypotheses: Sequence[object], matrix: Any, null: Any
) -> Restrictions | None:
    """What a joint test's arguments ask; None for the overall test."""
    if not hypotheses and matrix is None:
        if null is not None:
            raise Error(testing.null_alone())
        if fit.rank == fit.solution.centred:
            note = testing.no_overall_test()
            return Restrictions(overall_null(fit), np.zeros((0, len(fit.names))), np.zeros(0), None, (note,))
        return None
    asked = read_hypotheses(vocabulary_of(fit.design), hypotheses, matrix=matrix, null=null, whole_terms=True)
    rows = independent_rows(asked)
    linear = fit.solution.linear(asked.matrix[rows])
    basis, notes = basis_of(linear), [*asked.notes, *simple_effects(fit, asked.matrix, together=True)]
    if len(rows) < len(asked.labels):
        notes.append(testing.redundant(len(asked.labels), len(rows)))
    if unknown := not_estimable(fit, [asked.labels[row] for row in rows], linear):
        notes += [*unknown, testing.no_test_of_term()]
    elif basis is None:
        notes.append(testing.not_estimable_together())
    claim = listed(map(asked.statement, range(len(asked.labels))), most=6)
    return Restrictions(claim, asked.matrix[rows], asked.nulls[rows], basis, tuple(notes))


@vectorised("matrix", "null", "alpha", "sigma")
def test(
    fit: Estimates,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    null: Any = None,
    alpha: float = 0.05,
    reference: Reference = "exact",
    sigma: float | None = None,
    runs: int | None = None,
    seed: int | None = None,
    blocks: BlockColumns = None,
    data: Data = None,
) -> Table:
    """The F test that all the hypotheses hold: F = (Lb − c)ᵀ(LVLᵀ)⁻¹(Lb − c) / q, for q independent ones.

    A bare term stands for all its coefficients, and no hypothesis gives the overall test. With
    `reference="asymptotic"` or a known `sigma`, `statistic` and `critical` are on the scale of χ² = q·F, and
    `df_den` is infinite. "bootstrap" and "permutation" are as in `coefficients`.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp + origin", "examples/cars.csv")
    >>> model.test("origin", "hp = -0.03")["df_num"].tolist()
    [3]
    """
    alpha, fit = check_probability(alpha, "alpha"), given_rows(fit, data)
    asked = restrictions_of(fit, hypotheses, matrix, null)
    distribution = chosen_reference(fit, reference, sigma, runs, seed, blocks)
    notes = tuple(distribution.notes)
    if asked is None:
        claim, result = overall_null(fit), distribution.overall_test()
    else:
        claim, notes = asked.claim, (*notes, *asked.notes)
        result = FTest(math.nan, len(asked.nulls), math.nan)
        if asked.basis is not None:
            result = distribution.f_test(asked.basis.directions, asked.basis.distances(asked.nulls))
    p_value = result.p_value
    if shared(np.isnan(result.statistic) & np.isnan(p_value)) and (asked is None or asked.basis is not None):
        notes = (*notes, undefined_covariance(fit, result.df_num))
    large = shared(result.df_den == math.inf)
    scale = result.df_num if large else 1
    row = FRow(
        result.statistic * scale, result.df_num, result.df_den * 1.0, p_value, result.critical(alpha) * scale
    )
    if large:
        notes = (*notes, testing.chi_square_scale(scale))
    error_sd = float(sigma) if sigma else fit.sigma if not fit.covariance.own_df else None
    table = Table(
        table_columns(fit, {name: by_term([value]) for name, value in row._asdict().items()}),
        title=f"{'χ²' if large else 'F'} test that {claim}, at α = {alpha:g}",
        notes=(*notes_on(fit, asked.matrix if asked else None), *notes),
        steps=partial(_steps, claim, row, alpha, error_sd, fit.covariance.method(fit)),
    )
    return distribution.described(table, alpha)


def undefined_covariance(fit: Estimates, count: int, result: str = "test") -> str:
    """Why estimable quantities have no joint test."""
    if not shared(fit.sigma > 0):
        return testing.no_error(result)
    return testing.singular_covariance(result, fit.covariance.name, count)


def _steps(claim: str, row: FRow, alpha: float, sigma: float | None, method: Method) -> list[Step]:
    shown, count, large = row.statistic, int(row.df_num), row.df_den == math.inf
    symbol, latex, over = ("χ²", r"\chi^2", "") if large else ("F", "F", " / q")
    if sigma is None:
        factor = "k · " if method.joint_factor and not large else ""
        wald = f"{symbol} = {factor}(Lb − c)ᵀ(LVLᵀ)⁻¹(Lb − c){over} = @"
        typeset = rf"{latex} = {factor[:1]}\,(Lb - c)^T (LVL^T)^{{-1}} (Lb - c){over} = @"
        terms = (
            f"Lb = c is the null, with q = {count} independent rows, and V is the {method.name} covariance."
        )
        if factor:
            terms += f" k is {method.joint_factor}."
        working = [
            Step("Terms", terms),
            *method_steps(method),
            formula("Statistic", wald, typeset, shown),
        ]
    else:
        rise = shown * (1 if large else count) * sigma * sigma
        terms = f"The null makes q = {counted(count, 'independent restriction')}, which raise the SSE by SSH."
        text = "χ² = SSH / σ² = @ / @² = @" if large else f"F = (SSH / q) / s² = (@ / {count}) / @² = @"
        typeset = (
            r"\chi^2 = \frac{SSH}{\sigma^2} = \frac{@}{@^2} = @"
            if large
            else r"F = \frac{SSH / q}{s^2} = \frac{@ / " + str(count) + "}{@^2} = @"
        )
        working = [Step("Terms", terms), formula("Statistic", text, typeset, rise, sigma, shown)]
    alternative = "The null is false" if count == 1 else "At least one part of the null is false"
    return f_steps(f"Joint {symbol} test", (claim, alternative), row, alpha, working)
