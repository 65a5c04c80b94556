"""Reference distributions: their quantiles, and the normal and χ² in place of t and F."""

from lminfer.errors import counted
from lminfer.text.message import either, fixed, message, option

asymptotic = fixed(
    "The reference is asymptotic: z and χ² replace t and F, which is right only in large samples."
)
leverage_unchecked = fixed("Leverage was not checked, because the model's rows cannot be read again.")


@message
def sigma_not_known(covariance: str) -> str:
    return (
        f"{option('sigma')} gives every error one known variance, but this model has {covariance} standard "
        f"errors, which assume none. Fit it with classical errors, or leave out {option('sigma')}."
    )


@message
def sigma_known(sigma: float) -> str:
    return f"σ is taken as known, {sigma:.15g}, so z and χ² replace t and F."


@message
def few_rows(rows: int, rank: int, needed: int) -> str:
    return (
        f"There are too few rows a parameter for it: {counted(rows, 'row')} for "
        f"{counted(rank, 'coefficient')}, where about {needed} each are needed. P-values may be too small; "
        f"use {option('reference', 'exact')}."
    )


@message
def needs_many(units: str) -> str:
    return (
        f"With {units} it needs many {units}, not just many rows; {option('reference', 'exact')} allows "
        "for few."
    )


@message
def leverage_dominates(row: int, leverage: float, average: float) -> str:
    return (
        f"The leverage of row {row} dominates: {leverage:.3g}, against an average of {average:.3g}. If the "
        "errors are not normal, the estimates that rest on it are not normal either, however many other "
        "rows there are."
    )


@message
def degrees_needed(distribution: str, count: int) -> str:
    if not count:
        return f"The normal distribution takes no {option('df')}."
    example = option("df", 28) if count == 1 else either("df=(1, 28)", "--df 1,28")
    return f"The {distribution} distribution needs its degrees of freedom, as in {example}."


@message
def share_or_value() -> str:
    return f"Give either a probability, such as 0.975, or a value of the statistic as {option('tail')}."
