"""How many digits a number is shown with."""

import math
from collections.abc import Iterable
from itertools import repeat

import numpy as np

from lminfer.arrays import Floats

DIGITS = 5
FEWEST_DIGITS = 4
_MOST_DIGITS = 17
# A column shares its decimals until its largest number would need more digits than this.
_SHARED_DIGITS = 8
_SMALLEST_FIXED, _LARGEST_FIXED = -4, 8
_LARGEST_WHOLE = 1e15
_USUAL_ALPHAS = (0.1, 0.05, 0.01, 0.001)


def format_number(value: float, *, digits: int = DIGITS) -> str:
    """A number for a sentence: `digits` significant digits, with no trailing zeros.

    >>> format_number(3.570202), format_number(252377.58), format_number(0.5), format_number(-1.25e-12)
    ('3.5702', '252378', '0.5', '-1.25e-12')
    """
    value = float(value) + 0.0  # Adding zero drops the sign of -0.0.
    if math.isnan(value):
        return "NaN"
    if 10 ** (digits - 1) <= abs(value) < 10 ** (_LARGEST_FIXED + 1):
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def format_p(p: float) -> str:
    """A p-value to three significant digits, or more where three would round it onto a usual α.

    >>> format_p(0.02594), format_p(4.449e-10), format_p(0.050004), format_p(0.0)
    ('0.0259', '4.45e-10', '0.050004', '<1e-300')
    """
    if math.isnan(p):
        return "NaN"
    if p < 1e-300:
        return "<1e-300"
    for digits in range(3, 7):
        text = f"{p:.{digits - 1}e}" if p < 0.001 else f"{p:#.{digits}g}"
        if float(text) not in _USUAL_ALPHAS or math.isclose(float(text), p, rel_tol=1e-6):
            break
    return text


def p_statement(p: float) -> str:
    """As in "p = 0.0259" or "p < 1e-300"."""
    return f"p = {format_p(p)}".replace("= <", "< ")


def format_count(value: float) -> str:
    """Degrees of freedom or a number of rows: whole if it is, and else with few decimals."""
    if not abs(value) < _LARGEST_WHOLE or 0 < abs(value) < 0.1:
        return format_number(value, digits=3)
    if value == round(value):
        return str(round(value))
    return f"{value:.{2 if abs(value) < 100 else 1}f}"


def format_column(
    values: Floats, *, digits: int = DIGITS, gaps: Floats | None = None, decimals: int | None = None
) -> list[str]:
    """Numbers with shared decimals, enough to give the small ones `digits` digits where the large ones allow.

    A number gets more where it would keep under four significant digits (two, if `decimals` are set),
    or would not show its entry in `gaps`, such as the width of its interval.
    """
    values = values + 0.0
    sized = np.isfinite(values) & (values != 0)
    present = values[sized]
    if decimals is None and np.all((present == np.round(present)) & (np.abs(present) < _LARGEST_WHOLE)):
        return _written(values, repeat(".0f"))

    exponents = _exponents(values)
    needed = _digits_to_show(exponents, _spread(present))
    if gaps is not None:
        needed = np.maximum(needed, _digits_to_show(exponents, gaps))
    needed = np.clip(needed, FEWEST_DIGITS if decimals is None else 2, _MOST_DIGITS)
    scientific = (exponents < _SMALLEST_FIXED) | (exponents > np.maximum(_LARGEST_FIXED, needed - 1))
    if decimals is None:
        decimals = _shared_decimals(exponents[sized & ~scientific], digits)
    fixed_places = np.maximum(decimals, np.where(sized, needed - 1 - exponents, 0))
    places = np.where(scientific, np.maximum(needed, FEWEST_DIGITS) - 1, fixed_places).astype(int)
    specs = [f".{count}{kind}" for count in range(places.max(initial=0) + 1) for kind in "fe"]
    return _written(values, map(specs.__getitem__, (2 * places + scientific).tolist()))


def _written(values: Floats, specs: Iterable[str]) -> list[str]:
    words = list(map(float.__format__, values.tolist(), specs))
    for row in np.flatnonzero(np.isnan(values)):
        words[row] = "NaN"
    return words


def _exponents(values: Floats) -> Floats:
    """The power of ten of each leading digit; zero where there is none."""
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1.0)
    exponents: Floats = np.floor(np.log10(sizes) + 1e-9)  # 0.9999999999 is shown as 1.
    return exponents


def _digits_to_show(exponents: Floats, gaps: Floats) -> Floats:
    """The significant digits that reach down to the second digit of each gap."""
    return np.where(np.isfinite(gaps) & (gaps > 0), exponents - _exponents(gaps) + 2, 0)


def _spread(values: Floats) -> Floats:
    """The range of the values, or zero where they may differ by rounding error alone."""
    if not len(values):
        return np.zeros(1)
    low, high = float(values.min()), float(values.max())
    return np.array([high - low if high - low > 1e-10 * abs(high) else 0.0])


def _shared_decimals(exponents: Floats, digits: int) -> int:
    if not len(exponents):
        return 0
    # In a long column some value is always near zero, and must not set the decimals of all.
    small = np.sort(exponents)[len(exponents) // 10]
    return max(0, int(min(digits - 1 - small, _SHARED_DIGITS - 1 - exponents.max())))
