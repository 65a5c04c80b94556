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
from lminfer.numerics.cholesky import Plan, Work
from lminfer.numerics.doubles import Doubles, add, divide, multiply, negate, widen
from lminfer.numerics.forms import folded
from lminfer.numerics.jit import Kernel
from lminfer.numerics.layout import REMAINDER
from lminfer.numerics.matrices import COLUMN, NUMBER_SECONDS, ROW, ROW_SECONDS, product, row_norms, transposed
from lminfer.numerics.moments import Moments
from lminfer.numerics.tiles import SCALE

# Float64 cross-products leave about 12 digits when their errors grow by no more than this.
MOST_AMPLIFICATION = 1e4
# How far beyond rounding a quantity may lean on the null space and still count as estimable.
_SLACK_ALLOWED = 100.0

# The forms of a linear quantity: its estimate, its slack against the null space, then its Q coordinates.
VALUE, SLACK, Q_COORDS = 0, 1, 2

_solve = Kernel(cholesky.solve_into)


def is_estimable(slack: Floats, unscaled_error: Floats) -> Bools:
    """`unscaled_error` is the length of the Q coordinates."""
    return np.abs(slack) <= _SLACK_ALLOWED * unscaled_error


@dataclass(frozen=True)
class Linear:
    """Some linear functions of the coefficients, a row each."""

    forms: Doubles

    def __len__(self) -> int:
        return int(self.forms.shape[1])

    @cached_property
    def estimable(self) -> Bools:
        return is_estimable(self.forms[0, :, SLACK], row_norms(self.forms[0, :, Q_COORDS:]))

    @property
    def estimate(self) -> Floats:
        return np.where(self.estimable, self.forms[0, :, VALUE], np.nan)

    @property
    def q_coords(self) -> Floats:
        return np.where(self.estimable[:, None], self.forms[0, :, Q_COORDS:], np.nan)

    def minus(self, null: Floats | float) -> Floats:
        """The estimates less a null, with the digits that subtracting afterwards would lose."""
        return np.where(self.estimable, add(self.forms[:, :, VALUE], (-null, 0.0))[0], np.nan)

    def combine(self, matrix: Floats) -> "Linear":
        """Linear combinations of the rows, which may be estimable though the rows are not."""
        return Linear(product(widen(matrix), self.forms))


