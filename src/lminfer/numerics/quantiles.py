"""Exact quantiles of a column that is held in pieces, without sorting it (Floyd and Rivest's selection)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.threads import map_in_order

_SAMPLE, _BLOCK = 1 << 17, 1 << 16


def _sample(pieces: Sequence[AnyArray]) -> AnyArray:
    """Evenly spaced values, sorted: all of them, if they are few."""
    step = sum(map(len, pieces)) // _SAMPLE | 1
    return np.sort(np.concatenate([piece[::step] for piece in pieces]))


def _bracketed(limits: AnyArray, piece: AnyArray) -> tuple[AnyArray, list[list[AnyArray]]]:
    """For each pair of limits, the count of values below it and the values within it."""
    below, within = np.zeros(len(limits), np.int64), [list[AnyArray]() for _ in limits]
    for first in range(0, len(piece), _BLOCK):
        block = piece[first : first + _BLOCK]
        for at, (low, high) in enumerate(limits):
            under = block < low
            below[at] += np.count_nonzero(under)
            within[at].append(block.compress(under ^ (block <= high)))
    return below, within


def _selected(pieces: Sequence[AnyArray], ranks: AnyArray) -> AnyArray:
    """The values at some pairs of ranks. A sample brackets each pair, and only the bracket is searched."""
    sample, count = _sample(pieces), sum(map(len, pieces))
    if len(sample) == count:
        return sample[ranks]
    margin = 2 * len(sample) ** 0.5  # four standard errors of a sample's median rank
    limits = sample.take((ranks * (len(sample) / count) + [-margin, margin]).astype(int), mode="clip")
    parts = list(map_in_order(partial(_bracketed, limits), pieces))
    found = []
    for at, own in enumerate(ranks - np.sum([below for below, _ in parts], axis=0)[:, None]):
        within = np.concatenate([block for _, blocks in parts for block in blocks[at]])
        if own[0] < 0 or own[1] >= len(within):  # the rows have a pattern that the sample fell in with
            return np.sort(np.concatenate(pieces))[ranks]
        found.append(np.sort(within)[own])
    return np.array(found)


def quantiles(pieces: Sequence[AnyArray], counts: Sequence[AnyArray], shares: Floats) -> Floats:
    """R's default quantiles (type 7). `counts`, unless it is empty, has each value's frequency."""
    total = sum(float(some.sum()) for some in counts) or sum(map(len, pieces))
    places = (total - 1) * shares
    ranks = np.column_stack([np.floor(places), np.ceil(places)]).astype(np.int64)
    if counts:
        order = np.argsort(values := np.concatenate(pieces))
        found = values[order[np.searchsorted(np.cumsum(np.concatenate(counts)[order]), ranks, "right")]]
    else:
        found = _selected(pieces, ranks) if len(ranks) else ranks
    low, high = found.astype(np.float64).T
    result: Floats = low + (places - ranks[:, 0]) * (high - low)
    return result
