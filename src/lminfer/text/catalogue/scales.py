"""The response's scale: undoing its transform, choosing one, and judging a model by leaving rows out."""

from collections.abc import Sequence

from lminfer.errors import counted, listed
from lminfer.text.message import call, fixed, message, option, subject

boxcox_undefined = fixed(
    "Box-Cox needs a response that varies, and residual degrees of freedom to judge it by."
)
press_leaves_one_row = fixed(
    "One row is left out at a time, with the rest of its group or series kept and any variances held, so "
    "this says too little of the error in a new group or period."
)


def _undo() -> str:
    return option("scale", "response")


@message
def transformed(what: str, response: str, columns: Sequence[str], *, advise: bool) -> str:
    advice = f" {_undo()} undoes the transform." if advise else ""
    return f"{what} on the scale of {response}, not of {listed(columns)}.{advice}"


@message
def no_inverse(response: str, columns: Sequence[str]) -> str:
    return (
        f"{response} has no inverse: it is not a monotone function of one column over the range of "
        f"{listed(columns)}. Leave {_undo()} out."
    )


@message
def turned_back(response: str, name: str, *, medians: bool) -> str:
    worked = f"Estimates, limits and tests are worked out for {response}, then turned back to {name}."
    if not medians:
        return worked
    return (
        f"{worked} So an estimate is the median of {name}, not its mean, and std_error is the delta method's."
    )


@message
def beyond_range(response: str, name: str) -> str:
    return (
        f"Some results lie beyond the values that {response} can take. Each is given as the end of the range "
        f"of {name}, which may be infinite; an interval that is wholly beyond is undefined."
    )


@message
def outside_domain(name: str, value: float, response: str) -> str:
    given = "y" if name == "y" else subject(name)
    return f"{given} is {value:g}, where {response} is undefined or on another branch than the data's."


@message
def no_mean_of(response: str, name: str) -> str:
    return (
        f"The mean of several cases of {response} does not turn back into their mean {name}. Leave out "
        f"{option('mean_of')} or {_undo()}."
    )


@message
def ratios(response: str, of: str) -> str:
    return (
        f"Differences in {response} are turned back into ratios of {of}. Each test is of the "
        "ratio 1, and std_error is the delta method's."
    )


@message
def ratio_margin(margin: float) -> str:
    return (
        f"For ratios, {subject('margin')} is the upper bound, above 1, not {margin:g}: "
        f"{option('margin', 1.25)} tests that a ratio is between 0.8 and 1.25."
    )


@message
def differences_of_medians(response: str, name: str) -> str:
    return (
        f"Each mean of {response} is turned back into a median of {name}, and those are compared. Intervals "
        "and tests are approximate, by the delta method."
    )


@message
def no_medians(response: str, name: str) -> str:
    return (
        f"Differences in {name} need each mean of {response} to be estimable and within its range, and some "
        f"are not. Leave {_undo()} out."
    )


@message
def not_positive(response: str, least: float) -> str:
    return (
        f"Box-Cox needs a positive response, but {response} goes down to {least:g}. If a shift has a "
        "meaning, write it in the formula, as in I(y + 1)."
    )


@message
def boxcox_offset() -> str:
    return f"{call('boxcox')} changes the response's scale, on which the offset is given. Write it as a term."


@message
def boxcox_no_peak(reach: float) -> str:
    return (
        f"The likelihood is still rising at λ = {reach:.3g}, so no power is best. The response may vary too "
        "little, against its size, for a power to change its shape."
    )


@message
def boxcox_open(reach: float) -> str:
    return f"A limit is infinite where the likelihood has not fallen enough by |λ| = {reach:.3g}."


@message
def boxcox_suggests(formula: str | None) -> str:
    if formula is None:
        return "The interval holds λ = 1, so the data do not call for a transform."
    return f"The interval leaves out λ = 1. The simple transform nearest to the estimate is {formula}."


@message
def boxcox_likelihood(covariance: str, *, dependent: bool) -> str:
    if dependent:
        return (
            f"The likelihood is that of independent rows, which the {covariance} covariance says they are "
            "not, so λ has no interval."
        )
    return f"The likelihood gives the transformed errors one variance, not the {covariance} covariance."


@message
def press_undefined(rows: float) -> str:
    return f"PRESS is undefined: {counted(rows, 'row')} with leverage 1 cannot be predicted from the others."
