"""Many responses of one design.

The design is factorised once, and complete responses are projected on its orthonormal columns, so that its
conditioning costs no digits. A response with missing rows, a near-exact fit or what may be a fill value
is left to be summed by itself.
"""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats
from lminfer.columns import Numbers
from lminfer.data.in_memory import InMemorySource
from lminfer.fitting.covariance import CLASSICAL
from lminfer.fitting.estimates import Estimates, solve_statistics
from lminfer.fitting.fill_values import fill_notes
from lminfer.fitting.first_pass import gather, source_statistics
from lminfer.fitting.rows import FittedRows
from lminfer.formula.request import Request, all_columns
from lminfer.numerics.cholesky import GAIN
from lminfer.numerics.doubles import Doubles, add, multiply, scaled, widen
from lminfer.numerics.fills import CODES
from lminfer.numerics.matrices import product
from lminfer.numerics.solution import MOST_AMPLIFICATION, VALUE, Linear, Solution
from lminfer.stacks import Uneven
from lminfer.threads import map_in_order

# Numbers in the design's orthonormal columns at a time, and in a block of responses, to stay in the cache.
_MOST_Q_COORDS, _MOST_BLOCK = 2_000_000, 64_000
# A residual this small against the response's size may be only its rounding, in double and single precision.
_NEAR_ROUNDING, _NEAR_SINGLE_ROUNDING = 1e-13, 1e-6


def _not_kept(_: object) -> Any:
    raise Uneven


@dataclass(frozen=True)
class ProjectedSolution(Solution):
    """A stack that shares one factorisation, and so answers only for its coefficients and sums of squares."""

    shared: Solution
    values: Doubles  # responses × coefficients

    @property
    def estimates(self) -> Floats:
        return np.where(self.kept, self.values[0], np.nan)

    def linear(self, matrix: Floats) -> Linear:
        forms = np.repeat(self.shared.linear(matrix).forms[:, None], self.values.shape[1], axis=1)
        forms[..., VALUE] = product(widen(matrix), self.values.mT).mT
        return Linear(forms)

    coefficient_forms = centred_effects = residual_noise = _basis_forms = property(_not_kept)


class Projected(Estimates):
    moments = property(_not_kept)


