"""Moving moments to another scaling and other cells, and adding them up."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.doubles import Doubles, add, two_sum
from lminfer.numerics.jit import Kernel
from lminfer.numerics.layout import MONOMIAL, basis_of, entry_values
from lminfer.numerics.matrices import (
    COLUMN,
    NUMBER_SECONDS,
    ROW,
    add_congruence,
    product,
    transposed,
)
from lminfer.numerics.moments import Moments
from lminfer.numerics.scaling import (
    powers_of_two_against,
)
from lminfer.numerics.tiles import (
    ABSENT,
    LEAST,
    MOST,
    ROUNDING,
    SCALE,
    SHIFT,
    SQUARES,
    SUM,
)
from lminfer.stacks import per_quantity

_entry_values = Kernel(entry_values)


def _common_scaling(parts: Sequence[Moments], summary: Floats) -> Floats:
    layout, scalings = parts[0].layout, np.array([part.scaling for part in parts])
    weight_scales = scalings[:, SCALE, ..., layout.weight_column]
    # The shifts of the heaviest part are near the weighted means of the whole.
    weights = [part.gram[0, ..., 0, 0] for part in parts] * (weight_scales.min(axis=0) / weight_scales)
    scaling: Floats = np.take_along_axis(scalings, weights.argmax(axis=0)[None, None, ..., None], 0)[0]
    if (scalings != scaling).any():
        columns = list(layout.variable_columns)
        scaling[ROUNDING] = scalings[:, ROUNDING].max(axis=0)
        scaling[SCALE, ..., layout.weight_column] = weight_scales.min(axis=0)
        size = summary[MOST] / 2 - summary[LEAST] / 2
        size = np.where(size == np.inf, 1 / scalings[:, SCALE].min(axis=0), size)  # a summary has no range
        size = np.where(size == 0, np.abs(summary[MOST]), size)
        scaling[SCALE][..., columns] = powers_of_two_against(size[..., columns])
    return scaling


def _change_of_scaling(part: Moments, scaling: Floats) -> tuple[Floats, Doubles]:
    """A column's worked value in another scaling is ratio·z + displacement, where z is the part's."""
    displacement = np.array(two_sum(part.scaling[SHIFT], -scaling[SHIFT])) * scaling[SCALE]
    ratio = np.ones_like(part.scaling[SCALE])
    np.divide(scaling[SCALE], part.scaling[SCALE], out=ratio, where=part.summary[SQUARES] > 0)
    for monomial, left, right in part.layout.products:
        ratio[..., monomial] = ratio[..., left] * ratio[..., right]
    return ratio, displacement


def _sparse_move(
    part: Moments, target: Moments, ratio: Floats, displacement: Doubles
) -> tuple[Ints, Doubles]:
    """The sparse matrix that takes a row of the part's basis to one of the target's."""
    layout, basis = part.layout, part.basis
    entries = basis.expansion
    values = np.empty((2, *ratio.shape[:-1], len(entries)))
    if ratio.ndim == 1:
        _entry_values.for_job(len(entries) * NUMBER_SECONDS)(layout.products, entries, displacement, values)
    else:  # with the models last, NumPy works each step for them all
        _entry_values.uncompiled(layout.products, entries, transposed(displacement), transposed(values))
    values *= ratio[..., np.repeat(basis.slots[:, MONOMIAL], basis.widths)[entries[:, COLUMN]]]
    places = ({cell: at for at, cell in enumerate(some)} for some in target.cells)
    positions = [
        np.array([place[cell] for cell in some], np.int64)
        for place, some in zip(places, part.cells, strict=True)
    ]
    entries = entries.copy()
    entries[:, ROW] = target.basis.columns(positions)[entries[:, ROW]]
    return entries, values


def change_of_basis(part: Moments, target: Moments) -> tuple[Doubles, float]:
    """The matrix that takes a row of the part's basis to the target's, and the ratio of its weights."""
    ratio, displacement = _change_of_scaling(part, target.scaling)
    entries, values = _sparse_move(part, target, ratio, displacement)
    move = np.zeros((2, target.basis.size, part.basis.size))
    move[:, entries[:, ROW], entries[:, COLUMN]] = values
    return move, float(ratio[part.layout.weight_column])


def _add_moved(part: Moments, target: Moments) -> None:
    """Add a part to the target's sums and cross-products, in the target's scaling and cells."""
    basis, count = part.basis, per_quantity(part.count)
    ratio, displacement = _change_of_scaling(part, target.scaling)
    moved, sums = displacement[0], part.summary[SUM] * ratio
    target.summary[SUM] += sums + count * moved
    target.summary[SQUARES] += part.summary[SQUARES] * ratio * ratio + (2 * sums + count * moved) * moved
    entries, values = _sparse_move(part, target, ratio, displacement)
    values *= np.sqrt(ratio[..., part.layout.weight_column, None])
    if ratio.ndim == 1:
        needed = values[0] != 0
        add_congruence(entries[needed], np.ascontiguousarray(values[:, needed]), part.gram, target.gram)
    else:
        move = np.zeros((*target.gram.shape[:-1], basis.size))
        move[..., entries[:, ROW], entries[:, COLUMN]] = values
        target.gram[:] = add(target.gram, product(move, transposed(product(move, part.gram))))


def in_scaling(part: Moments, scaling: Floats) -> Moments:
    """The same rows' moments, with other shifts and scales."""
    moved = replace(part, scaling=scaling, summary=part.summary.copy(), gram=np.zeros_like(part.gram))
    moved.summary[[SUM, SQUARES]] = 0.0
    _add_moved(part, moved)
    return moved


def merge(parts: Sequence[Moments]) -> Moments:
    """The moments of all the parts' rows. Stacks are merged model by model."""
    absent = np.sum([part.summary[ABSENT] for part in parts], axis=0)
    parts = [part for part in parts if np.all(part.count)] or parts[:1]
    summary = np.zeros_like(parts[0].summary)
    summary[ABSENT] = absent
    summary[LEAST] = np.min([part.summary[LEAST] for part in parts], axis=0)
    summary[MOST] = np.max([part.summary[MOST] for part in parts], axis=0)
    if len(parts) == 1:
        summary[[SUM, SQUARES]] = parts[0].summary[[SUM, SQUARES]]
        return replace(parts[0], summary=summary)

    layout = parts[0].layout
    groupings = zip(*(part.cells for part in parts), strict=True)
    cells = tuple(list(dict.fromkeys(chain.from_iterable(lists))) for lists in groupings)
    size = basis_of(layout, tuple(map(len, cells))).size
    scaling, precise = _common_scaling(parts, summary), all(part.precise for part in parts)
    gram = np.zeros((*parts[0].gram.shape[:-2], size, size))
    total = Moments(layout, cells, scaling, summary, gram, precise)
    for part in parts:
        _add_moved(part, total)
    return total
