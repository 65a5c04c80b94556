"""What a user asks to fit, and the columns that it needs, before any data is seen."""

from collections.abc import Container
from functools import lru_cache
from typing import NamedTuple

from lminfer.columns import unnamed
from lminfer.errors import Error
from lminfer.formula.dependence import INDEPENDENT, MOST_WAYS, Dependence
from lminfer.formula.functions import check_expression, columns_in, names_in
from lminfer.formula.grouping import parse_formula
from lminfer.formula.syntax import label, walk
from lminfer.formula.terms import expand
from lminfer.formula.transforms import SPLINES, learns
from lminfer.text.catalogue import design as design_words

# The frequencies of the rows that stand for the groups of `from_groups`.
GROUP_SIZES = unnamed("group sizes")


class Request(NamedTuple):
    formula: str
    dot: tuple[str, ...] = ()  # the columns that `.` stands for
    weights: str | None = None
    frequencies: str | None = None
    dependence: Dependence = INDEPENDENT
    learnt: tuple[tuple[str, *tuple[float, ...]], ...] = ()  # each transform's label, then its state
    zones: tuple[tuple[str, str], ...] = ()  # the time zone of each column that has one
    where: str | None = None  # for later passes and updates; it is the source that chooses the rows
    written_out: tuple[int, ...] = ()  # the absorbed terms that are fitted as dummies, before the others

    @property
    def precision_weights(self) -> str | None:
        """The weights, if they are inverse variances. Sampling weights say nothing of a case's variance."""
        return None if self.dependence.sampling else self.weights

    @property
    def weighting(self) -> dict[str, str | None]:
        """The columns of weights and frequencies, under the words for their roles."""
        role = "sampling weights" if self.dependence.sampling else "weights"
        return {role: self.weights, "frequencies": self.frequencies}


def is_values(column: str) -> bool:
    """Whether a column with a role was given as values, and not by name."""
    ways = (f"cluster {number}" for number in range(2, MOST_WAYS + 1))
    return column in map(unnamed, ("weights", "frequencies", "time", "strata", "cluster", *ways))


def roles_given_as_values(request: Request) -> set[str]:
    """Such as "weights". "cluster" is among them if any of its ways was given as values."""
    return {column.strip("()").split()[0] for column in all_columns(request) if is_values(column)}


def with_stand_in(predictors: str, columns: Container[str]) -> tuple[str, str]:
    """A name for a response that no column has, and the formula that gives it to `predictors`: "~ x"."""
    name = "response"
    while name in predictors or name in columns:
        name += "_"
    return name, f"{name} {predictors}"


class Outline(NamedTuple):
    """The columns that a formula names."""

    has_dot: bool
    has_calls: bool
    response: tuple[str, ...]
    mentioned: dict[str, int]  # each with its place in the text
    learning_splines: tuple[str, ...]


parsed = lru_cache(maxsize=256)(parse_formula)


@lru_cache(maxsize=256)
def outline(formula: str) -> Outline:
    response, predictors, *_ = parts = parsed(formula)
    if response is None:
        raise Error(design_words.no_response())
    check_expression(formula, response)
    terms = expand(formula, predictors, (), lambda node: False)
    for variable in terms.variables:
        check_expression(formula, variable, term=True)
    for offset in terms.offsets:
        check_expression(formula, offset)
    names = names_in(response)
    grouping = [name for node in parts.grouping_nodes for name in names_in(node)]
    return Outline(
        any(node.kind == "dot" for node in walk(predictors)),
        response.kind != "name" or any(node.kind == "call" for node in walk(predictors)),
        tuple(name.value for name in names),
        {name.value: name.at for name in (*names, *names_in(predictors), *grouping)},
        tuple(label(node) for node in terms.variables if node.value in SPLINES and learns(node)),
    )


@lru_cache(maxsize=256)
def formula_columns(request: Request) -> tuple[str, ...]:
    """The columns that the response, the terms and the offsets use."""
    response, predictors, absorbed, _ = parsed(request.formula)
    terms = expand(request.formula, predictors, request.dot, lambda node: False)
    nodes = [response, *(variable for term in terms.interactions for variable in term), *terms.offsets]
    nodes += [node for at in request.written_out for node in (*absorbed[at].factors, absorbed[at].slope)]
    return tuple(columns_in(*filter(None, nodes)))


@lru_cache(maxsize=256)
def all_columns(request: Request) -> tuple[str, ...]:
    names = (
        *formula_columns(request),
        *parsed(request.formula).grouping_columns,
        request.weights,
        request.frequencies,
        *request.dependence.columns,
    )
    return tuple(name for name in dict.fromkeys(names) if name is not None)
