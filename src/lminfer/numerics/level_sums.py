"""Sums by level of a few columns z times every column of the basis: the rows of ZᵀX and Zᵀy."""

import numpy as np

from lminfer.arrays import Floats, Ints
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
