"""A model's matrices, normal draws, adjusted columns and independent residuals."""

from collections.abc import Sequence

from lminfer.errors import counted, listed, quoted
from lminfer.text.message import call, either, fixed, message, option, subject

weighted_matrices = fixed(
    "With weights W, the inverse is that of XᵀWX, Q is that of √W·X, and H = X(XᵀWX)⁻¹XᵀW."
)
no_sigma = fixed(
    "With no spare rows σ cannot be estimated, so there is nothing to draw from. Use fewer terms."
)
without_aliased = fixed("The adjustment is that of the model without its aliased columns.")
weighted = fixed("These are residuals of weighted regressions: weight any line through them likewise.")
by_frequency = fixed("Each row appears once, and counts as often as its frequency.")
less_offset = fixed("The response is taken less the offset.")
no_residuals = fixed("There are no residual degrees of freedom, and so no values.")
independent_only_if = fixed(
    "They are independent only if the errors are independent, normal and of equal variance."
)


@message
def bad_seed(given: str) -> str:
    return (
        f"{subject('seed')} must be a whole number from 0 up{either(', a NumPy Generator or None', '')}, "
        f"not {given}."
    )


@message
def no_robust_law(covariance: str, what: str) -> str:
    return (
        f"{covariance} errors give no distribution for the {what}. To assume independent errors of equal "
        f"variance, fit without {option('cov')} and {option('cluster')}."
    )


@message
def undefined_errors(covariance: str) -> str:
    return f"{covariance} errors are undefined for fitted values that rest on one row or cluster."


@message
def not_square(shape: tuple[int, ...]) -> str:
    return f"cov must be a square matrix, not of shape {shape}. Use np.diag on variances."


@message
def mean_shape(variables: int, shape: tuple[int, ...]) -> str:
    return f"cov is for {counted(variables, 'variable')}, so mean needs as many, but its shape is {shape}."


@message
def negative_variance(i: int, variance: float) -> str:
    return f"cov is not positive semidefinite: the variance cov[{i}, {i}] is {variance:g}."


@message
def asymmetric(i: int, j: int, above: float, below: float) -> str:
    return f"cov is not symmetric: cov[{i}, {j}] is {above:.10g}, cov[{j}, {i}] is {below:.10g}."


@message
def correlation_beyond_one(i: int, j: int, correlation: float) -> str:
    return f"cov is not positive semidefinite: cov[{i}, {j}] is a correlation of {correlation:.10g}."


@message
def negative_eigenvalue(eigenvalue: float) -> str:
    return (
        f"cov is not positive semidefinite: its correlation matrix has the eigenvalue {eigenvalue:.3g}, so "
        "a combination has a negative variance. If it was rounded, give more digits."
    )


@message
def nothing_to_adjust(example: str) -> str:
    return f"Name a term or coefficient to adjust, such as {quoted(example)}."


@message
def aliased(names: Sequence[str]) -> str:
    return f"Aliased, and so undefined: {listed(map(quoted, names))}."


@message
def matrix_lacks_effects(name: str) -> str:
    return (
        f"{name} would lack the absorbed or random effects, so it would not give this fit. "
        "Write the factors as ordinary terms."
    )


@message
def hat_too_large(rows: int, most: int) -> str:
    return f"H has {rows:,} columns, and the limit is {most:,}. {call('influence')} has its diagonal."
