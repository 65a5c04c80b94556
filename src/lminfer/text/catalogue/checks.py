"""What `check` finds, as the ends of sentences, and its remedies."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import call, either, fixed, message, option

several_alarms = fixed(
    "One fault can raise several alarms. Deal with outliers and curvature, then check again."
)
residuals_weighted = fixed(
    "The residuals are times √weight, so uneven sampling weights alone can show as unequal variance."
)
rows_taken_as_independent = fixed(
    "These p-values take the rows as independent; as they are not, go by the effect sizes."
)
no_errors = fixed("there are no errors to check")
nothing_varies = fixed("nothing in the model varies that the residuals' size could follow")
tails_from_variance = fixed("unequal variance alone would give tails this long")
too_few_for_shape = fixed("there are too few residuals to show a shape")
no_slope = fixed("the model has no slope that could bend")
misfit_from_errors = fixed("the replicates' means miss the fit, but dependent errors could account for that")
frequencies_have_no_order = fixed("rows with frequencies have no order")
sorted_by_response = fixed("the rows are sorted by the response, which hides the order they came in")
sorted_by_predictor = fixed(
    "the rows are sorted by a predictor, so a bend looks like this. Deal with the curvature first"
)
periods_have_effects = fixed("every period has an effect, so its residuals sum to zero")
no_overlap = fixed("no two main effects could overlap")


def _brief(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def _deviations(size: float) -> str:
    return "1 standard deviation" if _brief(size) == "1" else f"{_brief(size)} standard deviations"


@message
def found(checks: Sequence[str], detail: str) -> str:
    return f"{listed(checks).capitalize()}: {detail}."


@message
def rows_unseen(count: float) -> str:
    return f"No check of the residuals sees the {counted(count, 'row')} with leverage 1, which the fit meets."


@message
def too_few_df(fewest: int) -> str:
    return f"these need at least {fewest} residual degrees of freedom"


@message
def unproven(detail: str) -> str:
    return f"{detail}. That is large, but so few rows cannot tell it from chance"


@message
def variance_varies(share: float, driver: str) -> str:
    return f"the errors' standard deviation varies by about {share:.0%} with {driver}"


@message
def variance_allowed_for(detail: str, covariance: str) -> str:
    return f"{detail}. The {covariance} errors allow for that; prediction intervals do not"


@message
def residual_shape(measure: str, value: float, what: str) -> str:
    return f"the {what} have {measure} {_brief(value)}, where normal errors have 0"


@message
def shape_matters_little(detail: str) -> str:
    return f"{detail}. With this many rows, tests and confidence intervals are little affected"


@message
def bend_explains(name: str | None, power: int, share: float) -> str:
    bend = "a dome or bowl over all the predictors" if name is None else f"power {power} of {name}"
    return f"{bend} would explain {_brief(100 * share)}% of the residual variance"


@message
def replicates_miss(groups: int, share: float) -> str:
    return (
        f"the means of the {groups:,} groups of replicates miss the fit by {_brief(100 * share)}% of the "
        "residual variance, beyond what their own scatter explains"
    )


@message
def neighbours_correlate(correlation: float) -> str:
    return f"neighbouring rows' residuals correlate at {_brief(correlation)}"


@message
def correlation_allowed_for(detail: str) -> str:
    return f"{detail}. The model's errors allow for that within each cluster"


@message
def periods_correlate(correlation: float) -> str:
    return f"neighbouring periods' residuals correlate at {_brief(correlation)}, which the errors allow for"


@message
def outlying(count: float, row: int, deviations: float, fall: float, shift: tuple[int, float] | None) -> str:
    which = f"row {row} is" if count == 1 else f"{counted(count, 'row')} are outlying, and row {row} is"
    moved = f". Row {shift[0]} moves its fitted value by {shift[1]:.1f} standard errors" if shift else ""
    return (
        f"{which} {_deviations(deviations)} from the fit of the others. Without "
        f"{'it' if count == 1 else 'them'}, σ would fall by {_brief(100 * fall)}%{moved}"
    )


@message
def high_leverage(row: int, leverage: float, deviations: float) -> str:
    return (
        f"row {row} supplies {leverage:.0%} of its own fitted value, and is {_deviations(deviations)} from "
        "the fit of the others"
    )


@message
def row_carries_a_slope(row: int) -> str:
    return f"row {row} alone determines a slope, so nothing shows whether that row is right"


@message
def aliased_main_effects(names: Sequence[str]) -> str:
    return f"the other columns determine {listed(names)}, so their effects cannot be told apart"


@message
def errors_inflated(terms: Sequence[str], factor: float) -> str:
    return f"the other terms multiply the standard errors of {listed(terms)} by up to {_brief(factor)}"


@message
def use_robust_errors() -> str:
    return f"fit with {option('cov', 'robust')}"


@message
def use_robust_or_logistic() -> str:
    return f"{option('cov', 'robust')}, or a logistic model"


@message
def use_weights() -> str:
    return f"{option('weights')}, or transform the response"


@message
def use_time_or_clusters() -> str:
    return f"fit with {option('time')}, or {option('cluster')} if rows come in groups"


@message
def look_at_row(row: int) -> str:
    return f"{call('influence')}; look at row {row}"


@message
def test_together() -> str:
    return f"{call('vif')}; {either('test()', 'test')} the terms together"


@message
def fill_values(columns: Sequence[str]) -> str:
    return f"a customary code for a missing value is fitted as a number in {listed(map(quoted, columns))}"
