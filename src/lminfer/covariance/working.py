"""A working model for the errors, under which a sandwich's bias and degrees of freedom are worked out.

Under it the meat's expectation gives the bias, and its variance gives the degrees of freedom.
`satterthwaite.py` defines Ω, the *spread* (that variance) and the fourth *moments* (Σ vec(Ω)·vec(Ω)ᵀ).
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Floats
from lminfer.covariance.groups import square_root, symmetric_power
from lminfer.covariance.satterthwaite import NarrowedSpread, Spread, dots
from lminfer.memory import slices
from lminfer.numerics.matrices import row_norms
from lminfer.stacks import Members, per_model

# There are rank⁴ fourth moments, however many the clusters. Up to this rank they replace the clusters, and
# are saved.
SAVED_RANK = 12
# Up to this rank they are worked out on demand, if more than rank² quantities need degrees of freedom.
_MOMENTS_RANK = 50


class _Basis(NamedTuple):
    rows: Floats
    inverse: Floats


class WorkingModel:
    """In Q coordinates, the estimates' covariance is target·targetᵀ, and the expected meat is mean·meanᵀ."""

    def __init__(
        self,
        mean: Floats,
        spread: Spread | None,
        *,
        target: Floats | None = None,  # None for I
        slight: Floats | None = None,
        moments: Floats | None = None,
    ) -> None:
        """`spread` leaves out clusters of slight leverage. For them, wᵀ·slight·w stands for Σ Ω[g, g]²."""
        self.mean, self.target = mean, target
        self.spread, self.slight, self._moments = spread, slight, moments
        if spread is not None and spread.has_moments and 0 < mean.shape[-1] <= SAVED_RANK:
            self._moments, self.spread = spread.moments(self._basis.rows), None

    @property
    def has_df(self) -> bool:
        return self.spread is not None or self._moments is not None

    @property
    def most_exact(self) -> float:
        """The most restrictions in a test whose degrees of freedom are exact, and not a lower bound."""
        return np.inf if self.spread is None else self.spread.most_exact

    @cached_property
    def _basis(self) -> _Basis:
        """That of the fourth moments. It whitens the expected meat, so that no direction swamps another."""
        axes, lengths, _ = np.linalg.svd(self.mean)
        # The meat is zero along a direction that rests on one cluster.
        lengths = np.maximum(lengths, 0.1)[..., None, :]
        return _Basis(axes / lengths @ axes.mT, axes * lengths @ axes.mT)

    def take(self, members: Members) -> "WorkingModel":
        """That of some models of a stack, which has only its mean and its moments."""
        assert self._moments is not None
        made = WorkingModel(self.mean[members], None, moments=self._moments[members])
        made._basis = _Basis(self._basis.rows[members], self._basis.inverse[members])
        return made

    def narrowed(self, rank: int) -> "WorkingModel":
        """For the last `rank` Q coordinates. The others belong to absorbed effects, fitted as dummies."""
        zeros = self.mean.shape[-1] - rank
        if not zeros:
            return self
        made = WorkingModel(
            square_root(self.mean[zeros:].T),
            None if self.spread is None else NarrowedSpread(self.spread, zeros),
            target=None if self.target is None else square_root(self.target[zeros:].T),
            slight=None if self.slight is None else self.slight[zeros:, zeros:],
        )
        if self._moments is not None and rank:
            rows = made._basis.rows @ self._basis.inverse[zeros:]  # the new basis, in terms of the old one
            pairs = np.kron(rows, rows)
            made._moments = pairs @ self._moments @ pairs.T
        return made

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
            covariance = target @ target.T
            whiten, unwhiten = symmetric_power(covariance, -0.5), symmetric_power(covariance, 0.5)
        axes, lengths, _ = np.linalg.svd(whiten @ directions @ self.mean, full_matrices=False)
        lengths = np.where(lengths > 0, lengths, np.nan)[..., None, :]
        scale: Floats = unwhiten @ (axes / lengths) @ axes.mT @ whiten
        return scale

    def df(self, q_coords: Floats) -> Floats:
        """Satterthwaite's, for quantities that do not rest on one cluster."""
        standard = q_coords / row_norms(q_coords @ self.mean)[..., None]
        return 2 / self._spread(standard[..., None, :])

    def wishart_df(self, directions: Floats) -> float:
        """η, of the Wishart law with the same mean and total variance as the directions' sandwich."""
        axes, lengths, _ = np.linalg.svd(directions @ self.mean, full_matrices=False)
        standard, q = (axes / lengths[..., None, :]).mT @ directions, directions.shape[-2]
        eta: float = q * (q + 1) / per_model(self._spread(standard[..., None, :, :])[..., 0])
        return eta

    def _spread(self, q_coords: Floats) -> Floats:
        """For each of sets × q × rank, standardised so that its expected sandwich is I."""
        *models, sets, q, rank = q_coords.shape
        spread = np.zeros((*models, sets))
        if self.slight is not None:
            spread += 2 * dots(q_coords @ self.slight, q_coords).sum(axis=1)
        moments_pay = q == 1 and rank <= _MOMENTS_RANK and sets > rank**2 and self.most_exact > 0
        if self.spread is not None and not (moments_pay and self.spread.has_moments):
            return spread + self.spread.of_sets(q_coords)
        if self._moments is None:
            assert self.spread is not None
            self._moments = self.spread.moments(self._basis.rows)
        # With Π = LᵀL for a set L, tr(Ω)² is Ω[a, b]·Ω[c, d]·Π[a, b]·Π[c, d], and tr(Ω²) has Π[a, d]·Π[b, c].
        crossed = self._moments.reshape(-1, rank, rank, rank, rank).swapaxes(2, 4)
        moments = self._moments + crossed.reshape(self._moments.shape)
        for some in slices(sets, 8 * rank**2):
            flat = q_coords[..., some, :, :].reshape(*models, -1, rank)
            rows = (flat @ self._basis.inverse).reshape(-1, q, rank)
            projections = np.einsum("sqa,sqb->sab", rows, rows).reshape(*models, -1, rank**2)
            spread[..., some] += dots(projections @ moments, projections)
        return spread

    def saved(self) -> dict[str, Any]:
        moments = self._moments if len(self.mean) <= SAVED_RANK else None
        return {"mean": self.mean, "target": self.target, "slight": self.slight, "moments": moments}

    @classmethod
    def restored(cls, entries: Any, rank: int) -> "WorkingModel":
        optional = {
            key: None if entries[key] is None else saved_values.finite_array(entries[key], side, side)
            for key, side in (("target", rank), ("slight", rank), ("moments", rank**2))
        }
        return cls(saved_values.finite_array(entries["mean"], rank, rank), None, **optional)
