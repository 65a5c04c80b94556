"""Simulated data sets, refitted many at a time.

Everything is in Q coordinates (see `numerics/solution.py`): the true mean is Q·θ, a refit is Qᵀy, and a
quantity with Q coordinates w is off by w·(Qᵀy − θ).
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar, get_args

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Errors
from lminfer.data.opening import Data
from lminfer.errors import Error
from lminfer.fitting.covariance import Refitting, Replicates
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span, read_span
from lminfer.inference.geometry.draw import Seed, generator
from lminfer.inference.given_rows import given_rows
from lminfer.numerics.matrices import row_norms
from lminfer.numerics.solution import Q_COORDS
from lminfer.options import check_choice, check_positive
from lminfer.progress import progress
from lminfer.simulation.error_distributions import ErrorDistribution, error_distribution
from lminfer.text.catalogue import simulation as words
from lminfer.threads import map_in_order, one_blas_thread

Result = TypeVar("Result")

_BLOCK_NUMBERS = 1 << 18
# Beside a mean this many times σ, rounding would pass for part of the errors.
_MOST_SIGNAL = 1e10


class Refits(NamedTuple):
    """A row a run, in the experiment's unit."""

    off: Floats  # Qᵀy − θ
    sigma: Floats
    covariance: Replicates | None = None  # of `off`; None for s²I

    def std_errors(self, q_coords: Floats) -> Floats:
        """Runs × quantities."""
        if self.covariance is None:
            return self.sigma[:, None] * row_norms(q_coords)
        return self.covariance.std_errors(q_coords)

    def wald(self, directions: Floats, others: Floats) -> Floats:
        """The squared distance from the truth, in standard errors, within some orthonormal directions.

        `others` are the few directions that are left out.
        """
        # Resampled errors can leave a run with no variance in some direction, which counts as a miss.
        variance = np.maximum(self.sigma**2, 1e-200)
        if self.covariance is None:
            return (_squares(self.off) - _squares(self.off @ others.T)) / variance
        off = self.off @ directions.T
        floor = 1e-14 * variance[:, None, None] * np.eye(len(directions))
        scaled = np.linalg.solve(self.covariance.joint_matrix(directions) + floor, off[..., None])
        squares: Floats = np.abs(np.einsum("rq,rq->r", off, scaled[..., 0]))
        return squares


def _squares(rows: Floats) -> Floats:
    squares: Floats = np.einsum("ri,ri->r", rows, rows)
    return squares


def check_errors(errors: object) -> Errors:
    name: Errors = check_choice(
        "heavy" if str(errors) == "heavy-tailed" else errors, "errors", get_args(Errors)
    )
    return name


class Experiment:
    """A design, a truth and a distribution for the errors."""

    new_cases = True  # whether prediction intervals are checked

    def __init__(
        self, fit: Estimates, errors: object, truth: Floats, sigma: float | None, data: Data
    ) -> None:
        name = check_errors(errors)
        if not fit.df_resid or not fit.rank:
            raise Error(words.nothing_to_simulate())
        if sigma is None and not fit.sigma:
            raise Error(words.no_sigma())
        if name == "clustered" and not fit.dependence.clusters:
            raise Error(words.needs_clusters())
        fit = given_rows(fit, data)
        self.fit, self.truth = fit, truth
        self.sigma = fit.sigma if sigma is None else check_positive(sigma, "sigma")
        # A power of two, so that squares neither overflow nor vanish, and no digit changes.
        self.unit = math.ldexp(1.0, math.frexp(self.sigma)[1] - 1)
        self.effects = self._true_effects()
        self.recentred = not np.abs(self.effects).max() < _MOST_SIGNAL
        if self.recentred:
            self.effects = np.zeros(fit.rank)
        self.span: Span | None = None
        self.refitting: Refitting | None = None
        self.errors = ErrorDistribution()
        if name != "normal" or not fit.covariance.spherical:
            self.span = read_span(fit)
            self.errors = error_distribution(name, fit, self.span)
            self.refitting = None if fit.covariance.spherical else fit.covariance.refitting(fit, self.span)

    def _true_effects(self) -> Floats:
        """θ, with the response measured from its observed mean if the model has a constant."""
        solution = self.fit.solution
        q_coords, change = (
            solution.coefficient_forms[0, solution.kept, Q_COORDS:],
            self.truth - solution.estimates,
        )
        with np.errstate(all="ignore"):
            effects, lengths = solution.centred_effects, solution.unscaled_errors[solution.kept]
            if change[solution.kept].any():
                effects = effects + np.linalg.solve(
                    q_coords / lengths[:, None], change[solution.kept] / lengths
                )
            return effects / self.unit

    @property
    def numbers_a_run(self) -> int:
        rank = self.fit.rank
        if self.refitting is None:
            return self.fit.n if self.span else rank
        # Products and solves of rank × rank matrices take about as long as this many draws.
        return self.refitting.numbers + rank**2 * (1 + rank // 50)

    def run(
        self, runs: int, seed: Seed, work: Callable[[Refits, "np.random.Generator"], Result]
    ) -> Iterator[Result]:
        """Work on the runs in blocks. Each has its own stream, so the number of threads changes nothing."""
        entropy, size = int(generator(seed).integers(2**63)), max(1, _BLOCK_NUMBERS // self.numbers_a_run)
        mean = self.effects if self.span is None else self.span.vectors(self.effects[None])[0]

        def block(start: int) -> Result:
            random = np.random.default_rng([entropy, start])
            return work(self._refits(mean, min(size, runs - start), random), random)

        with progress("Simulating") as update, one_blas_thread():
            for done, result in enumerate(map_in_order(block, range(0, runs, size)), 1):
                update(min(done * size / runs, 1.0))
                yield result

    def _refits(self, mean: Floats, runs: int, random: "np.random.Generator") -> Refits:
        span, df, sigma = self.span, self.fit.df_resid, self.sigma / self.unit
        response = self.errors.of_rows(random, (runs, len(mean)))
        response *= sigma
        response += mean
        if span is None:
            # With normal errors, Qᵀy is N(θ, σ²I), and SSE is σ²χ² independently of it.
            return Refits(response - self.effects, sigma * np.sqrt(random.chisquare(df, runs) / df))
        effects = span.coordinates(response)
        residuals = np.subtract(response, span.vectors(effects), out=response)
        return Refits(
            effects - self.effects,
            np.sqrt(_squares(residuals) / df),
            self.refitting.replicates(residuals) if self.refitting else None,
        )
