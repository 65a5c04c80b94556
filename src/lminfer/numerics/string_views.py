"""Numbering the distinct strings of an Arrow string view array, which is how polars holds text.

A view is two words. The first has the string's length and first four bytes. The second has the rest of a
short string, or else the buffer and offset of a long one.
"""

import numpy as np

from lminfer.arrays import Ints
from lminfer.numerics.jit import Kernel
from lminfer.numerics.numbering import SPREADER, hash_slots, new_codes
from lminfer.numerics.primitives import memory

_MOST_INLINE_BYTES, _LOW_HALF = 12, 0xFFFFFFFF
_FEW_STRINGS = 20_000  # a first guess, since clearing slots for all the rows takes half the time
_POLARS_SECONDS = 1.2e-8  # to number one string


def _word(tail: int, length: int, at: int, buffers: Ints) -> np.uint64:
    """Eight bytes of a long string. Its last word overlaps the one before."""
    address = buffers[tail & _LOW_HALF] + (tail >> 32) + min(at, length - 8)
    return np.uint64(memory(address, 1, np.int64)[0])


def _mixed(hashed: np.uint64, word: np.uint64) -> np.uint64:
    return ((hashed >> np.uint64(32)) ^ hashed ^ word) * SPREADER


def _same_bytes(tail: int, other: int, length: int, buffers: Ints) -> bool:
    differing = np.uint64(0)
    for at in range(4, length, 8):
        differing |= _word(tail, length, at, buffers) ^ _word(other, length, at, buffers)
    return bool(differing == 0)


def _number_into(views: Ints, buffers: Ints, slots: Ints, shift: int, firsts: Ints, codes: Ints) -> int:
    """Open addressing. A slot holds one more than the first row that has its string. −1 if they fill up."""
    count, last = 0, np.uint64(len(slots) - 1)
    for r in range(len(codes)):
        head, tail = views[r, 0], views[r, 1]
        length, hashed = head & _LOW_HALF, np.uint64(head) * SPREADER
        if length <= _MOST_INLINE_BYTES:
            hashed = _mixed(hashed, np.uint64(tail))
        else:
            for at in range(4, length, 8):
                hashed = _mixed(hashed, _word(tail, length, at, buffers))
        slot = hashed >> np.uint64(shift)
        while slots[slot]:
            first = np.uint64(slots[slot] - 1)
            if views[first, 0] == head and (
                views[first, 1] == tail
                or (length > _MOST_INLINE_BYTES and _same_bytes(tail, views[first, 1], length, buffers))
            ):
                codes[r] = codes[first]
                break
            slot = (slot + np.uint64(1)) & last
        else:
            if count == len(firsts):
                return -1
            slots[slot], firsts[count], codes[r] = r + 1, r, count
            count += 1
    return count


_numbering = Kernel(_number_into)


def worth_numbering(rows: int) -> bool:
    """Whether `numbered_strings` beats polars, which it does only compiled."""
    return rows < 2**31 and _numbering.compiles_or_counts(rows * _POLARS_SECONDS)


def numbered_strings(views: Ints, buffers: Ints) -> tuple[Ints, Ints]:
    """The first row of each distinct string, and each row's number. `buffers` are addresses."""
    codes = new_codes(len(views))
    for most in (min(_FEW_STRINGS, len(views)), len(views)):
        firsts = np.empty(most, np.int32)
        count = _numbering.compiled(views, buffers, *hash_slots(most), firsts, codes)
        if count >= 0:
            break
    return firsts[:count], codes
