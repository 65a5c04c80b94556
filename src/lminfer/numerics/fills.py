"""Customary codes for a missing value, such as -999, where they lie far from a column's other values."""

import math
import sys
from collections.abc import Iterable

import numpy as np

from lminfer.arrays import AnyArray

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 11) for part in range(5)]
# Surveys give "refused" and "don't know" codes of their own, such as 77 or 998.
_SURVEYS = [int(digit * more + last) for more in range(1, 6) for digit, last in ("77", "88", "97", "98")]
_OTHERS = [999.25, 32767, 32768, 65535, 2**31 - 1, 2**31, 1e20, *(float(f"1e{n}") for n in range(30, 38))]
# The largest floats, and the fill value of netCDF, as programs print them.
_HUGE = [1e38, 1e99, 9.9e37, 9.96921e36, 9.969209968386869e36, 3.4e38, 3.40282e38, 3.402823e38, 3.4028235e38]
_SPELT = [
    -9.0,
    -9.9,
    -9.99,
    -9.999,
    *(
        sign * float(code)
        for code in (*_NINES, *_SURVEYS, *_OTHERS, *_HUGE, sys.float_info.max)
        for sign in (1, -1)
    ),
]
# Round numbers such as -1e10 and -9.99e8 can be true values, so they count only if they dwarf the others.
_ROUND = frozenset(
    code
    for digits in ("1", "9", "9.9", "9.99", "9.999", "9.9999")
    for power in (*range(3, 39), 99, 100, 200, 300)
    for code in (float(f"{digits}e{power}"), float(f"-{digits}e{power}"))
    if not 0 < code < 1e6
).difference(_SPELT)
# Each code, also as float32 holds it unless that is an ordinary number, and the code that it stands for.
CODES = {
    single: code
    for code in (*_ROUND, *_SPELT)
    if abs(code) < 3.403e38 and (abs(single := float(np.float32(code))) > 1e10 or not single.is_integer())
} | {code: code for code in (*_ROUND, *_SPELT)}


class Extremes:
    """The codes at the ends of a column, each with its first row, and the range of the other values."""

    def __init__(self) -> None:
        self.codes: dict[float, int] = {}
        self.least, self.most = math.inf, -math.inf

    @classmethod
    def of_all(cls, parts: Iterable["Extremes"]) -> "Extremes":
        whole = cls()
        for part in parts:
            whole.codes = part.codes | whole.codes
            whole.widen(part.least, part.most)
        return whole

    def add(self, values: AnyArray, start: int = 0) -> None:
        others = values[np.isfinite(values)]
        while len(others):
            ends = others.min(), others.max()
            if (code := next((end for end in ends if float(end) in CODES), None)) is None:
                self.widen(*map(float, ends))
                return
            self.codes.setdefault(float(code), start + int((values == code).argmax()))
            others = others[others != code]

    def widen(self, least: float, most: float) -> None:
        """A shortcut for values that have no code at either end."""
        self.least, self.most = min(self.least, least), max(self.most, most)

    def is_far(self, code: float) -> bool:
        span = self.most - self.least
        if CODES[code] in _ROUND:
            smaller = [abs(other) for other in self.codes if abs(other) < abs(code)]  # as in dilutions
            largest = max(-self.least, self.most, *smaller)
            return span > 0 and abs(code) > (100 if code < 0 else 10_000) * largest
        if code <= -99:  # few true values are so large, let alone negative among positive ones
            return span > 0 and (self.least - code > span or self.least >= 0)
        return span > 0 and max(code - self.most, self.least - code) > (2 if code < 0 else 3) * span

    def fills(self, whole: "Extremes | None" = None) -> dict[str, int]:
        """The codes that are far from the other values, here or in the `whole`, each with its first row."""
        far = sorted((row, code) for code, row in self.codes.items() if (whole or self).is_far(code))
        if all(code in _SURVEYS and code < 100 for _, code in far):  # too common as values to count alone
            return {}
        return {repr(CODES[code]).removesuffix(".0"): row for row, code in far}
