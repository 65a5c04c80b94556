"""Taking single rows' values out of moments, before they are saved."""

import math
from dataclasses import replace

import numpy as np

from lminfer.formula.schema import Schema
from lminfer.numerics.moments import Moments, in_frame
from lminfer.numerics.tiles import LEAST, MOST, SCALE, SHIFT
from lminfer.storage.labelling import named_lines

# A shift is a whole multiple of this in worked values, as when a frame is first chosen.
_SHIFT_STEP = 2.0**-12


def _shift(moments: Moments, line: int) -> float:
    """The mean, rounded. A shift that is as good as that stays, and so then does every bit of the results."""
    shift, scale = moments.frame[[SHIFT, SCALE], line].tolist()
    least, most = moments.summary[[LEAST, MOST], line].tolist()
    if least == most:
        return float(most)
    mean, step = moments.mean(line), _SHIFT_STEP / scale
    if shift == mean or (shift % step == 0 and abs(shift - mean) <= moments.deviation(line) / 4):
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
    lines = schema.layout.variable_lines[: len(schema.variables)]
    frame = moments.frame.copy()
    frame[SHIFT, lines] = [_shift(moments, line) for line in lines]
    if not np.array_equal(frame, moments.frame):
        moments = in_frame(moments, frame)
    summary = moments.summary.copy()
    for line in named_lines(schema):
        least, most = summary[[LEAST, MOST], line].tolist()
        summary[[LEAST, MOST], line] = coarse_range(least, most, float(schema.units[1, line]))
    return replace(moments, summary=summary)
