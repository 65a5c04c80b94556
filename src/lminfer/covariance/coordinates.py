"""A short way to hold rows of Q when a model has factors with many levels."""

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import basis_to_q_coords
from lminfer.numerics.doubles import widen
from lminfer.numerics.layout import GROUPING, basis_of
from lminfer.numerics.solution import Q_COORDS


class Coordinates:
    """Holds a row as its cells and a few values, in which its Q coordinates are linear.

    The values are its variables where that is `short` and loses no digits, and otherwise its Q coordinates.
    """

    def __init__(self, fit: Estimates) -> None:
        moments, self.rank = fit.moments, fit.rank
        self.forms, self.groupings = fit.solution.row_forms[..., Q_COORDS:, :], 0
        monomials = moments.layout.monomial_count
        mix = basis_to_q_coords(fit) if fit.rank > 2 * monomials + 8 and not fit.stacked else None
        self.short = mix is not None
        if mix is not None:
            self.mix = mix  # from the columns of the basis to Q coordinates
            self.forms, self.groupings = widen(np.eye(monomials, len(mix))), len(moments.cells)
            # For each term that is split by cell: its monomial, its grouping and its first column.
            self.split = basis_of(moments.layout, tuple(map(len, moments.cells))).slots[monomials:]
        self.width = self.forms.shape[-2]

    def most_axes(self, keys: Ints) -> Ints:
        """A bound on the rank of each cluster's rows, from their sorted clusters and their cells."""
        most = np.full(keys[0, -1] + 1, self.width)
        for grouping in range(self.groupings):
            pairs = np.unique(keys[0] * len(self.mix) + keys[1 + grouping])
            most += np.bincount(pairs // len(self.mix)) * np.sum(self.split[:, GROUPING] == grouping)
        return np.minimum(np.minimum(most, np.bincount(keys[0])), self.rank)

    def q_coords(self, values: Floats, cells: Ints) -> Floats:
        """From … × values and groupings × …, to … × rank."""
        if not self.short:
            return values
        q_coords: Floats = values @ self.mix[: self.width]
        for monomial, grouping, first in self.split:
            part = self.mix[first + cells[grouping]]
            part *= values[..., monomial, None]
            q_coords += part
        return q_coords
