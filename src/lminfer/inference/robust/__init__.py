"""Covariances robust to unequal variances (HC0 to HC3) and to correlation within clusters (CR1, CR2)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lminfer.data.opening import Data
from lminfer.engine.covariance import CLASSICAL, Covariance
from lminfer.engine.fit import Fit
from lminfer.errors import Error
from lminfer.inference.options import check_choice
from lminfer.inference.robust.adjustments import CR_TYPES, HC_TYPES
from lminfer.inference.robust.clustered import cr1_meat, cr2_meat
from lminfer.inference.robust.heteroskedastic import hc_meat
from lminfer.inference.robust.sandwich import Meat, Sandwich
from lminfer.inference.robust.small_sample import CR2, Known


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


def estimate_covariance(fit: Fit, name: str, data: Data = None) -> Covariance:
    """A covariance of this type, from another pass over the model's rows."""
    if name == CLASSICAL.name:
        return CLASSICAL
    if name in HC_TYPES:
        return Sandwich(name, hc_meat(fit, name, data))
    cluster = fit._schema.request.required[0]
    if name == "CR1":
        return Sandwich(name, cr1_meat(fit, cluster, data))
    return CR2.of(fit, *cr2_meat(fit, cluster, data))


def export_state(covariance: Covariance) -> dict[str, Any]:
    """Plain values and float arrays of at most rank × rank, which `restore_state` takes back."""
    state: dict[str, Any] = {"name": covariance.name}
    if isinstance(covariance, Sandwich):
        state |= covariance.meat._asdict()
    if isinstance(covariance, CR2):
        # As an array, because it may be NaN.
        state |= covariance.known._asdict() | {"overall_df": np.array([covariance.known.overall_df])}
    return state


def restore_state(state: Mapping[str, Any]) -> Covariance:
    """The exported covariance. CR2 then knows its coefficients and overall test, and refuses the rest."""
    name = check_choice(state["name"], "cov", (CLASSICAL.name, *HC_TYPES, *CR_TYPES))
    if name == CLASSICAL.name:
        return CLASSICAL
    meat = Meat(state["root"], state["lone"], int(state["clusters"]))
    if name != "CR2":
        return Sandwich(name, meat)
    known = Known(
        state["coefficients"], state["coefficient_df"], state["overall"], float(state["overall_df"][0])
    )
    return CR2(meat, known, None)


def with_rows(fit: Fit, data: Data = None) -> Covariance:
    """A restored model's covariance, made whole from its rows. Other rows or other clusters are refused."""
    saved = fit._covariance
    if not isinstance(saved, CR2) or saved.blocks is not None:
        return saved
    meat, blocks = cr2_meat(fit, fit._schema.request.required[0], data)
    new, old = (root @ root.T for root in (meat.root, saved.meat.root))
    if meat.clusters != saved.meat.clusters or np.linalg.norm(new - old) > 1e-6 * np.linalg.norm(old) + 1e-20:
        raise Error("The clusters in this data are not those of the fit. Pass the original rows as data=.")
    return CR2(saved.meat, saved.known, blocks)
