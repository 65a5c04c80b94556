"""Rounding an estimate to the digits that its uncertainty supports."""

import math

from lminfer.table import format_number

_MOST_DIGITS = 15
_SMALLEST_FIXED, _LARGEST_FIXED = -5, 8


def _exponent(value: float, digits: int) -> int:
    """The power of ten of the leading digit, after rounding."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])


def rounded(value: float, uncertainty: float, digits: int) -> str:
    """A value down to the last of `digits` significant digits of its uncertainty.

    >>> rounded(-0.0051234, 0.00041, 2), rounded(1234.567, 98.76, 3), rounded(3.21e-12, 4e-14, 2)
    ('-0.00512', '1234.6', '3.210e-12')
    """
    if not (math.isfinite(value) and 0 < uncertainty < math.inf):
        return format_number(value, digits=digits + 3)
    last = _exponent(uncertainty, digits) - digits + 1
    first = _exponent(max(abs(value), uncertainty), digits)
    last = max(last, first - _MOST_DIGITS + 1)
    if _SMALLEST_FIXED <= first <= _LARGEST_FIXED or last <= 0 < first:
        return f"{value:z.{max(-last, 0)}f}"
    return f"{value:z.{max(_exponent(value, digits) - last, 0)}e}" if abs(value) >= 10.0**last else "0"
