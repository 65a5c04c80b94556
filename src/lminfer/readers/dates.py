"""Dates and times in their usual spellings."""

import re

import polars as pl

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + r"|sept)\.?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_PART = "[0-9]{1,2}"
_DAY = f"{_PART}(?:st|nd|rd|th)?"
_CLOCK = rf"{_PART}:[0-9]{{2}}(?::[0-9]{{2}}(?:[.,][0-9]{{1,9}})?)?(?: ?[ap]m)?"
_ZONE = "(?: ?(?:z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?))"
_AT = f"(?:(?:t|,? +){_CLOCK}{_ZONE}?)?"

# These patterns mean the same to Python and to polars.
TIME = f"(?i:{_CLOCK})"
DURATION = r"(-)?(?:([0-9]{1,5}) days?,? )?([0-9]{1,6}):([0-5][0-9]):([0-5][0-9](?:[.,][0-9]{1,9})?)"
OPEN_DATE = (  # the order of its parts is open to doubt
    rf"(?i:(?:{_PART}/{_PART}/{_YEAR}|{_PART}-{_PART}-[0-9]{{4}}|{_PART}\. ?{_PART}\. ?[0-9]{{4}}"
    rf"|[0-9]{{2}}[.-][0-9]{{2}}[.-][0-9]{{2}}){_AT})"
)
CLEAR_DATE = (
    rf"(?i:(?:[0-9]{{4}}[-/.]{_PART}[-/.]{_PART}|[0-9]{{4}}[-/ ]{_MONTH}[-/ ]{_PART}"
    rf"|{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_YEAR}|{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}){_AT})"
)
_ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:([T ])[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,6})?(Z)?)?"
_PLACES = {"day-first": (3, 2, 1), "month-first": (3, 1, 2), "year-first": (1, 2, 3)}


def is_moment(cell: str) -> bool:
    """Whether a trimmed cell is spelt like a date or a time."""
    if re.fullmatch(_ISO, cell):
        return True
    return bool(len(cell) < 60 and re.search(r"\d\D+\d", cell)) and bool(
        re.fullmatch(f"{CLEAR_DATE}|{OPEN_DATE}|{TIME}|{DURATION}", cell)
    )


def parse_times(cells: pl.Series) -> pl.Series:
    """Tidy cells as times of day, with null for those that are none."""
    cell = pl.first().str.to_lowercase()
    clock = pl.when(cell.str.contains(f"^{TIME}$")).then(_since_midnight(cell))
    return cells.to_frame().select(clock.dt.total_nanoseconds().cast(pl.Time)).to_series()


def parse_durations(cells: pl.Series) -> pl.Series:
    """Tidy cells such as 27:02:05 as durations, with null for those that are none."""
    sign, *parts = cells.str.replace(r",([0-9])", ".$1").str.extract_groups(f"^{DURATION}$").struct.unnest()
    days, hours, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    length = ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds
    return (length.zip_with(sign.is_null(), -length) * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def parse_iso(cells: pl.Series) -> pl.Series | None:
    """As datetimes, if all the cells are true dates in one of ISO's forms."""
    first = next(filter(None, cells.head(20).to_list()), "")
    if not (found := re.fullmatch(_ISO, first)):
        return None
    form = "%Y-%m-%d" + (f"{found[1]}%H:%M:%S" if found[1] else "") + ("%.f" if found[2] else "")
    form += found[3] or ""
    if not cells.str.contains(f"^{_ISO}$").all():  # polars would take a year of two digits
        return None
    moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return moments if moments.null_count() == cells.null_count() else None


def parse_dates(cells: pl.Series, order: str | None) -> pl.Series:
    """Tidy cells as datetimes, with null for those that are none. A time with a zone becomes UTC."""
    if (moments := parse_iso(cells)) is not None:
        return moments
    cell, day, clock = pl.col("cell"), pl.col("day"), pl.col("clock")
    at = f"(?:t|,? +)({_CLOCK}{_ZONE}?)$"
    parts = (
        cells.str.to_lowercase()
        .to_frame("cell")
        .with_columns(day=cell.str.replace(at, ""), clock=cell.str.extract(at))
    )
    year, month, number = _PLACES[order or "day-first"]
    numbered = r"^([0-9]+)\D+([0-9]+)\D+([0-9]+)$"
    named = day.str.extract("(" + "|".join(name[:3] for name in _MONTHS) + ")")
    month_number = named.replace_strict({name[:3]: str(i) for i, name in enumerate(_MONTHS, 1)}, default=None)
    pair = r"^\D*([0-9]+)\D+([0-9]+)$"
    year_leads = day.str.contains("^[0-9]{4}")
    spelt = (
        pl.when(named.is_not_null() & year_leads)
        .then(day.str.replace(pair, "${1}-m-${2}"))
        .when(named.is_not_null())
        .then(day.str.replace(pair, "${2}-m-${1}"))
        .when(year_leads)
        .then(day.str.replace(numbered, "${1}-${2}-${3}"))
        .otherwise(day.str.replace(numbered, f"${{{year}}}-${{{month}}}-${{{number}}}"))
    )
    iso = pl.concat_str(
        spelt.str.extract("^([0-9]+)-")
        .str.replace("^(69|[7-9].)$", "19${1}")
        .str.replace("^(..)$", "20${1}"),
        pl.coalesce(month_number, spelt.str.extract("-([0-9]+)-")),
        spelt.str.extract("-([0-9]{1,2})$"),
        separator="-",
    )
    midnight = iso.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    moment = (
        pl.when(clock.is_null()).then(midnight).otherwise(midnight + _since_midnight(clock) - _offset(clock))
    )
    return parts.select(
        pl.when(cell.str.contains(f"^(?:{CLEAR_DATE}|{OPEN_DATE})$")).then(moment)
    ).to_series()


def _since_midnight(clock: pl.Expr) -> pl.Expr:
    hours = clock.str.extract("^([0-9]{1,2}):").cast(pl.Int64)
    minutes = clock.str.extract("^[0-9]+:([0-9]{2})").cast(pl.Int64)
    seconds = clock.str.extract("^[0-9]+:[0-9]+:([0-9]{2}(?:[.,][0-9]+)?)").str.replace(",", ".")
    micros = (seconds.cast(pl.Float64).fill_null(0) * 1e6).round().cast(pl.Int64)
    half = clock.str.extract("([ap])m")
    valid = (hours < pl.when(half.is_null()).then(24).otherwise(13)) & (minutes < 60) & (micros < 60_000_000)
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + (half == "p").cast(pl.Int64) * 12)
    return pl.when(valid).then(pl.duration(hours=hours, minutes=minutes, microseconds=micros))


def _offset(clock: pl.Expr) -> pl.Expr:
    hours = clock.str.extract("[+-]([0-9]{2})").cast(pl.Int64).fill_null(0)
    minutes = clock.str.extract("[+-][0-9]{2}:?([0-9]{2})").cast(pl.Int64).fill_null(0)
    return pl.duration(
        minutes=(hours * 60 + minutes) * pl.when(clock.str.contains("-")).then(-1).otherwise(1)
    )
