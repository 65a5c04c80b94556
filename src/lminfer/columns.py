"""The two forms that every column takes, whatever it was read from."""

import datetime
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.errors import Error, quoted

Kind: TypeAlias = Literal["number", "date", "text", "boolean"]

# Dates, times and durations are held in microseconds, which floats keep exactly, and shown in days.
TICKS_PER_DAY = 86_400_000_000.0
_EPOCH = datetime.datetime(1970, 1, 1)


class Numbers(NamedTuple):
    """Values of any numeric type, with NaN for a missing one."""

    values: AnyArray
    kind: Kind = "number"


class Labels(NamedTuple):
    """Positions in a list of distinct levels, with −1 for a missing one."""

    codes: Ints
    levels: Sequence[Any]
    kind: Kind = "text"
    ordered: bool = False


Column: TypeAlias = Numbers | Labels


def absent(column: Column) -> Bools:
    return np.isnan(column.values) if isinstance(column, Numbers) else column.codes < 0


def is_blank(column: Column) -> bool:
    """Whether there is no value at all, in which case the column's kind means nothing."""
    first = column[0][0]
    return bool((first != first if isinstance(column, Numbers) else first < 0) and absent(column).all())


def unnamed(role: str) -> str:
    """The name of the column that holds weights, say, which were given as values."""
    return f"({role})"


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def recode(codes: Ints, targets: Sequence[int] | Ints) -> Ints:
    """Codes sent to their targets; −1 stays −1."""
    return np.append(targets, -1).astype(np.int32).take(codes)


def codes_among(column: Labels, levels: Sequence[Any]) -> Ints:
    """Each value's position among other levels; −1 if it is missing or not one of them."""
    places = {level: at for at, level in enumerate(levels)}
    return recode(column.codes, [places.get(level, -1) for level in column.levels])


def with_values(column: Column, values: AnyArray) -> Column:
    return Numbers(values, column.kind) if isinstance(column, Numbers) else Labels(values, *column[1:])


def taken(column: Column, rows: Ints | slice) -> Column:
    return with_values(column, column[0][rows])


def relabel(column: Labels, levels: Sequence[Any]) -> Labels:
    """Give the levels new names. Equal names are joined, and None is missing."""
    places: dict[Any, int] = {}
    targets = [-1 if level is None else places.setdefault(level, len(places)) for level in levels]
    codes = column.codes if len(places) == len(levels) else recode(column.codes, targets)
    return column._replace(codes=codes, levels=list(places))


def without_unused(column: Labels) -> Labels:
    seen = np.zeros(len(column.levels) + 1, np.bool_)
    # A sample usually shows every level.
    for step in (1 + len(column.codes) // (32 * len(seen)), 1):
        seen[column.codes[::step]] = True
        if seen[:-1].all():
            return column
    levels = [column.levels[at] for at in np.flatnonzero(seen[:-1]).tolist()]
    return column._replace(
        codes=recode(column.codes, np.where(seen, np.cumsum(seen) - 1, -1)[:-1]), levels=levels
    )


def ticks(value: Any) -> float:
    """A date, time or duration in microseconds."""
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


def date_text(microseconds: float) -> str:
    return (_EPOCH + datetime.timedelta(microseconds=microseconds)).isoformat(" ").removesuffix(" 00:00:00")


def as_identifiers(column: Column, name: str) -> Labels:
    """`as_labels`, refusing long numbers that passing through floats may have joined."""
    floats = column.kind == "number" and column[0].dtype.kind == "f"
    if floats and float(np.fmax.reduce(abs(column[0]))) >= 2.0**53:
        raise Error(
            f"{quoted(name)} has numbers so large that floating point may not tell them apart. "
            "Give it as text, or as integers with none missing."
        )
    return as_labels(column)


def as_labels(column: Column) -> Labels:
    """A column as a factor: each distinct value is a level, and a whole number is an int."""
    if isinstance(column, Labels):
        return column
    values, missing = column.values, absent(column)
    present = values[~missing] if missing.any() else values
    least, most = (present.min().item(), present.max().item()) if len(present) else (0, -1)
    if most - least < 2 * len(values) and (values.dtype.kind in "iu" or (present == np.floor(present)).all()):
        # Codes in a narrow range need no sorting.
        offsets = present.astype(np.int64) - least if values.dtype.itemsize < 4 else present - least
        found = without_unused(Labels(offsets.astype(np.int32), range(int(least), int(most) + 1)))
        codes, levels = found.codes, list(found.levels)
    else:
        distinct, codes = np.unique(present, return_inverse=True)
        # A float32 0.1 is the level 0.1, not 0.100000001.
        levels = [float(str(v)) for v in distinct] if values.dtype.char in "ef" else distinct.tolist()
        levels = [int(v) if abs(v) < 2**53 and v == int(v) else v for v in levels]
    if len(present) < len(values):
        codes, compact = np.full(len(values), -1, np.int32), codes
        codes[~missing] = compact
    return Labels(codes, [date_text(v) for v in levels] if column.kind == "date" else levels, column.kind)
