"""Refusing a result that cannot fit in memory, before any of it is made."""

import os

from lminfer.errors import Error

_ASSUMED_BYTES = 32 * 2**30  # where the system does not say


def _memory() -> int:
    return (
        os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else _ASSUMED_BYTES
    )


def check_room(numbers: float, what: str, advice: str) -> None:
    """Refuse to hold more floats than half of the machine's memory takes."""
    if 16 * numbers > _memory():
        raise Error(
            f"{what} would take {8 * numbers / 1e9:,.1f} GB, over half of this machine's memory. {advice}"
        )
