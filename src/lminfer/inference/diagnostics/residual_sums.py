"""The two passes over the rows that `check` makes. Each keeps a few sums, whatever the number of rows.

Weights and white vectors are rescaled here so that the weights are near 1.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray, Floats
from lminfer.columns import as_labels
from lminfer.data.opening import Data
from lminfer.engine.fit import Fit
from lminfer.engine.rows import FittedRows, reduce_rows
from lminfer.inference.diagnostics.influence import response, standardized, studentized
from lminfer.numerics.doubles import Doubles, widen
from lminfer.numerics.matrices import product, row_norms
from lminfer.numerics.solution import WHITE
from lminfer.numerics.tiles import SCALE, SHIFT

FITTED = -1  # in place of a variable's number
_MOST_PROBES = 16
_MOST_VARIABLES = 50
# Rows worked at a time, so that their many temporaries stay in the cache.
_STRIDE = 16_384


class Bend(NamedTuple):
    """A column that the model might lack: a power of a variable, or of the fitted value."""

    variable: int
    power: int


def bends_of(fit: Fit) -> list[Bend]:
    """The next two powers of each variable that has a slope, and of the fitted value."""
    monomials = {coefficient.monomial for coefficient in fit._design.coefficients}
    variables = sorted(monomial[0] for monomial in monomials if len(monomial) == 1)
    bends = []
    for variable in variables if len(variables) <= _MOST_VARIABLES else ():
        power = 2
        while (variable,) * power in monomials:
            power += 1
        bends += [Bend(variable, power), Bend(variable, power + 1)]
    if fit.rank - fit._solution.centred > bool(bends):
        bends += [Bend(FITTED, 2), Bend(FITTED, 3)]
    return bends


class Extreme(NamedTuple):
    size: float = 0.0
    row: int = -1
    residual: float = 0.0  # studentized, in size


class Shape(NamedTuple):
    """The first pass. r is the standardized residual, and rows with leverage 1 are left out of its sums."""

    powers: Floats  # Σ 1, r, r², r³, r⁴, |r|, r|r|, sign r
    drivers: (
        Floats  # Σ d, d², d|r|, a row each, for d the fitted value, distance from the centre and log weight
    )
    columns: Floats  # Σ white vector, then times |r|
    gram: Floats  # Σ white vector's outer product, without weights; empty if there are none
    bends: Floats  # a column a bend q: Σ wq², Σ wq·e/s, then Σ wq times the white vector
    outliers: Floats  # the number of rows past the cutoff, and their Σ we²/s²
    residual: Extreme  # studentized, in size
    shift: Extreme  # DFFITS among the outliers, in size
    leverage: Extreme

    @staticmethod
    def joined(parts: Sequence["Shape"]) -> "Shape":
        fields = list(zip(*parts, strict=True))
        return Shape._make([*map(sum, fields[:6]), *(max(f, key=lambda e: e.size) for f in fields[6:])])


def shape_of(fit: Fit, bends: Sequence[Bend], cutoff: float, data: Data) -> Shape:
    """`cutoff` is the studentized residual past which a row is an outlier."""
    return reduce_rows(fit, partial(_shape, bends, cutoff), Shape.joined, data=data, leverage=True)


def _unit(fit: Fit) -> float:
    """What brings the weights' square roots near to 1."""
    return fit._solution.weight_root if fit._schema.request.weights else 1.0


def _along(fit: Fit, directions: Floats) -> Doubles:
    """The forms that give a row's white vector's products with some directions."""
    return product(widen(directions / _unit(fit)), fit._solution.row_forms[:, WHITE:])


def _fitted(rows: FittedRows) -> Floats:
    """The fitted values about their mean, in units of about their spread."""
    effects = rows.fit._solution.centred_effects
    direction = effects / (row_norms(effects) or 1.0) * np.sqrt(rows.fit.n)
    fitted: Floats = rows.evaluate(_along(rows.fit, direction[None]))[0, 0]
    return fitted


def _root_weights(rows: FittedRows) -> Floats:
    return np.ones(rows.size) if rows.weight is None else np.sqrt(rows.weight) * _unit(rows.fit)


def _line(rows: FittedRows, variable: int) -> AnyArray:
    values = rows.columns.lines[rows.fit._schema.layout.variable_lines[variable]]
    assert values is not None
    return rows.of_batch(values)


