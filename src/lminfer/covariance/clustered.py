"""The meats of CR1 and CR2: the sum of each cluster's adjusted score times itself."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.adjustments import Axes, cluster_axes, cr1_multiplier, cr2_scores
from lminfer.covariance.cluster_scores import (
    ClusterScores,
    Retained,
    check_size,
    cluster_scores,
    unit_residuals,
)
from lminfer.covariance.clusters import cluster_column
from lminfer.covariance.coordinates import Coordinates
from lminfer.covariance.groups import padded, runs, square_root, stacked, triangle
from lminfer.covariance.sandwich import Meat
from lminfer.covariance.satterthwaite import HEAVY_STRETCH, Block
from lminfer.covariance.weighted import weighted_cr2
from lminfer.errors import Error, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.inference.wald import unit_rows
from lminfer.memory import slices

# The meat vanishes along a lone direction, so a root that is nowhere this thin has none.
_THIN = 1e-4


def _read(fit: Estimates, retained: Retained) -> ClusterScores:
    found = cluster_scores(fit, retained)
    if len(found.labels) < 2:
        raise Error(
            f"Clustered errors need at least two clusters, but {quoted(retained.cluster)} has only one in "
            f'the rows used, {quoted(found.labels[0])}. Cluster by another column, or use cov="HC3".'
        )
    return found


def _stacks(found: ClusterScores, rank: int) -> Iterator[Ints]:
    return stacked(*runs(found.keys[:1]), rank)


def _q_coords(coordinates: Coordinates, found: ClusterScores, index: Ints) -> Floats:
    """Clusters × rows × rank, with the residuals as a last column if the digest has them."""
    values, width = padded(found.values, index), coordinates.forms.shape[1]
    if not coordinates.short:
        return values
    q_coords = coordinates.q_coords(values[..., :width], found.keys[1 : 1 + coordinates.groupings, index])
    return np.concatenate([q_coords, values[..., width:]], axis=2)


def _axes_and_scores(
    coordinates: Coordinates, found: ClusterScores, index: Ints, rank: int
) -> tuple[Axes, Floats]:
    # Only a stack of one very large cluster takes several steps.
    rows = reduce(
        triangle, (_q_coords(coordinates, found, index[:, some]) for some in slices(index.shape[1], rank))
    )
    q_coords, residuals = rows[..., :rank], rows[..., rank:]
    return cluster_axes(q_coords), residuals.swapaxes(1, 2) @ q_coords


def _lone(axes: Axes) -> Floats:
    return unit_rows(axes.vectors[axes.lone])


def cr1_meat(fit: Estimates) -> Meat:
    coordinates, rank = Coordinates(fit), fit.rank
    found = _read(fit, Retained(coordinates, cluster_column(fit), unit_residuals, summed=True))
    rows = lone = np.empty((0, rank))
    for index in _stacks(found, rank):
        steps = slices(index.shape[1], rank)
        scores = np.sum([_q_coords(coordinates, found, index[:, some]).sum(axis=1) for some in steps], axis=0)
        rows = triangle(rows, scores)
    clusters = len(found.labels)
    root = square_root(rows) * np.sqrt(cr1_multiplier(clusters, fit.n, rank))
    lengths = np.linalg.svd(root, compute_uv=False)
    if rank and lengths[-1] <= _THIN * max(lengths[0], fit.n**-0.5):
        found = cluster_scores(fit, Retained(coordinates, cluster_column(fit)))
        lone = np.concatenate(
            [_lone(_axes_and_scores(coordinates, found, index, rank)[0]) for index in _stacks(found, rank)]
        )
    return Meat(root, lone, clusters)


def _blocks(axes: Axes, vectors: Floats, own: Floats, shared: Floats) -> Iterator[Block]:
    heavy = axes.stretch.max(axis=1) > HEAVY_STRETCH
    for kind in np.unique(heavy).tolist():
        yield Block(vectors[heavy == kind], own[heavy == kind], shared[heavy == kind], kind)


def _uneven_weights(fit: Estimates, found: ClusterScores, index: Ints) -> Floats | None:
    """The rows' weights, unless they are equal within each cluster."""
    if not fit.schema.request.weights:
        return None
    weights: Floats = found.keys[-1, np.where(index < 0, index[:, :1], index)].view(np.float64)
    return weights if (weights != weights[:, :1]).any() else None


def _cr2_numbers(fit: Estimates, found: ClusterScores, most_axes: Ints) -> int:
    """About how many numbers the blocks, or the work on the largest cluster, will take."""
    numbers = most_axes.sum() * fit.rank
    if fit.schema.request.weights:
        numbers = max(numbers + 2 * np.sum(most_axes**2), 8 * np.bincount(found.keys[0]).max() * fit.rank)
    return int(numbers)


def cr2_meat(fit: Estimates) -> tuple[Meat, list[Block]]:
    coordinates, rank = Coordinates(fit), fit.rank
    if not rank:  # there is nothing to adjust
        return cr1_meat(fit), []
    found = _read(fit, Retained(coordinates, cluster_column(fit), by_weight=True))
    most_axes = coordinates.most_axes(found.keys)
    check_size(_cr2_numbers(fit, found, most_axes))
    rows, lone = np.empty((0, rank)), []
    blocks: list[Block] = []
    for index in _stacks(found, rank):
        most = int(most_axes[found.keys[0, index[:, 0]]].max())
        if (weights := _uneven_weights(fit, found, index)) is None:
            axes, scores = _axes_and_scores(coordinates, found, index, rank)
            axes = Axes(axes.vectors[:, -most:], axes.leverages[:, -most:])
            scores = cr2_scores(axes, scores)
            blocks += _blocks(axes, axes.vectors, np.where(axes.lone, 0.0, 1.0), axes.stretch)
        else:
            q_coords = _q_coords(coordinates, found, index)
            axes, directions, own, shared, scores = weighted_cr2(
                q_coords[..., :rank], weights, q_coords[..., rank:], most
            )
            blocks += _blocks(axes, directions, own, shared)
        rows = triangle(rows, scores[:, 0])
        lone.append(_lone(axes))
    return Meat(square_root(rows), np.concatenate(lone), len(found.labels)), blocks
