"""Summing several small groupings as one.

A row costs work for each grouping and each pair of them. So groupings with few cells are pooled into their
joint cells for the pass, and the sums are added back up afterwards.
"""

from functools import lru_cache
from math import prod

import numpy as np

from lminfer.numerics.doubles import Doubles, widen
from lminfer.numerics.layout import FIRST, Basis, Layout, basis_of
from lminfer.numerics.matrices import add_congruence
from lminfer.numerics.tiles import Columns

_MOST_JOINT_CELLS = 64
FEWEST_ROWS = 20_000  # to repay the adding up


class Pooling:
    def __init__(self, basis: Basis, pools: list[list[int]]) -> None:
        layout, counts = basis.layout, basis.cell_counts
        self.size, self.counts, self.pools = basis.size, counts, pools
        pool_of = {grouping: at for at, pool in enumerate(pools) for grouping in pool}
        blocks = [(layout.monomials[c], (pool_of[g],) if g >= 0 else ()) for c, g in layout.slots]
        pooled = Layout(layout.variables, layout.watched, blocks)
        self.basis = basis_of(pooled, tuple(prod(counts[g] for g in pool) for pool in pools))

        entries = [(monomial, monomial) for monomial in range(layout.monomial_count)]
        for monomial, grouping, first in basis.slots[layout.monomial_count :].tolist():
            pool = pools[pool_of[grouping]]
            joint_first = self.basis.slots[pooled.slots.index((monomial, pool_of[grouping])), FIRST]
            cell_of = np.indices([counts[g] for g in pool])[pool.index(grouping)].ravel()
            entries += [(first + cell, joint_first + joint) for joint, cell in enumerate(cell_of)]
        self.entries = np.array(sorted(entries), np.int64)

    def pooled(self, columns: Columns) -> Columns:
        columns.pooled = columns.pooled or self._pooled(columns)
        return columns.pooled

    def _pooled(self, columns: Columns) -> Columns:
        cells = columns.feed.cells
        joint = cells[[pool[0] for pool in self.pools]]
        for codes, pool in zip(joint, self.pools, strict=True):
            for grouping in pool[1:]:
                codes *= self.counts[grouping]
                codes += cells[grouping]
        if cells.min() < 0:
            joint[:, (cells < 0).any(axis=0)] = -1
        pooled = Columns(self.basis, columns.arrays, joint, columns.rows, columns.gaps)
        pooled.feed = pooled.feed._replace(used=columns.feed.used)
        return pooled

    def margins(self, gram: Doubles) -> Doubles:
        """The cross-products of the original basis, from those of the pooled one."""
        out = np.zeros((2, self.size, self.size))
        add_congruence(self.entries, widen(np.ones(len(self.entries))), gram, out)
        return out


@lru_cache(maxsize=64)
def pooling_of(basis: Basis) -> Pooling | None:
    """None if no two groupings are small enough to share a pool."""
    counts = basis.cell_counts
    pools: list[list[int]] = []
    for grouping, count in enumerate(counts):
        roomy = (pool for pool in pools if 0 < count * prod(counts[g] for g in pool) <= _MOST_JOINT_CELLS)
        if (pool := next(roomy, None)) is None:
            pools.append([grouping])
        else:
            pool.append(grouping)
    return Pooling(basis, pools) if len(pools) < len(counts) and all(counts) else None