def _bent(fit: Fit, bend: Bend, values: AnyArray) -> Floats:
    """A bend's column, from the values of its variable."""
    if bend.variable != FITTED:
        line, moments = fit._schema.layout.variable_lines[bend.variable], fit._moments
        mean, deviation = moments.mean(line), moments.deviation(line)
        origin = mean if fit._solution.centred else 0.0
        values = np.subtract(values, origin, dtype=float) / (np.hypot(deviation, mean - origin) or 1.0)
    column: Floats = values * values
    for _ in range(bend.power - 2):
        column *= values
    return column


def _basis_sums(fit: Fit, lines: Sequence[AnyArray], cells: AnyArray, features: Floats) -> Floats:
    """Σ feature × each column of the basis: basis × features."""
    basis, frame = fit._moments.basis, fit._moments.frame
    channels = np.ones((basis.layout.channels, features.shape[1]))
    for line, values in enumerate(lines, 1):
        channels[line] = (values - frame[SHIFT, line]) * frame[SCALE, line]
    for channel, left, right in basis.layout.products:
        channels[channel] = channels[left] * channels[right]
    sums = [channels @ features.T]
    for (channel, grouping), width in zip(basis.layout.slots, basis.widths, strict=True):
        if grouping >= 0:
            by_cell = [np.bincount(cells[grouping], row, width) for row in features * channels[channel]]
            sums.append(np.transpose(by_cell))
    return np.concatenate(sums)


def _cells(rows: FittedRows) -> AnyArray:
    """Groupings × rows."""
    cells = [rows.of_batch(codes) for codes in rows.columns.feed.cells]
    return np.array(cells, np.intp).reshape(len(cells), rows.size)


def _shape(bends: Sequence[Bend], cutoff: float, rows: FittedRows) -> Shape:
    fit, solution = rows.fit, rows.fit._solution
    residual, room = standardized(rows)
    alone = np.isnan(room)
    residual[alone], room[alone] = 0.0, 1.0
    leverage = np.where(alone, 0.0, np.maximum(rows.leverage, 0.0))
    counts = np.ones(rows.size) if rows.count is None else rows.count
    roots, fitted, cells, plain = _root_weights(rows), _fitted(rows), _cells(rows), residual * room
    lines = [_line(rows, variable) for variable in range(fit._schema.modelled)]

    powers, drivers, bend_sums = np.zeros(8), np.zeros((3, 3)), np.zeros((2, len(bends)))
    basis = np.zeros((fit._moments.basis.size, 2 + len(bends)))
    for start in range(0, rows.size, _STRIDE):
        some = slice(start, start + _STRIDE)
        r, root, count = residual[some], roots[some], counts[some]
        size, square, kept = np.abs(r), r * r, count * ~alone[some]
        powers += (
            np.array([np.ones_like(r), r, square, square * r, square**2, size, r * size, np.sign(r)]) @ kept
        )
        d = np.array([fitted[some], np.sqrt(leverage[some] * fit.n) / root, np.log(root)])
        drivers += [d @ kept, (d * d) @ kept, d @ (kept * size)]
        bent = (
            _bent(fit, bend, (fitted if bend.variable == FITTED else lines[bend.variable])[some])
            for bend in bends
        )
        q = np.array([*bent]).reshape(len(bends), len(r)) * root
        bend_sums += [(q * q) @ count, q @ (count * plain[some])]
        features = np.vstack([kept, kept * size, q * (count * root)])
        basis += _basis_sums(fit, [values[some] for values in lines], cells[:, some], features)
    white = solution.row_forms[0, WHITE:] @ basis / _unit(fit)
    gram = np.zeros(0)
    if rows.weight is not None:
        gram = solution.whiten(rows.cross_products(counts)) / _unit(fit) / _unit(fit)

    deleted = np.abs(studentized(residual, fit.df_resid))
    far, index = np.flatnonzero(deleted > cutoff), rows.index
    shifts = np.minimum(deleted[far], 1e300) * np.sqrt(leverage[far]) / room[far]
    return Shape(
        *(powers, drivers, white[:, :2].T, gram, np.vstack([bend_sums, white[:, 2:]])),
        np.array([counts[far].sum(), counts[far] @ plain[far] ** 2]),
        *(
            _extreme(deleted, index, deleted),
            _extreme(shifts, index[far], deleted[far]),
            _extreme(leverage, index, deleted),
        ),
    )


