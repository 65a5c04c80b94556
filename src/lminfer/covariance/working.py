"""A working model for the errors, under which a sandwich's bias and degrees of freedom are worked out."""

from functools import cached_property
from typing import Any

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Floats
from lminfer.covariance.groups import square_root, symmetric_power
from lminfer.covariance.satterthwaite import NarrowedSpread, Spread, dots
from lminfer.memory import slices
from lminfer.numerics.matrices import row_norms

# Up to this rank, fourth moments replace the clusters, and are saved. Up to the next, they are worked out
# when very many quantities are asked for.
SAVED_RANK, _MOMENTS_RANK = 12, 50


class WorkingModel:
    """In Q coordinates, the estimates' covariance is target·targetᵀ, and the meat's mean is mean·meanᵀ."""

    def __init__(
        self,
        mean: Floats,
        spread: Spread | None,
        *,
        target: Floats | None = None,  # None for I
        slight: Floats | None = None,
        moments: Floats | None = None,
    ) -> None:
        """`slight` bounds Σ tr(Ω[g, g])² over any clusters that `spread` leaves out."""
        self.mean, self.spread, self.target, self.slight, self._moments = (
            mean,
            spread,
            target,
            slight,
            moments,
        )
        if spread is not None and spread.has_moments and 0 < len(mean) <= SAVED_RANK:
            self._moments, self.spread = spread.moments(self._basis[0]), None

    @property
    def has_df(self) -> bool:
        return self.spread is not None or self._moments is not None

    @property
    def most_exact(self) -> float:
        return np.inf if self.spread is None else self.spread.most_exact

    @cached_property
    def _basis(self) -> tuple[Floats, Floats]:
        """One in which no direction's moments swamp another's, and its inverse."""
        axes, lengths, _ = np.linalg.svd(self.mean)
        lengths = np.maximum(lengths, 0.1)
        return axes / lengths @ axes.T, axes * lengths @ axes.T

    def narrowed(self, rank: int) -> "WorkingModel":
        """For quantities that have only the last Q coordinates."""
        wide = len(self.mean)
        if not (zeros := wide - rank):
            return self
        made = WorkingModel(
            square_root(self.mean[zeros:].T),
            None if self.spread is None else NarrowedSpread(self.spread, zeros),
            target=None if self.target is None else square_root(self.target[zeros:].T),
            slight=None if self.slight is None else self.slight[zeros:, zeros:],
        )
        if self._moments is not None and rank:
            rows = made._basis[0] @ self._basis[1][zeros:]  # the new basis, in terms of the old one
            pairs = np.kron(rows, rows)
            made._moments = pairs @ self._moments @ pairs.T
        return made

    def scale(self, q_coords: Floats) -> Floats:
        """What removes the bias of each quantity's standard error."""
        mean = row_norms(q_coords @ self.mean)
        wanted = row_norms(q_coords if self.target is None else q_coords @ self.target)
        return wanted / np.where(mean > 0, mean, np.inf)

    def joint_scale(self, directions: Floats) -> Floats:
        """The matrix K for which K·V·Kᵀ is unbiased. Any basis of the directions gives one test."""
        there = back = np.eye(len(directions))
        if self.target is not None:
            target = directions @ self.target
            there, back = symmetric_power(target @ target.T, -0.5), symmetric_power(target @ target.T, 0.5)
        axes, lengths, _ = np.linalg.svd(there @ directions @ self.mean, full_matrices=False)
        scale: Floats = back @ (axes / np.where(lengths > 0, lengths, np.nan)) @ axes.T @ there
        return scale

    def df(self, q_coords: Floats) -> Floats:
        """Satterthwaite's, for quantities that do not rest on one cluster."""
        return 2 / self._spread((q_coords / row_norms(q_coords @ self.mean)[:, None])[:, None])

    def wishart_df(self, directions: Floats) -> float:
        axes, lengths, _ = np.linalg.svd(directions @ self.mean, full_matrices=False)
        standard, q = (axes / lengths).T @ directions, len(directions)
        return q * (q + 1) / float(self._spread(standard[None])[0])

    def _spread(self, q_coords: Floats) -> Floats:
        sets, q, rank = q_coords.shape
        spread = np.zeros(sets)
        if self.slight is not None:
            spread += 2 * dots(q_coords @ self.slight, q_coords).sum(axis=1)
        many = q == 1 and rank <= _MOMENTS_RANK and sets > rank**2 and self.most_exact > 0
        if self.spread is not None and not (many and self.spread.has_moments):
            return spread + self.spread.of_sets(q_coords)
        if self._moments is None:
            assert self.spread is not None
            self._moments = self.spread.moments(self._basis[0])
        # With Π = LᵀL, tr(Ω)² is Ω[a, b]·Ω[c, d]·Π[a, b]·Π[c, d], and tr(Ω²) has Π[a, d]·Π[b, c].
        moments = self._moments + self._moments.reshape((rank,) * 4).swapaxes(1, 3).reshape(rank**2, -1)
        for some in slices(sets, 8 * rank**2):
            rows = (q_coords[some].reshape(-1, rank) @ self._basis[1]).reshape(-1, q, rank)
            projections = np.einsum("sqa,sqb->sab", rows, rows).reshape(len(rows), -1)
            spread[some] += dots(projections @ moments, projections)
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
