"""New rows from `at`: every combination of some values of the predictors."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, TypeAlias

from lminfer.data.frames import FrameSource
from lminfer.data.opening import Data
from lminfer.errors import Error, quoted, suggestion
from lminfer.formula.functions import columns_in
from lminfer.formula.request import parsed
from lminfer.formula.schema import Schema
from lminfer.inference.marginal_means.axes import listed_values
from lminfer.text.catalogue import arguments, marginal
from lminfer.text.catalogue import points as words

At: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]

_MOST_POINTS = 1_000_000


def rows_at(
    schema: Schema, new: Data, at: At | None, others: Sequence[object] = ()
) -> tuple[Data, list[str]]:
    """The rows that `new` or `at` gives, and the columns that tell those of `at` apart.

    Any names among `others` are columns that `at` may give beside the predictors.
    """
    if at is None:
        return new, []
    if new is not None:
        raise Error(words.new_and_at())
    given = FrameSource(grid := _grid(at))
    formula = parsed(schema.request.formula)
    groups = formula.grouping_columns
    slopes = [term.slope for term in formula.absorbed if term.slope]
    numeric = {schema.request.weights, *columns_in(*slopes)}
    named = (name for name in (schema.request.weights, *groups, *others) if isinstance(name, str))
    wanted = {header: name for name in (*schema.predictor_columns, *named) for header in given.matches(name)}
    for header in grid:
        if header not in wanted:
            raise Error(
                marginal.unknown_predictor(header, suggestion(header, schema.predictor_columns, "predictors"))
            )
    if lacking := [name for name in schema.predictor_columns if not given.matches(name)]:
        raise Error(words.at_lacks(lacking))
    for header, values in grid.items():
        if schema.kinds.get(wanted[header]) == "number" or wanted[header] in numeric:
            grid[header] = [_number(value, header) for value in values]
    source = FrameSource(grid)
    source.origin = words.values_chosen()
    return source, [*schema.predictor_columns, *(name for name in groups if given.matches(name))]


def _number(value: Any, name: str) -> Any:
    """Text is read as it was typed, so a whole number stays one."""
    if not isinstance(value, str):
        return value
    text = value.strip().replace("−", "-")
    try:
        return int(text) if text.lstrip("+-").isdecimal() and len(text) < 19 else float(text)
    except ValueError:
        raise Error(words.not_a_number(name, value)) from None


def _grid(at: At) -> dict[str, list[Any]]:
    """A mapping's values are crossed. Mappings with the same names add rows, and others are crossed too."""
    mappings: Sequence[Any] = at if isinstance(at, list | tuple) else [at]
    if not mappings or not all(isinstance(mapping, Mapping) and mapping for mapping in mappings):
        raise Error(arguments.not_a_mapping("at", quoted(at)))
    blocks: dict[frozenset[str], tuple[list[str], list[list[list[Any]]]]] = {}
    for mapping in mappings:
        names, block = blocks.setdefault(frozenset(mapping), (list(mapping), []))
        block.append([listed_values(str(name), mapping[name]) for name in names])
    order = [str(name) for names, _ in blocks.values() for name in names]
    if twice := [name for name in order if order.count(name) > 1]:
        raise Error(words.at_twice(twice[0]))
    count = prod(sum(prod(map(len, values)) for values in block) for _, block in blocks.values())
    if count > _MOST_POINTS:
        raise Error(words.at_too_many(count, _MOST_POINTS))
    parts = [[row for values in block for row in product(*values)] for _, block in blocks.values()]
    rows = [sum(pieces, ()) for pieces in product(*parts)]
    return dict(zip(order, map(list, zip(*rows, strict=True)), strict=True))
