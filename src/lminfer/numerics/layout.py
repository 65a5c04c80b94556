"""The basis: the columns whose cross-products are kept.

Variables are shifted and scaled before anything multiplies them. A *monomial* is a product of such
variables, the constant included. A *grouping* is a set of factors, and a *cell* one combination of their
levels. A *slot* is a monomial, either over all rows or split by the cells of one grouping, so each row of
data touches one basis column a slot. Every divisor of a slot's monomial has a slot too, which makes a change
of origin a sparse linear map.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import product
from math import comb, prod
from typing import Any, TypeAlias

import numpy as np

from lminfer.arrays import Ints
from lminfer.numerics.doubles import Doubles, multiply

# Numbers of variables, sorted, each as often as its power.
Monomial: TypeAlias = tuple[int, ...]
# Numbers of factors, sorted.
Grouping: TypeAlias = tuple[int, ...]
# A monomial within each cell of a grouping: a span that no coding of the factors changes.
Block: TypeAlias = tuple[Monomial, Grouping]
CONSTANT: Block = ((), ())
# One level of each factor in a grouping.
Cell: TypeAlias = tuple[Any, ...]
# For each grouping, its cells in the order of their columns.
Cells: TypeAlias = tuple[Sequence[Cell], ...]

# Columns of the slot table.
MONOMIAL, GROUPING, FIRST = 0, 1, 2
# Further columns of a sparse matrix that changes the origin: an entry's value is its multiplier times the
# remainder monomial, evaluated at the displacement.
MULTIPLIER, REMAINDER = 2, 3


@lru_cache(maxsize=4096)
def binomial_terms(monomial: Monomial) -> list[tuple[Monomial, int, Monomial]]:
    """The terms of Π(z + d): the divisor in z, its multiplier, and the remainder in d."""
    powers = sorted(Counter(monomial).items())
    terms = []
    for taken in product(*(range(power + 1) for _, power in powers)):
        split = [(variable, power, k) for (variable, power), k in zip(powers, taken, strict=True)]
        divisor = tuple(variable for variable, _, k in split for _ in range(k))
        remainder = tuple(variable for variable, power, k in split for _ in range(power - k))
        terms.append((divisor, prod(comb(power, k) for _, power, k in split), remainder))
    return terms


def entry_values(products: Ints, entries: Ints, displacement: Doubles, values: Doubles) -> None:
    """The values of such a sparse matrix. `displacement` is completed from variables to all monomials."""
    displacement[0, 0], displacement[1, 0] = 1.0, 0.0
    for k in range(len(products)):
        monomial, left, right = products[k, 0], products[k, 1], products[k, 2]
        displacement[0, monomial], displacement[1, monomial] = multiply(
            (displacement[0, left], displacement[1, left]), (displacement[0, right], displacement[1, right])
        )
    for k in range(len(entries)):
        remainder = entries[k, REMAINDER]
        values[0, k], values[1, k] = multiply(
            (displacement[0, remainder], displacement[1, remainder]), (float(entries[k, MULTIPLIER]), 0.0)
        )


def divisors(monomial: Monomial) -> list[Monomial]:
    return [divisor for divisor, _, _ in binomial_terms(monomial)]


class BlockSpan:
    """What some blocks span, whatever the data."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self.groupings: dict[Monomial, list[Grouping]] = {}
        for monomial, grouping in sorted(set(blocks), key=lambda block: (-len(block[1]), block)):
            if (monomial, grouping) not in self:
                self.groupings.setdefault(monomial, []).append(grouping)

    def __contains__(self, block: Block) -> bool:
        return any(map(set(block[1]).issubset, self.groupings.get(block[0], ())))

    @property
    def blocks(self) -> list[Block]:
        """Those that no other one spans."""
        return [(monomial, grouping) for monomial, some in self.groupings.items() for grouping in some]

    def free(self, block: Block) -> frozenset[Monomial]:
        """The block's proper divisors that are spanned at any origin."""
        monomial, grouping = block
        lower = (divisor for divisor in divisors(monomial) if divisor != monomial)
        return frozenset(d for d in lower if all((part, grouping) in self for part in divisors(d)))


