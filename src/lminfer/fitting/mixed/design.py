"""From a formula's random terms and their sums to the columns of Z, refusing what no data could estimate.

Each grouping is worked in columns that are orthonormal over a typical group, so that the search for Ψ is the
same in any units and from any origins.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.mixed.blocks import Blocks, RandomGrouping, elimination_order
from lminfer.fitting.mixed.criterion import Criterion, Problem
from lminfer.fitting.mixed.sums import GroupSums, Slope, grouping_key, groupings_of, slopes_of
from lminfer.formula.grouping import RandomTerm, grouping_name
from lminfer.formula.schema import INTERCEPT
from lminfer.numerics.sparse_rows import sum_by
from lminfer.text.catalogue import mixed as words

# Shares of a sum of squares that rounding could account for.
_NO_SPREAD, _NO_INFORMATION = 1e-13, 1e-11


class Effect(NamedTuple):
    """A column of a random term: one of z's columns, plus a shift."""

    name: str
    column: int = 0
    shift: float = 0.0


class EffectsTerm(NamedTuple):
    """Effects with one covariance matrix."""

    group: str
    grouping: int  # in the sums
    effects: list[Effect]
    basis: Floats  # orthonormal, in the working columns of all groupings
    to_user: Floats  # takes coordinates in that basis to the effects as they were written


def _effects(term: RandomTerm, terms: Sequence[RandomTerm], slopes: dict[str, Slope]) -> Iterator[Effect]:
    """A factor drops its first level where the term has a constant, as among the fixed terms."""
    if term.intercept:
        yield Effect(INTERCEPT)
    first, has_constant = 1, term.intercept
    own = slopes_of([term])
    for key, node in slopes_of(terms).items():
        (shift, levels, declared), name = slopes[key], grouping_name((node,))
        if key in own and levels is None:
            yield Effect(name, first, shift)
        elif key in own and levels is not None:
            ordered = [level for level in declared if level in levels]
            ordered += sorted(set(levels).difference(ordered))
            for level in ordered[has_constant and len(ordered) > 1 :]:
                yield Effect(f"{name}[{level}]", first + levels.index(level))
            has_constant = True
        first += slopes[key].width


def _check_varies(group: str, effects: list[Effect], by_level: Floats) -> None:
    for name, column, _ in effects:
        squares = by_level[column, column]
        within = squares - by_level[0, column] * (by_level[0, column] / by_level[0, 0])
        if column and within.sum() <= _NO_SPREAD * squares.sum():
            raise Error(words.constant_slope(name, group))


def _working_columns(group: str, effects: list[Effect], typical: Floats) -> tuple[Floats, Floats]:
    """The working columns as combinations of z's, and the effects' columns as combinations of those."""
    centred, shifts = np.eye(len(typical))[[effect.column for effect in effects]], np.eye(len(effects))
    # Only beside an intercept, which comes first, does a shift leave the span as it is.
    (centred if effects[0].column else shifts)[:, 0] += [effect.shift for effect in effects]
    gram = centred @ typical @ centred.T
    lengths = np.sqrt(np.diagonal(gram))
    if np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0] < _NO_SPREAD:
        raise Error(words.collinear_slopes(group, [effect.name for effect in effects]))
    root = np.linalg.cholesky(gram)
    return np.linalg.solve(root, centred), shifts @ root


class RandomDesign:
    """`used` numbers the groupings that have effects, and `columns` has the working columns of each."""

    def __init__(self, written: Sequence[RandomTerm], sums: GroupSums, n: int) -> None:
        self.sums = sums
        self.used: list[int] = []
        self.columns: list[Floats] = []
        self.names: list[str] = []
        placed: dict[int, tuple[int, EffectsTerm]] = {}
        for g, first in enumerate(groupings_of(written)):
            own = [at for at, term in enumerate(written) if grouping_key(term) == grouping_key(first)]
            own.sort(key=lambda at: not written[at].intercept)
            count, start = len(sums.levels[g]), sum(map(len, self.columns))
            if count == n and len(own) == 1 and first.last_stratum:
                continue
            if count in (1, n):
                raise Error(words.one_group(first.name) if count == 1 else words.level_a_row(first.name, n))
            sums.levels[g].check_spellings(first.factors)
            effects = [list(_effects(written[at], written, sums.slopes)) for at in own]
            together = [effect for some in effects for effect in some]
            by_level = sum_by(sums.squares, sums.cells.values[g], count)
            _check_varies(first.name, together, by_level)
            working, loadings = _working_columns(first.name, together, by_level.mean(axis=2))
            for at, some in zip(own, effects, strict=True):
                basis, root = np.linalg.qr(loadings[: len(some)].T)
                placed[at] = start, EffectsTerm(first.name, g, some, basis, np.linalg.inv(root))
                loadings = loadings[len(some) :]
            self.used.append(g)
            self.columns.append(working)
            self.names.append(first.name)
        size = sum(map(len, self.columns))
        if size > words.MOST_COLUMNS:
            raise Error(words.too_many_slopes("The formula", size))
        self.terms = [
            term._replace(basis=np.pad(term.basis, ((start, size - start - len(term.basis)), (0, 0))))
            for _, (start, term) in sorted(placed.items(), key=lambda item: item[0])
        ]

    def problem(self, forms: Floats, df: float) -> Problem:
        """`forms` take the moments' basis to the orthonormal columns T."""
        sums = self.sums
        groupings = [
            RandomGrouping(sums.cells.values[g], len(sums.levels[g]), len(columns))
            for g, columns in zip(self.used, self.columns, strict=True)
        ]
        chain, crossed = elimination_order(groupings)
        if (size := sum(groupings[g].size for g in crossed)) > words.MOST_CROSSED:
            raise Error(words.too_large(self.names[chain[0]], [self.names[g] for g in crossed], size))
        products = [np.tensordot(forms, sums.products[g], 1) for g in self.used]
        blocks = Blocks(groupings, np.concatenate(self.columns), sums.squares, products)
        return Problem(blocks, [term.basis for term in self.terms], df)

    def check_identified(self, origin: Criterion) -> None:
        """The variances can be told apart if their information at Ψ = 0 has full rank."""
        problem = origin.problem
        owners = [
            term.group
            for term, span in zip(self.terms, problem.spans, strict=True)
            for _ in range(span.start, span.stop)
        ]
        information = np.block([[origin.information, origin.traces[:, None]], [origin.traces, problem.df]])
        # Against what each would have with no fixed terms, which is at least 1 a level.
        counts = {name: len(self.sums.levels[g]) for name, g in zip(self.names, self.used, strict=True)}
        for term in self.terms:
            own = problem.parameters([np.eye(len(t.effects)) * (t is term) for t in self.terms])
            if own @ origin.traces < 1e-9 * counts[term.group]:
                raise Error(words.spanned_by_fixed(term.group))
        lengths = np.sqrt(np.maximum(np.diagonal(information), [*map(counts.__getitem__, owners), 1]))
        sizes, axes = np.linalg.eigh(information / lengths / lengths[:, None])
        involved = np.linalg.norm(axes[:, sizes < _NO_INFORMATION], axis=1) > 1e-4
        if involved.any():
            groups = dict.fromkeys(owner for owner, is_in in zip(owners, involved, strict=False) if is_in)
            raise Error(words.not_identified(list(groups), bool(involved[-1])))
