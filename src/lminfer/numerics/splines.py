"""The natural cubic spline basis of R's `splines::ns`, held as a cubic on each interval between knots."""

from functools import lru_cache

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.numerics.jit import Kernel
from lminfer.numerics.primitives import adjacent, multiply_add

_TILE, _SECONDS_A_VALUE = 1024, 2e-8


def _b_splines(knots: Floats) -> Floats:
    """Cubic B-splines by the Cox-de Boor recursion: intervals × splines × powers of the share passed."""
    padded, widths = np.pad(knots, 3, mode="edge"), np.diff(knots)
    splines = np.zeros((len(widths), len(padded) - 1, 4))
    splines[:, :, 0] = np.eye(*splines.shape[:2], k=3)
    for degree in (1, 2, 3):
        spans = padded[degree:] - padded[:-degree]
        scaled = splines / np.where(spans > 0, spans, np.inf)[:, None]
        rising = scaled * (knots[:-1, None] - padded[:-degree])[:, :, None]
        rising[:, :, 1:] += scaled[:, :, :-1] * widths[:, None, None]
        splines = rising[:, :-1] + (splines - rising)[:, 1:]
    return splines


@lru_cache(maxsize=64)
def _cubics(knots: tuple[float, ...]) -> Floats:
    """Pieces × columns × powers of the share passed. Each straight tail takes its neighbour's width."""
    splines = _b_splines(np.array(knots))[:, 1:]
    end_curvatures = np.column_stack([splines[0, :, 2], splines[-1, :, 2] + 3 * splines[-1, :, 3]]) + 0.0
    natural = np.linalg.qr(end_curvatures, mode="complete")[0][:, 2:]
    cubics = np.pad(natural.T @ splines, ((1, 1), (0, 0), (0, 0)))
    cubics[0, :, :2] = cubics[1, :, :2]
    cubics[-1, :, 0], cubics[-1, :, 1] = cubics[-2].sum(axis=1), cubics[-2] @ np.arange(4.0)
    return cubics


def _evaluate(
    x: Floats, starts: Floats, rates: Floats, cubics: Floats, pieces: Ints, shares: Floats, basis: Floats
) -> None:
    """`pieces` and `shares` are room for a tile's rows."""
    for first in range(0, len(x), _TILE):
        values = x[first : first + _TILE]
        for row in adjacent(len(values)):
            pieces[row] = 0
        for piece in range(1, len(starts)):
            start = starts[piece]
            for row in adjacent(len(values)):
                pieces[row] += values[row] >= start
        for row in adjacent(len(values)):
            at = np.uint64(pieces[row])
            shares[row] = (values[row] - starts[at]) * rates[at]
        for column in range(len(basis)):
            out, cubic = basis[column, first : first + _TILE], cubics[column]
            a, b, c, d = cubic[0], cubic[1], cubic[2], cubic[3]
            for row in adjacent(len(values)):
                at, s = np.uint64(pieces[row]), shares[row]
                out[row] = multiply_add(multiply_add(multiply_add(d[at], s, c[at]), s, b[at]), s, a[at])


_kernel = Kernel(_evaluate)


def natural_basis(x: Floats, knots: tuple[float, ...], *, slopes: bool = False) -> Floats:
    """Columns × rows, for rising knots that include the boundary. With `slopes`, their derivatives in x."""
    cubics, starts = _cubics(knots), np.array([knots[0], *knots])
    rates = np.pad(1 / np.diff(knots), 1, mode="edge")
    if slopes:
        cubics = np.roll(cubics * np.arange(4.0), -1, axis=2) * rates[:, None, None]
    basis = np.empty((len(knots) - 1, len(x)))
    by_column, room = np.ascontiguousarray(cubics.transpose(1, 2, 0)), min(len(x), _TILE)
    run = _kernel.for_job(basis.size * _SECONDS_A_VALUE)
    run(x, starts, rates, by_column, np.empty(room, np.int64), np.empty(room), basis)
    return basis
