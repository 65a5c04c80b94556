"""The document in a saved model. docs/saved-models.md describes it, and every release reads version 1."""

import math
from typing import Any, get_args

import numpy as np

from lminfer.arrays import Floats
from lminfer.atomic import FilePath
from lminfer.columns import Kind
from lminfer.covariance.adjustments import CR_TYPES, HC_TYPES
from lminfer.covariance.cr2 import CR2, Known
from lminfer.covariance.sandwich import Meat, Sandwich
from lminfer.data.inputs import check_not_input
from lminfer.errors import Error, printable
from lminfer.fitting.covariance import CLASSICAL, Covariance
from lminfer.fitting.estimates import Estimates, Solved, solve_statistics
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.request import Request, formula_columns, outline
from lminfer.formula.schema import Schema, schema_of
from lminfer.formula.syntax import normalized
from lminfer.storage.aggregates import without_row_values
from lminfer.storage.archive import read_archive, refusing_nonsense, write_archive
from lminfer.storage.labelling import Labelled, factor_names, labelled, laid_out
from lminfer.text.privacy import shareable

_NUMBER, _LEVEL, _NAME_OR_NONE = (int, float), (str, int, float, bool), (str, type(None))


def save(fit: Estimates, path: FilePath) -> None:
    """Write the model to a file that `lm.load` opens, in this release or any later one.

    The file holds aggregates and no rows, so its size depends on the coefficients alone. Aggregates of a
    tiny group are not anonymous.

    >>> import lminfer as lm
    >>> lm.fit("mpg ~ weight + origin", "examples/cars.csv").save("cars.lm")
    >>> lm.load("cars.lm").n
    200
    """
    check_not_input(path, fit.source, "Saving")
    sufficient, schema, request = fit.solved.sufficient, fit.schema, fit.schema.request
    moments = labelled(schema, without_row_values(schema, fit.moments), sufficient.orders)
    document = {
        "formula": request.formula,
        "dot": request.dot,
        "kinds": list(schema.kinds.items()),
        "weights": request.weights,
        "frequencies": request.frequencies,
        "cluster": request.cluster,
        "learnt": request.learnt,
        "rows": int(sufficient.rows),
        "dropped": round(sufficient.dropped),
        "missing": list(sufficient.missing.items()),
        "weightless": sufficient.weightless,
        "log_weights": sufficient.log_weights,
        "notes": list(dict.fromkeys(map(shareable, fit.source_notes))),
        "coefficients": fit.names,
        **_moment_entries(moments, factor_names(schema)),
        "covariance": _covariance_entries(fit.covariance),
    }
    write_archive(path, document)


def _moment_entries(moments: Labelled, factors: list[str]) -> dict[str, Any]:
    variable_number = {name: at for at, name in enumerate(moments.variables)}
    factor_number = {name: at for at, name in enumerate(factors)}
    columns = [
        (
            sorted((variable_number[name], power) for name, power in powers),
            sorted((factor_number[name], level) for name, level in cell),
        )
        for powers, cell in moments.columns
    ]
    # Cells are held as they were met, which would tell the levels of the first rows.
    order = np.array(sorted(range(len(columns)), key=lambda at: columns[at][::-1]))
    return {
        "count": round(moments.total),
        "exact": bool(moments.exact),
        "variables": moments.variables,
        "variable_values": moments.values,
        "factors": [[name, moments.orders.get(name)] for name in factors],
        "columns": [columns[at] for at in order],
        "cross_products": moments.gram[:, order[:, None], order][:, np.tri(len(order), dtype=bool)],
    }


def _covariance_entries(covariance: Covariance) -> dict[str, Any]:
    entries: dict[str, Any] = {"name": covariance.name}
    if isinstance(covariance, Sandwich):
        entries |= {"root": covariance.meat.root, "lone": covariance.meat.lone}
        if covariance.name in CR_TYPES:
            entries["clusters"] = covariance.meat.clusters
    if isinstance(covariance, CR2):
        coefficient_df, overall_df = covariance.known
        entries |= {
            "coefficient_df": coefficient_df,
            "overall_df": None if math.isnan(overall_df) else overall_df,
        }
    return entries


def _require(holds: object, what: str) -> None:
    if not holds:
        raise Error(f"its {what} cannot be right")


def _typed(value: Any, *kinds: type) -> Any:
    _require(type(value) in kinds and (type(value) is not float or math.isfinite(value)), "types")
    return value


def _each(values: Any, *kinds: type) -> list[Any]:
    return [_typed(value, *kinds) for value in _typed(values, list)]


def _count(value: Any) -> int:
    _require(0 <= _typed(value, int) < 1e308, "counts")
    return int(value)


