"""Choosing each variable's shift and scale, and reading its mean back. One fit and many share all of it."""

import math

import numpy as np

from lminfer.arrays import Floats
from lminfer.numerics.doubles import Doubles, add, divide
from lminfer.numerics.matrices import get
from lminfer.numerics.primitives import Lane, pick
from lminfer.numerics.tiles import ADDRESS, FRACTION, LEAST, MOST, ROUNDING, SCALE, SHIFT, SUM, Feed

MOST_RECENTRINGS = 4  # each gains at least 15 digits
# The share of a variable's weighted squares that its mean may make up: some 30 deviations from the shift.
_FAR_OFF_CENTRE = 0.999
_COARSE_ROUNDING = 1e-9  # beyond this a variable is float32


def whole_limit(rounding: Lane) -> Lane:
    """The size from which every value of a variable's type is whole, so that being whole shows nothing."""
    return pick(rounding > _COARSE_ROUNDING, 2.0**24, 2.0**53)


def power_of_two_against(size: float) -> float:
    """A power of four that brings `size` near 1. Its square root is exact, as the weights need."""
    if not 0 < size < math.inf:
        return 1.0
    return math.ldexp(1.0, min(max(-math.frexp(size)[1] // 2 * 2, -1000), 1000))


def powers_of_two_against(sizes: Floats) -> Floats:
    """`power_of_two_against` for an array, outside kernels."""
    exponents = np.clip(-np.frexp(sizes)[1] // 2 * 2, -1000, 1000)
    return np.where((sizes > 0) & (sizes < math.inf), np.ldexp(1.0, exponents), 1.0)


def choose_scaling(feed: Feed, summary: Floats, scaling: Floats) -> None:
    """Shift each variable by its mean, coarsely rounded so that short numbers stay short."""
    for column in range(1, len(feed.sources)):
        least, most = summary[LEAST, column], summary[MOST, column]
        if not feed.sources[column, ADDRESS] or least > most or column == feed.count_column:
            continue
        if summary[FRACTION, column] == 0 and max(most, -least) < whole_limit(scaling[ROUNDING, column]):
            scaling[ROUNDING, column] = 0.0
        if column == feed.weight_column:
            scaling[SCALE, column] = power_of_two_against(most)
        elif least == most:
            scaling[SHIFT, column], scaling[SCALE, column] = most, power_of_two_against(abs(most))
        else:
            scale, mean = power_of_two_against(most / 2 - least / 2), summary[SUM, column] / summary[SUM, 0]
            mean = min(max(mean, least), most) if mean == mean else least / 2 + most / 2
            scaling[SHIFT, column], scaling[SCALE, column] = (
                np.rint(mean * scale * 4096) / 4096 / scale,
                scale,
            )


def recentre(scaling: Floats, gram: Doubles, variables: int) -> bool:
    """Move to its weighted mean each shift that rows of little weight drew far away. Whether any moved."""
    moved = False
    for column in range(1, variables + 1):
        if gram[0, column, 0] ** 2 > _FAR_OFF_CENTRE * gram[0, 0, 0] * gram[0, column, column]:
            scale, mean = scaling[SCALE, column], divide(get(gram, column, 0), get(gram, 0, 0))
            shift = add(mean, (scaling[SHIFT, column] * scale, 0.0))[0] / scale
            moved = moved or shift != scaling[SHIFT, column]
            scaling[SHIFT, column] = shift
    return moved
