"""The effect of each level on each column, and what that makes of a batch of rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.errors import Error
from lminfer.fitting.absorbed.factors import Absorbed
from lminfer.fitting.effects import WorkedRows
from lminfer.fitting.levels import Keys, Levels
from lminfer.numerics.by_level import Dummies, LevelRows, new_table, without_rows
from lminfer.numerics.schur import reciprocal
from lminfer.numerics.tiles import Columns
from lminfer.text.catalogue import absorbed as words

if TYPE_CHECKING:
    from lminfer.fitting.estimates import Estimates
    from lminfer.fitting.rows import FittedRows, Rows

# A row's effects are estimable if they sum to no more than this in the null vector, whose entries are near 1,
# and if it is this close, for its size, to the one value of a slope's variable in a level that has no other.
_MOST_SLACK = 1e-9


class FactorPair(NamedTuple):
    """Two factors, by their numbers, and the connected set of each of their levels.

    Within a set, any constant can move from the one's intercepts to the other's.
    """

    earlier: int
    later: int
    earlier_sets: Ints
    later_sets: Ints

    @property
    def sets(self) -> int:
        return int(self.later_sets.max()) + 1

    def move(self, absorbed: Sequence[Absorbed], effects: Floats, amounts: Floats) -> None:
        effects[absorbed[self.earlier].rows(0)] += amounts[self.earlier_sets]
        effects[absorbed[self.later].rows(0)] -= amounts[self.later_sets]

    def add_null_vector(self, absorbed: Sequence[Absorbed], effects: Floats) -> None:
        if self.sets > 1:
            self.move(
                absorbed, effects, np.random.default_rng([self.earlier, self.later]).uniform(1, 2, self.sets)
            )


@dataclass(frozen=True, eq=False)
class LevelTable:
    """All that is known of single levels."""

    absorbed: Sequence[Absorbed]
    # The effects on each basis column. In the constant's place is a vector in the effects' null space.
    table: Floats
    diagonal: Floats  # the squared length of each effect's column; 0 for a slope that the data leaves open
    links: Sequence[FactorPair] = ()  # for every pair of factors with intercepts

    @property
    def first_intercepts(self) -> slice:
        """The rows of the table that hold the level of the response."""
        return next(absorbed for absorbed in self.absorbed if absorbed.factor.intercept).rows(0)

    @cached_property
    def variances(self) -> Floats:
        """Of the largest factor's effects, if it were alone, for σ = 1 and the weights as they are scaled."""
        largest = min(self.absorbed, key=lambda absorbed: absorbed.first_row)
        return reciprocal(self.diagonal[largest.rows()])

    @cached_property
    def open_slopes(self) -> Floats:
        return np.where(self.diagonal == 0, 1.0, 0.0)

    def strongest_links(self, factors: Sequence[int]) -> list[FactorPair]:
        """Each of some factors with the earlier one among them that makes the most connected sets with it."""
        among = [link for link in self.links if link.earlier in factors]
        linked = ([link for link in among if link.later == at] for at in factors)
        return [max(links, key=lambda link: link.sets) for links in linked if links]

    def rank_of(self, factors: Sequence[int]) -> int:
        """Of some factors' effects: exact for one, and for two without slopes; otherwise an upper bound."""
        effects = sum(int(np.count_nonzero(self.diagonal[self.absorbed[at].rows()])) for at in factors)
        return effects - sum(link.sets for link in self.strongest_links(factors))


def _check_known(absorbed: Absorbed, keys: Sequence[Keys], codes: Ints, rows: "Rows") -> None:
    levels, own = Levels.of(keys)
    if (unseen := (codes < 0) & (own >= 0)).any():
        row = int(np.argmax(unseen))
        level = levels.take(own[row : row + 1]).labels()[0]
        raise Error(words.unseen_level(absorbed.factor.name, level, rows.batch.locate(row)))


def _of_rows(term: Dummies, values: Floats) -> Floats:
    """From a value for each row of a table to the term's part in each row of the data."""
    own = values[term.first_row :][term.codes]
    return own if term.values is None else own * term.values


def _sum(terms: Sequence[Dummies], values: Floats) -> Floats:
    first, *others = (_of_rows(term, values) for term in terms)
    return sum(others, first)


