"""Fixed terms that vary only between the levels of a fixed factor, as `sex` does in `y ~ sex + subject`.

The residual is then the scatter within levels, which is the wrong error for them.
"""

from collections.abc import Iterator

import numpy as np

from lminfer.fitting.nested_terms import Exchanged
from lminfer.formula.design import Design
from lminfer.formula.functions import columns_in
from lminfer.formula.parser import parse
from lminfer.formula.syntax import label
from lminfer.numerics.solution import Solution
from lminfer.text.catalogue import mixed as words

_MOST_TRACED = 50


def between_columns(design: Design, solution: Solution) -> dict[int, int]:
    """Each such column, and the term of its factor."""
    found = dict(solution.within) if isinstance(solution, Exchanged) else {}
    terms = design.schema.terms
    term_of = [at for at, span in enumerate(design.spans) for _ in span]
    for j in np.flatnonzero(~solution.pivots & ~solution.kept)[:_MOST_TRACED].tolist():
        # Written after the factor, it is plainly aliased with it.
        owners = {term_of[i] for i in solution.dependencies(j)} - {term_of[i] for i in found}
        owners = {at for at in owners if terms[at].parts}
        factor = owners.pop() if len(owners) == 1 else None
        if factor is None or len(terms[factor].parts) > 1 or not terms[factor].grouping:
            continue
        own = terms[term_of[j]]
        if terms[factor].grouping[0] not in own.grouping and len(design.spans[factor]) > len(
            design.spans[term_of[j]]
        ):
            found[j] = factor
    # A function of the factor itself, as `dose` beside `factor(dose)`, is a contrast among replicated levels.
    return {
        j: at for j, at in found.items() if not _columns_of(design, term_of[j]) <= _columns_of(design, at)
    }


def _columns_of(design: Design, at: int) -> set[str]:
    schema, term = design.schema, design.schema.terms[at]
    nodes = [schema.variables[v].node for v in term.variables] + [
        schema.factors[f].node for f in term.grouping
    ]
    return set(columns_in(*nodes))


def between_terms(design: Design, solution: Solution) -> list[str]:
    """The labels of those terms, or of the terms that absorbed effects span."""
    if design.schema.absorbs:
        aliased = np.flatnonzero(~solution.kept).tolist()
        columns = {j for j in aliased if not solution.dependencies(j)}
    else:
        columns = set(between_columns(design, solution))
    terms = zip(design.schema.terms, design.spans, strict=True)
    return [term.label for term, span in terms if not columns.isdisjoint(span)]


def _with_random_term(design: Design, factor: int) -> str:
    """The formula with that factor random or, if it is no term of the sum, the random term alone."""
    schema, term = design.schema, design.schema.terms[factor]
    node = schema.factors[term.grouping[0]].node
    random = f"(1 | {label(node.children[0] if node[:2] == ('call', 'factor') else node)})"
    predictors = parse(schema.request.formula)[1]
    is_sum = predictors.kind == "chain" and set(predictors.value) == {"+"}
    summands = list(map(label, predictors.children)) if is_sum else []
    if label(node) not in summands:
        return random
    summands.remove(label(node))
    return f"{label(schema.response_node)} ~ {' + '.join([*summands, random])}"


def between_notes(design: Design, solution: Solution) -> Iterator[str]:
    columns, terms = between_columns(design, solution), design.schema.terms
    for factor in dict.fromkeys(columns.values()):
        own = [j for j, at in columns.items() if at == factor]
        labels = [term.label for term, span in zip(terms, design.spans, strict=True) if set(own) & set(span)]
        about = [design.names[j] for j in own]
        yield words.between_levels(
            labels, terms[factor].label, _with_random_term(design, factor), about=about
        )
