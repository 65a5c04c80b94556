"""Other models solved on the same moments, in double-double, and what one adds to another."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.fitting.estimates import Estimates, user_units
from lminfer.formula.design import Design, design_of
from lminfer.formula.schema import Schema, Term, schema_of
from lminfer.numerics.cholesky import GAIN, SIZE, ColumnPlan
from lminfer.numerics.doubles import Doubles, add, negate
from lminfer.numerics.layout import Block, BlockSpan, Cell, Grouping, Monomial, binomial_terms, divisors
from lminfer.numerics.matrices import product, row_norms, transposed
from lminfer.numerics.moments import Moments
from lminfer.numerics.solution import Q_COORDS, Solution
from lminfer.numerics.solving import solve
from lminfer.numerics.tiles import SCALE, SUM
from lminfer.stacks import PerModel, per_model, per_quantity

# An effect this small against the response is the arithmetic's rounding.
ROUNDING = 1e-15


class DesignColumn(NamedTuple):
    """A monomial times a number for each cell.

    The shift splits a monomial into its divisors. Those in `free` are left out, as other columns span them;
    or, if `centred`, they are made what they would be with each variable measured from its mean.
    """

    monomial: Monomial
    grouping: Grouping
    cells: Mapping[Cell, int]
    free: frozenset[Monomial] = frozenset()
    centred: bool = False


def blocks_of(terms: Iterable[Term]) -> list[Block]:
    return [(monomial, term.grouping) for term in terms for monomial in term.monomials]


class Submodels:
    """Solves columns of one's choice on some moments."""

    def __init__(self, schema: Schema, moments: Moments) -> None:
        self.schema, self.moments, self.layout = schema, moments, schema.layout
        self._units, self._basis = user_units(schema, moments), moments.basis
        self._members: dict[Block, dict[Cell, list[int]]] = {}

    def members(self, monomial: Monomial, grouping: Grouping) -> dict[Cell, list[int]]:
        """For each cell that has rows, the basis columns that add up to the shifted monomial there."""
        if (monomial, grouping) not in self._members:
            self._members[monomial, grouping] = self._basis.members(self.moments.cells, monomial, grouping)
        return self._members[monomial, grouping]

    def _pieces(self, column: DesignColumn) -> list[tuple[Monomial, PerModel, int]]:
        """Each divisor, with its multiplier and its remainder's monomial."""
        monomial, terms = self.layout.monomial_numbers, list(binomial_terms(column.monomial))
        fixed = [(d, times, monomial[remainder]) for d, times, remainder in terms if d not in column.free]
        if not (column.centred and column.free):
            return fixed
        means, numbers = self.moments.summary[SUM].T / self.moments.count, self.layout.variable_columns
        pieces = fixed + [
            (d, times * math.prod(-means[numbers[v]] for v in remainder), 0)
            for d, times, remainder in terms
            if d in column.free
        ]
        # A plan's multipliers are whole numbers, and a column's length does not change what it spans.
        sizes = np.array(np.broadcast_arrays(*(times for _, times, _ in pieces)), float)
        whole = np.rint(np.ldexp(sizes, 61 - np.frexp(np.abs(sizes).max(axis=0))[1])).astype(np.int64)
        return [
            (d, per_model(times), remainder) for (d, _, remainder), times in zip(pieces, whole, strict=True)
        ]

    def entries(self, columns: Sequence[DesignColumn]) -> Ints:
        """The sparse matrix that builds the columns from the basis; one a model, if their means enter it."""
        entries: list[tuple[int, int, PerModel, int]] = []
        known: dict[tuple[Monomial, frozenset[Monomial], bool], list[tuple[Monomial, PerModel, int]]] = {}
        for j, column in enumerate(columns):
            if (key := (column.monomial, column.free, column.centred)) not in known:
                known[key] = self._pieces(column)
            for divisor, times, remainder in known[key]:
                members = self.members(divisor, column.grouping)
                for cell, sign in column.cells.items():
                    entries += [(j, b, times * sign, remainder) for b in members.get(cell, ())]
        if self.moments.gram.ndim > 3 and any(column.centred and column.free for column in columns):
            numbers = np.broadcast_arrays(*(number for entry in entries for number in entry))
            return np.stack(numbers, axis=-1, dtype=np.int64).reshape(-1, len(entries), 4)
        return np.array(entries, np.int64).reshape(-1, 4)

    def solve(self, columns: Sequence[DesignColumn], response: int | None = None) -> Solution:
        """The fit of a variable, by default the response. Its residuals and Q coordinates have meaning;
        its estimates, which belong to shifted columns, have none."""
        constant = any(not column.monomial and not column.centred for column in columns)
        variable = self.schema.response if response is None else response
        everything = [
            *columns,
            DesignColumn((), (), {(): 1}),
            DesignColumn((variable,), (), {(): 1}, frozenset([()] if constant else [])),
        ]
        layout = self.layout
        plan = ColumnPlan(
            self.entries(everything),
            np.zeros((0, 4), np.int64),
            np.array([layout.monomial_numbers[column.monomial] for column in everything], np.int64),
            self._basis.expansion,
            layout.products,
            self.schema.modelled,
            layout.weight_column,
        )
        return solve(plan, self.moments, self._units)

    def columns(self, span: BlockSpan) -> list[DesignColumn]:
        """A column a cell. Cells of one grouping share no rows, so with the most first, solving is quick."""
        columns = []
        for block in sorted(span.blocks, key=lambda block: (-len(self.members(*block)), len(block[0]))):
            free = span.free(block)
            columns += [DesignColumn(*block, {cell: 1}, free) for cell in self.members(*block)]
        return columns


