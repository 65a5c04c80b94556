"""Fitting one model for each group of rows, or for each of many responses."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from lminfer.covariance import choose_estimator
from lminfer.covariance.roles import Roles, with_roles
from lminfer.data.frames import row_place
from lminfer.data.opening import ColumnOrValues, Data, open_source
from lminfer.data.source import UnknownColumn
from lminfer.each.held import InMemorySource, hold
from lminfer.each.keys import Groups, Keys, groups_of
from lminfer.each.models import Models
from lminfer.each.study import Study, fit_study
from lminfer.errors import Error, counted, listed, quoted, type_of
from lminfer.fitting.first_pass import request_for
from lminfer.fitting.sufficient import positive_values
from lminfer.formula.request import Request, all_columns, outline, parsed
from lminfer.formula.syntax import fault, normalized
from lminfer.lineage import tracked


def _column_names(given: Any, option: str) -> list[str]:
    if given is None:
        return []
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not names:
        raise Error(f"{option} is empty. Name at least one column.")
    if not all(issubclass(kind, str) for kind in set(map(type, names))):
        stray = next(name for name in names if not isinstance(name, str))
        raise Error(f"{option} takes a column's name or a list of names, as text, not {quoted(stray)}.")
    if len(set(names)) < len(names):
        [(twice, _)] = Counter(names).most_common(1)
        raise Error(f"{option} names {quoted(twice)} more than once. Give each column once, by its name.")
    return list(map(str, names))


def _request(formula: str, roles: Roles, by: list[str], responses: list[str]) -> Request:
    formula, (source, weights, frequencies, dependence) = normalized(formula), roles
    if not responses:
        return request_for(formula, source, weights, frequencies, dependence, by)
    if parsed(formula).response is not None:
        raise Error(
            'With responses=, the formula has none of its own. Start it with the ~, as in "~ x1 + x2".'
        )
    taken, stand_in = {*source.names, *by, *responses, weights, frequencies, *dependence.columns}, "response"
    while stand_in in taken or stand_in in formula:
        stand_in += "_"
    whole = f"{stand_in} {formula}"
    for name, at in list(outline(whole).mentioned.items())[1:]:
        try:
            source.header(name)
        except UnknownColumn as error:  # pointed out in the formula as it was written
            raise fault(formula, at - len(whole) + len(formula), str(error)) from None
    headers = InMemorySource({}, 0, source.origin)
    headers.names = [stand_in, *source.names]
    return request_for(whole, headers, weights, frequencies, dependence, [*by, *responses])


@tracked
def fit_each(
    formula: str,
    data: Data,
    *,
    by: str | Iterable[str] | None = None,
    responses: str | Iterable[str] | None = None,
    weights: ColumnOrValues = None,
    frequencies: ColumnOrValues = None,
    cov: str | None = None,
    cluster: ColumnOrValues = None,
    time: ColumnOrValues = None,
    lags: int | None = None,
    sampling_weights: ColumnOrValues = None,
    strata: ColumnOrValues = None,
) -> Models:
    """Fit a model to each group of rows that `by` makes, or to each of `responses`, or both.

    Each model is the one that `fit` gives on its rows. One that cannot be fitted is NaN in the tables, with a
    note. With `responses`, the formula starts at the ~. The rest is as in `fit`; robust errors
    are worked model by model, which is much slower.

    >>> import lminfer as lm
    >>> data = {"g": ["a", "a", "a", "b", "b", "b"], "x": [1, 2, 3, 1, 2, 3], "y": [1, 3, 4, 6, 4, 1]}
    >>> lm.fit_each("y ~ x", data, by="g").estimate("x")["estimate"]
    array([ 1.5, -2.5])
    >>> lm.fit_each("~ g", data, responses=["x", "y"])["y"].names
    ['Intercept', 'g[b]']
    """
    if not isinstance(formula, str):
        kind = type_of(formula)
        raise Error(f'The formula comes first, as in lm.fit_each("y ~ x", data, by="g"), but this is {kind}.')
    by, responses = _column_names(by, "by"), _column_names(responses, "responses")
    if not by and not responses:
        raise Error(
            "Give by= for a model of each group, or responses= for a model of each of several columns."
        )
    roles = with_roles(
        open_source(data),
        weights=weights,
        frequencies=frequencies,
        sampling_weights=sampling_weights,
        cluster=cluster,
        time=time,
        lags=lags,
        strata=strata,
    )
    source, estimator = roles.source, choose_estimator(cov, roles.dependence)
    request = _request(formula, roles, by, responses)
    needed = list(dict.fromkeys([*all_columns(request)[bool(responses) :], *responses]))
    held, key_columns = hold(source, needed, by)
    for name, role in (roles.weights, "weights"), (roles.frequencies, "frequencies"):
        if name and held.columns[name].kind != "number":
            positive_values(held.batch([name]), name, role)  # refuses text at once, and not group by group

    notes = source.notes([*needed, *by])
    keys, places, bounds = groups_of(key_columns) if by else Groups(Keys({}), None, np.array([0, held.rows]))
    if keyless := held.rows - int(bounds[-1]):
        notes.append(f"Dropped {counted(keyless, 'row')} with no value of {listed(by, last='or')}.")
    keys = keys.crossed_with("response", responses) if responses else keys
    held = held if places is None else held.sorted(places).between(0, int(bounds[-1]))
    study = Study(request, held, bounds, responses, estimator)
    stacks, failures, _ = fit_study(study)
    if not stacks:
        raise Error(f"No model could be fitted. For {keys.name(0)}: {failures[0]}")
    # The models keep their rows, but not the source that placed them for messages.
    study.held.place = row_place
    return Models(study, keys, places, tuple(stacks), failures, tuple(notes))
