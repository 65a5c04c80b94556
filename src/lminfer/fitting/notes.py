"""The sentences in which a fit says what a careful analyst must know."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from lminfer.errors import counted, listed, quoted
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.design import Design
from lminfer.formula.numerals import numeral_notes
from lminfer.formula.schema import Schema
from lminfer.formula.syntax import label
from lminfer.numerics.cholesky import SIZE
from lminfer.numerics.solution import Solution

_MOST_ALIASES_EXPLAINED = 5
_SEPARATORS = re.compile(r"(?<=[^\W\d])[-\s_]+(?=\w)|\s+|(?<=\w)[.,;:!]+$")


def causes_text(missing: dict[str, int], weightless: int, others: Sequence[str] = ()) -> str:
    causes = [f"{count:,} missing {name}" for name, count in missing.items() if count]
    if weightless:
        causes.append(f"{weightless:,} with a weight of zero")
    return listed([*causes, *others], most=30)


def dropped_causes(sufficient: SufficientStatistics) -> str:
    return causes_text(sufficient.missing, sufficient.weightless)


def _aliasing(design: Design, solution: Solution) -> Iterator[str]:
    aliased = np.flatnonzero(~solution.kept).tolist()
    empty = [j for j in aliased if solution.work.columns[SIZE, j] == 0 and design.coefficients[j].indicator]
    empty = [j for j in empty if not design.coefficients[j].monomial]
    if empty:
        yield f"No rows fall in {listed(design.names[j] for j in empty)}, so the estimate there is NaN."
    dependent = sorted(set(aliased) - set(empty))
    for j in dependent[:_MOST_ALIASES_EXPLAINED]:
        earlier = [design.names[i] for i in solution.dependencies(j)]
        cause = f"a linear combination of {listed(earlier)}" if earlier else "zero in every row"
        if earlier == ["Intercept"]:
            cause = "constant, like the Intercept"
        yield f"{design.names[j]} is aliased: it is {cause}. Its estimate is NaN."
    if rest := dependent[_MOST_ALIASES_EXPLAINED:]:
        yield f"Also aliased: {listed(design.names[j] for j in rest)}."
    if aliased:
        yield "The other estimates are those of the model without the aliased columns."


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
            yield f"{factor.name} is {quoted(levels[0])} in every row used, so it has no levels to compare."
        elif len(levels) == rows > 5:
            yield f"{factor.name} has a different level in every row, like an ID column. Leave it out."
        alike: dict[str, list[str]] = {}
        for level in levels:
            if isinstance(level, str):
                alike.setdefault(_outline(level), []).append(level)
        twins = [group for group in alike.values() if len(group) > 1]
        by_case = [group for group in twins if len({level.lower() for level in group}) < len(group)]
        otherwise = [group for group in twins if len({level.lower() for level in group}) > 1]
        if by_case:
            yield (
                f"{factor.name} has levels that differ only in letter case: {_groups(by_case)}. "
                f"They are kept apart; lower({label(factor.node)}) joins them."
            )
        if otherwise:
            yield f"{factor.name} has levels that look alike: {_groups(otherwise)}. They are kept apart."


def _groups(groups: list[list[str]]) -> str:
    more = "; and others" if groups[5:] else ""
    return "; ".join(listed(map(quoted, group)) for group in groups[:5]) + more


def trend_notes(schema: Schema) -> Iterator[str]:
    for name in schema.trends:
        yield f"{name} is a date or time, taken as a trend in days (for a date, since 1970-01-01)."


def fit_notes(
    sufficient: SufficientStatistics, design: Design, solution: Solution, df_resid: int
) -> list[str]:
    schema, notes = design.schema, []
    if sufficient.dropped:
        notes.append(f"Dropped {counted(sufficient.dropped, 'row')}: {dropped_causes(sufficient)}.")
    if schema.trends:
        notes += trend_notes(schema)
    if schema.factors:
        notes += level_notes(design, sufficient.rows)
    if solution.rank < len(design.names):
        notes += _aliasing(design, solution)
    if df_resid == 0:
        notes.append(
            "There are as many coefficients as rows, so the fit is exact, and errors and tests are undefined."
        )
    elif solution.total_norm == 0:
        notes.append(f"The response {schema.response_name} is constant, so R² and the tests are undefined.")
    elif solution.residual_norm == 0:
        notes.append("The fit is exact: every residual is zero, so the tests are undefined.")
    elif solution.nearly_exact:
        notes.append(
            "The fit is exact but for rounding in the data, so its errors and tests may mean nothing."
        )
    if not solution.centred:
        notes.append(
            "The model has no constant, so R² and the overall F test are measured from zero, "
            "not from the mean."
        )
    return notes
