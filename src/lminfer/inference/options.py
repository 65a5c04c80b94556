"""Checks on the options that many procedures share."""

import math
import numbers
from collections.abc import Sequence

from lminfer.errors import Error, listed, quoted


def check_probability(value: object, name: str) -> float:
    """A level, an alpha or a share: strictly between 0 and 1."""
    if isinstance(value, float | numbers.Real) and 0 < float(value) < 1:
        return float(value)
    percent = isinstance(value, numbers.Real) and 1 < float(value) < 100
    hint = f" For {value}%, write {name}={float(str(value)) / 100:g}." if percent else ""
    raise Error(f"{name} must be a number between 0 and 1, not {value!r}.{hint}")


def check_positive(value: object, name: str) -> float:
    if isinstance(value, numbers.Real) and 0 < float(value) < math.inf:
        return float(value)
    raise Error(f"{name} must be a positive number, not {value!r}.")


def check_count(value: object, name: str, *, most: float = math.inf) -> int:
    """A whole number from 1 up."""
    if isinstance(value, numbers.Real) and 1 <= float(value) <= most and float(value) % 1 == 0:
        return int(float(value))
    limit = "up" if most == math.inf else f"to {most:,.0f}"
    raise Error(f"{name} must be a whole number from 1 {limit}, not {value!r}.")


def check_choice(value: object, name: str, choices: Sequence[str]) -> str:
    """One of some words, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.casefold() == choice.casefold():
            return choice
    raise Error(f"{name} must be {listed(map(quoted, choices), last='or', most=20)}, not {quoted(value)}.")
