"""Formulas with numbers in them, as text and as LaTeX, for the steps of an explanation."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from lminfer.table.digits import format_number
from lminfer.table.escape import math_text
from lminfer.table.explanation import Step


class Maths(NamedTuple):
    """Part of a formula, as text and as LaTeX."""

    text: str
    latex: str


def number(value: float, beside: float = math.nan) -> Maths:
    """A number, with enough digits to show a difference as small as `beside`."""
    return typeset(format_number(value, beside=beside).replace("inf", "∞"))


def typeset(text: str) -> Maths:
    latex = re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text)
    return Maths(text, latex.replace("∞", r"\infty").replace("NaN", r"\text{NaN}"))


def maths(text: str, latex: str, *values: float | str | Maths) -> Maths:
    r"""Fill each @ in the two templates with a number, a name (which is escaped) or another formula.

    A negative number gets brackets after an operator and before a power.

    >>> maths("t = (@ − @) / @", r"t = \frac{@ - @}{@}", 2.5, -1, "se")
    Maths(text='t = (2.5 − (-1)) / se', latex='t = \\frac{2.5 - (-1)}{\\text{se}}')
    """
    pieces = [
        value
        if isinstance(value, Maths)
        else Maths(value, math_text(value))
        if isinstance(value, str)
        else number(value)
        for value in values
    ]
    return Maths(_filled(text, [p.text for p in pieces]), _filled(latex, [p.latex for p in pieces]))


def _filled(template: str, values: Sequence[str]) -> str:
    result, *gaps = template.split("@")
    for value, after in zip(values, gaps, strict=True):
        operated = value.startswith("-") and result.rstrip().endswith((*"+-−±×·", r"\times", r"\cdot"))
        raised = after.startswith(("²", "^")) and re.search(r"-|\de|times", value)
        result += (f"({value})" if operated or raised else value) + after
    return result


def formula(label: str, text: str, latex: str, *values: float | str | Maths) -> Step:
    """A step that is one formula; see `maths`."""
    return Step(label, *maths(text, latex, *values))
