"""A solved model, and the linear quantities that can be asked of it.

The kept columns, weighted, are Q·R with Q orthonormal. A quantity's *Q coordinates* w are its coordinates
against Q: its estimate is w·(Qᵀy), and its classical variance σ²‖w‖². Q coordinates are well conditioned
even when the coefficients are not, so everything after the fit works on them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.numerics import cholesky
from lminfer.numerics.cholesky import ColumnPlan, Work
from lminfer.numerics.doubles import Doubles, add, divide, multiply, negate, scaled, widen
from lminfer.numerics.forms import folded
from lminfer.numerics.layout import MULTIPLIER, REMAINDER
from lminfer.numerics.matrices import (
    COLUMN,
    ROW,
    irregular,
    product,
    row_norms,
    transposed,
)
from lminfer.stacks import (
    PerModel,
    models_first,
    per_model,
    shared,
)

# Float64 cross-products leave about 12 digits when their errors grow by no more than this.
MOST_AMPLIFICATION = 1e4
# How far beyond rounding a quantity may lean on the null space and still count as estimable.
_SLACK_ALLOWED = 100.0

# The forms of a linear quantity: its estimate, its slack against the null space, then its Q coordinates.
VALUE, SLACK, Q_COORDS = 0, 1, 2


def is_estimable(slack: Floats, unscaled_error: Floats) -> Bools:
    """`unscaled_error` is the length of the Q coordinates."""
    return np.abs(slack) <= _SLACK_ALLOWED * unscaled_error


@dataclass(frozen=True)
class Linear:
    """Some linear functions of the coefficients, a row each."""

    forms: Doubles

    def __len__(self) -> int:
        return int(self.forms.shape[-2])

    @cached_property
    def estimable(self) -> Bools:
        return is_estimable(self.forms[0, ..., SLACK], row_norms(self.forms[0, ..., Q_COORDS:]))

    @property
    def estimate(self) -> Floats:
        return np.where(self.estimable, self.forms[0, ..., VALUE], np.nan)

    @property
    def q_coords(self) -> Floats:
        return np.where(self.estimable[..., None], self.forms[0, ..., Q_COORDS:], np.nan)

    def minus(self, null: Floats | float) -> Floats:
        """The estimates less a null, with the digits that subtracting afterwards would lose."""
        return np.where(self.estimable, add(self.forms[..., VALUE], (-null, 0.0))[0], np.nan)

    def combine(self, matrix: Floats) -> "Linear":
        """Linear combinations of the rows, which may be estimable though the rows are not."""
        return Linear(product(widen(matrix), self.forms))


@dataclass(frozen=True)
class Solution:
    """The least-squares fit of a plan's columns, in the user's units. In a stack, each float is an array."""

    plan: ColumnPlan
    work: Work
    weight_root: float
    rank: int
    centred: bool  # whether the columns span the constant
    residual_norm: float  # √SSE; lengths, because their squares can overflow
    regression_norm: float
    total_norm: float
    nearly_exact: bool  # whether the residuals are no more than the data's rounding
    amplification: float  # how much the solution magnifies errors in the cross-products

    @property
    def estimates(self) -> Floats:
        """NaN for an aliased column; the others are those of the model without it."""
        return self.work.columns[cholesky.ESTIMATE, ..., :-2]

    @property
    def unscaled_errors(self) -> Floats:
        """The standard errors for σ = 1."""
        return self.work.columns[cholesky.UNSCALED_SE, ..., :-2]

    @cached_property
    def pivots(self) -> Bools:
        """The columns that the factorisation keeps: each that the ones before it do not span."""
        kept: Bools = shared(self.work.columns[cholesky.KEPT, ..., :-2] > 0, 1)
        return kept

    @cached_property
    def kept(self) -> Bools:
        """The columns whose coefficients are estimated."""
        return self.pivots

    @property
    def in_order(self) -> "Solution":
        """The solution whose kept columns are the pivots."""
        return self

    @cached_property
    def delicate(self) -> bool:
        """Whether work on rows needs double-double: if ill conditioned, or if the shift does not cancel."""
        return bool(np.max(self.amplification) > MOST_AMPLIFICATION or self.plan.build[:, REMAINDER].any())

    @property
    def log_volume(self) -> float:
        """Of the box that the kept columns span, in working units."""
        return float(np.log(np.diagonal(self.work.factor[0])[:-2][self.pivots]).sum())

    def log_height(self, column: int) -> float:
        """Of that box along one column: the length of its residual on all the others."""
        return -float(
            np.log(self.unscaled_errors[column] * self.work.columns[cholesky.GAIN, column] / self.weight_root)
        )

    @cached_property
    def constant_effects(self) -> Floats:
        """Qᵀ1."""
        return self.work.factor[0, ..., :-2, -2][..., self.pivots] / self._root

    @cached_property
    def centred_effects(self) -> Floats:
        """Qᵀ(y − ȳ) if the model is `centred`, and otherwise Qᵀy."""
        constant, response = (self.work.factor[..., :-2, column][..., self.pivots] for column in (-2, -1))
        if self.centred:
            sums = product(constant[..., None, :], np.stack([response, constant], axis=-1))
            response = add(response, multiply(constant, negate(divide(sums[..., 0], sums[..., 1]))))
        effects: Floats = response[0] * (self._gain / self._root)
        return effects

    @property
    def _gain(self) -> Floats:
        """The response's, shaped for a vector a model."""
        return self.work.columns[cholesky.GAIN, ..., -1:]

    @property
    def _root(self) -> Floats:
        return np.asarray(self.weight_root)[..., None]

    @property
    def residual_noise(self) -> PerModel:
        """How much of `residual_norm` rounding could account for."""
        columns = self.work.columns[..., -1]
        return per_model(columns[cholesky.LIMIT] * columns[cholesky.GAIN] / self.weight_root)

    def _forms(self, rows: Doubles) -> Doubles:
        """From the rows of an inverse: minus the residual, the slack and the Q coordinates."""
        forms = np.zeros_like(rows, shape=(*rows.shape[:-2], Q_COORDS + self.rank, rows.shape[-1]))
        forms[..., VALUE, :] = scaled(rows[..., -1, :], -self._gain)
        root, aliased = self._root[..., None], np.flatnonzero(~self.pivots)
        kept = np.flatnonzero(self.pivots) if len(aliased) else slice(self.rank)
        np.multiply(rows[..., kept, :], root, out=forms[..., Q_COORDS:, :])
        if len(aliased):
            # Each null vector is in units of its own rounding.
            limits = np.maximum(self.work.columns[cholesky.LIMIT][..., None, aliased], 1e-100)
            blend = irregular(aliased) / limits / np.sqrt(len(aliased))
            forms[..., SLACK, None, :] = product(widen(blend), rows[..., aliased, :]) * root
        return forms

    @cached_property
    def coefficient_forms(self) -> Doubles:
        """The forms of each coefficient, a row each; an aliased one counts as 0."""
        forms = transposed(self._forms(self.work.user[..., :-2]))
        return scaled(forms, 1 / self.work.columns[cholesky.GAIN, ..., :-2, None])

    def q_coords_of_coefficients(self) -> Floats:
        """Those of `coefficient_forms`, in float64 alone, and NaN for an aliased one."""
        units = np.where(self.kept, self._root / self.work.columns[cholesky.GAIN, ..., :-2], np.nan)
        q_coords: Floats = self.work.user[0][..., np.flatnonzero(self.kept), :-2].mT * units[..., None]
        return q_coords

    def linear(self, matrix: Floats) -> Linear:
        """The quantities matrix·β."""
        return Linear(self.coefficient_forms).combine(matrix)

    @cached_property
    def _basis_forms(self) -> tuple[Doubles, Doubles]:
        build, count = self.plan.build, len(self.plan.monomials)
        building = np.zeros((*self.work.row.shape[:-2], self.work.row.shape[-1], count))
        building[..., build[:, COLUMN], build[:, ROW]] = self.work.build_values
        forms = transposed(product(building, transposed(self._forms(self.work.inverse))))
        forms = models_first(forms, 3).swapaxes(0, 1).reshape(forms.shape)  # as the kernels want it
        mean, response = forms[..., VALUE, :], self.plan.monomials[-1]
        residual = -mean
        mean_part = scaled(self.work.displacement[..., response], self._gain[..., 0])
        mean[..., 0], mean[..., response] = add(mean[..., 0], mean_part), 0.0
        return forms, residual

    @property
    def row_forms(self) -> Doubles:
        """The matrix that takes a row of the basis to the forms of its mean response."""
        return self._basis_forms[0]

    @property
    def residual_form(self) -> Doubles:
        """The vector that takes a row of the basis to its residual."""
        return self._basis_forms[1]

    @property
    def response_gain(self) -> float:
        """What takes the response's worked values to the user's units."""
        return float(self._gain[0])

    def raw_residual_form(self, plan: ColumnPlan) -> Floats:
        """The vector that takes a row of the basis to y − xᵀb, given the plan that keeps the constant."""
        gains = self.work.columns[cholesky.GAIN, :-2] / self.response_gain
        model = np.append(-np.nan_to_num(self.estimates) * gains, [0.0, 1.0])
        working, form = model.copy(), np.zeros(self.work.row.shape[-1])
        np.add.at(working, plan.lower[:, COLUMN], model[plan.lower[:, ROW]] * self.work.lower_values[0])
        values = plan.build[:, MULTIPLIER] * self.work.displacement[0, plan.build[:, REMAINDER]]
        np.add.at(form, plan.build[:, COLUMN], working[plan.build[:, ROW]] * values)
        return form * self.response_gain

    def row_square(self, root: Floats | None = None) -> Doubles:
        """The folded quadratic form that gives ‖w·root‖² for a row of the basis with Q coordinates w."""
        if root is None:
            return self._leverage_square
        return self._square(product(widen(root.mT), self.row_forms[..., Q_COORDS:, :]))

    @cached_property
    def _leverage_square(self) -> Doubles:
        return self._square(self.row_forms[..., Q_COORDS:, :])

    def _square(self, forms: Doubles) -> Doubles:
        return folded(product(transposed(forms), forms) if self.delicate else widen(forms[0].mT @ forms[0]))

    def to_q_coords(self, gram: Doubles) -> Floats:
        """Σ v·wwᵀ over rows with Q coordinates w, from the basis's cross-products Σ v·zzᵀ."""
        q_coords = self.row_forms[..., Q_COORDS:, :]
        transformed: Floats = product(q_coords, transposed(product(q_coords, gram)))[0]
        return transformed

    def dependencies(self, aliased: int) -> list[int]:
        """The earlier columns that an aliased column is a combination of."""
        columns, weights = self.work.columns[..., :aliased], self.work.user[0, ..., aliased, :aliased]
        unscaled_errors = columns[cholesky.UNSCALED_SE] * np.abs(columns[cholesky.GAIN]) / self._root
        limit = self.work.columns[cholesky.LIMIT, ..., aliased, None]
        return np.flatnonzero(shared(np.abs(weights) > 10 * limit * unscaled_errors, 1)).tolist()
