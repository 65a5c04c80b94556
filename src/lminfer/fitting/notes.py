"""The sentences in which a fit says what a careful analyst must know."""

import re
import unicodedata
from collections.abc import Iterator

import numpy as np

from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.design import Design
from lminfer.formula.functions import names_in
from lminfer.formula.numerals import numeral_notes
from lminfer.formula.syntax import label
from lminfer.numerics.cholesky import SIZE
from lminfer.numerics.solution import Solution
from lminfer.text.catalogue import fitting

_MOST_ALIASES_EXPLAINED = 5
_SEPARATORS = re.compile(r"(?<=[^\W\d])[-\s_]+(?=\w)|\s+|(?<=\w)[.,;:!]+$")


def dropped_causes(sufficient: SufficientStatistics) -> str:
    return fitting.causes_of_dropping(sufficient.missing, sufficient.weightless)


def _aliasing(design: Design, solution: Solution) -> Iterator[str]:
    names, aliased = design.names, np.flatnonzero(~solution.kept).tolist()
    empty = [j for j in aliased if solution.work.columns[SIZE, j] == 0 and design.coefficients[j].indicator]
    empty = [j for j in empty if not design.coefficients[j].monomial]
    if empty:
        yield fitting.empty_cells(about=[names[j] for j in empty])
    dependent = sorted(set(aliased) - set(empty))
    changed = [names[j] for j in aliased]  # the coefficients that mean something else without these
    for j in dependent[:_MOST_ALIASES_EXPLAINED]:
        earlier = [names[i] for i in solution.dependencies(j)]
        changed += earlier
        yield fitting.aliased(names[j], earlier, about=[names[j], *earlier])
    if rest := dependent[_MOST_ALIASES_EXPLAINED:]:
        yield fitting.also_aliased(about=[names[j] for j in rest])
    if aliased:
        yield fitting.without_aliased(about=names if rest else changed)


def _outline(level: str) -> str:
    """A level without its case, accents, spacing and final punctuation."""
    letters = level.casefold()
    if not letters.isascii():
        letters = "".join(c for c in unicodedata.normalize("NFKD", letters) if not unicodedata.combining(c))
    return letters if letters.isalnum() else _SEPARATORS.sub("", letters)


def level_notes(design: Design, rows: int) -> Iterator[str]:
    yield from numeral_notes(design)
    for factor, levels in zip(design.schema.factors, design.levels, strict=True):
        if len(levels) == 1:
            yield fitting.one_level(factor.name, levels[0])
        elif len(levels) == rows > 5:
            yield fitting.level_in_every_row(factor.name)
        alike: dict[str, list[str]] = {}
        for level in levels:
            if isinstance(level, str):
                alike.setdefault(_outline(level), []).append(level)
        twins = [group for group in alike.values() if len(group) > 1]
        by_case = [group for group in twins if len({level.lower() for level in group}) < len(group)]
        otherwise = [group for group in twins if len({level.lower() for level in group}) > 1]
        if by_case:
            yield (fitting.levels_differ_in_case(factor.name, by_case, label(factor.node)))
        if otherwise:
            yield fitting.levels_look_alike(factor.name, otherwise)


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
    if df_resid == 0:
        return "no spare rows"
    if solution.total_norm == 0:
        return "constant response"
    if solution.residual_norm == 0:
        return "zero residuals"
    return "rounding" if solution.nearly_exact else None


def fit_notes(
    sufficient: SufficientStatistics, design: Design, solution: Solution, df_resid: int
) -> list[str]:
    schema, notes = design.schema, list[str]()
    if sufficient.dropped:
        notes.append(fitting.dropped(sufficient.dropped, dropped_causes(sufficient)))
    if schema.trends:
        notes += trend_notes(design)
    if schema.factors:
        notes += level_notes(design, sufficient.rows)
    if solution.rank < len(design.names):
        notes += _aliasing(design, solution)
    if cause := _exactness(solution, df_resid):
        notes.append(fitting.exact_fit(cause))
    if not solution.centred:
        notes.append(fitting.no_constant(about=[fitting.OVERALL]))
    return notes
