"""The effects of groups, absorbed or random, that a model holds beside its coefficients.

Procedures never ask which kind a model has. The base class is a model with none.
"""

from typing import TYPE_CHECKING, Any

from lminfer.arrays import AnyArray, Floats
from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.text.catalogue import effects as words

if TYPE_CHECKING:
    from lminfer.fitting.estimates import Estimates
    from lminfer.fitting.rows import FittedRows, Rows


class Effects:
    rank = 0  # the residual degrees of freedom that they use

    def of_rows(self, rows: "Rows") -> Floats | float:
        """The sum of each row's own effects, which its mean has and its residual has not."""
        return 0.0

    def leverage(self, rows: "FittedRows", fixed: Floats) -> Floats:
        """Each row's hat value at weight 1, from what the coefficients alone give it."""
        return fixed

    def residual_norm(self, fit: "Estimates") -> float:
        """The weighted length of the rows' residuals."""
        return fit.solution.residual_norm

    def columns_in(self, fit: "Estimates", new: Source) -> list[str]:
        """What `predict` reads of some new rows, beside the predictors."""
        return []

    def prediction_notes(self, fit: "Estimates", columns: list[str]) -> list[str]:
        return []

    def flags(self, rows: "Rows") -> dict[Any, AnyArray]:
        """The new rows that need a note, under its kind."""
        return {}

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
