"""Moments: the double-double cross-products of a basis, and how a batch gives them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.jit import Kernel
from lminfer.numerics.layout import FIRST, Basis, Cells, Layout, basis_of
from lminfer.numerics.matrices import (
    LANE_SECONDS,
    NUMBER_SECONDS,
    ROW_SECONDS,
)
from lminfer.numerics.numbering import recode_into
from lminfer.numerics.pooling import FEWEST_ROWS, pooling_of
from lminfer.numerics.products import FAST, PRECISE, SURVEY, new_cell_scratch, scan
from lminfer.numerics.scaling import (
    MOST_RECENTRINGS,
    recentre,
    whole_limit,
)
from lminfer.numerics.tiles import (
    LEAST,
    MOST,
    ROUNDING,
    SCALE,
    SHIFT,
    SQUARES,
    SUM,
    TILE_ROWS,
    Columns,
    capacity,
)
from lminfer.stacks import Members, PerModel, fields_of, per_model

_SAMPLED_TILES = 8
_NO_GRAM = np.zeros((2, 0, 0))
_scan = Kernel(scan)


class Within(NamedTuple):
    """The cross-products of a basis from which absorbed effects have been taken, the constant apart."""

    gram: Doubles
    noise: float  # what taking them out may have left of a column, as a share of its length


@dataclass(frozen=True)
class Moments:
    """Cross-products, with the scaling that they are in and a summary of each variable (see `tiles.py`)."""

    layout: Layout
    cells: Cells  # those that hold rows
    scaling: Floats
    summary: Floats
    gram: Doubles
    precise: bool  # whether every row took the precise tier
    within: Within | None = None  # what is solved, if it is there; merging does not keep it

    @property
    def solved_gram(self) -> Doubles:
        """The cross-products that solutions are of."""
        return self.within.gram if self.within else self.gram

    @property
    def basis(self) -> Basis:
        return basis_of(self.layout, tuple(map(len, self.cells)))

    @property
    def count(self) -> float:
        counts = self.summary[SUM]
        count: float = float(counts[0]) if counts.ndim == 1 else counts[:, 0]
        return count

    @property
    def ranges(self) -> Floats:
        """The least and the greatest value of each column: 2 × columns."""
        return self.summary[LEAST : MOST + 1]

    @property
    def working_units(self) -> Floats:
        """The shift and the scale of each column. The basis is made of (value − shift)·scale."""
        return self.scaling[[SHIFT, SCALE]]

    @property
    def total_weight(self) -> PerModel:
        return self.gram[0, ..., 0, 0] / self.scaling[SCALE, ..., self.layout.weight_column]

    def mean(self, column: int) -> PerModel:
        scaling, total = self.scaling[..., column], self.summary[SUM, ..., column]
        return per_model(scaling[SHIFT] + total / self.count / scaling[SCALE])

    def deviation(self, column: int) -> PerModel:
        """The standard deviation of a variable; 0 for a single row."""
        summary, count = self.summary[..., column], self.count
        centred = np.maximum(summary[SQUARES] - summary[SUM] ** 2 / count, 0.0)
        return per_model(np.sqrt(centred / np.maximum(count - 1, 1.0)) / self.scaling[SCALE, ..., column])

    def take(self, members: Members) -> "Moments":
        """Some models of a stack."""
        scaling, summary, gram = (fields_of(a, members) for a in (self.scaling, self.summary, self.gram))
        return replace(self, scaling=scaling, summary=summary, gram=gram)


def _run(columns: Columns, scaling: Floats, task: int, sample: bool) -> tuple[Floats, Doubles]:
    basis, rows = columns.basis, columns.rows
    monomials, slots = basis.layout.monomial_count, len(basis.slots)
    steps = 2 * len(columns.arrays)
    if task != SURVEY:
        steps += monomials**2 * (5 if task == PRECISE else 1) // 2 + 5 * (slots - monomials) * slots
    visited = min(rows, _SAMPLED_TILES * TILE_ROWS) if sample else rows
    seconds = steps * (ROW_SECONDS + visited * LANE_SECONDS) + basis.size**2 * NUMBER_SECONDS / 20
    run = _scan.for_job(seconds)
    tile = columns.new_tile(
        compiled=sample or run == _scan.compiled,
        precise_sums=task == PRECISE or slots > monomials,
        fast_products=task == FAST,
    )
    jump = max(capacity(tile), rows // _SAMPLED_TILES if sample else 1, 1)
    summary = np.empty((6, len(columns.arrays)))
    gram = _NO_GRAM if task == SURVEY else np.zeros((2, basis.size, basis.size))
    run(columns.feed, scaling, (0, rows, jump), task, tile, new_cell_scratch(basis, tile), summary, gram)
    return summary, gram


def plain_scaling(rounding: Floats) -> Floats:
    """The scaling that leaves values as they are."""
    scaling = np.zeros((3, len(rounding)))
    scaling[SCALE], scaling[ROUNDING] = 1.0, rounding
    return scaling


def survey(columns: Columns, rounding: Floats, *, sample: bool = True) -> Floats:
    """A scaling for these columns, from a sample of their rows."""
    scaling = plain_scaling(rounding)
    summary, _ = _run(columns, scaling, SURVEY, sample)
    return survey(columns, rounding, sample=False) if sample and not summary[SUM, 0] else scaling


def cross_products(
    columns: Columns, scaling: Floats, *, precise: bool, sample: bool = False
) -> tuple[Floats, Doubles]:
    """The summary and the cross-products of the columns' whole basis, in a given scaling."""
    task = PRECISE if precise else FAST
    if columns.rows < FEWEST_ROWS or not (pooling := pooling_of(columns.basis)):
        return _run(columns, scaling, task, sample)
    summary, gram = _run(pooling.pooled(columns), scaling, task, sample)
    return summary, pooling.margins(gram)


