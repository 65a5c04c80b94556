"""Simulated data sets with random effects. Each run estimates the variances again, by REML."""

import copy
import math
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.covariance import Replicates
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.mixed.blocks import EffectColumns
from lminfer.fitting.mixed.criterion import Criterion
from lminfer.fitting.mixed.degrees import Degrees, error_axes
from lminfer.fitting.mixed.effects import RandomEffects
from lminfer.fitting.mixed.newton import NoMinimum, minimum, on_boundary
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import map_rows
from lminfer.fitting.whole_columns import whole_columns
from lminfer.inference.given_rows import given_rows
from lminfer.memory import check_memory
from lminfer.numerics.matrices import row_norms
from lminfer.simulation.error_distributions import ErrorDistribution
from lminfer.simulation.experiment import Experiment, Refits, check_errors
from lminfer.text.catalogue import mixed as words

_MOST_DRAWS = 50  # for one run, where REML has no solution


class _Refitted(Replicates):
    """One run. `change` takes the model's Q coordinates to the run's own."""

    def __init__(self, sigma: float, change: Floats, degrees: Degrees) -> None:
        self.sigma, self.change, self.degrees = sigma, change, degrees

    def std_errors(self, q_coords: Floats) -> Floats:
        return self.sigma * row_norms(q_coords @ self.change.T)[None]

    def joint_matrix(self, directions: Floats) -> Floats:
        root = self.sigma * directions @ self.change.T
        return (root @ root.T)[None]

    def df(self, q_coords: Floats) -> Floats:
        return self.degrees.of_quantities(q_coords @ self.change.T)[None]

    def joint(self, directions: Floats) -> tuple[Floats, Floats]:
        return np.ones(1), np.array([self.degrees.joint(directions @ self.change.T)])


def _design(rows: FittedRows) -> dict[str, Any]:
    assert isinstance(rows.effects, RandomEffects)
    codes, values = rows.effects.grouped(rows).known()
    return {
        "q_coords": rows.q_coords(),
        "codes": np.transpose(codes),
        "z": np.concatenate(values).T,
        "weight": rows.weights,
        "count": rows.frequencies,
    }


class MixedExperiment(Experiment):
    """The effects are normal, with the fitted variances. The rows' errors are those asked for."""

    new_cases = False

    def __init__(
        self, fit: Estimates, errors: object, truth: Floats, sigma: float | None, data: Data
    ) -> None:
        if sigma is not None:
            fit.require("sigma")
        if (name := check_errors(errors)) not in words.SIMULATED_ERRORS:
            raise Error(words.no_such_errors(name))
        fit = given_rows(fit, data)
        super().__init__(fit, "normal", truth, None, None)
        self.errors = ErrorDistribution(name)
        check_memory(fit.n * (2 * fit.rank + 20), "The simulated rows", "Fit the model to fewer.")
        rows = whole_columns(partial(map_rows, fit), _design)
        assert isinstance(fit.effects, RandomEffects) and fit.effects.optimum
        self.point, copies = fit.effects.optimum.point, rows.pop("count").astype(np.intp)
        q_coords, codes, z, weight = (np.repeat(values, copies, axis=0).T for values in rows.values())
        self.codes, self.z = (
            list(codes),
            [z[span] * np.sqrt(weight) for span in self.point.problem.blocks.spans],
        )
        self.root = self.point.root[:-1, :-1]
        self.q = self.root @ q_coords * np.sqrt(weight)  # least squares' own, weighted

    @property
    def numbers_a_run(self) -> int:
        """So that a block is one run, which takes about as long as this many draws."""
        return 400_000

    def _response(self, random: "np.random.Generator") -> Floats:
        """Weighted, less its true mean, and for σ = 1."""
        response: Floats = self.errors.independent(random, (1, self.fit.n))[0]
        blocks = self.point.problem.blocks
        for span, grouping, codes, z in zip(blocks.spans, blocks.groupings, self.codes, self.z, strict=True):
            variances, axes = np.linalg.eigh(self.point.factor.psi[span, span])
            effects = (
                axes * np.sqrt(np.maximum(variances, 0)) @ random.standard_normal((len(z), grouping.levels))
            )
            response += np.sum(z * effects[:, codes], axis=0)
        return response

    def _refit(self, response: Floats) -> Refits:
        off, problem = self.q @ response, copy.copy(self.point.problem)
        residual = response - off @ self.q
        length, problem.blocks = float(np.linalg.norm(residual)), copy.copy(problem.blocks)
        sums = problem.blocks.sums_of(self.codes, self.z, residual[None] / length)
        parts = zip(problem.blocks.right, sums, strict=True)
        problem.blocks.right = EffectColumns(*(np.concatenate([fixed[:-1], last]) for fixed, last in parts))
        best = on_boundary(minimum(Criterion(problem, self.point.parameters), tolerance=1e-5))
        root, scale = best.root[:-1, :-1], self.sigma / self.unit
        off += length * np.linalg.solve(root.T, best.root[-1, :-1])
        sigma = scale * length * math.sqrt(math.exp(best.log_squares) / problem.df)
        refitted = _Refitted(sigma, np.linalg.solve(root, self.root), Degrees.at(best, error_axes(best)))
        return Refits(scale * (off @ self.root)[None], np.array([sigma]), refitted)

    def _refits(self, mean: Floats, runs: int, random: "np.random.Generator") -> Refits:
        for _ in range(_MOST_DRAWS):
            with suppress(NoMinimum):
                return self._refit(self._response(random))
        raise Error(words.no_convergence())


def experiment_of(
    fit: Estimates, errors: object, truth: Floats, sigma: float | None, data: Data
) -> Experiment:
    return (Experiment if fit.effects.one_error else MixedExperiment)(fit, errors, truth, sigma, data)
