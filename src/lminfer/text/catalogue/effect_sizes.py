"""Effect sizes in an analysis of variance."""

from lminfer.text.message import message

_DEFINED = "partial_eta_sq is SS / (SS + SSE), and omega_sq is (SS − df × MSE) / (total SS + MSE)."


def _limits(level: float) -> str:
    return (
        f"lower and upper are {100 * level:.10g}% limits for the true partial η², λ / (λ + both df + 1), "
        "where λ is F's noncentrality."
    )


@message
def with_limits(level: float) -> str:
    return f"{_DEFINED} {_limits(level)}"


@message
def without_limits(covariance: str) -> str:
    return f"{_DEFINED} They have no limits with {covariance} errors: those need one variance for all rows."


@message
def of_mixed_model(level: float) -> str:
    return (
        "partial_eta_sq is F × df / (F × df + df_den), a share of the term's own stratum. "
        f"{_limits(level)} They are approximate. omega_sq is blank, as the strata add up to no total."
    )
