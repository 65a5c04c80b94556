"""Many responses of one design.

The design is factorised once, and complete responses are projected on its orthonormal columns, so that its
conditioning costs no digits. A response with missing rows or a near-exact fit goes through the exact kernel.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lminfer.arrays import AnyArray, Bools, Floats, Ints
from lminfer.columns import Column, Numbers, recode
from lminfer.each.groups import checked_design, encoded, usable_rows
from lminfer.each.held import InMemorySource
from lminfer.each.stack import Outcome, Stack, fit_stack, stack_of_one, traits_of
from lminfer.errors import Error
from lminfer.fitting.covariance import CLASSICAL
from lminfer.fitting.estimates import Estimates, Solved, solve_statistics
from lminfer.fitting.first_pass import gather, source_statistics
from lminfer.fitting.rows import FittedRows
from lminfer.formula.encoding import SINGLE_ROUNDING, Encoding, crossed
from lminfer.formula.request import Request, all_columns, outline
from lminfer.numerics import cholesky, many_models
from lminfer.numerics.doubles import add, multiply, widen
from lminfer.numerics.layout import basis_of
from lminfer.numerics.matrices import product
from lminfer.numerics.solution import MOST_AMPLIFICATION
from lminfer.numerics.tiles import Columns
from lminfer.threads import map_in_order

# Numbers in the design's orthonormal columns at a time, and in a block of responses, to stay in the cache.
_MOST_Q_COORDS, _MOST_BLOCK = 2_000_000, 64_000
# A residual this small against the response's size may be only its rounding, in double and single precision.
_NEAR_ROUNDING, _NEAR_SINGLE_ROUNDING = 1e-13, 1e-6
_MOST_COPIED = 16_000_000


class _Projection:
    """For each response less its shift and the offset: Qᵀ times it, and its sum of squares."""

    def __init__(self, fit: Estimates, responses: list[AnyArray]) -> None:
        self.fit, self.responses = fit, responses
        self.effects = np.zeros((len(responses), fit.rank))
        self.squares, self.shifts = np.zeros(len(responses)), np.zeros(len(responses))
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
        room = np.empty((blocks[0].stop - blocks[0].start, rows.batch.rows))
        for block in blocks:
            some = self.responses[block] if whole else [values[span] for values in self.responses[block]]
            values = room[: len(some)]
            np.concatenate(some, out=values.reshape(-1))
            with np.errstate(all="ignore"):
                if rows.size < rows.batch.rows:
                    values = values.take(used, axis=1)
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


def _project(solved: Solved, held: InMemorySource, responses: list[AnyArray]) -> _Projection:
    fit = Estimates(solved, CLASSICAL)
    projection, step = _Projection(fit, responses), _MOST_Q_COORDS // (fit.rank + 1)
    for start in range(0, held.rows, step):
        span = slice(start, min(start + step, held.rows))
        rows = FittedRows(fit, held.between(span.start, span.stop).batch(held.names), False)
        if rows.size:
            projection.add_rows(rows, span)
    return projection


def _projected_stack(solved: Solved, projection: _Projection, single: Bools, members: Ints) -> Stack:
    """The models of those responses whose projection has kept its digits."""
    solution, effects, squares = solved.solution, projection.effects, projection.squares
    constant = solution.constant_effects
    with np.errstate(all="ignore"):
        residual = squares - np.einsum("ij,ij->i", effects, effects)
        noise = projection.shifts * np.where(single, _NEAR_SINGLE_ROUNDING, _NEAR_ROUNDING)
        least = np.maximum(squares / MOST_AMPLIFICATION, noise**2 * (constant @ constant))
        sound = (residual > least) & (residual > 1e-200) & (squares < np.inf)
    effects, residual, shifts = effects[sound], residual[sound], projection.shifts[sound]

    user, count = solution.work.user, len(effects)
    rows = product(widen(effects * -solution.weight_root), user[:, :-2][:, solution.kept])
    rows = np.array(add(rows, multiply(user[:, None, -2], (shifts[:, None], 0.0))))
    estimates = np.where(
        solution.kept, 0.0 - rows[0, :, :-2] / solution.work.columns[cholesky.GAIN, :-2], np.nan
    )

    if solution.centred:
        direction = constant / np.linalg.norm(constant)
        along = np.einsum("ij,j->i", effects, direction)
        effects = (effects - along[:, None] * direction) * (solution.rank > 1)
    regression = np.einsum("ij,ij->i", effects, effects)
    totals = np.tile(solution.work.totals, (count, 1))
    totals[:, cholesky.RESIDUAL], totals[:, cholesky.REGRESSION] = np.sqrt(residual), np.sqrt(regression)
    totals[:, cholesky.TOTAL], totals[:, cholesky.NEARLY_EXACT] = np.sqrt(residual + regression), 0.0
    shared = stack_of_one(solved, 0)
    return shared._replace(
        members=members[sound],
        estimates=estimates,
        residual_rows=rows.transpose(1, 0, 2),
        gains=np.ones(count),
        totals=totals,
        n=shared.n.repeat(count),
        log_weights=shared.log_weights.repeat(count),
    )


def _by_lost_cells(
    cells: list[Ints], usable: Bools, responses: dict[int, AnyArray]
) -> dict[tuple[tuple[int, ...], ...], list[int]]:
    """The responses, by the cells of each grouping in which they have a value."""
    filled: dict[tuple[tuple[int, ...], ...], list[int]] = {}
    for member, values in responses.items():
        present = usable & (values == values) if cells else usable
        pattern = tuple(tuple(np.bincount(codes[present]).nonzero()[0].tolist()) for codes in cells)
        filled.setdefault(pattern, []).append(member)
    return filled


def _pieces(members: list[int], responses: dict[int, AnyArray]) -> Iterator[tuple[bool, list[int]]]:
    """Responses of one precision, and few enough to be copied."""
    step = max(_MOST_COPIED // len(responses[members[0]]), 1)
    for single in (False, True):
        alike = [member for member in members if _is_single(responses[member]) == single]
        yield from ((single, alike[at : at + step]) for at in range(0, len(alike), step))


def _fit_exactly(
    solved: Solved, held: InMemorySource, responses: dict[int, AnyArray], outcome: Outcome
) -> None:
    schema = solved.design.schema
    encoding, weighting = encoded(schema, held)
    groupings = [crossed([encoding.factors[f] for f in grouping]) for grouping in schema.layout.groupings]
    usable, traits = usable_rows(encoding, held.rows), traits_of(encoding, weighting)
    column = schema.response_column
    for pattern, members in _by_lost_cells([g.codes for g in groupings], usable, responses).items():
        if not all(pattern):
            outcome.irregular.extend(members)
            continue
        cells = tuple([g.levels[at] for at in some] for g, some in zip(groupings, pattern, strict=True))
        try:
            design = checked_design(encoding, cells, held.rows)
        except Error as error:
            outcome.failures.update(dict.fromkeys(members, str(error)))
            continue
        codes = np.empty((len(groupings), held.rows), np.int32)
        for at, (grouping, some) in enumerate(zip(groupings, pattern, strict=True)):
            places = np.full(len(grouping.levels), -1)
            places[list(some)] = np.arange(len(some))
            codes[at] = recode(grouping.codes, places)
        columns = Columns(basis_of(schema.layout, tuple(map(len, cells))), encoding.arrays, codes, held.rows)
        for single, piece in _pieces(members, responses):
            values = [_adjacent_floats(responses[member], encoding) for member in piece]
            spans = np.zeros((len(piece), 3), np.int64)
            spans[:, many_models.STOP], spans[:, many_models.RESPONSE] = (
                held.rows,
                [v.ctypes.data for v in values],
            )
            rounding = traits.rounding.copy()
            rounding[column] = SINGLE_ROUNDING if single else rounding[column]
            own = traits._replace(rounding=rounding)
            fit_stack(design, columns.with_column(column, values[0]), own, spans, np.array(piece), outcome)


def _adjacent_floats(values: AnyArray, encoding: Encoding) -> Floats:
    floats: Floats = np.require(values, np.float64, ["C", "A"])
    if not encoding.schema.offsets:
        return floats
    # The stand-in response is zero, so its line holds minus the offset.
    less_offset: Floats = floats + np.asarray(encoding.arrays[encoding.schema.response_column], float)
    return less_offset


def _is_single(values: AnyArray) -> bool:
    return values.itemsize < 8 and values.dtype.kind == "f"


def _as_numbers(column: Column) -> AnyArray | None:
    if column.kind == "boolean" and not isinstance(column, Numbers):
        return np.array([*column.levels, np.nan], float).take(column.codes)
    return column[0] if column.kind == "number" else None


def fit_responses(request: Request, held: InMemorySource, names: list[str]) -> Outcome:
    """The model of each named column. The request's own response is a stand-in, which `held` lacks."""
    [stand_in], needed = outline(request.formula).response, all_columns(request)
    design_rows = held.only([name for name in needed if name != stand_in])
    design_rows.columns[stand_in], design_rows.names = Numbers(np.zeros(held.rows)), list(needed)
    responses = {
        at: values
        for at, name in enumerate(names)
        if (values := _as_numbers(held.columns[name])) is not None and name not in design_rows.columns
    }
    outcome = Outcome([], {}, sorted(set(range(len(names))).difference(responses)))
    try:
        solved = gather(request, design_rows)
    except Error as error:
        # A response's missing rows may be just those at fault.
        for member, values in responses.items():
            if np.isnan(values).any():
                outcome.irregular.append(member)
            else:
                outcome.failures[member] = str(error)
        return outcome
    if not responses:
        return outcome

    if not solved.moments.exact:  # Q must be orthonormal to the last digit
        solved = solve_statistics(source_statistics(solved.design.schema.request, design_rows, exact=True))
    arrays, members = list(responses.values()), np.array(list(responses))
    single = np.array([_is_single(values) for values in arrays])
    stack = _projected_stack(solved, _project(solved, design_rows, arrays), single, members)
    if len(stack.members):
        outcome.stacks.append(stack)
    rest = {member: responses[member] for member in members[~np.isin(members, stack.members)].tolist()}
    if solved.design.schema.inner_learning:  # what it learns depends on each response's rows
        outcome.irregular.extend(rest)
    elif rest:
        _fit_exactly(solved, design_rows, rest, outcome)
    return outcome
