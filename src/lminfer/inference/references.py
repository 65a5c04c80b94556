"""The normal and χ² references: exact when σ is known, and approximate in large samples."""

import math
from weakref import WeakKeyDictionary

from lminfer.arrays import Floats
from lminfer.errors import Error, counted
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows, reduce_rows
from lminfer.options import as_number, check_choice, check_positive
from lminfer.table import format_number

_ROWS_A_PARAMETER = 10
# A row dominates if its leverage is this many times the average, held within Huber's limits.
_TIMES_AVERAGE, _SAFE_LEVERAGE, _RISKY_LEVERAGE = 10, 0.2, 0.5
_leverage_notes: WeakKeyDictionary[Estimates, tuple[str, ...]] = WeakKeyDictionary()


class _Known(Covariance):
    """A covariance taken as known: that of a given σ, or else the model's own."""

    name = "known"

    def __init__(self, own: Covariance, sigma: float | None = None) -> None:
        self.own, self.sigma, self.spherical = own, sigma, own.spherical
        self.robust_to = own.robust_to

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        return q_coords * self.sigma if self.sigma else self.own.root(fit, q_coords)

    def joint_root(self, fit: Estimates, directions: Floats) -> Floats:
        return directions * self.sigma if self.sigma else self.own.joint_root(fit, directions)

    def df(self, fit: Estimates, q_coords: Floats) -> float:
        return math.inf

    def joint(self, fit: Estimates, directions: Floats) -> tuple[float, float]:
        return 1.0, math.inf

    def of_coefficients(self, fit: Estimates) -> tuple[Floats, float]:
        errors = fit.solution.unscaled_errors * self.sigma if self.sigma else self.own.of_coefficients(fit)[0]
        return errors, math.inf


def known_sigma(fit: Estimates, sigma: object) -> Covariance:
    fit.require("sigma")
    if fit.covariance.robust:
        raise Error(
            f"sigma= gives every error one known variance, but this model has {fit.covariance.name} "
            "standard errors, which assume none. Fit it without cov= and cluster=, or leave out sigma=."
        )
    return _Known(fit.covariance, check_positive(sigma, "sigma"))


def chosen_reference(fit: Estimates, reference: object, sigma: object) -> tuple[Covariance, tuple[str, ...]]:
    """The covariance that a method's `reference=` and `sigma=` ask for, and the notes that go with it."""
    reference = check_choice(reference, "reference", ("exact", "asymptotic"))
    if sigma is not None:
        return known_sigma(fit, sigma), (
            f"σ is taken as known, {as_number(sigma):.15g}, so z and χ² replace t and F.",
        )
    if reference == "exact":
        return fit.covariance, ()
    notes = ["The reference is asymptotic: z and χ² replace t and F, which is right only in large samples."]
    if fit.n < _ROWS_A_PARAMETER * fit.rank:
        notes.append(
            f"There are too few rows a parameter for it: {counted(fit.n, 'row')} for "
            f"{counted(fit.rank, 'coefficient')}, where about {_ROWS_A_PARAMETER} each are needed. "
            'P-values may be too small; use reference="exact".'
        )
    if fit.dependence.clusters or not fit.effects.one_error:
        notes.append(
            'With clusters it needs many clusters, not just many rows; reference="exact" allows for few.'
        )
    if (leverage := _leverage_notes.get(fit)) is None:
        leverage = _leverage_notes[fit] = _check_leverage(fit)
    return _Known(fit.covariance), (*notes, *leverage)


def _largest_leverage(rows: FittedRows) -> tuple[float, int]:
    if not rows.size:
        return 0.0, 0
    at = rows.leverage.argmax()
    return float(rows.leverage[at]), int(rows.index[at])


def _check_leverage(fit: Estimates) -> tuple[str, ...]:
    try:
        leverage, row = reduce_rows(fit, _largest_leverage, lambda found: max(found), leverage=True)
    except (Error, OSError):
        return ("Leverage was not checked, because the model's rows cannot be read again.",)
    average = fit.rank / fit.n
    if leverage <= min(max(_TIMES_AVERAGE * average, _SAFE_LEVERAGE), _RISKY_LEVERAGE):
        return ()
    return (
        f"The leverage of row {row} dominates: {format_number(leverage, digits=3)}, against an average of "
        f"{format_number(average, digits=3)}. If the errors are not normal, the estimates that rest on it "
        "are not normal either, however many other rows there are.",
    )
