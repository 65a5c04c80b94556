"""Arguments that are wrong whatever the data, and limits of the machine."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted, suggestion
from lminfer.text.message import either, fixed, message, option, subject

nothing_to_merge = fixed("There are no models to merge.")
sparse_matrix = fixed("X is a sparse matrix. Pass X.toarray(), or give lm.fit the factors that it encodes.")
ragged_matrix = fixed("The rows of X differ in length.")


@message
def not_a_probability(name: str, given: str, number: float) -> str:
    hint = f" For {number:g}%, write {option(name, float(f'{number / 100:g}'))}." if 1 < number < 100 else ""
    return f"{subject(name)} must be a number between 0 and 1, not {given}.{hint}"


@message
def not_positive(name: str, given: str) -> str:
    return f"{subject(name)} must be a positive number, not {given}."


@message
def not_a_count(name: str, given: str, least: int, most: float) -> str:
    limit = "up" if most == float("inf") else f"to {most:,.0f}"
    return f"{subject(name)} must be a whole number from {least} {limit}, not {given}."


@message
def not_a_choice(name: str, given: str, choices: Sequence[str]) -> str:
    return f"{subject(name)} must be {listed(map(quoted, choices), last='or', most=20)}, not {quoted(given)}."


@message
def not_text(name: str, given: str) -> str:
    return f"{subject(name)} must be text, not {given}."


@message
def not_names(name: str, given: str) -> str:
    return f"{subject(name)} takes a column's name{either(' or a list of names', '')}, not {given}."


@message
def not_a_path(given: str) -> str:
    return f"Give the path of a file, not {given}."


# What each option that takes a mapping maps, and an example.
_MAPPINGS = {
    "at": ("predictors to values", '{"x": [10, 20]}'),
    "labels": ("names to what is printed", '{"educ": "Education"}'),
    "means": ("each name to a number", '{"x": 12, "y": 0.4}'),
    "null": ("coefficients to values", '{"x": 0.5}'),
    "rows": ("labels to a value for each model", '{"Sample": ["All", "Adults"]}'),
    "sds": ("each name to a number", '{"x": 3, "y": 0.1}'),
}


@message
def not_a_mapping(name: str, given: str) -> str:
    what, example = _MAPPINGS.get(name, _MAPPINGS["null"])
    return f"{name} must map {what}, as in {name}={example}, not {given}."


@message
def named_twice(name: str, item: str) -> str:
    return f"{subject(name)} names {quoted(item)} twice. Give it once."


@message
def in_both(item: str, first: str, second: str) -> str:
    spelt = first if first in ("term", "along") else subject(first)  # those two have no flag
    return f"{quoted(item)} is in both {spelt} and {subject(second)}. Leave it out of one."


@message
def unknown(noun: str, name: str, known: Sequence[str]) -> str:
    return f"There is no {noun} {quoted(name)}. {suggestion(name, known, f'{noun}s')}"


@message
def too_large(what: str, gigabytes: float, advice: str) -> str:
    return f"{what} would take {gigabytes:,.1f} GB, over half of this machine's memory. {advice}"


@message
def bad_thread_count(given: str) -> str:
    return f"LMINFER_THREADS must be a whole number from 1 up, not {quoted(given)}."


@message
def merge_needs_a_list(given: str) -> str:
    return f"merge takes a list of models, as in lm.merge([a, b]), not {given}."


@message
def cannot_merge(number: int, given: str) -> str:
    return f"merge takes models or their files, but models[{number}] is {given}."


@message
def role_not_needed(role: str) -> str:
    return (
        f"Leave out {option(role)}: it goes with {option('data')}, and only if the fit was given them as "
        "values."
    )


@message
def not_a_matrix(shape: tuple[int, ...]) -> str:
    return f"X must be a matrix with a row a case, but its shape is {shape}."


@message
def names_for_matrix(columns: int) -> str:
    return f"X has {counted(columns, 'column')}, so names needs as many different names."
