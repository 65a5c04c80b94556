"""Runs of rows as padded arrays of matrices, so that one NumPy call works on many runs."""

from collections.abc import Iterator

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.fitting.estimates import Estimates
from lminfer.memory import slices
from lminfer.stacks import PerModel, shared

# Padding may multiply the rows of a stack by this much, and it may hold this many numbers.
_MOST_PADDING, _MOST_NUMBERS = 2, 4_000_000


def runs(keys: Ints) -> tuple[Ints, Ints]:
    """The start and the size of each run of equal columns."""
    starts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
    return starts, np.diff(starts, append=keys.shape[1])


def run_rows(starts: Ints, sizes: Ints) -> Ints:
    """The row numbers of some runs along a new last axis, padded with −1."""
    places = np.arange(sizes.max())
    return np.where(places < sizes[..., None], starts[..., None] + places, -1)


def runs_by_size(starts: Ints, sizes: Ints, width: int) -> Iterator[Ints]:
    """`run_rows` for runs of about one size, as many at a time as make a step with `width` numbers a row."""
    classes = np.ceil(2 * np.log2(np.maximum(sizes, 1))).astype(np.int8)
    for size_class in np.flatnonzero(np.bincount(classes)):
        members = np.flatnonzero(classes == size_class)
        for some in slices(len(members), int(sizes[members].max()) * 4 * width):
            yield run_rows(starts[members[some]], sizes[members[some]])


def rows_or_zeros(values: AnyArray, index: Ints) -> AnyArray:
    """The rows at `index`, and zeros where it is −1."""
    taken = values.take(index, axis=0)
    taken[index < 0] = 0
    return taken


def split_by_size(fit: Estimates, rows: PerModel, width: int) -> None:
    """Split a stack whose rows, of `width` numbers each, would take too much padding or memory."""
    if fit.stacked:
        if np.max(rows) > _MOST_PADDING * np.mean(rows):
            shared(np.frexp(rows)[1])
        shared(np.arange(*fit.shape) * int(np.max(rows)) * width // _MOST_NUMBERS)


def by_model(fit: Estimates, models: Ints, *, padding: bool = False) -> Ints:
    """Models × units, from each unit's model. Without `padding`, a stack's models have equally many."""
    order, counts = np.argsort(models, kind="stable"), np.bincount(models, minlength=fit.shape[0])
    if padding:
        return np.append(order, -1)[run_rows(np.cumsum(counts) - counts, counts)]
    return order.reshape(len(counts), shared(counts))


def counts_in(index: Ints) -> int:
    """How many units each model has in such an index; one number if they all have the same."""
    counts: int = index.shape[1] if index[:, -1].min() >= 0 else np.count_nonzero(index >= 0, axis=1)
    return counts


def chosen(values: AnyArray, which: Bools, *, padding: bool = False) -> AnyArray:
    """`values[which]`, model by model. Without `padding` by zeros, a stack's models have equally many."""
    counts = np.count_nonzero(which, axis=-1)
    count = np.max(counts) if padding else shared(counts)
    taken = np.zeros((*which.shape[:-1], count, *values.shape[which.ndim :]))
    taken[np.arange(count) < np.expand_dims(counts, -1)] = values[which]
    return taken
