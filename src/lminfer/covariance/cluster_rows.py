"""The pass that boils each cluster's rows down to a few with the same cross-products, by QR."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.cluster_scores import (
    MANY_CLUSTERS,
    ClusterScores,
    check_size,
    cluster_scores,
    unit_residuals,
)
from lminfer.covariance.coordinates import Coordinates
from lminfer.covariance.leverage import SLIGHT_LEVERAGE, cluster_axes
from lminfer.covariance.roots import gram_root, root_of, triangle
from lminfer.covariance.runs import counts_in, rows_or_zeros, run_rows, runs, runs_by_size, split_by_size
from lminfer.covariance.units import Clustering, UnitLabels, faults_alone
from lminfer.fitting.directions import FULL_LEVERAGE
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.memory import merging, slices
from lminfer.numerics.sorting import order_of

# Rows from which a product of their own is quicker than a share of a stacked QR.
_LONG_RUN = 200


class _TooManyClusters(Exception):
    pass


class Retained(NamedTuple):
    """What to keep of each row: its coordinates and its residual, and perhaps more."""

    grouping: Clustering
    by_weight: bool = False  # whether rows of different weights stay apart
    ones: bool = False  # whether a column of ones follows the residual
    factor: Callable[[FittedRows], Floats] | None = None  # multiplies each row, and so needs its leverage
    only: UnitLabels | None = None  # the clusters to keep
    most: float = np.inf  # clusters
    squared: bool = False  # whether only cross-products will be used, so that QR would keep needless digits


class _Triangles(NamedTuple):
    """Rows sorted by their keys. Only rows with equal keys are ever mixed."""

    labels: UnitLabels
    keys: Ints  # a column a row: its cluster's number, its cells, then perhaps its weight's bits
    values: Floats


class ClusterRows(NamedTuple):
    labels: UnitLabels
    keys: Ints
    values: Floats
    coordinates: Coordinates
    clusters: int  # without a stack's padding
    by_model: Ints | None = None  # a stack's row numbers, as models × clusters × rows

    def by_size(self) -> Iterable[Ints]:
        """The row numbers of clusters of about one size, as clusters × rows. A stack's come all at once."""
        if self.by_model is not None:
            return [self.by_model]
        return runs_by_size(*runs(self.keys[:1]), self.coordinates.rank) if len(self.values) else []

    def members(self, index: Ints) -> Ints:
        """The numbers of those clusters."""
        members: Ints = self.keys[0, index[:, 0]] if self.by_model is None else np.arange(index.shape[1])
        return members

    def uneven_weights(self, index: Ints) -> Floats | None:
        """If rows were kept apart by weight, and any cluster has several. Padding repeats its first."""
        if len(self.keys) == 1 + self.coordinates.groupings:
            return None
        weights: Floats = self.keys[-1, np.where(index < 0, index[..., :1], index)].view(np.float64)
        return weights if np.ptp(weights, axis=-1).any() else None

    def whole(self, index: Ints) -> Floats:
        """Clusters × rows × (Q coordinates, the residual, and any ones)."""
        values, coordinates = rows_or_zeros(self.values, index), self.coordinates
        if not coordinates.short:
            return values
        cells = self.keys[1 : 1 + coordinates.groupings, index]
        q_coords = coordinates.q_coords(values[..., : coordinates.width], cells)
        return np.concatenate([q_coords, values[..., coordinates.width :]], axis=2)

    def reduced(self, index: Ints) -> Floats:
        """As `whole`, but one very large cluster is taken in steps, which mix its rows."""
        steps = slices(index.shape[-1], self.coordinates.rank)
        return reduce(triangle, (self.whole(index[..., some]) for some in steps))

    def lone_directions(self) -> Floats:
        rank = self.coordinates.rank
        found = [lone_directions(self.reduced(index)[..., :rank]) for index in self.by_size()]
        return np.concatenate(found, axis=-2) if found else np.empty((0, rank))


