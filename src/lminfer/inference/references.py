"""The normal and χ² references: exact when σ is known, and approximate in large samples."""

import math
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from lminfer.arrays import Floats
from lminfer.data.opening import Data
from lminfer.engine.covariance import Covariance
from lminfer.engine.fit import Fit
from lminfer.engine.rows import FittedRows, reduce_rows, with_rows
from lminfer.errors import Error, counted
from lminfer.inference.options import check_choice, check_positive
from lminfer.table import format_number

_ROWS_A_PARAMETER = 10
# A row dominates if its leverage is this many times the average, held within Huber's limits.
_TIMES_AVERAGE, _SAFE_LEVERAGE, _RISKY_LEVERAGE = 10, 0.2, 0.5
_leverage_notes: WeakKeyDictionary[Fit, tuple[str, ...]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _KnownSigma(Covariance):
    sigma: float
    name = "known"

    def root(self, fit: Fit, white: Floats) -> Floats:
        return white * self.sigma

    def df(self, fit: Fit, white: Floats) -> float:
        return math.inf

    def joint(self, fit: Fit, white: Floats) -> tuple[float, float]:
        return 1.0, math.inf

    def of_coefficients(self, fit: Fit) -> tuple[Floats, float]:
        return fit._solution.spreads * self.sigma, math.inf


class _Asymptotic(Covariance):
    """The model's own covariance, taken as known."""

    name = "asymptotic"

    def __init__(self, own: Covariance) -> None:
        self.own, self.spherical = own, own.spherical

    def root(self, fit: Fit, white: Floats) -> Floats:
        return self.own.root(fit, white)

    def df(self, fit: Fit, white: Floats) -> float:
        return math.inf

    def joint(self, fit: Fit, white: Floats) -> tuple[float, float]:
        return 1.0, math.inf

    def of_coefficients(self, fit: Fit) -> tuple[Floats, float]:
        return self.own.of_coefficients(fit)[0], math.inf


def given_rows(fit: Fit, data: Data) -> Fit:
    """The model with `data` as its rows, which leverage and a saved model's CR2 degrees of freedom need."""
    if data is None:
        return fit
    from lminfer.inference import robust

    return replace(with_rows(fit, data), _covariance=robust.with_rows(fit, data))


def known_sigma(fit: Fit, sigma: object) -> Covariance:
    if fit._covariance.name != "classical":
        raise Error(
            f"sigma= gives every error one known variance, but this model has {fit._covariance.name} "
            "standard errors, which assume none. Fit it without cov= and cluster=, or leave out sigma=."
        )
    return _KnownSigma(check_positive(sigma, "sigma"))


def chosen_reference(fit: Fit, reference: object, sigma: object) -> tuple[Covariance, tuple[str, ...]]:
    """The covariance that a method's `reference=` and `sigma=` ask for, and the notes that go with it."""
    reference = check_choice(reference, "reference", ("exact", "asymptotic"))
    if sigma is not None:
        return known_sigma(fit, sigma), (f"σ is taken as known, {sigma}, so z and χ² replace t and F.",)
    if reference == "exact":
        return fit._covariance, ()
    notes = ["The reference is asymptotic: z and χ² replace t and F, which is right only in large samples."]
    if fit.n < _ROWS_A_PARAMETER * fit.rank:
        notes.append(
            f"There are too few rows a parameter for it: {counted(fit.n, 'row')} for "
            f"{counted(fit.rank, 'coefficient')}, where about {_ROWS_A_PARAMETER} each are needed. "
            'P-values may be too small; use reference="exact".'
        )
    if fit._covariance.name.startswith("CR"):
        notes.append(
            'With clusters it needs many clusters, not just many rows; reference="exact" allows for few.'
        )
    if (leverage := _leverage_notes.get(fit)) is None:
        leverage = _leverage_notes[fit] = _check_leverage(fit)
    return _Asymptotic(fit._covariance), (*notes, *leverage)


def _largest_leverage(rows: FittedRows) -> tuple[float, int]:
    if not rows.size:
        return 0.0, 0
    at = rows.leverage.argmax()
    return float(rows.leverage[at]), int(rows.index[at])


def _check_leverage(fit: Fit) -> tuple[str, ...]:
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