def _array(value: Any, *shape: int) -> Floats:
    _require(_typed(value, np.ndarray).shape == shape, "arrays")
    return np.asarray(value)


def _are_powers_of_two(values: Any) -> bool:
    return bool(np.all(np.frexp(values)[0] == 0.5))


def _schema(document: Any) -> Schema:
    request = Request(
        normalized(_typed(document["formula"], str)),
        tuple(_each(document["dot"], str)),
        _typed(document["weights"], *_NAME_OR_NONE),
        _typed(document["frequencies"], *_NAME_OR_NONE),
        None if document["cluster"] is None else _typed(document["cluster"], str),
        tuple(
            (_typed(call, str), float(_typed(origin, *_NUMBER)), float(_typed(unit, *_NUMBER)))
            for call, origin, unit in document["learnt"]
        ),
    )
    outline(request.formula)
    kinds = dict(document["kinds"])
    _require(all(kind in get_args(Kind) for kind in kinds.values()), "kinds of column")
    schema = schema_of(request, tuple((name, kinds[name]) for name in formula_columns(request)))
    _require(schema.learnt.keys() == schema.inner_learning.keys(), "transforms")
    return schema


def _moments(document: Any) -> Labelled:
    variables, size = _each(document["variables"], str), len(document["columns"])
    values = _array(document["variable_values"], len(variables), 7)
    shift, scale, rounding, least, most, total, squares = values.T
    _require(np.isfinite([shift, total, squares]).all() and not np.isnan([least, most]).any(), "variables")
    _require(((rounding >= 0) & (rounding < 1)).all() and _are_powers_of_two(scale), "scales")

    triangle = _array(document["cross_products"], 2, size * (size + 1) // 2)
    gram, lower = np.empty((2, size, size)), np.tri(size, dtype=bool)
    gram[:, lower] = gram.transpose(0, 2, 1)[:, lower] = triangle
    _require(np.isfinite(triangle).all(), "cross-products")

    factors = [_typed(name, str) for name, _ in document["factors"]]
    columns = [
        (
            frozenset((variables[at], power) for at, power in powers),
            frozenset((factors[at], _typed(level, *_LEVEL)) for at, level in cell),
        )
        for powers, cell in document["columns"]
    ]
    orders = {name: _each(order, *_LEVEL) for name, order in document["factors"] if order is not None}
    _require(all(len(set(order)) == len(order) for order in orders.values()), "levels")
    count, exact = float(_count(document["count"])), _typed(document["exact"], bool)
    return Labelled(variables, values, columns, gram, count, exact, dict(orders))


def _solved(document: Any) -> Solved:
    schema = _schema(document)
    moments, orders = laid_out(schema, _moments(document))
    sufficient = SufficientStatistics(
        schema,
        moments,
        "the saved model",
        _count(document["rows"]),
        float(_count(document["dropped"])),
        {_typed(name, str): _count(count) for name, count in document["missing"]},
        _count(document["weightless"]),
        float(_typed(document["log_weights"], *_NUMBER)),
        orders,
    )
    solved = solve_statistics(sufficient)
    _require(solved.design.names == document["coefficients"], "coefficients")
    _require(solved.solution.rank <= moments.count and moments.gram[0, 0, 0] > 0, "cross-products")
    return solved


def _covariance(entries: Any, solved: Solved) -> Covariance:
    name, rank = entries["name"], solved.solution.rank
    if name == CLASSICAL.name:
        return CLASSICAL
    root, lone = _array(entries["root"], rank, rank), _array(entries["lone"], len(entries["lone"]), rank)
    _require(name in (*HC_TYPES, *CR_TYPES) and np.isfinite(np.vstack([root, lone])).all(), "covariance")
    if name in HC_TYPES:
        return Sandwich(name, Meat(root, lone))
    meat = Meat(root, lone, _count(entries["clusters"]))
    _require(meat.clusters > 1 and solved.design.schema.request.cluster is not None, "clusters")
    if name == "CR1":
        return Sandwich(name, meat)
    overall_df = math.nan if entries["overall_df"] is None else _typed(entries["overall_df"], *_NUMBER)
    return CR2(
        meat, Known(_array(entries["coefficient_df"], len(solved.design.names)), float(overall_df)), None
    )


def restored(path: FilePath) -> Estimates:
    """The fit in a saved file, with no rows."""
    document = read_archive(path)
    with refusing_nonsense(path):
        notes = tuple(map(printable, _each(document["notes"], str)))
        solved = _solved(document)
        fit = Estimates(solved, _covariance(document["covariance"], solved), None, notes)
        _require(all(fit.notes), "notes")  # working them out puts every part to use
        return fit
