"""What all the robust covariances share. In Q coordinates the bread is I, and only the meat is left."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Bools, Floats
from lminfer.covariance.roots import is_conditioned, square_root
from lminfer.covariance.runs import by_model, chosen, padded, split_by_size
from lminfer.fitting.covariance import UNEQUAL, Covariance, Method, Replicates, coefficient_q_coords
from lminfer.fitting.directions import RANK_TOLERANCE, overall_directions
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.memory import slices
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.matrices import row_norms
from lminfer.stacks import Members, per_quantity, shared
from lminfer.text.catalogue import covariance as words
from lminfer.text.catalogue.fitting import OVERALL

# The share of a quantity's length in Q that rounding can put along the lone directions.
_MOST_LEANING = 1e-7
# A standard error this far below the largest possible for its Q coordinates is rounding.
_NOISE = 1e-13
# Past this condition number of the root, a quadratic form would lose digits in its quiet directions.
_MOST_CONDITION = 100
FEW_DF = 4


def narrowed_directions(directions: Floats, rank: int) -> Floats:
    """Orthonormal rows for what some directions have in the last Q coordinates."""
    _, lengths, axes = np.linalg.svd(directions[:, directions.shape[1] - rank :], full_matrices=False)
    narrowed: Floats = axes[lengths > _MOST_LEANING]
    return narrowed


def united_directions(sets: Sequence[Floats]) -> Floats:
    """Orthonormal rows that span some sets of them."""
    rows = np.concatenate(sets, axis=-2)
    if len(sets) == 1 or not rows.size:
        return rows
    _, lengths, axes = np.linalg.svd(rows, full_matrices=False)
    basis: Floats = chosen(axes, lengths > 1e-4)
    return basis


def no_directions(fit: Estimates) -> Floats:
    return np.empty((*fit.shape, 0, fit.rank))


class Meat(NamedTuple):
    """A stack's models come first in each array."""

    root: Floats  # rank × rank; the meat is SSE · root·rootᵀ
    lone: Floats  # orthonormal rows: the directions in Q coordinates that rest on one row or cluster alone
    clusters: int = 0  # or periods; 0 if each row stands alone

    def narrowed(self, rank: int, inflation: float) -> "Meat":
        """For quantities that have only the last Q coordinates, with errors inflated by a factor."""
        if not (zeros := self.root.shape[-2] - rank):
            return self._replace(root=self.root * inflation)
        return Meat(
            square_root(self.root[zeros:].T) * inflation, narrowed_directions(self.lone, rank), self.clusters
        )

    def take(self, members: Members) -> "Meat":
        return Meat(self.root[members], self.lone[members], self.clusters)

    def saved(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def restored(cls, entries: Any, rank: int) -> "Meat":
        return cls(
            saved_values.finite_array(entries["root"], rank, rank),
            saved_values.finite_array(entries["lone"], len(entries["lone"]), rank),
            saved_values.count(entries["clusters"]),
        )


class Sandwich(Covariance):
    robust_to = frozenset({UNEQUAL})
    allows = frozenset({"sampling_weights"})
    unit = "row"  # what it takes to be independent
    uniform = True  # whether all quantities have one df, and no correction of their own
    _square: Doubles | None = None  # the quadratic form for a row's variance, once a prediction needs it

    def __init__(self, meat: Meat) -> None:
        self.meat = meat

    @classmethod
    @abstractmethod
    def estimate(cls, fit: Estimates) -> Self: ...

    def rests_alone(self, q_coords: Floats) -> Bools:
        """Whether each quantity depends on a row or cluster whose error no residual shows."""
        if not self.meat.lone.size:
            return np.zeros(q_coords.shape[:-1], np.bool_)
        return row_norms(q_coords @ self.meat.lone.mT) > _MOST_LEANING * row_norms(q_coords)

    def has_errors(self, q_coords: Floats) -> bool:
        """Whether all of some quantities are estimable, and none rests on one row or cluster."""
        return bool(
            shared(np.isfinite(q_coords).all(axis=(-2, -1)) & ~self.rests_alone(q_coords).any(axis=-1))
        )

    @cached_property
    def _regular(self) -> bool:
        """Whether every direction has an error, and none is far below the largest, in every model."""
        root = self.meat.root
        if self.meat.lone.size or np.einsum("...ij,...ij->...", root, root).min() < _NOISE:
            return False
        return bool(is_conditioned(root, 1 / _MOST_CONDITION).all())

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        root = q_coords @ self.meat.root
        if not self._regular:
            largest = np.maximum(np.abs(self.meat.root).max(axis=(-2, -1), initial=0.0), fit.n**-0.5)
            root[row_norms(root) < _NOISE * per_quantity(largest) * row_norms(q_coords)] = 0.0
            if self.meat.lone.size:
                root[self.rests_alone(q_coords)] = np.nan
        root *= per_quantity(fit.solution.residual_norm, 2)
        return root

    def take(self, members: Members) -> Self:
        taken = copy.copy(self)
        taken.meat, taken._square = self.meat.take(members), None
        return taken

    def common_df(self, fit: Estimates) -> float:
        return self.meat.clusters - 1 if self.meat.clusters else fit.df_resid

    def df(self, fit: Estimates, q_coords: Floats) -> Floats | float:
        return per_quantity(self.common_df(fit))

    def joint(self, fit: Estimates, directions: Floats) -> tuple[float, float]:
        return 1.0, self.common_df(fit)

    def _of_means_by_model(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats]:
        split_by_size(fit, rows.counts, fit.rank)
        q_coords = np.where(np.isnan(rows.variance)[:, None], np.nan, rows.q_coords())
        index = by_model(fit, rows.models, padding=True)
        std_error, df = np.empty((2, len(q_coords) + 1))  # the padding goes to the last
        for some in slices(index.shape[1], len(index) * fit.rank):
            part = padded(q_coords, places := index[:, some])
            std_error[places], df[places] = row_norms(self.root(fit, part)), self.df(fit, part)
        return std_error[:-1], df[:-1]

    def of_means(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats | float]:
        if not (self.uniform and self._regular):
            return self._of_means_by_model(fit, rows) if fit.stacked else super().of_means(fit, rows)
        if self._square is None:
            self._square = fit.solution.row_square(self.meat.root)
        std_error = rows.evaluate(fit.solution.row_forms[..., :0, :], self._square)[0, 0]
        np.sqrt(np.maximum(std_error, 0.0, out=std_error), out=std_error)
        std_error *= rows.by_row(fit.solution.residual_norm)
        std_error[np.isnan(rows.variance)] = np.nan
        return std_error, rows.by_row(self.common_df(fit))

    def description(self, fit: Estimates) -> str:
        """A sentence that names the method and its degrees of freedom."""
        return words.described(self.name)

    def method(self, fit: Estimates) -> Method:
        return Method(self.name, True, self.description(fit))

    def notes(self, fit: Estimates) -> list[str]:
        sampling = [words.sampling_weights()] if fit.dependence.sampling else []
        return [
            self.description(fit),
            *sampling,
            *(self.warnings(fit) if shared(fit.df_resid > 0) else ()),
        ]

    def independent_pieces(self) -> tuple[int, str]:
        """How many squares the meat sums, which limits a joint test, and their name; 0 for rows."""
        return self.meat.clusters, self.unit

    def has_test(self, fit: Estimates, directions: Floats) -> bool:
        """Whether some orthonormal directions have a joint test."""
        root = self.joint_root(fit, directions) / per_quantity(fit.solution.residual_norm, 2)
        return self._has_full_rank(root) and not shared(np.isnan(self.joint(fit, directions)[1]))

    @staticmethod
    def _has_full_rank(root: Floats) -> bool:
        return bool(shared(np.isfinite(root).all(axis=(-2, -1)) & is_conditioned(root, RANK_TOLERANCE)))

    def warnings(self, fit: Estimates) -> Iterator[str]:
        if self.uniform and self._regular and np.min(self.common_df(fit)) >= FEW_DF:
            return
        names, (std_error, df) = np.array(fit.design.names), self.of_coefficients(fit)
        few, flat = shared(np.less(df, FEW_DF) & (std_error > 0), 1), shared(std_error == 0, 1)
        varies = shared(fit.solution.residual_norm > 0)
        if self.meat.lone.size:
            alone = shared(self.rests_alone(coefficient_q_coords(fit)), 1)
            yield words.rests_alone(self.unit, names[alone].tolist())
        elif varies:
            directions = overall_directions(fit)
            if (count := directions.shape[-2]) and not self.has_test(fit, directions):
                yield words.no_overall_test(count, *self.independent_pieces(), about=[OVERALL])
        if flat.any() and varies:
            yield words.no_variation(names[flat].tolist())
        if (self.meat.clusters or not self.uniform) and few.any():
            yield words.few_df(FEW_DF, names[few].tolist(), self.unit)

    def replicates(self, meats: Floats) -> Replicates:
        """From the meats of simulated data sets: runs × rank × rank."""
        return Meats(meats)

    def saved(self, fit: Estimates) -> dict[str, Any]:
        return self.meat.saved()

    @classmethod
    def restored(cls, entries: Any, fit: Estimates) -> Self:
        return cls(Meat.restored(entries, fit.rank))


class Meats(Replicates):
    def __init__(self, meats: Floats) -> None:
        self.meats = meats

    def std_errors(self, q_coords: Floats) -> Floats:
        variances: Floats = np.einsum("rqk,qk->rq", q_coords @ self.meats, q_coords)
        return np.sqrt(np.maximum(variances, 0.0))

    def joint_matrix(self, directions: Floats) -> Floats:
        return directions @ self.meats @ directions.T
