"""Analysis of variance: sums of squares, effect sizes, lack of fit and nested models."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import call, fixed, message, option, subject

cannot_lack_fit = fixed(
    "The model has a coefficient for each group, so it fits their means and cannot lack fit."
)
no_pure_error = fixed("Replicates agree exactly, so there is no pure error to test against.")
squares_overflow = fixed(
    "Sums of squares in these units may be beyond floating point, and show as inf or 0. The tests are right "
    "all the same."
)
factor_for_intercept = fixed(
    "A factor stands in for the intercept, so the terms are tested as in the model with one."
)
tested_in_turn = fixed("Each row is tested against the one above it, with the errors of the largest model.")


@message
def no_replicates(predictors: Sequence[str]) -> str:
    return (
        "A lack-of-fit test needs replicates, but no two rows have the same "
        f"{listed(predictors) or 'predictors'}. Instead, compare the model with one that has more terms, "
        "such as a square."
    )


@message
def replicate_groups(count: int, predictors: Sequence[str]) -> str:
    return f"The rows form {counted(count, 'group')} with the same {listed(predictors) or 'predictors'}."


@message
def test_is_classical(covariance: str) -> str:
    return (
        f"This test assumes independent errors of equal variance; it does not use the {covariance} "
        "covariance."
    )


@message
def wald_tests(covariance: str) -> str:
    return (
        f"Each F is a Wald test with the {covariance} covariance, not a ratio of mean squares. The sums of "
        "squares are those of least squares: as evidence, they assume independent errors of equal variance."
    )


@message
def unsupported_test(covariance: str) -> str:
    return (
        f"A test is blank where the {covariance} covariance cannot support it: it has too many restrictions "
        "for the clusters or periods, or rests on one row or cluster alone."
    )


@message
def bad_expected(given: str) -> str:
    return f"expected must be True or False, not {given}."


@message
def bad_type(given: str) -> str:
    return f'{subject("type")} must be 1, 2 or 3 (or "I", "II" or "III"), not {given}.'


@message
def expected_mean_squares(*, by_term: bool, classical: bool) -> str:
    symbols = "Q is the sum of squares that the true means would give, with no error. " if by_term else ""
    assumed = "" if classical else " These assume independent errors of equal variance."
    return (
        f"{symbols}excess = MS − MSE estimates without bias what an expected mean square has beyond σ², so "
        f"it can be negative. Putting the estimates in for β would count σ² twice.{assumed}"
    )


@message
def tested_at_means(covariates: Sequence[str]) -> str:
    return (
        f"A term that interacts with a covariate is tested at the mean of {listed(covariates)}, so that the "
        "origin does not matter. R tests it at zero."
    )


@message
def untestable(terms: Sequence[str]) -> str:
    return (
        f"The type 3 hypothesis for {listed(terms)} is untestable: it averages over empty "
        "cells, or over slopes that are not estimable. Type 2 needs neither."
    )


@message
def aliased_terms(terms: Sequence[str], *, sequential: bool) -> str:
    others = "earlier" if sequential else "other"
    return f"Nothing is left to test for {listed(terms)}, being aliased with the {others} terms."


@message
def not_a_model(given: str) -> str:
    return f"compare takes fitted models, as in lm.compare(small, large), not {given}."


@message
def one_model() -> str:
    return f"compare needs at least two models. To test the terms of one, use {call('anova', type=2)}."


@message
def different_responses(first: str, second: str) -> str:
    return (
        f"{quoted(first)} and {quoted(second)} have different responses, so their sums of squares cannot be "
        "compared."
    )


@message
def different_counts(first: str, second: str, n_first: int, n_second: int, role: str | None) -> str:
    advice = "Fit every model to the same table, with any rows that have missing values dropped first."
    if role:
        advice = f"Give every model the same {role}."
    return (
        f"{quoted(first)} and {quoted(second)} were fitted to different rows: {n_first:,} and {n_second:,} "
        f"of them. {advice}"
    )


@message
def different_weights(first: str, second: str) -> str:
    return (
        f"{quoted(first)} and {quoted(second)} have different weights, or different rows. Give every model "
        "the same ones."
    )


@message
def different_values(difference: str, formula: str, other: str) -> str:
    return (
        f"The models were fitted to different rows: {difference} differ between {quoted(formula)} and "
        f"{other}. Fit every model to the same table, with any incomplete rows dropped first."
    )


@message
def not_nested(smaller: str, directions: int, larger: str) -> str:
    return (
        f"The models are not nested: {quoted(smaller)} has {counted(directions, 'direction')} that "
        f"{quoted(larger)} cannot fit. Compare each with a model that holds both, or use the AIC in "
        f"{call('stats')}."
    )


@message
def rank_by_rounding(first: str, second: str) -> str:
    return (
        f"{quoted(first)} and {quoted(second)} have columns so nearly collinear that rounding decides their "
        "ranks. Leave out the aliased terms, and compare again."
    )


@message
def different_residuals(first: str, second: str) -> str:
    return (
        f"The models were fitted to different rows: {quoted(first)} has other residuals on the rows of "
        f"{quoted(second)}. Fit every model to the same table."
    )


@message
def same_model(first: str, second: str) -> str:
    return f"{quoted(first)} and {quoted(second)} are the same model; nothing is tested."


@message
def covariances_differ(used: str) -> str:
    return f"The models' covariances differ; the tests use the largest one's ({used})."


@message
def other_rows_complete(origin: str) -> str:
    return (
        f"The models were not all fitted to the rows now in {origin}: other rows are complete in their "
        "columns. Drop the incomplete rows, and fit every model again."
    )


@message
def nesting_needs_rows(lacking: Sequence[str]) -> str:
    cause = f"the rows at hand lack {listed(map(quoted, lacking))}" if lacking else "none has rows to read"
    return (
        "The largest model does not name every column of the others, so only the rows can show whether "
        f"they are nested, and {cause}. Pass a table with all the models' columns as {option('data')}."
    )


@message
def step_between_groups(terms: Sequence[str], small: str, large: str) -> str:
    return (
        f"The step that adds {listed(terms)} has no test: it compares groups that have effects of their own "
        "in the largest model, whose error is the scatter within them. To test it, give the groups a random "
        f"term, as (1 | subject), in {quoted(small)} and {quoted(large)}."
    )


_EFFECT_SIZES = "partial_eta_sq is SS / (SS + SSE), and omega_sq is (SS − df × MSE) / (total SS + MSE)."


def _limits(level: float) -> str:
    return (
        f"lower and upper are {100 * level:.10g}% limits for the true partial η², λ / (λ + both df + 1), "
        "where λ is F's noncentrality."
    )


@message
def with_limits(level: float) -> str:
    return f"{_EFFECT_SIZES} {_limits(level)}"


@message
def without_limits(covariance: str) -> str:
    return (
        f"{_EFFECT_SIZES} They have no limits with {covariance} errors: those need one variance for all rows."
    )


@message
def of_mixed_model(level: float) -> str:
    return (
        "partial_eta_sq is F × df / (F × df + df_den), a share of the term's own stratum. "
        f"{_limits(level)} They are approximate. omega_sq is blank, as the strata add up to no total."
    )
