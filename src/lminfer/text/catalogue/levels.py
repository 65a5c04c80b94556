"""Levels that may not be what they seem."""

from collections.abc import Sequence

from lminfer.errors import listed, quoted
from lminfer.text.message import message, option


@message
def look_alike(
    column: str, groups: Sequence[Sequence[str]], count: int, case_only: bool, role: str | None
) -> str:
    shown = "; ".join(listed(map(quoted, group), most=4) for group in groups)
    more = f"; and {count - len(groups):,} more such sets" if count > len(groups) else ""
    join, keep = f"{'lower' if case_only else 'clean'}({column})", f"factor({column})"
    if role:
        join, keep = option(role, join), option(role, keep)
    return (
        f"{column} has levels that differ only in {'letter case' if case_only else 'how they are typed'}: "
        f"{shown}{more}. If they are the same, {join} joins them. If not, {keep} keeps them apart."
    )


@message
def stray_words(column: str, words: Sequence[str]) -> str:
    return (
        f"{column} is text that spells numbers, but for {listed(map(quoted, words), most=3)}. Make it "
        f"numbers, with such values missing; or, if each value is a level, write factor({column})."
    )


@message
def numerals_as_levels(column: str) -> str:
    return f"{column} is text, so each of its numbers is a level. For one slope, write numeric({column})."


@message
def constant_within(names: Sequence[str], factor: str, *, about: Sequence[str]) -> str:
    verb = "is" if len(names) == 1 else "are"
    return (
        f"{listed(names, most=4)} {verb} constant within the levels of {factor}, and {verb} undefined: the "
        "effects of those levels include any such effect, and the data cannot tell them apart."
    )


@message
def given_values_look_alike(role: str, levels: Sequence[str]) -> str:
    return (
        f"The values of {option(role)} include {listed(map(quoted, levels), most=4)}, which look alike. "
        f"Spell them the same, or keep them apart as a column g, with {option(role, 'factor(g)')}."
    )


@message
def digits_differ(factor: str) -> str:
    return (
        f"{factor} has levels that differ only in their last digits, from a model that release 0.1.0 saved. "
        "Fit its rows again."
    )


@message
def dates_and_durations(factor: str) -> str:
    return (
        f"{factor} has dates in one part of the data, and times or durations in another. Give the column "
        "one type. If a model was saved with its durations as dates in 1970, fit it again."
    )
