"""Documents of earlier format versions, rewritten as the present one."""

from typing import Any

import numpy as np

from lminfer.formula.dependence import Dependence


def migrated(document: Any, version: int) -> Any:
    return _from_version_1(document) if version == 1 else document


def _from_version_1(document: Any) -> Any:
    """It had one column of clusters, and its CR2 kept no working model."""
    if (cluster := document["cluster"]) is not None:
        document["dependence"] = Dependence()._asdict() | {"clusters": [[cluster]]}
    covariance = document["covariance"] = {"clusters": 0} | document["covariance"]
    if "coefficient_df" in covariance:
        unknown = dict.fromkeys(("target", "slight", "moments"))
        covariance["working"] = [{"mean": np.eye(len(covariance["root"])), **unknown}]
    return document
