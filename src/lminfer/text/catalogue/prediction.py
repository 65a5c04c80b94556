"""The response at given predictors: predictions, bands and calibration."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import call, either, fixed, message, option, subject

_WHOLE_BAND = "for the Working-Hotelling band, which holds for any design."

reread_differently = fixed(
    "Later rows of the file change how its earlier ones are read, so the results given so far are wrong. "
    "State its format with the options for reading, and run again."
)
estimate_far_from_data = fixed("the estimate is far from the data")
error_of_prediction = fixed(
    "std_error is that of the prediction: it includes the scatter of new cases about their mean."
)
test_is_of_mean = fixed(
    "The test is about the mean response, and the interval about new cases, so the interval may hold a null "
    "that the test rejects."
)
unknown_offset = fixed(
    "calibrate cannot know a new case's offset. Subtract it from the response, and fit again."
)
ragged_rows = fixed("The new rows differ in length.")


@message
def bad_value_for_rows(name: str, given: str, *, positive: bool) -> str:
    spelt = either(name, "--new-weights" if name == "weights" else f"--{name}")
    kind = "positive" if positive else "finite"
    return (
        f"{spelt} must be a {kind} number{either(', a value for each row', '')} or a column's name, not "
        f"{given}."
    )


@message
def needs_weights(interval: str, column: str | None) -> str:
    how = either(
        "weights= (a number, one a row, or a column's name)", "--new-weights (a number, or a column's name)"
    )
    otherwise = f", or give the new rows a column {quoted(column)}" if column else ""
    return (
        f"The model is weighted, so a {interval} interval needs each new case's weight: its variance is "
        f"σ²/weight. Pass {how}{otherwise}."
    )


@message
def leaves_out_dropped(rows: float) -> str:
    return f"The fit dropped {counted(rows, 'row')}, which this table leaves out."


_PURPOSES = {"band": "A band over a range", "calibrate": "calibrate"}


@message
def not_a_line(terms: Sequence[str]) -> str:
    return (
        "A band over a range needs a straight line in one numeric predictor, but the model has "
        f"{listed(terms) or 'no predictor'}. Leave {option('over')} out {_WHOLE_BAND}"
    )


@message
def no_slope(purpose: str, variable: str) -> str:
    return f"{_PURPOSES[purpose]} needs a slope, but {variable} is constant in the rows used."


@message
def outside_range(column: str, span: str) -> str:
    return f"{column} is outside its range in the data, {span}"


@message
def far_from_data(*, within_ranges: bool) -> str:
    what = "each predictor is within its range, but their combination is" if within_ranges else "the point is"
    return f"{what} far from the data"


@message
def estimate_outside_range(column: str, span: str) -> str:
    return f"the estimate is outside the range of {column} in the data, {span}"


@message
def extrapolation(places: Sequence[tuple[str, str]]) -> str:
    """Each place is some rows, and how they lie beyond the data."""
    first = "; ".join(f"at {rows}, {how}" for rows, how in places[:5])
    more = "; and in other columns" if places[5:] else ""
    return f"Extrapolation: {first}{more}. The intervals there hold only if the model's form does."


@message
def missing_predictor(rows: str) -> str:
    return f"A predictor is missing at {rows}, so the results there are undefined."


@message
def not_estimable(rows: str) -> str:
    return (
        f"The mean response is not estimable at {rows}: the data have an empty cell there, or "
        "columns are aliased in a way that the new values do not follow."
    )


@message
def missing_weight(rows: str) -> str:
    return f"The weight is missing at {rows}, so the interval there is undefined."


@message
def missing_null(rows: str) -> str:
    return f"The null is missing at {rows}, so the test there is undefined."


@message
def undefined_error(rows: str) -> str:
    return (
        f"The robust standard error is undefined at {rows}: the mean there rests on one row or one cluster."
    )


@message
def missing_response(rows: str) -> str:
    return f"y is missing at {rows}, so the results there are undefined."


@message
def no_inverse(rows: str) -> str:
    return f"No one value of the predictor has that mean at {rows}."


@message
def in_days(what: str) -> str:
    return f"{what} in days (for a date, since 1970-01-01)."


@message
def robust_mean(covariance: str, *, about_cases: bool) -> str:
    used = f"The error of the fitted mean uses the {covariance} covariance."
    if not about_cases:
        return used
    return (
        f"{used} A new case's own scatter has no robust form: it is assumed normal, with the same variance "
        "everywhere, and independent of the fitted rows."
    )


@message
def tolerance_limits(mean_of: int, weighted: bool) -> str:
    divisors = [name for name, used in (("mean_of", mean_of > 1), ("weight", weighted)) if used]
    scatter = f"sigma / √({' × '.join(divisors)})" if divisors else "sigma"
    return f"std_error is that of the fitted mean. The limits are estimate ± factor × {scatter}."


@message
def no_joint_test(covariance: str, dimensions: int) -> str:
    return (
        f"The {covariance} covariance gives no joint test in {dimensions} dimensions, as with too few "
        f"clusters, so the limits are undefined. {call('predict', adjust='bonferroni')} needs none."
    )


@message
def hold_together(size: int, *, scheffe: bool, tested: bool) -> str:
    method = "Scheffé's" if scheffe else "Bonferroni's"
    likewise = ", and the p-values are adjusted likewise" if tested else ""
    return f"The {size:,} intervals hold together, by {method} method{likewise}."


@message
def band_holds(multiplier: str, *, everywhere: bool) -> str:
    reach = "at once (Working-Hotelling)" if everywhere else "of the range at once"
    return f"The band holds for the mean at every point {reach}, with multiplier {multiplier}."


@message
def not_numbers(name: str) -> str:
    return f"{name} must be a finite number, or a list of them."


@message
def calibration_needs_weights() -> str:
    return (
        "The model is weighted, so calibrate needs each new case's weight. Pass "
        f"{either('weights=', '--new-weights')}."
    )


@message
def weights_length(weights: int, responses: int) -> str:
    return f"weights has {counted(weights, 'value')}, and y has {responses:,}."


@message
def weight_not_positive(weight: float) -> str:
    return f"weights has {weight:g}, but a new case's weight must be positive."


@message
def unbounded_calibration(column: str) -> str:
    return (
        "The slope is not clearly different from zero at this level, so the interval is unbounded. It is "
        f"every value of {column}, or the two rays outside gap_lower to gap_upper, where those are given."
    )


@message
def turned_back(variable: str, column: str) -> str:
    return f"The line is straight in {variable}; the results are turned back into values of {column}."


@message
def values_of_variable(variable: str) -> str:
    return f"Results are values of {variable}, not of the columns in it."


@message
def rows_need_names(columns: Sequence[str]) -> str:
    return (
        "For this formula, new rows need names. Give a table or a dict with "
        f"{listed(map(quoted, columns)) or 'no columns'}."
    )


@message
def wrong_shape(columns: Sequence[str], shape: tuple[int, ...]) -> str:
    return (
        f"New rows need a column each for {listed(map(quoted, columns)) or 'no columns'}, but their shape "
        f"is {shape}."
    )


@message
def bad_row_value(column: str, value: float, place: str, *, weight: bool) -> str:
    rule = "a new case's weight must be positive and finite" if weight else "a null must be finite"
    return f"{quoted(column)} is {value:g} at {place}, but {rule}."


@message
def content_alone() -> str:
    return (
        f"{subject('content')} is the share that a tolerance interval holds. Add "
        f"{option('interval', 'tolerance')}."
    )


@message
def scheffe_tolerance() -> str:
    return f"Scheffé's method has no form for tolerance intervals. Use {option('adjust', 'bonferroni')}."


@message
def robust_tolerance(covariance: str) -> str:
    return (
        f"A tolerance interval has no form for the {covariance} covariance: it needs independent normal "
        f"errors of equal variance. If they are so, fit without {option('cov')} and {option('cluster')}."
    )


@message
def range_needs_column(variable: str) -> str:
    return (
        f"{option('over')} needs a numeric column, or its log, exp or sqrt, not {variable}. Leave "
        f"{option('over')} out {_WHOLE_BAND}"
    )


@message
def band_range(span: str) -> str:
    return f"The range is {span}; the band says nothing beyond it."


@message
def range_end(end: int) -> str:
    return f"the {('lower', 'upper')[end]} end of {option('over')}"


@message
def bad_range(column: str, given: str) -> str:
    return f"{subject('over')} must be two finite values of {column}, the lower first, not {given}."


@message
def outside_band(span: str, place: str) -> str:
    return (
        f"The band is for {span}, but {place} is outside that range. Widen {option('over')}, or leave the "
        "row out."
    )
