"""Fitting one model for each group of rows, or for each of many responses."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

from lminfer.api.preparation import prepare
from lminfer.data.in_memory import InMemorySource
from lminfer.data.opening import Data
from lminfer.data.source import Source, UnknownColumn
from lminfer.errors import Error, quoted
from lminfer.fitting.first_pass import request_for
from lminfer.fitting.many.fitted_parts import Parts
from lminfer.fitting.many.grouped_rows import GroupedRows
from lminfer.formula.request import Request, outline, parsed, with_stand_in
from lminfer.formula.syntax import fault, normalized
from lminfer.inference.many.each import ManyEstimates
from lminfer.lineage import tracked
from lminfer.models import Models
from lminfer.options import as_list
from lminfer.text.catalogue import arguments, many


def _column_names(given: Any, option: str) -> list[str]:
    if given is None:
        return []
    names = as_list(given)
    if not names:
        raise Error(many.no_columns(option))
    if not all(issubclass(kind, str) for kind in set(map(type, names))):
        raise Error(
            arguments.not_names(
                option, quoted(next(str(name) for name in names if not isinstance(name, str)))
            )
        )
    if len(set(names)) < len(names):
        raise Error(arguments.named_twice(option, Counter(names).most_common(1)[0][0]))
    return list(map(str, names))


def _request(
    by: list[str], responses: list[str], formula: str, source: Source, *roles: Any, **options: Any
) -> Request:
    """As `request_for`. With `responses`, the formula gets a stand-in for them."""
    options["aside"] = [*by, *responses]
    if not responses:
        return request_for(formula, source, *roles, **options)
    formula = normalized(formula)
    if parsed(formula).response is not None:
        raise Error(many.response_in_formula())
    stand_in, whole = with_stand_in(formula, {*source.names, *by, *responses})
    for name, at in list(outline(whole).mentioned.items())[1:]:
        try:
            source.header(name)
        except UnknownColumn as error:  # pointed out in the formula as it was written
            raise fault(formula, at - len(whole) + len(formula), error.message) from None
    headers = InMemorySource({}, 0, source.origin)
    headers.names, headers.where = [stand_in, *source.names], source.where
    return request_for(whole, headers, *roles, **options)


@tracked
def fit_each(
    formula: str,
    data: Data,
    *,
    by: str | Iterable[str] | None = None,
    responses: str | Iterable[str] | None = None,
    **options: Any,
) -> Models:
    """Fit a model to each group of rows that `by` makes, or to each of `responses`, or both.

    Each model is the one that `fit` gives on its rows, and the `options` are those of `fit`. One that cannot
    be fitted is NaN in the tables, with a note. With `responses`, the formula starts at the ~.

    >>> import lminfer as lm
    >>> data = {"g": ["a", "a", "a", "b", "b", "b"], "x": [1, 2, 3, 1, 2, 3], "y": [1, 3, 4, 6, 4, 1]}
    >>> lm.fit_each("y ~ x", data, by="g").estimate("x")["estimate"]
    array([ 1.5, -2.5])
    >>> lm.fit_each("~ g", data, responses=["x", "y"])["y"].names
    ['Intercept', 'g[b]']
    """
    by, responses = _column_names(by, "by"), _column_names(responses, "responses")
    if not by and not responses:
        raise Error(many.neither_by_nor_responses())
    if options.get("client") is not None:
        raise Error(many.not_on_a_cluster())
    request, source, fitter = prepare(
        formula, data, request_for=partial(_request, by, responses), by=by, **options
    )
    rows = GroupedRows(request, source, by, responses)
    notes, parts = source.notes([*rows.columns, *by]), Parts(rows, fitter)
    if not parts.parts:
        raise Error(many.none_fitted(rows.keys.name(0), parts.failures[0]))
    rows.let_go()
    return Models(ManyEstimates(parts, notes))
