"""Simulating data sets to check a model's guarantees."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import fixed, message, option

ERRORS = {
    "normal": "independent and normal",
    "heavy": "independent and heavy-tailed (t on 3 degrees of freedom)",
    "skewed": "independent and skewed (exponential, less its mean)",
    "unequal": "independent and normal, with a variance that grows e-fold for each standard deviation of "
    "the fitted values",
    "residuals": "drawn independently from the model's own standardised residuals",
    "clustered": "normal, with half of their variance shared within clusters",
    "serial": "normal, with a correlation of 0.7 from each period to the next",
}

nothing_to_simulate = fixed(
    "There is nothing to simulate: intervals need a coefficient, and more rows than those."
)
constant_residuals = fixed(
    "The residuals do not vary, so there is nothing to draw from. Choose other errors."
)
recentred = fixed("σ is lost in rounding beside the true mean, so y was measured from that mean.")
rates_meaning = fixed("A test's rate is how often it rejects the truth; the others', how often they hold it.")


@message
def no_sigma() -> str:
    return f"The fit is exact, so it gives no σ to simulate with. Pass {option('sigma')}."


@message
def needs_clusters() -> str:
    return f"{option('errors', 'clustered')} needs clusters. Fit the model with {option('cluster')}."


@message
def no_interval(term: str, covariance: str) -> str:
    return f"{quoted(term)} rests on one row or cluster, so it has no {covariance} interval."


@message
def aliased(term: str) -> str:
    return f"{quoted(term)} is aliased, so it has no value of its own. Name another coefficient."


@message
def data_sets(rows: int, changed: Sequence[str], others: bool, sigma: str, covariance: str) -> str:
    truth = listed([*changed, "the other estimates"] if others else changed) if changed else "the estimates"
    return (
        f"Each data set keeps the model's {counted(rows, 'row')}, takes {truth} as true, with σ = {sigma}, "
        f"and is analysed with {covariance} standard errors."
    )


@message
def errors_drawn(name: str, weighted: bool, timed: bool) -> str:
    description = ERRORS[name] if timed else ERRORS[name].replace("period", "row")
    return f"The errors are {description}{', divided by the root of the weight' if weighted else ''}."


@message
def highest_leverage(point: str) -> str:
    return f"{point.capitalize()} has the highest leverage."


@message
def undefined_rates(covariance: str) -> str:
    return (
        f"{covariance} errors are undefined for what rests on one row or cluster, and for joint claims with "
        "too few clusters. Those have no rate."
    )


@message
def intervals_covering(covered: int, runs: int) -> str:
    return f"{covered:,} of {runs:,} intervals hold the true value."


@message
def legend(meanings: Sequence[str]) -> str:
    return f"Verdicts: {'; '.join(meanings)}."
