"""Q, the orthonormal basis of a model's weighted columns, held in memory as an operator.

A row with a frequency is repeated. With many levels, Q is kept as sparse columns times a small matrix.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.data.opening import Data
from lminfer.errors import counted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import map_rows
from lminfer.fitting.whole_columns import whole_columns
from lminfer.memory import check_memory
from lminfer.numerics.doubles import widen
from lminfer.numerics.solution import Q_COORDS

# Sparse columns pay only when a row touches fewer than one column in this many.
_SPARSE_GAIN = 8
# How much rounding in a row's variables may grow on the way to its Q coordinates.
_MOST_GROWTH = 1e4


class Span(NamedTuple):
    """Q = columns·mix. The methods take and give vectors as the rows of a matrix."""

    columns: Any  # dense, or a sparse array
    mix: Floats | None  # None if the columns are Q itself
    row: Ints  # each row's number in the source
    root_weight: Floats | float
    residual: Floats  # weighted
    fitted: Floats  # not weighted
    leverage: Floats

    def coordinates(self, vectors: Floats) -> Floats:
        """Qᵀv."""
        sums: Floats = vectors @ self.columns
        return sums if self.mix is None else sums @ self.mix

    def vectors(self, coordinates: Floats) -> Floats:
        """Qc."""
        vectors: Floats = (coordinates if self.mix is None else coordinates @ self.mix.T) @ self.columns.T
        return vectors

    def rows(self, which: slice | Ints) -> Floats:
        """Some rows of Q."""
        rows: Floats = self.columns[which] if self.mix is None else self.columns[which] @ self.mix
        return rows


def basis_to_q_coords(fit: Estimates) -> Floats | None:
    """The matrix that takes a row of the basis to its Q coordinates, unless float64 would cancel too much."""
    if fit.effects.absorbed:  # taking them out leaves no zeros in a row of the basis
        return None
    q_coords = fit.solution.row_forms[0, Q_COORDS:]
    lengths = np.sqrt(np.abs(np.diagonal(fit.moments.gram[0]))) / fit.solution.weight_root
    growth = (np.abs(q_coords) * lengths).max(initial=0.0)
    return np.ascontiguousarray(q_coords.T) if growth < _MOST_GROWTH else None


def read_span(fit: Estimates, data: Data = None) -> Span:
    fit.require("span")
    mix = basis_to_q_coords(fit) if fit.rank >= _SPARSE_GAIN * len(fit.schema.layout.slots) else None
    width = fit.rank if mix is None else 2 * len(fit.schema.layout.slots)
    check_memory(
        fit.n * (width + 6),
        f"Holding {counted(fit.n, 'row')} of this model",
        "Fit a sample of the rows, or fewer terms.",
    )
    found = whole_columns(partial(map_rows, fit, data=data), partial(_of_batch, mix is not None))
    if "count" in found:
        counts = found.pop("count").astype(np.intp)
        found = {name: np.repeat(values, counts, axis=0) for name, values in found.items()}
    columns = found["values"]
    if mix is not None:
        from scipy.sparse import csr_array

        starts = np.arange(0, columns.size + 1, columns.shape[1])
        columns = csr_array((columns.ravel(), found["places"].ravel(), starts), shape=(fit.n, len(mix)))
    return Span(
        columns,
        mix,
        found["row"],
        found.get("root_weight", 1.0),
        found["residual"],
        found["fitted"],
        found["leverage"],
    )


def _of_batch(sparse: bool, rows: FittedRows) -> dict[str, Any]:
    part: dict[str, Any] = _sparse_rows(rows) if sparse else {"values": rows.q_coords()}
    part |= {"row": rows.index, "residual": rows.residual, "fitted": rows.mean, "leverage": rows.variance}
    if rows.weight is not None:
        root = part["root_weight"] = np.sqrt(rows.weight)
        part["values"] *= root[:, None]
        part["residual"] = rows.residual * root
        part["leverage"] *= rows.weight
    if rows.count is not None:
        part["count"] = rows.count
    return part


def _sparse_rows(rows: FittedRows) -> dict[str, AnyArray]:
    """Each slot's value in each row, and the column of the basis that it falls in."""
    basis, cells = rows.columns.basis, rows.columns.feed.cells
    places = np.empty((rows.size, len(basis.slots)), np.int32)
    for slot, (_, grouping, first) in enumerate(basis.slots.tolist()):
        places[:, slot] = first if grouping < 0 else first + rows.of_batch(cells[grouping])
    slot_sums = np.repeat(np.eye(len(basis.slots)), basis.widths, axis=1)
    return {"values": rows.evaluate(widen(slot_sums))[0].T, "places": places}
