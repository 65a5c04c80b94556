"""Numbering the distinct values of an array, in linear time, and finding other values among them."""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import repeat

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints, aligned
from lminfer.columns import codes_seen
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import LANE_SECONDS, NUMBER_SECONDS
from lminfer.numerics.primitives import adjacent, greater, lanes, lesser, pick

# 2⁶⁴ over the golden ratio. The high bits of a product with it spread evenly, even for keys in steps.
SPREADER = np.uint64(0x9E3779B97F4A7C15)
# A table with an entry for every number in the keys' range may be this much longer than they are; more so
# where the other way is to sort them.
_MOST_GAPS, _MOST_GAPS_TO_SORT = 4, 20
_MANY_CODES = 100_000


class Numbering(ABC):
    """A value's number is its position in `distinct`."""

    distinct: AnyArray
    counts: Ints | None = None  # of each among the values numbered, if that came free

    @abstractmethod
    def find(self, values: AnyArray) -> Ints:
        """The positions of other values, as int32; −1 for one that is not there."""


class _Ranged(Numbering):
    """Whole numbers in a narrow range, which index a table directly. `counts` are of each in the range."""

    def __init__(self, least: int, counts: Ints) -> None:
        self.least, self.span, self.places = least, len(counts), None
        if counts.all():
            self.distinct, self.counts = np.arange(least, least + self.span), counts
        else:
            seen = np.flatnonzero(counts)
            self.distinct, self.counts, self.places = (
                seen + least,
                counts[seen],
                np.full(self.span, -1, np.int32),
            )
            self.places[seen] = np.arange(len(seen))

    def of_offsets(self, offsets: Ints) -> Ints:
        return offsets if self.places is None else recode_into(offsets, self.places, offsets)

    def find(self, values: AnyArray) -> Ints:
        return self.of_offsets(_offsets(values, self.least, self.span))


def _extent_of(values: Ints) -> tuple[int, int]:
    least = most = values[0]
    for r in adjacent(len(values)):
        least, most = lesser(least, values[r]), greater(most, values[r])
    return least, most


def _offsets_into(values: Ints, least: int, span: int, offsets: Ints) -> None:
    for r in lanes(len(values)):
        offset = values[r] - least
        offsets[r] = pick(np.uint64(offset) < np.uint64(span), offset, -1)


_extent, _subtracting = Kernel(_extent_of), Kernel(_offsets_into)


def new_codes(count: int) -> Ints:
    return np.empty(count, np.int32) if count < _MANY_CODES else aligned((count,), np.int32)


def _offsets(values: Ints, least: int, span: int) -> Ints:
    """From `least`; −1 outside the span. A difference that overflows is outside it too."""
    offsets, keys = new_codes(len(values)), _as_int64(values)
    _subtracting.for_job(len(values) * LANE_SECONDS)(keys, least, span, offsets)
    return offsets


def _as_int64(values: Ints) -> Ints:
    """Read-only, as a frame's columns are, so that a kernel is compiled for one type."""
    keys = np.ascontiguousarray(values, np.int64).view()
    keys.flags.writeable = False
    return keys


def _count_into(codes: Ints, counts: Ints) -> None:
    """From four places at once, so that sorted codes need not wait for their last count."""
    quarter = len(codes) // 4
    for r in range(quarter):
        for part in range(4):
            counts[np.uint64(codes[np.uint64(r + part * quarter)] + 1)] += 1
    for r in range(4 * quarter, len(codes)):
        counts[np.uint64(codes[r] + 1)] += 1


def _look_up(table: Ints, codes: Ints, out: Ints) -> None:
    for r in adjacent(len(codes)):
        out[r] = table[np.uint64(codes[r] + 1)]


_counting, _looking_up = Kernel(_count_into), Kernel(_look_up)


def count_codes(codes: Ints, size: int) -> Ints:
    """How many int32 codes there are of each number below `size`; −1 is left out."""
    if not _counting.compiles(len(codes) * NUMBER_SECONDS / 8):
        return np.bincount(codes + 1, minlength=size + 1)[1:]
    counts = np.zeros(size + 1, np.int64)
    _counting.compiled(codes, counts)
    return counts[1:]


def sums_by_level(codes: Ints, values: Floats | None, levels: int) -> Floats:
    """Rows whose code is −1 are left out. With no values, the rows are counted."""
    if values is None:
        return count_codes(codes, levels).astype(float)
    return np.bincount(np.add(codes, 1, dtype=np.intp), values, levels + 1)[1:].astype(float)


def recode_into(codes: Ints, targets: Ints, out: Ints) -> Ints:
    """Send int32 codes to their targets; −1 stays −1. NumPy's `take` would first widen them."""
    table = np.append(-1, targets).astype(np.int32)
    _looking_up.for_job(len(codes) * LANE_SECONDS / 2)(table, codes, out)
    return out


