"""How closely figures must agree with a sum, and when that can be no accident."""

import math
from fractions import Fraction

import numpy as np

from lminfer.arrays import Bools, Floats, Ints

EXACT, ROUNDED = 1e-9, 5e-3  # relative errors of a sum
DIGITS_BEYOND_CHANCE = 4
_POWERS_OF_TEN = 10.0 ** np.arange(10)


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


def digits_of_means(figures: Floats, means: Floats, sds: Floats, numbering: Bools) -> Floats:
    """How many digits chance must get right for rows to hold these means; 0 for a row that does not.

    The last axis is that of the columns. Gaps count for nothing, as do figures that go on `numbering` rows.
    """
    unit, given = last_place(figures), ~(np.isnan(figures) | np.isnan(means) | numbering)
    if not (agree := ((abs(figures - means) <= 0.51 * unit) | ~given).all(-1)).any():
        return np.zeros(agree.shape)
    digits = np.log10(np.fmax(math.sqrt(2 * math.pi) * sds / unit, 1))  # by the normal density at the mean
    found: Floats = (digits * given).sum(-1) * agree
    return found


def unshared_spread(rows: Floats) -> Floats:
    """The share of each column's standard deviation that is left, given the best predictor before it."""
    centred = np.nan_to_num(rows - np.nansum(rows, 0) / np.isfinite(rows).sum(0))
    scaled = np.nan_to_num(centred / np.linalg.norm(centred, axis=0))
    shares: Floats = np.sqrt(np.maximum(1 - np.tril((scaled.T @ scaled) ** 2, -1).max(1), 0))
    return shares


def digits_by_neighbours(figures: Floats, rows: Floats) -> float:
    """How rare a row is by its nearest neighbours, as counts that are mostly 0 are far from normal."""
    given = ~np.isnan(figures)
    widths = 1 + 2 * abs(rows - figures)[:, given] / last_place(figures[given])
    volumes = np.sort(np.log10(widths).sum(1))
    digits = volumes + np.log10(len(rows) / np.arange(1, len(rows) + 1))
    return float(np.fmin.reduce(digits[1:], initial=np.inf))  # one neighbour may be near by chance


def _steps(figure: float, part: float = 0) -> int:
    """The figure as a count of its last decimal place, or of a larger step that it shares with a part."""
    spelt = f"{abs(figure):.11e}"
    count = int(spelt[:13].replace(".", "").rstrip("0"))
    return min(count, (Fraction(spelt) / Fraction(f"{part:.11e}")).numerator) if part else count


def last_place(figures: Floats) -> Floats:
    """The last decimal place of each figure."""
    scaled = figures[..., None] * _POWERS_OF_TEN
    whole = abs(scaled - np.rint(scaled)) <= 1e-13 * abs(scaled)
    whole[..., -1] = True
    unit: Floats = 1 / _POWERS_OF_TEN[whole.argmax(-1)]
    return unit


def rounding_error(figures: Floats, unit: Floats, parts: Floats | Ints, share: float = ROUNDED) -> Floats:
    """How far rounding can take a total from the sum of its parts."""
    of_parts = unit * np.where(unit < 1, np.sqrt(parts), 0.51 * bool(share))
    rounding: Floats = np.maximum(of_parts, share * abs(figures))
    return rounding
