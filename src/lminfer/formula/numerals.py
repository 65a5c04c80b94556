"""Text columns that are really numbers, as when a stray word has made a frame's reader give up on one."""

import re
from collections.abc import Iterator

from lminfer.errors import Error, listed, quoted
from lminfer.formula.design import Design
from lminfer.formula.syntax import label

# A leading zero marks a code.
_NUMERAL = re.compile(r"[-+−]?[$€£]?(?!0[0-9])(?=.*[0-9])[0-9.,]+(?:[eE][-+]?[0-9]+)?%?")
# Fewer could well be levels, as in 1, 2, 3 and "4+".
_FEWEST_NUMERALS = 12
_MOST_WORDS_A_NUMERAL = 0.25


def _mostly_numerals(design: Design) -> Iterator[tuple[str, list[str]]]:
    """Each such column that the formula takes as it is, with those of its levels that are words."""
    for at, (factor, levels) in enumerate(zip(design.schema.factors, design.levels, strict=True)):
        is_text = factor.node.kind == "name" and at not in design.ordered and isinstance(levels[0], str)
        if is_text and len(levels) >= _FEWEST_NUMERALS:
            words = [level for level in levels if not _NUMERAL.fullmatch(level)]
            numerals = len(levels) - len(words)
            if numerals >= _FEWEST_NUMERALS and len(words) <= _MOST_WORDS_A_NUMERAL * numerals:
                yield label(factor.node), words


def check_stray_words(design: Design) -> None:
    for name, words in _mostly_numerals(design):
        if words:
            raise Error(
                f"{name} is text that spells numbers, but for {listed(map(quoted, words), most=3)}. Make it "
                f"numbers, with such values missing; or, if each value is a level, write factor({name})."
            )


def numeral_notes(design: Design) -> Iterator[str]:
    for name, _ in _mostly_numerals(design):
        yield f"{name} is text, so each of its numbers is a level. For one slope, write numeric({name})."
