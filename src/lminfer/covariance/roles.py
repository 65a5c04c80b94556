"""From the options that give columns their roles, as names or as values, to a source and a `Dependence`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.data.frames import is_scalar
from lminfer.data.opening import ColumnOrValues, with_columns
from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.fitting.selected import selected
from lminfer.formula.dependence import INDEPENDENT, MOST_WAYS, Dependence
from lminfer.options import as_number
from lminfer.text.catalogue import arguments
from lminfer.text.catalogue import covariance as words


class Roles(NamedTuple):
    source: Source  # with any columns that were given as values
    weights: str | None
    frequencies: str | None
    dependence: Dependence


def _is_names(given: Any, source: Source) -> bool:
    """Whether this lists columns, and not a label for each row."""
    if not isinstance(given, list | tuple) or not all(isinstance(one, str) for one in given):
        return False
    if len(given) <= MOST_WAYS:
        return len(set(given)) == len(given) or all(source.matches(one) for one in given)
    return len(set(given)) == len(given) and all(source.matches(one) for one in given)


def _ways(cluster: Any, source: Source) -> list[ColumnOrValues]:
    if cluster is None:
        return []
    if getattr(cluster, "ndim", 1) == 2 or hasattr(cluster, "columns"):
        names = getattr(cluster, "columns", None)
        ways = list(np.asarray(cluster).T) if names is None else [cluster[name] for name in names]
    elif _is_names(cluster, source):
        ways = list(cluster)
    elif isinstance(cluster, list | tuple) and len(cluster) <= MOST_WAYS:
        ways = [cluster] if all(map(is_scalar, cluster)) else list(cluster)
    else:
        ways = [cluster]
    if not 0 < len(ways) <= MOST_WAYS:
        raise Error(words.bad_ways(len(ways), MOST_WAYS))
    return ways


def combination(way: str, source: Source) -> tuple[str, ...]:
    """The columns in "firm:year", or in fixest's "firm^year", unless a column has that very name."""
    if source.matches(way):
        return (way,)
    return tuple(dict.fromkeys(name.strip() for name in way.replace("^", ":").split(":")))


def _lags(lags: object) -> int | None:
    if lags is None:
        return None
    if (number := as_number(lags)) >= 0 and number % 1 == 0:
        return int(number)
    raise Error(arguments.not_a_count("lags", repr(lags), 0, float("inf")))


def with_roles(
    source: Source,
    *,
    weights: ColumnOrValues = None,
    frequencies: ColumnOrValues = None,
    sampling_weights: ColumnOrValues = None,
    cluster: Any = None,
    time: ColumnOrValues = None,
    lags: object = None,
    strata: ColumnOrValues = None,
    where: str | None = None,
    by: Sequence[str] = (),
) -> Roles:
    if (
        sampling_weights is cluster is time is lags is strata is where is weights is frequencies is None
        and not by
    ):
        return Roles(source, None, None, INDEPENDENT)
    sampling = sampling_weights is not None
    if sampling and weights is not None:
        raise Error(words.two_kinds_of_weights())
    given = {"weights": sampling_weights if sampling else weights, "frequencies": frequencies}
    for role, column in ("time", time), ("strata", strata):
        if _is_names(column, source) and column and all(map(source.matches, column)):
            raise Error(words.one_column_only(role))
        given[role] = column
    for number, way in enumerate(_ways(cluster, source), 1):
        given["cluster" if number == 1 else f"cluster {number}"] = way
    source, (weights, frequencies, time, strata, *ways) = with_columns(source, given)
    clusters = tuple(combination(str(way), source) for way in ways)
    for at, way in enumerate(clusters):
        if set(way) in map(set, clusters[:at]):
            raise Error(arguments.named_twice("cluster", ":".join(way)))
    dependence = Dependence(clusters, time, _lags(lags), strata, sampling)
    return Roles(selected(source, where, [*dependence.columns, *by]), weights, frequencies, dependence)
