"""Covariance estimators, a file each. To add one, subclass `Summed` or `Sandwich`, and list it here."""

from functools import lru_cache

from lminfer.covariance import (
    cr1,
    cr2,
    cr3,
    ewc,
    heteroskedastic,
    multiway,
    newey_west,
    robust,
    survey,
    welch,
)
from lminfer.errors import Error
from lminfer.fitting.covariance import Classical, Estimator
from lminfer.formula.dependence import Dependence
from lminfer.options import check_choice
from lminfer.text.catalogue import covariance as words

# The first that suits the options is taken.
ESTIMATORS: list[Estimator] = [
    Classical,
    robust.Robust,
    heteroskedastic.HC0,
    heteroskedastic.HC1,
    heteroskedastic.HC2,
    heteroskedastic.HC3,
    welch.Welch,
    cr3.CR3,
    cr2.CR2,
    cr1.CR1,
    multiway.MultiwayCR3,
    multiway.MultiwayCR1,
    ewc.EWC,
    newey_west.NeweyWest,
    survey.StratifiedClusters,
    survey.StratifiedRows,
]


def estimator_names() -> list[str]:
    return list(dict.fromkeys(estimator.name for estimator in ESTIMATORS))


def choose_estimator(cov: object, dependence: Dependence) -> Estimator:
    """The estimator that `cov` names or, without it, the default for the rows' dependence."""
    return _estimator(None if cov is None else check_choice(cov, "cov", estimator_names()), dependence)


@lru_cache(maxsize=256)
def _estimator(name: str | None, dependence: Dependence) -> Estimator:
    given = dependence.options
    suited = [one for one in ESTIMATORS if one.needs <= given <= one.needs | one.allows]
    for estimator in suited:
        if estimator.default if name is None else estimator.name == name:
            return estimator
    named = [estimator for estimator in ESTIMATORS if estimator.name == name]
    if named and (needed := frozenset.intersection(*(one.needs for one in named)) - given):
        raise Error(words.option_needed(str(name), min(needed)))
    if named and suited:
        ignored = min((given - one.needs - one.allows for one in named), key=len)
        raise Error(
            words.option_ignored(str(name), min(ignored), sorted(given), [one.name for one in suited])
        )
    if "lags" in given and not named:
        raise Error(words.lags_need_newey_west())
    raise Error(words.options_conflict(sorted(given)))
