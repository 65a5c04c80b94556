"""The signs and shuffles that make data sets under the null.

They come in blocks, each with a seed of its own, so that no result depends on the number of threads. The
first draw changes nothing, and gives the observed data.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.memory import check_memory
from lminfer.numerics.sorting import runs_of
from lminfer.text.catalogue import resampling as words

# With fewer clusters than this, two signs give too few patterns.
WEBB_BELOW = 8
_TWO_SIGNS, _WEBB = np.array([1.0, -1.0]), np.outer([1.0, -1.0], np.sqrt([1.0, 0.5, 1.5])).ravel()
_BLOCK_NUMBERS, _LEAST_BLOCK = 1 << 16, 4


class Settings(NamedTuple):
    runs: int
    seed: int
    blocks: tuple[str, ...] = ()  # the columns within whose combinations a shuffle stays
    may_enumerate: bool = True


class Draws(ABC):
    """Every possibility, if there are no more than `runs`; or else the observed one and `runs` at random."""

    def __init__(self, units: int, possible: float, settings: Settings) -> None:
        self.units, self.seed = units, settings.seed
        self.enumerated = settings.may_enumerate and possible <= settings.runs
        self.count = int(possible) if self.enumerated else settings.runs + 1
        step = max(_BLOCK_NUMBERS // units, _LEAST_BLOCK)
        self.spans = [range(start, min(start + step, self.count)) for start in range(0, self.count, step)]

    def block(self, span: range) -> AnyArray:
        """Draws × units."""
        if self.enumerated:
            return self._listed(span)
        drawn = self._random(np.random.default_rng([self.seed, span.start]), len(span))
        if not span.start:
            drawn[0] = self._unchanged()
        return drawn

    @abstractmethod
    def _listed(self, span: range) -> AnyArray: ...

    @abstractmethod
    def _random(self, generator: np.random.Generator, count: int) -> AnyArray: ...

    @abstractmethod
    def _unchanged(self) -> AnyArray: ...


class Signs(Draws):
    """What multiplies each unit's residuals."""

    def __init__(self, units: int, settings: Settings) -> None:
        self.webb = units < WEBB_BELOW
        self.points = _WEBB if self.webb else _TWO_SIGNS
        super().__init__(units, len(self.points) ** units if units < 64 else math.inf, settings)

    def _listed(self, span: range) -> Floats:
        base = len(self.points)
        digits: Ints = np.array(span)[:, None] // base ** np.arange(self.units) % base
        return self.points[digits]

    def _random(self, generator: np.random.Generator, count: int) -> Floats:
        if self.webb:
            return self.points[generator.integers(len(self.points), size=(count, self.units))]
        size = count * self.units
        bits = np.unpackbits(np.frombuffer(generator.bytes(size // 8 + 1), np.uint8), count=size)
        return (1 - 2 * bits.view(np.int8)).astype(float).reshape(count, self.units)

    def _unchanged(self) -> Floats:
        return np.ones(self.units)


class Shuffles(Draws):
    """For each unit, the one of its block whose values in the design it is given.

    Units of one `kind` have the same values, so exchanging them makes no new arrangement.
    """

    def __init__(self, blocks: Ints, kinds: Ints, settings: Settings) -> None:
        self.kinds, self.members = kinds, _groups(blocks)
        sizes = np.array([len(members) for members in self.members])
        self._by_size = [np.stack([self.members[at] for at in alike]) for alike in _groups(sizes)]
        repeats = np.unique(blocks.astype(np.int64) * len(kinds) + kinds, return_counts=True)[1]
        log_count = _log_factorials(sizes) - _log_factorials(repeats)
        super().__init__(len(kinds), round(math.exp(log_count)) if log_count < 25 else math.inf, settings)

    @cached_property
    def _tables(self) -> list[Ints]:
        check_memory(self.count * max(map(len, self.members)), words.ARRANGEMENTS, words.FEWER_RUNS)
        return [members[_arrangements(self.kinds[members])] for members in self.members]

    def _listed(self, span: range) -> Ints:
        drawn, rest = np.empty((len(span), self.units), np.intp), np.array(span)
        for members, table in zip(self.members, self._tables, strict=True):
            rest, digit = np.divmod(rest, len(table))
            drawn[:, members] = table[digit]
        return drawn

    def _random(self, generator: np.random.Generator, count: int) -> Ints:
        drawn = np.empty((count, self.units), np.intp)
        for members in self._by_size:
            copies = np.repeat(members[None], count, axis=0)
            drawn[:, members] = generator.permuted(copies, axis=2, out=copies)
        return drawn

    def _unchanged(self) -> Ints:
        return np.arange(self.units)


def _groups(values: Ints) -> list[Ints]:
    return runs_of(np.unique(values, return_inverse=True)[1])


def _log_factorials(counts: Ints) -> float:
    values, times = np.unique(counts, return_counts=True)
    return math.fsum(many * math.lgamma(value + 1) for value, many in zip(values, times, strict=True))


def _arrangements(kinds: Ints) -> Ints:
    """One order of some units for each distinct order of their kinds. The first is the order they have."""
    *groups, largest = sorted(_groups(kinds), key=len)
    orders, left = np.full((1, len(kinds)), -1), len(kinds)
    for units in groups:
        free = np.nonzero(orders < 0)[1].reshape(len(orders), left)
        choices = np.array(list(combinations(range(left), len(units))))
        orders, left = np.repeat(orders, len(choices), axis=0), left - len(units)
        np.put_along_axis(orders, free[:, choices].reshape(len(orders), -1), units, axis=1)
    orders[orders < 0] = np.tile(largest, len(orders))
    observed = int((kinds[orders] == kinds).all(axis=1).argmax())
    orders[[0, observed]] = orders[[observed, 0]]
    return orders


def ranks_of(labels: Sequence[AnyArray]) -> Ints:
    """Each combination's number in sorted order, so that no draw depends on how the rows came in batches."""
    ranks = np.zeros(len(labels[0]), np.int64)
    for column in labels:
        values, codes = np.unique(column, return_inverse=True)
        ranks = np.unique(ranks * len(values) + codes, return_inverse=True)[1]
    return ranks


def kinds_of(values: Floats) -> Ints:
    """A number for each row, shared by those that differ only by rounding."""
    sizes = np.abs(values).max(axis=0)
    sums = values / np.where(sizes > 0, sizes, 1.0) @ np.random.default_rng(0).normal(size=(len(sizes), 2))
    order, kinds = np.argsort(sums[:, 0]), np.zeros(len(values), np.intp)
    kinds[order[1:]] = np.cumsum(np.abs(np.diff(sums[order], axis=0)).max(axis=1, initial=0.0) > 1e-10)
    return kinds
