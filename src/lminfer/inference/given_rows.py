"""Giving a model its rows, when it was loaded, merged or made from a summary."""

from dataclasses import replace

import numpy as np

from lminfer.covariance.clustered import cr2_meat
from lminfer.covariance.cr2 import CR2
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import own_source


def given_rows(fit: Estimates, data: Data) -> Estimates:
    """The model, reading its rows from `data` if that is given. A saved CR2 covariance is made whole."""
    if data is None:
        return fit
    fit, saved = replace(fit, source=own_source(fit, data)), fit.covariance
    if not isinstance(saved, CR2) or saved.blocks is not None:
        return fit
    meat, blocks = cr2_meat(fit)
    new, old = (root @ root.T for root in (meat.root, saved.meat.root))
    if meat.clusters != saved.meat.clusters or np.linalg.norm(new - old) > 1e-6 * np.linalg.norm(old) + 1e-20:
        raise Error("The clusters in this data are not those of the fit. Pass the original rows as data=.")
    return replace(fit, covariance=CR2(saved.meat, saved.known, blocks))
