"""Dates and durations in Stata, SPSS and SAS, which store numbers and name their meaning in a format."""

import re
from datetime import date
from typing import NamedTuple

import polars as pl

_SECOND, _DAY = 1_000_000, 86_400_000_000  # in microseconds
_1960, _GREGORIAN = date(1960, 1, 1), date(1582, 10, 14)


class Calendar(NamedTuple):
    """What one unit is in microseconds, and the day at zero: None for a duration."""

    unit: int
    origin: date | None
    whole_days: bool = False


_SAS_DATES = (
    r"DATE|DAY|DOWNAME|JUL(DAY|IAN)|YEAR|YYMON|MON(NAME|TH|YY)|QTRR?|(WEEK|WORD)DAT[EX]|WEEKDAY",
    r"(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?|YYWEEK|WEEK)[BCDNPSUVW]?",
    r"NLDATE\w*|EURDF\w+|([BE]|IS)8601DA|MINGUO|NENGO",
)
_SAS = {
    r"TIME(AMPM)?|TOD|HHMM|HOUR|MMSS|NLTIM\w*|([BE]|IS)8601(T[MZX]|LZ)": Calendar(_SECOND, None),
    r"DATETIME|DATEAMPM|MDYAMPM|DT\w+|NLDATM\w*|EURDFDT|([BE]|IS)8601(D[TNZX]|LX)": Calendar(_SECOND, _1960),
    "|".join(_SAS_DATES): Calendar(_DAY, _1960, whole_days=True),
}
_SPSS = {
    r"[DM]?TIME": Calendar(_SECOND, None),
    r"DATETIME|YMDHMS": Calendar(_SECOND, _GREGORIAN),
    r"[AEJS]?DATE|(Q|MO|WK)YR": Calendar(_SECOND, _GREGORIAN, whole_days=True),
}
_STATA = {
    r"%-?t[cC]([HhMmSsAaPp:._]+)": Calendar(1000, None),  # shown as a clock alone
    r"%-?t[cC].*": Calendar(1000, _1960),
    r"%-?t?d.*": Calendar(_DAY, _1960, whole_days=True),
}
_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2, "y": 1}
# Stata's %tC counts the leap second that came before each of these days.
_AFTER_LEAPS = sorted(
    [date(1900 + year, 7, 1) for year in (72, 81, 82, 83, 85, 92, 93, 94, 97, 112, 115)]
    + [date(1900 + year, 1, 1) for year in (*range(73, 81), 88, 90, 91, 96, 99, 106, 109, 117)]
)


def with_calendar(values: pl.Series, program: str, display: str) -> pl.Series:
    """The dates or durations that numbers stand for, if their format says so."""
    if program != "Stata":
        display = display.upper().rstrip("0123456789.")
    elif period := re.match(r"%-?t([wmqhy])", display):
        return _period_starts(values, _PERIODS_A_YEAR[period[1]])
    elif re.match(r"%-?tC", display):
        leaps = [(day - _1960).days * 86_400_000 + 1000 * n for n, day in enumerate(_AFTER_LEAPS, 1)]
        values = values.cast(pl.Float64)
        values = values - 1000 * pl.Series(leaps, dtype=pl.Float64).search_sorted(values, side="right")
    scales = {"Stata": _STATA, "SPSS": _SPSS, "SAS": _SAS}[program]
    scale = next((scale for pattern, scale in scales.items() if re.fullmatch(pattern, display)), None)
    if scale is None:
        return values
    # In two parts, since a float cannot hold the microseconds since 1582.
    whole = values.cast(pl.Float64).floor()
    ticks = whole.cast(pl.Int64) * scale.unit + ((values - whole) * scale.unit).round().cast(pl.Int64)
    if scale.origin is None:
        return ticks.cast(pl.Duration("us"))
    instants = (ticks + (scale.origin - date(1970, 1, 1)).days * _DAY).cast(pl.Datetime("us"))
    return instants.dt.date() if scale.whole_days else instants


def _period_starts(values: pl.Series, a_year: int) -> pl.Series:
    counts = pl.lit(values).cast(pl.Float64).floor().cast(pl.Int64)
    year, part = (counts if a_year == 1 else 1960 + counts // a_year), counts % a_year
    if a_year == 52:  # the last week of a year has the days that are left over
        return pl.select(pl.date(year, 1, 1) + pl.duration(weeks=part)).to_series()
    return pl.select(pl.date(year, 1 + part * (12 // a_year), 1)).to_series()
