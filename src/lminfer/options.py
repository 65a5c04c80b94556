"""Checks on the options that many procedures share."""

import math
import numbers
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from lminfer.errors import Error, quoted
from lminfer.text.catalogue import arguments

Choice = TypeVar("Choice", bound=str)

_ALIKE = str.maketrans("._ é", "---e")


def as_number(value: object) -> float:
    """One real number of any type, as a float; NaN for anything else, so that every check fails."""
    if isinstance(value, float):
        return float(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, numbers.Number) and not isinstance(value, bool | complex):
        with suppress(OverflowError, ValueError):
            return float(value)  # type: ignore[arg-type]
    return math.nan


def check_probability(value: object, name: str) -> float:
    """A level, an alpha or a share: strictly between 0 and 1."""
    if 0 < (number := as_number(value)) < 1:
        return number
    raise Error(arguments.not_a_probability(name, repr(value), number))


def check_positive(value: object, name: str) -> float:
    if 0 < (number := as_number(value)) < math.inf:
        return number
    raise Error(arguments.not_positive(name, repr(value)))


def check_count(value: object, name: str, *, least: int = 1, most: float = math.inf) -> int:
    if least <= (number := as_number(value)) <= most and number % 1 == 0:
        return int(number)
    raise Error(arguments.not_a_count(name, repr(value), least, most))


def check_text(value: object, name: str) -> str:
    if isinstance(value, str):
        return value
    raise Error(arguments.not_text(name, repr(value)))


def as_list(given: object) -> list[Any]:
    """Several values, or the one that was given."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def check_names(value: object, name: str) -> Sequence[str]:
    """The columns that an option names; none if it was not given."""
    names = [] if value is None else [value] if isinstance(value, str) else value
    if isinstance(names, list | tuple) and all(isinstance(item, str) for item in names):
        return names
    raise Error(arguments.not_names(name, quoted(value)))


def check_choice(value: object, name: str, choices: Sequence[Choice]) -> Choice:
    """One of some words, in any letter case. R's "two.sided" and "Scheffé" are understood."""
    if isinstance(value, str):
        for choice in choices:
            if value == choice or value.casefold().translate(_ALIKE) == choice.casefold().translate(_ALIKE):
                return choice
    raise Error(arguments.not_a_choice(name, str(value), choices))
