"""A pass over a file may have to start again."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class StartAgain(Exception):
    """A late block of a file showed that earlier ones were read wrongly. The next pass reads them right."""


def until_settled(run: Callable[[], Result]) -> Result:
    """The result of a pass, which starts again if a file's types or totals turn out otherwise."""
    while True:
        try:
            return run()
        except StartAgain:
            continue
