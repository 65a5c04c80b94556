"""The parts of a saved model beside its moments.

To save something new, write two functions and list them here. A part that a model lacks is left out.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from lminfer.covariance import choose_estimator
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.unknown_means import UnknownMeans, without_means
from lminfer.formula.dependence import INDEPENDENT, MOST_WAYS, Dependence
from lminfer.formula.request import Request
from lminfer.formula.selection import condition
from lminfer.saved_values import count, each, name_or_none, number, require, typed
from lminfer.storage import absorbed_effects, random_effects

Whole = TypeVar("Whole")


class SavedPart(NamedTuple, Generic[Whole]):
    key: str
    saved: Callable[[Estimates], Any]  # JSON values and arrays of floats; None to leave the part out
    restored: Callable[[Any, Whole], Whole]  # puts it back, checked as in `saved_values.py`


def _saved_dependence(fit: Estimates) -> Any:
    return None if fit.dependence == INDEPENDENT else fit.dependence._asdict()


def _with_dependence(entries: Any, request: Request) -> Request:
    dependence = Dependence(
        tuple(tuple(each(way, str)) for way in entries["clusters"]),
        name_or_none(entries["time"]),
        None if entries["lags"] is None else count(entries["lags"]),
        name_or_none(entries["strata"]),
        typed(entries["sampling"], bool),
        number(entries["weight_unit"]),
    )
    require(dependence.weight_unit > 0 and len(dependence.clusters) <= MOST_WAYS, "dependence")
    return request._replace(dependence=dependence)


def _with_zones(entries: Any, request: Request) -> Request:
    return request._replace(zones=tuple((typed(name, str), typed(zone, str)) for name, zone in entries))


def _with_where(text: Any, request: Request) -> Request:
    condition(typed(text, str))
    return request._replace(where=text)


def _saved_covariance(fit: Estimates) -> Any:
    return {"name": fit.covariance.name, **fit.covariance.saved(fit)}


def _with_covariance(entries: Any, fit: Estimates) -> Estimates:
    if not fit.effects.one_error:  # the random effects brought theirs
        return fit
    estimator = choose_estimator(typed(entries["name"], str), fit.dependence)
    return replace(fit, covariance=estimator.restored(entries, fit))


# Put back before the formula is bound and the moments are solved: what was asked for, or learnt.
REQUEST_PARTS: list[SavedPart[Request]] = [
    SavedPart("dependence", _saved_dependence, _with_dependence),
    SavedPart("zones", lambda fit: fit.schema.request.zones or None, _with_zones),
    SavedPart("where", lambda fit: fit.schema.request.where, _with_where),
]
# Put back afterwards, in this order: what was estimated.
FIT_PARTS: list[SavedPart[Estimates]] = [
    SavedPart(
        "unknown_means",
        lambda fit: isinstance(fit.effects, UnknownMeans) or None,
        lambda _, fit: without_means(fit),
    ),
    SavedPart("variances", random_effects.saved_variances, random_effects.with_variances),
    SavedPart("group_sums", random_effects.saved_sums, random_effects.with_sums),
    SavedPart("within", absorbed_effects.saved_within, absorbed_effects.with_within),
    SavedPart("level_means", absorbed_effects.saved_means, absorbed_effects.with_means),
    SavedPart("level_effects", absorbed_effects.saved_table, absorbed_effects.with_table),
    SavedPart("covariance", _saved_covariance, _with_covariance),
]
