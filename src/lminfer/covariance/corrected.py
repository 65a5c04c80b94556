"""Sandwiches whose scale and degrees of freedom are worked out for each quantity, under a working model."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Floats
from lminfer.covariance.sandwich import Meat, Meats, Sandwich, naming
from lminfer.covariance.satterthwaite import dots
from lminfer.covariance.working import WorkingModel
from lminfer.errors import Error
from lminfer.fitting.covariance import NoteOf, Replicates, coefficient_q_coords
from lminfer.fitting.directions import overall_directions, unit_rows
from lminfer.fitting.estimates import Estimates
from lminfer.numerics.matrices import row_norms
from lminfer.stacks import Members, alike, per_model, shared
from lminfer.text.catalogue import covariance as words

# A cosine tells directions apart no better than this, and degrees of freedom vary smoothly with them.
_SAME_DIRECTION = 3e-7
# A working model serves a quantity unless its variance is below this share of that with independent errors.
_LEAST_SHARE = 0.02
# With more rows or clusters than this for each coefficient, a bound on the df is too close to mention.
_CLOSE_BOUND = 100


class Corrected(Sandwich):
    uniform = False
    loaded = False  # if so, rows that are given later must be in the same clusters
    rescaled = True  # whether the bias under the working model is removed
    error_method, joint_method = words.BIAS_REMOVED, words.HOTELLING

    def __init__(self, meat: Meat, models: list[WorkingModel]) -> None:
        """The last model has independent errors. A quantity takes one before that, if it serves."""
        super().__init__(meat)
        self.models = models
        self._std_errors: Floats | None = None  # of the coefficients
        # These are saved, since a large model cannot work them out without its rows.
        self._coefficient_df: Floats | None = None
        self._overall_df: float | None = None
        # Format 1 always left out the later of two aliased columns, so its df may be of other coefficients.
        self._in_order_df: Floats | None = None

    def narrowed(self, rank: int, inflation: float) -> Self:
        """For quantities that have only the last Q coordinates, with errors inflated by a factor."""
        return type(self)(
            self.meat.narrowed(rank, inflation), [model.narrowed(rank) for model in self.models]
        )

    def take(self, members: Members) -> Self:
        taken = type(self)(self.meat.take(members), [model.take(members) for model in self.models])
        if self._coefficient_df is not None:
            taken._coefficient_df = self._coefficient_df[members]
        return taken

    def _per_quantity(self, method: Callable[[WorkingModel, Floats], Floats], q_coords: Floats) -> Floats:
        first, last = self.models[0], self.models[-1]
        if first.target is None:
            return method(first, q_coords)
        served = row_norms(q_coords @ first.target) >= _LEAST_SHARE**0.5 * row_norms(q_coords)
        if served.all() or not served.any():
            return method(first if served.all() else last, q_coords)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(served, method(first, q_coords), method(last, q_coords))

    def _joint_model(self, directions: Floats) -> WorkingModel:
        first, last = self.models[0], self.models[-1]
        if first.target is None:
            return first
        least = np.linalg.norm(directions @ first.target, -2, axis=(-2, -1))
        return first if shared(least >= _LEAST_SHARE**0.5) else last

    def scale(self, q_coords: Floats) -> Floats:
        """What multiplies each quantity's standard error."""
        return (
            self._per_quantity(WorkingModel.scale, q_coords)
            if self.rescaled
            else np.ones(q_coords.shape[:-1])
        )

    def joint_scale(self, directions: Floats) -> Floats:
        if not self.rescaled or not self._can_test(directions):
            return super().joint_scale(directions)
        return self._joint_model(directions).joint_scale(directions)

    def vcov_root(self, fit: Estimates, q_coords: Floats) -> Floats:
        return super().root(fit, q_coords)

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        return self.vcov_root(fit, q_coords) * self.scale(q_coords)[..., None]

    def joint_root(self, fit: Estimates, directions: Floats) -> Floats:
        return self.joint_scale(directions) @ self.vcov_root(fit, directions)

    @property
    def whole(self) -> bool:
        return all(model.variance is not None for model in self.models)

    def df(self, fit: Estimates, q_coords: Floats) -> Floats:
        unit = unit_rows(np.broadcast_to(q_coords, (*fit.shape, *q_coords.shape[-2:])))
        wanted, df = (dots(unit, unit) > 0) & ~self.rests_alone(unit), np.full(unit.shape[:-1], np.nan)
        if fit.stacked:
            with np.errstate(divide="ignore", invalid="ignore"):
                return np.where(wanted, self._per_quantity(WorkingModel.df, unit), df)
        if wanted.any() and self.whole:
            df[wanted] = self._per_quantity(WorkingModel.df, unit[wanted])
        elif wanted.any():
            df[wanted] = self._saved_df(fit, unit[wanted])
            if np.isnan(df[wanted]).any():
                raise Error(words.df_need_rows(self.name))
        return df

    def _saved_df(self, fit: Estimates, unit: Floats) -> Floats:
        """NaN for a quantity that is no multiple of a coefficient in the file."""
        solution, known = fit.solution, self.coefficient_df(fit)
        if self._in_order_df is not None:
            solution, known = solution.in_order, self._in_order_df
        defined = ~np.isnan(known)
        if not defined.any():
            return np.full(len(unit), np.nan)
        cosines = np.abs(unit @ unit_rows(solution.q_coords_of_coefficients()[defined]).T)
        same = cosines.max(axis=1) > 1 - _SAME_DIRECTION**2 / 2
        return np.where(same, known[defined][cosines.argmax(axis=1)], np.nan)

    def coefficient_df(self, fit: Estimates) -> Floats:
        if self._coefficient_df is None:
            self._coefficient_df = self.df(fit, coefficient_q_coords(fit))
        return self._coefficient_df

    def of_coefficients(self, fit: Estimates) -> tuple[Floats, Floats]:
        if self._std_errors is None:
            self._std_errors = self.coefficient_errors(fit)
        return self._std_errors.copy(), self.coefficient_df(fit).copy()

    def _can_test(self, directions: Floats) -> bool:
        count = directions.shape[-2]
        if not count or (self.meat.clustered and shared(count > self.independent_pieces()[0])):
            return False
        return self.has_errors(directions)

    def has_test(self, fit: Estimates, directions: Floats) -> bool:
        """A bound on the degrees of freedom nearly always settles it, and is far quicker."""
        if not self._can_test(directions):
            return False
        if not (self._regular or self._has_full_rank(directions @ self.meat.root)):
            return False
        count = directions.shape[-2]
        if self.whole and shared(
            self._joint_model(directions).wishart_df(directions, bound=True) > count - 1
        ):
            return True
        return not shared(np.isnan(self.joint(fit, directions)[1]))

    def wishart_df(self, fit: Estimates, directions: Floats) -> float:
        if not self._can_test(directions):
            return math.nan
        solution, count = fit.solution, directions.shape[-2]
        overall = count == fit.rank - solution.centred
        if overall and solution.centred:
            overall = (
                row_norms((directions @ unit_rows(solution.constant_effects)[..., None]).mT) < 1e-9
            ).all()
        if overall and self._overall_df is not None:
            return self._overall_df
        if count == 1:
            df: float = per_model(self.df(fit, directions)[..., 0])
            return df
        if not self.whole:
            raise Error(words.df_need_rows(self.name))
        eta = self._joint_model(directions).wishart_df(directions)
        if overall:
            self._overall_df = eta
        return eta

    def joint(self, fit: Estimates, directions: Floats) -> tuple[float, float]:
        return hotelling(self.wishart_df(fit, directions), directions.shape[-2])

    def warnings(self, fit: Estimates) -> Iterator[NoteOf]:
        yield from super().warnings(fit)
        if not self.whole:
            std_error, df = self.of_coefficients(fit)
            yield from naming(
                fit, lambda names: words.df_not_saved(about=names), np.isnan(df) & (std_error > 0)
            )
        if (most := min(model.most_exact for model in self.models)) < math.inf:
            units = self.meat.clusters if self.meat.clustered else fit.n
            for members, _ in alike(fit.shape, where=units < _CLOSE_BOUND * fit.rank):
                yield NoteOf(members, words.bounded_df(int(most)))

    def replicates(self, meats: Floats) -> Replicates:
        return _Scaled(meats, self)

    def with_rows(self, fit: Estimates) -> "Corrected":
        return self.checked(self.estimate(fit)) if self.loaded else self

    def checked(self, again: "Corrected") -> "Corrected":
        """The same covariance from the rows, if they are in the same clusters."""
        new, old = (root @ root.T for root in (again.meat.root, self.meat.root))
        if (
            again.meat.clusters != self.meat.clusters
            or np.abs(new - old).max(initial=0.0) > 1e-4 * np.abs(old).max(initial=0.0) + 1e-20
        ):
            raise Error(words.other_clusters())
        return again

    def saved(self, fit: Estimates) -> dict[str, Any]:
        overall_df = self.wishart_df(fit, overall_directions(fit))
        return super().saved(fit) | {
            "working": [model.saved() for model in self.models],
            "coefficient_df": self.coefficient_df(fit) if self._in_order_df is None else self._in_order_df,
            "overall_df": None if math.isnan(overall_df) else overall_df,
        }

    @classmethod
    def restored(cls, entries: Any, fit: Estimates) -> Self:
        models = [WorkingModel.restored(model, fit.rank) for model in entries["working"]]
        saved_values.require(len(models) <= 2 and models[-1].target is None, "covariance")
        made = cls(Meat.restored(entries, fit.rank), models)
        made.loaded = True
        made._coefficient_df = saved_values.array(entries["coefficient_df"], len(fit.names))
        if not np.isnan(made._coefficient_df[fit.solution.pivots & ~fit.solution.kept]).all():
            made._in_order_df = made._coefficient_df
            made._coefficient_df = made._saved_df(fit, unit_rows(coefficient_q_coords(fit)))
        overall_df = entries["overall_df"]
        made._overall_df = (
            math.nan if overall_df is None else float(saved_values.typed(overall_df, int, float))
        )
        return made


def hotelling(eta: float, count: int) -> tuple[float, float]:
    """The approximate Hotelling test: (η − q + 1)/η · Wald/q is F on q and η − q + 1."""
    df = eta - count + 1
    return (df / eta, df) if shared(df > 0) else (math.nan, math.nan)


class _Scaled(Meats):
    def __init__(self, meats: Floats, covariance: Corrected) -> None:
        super().__init__(meats)
        self.covariance = covariance

    def std_errors(self, q_coords: Floats) -> Floats:
        return super().std_errors(q_coords) * self.covariance.scale(q_coords)

    def joint_matrix(self, directions: Floats) -> Floats:
        return super().joint_matrix(self.covariance.joint_scale(directions) @ directions)
