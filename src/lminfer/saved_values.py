"""Checks on the values in a saved model, which are foreign input. A failure marks the file as damaged."""

import math
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.text.catalogue import saving


def require(holds: object, what: str) -> None:
    if not holds:
        raise Error(saving.impossible_value(what))


def typed(value: Any, *kinds: type) -> Any:
    require(type(value) in kinds and (type(value) is not float or math.isfinite(value)), "types")
    return value


def each(values: Any, *kinds: type) -> list[Any]:
    return [typed(value, *kinds) for value in typed(values, list)]


def number(value: Any) -> float:
    return float(typed(value, int, float))


def name_or_none(value: Any) -> str | None:
    return None if value is None else str(typed(value, str))


def level(value: Any) -> Any:
    return typed(value, str, int, float, bool)


def level_list(values: Any) -> list[Any]:
    return list(map(level, typed(values, list)))


def count(value: Any) -> int:
    require(0 <= typed(value, int) < 1e308, "counts")
    return int(value)


def array(value: Any, *shape: int) -> Floats:
    require(typed(value, np.ndarray).shape == shape, "arrays")
    return np.asarray(value)


def finite_array(value: Any, *shape: int) -> Floats:
    require(np.isfinite(array(value, *shape)).all(), "arrays")
    return np.asarray(value)
