"""The blocked factor of I + ZᵀZ·Ψ, which gives all that REML needs of V without forming it.

Each grouping of the chain is eliminated level by level, and leaves its Schur complement to the next. These
are the steps of a blocked Cholesky factor, but written in Ψ and not in its root, so that they hold for a
singular Ψ and have derivatives there. Two matrices recur: Ω = Ψ(I + ZᵀZΨ)⁻¹, the effects' covariance given
y and β, and S = ZᵀV⁻¹Z.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.fitting.mixed.blocks import Blocks, EffectColumns, Link, sparse, to_chain, to_crossed
from lminfer.numerics.sparse_rows import Pattern, product_on_pattern, sum_by, symmetric_product

_IMAGINARY_STEP = 1e-40


def _times(left: AnyArray, right: AnyArray) -> AnyArray:
    """A product of small matrices for each level."""
    return np.einsum("abl,bcl->acl", left, right)  # type: ignore[no-any-return]


def _applied(matrices: AnyArray, columns: AnyArray) -> AnyArray:
    return np.einsum("abl,mbl->mal", matrices, columns)  # type: ignore[no-any-return]


def _on_entries(matrices: AnyArray, pattern: Pattern, entries: AnyArray) -> AnyArray:
    """Each level's matrix times that level's sparse rows."""
    return np.einsum("abe,be->ae", matrices.take(pattern.rows, axis=2), entries)  # type: ignore[no-any-return]


def _by_row(pattern: Pattern, left: AnyArray, right: AnyArray) -> AnyArray:
    """left·rightᵀ for each level's sparse rows."""
    return sum_by(left[:, None] * right, pattern.rows, len(pattern.starts) - 1)


def _inverted(matrices: AnyArray) -> tuple[AnyArray, float]:
    """Each level's inverse, and the sum of log |det|. LAPACK takes 20 times as long on such small ones."""
    size = len(matrices)
    work = np.concatenate([matrices, np.broadcast_to(np.eye(size)[:, :, None], matrices.shape)], axis=1)
    log_det = 0.0
    for j in range(size):
        for i in range(j + 1, size):
            if (larger := abs(work[i, j].real) > abs(work[j, j].real)).any():
                work[[j, i]] = np.where(larger, work[[i, j]], work[[j, i]])
        log_det += float(np.log(abs(work[j, j].real)).sum())
        work[j, j:] *= 1 / work[j, j]
        for i in range(size):
            if i != j:
                work[i, j:] -= work[i, j] * work[j, j:]
    return work[:, size:], log_det


class _Stage(NamedTuple):
    """One grouping of the chain, when those before it have been eliminated."""

    link: Link
    own: AnyArray  # D, its diagonal block
    upward: AnyArray  # its block with the rest of the chain
    coupling: AnyArray  # its block with the crossed effects
    inverse: AnyArray  # (I + DΨ)⁻¹
    omega: AnyArray  # Ψ(I + DΨ)⁻¹


class Diagonals(NamedTuple):
    """For each grouping, the diagonal blocks of S and Ω: width × width × levels."""

    precision: list[AnyArray]
    omega: list[AnyArray]


