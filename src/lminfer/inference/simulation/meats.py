"""Robust covariances of Qᵀy for many residual vectors at once: runs × rank × rank."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.engine.fit import Fit
from lminfer.inference.robust.adjustments import Axes, cluster_axes, cr1_multiplier, cr2_scores, hc_multiplier
from lminfer.inference.robust.stacks import runs, slices, stacked, triangle
from lminfer.inference.room import check_room
from lminfer.inference.span import Span


class Meats(NamedTuple):
    of: Callable[[Floats], Floats]  # from weighted residuals, a row a run
    numbers: int  # about how many one run works on


def meats_for(fit: Fit, span: Span) -> Meats:
    name, rank = fit._covariance.name, fit.rank
    # Products and solves of rank × rank matrices take about as long as this many draws.
    matrices = rank**2 * (1 + rank // 50)
    if span.cluster is None:
        multiplier = hc_multiplier(name, span.leverage, fit.n, rank)
        return Meats(partial(_by_row, span, multiplier), span.columns.size + matrices)
    clusters = int(span.cluster.max()) + 1
    scores = clusters * span.columns.shape[1]
    check_room(6 * (scores + span.columns.size), "Simulating these clusters", "Fit fewer rows or terms.")
    multiplier = cr1_multiplier(clusters, fit.n, rank) if name == "CR1" else 1.0
    axes = _axes(span, span.cluster, rank) if name == "CR2" else []
    work = partial(_by_cluster, span, _summing(span, span.cluster, scores), axes, multiplier)
    return Meats(work, fit.n + scores + matrices)


def _by_row(span: Span, multiplier: Floats | float, residuals: Floats) -> Floats:
    squares, columns = residuals**2 * multiplier, span.columns
    if span.mix is not None:
        grams = np.array([(columns.T.multiply(one) @ columns).toarray() for one in squares])
        meats: Floats = span.mix.T @ grams @ span.mix
        return meats
    meats = np.zeros((len(squares), columns.shape[1], columns.shape[1]))
    for some in slices(len(columns), columns.shape[1]):
        meats += (np.ascontiguousarray(columns[some].T) * squares[:, None, some]) @ columns[some]
    return meats


def _summing(span: Span, cluster: Ints, scores: int) -> Any:
    """The sparse matrix that takes residuals to each cluster's sums of column × residual."""
    from scipy.sparse import csc_array

    (n, width), columns = span.columns.shape, span.columns
    values = columns.ravel() if span.mix is None else columns.data
    places = np.arange(width) if span.mix is None else columns.indices.reshape(n, -1)
    targets = cluster[:, None].astype(np.int64) * width + places
    return csc_array((values, targets.ravel(), np.arange(n + 1) * targets.shape[1]), shape=(scores, n))


def _axes(span: Span, cluster: Ints, rank: int) -> list[tuple[Ints, Axes]]:
    """Stacks of clusters of about one size, each with its axes."""
    order, found = np.argsort(cluster, kind="stable"), []
    for index in stacked(*runs(cluster[order][None]), rank):
        white = np.empty((len(index), 0, rank))
        for some in slices(index.shape[1], rank):
            places = index[:, some]
            rows = span.rows(order[places.ravel()]).reshape(*places.shape, rank)
            white = triangle(white, rows * (places >= 0)[..., None])
        found.append((cluster[order[index[:, 0]]], cluster_axes(white)))
    return found


def _by_cluster(
    span: Span, summing: Any, axes: list[tuple[Ints, Axes]], multiplier: float, residuals: Floats
) -> Floats:
    sums = (summing @ residuals.T).reshape(-1, span.columns.shape[1], len(residuals)).swapaxes(1, 2)
    scores = np.ascontiguousarray(sums)  # clusters × runs × columns
    if span.mix is not None:
        scores = np.tensordot(scores, span.mix, 1)
    for members, stack in axes:
        scores[members] = cr2_scores(stack, scores[members])
    by_run = np.ascontiguousarray(scores.swapaxes(0, 1))
    meats: Floats = multiplier * (by_run.swapaxes(1, 2) @ by_run)
    return meats
