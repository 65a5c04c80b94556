"""Names for the array types that cross package boundaries, and a way to make arrays for kernels."""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
AnyArray: TypeAlias = NDArray[Any]

_CACHE_LINE, _HUGE_PAGE = 64, 1 << 21


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64, *, zeros: bool = False) -> AnyArray:
    """A new array that starts on a cache line or, if it is large, lies within whole huge pages.

    Loads that straddle lines run at half speed, and a ragged end costs hundreds of page faults.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    unit = _HUGE_PAGE if size > _HUGE_PAGE // 2 else _CACHE_LINE
    block = (np.zeros if zeros else np.empty)(size + 2 * unit, np.uint8)
    start = -block.ctypes.data % unit
    return block[start : start + size].view(dtype).reshape(shape)
