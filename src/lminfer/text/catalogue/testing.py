"""Hypotheses about coefficients: tests, regions, power and families of tests."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import call, either, fixed, message, option, subject

no_overall_test = fixed("The model has nothing beyond a constant, so it has no overall test.")
not_estimable_together = fixed(
    "The hypotheses are not estimable together: the data cannot tell them apart. If the model has high "
    "powers of a predictor that is far from 0, centre it."
)
tukey_needs_pairs = fixed("Tukey's method is for two-sided tests of all pairs, so the exact one is used.")
empty_list = fixed("The list of hypotheses or terms is empty.")
empty_hypothesis = fixed('A hypothesis is empty. Write an equation, such as "x = 0".')
zero_matrix = fixed("matrix is all zeros, so it says nothing of the coefficients.")
text_and_matrix = fixed("Give the hypotheses as text or as matrix=, not both.")
reference_counts_as_zero = fixed(
    "A reference level's coefficient counts as 0: the other levels' coefficients are differences from it."
)


@message
def contradictory(statements: Sequence[str]) -> str:
    return (
        f"The hypotheses are contradictory: no coefficients satisfy {listed(map(quoted, statements))}. Drop "
        "or mend one."
    )


@message
def not_estimable(quantities: Sequence[str], aliased: Sequence[str]) -> str:
    verb = "is" if len(quantities) == 1 else "are"
    return (
        f"{listed(map(quoted, quantities))} {verb} not estimable: with {listed(map(quoted, aliased))} "
        "aliased, the data fit every value equally well."
    )


@message
def point_size(names: Sequence[str], given: int) -> str:
    return (
        f"A point needs a value for each of {listed(map(quoted, names))}, but this one has "
        f"{counted(given, 'value')}."
    )


@message
def unbounded_region(cause: str = "The data cannot tell these coefficients apart.") -> str:
    return f"There is no bounded region. {cause}"


@message
def hypotheses_and_new() -> str:
    return (
        f"Give hypotheses about coefficients, or {either('new=', '--at or --new')} for the mean response, "
        "not both."
    )


@message
def retention_needs_null() -> str:
    return (
        f"A retention interval lies around a null. With {either('new=', '--at or --new')}, give the mean "
        f"response as {option('null')}."
    )


@message
def truth_for_aliased(name: str) -> str:
    return f"{quoted(name)} is aliased, so it counts as 0. Give the truth for the other coefficients."


@message
def truth_from_estimates(names: Sequence[str]) -> str:
    return (
        f"The truth is taken to be the estimate for {listed(map(quoted, names))}. Power at the estimates "
        "only restates the p-value; to plan a study, give the smallest effect that matters as "
        f"{option('truth')}."
    )


@message
def power_is_approximate(covariance: str) -> str:
    return f"This is approximate: it takes the {covariance} covariance for the true one."


@message
def power_below_alpha(alpha: float) -> str:
    return (
        f"{subject('power')} must be above {subject('alpha')}, {alpha:g}, which the test reaches even if "
        "the null is true."
    )


@message
def power_out_of_reach(truth: str) -> str:
    return (
        f"No number of rows gives that power: the truth ({truth}) is at or too near the null. Give the "
        f"smallest effect that matters as {option('truth')}."
    )


@message
def null_alone() -> str:
    return f"{option('null')} needs hypotheses{either(' or matrix=', '')} to go with it."


@message
def redundant(given: int, independent: int) -> str:
    return f"The {given:,} hypotheses amount to {independent:,}; redundant ones count once."


@message
def no_test_of_term() -> str:
    return f"So there is no test. For the part of a term that can be tested, use {call('anova', type=2)}."


@message
def simple_effect(term: str, interactions: Sequence[str]) -> str:
    return (
        f"{quoted(term)} is also in {listed(map(quoted, interactions))}, so this tests it only where the "
        "other variables there are 0 or at their reference levels. For its main effect, use "
        f"{call('anova', type=2)}."
    )


@message
def chi_square_scale(df: int) -> str:
    return f"The statistic is the Wald χ², on {counted(df, 'degree')} of freedom."


@message
def no_error(result: str) -> str:
    return f"There is no {result}, because the fit leaves no error to compare with."


@message
def singular_covariance(result: str, covariance: str, restrictions: int) -> str:
    return (
        f"There is no {result}: the {covariance} covariance of the {counted(restrictions, 'restriction')} is "
        "undefined or of lower rank, as when there are too few clusters or they rest on one row or cluster."
    )


ADJUSTMENTS = {
    "exact": "the multivariate t distribution",
    "tukey": "Tukey's method",
    "scheffe": "Scheffé's method",
    "bonferroni": "Bonferroni's method",
    "holm": "Holm's method",
    "fdr": "Benjamini and Hochberg's method",
}


@message
def adjusted(adjust: str, size: int) -> str:
    how = f"adjusted for {counted(size, 'test')} by {ADJUSTMENTS[adjust]}"
    if adjust not in ("holm", "fdr"):
        return f"P-values and intervals are {how}."
    keeps = ", which keeps the expected share of false rejections" if adjust == "fdr" else ""
    return (
        f"P-values are {how}{keeps}. It has no intervals of its own, so these are Bonferroni's, "
        "and one may hold a null that its p-value rejects."
    )


@message
def no_coefficients() -> str:
    return f"The model has no coefficients, only absorbed effects, which {call('effects')} lists."


@message
def none_given(name: str) -> str:
    return f"Give at least one hypothesis, such as {quoted(name + ' = 0')}{either(', or matrix=', '')}."


@message
def too_many(limit: int) -> str:
    return f"There are more hypotheses than the limit of {limit:,}. Give fewer at a time."


@message
def not_finite(name: str, given: str) -> str:
    return f"{name} must hold finite numbers, in rows of equal length, not {given}."


@message
def matrix_shape(names: Sequence[str], shape: Sequence[int]) -> str:
    return (
        f"matrix needs a row for each hypothesis and {counted(len(names), 'column')}, one for each "
        f"coefficient ({listed(names)}), but its shape is {' × '.join(map(str, shape))}."
    )


@message
def null_length(values: int, rows: int) -> str:
    return f"null has {counted(values, 'value')} for {counted(rows, 'row')}. Give one, or one a row."


@message
def null_twice() -> str:
    return f"The null is given twice. Write it after = in the text, or as {option('null')}, not both."


@message
def not_one_number(argument: str, name: object) -> str:
    return f"{argument} must give one number for {quoted(name)}."


@message
def not_text(given: str) -> str:
    return f"Give each hypothesis or name as text, not {given}.{either(' Numbers go in matrix=.', '')}"


@message
def term_without_coefficients(term: str) -> str:
    return f"The term {quoted(term)} has no coefficients, because its factor has one level."


@message
def ambiguous_name(name: str, choices: Sequence[str]) -> str:
    return f"{quoted(name)} could be {listed(map(quoted, choices), last='or')}. Spell it exactly."


@message
def reference_level(name: str) -> str:
    return f"{quoted(name)} is a reference level, which has no coefficient."


@message
def term_for_coefficient(term: str, coefficients: Sequence[str]) -> str:
    return (
        f"{quoted(term)} is a term, not a coefficient. It has {listed(map(quoted, coefficients))}; "
        f"{call('test', term)} tests them all."
    )


@message
def unknown_coefficient(name: str, hint: str = "") -> str:
    return f"The model has no coefficient {quoted(name)}. {hint}".rstrip()
