"""The chance that a joint test rejects."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lminfer.data.opening import Data
from lminfer.distributions.t_and_f import f_critical, f_power
from lminfer.errors import Error, listed
from lminfer.fitting.directions import complement
from lminfer.fitting.estimates import Estimates
from lminfer.formula.hypotheses import named_values
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.explanations.common import UNDEFINED, f_quantile
from lminfer.inference.given_rows import given_rows
from lminfer.inference.hypotheses.joint import restrictions_of, undefined_covariance
from lminfer.inference.hypotheses.restrictions import basis_of, notes_on, without_aliased
from lminfer.inference.references import known_sigma
from lminfer.inference.wald import f_test, overall_null
from lminfer.numerics.doubles import Doubles, widen
from lminfer.numerics.matrices import product
from lminfer.numerics.solution import VALUE
from lminfer.options import check_probability
from lminfer.table import Step, Table, format_number
from lminfer.table.maths import formula
from lminfer.text.catalogue import testing


class Study(NamedTuple):
    """A test on n rows, and how far the truth is from its null."""

    claim: str
    supposed: str
    n: int
    noncentrality: float
    df_num: int
    df_den: float
    tested: frozenset[int]  # the coefficients that it involves
    notes: tuple[str, ...]

    def power(self, alpha: float) -> float:
        return float(f_power(self.noncentrality, self.df_num, self.df_den, alpha))

    def table(self, columns: Mapping[str, float], title: str, alpha: float) -> Table:
        return Table(
            {name: np.array([value]) for name, value in columns.items()},
            title=f"{title} the F test that {self.claim}, at α = {alpha:g}",
            notes=self.notes,
            steps=partial(
                _steps, self, alpha, columns["power"], float(f_critical(alpha, self.df_num, self.df_den))
            ),
        )


def true_values(fit: Estimates, truth: object) -> dict[int, float]:
    """What `truth=` supposes, by the coefficients' positions."""
    values = named_values(vocabulary_of(fit.design), {} if truth is None else truth, "truth")
    for at, value in values.items():
        if value and not fit.solution.kept[at]:
            raise Error(testing.truth_for_aliased(fit.names[at]))
    return values


def study_of(
    fit: Estimates, hypotheses: Sequence[object], matrix: Any, null: Any, truth: object, sigma: float | None
) -> Study:
    asked, given = restrictions_of(fit, hypotheses, matrix, null), true_values(fit, truth)
    solution, model_covariance = fit.solution, fit.covariance
    covariance = model_covariance if sigma is None else known_sigma(fit, sigma)
    beta: Doubles = solution.coefficient_forms[:, :, VALUE].copy()
    beta[:, list(given)] = widen(np.array(list(given.values())))
    if asked is None:
        involved = [at for at in np.flatnonzero(solution.kept).tolist() if at or not fit.schema.intercept]
        claim, notes, count = overall_null(fit), list(notes_on(fit, None)), fit.rank - solution.centred
        basis = basis_of(without_aliased(fit, involved))
    else:
        involved = np.flatnonzero(asked.matrix.any(axis=0) & solution.kept).tolist()
        claim, count, basis = asked.claim, len(asked.nulls), asked.basis
        notes = [*notes_on(fit, asked.matrix), *asked.notes]
    noncentrality = df_den = math.nan
    if basis is not None:
        directions = basis.directions
        if asked is not None:
            distances = basis.distances(asked.nulls, product(beta[:, None], widen(asked.matrix.T))[:, 0])
        else:
            distances = basis.distances(0.0, beta[:, involved])
            if len(directions) > count:  # the constant is among the columns' combinations
                effects, directions = distances @ directions, complement(solution.constant_effects)
                distances = directions @ effects
        noncentrality = f_test(fit, directions, distances, covariance).statistic * count
        df_den = float(model_covariance.joint(fit, directions)[1])
        if math.isnan(noncentrality):
            notes.append(undefined_covariance(fit, count))
    names = fit.design.names
    if estimated := [names[at] for at in involved if at not in given]:
        notes.append(testing.truth_from_estimates(estimated))
    if model_covariance.own_df:
        notes.append(testing.power_is_approximate(model_covariance.name))
    values = listed(f"{names[at]} = {format_number(beta[0, at])}" for at in involved)
    errors_from = (
        f"σ = {format_number(float(sigma or fit.sigma))}"
        if not model_covariance.own_df
        else f"the {model_covariance.name} covariance"
    )
    return Study(
        claim,
        f"{values or 'the fit'}, with {errors_from}",
        fit.n,
        noncentrality,
        count,
        df_den,
        frozenset(involved),
        tuple(notes),
    )


def power(
    fit: Estimates,
    *hypotheses: str | Sequence[str],
    matrix: Any = None,
    null: Any = None,
    truth: Mapping[str, float] | None = None,
    sigma: float | None = None,
    alpha: float = 0.05,
    data: Data = None,
) -> Table:
    """The chance that `test` rejects on this design: a noncentral F with λ = (Lβ − c)ᵀ(LVLᵀ)⁻¹(Lβ − c).

    `truth` maps coefficients to their true values, and `sigma` is the true σ, which the test still has to
    estimate. What is not given is taken from the fit.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> model.power("hp = 0", truth={"hp": 0})["power"].tolist()
    [0.05]
    """
    return power_table(study_of(given_rows(fit, data), hypotheses, matrix, null, truth, sigma), alpha)


def power_table(study: Study, alpha: float) -> Table:
    alpha = check_probability(alpha, "alpha")
    row = {"noncentrality": study.noncentrality, "df_num": study.df_num, "df_den": study.df_den}
    return study.table({**row, "power": study.power(alpha)}, "Power of", alpha)


def _steps(study: Study, alpha: float, chance: float, critical: float) -> list[Step]:
    steps = [
        Step(f"Power with {study.n:,} rows", ""),
        Step("Null", study.claim),
        Step("Truth", study.supposed),
    ]
    if math.isnan(chance):
        return [*steps, Step("Power", UNDEFINED)]
    degrees, size = (study.df_num, study.df_den), study.noncentrality
    return [
        *steps,
        formula(
            "Noncentrality",
            "λ = (Lβ − c)ᵀ(LVLᵀ)⁻¹(Lβ − c) = @, or @ a row",
            r"\lambda = (L\beta - c)^T (LVL^T)^{-1} (L\beta - c) = @, \text{ or } @ \text{ a row}",
            *(size, size / study.n),
        ),
        formula("Critical value", "@ = @", "@ = @", f_quantile(1 - alpha, *degrees), critical),
        formula(
            "Power",
            "P(noncentral F(@, @; λ) ≥ @) = @",
            r"P(F'_{@,\,@}(\lambda) \geq @) = @",
            *(*degrees, critical, chance),
        ),
        Step(
            "Meaning",
            f"If this is the truth, {chance:.1%} of such data sets reject the null hypothesis; that is not "
            "the chance that the null hypothesis is false.",
        ),
    ]
