"""Robust covariances of Qᵀy for many residual vectors at once: runs × rank × rank."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.adjustments import cluster_axes, cr1_multiplier, cr2_scores, hc_multiplier
from lminfer.covariance.groups import runs, stacked, triangle
from lminfer.covariance.weighted import weighted_cr2
from lminfer.fitting.estimates import Estimates
from lminfer.inference.geometry.span import Span
from lminfer.memory import check_memory, slices

_UNEVEN_EFFORT = 20


class Meats(NamedTuple):
    of: Callable[[Floats], Floats]  # from weighted residuals, a row a run
    numbers: int  # about how many one run holds
    effort: int  # about how many draws take as long as one run


class _Stack(NamedTuple):
    """CR2's clusters of about one size."""

    members: Ints
    adjusted: Callable[[Floats, Floats], Floats]  # their scores, from the plain ones and the residuals
    uneven: int  # the size of their rows of Q, if weights vary within them


def meats_for(fit: Estimates, span: Span) -> Meats:
    name, rank = fit.covariance.name, fit.rank
    # Products and solves of rank × rank matrices take about as long as this many draws.
    matrices = rank**2 * (1 + rank // 50)
    if span.cluster is None:
        multiplier = hc_multiplier(name, span.leverage, fit.n, rank)
        numbers = span.columns.size + matrices
        return Meats(partial(_by_row, span, multiplier), numbers, numbers)
    clusters = int(span.cluster.max()) + 1
    scores = clusters * span.columns.shape[1]
    check_memory(6 * (scores + span.columns.size), "Simulating these clusters", "Fit fewer rows or terms.")
    multiplier = cr1_multiplier(clusters, fit.n, rank) if name == "CR1" else 1.0
    order = np.argsort(span.cluster, kind="stable")
    places = stacked(*runs(span.cluster[order][None]), rank) if name == "CR2" else ()
    stacks = [_stack(span, span.cluster, order, some, rank) for some in places]
    work = partial(_by_cluster, span, _summing(span, span.cluster, scores), stacks, multiplier)
    numbers = fit.n + scores + matrices
    return Meats(work, numbers, numbers + _UNEVEN_EFFORT * sum(stack.uneven for stack in stacks))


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


def _stack(span: Span, cluster: Ints, order: Ints, places: Ints, rank: int) -> _Stack:
    # Padding repeats a cluster's first row, and counts for nothing.
    real = places >= 0
    index = order[np.where(real, places, places[:, :1])]
    members, weights = cluster[index[:, 0]], np.broadcast_to(span.root_weight, len(cluster))[index] ** 2

    def q_coords(some: slice) -> Floats:
        return span.rows(index[:, some].ravel()).reshape(len(index), -1, rank) * real[:, some, None]

    if (weights != weights[:, :1]).any():
        rows = q_coords(slice(None))
        return _Stack(
            members,
            lambda _, errors: weighted_cr2(rows, weights, errors.T[index] * real[..., None]).scores,
            rows.size,
        )
    axes = cluster_axes(reduce(triangle, map(q_coords, slices(index.shape[1], rank))))
    return _Stack(members, lambda scores, _: cr2_scores(axes, scores), 0)


def _by_cluster(
    span: Span, summing: Any, stacks: list[_Stack], multiplier: float, residuals: Floats
) -> Floats:
    sums = (summing @ residuals.T).reshape(-1, span.columns.shape[1], len(residuals)).swapaxes(1, 2)
    scores = np.ascontiguousarray(sums)  # clusters × runs × columns
    if span.mix is not None:
        scores = np.tensordot(scores, span.mix, 1)
    for stack in stacks:
        scores[stack.members] = stack.adjusted(scores[stack.members], residuals)
    by_run = np.ascontiguousarray(scores.swapaxes(0, 1))
    meats: Floats = multiplier * (by_run.swapaxes(1, 2) @ by_run)
    return meats
