"""Factors whose levels are likelier a slip in the data than what the user meant."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lminfer.columns import as_level, unnamed
from lminfer.errors import Error
from lminfer.formula.design import Design
from lminfer.formula.functions import relabellings
from lminfer.formula.lookalikes import check_lookalikes, lookalikes
from lminfer.formula.selection import grouping_node
from lminfer.formula.syntax import Node, label
from lminfer.text.catalogue import levels as words
from lminfer.times import clock_ticks

# A leading zero marks a code.
_NUMERAL = re.compile(r"[-+−]?[$€£]?(?!0[0-9])(?=.*[0-9])[0-9.,]+(?:[eE][-+]?[0-9]+)?%?")
# Fewer could well be levels, as in 1, 2, 3 and "4+".
_FEWEST_NUMERALS = 12
_MOST_WORDS_A_NUMERAL = 0.25


def _mostly_numerals(design: Design) -> Iterator[tuple[str, list[str]]]:
    """Each text column of numbers that the formula takes as it is, with its levels that are words."""
    for at, (factor, levels) in enumerate(zip(design.schema.factors, design.levels, strict=True)):
        is_text = factor.node.kind == "name" and at not in design.ordered and isinstance(levels[0], str)
        if is_text and len(levels) >= _FEWEST_NUMERALS:
            strays = [level for level in levels if not _NUMERAL.fullmatch(level)]
            numerals = len(levels) - len(strays)
            if numerals >= _FEWEST_NUMERALS and len(strays) <= _MOST_WORDS_A_NUMERAL * numerals:
                yield label(factor.node), strays


def check_spellings(factor: Node, levels: Iterable[Any], role: str | None = None) -> None:
    """Refuse levels that look alike, unless factor() or clean() says what to do with them."""
    calls, column = relabellings(factor)
    if column.kind == "name" and all(call.value == "lower" for call in calls):
        check_lookalikes(label(column), levels, role)


def check_option_levels(role: str, name: str, levels: Iterable[Any]) -> None:
    """For an option such as `cluster`, which names a column or gives an expression."""
    if name.startswith(unnamed(role).removesuffix(")")):
        if groups := lookalikes(levels):
            raise Error(words.given_values_look_alike(role, groups[0]))
        return
    check_spellings(grouping_node(name, lambda _: []) or Node("name", name, (), 0), levels, role)


def check_factors(design: Design) -> None:
    """For new fits only: a saved model opens as it is."""
    for name, strays in _mostly_numerals(design):
        if strays:
            raise Error(words.stray_words(name, strays))
    for factor, levels in zip(design.schema.factors, design.levels, strict=True):
        check_spellings(factor.node, levels)
        has_floats = any(isinstance(level, float) for level in levels)
        if has_floats and len(set(map(as_level, levels))) < len(levels):
            raise Error(words.digits_differ(factor.name))
        is_time = design.schema.kinds.get(relabellings(factor.node)[1].value) == "date"
        if is_time and len({clock_ticks(str(level)) is None for level in levels}) > 1:
            raise Error(words.dates_and_durations(factor.name))


def numeral_notes(design: Design) -> Iterator[str]:
    return (words.numerals_as_levels(name) for name, _ in _mostly_numerals(design))