class Layout:
    """Monomials and slots for some (monomial, grouping) blocks.

    Per-variable arrays share one order of *columns*: the monomials (the constant, the variables, their
    products), then variables only watched for their range and mean, then the weight and the frequency.
    """

    def __init__(self, variables: int, watched: int, blocks: Iterable[Block]) -> None:
        self.variables, self.watched = variables, watched
        # Sums over a coarser grouping follow from those over a finer one.
        closed = {
            (d, grouping) for monomial, grouping in BlockSpan(blocks).blocks for d in divisors(monomial)
        }
        monomials = {(), *((v,) for v in range(variables)), *(monomial for monomial, _ in closed)}
        self.monomials = sorted(monomials, key=lambda monomial: (len(monomial), monomial))
        self.monomial_numbers = {monomial: at for at, monomial in enumerate(self.monomials)}
        self.monomial_count = len(self.monomials)
        self.degree = max(1, len(self.monomials[-1]))
        self.products = np.array(
            [
                (self.monomial_numbers[m], self.monomial_numbers[m[:-1]], self.monomial_numbers[m[-1:]])
                for m in self.monomials
                if len(m) > 1
            ],
            np.int64,
        ).reshape(-1, 3)
        self.groupings = sorted({grouping for _, grouping in closed if grouping})
        split = sorted(
            (self.groupings.index(g), self.monomial_numbers[monomial]) for monomial, g in closed if g
        )
        self.slots = [(monomial_at, -1) for monomial_at in range(self.monomial_count)] + [
            (c, g) for g, c in split
        ]
        self.variable_columns = [
            *range(1, variables + 1),
            *range(self.monomial_count, self.monomial_count + watched),
        ]
        self.weight_column, self.count_column = (
            self.monomial_count + watched,
            self.monomial_count + watched + 1,
        )
        self.column_count = self.count_column + 1


class Basis:
    """A layout with a number of cells for each grouping. A slot's columns are adjacent, one a cell."""

    def __init__(self, layout: Layout, cell_counts: tuple[int, ...]) -> None:
        self.layout, self.cell_counts = layout, cell_counts
        self.widths = [1 if grouping < 0 else cell_counts[grouping] for _, grouping in layout.slots]
        firsts = np.cumsum([0, *self.widths])
        self.size = int(firsts[-1])
        self.slots = np.column_stack([np.array(layout.slots, np.int64), firsts[:-1]])

    def columns(self, cells: Sequence[Ints]) -> Ints:
        """The columns of some cells of each grouping, slot after slot."""
        split = self.slots[self.layout.monomial_count :]
        return np.concatenate(
            [np.arange(self.layout.monomial_count), *(first + cells[g] for _, g, first in split)]
        )

    def members(self, cells: Cells, monomial: Monomial, grouping: Grouping) -> dict[Cell, list[int]]:
        """For each cell of a block that has rows, the columns that add up to the shifted monomial there.

        It is empty if the basis does not span the block.
        """
        layout, number = self.layout, self.layout.monomial_numbers.get(monomial)
        if not grouping and number is not None:
            return {(): [number]}
        slots = self.slots[layout.monomial_count :].tolist()
        hosts = [
            (g, first) for m, g, first in slots if m == number and set(grouping) <= set(layout.groupings[g])
        ]
        if not hosts:
            return {}
        host, first = hosts[0]
        places = [layout.groupings[host].index(factor) for factor in grouping]
        members: dict[Cell, list[int]] = {}
        for at, cell in enumerate(cells[host]):
            members.setdefault(tuple(cell[k] for k in places), []).append(first + at)
        return members

    @cached_property
    def expansion(self) -> Ints:
        """The sparse matrix that gives the basis at another origin."""
        layout = self.layout
        first = dict(zip(layout.slots, self.slots[:, FIRST].tolist(), strict=True))
        entries: list[tuple[int, int, int, int]] = []
        for (monomial, grouping), width in zip(layout.slots, self.widths, strict=True):
            terms = [
                (
                    first[layout.monomial_numbers[divisor], grouping],
                    multiplier,
                    layout.monomial_numbers[remainder],
                )
                for divisor, multiplier, remainder in binomial_terms(layout.monomials[monomial])
            ]
            row = first[monomial, grouping]
            entries += [
                (row + cell, at + cell, times, rest) for cell in range(width) for at, times, rest in terms
            ]
        return np.array(entries, np.int64)


basis_of = lru_cache(maxsize=256)(Basis)
