"""White vectors of chosen rows, and a shorter way to hold them when a model has factors with many levels."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.fitting.estimates import Fit
from lminfer.fitting.rows import Rows
from lminfer.numerics.doubles import Doubles, widen
from lminfer.numerics.forms import evaluate
from lminfer.numerics.layout import GROUPING, basis_of
from lminfer.numerics.solution import WHITE
from lminfer.numerics.tiles import Columns

# How much rounding in a row's variables may grow on the way to its white vector.
_MOST_GROWTH = 1e4


def forms_at(rows: Rows, forms: Doubles, chosen: Ints) -> Floats:
    """Linear forms at some rows, given by their places in the whole batch: rows × forms."""
    whole, fit = rows.columns, rows.fit
    lines = [None if line is None else line[chosen] for line in whole.lines]
    columns = Columns(whole.basis, lines, whole.feed.cells.take(chosen, axis=1), len(chosen))
    values: Floats = evaluate(columns, fit._moments.frame, forms, exact=fit._solution.delicate)[0][0]
    return values.T


def white_at(rows: Rows, chosen: Ints) -> Floats:
    return forms_at(rows, rows.fit._solution.row_forms[:, WHITE:], chosen)


def basis_to_white(fit: Fit) -> Floats | None:
    """The matrix that takes a row of the basis to its white vector, unless float64 would cancel too much."""
    white = fit._solution.row_forms[0, WHITE:]
    lengths = np.sqrt(np.abs(np.diagonal(fit._moments.gram[0]))) / fit._solution.weight_root
    return (
        np.ascontiguousarray(white.T) if (np.abs(white) * lengths).max(initial=0.0) < _MOST_GROWTH else None
    )


class Coordinates:
    """Holds a row as its cells and a few values, in which its white vector is linear.

    The values are its variables where that is `short` and loses no digits, and otherwise its white vector.
    """

    def __init__(self, fit: Fit) -> None:
        moments, white = fit._moments, fit._solution.row_forms[:, WHITE:]
        layout = moments.layout
        self.short = fit.rank > 2 * layout.channels + 8 and basis_to_white(fit) is not None
        self.forms = widen(np.eye(layout.channels, white.shape[2])) if self.short else white
        self.groupings = len(moments.cells) if self.short else 0
        self._split = basis_of(layout, tuple(map(len, moments.cells))).slots[layout.channels :]
        self._white = np.ascontiguousarray(white[0].T)

    def most_axes(self, keys: Ints) -> Ints:
        """A bound on the rank of each cluster's rows, from their sorted clusters and their cells."""
        most = np.full(keys[0, -1] + 1, self.forms.shape[1])
        for grouping in range(self.groupings):
            pairs = np.unique(keys[0] * len(self._white) + keys[1 + grouping])
            most += np.bincount(pairs // len(self._white)) * np.sum(self._split[:, GROUPING] == grouping)
        return np.minimum(np.minimum(most, np.bincount(keys[0])), self._white.shape[1])

    def white(self, values: Floats, cells: Ints) -> Floats:
        """From … × values and groupings × …, to … × rank."""
        if not self.short:
            return values
        white: Floats = values @ self._white[: values.shape[-1]]
        for channel, grouping, first in self._split:
            part = self._white[first + cells[grouping]]
            part *= values[..., channel, None]
            white += part
        return white