class Factorisation:
    """`psi` has a diagonal block for each grouping. If complex, `real` is the factor at its real part."""

    def __init__(self, blocks: Blocks, psi: AnyArray, real: "Factorisation | None" = None) -> None:
        self.blocks, self.psi, self.log_det = blocks, psi, 0.0  # of V
        self.stages: list[_Stage] = []
        front, coupling, dense = blocks.front, blocks.coupling, blocks.dense
        for link in blocks.links:
            own_psi, pattern = self._psi(link.grouping), link.pattern
            width = len(own_psi)
            own, upward = front[:width, :width], front[:width, width:]
            inverse, log_det = _inverted(np.eye(width)[:, :, None] + own_psi @ own)
            stage = _Stage(link, own, upward, coupling[:width], inverse, np.tensordot(own_psi, inverse, 1))
            self.stages.append(stage)
            self.log_det += log_det
            weighted = _on_entries(stage.omega, pattern, stage.coupling)
            dense = dense - symmetric_product(pattern, stage.coupling, weighted, len(dense))
            if len(front) > width:
                downward = upward.swapaxes(0, 1)
                front = front[width:, width:] - _times(downward, _times(stage.omega, upward))
                front = sum_by(front, link.parents, link.parents.max() + 1)
                coupling = coupling[width:] - _on_entries(downward, pattern, weighted)
                coupling = sum_by(coupling, link.parent_entries, link.parent_entries.max(initial=-1) + 1)
        self.dense = dense
        system = self._crossed_psi(dense) + np.eye(len(dense))
        self.inverse: AnyArray
        if real:  # the step is so short that the first order is exact
            self.inverse = real.inverse - 1j * (
                real.inverse @ np.ascontiguousarray(system.imag) @ real.inverse
            )
        elif not psi.any():
            self.inverse = system
        else:
            self.inverse = np.linalg.inv(system)
            self.log_det += float(np.linalg.slogdet(system)[1])

    def _psi(self, grouping: int) -> AnyArray:
        span = self.blocks.spans[grouping]
        return self.psi[span, span]

    def _crossed_psi(self, rows: AnyArray) -> AnyArray:
        """Some rows over the crossed effects, times Ψ."""
        out = np.empty(rows.shape, self.psi.dtype)
        for g, place in self.blocks.places.items():
            scaled = np.einsum("ab,mbl->mal", self._psi(g), self.blocks.by_level(rows, g))
            out[:, place] = scaled.reshape(len(rows), place.stop - place.start)
        return out

    @cached_property
    def _crossed_omega(self) -> AnyArray:
        return self._crossed_psi(self.inverse.T)

    def solve(self, columns: EffectColumns) -> tuple[list[Floats], Floats]:
        """From ZᵀT: ZᵀV⁻¹T by grouping, and TᵀT − TᵀV⁻¹T. Ψ times the former predicts T's effects."""
        blocks, (chain, crossed) = self.blocks, columns
        count, reduced = len(crossed), []
        explained = np.zeros((count, count))
        for link, own, upward, coupling, _, omega in self.stages:
            reduced.append(chain[:, : len(own)])
            weighted = _applied(omega, reduced[-1])
            explained += weighted.reshape(count, -1) @ reduced[-1].reshape(count, -1).T
            crossed = crossed - to_crossed(link.pattern, coupling, weighted, blocks.crossed_size)
            if upward.size:
                chain = chain[:, len(own) :] - _applied(upward.swapaxes(0, 1), weighted)
                chain = sum_by(chain, link.parents, link.parents.max() + 1)
        solved = crossed @ self.inverse.T
        # Crossed factors make the system ill conditioned where Ψ is large, so refine once.
        solved += (crossed - solved - self._crossed_psi(solved) @ self.dense) @ self.inverse.T
        effects = self._crossed_psi(solved)
        explained += effects @ crossed.T
        found = {g: blocks.by_level(solved, g) for g in blocks.crossed}
        above = np.zeros((count, 0, 1))
        for (link, _, upward, coupling, inverse, _), left in zip(
            self.stages[::-1], reduced[::-1], strict=True
        ):
            above = above.take(link.parents, axis=2)
            if upward.size:
                left = left - _applied(upward, above)
            if coupling.size:
                left = left - to_chain(link.pattern, coupling, effects)
            found[link.grouping] = _applied(inverse, left)
            if link is not blocks.links[0]:
                above = np.concatenate([self._psi(link.grouping) @ found[link.grouping], above], axis=1)
        return [found[g] for g in range(len(found))], explained

    @cached_property
    def diagonals(self) -> Diagonals:
        """By Takahashi's recurrence, which needs Ω only where the factor has entries."""
        blocks, crossed_omega = self.blocks, self._crossed_omega
        precision, omega = {}, {}
        for g, place in blocks.places.items():
            shape = blocks.groupings[g].width, blocks.groupings[g].levels
            rows, columns = (matrix[place].reshape(*shape, -1) for matrix in (self.inverse, self.dense))
            precision[g] = np.einsum("alk,blk->abl", rows, columns)
            omega[g] = np.einsum("albl->abl", crossed_omega[place, place].reshape(*shape, *shape))
        above, across = np.zeros((0, 0, 1)), np.zeros((0, 1))  # Ω within the chain, and with the crossed
        for link, own, upward, coupling, inverse, alone in reversed(self.stages):
            pattern, g = link.pattern, link.grouping
            above, across = above.take(link.parents, axis=2), across.take(link.parent_entries, axis=1)
            # The grouping's rows of ZᵀZ times the later effects' Ω, and then times their transpose.
            to_above = _times(upward, above) + _by_row(pattern, coupling, across)
            to_across = product_on_pattern(pattern, coupling, crossed_omega)
            to_across += _on_entries(upward, pattern, across)
            later = _times(to_above, upward.swapaxes(0, 1)) + _by_row(pattern, to_across, coupling)
            precision[g] = _times(inverse, own - _times(later, inverse.swapaxes(0, 1)))
            omega[g] = alone + _times(alone, _times(later, alone))
            if link is not blocks.links[0]:
                side = -_times(alone, to_above)
                above = np.concatenate([np.hstack([omega[g], side]), np.hstack([side.swapaxes(0, 1), above])])
                across = np.concatenate([-_on_entries(alone, pattern, to_across), across])
        order = range(len(omega))
        return Diagonals([precision[g] for g in order], [omega[g] for g in order])

    def traces(self, directions: Floats) -> AnyArray:
        """tr(S·E) for each direction E of Ψ: the gradient of log det V."""
        pairs = zip(self.blocks.spans, self.diagonals.precision, strict=True)
        return np.sum([np.tensordot(directions[:, at, at], part.sum(axis=2)) for at, part in pairs], axis=0)  # type: ignore[no-any-return]

    def second_traces(self, directions: Floats) -> Floats:
        """tr(S·E·S·F) for each pair of directions: minus the Hessian of log det V."""
        blocks, second = self.blocks, np.zeros((len(directions), len(directions)))
        precision = self.inverse @ self.dense
        for g in blocks.crossed:
            for h in blocks.crossed:
                (_, count, width), first, other = blocks.groupings[g], blocks.spans[g], blocks.spans[h]
                part = blocks.by_level(precision[blocks.places[g]], h)
                part = part.reshape(width, count, *part.shape[1:])
                sums = np.einsum("albm,cldm->acbd", part, part)
                second += np.tensordot(
                    np.tensordot(directions[:, first, first], sums),
                    directions[:, other, other],
                    ((1, 2), (1, 2)),
                )
        # The chain's S is never formed. A complex step differentiates its traces to full precision.
        for at, direction in enumerate(directions):
            if any(direction[blocks.spans[g]].any() for g in blocks.chain):
                moved = Factorisation(blocks, self.psi + 1j * _IMAGINARY_STEP * direction, self)
                second[at] = second[:, at] = -moved.traces(directions).imag / _IMAGINARY_STEP
        return second

    def omega_forms(self, codes: Sequence[Ints], values: Sequence[Floats]) -> Floats:
        """zᵀΩz for some rows of Z: each grouping has their levels, and their values as width × rows."""
        from scipy.sparse import csr_array, hstack

        blocks, count = self.blocks, len(codes[0])

        def one_a_row(columns: Ints, entries: Floats, width: int) -> Any:
            return csr_array((entries, columns, np.arange(len(columns) + 1)), shape=(len(columns), width))

        # A sparse matrix of rows × levels for each of a grouping's columns.
        rows = [
            [one_a_row(levels, column, grouping.levels) for column in columns]
            for levels, columns, grouping in zip(codes, values, blocks.groupings, strict=True)
        ]
        crossed = hstack([csr_array((count, 0)), *(part for g in blocks.crossed for part in rows[g])], "csr")
        forms = np.zeros(count)
        for at, (link, _, upward, coupling, _, omega) in enumerate(self.stages):
            own = rows[link.grouping]
            for a, part in enumerate(own):
                weighted = sum(other.multiply(omega[a, b]).tocsr() for b, other in enumerate(own))
                forms += part.multiply(weighted).sum(axis=1)
                crossed = crossed - weighted @ sparse(link.pattern, coupling[a], blocks.crossed_size)
                ancestors, entries = link.parents, iter(upward[a])
                for outer in blocks.links[at + 1 :]:
                    rows[outer.grouping] = [
                        column - weighted @ one_a_row(ancestors, next(entries), column.shape[1])
                        for column in rows[outer.grouping]
                    ]
                    ancestors = outer.parents[ancestors]
        pattern = Pattern(
            crossed.indptr.astype(np.intp), crossed.indices.astype(np.intp), crossed.tocoo().row
        )
        product = product_on_pattern(pattern, crossed.data[None], self._crossed_omega)[0]
        return forms + sum_by(product * crossed.data, pattern.rows, count)
