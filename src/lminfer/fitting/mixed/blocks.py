"""The blocks of ZᵀZ and ZᵀT, in the order of elimination. They are formed once, as in MixedModels.jl.

The largest grouping comes first, and then each one that it is nested in: the *chain*, whose blocks stay
diagonal. The other groupings are *crossed* with it, and share one dense block. Arrays have levels last.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.sparse_rows import Pattern, pattern_of, sum_by

_FEW_EFFECTS = 80  # up to this, one dense block is quickest


class RandomGrouping(NamedTuple):
    codes: Ints  # each cell's level
    levels: int
    width: int  # effects a level

    @property
    def size(self) -> int:
        return self.levels * self.width


class Link(NamedTuple):
    """A grouping of the chain, and where its sums go in the next."""

    grouping: int
    pattern: Pattern  # the crossed effects that each level meets
    parents: Ints
    parent_entries: Ints


class EffectColumns(NamedTuple):
    """Some columns of Zᵀ·anything. The chain's part is split by the levels of its first grouping."""

    chain: Floats  # columns × the chain's widths × levels
    crossed: Floats  # columns × crossed effects


def parents_of(inner: RandomGrouping, outer: RandomGrouping) -> Ints | None:
    """The outer level of each inner level, if one grouping is nested in the other."""
    parents = np.zeros(inner.levels, np.intp)
    parents[inner.codes] = outer.codes
    return parents if np.array_equal(parents[inner.codes], outer.codes) else None


def elimination_order(groupings: Sequence[RandomGrouping]) -> tuple[list[int], list[int]]:
    """The groupings of the chain, and the crossed ones."""
    chain: list[int] = []
    crossed: list[int] = []
    few = sum(grouping.size for grouping in groupings) <= _FEW_EFFECTS
    for at in sorted(range(len(groupings)), key=lambda g: -groupings[g].levels):
        nests = not few and (not chain or parents_of(groupings[chain[-1]], groupings[at]) is not None)
        (chain if nests else crossed).append(at)
    return chain, crossed


