"""What a REML fit says about the population of groups. It tells of no one group, so it is always saved."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.estimates import PointEstimates
from lminfer.fitting.mixed.degrees import Degrees
from lminfer.fitting.mixed.newton import Chart
from lminfer.fitting.mixed.reml import Optimum, log_likelihood
from lminfer.fitting.mixed.sums import Slope


class Component(NamedTuple):
    """One random term."""

    group: str
    effects: list[str]
    ratios: Floats  # the effects' covariance, over σ²
    squares: Floats  # of each effect's column, weighted, and averaged over the rows
    rank: int


class Variances(NamedTuple):
    """An *axis* is one of some independent errors in the estimated variances (see `degrees.py`)."""

    components: list[Component]
    counts: dict[str, int]  # each grouping's levels
    slopes: dict[str, Slope]
    psi: Floats  # by grouping, in the columns z
    psi_errors: Floats  # the change in that along each axis: groupings × axes × z × z
    degrees: Degrees
    explained: Floats  # I − TᵀV⁻¹T
    log_lik: float
    fixed_share: float  # of the response's variance
    random_share: float
    residual_share: float  # of the penalised sum of squares, in length


def _fixed_variance(ordinary: PointEstimates, explained: Floats, sigma: float) -> float:
    """That of the fitted population means over the rows, over σ²."""
    solution, kept = ordinary.solution, np.eye(len(explained)) - explained
    fitted = solution.centred_effects + solution.residual_norm * np.linalg.solve(
        kept[:-1, :-1], kept[:-1, -1]
    )
    if solution.centred:
        constant = solution.constant_effects / np.linalg.norm(solution.constant_effects)
        fitted = (fitted - constant * (constant @ fitted)) * (solution.rank > 1)
    return float(np.sum((fitted / sigma) ** 2) / (ordinary.moments.count - solution.centred))


def variances_of(optimum: Optimum, ordinary: PointEstimates, solved: PointEstimates) -> Variances:
    point, design, n = optimum.point, optimum.design, ordinary.moments.count
    problem, squares = point.problem, design.sums.squares.sum(axis=2) / n
    free, components = Chart(problem, point.parameters).free, []
    for at, (term, matrix) in enumerate(zip(design.terms, problem.matrices(point.parameters), strict=True)):
        columns = np.eye(len(squares))[[effect.column for effect in term.effects]]
        columns[:, 0] += [effect.shift for effect in term.effects]
        names, diagonal = [effect.name for effect in term.effects], np.equal(*problem.triangles[at])
        ratios, mean_squares = (
            term.to_user @ matrix @ term.to_user.T,
            np.sum(columns @ squares * columns, axis=1),
        )
        components.append(
            Component(term.group, names, ratios, mean_squares, int(free[problem.spans[at]][diagonal].sum()))
        )
    psi = optimum.in_z(point.parameters)
    fixed = _fixed_variance(ordinary, point.explained, solved.solution.residual_norm / math.sqrt(problem.df))
    random = float(np.sum(psi * squares))
    return Variances(
        components,
        {name: len(design.sums.levels[g]) for name, g in zip(design.names, design.used, strict=True)},
        design.sums.slopes,
        psi,
        optimum.in_z(optimum.axes),
        optimum.degrees,
        point.explained,
        log_likelihood(solved, point.factor.log_det),
        fixed / (fixed + random + 1),
        random / (fixed + random + 1),
        math.sqrt(max(1 + float(point.parameters @ point.squares.gradient), 0.0)),
    )
