"""Which cluster, stratum or period each row is in. Labels stay in arrays, as there may be millions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Ints
from lminfer.columns import taken
from lminfer.covariance.runs import by_model, split_by_size
from lminfer.data.frames import FrameSource
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.levels import Keys, Levels, keys_of
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import map_rows
from lminfer.fitting.span import Span
from lminfer.formula.level_checks import check_option_levels
from lminfer.numerics.numbering import numbered
from lminfer.stacks import Uneven, shared
from lminfer.text.catalogue import covariance as words
from lminfer.text.catalogue import data

# An array for each column, with an entry for each unit.
UnitLabels: TypeAlias = tuple[AnyArray, ...]

_LONG_FRAME, _FIRST_ROWS = 500_000, 4096


class Units(NamedTuple):
    codes: Ints  # each row's unit
    labels: UnitLabels

    @property
    def size(self) -> int:
        return len(self.labels[0])


def distinct(values: AnyArray) -> Units:
    """Of integers or objects, in no particular order."""
    numbering, codes = numbered(values)
    return Units(codes, (numbering.distinct,))


def _crossed(parts: list[Units]) -> Units:
    if len(parts) == 1:
        return parts[0]
    levels, codes = Levels.of([Keys(part.labels[0], part.codes) for part in parts])
    return Units(codes, levels.values)


class Clustering(NamedTuple):
    """The columns whose combinations are the units. With none, all the rows are one unit.

    In a stack, a unit's first label is its model's place there.
    """

    columns: tuple[str, ...]
    padded: bool = False  # whether a stack's models may have unequally many, with units of zeros to fill up

    def units(self, rows: FittedRows) -> Units:
        if not self.columns:
            return Units(np.zeros(rows.size, np.int32), (np.zeros(1, np.int64),))
        models = [distinct(rows.models)] if rows.fit.stacked else []
        return _crossed([*models, *(self.of_column(rows, name) for name in self.columns)])

    def are_many(self, fit: Estimates) -> bool:
        """Whether a long frame's first rows are nearly all in different units, as with 70,000 in no order."""
        if (
            not (self.columns and isinstance(fit.source, FrameSource))
            or fit.stacked
            or fit.rows < _LONG_FRAME
        ):
            return False
        batch = next(fit.source.in_small_batches().batches(self.columns))
        keys = [keys_of(taken(batch.column(name), slice(_FIRST_ROWS)), name) for name in self.columns]
        return len(np.unique(Levels.of(keys)[1])) > 0.97 * _FIRST_ROWS

    def of_column(self, rows: FittedRows, name: str) -> Units:
        values, codes = keys_of(rows.batch.column(name), name)
        if codes is None:
            return distinct(rows.of_batch(values))
        codes = rows.of_batch(codes)
        if codes.min() < 0:
            raise Error(words.no_usable_value(name, rows.batch.locate(int(rows.places[codes.argmin()]))))
        if not values.dtype.hasobject:
            return distinct(values[codes])
        codes, (used,) = distinct(codes)
        return Units(codes, (values[used],))

    def united(self, parts: Sequence[UnitLabels]) -> tuple[UnitLabels, list[Ints]]:
        """All the parts' labels, and where each part's are among them."""
        for column in zip(*parts, strict=True):
            if len({isinstance(labels[0], str) for labels in column if len(labels)}) > 1:
                raise Error(data.two_types(":".join(self.columns)))
        levels, places = Levels.union([Levels(part) for part in parts])
        return levels.values, places

    def by_model(self, fit: Estimates, labels: UnitLabels) -> tuple[UnitLabels, Ints]:
        """A stack's labels, and their places, as models × units."""
        if self.padded:
            split_by_size(fit, np.bincount(labels[0]), 0)
        index = by_model(fit, labels[0], padding=self.padded)
        return tuple(column[index] for column in labels[1:]), index

    def places(self, rows: FittedRows, labels: UnitLabels) -> Ints:
        """Each row's place among some labels, which a stack has end to end; −1 if it is not there."""
        if rows.fit.stacked:
            labels = (np.indices(labels[0].shape)[0].ravel(), *(column.ravel() for column in labels))
        units = self.units(rows)
        united, (wanted, found) = self.united([labels, units.labels])
        places = np.full(len(united[0]), -1)
        places[wanted] = np.arange(len(wanted))
        return places[found][units.codes]

    def check_spellings(self, fit: Estimates, labels: UnitLabels) -> None:
        if self.columns in fit.dependence.clusters:
            for name, column in zip(self.columns, labels[fit.stacked :], strict=True):
                if isinstance(column[0], str):
                    levels = column if len(labels) == 1 else distinct(column).labels[0]
                    check_option_levels("cluster", name, levels.tolist())

    def of_span(self, fit: Estimates, span: Span) -> Units:
        """The unit of each row of a span. They are numbered in order, however the rows came in batches."""

        def of_batch(rows: FittedRows) -> list[Units]:
            if not rows.size:
                return []
            units = self.units(rows)
            if rows.count is None:
                return [units]
            return [units._replace(codes=np.repeat(units.codes, rows.count.astype(np.intp)))]

        parts = [part for parts in map_rows(fit, of_batch) for part in parts]
        labels, places = self.united([part.labels for part in parts])
        order = Levels(labels).sorting()
        ranks, labels = np.argsort(order), tuple(column[order] for column in labels)
        return Units(
            np.concatenate([ranks[at][part.codes] for at, part in zip(places, parts, strict=True)]), labels
        )


@contextmanager
def faults_alone(fit: Estimates) -> Iterator[None]:
    """A fault in a stack's labels may be that of one model, so each must find it for itself."""
    try:
        yield
    except Error:
        if fit.stacked:
            raise Uneven from None
        raise


def clusters_of(fit: Estimates) -> Clustering:
    """The model's first way of clustering."""
    return Clustering(fit.dependence.clusters[0], padded=True)


def check_clusters(grouping: Clustering, count: int) -> None:
    if shared(count < 2):
        raise Error(words.one_cluster(grouping.columns))
