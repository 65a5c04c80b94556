"""New rows, from --at or --new."""

from collections.abc import Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any

from lminfer.cli.values import Assignment, numbers
from lminfer.data.frames import FrameSource
from lminfer.data.source import Source
from lminfer.errors import Error, suggestion
from lminfer.formula.functions import names_in
from lminfer.formula.request import parsed
from lminfer.formula.schema import Schema
from lminfer.text.catalogue import usage

if TYPE_CHECKING:
    from lminfer.cli.call import Call

_MOST_POINTS = 1_000_000


def new_rows(call: "Call", schema: Schema, keys: Sequence[str] = ()) -> Source | None:
    """None if neither option is given. `keys` are the columns of --by, which --at may also name."""
    if call.option("new"):
        call.refuse(["at"], "--new gives the new rows")
        return call.open(call.option("new"), local=True)
    if not call.option("at"):
        return None
    source = FrameSource(grid := _grid(call.option("at")))
    named = [schema.request.weights, call.option("null"), call.option("new_weights"), *call.gathered("keep")]
    formula = parsed(schema.request.formula)
    known = [
        *schema.predictor_columns,
        *formula.grouping_columns,
        *keys,
        *(name for name in named if isinstance(name, str)),
    ]
    wanted = {header: name for name in known for header in source.matches(name)}
    for header in source.names:
        if header not in wanted:
            hint = suggestion(header, schema.predictor_columns, "predictors")
            raise Error(usage.at_unknown(header, hint))
    if lacking := [name for name in schema.predictor_columns if not source.matches(name)]:
        raise Error(usage.at_lacks(lacking))
    slopes = {name.value for term in formula.absorbed if term.slope for name in names_in(term.slope)}
    columns: dict[str, list[Any]] = {}
    for header, values in grid.items():
        is_number = schema.kinds.get(wanted[header]) == "number" or wanted[header] in (
            schema.request.weights,
            *slopes,
        )
        columns[header] = numbers(values, f"--at {header}") if is_number else values
    source = FrameSource(columns)
    source.origin = "--at"
    return source


def _grid(repeats: Sequence[list[Assignment]]) -> dict[str, list[str]]:
    """Repeats with the same names add rows, and those with other names are crossed."""
    blocks: dict[tuple[str, ...], list[list[list[str]]]] = {}
    for repeat in repeats:
        names, values = zip(*sorted(repeat), strict=True)
        blocks.setdefault(names, []).append(list(values))
    order = [name for block in blocks for name in block]
    if twice := [name for name in order if order.count(name) > 1]:
        raise Error(usage.at_twice(twice[0]))
    count = prod(sum(prod(map(len, values)) for values in block) for block in blocks.values())
    if count > _MOST_POINTS:
        raise Error(usage.at_too_many(count, _MOST_POINTS))
    parts = [[row for values in block for row in product(*values)] for block in blocks.values()]
    rows = [sum(pieces, ()) for pieces in product(*parts)]
    return dict(zip(order, map(list, zip(*rows, strict=True)), strict=True))
