"""Clusters in several ways: the sum of the one-way covariances, less those of their intersections.

That sum need not be positive definite. As MacKinnon, Nielsen and Webb propose, the jackknife takes the
largest of it and the one-way variances. CR1 does so only where the sum is negative.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import Any, Self

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Floats
from lminfer.covariance.corrected import hotelling
from lminfer.covariance.cr1 import CR1, cluster_counts, cr1_factor, cr1_meats, few_clusters
from lminfer.covariance.cr3 import CR3
from lminfer.covariance.roots import gram, root_of, surely_definite, symmetric_power
from lminfer.covariance.sandwich import Meat, Meats, Sandwich, naming, united_directions
from lminfer.covariance.summed import outer_sums, summing
from lminfer.covariance.units import Clustering
from lminfer.fitting.covariance import CLUSTERED, UNEQUAL, NoteOf, Refitting, Replicates, coefficient_q_coords
from lminfer.fitting.directions import unit_rows
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span
from lminfer.numerics.matrices import row_norms
from lminfer.stacks import Members, per_model, per_quantity, shared
from lminfer.text.catalogue import covariance as words


def _subsets(fit: Estimates) -> list[tuple[tuple[str, ...], ...]]:
    """Each way alone, then each two, and so on."""
    ways = fit.dependence.clusters
    return [subset for size in range(1, len(ways) + 1) for subset in combinations(ways, size)]


def _groupings(fit: Estimates) -> list[Clustering]:
    return [
        Clustering(tuple(dict.fromkeys(name for way in subset for name in way)), padded=True)
        for subset in _subsets(fit)
    ]


def _larger(first: Floats, second: Floats) -> Floats:
    """A symmetric matrix that is at least both: the first, plus the positive part of the difference."""
    return first + symmetric_power(second - first, 1.0)


class Multiway(Sandwich):
    robust_to = frozenset({UNEQUAL, CLUSTERED})
    needs = frozenset({"cluster", "ways"})
    unit = "cluster"
    uniform = False
    part: type[Sandwich]
    always_largest: bool

    def __init__(self, fit: Estimates, parts: Sequence[Sandwich]) -> None:
        """`parts` has a covariance for each of the subsets."""
        self.parts, self.ways = parts, parts[: len(fit.dependence.clusters)]
        self.signs = [(-1.0) ** (len(subset) + 1) for subset in _subsets(fit)]
        lone = united_directions([way.meat.lone for way in self.ways])
        clusters = per_model(reduce(np.minimum, self.cluster_numbers()))
        super().__init__(Meat(root_of(self.matrix(self._meats())), lone, clusters))

    def cluster_numbers(self) -> list[int]:
        return [way.meat.clusters for way in self.ways]

    def _meats(self) -> list[Floats]:
        return [gram(part.meat.root.mT) for part in self.parts]

    def take(self, members: Members) -> Self:
        taken = super().take(members)
        taken.parts = [part.take(members) for part in self.parts]
        taken.ways = taken.parts[: len(self.ways)]
        return taken

    def _signed(self, values: Sequence[Floats]) -> Floats:
        return np.tensordot(self.signs, values, 1)

    def variances(self, variances: Sequence[Floats]) -> Floats:
        """From each part's variances of some quantities."""
        total, largest = self._signed(variances), np.max(variances[: len(self.ways)], axis=0)
        return np.maximum(total, largest) if self.always_largest else np.where(total > 0, total, largest)

    def matrix(self, matrices: Sequence[Floats]) -> Floats:
        """As `variances`, from each part's covariance of some orthonormal directions."""
        total = self._signed(matrices)
        if not self.always_largest and surely_definite(total, 0.0):
            return total
        largest = reduce(_larger, matrices[: len(self.ways)])
        if self.always_largest:
            return _larger(largest, total)
        definite = np.linalg.eigvalsh(total).min(axis=-1, initial=np.inf) > 0
        return np.where(definite[..., None, None], total, largest)

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        # Each quantity is measured by its largest error, so that no square overflows.
        errors = np.array([row_norms(part.root(fit, q_coords)) for part in self.parts])
        largest = errors.max(axis=0)
        std_error = largest * np.sqrt(
            self.variances(list((errors / np.where(largest > 0, largest, 1.0)) ** 2))
        )
        root: Floats = unit_rows(q_coords @ self.meat.root) * std_error[..., None]
        return root

    def joint_root(self, fit: Estimates, directions: Floats) -> Floats:
        norm = fit.solution.residual_norm
        unit = per_quantity(np.where(norm > 0, norm, 1.0), 2)
        roots = [part.joint_root(fit, directions) / unit for part in self.parts]
        if not shared(np.isfinite(roots).all(axis=(0, -2, -1))) or shared(
            directions.shape[-2] >= self.meat.clusters
        ):
            return np.full(roots[0].shape, np.nan)
        return symmetric_power(self.matrix([gram(root.mT) for root in roots]), 0.5) * unit

    @abstractmethod
    def _refittings(self, fit: Estimates, span: Span) -> list[Refitting]: ...

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        parts = self._refittings(fit, span)
        return Refitting(
            lambda residuals: _Combined(self, [part.replicates(residuals) for part in parts]),
            sum(part.numbers for part in parts),
        )

    def description(self, fit: Estimates) -> str:
        ways = list(zip(fit.dependence.clusters, self.cluster_numbers(), strict=True))
        return words.clustered(self.name, ways, self.meat.clusters - 1 if self.part.uniform else None)

    def counts(self, fit: Estimates) -> dict[str, str | int]:
        return cluster_counts(fit, self.cluster_numbers())

    def saved(self, fit: Estimates) -> dict[str, Any]:
        return {"parts": [part.saved(fit) for part in self.parts]}

    @classmethod
    def restored(cls, entries: Any, fit: Estimates) -> Self:
        saved_values.require(len(entries["parts"]) == len(_subsets(fit)), "covariance")
        return cls(fit, [cls.part.restored(part, fit) for part in entries["parts"]])


