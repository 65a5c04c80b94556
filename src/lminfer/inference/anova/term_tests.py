"""Each term's sum of squares, adjusted for the other terms: types 2 and 3."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, product

import numpy as np

from lminfer.fitting.submodels import ROUNDING, DesignColumn, Submodels, blocks_of
from lminfer.inference.anova.extra_squares import Extra, between
from lminfer.inference.hypotheses.restrictions import basis_of
from lminfer.inference.marginal_means.nesting import companions_in
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.wald import classical_f
from lminfer.numerics.layout import CONSTANT, Block, BlockSpan, Cell, Grouping
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Linear, Solution
from lminfer.stacks import per_model, shared

# For a term with more coefficients than this, a refit without it is the quicker test.
_FEW_COEFFICIENTS = 32


def _is_below(low: Block, high: Block) -> bool:
    return low != high and set(low[1]) <= set(high[1]) and Counter(low[0]) <= Counter(high[0])


class TermTests:
    """The hypotheses are spans of whole cells, so no coding or order of levels enters them."""

    def __init__(self, distribution: NullDistribution) -> None:
        self.distribution, fit = distribution, distribution.fit
        self.fit, self.terms = fit, fit.schema.terms
        self.blocks = [blocks_of([term]) for term in self.terms]
        self.span = BlockSpan(blocks_of(self.terms))
        self.models = Submodels(fit.schema, fit.moments)
        self.at_means: set[int] = set()  # the variables at whose means something was tested
        self._companions = companions_in(self.terms)
        self._holders: dict[int, set[int]] = {}
        for at in range(len(self.terms)):
            for member in self._members(at):
                self._holders.setdefault(member, set()).add(at)

    def _members(self, at: int) -> set[int]:
        """A term's variables, and its factors as negative numbers."""
        return {member for m, grouping in self.blocks[at] for member in (*m, *(~f for f in grouping))}

    def containing(self, at: int) -> list[int]:
        """The terms that a term is a margin of: a:b for a, and x:g or x^2 for x."""
        sharing = set.intersection(*(self._holders[member] for member in self._members(at))) - {at}
        return [
            other
            for other in sorted(sharing)
            if any(_is_below(*pair) for pair in product(self.blocks[at], self.blocks[other]))
        ]

    def type_2(self, at: int) -> Extra:
        """What a term adds to all the terms that do not contain it."""
        containing = self.containing(at)
        if not containing and (quick := self._from_coefficients(at)):
            return quick
        return self._between(*self._without_and_with(at, containing))

    def type_3(self, at: int) -> Extra | None:
        """What a term adds to all the others, with those that contain it averaging to zero over its cells.

        None if the rows cannot tell the term from those that contain it.
        """
        if not (containing := self.containing(at)):
            return self.type_2(at)
        needed = 0
        if not self.fit.solution.kept.all():
            without, including = self._without_and_with(at, containing)
            if (needed := including.rank - without.rank) <= 0:
                return self._between(without, including)
        others = self._others(at, containing)
        known = BlockSpan(others.blocks + self.blocks[at])
        higher = [block for other in containing for block in self.blocks[other]]
        effects = dict.fromkeys(effect for block in higher for effect in self._effects(block))
        contrasts = [
            column for effect in effects if effect not in known for column in self._contrasts(effect)
        ]
        reduced = self.models.solve(self.models.columns(others) + contrasts)
        if self.fit.rank - reduced.rank < needed:
            return None
        for low, high in product(self.blocks[at], higher):
            if _is_below(low, high) and low[0] in self.span.free((high[0], low[1])):
                self.at_means.update(Counter(high[0]) - Counter(low[0]))
        return self._between(reduced, self.fit.solution)

    def _between(self, smaller: Solution, larger: Solution) -> Extra:
        return between(self.distribution, smaller, larger, self.fit.solution, self.models)

    def _others(self, at: int, containing: list[int]) -> BlockSpan:
        """The terms that do not contain this one, with the margins that free them from the origin."""
        left_out = {at, *containing}
        blocks = [block for other, some in enumerate(self.blocks) if other not in left_out for block in some]
        blocks += [(divisor, block[1]) for block in blocks for divisor in self.span.free(block)]
        return BlockSpan([*blocks, CONSTANT] if CONSTANT in self.span else blocks)

    def _without_and_with(self, at: int, containing: list[int]) -> tuple[Solution, Solution]:
        others = self._others(at, containing)
        without = self.models.solve(self.models.columns(others))
        if not containing:
            return without, self.fit.solution
        return without, self.models.solve(self.models.columns(BlockSpan(others.blocks + self.blocks[at])))

    def _from_coefficients(self, at: int) -> Extra | None:
        """The test that a highest-order term's coefficients are zero, where that is safe."""
        fit, span = self.fit, self.fit.design.spans[at]
        if not 0 < len(span) <= _FEW_COEFFICIENTS or any(part.full for part in self.terms[at].parts):
            return None
        linear = Linear(fit.solution.coefficient_forms[..., span.start : span.stop, :])
        if not shared(linear.estimable.all(axis=-1)):
            return Extra(0.0, classical_f(0.0, 0, fit)) if len(span) == 1 else None
        if (basis := basis_of(linear)) is None or len(basis.steps) > 1:
            return None
        norm = row_norms(distances := basis.distances(0.0))
        test = self.distribution.f_test(basis.directions, distances)
        return Extra(per_model(np.where(norm > ROUNDING * fit.solution.total_norm, norm, 0.0)), test)

    def _effects(self, block: Block) -> Iterator[Block]:
        """The main effects and interactions that a block's cells split into."""
        monomial, grouping = block
        groups = dict.fromkeys(frozenset(self._companions[factor]) for factor in grouping)
        for count in range(len(groups) + 1):
            for some in combinations(groups, count):
                yield monomial, tuple(sorted(frozenset().union(*some)))

    def _contrasts(self, effect: Block) -> Iterator[DesignColumn]:
        """Columns that sum to zero over each factor's levels; for a nested factor, over those that occur."""
        monomial, grouping = effect
        companions, free = self._companions, self.span.free(effect)
        parents = tuple(f for f in grouping if any(companions[f] < companions[other] for other in grouping))
        # Factors that only appear together count as one.
        units = dict.fromkeys(
            tuple(other for other in grouping if companions[other] == companions[f])
            for f in grouping
            if f not in parents
        )
        levels = [self._levels_within(monomial, unit) for unit in units]
        for outer in dict.fromkeys(_part(c, grouping, parents) for c in self.models.members(*effect)):
            choices = []
            for unit, (own_parents, within) in zip(units, levels, strict=True):
                *rest, last = within[_part(outer, parents, own_parents)]
                choices.append([((unit, level, 1), (unit, last, -1)) for level in rest])
            for choice in product(*choices):
                cells = {}
                for corner in product(*choice):
                    chosen = dict(zip(parents, outer, strict=True))
                    for unit, level, _ in corner:
                        chosen.update(zip(unit, level, strict=True))
                    cells[tuple(chosen[f] for f in grouping)] = math.prod(sign for _, _, sign in corner)
                yield DesignColumn(monomial, grouping, cells, free, centred=True)

    def _levels_within(
        self, monomial: tuple[int, ...], unit: Grouping
    ) -> tuple[Grouping, dict[Cell, list[Cell]]]:
        """The factors that a unit is nested in, and its levels in each of their cells."""
        family = tuple(sorted(self._companions[unit[0]]))
        parents = tuple(f for f in family if f not in unit)
        within: dict[Cell, list[Cell]] = {}
        for cell in self.models.members(monomial, family):
            within.setdefault(_part(cell, family, parents), []).append(_part(cell, family, unit))
        return parents, within


def _part(cell: Cell, grouping: Grouping, factors: Grouping) -> Cell:
    return tuple(cell[grouping.index(factor)] for factor in factors)
