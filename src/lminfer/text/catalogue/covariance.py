"""Robust covariances: choosing one, what it is, and what it cannot do."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import either, fixed, message, option, subject, unless_shared

_IGNORED = {
    "cluster": "takes no account of clusters",
    "ways": "takes clusters in one way only",
    "time": "takes no account of time",
    "lags": "has no lags",
    "strata": "takes no account of strata",
    "sampling_weights": "is not valid with sampling weights",
}
_NEEDED = {
    "cluster": "the column that says which rows belong together",
    "time": "the column that says when each row was observed",
    "strata": "the column of the strata that were sampled",
}

row_jackknife = fixed(
    "Standard errors and tests are robust to unequal variances (the adjusted jackknife), with Satterthwaite "
    "degrees of freedom."
)
sampling_weights = fixed("The weights are sampling weights, scaled to average 1.")


def _options(names: Sequence[str]) -> str:
    return listed(option(name) for name in names if name != "ways")


def _choices(names: Sequence[str]) -> str:
    return listed((option("cov", name) for name in names), last="or")


def _of(columns: Sequence[str]) -> str:
    """Nothing for values that were given without a name."""
    return "" if all(name.startswith("(") for name in columns) else f" of {':'.join(columns)}"


@message
def option_ignored(name: str, ignored: str, given: Sequence[str], others: Sequence[str]) -> str:
    return f"{option('cov', name)} {_IGNORED[ignored]}. With {_options(given)}, use {_choices(others)}."


@message
def option_needed(name: str, needed: str) -> str:
    return f"{option('cov', name)} needs {option(needed)}, {_NEEDED[needed]}."


@message
def lags_need_newey_west() -> str:
    return (
        f"{option('lags')} goes with {option('cov', 'NW')} and {option('time')}. "
        f"{option('time')} alone needs no lags."
    )


@message
def options_conflict(given: Sequence[str]) -> str:
    start = f"No covariance takes {_options(given)} together."
    if "time" in given and "cluster" in given:
        return (
            f"{start} For a panel, give {option('time')} alone, which allows any correlation within a "
            f"period, or cluster in two ways, as in {option('cluster', ['firm', 'year'])}."
        )
    if "ways" in given:
        return f"{start} With strata, the clusters are the sampled units, so give one column."
    return f"{start} Leave one out."


@message
def two_kinds_of_weights() -> str:
    return (
        f"Give {option('weights')} (inverse variances) or {option('sampling_weights')} (inverse chances of "
        "being sampled), not both."
    )


@message
def bad_ways(count: int, most: int) -> str:
    return f"{subject('cluster')} takes from 1 to {most} ways of clustering, not {count:,}."


@message
def one_column_only(role: str) -> str:
    return f"{subject(role)} takes one column, not a list of names."


@message
def no_usable_value(column: str, place: str) -> str:
    return f"The column {quoted(column)} has no usable value at {place}. Correct or remove that row."


@message
def one_cluster(columns: Sequence[str]) -> str:
    return (
        f"Clustered errors need at least two clusters, but {quoted(':'.join(columns))} has only one in the "
        f"rows used. Cluster by another column, or use {option('cov', 'robust')}."
    )


@message
def lonely_strata(column: str, labels: Sequence[str], unit: str) -> str:
    named = unless_shared(f" ({listed(map(quoted, labels), most=5)})")
    strata = "1 stratum" if len(labels) == 1 else f"{len(labels):,} strata"
    return (
        f"{quoted(column)} has {strata} with one {unit} in the rows used{named}, which shows no sampling "
        f"variance. Join it to a similar stratum, or leave out {option('strata')}."
    )


@message
def too_few_periods(column: str, periods: int, fewest: int) -> str:
    return (
        f"{quoted(column)} has {counted(periods, 'period')} in the rows used, and errors that allow for "
        f"serial correlation need at least {fewest}. In a short panel, give units as {option('cluster')}."
    )


@message
def too_many_lags(lags: int, periods: int) -> str:
    return f"{option('lags', lags)} is too many for {periods:,} periods. Give at most {periods - 1:,}."


@message
def time_has_no_order(column: str, example: str) -> str:
    return (
        f"The time {quoted(column)} is text{unless_shared(f', such as {quoted(example)},')} with no evident "
        "order. Give numbers, dates, text like 2024-03 or 2024Q1, or an ordered category."
    )


@message
def uneven_times(column: str) -> str:
    return (
        f"Newey-West errors count lags, but the times in {quoted(column)} are unevenly spaced or have wide "
        f"gaps. Number the periods 1, 2, 3 and so on, or leave out {option('cov')} and {option('lags')}: "
        "the default needs only their order."
    )


@message
def not_cell_means() -> str:
    return (
        f"{option('cov', 'welch')} is for a model with a mean for each cell and no covariate, such as "
        f"y ~ a or y ~ a * b. For this one, use {option('cov', 'robust')}."
    )


@message
def cannot_simulate(name: str) -> str:
    return f"A model with {name} errors cannot be simulated."


@message
def df_need_rows(name: str) -> str:
    return (
        f"With {name} errors, a new hypothesis or prediction has its own degrees of freedom, which need the "
        f"model's rows. This saved model has none: pass them as {option('data')}"
        + either(", here or to lm.load.", ".")
    )


@message
def df_not_saved(*, about: Sequence[str]) -> str:
    return (
        f"The file has no degrees of freedom for {listed(about, most=4)}, since release 0.1.0 left out "
        f"another of the aliased columns. For their tests, pass the model's rows as {option('data')}."
    )


@message
def other_clusters() -> str:
    return f"The clusters in this data are not those of the fit. Pass the original rows as {option('data')}."


@message
def described(name: str) -> str:
    return f"Standard errors and tests use the {name} covariance."


@message
def unequal_variances(name: str) -> str:
    return f"Standard errors and tests are robust to unequal variances ({name})."


@message
def welch(cells: int) -> str:
    return (
        f"Standard errors and tests allow each of {counted(cells, 'cell')} its own variance (welch), with "
        "Welch's degrees of freedom."
    )


@message
def clustered(name: str, ways: Sequence[tuple[Sequence[str], int]], df: int | None) -> str:
    sources = listed(f"{count:,} clusters{_of(columns)}" for columns, count in ways)
    freedom = "Satterthwaite" if df is None else f"{df:,}"
    return (
        f"Standard errors and tests are cluster-robust ({name}), from {sources}, with {freedom} degrees of "
        "freedom."
    )


@message
def stratified(units: int, unit: str, strata: int, column: str) -> str:
    return (
        f"Standard errors and tests are design-based (survey), from {counted(units, unit)} in "
        f"{strata:,} {'stratum' if strata == 1 else 'strata'}{_of([column])}, with {units - strata:,} "
        "degrees of freedom."
    )


@message
def cosines(count: int, periods: int, column: str) -> str:
    return (
        f"Standard errors and tests are robust to serial correlation (EWC), from {counted(count, 'cosine')} "
        f"over {periods:,} periods{_of([column])}, with Satterthwaite degrees of freedom."
    )


@message
def newey_west(lags: int, periods: int, column: str, panel: bool, df: int) -> str:
    return (
        f"Standard errors and tests are {'Driscoll-Kraay' if panel else 'Newey-West'} (NW), from "
        f"{counted(lags, 'lag')} over {periods:,} periods{_of([column])}, with {df:,} degrees of freedom."
    )


@message
def gaps_in_time(gaps: int) -> str:
    return f"Lags are counted in time, across the {counted(gaps, 'period')} with no row."


@message
def rests_alone(unit: str, names: Sequence[str]) -> str:
    alone = "row alone (leverage 1)" if unit == "row" else f"{unit} alone"
    return (
        f"What rests on one {alone} has no robust standard error, so it is undefined: {listed(names)}. "
        "The same holds for any test or prediction that rests there."
    )


@message
def no_overall_test(restrictions: int, units: int, unit: str, *, about: Sequence[str]) -> str:
    cause = "too few residuals are not zero"
    if units:
        cause = f"{counted(units, unit)} {'is' if units == 1 else 'are'} too few"
    return f"There is no overall F test: {cause} to test {counted(restrictions, 'restriction')} at once."


@message
def no_variation(names: Sequence[str]) -> str:
    return f"The residuals show no variation for {listed(names)}, so there is no test."


@message
def few_clusters(name: str) -> str:
    return (
        f"With so few clusters, {name} can reject a true null far too often. Prefer the default, "
        f"{option('cov', 'CR3')}."
    )


@message
def few_df(fewest: int, names: Sequence[str], unit: str) -> str:
    return (
        f"There are fewer than {fewest} effective degrees of freedom for {listed(names)}: very few {unit}s "
        "carry the information, so treat the tests and intervals as rough."
    )


@message
def bounded_df(most_exact: int) -> str:
    tests = f"A joint test of more than {counted(most_exact, 'restriction')}" if most_exact else "Each test"
    return (
        f"{tests} uses a lower bound on its degrees of freedom, as the exact ones would take too long. "
        "Its p-value errs high."
    )


@message
def negative_variance(names: Sequence[str]) -> str:
    which = f", as for {listed(names)}," if names else ","
    return (
        f"The multiway covariance is not positive definite. Where it gives a variance below zero{which} the "
        "largest one-way variance is used."
    )


DESCRIPTIONS = (
    described,
    unequal_variances,
    row_jackknife,
    welch,
    clustered,
    stratified,
    cosines,
    newey_west,
)

BIAS_REMOVED = "V is scaled for each quantity, so that it is unbiased under the working model."
LARGEST_WAY = "V is the largest of the one-way variances and their sum less that of their intersection."
HOTELLING = "Hotelling's correction for few degrees of freedom"
WELCH_FACTOR = "Welch's correction for estimated variances"