class _Combined(Replicates):
    def __init__(self, covariance: Multiway, parts: list[Replicates]) -> None:
        self.covariance, self.parts = covariance, parts

    def std_errors(self, q_coords: Floats) -> Floats:
        return np.sqrt(self.covariance.variances([part.std_errors(q_coords) ** 2 for part in self.parts]))

    def joint_matrix(self, directions: Floats) -> Floats:
        return self.covariance.matrix([part.joint_matrix(directions) for part in self.parts])


class MultiwayCR3(Multiway):
    name, part, always_largest, default = "CR3", CR3, True, True
    error_method, joint_method = words.LARGEST_WAY, words.HOTELLING
    parts: Sequence[CR3]
    ways: Sequence[CR3]

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        return cls(fit, [CR3.by(fit, grouping) for grouping in _groupings(fit)])

    def df(self, fit: Estimates, q_coords: Floats) -> Floats:
        return reduce(np.minimum, (way.df(fit, q_coords) for way in self.ways))

    def of_coefficients(self, fit: Estimates) -> tuple[Floats, Floats]:
        return self.coefficient_errors(fit), reduce(
            np.minimum, (way.coefficient_df(fit) for way in self.ways)
        )

    def joint(self, fit: Estimates, directions: Floats) -> tuple[float, float]:
        eta = reduce(np.minimum, (way.wishart_df(fit, directions) for way in self.ways))
        return hotelling(per_model(eta), directions.shape[-2])

    def _refittings(self, fit: Estimates, span: Span) -> list[Refitting]:
        return [
            part.refitting_by(fit, span, by) for part, by in zip(self.parts, _groupings(fit), strict=True)
        ]

    def with_rows(self, fit: Estimates) -> "MultiwayCR3":
        if not self.parts[0].loaded:
            return self
        again = self.estimate(fit)
        for old, new in zip(self.parts, again.parts, strict=True):
            old.checked(new)
        return again


class MultiwayCR1(Multiway):
    name, part, always_largest = "CR1", CR1, False
    few_df = CR1.few_df

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        return cls(fit, list(map(CR1, cr1_meats(fit, _groupings(fit)))))

    def _refittings(self, fit: Estimates, span: Span) -> list[Refitting]:
        factor = cr1_factor(fit, [way.meat for way in self.ways])

        def refitting(grouping: Clustering) -> Refitting:
            units = grouping.of_span(fit, span)
            scores = summing(span, units)
            return Refitting(
                lambda errors: Meats(factor * outer_sums(scores(errors))), fit.n + units.size * fit.rank
            )

        return list(map(refitting, _groupings(fit)))

    def warnings(self, fit: Estimates) -> Iterator[NoteOf]:
        yield from super().warnings(fit)
        variances = np.linalg.eigvalsh(total := self._signed(self._meats()))
        indefinite = variances.min(axis=-1, initial=0.0) < -1e-10 * variances.max(axis=-1, initial=0.0)
        if indefinite.any():
            unit = unit_rows(coefficient_q_coords(fit))
            negative = (np.sum(unit @ total * unit, axis=-1) < 0) & ~self.rests_alone(unit)
            yield from naming(fit, words.negative_variance, negative, where=indefinite)
        yield from few_clusters(fit, self)
