"""Terms that are constant within the levels of a later factor, as a person's trait is within `person`.

The factorisation keeps the earlier of two aliased columns, which would give the trait an estimate that only
restates one person's level. So the coefficients move along the null space until the trait's is the one left
out. The factorisation stays, and with it every estimable quantity and the sequential sums of squares.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.formula.design import Design
from lminfer.numerics.cholesky import GAIN
from lminfer.numerics.doubles import Doubles, add, scaled, widen
from lminfer.numerics.matrices import product, row_norms, transposed
from lminfer.numerics.solution import Q_COORDS, SLACK, VALUE, Solution
from lminfer.stacks import alone_if


@dataclass(frozen=True)
class Exchanged(Solution):
    """A solution in which some aliased columns have taken the places of kept ones."""

    ordered: Solution
    within: dict[int, int]  # each column that has lost its place, and the term of its factor
    admitted: list[int]

    @property
    def in_order(self) -> Solution:
        return self.ordered

    @cached_property
    def kept(self) -> Bools:
        kept = self.pivots.copy()
        kept[list(self.within)], kept[self.admitted] = False, True
        return kept

    @cached_property
    def coefficient_forms(self) -> Doubles:
        before, lost = self.ordered.coefficient_forms, list(self.within)
        null = scaled(self.work.user[:, self.admitted, :-2], 1 / self.work.columns[GAIN, :-2])
        forms = before
        for _ in range(2):  # the second round takes up the rounding of the first
            steps = np.linalg.solve(null[0][:, lost].T, forms[0, lost])
            forms = np.array(add(forms, product(transposed(null), widen(-steps))))
        forms[:, lost], forms[:, :, SLACK] = 0.0, before[:, :, SLACK]
        return forms

    @property
    def estimates(self) -> Floats:
        return np.where(self.kept, self.coefficient_forms[0, :, VALUE], np.nan)

    def q_coords_of_coefficients(self) -> Floats:
        return np.where(self.kept[:, None], self.coefficient_forms[0, :, Q_COORDS:], np.nan)

    @property
    def unscaled_errors(self) -> Floats:
        return row_norms(self.q_coords_of_coefficients())


def _exchanges(
    design: Design, solution: Solution, factor: int, taken: set[int]
) -> tuple[list[int], list[int]]:
    """The columns that are constant within a factor's levels, and as many of its own to take their places."""
    own, terms = design.spans[factor], design.schema.terms
    aliased = [j for j in own if not solution.kept[j]]
    spans = [[j for j in design.spans[at] if solution.kept[j]] for at in range(factor) if terms[at].parts]
    if not aliased or not (earlier := [j for span in spans for j in span]):
        return [], []
    alone_if(np.ones(np.shape(solution.residual_norm), bool))
    # A column is constant within the levels if some null vector involves it and no other earlier one.
    null = np.zeros((len(aliased), len(design.names)))
    units = solution.unscaled_errors * solution.work.columns[GAIN, :-2]
    for row, j in zip(null, aliased, strict=True):
        involved = solution.dependencies(j)
        row[involved] = solution.work.user[0, j, involved] / units[involved]
    _, sizes, directions = np.linalg.svd(null[:, earlier], full_matrices=False)
    reach = dict(zip(earlier, (directions[sizes > 1e-12 * sizes[0]] ** 2).sum(axis=0), strict=True))
    lost = [
        j
        for span in spans
        if span and (design.coefficients[span[0]].monomial or len(span) < len(own))
        if all(reach[j] > 1 - 1e-9 for j in span)
        for j in span
        if j not in taken
    ]
    if not lost:
        return [], []
    from scipy.linalg import qr

    order = qr(null[:, lost].T, mode="r", pivoting=True)[1]
    return lost, [aliased[at] for at in order[: len(lost)]]


def with_nested_terms_out(design: Design, solution: Solution) -> Solution:
    if solution.rank == len(design.names):
        return solution
    within, admitted = dict[int, int](), list[int]()
    for at, term in reversed(list(enumerate(design.schema.terms))):
        if len(term.parts) == 1 and term.grouping and not any(j in within for j in design.spans[at]):
            lost, found = _exchanges(design, solution, at, set(within))
            within |= dict.fromkeys(lost, at)
            admitted += found
    if not within:
        return solution
    own = {field.name: getattr(solution, field.name) for field in fields(Solution)}
    return Exchanged(**own, ordered=solution, within=within, admitted=admitted)
