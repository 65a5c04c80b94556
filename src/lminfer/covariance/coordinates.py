"""Q coordinates of chosen rows, and a shorter way to hold them when a model has factors with many levels."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.numerics.doubles import Doubles, widen
from lminfer.numerics.forms import evaluate
from lminfer.numerics.layout import GROUPING, basis_of
from lminfer.numerics.solution import Q_COORDS
from lminfer.numerics.tiles import Columns

# How much rounding in a row's variables may grow on the way to its Q coordinates.
_MOST_GROWTH = 1e4


def forms_at(rows: Rows, forms: Doubles, chosen: Ints) -> Floats:
    """Linear forms at some rows, given by their places in the whole batch: rows × forms."""
    whole, fit = rows.columns, rows.fit
    arrays = [None if column is None else column[chosen] for column in whole.arrays]
    columns = Columns(whole.basis, arrays, whole.feed.cells.take(chosen, axis=1), len(chosen))
    values: Floats = evaluate(columns, fit.moments.scaling, forms, exact=fit.solution.delicate)[0][0]
    return values.T


def q_coords_at(rows: Rows, chosen: Ints) -> Floats:
    return forms_at(rows, rows.fit.solution.row_forms[:, Q_COORDS:], chosen)


def basis_to_q_coords(fit: Estimates) -> Floats | None:
    """The matrix that takes a row of the basis to its Q coordinates, unless float64 would cancel too much."""
    q_coords = fit.solution.row_forms[0, Q_COORDS:]
    lengths = np.sqrt(np.abs(np.diagonal(fit.moments.gram[0]))) / fit.solution.weight_root
    return (
        np.ascontiguousarray(q_coords.T)
        if (np.abs(q_coords) * lengths).max(initial=0.0) < _MOST_GROWTH
        else None
    )


class Coordinates:
    """Holds a row as its cells and a few values, in which its Q coordinates are linear.

    The values are its variables where that is `short` and loses no digits, and otherwise its Q coordinates.
    """

    def __init__(self, fit: Estimates) -> None:
        moments, q_coords = fit.moments, fit.solution.row_forms[:, Q_COORDS:]
        layout = moments.layout
        self.short = fit.rank > 2 * layout.monomial_count + 8 and basis_to_q_coords(fit) is not None
        self.forms = widen(np.eye(layout.monomial_count, q_coords.shape[2])) if self.short else q_coords
        self.groupings = len(moments.cells) if self.short else 0
        self._split = basis_of(layout, tuple(map(len, moments.cells))).slots[layout.monomial_count :]
        self._q_coords = np.ascontiguousarray(q_coords[0].T)

    def most_axes(self, keys: Ints) -> Ints:
        """A bound on the rank of each cluster's rows, from their sorted clusters and their cells."""
        most = np.full(keys[0, -1] + 1, self.forms.shape[1])
        for grouping in range(self.groupings):
            pairs = np.unique(keys[0] * len(self._q_coords) + keys[1 + grouping])
            most += np.bincount(pairs // len(self._q_coords)) * np.sum(self._split[:, GROUPING] == grouping)
        return np.minimum(np.minimum(most, np.bincount(keys[0])), self._q_coords.shape[1])

    def q_coords(self, values: Floats, cells: Ints) -> Floats:
        """From … × values and groupings × …, to … × rank."""
        if not self.short:
            return values
        q_coords: Floats = values @ self._q_coords[: values.shape[-1]]
        for monomial, grouping, first in self._split:
            part = self._q_coords[first + cells[grouping]]
            part *= values[..., monomial, None]
            q_coords += part
        return q_coords
