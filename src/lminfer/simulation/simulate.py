"""The tables that a simulation gives."""

import math
from collections.abc import Mapping
from functools import partial

import numpy as np

from lminfer.arrays import Floats
from lminfer.choices import Errors
from lminfer.data.opening import Data
from lminfer.errors import Error, counted
from lminfer.fitting.estimates import Estimates
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.explanations.common import interval_meaning
from lminfer.inference.geometry.draw import Seed
from lminfer.inference.hypotheses.power import true_values
from lminfer.inference.wald import interval
from lminfer.options import check_count, check_probability
from lminfer.simulation.coverage import Coverage, multipliers, multipliers_in, unit_q_coords
from lminfer.simulation.experiment import Experiment, Refits
from lminfer.simulation.mixed_experiment import experiment_of
from lminfer.simulation.verdicts import legend, rate_steps, verdicts_of
from lminfer.table import Step, Table, format_number
from lminfer.table.columns import TableColumn
from lminfer.table.digits import percent
from lminfer.text.catalogue import mixed
from lminfer.text.catalogue import simulation as words

_MOST_RUNS, _MOST_KEPT_RUNS = 10**8, 10**6
# The default number of runs falls from the usual to the fewest as the runs get larger.
_USUAL_RUNS, _FEWEST_RUNS, _USUAL_NUMBERS = 10_000, 500, 200_000_000


def simulate(
    fit: Estimates,
    *,
    runs: int | None = None,
    errors: Errors = "normal",
    truth: Mapping[str, float] | None = None,
    sigma: float | None = None,
    seed: Seed = 0,
    level: float = 0.95,
    data: Data = None,
) -> Table:
    """How often each interval, band, region and test keeps its promise on this design, in simulated data.

    Each run draws y = Xβ + σε and refits it with the model's covariance type. `truth` maps coefficients to
    values; the rest of β, and σ, default to the fit. `errors` is "normal", "heavy", "skewed", "unequal",
    "residuals", "clustered" or "serial". `runs` is 10,000 by default, or as few as 500 for large data.

    >>> import lminfer as lm
    >>> model = lm.fit("mpg ~ weight + hp", "examples/cars.csv")
    >>> set(model.simulate(runs=100_000)["verdict"])
    {'holds'}
    """
    level = check_probability(level, "level")
    runs = None if runs is None else check_count(runs, "runs", most=_MOST_RUNS)
    experiment = experiment_of(fit, errors, _true_coefficients(fit, truth), sigma, data)
    effort = experiment.numbers_a_run * (experiment.refitting.slowness if experiment.refitting else 1)
    runs = runs or min(max(round(_USUAL_NUMBERS // effort, -2), _FEWEST_RUNS), _USUAL_RUNS)
    coverage = Coverage(experiment, level)
    rates = coverage.rates(np.asarray(sum(experiment.run(runs, seed, coverage.count))), runs)
    rates = [rate for rate in rates if experiment.new_cases or rate.guarantee != "prediction"]
    verdicts, method = verdicts_of(rates, level), _method(experiment)
    notes = [*method, words.rates_meaning()]
    if len(coverage.points) > 1:
        notes.append(words.highest_leverage(coverage.points[1].name))
    if np.isnan(coverage.multipliers).any() or "undefined" in verdicts:
        notes.append(words.undefined_rates(fit.covariance.name))
    columns: dict[str, TableColumn] = {
        "guarantee": [rate.guarantee for rate in rates],
        "term": [rate.term for rate in rates],
        "nominal": np.array([rate.nominal(level) for rate in rates]),
        "observed": np.array([rate.observed for rate in rates]),
        "mc_error": np.array([rate.mc_error for rate in rates]),
        "verdict": verdicts,
    }
    return Table(
        columns,
        title=f"Guarantees in {counted(runs, 'simulated data set')}",
        notes=[*notes, *legend(verdicts)],
        steps=partial(rate_steps, rates, level, method),
    )


def simulated_intervals(
    fit: Estimates,
    term: str | None = None,
    *,
    runs: int = 100,
    errors: Errors = "normal",
    truth: Mapping[str, float] | None = None,
    sigma: float | None = None,
    seed: Seed = 0,
    level: float = 0.95,
    data: Data = None,
) -> Table:
    """One coefficient in each run: `term`, `estimate`, `std_error`, `lower`, `upper`, `truth` and `covered`.

    By default it is the first after the intercept. The options are those of `simulate`.
    """
    level, runs = check_probability(level, "level"), check_count(runs, "runs", most=_MOST_KEPT_RUNS)
    experiment = experiment_of(fit, errors, _true_coefficients(fit, truth), sigma, data)
    candidates = np.flatnonzero(fit.solution.kept)
    first = candidates[min(int(fit.schema.intercept), fit.rank - 1)]
    j = first if term is None else _kept_position(fit, term)
    q_coords, name = unit_q_coords(fit)[candidates == j], fit.names[j]
    usual = multipliers(experiment.fit, q_coords, level)
    if math.isnan(usual[0]):
        raise Error(words.no_interval(name, fit.covariance.name))

    def work(refits: Refits, _: object) -> Floats:
        std_errors = refits.std_errors(q_coords)
        half_widths = std_errors * multipliers_in(refits, q_coords, level, usual)
        return np.hstack([refits.off @ q_coords.T, std_errors, half_widths])

    scale = experiment.unit * fit.solution.unscaled_errors[j]
    off, std_error, half_width = np.concatenate(list(experiment.run(runs, seed, work))).T * scale
    estimate, covered = experiment.truth[j] + off, np.abs(off) <= half_width
    columns = {
        "term": [name] * runs,
        "estimate": estimate,
        "std_error": std_error,
        **interval(estimate, half_width),
        "truth": np.full(runs, experiment.truth[j]),
        "covered": covered,
    }
    notes = [*_method(experiment), words.intervals_covering(int(covered.sum()), runs)]
    steps = [Step("Method", " ".join(notes)), Step("Meaning", interval_meaning(level))]
    title = f"{percent(level)} intervals for {name} in {counted(runs, 'simulated data set')}"
    return Table(columns, title=title, notes=notes, steps=partial(list, steps))


def _kept_position(fit: Estimates, name: object) -> int:
    j = vocabulary_of(fit.design).position(str(name))
    if not fit.solution.kept[j]:
        raise Error(words.aliased(str(name)))
    return j


def _true_coefficients(fit: Estimates, truth: object) -> Floats:
    """NaN for an aliased one."""
    values, given = fit.solution.estimates.copy(), true_values(fit, truth)
    values[list(given)] = list(given.values())
    return np.where(fit.solution.kept, values, np.nan)


def _method(experiment: Experiment) -> list[str]:
    fit = experiment.fit
    changed = [
        f"{name} = {format_number(value)}"
        for name, value, estimate in zip(fit.names, experiment.truth, fit.solution.estimates, strict=True)
        if value != estimate and not math.isnan(value)
    ]
    sigma, dependence = format_number(experiment.sigma), fit.dependence
    weighted = bool(fit.schema.request.weights) and not dependence.sampling
    return [
        words.data_sets(fit.n, changed, len(changed) < fit.rank, sigma, fit.covariance.name),
        words.errors_drawn(experiment.errors.name, weighted, dependence.time is not None),
        *([] if fit.effects.one_error else [mixed.simulated_effects()]),
        *([words.recentred()] if experiment.recentred else []),
    ]
