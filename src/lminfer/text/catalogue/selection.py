"""Choosing the rows to fit."""

from lminfer.errors import counted
from lminfer.text.message import message, option, unless_shared


@message
def rows_chosen(condition: str, kept: int, rows: int) -> str:
    share = f"{kept:,} of {counted(rows, 'row')}" if kept < rows else f"all {counted(rows, 'row')}"
    return f"Used only the rows where {condition}, which holds in {share}."


@message
def none_chosen(condition: str, origin: str) -> str:
    return f"{condition} holds in no row of {unless_shared(origin, 'the data')}. Change {option('where')}."


@message
def not_text(kind: str) -> str:
    return f"The condition is text, as in {option('where', 'age >= 20 & dose > 0')}, not of type {kind}."


@message
def not_a_condition(expression: str) -> str:
    return (
        f"{expression} is not true or false in each row. Compare it with a value, as in {expression} == ..."
    )


@message
def learns(call: str) -> str:
    return f"{call} depends on which rows are used, so it cannot choose or group them. Use fixed numbers."
