"""Several factors, or slopes: the largest factor is eliminated exactly, and the rest are solved for."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.factors import Absorbed, orthogonal_slopes
from lminfer.fitting.absorbed.level_table import FactorPair, LevelTable
from lminfer.fitting.absorbed.panel import Panel
from lminfer.fitting.absorbed.within import (
    is_small,
    level_sums,
    loses_digits,
    solve_within,
    within_products,
)
from lminfer.fitting.estimates import PointEstimates, check_rows
from lminfer.numerics.by_level import Dummies, LevelRows, new_table
from lminfer.numerics.graphs import connected_sets
from lminfer.numerics.moments import Within
from lminfer.numerics.numbering import sums_by_level
from lminfer.numerics.schur import Schur, reciprocal
from lminfer.numerics.solvers import ConjugateGradients, Direct, NotConverged, are_few
from lminfer.numerics.tiles import SCALE
from lminfer.text.catalogue import absorbed as words

# What rounding leaves of a column, as a share of its length: after one solve, and after its refinement.
_NOISE, _REFINED_NOISE = 1e-12, 1e-15


def _links(panel: Panel) -> list[FactorPair]:
    links, coded = [], panel.coded
    for earlier, later in combinations(
        [at for at, factor in enumerate(panel.factors) if factor.intercept], 2
    ):
        large, small = sorted((earlier, later), key=lambda at: -len(coded[at].levels))
        sizes = len(coded[large].levels), len(coded[small].levels)
        sets = connected_sets(coded[large].codes, coded[small].codes, sizes)
        links.append(FactorPair(earlier, later, *(sets if large == earlier else sets[::-1])))
    return links


class _Equations:
    """The normal equations of the effects. The largest factor has the first rows of a table."""

    def __init__(self, panel: Panel, weights: Floats | None) -> None:
        factors, coded = panel.factors, panel.coded
        order = sorted(range(len(factors)), key=lambda at: -factors[at].width * len(coded[at].levels))
        absorbed, squares, self.terms = {}, list[Floats](), list[Dummies]()
        for at in order:
            (levels, codes, counts), slopes = coded[at], panel.slopes[at]
            projections, own = None, counts if weights is None else sums_by_level(codes, weights, len(levels))
            if slopes:
                projections, own = orthogonal_slopes(factors[at], codes, slopes, weights, len(levels))
            absorbed[at] = Absorbed(factors[at], levels, sum(map(len, squares)), projections)
            squares.append(own.ravel())
            self.terms += absorbed[at].terms(codes, slopes)
        self.diagonal, self.split, width = np.concatenate(squares), len(squares[0]), factors[order[0]].width
        self.levels = LevelTable(
            [absorbed[at] for at in sorted(absorbed)], np.empty((0, 0)), self.diagonal, _links(panel)
        )
        self.rank = self.levels.rank_of(range(len(factors)))
        self.exact_rank = len(factors) == 1 or (len(factors) == 2 and not any(f.slopes for f in factors))
        self.solver: Direct | ConjugateGradients | None = None
        if len(factors) == 1:
            return
        rest = [term._replace(first_row=term.first_row - self.split) for term in self.terms[width:]]
        self.schur = Schur(self.terms[:width], rest, weights, (squares[0], self.diagonal[self.split :]))
        own_rank = int(np.count_nonzero(squares[0]))
        if are_few(self.schur, rank_known=self.exact_rank):
            self.solver = Direct(self.schur, self.rank - own_rank if self.exact_rank else None)
            self.rank, self.exact_rank = own_rank + self.solver.rank, True
        else:
            graph = factors[order[0]].width == factors[order[0]].intercept == factors[order[1]].intercept
            self.solver = ConjugateGradients(self.schur, len(coded[order[1]].levels) if graph else 0)

    def solve(self, sums: Floats, noise: Floats) -> Floats:
        """Turns a table of sums by level into the table of effects. Column 0 becomes a null vector."""
        own, rest = sums[: self.split], sums[self.split :]
        sums[:, 0] = 0.0
        own *= reciprocal(self.diagonal[: self.split])[:, None]
        if self.solver:
            right = rest - self.schur.apply(new_table(*rest.shape), own)
            rest[:] = self.solver.solve(right, noise)
            if isinstance(self.solver, Direct):
                rest[:, 0] = self.solver.null
            self.schur.substitute(rest, own)
        if not isinstance(self.solver, Direct):
            for link in self.levels.links:
                link.add_null_vector(self.levels.absorbed, sums[:, 0])
        return sums


def _solve(panel: Panel) -> PointEstimates:
    moments = panel.sufficient.moments
    assert moments is not None
    weights = panel.column(moments.layout.weight_column)
    if weights is not None:
        weights *= moments.scaling[SCALE, moments.layout.weight_column]
    equations = _Equations(panel, weights)
    blocks = [
        LevelRows(columns, moments.scaling, [term.at(slice(start, stop)) for term in equations.terms])
        for columns, (start, stop) in zip(panel.batches(), pairwise(panel.edges), strict=True)
    ]
    rows, squares = len(equations.diagonal), new_table(1, moments.basis.size)[0]
    squares[: moments.basis.size] = np.diagonal(moments.gram[0])
    table = equations.solve(level_sums(blocks, rows), _NOISE**2 * squares)
    effects = AbsorbedEffects.of(
        replace(equations.levels, table=table),
        equations.rank,
        exact_rank=equations.exact_rank,
    )

    def solved(precise: bool) -> PointEstimates:
        return solve_within(
            panel.sufficient, Within(within_products(blocks, table, precise), _NOISE), precise, effects
        )

    if not is_small(panel.edges[-1], moments):
        fast = solved(False)
        if not loses_digits(fast, panel.sufficient):
            return fast
    table[:, 1:] += equations.solve(level_sums(blocks, rows, less=table), _REFINED_NOISE**2 * squares)[:, 1:]
    return solved(True)


def solve_panel(panel: Panel) -> PointEstimates:
    check_rows(panel.sufficient)
    panel.number_levels()
    try:
        return _solve(panel)
    except NotConverged:
        raise Error(words.not_converged([factor.name for factor in panel.factors])) from None
