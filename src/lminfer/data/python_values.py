"""Columns of plain Python values."""

import datetime
import numbers
from decimal import Decimal
from typing import Any

import numpy as np

from lminfer.arrays import Ints
from lminfer.columns import (
    Column,
    Labels,
    Numbers,
    Temporal,
    all_tidy,
    recode,
    relabel,
    tidy,
    with_gaps,
)
from lminfer.errors import Error, type_of
from lminfer.text.catalogue import data
from lminfer.times import ticks

BOOLEANS = (False, True)
_NUMBER_TYPES = (numbers.Real, Decimal, np.bool_)


def text_labels(codes: Ints, levels: list[str], ordered: bool = False) -> Labels:
    """From distinct levels."""
    if all(levels) and all_tidy(levels):
        return Labels(codes, list(map(str.strip, levels)), "text", ordered)  # as plain str, if they were not
    return relabel(Labels(codes, levels, "text", ordered), [tidy(level) or None for level in levels])


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def _temporal(value: Any) -> Temporal:
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return "duration"
    return "time of day" if isinstance(value, datetime.time) else "instant"


def zone_name(zone: Any) -> str | None:
    """The name of a zone of zoneinfo, pytz or dateutil; or else its offset."""
    if zone is None:
        return None
    path = getattr(zone, "_filename", "").partition("zoneinfo/")[2]
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None) or path:
        return str(name)
    offset = datetime.datetime(2000, 1, 1, tzinfo=zone).isoformat()[19:]
    return "UTC" if offset == "+00:00" else offset


def from_objects(items: list[Any], name: str) -> Column:
    if items and type(items[0]) is float and set(map(type, items)) <= {float, type(None)}:
        return Numbers(np.array(items, np.float64))  # which seldom repeat
    try:
        distinct = dict.fromkeys(items)
        present = [value for value in distinct if not _is_missing(value)]
    except (TypeError, ValueError):
        raise Error(data.unusable_type(name, "lists or other containers")) from None
    places = dict.fromkeys(distinct, -1) | {value: at for at, value in enumerate(present)}
    codes = np.fromiter(map(places.__getitem__, items), np.int32, len(items))
    if present and all(isinstance(value, str) for value in present):
        return text_labels(codes, present)
    if present and all(type(value).__name__ == "Interval" for value in present):  # the bins of pandas.cut
        return text_labels(codes, list(map(str, present)))
    if present and all(isinstance(value, bool | np.bool_) for value in present):
        return Labels(recode(codes, list(map(int, present))), BOOLEANS, "boolean")
    moments = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
    if present and all(isinstance(value, moments) for value in present):
        values = np.array([*map(ticks, present), np.nan]).take(codes)
        return Numbers(values, "date", _temporal(present[0]), zone_name(getattr(present[0], "tzinfo", None)))
    stray = next((at for at, value in enumerate(present) if not isinstance(value, _NUMBER_TYPES)), None)
    if stray is None:
        try:
            if present and all(isinstance(v, numbers.Integral) and abs(int(v)) < 2**63 for v in present):
                integers = np.array(present, np.int64).take(codes)
                return Numbers(integers) if len(present) == len(distinct) else with_gaps(integers, codes < 0)
            narrow = {type(value) for value in present} in ({np.float32}, {np.float16})
            dtype = type(present[0]) if narrow else float
            return Numbers(np.array([*map(float, present), np.nan], dtype).take(codes))
        except OverflowError:
            raise Error(data.number_too_large(name)) from None
    value = present[stray]
    if not isinstance(value, (str, *moments)):
        raise Error(data.unusable_type(name, type_of(value)))
    other = next(item for item in present if type(item) is not type(value))
    raise Error(data.mixed_types(name, str(value), str(other)))
