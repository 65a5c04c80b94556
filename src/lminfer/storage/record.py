"""The document in a saved model. docs/saved-models.md describes it, and `parts.py` is where to add to it."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from lminfer.atomic import FilePath
from lminfer.columns import Kind
from lminfer.fitting.aggregates import without_row_values
from lminfer.fitting.covariance import CLASSICAL
from lminfer.fitting.estimates import Estimates, PointEstimates, solve_statistics
from lminfer.fitting.labelling import Labelled, factor_names, labelled, laid_out
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.request import Request, all_columns, formula_columns, outline
from lminfer.formula.schema import Schema, schema_of
from lminfer.formula.syntax import normalized
from lminfer.lineage import record_input
from lminfer.saved_values import array, count, each, level, level_list, name_or_none, number, require, typed
from lminfer.storage.archive import read_archive, refusing_nonsense, write_archive
from lminfer.storage.parts import FIT_PARTS, REQUEST_PARTS, SavedPart, Whole
from lminfer.storage.reading_notes import restored_notes, saved_notes


def save(fit: Estimates, path: FilePath, *, effects: bool = False) -> None:
    """Write the model to a file that `lm.load` opens, in this release or any later one.

    The file holds aggregates and no rows, so its size depends on the coefficients alone. Aggregates of a
    tiny group are not anonymous. An absorbed or random effect tells of one group, so those are saved only
    with `effects=True`; predictions for known groups, `update` and `merge` need them.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight + origin", "examples/cars.csv").save("cars.lm")
    >>> lm.load("cars.lm").n
    200
    """
    fit = replace(fit, solved=fit.effects.for_saving(fit.solved, levels=bool(effects)))
    sufficient, schema, request = fit.solved.sufficient, fit.schema, fit.schema.request
    moments = labelled(schema, without_row_values(schema, fit.row_moments), sufficient.orders)
    document = {
        "formula": request.formula,
        "dot": request.dot,
        "kinds": list(schema.kinds.items()),
        "weights": request.weights,
        "frequencies": request.frequencies,
        "learnt": request.learnt,
        "rows": int(sufficient.rows),
        "dropped": round(sufficient.dropped),
        "missing": list(sufficient.missing.items()),
        "weightless": sufficient.weightless,
        "log_weights": sufficient.log_weights,
        "notes": saved_notes(fit.source_notes),
        "coefficients": fit.names,
        **_moment_entries(moments, factor_names(schema)),
    }
    parts: list[SavedPart[Any]] = [*REQUEST_PARTS, *FIT_PARTS]
    for part in parts:
        if (entries := part.saved(fit)) is not None:
            document[part.key] = entries
    write_archive(path, document)


def _moment_entries(moments: Labelled, factors: list[str]) -> dict[str, Any]:
    variable_number = {name: at for at, name in enumerate(moments.variables)}
    factor_number = {name: at for at, name in enumerate(factors)}
    columns = [
        (
            sorted((variable_number[name], power) for name, power in powers),
            sorted((factor_number[name], value) for name, value in cell),
        )
        for powers, cell in moments.columns
    ]
    # Cells are held as they were met, which would tell the levels of the first rows.
    order = np.array(sorted(range(len(columns)), key=lambda at: columns[at][::-1]))
    return {
        "count": round(moments.total),
        "exact": bool(moments.precise),
        "variables": moments.variables,
        "variable_values": moments.values,
        "factors": [[name, moments.orders.get(name)] for name in factors],
        "columns": [columns[at] for at in order],
        "cross_products": moments.gram[:, order[:, None], order][:, np.tri(len(order), dtype=bool)],
    }


def _are_powers_of_two(values: Any) -> bool:
    return bool(np.all(np.frexp(values)[0] == 0.5))


def _with_parts(whole: Whole, parts: list[SavedPart[Whole]], document: Any) -> Whole:
    for part in parts:
        if part.key in document:
            whole = part.restored(document[part.key], whole)
    return whole


def _schema(document: Any) -> Schema:
    request = Request(
        normalized(typed(document["formula"], str)),
        tuple(each(document["dot"], str)),
        name_or_none(document["weights"]),
        name_or_none(document["frequencies"]),
        learnt=tuple((typed(call, str), *map(number, numbers)) for call, *numbers in document["learnt"]),
    )
    request = _with_parts(request, REQUEST_PARTS, document)
    outline(request.formula)
    kinds = dict(document["kinds"])
    require(all(kind in get_args(Kind) for kind in kinds.values()), "kinds of column")
    schema = schema_of(request, tuple((name, kinds[name]) for name in formula_columns(request)))
    require(schema.learnt.keys() == schema.inner_learning.keys(), "transforms")
    return schema


def _moments(document: Any) -> Labelled:
    variables, size = each(document["variables"], str), len(document["columns"])
    values = array(document["variable_values"], len(variables), 7)
    shift, scale, rounding, least, most, sums, squares = values.T
    require(np.isfinite([shift, sums, squares]).all() and not np.isnan([least, most]).any(), "variables")
    require(((rounding >= 0) & (rounding < 1)).all() and _are_powers_of_two(scale), "scales")

    triangle = array(document["cross_products"], 2, size * (size + 1) // 2)
    gram, lower = np.empty((2, size, size)), np.tri(size, dtype=bool)
    gram[:, lower] = gram.transpose(0, 2, 1)[:, lower] = triangle
    require(np.isfinite(triangle).all(), "cross-products")

    factors = [typed(name, str) for name, _ in document["factors"]]
    columns = [
        (
            frozenset((variables[at], power) for at, power in powers),
            frozenset((factors[at], level(value)) for at, value in cell),
        )
        for powers, cell in document["columns"]
    ]
    orders = {name: level_list(order) for name, order in document["factors"] if order is not None}
    require(all(len(set(order)) == len(order) for order in orders.values()), "levels")
    total, precise = float(count(document["count"])), typed(document["exact"], bool)
    return Labelled(variables, values, columns, gram, total, precise, dict(orders))


def _solved(document: Any) -> PointEstimates:
    schema = _schema(document)
    moments, orders = laid_out(schema, _moments(document))
    sufficient = SufficientStatistics(
        schema,
        moments,
        "the saved model",
        count(document["rows"]),
        float(count(document["dropped"])),
        {typed(name, str): count(rows) for name, rows in document["missing"]},
        count(document["weightless"]),
        number(document["log_weights"]),
        orders,
    )
    solved = solve_statistics(sufficient)
    require(solved.solution.rank <= moments.count and moments.gram[0, 0, 0] > 0, "cross-products")
    return solved


def restored(path: FilePath) -> Estimates:
    """The fit in a saved file, with no rows."""
    document = read_archive(path)
    record_input(path)
    with refusing_nonsense(path):
        require("covariance" in document, "covariance")
        solved = _solved(document)
        notes = restored_notes(each(document["notes"], str), all_columns(solved.design.schema.request))
        fit = _with_parts(Estimates(solved, CLASSICAL, None, notes), FIT_PARTS, document)
        require(fit.names == document["coefficients"], "coefficients")
        require(fit.schema.absorbs == fit.effects.absorbed, "effects")
        require(all(fit.notes), "notes")  # working them out puts every part to use
        return fit
