"""A model's statistics in draws under the null, which stand in for the t and F distributions."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.memory import check_memory
from lminfer.numerics.matrices import row_norms
from lminfer.resampling.by_cluster import WildClusters
from lminfer.resampling.by_row import FreedmanLane, WildRows
from lminfer.resampling.draws import Settings
from lminfer.resampling.inversion import TIE, StatisticCurve, as_extreme, curve_terms, most_rejected
from lminfer.resampling.reassignment import Reassignment
from lminfer.resampling.scheme import DrawnFits, Hypothesis, Prepared, Scheme, Untestable, in_each_draw
from lminfer.text.catalogue import resampling as words

_MOST_NUMBERS = 1 << 24  # for the quantities that are drawn together
SIDES = {"two-sided": 0, "greater": 1, "less": -1}


def check_resampling(fit: Estimates, method: str) -> None:
    dependence = fit.dependence
    if not fit.effects.one_error:
        raise Error(words.not_independent(method, "random effects"))
    for name in sorted(dependence.options & {"time", "strata", "ways"}):
        raise Error(words.not_independent(method, name))
    if method == "permutation" and dependence.sampling:
        raise Error(words.sample_not_exchangeable())


def wald(refits: DrawnFits) -> Floats:
    """Draws × 1; infinite where a draw's covariance is singular."""
    estimates, covariances = refits
    lost = ~np.isfinite(covariances).all(axis=(1, 2), keepdims=True)
    values, axes = np.linalg.eigh(np.where(lost, 0.0, covariances))
    statistics: Floats = np.sum((estimates[:, None] @ axes)[:, 0] ** 2 / np.maximum(values, 0.0), axis=1)
    return np.where(np.isnan(statistics), np.inf, statistics)[:, None]


class ResampledRows(NamedTuple):
    """The tests of some quantities, one at a time. One that has none has no curve."""

    curves: dict[int, StatisticCurve]
    observed: Floats  # t, or what stands for it where the model has no standard error
    unit: Floats  # of t, in the quantity's own units

    def p_values(self) -> Floats:
        found = np.full(len(self.observed), np.nan)
        found[list(self.curves)] = [curve.p_value(self.observed[at]) for at, curve in self.curves.items()]
        return found

    def as_family(self) -> "ResampledRows":
        """Each against the largest statistic of all, the others being drawn under their own nulls."""
        drawn = np.array([curve.single(self.observed[at]) for at, curve in self.curves.items()])
        second, first = np.sort(drawn, axis=0)[-2:]
        others = np.where(drawn == first, second, first)
        return self._replace(
            curves={at: self.curves[at].among(rest) for at, rest in zip(self.curves, others, strict=True)}
        )

    def limits(self, estimate: Floats, alpha: float) -> Floats:
        """The lower ones above the upper."""
        reach = np.full((2, len(estimate)), np.nan)
        for at, curve in self.curves.items():
            reach[:, at] = [curve.limit(sign, alpha, self.observed[at]) for sign in (1, -1)]
        return np.asarray(estimate - reach * self.unit)


