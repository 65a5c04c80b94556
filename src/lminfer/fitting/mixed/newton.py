"""Newton's method over positive semidefinite matrices.

Each step is taken in the Cholesky factors θ of the Ψₜ, on their current principal axes. The deviance is even
in each column of θ, so a variance of zero is an ordinary stationary point: there are no bounds, and the
boundary is reached as quickly, and to as many digits, as any other minimum.
"""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.mixed.criterion import Criterion, Derivatives, Problem

# Ψ is scaled so that at 1 an effect's variance equals that of its estimate from a typical group.
# Beyond the most, cross-products in float64 leave under four digits.
NEGLIGIBLE, MOST_RATIO = 1e-8, 2e10
_LOST_IN_ROUNDING = 1e7  # beyond this ratio, a search that stalls was on its way to σ = 0
_MOST_STEPS, _MOST_HALVINGS = 300, 40
_IMMATERIAL = 1e-7  # a change in deviance that rounding may hide; below it the gradient alone decides
_LONGEST_STEP, _FLATTEST = 2.0, 1e-10


class NoMinimum(Exception):
    """The search did not converge."""


class NoResidual(NoMinimum):
    """The deviance falls as the residual variance goes to zero."""


class Chart:
    """Coordinates around some parameters, each scaled to be a relative change."""

    def __init__(self, problem: Problem, parameters: Floats) -> None:
        self.problem, count = problem, len(parameters)
        self.jacobian, self.curvature = np.zeros((count, count)), np.zeros((count, count, count))
        self.free = np.zeros(count, np.bool_)  # not in a column of θ that is zero
        self.roots: list[Floats] = []
        self.moves: list[Floats] = []  # what each coordinate adds to its term's root
        self.largest = 0.0
        matrices = problem.matrices(parameters)
        for matrix, span, (rows, columns) in zip(matrices, problem.spans, problem.triangles, strict=True):
            variances, axes = np.linalg.eigh(matrix)
            variances, axes = np.maximum(variances[::-1], 0.0), axes[:, ::-1]
            root = axes * np.sqrt(variances)
            moves = np.zeros((len(rows), *root.shape))
            moves[np.arange(len(rows)), :, columns] = (axes * np.sqrt(variances + 1)).T[rows]
            first, second = moves @ root.T, np.einsum("iab,jcb->ijac", moves, moves)
            self.jacobian[span, span] = (first[:, rows, columns] + first[:, columns, rows]).T
            self.curvature[span, span, span] = second[:, :, rows, columns] + second[:, :, columns, rows]
            self.free[span] = variances[columns] > NEGLIGIBLE + 1e-14 * variances[0]
            self.roots.append(root)
            self.moves.append(moves)
            self.largest = max(self.largest, variances[0])

    def derivatives(self, gradient: Floats, hessian: Floats) -> Derivatives:
        return Derivatives(
            gradient @ self.jacobian, self.jacobian.T @ hessian @ self.jacobian + self.curvature @ gradient
        )

    def moved(self, step: Floats) -> Floats:
        parts = zip(self.roots, self.moves, self.problem.spans, strict=True)
        roots = [root + np.tensordot(step[span], moves, 1) for root, moves, span in parts]
        return self.problem.parameters([root @ root.T for root in roots])

    def snapped(self) -> Floats:
        """The parameters, with each negligible variance made exactly zero."""
        parts = zip(self.roots, self.problem.spans, self.problem.triangles, strict=True)
        roots = [root * self.free[span][rows == columns] for root, span, (rows, columns) in parts]
        return self.problem.parameters([root @ root.T for root in roots])


class Constraint(NamedTuple):
    """The constraint that a variance, σ² times (constant + weights·parameters), is exp(log_variance).

    It fixes σ, which adds to the profiled deviance a term that depends on the parameters alone.
    """

    weights: Floats
    constant: float
    log_variance: float

    def excess(self, point: Criterion) -> float:
        """The log of the variance as it would be with σ free, over the value that it is held at."""
        ratio = self.constant + self.weights @ point.parameters
        if ratio <= 0:
            return -math.inf
        return float(point.log_squares + math.log(ratio / point.problem.df) - self.log_variance)

    def cost(self, point: Criterion) -> float:
        excess = min(self.excess(point), 300.0)
        return point.problem.df * (math.expm1(excess) - excess)

    def derivatives(self, point: Criterion) -> Derivatives:
        log_slope, excess = (
            self.weights / (self.constant + self.weights @ point.parameters),
            self.excess(point),
        )
        gradient, hessian = (
            point.squares.gradient + log_slope,
            point.squares.hessian - np.outer(log_slope, log_slope),
        )
        slope, bend = point.problem.df * math.expm1(excess), point.problem.df * math.exp(excess)
        return Derivatives(slope * gradient, slope * hessian + bend * np.outer(gradient, gradient))