def _fits_scaling(summary: Floats, scaling: Floats, degree: int) -> bool:
    """Whether the worked values are of a size whose products neither overflow nor vanish."""
    with np.errstate(over="ignore"):
        reach = np.maximum(summary[MOST] - scaling[SHIFT], scaling[SHIFT] - summary[LEAST]) * scaling[SCALE]
    return bool(np.all(np.abs(np.log2(reach[reach > 0])) < 100 / degree))


def _restore_rounding(scaling: Floats, summary: Floats, rounding: Floats) -> None:
    """Take back a guess that a variable is whole numbers, and so exact, if its range says otherwise."""
    ends = summary[[LEAST, MOST]]
    whole = (ends == np.floor(ends)) & (np.abs(ends) < whole_limit(rounding))
    np.copyto(scaling[ROUNDING], rounding, where=~whole.all(axis=0))


def filled_columns(basis: Basis, cells: Cells, gram: Doubles) -> tuple[Cells, Ints]:
    """The cells that hold rows, and the columns of the basis without the others."""
    weights = np.diagonal(gram[0])
    firsts = [basis.slots[basis.layout.slots.index((0, g)), FIRST] for g in range(len(cells))]
    filled = [np.flatnonzero(weights[at : at + len(some)]) for at, some in zip(firsts, cells, strict=True)]
    kept = tuple([some[at] for at in used.tolist()] for some, used in zip(cells, filled, strict=True))
    return kept, basis.columns(filled)


def in_basis(columns: Columns, cells: Cells, moments: Moments) -> Columns:
    """A batch with its own cells, in the basis of some moments."""
    if not cells:
        return columns
    codes = np.empty_like(columns.feed.cells)
    for old, new, some, all_cells in zip(columns.feed.cells, codes, cells, moments.cells, strict=True):
        place = {cell: at for at, cell in enumerate(all_cells)}
        recode_into(old, np.array([place.get(cell, -1) for cell in some]), new)
    return Columns(moments.basis, columns.arrays, codes, columns.rows, columns.gaps)


def accumulate(
    columns: Columns,
    cells: Cells,
    scaling: Floats,
    rounding: Floats,
    *,
    precise: bool,
    sample: bool = False,
    surveyed: bool = False,
) -> Moments:
    """The moments of a batch: in the scaling given, unless its values turn out to need another.

    `surveyed` says that the scaling is from a `survey` of these columns, which sees all of a small batch,
    and the same `sample` of a large one.
    """
    basis, layout = columns.basis, columns.basis.layout
    summary, gram = cross_products(columns, scaling, precise=precise, sample=sample)
    all_seen = surveyed and (sample or columns.rows <= TILE_ROWS)
    if not all_seen and not _fits_scaling(summary, scaling, layout.degree):
        scaling = survey(columns, rounding, sample=False)
        summary, gram = cross_products(columns, scaling, precise=precise, sample=sample)
    for _ in range(MOST_RECENTRINGS if columns.feed.weight_column else 0):
        scaling = scaling.copy()  # the caller's may serve another pass
        if not recentre(scaling, gram, layout.variables):
            break
        summary, gram = cross_products(columns, scaling, precise=precise, sample=sample)
    if columns.rows > _SAMPLED_TILES * TILE_ROWS and not all_seen:  # the survey saw only a sample
        _restore_rounding(scaling, summary, rounding)
    if cells:
        cells, kept = filled_columns(basis, cells, gram)
        if len(kept) < basis.size:
            gram = np.ascontiguousarray(gram[:, kept[:, None], kept])
    return Moments(layout, cells, scaling, summary, gram, precise)
