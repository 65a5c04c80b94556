"""The wild bootstrap and permutation tests."""

from collections.abc import Sequence

from lminfer.errors import counted, listed
from lminfer.text.message import call, fixed, message, option, subject

ARRANGEMENTS, ROWS, TESTS = "Listing these arrangements", "Resampling these rows", "Resampling these tests"
FEWER_RUNS, FEWER_ROWS = "Ask for fewer runs.", "Fit fewer rows or terms."

reassignment_needs_intercept = fixed("Permutation between clusters needs a model with an intercept. Add one.")
no_tests_across = fixed("No response has a test to adjust.")


def _runs(draws: int, enumerated: bool, seed: int, noun: str) -> str:
    return f"all {counted(draws, noun)}" if enumerated else f"{counted(draws - 1, 'run')}, seed {seed}"


def _within(blocks: Sequence[str]) -> str:
    return f" within {':'.join(blocks)}" if blocks else ""


@message
def bootstrap(clusters: int | None, draws: int, enumerated: bool, webb: bool, seed: int) -> str:
    units = "each row" if clusters is None else f"each of {counted(clusters, 'cluster')}"
    weight = "one of Webb's six weights" if webb else "a sign"
    return (
        f"The reference is the wild bootstrap under the null, with {weight} for {units} "
        f"({_runs(draws, enumerated, seed, 'pattern')})."
    )


@message
def permutation(blocks: Sequence[str], draws: int, enumerated: bool, seed: int) -> str:
    return (
        "The reference is Freedman-Lane permutation: the residuals under the null are "
        f"shuffled{_within(blocks)} ({_runs(draws, enumerated, seed, 'arrangement')})."
    )


@message
def reassignment(
    moved: Sequence[str],
    period: str | None,
    blocks: Sequence[str],
    draws: int,
    enumerated: bool,
    seed: int,
    alone: bool,
) -> str:
    matched = f", matched on {period}" if period else ""
    compared = "the estimate, which rests on one cluster" if alone else "the statistic with CR1 errors"
    return (
        f"The reference is permutation of {listed(moved)} between whole clusters{_within(blocks)}{matched} "
        f"({_runs(draws, enumerated, seed, 'arrangement')}). It compares {compared}."
    )


@message
def largest_in_family(size: int) -> str:
    return f"P-values and intervals are adjusted for {counted(size, 'test')} by the largest t in each draw."


@message
def largest_across(models: int, blocks: Sequence[str], draws: int, enumerated: bool, seed: int) -> str:
    return (
        f"P-values are adjusted across {counted(models, 'response')}, each test apart, by the largest "
        f"statistic in each permutation{_within(blocks)} (max-t; "
        f"{_runs(draws, enumerated, seed, 'arrangement')}). Intervals and critical values are not adjusted."
    )


@message
def too_few_draws(least: float, alpha: float) -> str:
    return (
        f"There are too few distinct draws to reach α = {alpha:.3g}: a p-value can be no less than "
        f"{least:.3g}, so such a test cannot reject, and its interval has no ends."
    )


@message
def left_blank(reason: str) -> str:
    return f"Some rows have no test. {reason}"


@message
def level_not_shuffled() -> str:
    return (
        "A shuffle keeps the mean of the response, so permutation cannot test an intercept or a mean, only "
        f"differences and slopes. Use {option('reference', 'bootstrap')} for those."
    )


@message
def between_blocks(blocks: Sequence[str]) -> str:
    return (
        f"Shuffles within {':'.join(blocks)} cannot test a difference between its levels. For that, "
        f"leave out {option('blocks')}."
    )


@message
def varies_in_clusters(names: Sequence[str]) -> str:
    return (
        f"Permutation moves the tested variable between whole clusters, but {listed(names)} cannot move: "
        "each must have one value in a cluster, or in each level of a factor that every cluster has, such as "
        f"the year. Use {option('reference', 'bootstrap')}."
    )


@message
def cluster_in_several_blocks(blocks: Sequence[str]) -> str:
    return (
        f"Whole clusters are exchanged, so each must lie in one block, but {':'.join(blocks)} varies "
        f"within one. Give {option('blocks')} a column that does not."
    )


@message
def not_independent(method: str, cause: str) -> str:
    has, advice = {
        "random effects": ("random effects", f", or fit it with {option('cluster')} in their place"),
        "time": (f"serially correlated errors, from {option('time')}", ""),
        "strata": ("a survey's strata", ""),
        "ways": ("clusters in several ways", ", or cluster in one way"),
    }[cause]
    return (
        f"The {method} treats rows, or one set of clusters, as independent and alike, but this model has "
        f"{has}. Use the model's own tests{advice}."
    )


@message
def sample_not_exchangeable() -> str:
    return (
        "Rows that were sampled with unequal chances cannot be exchanged, so there is no permutation test "
        f"with {option('sampling_weights')}. Use {option('reference', 'bootstrap')}."
    )


@message
def unknown_statistic(covariance: str) -> str:
    return f"{covariance} errors cannot be resampled. Leave out {option('reference')}."


@message
def too_many_effects(method: str, factor: str, effects: int, most: int, clustered: bool) -> str:
    if method == "bootstrap":
        advice = (
            f"Effects that are nested in the clusters have no limit: fit it with {option('cluster', factor)}."
        )
    elif clustered:
        advice = f"Use {option('reference', 'bootstrap')}."
    else:
        advice = f"Without weights, {option('blocks', factor)} has no limit."
    return (
        f"The {method} would fit {effects:,} absorbed effects again in each run, and the limit is {most:,}. "
        f"{advice}"
    )


@message
def needs_resampling(name: str) -> str:
    wanted = option("reference", "permutation")
    if name != "blocks":
        wanted = f"{option('reference', 'bootstrap')} or {wanted}"
    return f"{subject(name)} goes with {wanted}."


@message
def sigma_with_resampling(method: str) -> str:
    return (
        f"{option('sigma')} gives an exact normal reference, and {option('reference', method)} another. "
        "Leave one out."
    )


@message
def scheffe_not_resampled() -> str:
    return (
        f"Scheffé's method rests on F, so it cannot be resampled. Use {option('adjust', 'exact')}, which "
        "takes the largest t in each draw."
    )


@message
def across_needs_responses() -> str:
    return (
        f"{option('adjust', 'permutation')} shuffles one set of rows for many responses, so it needs "
        f"{option('responses')} without {option('by')}. Use {option('adjust', 'holm')}, or "
        f"{option('reference', 'permutation')} for one model's tests."
    )


@message
def across_needs_tests() -> str:
    methods = [call(name) for name in ("estimate", "test", "anova", "stats")]
    return f"{option('adjust', 'permutation')} is for the table of coefficients, and for {listed(methods)}."


@message
def across_has_own_reference(name: str) -> str:
    return f"{option('adjust', 'permutation')} is its own reference, so leave out {option(name)}."


@message
def margin_not_resampled() -> str:
    return (
        f"{option('margin')} cannot be resampled. Leave it out, and see whether the interval at "
        f"{option('level', 0.9)} lies within the margin, which is the same test at α = 0.05."
    )


@message
def response_not_numbers(name: str) -> str:
    return f"{option('adjust', 'permutation')} needs responses that are numbers, and {name} is not."
