"""What one pass keeps for random effects: sums by level and by cell, which merge.

A *cell* is a combination of one level of each grouping. The columns z are the constant, each numeric slope
less a shift, and an indicator for each level of a factor that has a slope.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.columns import Labels, codes_among, without_unused
from lminfer.errors import Error
from lminfer.fitting.levels import CodedFactor, Keys, Levels, keys_of
from lminfer.formula.encoding import Encoding
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.functions import learning_calls
from lminfer.formula.grouping import RandomTerm
from lminfer.formula.syntax import Node, label
from lminfer.memory import check_memory
from lminfer.numerics.by_level import Dummies, LevelRows, new_table
from lminfer.numerics.layout import Cells
from lminfer.numerics.merging import change_of_basis
from lminfer.numerics.moments import Moments, in_basis
from lminfer.numerics.sparse_rows import sum_by
from lminfer.numerics.tiles import SCALE, Columns
from lminfer.text.catalogue import data
from lminfer.text.catalogue import mixed as words


class Slope(NamedTuple):
    """The columns of z that one slope gives."""

    shift: float = 0.0
    levels: tuple[Any, ...] | None = None  # of a factor
    declared: tuple[Any, ...] = ()  # the order of levels that its type gives

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.levels)

    def columns(self, evaluation: Evaluation, node: Node) -> Floats:
        """NaN where a row's value is missing, or is not one of the levels."""
        if self.levels is None:
            return (evaluation.finite(node) - self.shift)[None]
        codes = codes_among(evaluation.labels(node), self.levels)
        return np.where(codes < 0, np.nan, codes == np.arange(self.width)[:, None])


def grouping_key(term: RandomTerm) -> frozenset[str]:
    """The same for a:b as for b:a."""
    return frozenset(map(label, term.factors))


def groupings_of(terms: Sequence[RandomTerm]) -> list[RandomTerm]:
    """The first term of each grouping."""
    firsts: dict[frozenset[str], RandomTerm] = {}
    for term in terms:
        firsts.setdefault(grouping_key(term), term)
    return list(firsts.values())


def slopes_of(terms: Sequence[RandomTerm]) -> dict[str, Node]:
    return {label(node): node for term in terms for node in term.slopes}


def level_keys(evaluation: Evaluation, term: RandomTerm) -> list[Keys]:
    return [keys_of(evaluation.of(node), label(node)) for node in term.factors]


class GroupSums(NamedTuple):
    slopes: dict[str, Slope]
    levels: list[Levels]  # of each grouping
    cells: Levels  # whose values are positions in those
    squares: Floats  # Σ w·zzᵀ by cell
    products: list[Floats]  # for each grouping, Σ w·bzᵀ by level, where b is the moments' basis

    def reordered(self, places: list[int]) -> "GroupSums":
        """With the basis's columns in another order."""
        return self._replace(products=[some[places] for some in self.products])

    def moved(self, own: Moments, target: Moments) -> "GroupSums":
        """From the basis of their own moments to that of others, which include their rows."""
        move = change_of_basis(own, target)[0][0]
        return self._replace(products=[np.tensordot(move, some, 1) for some in self.products])


def _slope(evaluation: Evaluation, node: Node, rows: Ints | slice) -> Slope:
    column = evaluation.of(node)
    if isinstance(column, Labels):
        seen = without_unused(column._replace(codes=column.codes[rows])).levels
        if len(seen) > words.MOST_COLUMNS:
            raise Error(words.too_many_slopes(label(node), len(seen)))
        return Slope(levels=tuple(seen), declared=tuple(column.levels) if column.ordered else ())
    values = evaluation.finite(node)[rows]
    return Slope(float(np.clip(values.mean(), values.min(), values.max())))


def _cells(codes: Sequence[Ints], first_count: int) -> tuple[Levels, Ints]:
    if len(codes) == 1:
        return Levels([np.arange(first_count)]), codes[0]
    cells, places = Levels.of([Keys(some) for some in codes])
    return cells, places.astype(np.intp)


def _check_size(basis_size: int, width: int, levels: Sequence[Levels]) -> None:
    count = sum(map(len, levels))
    check_memory(3 * basis_size * width * count, f"The sums for {count:,} groups", "Use fewer fixed terms.")


