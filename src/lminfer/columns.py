"""The two forms that every column takes, with the meaning that its source declares."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.errors import Error
from lminfer.text.catalogue import data
from lminfer.times import clock_text, date_text, from_local

Kind: TypeAlias = Literal["number", "date", "text", "boolean"]
# What a column of kind "date" measures.
Temporal: TypeAlias = Literal["instant", "duration", "time of day"]

BLANKS = " \t\n\r\f\v\0\x1a\xa0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
# How far a float of so many bytes may be from the number meant: for a double, after a few operations or 15
# printed digits.
ROUNDING = {8: 3e-15, 4: 1e-7, 2: 5e-4}
_SHORT_FLOATS = {"f": ROUNDING[4], "e": ROUNDING[2]}


class Numbers(NamedTuple):
    """Values in the source's own numeric type, with NaN for a missing one."""

    values: AnyArray
    kind: Kind = "number"
    temporal: Temporal = "instant"
    zone: str | None = None  # such as "Asia/Kolkata" or "+05:30"; the values are then in UTC
    # The exact values, where `values` had to round them: long integers with gaps, or instants in nanoseconds.
    integers: AnyArray | None = None

    @property
    def precision(self) -> type[np.floating[Any]]:
        """The type to round a constant to before the column is compared with it."""
        dtype = self.values.dtype
        return dtype.type if dtype.kind == "f" and dtype.itemsize < 8 else np.float64

    @property
    def rounding(self) -> float:
        """The relative error of the values."""
        return _SHORT_FLOATS.get(self.values.dtype.char, ROUNDING[8])

    @property
    def as_integers(self) -> AnyArray | None:
        """The values as integers, if that is their type. A missing row holds 0."""
        if self.kind == "date":
            return None
        return self.values if self.values.dtype.kind in "iu" else self.integers

    @property
    def entries(self) -> AnyArray:
        """What either kind of column has for each row."""
        return self.values


class Labels(NamedTuple):
    """Positions in a list of distinct levels, with −1 for a missing one."""

    codes: Ints
    levels: Sequence[Any]
    kind: Kind = "text"
    ordered: bool = False  # whether the source declares these levels, in this order

    @property
    def entries(self) -> AnyArray:
        """What either kind of column has for each row."""
        return self.codes


Column: TypeAlias = Numbers | Labels


def absent(column: Column) -> Bools:
    return np.isnan(column.values) if isinstance(column, Numbers) else column.codes < 0


def is_blank(column: Column) -> bool:
    """Whether there is no value at all, in which case the column's kind means nothing."""
    lacks_first = math.isnan(column.values.item(0)) if isinstance(column, Numbers) else column.codes[0] < 0
    return bool(lacks_first and absent(column).all())


def unnamed(role: str) -> str:
    """The name of the column that holds weights, say, which were given as values."""
    return f"({role})"


def tidy(text: str) -> str:
    """A name or a level, trimmed, with plain spaces, and in Unicode's composed form."""
    return unicodedata.normalize("NFC", text.strip().strip(BLANKS).replace("\xa0", " "))


def all_tidy(texts: Sequence[str]) -> bool:
    """Whether `tidy` would change none of them. It asks in bulk, since levels may be millions."""
    joined = "".join(texts)
    if "\xa0" in joined or not unicodedata.is_normalized("NFC", joined):
        return False
    return sum(map(len, map(str.strip, map(str.strip, texts), repeat(BLANKS)))) == len(joined)


def recode(codes: Ints, targets: Sequence[int] | Ints) -> Ints:
    """Codes sent to their targets; −1 stays −1."""
    return np.append(targets, -1).astype(np.int32).take(codes)


def codes_among(column: Labels, levels: Sequence[Any]) -> Ints:
    """Each value's position among other levels; −1 if it is missing or not one of them."""
    places = {level: at for at, level in enumerate(levels)}
    return recode(column.codes, [places.get(level, -1) for level in column.levels])


def rearranged(column: Column, arrange: Callable[[AnyArray], AnyArray]) -> Column:
    """The same column, with a function applied to each array that has one entry a row."""
    if isinstance(column, Labels):
        return column._replace(codes=arrange(column.codes))
    integers = None if column.integers is None else arrange(column.integers)
    return column._replace(values=arrange(column.values), integers=integers)


