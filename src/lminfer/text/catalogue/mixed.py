"""Models with random effects."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import call, fixed, message, option, unless_shared

# The effects that one row may have, and those that may be crossed with the largest grouping.
MOST_COLUMNS, MOST_CROSSED = 24, 5_000
SIMULATED_ERRORS = ("normal", "heavy", "skewed")

_ONE_ERROR = "it rests on one independent error a row"
# What is refused, under the name that users call it by, and why.
REASONS = {
    "sigma": "one σ to take as known: its errors have several variances, which it estimates.",
    "tolerance": f"tolerance intervals: their factor is exact only if {_ONE_ERROR}. Use prediction "
    "intervals.",
    "lack_of_fit": "pure error, since replicates share their groups' effects. Compare it with a larger "
    "model.",
    "expected": "single σ² for its mean squares to estimate. See its variance components.",
    "adjusted": f"adjusted regressor: {_ONE_ERROR}. Fit the groups as fixed factors to see one.",
    "independent_residuals": f"independent residuals: their construction is right only if {_ONE_ERROR}.",
    "calibrate": f"calibration: {_ONE_ERROR}. Fit the line of one group, or the groups as fixed factors.",
    "draw": f"draws for each row: {_ONE_ERROR}. Its coefficients can be drawn.",
    "scheffe for groups": "Scheffé intervals for known groups, whose effects are not coefficients. Use "
    "Bonferroni's.",
    "null beside a prediction": "one df for a new case and for a test of its mean. Ask for them one at a "
    "time.",
    "plotted predictions": "prediction interval in this plot, as that depends on which groups are known. "
    "Predict for new rows.",
}

no_residual = fixed(
    "The residual variance is estimated as zero: the fixed and random terms fit the rows exactly, or nearly, "
    "so REML has no solution. Remove a term, or fit one row for each group if its rows are copies."
)
no_convergence = fixed(
    "The search for the variances did not converge. Use fewer random terms, or || in place of |."
)
method = fixed(
    "The variances are estimated by REML, and the degrees of freedom are Satterthwaite's, which allow for "
    "that."
)
simulated_effects = fixed(
    "The random effects are drawn as normal, with the fitted variances, which each run estimates again."
)
no_random_terms = fixed("This model has no random terms. Add one, as in y ~ x + (1 | subject).")
limits_missing = fixed("A limit is undefined where the profile likelihood could not be followed.")
slope_shares = fixed(
    "A slope's share is its variance times the mean square of its column, so it depends on the origin."
)
effects_errors = fixed(
    "The effects are best linear unbiased predictions. Their errors allow for those of the coefficients."
)
reml_stats = fixed(
    "r_squared is the share of the fixed terms, and conditional_r_squared adds the random ones. log_lik, aic "
    "and bic are REML's, so they compare only models with the same fixed terms."
)
no_simple_test = fixed("random effects leave no simple test, so look at the plots")


@message
def one_group(group: str) -> str:
    return (
        f"{group} has one level in the rows used, so it has no variance to estimate. Remove its random term."
    )


@message
def level_a_row(group: str, rows: int) -> str:
    return (
        f"{group} has a level for every one of the {rows:,} rows, so its variance is the residual's and "
        "cannot be told from it. Remove its random term."
    )


@message
def constant_slope(slope: str, group: str) -> str:
    return (
        f"{slope} is constant within each level of {group}, so no level has a slope of its own. Keep it "
        f"among the fixed terms, and take it out of the random term for {group}."
    )


@message
def collinear_slopes(group: str, names: Sequence[str]) -> str:
    return (
        f"The random effects of {group} ({listed(names)}) are linear combinations of one another, so their "
        "variances cannot be told apart. Remove one."
    )


@message
def too_many_slopes(what: str, count: int) -> str:
    return (
        f"{what} gives each row {count:,} random effects, past the limit of {MOST_COLUMNS}. For a factor f "
        "with many levels, write (1 | g / f) in place of (1 + f | g)."
    )


@message
def too_large(largest: str, crossed: Sequence[str], size: int) -> str:
    return (
        f"The crossed factors are too large to factorise: beside {largest}, {listed(crossed)} would need a "
        f"dense matrix of {size:,} effects, and the limit is {MOST_CROSSED:,}. Leave out rare levels, or "
        "absorb the factors, as in y ~ x | a + b."
    )


@message
def spanned_by_fixed(group: str) -> str:
    return (
        f"The fixed terms already fit every level of {group}, which leaves nothing to estimate its variance "
        "from. Make it fixed or random, not both."
    )


@message
def not_identified(groups: Sequence[str], residual: bool) -> str:
    return (
        "The formula has more variances than this design can tell apart: those of "
        f"{listed([*groups, 'the residual'] if residual else groups)}. Remove a random term or a slope, or "
        "add rows that repeat a level."
    )


@message
def summary(groups: Sequence[tuple[str, int]]) -> str:
    return "Random effects, by REML: " + listed(
        f"{name} ({counted(count, 'level')})" for name, count in groups
    )


@message
def no_such_errors(name: str) -> str:
    choices = listed((option("errors", kind) for kind in SIMULATED_ERRORS), last="or")
    return (
        f"{option('errors', name)} would replace the dependence that the random effects describe. Use "
        f"{choices}."
    )


@message
def zero_variance(group: str, effect: str | None) -> str:
    what = f"{group}'s slopes in {effect}" if effect else group
    return (
        f"The variance of {what} is estimated as zero, so the fit is the same as without it. "
        f"{call('variance_components')} shows how large it could be."
    )


@message
def singular(group: str) -> str:
    return (
        f"The random effects of {group} are estimated as perfectly correlated, which is the boundary. The "
        "tests stand, but the rows say little about the correlation."
    )


@message
def robust_errors() -> str:
    return (
        "A model with random effects takes its errors from them, so it has no robust, clustered or survey "
        f"errors. Remove that option, or remove the random terms and use {option('cluster')}."
    )


@message
def refused(procedure: str) -> str:
    return f"A model with random effects has no {REASONS[procedure]}"


@message
def limits_not_saved(levels: Sequence[float]) -> str:
    return (
        f"A model saved without its effects has these limits only at levels {listed(levels)}. Load it with "
        f"its rows as {option('data')}, or save it with {option('effects', True)}."
    )


@message
def for_population(groups: Sequence[str], every: bool) -> str:
    over = "for the population" if every else "for the population of its levels"
    return (
        f"The new rows do not say which {listed(groups, last='or')} they are in, so they are predicted "
        f"{over}."
    )


@message
def new_level(rows: str) -> str:
    return (
        f"A group is missing or new in {rows}, so the prediction there is for the population of its levels."
    )


@message
def needs_slope(column: str, group: str) -> str:
    return f"This needs the column {quoted(column)} in the new rows, since {group} has a random slope in it."


@message
def other_type(group: str, level: str) -> str:
    example = unless_shared(f", such as {quoted(level)}")
    return (
        f"The levels of {group} in the new rows{example} are of another type than in the fit: text for "
        "numbers, or the reverse. Convert the column."
    )


@message
def both_differ(small: str, large: str) -> str:
    return (
        f"{quoted(small)} and {quoted(large)} differ in both their fixed and their random terms, and REML "
        "cannot compare them. Change one at a time: fixed terms are tested by F, and random terms by the "
        "likelihood ratio."
    )


@message
def random_not_nested(small: str, large: str) -> str:
    return (
        f"The models are not nested: {quoted(small)} has a random term that {quoted(large)} does not contain."
    )


@message
def boundary_test(conservative: bool) -> str:
    more = " With several variances added at once, that is conservative." if conservative else ""
    return (
        "A variance cannot be below zero, so the likelihood ratio is referred to an even mixture of χ² on "
        f"df and df − 1.{more}"
    )


@message
def no_spread(group: str) -> str:
    return f"the effects of {group} are estimated as zero, or there are too few of them"


@message
def learnt_slope(written: str) -> str:
    return (
        f"{written} cannot be part of a random term. Give it fixed numbers, as in I((x - 50) / 10), or use "
        "the plain column: with (1 + x | g), its units and origin change no test."
    )


@message
def no_such_effects(sets: Sequence[tuple[str, str]]) -> str:
    choices = listed(f"{quoted(term)} of {quoted(group)}" for group, term in sets)
    return f"The model has no such random effects. It has {choices}."


@message
def effects_are_zero(name: str) -> str:
    return (
        f"The variance of {name} is estimated as zero, so its effects are all zero and there is nothing to "
        "draw."
    )


@message
def between_levels(terms: Sequence[str], factor: str, formula: str, *, about: Sequence[str]) -> str:
    return (
        f"Comparisons of {listed(terms)} run between the levels of {factor}, so the scatter within them is "
        f"the wrong error. To test them, make {factor} random: {formula}"
    )


@message
def far_group(level: str, deviations: float) -> str:
    return (
        f"the furthest level{unless_shared(f', {quoted(level)},')} is {deviations:.1f} standard deviations "
        "from the others"
    )
