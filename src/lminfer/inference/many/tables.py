"""One table from those of many models, and p-values adjusted across them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Ints
from lminfer.distributions.multiplicity import BY_P_VALUE
from lminfer.errors import Error
from lminfer.numerics.sorting import runs_of
from lminfer.table import Coded
from lminfer.table.columns import TableColumn, numbers_or_text
from lminfer.text.catalogue import many
from lminfer.threads import map_in_order

ResultColumns: TypeAlias = dict[str, AnyArray | Coded]
_MANY_ROWS = 200_000


class TableRows(NamedTuple):
    places: slice | Ints  # among the rows of the whole table
    columns: Mapping[str, TableColumn]


def places_of(starts: Ints, counts: Ints) -> slice | Ints:
    """Runs of rows, end to end."""
    stops = starts + counts
    if (starts[1:] == stops[:-1]).all():
        return slice(int(starts[0]), int(stops[-1]))
    ends = np.cumsum(counts)
    places: Ints = np.arange(ends[-1]) + np.repeat(stops - ends, counts)
    return places


def _gathered(name: str, pieces: Sequence[TableRows], rows: int) -> AnyArray | Coded:
    found = [(places, numbers_or_text(columns[name])) for places, columns in pieces if name in columns]
    whole = sum(len(column) for _, column in found) == rows
    arrays = [(places, column) for places, column in found if isinstance(column, np.ndarray)]
    if len(arrays) < len(found):
        labels: dict[str | None, int] = {} if whole and not arrays else {None: 0}
        codes = np.zeros(rows, np.intp)
        for places, column in found:
            if isinstance(column, Coded):
                renumbered = np.array(
                    [labels.setdefault(label, len(labels)) for label in column.labels], np.intp
                )
                codes[places] = renumbered[column.codes]
        return Coded(codes, list(labels))
    if whole and len(arrays) == 1 and isinstance(arrays[0][0], slice):
        return arrays[0][1]
    kind = np.result_type(*{column.dtype for _, column in arrays})
    values = np.empty(rows, kind) if whole else np.full(rows, np.nan)
    for places, column in arrays:
        values[places] = column
    return values


def gathered(pieces: Sequence[TableRows], rows: int) -> ResultColumns:
    """The pieces' columns, with NaN where no piece has a value."""
    widest_first = sorted({tuple(piece.columns) for piece in pieces}, key=lambda names: (-len(names), names))
    names = list(dict.fromkeys(name for some in widest_first for name in some))
    mapped = map_in_order if rows > _MANY_ROWS else map
    return dict(zip(names, mapped(lambda name: _gathered(name, pieces, rows), names), strict=True))


def with_adjusted(columns: Mapping[str, Any], p_value: AnyArray) -> ResultColumns:
    result: ResultColumns = {}
    for name, values in columns.items():
        result |= {"p_value": p_value, "p_unadjusted": values} if name == "p_value" else {name: values}
    return result


def adjusted_across(columns: Mapping[str, Any], families: Ints, adjust: str) -> tuple[ResultColumns, str]:
    """The columns with `p_value` adjusted within each family of rows, and a note that says so."""
    if "p_value" not in columns:
        raise Error(many.nothing_to_adjust())
    raw, p_value = columns["p_value"], np.empty(len(families))
    for rows in runs_of(families):
        p_value[rows] = BY_P_VALUE[adjust](raw[rows])
    left = "Intervals" if "lower" in columns else "Critical values" if "critical" in columns else None
    return with_adjusted(columns, p_value), many.adjusted_across(adjust, left)