class _Projection:
    """For each response less its shift and the offset: Qᵀ times it, and its sum of squares."""

    def __init__(self, fit: Estimates, responses: list[AnyArray]) -> None:
        self.fit, self.responses = fit, responses
        self.effects = np.zeros((len(responses), fit.rank))
        self.squares, self.shifts = np.zeros(len(responses)), np.zeros(len(responses))
        self.least, self.most = np.full(len(responses), np.inf), np.full(len(responses), -np.inf)
        self.unshifted = fit.solution.centred

    def add_rows(self, rows: FittedRows, span: slice) -> None:
        weights = rows.encoding.arrays[self.fit.schema.layout.weight_column]
        roots = None if weights is None else np.sqrt(rows.of_batch(weights), dtype=float)
        q_coords = np.asfortranarray(rows.q_coords() if roots is None else rows.q_coords() * roots[:, None])
        step = max(_MOST_BLOCK // rows.batch.rows, 4)
        blocks = [slice(at, at + step) for at in range(0, len(self.responses), step)]
        work = partial(self._add_blocks, rows, span, q_coords, roots)
        list(map_in_order(work, (blocks[at : at + 16] for at in range(0, len(blocks), 16))))
        self.unshifted = False

    def _add_blocks(
        self, rows: FittedRows, span: slice, q_coords: Floats, roots: Floats | None, blocks: list[slice]
    ) -> None:
        whole, used = rows.batch.rows == len(self.responses[0]), rows.index
        buffer = np.empty((blocks[0].stop - blocks[0].start, rows.batch.rows))
        for block in blocks:
            some = self.responses[block] if whole else [values[span] for values in self.responses[block]]
            values = buffer[: len(some)]
            np.concatenate(some, out=values.reshape(-1))
            with np.errstate(all="ignore"):
                if rows.size < rows.batch.rows:
                    values = values.take(used, axis=1)
                np.minimum(self.least[block], values.min(axis=1), out=self.least[block])
                np.maximum(self.most[block], values.max(axis=1), out=self.most[block])
                if self.fit.schema.offsets:
                    values -= rows.offset
                if self.unshifted:
                    self.shifts[block] = np.einsum("ij->i", values) / rows.size
                values -= self.shifts[block, None]
                if roots is not None:
                    values *= roots
                self.effects[block] += np.dot(values, q_coords)
                # Summed pairwise: the residual is a difference, which magnifies what a running sum loses.
                self.squares[block] += np.square(values, out=values).sum(axis=1)


def _project(fit: Estimates, rows: InMemorySource, responses: list[AnyArray]) -> _Projection:
    projection, step = _Projection(fit, responses), _MOST_Q_COORDS // (fit.rank + 1)
    for start in range(0, rows.rows, step):
        span = slice(start, min(start + step, rows.rows))
        some = FittedRows(fit, rows.take(span).batch(rows.names), False)
        if some.size:
            projection.add_rows(some, span)
    return projection


def _solved(shared: Solution, projection: _Projection) -> tuple[Bools, Solution]:
    """Which responses' projections have kept their digits, and the solution of those."""
    effects, squares, constant = projection.effects, projection.squares, shared.constant_effects
    single = [values.itemsize < 8 and values.dtype.kind == "f" for values in projection.responses]
    with np.errstate(all="ignore"):
        residual = squares - np.einsum("ij,ij->i", effects, effects)
        noise = projection.shifts * np.where(single, _NEAR_SINGLE_ROUNDING, _NEAR_ROUNDING)
        least = np.maximum(squares / MOST_AMPLIFICATION, noise**2 * (constant @ constant))
        sound = (residual > least) & (residual > 1e-200) & (squares < np.inf)
    sound &= ~np.isin([projection.least, projection.most], list(CODES)).any(axis=0)
    effects, residual, shifts = effects[sound], residual[sound], projection.shifts[sound]

    user = shared.work.user[..., :-2]
    values = product(widen(effects * shared.weight_root), user[:, :-2][:, shared.kept])
    values = np.array(add(values, multiply(user[:, None, -2], (-shifts[:, None], 0.0))))
    if shared.centred:
        direction = constant / np.linalg.norm(constant)
        along = np.einsum("ij,j->i", effects, direction)
        effects = (effects - along[:, None] * direction) * (shared.rank > 1)
    regression = np.einsum("ij,ij->i", effects, effects)
    arguments: dict[str, Any] = {field.name: getattr(shared, field.name) for field in fields(shared)} | {
        "residual_norm": np.sqrt(residual),
        "regression_norm": np.sqrt(regression),
        "total_norm": np.sqrt(residual + regression),
        "nearly_exact": False,
    }
    values = scaled(values, 1 / shared.work.columns[GAIN, :-2])
    return sound, ProjectedSolution(**arguments, shared=shared, values=values)


def projected(request: Request, rows: InMemorySource, responses: list[AnyArray]) -> tuple[Bools, Projected]:
    """Which responses could be projected, and their stack. `rows` lacks the request's stand-in for them."""
    rows.names = list(all_columns(request))
    rows.columns[rows.names[0]] = Numbers(np.zeros(rows.rows))
    solved = gather(request, rows)
    if not solved.moments.precise:  # Q must be orthonormal to the last digit
        solved = solve_statistics(source_statistics(solved.design.schema.request, rows, precise=True))
    projection = _project(Estimates(solved, CLASSICAL), rows, responses)
    if solved.solution is not solved.solution.in_order:
        projection.squares[:] = np.nan  # none is sound, as their coefficients would be those of the pivots
    sound, solution = _solved(solved.solution.in_order, projection)
    return sound, Projected(
        solved._replace(solution=solution), CLASSICAL, None, tuple(fill_notes(solved, rows))
    )