def taken(column: Column, rows: Ints | slice) -> Column:
    return rearranged(column, lambda values: values[rows])


def with_gaps(integers: AnyArray, missing: Bools) -> Numbers:
    """Integers, of which some are missing whatever is stored for them."""
    values = integers.astype(np.float64)
    values[np.flatnonzero(missing)] = np.nan
    if max(-np.fmin.reduce(values, initial=0), np.fmax.reduce(values, initial=0)) >= 2.0**53:
        return Numbers(values, integers=np.where(missing, 0, integers))
    return Numbers(values)


def relabel(column: Labels, levels: Sequence[Any]) -> Labels:
    """Give the levels new names. Equal names are joined, and None is missing."""
    places: dict[Any, int] = {}
    targets = [-1 if level is None else places.setdefault(level, len(places)) for level in levels]
    codes = column.codes if len(places) == len(levels) else recode(column.codes, targets)
    return column._replace(codes=codes, levels=list(places))


def merged_order(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """The levels that two parts of the data declare, in an order that both keep if there is one."""
    known, others = set(first), set(second)
    if others <= known or known <= others:
        return list(first if others <= known else second)
    # Levels that neither part puts in order are sorted, if the parts' own are.
    with suppress(TypeError):
        if list(first) == sorted(first) and list(second) == sorted(second):
            return sorted(known | others)
    before: dict[Any, list[Any]] = {}
    waiting: list[Any] = []
    for level in second:
        if level in known:
            before[level], waiting = waiting, []
        else:
            waiting.append(level)
    return [new for level in first for new in (*before.get(level, ()), level)] + waiting


def codes_seen(codes: Ints, count: int) -> Bools:
    """Whether each number below `count` is among the codes; −1 is ignored."""
    seen = np.zeros(count + 1, np.bool_)
    # A sample usually shows them all.
    for step in (1 + len(codes) // (32 * len(seen)), 1):
        seen[codes[::step]] = True
        if seen[:-1].all():
            break
    return seen[:-1]


def without_unused(column: Labels) -> Labels:
    if (seen := codes_seen(column.codes, len(column.levels))).all():
        return column
    levels = [column.levels[at] for at in np.flatnonzero(seen).tolist()]
    return column._replace(codes=recode(column.codes, np.where(seen, np.cumsum(seen) - 1, -1)), levels=levels)


def time_text(microseconds: float, column: Numbers) -> str:
    """A value of a column of dates, times or durations."""
    is_instant = column.temporal == "instant"
    return date_text(microseconds, column.zone) if is_instant else clock_text(microseconds)


def in_zone(column: Numbers, zone: str | None) -> Numbers:
    """The same instants in another zone. Times with no zone are read on that zone's clocks."""
    if zone and not column.zone:
        return Numbers(from_local(column.values, zone), column.kind, column.temporal, zone)
    return column._replace(zone=zone)


def as_identifiers(column: Column, name: str) -> Labels:
    """`as_labels`, refusing long numbers that passing through floats may have joined."""
    floats = isinstance(column, Numbers) and column.kind == "number" and column.as_integers is None
    if floats and float(np.fmax.reduce(abs(column.entries))) >= 2.0**53:
        raise Error(data.long_identifiers(name))
    return as_labels(column)


def as_level(number: float) -> float:
    """To 14 digits, so that 0.1·3 is 0.3. Large numbers keep them all, as they are times or identifiers."""
    if isinstance(number, float) and abs(number) < 1e8:
        number = float(f"{number:.14g}")
    return int(number) if abs(number) < 2**53 and number == int(number) else number


def as_labels(column: Column) -> Labels:
    """A column as a factor: each distinct value is a level, and a whole number is an int."""
    if isinstance(column, Labels):
        return column
    values, missing = column.values if column.as_integers is None else column.as_integers, absent(column)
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
        joined = relabel(Labels(codes, levels), list(map(as_level, levels)))
        codes, levels = joined.codes, list(joined.levels)
    if len(present) < len(values):
        codes, compact = np.full(len(values), -1, np.int32), codes
        codes[~missing] = compact
    return Labels(
        codes, [time_text(v, column) for v in levels] if column.kind == "date" else levels, column.kind
    )
