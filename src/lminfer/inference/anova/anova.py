"""Analysis of variance."""

import math
from functools import partial
from typing import Any

import numpy as np

from lminfer.choices import AnovaType, ExactOrResampling
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.submodels import hides_constant, with_intercept
from lminfer.formula.syntax import display
from lminfer.inference.anova.effect_sizes import with_effect_sizes
from lminfer.inference.anova.extra_squares import Extra, sequential
from lminfer.inference.anova.squares import (
    f_columns,
    range_notes,
    regression_squares,
    square_columns,
    wald_notes,
)
from lminfer.inference.anova.steps import regression_steps, term_steps
from lminfer.inference.anova.term_tests import TermTests
from lminfer.inference.explanations.one_predictor import one_predictor, with_squares
from lminfer.inference.given_rows import given_rows
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.references import NOT_ASYMPTOTIC, BlockColumns, chosen_reference
from lminfer.inference.wald import FTest, table_columns
from lminfer.options import check_probability
from lminfer.stacks import vectorised
from lminfer.table import Table, format_number
from lminfer.text.catalogue import anova as words
from lminfer.text.catalogue import fitting
from lminfer.text.message import affecting

_TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}
_TITLES = {
    1: "each term after those above it",
    2: "each term after those that do not contain it",
    3: "each term after all the others",
}


@vectorised("type", "alpha")
def anova(
    fit: Estimates,
    *,
    type: AnovaType | None = None,
    expected: bool = False,
    effect_size: bool = False,
    alpha: float = 0.05,
    reference: ExactOrResampling = "exact",
    runs: int | None = None,
    seed: int | None = None,
    blocks: BlockColumns = None,
    data: Data = None,
) -> Table:
    """Regression, Error and Total, with the overall F test; or, with a `type`, a row a term and then Error.

    A term's sum of squares is the drop in SSE when it joins the terms before it (`type=1`), those that do
    not contain it (2), or all the others, averaged over what it interacts with (3). F = MS / MSE.
    `expected=True` adds each expected mean square, and MS − MSE, which estimates its excess over σ².
    `effect_size=True` adds `partial_eta_sq`, its limits at level 1 − `alpha`, and `omega_sq`.
    With random effects the default is type 3, and each term has its own `df_den` in place of an Error row.
    `reference` may be "bootstrap" or "permutation", as in `coefficients`.
    A loaded model needs `data` for those, and with CR2 errors.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight + origin", "examples/cars.csv").anova(type=2)["term"].tolist()
    ['weight', 'origin', 'Error']
    """
    alpha, fit = check_probability(alpha, "alpha"), given_rows(fit, data)
    if not isinstance(expected, int | np.bool_):
        raise Error(words.bad_expected(repr(expected)))
    if expected:
        fit.require("expected")
    if type is None and not fit.effects.one_error:
        type = 3
    distribution = chosen_reference(fit, reference, None, runs, seed, blocks, NOT_ASYMPTOTIC)
    if type is None:
        table = regression_table(fit, distribution.overall_test(), expected=expected, alpha=alpha)
    elif number := _TYPES.get(str(type).upper().removesuffix(".0")):
        table = _term_table(distribution, number, expected, alpha)
    else:
        raise Error(words.bad_type(repr(type)))
    table = distribution.described(table, alpha)
    return (
        with_effect_sizes(fit, table, 1 if type is None else len(table) - 1, alpha) if effect_size else table
    )


def regression_table(fit: Estimates, test: FTest, *, expected: bool = False, alpha: float = 0.05) -> Table:
    """`test` is the model's overall test."""
    columns = regression_squares(fit)
    columns |= f_columns(fit, [test, None, None], alpha)
    notes = wald_notes(fit, [test])
    if expected:
        columns |= _expectations(columns, [_regression_excess(fit, test.df_num)])
        notes.append(words.expected_mean_squares(by_term=False, classical=not fit.covariance.own_df))
    steps = partial(regression_steps, columns, alpha, fit.covariance.method(fit), fit.solution.centred)
    notes += [*range_notes(fit), *affecting(fit.notes, [fitting.OVERALL])]
    return Table(
        table_columns(fit, columns),
        title="Analysis of variance",
        notes=notes,
        steps=partial(with_squares, one_predictor(fit), steps),
    )


