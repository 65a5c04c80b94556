"""Which combinations of levels hold rows, and which factors are nested in others."""

from collections.abc import Mapping, Sequence
from operator import getitem
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Ints
from lminfer.fitting.estimates import Estimates
from lminfer.formula.schema import Term
from lminfer.inference.marginal_means.axes import Axis


class Nest(NamedTuple):
    parents: list[str]
    cells: set[tuple[int, ...]]  # design positions of the parents' levels, then the factor's own


def _members(fit: Estimates, factors: Sequence[int]) -> dict[tuple[int, ...], list[int]]:
    """For factors that share a term: each filled cell, as design positions, and its columns of the basis."""
    places = [{level: at for at, level in enumerate(fit.design.levels[factor])} for factor in factors]
    members = fit.moments.basis.members(fit.design.cells, (), tuple(factors))
    return {tuple(map(getitem, places, cell)): columns for cell, columns in members.items()}


def filled_cells(fit: Estimates, factors: Sequence[int]) -> set[tuple[int, ...]]:
    return set(_members(fit, factors))


def _indicators(fit: Estimates, factor: int) -> Ints:
    """The basis columns that a factor's levels are made of, above the position of each one's level."""
    members = _members(fit, [factor])
    return np.array([(column, level) for (level,), columns in members.items() for column in columns]).T


def _filled_pairs(fit: Estimates, first: Ints, second: Ints) -> set[tuple[int, ...]]:
    """As `filled_cells`, for any two factors, from the cross-products of their indicators."""
    left, right = np.nonzero(fit.row_moments.gram[0][np.ix_(first[0], second[0])])
    return set(zip(first[1, left].tolist(), second[1, right].tolist(), strict=True))


def companions_in(terms: Sequence[Term]) -> dict[int, set[int]]:
    """For each factor, those that it never appears without: itself, and any that it is nested in."""
    companions: dict[int, set[int]] = {}
    for term in terms:
        for factor in term.grouping:
            companions.setdefault(factor, set(term.grouping)).intersection_update(term.grouping)
    return companions


def nests_of(fit: Estimates, axes: Mapping[str, Axis], asked: Sequence[str]) -> dict[str, Nest]:
    """A factor is nested if the formula has it only within others (a/b), or its level tells another's.

    In the second case the error is the scatter within its levels, which is wrong for a parent that is `asked`
    about. So it is not nested in that one, whose means are then not estimable.
    """
    names = {axis.factor: name for name, axis in axes.items() if axis.factor >= 0}
    companions = {factor: some & set(names) for factor, some in companions_in(fit.schema.terms).items()}
    nests = {}
    for factor, name in names.items():
        if parents := [other for other in sorted(companions[factor]) if factor not in companions[other]]:
            nests[name] = Nest([names[other] for other in parents], filled_cells(fit, [*parents, factor]))
    if fit.solution.kept.all():
        return nests

    counts = [len(levels) for levels in fit.design.levels]
    cells = {factor: _indicators(fit, factor) for factor in names}
    for factor, name in names.items():
        owners = {}
        for other in names:
            if names[other] in asked and name not in asked and other not in companions[factor]:
                continue
            if 1 < counts[other] < counts[factor] and factor not in companions[other]:
                pairs = _filled_pairs(fit, cells[other], cells[factor])
                if len(pairs) == counts[factor]:
                    owners[names[other]] = {level: parent for parent, level in pairs}
        if owners and set(nests[name].parents if name in nests else ()) <= set(owners):
            paths = {(*(owner[level] for owner in owners.values()), level) for level in range(counts[factor])}
            nests[name] = Nest(list(owners), paths)
    return nests


def with_parents(names: Sequence[str], nests: Mapping[str, Nest]) -> list[str]:
    """Some axes and all that they are nested in, each after its parents."""
    ordered: dict[str, None] = {}
    seen: set[str] = set()

    def visit(name: str) -> None:
        if name not in seen:
            seen.add(name)
            for parent in nests[name].parents if name in nests else ():
                visit(parent)
            ordered[name] = None

    for name in names:
        visit(name)
    return list(ordered)
