"""Kinds of contrast, letter displays, and tests against a margin."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.catalogue.testing import ADJUSTMENTS
from lminfer.text.message import either, fixed, message, option, subject

equivalence_family = fixed(
    "Where Bonferroni's adjustment of a test of equivalence is the smaller, the p-value is that one."
)


@message
def control_with(method: str) -> str:
    return f"{option('control')} has no meaning for {option('method', method)}. Leave one of them out."


@message
def custom_alone(other: str) -> str:
    return f"{option('custom')} names the contrasts itself. Leave out {option(other)}."


@message
def custom_not_a_mapping(given: str) -> str:
    example = either('custom={"b v a": {"a": -1, "b": 1}}', '--custom "b v a: a=-1,b=1"')
    return (
        f"{subject('custom')} gives each contrast a name and weights by level, as in {example}, not {given}."
    )


@message
def weight_without_level(contrast: str, level: str, term: str, hint: str) -> str:
    return (
        f"{quoted(contrast)} has a weight for {quoted(level)}, which is not a level of {quoted(term)}. {hint}"
    )


@message
def two_weights(contrast: str, level: str) -> str:
    return f"{quoted(contrast)} has two weights for {quoted(level)}. Give it one."


@message
def two_contrasts(name: str) -> str:
    return f"Two contrasts are named {quoted(name)}. Give each its own name."


@message
def bad_weight(contrast: str, level: str, given: str) -> str:
    return f"The weight of {quoted(level)} in {quoted(contrast)} must be a finite number, not {given}."


@message
def no_weights(contrast: str) -> str:
    return f"{quoted(contrast)} gives no level a weight other than 0."


@message
def not_summing_to_zero(contrast: str, total: float) -> str:
    return (
        f"The weights of {quoted(contrast)} add up to {total:.6g}, not 0, so it is no comparison: it changes "
        "with the level of the response."
    )


@message
def level_is_absorbed(contrast: str, total: float) -> str:
    return (
        f"The weights of {quoted(contrast)} add up to {total:.6g}, so it needs the level of the response, "
        "which the absorbed effects hold. Give weights that add up to 0."
    )


@message
def trend_of_one_factor(factors: Sequence[str]) -> str:
    return f"A trend runs along one factor, not {listed(factors)}. Put the others in {option('by')}."


@message
def trend(factor: str, levels: Sequence[str], *, by_value: bool) -> str:
    scores = f"the values of {factor}" if by_value else f"equal steps through {listed(levels, most=8)}"
    return f"The trends are orthogonal polynomials in {scores}, with weights whose squares add up to 1."


@message
def how_estimated(method: str) -> str:
    if method == "mean":
        return "The adjusted mean less the mean of all the levels' adjusted means."
    if method in ("trend", "custom"):
        return "The sum of the adjusted means, each times its weight."
    return "The first adjusted mean less the second."


@message
def weights_used(levels: Sequence[str], weights: Sequence[float]) -> str:
    return listed(
        [f"{weight:.4g} for {level}" for level, weight in zip(levels, weights, strict=True)], most=12
    )


@message
def letters(alpha: float, adjust: str, by: str) -> str:
    how = "" if adjust == "none" else f", with all pairs adjusted by {ADJUSTMENTS[adjust]}"
    within = f"Within each level of {by}, means" if by else "Means"
    return (
        f"{within} that share a letter do not differ at α = {alpha:.6g}{how}. That does not show that they "
        "are equal."
    )


@message
def adjust_needs_letters() -> str:
    return f"Here {option('adjust')} is for the comparisons behind {option('letters', True)}. Add that."


@message
def scheffe_covers_all(dimensions: int) -> str:
    return f"Scheffé's method covers every contrast among the levels, in {counted(dimensions, 'dimension')}."


@message
def margin(size: float, alternative: str, level: float) -> str:
    if alternative != "two-sided":
        side = "below" if alternative == "greater" else "above"
        return f"A small p-value shows that the true value is not {size:g} or more {side} the null."
    narrower = (
        f" Unadjusted, they agree with the {100 * (2 * level - 1):.10g}% interval." if level > 0.5 else ""
    )
    return (
        f"P-values are those of two one-sided tests: a small one shows that the true value is within "
        f"{size:g} of the null.{narrower}"
    )


@message
def margin_claim(name: str, low: float | None, high: float | None) -> str:
    if low is not None and high is not None:
        return f"{name} is between {low:g} and {high:g}"
    return f"{name} is above {low:g}" if high is None else f"{name} is below {high:g}"


@message
def margin_null(claim: str, *, both: bool) -> str:
    return f"It is false that {claim}." + (" Both tests must reject, so the larger p counts." if both else "")


@message
def margin_verdict(claim: str, *, shown: bool) -> str:
    if shown:
        return f"If the model is true, the data show that {claim}."
    return f"The data do not show that {claim}; nor does this test show the opposite."
