"""Plots: their captions, and why one cannot be drawn."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import either, fixed, message, option, subject

hollow_marks = fixed("A hollow mark has no interval, as its error cannot be estimated.")
partial_residuals = fixed("Points are partial residuals (line + residual).")
prediction_assumes = fixed("The prediction interval assumes equal variances.")
gaps_in_intervals = fixed("Where no interval is drawn, the error cannot be estimated.")
area_is_weight = fixed("A point's area shows its weight or frequency.")
bars_together = fixed("They allow for the number of comparisons.")
contour_points = fixed("Points are the data's settings; far from them the surface is an extrapolation.")


def _plot(kind: str) -> str:
    return either(f"plot.{kind}()", f"the {kind} plot")


@message
def together(notes: Sequence[str]) -> str:
    """A table's notes, as the reason why its plot is refused."""
    return " ".join(map(str, notes))


@message
def standard_errors(covariance: str) -> str:
    return f"Standard errors: {covariance}."


@message
def some_are_named(count: int, noun: str, step: int) -> str:
    return f"Of {counted(count, noun)}, one in {step:,} is named."


@message
def bars(level: str) -> str:
    return f"Bars are {level} confidence intervals."


@message
def aliased_left_blank(count: int) -> str:
    return f"Aliased, and so left blank: {count:,}."


@message
def left_blank(count: int) -> str:
    return f"Not estimable, and so left blank: {count:,}."


@message
def simulated_errors(description: str) -> str:
    return f"The errors are {description}."


@message
def ellipse_needs_two(names: Sequence[str]) -> str:
    example = either('region("x1", "x2")', "region x1 x2")
    return (
        f"An ellipse needs two coefficients, not {len(names):,} ({listed(map(quoted, names), most=5)}). "
        f"Name two, as in {example}."
    )


@message
def null_off_the_plot(place: str, verdict: str) -> str:
    return f"The null {place} is off the plot, and so {verdict}."


@message
def null_needs_two(names: Sequence[str], given: int) -> str:
    return f"{subject('null')} needs two values, for {listed(map(quoted, names))}, not {given:,}."


@message
def f_has_no_direction() -> str:
    return f'An F test has no direction. For {option("alternative")}, give one equation, such as "x = 0".'


@message
def no_axis(name: str) -> str:
    return (
        f"{quoted(name)} is neither a factor nor a column of numbers, so it has no axis. Convert it in the "
        f"data, or use {_plot('adjusted')}."
    )


@message
def too_many_lines(count: int, limit: int) -> str:
    return f"That is {count:,} lines; the limit is {limit}. Choose levels with {option('at')}."


@message
def bad_along(given: str) -> str:
    return f"along must name one predictor, not {given}."


@message
def nothing_varies() -> str:
    return (
        "The model has no numeric column or factor that varies, so there is no line to draw. For its "
        f"estimate, use {_plot('coefficients')}."
    )


@message
def one_value(name: str) -> str:
    span = either(f'at={{"{name}": [low, high]}}', f"--at {name}=LOW,HIGH")
    return (
        f"{quoted(name)} has one value, so there is no line along it. Give it a range with {span}, or "
        f"choose another {either('with along=', 'after the word fit')}."
    )


@message
def held_at(values: Sequence[str]) -> str:
    return f"Held at {listed(values, most=4)}."


@message
def averaged_over(factors: Sequence[str]) -> str:
    return f"Averaged over the levels of {listed(factors, most=4)}."


@message
def range_from_summary(deviations: int) -> str:
    return f"With no rows known, the range is the mean ± {deviations} standard deviations."


@message
def beyond_the_data(columns: Sequence[str]) -> str:
    return f"This goes beyond the data's range of {listed(columns)}."


@message
def no_residuals(plot: str, exact_fit: str) -> str:
    return f"There is no {plot} to draw. {exact_fit}"


@message
def too_few_df(plot: str, needed: int, df: int) -> str:
    return f"A {plot} needs {needed} residual degrees of freedom, and this fit has {df}. Use fewer terms."


@message
def leverage_one_not_shown(rows: int) -> str:
    return f"Not shown: {counted(rows, 'row')} of leverage 1, fitted exactly."


@message
def largest_cooks_distance(distance: str) -> str:
    return f"The largest Cook's distance is {distance}; near 1 is large."


@message
def several_coefficients(term: str, names: Sequence[str]) -> str:
    return (
        f"{quoted(term)} has {len(names):,} coefficients, and this plot shows one. Name "
        f"{listed(map(quoted, names), most=5, last='or')}."
    )


@message
def aliased(name: str) -> str:
    return f"{quoted(name)} is aliased: nothing is left of it after adjusting for the other terms."


@message
def line_not_estimable(along: str) -> str:
    return (
        f"The mean response cannot be estimated along {quoted(along)} with the rest held: columns are "
        "collinear, or combinations of levels have no rows. Drop the aliased terms, or choose levels with "
        f"{option('at')}."
    )


@message
def rows_not_shown(rows: int) -> str:
    return f"Not shown: {counted(rows, 'row')} that no line here describes."


@message
def no_intervals(kinds: Sequence[str]) -> str:
    return f"These errors give no {' and no '.join(kinds)}."


@message
def density(rows: float) -> str:
    return f"Grey is the log density of {rows:,.0f} rows; outlying ones are dots."


@message
def overlapping(rows: float) -> str:
    return f"Of {rows:,.0f} rows, those that would overlap share a point."


@message
def decision(p_value: str, verdict: str, alpha: float) -> str:
    return f"{p_value}: the null is {verdict} at α = {alpha:g}."


@message
def not_axes(given: str) -> str:
    return f"ax must be one Matplotlib Axes, as from plt.subplots(), not {given}."


@message
def shaded_slopes(level: str) -> str:
    return f"Shading is the {level} confidence interval at each point. Slopes are averaged over the rows."


@message
def contour_needs_two(a: str, b: str) -> str:
    return (
        f"Contours need two different numeric predictors, not {quoted(a)} and {quoted(b)}. For a factor, "
        f"use {_plot('fit')}."
    )


@message
def contour_is_one_surface() -> str:
    return f"Contours show one surface. Give each other predictor at most one value in {option('at')}."


@message
def column_unusable(name: str, *, empty: bool) -> str:
    fault = "has no value in the rows used" if empty else "holds values of more than one type"
    return f"{quoted(name)} {fault}, so it gives no axis."


@message
def rows_lack(rows: int, name: str) -> str:
    return f"Not shown: {counted(rows, 'row')} with no value of {name}."


@message
def one_hypothesis(count: int) -> str:
    return f'This plot shows one hypothesis, such as "x = 0", not {count:,}.'


@message
def centres(*, inside: bool) -> str:
    return f"{'Each' if inside else 'Neither'} interval holds the other's centre."


@message
def no_split() -> str:
    return (
        "Deviations from the mean split in two only for a model with an intercept, and with no offset and no "
        f"absorbed or random effects. Use {_plot('residuals')}."
    )


@message
def squares_add(total: str, regression: str, error: str, *, weighted: bool) -> str:
    how = "Squared, weighted and summed" if weighted else "Squared and summed"
    return f"{how}: SST = SSR + SSE, or {total} = {regression} + {error}."


@message
def some_rows_drawn(shown: int, rows: int) -> str:
    return f"{shown:,} of {rows:,} rows are drawn."
