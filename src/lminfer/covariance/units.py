"""Which cluster, stratum or period each row is in. Labels stay in arrays, as there may be millions."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Ints
from lminfer.columns import as_identifiers
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows, map_rows
from lminfer.fitting.span import Span
from lminfer.formula.levels import check_option_levels
from lminfer.text.catalogue import covariance as words

# An array for each column, with an entry for each unit.
UnitLabels: TypeAlias = tuple[AnyArray, ...]


class Units(NamedTuple):
    codes: Ints  # each row's unit
    labels: UnitLabels

    @property
    def size(self) -> int:
        return len(self.labels[0])


def distinct(values: AnyArray) -> Units:
    """The distinct values, in order."""
    if values.dtype.kind == "i" and len(values):
        least, most = int(values.min()), int(values.max())
        if most - least < 4 * len(values):  # no sorting is needed
            offsets, seen = np.subtract(values, least, dtype=np.intp), np.zeros(most - least + 1, np.bool_)
            seen[offsets] = True
            codes = offsets if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1)[offsets]
            return Units(codes, (np.flatnonzero(seen) + least,))
    labels, codes = np.unique(values, return_inverse=True)
    return Units(codes, (labels,))


def crossed(parts: Sequence[Units]) -> Units:
    """The combinations that occur."""
    units = parts[0]
    for other in parts[1:]:
        codes, (pairs,) = distinct(units.codes.astype(np.int64) * other.size + other.codes)
        first, second = np.divmod(pairs, other.size)
        units = Units(codes, (*(a[first] for a in units.labels), *(a[second] for a in other.labels)))
    return units


class Grouping(NamedTuple):
    """The columns whose combinations are the units. With none, all the rows are one unit."""

    columns: tuple[str, ...]

    def units(self, rows: FittedRows) -> Units:
        if not self.columns:
            return Units(np.zeros(rows.size, np.int32), (np.zeros(1),))
        return crossed([self.of_column(rows, name) for name in self.columns])

    def of_column(self, rows: FittedRows, name: str) -> Units:
        column = rows.batch.column(name)
        if column.kind == "number" and column[0].dtype.kind == "i":
            return distinct(rows.of_batch(column[0]))
        labels = as_identifiers(column, name)
        codes, (used,) = distinct(rows.of_batch(labels.codes))
        if used[0] < 0:
            raise Error(words.no_usable_value(name, rows.batch.locate(int(rows.places[codes.argmin()]))))
        levels = [labels.levels[at] for at in used.tolist()]
        return Units(
            codes, (np.array(levels, np.dtypes.StringDType() if isinstance(levels[0], str) else None),)
        )

    def united(self, parts: Sequence[UnitLabels]) -> tuple[UnitLabels, list[Ints]]:
        """All the parts' labels in order, and where each part's are among them."""
        columns = list(zip(*parts, strict=True))
        if any(len({labels.dtype.kind in "TM" for labels in column}) > 1 for column in columns):
            raise Error(words.mixed_labels(self.columns))
        codes, labels = crossed([distinct(np.concatenate(column)) for column in columns])
        return labels, np.split(codes, np.cumsum([len(part[0]) for part in parts])[:-1])

    def check_spellings(self, labels: UnitLabels) -> None:
        for name, own in zip(self.columns, labels, strict=False):
            if own.dtype.kind == "T":
                check_option_levels("cluster", name, own.tolist() if len(labels) == 1 else set(own.tolist()))

    def of_span(self, fit: Estimates, span: Span) -> Units:
        """The unit of each row of a span."""

        def of_batch(rows: FittedRows) -> list[Units]:
            if not rows.size:
                return []
            units = self.units(rows)
            if rows.count is None:
                return [units]
            return [units._replace(codes=np.repeat(units.codes, rows.count.astype(np.intp)))]

        parts = [part for parts in map_rows(fit, of_batch) for part in parts]
        labels, places = self.united([part.labels for part in parts])
        return Units(np.concatenate([at[part.codes] for at, part in zip(places, parts, strict=True)]), labels)


def clusters_of(fit: Estimates) -> Grouping:
    """The model's first way of clustering."""
    return Grouping(fit.dependence.clusters[0])


def check_clusters(grouping: Grouping, count: int) -> None:
    if count < 2:
        raise Error(words.one_cluster(grouping.columns))
