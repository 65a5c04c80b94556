"""Sums by level of a few columns z times every column of the basis: the rows of ZᵀX and Zᵀy."""

from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.doubles import two_sum
from lminfer.numerics.layout import MONOMIAL, basis_of, entry_values
from lminfer.numerics.matrices import COLUMN, ROW
from lminfer.numerics.moments import Cells, Moments
from lminfer.numerics.tiles import SCALE, SHIFT, Columns


def worked_monomials(columns: Columns, scaling: Floats, rows: Ints | slice) -> list[Floats | float]:
    """Each monomial of the shifted and scaled variables, at some rows."""
    layout = columns.basis.layout
    values: list[Floats | float] = [1.0]
    for column in range(1, layout.variables + 1):
        raw, (shift, scale) = columns.arrays[column], scaling[[SHIFT, SCALE], column]
        values.append(0.0 if raw is None else np.multiply(raw[rows], scale, dtype=float) - shift * scale)
    for _, left, right in layout.products:
        values.append(values[left] * values[right])
    return values


def level_sums(
    columns: Columns, monomials: list[Floats | float], rows: Ints | slice, z: Floats, codes: Ints, count: int
) -> Floats:
    """Basis columns × z's columns × levels. `z` is weighted, and it and `codes` are those of the `rows`."""
    basis = columns.basis
    sums = np.empty((basis.size, len(z), count))
    for (monomial, grouping, first), width in zip(basis.slots, basis.widths, strict=True):
        places = codes if grouping < 0 else columns.feed.cells[grouping, rows] * np.intp(count) + codes
        for at, column in enumerate(z):
            found = np.bincount(places, column * monomials[monomial] if monomial else column, width * count)
            sums[first : first + width, at] = found.reshape(width, count)
    return sums


class SumsBasis(NamedTuple):
    """The basis that some sums are in."""

    cells: Cells
    scaling: Floats

    def moved(self, sums: Floats, target: Moments) -> Floats:
        """The sums in the basis of moments that include their rows."""
        if self.cells == target.cells and np.array_equal(self.scaling, target.scaling):
            return sums
        layout = target.layout
        basis, scale = basis_of(layout, tuple(map(len, self.cells))), target.scaling[SCALE]
        displacement = np.array(two_sum(self.scaling[SHIFT], -target.scaling[SHIFT])) * scale
        ratio = scale / self.scaling[SCALE]
        for monomial, left, right in layout.products:
            ratio[monomial] = ratio[left] * ratio[right]
        entries, values = basis.expansion, np.empty((2, len(basis.expansion)))
        entry_values(layout.products, entries, displacement, values)
        times = values[0] * ratio[np.repeat(basis.slots[:, MONOMIAL], basis.widths)[entries[:, COLUMN]]]
        places = [{cell: at for at, cell in enumerate(some)} for some in target.cells]
        # A cell that the target lacks has no rows, so its sums are zeros and may go anywhere.
        positions = [
            np.array([place.get(cell, 0) for cell in some], np.intp)
            for place, some in zip(places, self.cells, strict=True)
        ]
        out, rows = np.zeros((target.basis.size, *sums.shape[1:])), target.basis.columns(positions)
        for row, column, value in zip(rows[entries[:, ROW]], entries[:, COLUMN], times, strict=True):
            out[row] += value * sums[column]
        return out