def _regression_excess(fit: Estimates, df: int) -> str:
    solution = fit.solution
    if df == 1 and len(fit.names) == 1 + fit.schema.intercept and solution.centred == fit.schema.intercept:
        name, unscaled_error = fit.names[-1], float(solution.unscaled_errors[-1])
        deviation = f"({name} − mean)" if solution.centred else f"({name})"
        weight = "w·" if fit.schema.request.weights else ""
        return f"β²·Σ{weight}{deviation}² = σ² + {format_number(1 / unscaled_error / unscaled_error)}·β²"
    return f"‖{'centred ' if solution.centred else ''}Xβ‖²/{df}"


def _expectations(columns: dict[str, Any], excesses: list[str]) -> dict[str, Any]:
    """The rows with an excess come first, then Error."""
    count, squares = len(excesses), columns["mean_sq"]
    texts = [f"σ² + {text}" if df > 0 else "" for text, df in zip(excesses, columns["df"], strict=False)]
    excess = np.full(len(squares), np.nan)
    with np.errstate(invalid="ignore"):
        excess[:count] = squares[:count] - squares[count]
    return {"expected": [*texts, "σ²", ""][: len(squares)], "excess": excess}


def _extras(
    distribution: NullDistribution, number: int, terms: list[int]
) -> tuple[list[Extra | None], list[str]]:
    """Each term's sum of squares, and what must be said of them."""
    fit = distribution.fit
    if number == 1:
        design, solution = with_intercept(fit)
        return [*sequential(distribution, solution, design.spans[design.schema.intercept :])], []
    tests, schema = TermTests(distribution), fit.schema
    extras = [tests.type_2(at) if number == 2 else tests.type_3(at) for at in terms]
    notes: list[str] = []
    if names := [display(schema.variables[v].node) for v in sorted(tests.at_means)]:
        notes.append(words.tested_at_means(names))
    if untestable := [schema.terms[at].label for at, extra in zip(terms, extras, strict=True) if not extra]:
        notes.append(words.untestable(untestable))
    return extras, notes


def _term_table(distribution: NullDistribution, number: int, expected: bool, alpha: float) -> Table:
    fit = distribution.fit
    terms = [at for at, term in enumerate(fit.schema.terms) if term.parts]
    labels = [fit.schema.terms[at].label for at in terms]
    extras, notes = _extras(distribution, number, terms)
    tests = [extra.test if extra else None for extra in extras]
    df = [test.df_num if test else math.nan for test in tests]
    norms = [extra.norm if extra and extra.test.df_num else math.nan for extra in extras]
    columns = square_columns([*labels, "Error"], [*df, fit.df_resid], [*norms, fit.solution.residual_norm])
    columns |= f_columns(fit, [*tests, None], alpha)
    if not fit.effects.one_error:
        columns = {name: column[:-1] for name, column in columns.items()}

    if aliased := [label for label, count in zip(labels, df, strict=True) if count == 0]:
        notes.append(words.aliased_terms(aliased, sequential=number == 1))
    if hides_constant(fit.schema):
        notes.append(words.factor_for_intercept())
    notes += wald_notes(fit, tests) if fit.effects.one_error else []
    if expected:
        columns |= _expectations(
            columns, [f"Q({label})/{count:g}" for label, count in zip(labels, df, strict=True)]
        )
        notes.append(words.expected_mean_squares(by_term=True, classical=not fit.covariance.own_df))
    title = f"Analysis of variance, type {number}: {_TITLES[number]}"
    steps = partial(term_steps, columns, alpha, fit.covariance.method(fit), number, labels)
    notes += [*range_notes(fit), *affecting(fit.notes, fit.design.names)]
    return Table(table_columns(fit, columns), title=title, notes=notes, steps=steps)
