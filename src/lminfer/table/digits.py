"""How many digits a number is shown with."""

import math
from collections.abc import Iterable
from itertools import repeat

import numpy as np

from lminfer.arrays import Floats

DIGITS = 5
FEWEST_DIGITS = 4
_SURE_DIGITS, _MOST_DIGITS = 15, 17
# A column shares its decimals until its largest number would need more digits than this.
_SHARED_DIGITS = 8
_SMALLEST_FIXED, _LARGEST_FIXED = -4, 8
_LARGEST_WHOLE = 1e15
_USUAL_ALPHAS = (0.1, 0.05, 0.01, 0.001)


def format_number(value: float, *, digits: int = DIGITS, beside: float = math.nan) -> str:
    """A number for a sentence: `digits` significant digits, with no trailing zeros.

    It gets more where three digits of an uncertainty `beside` it need them.

    >>> format_number(3.570202), format_number(252377.58), format_number(0.5), format_number(-1.25e-12)
    ('3.5702', '252378', '0.5', '-1.25e-12')
    """
    value = float(value) + 0.0  # Adding zero drops the sign of -0.0.
    if math.isnan(value):
        return "NaN"
    if 0 < beside < math.inf and 0 < abs(value) < math.inf:
        digits = min(max(digits, int(_digits_to_show(_exponents(value), beside, 3))), _MOST_DIGITS)
    if 10 ** (digits - 1) <= abs(value) < 10 ** (_LARGEST_FIXED + 1):
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def rounded(value: float, uncertainty: float, digits: int) -> str:
    """A value down to the last of `digits` significant digits of its uncertainty.

    >>> rounded(-0.0051234, 0.00041, 2), rounded(1234.567, 98.76, 3), rounded(3.21e-12, 4e-14, 2)
    ('-0.00512', '1234.6', '3.210e-12')
    """
    if not (math.isfinite(value) and 0 < uncertainty < math.inf):
        return format_number(value, digits=digits + 3)
    first = int(_exponents(max(abs(value), uncertainty), digits))
    last = first + 1 - min(int(_digits_to_show(first, uncertainty, digits)), _SURE_DIGITS)
    if _SMALLEST_FIXED - 1 <= first <= _LARGEST_FIXED or last <= 0 < first:
        return f"{value:z.{max(-last, 0)}f}"
    return f"{value:z.{max(int(_exponents(value, digits)) - last, 0)}e}" if abs(value) >= 10.0**last else "0"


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
    needed = _digits_to_show(exponents, _range(present), 2)
    if gaps is not None:
        needed = np.maximum(needed, _digits_to_show(exponents, gaps, 2))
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


def _exponents(values: Floats | float, digits: int = 9) -> Floats:
    """The power of ten of each leading digit, once rounded to some digits; zero where there is none."""
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1.0)
    exponents: Floats = np.floor(np.log10(sizes) - math.log10(1 - 0.5 * 10.0 ** -min(digits, 12)))
    return exponents


def _digits_to_show(exponents: Floats | int, uncertainty: Floats | float, digits: int) -> Floats:
    """The one rule of rounding: the significant digits that reach the last of an uncertainty's `digits`."""
    known = np.isfinite(uncertainty) & (uncertainty > 0)
    return np.where(known, exponents - _exponents(uncertainty, digits) + digits, 0)


def _range(values: Floats) -> Floats:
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


def percent(level: float) -> str:
    return f"{level * 100:.10g}%"
