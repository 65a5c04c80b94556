"""The REML criterion with β and σ profiled out, and its exact derivatives in the entries of Ψ.

The columns T are those of least squares' Q and then its residual, all orthonormal. So the criterion is the
same in any units and from any origins. P is V⁻¹ less its part along X.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.fitting.mixed.blocks import Blocks
from lminfer.fitting.mixed.factor import Factorisation
from lminfer.memory import slices


class Problem:
    """Ψ is Σ B·Ψₜ·Bᵀ over terms with `bases` B. The parameters are the lower triangles of the Ψₜ."""

    def __init__(self, blocks: Blocks, bases: Sequence[Floats], df: float) -> None:
        self.blocks, self.bases, self.df = blocks, bases, df  # n − rank
        widths = [basis.shape[1] for basis in bases]
        self.triangles = [np.tril_indices(width) for width in widths]
        ends = accumulate((len(rows) for rows, _ in self.triangles), initial=0)
        self.spans = [slice(*pair) for pair in pairwise(ends)]  # of each term's parameters
        size = blocks.spans[-1].stop
        self.directions = np.zeros((self.spans[-1].stop if bases else 0, size, size))
        for basis, span, triangle in zip(bases, self.spans, self.triangles, strict=True):
            for direction, a, b in zip(self.directions[span], *triangle, strict=True):
                half = np.outer(basis[:, a], basis[:, b])
                direction += half if a == b else half + half.T

    def matrices(self, parameters: Floats) -> list[Floats]:
        """Each term's Ψₜ."""
        found = [np.zeros((basis.shape[1],) * 2) for basis in self.bases]
        for matrix, span, triangle in zip(found, self.spans, self.triangles, strict=True):
            matrix[triangle] = matrix.T[triangle] = parameters[span]
        return found

    def parameters(self, matrices: Sequence[Floats]) -> Floats:
        pairs = zip(matrices, self.triangles, strict=True)
        return np.concatenate([np.zeros(0), *(matrix[triangle] for matrix, triangle in pairs)])


class Derivatives(NamedTuple):
    gradient: Floats
    hessian: Floats


class Criterion:
    """The criterion at some parameters. Derivatives are found when they are first asked for."""

    def __init__(self, problem: Problem, parameters: Floats) -> None:
        self.problem, self.parameters = problem, parameters
        self.factor = Factorisation(problem.blocks, np.tensordot(parameters, problem.directions, 1))
        self._solved, self.explained = self.factor.solve(problem.blocks.right)
        self.root = np.linalg.cholesky(np.eye(len(self.explained)) - self.explained)  # of TᵀV⁻¹T
        *fixed, self.log_squares = 2 * np.log(np.diagonal(self.root))  # the last is log yᵀPy
        self.deviance = float(self.factor.log_det + sum(fixed) + problem.df * self.log_squares)

    @cached_property
    def scores(self) -> list[Floats]:
        """ZᵀV⁻¹T by grouping, with T made orthonormal under V⁻¹. Its last column is along ZᵀPy."""
        inverse = np.linalg.inv(self.root)
        return [np.tensordot(inverse, part, 1) for part in self._solved]

    @cached_property
    def effects(self) -> list[Floats]:
        """The predicted effects of those columns, by grouping."""
        pairs = zip(self.problem.blocks.spans, self.scores, strict=True)
        return [self.factor.psi[span, span] @ part for span, part in pairs]

    def _directed(self, columns: slice) -> list[Floats]:
        """Each direction times some of the scores, by grouping: (directions · columns) × width × levels."""
        directions = self.problem.directions
        return [
            (directions[:, None, span, span] @ part[columns]).reshape(-1, *part.shape[1:])
            for span, part in zip(self.problem.blocks.spans, self.scores, strict=True)
        ]

    @cached_property
    def sensitivities(self) -> Floats:
        """Minus the derivative of TᵀV⁻¹T along each direction, for the orthonormal T of `scores`."""
        count, directions = len(self.root), self.problem.directions
        total = np.zeros((len(directions), count, count))
        for span, part in zip(self.problem.blocks.spans, self.scores, strict=True):
            flat = part.reshape(-1, part.shape[2])
            sums = (flat @ flat.T).reshape(count, part.shape[1], count, -1)
            total += np.tensordot(directions[:, span, span], sums, ((1, 2), (1, 3)))
        return total

    def _quadratic(self, columns: slice) -> Floats:
        """Σ (E·w)ᵀ·S·(F·w) over some columns w of the scores, for each pair of directions."""
        directed, count = self._directed(columns), len(self.parameters)
        solved, _ = self.factor.solve(self.problem.blocks.times(directed))
        pairs = zip(directed, solved, strict=True)
        return np.sum([left.reshape(count, -1) @ right.reshape(count, -1).T for left, right in pairs], axis=0)  # type: ignore[no-any-return]

    @cached_property
    def traces(self) -> Floats:
        """tr(P·∂V), the gradient of the two log determinants."""
        fixed = np.trace(self.sensitivities[:, :-1, :-1], axis1=1, axis2=2)
        return self.factor.traces(self.problem.directions) - fixed  # type: ignore[no-any-return]

    @cached_property
    def information(self) -> Floats:
        """tr(P·∂V·P·∂V), minus their Hessian."""
        blocks, rank = self.problem.blocks, len(self.root) - 1
        fixed = self.sensitivities[:, :-1, :-1]
        total = self.factor.second_traces(self.problem.directions) + np.einsum("iab,jab->ij", fixed, fixed)
        effects = sum(grouping.size for grouping in blocks.groupings)
        for some in slices(rank, len(self.parameters) * max(effects, 10_000)):
            total -= 2 * self._quadratic(some)
        return total  # type: ignore[no-any-return]

    @cached_property
    def squares(self) -> Derivatives:
        """Those of log yᵀPy."""
        across, descent = self.sensitivities[:, -1, :-1], self.sensitivities[:, -1, -1]
        return Derivatives(
            -descent, 2 * (self._quadratic(slice(-1, None)) - across @ across.T) - np.outer(descent, descent)
        )

    def derivatives(self, *, exact: bool) -> Derivatives:
        """Those of the deviance. Unless `exact`, the Hessian is the average information, which needs no
        second traces."""
        (gradient, hessian), df = self.squares, self.problem.df
        if exact:
            return Derivatives(self.traces + df * gradient, df * hessian - self.information)
        return Derivatives(self.traces + df * gradient, df * (hessian - np.outer(gradient, gradient)) / 2)
