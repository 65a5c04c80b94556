"""Taking single rows' values out of moments, before they are saved."""

import math
from dataclasses import replace

import numpy as np

from lminfer.fitting.labelling import named_columns
from lminfer.formula.schema import Schema
from lminfer.numerics.merging import in_scaling
from lminfer.numerics.moments import Moments
from lminfer.numerics.tiles import LEAST, MOST, SCALE, SHIFT

# A shift is a whole multiple of this in worked values, as when a scaling is first chosen.
_SHIFT_STEP = 2.0**-12


def _shift(moments: Moments, column: int) -> float:
    """The mean, rounded. A shift that is as good as that stays, and so then does every bit of the results."""
    shift, scale = moments.scaling[[SHIFT, SCALE], column].tolist()
    least, most = moments.summary[[LEAST, MOST], column].tolist()
    if least == most:
        return float(most)
    mean, step = moments.mean(column), _SHIFT_STEP / scale
    if shift == mean or (shift % step == 0 and abs(shift - mean) <= moments.deviation(column) / 4):
        return float(shift)
    return float(np.rint(mean / step) * step)


def _round_down(value: float, exponent: int) -> float:
    """To a multiple of a power of ten. A positive value stays so, for the sake of its logarithm."""
    from fractions import Fraction

    if value > 0:
        exponent = min(exponent, math.floor(math.log10(value)))
    step = Fraction(10) ** exponent
    rounded = Fraction(repr(value)) // step * step
    return float(rounded) if rounded > -1e308 else -math.inf


def coarse_range(least: float, most: float, unit: float = 1.0) -> tuple[float, float]:
    """A range rounded outward, to a power of ten of `unit` between 2% and 20% of its width."""
    fifth = (most / 5 - least / 5) / unit
    if not 0 < fifth < math.inf:
        return least, most
    exponent = math.floor(math.log10(fifth))
    lower, upper = _round_down(least / unit, exponent), 0.0 - _round_down(-most / unit, exponent)
    return min(lower * unit, least), max(upper * unit, most)


def without_row_values(schema: Schema, moments: Moments) -> Moments:
    numbers = schema.layout.variable_columns[: len(schema.variables)]
    scaling = moments.scaling.copy()
    scaling[SHIFT, numbers] = [_shift(moments, column) for column in numbers]
    if not np.array_equal(scaling, moments.scaling):
        moments = in_scaling(moments, scaling)
    summary = moments.summary.copy()
    for column in named_columns(schema):
        least, most = summary[[LEAST, MOST], column].tolist()
        summary[[LEAST, MOST], column] = coarse_range(least, most, float(schema.units[1, column]))
    return replace(moments, summary=summary)
