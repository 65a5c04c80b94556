"""The effects of groups, absorbed or random, that a model holds beside its coefficients.

The base class is a model with none. Where the kind matters, procedures ask `absorbed` or `one_error`.
"""

from typing import TYPE_CHECKING, Any

from lminfer.arrays import AnyArray, Bools, Floats
from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.numerics.tiles import Columns
from lminfer.text.catalogue import effects as words
from lminfer.text.catalogue.mixed import no_random_terms

if TYPE_CHECKING:
    from lminfer.fitting.estimates import Estimates, PointEstimates
    from lminfer.fitting.mixed.variances import Component
    from lminfer.fitting.rows import FittedRows, Rows
    from lminfer.formula.encoding import Encoding


class WorkedRows:
    """A batch as the solution's forms take it: as it is, or less its absorbed effects."""

    summary: Floats | None = None  # of the columns as they were, if these are others
    whole_variance = True  # whether `variance` is all that is left out
    open_level = 0.0  # a slack for every mean, so that only their differences can be tested

    def __init__(self, columns: Columns, scaling: Floats) -> None:
        self.columns, self.scaling = columns, scaling

    def level(self) -> Floats | float:
        """What the forms leave out of each row's mean."""
        return 0.0

    def variance(self) -> Floats | float:
        """What they leave out of its classical variance for σ = 1, or the part of that which is known."""
        return 0.0

    def neighbours_leverage(self, rows: "FittedRows") -> float:
        """The sum of the hat matrix's entries for neighbouring rows, in the part that `variance` is of."""
        return 0.0


class Effects:
    rank = 0  # the residual degrees of freedom that they use
    absorbed = False  # whether they are taken out of the columns, which leaves the level of a mean no error
    one_error = True  # whether a row's own error is all that is random, so one mean square serves every test

    def worked(self, rows: "Rows", columns: Columns) -> WorkedRows:
        return WorkedRows(columns, rows.fit.moments.scaling)

    def of_rows(self, rows: "Rows") -> Floats | float:
        """The sum of each row's own effects, which its mean has and its residual has not."""
        return 0.0

    def leverage(self, rows: "FittedRows", fixed: Floats) -> Floats:
        """Each row's hat value at weight 1, from what the coefficients alone give it."""
        return fixed

    def residual_norm(self, fit: "Estimates") -> float:
        """The weighted length of the rows' residuals."""
        return fit.solution.residual_norm

    def residual_noise(self, fit: "Estimates") -> float:
        """The share of that length which rounding in the effects could account for."""
        return 0.0

    def squares_read(self, fit: "Estimates") -> Floats | float:
        """The summary's sums of squares before singletons were subtracted, which bound its rounding."""
        return 0.0

    def in_predictions(self, *, population: bool) -> "Effects":
        """Those that a row's mean has: the same, unless a `population` of groups has a mean without them."""
        return self

    def columns_in(self, fit: "Estimates", new: Source) -> list[str]:
        """What `predict` reads of some new rows, beside the predictors."""
        return []

    def unseen(self, encoding: "Encoding") -> Bools | bool:
        """The new rows with a level that `predict` would refuse."""
        return False

    def prediction_notes(self, fit: "Estimates", columns: list[str]) -> list[str]:
        return []

    def flags(self, rows: "Rows") -> dict[Any, AnyArray]:
        """The new rows that need a note, under its kind."""
        return {}

    def average(self, fit: "Estimates") -> float:
        """What the effects add to the mean of the rows, beside the coefficients."""
        return 0.0

    def with_leverage(self, fit: "Estimates", *, dummies: bool = False) -> tuple["Estimates", list[str]]:
        """The same fit, in a form whose rows have as much leverage as is cheap; and the factors left out.

        With `dummies`, it has as many of the effects as is cheap among its coefficients.
        """
        return fit, []

    def for_saving(self, solved: "PointEstimates", *, levels: bool) -> "PointEstimates":
        """What a file may hold: unless `levels`, nothing that tells of one group."""
        if levels or solved.sufficient.groups is None:
            return solved
        return solved._replace(sufficient=solved.sufficient._replace(groups=None))

    def with_rows(self, fit: "Estimates") -> "PointEstimates":
        """Made whole from the model's rows, if saving left the levels out."""
        return fit.solved

    def components(self) -> list["Component"]:
        """The random terms."""
        return []

    def level_count(self, group: str) -> int:
        """Of a random term's grouping."""
        raise KeyError(group)

    def limits(self, level: float) -> Floats:
        """For each random effect's standard deviation, and last the residual's."""
        raise Error(no_random_terms())

    def least_squares(self, solved: "PointEstimates") -> "PointEstimates":
        """The fit without any random terms."""
        return solved

    def likelihood_gain(self) -> float:
        """What those add to the restricted log-likelihood."""
        return 0.0

    def from_least_squares(self, directions: Floats, distances: Floats) -> tuple[Floats, Floats]:
        """A hypothesis in the Q coordinates and the estimates of `least_squares`, put in the fit's own."""
        return directions, distances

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
