"""Fixed terms that vary only between the levels of a fixed factor, as `sex` does in `y ~ sex + subject`.

The residual is then the scatter within levels, which is the wrong error for them.
"""

from collections.abc import Iterator

import numpy as np

from lminfer.fitting.nested_terms import Exchanged
from lminfer.formula.design import Design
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
    return found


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
