"""Models from summary statistics or a table of groups, and summaries that no data can have."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import either, message


def _spelt(argument: str) -> str:
    return either(argument, f"--{argument.removesuffix('s')}")


@message
def unknown_response(response: object, hint: str) -> str:
    return f"The response {quoted(response)} is not one of the names in {_spelt('means')}. {hint}"


@message
def bad_n(given: str) -> str:
    return f"n is the number of rows, so it must be a whole number, at most 2^53, not {given}."


@message
def too_few_rows(n: float) -> str:
    return f"n = {n:.0f} is too few rows: a standard deviation needs at least 2."


@message
def too_many_variables(argument: str, count: int, limit: int) -> str:
    return f"{argument} has {count:,} variables; the limit is {limit:,}."


@message
def name_not_text(argument: str, given: str) -> str:
    return f"Each variable in {_spelt(argument)} needs a name in text, not {given}."


@message
def named_twice(argument: str, name: str) -> str:
    return f"{_spelt(argument)} names {quoted(name)} twice."


@message
def not_finite(argument: str, name: str, given: str) -> str:
    return f"{_spelt(argument)} must give {quoted(name)} a finite number, not {given}."


@message
def no_mean(name: str, hint: str) -> str:
    return (
        f"{quoted(name)} has a standard deviation in {_spelt('sds')}, but no mean in {_spelt('means')}. "
        f"{hint}"
    )


@message
def no_deviation(names: Sequence[str]) -> str:
    return f"{_spelt('sds')} has no standard deviation for {listed(map(quoted, names))}."


@message
def negative_deviation(name: str, value: float) -> str:
    return f"The standard deviation of {quoted(name)} is {value:g}, but none can be negative."


@message
def zero_deviation(name: str) -> str:
    return (
        f"The standard deviation of {quoted(name)} is zero. A variable that never varies has no correlation "
        "with anything, so it cannot be part of a regression."
    )


@message
def bad_correlations(names: Sequence[str], shape: tuple[int, ...] | None = None) -> str:
    count, found = len(names), ""
    needed = f"a {count} by {count} matrix of correlations, in the order {listed(map(quoted, names))}"
    if count == 2:
        needed = f"one number, or {needed}"
    if shape is not None:
        found = "; it is one number" if set(shape) <= {1} else f"; it is of shape {shape}"
    return f"With {counted(count, 'variable')}, corr must be {needed}{found}."


@message
def diagonal_not_one(name: str, value: float) -> str:
    return (
        f"The correlation of {quoted(name)} with itself must be 1, but the diagonal of corr has "
        f"{value:.15g}. If these are covariances, divide each by the two standard deviations."
    )


@message
def correlation_beyond_one(first: str, second: str, value: float) -> str:
    return (
        f"The correlation of {quoted(first)} and {quoted(second)} is {value:.15g}, but a correlation lies "
        "between -1 and 1."
    )


@message
def asymmetric(first: str, second: str, above: float, below: float) -> str:
    return (
        f"The correlation of {quoted(first)} and {quoted(second)} is {above:.15g} above the diagonal of "
        f"corr and {below:.15g} below it. The matrix must be symmetric."
    )


@message
def impossible_correlations(conflict: str) -> str:
    return (
        f"No data can have this correlation matrix (it is not positive semi-definite): {conflict}. Check "
        "for a wrong sign or order, or give more digits."
    )


@message
def too_few_for_correlations(n: int, least: int) -> str:
    cause = "two points lie on a line" if n == 2 else f"{n:,} points span only {n - 1:,} dimensions"
    return (
        f"n = {n:,} is too few rows for these correlations, which need at least {least:,}: {cause}, so the "
        "fit would have to be exact. Check n."
    )


@message
def conflicting_triple(
    a: str, first: float, b: str, second: float, c: str, least: float, most: float, third: float
) -> str:
    return (
        f"if {a} has a correlation of {first:g} with {b} and {second:g} with {c}, then that of {b} and {c} "
        f"must lie between {least:.6g} and {most:.6g}, not {third:g}"
    )


@message
def negative_variance(names: Sequence[str]) -> str:
    return f"some combination of {listed(map(quoted, names))} would have a negative variance"


@message
def deviation_lost(name: str, deviation: float, mean: float) -> str:
    return (
        f"The standard deviation of {quoted(name)}, {deviation:g}, is lost in the rounding of its mean, "
        f"{mean:g}. Subtract a constant from that mean."
    )


@message
def not_by_level(argument: str) -> str:
    example = either('{"a": 12, "b": 9}', "a=12,b=9")
    return f"{_spelt(argument)} must give a number for each level, as in {example}."


@message
def group_lacks(level: str, argument: str) -> str:
    return f"The group {quoted(level)} has no number in {_spelt(argument)}."


@message
def bad_group_size(level: str, size: float) -> str:
    return f"The size of the group {quoted(level)} must be a whole number from 1 up, not {size:g}."


@message
def same_name(name: str) -> str:
    return f"The factor and the response are both called {quoted(name)}. Give each its own name."


@message
def needs_means() -> str:
    return f"This needs the variables' means, which the summary did not have. Give them as {_spelt('means')}."


@message
def no_intercept_without_means(*, about: Sequence[str]) -> str:
    return "The means were not given, so the intercept is unknown. The slopes and their tests need none."
