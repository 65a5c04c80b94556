"""The rows of a model with several factors or with slopes, held in memory with their levels numbered."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.columns import recode
from lminfer.data.source import Batch, Source
from lminfer.errors import NoRows
from lminfer.fitting.absorbed.factors import (
    AbsorbedFactor,
    check_one_type,
    factors_of,
    orthogonal_slopes,
    sums_by_level,
)
from lminfer.fitting.absorbed.within import check_levels_left, in_basis, less_singletons
from lminfer.fitting.levels import Levels
from lminfer.fitting.sufficient import SufficientStatistics, merge_statistics, read_batch
from lminfer.formula.request import Request, all_columns
from lminfer.numerics.by_level import without_rows
from lminfer.numerics.graphs import drop_singletons
from lminfer.numerics.moments import Cells, Moments, accumulate, merge, survey
from lminfer.numerics.numbering import recode_into
from lminfer.numerics.tiles import Columns
from lminfer.text.catalogue import fitting
from lminfer.threads import map_in_order


class Coded(NamedTuple):
    """A factor over some rows. A row that is not used has the code −1."""

    levels: Levels
    codes: Ints
    counts: Floats  # of each level, by frequency
    slopes: list[Floats]


class _Held(NamedTuple):
    columns: Columns
    cells: Cells
    rounding: Floats
    factors: list[Coded]


def _hold(request: Request, batch: Batch) -> list[tuple[SufficientStatistics, _Held | None]]:
    sufficient, read = read_batch(request, batch, precise=False)
    if read is None or not sufficient.rows:
        return [(sufficient, None)]
    factors, evaluation = [], read.encoding.evaluation
    for factor in factors_of(request):
        levels, codes = Levels.of(factor.keys(evaluation))
        if sufficient.rows < batch.rows:
            codes = np.where(read.columns.feed.used, codes, -1)
        if levels.counts is None or sufficient.rows < batch.rows or request.frequencies:
            counts = sums_by_level(codes, read.weighting.counts, len(levels))
        else:
            counts = levels.counts.astype(float)
        factors.append(Coded(levels, codes, counts, factor.variables(evaluation)))
    return [(sufficient, _Held(read.columns, read.cells, read.encoding.rounding, factors))]


def _joined(factor: AbsorbedFactor, parts: Sequence[Coded]) -> Coded:
    if len(parts) == 1:
        return parts[0]
    levels, places = Levels.union([part.levels for part in parts])
    check_one_type(factor, levels)
    codes, counts, start = (
        np.empty(sum(len(part.codes) for part in parts), np.int32),
        np.zeros(len(levels)),
        0,
    )
    for part, place in zip(parts, places, strict=True):
        recode_into(part.codes, place, codes[start : start + len(part.codes)])
        np.add.at(counts, place, part.counts)
        start += len(part.codes)
    slopes = [np.concatenate(pieces) for pieces in zip(*(part.slopes for part in parts), strict=True)]
    return Coded(levels, codes, counts, slopes)


def _compact(coded: Coded) -> Coded:
    """Without the levels that have no rows."""
    if (filled := coded.counts > 0).all():
        return coded
    codes = recode(coded.codes, np.cumsum(filled) - 1)
    return Coded(coded.levels.take(filled), codes, coded.counts[filled], coded.slopes)


class Panel:
    """All the rows, in batches between `edges`. `coded` has each factor, once its levels are numbered."""

    def __init__(self, request: Request, source: Source) -> None:
        found = source.reduce(all_columns(request), partial(_hold, request), lambda some: list(chain(*some)))
        if found is None:
            raise NoRows(fitting.no_rows(source.origin))
        self.sufficient = merge_statistics([sufficient for sufficient, _ in found])
        self.factors = factors_of(request)
        self._held = [held for _, held in found if held]
        self.edges = np.cumsum([0, *(held.columns.rows for held in self._held)]).tolist()
        self.coded: list[Coded] = []

    def column(self, number: int) -> Floats | None:
        parts = [held.columns.arrays[number] for held in self._held]
        given = [values for values in parts if values is not None]
        return np.nan_to_num(np.concatenate(given, dtype=np.float64), copy=False) if given else None

    def batches(self) -> list[Columns]:
        assert self.sufficient.moments
        return [in_basis(held.columns, held.cells, self.sufficient.moments) for held in self._held]

    def number_levels(self) -> None:
        """Number the levels over all the batches, and drop the rows that their own effects fit exactly."""
        parts = zip(*(held.factors for held in self._held), strict=True)
        self.coded = list(map_in_order(lambda pair: _joined(*pair), zip(self.factors, parts, strict=True)))
        self._held = [held._replace(factors=[]) for held in self._held]
        if any(
            factor.slopes or (coded.counts == 1).any()
            for factor, coded in zip(self.factors, self.coded, strict=True)
        ):
            self._drop_singletons()
        self.coded = list(map(_compact, self.coded))

    def _drop_singletons(self) -> None:
        assert self.sufficient.schema
        layout = self.sufficient.schema.layout
        weights, frequencies = self.column(layout.weight_column), self.column(layout.count_column)
        used = self.coded[0].codes >= 0
        kept = used.copy()
        while True:
            plain = [
                coded for factor, coded in zip(self.factors, self.coded, strict=True) if factor.intercept
            ]
            drop_singletons([coded.codes for coded in plain], [coded.counts for coded in plain], kept)
            self._recount(kept, frequencies)
            before = int(np.count_nonzero(kept))
            for factor, coded in zip(self.factors, self.coded, strict=True):
                if factor.slopes and (coded.counts <= factor.width).any():
                    _, squares = orthogonal_slopes(
                        factor, coded.codes, coded.slopes, weights, len(coded.levels)
                    )
                    kept &= (coded.counts > np.count_nonzero(squares, axis=0))[coded.codes]
            if np.count_nonzero(kept) == before:
                break
            self._recount(kept, frequencies)
        check_levels_left(before, self.factors)
        if (dropped := used & ~kept).any():
            self._leave_out(
                dropped, np.ones(np.count_nonzero(dropped)) if weights is None else weights[dropped]
            )

    def _recount(self, kept: Bools, frequencies: Floats | None) -> None:
        for at, coded in enumerate(self.coded):
            codes = np.where(kept, coded.codes, -1)
            self.coded[at] = coded._replace(
                codes=codes, counts=sums_by_level(codes, frequencies, len(coded.levels))
            )

    def _leave_out(self, dropped: Bools, weights: Floats) -> None:
        def moments_of(held: _Held) -> Moments:
            scaling = survey(held.columns, held.rounding)
            return accumulate(held.columns, held.cells, scaling, held.rounding, precise=True)

        self._held = [
            held._replace(columns=without_rows(held.columns, dropped[start:stop]))
            for held, (start, stop) in zip(self._held, pairwise(self.edges), strict=True)
        ]
        moments = merge(list(map_in_order(moments_of, self._held)))
        self.sufficient = less_singletons(self.sufficient, moments, weights)