def lone_directions(q_coords: Floats) -> Floats:
    """Those of clusters × rows × rank that rest on one cluster alone."""
    possible = np.einsum("...ik,...ik->...", q_coords, q_coords) >= FULL_LEVERAGE
    in_any_model = possible.reshape(-1, possible.shape[-1]).any(axis=0)
    return cluster_axes(q_coords[..., in_any_model, :, :]).lone_directions


def _gram_roots(parts: list[Floats]) -> Floats:
    """For each part, as many rows as columns, with its cross-products."""
    grams = np.array([part.T @ part for part in parts])
    lengths = np.sqrt(np.einsum("gii->gi", grams))
    lengths[lengths == 0] = 1.0
    roots: Floats = root_of(grams / lengths[:, None] / lengths[..., None]).mT * lengths[:, None]
    return roots


def _shrunk(keys: Ints, values: Floats, squared: bool) -> tuple[Ints, Floats]:
    starts, sizes = runs(keys)
    width, kept = values.shape[1], np.ones(len(values), np.bool_)
    long = sizes > 2 * width
    if not long.any():
        return keys, values
    if squared and (longest := sizes > max(_LONG_RUN, 2 * width)).any():
        spans = list(map(slice, starts[longest], starts[longest] + sizes[longest]))
        for span, root in zip(spans, _gram_roots([values[span] for span in spans]), strict=True):
            values[span][:width], kept[span][width:] = root, False
        chosen = np.flatnonzero(kept)
        return _shrunk(keys[:, chosen], values[chosen], False)
    for index in runs_by_size(starts[long], sizes[long], width):
        values[index[:, :width]] = triangle(rows_or_zeros(values, index))
        surplus = index[:, width:]
        kept[surplus[surplus >= 0]] = False
    return keys[:, kept], values[kept]


def _order(keys: Ints, clusters: int) -> Ints | None:
    """None if the rows are in order already, as those of a panel often are."""
    if len(keys) == 1 and (keys[0, 1:] >= keys[0, :-1]).all():
        return None
    # NumPy sorts 16-bit keys in linear time.
    return np.lexsort((*keys[:0:-1], keys[0].astype(np.uint16) if clusters <= 1 << 16 else keys[0]))


def _merged(retained: Retained, parts: list[_Triangles]) -> _Triangles:
    check_size(4 * sum(part.values.size + part.keys.size for part in parts))
    labels, keys = parts[0].labels, np.concatenate([part.keys for part in parts], axis=1)
    if any(part.labels is not labels for part in parts):
        labels, places = retained.grouping.united([part.labels for part in parts])
        keys[0] = np.concatenate([at[part.keys[0]] for part, at in zip(parts, places, strict=True)])
    if len(labels[0]) > retained.most:
        raise _TooManyClusters
    if (order := _order(keys, len(labels[0]))) is None:
        values = np.concatenate([part.values for part in parts])
    else:
        keys, values = keys.take(order, axis=1), np.empty((len(order), parts[0].values.shape[1]))
        ends = np.cumsum([len(part.values) for part in parts[:-1]], dtype=np.intp)
        for part, rows in zip(parts, np.split(order_of(order), ends), strict=True):
            values[rows] = part.values
    return _Triangles(labels, *_shrunk(keys, values, retained.squared))


def _values(
    coordinates: Coordinates, rows: FittedRows, chosen: Ints | slice, residuals: Floats, ones: bool
) -> Floats:
    width = coordinates.width
    forms = rows.forms_at(coordinates.forms, rows.places_of(chosen))
    if rows.weight is not None:
        forms *= np.sqrt(rows.weight[chosen, None])
    values = np.empty((len(residuals), width + 1 + ones))
    values[:, :width], values[:, width], values[:, width + 1 :] = forms, residuals, 1.0
    if rows.count is not None:
        values *= np.sqrt(rows.count[chosen, None])
    return values


