"""Dates, times of day and durations: held in microseconds, which floats keep exactly, and shown in days."""

import datetime
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.text.catalogue import data

TICKS_PER_DAY = 86_400_000_000.0
_EPOCH = datetime.datetime(1970, 1, 1)
# Of Python's calendar, in any zone.
_FIRST_DAY, _LAST_DAY = -719_161 * TICKS_PER_DAY, 2_932_895 * TICKS_PER_DAY
_QUARTER_HOUR = TICKS_PER_DAY / 96


def time_zone(name: str) -> datetime.tzinfo:
    if name.startswith(("+", "-")):
        return datetime.datetime.strptime(name, "%z").tzinfo or datetime.UTC
    import zoneinfo

    try:
        return datetime.UTC if name == "UTC" else zoneinfo.ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        raise Error(data.unknown_zone(name)) from None


def ticks(value: Any, zone: str | None = None) -> float:
    """A date, time or duration in microseconds. A date with no zone of its own is taken to be in `zone`."""
    if zone and isinstance(value, datetime.date) and not getattr(value, "tzinfo", None):
        clock = value.time() if isinstance(value, datetime.datetime) else datetime.time()
        value = datetime.datetime.combine(value, clock, time_zone(zone))
    if isinstance(value, np.datetime64):
        value = value - np.datetime64(0, "D")
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "us"))
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_EPOCH, value)
    if isinstance(value, datetime.datetime):
        value = value - _EPOCH.replace(tzinfo=datetime.UTC if value.tzinfo else None)
    elif isinstance(value, datetime.date):
        value = value - _EPOCH.date()
    return float(value / datetime.timedelta(microseconds=1))


def date_text(microseconds: float, zone: str | None = None) -> str:
    """ISO text. Outside UTC, it gives the local time and its offset."""
    if not _FIRST_DAY < microseconds < _LAST_DAY:
        return str(np.datetime64(int(microseconds // TICKS_PER_DAY), "D"))
    moment = _EPOCH + datetime.timedelta(microseconds=microseconds)
    if zone and not zone.endswith("UTC"):
        return moment.replace(tzinfo=datetime.UTC).astimezone(time_zone(zone)).isoformat(" ")
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def clock_text(microseconds: float) -> str:
    """A time of day or a duration, as 09:30:00 or 127:00:00.5."""
    minutes, rest = divmod(round(abs(microseconds)), 60_000_000)
    seconds = f"{rest / 1e6:09.6f}".rstrip("0").rstrip(".")
    return f"{'-' if microseconds < 0 else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds}"


def clock_ticks(text: str) -> float | None:
    """The microseconds in a time such as 9:30 or 127:00:00.5, if it is one."""
    if not (clock := re.fullmatch(r"(-?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?", text)):
        return None
    seconds = 3600 * int(clock[2]) + 60 * int(clock[3]) + float(clock[4] or 0)
    return round(seconds * (-1e6 if clock[1] else 1e6))


def sorted_levels(levels: Iterable[Any]) -> list[Any]:
    """In order, which for durations as `clock_text` spells them is that of their length."""
    ordered = sorted(levels)
    lengths = {}
    for level in ordered:
        length = clock_ticks(level) if isinstance(level, str) else None
        if length is None or clock_text(length) != level:
            return ordered
        lengths[level] = length
    return sorted(ordered, key=lengths.__getitem__)


def from_local(values: Floats, zone: str) -> Floats:
    """The instants at which a zone's clocks show some times."""
    # Clocks change on a quarter of an hour.
    starts, places = np.unique(values - values % _QUARTER_HOUR, return_inverse=True)
    offsets = [
        ticks(_EPOCH + datetime.timedelta(microseconds=start), zone) - start
        if _FIRST_DAY < start < _LAST_DAY
        else 0.0
        for start in starts.tolist()
    ]
    instants: Floats = values + np.take(offsets, places)
    return instants