def _slices(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


class Blocks:
    """`columns` makes every grouping's columns, side by side, from the z of `squares` (Σ zzᵀ by cell) and of
    `products` (Σ tzᵀ by the levels of each grouping)."""

    def __init__(
        self,
        groupings: Sequence[RandomGrouping],
        columns: Floats,
        squares: Floats,
        products: Sequence[Floats],
    ) -> None:
        self.groupings = groupings
        self.spans = _slices([grouping.width for grouping in groupings])  # in Ψ
        self.chain, self.crossed = elimination_order(groupings)
        sizes = [groupings[g].size for g in self.crossed]
        self.places, self.crossed_size = dict(zip(self.crossed, _slices(sizes), strict=True)), sum(sizes)

        own = [columns[span] for span in self.spans]
        of_chain = np.concatenate([columns[:0], *(own[g] for g in self.chain)])
        of_crossed = np.concatenate([columns[:0], *(own[g] for g in self.crossed)])
        # The crossed effect that each cell meets, for each crossed column.
        met = [
            self.places[g].start + a * groupings[g].levels + groupings[g].codes.astype(np.intp)
            for g in self.crossed
            for a in range(groupings[g].width)
        ]
        size = self.crossed_size
        self.dense = np.zeros((size, size))
        for a, b in np.ndindex(len(met), len(met)):
            values = np.einsum("i,j,ijc->c", of_crossed[a], of_crossed[b], squares)
            np.add.at(self.dense.reshape(-1), met[a] * size + met[b], values)

        count = len(products[0])
        crossed = [(own[g] @ products[g]).reshape(count, -1) for g in self.crossed]
        chain = of_chain @ products[self.chain[0]] if self.chain else np.zeros((count, 0, 0))
        self.right = EffectColumns(chain, np.concatenate([np.zeros((count, 0)), *crossed], axis=1))
        self.links: list[Link] = []
        self.front, self.coupling = np.zeros((0, 0, 0)), np.zeros((0, 0))
        if self.chain:
            first = groupings[self.chain[0]]
            by_level = sum_by(squares, first.codes, first.levels)
            self.front = of_chain @ np.tensordot(of_chain, by_level, 1)
            rows, meeting = np.tile(first.codes, len(met)), np.concatenate([first.codes[:0], *met])
            pattern, places = pattern_of(rows, meeting, (first.levels, size))
            values = (of_crossed @ np.tensordot(of_chain, squares, 1)).reshape(len(of_chain), -1)
            self.coupling = sum_by(values, places, len(pattern.rows))
            self._link(pattern)

    def _link(self, pattern: Pattern) -> None:
        for inner, outer in pairwise(self.chain):
            parents = parents_of(self.groupings[inner], self.groupings[outer])
            assert parents is not None
            shape = self.groupings[outer].levels, self.crossed_size
            following, entries = pattern_of(parents[pattern.rows], pattern.columns, shape)
            self.links.append(Link(inner, pattern, parents, entries))
            pattern = following
        # Nothing is left of the chain after its last grouping, so nothing has a parent.
        none = np.zeros(self.groupings[self.chain[-1]].levels, np.intp)
        self.links.append(Link(self.chain[-1], pattern, none, np.zeros_like(pattern.rows)))

    def by_level(self, crossed: Floats, grouping: int) -> Floats:
        """One grouping's part of some columns over the crossed effects: columns × width × levels."""
        _, count, width = self.groupings[grouping]
        return crossed[:, self.places[grouping]].reshape(len(crossed), width, count)

    def sums_of(self, codes: Sequence[Ints], z: Sequence[Floats], columns: Floats) -> EffectColumns:
        """Zᵀ times some columns, from rows of Z: for each grouping, their levels and their values."""
        count, first = len(columns), (self.chain or self.crossed)[0]
        crossed = [sum_by(columns[:, None] * z[g], codes[g], self.groupings[g].levels) for g in self.crossed]
        values = np.concatenate([z[first][:0], *(z[g] for g in self.chain)])
        return EffectColumns(
            sum_by(
                columns[:, None] * values, codes[first], self.groupings[first].levels if self.chain else 0
            ),
            np.concatenate([np.zeros((count, 0)), *(part.reshape(count, -1) for part in crossed)], axis=1),
        )

    def times(self, effects: Sequence[Floats]) -> EffectColumns:
        """ZᵀZ times some columns of effects, given by grouping."""
        count = len(effects[0])
        crossed = np.concatenate(
            [np.zeros((count, 0)), *(effects[g].reshape(count, -1) for g in self.crossed)], axis=1
        )
        if not self.chain:
            return EffectColumns(np.zeros((count, 0, 0)), crossed @ self.dense)
        chain = np.zeros((count, 0, 1))
        for link in reversed(self.links):
            chain = np.concatenate([effects[link.grouping], chain.take(link.parents, axis=2)], axis=1)
        pattern = self.links[0].pattern
        return EffectColumns(
            np.einsum("abl,mbl->mal", self.front, chain) + to_chain(pattern, self.coupling, crossed),
            crossed @ self.dense + to_crossed(pattern, self.coupling, chain, self.crossed_size),
        )


def to_chain(pattern: Pattern, coupling: Floats, crossed: Floats) -> Floats | float:
    """A block between the chain and the crossed effects, times columns over the latter."""
    if not coupling.size:
        return 0.0
    return np.stack(
        [(sparse(pattern, values, crossed.shape[1]) @ crossed.T).T for values in coupling], axis=1
    )


def to_crossed(pattern: Pattern, coupling: Floats, chain: Floats, size: int) -> Floats | float:
    """The transpose of `to_chain`."""
    if not coupling.size:
        return 0.0
    return sum((chain[:, a] @ sparse(pattern, values, size) for a, values in enumerate(coupling)), 0.0)


def sparse(pattern: Pattern, values: Floats, width: int) -> Any:
    from scipy.sparse import csr_array  # slow to import, and small designs do without

    return csr_array((values, pattern.columns, pattern.starts), shape=(len(pattern.starts) - 1, width))