def paired(outer: Ints, inner: Ints, width: int) -> Ints:
    """One code for each pair of codes, where the inner are below `width`; −1 if either is."""
    joint: Ints = np.multiply(outer, width, dtype=np.int64)
    joint += inner
    if len(joint) and min(outer.min(), inner.min()) < 0:
        joint[(outer < 0) | (inner < 0)] = -1
    return joint


def ranked(codes: Ints, bound: int) -> tuple[Ints, Ints]:
    """The distinct ones of some codes below `bound`, in order, and each code's place among them; −1 stays."""
    if bound > min(_MOST_GAPS_TO_SORT * len(codes), 2**31 - 1):
        distinct, places = np.unique(np.append(codes, -1), return_inverse=True)
        return distinct[1:], places[:-1] - 1
    if (seen := codes_seen(codes, bound)).all():
        return np.arange(bound), codes
    distinct, places = np.flatnonzero(seen), np.empty(bound + 1, np.int32)
    places[distinct], places[-1] = np.arange(len(distinct)), -1
    return distinct, places[codes]


def _probe(values: Ints, slots: Ints, shift: int, distinct: Ints, adding: bool, codes: Ints) -> int:
    """Open addressing. A slot holds one more than a position in `distinct`. Returns how many were added."""
    count, last = 0, len(slots) - 1
    for r in range(len(values)):
        value = values[r]
        if r and value == values[r - 1]:
            codes[r] = codes[r - 1]
            continue
        at = np.int64((np.uint64(value & 0x7FFFFFFFFFFFFFFF) * SPREADER) >> np.uint64(shift))
        while slots[at] and distinct[slots[at] - 1] != value:
            at = (at + 1) & last
        if adding and not slots[at]:
            distinct[count] = value
            count += 1
            slots[at] = count
        codes[r] = slots[at] - 1
    return count


_probing = Kernel(_probe)


def hash_slots(most: int) -> tuple[Ints, int]:
    """Empty slots for up to so many keys, and the shift that takes a 64-bit hash to one of them."""
    bits = (most + most // 2).bit_length()
    return np.zeros(1 << bits, np.int32), 64 - bits


class _Hashed(Numbering):
    """Whole numbers that lie far apart, in the order in which they first come."""

    def __init__(self, most: int) -> None:
        self.slots, self.shift = hash_slots(most)
        self.distinct = np.empty(most, np.int64)

    def probe(self, values: Ints, *, adding: bool) -> Ints:
        codes, keys = np.empty(len(values), np.int32), _as_int64(values)
        run = _probing.for_job(len(values) * NUMBER_SECONDS / 2)
        count = run(keys, self.slots, self.shift, self.distinct, adding, codes)
        if adding:
            self.distinct = self.distinct[:count].copy()
        return codes

    def find(self, values: AnyArray) -> Ints:
        return self.probe(values, adding=False)


class _Listed(Numbering):
    """Any values that Python can hash, in the order in which they first come."""

    def __init__(self, distinct: AnyArray) -> None:
        self.distinct = distinct

    @cached_property
    def _places(self) -> dict[object, int]:
        return {value: at for at, value in enumerate(self.distinct.tolist())}

    def find(self, values: AnyArray) -> Ints:
        return np.fromiter(map(self._places.get, values.tolist(), repeat(-1)), np.int32, len(values))


def _numbered_objects(values: AnyArray) -> tuple[Numbering, Ints]:
    """By their hashes, unless two share one: a dict of millions is three times slower."""
    if _probing.compiles_or_counts(len(values) * NUMBER_SECONDS / 2):
        hashed = _Hashed(len(values))
        codes = hashed.probe(np.fromiter(map(hash, values), np.int64, len(values)), adding=True)
        is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
        distinct = values[is_first]
        if (distinct[codes[~is_first]] == values[~is_first]).all():
            return _Listed(distinct), codes
    listed = _Listed(np.fromiter(dict.fromkeys(values.tolist()), object))
    return listed, listed.find(values)


def numbered(values: AnyArray) -> tuple[Numbering, Ints]:
    """The numbering of signed integers or of objects, and each value's number."""
    if values.dtype.hasobject:
        return _numbered_objects(values)
    values = _as_int64(values)
    least, most = map(int, _extent.for_job(len(values) * LANE_SECONDS / 8)(values)) if len(values) else (0, 0)
    if most - least < min(_MOST_GAPS * len(values) + 1024, 2**31 - 1):
        offsets = _offsets(values, least, most - least + 1)
        ranged = _Ranged(least, count_codes(offsets, most - least + 1))
        return ranged, ranged.of_offsets(offsets)
    hashed = _Hashed(len(values))
    return hashed, hashed.probe(values, adding=True)
