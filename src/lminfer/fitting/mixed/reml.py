"""From least squares and the sums by group to REML's variances, and generalised least squares."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.estimates import PointEstimates, user_units
from lminfer.fitting.mixed.criterion import Criterion, Problem
from lminfer.fitting.mixed.degrees import Degrees, error_axes
from lminfer.fitting.mixed.design import RandomDesign
from lminfer.fitting.mixed.limits import effect_stratum, residual_stratum, variance_limits
from lminfer.fitting.mixed.newton import Chart, NoMinimum, NoResidual, minimum, moment_estimates, on_boundary
from lminfer.fitting.nested_terms import with_nested_terms_out
from lminfer.numerics.cholesky import GAIN
from lminfer.numerics.doubles import Doubles, add, scaled, widen
from lminfer.numerics.matrices import product, transposed
from lminfer.numerics.solution import Q_COORDS, Solution
from lminfer.numerics.solving import solve
from lminfer.text.catalogue import mixed as words

# Where the effects are this many times more variable than their estimates, and σ has next to no degrees of
# freedom, the search has only stalled on its way to σ = 0.
_FAR, _NO_DF = 1e4, 0.01
# With so few rows the likelihood can have several peaks, so the search starts again from other ratios.
_FEW_DF, _OTHER_STARTS = 30, (1.0, 1000.0)
# More than double-double rounding, as a share of a column's squares.
_ROUNDING = 3e-30
SHORT_STEP = 1e-4  # for a derivative that only degrees of freedom need


def orthonormal_forms(solution: Solution) -> Doubles:
    """The matrix that takes the basis to T: least squares' Q, and then its residual at length 1."""
    residual = scaled(solution.residual_form, np.array(1 / solution.residual_norm))
    return np.concatenate([solution.row_forms[:, Q_COORDS:], residual[:, None]], axis=1)


def generalised(ordinary: PointEstimates, explained: Floats) -> PointEstimates:
    """The same model with cross-products under V⁻¹, where TᵀV⁻¹T = I − `explained`.

    Only combinations of the model's columns and its response are changed rightly, which is all that any
    submodel needs. The change is made in double-double, so that aliased columns stay exactly aliased.
    """
    moments, solution = ordinary.moments, ordinary.solution
    along = product(orthonormal_forms(solution), moments.gram) / solution.weight_root
    symmetric = widen(-(explained + explained.T) / 2)
    gram = np.array(add(moments.gram, product(transposed(along), product(symmetric, along))))
    gram[1] -= np.diag(_ROUNDING * np.diagonal(moments.gram[0]))
    moments = replace(moments, gram=gram)
    found = solve(ordinary.design.plan, moments, user_units(ordinary.design.schema, moments))
    if not np.array_equal(found.pivots, solution.pivots) or found.nearly_exact:
        raise Error(words.no_residual())
    return ordinary._replace(moments=moments, solution=with_nested_terms_out(ordinary.design, found))


def log_likelihood(solved: PointEstimates, log_det: float = 0.0) -> float:
    """The restricted log-likelihood as lme4 has it, from a GLS solution and log det V."""
    solution = solved.solution
    df, work = solved.moments.count - solution.rank, solution.work
    diagonal = np.diagonal(work.factor[0])[:-2] * work.columns[GAIN, :-2] / solution.weight_root
    log_variance = 2 * math.log(solution.residual_norm) - math.log(df)
    determinants = log_det - solved.sufficient.log_weights + 2 * np.log(abs(diagonal[solution.pivots])).sum()
    return float(-(determinants + df * (1 + math.log(2 * math.pi) + log_variance)) / 2)


def _minimum_from(problem: Problem, start: Floats) -> Criterion:
    point = on_boundary(minimum(Criterion(problem, start)))
    far = Chart(problem, point.parameters).largest > _FAR
    if far and Degrees.at(point, error_axes(point)).of_residual < _NO_DF:
        raise NoResidual
    return point


def _best_minimum(origin: Criterion) -> Criterion:
    problem = origin.problem
    try:
        best = _minimum_from(problem, moment_estimates(origin))
    except (NoResidual, np.linalg.LinAlgError):
        raise Error(words.no_residual()) from None
    except NoMinimum:
        raise Error(words.no_convergence()) from None
    identity = problem.parameters([np.eye(basis.shape[1]) for basis in problem.bases])
    for ratio in _OTHER_STARTS if problem.df <= _FEW_DF else ():
        with suppress(NoMinimum):
            other = _minimum_from(problem, ratio * identity)
            best = other if other.deviance < best.deviance - 1e-4 else best
    return best


class Optimum:
    """The variances that REML estimates, with the blocks that they came from."""

    def __init__(self, ordinary: PointEstimates, design: RandomDesign) -> None:
        solution, moments = ordinary.solution, ordinary.moments
        if solution.nearly_exact or moments.count <= solution.rank:
            raise Error(words.no_residual())
        self.design, self.unit = design, solution.residual_norm
        problem = design.problem(orthonormal_forms(solution)[0], moments.count - solution.rank)
        origin = Criterion(problem, np.zeros(len(problem.directions)))
        design.check_identified(origin)
        self.point = _best_minimum(origin)
        self.axes = error_axes(self.point)
        self.degrees = Degrees.at(self.point, self.axes)
        self._limits: dict[float, Floats] = {}

    def limits(self, level: float) -> Floats:
        """Those of each standard deviation, a row each, with the residual's last."""
        if level not in self._limits:
            strata = [
                effect_stratum(self.point, at, effect)
                for at, term in enumerate(self.design.terms)
                for effect in term.to_user
            ]
            strata.append(residual_stratum(self.point, self.degrees.of_residual))
            found = [variance_limits(self.point, stratum, level) for stratum in strata]
            self._limits[level] = self.unit * np.sqrt(found)
        return self._limits[level]

    def in_z(self, parameters: Floats) -> Floats:
        """Each grouping's Ψ, as a quadratic form in the columns z."""
        problem = self.point.problem
        psi = np.tensordot(parameters, problem.directions, 1)
        pairs = zip(self.design.columns, problem.blocks.spans, strict=True)
        return np.stack([columns.T @ psi[..., span, span] @ columns for columns, span in pairs])

    @cached_property
    def nearby(self) -> list[Criterion]:
        """A short step along each axis of the parameters' errors."""
        return [
            Criterion(self.point.problem, self.point.parameters + SHORT_STEP * axis) for axis in self.axes
        ]