def _of_batch(retained: Retained, coordinates: Coordinates, rows: FittedRows) -> list[_Triangles]:
    if not rows.size:
        return []
    units = retained.grouping.units(rows)
    if units.size > retained.most:
        raise _TooManyClusters
    arrays = [units.codes, *map(rows.of_batch, rows.columns.feed.cells[: coordinates.groupings])]
    if retained.by_weight and rows.weight is not None:
        arrays.append(rows.weight.view(np.int64))
    # Long steps, so that each holds many rows of a cluster.
    width = coordinates.width // 4 + 1
    steps: Iterable[Ints | slice] = slices(rows.size, width)
    if retained.only is not None:
        wanted, found = retained.grouping.united([retained.only, units.labels])[1]
        kept = np.flatnonzero(np.isin(found, wanted)[units.codes])
        steps = (kept[some] for some in slices(len(kept), width))
    parts: list[_Triangles] = []
    residuals, times = unit_residuals(rows), retained.factor(rows) if retained.factor else None
    for chosen in steps:
        keys = np.stack([array[chosen] for array in arrays], dtype=np.int64)
        values = _values(coordinates, rows, chosen, residuals[chosen], retained.ones)
        if times is not None:
            values *= times[chosen, None]
        if (order := _order(keys, units.size)) is not None:
            keys, values = keys.take(order, axis=1), values.take(order, axis=0)
        part = _Triangles(units.labels, *_shrunk(keys, values, retained.squared))
        parts = merging(partial(_merged, retained), [parts, [part]])
    return parts


def cluster_rows(fit: Estimates, retained: Retained) -> ClusterRows:
    """Read the model's rows again."""
    coordinates = Coordinates(fit)
    if coordinates.short:  # these are not orthonormal, so their cross-products would lose digits
        retained = retained._replace(squared=False)
    merged = partial(_merged, retained)
    work = partial(_of_batch, retained, coordinates)
    with faults_alone(fit):
        parts = reduce_rows(fit, work, partial(merging, merged), leverage=retained.factor is not None)
        labels, keys, values = parts[0] if len(parts) == 1 else merged(parts)
        retained.grouping.check_spellings(fit, labels)
    if not fit.stacked:
        return ClusterRows(labels, keys, values, coordinates, len(labels[0]))
    (labels, index), (starts, sizes) = retained.grouping.by_model(fit, labels), runs(keys[:1])
    sizes = rows_or_zeros(sizes, index)
    split_by_size(fit, sizes.max(axis=1), index.shape[1] * fit.rank)
    return ClusterRows(labels, keys, values, coordinates, counts_in(index), run_rows(starts[index], sizes))


class Slight(NamedTuple):
    """The clusters of slight leverage, when there are very many."""

    root: Floats  # of the sum of their scores' squares
    leverage: float  # that of a typical one


def clusters_with_leverage(
    fit: Estimates, retained: Retained, sums: ClusterScores | None = None
) -> tuple[ClusterRows, Slight | None, int]:
    """The rows of the clusters whose leverage matters, what is kept of the rest, and the number of all.

    `sums` has their scores and leverages, if they are known to be `MANY_CLUSTERS`.
    """
    if sums is None:
        # The next passes begin outside this block, where the traceback no longer holds the batches.
        with suppress(_TooManyClusters):
            found = cluster_rows(fit, retained if fit.stacked else retained._replace(most=MANY_CLUSTERS))
            return found, None, found.clusters
    labels, scores, leverages, *_ = sums or cluster_scores(fit, retained.grouping, total="leverage")
    heavy = leverages >= SLIGHT_LEVERAGE
    scores[heavy] = leverages[heavy] = 0.0
    slight = Slight(
        gram_root(scores), float(np.einsum("g,g", leverages, leverages) / (leverages.sum() or 1.0))
    )
    only = tuple(column[heavy] for column in labels)
    if heavy.any():
        return cluster_rows(fit, retained._replace(only=only)), slight, len(heavy)
    return (
        ClusterRows(only, np.empty((1, 0), np.int64), np.empty((0, 0)), Coordinates(fit), 0),
        slight,
        len(heavy),
    )
