"""The rows of a model with several factors or with slopes, held in memory with their levels numbered."""

from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.data.source import Batch, Source
from lminfer.errors import NoRows
from lminfer.fitting.absorbed.factors import (
    check_one_type,
    factors_of,
    orthogonal_slopes,
)
from lminfer.fitting.absorbed.within import check_levels_left, less_singletons
from lminfer.fitting.levels import CodedFactor
from lminfer.fitting.sufficient import SufficientStatistics, merge_statistics, read_batch
from lminfer.formula.request import Request, all_columns
from lminfer.numerics.by_level import without_rows
from lminfer.numerics.graphs import drop_singletons
from lminfer.numerics.layout import Cells
from lminfer.numerics.merging import merge
from lminfer.numerics.moments import Moments, accumulate, in_basis, survey
from lminfer.numerics.tiles import Columns
from lminfer.text.catalogue import fitting
from lminfer.threads import map_in_order


class _HeldBatch(NamedTuple):
    columns: Columns
    cells: Cells
    rounding: Floats
    coded: list[CodedFactor]
    slopes: list[list[Floats]]  # each factor's variables


def _hold(request: Request, batch: Batch) -> list[tuple[SufficientStatistics, _HeldBatch | None]]:
    sufficient, read = read_batch(request, batch, precise=False)
    if read is None or not sufficient.rows:
        return [(sufficient, None)]
    factors, evaluation = factors_of(request), read.encoding.evaluation
    used = None if sufficient.rows == batch.rows else read.columns.feed.used
    coded = [CodedFactor.of(factor.keys(evaluation), used, read.weighting.counts) for factor in factors]
    slopes = [factor.variables(evaluation) for factor in factors]
    return [(sufficient, _HeldBatch(read.columns, read.cells, read.encoding.rounding, coded, slopes))]


class Panel:
    """All the rows, in batches between `edges`. `number_levels` fills in `coded` and `slopes`, by factor."""

    def __init__(self, request: Request, source: Source) -> None:
        found = source.reduce(all_columns(request), partial(_hold, request), lambda some: list(chain(*some)))
        if found is None:
            raise NoRows(fitting.no_rows(source.origin))
        self.sufficient = merge_statistics([sufficient for sufficient, _ in found])
        self.factors = factors_of(request)
        self._held = [held for _, held in found if held]
        self.edges = np.cumsum([0, *(held.columns.rows for held in self._held)]).tolist()
        self.coded: list[CodedFactor] = []
        self.slopes: list[list[Floats]] = []

    def column(self, number: int) -> Floats | None:
        parts = [held.columns.arrays[number] for held in self._held]
        given = [values for values in parts if values is not None]
        return np.nan_to_num(np.concatenate(given, dtype=np.float64), copy=False) if given else None

    def batches(self) -> list[Columns]:
        assert self.sufficient.moments
        return [in_basis(held.columns, held.cells, self.sufficient.moments) for held in self._held]

    def number_levels(self) -> None:
        """Number the levels over all the batches, and drop the rows that their own effects fit exactly."""
        self.coded = list(
            map_in_order(CodedFactor.joined, zip(*(held.coded for held in self._held), strict=True))
        )
        for at, (factor, coded) in enumerate(zip(self.factors, self.coded, strict=True)):
            check_one_type(factor, coded.levels)
            pieces = zip(*(held.slopes[at] for held in self._held), strict=True)
            self.slopes.append(list(map(np.concatenate, pieces)))
        self._held = [held._replace(coded=[], slopes=[]) for held in self._held]
        if any(
            factor.slopes or (coded.counts == 1).any()
            for factor, coded in zip(self.factors, self.coded, strict=True)
        ):
            self._drop_singletons()
        self.coded = [coded.compact() for coded in self.coded]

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
            self.coded = [coded.only(kept, frequencies) for coded in self.coded]
            before = int(np.count_nonzero(kept))
            for factor, coded, slopes in zip(self.factors, self.coded, self.slopes, strict=True):
                if slopes and (coded.counts <= factor.width).any():
                    _, squares = orthogonal_slopes(factor, coded.codes, slopes, weights, len(coded.levels))
                    kept &= (coded.counts > np.count_nonzero(squares, axis=0))[coded.codes]
            if np.count_nonzero(kept) == before:
                break
            self.coded = [coded.only(kept, frequencies) for coded in self.coded]
        check_levels_left(before, self.factors)
        if (dropped := used & ~kept).any():
            self._leave_out(
                dropped, np.ones(np.count_nonzero(dropped)) if weights is None else weights[dropped]
            )

    def _leave_out(self, dropped: Bools, weights: Floats) -> None:
        def moments_of(held: _HeldBatch) -> Moments:
            scaling = survey(held.columns, held.rounding)
            return accumulate(held.columns, held.cells, scaling, held.rounding, precise=True)

        self._held = [
            held._replace(columns=without_rows(held.columns, dropped[start:stop]))
            for held, (start, stop) in zip(self._held, pairwise(self.edges), strict=True)
        ]
        moments = merge(list(map_in_order(moments_of, self._held)))
        self.sufficient = less_singletons(self.sufficient, moments, weights)
