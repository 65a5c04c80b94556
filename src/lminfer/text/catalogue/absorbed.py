"""Absorbed fixed effects."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import call, fixed, message, option, unless_shared

other_constraints = fixed(
    "With three factors or with slopes, other choices of effects may give the same fitted values."
)
no_interval = fixed(
    "There is no interval: absorbed effects have errors only if they are of one factor, under classical "
    "errors. For one, write the effects among the terms, as + factor(g), or make them random, as + (1 | g)."
)
at_average_effect = fixed("The line is at the average of the absorbed effects, and has no interval.")
needs_one_process = fixed(
    "Several absorbed factors, or absorbed slopes, need all the rows in one process, and a cluster sends "
    "back only sums. Absorb the largest factor alone and write the others as + factor(g), or fit without a "
    "cluster."
)


def _dummies(factors: Sequence[str]) -> str:
    terms = (":".join(f"factor({name})" for name in factor.split(":")) for factor in factors)
    return " + ".join(terms)


@message
def summary(sizes: Sequence[tuple[str, int]], rank: int, exact: bool) -> str:
    terms = listed(f"{name} ({counted(levels, 'level')})" for name, levels in sizes)
    return f"Absorbed: {terms}, using {'' if exact else 'at most '}{counted(rank, 'degree')} of freedom"


@message
def spanned(*, about: Sequence[str]) -> str:
    if len(about) == 1:
        return f"The absorbed effects span {about[0]}, which does not vary within them. It has no estimate."
    return (
        f"The absorbed effects span {listed(about)}, which do not vary within them. They have no estimates."
    )


@message
def aliased(name: str, earlier: Sequence[str], *, about: Sequence[str]) -> str:
    others = listed([*earlier, "the absorbed effects"], most=9)
    return f"{name} is aliased: it is a linear combination of {others}. Its estimate is undefined."


@message
def reference_levels(later: Sequence[str], sets: int) -> str:
    where = (
        f" in each connected set of levels, of which there are {sets:,}. Compare effects only within a set"
        if sets > 1
        else ""
    )
    return f"Only sums of effects are identified, so the first level of {listed(later)} is set to 0{where}."


@message
def open_slopes(term: str, levels: int) -> str:
    return f"{term} is undefined in {counted(levels, 'level')} where the rows do not determine the slope."


@message
def no_overall_test(covariance: str) -> str:
    return (
        f"{covariance} errors cannot test the absorbed effects, so there is no overall F. {call('anova')} "
        "tests the coefficients."
    )


@message
def continuous_factor(name: str, value: float, place: str) -> str:
    example = unless_shared(f": it is {value:g} at {place}")
    return (
        f"{name} comes after the bar, where each value is a level, but it looks continuous{example}. Put it "
        f"before the bar, or give it a slope for each level, as in firm[{name}]. If its values are levels, "
        f"write factor({name})."
    )


@message
def learning_after_bar(transform: str) -> str:
    return (
        f"{transform} cannot come after the bar. A slope for each level fits the same with the plain column."
    )


@message
def too_many_levels(limit: int, factor: str, levels: int, rows: float, formula: str | None) -> str:
    advice = f"Absorb it, as in {formula}" if formula else "Join levels, or use fewer interactions"
    if levels > 0.9 * rows:
        advice = (
            "It looks like an ID column: leave it out. If its levels do repeat, "
            f"{advice[0].lower()}{advice[1:]}"
        )
    return (
        f"The model is past the limit of {limit:,} coefficients: the factor {quoted(factor)} has "
        f"{counted(levels, 'level')} in {counted(rows, 'row')}. {advice}."
    )


@message
def slopes_alone(factor: str, slope: str) -> str:
    return (
        f"Absorbed slopes need absorbed intercepts beside them. Write {factor}[{slope}], or add another "
        "factor."
    )


@message
def only_singletons(factors: Sequence[str]) -> str:
    return (
        f"No rows are left once the singletons are dropped: the effects of {listed(factors)} fit every row "
        "exactly. Absorb a factor whose levels each have several rows."
    )


@message
def response_spanned(response: str) -> str:
    return (
        f"The absorbed effects span the response {response}: it does not vary within them, so nothing is "
        "left to explain. Absorb fewer factors."
    )


@message
def unseen_level(factor: str, level: str, place: str) -> str:
    return (
        f"{factor} is {unless_shared(quoted(level), 'a new level')} at {place}, but the model has no effect "
        "for that level: the fit never saw it, or dropped it as a singleton. Remove the row, or fit again "
        "with it."
    )


@message
def not_converged(factors: Sequence[str]) -> str:
    return (
        f"The effects of {listed(factors)} did not converge, because some of their levels are barely "
        "connected. Drop the most weakly linked levels or the most extreme weights, or absorb fewer factors."
    )


@message
def barely_varies() -> str:
    return (
        "Some term varies within the absorbed effects by no more than its rounding, so its leverage cannot "
        f"be worked out. Remove that term, or use {option('cov', 'HC1')} or {option('cov', 'CR1')}."
    )


@message
def no_leverage(factors: Sequence[str]) -> str:
    return (
        f"This needs each row's leverage, and {listed(factors)} has too many levels beside a larger absorbed "
        f"factor for that to be worked out. Use {call('check')}, or look at the residuals."
    )


@message
def checked_within(left_out: Sequence[str]) -> str:
    lacking = f", and leaves out that of {listed(left_out)}" if left_out else ""
    return (
        f"With absorbed effects, curvature is understated. Leverage is measured within the effects{lacking}."
    )


@message
def not_within(small: str, large: str, term: str) -> str:
    return (
        f"The models cannot be seen to be nested: {quoted(small)} absorbs {term}, and {quoted(large)} does "
        "not. Absorb it in both."
    )


@message
def cannot_test_effects(covariance: str) -> str:
    return (
        f"The models absorb different effects, which {covariance} errors cannot test. Absorb the same in "
        "both, or use classical errors."
    )


@message
def other_singletons(small: str, large: str) -> str:
    return (
        f"{quoted(small)} and {quoted(large)} dropped different singletons, so they have different rows. Fit "
        "both to the rows that the larger model kept: those where its residuals are not NaN."
    )


@message
def too_large(levels: int, columns: int, most: int) -> str:
    return (
        f"Taking {counted(levels, 'effect')} out of {counted(columns, 'column')} is past the limit of "
        f"{most:,} numbers in memory. Move the factors with many levels after the bar, or use fewer terms."
    )


@message
def cannot_add_rows(who: str) -> str:
    return (
        f"Cannot add rows to {who}: several absorbed factors, or absorbed slopes, need all the rows "
        "together. Fit them at once; a list of files or tables will do."
    )


_LEVEL = "the level of the response, which the absorbed effects hold"
_ROWS = "the whole model matrix, and the absorbed effects are not in it"
# What each procedure needs, and what to use instead.
REFUSED = {
    "means": (_LEVEL, "contrasts"),
    "band": (_LEVEL, "predict"),
    "calibrate": (_LEVEL, None),
    "lack_of_fit": (_ROWS, "check"),
    "independent_residuals": (_ROWS, None),
    "span": (_ROWS, None),
    "scheffe for groups": ("the errors of all the absorbed effects together", None),
}


@message
def refusal(procedure: str, factors: Sequence[str]) -> str:
    need, instead = REFUSED[procedure]
    advice = f"Use {call(instead)}, or write" if instead else "Write"
    subject = "This" if procedure in ("span", "scheffe for groups") else call(procedure)
    return f"{subject} needs {need}. {advice} the effects among the terms, as + {_dummies(factors)}."
