"""What every covariance supplies, and the classical one.

A class is an estimator, and an instance is its estimate for one model. Quantities are given by their Q
coordinates (see `numerics/solution.py`), a row each.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.errors import Error
from lminfer.memory import slices
from lminfer.numerics.matrices import row_norms
from lminfer.stacks import Members, per_quantity
from lminfer.text.catalogue import covariance as words
from lminfer.text.catalogue import resampling

if TYPE_CHECKING:
    from lminfer.fitting.estimates import Estimates
    from lminfer.fitting.rows import Rows
    from lminfer.fitting.span import Span

# What errors can be robust to.
UNEQUAL, CLUSTERED, SERIAL = "unequal", "clustered", "serial"


class Method(NamedTuple):
    """What `explain` says of a covariance."""

    name: str
    own_df: bool
    description: str = ""  # a sentence that names the method and its degrees of freedom
    standard_error: str = ""  # how it differs from √(cᵀVc), if it does
    joint_factor: str = ""  # what multiplies Wald / q to give an F, if anything


# From the rows' leverages, n and n − rank, to what multiplies each row's squared residual in a meat.
RowMultiplier: TypeAlias = Callable[[Floats, int, int], Floats | float]


class NoteOf(NamedTuple):
    members: Ints  # of a stack
    note: str


class ClusterAdjustment(NamedTuple):
    """How a cluster's residuals are adjusted for its leverage H."""

    power: float = 0.0  # of the inverse of I − H
    by_weight: bool = False  # whether that needs each row's weight


class Replicates(ABC):
    """A covariance as estimated in each of many simulated data sets. Results have a leading axis of runs."""

    @abstractmethod
    def std_errors(self, q_coords: Floats) -> Floats: ...

    @abstractmethod
    def joint_matrix(self, directions: Floats) -> Floats:
        """The covariance that a joint test of some orthonormal directions uses."""

    def df(self, q_coords: Floats) -> Floats | None:
        """None if the degrees of freedom do not depend on the response, and so are the model's."""
        return None

    def joint(self, directions: Floats) -> tuple[Floats, Floats] | None:
        """As `Covariance.joint`; None if that does not depend on the response."""
        return None


class Refitting(NamedTuple):
    replicates: Callable[[Floats], Replicates]  # from weighted residuals, a row a run
    numbers: int  # about how many numbers one run holds
    slowness: int = 1  # how many draws take as long as each of those numbers


