"""The sentences in which a fit says what a careful analyst must know."""

from collections.abc import Iterator

import numpy as np

from lminfer.errors import counted
from lminfer.fitting.between_groups import between_notes
from lminfer.fitting.nested_terms import Exchanged
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.design import Design
from lminfer.formula.functions import kind_of, names_in
from lminfer.formula.level_checks import numeral_notes
from lminfer.formula.lookalikes import lookalikes
from lminfer.formula.syntax import label
from lminfer.numerics.cholesky import SIZE
from lminfer.numerics.solution import Solution
from lminfer.stacks import shared
from lminfer.text.catalogue import absorbed, fitting
from lminfer.text.catalogue.formula import knots_at
from lminfer.text.catalogue.levels import constant_within
from lminfer.times import date_text

_MOST_ALIASES_EXPLAINED = 5


def dropped_causes(sufficient: SufficientStatistics) -> str:
    others = [counted(sufficient.singletons, "singleton")] if sufficient.singletons else []
    return fitting.causes_of_dropping(sufficient.missing, sufficient.weightless, others)


def _aliasing(design: Design, solution: Solution) -> Iterator[str]:
    names, aliased = design.names, np.flatnonzero(~solution.kept).tolist()
    if isinstance(solution, Exchanged):
        aliased = [j for j in aliased if j not in solution.within]
        for term in dict.fromkeys(solution.within.values()):
            lost = [names[j] for j, own in solution.within.items() if own == term]
            levels = [names[j] for j in design.spans[term]]
            yield constant_within(lost, design.schema.terms[term].label, about=[*lost, *levels, names[0]])
    if not design.schema.absorbs:
        yield from between_notes(design, solution)
    sizes = solution.work.columns[SIZE]
    empty = [j for j in aliased if design.coefficients[j].indicator and shared(sizes[..., j] == 0)]
    empty = [j for j in empty if not design.coefficients[j].monomial]
    absorbs = design.schema.absorbs
    if absorbs:
        empty = [j for j in aliased if not solution.dependencies(j)]
    if empty:
        yield (absorbed.spanned if absorbs else fitting.empty_cells)(about=[names[j] for j in empty])
    dependent = sorted(set(aliased) - set(empty))
    changed = [names[j] for j in aliased]  # the coefficients that mean something else without these
    for j in dependent[:_MOST_ALIASES_EXPLAINED]:
        earlier = [names[i] for i in solution.dependencies(j)]
        changed += earlier
        yield (absorbed if absorbs else fitting).aliased(names[j], earlier, about=[names[j], *earlier])
    if rest := dependent[_MOST_ALIASES_EXPLAINED:]:
        yield fitting.also_aliased(about=[names[j] for j in rest])
    if dependent or (empty and not absorbs):
        yield fitting.without_aliased(about=names if rest else changed)


def level_notes(design: Design, rows: int) -> Iterator[str]:
    yield from numeral_notes(design)
    for factor, levels in zip(design.schema.factors, design.levels, strict=True):
        if len(levels) == 1:
            yield fitting.one_level(factor.name, levels[0])
        elif len(levels) > 5 and shared(rows == len(levels)):
            yield fitting.level_in_every_row(factor.name)
        if groups := lookalikes(levels):
            yield fitting.levels_look_alike(factor.name, groups)


def knot_notes(design: Design) -> Iterator[str]:
    schema = design.schema
    for call in schema.splines:
        if knots := schema.learnt.get(label(call)):
            is_date = kind_of("", call.children[0], schema.kinds) == "date"
            shown = [date_text(round(knot)) if is_date else f"{knot:.6g}" for knot in knots]
            yield knots_at(label(call), shown, about=[name for name in design.names if label(call) in name])


def trend_notes(design: Design) -> Iterator[str]:
    schema = design.schema
    for name in schema.trends:
        slopes = [
            design.names[j]
            for term, span in zip(schema.terms, design.spans, strict=True)
            if any(name == used.value for v in term.variables for used in names_in(schema.variables[v].node))
            for j in span
        ]
        yield fitting.date_as_trend(name, about=slopes or design.names)


def _exactness(solution: Solution, df_resid: int) -> str | None:
    if shared(df_resid == 0):
        return "no spare rows"
    if shared(solution.total_norm == 0):
        return "constant response"
    if shared(solution.residual_norm == 0):
        return "zero residuals"
    return "rounding" if solution.nearly_exact else None


def fit_notes(
    sufficient: SufficientStatistics, design: Design, solution: Solution, df_resid: int
) -> list[str]:
    schema, notes = design.schema, list[str]()
    # What the models of a stack have dropped is told for them all together.
    if not isinstance(sufficient.dropped, np.ndarray) and sufficient.dropped:
        notes.append(fitting.dropped(sufficient.dropped, dropped_causes(sufficient)))
    if schema.trends:
        notes += trend_notes(design)
    notes += knot_notes(design)
    if schema.factors:
        notes += level_notes(design, sufficient.rows)
    if solution.rank < len(design.names):
        notes += _aliasing(design, solution)
    if cause := _exactness(solution, df_resid):
        notes.append(fitting.exact_fit(cause))
    if not solution.centred and not schema.absorbs:
        notes.append(fitting.no_constant(about=[fitting.OVERALL]))
    return notes
