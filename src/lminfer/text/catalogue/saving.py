"""Saved models, and models that are merged or updated."""

from collections.abc import Mapping, Sequence

from lminfer.errors import listed, quoted
from lminfer.text.message import either, fixed, message, option

repeated_column = fixed("A column of the cross-products is repeated.")
too_large = fixed("The model is too large to save. Use fewer terms or levels.")
bad_shape = fixed("An array has no valid shape.")


@message
def impossible_value(what: str) -> str:
    return f"its {what} cannot be right"


@message
def damaged(path: str, cause: str) -> str:
    return f"The saved model '{path}' is damaged: {cause}. Copy it again, or fit and save it again."


@message
def not_a_model(path: str) -> str:
    return f"'{path}' is not a saved model. Give a file that {either('model.save or ', '')}--save wrote."


@message
def newer_format(path: str, version: int, known: int) -> str:
    return (
        f"The saved model '{path}' has format version {version}, which is newer than this lminfer reads "
        f"({known}). Upgrade lminfer."
    )


_FIT_TOGETHER = "Fit all the rows together instead; a list of files or tables will do."


@message
def robust_errors(who: str, covariance: str) -> str:
    return (
        f"Cannot add rows to {who}: it has robust errors ({covariance}), which need a pass over all the "
        f"rows. {_FIT_TOGETHER}"
    )


@message
def formulas_differ(first: str, second: str, differences: Sequence[str]) -> str:
    return (
        f"The formulas differ, {quoted(first)} and {quoted(second)}: {', and '.join(differences)}. Fit one "
        "formula to every part."
    )


@message
def roles_differ(role: str, columns: Mapping[str, str | None]) -> str:
    uses = (f"{model} has {quoted(name) if name else 'none'}" for model, name in columns.items())
    return f"The {role} differ: {listed(uses)}. Fit every part with the same {option(role)}."


@message
def level_types_differ(factor: str, as_text: str, as_numbers: str) -> str:
    return (
        f"The levels of {quoted(factor)} are text in {as_text}, but numbers in {as_numbers}. Give them one "
        "type throughout."
    )


@message
def learnt_differently(expression: str, origin: str) -> str:
    return (
        f"{expression} is inside another expression, where it cannot be redone, and all the rows would give "
        f"it other values than {origin} used. Write it with fixed numbers, as in (x - 50) / 10, or fit all "
        "the rows together."
    )


@message
def role_unknown(role: str) -> str:
    return f"The model has no {role}, so the new rows cannot have any. {_FIT_TOGETHER}"


@message
def role_needed(role: str) -> str:
    return f"The model's {role} were given as values. Pass those of the new rows as {option(role)}."