class AverageRows(WorkedRows):
    """A batch less the means of the fitted rows, which gives each row the average of the effects."""

    def __init__(self, fit: "Estimates", columns: Columns) -> None:
        moments, self.fit = fit.moments, fit
        self.means = new_table(1, moments.basis.size)
        self.means[0, : moments.basis.size] = moments.gram[0, 0] / moments.gram[0, 0, 0]
        block = LevelRows(columns, moments.scaling, [Dummies(np.zeros(columns.rows, np.int32))])
        within, self.summary = block.deviations(self.means, moments.precise)
        super().__init__(within.columns, within.scaling)
        self.open_level = _open_level(fit)

    def level(self) -> float:
        return float(self.means[0, self.fit.schema.response_column] * self.fit.solution.response_gain)

    def variance(self) -> float:
        return float(self.fit.solution.weight_root**2 / self.fit.moments.gram[0, 0, 0])


def _open_level(fit: "Estimates") -> float:
    """Far more than the unscaled error of any mean."""
    return float(1e9 * fit.solution.weight_root / np.sqrt(fit.moments.gram[0, 0, 0]))


class CodedBatch(NamedTuple):
    block: LevelRows  # without the rows that lack a level or a slope
    codes: list[Ints]  # each factor's
    unknown: Bools | bool  # the new rows whose effects the data does not determine


def coded_batch(known: LevelTable, rows: "Rows", columns: Columns, *, new: bool) -> CodedBatch:
    """A `new` row may not have a level that the model lacks."""
    evaluation, terms, all_codes = rows.encoding.evaluation, list[Dummies](), list[Ints]()
    unknown: Bools | bool = False
    lacking: Bools | bool = False
    for absorbed in known.absorbed:
        keys, slopes = absorbed.factor.keys(evaluation), absorbed.factor.variables(evaluation)
        keys = absorbed.levels.spelt_alike(keys) if new else keys
        all_codes.append(codes := absorbed.levels.find(keys))
        if codes.min() < 0:
            lacking |= codes < 0
            if new:
                _check_known(absorbed, keys, codes, rows)
        terms += (own := absorbed.terms(codes, slopes))
        for term, values in zip(own[absorbed.factor.intercept :], slopes, strict=True):
            lacking |= np.isnan(values)
            if new:
                unknown |= np.abs(_of_rows(term, known.open_slopes)) > _MOST_SLACK * np.abs(values)
    if new:
        unknown |= np.abs(_sum(terms, known.table[:, 0])) > _MOST_SLACK
    if not isinstance(lacking, bool):
        columns = without_rows(columns, lacking)
    return CodedBatch(LevelRows(columns, rows.fit.moments.scaling, terms), all_codes, unknown)


class AbsorbedRows(WorkedRows):
    """A batch less its effects."""

    def __init__(self, known: LevelTable, rows: "Rows", columns: Columns, new: bool) -> None:
        block, self.codes, self.unknown = coded_batch(known, rows, columns, new=new)
        self.known, self.fit, self.terms = known, rows.fit, block.terms
        within, self.summary = block.deviations(known.table, self.fit.moments.precise)
        super().__init__(within.columns, within.scaling)
        self.open_level, self.whole_variance = _open_level(self.fit), len(known.absorbed) == 1

    def level(self) -> Floats:
        column = self.fit.schema.response_column
        effects = _sum(self.terms, self.known.table[:, column]) * self.fit.solution.response_gain
        return np.where(self.unknown, np.nan, effects)

    def variance(self) -> Floats:
        """Of the largest factor's effects alone, which are orthogonal."""
        inverse = self.known.variances
        terms = (term for term in self.terms if term.first_row < len(inverse))
        first, *others = (
            _of_rows(term, inverse) * (1.0 if term.values is None else term.values) for term in terms
        )
        return sum(others, first) * self.fit.solution.weight_root**2

    def neighbours_leverage(self, rows: "FittedRows") -> float:
        roots, total = np.sqrt(self.known.variances) * self.fit.solution.weight_root, 0.0
        for term in (term for term in self.terms if term.first_row < len(roots)):
            q = rows.of_batch(_of_rows(term, roots)) * (1.0 if rows.weight is None else np.sqrt(rows.weight))
            total += (q[1:] * q[:-1]) @ (np.diff(rows.of_batch(term.codes)) == 0)
        return total