def batch_sums(
    terms: Sequence[RandomTerm],
    encoding: Encoding,
    columns: Columns,
    cells: Cells,
    moments: Moments,
) -> GroupSums:
    """The sums of the rows that the moments have just used."""
    for node in (node for term in terms for node in (*term.factors, *term.slopes)):
        for call in learning_calls(encoding.schema.request.formula, node):
            raise Error(words.learnt_slope(label(call)))
    used, evaluation = columns.feed.used, encoding.evaluation
    weights = encoding.arrays[moments.layout.weight_column]
    complete, columns = used.all(), in_basis(columns, cells, moments)
    rows, nodes = slice(None) if complete else np.flatnonzero(used), slopes_of(terms)
    slopes = {name: _slope(evaluation, node, rows) for name, node in nodes.items()}
    coded = [
        CodedFactor.of(level_keys(evaluation, term), None if complete else used, None).compact()
        for term in groupings_of(terms)
    ]
    variables = [
        np.nan_to_num(values)
        for name, node in nodes.items()
        for values in slopes[name].columns(evaluation, node)
    ]
    levels = [factor.levels for factor in coded]
    _check_size(columns.basis.size, 1 + len(variables), levels)

    own_cells, places = _cells([factor.codes[rows].astype(np.intp) for factor in coded], len(levels[0]))
    z = [np.ones(len(places)), *(values[rows] for values in variables)]
    squares = np.empty((len(z), len(z), len(own_cells)))
    for a, b in zip(*np.triu_indices(len(z)), strict=True):
        products = z[a] * z[b] if weights is None else z[a] * z[b] * weights[rows]
        squares[a, b] = squares[b, a] = np.bincount(places, products, len(own_cells))
    return GroupSums(slopes, levels, own_cells, squares, _products(columns, moments, coded, variables))


def _products(
    columns: Columns, moments: Moments, coded: Sequence[CodedFactor], variables: Sequence[Floats]
) -> list[Floats]:
    """For each grouping: basis columns × z's columns × levels."""
    size, width = columns.basis.size, 1 + len(variables)
    ends = np.cumsum([0, *(width * len(factor.levels) for factor in coded)])
    terms = [
        Dummies(codes, values, int(first) + at * len(levels))
        for (levels, codes, _), first in zip(coded, ends, strict=False)
        for at, values in enumerate([None, *variables])
    ]
    table = new_table(int(ends[-1]), size)
    LevelRows(columns, moments.scaling, terms).add_sums(table)
    sums = np.divide(table[:, :size].T, moments.scaling[SCALE, moments.layout.weight_column], order="C")
    return [part.reshape(size, width, -1) for part in np.split(sums, ends[1:-1], axis=1)]


def _joined_slope(name: str, parts: Sequence[Slope]) -> Slope:
    if len({part.levels is None for part in parts}) > 1:
        raise Error(data.two_types(name))
    if parts[0].levels is None:
        return parts[0]
    levels = dict.fromkeys(level for part in parts for level in part.levels or ())
    declared = dict.fromkeys(level for part in parts for level in part.declared)
    return Slope(levels=tuple(levels), declared=tuple(declared))


def _z_change(own: dict[str, Slope], target: dict[str, Slope]) -> Floats:
    """The matrix that takes a part's z to that of the whole."""
    change = np.zeros([1 + sum(slope.width for slope in slopes.values()) for slopes in (target, own)])
    change[0, 0], row, column = 1.0, 1, 1
    for name, whole in target.items():
        if whole.levels is None:
            change[row, [0, column]] = own[name].shift - whole.shift, 1.0
        else:
            for at, level in enumerate(own[name].levels or ()):
                change[row + whole.levels.index(level), column + at] = 1.0
        row, column = row + whole.width, column + own[name].width
    return change


def merge_sums(terms: Sequence[RandomTerm], parts: Sequence[GroupSums]) -> GroupSums:
    """The sums of all the parts' rows. They must be in one basis."""
    slopes = {name: _joined_slope(name, [part.slopes[name] for part in parts]) for name in parts[0].slopes}
    changes = [_z_change(part.slopes, slopes) for part in parts]
    unions = [Levels.union(some) for some in zip(*(part.levels for part in parts), strict=True)]
    _check_size(len(parts[0].products[0]), len(changes[0]), [levels for levels, _ in unions])
    products, codes = [], []
    for g, (term, (levels, positions)) in enumerate(zip(groupings_of(terms), unions, strict=True)):
        if levels.mixes_text_and_numbers:
            raise Error(data.two_types(term.name))
        sums = [
            np.einsum("ab,mbl->mal", change, part.products[g])
            for part, change in zip(parts, changes, strict=True)
        ]
        products.append(sum_by(np.concatenate(sums, axis=2), np.concatenate(positions), len(levels)))
        moved = [places[part.cells.values[g]] for part, places in zip(parts, positions, strict=True)]
        codes.append(np.concatenate(moved).astype(np.intp))
    cells, places = _cells(codes, len(unions[0][0]))
    squares = [
        change @ np.tensordot(change, part.squares, 1) for part, change in zip(parts, changes, strict=True)
    ]
    return GroupSums(
        slopes,
        [levels for levels, _ in unions],
        cells,
        sum_by(np.concatenate(squares, axis=2), places, len(cells)),
        products,
    )