class Covariance(ABC):
    name: str  # as in `cov=`. It is for words and files: code asks the properties below
    robust_to: frozenset[str] = frozenset()
    spherical = False  # whether orthonormal Q coordinates give uncorrelated quantities of equal variance
    own_df = True  # whether its df can differ from n − rank, so that F is no ratio of mean squares
    # The options that name its columns (see `Dependence.options`), and the others that it allows.
    needs: ClassVar[frozenset[str]] = frozenset()
    allows: ClassVar[frozenset[str]] = frozenset()
    default: ClassVar[bool] = False  # whether those options choose it, without `cov=`

    @property
    def robust(self) -> bool:
        return bool(self.robust_to)

    @classmethod
    def estimate(cls, fit: "Estimates") -> "Covariance":
        """From the rows of a model, or of a stack."""
        raise NotImplementedError

    @abstractmethod
    def root(self, fit: "Estimates", q_coords: Floats) -> Floats:
        """A matrix A, a row a quantity, such that A·Aᵀ is their covariance. An undefined row is NaN."""

    def joint_root(self, fit: "Estimates", directions: Floats) -> Floats:
        """As `root`, for a joint test of orthonormal directions, which a correction scales together."""
        return self.root(fit, directions)

    def joint_scale(self, directions: Floats) -> Floats:
        """The matrix of that correction."""
        return np.eye(directions.shape[-2])

    def vcov_root(self, fit: "Estimates", q_coords: Floats) -> Floats:
        """As `root`, without a correction that belongs to one quantity."""
        return self.root(fit, q_coords)

    def df(self, fit: "Estimates", q_coords: Floats) -> Floats | float:
        """The degrees of freedom of each quantity's t, or one number for all."""
        return per_quantity(fit.df_resid)

    def joint(self, fit: "Estimates", directions: Floats) -> tuple[float, float]:
        """For orthonormal directions: what multiplies Wald / q to give an F, and its denominator's df."""
        return 1.0, fit.df_resid

    def of_coefficients(self, fit: "Estimates") -> tuple[Floats, Floats | float]:
        """The standard errors and degrees of freedom of the coefficients."""
        return self.coefficient_errors(fit), self.df(fit, coefficient_q_coords(fit))

    def coefficient_errors(self, fit: "Estimates") -> Floats:
        return np.where(fit.solution.kept, row_norms(self.root(fit, coefficient_q_coords(fit))), np.nan)

    def of_means(self, fit: "Estimates", rows: "Rows") -> tuple[Floats, Floats | float]:
        """The standard errors and degrees of freedom of the mean response at some rows."""
        places, unknown = rows.places, np.isnan(rows.variance)
        std_error, df = np.empty((2, len(places)))
        for some in slices(len(places), fit.rank):
            q_coords = rows.q_coords_at(places[some])
            q_coords[unknown[some]] = np.nan
            std_error[some], df[some] = row_norms(self.root(fit, q_coords)), self.df(fit, q_coords)
        return std_error, df

    def of_cases(
        self, fit: "Estimates", rows: "Rows", scatter: Floats | float
    ) -> tuple[Floats, Floats | float]:
        """As `of_means`, for new cases whose own variances are `scatter`·σ²."""
        std_error, df = self.of_means(fit, rows)
        return np.hypot(std_error, rows.by_row(fit.sigma) * np.sqrt(scatter)), df

    def method(self, fit: "Estimates") -> Method:
        return Method(self.name, self.own_df)

    def take(self, members: Members) -> "Covariance":
        """That of some models of a stack."""
        return self

    def notes(self, fit: "Estimates") -> list[str]:
        return []

    def notes_by_model(self, fit: "Estimates") -> list[NoteOf]:
        """A stack has these in place of `notes`, so that its models need not have the same."""
        return []

    def counts(self, fit: "Estimates") -> dict[str, str | int]:
        """Rows for the foot of a regression table, such as the number of clusters."""
        return {}

    def refitting(self, fit: "Estimates", span: "Span") -> Refitting:
        """How to estimate it from simulated responses. A spherical covariance is never asked."""
        raise Error(words.cannot_simulate(self.name))

    def row_multiplier(self) -> RowMultiplier | None:
        """How to estimate it in each draw, when rows are resampled. None stands for s²."""
        if not self.spherical:
            raise Error(resampling.unknown_statistic(self.name))
        return None

    def cluster_adjustment(self) -> ClusterAdjustment:
        """The same, when clusters are resampled."""
        return ClusterAdjustment()

    def with_rows(self, fit: "Estimates") -> "Covariance":
        """Made whole from the model's rows, if saving left something out."""
        return self

    def saved(self, fit: "Estimates") -> dict[str, Any]:
        """JSON values and arrays of floats, with no row's values among them."""
        return {}

    @classmethod
    def restored(cls, entries: Any, fit: "Estimates") -> "Covariance":
        """From what `saved` gave, checked as in `saved_values.py`."""
        raise NotImplementedError


Estimator: TypeAlias = type[Covariance]


class Classical(Covariance):
    name = "classical"
    spherical = True
    own_df = False
    default = True

    @classmethod
    def estimate(cls, fit: "Estimates") -> Covariance:
        return CLASSICAL

    def root(self, fit: "Estimates", q_coords: Floats) -> Floats:
        return q_coords * per_quantity(fit.sigma, 2)

    def of_coefficients(self, fit: "Estimates") -> tuple[Floats, Floats | float]:
        return fit.solution.unscaled_errors * per_quantity(fit.sigma), per_quantity(fit.df_resid)

    def of_means(self, fit: "Estimates", rows: "Rows") -> tuple[Floats, Floats | float]:
        return np.multiply(rows.unscaled_error, rows.by_row(fit.sigma)), fit.df_resid

    @classmethod
    def restored(cls, entries: Any, fit: "Estimates") -> Covariance:
        return CLASSICAL


CLASSICAL = Classical()


def coefficient_q_coords(fit: "Estimates") -> Floats:
    """NaN for an aliased coefficient; the others are those of the model without it."""
    return fit.solution.q_coords_of_coefficients()
