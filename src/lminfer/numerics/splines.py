"""The natural cubic spline basis of R's `splines::ns`.

Each column is held as its rise over every interval between knots, a cubic in the share of it that a value has
passed. Those shares lie in [0, 1], so nothing cancels, and all columns come from one matrix product.
"""

from functools import lru_cache

import numpy as np

from lminfer.arrays import Floats

_CELLS_A_BLOCK = 100_000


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
def _weights(knots: tuple[float, ...]) -> Floats:
    """Each column's weights on the shares, their squares and their cubes, and on the two straight tails."""
    splines = _b_splines(np.array(knots))[:, 1:]
    end_curvatures = np.column_stack([splines[0, :, 2], splines[-1, :, 2] + 3 * splines[-1, :, 3]]) + 0.0
    natural = np.linalg.qr(end_curvatures, mode="complete")[0][:, 2:]
    cubics = np.einsum("isp,sc->cpi", splines, natural)
    first_slope = cubics[:, 1, 0] / (knots[1] - knots[0])
    last_slope = cubics[:, :, -1] @ np.arange(4.0) / (knots[-1] - knots[-2])
    return np.column_stack([cubics[:, 1:].reshape(len(cubics), -1), first_slope, last_slope])


def natural_basis(x: Floats, knots: tuple[float, ...], *, slopes: bool = False) -> Floats:
    """Columns × rows, for rising knots that include the boundary. With `slopes`, their derivatives in x."""
    weights, count = _weights(knots), len(knots) - 1
    starts, widths = np.array(knots[:-1])[:, None], np.diff(knots)[:, None]
    # With distances passed in place of shares, the division moves from the rows to the weights.
    unit = 2.0 ** np.floor(np.log2(knots[-1] - knots[0]))
    powers = np.concatenate([((widths[:, 0] / unit) ** -k) for k in (1, 2, 3)] + [[unit, unit]])
    weights, starts, widths = weights * powers, starts / unit, widths / unit
    basis, size = np.empty((count, len(x))), max(256, _CELLS_A_BLOCK // weights.shape[1])
    work = np.empty((weights.shape[1], min(size, len(x))))
    for first in range(0, len(x), size):
        u = x[first : first + size] / unit
        block = work[:, : len(u)]
        passed, squares, cubes = block[:count], block[count : 2 * count], block[2 * count : -2]
        np.subtract(u, starts, out=passed)
        np.minimum(passed[0], 0.0, out=block[-2])
        np.maximum(passed[-1] - widths[-1], 0.0, out=block[-1])
        if slopes:
            inside = np.diff(np.vstack([passed, block[-1:] - (block[-1:] == 0)]) < 0, axis=0)
            block[-2:] = block[-2:] != 0
            squares[:], cubes[:] = 2 * passed * inside, 3 * passed**2 * inside
            passed[:] = inside
        else:
            np.clip(passed, 0.0, widths, out=passed)
            np.multiply(passed, passed, out=squares)
            np.multiply(squares, passed, out=cubes)
        np.matmul(weights, block, out=basis[:, first : first + size])
    return basis / unit if slopes else basis