def deviance(point: Criterion, constraint: Constraint | None) -> float:
    return point.deviance + (constraint.cost(point) if constraint else 0.0)


def _step(gradient: Floats, hessian: Floats, noise: float, longest: float) -> Floats:
    """Newton's step, turned downhill where the curvature is negative, and long enough to leave a saddle."""
    curvatures, axes = np.linalg.eigh(hessian)
    slopes, flat = gradient @ axes, _FLATTEST * max(abs(curvatures).max(), 1.0)
    lengths = abs(slopes) / np.maximum(abs(curvatures), flat)
    lengths = np.where(curvatures < -10 * noise, np.maximum(lengths, 0.1), lengths)
    return axes @ np.copysign(np.minimum(lengths, longest), -slopes)  # type: ignore[no-any-return]


def _downhill(
    chart: Chart, step: Floats, ceiling: float, constraint: Constraint | None
) -> tuple[Criterion, int]:
    """The first point below a ceiling as the step is halved, and how often it was."""
    for halvings in range(_MOST_HALVINGS):
        try:
            point = Criterion(chart.problem, chart.moved(step / 2**halvings))
        except np.linalg.LinAlgError:  # V⁻¹ has lost every digit
            raise NoResidual from None
        if deviance(point, constraint) <= ceiling:
            return point, halvings
    raise NoResidual if chart.largest > _LOST_IN_ROUNDING else NoMinimum


def minimum(point: Criterion, constraint: Constraint | None = None, tolerance: float = 1e-10) -> Criterion:
    """The minimum that a start leads to, once a step would change no variance by more than `tolerance`."""
    problem = point.problem
    if not len(point.parameters):
        return point
    # The average information serves a large design for as long as it converges quickly.
    exact, last_gain, longest = not problem.blocks.chain, math.inf, _LONGEST_STEP
    for steps in range(_MOST_STEPS):
        chart = Chart(problem, point.parameters)
        if chart.largest > MOST_RATIO:
            raise NoResidual
        gradient, hessian = point.derivatives(exact=exact)
        if constraint:
            more = constraint.derivatives(point)
            gradient, hessian = gradient + more.gradient, hessian + more.hessian
        gradient, hessian = chart.derivatives(gradient, hessian)
        rounding = 2e-15 * (1 + chart.largest)  # relative, in TᵀV⁻¹T
        # A large Ψ of low rank multiplies the rounding once more.
        noise = _IMMATERIAL + 10 * problem.df * rounding + min(5 * chart.largest * rounding, 1e-3)
        step = _step(gradient, hessian, noise, longest)
        gain = -float(gradient @ step + min(float(step @ hessian @ step), 0.0))
        if gain <= problem.df * (tolerance + rounding) ** 2 or (exact and last_gain <= gain < noise):
            return point
        point, halvings = _downhill(chart, step, deviance(point, constraint) + noise, constraint)
        longest = max(_LONGEST_STEP, 2 * float(np.linalg.norm(step)) / 2**halvings)
        slow = not exact and steps >= 2 and gain > last_gain / 30
        exact, last_gain = exact or slow, math.inf if slow else gain
    raise NoMinimum


def on_boundary(point: Criterion) -> Criterion:
    """With each negligible variance made exactly zero."""
    chart = Chart(point.problem, point.parameters)
    return point if chart.free.all() else Criterion(point.problem, chart.snapped())


def moment_estimates(origin: Criterion) -> Floats:
    """A start, from the point Ψ = 0: Rao's MINQUE, which for a balanced design is the answer."""
    problem = origin.problem
    system = np.block([[origin.information, origin.traces[:, None]], [origin.traces, problem.df]])
    *components, residual = np.linalg.solve(system, np.append(-origin.squares.gradient, 1.0))
    if residual * problem.df < 1 / MOST_RATIO:
        residual = 0.01 / problem.df
    parts = [np.linalg.eigh(matrix) for matrix in problem.matrices(np.divide(components, residual))]
    return problem.parameters([(axes * np.maximum(variances, 0.1)) @ axes.T for variances, axes in parts])
