"""Numbers as people write them: separators, signs, currencies and units."""

import math
import re

import polars as pl

from lminfer.readers.cells import EXACT, nulled

# These patterns mean the same to Python and to polars.
CURRENCY = r"(?:(?:US|R|A|C|NZ|HK)?\$|[€£¥₹₩₽₺₪₫฿₱₦]|(?:USD|EUR|GBP|CHF|Rs\.?) )"
_UNIT = r"(?:[%‰$€£¥₹₩₽₺₪₫฿₱₦]|[A-Za-z°µμÅΩčł℃][A-Za-z°µμΩčł/²³]{0,11})"
_SPACED = r"[0-9]{1,3}(?:[ '’][0-9]{3})+"


def _digits(decimal: str, group: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    return rf"(?:(?:{grouped}|{_SPACED}|[0-9]+)(?:{decimal}[0-9]*)?|{decimal}[0-9]+)"


WITH_POINT = _digits(r"\.", ",")
WITH_COMMA = _digits(",", r"\.")
EITHER_WAY = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
_EXPONENT = r"(?:[eE][+-]?[0-9]+|[dD][+-][0-9]+)"
_AMOUNT = rf"(?:{CURRENCY} ?)?(?:{WITH_POINT}|{WITH_COMMA}){_EXPONENT}?(?: ?{_UNIT})?"
NUMBER = (
    rf"(?:[+-]? ?{_AMOUNT}|{CURRENCY} ?-{_AMOUNT}|{_AMOUNT}-|(?:{CURRENCY} ?)?\({_AMOUNT}\)"
    rf"|[+-]?(?i:inf|infinity)|{EXACT}.+)"
)
# As statistical offices write them: provisional, estimated, a break in the series and so on.
STATUS_LETTERS = r"[0-9] (?:b?c?d?e?f?p?r?u?|s)$"
_CORE = rf"([.,]?[0-9](?:[0-9.,]|[ '’][0-9])*{_EXPONENT}?|(?i:inf))"
_LOOKALIKES = dict(
    zip("−–‐‑‒－＋．，％＄￥\u202f\u2009\u2007０１２３４５６７８９", "------+.,%$¥   0123456789", strict=True)
)
_TO_ASCII = str.maketrans(_LOOKALIKES)
_SIMPLE = re.compile(r"-?[0-9]+(?:\.[0-9]+)?")


def is_number(cell: str) -> bool:
    """Whether a trimmed cell is a number in any spelling."""
    if _SIMPLE.fullmatch(cell):
        return True
    # Compiling the full pattern takes longer than reading a small clean file.
    return bool(re.match(r"\W*(?:\d|(?:US|R|A|C|NZ|HK)\$|(?:USD|EUR|GBP|CHF|Rs\.?) )", cell)) and bool(
        len(cell) < 400 and re.fullmatch(NUMBER, cell.replace("\xa0", " ").translate(_TO_ASCII))
    )


def decimal_mark(cell: str) -> str | None:
    """The decimal mark that a number proves, if it does."""
    found = re.search(r"[.,]?\d[\d.,]*", cell)
    if not found or cell.startswith(EXACT) or found[0].isdigit() or re.fullmatch(EITHER_WAY, found[0]):
        return None
    last = found[0].rstrip("0123456789")[-1:]
    return last if found[0].count(last) == 1 else {".": ",", ",": "."}.get(last)


def in_ascii(cells: pl.Series) -> pl.Series:
    """The cells with typographic signs and full-width digits replaced."""
    return cells.str.replace_many(_LOOKALIKES)


def digits_of(numbers: pl.Series) -> pl.Series:
    """The numbers without sign, currency and unit."""
    return numbers.str.replace(CURRENCY, "").str.extract(_CORE)


def units_of(numbers: pl.Series) -> pl.Series:
    """The currency or unit of each number; empty where there is none."""
    bare = numbers.str.replace(CURRENCY, "").str.replace(_CORE + "(?i:inity)?", "")
    currency = numbers.str.extract(f"({CURRENCY})").fill_null("")
    return (currency + bare).str.replace_all(f"[-+() {EXACT}]", "")


def parse_numbers(cells: pl.Series, decimal: str | None) -> pl.Series:
    """Tidy cells in any spelling as Float64, with null for those that are no numbers."""
    cells = in_ascii(cells)
    cells = cells.set(~cells.str.contains(f"^{NUMBER}$").fill_null(False), None)
    digits = digits_of(cells)
    if decimal == ",":
        swapped = digits.str.replace_many({".": "", ",": "."})
        digits = digits.zip_with(cells.str.starts_with(EXACT).fill_null(False), swapped)
    values = digits.str.replace_many([",", " ", "'", "’", "d", "D"], ["", "", "", "", "e", "e"]).cast(
        pl.Float64, strict=False
    )
    return (-values).zip_with(cells.str.contains(r"^[^0-9]*[-(]|-$").fill_null(False), values)


def without_codes(numbers: pl.Series, markers: tuple[str, ...] | None) -> pl.Series:
    """The numbers with null for NaN and for markers such as -999, however the file spells them."""
    if numbers.dtype.is_float() and math.isnan(numbers.sum()):
        numbers = numbers.fill_nan(None)
    if not markers:
        return numbers
    codes = pl.Series(markers, dtype=pl.String).cast(numbers.dtype, strict=False).cast(pl.Float64)
    return nulled(numbers, tuple(codes.drop_nulls()))
