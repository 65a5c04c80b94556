"""What all the robust covariances share. In Q coordinates the bread is I, and only the meat is left."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Bools, Floats
from lminfer.covariance.roots import gram_root, is_conditioned
from lminfer.covariance.runs import by_model, chosen, rows_or_zeros, split_by_size
from lminfer.fitting.covariance import UNEQUAL, Covariance, Method, NoteOf, Replicates, coefficient_q_coords
from lminfer.fitting.directions import RANK_TOLERANCE, overall_directions
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.memory import slices
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.matrices import row_norms
from lminfer.stacks import Members, PerModel, alike, of_members, per_quantity, shared
from lminfer.text.catalogue import covariance as words
from lminfer.text.catalogue.fitting import OVERALL

# The share of a quantity's length in Q that rounding can put along the lone directions.
_MOST_LEANING = 1e-7
# A standard error this far below the largest possible for its Q coordinates is rounding.
_NOISE = 1e-13
# Past this condition number of the root, a quadratic form would lose digits in its quiet directions.
_MOST_CONDITION = 100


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


def naming(
    fit: Estimates, word: Callable[[list[str]], str], named: Bools, where: PerModel = None
) -> Iterator[NoteOf]:
    """A note that names some coefficients; by default, for the models that have any to name."""
    for members, at in alike(fit.shape, named, where=named.any(axis=-1) if where is None else where):
        yield NoteOf(members, word(list(compress(fit.design.names, named[at]))))


class Meat(NamedTuple):
    """A stack's models come first in each array."""

    root: Floats  # rank × rank; the meat is SSE · root·rootᵀ
    lone: Floats  # orthonormal rows: the directions in Q coordinates that rest on one row or cluster alone
    clusters: int = 0  # or periods; 0 if each row stands alone

    @property
    def clustered(self) -> bool:
        return isinstance(self.clusters, np.ndarray) or self.clusters > 0

    def narrowed(self, rank: int, inflation: float) -> "Meat":
        """For quantities that have only the last Q coordinates, with errors inflated by a factor."""
        if not (zeros := self.root.shape[-2] - rank):
            return self._replace(root=self.root * inflation)
        return Meat(
            gram_root(self.root[zeros:].T) * inflation, narrowed_directions(self.lone, rank), self.clusters
        )

    def take(self, members: Members) -> "Meat":
        return Meat(self.root[members], self.lone[members], of_members(self.clusters, members))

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
    few_df = 4  # degrees of freedom, below which there is a note
    error_method = joint_method = ""  # as in `Method`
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
        return self.meat.clusters - 1 if self.meat.clustered else fit.df_resid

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
            part = rows_or_zeros(q_coords, places := index[:, some])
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

    def _description_of(self, fit: Estimates, at: int) -> str:
        return (self.take(at) if fit.stacked else self).description(fit)

    def method(self, fit: Estimates) -> Method:
        return Method(self.name, True, self._description_of(fit, 0), self.error_method, self.joint_method)

    def cluster_numbers(self) -> list[int]:
        """The clusters of each way, which are all that a stack's descriptions may differ in."""
        return [self.meat.clusters]

    def notes(self, fit: Estimates) -> list[str]:
        return [] if fit.stacked else [note for _, note in self.notes_by_model(fit)]

    def notes_by_model(self, fit: Estimates) -> list[NoteOf]:
        groups = alike(fit.shape, *self.cluster_numbers())
        notes = [NoteOf(members, self._description_of(fit, at)) for members, at in groups]
        if fit.dependence.sampling:
            notes += [NoteOf(members, words.sampling_weights()) for members, _ in alike(fit.shape)]
        return [*notes, *self.warnings(fit)] if shared(fit.df_resid > 0) else notes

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

    def warnings(self, fit: Estimates) -> Iterator[NoteOf]:
        if self.uniform and self._regular and np.min(self.common_df(fit)) >= self.few_df:
            return
        (std_error, df), varies = self.of_coefficients(fit), shared(fit.solution.residual_norm > 0)
        if self.meat.lone.size:
            alone = self.rests_alone(coefficient_q_coords(fit))
            yield from naming(fit, partial(words.rests_alone, self.unit), alone, where=True)
        elif varies:
            directions, (pieces, unit) = overall_directions(fit), self.independent_pieces()
            if (count := directions.shape[-2]) and not self.has_test(fit, directions):
                for members, at in alike(fit.shape, pieces):
                    yield NoteOf(
                        members, words.no_overall_test(count, of_members(pieces, at), unit, about=[OVERALL])
                    )
        if varies:
            yield from naming(fit, words.no_variation, std_error == 0)
        if self.meat.clustered or not self.uniform:
            few = np.less(df, self.few_df) & (std_error > 0)
            yield from naming(fit, lambda names: words.few_df(self.few_df, names, self.unit), few)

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
