"""The levels of an absorbed or random term, saved as a list of values for each of its factors."""

from typing import Any

from lminfer.fitting.levels import Levels, as_keys
from lminfer.saved_values import level_list, require


def saved_levels(levels: Levels) -> list[list[Any]]:
    return [values.tolist() for values in levels.values]


def restored_levels(entries: Any, factors: int) -> Levels:
    levels = Levels([as_keys(level_list(values)) for values in entries])
    require([len(values) for values in levels.values] == [len(levels)] * factors, "levels")
    return levels
