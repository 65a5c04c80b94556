"""The choice of what a statistic is compared with: t and F, z and χ², or draws under the null."""

import math
from collections.abc import Sequence
from typing import TypeAlias, get_args
from weakref import WeakKeyDictionary

from lminfer.arrays import Floats
from lminfer.choices import ExactOrResampling, Reference, Resampling
from lminfer.covariance.roles import combination
from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.fitting.covariance import Covariance
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import own_source, reduce_rows
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.resampled import ResampledDistribution
from lminfer.options import as_number, check_choice, check_count, check_names, check_positive
from lminfer.resampling.draws import Settings
from lminfer.resampling.reference import Resampled
from lminfer.text.catalogue import references as words
from lminfer.text.catalogue import resampling

BlockColumns: TypeAlias = str | Sequence[str] | None

_RUNS, _MOST_RUNS = 9999, 10**7
_ROWS_A_PARAMETER = 10
# A row dominates if its leverage is this many times the average, held within Huber's limits.
_TIMES_AVERAGE, _SAFE_LEVERAGE, _RISKY_LEVERAGE = 10, 0.2, 0.5
_leverage_notes: WeakKeyDictionary[Estimates, tuple[str, ...]] = WeakKeyDictionary()

_REFERENCES, _RESAMPLED = get_args(Reference), get_args(Resampling)
NOT_ASYMPTOTIC = get_args(ExactOrResampling)  # the choices of a table that has no z or χ²


class _Known(Covariance):
    """A covariance taken as known: that of a given σ, or else the model's own."""

    name = "known"

    def __init__(self, base: Covariance, sigma: float | None = None) -> None:
        self.base, self.sigma, self.spherical = base, sigma, base.spherical
        self.robust_to = base.robust_to

    def root(self, fit: Estimates, q_coords: Floats) -> Floats:
        return q_coords * self.sigma if self.sigma else self.base.root(fit, q_coords)

    def joint_root(self, fit: Estimates, directions: Floats) -> Floats:
        return directions * self.sigma if self.sigma else self.base.joint_root(fit, directions)

    def df(self, fit: Estimates, q_coords: Floats) -> float:
        return math.inf

    def joint(self, fit: Estimates, directions: Floats) -> tuple[float, float]:
        return 1.0, math.inf

    def of_coefficients(self, fit: Estimates) -> tuple[Floats, float]:
        errors = (
            fit.solution.unscaled_errors * self.sigma if self.sigma else self.base.of_coefficients(fit)[0]
        )
        return errors, math.inf


def known_sigma(fit: Estimates, sigma: object) -> Covariance:
    fit.require("sigma")
    if fit.covariance.robust:
        raise Error(words.sigma_not_known(fit.covariance.name))
    return _Known(fit.covariance, check_positive(sigma, "sigma"))


def resampling_settings(source: Source, runs: object, seed: object, blocks: object) -> Settings:
    names = check_names(blocks, "blocks")
    columns = (source.header(name) for given in names for name in combination(given, source))
    return Settings(
        _RUNS if runs is None else check_count(runs, "runs", most=_MOST_RUNS),
        0 if seed is None else check_count(seed, "seed", least=0),
        tuple(dict.fromkeys(columns)),
    )


def chosen_reference(
    fit: Estimates,
    reference: object,
    sigma: object,
    runs: object,
    seed: object,
    blocks: object,
    choices: Sequence[str] = _REFERENCES,
) -> NullDistribution:
    """What `reference=` and its options ask for. Many models at once bring their own draws."""
    if isinstance(reference, Resampled):
        return ResampledDistribution(fit, reference)
    reference = check_choice(reference, "reference", choices)
    if blocks is not None and reference != "permutation":
        raise Error(resampling.needs_resampling("blocks"))
    if reference in _RESAMPLED:
        if sigma is not None:
            raise Error(resampling.sigma_with_resampling(reference))
        settings = resampling_settings(own_source(fit), runs, seed, blocks)
        return ResampledDistribution(fit, Resampled(fit, reference, settings))
    if runs is not None or seed is not None:
        raise Error(resampling.needs_resampling("seed" if runs is None else "runs"))
    if sigma is not None:
        return NullDistribution(fit, known_sigma(fit, sigma), [words.sigma_known(as_number(sigma))])
    if reference == "exact":
        return NullDistribution(fit)
    notes = [words.asymptotic()]
    if fit.n < _ROWS_A_PARAMETER * fit.rank:
        notes.append(words.few_rows(fit.n, fit.rank, _ROWS_A_PARAMETER))
    if fit.dependence.clusters or not fit.effects.one_error:
        notes.append(words.needs_many("clusters"))
    if fit.dependence.time is not None:
        notes.append(words.needs_many("periods"))
    if (leverage := _leverage_notes.get(fit)) is None:
        leverage = _leverage_notes[fit] = _check_leverage(fit)
    return NullDistribution(fit, _Known(fit.covariance), [*notes, *leverage])


def _largest_leverage(rows: FittedRows) -> tuple[float, int]:
    if not rows.size:
        return 0.0, 0
    leverage = rows.leverage - rows.absorbed_leverage
    at = leverage.argmax()
    return float(leverage[at]), int(rows.index[at])


def _check_leverage(fit: Estimates) -> tuple[str, ...]:
    try:
        leverage, row = reduce_rows(fit, _largest_leverage, lambda found: max(found), leverage=True)
    except (Error, OSError):
        return (words.leverage_unchecked(),)
    average = fit.rank / fit.n
    if leverage <= min(max(_TIMES_AVERAGE * average, _SAFE_LEVERAGE), _RISKY_LEVERAGE):
        return ()
    return (words.leverage_dominates(row, leverage, average),)
