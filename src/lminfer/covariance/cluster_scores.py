"""The pass that boils each cluster's rows down to a few, wherever in the data they are."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.columns import Labels
from lminfer.covariance.clusters import clusters_of
from lminfer.covariance.coordinates import Coordinates, forms_at
from lminfer.covariance.groups import padded, runs, stacked, triangle
from lminfer.errors import Error, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows, reduce_rows
from lminfer.memory import slices
from lminfer.numerics.doubles import Doubles

# The numbers that may be held for all the clusters together: 800 MB.
MOST_NUMBERS = 100_000_000

# Takes sorted keys and their rows to fewer of each.
Shrink: TypeAlias = Callable[[Ints, Floats], tuple[Ints, Floats]]


class ClusterScores(NamedTuple):
    """Rows in `Coordinates`, sorted by their keys. Only rows with equal keys are ever mixed."""

    labels: Sequence[Any]
    keys: Ints  # a column a row: its cluster's number, its cells, then perhaps its weight's bits
    values: Floats


def unit_residuals(rows: FittedRows, some: slice = slice(None)) -> Floats:
    """The weighted residuals over √SSE, whose squares neither overflow nor vanish."""
    residual = (
        rows.residual[some] if rows.weight is None else rows.residual[some] * np.sqrt(rows.weight[some])
    )
    return residual / (rows.fit.solution.residual_norm or 1.0)


def _sums(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    starts, _ = runs(keys)
    return keys[:, starts], np.add.reduceat(values, starts, axis=0)


def _triangles(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    starts, sizes = runs(keys)
    width, kept = values.shape[1], np.ones(len(values), np.bool_)
    long = sizes > width
    if not long.any():
        return keys, values
    values = np.ascontiguousarray(values)
    for index in stacked(starts[long], sizes[long], width):
        values[index[:, :width]] = triangle(padded(values, index))
        surplus = index[:, width:]
        kept[surplus[surplus >= 0]] = False
    return keys[:, kept], values[kept]


def _order(keys: Ints, clusters: int) -> Ints:
    # NumPy sorts 16-bit keys in linear time.
    return np.lexsort((*keys[:0:-1], keys[0].astype(np.uint16) if clusters <= 1 << 16 else keys[0]))


def check_size(numbers: int) -> None:
    if numbers > MOST_NUMBERS:
        raise Error(
            f"These clustered errors need more than the limit of {MOST_NUMBERS:,} numbers in memory. "
            'Use fewer coefficients or larger clusters. cov="CR1" needs less than CR2.'
        )


def _merged(shrink: Shrink, parts: list[ClusterScores]) -> ClusterScores:
    if len(parts) == 1:
        return parts[0]
    places: dict[Any, int] = {}
    keys = np.concatenate([part.keys for part in parts], axis=1)
    edges = np.cumsum([len(part.values) for part in parts])[:-1]
    for part, numbers in zip(parts, np.split(keys[0], edges), strict=True):
        numbers[:] = np.array([places.setdefault(label, len(places)) for label in part.labels])[numbers]
    order = _order(keys, len(places))
    # Each part goes straight to its sorted places, since joining them first would take as much memory again.
    targets, values = np.empty_like(order), np.empty((len(order), parts[0].values.shape[1]))
    targets[order] = np.arange(len(order))
    for part, own in zip(parts, np.split(targets, edges), strict=True):
        values[own] = part.values
    return ClusterScores(list(places), *shrink(keys.take(order, axis=1), values))


def _combined(shrink: Shrink, lists: list[list[ClusterScores]]) -> list[ClusterScores]:
    """Merges only once the rest outweigh the first, so that time is linear with any number of clusters."""
    parts = [part for some in lists for part in some]
    sizes = [part.values.size for part in parts]
    if parts and sum(sizes) >= min(2 * sizes[0], MOST_NUMBERS):
        check_size(sum(sizes) // 2)
        parts = [_merged(shrink, parts)]
        check_size(parts[0].values.size)
    return parts


class Retained(NamedTuple):
    """What to keep of each row."""

    coordinates: Coordinates
    cluster: str | None  # None makes all the rows one cluster
    # What multiplies each row. Without it, the residual goes beside the row.
    factor: Callable[[FittedRows], Floats] | None = None
    summed: bool = False  # whether to keep the rows' sum, and not their cross-products
    by_weight: bool = False

    @property
    def shrink(self) -> Shrink:
        return _sums if self.summed else _triangles


def _sums_by_cluster(rows: FittedRows, forms: Doubles, labels: Labels, times: Floats) -> ClusterScores:
    """Rows that have no cells need no sorting."""
    check_size(forms.shape[1] * len(labels.levels))
    sums, places = np.zeros((forms.shape[1], len(labels.levels))), rows.places
    for some in slices(rows.size, 4 * len(sums)):
        for total, values in zip(sums, forms_at(rows, forms, places[some]).T, strict=True):
            np.add.at(total, labels.codes[some], values * times[some])
    return ClusterScores(labels.levels, np.arange(len(labels.levels))[None], sums.T)


def _batch_scores(retained: Retained, rows: FittedRows) -> list[ClusterScores]:
    if not rows.size:
        return []
    labels = clusters_of(rows) if retained.cluster else Labels(np.zeros(rows.size, np.int32), [""])
    coordinates = retained.coordinates
    copies = 1.0 if rows.count is None else rows.count if retained.summed else np.sqrt(rows.count)
    times = retained.factor(rows) if retained.factor else np.ones(rows.size)
    times *= copies if rows.weight is None else copies * np.sqrt(rows.weight)
    if retained.summed and not coordinates.short:
        return [_sums_by_cluster(rows, coordinates.forms, labels, times)]

    arrays = [labels.codes, *map(rows.of_batch, rows.columns.feed.cells[: coordinates.groupings])]
    if retained.by_weight and rows.weight is not None:
        arrays.append(rows.weight.view(np.int64))
    keys, places = np.stack(arrays, dtype=np.int64), rows.places
    order = _order(keys, len(labels.levels))
    beside = None if retained.factor else copies * unit_residuals(rows)
    pieces, held = [], 0
    for some in slices(rows.size, coordinates.forms.shape[1]):
        chosen = order[some]
        values = forms_at(rows, coordinates.forms, places[chosen])
        values *= times[chosen, None]
        if beside is not None:
            values = np.column_stack([values, beside[chosen]])
        pieces.append(retained.shrink(keys.take(chosen, axis=1), values))
        check_size(held := held + pieces[-1][1].size)
    keys, values = np.concatenate([k for k, _ in pieces], axis=1), np.concatenate([v for _, v in pieces])
    return [ClusterScores(labels.levels, keys, values)]


def cluster_scores(fit: Estimates, retained: Retained) -> ClusterScores:
    """Read the model's rows again."""
    parts = reduce_rows(
        fit,
        partial(_batch_scores, retained),
        partial(_combined, retained.shrink),
        leverage=retained.cluster is None,
    )
    if len({isinstance(part.labels[at], str) for part in parts for at in (0, -1)}) > 1:
        raise Error(
            f"The cluster {quoted(retained.cluster)} holds numbers in one part of the data and text in "
            "another. Give it one type throughout."
        )
    return _merged(retained.shrink, parts)
