"""A model's predictors as its user thinks of them: columns and factors, and how the terms join them."""

from typing import NamedTuple

from lminfer.fitting.estimates import Estimates
from lminfer.formula.schema import Term
from lminfer.inference.marginal_means.axes import column_set, predictor


class Predictor(NamedTuple):
    name: str  # as `means` and `slopes` take it
    levels: int  # 0 for a number
    terms: list[int]  # those that use it
    partners: list[str]  # the predictors that it interacts with
    curved: bool  # whether it is a number whose slope changes along its own range


def predictors_in(fit: Estimates, term: Term) -> list[str]:
    schema, names = fit.schema, []
    for part in term.parts:
        if part.factor >= 0:
            names.append(predictor(fit, schema.factors[part.factor].name))
        for _, monomial in part.columns:
            names += sorted(name for v in monomial for name in column_set(schema.variables[v].node))
    return list(dict.fromkeys(names))


def predictors_of(fit: Estimates) -> dict[str, Predictor]:
    """In the order of the terms."""
    schema = fit.schema
    members = [predictors_in(fit, term) for term in schema.terms]
    factors = zip(schema.factors, fit.design.levels, strict=True)
    levels = {predictor(fit, factor.name): len(some) for factor, some in factors}
    terms: dict[str, list[int]] = {}
    for at, names in enumerate(members):
        for name in names:
            terms.setdefault(name, []).append(at)
    return {
        name: Predictor(
            name,
            levels.get(name, 0),
            using,
            list(dict.fromkeys(other for at in using for other in members[at] if other != name)),
            name not in levels and any(_bends(fit, schema.terms[at], name) for at in using),
        )
        for name, using in terms.items()
    }


def _bends(fit: Estimates, term: Term, name: str) -> bool:
    for monomial in term.monomials:
        nodes = [fit.schema.variables[variable].node for variable in monomial]
        using = [node for node in nodes if name in column_set(node)]
        if len(using) > 1 or any(node.kind != "name" for node in using):
            return True
    return False