@dataclass(frozen=True)
class Solution:
    """The least-squares fit of a plan's columns, in the user's units."""

    plan: Plan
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
        return self.work.columns[cholesky.ESTIMATE, :-2]

    @property
    def unscaled_errors(self) -> Floats:
        """The standard errors for σ = 1."""
        return self.work.columns[cholesky.UNSCALED_SE, :-2]

    @cached_property
    def kept(self) -> Bools:
        return self.work.columns[cholesky.KEPT, :-2] > 0

    @cached_property
    def delicate(self) -> bool:
        """Whether work on rows needs double-double: if ill conditioned, or if the shift does not cancel."""
        return self.amplification > MOST_AMPLIFICATION or bool(self.plan.build[:, REMAINDER].any())

    @cached_property
    def coordinates(self) -> Floats:
        """Qᵀ times each working column, up to its scale: rank × columns, in echelon form."""
        return np.triu(self.work.factor[0, :-2, :-2])[self.kept]

    @cached_property
    def constant_effects(self) -> Floats:
        """Qᵀ1."""
        return self.work.factor[0, :-2, -2][self.kept] / self.weight_root

    @cached_property
    def centred_effects(self) -> Floats:
        """Qᵀ(y − ȳ) if the model is `centred`, and otherwise Qᵀy."""
        constant, response = (self.work.factor[:, :-2, column][:, self.kept] for column in (-2, -1))
        if self.centred:
            sums = product(constant[:, None], np.stack([response, constant], axis=2))[:, 0]
            response = add(response, multiply(constant, negate(divide(sums[:, 0], sums[:, 1]))))
        effects: Floats = response[0] * (self._gain / self.weight_root)
        return effects

    @property
    def _gain(self) -> float:
        return float(self.work.columns[cholesky.GAIN, -1])

    @property
    def residual_noise(self) -> float:
        """How much of `residual_norm` rounding could account for."""
        return float(self.work.columns[cholesky.LIMIT, -1]) * self._gain / self.weight_root

    def _forms(self, rows: Doubles) -> Doubles:
        """From the rows of an inverse: minus the residual, the slack and the Q coordinates."""
        aliased = np.flatnonzero(~self.kept)
        # One irregular blend of the null vectors, each in units of its own rounding, stands for them all.
        blend = np.zeros((1, rows.shape[1]))
        limits = np.maximum(self.work.columns[cholesky.LIMIT, aliased], 1e-100)
        blend[0, aliased] = (1 + np.log(aliased + 2.5) * 1000 % 1) / limits / np.sqrt(max(len(aliased), 1))
        slack = product(widen(blend), rows) if len(aliased) else np.zeros_like(rows[:, :1])
        value = np.array(multiply(rows[:, -1:], (-self._gain, 0.0)))
        return np.concatenate(
            [value, slack * self.weight_root, rows[:, :-2][:, self.kept] * self.weight_root], axis=1
        )

    @cached_property
    def coefficient_forms(self) -> Doubles:
        """The forms of each coefficient, a row each; an aliased one counts as 0."""
        forms = transposed(self._forms(self.work.user))[:, :-2]
        return np.array(multiply(forms, (1 / self.work.columns[cholesky.GAIN, :-2, None], 0.0)))

    def linear(self, matrix: Floats) -> Linear:
        """The quantities matrix·β."""
        return Linear(self.coefficient_forms).combine(matrix)

    @cached_property
    def _basis_forms(self) -> tuple[Doubles, Doubles]:
        build, count = self.plan.build, len(self.plan.monomials)
        spread = np.zeros((2, self.work.row.shape[2], count))
        spread[:, build[:, COLUMN], build[:, ROW]] = self.work.build_values
        forms = np.ascontiguousarray(transposed(product(spread, transposed(self._forms(self.work.inverse)))))
        residual, response = -forms[:, VALUE], self.plan.monomials[-1]
        mean_part = multiply(self.work.displacement[:, response], (self._gain, 0.0))
        forms[:, VALUE, 0], forms[:, VALUE, response] = add(forms[:, VALUE, 0], mean_part), 0.0
        return forms, residual

    @property
    def row_forms(self) -> Doubles:
        """The matrix that takes a row of the basis to the forms of its mean response."""
        return self._basis_forms[0]

    @property
    def residual_form(self) -> Doubles:
        """The vector that takes a row of the basis to its residual."""
        return self._basis_forms[1]

    def row_square(self, root: Floats | None = None) -> Doubles:
        """The folded quadratic form that gives ‖w·root‖² for a row of the basis with Q coordinates w."""
        if root is None:
            return self._leverage_square
        return self._square(product(widen(root.T), self.row_forms[:, Q_COORDS:]))

    @cached_property
    def _leverage_square(self) -> Doubles:
        return self._square(self.row_forms[:, Q_COORDS:])

    def _square(self, forms: Doubles) -> Doubles:
        return folded(product(transposed(forms), forms) if self.delicate else widen(forms[0].T @ forms[0]))

    def to_q_coords(self, gram: Doubles) -> Floats:
        """Σ v·wwᵀ over rows with Q coordinates w, from the basis's cross-products Σ v·zzᵀ."""
        q_coords = self.row_forms[:, Q_COORDS:]
        transformed: Floats = product(q_coords, transposed(product(q_coords, gram)))[0]
        return transformed

    def dependencies(self, aliased: int) -> list[int]:
        """The earlier columns that an aliased column is a combination of."""
        user, columns = self.work.user[0], self.work.columns
        unscaled_errors = (
            columns[cholesky.UNSCALED_SE, :aliased]
            * np.abs(columns[cholesky.GAIN, :aliased])
            / self.weight_root
        )
        return np.flatnonzero(
            np.abs(user[aliased, :aliased]) > 10 * columns[cholesky.LIMIT, aliased] * unscaled_errors
        ).tolist()


def new_work(plan: Plan, column_count: int, basis_size: int) -> Work:
    count = len(plan.monomials)
    square = (2, count, count)
    return Work(
        np.zeros(square),
        np.zeros(square),
        np.zeros(square),
        np.zeros((7, count)),
        np.zeros(7),
        np.zeros((2, column_count)),
        np.zeros((2, len(plan.build))),
        np.zeros((2, len(plan.lower))),
        np.zeros((2, 1, basis_size)),
    )


def solve(plan: Plan, moments: Moments, units: Floats) -> Solution:
    """Fit a plan's columns. The user's variable on each column is (x − units[0]) / units[1]."""
    count = len(plan.monomials)
    work = new_work(plan, moments.layout.column_count, moments.gram.shape[1])
    seconds = count * (count * ROW_SECONDS + (len(plan.build) + len(plan.lower)) * NUMBER_SECONDS)
    _solve.for_job(seconds)(plan, moments.gram, moments.scaling, units, work)
    residual, regression, total, rank, centred, nearly_exact, amplification = work.totals.tolist()
    weight_root = float(moments.scaling[SCALE, plan.weight_column]) ** 0.5
    return Solution(
        plan,
        work,
        weight_root,
        int(rank),
        bool(centred),
        residual,
        regression,
        total,
        bool(nearly_exact),
        amplification,
    )
