"""The normal and χ² references: exact when σ is known, and approximate in large samples."""

import math
from weakref import WeakKeyDictionary

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows, reduce_rows
from lminfer.options import as_number, check_choice, check_positive
from lminfer.text.catalogue import references as words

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
        raise Error(words.sigma_not_known(fit.covariance.name))
    return _Known(fit.covariance, check_positive(sigma, "sigma"))


def chosen_reference(fit: Estimates, reference: object, sigma: object) -> tuple[Covariance, tuple[str, ...]]:
    """The covariance that a method's `reference=` and `sigma=` ask for, and the notes that go with it."""
    reference = check_choice(reference, "reference", ("exact", "asymptotic"))
    if sigma is not None:
        return known_sigma(fit, sigma), (words.sigma_known(as_number(sigma)),)
    if reference == "exact":
        return fit.covariance, ()
    notes = [words.asymptotic()]
    if fit.n < _ROWS_A_PARAMETER * fit.rank:
        notes.append(words.few_rows(fit.n, fit.rank, _ROWS_A_PARAMETER))
    if fit.dependence.clusters or not fit.effects.one_error:
        notes.append(words.needs_many("clusters"))
    if fit.dependence.time is not None:
        notes.append(words.needs_many("periods"))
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
        return (words.leverage_unchecked(),)
    average = fit.rank / fit.n
    if leverage <= min(max(_TIMES_AVERAGE * average, _SAFE_LEVERAGE), _RISKY_LEVERAGE):
        return ()
    return (words.leverage_dominates(row, leverage, average),)
