"""Matrices, quantiles, and models from a table of groups."""

from lminfer.errors import quoted
from lminfer.text.message import call, either, fixed, message

weighted_matrices = fixed(
    "With weights W, the inverse is that of XᵀWX, Q is that of √W·X, and H = X(XᵀWX)⁻¹XᵀW."
)


@message
def matrix_lacks_effects(name: str) -> str:
    return (
        f"{name} would lack the absorbed or random effects, so it would not give this fit. "
        "Write the factors as ordinary terms."
    )


@message
def hat_too_large(rows: int, most: int) -> str:
    return f"H has {rows:,} columns, and the limit is {most:,}. {call('influence')} has its diagonal."


def _spelt(argument: str) -> str:
    return either(argument, f"--{argument.removesuffix('s')}")


@message
def no_coefficient(name: str, hint: str) -> str:
    return f"The model has no coefficient {quoted(name)}. {hint}"
