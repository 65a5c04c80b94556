"""The intervals, band, region and tests that a simulation checks, with the model's own multipliers."""

import math
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.distributions.t_and_f import f_critical
from lminfer.fitting.covariance import coefficient_q_coords
from lminfer.fitting.directions import FULL_LEVERAGE, complement, unit_rows
from lminfer.fitting.estimates import Estimates
from lminfer.inference.response.intervals import joint_reference, scheffe
from lminfer.inference.wald import t_multiplier
from lminfer.numerics.matrices import row_norms
from lminfer.simulation.experiment import Experiment, Refits
from lminfer.simulation.verdicts import Rate, averaged

_MOST_LISTED = 8


class CheckedPoint(NamedTuple):
    """Where the response is asked about, on the scale of a weighted row."""

    name: str
    q_coords: Floats
    deviation: float  # of a new case's error, over σ


def multipliers(fit: Estimates, q_coords: Floats, level: float) -> Floats:
    """Each quantity's t quantile; NaN where the model's covariance is undefined whatever the response."""
    defined = np.isfinite(fit.covariance.root(fit, q_coords)).all(axis=1)
    return np.where(defined, t_multiplier(level, fit.covariance.df(fit, q_coords)), np.nan)


def multipliers_in(refits: Refits, q_coords: Floats, level: float, usual: Floats) -> Floats:
    """The model's `usual` multipliers, or each run's own if its degrees of freedom follow its response."""
    df = refits.covariance.df(q_coords) if refits.covariance else None
    return usual if df is None else t_multiplier(level, df)


def unit_q_coords(fit: Estimates) -> Floats:
    """The Q coordinates of the coefficients that are not aliased, at length 1."""
    return unit_rows(coefficient_q_coords(fit)[fit.solution.kept])


def _wald_limit(fit: Estimates, directions: Floats, level: float) -> float:
    """The Wald statistic at which the model's F test starts to reject; NaN if there is no such test."""
    return scheffe(1, len(directions), level, *joint_reference(fit, directions)).multiplier ** 2


def _points(experiment: Experiment) -> list[CheckedPoint]:
    fit, span, errors = experiment.fit, experiment.span, experiment.errors
    if fit.effects.absorbed:  # a mean would need the effects' errors
        return []
    if fit.solution.centred:
        constant = fit.solution.constant_effects
        points = [
            CheckedPoint("the centre", constant / row_norms(constant) / fit.n**0.5, errors.central_deviation)
        ]
    else:
        points = [CheckedPoint("a typical point", np.full(fit.rank, fit.n**-0.5), errors.central_deviation)]
    if span is None or fit.rank == fit.solution.centred:
        return points
    leverage = np.where(span.leverage < FULL_LEVERAGE, span.leverage, 0.0)
    if leverage.max() > 1e-20:
        # Rounded, so that the first of several equal rows is taken.
        far = int((leverage / leverage.max()).round(9).argmax())
        deviation = 1.0 if errors.deviations is None else float(errors.deviations[far])
        q_coords = span.rows(slice(far, far + 1))[0] / np.broadcast_to(errors.root_weight, fit.n)[far]
        points.append(CheckedPoint(f"row {span.row[far]}", q_coords, deviation))
    return points


class Coverage:
    def __init__(self, experiment: Experiment, level: float) -> None:
        fit, self.errors, self.points = experiment.fit, experiment.errors, _points(experiment)
        solution, self.level = fit.solution, level
        self.names = [name for name, kept in zip(fit.names, solution.kept, strict=True) if kept]
        self.q_coords = np.vstack([unit_q_coords(fit), *(point.q_coords for point in self.points)])
        self.multipliers = multipliers(fit, self.q_coords, level)
        self.new_deviations = (
            experiment.sigma / experiment.unit * np.array([p.deviation for p in self.points])
        )
        # By Cauchy-Schwarz, the band holds everywhere exactly when the region of all coefficients does.
        whole = np.eye(fit.rank)
        self.joint = [(whole, whole[:0], _wald_limit(fit, whole, level))]
        self.tested = "all"
        if solution.centred and fit.rank > 1:
            slopes, self.tested = complement(solution.constant_effects), "all but the constant"
            self.joint.append(
                (slopes, unit_rows(solution.constant_effects[None]), _wald_limit(fit, slopes, level))
            )

    def count(self, refits: Refits, random: "np.random.Generator") -> Floats:
        """The misses of each interval, prediction and joint claim; and last what `averaged` needs."""
        rank, runs = len(self.names), len(refits.off)
        off, std_errors = refits.off @ self.q_coords.T, refits.std_errors(self.q_coords)
        multipliers = multipliers_in(refits, self.q_coords, self.level, self.multipliers)
        intervals: Bools = np.abs(off) > std_errors * multipliers
        new = self.errors.independent(random, (runs, len(self.points))) * self.new_deviations
        reach = np.hypot(std_errors[:, rank:], refits.sigma[:, None]) * multipliers[..., rank:]
        joint = [self._joint_misses(refits, *claim) for claim in self.joint]
        undefined = 0 * self.multipliers
        return np.concatenate(
            [
                intervals.sum(axis=0) + undefined,
                (np.abs(new - off[:, rank:]) > reach).sum(axis=0) + undefined[rank:],
                joint,
                [np.sum(intervals[:, :rank].sum(axis=1) ** 2)],
            ]
        )

    def _joint_misses(self, refits: Refits, directions: Floats, others: Floats, limit: float) -> float:
        if math.isnan(limit):
            return limit
        wald, count = refits.wald(directions, others), len(directions)
        if refits.covariance and (reference := refits.covariance.joint(directions)):
            scale, df = reference
            return int(np.sum(wald * scale / count > f_critical(1 - self.level, count, df)))
        return int(np.sum(wald > limit))

    def rates(self, counts: Floats, runs: int) -> list[Rate]:
        rank, places = len(self.names), len(self.points)
        by_coefficient, means, new, joint = np.split(counts[:-1] / runs, np.cumsum([rank, places, places]))
        defined = by_coefficient[~np.isnan(by_coefficient)]
        if len(defined) > _MOST_LISTED:
            worst = int(np.nanargmax(by_coefficient))
            intervals = [
                averaged("interval", defined, counts[-1], runs),
                Rate("interval", f"worst: {self.names[worst]}", by_coefficient[worst], runs, len(defined)),
            ]
        else:
            shown = np.arange(rank) if rank <= _MOST_LISTED else np.flatnonzero(~np.isnan(by_coefficient))
            intervals = [Rate("interval", self.names[j], by_coefficient[j], runs) for j in shown]
        return [
            *intervals,
            *(
                Rate("mean response", p.name, share, runs)
                for p, share in zip(self.points, means, strict=True)
            ),
            *(Rate("prediction", p.name, share, runs) for p, share in zip(self.points, new, strict=True)),
            *([Rate("band", "whole surface", joint[0], runs)] if self.points else []),
            Rate("region", "all", joint[0], runs),
            # A t test rejects the true value exactly when the interval misses it.
            *(rate._replace(guarantee="t test") for rate in intervals),
            Rate("F test", self.tested, joint[-1], runs),
        ]
