"""Covariances robust to unequal variances (HC0 to HC3) and to correlation within clusters (CR1, CR2)."""

from lminfer.covariance.adjustments import CR_TYPES, HC_TYPES
from lminfer.covariance.clustered import cr1_meat, cr2_meat
from lminfer.covariance.cr2 import CR2
from lminfer.covariance.heteroskedastic import hc_meat
from lminfer.covariance.sandwich import Sandwich
from lminfer.errors import Error
from lminfer.fitting.covariance import CLASSICAL, Covariance
from lminfer.fitting.estimates import Estimates
from lminfer.options import check_choice


def covariance_name(cov: object, *, clustered: bool) -> str:
    """The type that the options `cov` and `cluster` ask for."""
    if cov is None:
        return "CR2" if clustered else CLASSICAL.name
    name = check_choice(cov, "cov", (CLASSICAL.name, *HC_TYPES, *CR_TYPES))
    if clustered and name not in CR_TYPES:
        raise Error(
            f'cov="{name}" takes no account of clusters. With cluster=, use "CR2" (the default) or "CR1".'
        )
    if not clustered and name in CR_TYPES:
        raise Error(f'cov="{name}" needs cluster=, the column that says which rows belong together.')
    return name


def estimate_covariance(fit: Estimates, name: str) -> Covariance:
    """A covariance of this type, from another pass over the model's rows."""
    if name == CLASSICAL.name:
        return CLASSICAL
    if name in HC_TYPES:
        return Sandwich(name, hc_meat(fit, name))
    if name == "CR1":
        return Sandwich(name, cr1_meat(fit))
    return CR2.of(fit, *cr2_meat(fit))