def coded_columns(design: Design, chosen: Iterable[int]) -> list[DesignColumn]:
    """Some of a design's own columns, each less the pieces that the earlier ones hold."""
    columns, earlier = [], set()
    for j in chosen:
        _, monomial, indicator = design.coefficients[j]
        lower = (d for d in divisors(monomial) if d != monomial)
        free = frozenset(d for d in lower if all((part, indicator) in earlier for part in divisors(d)))
        cell = tuple(design.levels[factor][at] for factor, at in indicator)
        columns.append(DesignColumn(monomial, tuple(factor for factor, _ in indicator), {cell: 1}, free))
        earlier.add((monomial, indicator))
    return columns


def hides_constant(schema: Schema) -> bool:
    """Whether a factor's columns stand in for the intercept, as in `0 + g`."""
    return not schema.intercept and any(term.monomials == [()] for term in schema.terms)


def with_intercept(fit: Estimates) -> tuple[Design, Solution]:
    """The model, recoded with an intercept if a factor stands in for one."""
    schema, moments = fit.schema, fit.moments
    if not hides_constant(schema):
        return fit.design, fit.solution
    request = schema.request._replace(formula=f"{schema.request.formula} + 1")
    recoded = schema_of(request, tuple(schema.kinds.items()))
    design = design_of(recoded, moments.cells, fit.solved.sufficient.orders)
    return design, solve(design.plan, moments, user_units(recoded, moments))


def _unit(solution: Solution) -> PerModel:
    return solution.work.columns[GAIN, ..., -1] / solution.weight_root


def _beyond_rounding(length: PerModel, solution: Solution) -> PerModel:
    return per_model(
        np.where(length > ROUNDING * solution.work.columns[SIZE, ..., -1], length * _unit(solution), 0.0)
    )


def _unweighted_q(solution: Solution) -> Doubles:
    q_coords: Doubles = solution.row_forms[..., Q_COORDS:, :] / per_quantity(solution.weight_root, 2)
    return q_coords


def q_basis(inner: Solution, outer: Solution, moments: Moments) -> Floats:
    """The orthonormal columns of one solution, a row each, against the Q of another that spans them."""
    if inner is outer:
        return np.eye(outer.rank)
    basis: Floats = product(
        product(_unweighted_q(inner), moments.solved_gram), transposed(_unweighted_q(outer))
    )[0]
    return basis


def added_directions(within: Floats, whole: Floats) -> Floats:
    """Orthonormal rows for what one orthonormal basis has beyond another that it spans."""
    turn = np.linalg.qr(whole @ within.mT, mode="complete")[0]
    directions: Floats = turn[..., within.shape[-2] :].mT @ whole
    return directions


def added_by_columns(solution: Solution, span: range) -> tuple[slice, PerModel, Floats]:
    """What a run of columns adds to those before it: its places in Q, its length, and its effects."""
    own = slice(int(solution.pivots[: span.start].sum()), int(solution.pivots[: span.stop].sum()))
    effects = solution.work.factor[0, ..., :-2, -1][..., solution.pivots][..., own]
    return own, _beyond_rounding(row_norms(effects), solution), effects * per_quantity(_unit(solution))


def added_length(smaller: Solution, larger: Solution) -> PerModel:
    """The root of the drop in SSE."""
    drop = add(smaller.work.factor[..., -1, -1], negate(larger.work.factor[..., -1, -1]))[0]
    return _beyond_rounding(np.sqrt(np.maximum(drop, 0.0)), smaller)


def added_effects(
    smaller: Solution, larger: Solution, outer: Solution, moments: Moments
) -> tuple[Floats, Floats]:
    """The directions that `larger` adds to `smaller`, in the Q of `outer`, and the effects along them."""
    directions = added_directions(q_basis(smaller, outer, moments), q_basis(larger, outer, moments))
    change = np.array(add(smaller.residual_form, negate(larger.residual_form)))
    sums = product(change[..., None, :], moments.solved_gram)
    q_coords = product(sums, transposed(outer.row_forms[..., Q_COORDS:, :]))[0]
    weight_scale = moments.scaling[SCALE, ..., outer.plan.weight_column, None]
    return directions, (directions @ q_coords.mT)[..., 0] / weight_scale
