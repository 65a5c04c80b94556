"""How a design grows: by single rows, by whole copies, or by whole levels of a factor."""

import math
from collections.abc import Collection
from typing import NamedTuple

from lminfer.errors import Error, suggestion
from lminfer.fitting.design_points import COUNT, TooManyPoints, columns_of_terms, design_points
from lminfer.fitting.estimates import Estimates
from lminfer.formula.functions import names_in
from lminfer.formula.request import all_columns, formula_columns, parsed
from lminfer.text.catalogue import planning

REPLICATES = "replicates"
_MOST_POINTS, _MOST_LEVELS = 100_000, 10_000_000
# A factor with fewer rows a level than this is taken for subjects or pairs.
_FEW_ROWS = 5


class Growth(NamedTuple):
    unit: str | None  # the column that counts the units: "replicates" or "levels"; None for rows
    units: int  # in the design at hand
    step: int = 1  # the units that are added together
    parameters: float = 0  # that each unit brings with it
    notes: tuple[str, ...] = ()


def growth_of(fit: Estimates, grow: object, tested: Collection[int]) -> Growth:
    """`tested` are the coefficients that the hypothesis involves."""
    blocks, formula = _untested_factors(fit, tested), parsed(fit.formula)
    groupings = list(formula.grouping_columns)
    if grow is None or (grow == REPLICATES and grow not in blocks):
        # Copies of a row would share its random effects, and say nothing more of their variances.
        if formula.random or (groupings and grow is None):
            raise Error(planning.grow_what(groupings[0], may_copy=not formula.random))
        return _by_copies(fit, blocks if grow is None else {}, chosen=grow is not None)
    if grow not in (*blocks, *groupings, *_clusters_and_times(fit)):
        if grow in columns_of_terms(fit.schema):
            raise Error(planning.cannot_grow(str(grow)))
        hint = suggestion(str(grow), [*blocks, *groupings, REPLICATES], "choices")
        raise Error(planning.unknown_growth(str(grow), hint))
    return _by_levels(fit, str(grow), blocks.get(str(grow), 0))


def _clusters_and_times(fit: Estimates) -> set[str]:
    request = fit.schema.request
    return {*all_columns(request)} - {*formula_columns(request), request.weights, request.frequencies}


def _untested_factors(fit: Estimates, tested: Collection[int]) -> dict[str, int]:
    """The column of each factor that the test does not involve, and the coefficients that a level has."""
    design, found = fit.design, {}
    for at, (factor, levels) in enumerate(zip(fit.schema.factors, design.levels, strict=True)):
        spans = [
            span for term, span in zip(fit.schema.terms, design.spans, strict=True) if at in term.grouping
        ]
        if not any(j in tested for span in spans for j in span):
            found[names_in(factor.node)[0].value] = sum(math.ceil(len(span) / len(levels)) for span in spans)
    return found


def _by_copies(fit: Estimates, blocks: Collection[str], *, chosen: bool) -> Growth:
    columns = list(dict.fromkeys([*columns_of_terms(fit.schema), *parsed(fit.formula).grouping_columns]))
    if fit.source is None and not chosen and not blocks:
        return Growth(None, fit.n, notes=(planning.counted_in_rows(),) if fit.schema.factors else ())
    try:
        points = design_points(fit, columns, _MOST_POINTS)
    except TooManyPoints:
        return Growth(REPLICATES, 1) if chosen else Growth(None, fit.n)
    if (copies := math.gcd(*points[COUNT])) > 1 or chosen:
        return Growth(REPLICATES, copies)
    for name in blocks:
        levels, others = points[name].n_unique(), points.drop(name, COUNT)
        crossed = points.height == fit.n and others.width and others.n_unique() <= fit.n / 2
        if levels > 2 and (crossed or fit.n < _FEW_ROWS * levels):
            raise Error(planning.grow_what(name, may_copy=True))
    return Growth(None, fit.n)


def _by_levels(fit: Estimates, name: str, parameters: int) -> Growth:
    import polars as pl

    formula = parsed(fit.formula)
    factors = [names_in(factor.node)[0].value for factor in fit.schema.factors]
    others = [column for column in dict.fromkeys(factors) if column != name]
    try:
        points = design_points(fit, [name, *others], _MOST_LEVELS)
        for term in formula.random:
            grouping = [names_in(factor)[0].value for factor in term.factors]
            groups = design_points(fit, list(dict.fromkeys([name, *grouping])), _MOST_LEVELS)
            if groups.select(grouping).n_unique() < groups.height:
                raise Error(planning.not_the_outermost(name, term.name))
    except TooManyPoints:
        raise Error(planning.too_many_levels(name, _MOST_LEVELS)) from None
    # Levels that get different treatments, as subjects in two arms do, are added in their proportions.
    patterns = points.group_by(name).agg(pl.struct(pl.all()).hash().sum().alias(COUNT))
    alike = patterns.group_by(COUNT).len()["len"]
    levels, copies = patterns.height, math.gcd(*alike)
    parameters += sum(name in [names_in(f)[0].value for f in term.factors] for term in formula.absorbed)
    return Growth("levels", levels, levels // copies if copies > 1 else 1, parameters)
