"""Sorting rows by small whole numbers."""

import numpy as np

from lminfer.arrays import AnyArray, Ints
from lminfer.numerics.jit import Kernel
from lminfer.numerics.matrices import NUMBER_SECONDS


def _place_rows(codes: Ints, nexts: Ints, places: Ints) -> None:
    for row in range(len(codes)):
        nexts[codes[row]] += 1
    total = 0
    for code in range(len(nexts)):
        nexts[code], total = total, total + nexts[code]
    for row in range(len(codes)):
        places[row] = nexts[codes[row]]
        nexts[codes[row]] += 1


_place = Kernel(_place_rows)


def sort_codes(codes: Ints, count: int) -> tuple[Ints, Ints]:
    """A counting sort of codes below `count`: each row's new place, and where each code starts and stops.

    Rows of code −1 come after the last bound.
    """
    ends, places = np.zeros(count + 1, np.int64), np.empty(len(codes), np.int64)
    _place.for_job(len(codes) * NUMBER_SECONDS / 4)(np.require(codes, np.int32, ["C", "W"]), ends, places)
    return places, np.append(0, ends[:-1])


def moved(values: AnyArray, places: Ints) -> AnyArray:
    """Each value at its place. This reads in order, so it is faster than taking the values by row."""
    out = np.empty(len(values), values.dtype)
    out[places] = values
    return out


def order_of(places: Ints) -> Ints:
    return moved(np.arange(len(places)), places)


def runs_of(codes: Ints) -> list[Ints]:
    """The positions of each code, from 0 up to the largest."""
    places, bounds = sort_codes(codes, int(codes.max(initial=-1)) + 1)
    return np.split(order_of(places)[: bounds[-1]], bounds[1:-1])
