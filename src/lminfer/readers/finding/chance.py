"""How closely figures must agree with a sum, and when that can be no accident."""

import math
from fractions import Fraction

import numpy as np

from lminfer.arrays import Bools, Floats, Ints

EXACT, ROUNDED = 1e-9, 5e-3  # relative errors of a sum
DIGITS_BEYOND_CHANCE = 4


def beyond_chance(
    figures: Floats, agree: Bools, largest: Floats, parts: int, *, at_end: bool = False
) -> bool:
    """Whether a row with no label is a sum, given its figures that are and the largest part of each."""
    ratios = abs(figures[agree]) / largest[agree]
    # Designed values, such as 1, 2, 3 or a dilution in triplicate, add up by no accident.
    designed = np.isclose(2 * ratios, np.round(2 * ratios)) & np.isfinite(ratios)
    towering = bool((~designed & (ratios > 2)).any())
    others = np.count_nonzero(figures) - agree.sum()
    if parts < 2 or (designed.all() and parts < 10) or others > (agree.sum() if towering else 0):
        return False
    # Columns in proportion, such as a quantity and its cost, share one chance.
    steps = dict(zip(ratios.round(9), map(_steps, figures[agree], largest[agree]), strict=True))
    digits = sum(map(math.log10, steps.values() if largest.any() else map(_steps, figures[agree])))
    if towering:
        digits += math.log10(parts) * sum(ratio > 2 for ratio in steps)
    elif not at_end:
        digits -= math.log10(parts)  # each row has had its chance
    return bool(digits + at_end >= DIGITS_BEYOND_CHANCE or (ratios.max() > 20 and parts > 20))


def heads_a_group(values: Floats) -> bool:
    """A sign that the first value sums those that follow, up to some row, or sums them and their own sums."""
    first = abs(values[0])
    if first <= max(10, *abs(values[1:3])):
        return False
    below = np.cumsum(values[1:])
    return bool((abs(np.r_[below, below[-1] / 2] - values[0]) <= EXACT * first).any())


def _steps(figure: float, part: float = 0) -> int:
    """The figure as a count of its last decimal place, or of a larger step that it shares with a part."""
    spelt = f"{abs(figure):.11e}"
    count = int(spelt[:13].replace(".", "").rstrip("0"))
    return min(count, (Fraction(spelt) / Fraction(f"{part:.11e}")).numerator) if part else count


def last_place(figures: Floats) -> Floats:
    """The last decimal place of each figure."""
    unit = np.full(figures.shape, 1e-9)
    for decimals in range(8, -1, -1):
        unit[np.isclose(np.round(figures, decimals), figures, rtol=1e-13, atol=0)] = 10.0**-decimals
    return unit


def rounding_error(figures: Floats, unit: Floats, parts: Floats | Ints, share: float = ROUNDED) -> Floats:
    """How far rounding can take a total from the sum of its parts."""
    of_parts = unit * np.where(unit < 1, np.sqrt(parts), 0.51 * bool(share))
    rounding: Floats = np.maximum(of_parts, share * abs(figures))
    return rounding
