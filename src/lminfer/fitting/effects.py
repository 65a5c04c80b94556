"""The effects of groups, absorbed or random, that a model holds beside its coefficients.

Procedures never ask which kind a model has. The base class is a model with none.
"""

from typing import TYPE_CHECKING, Any

from lminfer.arrays import AnyArray
from lminfer.errors import Error
from lminfer.text.catalogue import effects as words

if TYPE_CHECKING:
    from lminfer.fitting.estimates import Estimates


class Effects:
    rank = 0  # the residual degrees of freedom that they use

    def refusal(self, procedure: str) -> str | None:
        """Why a procedure, named as users call it, has no sound meaning with these effects."""
        return None

    def notes(self, fit: "Estimates") -> list[str]:
        return []

    def summary(self, fit: "Estimates") -> list[str]:
        """Lines for the heading of `print(model)`."""
        return []

    def stats(self, fit: "Estimates", columns: dict[str, AnyArray]) -> dict[str, AnyArray]:
        """The columns of `stats()`, from those that the coefficients alone would give."""
        return columns

    def table(self, fit: "Estimates") -> tuple[dict[str, Any], list[str]]:
        """The columns and the notes of `effects()`."""
        raise Error(words.no_effects())


NO_EFFECTS = Effects()
