"""The absorbed factors: as the formula writes them, as a batch holds them, and as a fit has found them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.columns import Numbers
from lminfer.errors import Error
from lminfer.fitting.levels import Keys, Levels, keys_of
from lminfer.formula.encoding import slope_values
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.functions import learning_calls, names_in
from lminfer.formula.grouping import AbsorbedTerm, grouping_name, without_factor
from lminfer.formula.request import Request, parsed
from lminfer.formula.syntax import Node, label
from lminfer.numerics.by_level import Dummies
from lminfer.numerics.numbering import sums_by_level
from lminfer.numerics.schur import reciprocal
from lminfer.text.catalogue import absorbed as words
from lminfer.text.catalogue import data

# A slope's variable is constant within a level if it varies there by less than this share of its size.
_LEAST_VARIATION = 1e-13


def _keys(evaluation: Evaluation, node: Node) -> Keys:
    column = evaluation.of(without_factor(node))
    if isinstance(column, Numbers) and column.kind == "number" and column.as_integers is None:
        values = evaluation.finite(without_factor(node))
        if node is without_factor(node) and (fractions := values > np.floor(values)).any():
            row = int(np.argmax(fractions))
            raise Error(words.continuous_factor(label(node), float(values[row]), evaluation.locate(row)))
    return keys_of(column, label(without_factor(node)))


class AbsorbedFactor(NamedTuple):
    """A factor or a combination of factors, with all the effects that each of its levels has."""

    nodes: tuple[Node, ...]
    intercept: bool
    slopes: tuple[Node, ...]

    @property
    def name(self) -> str:
        return grouping_name(self.nodes)

    @property
    def term_names(self) -> list[str]:
        slopes = [AbsorbedTerm(self.nodes, slope).name for slope in self.slopes]
        return [self.name, *slopes] if self.intercept else slopes

    @property
    def width(self) -> int:
        """The number of terms."""
        return self.intercept + len(self.slopes)

    @property
    def plain_columns(self) -> set[str]:
        """The columns whose values a level fixes."""
        return {
            name.value
            for node in map(without_factor, self.nodes)
            if node.kind == "name"
            for name in names_in(node)
        }

    def keys(self, evaluation: Evaluation) -> list[Keys]:
        return [_keys(evaluation, node) for node in self.nodes]

    def variables(self, evaluation: Evaluation) -> list[Floats]:
        """Those of the slopes; NaN where one is missing."""
        return [slope_values(evaluation, slope) for slope in self.slopes]


def factor_key(nodes: Sequence[Node]) -> frozenset[str]:
    """The same for every spelling of a combination."""
    return frozenset(label(without_factor(node)) for node in nodes)


@lru_cache(maxsize=256)
def factors_of(request: Request) -> tuple[AbsorbedFactor, ...]:
    """In the order written."""
    for node in parsed(request.formula).grouping_nodes:
        for call in learning_calls(request.formula, node):
            raise Error(words.learning_after_bar(label(call)))
    found: dict[frozenset[str], AbsorbedFactor] = {}
    for at, (nodes, slope) in enumerate(parsed(request.formula).absorbed):
        if at in request.written_out:
            continue
        key = factor_key(nodes)
        old = found.get(key, AbsorbedFactor(nodes, False, ()))
        found[key] = old._replace(slopes=(*old.slopes, slope)) if slope else old._replace(intercept=True)
    if not any(factor.intercept for factor in found.values()):
        first = next(iter(found.values()))
        raise Error(words.slopes_alone(first.name, label(first.slopes[0])))
    return tuple(found.values())


def _variables(factor: AbsorbedFactor, slopes: Sequence[Floats]) -> list[Floats | None]:
    finite: list[Floats | None] = [np.nan_to_num(values) for values in slopes]
    return [None, *finite] if factor.intercept else finite


def _times(a: Floats, b: Floats | None) -> Floats:
    return a if b is None else a * b


def orthogonal_slopes(
    factor: AbsorbedFactor, codes: Ints, slopes: Sequence[Floats], weights: Floats | None, levels: int
) -> tuple[Floats, Floats]:
    """Gram-Schmidt within each level: `Absorbed.projections`, and each term's squared length, terms × levels.

    A term that the earlier ones span has length 0.
    """
    projections, squares = np.zeros((factor.width, factor.width, levels)), np.zeros((factor.width, levels))
    columns = _variables(factor, slopes)
    for term, given in enumerate(columns):
        if given is None:
            squares[term] = sums_by_level(codes, weights, levels)
            continue
        values = given
        for earlier in 2 * list(range(term)):  # the second round removes the first one's rounding
            shares = sums_by_level(codes, _times(_times(values, columns[earlier]), weights), levels)
            shares *= reciprocal(squares[earlier])
            projections[term, earlier] += shares
            values = values - _times(shares[codes], columns[earlier])
        columns[term] = values
        left, whole = (sums_by_level(codes, _times(v * v, weights), levels) for v in (values, given))
        squares[term] = np.where(left > _LEAST_VARIATION**2 * whole, left, 0.0)
    return projections, squares


@dataclass(frozen=True)
class Absorbed:
    """A factor with the levels that were kept. Its terms fill the rows of a table from `first_row`."""

    factor: AbsorbedFactor
    levels: Levels
    first_row: int = 0
    # Entry (a, b, level) is how much of term b was taken out of term a, to make them orthogonal.
    projections: Floats | None = None

    def rows(self, term: int | None = None) -> slice:
        """Of a table, for one term or for all."""
        first, count = (0, self.factor.width) if term is None else (term, 1)
        start = self.first_row + first * len(self.levels)
        return slice(start, start + count * len(self.levels))

    def terms(self, codes: Ints, slopes: Sequence[Floats]) -> list[Dummies]:
        columns = _variables(self.factor, slopes)
        for term, values in enumerate(columns):
            for earlier in range(term):
                assert self.projections is not None and values is not None
                values = columns[term] = values - _times(
                    self.projections[term, earlier][codes], columns[earlier]
                )
        return [Dummies(codes, values, self.rows(term).start) for term, values in enumerate(columns)]

    def as_written(self, effects: Floats) -> Floats:
        """From a column of a table to intercepts and slopes in the user's variables, terms × levels."""
        own = effects[self.rows()].reshape(self.factor.width, -1).copy()
        for term in range(len(own) - 1, 0, -1):
            assert self.projections is not None
            own[:term] -= self.projections[term, :term] * own[term]
        return own


def check_one_type(factor: AbsorbedFactor, levels: Levels) -> None:
    if levels.mixes_text_and_numbers:
        raise Error(data.two_types(factor.name))