def _extreme(sizes: Floats, index: AnyArray, residuals: Floats) -> Extreme:
    if not len(sizes):
        return Extreme()
    at = np.argmax(sizes)
    return Extreme(float(sizes[at]), int(index[at]), float(residuals[at]))


class Curve(NamedTuple):
    """A bend added to the model."""

    bend: Bend
    projection: Floats  # of its column, on the white directions
    norm: float  # of what the projection leaves
    slope: float  # the coefficient of that remainder, at unit length, in units of s


class Order(NamedTuple):
    """The second pass: sums over neighbouring rows, and the curve's robust variance."""

    ends: Floats  # the series at the first and last rows, to join batches by; no columns if there are no rows
    lagged: (
        Floats  # Σ of neighbours' products, for the residual, that with the curve, the curve, and the probes
    )
    moves: (
        Floats  # rises and falls of the response and each variable; between all neighbours, then within cells
    )
    curve_variance: float
    clustered: float  # neighbours in one cluster


def order_of(fit: Fit, curve: Curve | None, data: Data) -> Order:
    """The probes' lagged products add up to the trace of the hat matrix's first off-diagonal."""
    probes = np.eye(fit.rank)
    if fit.rank > _MOST_PROBES:  # an estimate, whose error is far below the correlation's own
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (_MOST_PROBES, fit.rank)) / np.sqrt(
            _MOST_PROBES
        )
    forms = _along(fit, np.vstack([curve.projection if curve else np.zeros(fit.rank), probes]))
    sections = [3 + len(probes), 3 + len(probes) + fit._schema.modelled]
    join: Callable[[list[Order]], Order] = partial(_joined, sections)
    return reduce_rows(fit, partial(_order, curve, forms), join, data=data, leverage=True)


def _order(curve: Curve | None, forms: Doubles, rows: FittedRows) -> Order:
    fit, roots = rows.fit, _root_weights(rows)
    along = rows.evaluate(forms)[0]
    along *= roots
    plain = rows.residual / fit.sigma * (1.0 if rows.weight is None else np.sqrt(rows.weight))
    added, curved, variance = np.zeros(rows.size), plain, 0.0
    if curve:
        values = _fitted(rows) if curve.bend.variable == FITTED else _line(rows, curve.bend.variable)
        added = (_bent(fit, curve.bend, values) * roots - along[0]) / curve.norm
        curved = plain - curve.slope * added
        terms = np.square(added * curved) / np.maximum(1 - rows.leverage - added**2, 1e-6)
        variance = float(terms.sum() if rows.count is None else terms @ rows.count)
    lines = [_line(rows, variable) for variable in range(fit._schema.modelled)]
    lines[fit._schema.response] = response(rows) + rows.offset
    series, cells = [plain, curved, added, *along[1:]], _cells(rows)
    ends = np.array([values[[0, -1] if rows.size else []] for values in (*series, *lines, *cells)], float)
    clustered = 0
    if fit._covariance.name.startswith("CR"):
        codes = rows.of_batch(as_labels(rows.batch.column(fit._schema.request.required[0])).codes)
        clustered = int(np.count_nonzero(codes[1:] == codes[:-1]))
    return Order(ends, *_neighbours(series, lines, cells), variance, clustered)


def _neighbours(
    series: Sequence[Floats], lines: Sequence[AnyArray], cells: AnyArray
) -> tuple[Floats, Floats]:
    same = (cells[:, 1:] == cells[:, :-1]).all(axis=0)
    moves = np.zeros((2, 2, len(lines)))
    for at, values in enumerate(lines):
        for way, moved in enumerate((values[1:] > values[:-1], values[1:] < values[:-1])):
            moves[:, way, at] = np.count_nonzero(moved), np.count_nonzero(moved & same)
    return np.array([np.einsum("i,i", values[1:], values[:-1]) for values in series]), moves


def _joined(sections: list[int], parts: Sequence[Order]) -> Order:
    filled = [part for part in parts if part.ends.size]
    whole = filled[0] if filled else parts[0]
    for part in filled[1:]:
        series, lines, cells = np.split(np.column_stack([whole.ends[:, 1], part.ends[:, 0]]), sections)
        lagged, moves = _neighbours(list(series), list(lines), cells)
        whole = Order(
            np.column_stack([whole.ends[:, 0], part.ends[:, 1]]),
            whole.lagged + part.lagged + lagged,
            whole.moves + part.moves + moves,
            whole.curve_variance + part.curve_variance,
            whole.clustered + part.clustered,
        )
    return whole
