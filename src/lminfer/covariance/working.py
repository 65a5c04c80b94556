"""A working model for the errors, under which a sandwich's bias and degrees of freedom are worked out.

Under it the meat's expectation gives the bias, and its variance (`satterthwaite.py`) the degrees of freedom.
"""

from functools import cached_property
from typing import Any

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Floats
from lminfer.covariance.roots import gram_root, symmetric_power
from lminfer.covariance.satterthwaite import FourthMoments, MeatVariance, Whitening, dots
from lminfer.fitting.estimates import Estimates
from lminfer.numerics.matrices import row_norms
from lminfer.stacks import Members, per_model, shared
from lminfer.threads import one_blas_thread_for

# Up to this rank the fourth moments are saved, and degrees of freedom are always exact.
SAVED_RANK = 12
# Up to this rank they are worked out if more than rank² quantities need degrees of freedom.
_MOMENTS_RANK = 50
# A stack that would then work out more of them than this is split.
_MOST_MOMENTS = 4_000_000


def moments_pay(fit: Estimates) -> bool:
    """Whether the rank⁴ fourth moments should replace the clusters. They must not dwarf a stack's rows."""
    return 0 < fit.rank <= SAVED_RANK and (not fit.stacked or bool(fit.rank**3 <= 8 * np.mean(fit.n)))


class WorkingModel:
    """In Q coordinates, the estimates' covariance is target·targetᵀ, and the expected meat is mean·meanᵀ."""

    def __init__(
        self,
        mean: Floats,
        variance: MeatVariance | None,  # None if it was too large to save
        *,
        target: Floats | None = None,  # None for I
        slight: Floats | None = None,
    ) -> None:
        """`variance` leaves out clusters of slight leverage. For them, wᵀ·slight·w stands for Σ Ω[g, g]²."""
        self.mean, self.variance, self.target, self.slight = mean, variance, target, slight

    @property
    def _is_small(self) -> bool:
        return (
            self.variance is not None and self.variance.has_moments and 0 < self.mean.shape[-1] <= SAVED_RANK
        )

    @cached_property
    def most_exact(self) -> float:
        """The most restrictions in a test whose degrees of freedom are exact, and not a lower bound."""
        return np.inf if self.variance is None or self._is_small else self.variance.most_exact

    @cached_property
    def _moments(self) -> FourthMoments:
        assert self.variance is not None
        with one_blas_thread_for(self.variance.numbers * self.mean.shape[-1] ** 2):
            return self.variance.moments(self.mean)

    def compact(self) -> "WorkingModel":
        """With the fourth moments in place of the clusters."""
        return WorkingModel(self.mean, self._moments, target=self.target, slight=self.slight)

    def take(self, members: Members) -> "WorkingModel":
        """That of some models of a stack."""
        target, slight = (None if part is None else part[members] for part in (self.target, self.slight))
        variance = self.variance and self.variance.take(members)
        return WorkingModel(self.mean[members], variance, target=target, slight=slight)

    def narrowed(self, rank: int) -> "WorkingModel":
        """For the last `rank` Q coordinates. The others belong to absorbed effects, fitted as dummies."""
        zeros = self.mean.shape[-1] - rank
        if not zeros:
            return self
        variance = self._moments if self._is_small else self.variance
        return WorkingModel(
            gram_root(self.mean[zeros:].T),
            variance and variance.narrowed(zeros),
            target=None if self.target is None else gram_root(self.target[zeros:].T),
            slight=None if self.slight is None else self.slight[zeros:, zeros:],
        )

    def scale(self, q_coords: Floats) -> Floats:
        """The factor on each quantity's standard error that makes its square unbiased."""
        expected = row_norms(q_coords @ self.mean)
        true = row_norms(q_coords if self.target is None else q_coords @ self.target)
        return true / np.where(expected > 0, expected, np.inf)

    def joint_scale(self, directions: Floats) -> Floats:
        """The K that makes K·V·Kᵀ unbiased, for V the sandwich. The test does not depend on the basis."""
        whiten = unwhiten = np.eye(directions.shape[-2])
        if self.target is not None:
            target = directions @ self.target
            covariance = target @ target.mT
            whiten, unwhiten = symmetric_power(covariance, -0.5), symmetric_power(covariance, 0.5)
        axes, lengths, _ = np.linalg.svd(whiten @ directions @ self.mean, full_matrices=False)
        lengths = np.where(lengths > 0, lengths, np.nan)[..., None, :]
        scale: Floats = unwhiten @ (axes / lengths) @ axes.mT @ whiten
        return scale

    def df(self, q_coords: Floats) -> Floats:
        """Satterthwaite's, for quantities that do not rest on one cluster."""
        standard = q_coords / row_norms(q_coords @ self.mean)[..., None]
        return 2 / self._total(standard[..., None, :])

    def wishart_df(self, directions: Floats, *, bound: bool = False) -> float:
        """η, of the Wishart distribution with the same mean and total variance as the directions' sandwich.

        With `bound`, a lower bound will do.
        """
        root, q = gram_root((directions @ self.mean).mT), directions.shape[-2]
        standard = np.asarray(np.linalg.solve(root, directions), float)
        eta: float = q * (q + 1) / per_model(self._total(standard[..., None, :, :], bound)[..., 0])
        return eta

    def _total(self, q_coords: Floats, bound: bool = False) -> Floats:
        """For each of sets × q × rank, standardised so that its expected sandwich is I."""
        assert self.variance is not None
        (*_, sets, q, rank), variance = q_coords.shape, self.variance
        many = q == 1 and sets > rank**2 and rank <= _MOMENTS_RANK and self.most_exact > 0
        if (many and variance.has_moments) or (self._is_small and q > variance.most_exact):
            if self.mean.ndim > 2 and not isinstance(variance, FourthMoments):
                shared(np.arange(len(self.mean)) * rank**4 // _MOST_MOMENTS)
            variance = self._moments
        with one_blas_thread_for(variance.numbers * sets * q):
            total = variance.bound(q_coords) if bound else variance.total(q_coords)
        if self.slight is not None:
            total += 2 * dots(q_coords @ self.slight[..., None, :, :], q_coords).sum(axis=-1)
        return total

    def saved(self) -> dict[str, Any]:
        moments = self._moments.sums_for(Whitening.of(self.mean).rows) if self._is_small else None
        return {"mean": self.mean, "target": self.target, "slight": self.slight, "moments": moments}

    @classmethod
    def restored(cls, entries: Any, rank: int) -> "WorkingModel":
        mean = saved_values.finite_array(entries["mean"], rank, rank)
        target, slight, sums = (
            None if entries[key] is None else saved_values.finite_array(entries[key], side, side)
            for key, side in (("target", rank), ("slight", rank), ("moments", rank**2))
        )
        moments = None if sums is None else FourthMoments(sums, Whitening.of(mean).inverse)
        return cls(mean, moments, target=target, slight=slight)
