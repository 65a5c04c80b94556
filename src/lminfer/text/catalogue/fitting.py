"""Fitting: what a careful analyst must know about a fit, and why rows cannot be fitted or read again."""

from collections.abc import Mapping, Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import either, fixed, message, option

# What a note is `about` if it concerns R² and the overall F test, and no coefficient.
OVERALL = "the overall fit"
_KINDS = {"number": "numbers", "date": "dates", "text": "text", "boolean": "Booleans"}
_EXACT_BECAUSE = {
    "no spare rows": ", as there are as many coefficients as rows",
    "constant response": ", as the response is constant",
    "zero residuals": "",
    "rounding": " but for rounding in the data",
}

product_overflows = fixed(
    "A power or product in the formula is beyond floating point. Change its columns' units."
)


@message
def exact_fit(cause: str) -> str:
    """The one wording, for every table, plot and page."""
    outcome = "may mean nothing" if cause == "rounding" else "are undefined"
    return f"The fit is exact{_EXACT_BECAUSE[cause]}, so tests, intervals and diagnostics {outcome}."


@message
def causes_of_dropping(missing: Mapping[str, int], weightless: int, others: Sequence[str] = ()) -> str:
    causes = [f"{count:,} missing {name}" for name, count in missing.items() if count]
    if weightless:
        causes.append(f"{weightless:,} with a weight of zero")
    return listed([*causes, *others], most=30)


@message
def aliased(name: str, earlier: Sequence[str], *, about: Sequence[str]) -> str:
    cause = f"a linear combination of {listed(earlier)}" if earlier else "zero in every row"
    if list(earlier) == ["Intercept"]:
        cause = "constant, like the Intercept"
    return f"{name} is aliased: it is {cause}. Its estimate is undefined."


def _groups(groups: Sequence[Sequence[str]]) -> str:
    more = "; and others" if groups[5:] else ""
    return "; ".join(listed(map(quoted, group)) for group in groups[:5]) + more


@message
def empty_cells(*, about: Sequence[str]) -> str:
    return f"No rows fall in {listed(about)}, so the estimate there is undefined."


@message
def also_aliased(*, about: Sequence[str]) -> str:
    return f"Also aliased: {listed(about)}."


@message
def without_aliased(*, about: Sequence[str]) -> str:
    return "The other estimates are those of the model without the aliased columns."


@message
def one_level(factor: str, level: object) -> str:
    return f"{factor} is {quoted(level)} in every row used, so it has no levels to compare."


@message
def level_in_every_row(factor: str) -> str:
    return f"{factor} has a different level in every row, like an ID column. Leave it out."


@message
def levels_look_alike(factor: str, groups: Sequence[Sequence[str]]) -> str:
    return f"{factor} has levels that look alike: {_groups(groups)}. They are kept apart."


@message
def date_as_trend(column: str, *, about: Sequence[str]) -> str:
    return f"{column} is a date or time, taken as a trend in days (for a date, since 1970-01-01)."


@message
def dropped(rows: float, causes: str) -> str:
    return f"Dropped {counted(rows, 'row')}: {causes}."


@message
def no_constant(*, about: Sequence[str]) -> str:
    return (
        "The model has no constant, so R² and the overall F test are measured from zero, not from the mean."
    )


@message
def role_not_numbers(role: str, column: str, kind: str) -> str:
    return f"The {role} {quoted(column)} must be numbers, not {_KINDS[kind]}."


@message
def bad_weight(role: str, column: str, value: float, place: str, fractions: bool) -> str:
    rule = "are finite, and zero or positive"
    if fractions:
        rule = f"count rows, so they are whole numbers; others go in {option('weights')}"
    return f"{quoted(column)} is {value:g} at {place}, but {role} {rule}."


@message
def column_changes_type(column: str, kind: str, origin: str, other_kind: str, other_origin: str) -> str:
    there = "another part of it" if other_origin == origin else other_origin
    return (
        f"Column {quoted(column)} holds {_KINDS[kind]} in {origin}, but {_KINDS[other_kind]} in {there}. "
        "Give it one type throughout."
    )


@message
def no_rows(origin: str) -> str:
    return f"There are no rows in {origin}."


@message
def no_usable_rows(origin: str, rows: float, causes: str) -> str:
    return (
        f"There are no usable rows in {origin}: of {counted(rows, 'row')}, "
        f"{causes or 'every frequency is zero'}."
    )


@message
def role_given_as_values(role: str) -> str:
    return (
        f"The fit was given {role}= as values, which {option('data')} does not hold. Pass both when loading "
        f"the model, as in lm.load(path, data=..., {role}=...)."
    )


@message
def needs_rows() -> str:
    how = either(
        "loaded, merged, made from a summary, or fitted to an iterator that is used up. "
        "Pass the rows as data=",
        "saved, merged or made from a summary. Give the rows with --data FILE",
    )
    return f"This needs the model's rows, and it has none to read: it was {how}."


@message
def rows_changed(origin: str, found: int | None, fitted: int) -> str:
    differs = (
        "its values differ" if found is None else f"it has {counted(found, 'usable row')}, not {fitted:,}"
    )
    return (
        f"The rows in {origin} have changed since the fit, or are other rows: {differs}. Fit again, or pass "
        f"the original rows as {option('data')}."
    )


@message
def formula_comes_first(given: str) -> str:
    return f'The formula comes first, as in lm.fit("y ~ x", data), but this is {given}.'
