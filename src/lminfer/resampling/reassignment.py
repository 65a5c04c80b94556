"""Permutation in a clustered model: the tested variable moves between whole clusters.

It must have one value in each cluster or, as a treatment that starts in some year has, in each cluster and
level of another variable. A cluster is then given the whole history of another.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats, Ints
from lminfer.covariance.cluster_rows import Retained, cluster_rows
from lminfer.covariance.cluster_scores import check_size
from lminfer.covariance.runs import runs
from lminfer.covariance.units import Clustering, clusters_of
from lminfer.errors import Error
from lminfer.fitting.directions import complement
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.second_pass import map_rows
from lminfer.formula.request import outline
from lminfer.numerics.solution import Q_COORDS
from lminfer.resampling.by_row import check_not_level
from lminfer.resampling.draws import Settings, Shuffles, kinds_of, ranks_of
from lminfer.resampling.dummies import with_dummies
from lminfer.resampling.scheme import DrawnFits, Hypothesis, Prepared, Scheme, Untestable, covariances_of
from lminfer.text.catalogue import resampling as words

# Below this share of a column's length, a part of it is rounding.
_ROUNDING = 1e-9
# Past this share along the directions that rest on one cluster, so does a quantity.
_MOST_LEANING = 1e-6


class _CellRows(NamedTuple):
    """A few rows for each cluster and period, in that order, with the cross-products of all its rows."""

    values: Floats  # [Q, e]
    ones: Floats  # the weighted constant
    cell: Ints  # each row's
    periods: int

    @property
    def cluster(self) -> Ints:
        return self.cell // self.periods

    def histories(self, columns: Floats) -> Floats | None:
        """Clusters × periods × columns, if the columns have one value in each cell."""
        starts = runs(self.cell[None])[0]
        means = np.add.reduceat(columns * self.ones[:, None], starts)
        means /= np.add.reduceat(self.ones**2, starts)[:, None]
        left = np.linalg.norm(columns - means[self.cell] * self.ones[:, None], axis=0)
        varies = (left > _ROUNDING * np.linalg.norm(columns, axis=0)).any()
        return None if varies else means.reshape(-1, self.periods, columns.shape[1])


def _cells(wide: Estimates, period: str | None) -> _CellRows | None:
    """None unless every cluster has every period."""
    columns = clusters_of(wide).columns
    found = cluster_rows(wide, Retained(Clustering((*columns, period) if period else columns)))
    periods = len(np.unique(found.labels[-1])) if period else 1
    if (np.bincount(ranks_of(found.labels[: len(columns)])) != periods).any():
        return None
    check_size(4 * len(found.values) * wide.rank)
    # Dummies are constant in a cell, so its rank is far below the model's, and that many rows will do.
    parts, members = [], []
    for index in found.by_size():
        _, lengths, axes = np.linalg.svd(found.reduced(index), full_matrices=False)
        real = lengths > 1e-13 * lengths[:, :1]
        parts.append(axes[real] * lengths[real, None])
        members.append(np.repeat(found.members(index), real.sum(axis=1)))
    cell = ranks_of(found.labels)[np.concatenate(members)]
    order = np.argsort(cell, kind="stable")
    values = np.concatenate(parts)[order]
    return _CellRows(values, values[:, :-1] @ wide.solution.constant_effects, cell[order], periods)


def _blocks(fit: Estimates, blocks: tuple[str, ...]) -> Ints:
    """Each cluster's block."""
    columns = clusters_of(fit).columns
    both = Clustering((*columns, *blocks))
    found = map_rows(fit, lambda rows: [both.units(rows).labels] if rows.size else [], extra=blocks)
    labels = both.united([part for parts in found for part in parts])[0]
    clusters = ranks_of(labels[: len(columns)])
    if clusters.max() + 1 < len(clusters):
        raise Error(words.cluster_in_several_blocks(blocks))
    return ranks_of(labels[len(columns) :])[np.argsort(clusters)]


def _columns_in(label: str) -> frozenset[str]:
    return frozenset(outline(f"__ ~ {label}").mentioned) - {"__"}


