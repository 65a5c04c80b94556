"""Levels as a graph, in which a row links its levels: singletons and connected sets."""

from collections.abc import Sequence

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import NUMBER_SECONDS


def _peel(levels: Ints, counts: Ints, rows: Ints, waiting: Ints, count: int, kept: Bools) -> None:
    """`rows` holds the XOR of each level's row numbers, which is the row itself once only one is left."""
    while count:
        count -= 1
        if counts[waiting[count]] == 1:
            row = rows[waiting[count]]
            kept[row] = False
            for level in levels[:, row]:
                counts[level] -= 1
                rows[level] ^= row
                if counts[level] == 1:
                    waiting[count] = level
                    count += 1


_peeling = Kernel(_peel)


def drop_singletons(codes: Sequence[Ints], counts: Sequence[AnyArray], kept: Bools) -> None:
    """Strike from `kept` each row that is alone in a level, and then those which that leaves alone.

    `counts` has each factor's kept rows by level and by frequency. Time is linear, however long the chain.
    """
    remaining = np.concatenate(counts).astype(np.int64)
    if not len(single := np.flatnonzero(remaining == 1)):
        return
    firsts = np.cumsum([0, *map(len, counts[:-1])], dtype=np.int32)
    levels, numbers = np.stack(codes) + firsts[:, None], np.flatnonzero(kept)
    rows, waiting = np.zeros((2, len(remaining)), np.int64)
    for some in levels:
        np.bitwise_xor.at(rows, some[numbers], numbers)
    waiting[: len(single)] = single
    _peeling.for_job(2 * len(single) * NUMBER_SECONDS)(levels, remaining, rows, waiting, len(single), kept)


def _root(parents: Ints, level: int) -> int:
    while parents[level] != level:
        parents[level] = parents[parents[level]]
        level = parents[level]
    return level


def _join(first: Ints, second: Ints, partners: Ints, parents: Ints, sets: int) -> int:
    """Union-find on the second factor's levels. Returns the number of sets, and stops early at one."""
    for r in range(len(first)):
        level = first[r]
        if level < 0:
            continue
        if partners[level] < 0:
            partners[level] = second[r]
        elif partners[level] != second[r]:
            a, b = _root(parents, partners[level]), _root(parents, second[r])
            if a != b:
                parents[max(a, b)] = min(a, b)
                sets -= 1
                if sets == 1:
                    break
    return sets


_joining = Kernel(_join)


def connected_sets(first: Ints, second: Ints, sizes: tuple[int, int]) -> tuple[Ints, Ints]:
    """The connected set, numbered from 0, of each level of two factors. Every level must have a row."""
    partners, parents = np.full(sizes[0], -1, np.int32), np.arange(sizes[1], dtype=np.int32)
    sets, start = sizes[1], 0
    while sets > 1 and start < len(first):  # in growing steps, since the first rows often link everything
        some = slice(start, 4 * start + 4096)
        run = _joining.for_job(len(first[some]) * NUMBER_SECONDS / 4)
        sets, start = run(first[some], second[some], partners, parents, sets), some.stop
    if sets == 1:
        return np.zeros(sizes[0], np.int32), np.zeros(sizes[1], np.int32)
    while not np.array_equal(higher := parents[parents], parents):
        parents = higher
    numbers = np.unique(parents, return_inverse=True)[1]
    return numbers[partners], numbers