class Resampled:
    """It serves one call of a procedure, and gathers the notes of what that asks."""

    def __init__(self, fit: Estimates, method: str, settings: Settings) -> None:
        check_resampling(fit, method)
        self.fit, self.method, self.settings = fit, method, settings
        self.described, self.refusals = dict[str, None](), dict[str, None]()
        self.least_p = 0.0  # the largest, over the tests, of the least p-value that the draws can give

    @cached_property
    def scheme(self) -> Scheme:
        fit, covariance, wild = self.fit, self.fit.covariance, self.method == "bootstrap"
        if not fit.dependence.clusters:
            return (WildRows if wild else FreedmanLane)(fit, covariance.row_multiplier(), self.settings)
        if not wild:
            return Reassignment(fit, self.settings)
        return WildClusters(fit, covariance.cluster_adjustment(), self.settings)

    @property
    def _needs_errors(self) -> bool:
        """Whether a test needs the model's own statistic."""
        return not (self.method == "permutation" and self.fit.dependence.clusters)

    def _prepared(self, hypothesis: Hypothesis) -> Prepared | None:
        try:
            prepared = self.scheme.prepare(hypothesis)
        except Untestable as reason:
            self.refusals[reason.args[0]] = None
            return None
        self.described[prepared.note] = None
        return prepared

    def _note_ties(self, drawn: Floats) -> None:
        drawn = np.nan_to_num(drawn, nan=1e300, posinf=1e300)
        self.least_p = max(self.least_p, float(as_extreme(drawn, drawn.max()).mean()))

    def _curve_terms(self, directions: Floats, rows: Sequence[int]) -> Iterator[tuple[int, Floats]]:
        """Quantities are drawn a few at a time, since drawing costs about as much as fitting."""
        waiting: dict[int, Prepared] = {}
        for at in rows:
            direction, responses = directions[at, None], np.zeros((2, self.fit.rank + 1))
            responses[0, -1], responses[1, :-1] = 1.0, direction
            if not (prepared := self._prepared(Hypothesis(direction, direction, responses))):
                continue
            numbers = len(waiting) * prepared.width * self.fit.rank
            if waiting and (
                numbers > _MOST_NUMBERS or prepared.draws is not next(iter(waiting.values())).draws
            ):
                yield from zip(waiting, in_each_draw(list(waiting.values()), curve_terms), strict=True)
                waiting = {}
            waiting[at] = prepared
        if waiting:
            yield from zip(waiting, in_each_draw(list(waiting.values()), curve_terms), strict=True)

    def rows(
        self, q_coords: Floats, difference: Floats, std_error: Floats, alternative: str
    ) -> ResampledRows:
        """`difference` is each estimate less its null."""
        lengths, side = row_norms(q_coords) * self.fit.solution.residual_norm, SIDES[alternative]
        testable = (lengths > 0) & np.isfinite(difference) & ((std_error > 0) | (not self._needs_errors))
        check_memory(testable.sum() * 14 * min(self.settings.runs, 10**7), words.TESTS, words.FEWER_RUNS)
        with np.errstate(divide="ignore", invalid="ignore"):
            directions, unit, curves = q_coords / row_norms(q_coords)[:, None], std_error.copy(), {}
            for at, terms in self._curve_terms(directions, np.flatnonzero(testable).tolist()):
                if not unit[at] > 0:
                    unit[at] = lengths[at] * (math.sqrt(np.nanmean(terms[:, 0] ** 2)) + TIE)
                curves[at] = StatisticCurve.of(terms, unit[at] / lengths[at], side)
                self._note_ties(curves[at].single(difference[at] / unit[at]))
            return ResampledRows(curves, difference / unit, unit)

    def statistics(self, directions: Floats, distances: Floats, observed: float) -> Floats | None:
        """The F of each draw, the observed one first; on a scale of their own if the model has none."""
        norm = self.fit.solution.residual_norm
        defined = len(directions) and norm > 0 and np.isfinite(distances).all()
        if not defined or (math.isnan(observed) and self._needs_errors):
            return None
        scaled = self.fit.covariance.joint_scale(directions) @ directions
        hypothesis = Hypothesis(directions, scaled, np.append(distances / norm @ directions, 1.0)[None])
        if not (prepared := self._prepared(hypothesis)):
            return None
        drawn = in_each_draw([prepared], wald)[0, :, 0]
        if 0 < drawn[0] < math.inf and observed > 0:
            drawn *= observed / drawn[0]
        self._note_ties(drawn)
        return drawn

    def reference_notes(self, alpha: float) -> list[str]:
        if self.refusals and not self.described:
            raise Error(next(iter(self.refusals)))
        notes = [*self.described, *map(words.left_blank, self.refusals)]
        return (
            [*notes, words.too_few_draws(self.least_p, alpha)] if self.least_p > alpha * (1 + TIE) else notes
        )


def critical_value(drawn: Floats, alpha: float) -> float:
    """What the observed statistic must exceed; infinite if no draw does."""
    ordered = np.sort(drawn)[::-1]
    critical = float(ordered[min(most_rejected(alpha, len(drawn)), len(drawn) - 1)])
    return math.inf if critical == math.inf or ordered[0] <= critical + TIE * (1 + critical) else critical
