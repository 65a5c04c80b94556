"""What all the robust covariances share. In Q coordinates the bread is I, and only the meat is left."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Bools, Floats
from lminfer.covariance.groups import padded, run_rows, size_classes, square_root
from lminfer.fitting.covariance import UNEQUAL, Covariance, Method, Replicates, coefficient_q_coords
from lminfer.fitting.directions import RANK_TOLERANCE, overall_directions
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.numerics.doubles import Doubles
from lminfer.numerics.matrices import row_norms
from lminfer.stacks import Members, PerModel, Uneven, per_quantity, shared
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


class Meat(NamedTuple):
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
        if not len(self.meat.lone):
            return np.zeros(q_coords.shape[:-1], np.bool_)
        return row_norms(q_coords @ self.meat.lone.T) > _MOST_LEANING * row_norms(q_coords)

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        root = q_coords @ self.meat.root
        if not fit.stacked:  # a stack holds only models whose meat is well conditioned
            largest = np.abs(self.meat.root).max(initial=fit.n**-0.5)
            root[row_norms(root) < _NOISE * largest * row_norms(q_coords)] = 0.0
            root[self.rests_alone(q_coords)] = np.nan
        root *= per_quantity(fit.solution.residual_norm, 2)
        return root

    def scale(self, q_coords: Floats) -> Floats:
        """What multiplies each quantity's standard error."""
        return np.ones(q_coords.shape[:-1])

    def take(self, members: Members) -> Self:
        return type(self)(self.meat._replace(root=self.meat.root[members]))

    def common_df(self, fit: Estimates) -> float:
        return self.meat.clusters - 1 if self.meat.clusters else fit.df_resid

    def df(self, fit: Estimates, q_coords: Floats) -> Floats | float:
        return per_quantity(self.common_df(fit))

    def joint(self, fit: Estimates, directions: Floats) -> tuple[float, float]:
        return 1.0, self.common_df(fit)

    @cached_property
    def _well_conditioned(self) -> PerModel:
        lengths = np.linalg.svd(self.meat.root, compute_uv=False)
        return lengths.size > 0 and lengths[..., -1] > np.maximum(
            lengths[..., 0] / _MOST_CONDITION, _NOISE**0.5
        )

    def _of_means_by_model(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats]:
        """For a stack whose quantities each have their own df."""
        q_coords, counts = np.where(np.isnan(rows.variance)[:, None], np.nan, rows.q_coords()), rows.counts
        starts = np.cumsum(counts) - counts
        std_error, df = np.empty((2, len(q_coords) + 1))  # the padding goes to the last
        for members in size_classes(counts, 8 * fit.rank**2):
            if (index := run_rows(starts[members], counts[members])).size:
                some, own = self.take(members), padded(q_coords, index)
                std_error[index], df[index] = (
                    row_norms(own @ some.meat.root) * some.scale(own),
                    some.df(fit, own),
                )
        return std_error[:-1] * rows.by_row(fit.solution.residual_norm), df[:-1]

    def of_means(self, fit: Estimates, rows: Rows) -> tuple[Floats, Floats | float]:
        if fit.stacked and not self.uniform:
            return self._of_means_by_model(fit, rows)
        if not self.uniform or len(self.meat.lone) or not shared(self._well_conditioned):
            if fit.stacked:
                raise Uneven
            return super().of_means(fit, rows)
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

    def _has_test(self, fit: Estimates, directions: Floats) -> bool:
        root = self.joint_root(fit, directions)
        if not shared(np.isfinite(root).all(axis=(-2, -1))):
            return False
        lengths = np.linalg.svd(root, compute_uv=False)
        full_rank = shared(lengths[..., -1] > RANK_TOLERANCE * lengths[..., 0])
        return bool(full_rank) and not shared(np.isnan(self.joint(fit, directions)[1]))

    def warnings(self, fit: Estimates) -> Iterator[str]:
        if fit.stacked and self.uniform:  # it holds only models that give no cause for these
            return
        names = np.array(fit.design.names)
        std_error, df = self.of_coefficients(fit)
        if len(self.meat.lone):
            yield words.rests_alone(self.unit, names[self.rests_alone(coefficient_q_coords(fit))].tolist())
        elif shared(fit.solution.residual_norm > 0):
            directions = overall_directions(fit)
            if (count := directions.shape[-2]) and not self._has_test(fit, directions):
                yield words.no_overall_test(count, *self.independent_pieces(), about=[OVERALL])
        if (flat := shared(std_error == 0, 1)).any() and shared(fit.solution.residual_norm > 0):
            yield words.no_variation(names[flat].tolist())
        few = shared(np.less(df, FEW_DF) & (std_error > 0), 1)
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
