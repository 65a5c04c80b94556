"""Matrices, quantiles, and models from a table of groups."""

from collections.abc import Sequence

from lminfer.errors import quoted
from lminfer.text.message import call, either, message, option


@message
def matrix_lacks_effects(name: str) -> str:
    return (
        f"{name} would lack the absorbed or random effects, so it would not give this fit. "
        "Write the factors as ordinary terms."
    )


@message
def weighted_matrices() -> str:
    return "With weights W, the inverse is that of XᵀWX, Q is that of √W·X, and H = X(XᵀWX)⁻¹XᵀW."


@message
def hat_too_large(rows: int, most: int) -> str:
    return f"H has {rows:,} columns, and the limit is {most:,}. {call('influence')} has its diagonal."


@message
def degrees_needed(distribution: str, count: int) -> str:
    if not count:
        return f"The normal distribution takes no {option('df')}."
    example = option("df", 28) if count == 1 else either("df=(1, 28)", "--df 1,28")
    return f"The {distribution} distribution needs its degrees of freedom, as in {example}."


@message
def share_or_value() -> str:
    return f"Give either a probability, such as 0.975, or a value of the statistic as {option('tail')}."


def _spelt(argument: str) -> str:
    return either(argument, f"--{argument.removesuffix('s')}")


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


@message
def no_coefficient(name: str, hint: str) -> str:
    return f"The model has no coefficient {quoted(name)}. {hint}"
