"""Models that cannot be built from a formula, and new rows that do not suit one."""

from lminfer.errors import quoted
from lminfer.text.message import fixed, message

no_terms = fixed('The formula has no terms. For a mean alone, write "y ~ 1".')
no_response = fixed('The formula has no response. Put it before the ~, as in "y ~ x".')
product_too_long = fixed("This term multiplies too many numeric columns. Use interactions of fewer.")


@message
def too_many_coefficients(limit: int) -> str:
    return f"The model is past the limit of {limit:,} coefficients. Use fewer terms."


@message
def text_response(response: str, expression: str) -> str:
    return (
        f"The response {quoted(response)} is text, and a linear model needs numbers. If it holds numbers, "
        f'use numeric({expression}); for one level against the rest, I({expression} == "level").'
    )


@message
def response_is_predictor(name: str) -> str:
    return f"The response {name} is also a predictor. Take it out of the right side."


@message
def reference_without_rows(level: object, factor: str, hint: str) -> str:
    return f"The reference level {quoted(level)} has no rows in {quoted(factor)}. {hint}"


_NEEDED = {"number": "a number", "date": "a date such as 2025-01-31", "boolean": "True or False"}


@message
def wrong_kind(column: str, value: object, place: str, kind: str) -> str:
    return f"{quoted(column)} is {quoted(value)} at {place}, but the model needs {_NEEDED[kind]}."


@message
def unseen_level(factor: str, level: str, place: str, hint: str) -> str:
    return f"{quoted(factor)} is {quoted(level)} at {place}, but the fit had no such level. {hint}"


@message
def degree_too_high(limit: int) -> str:
    return f"This is of a degree above the limit of {limit}. Use lower powers, or spline(x, 4)."
