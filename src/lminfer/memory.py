"""Keeping within memory: work goes in steps, and a result that cannot fit is refused before it is made."""

import os
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import TypeVar

from lminfer.errors import Error
from lminfer.text.catalogue import arguments

Part = TypeVar("Part")

_ASSUMED_BYTES = 32 * 2**30  # where the system does not say
# The numbers that one step works on.
STEP_NUMBERS = 1 << 20


def slices(count: int, width: int) -> Iterator[slice]:
    """Steps through some items of `width` numbers each."""
    step = max(STEP_NUMBERS // max(width, 1), 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def merging(
    merged: Callable[[list[Part]], Part],
    lists: Iterable[list[Part]],
    size: Callable[[Part], int] = attrgetter("values.size"),
) -> list[Part]:
    """Joins lists of sums by group, and merges them only once the rest outweigh the first.

    Time and memory then stay linear, with any number of groups.
    """
    parts = [part for some in lists for part in some]
    sizes = list(map(size, parts))
    return [merged(parts)] if len(parts) > 1 and sum(sizes) >= 2 * sizes[0] else parts


def _memory() -> int:
    return (
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else _ASSUMED_BYTES
    )


def check_memory(numbers: float, what: str, advice: str) -> None:
    """Refuse to hold more floats than half of the machine's memory takes."""
    if 16 * numbers > _memory():
        raise Error(arguments.too_large(what, 8 * numbers / 1e9, advice))