class Reassignment(Scheme):
    def __init__(self, fit: Estimates, settings: Settings) -> None:
        self.fit, self.settings, self.wide = fit, settings, with_dummies(fit, "permutation")
        wide, solution = self.wide, self.wide.solution
        if not solution.centred:
            raise Error(words.reassignment_needs_intercept())
        self.blocks = _blocks(fit, settings.blocks) if settings.blocks else None
        self.lone = cluster_rows(wide, Retained(clusters_of(wide))).lone_directions()
        self.cells = cache(partial(_cells, wide))
        # The kept columns against Q, less their means; and the columns of the data that each is made of.
        coefficients = solution.coefficient_forms[0, solution.kept, Q_COORDS:]
        design, constant = np.linalg.inv(coefficients), solution.constant_effects
        self.lengths, others = np.linalg.norm(design, axis=0), complement(constant)
        # The columns that sum to the constant: the intercept, or a factor in its place.
        self.in_constant = np.abs(coefficients @ constant) * self.lengths > 1e-6 * np.linalg.norm(constant)
        self.design = others.T @ others @ design
        made_of = [
            frozenset().union(*(_columns_in(part.label) for part in term.parts))
            for term, span in zip(wide.schema.terms, wide.design.spans, strict=True)
            for _ in span
        ]
        self.made_of = [names for names, kept in zip(made_of, solution.kept, strict=True) if kept]

    def _ways(self, tested: frozenset[str]) -> Iterator[tuple[str | None, frozenset[str]]]:
        """Each column that might number the periods, with the variables that would then move."""
        factors = (name for factor in self.wide.schema.factors for name in sorted(_columns_in(factor.name)))
        for period in dict.fromkeys([None, *sorted(tested), *factors]):
            if (moving := tested - {period}) and period not in clusters_of(self.fit).columns:
                yield period, moving

    def prepare(self, hypothesis: Hypothesis) -> Prepared:
        check_not_level(self.fit, hypothesis.directions)
        directions, _, responses = hypothesis.widened(self.wide.rank)
        weights = directions @ self.design  # the quantities, as combinations of the coefficients
        used = np.abs(weights).max(axis=0) > _ROUNDING * self.lengths
        tested = frozenset().union(*(self.made_of[at] for at in np.flatnonzero(used)))
        for period, moving in self._ways(tested):
            moved = np.array([not moving.isdisjoint(names) for names in self.made_of])
            if (used <= moved).all() and (cells := self.cells(period)):
                histories = cells.histories(cells.values[:, :-1] @ self.design[:, moved])
                if histories is not None:
                    alone = bool(np.linalg.norm(directions @ self.lone.T) > _MOST_LEANING)
                    refit = _MovedRegression(
                        cells, histories, self._staying(moved), weights[:, moved], responses, alone
                    )
                    return self._prepared(refit, sorted(moving), period)
        raise Untestable(words.varies_in_clusters(sorted(tested)))

    def _staying(self, moved: Bools) -> Floats:
        """Orthonormal columns, against Q, for the constant and the columns that do not move."""
        if (moved & self.in_constant).any():
            raise Error(words.reassignment_needs_intercept())
        columns = self.design.copy()
        columns[:, self.in_constant.argmax()] = self.wide.solution.constant_effects
        return np.asarray(np.linalg.qr(columns[:, ~moved])[0])

    def _prepared(self, refit: "_MovedRegression", moving: list[str], period: str | None) -> Prepared:
        clusters, settings = len(refit.histories), self.settings
        blocks = np.zeros(clusters, np.intp) if self.blocks is None else self.blocks
        draws = Shuffles(blocks, kinds_of(refit.histories.reshape(clusters, -1)), settings)
        note = words.reassignment(
            moving, period, settings.blocks, draws.count, draws.enumerated, settings.seed, refit.alone
        )
        return Prepared(draws, refit, 4 * len(refit.fixed) * (refit.histories.shape[2] + 2), note)


class _MovedRegression:
    """The regression of the responses on the moved columns, after those that stay.

    Its statistic has plain clustered errors. Where one cluster `alone` decides the estimate, no residual
    shows its error, and the statistic is the estimate itself.
    """

    def __init__(
        self,
        cells: _CellRows,
        histories: Floats,
        staying: Floats,
        weights: Floats,
        responses: Floats,
        alone: bool,
    ) -> None:
        sizes = np.abs(histories).max(axis=(0, 1))
        self.histories, self.weights, self.alone = histories / sizes, weights / sizes, alone
        self.ones, self.cluster, self.period = cells.ones, cells.cluster, cells.cell % cells.periods
        self.fixed, self.responses = cells.values[:, :-1] @ staying, responses @ cells.values.T
        self.responses -= self.responses @ self.fixed @ self.fixed.T
        self.starts = runs(self.cluster[None])[0]

    def __call__(self, block: Ints) -> DrawnFits:
        count, rows = len(block), len(self.ones)
        moved = self.histories.transpose(2, 0, 1)[:, block[:, self.cluster], self.period] * self.ones
        flat = moved.reshape(-1, rows)
        moved = (flat - flat @ self.fixed @ self.fixed.T).reshape(moved.shape).swapaxes(0, 1)
        values, axes = np.linalg.eigh(moved @ moved.mT)
        values[values < 1e-13 * (self.ones @ self.ones)] = np.nan  # the moved columns are aliased
        inverse = axes / values[:, None] @ axes.mT
        slopes = self.responses @ moved.mT @ inverse
        estimates = (slopes @ self.weights.T).reshape(count, -1)
        if self.alone:
            same = np.zeros((count, estimates.shape[1], estimates.shape[1]))
            same[:, : len(self.weights), : len(self.weights)] = np.eye(len(self.weights))
            return DrawnFits(estimates, same)
        products = (self.responses - slopes @ moved)[:, :, None] * (self.weights @ inverse @ moved)[:, None]
        return DrawnFits(
            estimates, covariances_of(np.add.reduceat(products.reshape(count, -1, rows), self.starts, axis=2))
        )
