"""Functions of the coefficients that are not linear."""

from lminfer.errors import quoted
from lminfer.text.message import call, message, option


@message
def undefined_at_estimate(function: str) -> str:
    return (
        f"{quoted(function)}, or its slope, is undefined or too large at the estimates, as with the log of a "
        "negative number or a division by zero."
    )


@message
def flat(function: str) -> str:
    return f"{quoted(function)} does not change with the coefficients at their estimates, so it has no error."


@message
def not_smooth(function: str) -> str:
    return f"{quoted(function)} jumps, as floor does, so it has no standard error."


@message
def too_large(most: int) -> str:
    return (
        f"A function that is not linear may have at most {most:,} names, numbers and operations. Shorten it."
    )


@message
def delta_method(function: str) -> str:
    return (
        f"The interval and test for {function} are approximate, by the delta method: it is no function of "
        "one linear quantity, or of one ratio, that can be inverted."
    )


@message
def null_out_of_reach(function: str, null: float) -> str:
    return f"{function} can never be {null:g}, so any data reject that null. Write another after =."


@message
def weak_denominator(function: str) -> str:
    return (
        f"The denominator in {function} is not clearly different from zero at this level, so Fieller's "
        "interval for the ratio is unbounded."
    )


@message
def two_pieces(function: str) -> str:
    return (
        f"The confidence set for {function} is in two pieces: it runs from lower to upper, but leaves out "
        "gap_lower to gap_upper."
    )


@message
def no_margin(function: str) -> str:
    return (
        f"{option('margin')} needs a linear quantity, not {quoted(function)}. For equivalence at 5%, see "
        f"whether the interval with {option('level', 0.9)} lies within your bounds."
    )


@message
def one_sided_level(function: str) -> str:
    return f"A one-sided limit for {quoted(function)} needs a level above 0.5."


@message
def ratio_resampled(function: str) -> str:
    return (
        f"Fieller's interval for {quoted(function)} has no resampled form. Leave {option('reference')} out, "
        f"or test one value of a / b as in {call('estimate', 'a = 2*b')}."
    )


@message
def ratio_adjusted(function: str, adjust: str) -> str:
    return (
        f"{option('adjust', adjust)} needs the rows' correlations, which for {quoted(function)} depend on "
        f"the unknown ratio. Use {option('adjust', 'holm')}."
    )


@message
def not_linear() -> str:
    return (
        "The hypothesis is not linear: here a coefficient may only be multiplied or divided by a number. "
        f"Write a / b = 2 as a = 2*b, or test it alone with {call('estimate')}, which takes any function."
    )


@message
def power_or_coefficient(base: str, power: str, coefficient: str) -> str:
    return (
        f"{base}^{power} may be a power of the coefficient {base}, or the coefficient {coefficient}. Write "
        f"({base})^{power} for the first, and `{coefficient}` for the second."
    )
