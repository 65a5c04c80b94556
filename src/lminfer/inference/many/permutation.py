"""P-values adjusted over many responses by the largest statistic in each permutation (Westfall and Young)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.many.fitted_parts import Parts
from lminfer.fitting.many.grouped_rows import numeric_values
from lminfer.inference.hypotheses import joint
from lminfer.inference.references import resampling_settings
from lminfer.memory import check_memory
from lminfer.progress import progress
from lminfer.resampling.by_row import FreedmanLane
from lminfer.resampling.draws import Settings
from lminfer.resampling.inversion import least_as_extreme
from lminfer.resampling.largest_f import largest_statistics
from lminfer.resampling.reference import SIDES, Resampled, ResampledRows, check_resampling
from lminfer.resampling.scheme import Untestable
from lminfer.table import Table
from lminfer.text.catalogue import fitting
from lminfer.text.catalogue import resampling as words

PROCEDURES = ("coefficients", "estimate", "test", "anova", "stats")


class _Test(NamedTuple):
    directions: Floats
    distances: Floats
    observed: float
    side: int | None  # None for F


class _Recorder(Resampled):
    """Notes the tests that a procedure asks of one model, and answers none."""

    def __init__(self, fit: Estimates, settings: Settings) -> None:
        super().__init__(fit, "permutation", settings)
        self.tests: list[_Test] = []

    def rows(
        self, q_coords: Floats, difference: Floats, std_error: Floats, alternative: str
    ) -> ResampledRows:
        for at in np.flatnonzero((std_error > 0) & np.isfinite(difference)):
            length, observed = np.linalg.norm(q_coords[at]), difference[at] / std_error[at]
            self.tests.append(
                _Test(
                    q_coords[at, None] / length, difference[at, None] / length, observed, SIDES[alternative]
                )
            )
        return ResampledRows({}, difference, std_error)

    def statistics(self, directions: Floats, distances: Floats, observed: float) -> None:
        if not np.isnan(observed):
            self.tests.append(_Test(directions, distances, observed, None))


class PermutationMaxT:
    """The adjustment that a procedure's options ask for. It takes its own from among them."""

    def __init__(self, parts: Parts, procedure: str, options: dict[str, Any]) -> None:
        if parts.rows.by:
            raise Error(words.across_needs_responses())
        if procedure not in PROCEDURES:
            raise Error(words.across_needs_tests())
        if options.pop("reference", "exact") != "exact" or options.get("sigma") is not None:
            raise Error(
                words.across_has_own_reference("reference" if options.get("sigma") is None else "sigma")
            )
        given = (options.pop(name, None) for name in ("runs", "seed", "blocks"))
        self.parts, self.settings = parts, resampling_settings(parts.rows.source, *given)
        check_resampling(parts.parts[0].fit, "permutation")
        self.overall = procedure == "stats"
        self.side, self.refusals = 0, dict[str, None]()

    def _alike(self, members: Ints) -> Iterator[tuple[Ints, Floats]]:
        """The responses that lack the same rows, with their values."""
        rows = self.parts.rows
        held = next(rows.chunks(rows.columns, whole=True)).rows
        check_memory(4 * held.rows * len(members), words.ROWS, words.FEWER_ROWS)
        columns: list[Any] = [numeric_values(held.columns[rows.responses[at]]) for at in members.tolist()]
        for member, column in zip(members, columns, strict=True):
            if column is None:
                raise Error(words.response_not_numbers(rows.responses[member]))
        values = np.concatenate(columns, dtype=float).reshape(len(members), -1)
        if not (missing := np.isnan(values)).any():
            yield members, values
            return
        patterns = np.unique(np.packbits(missing, axis=1), axis=0, return_inverse=True)[1].ravel()
        for pattern in range(patterns.max() + 1):
            yield members[patterns == pattern], values[patterns == pattern]

    def _asked(self, member: int, ask: Callable[..., Table]) -> tuple[Resampled, dict[object, _Test]]:
        """One model's reference, and its tests under their rows' terms."""
        fit = self.parts.model(member)
        fit = replace(fit, source=self.parts.rows.source_of(member, len(self.parts.rows.keys)))
        recorder = _Recorder(fit, self.settings)
        table = ask(fit, reference=recorder)
        terms = table["term"] if "term" in table else np.zeros(len(table))
        tests = dict(zip(terms[~np.isnan(table["statistic"])].tolist(), recorder.tests, strict=True))
        self.side = next((test.side for test in recorder.tests if test.side), self.side)
        return Resampled(fit, "permutation", self.settings), tests

    def _together(
        self, members: Ints, values: Floats, ask: Callable[..., Table]
    ) -> Iterator[tuple[object, Floats]]:
        reference, tests = self._asked(int(members[0]), ask)
        scheme = reference.scheme
        assert isinstance(scheme, FreedmanLane)
        if not np.array_equal(scheme.rows.number, np.arange(values.shape[1])):
            values = values.take(scheme.rows.number, axis=1)
        if reference.fit.schema.request.weights:
            values *= scheme.rows.root_weight
        for term, (directions, distances, _, side) in tests.items():
            try:
                scheme.check(directions)
            except Untestable as reason:
                self.refusals[reason.args[0]] = None
                continue
            nulls = directions @ (values[0] @ scheme.q_coords) - distances
            rounding = 1e-11 * np.linalg.norm(values[0])
            nulls[np.abs(nulls) < rounding] = 0.0
            yield term, largest_statistics(scheme, values, directions, nulls, side)

    def _alone(self, member: int, ask: Callable[..., Table]) -> Iterator[tuple[object, Floats]]:
        reference, tests = self._asked(member, ask)
        for term, (directions, distances, observed, side) in tests.items():
            if side is None:
                drawn = reference.statistics(directions, distances, observed)
            else:
                std_error = np.linalg.norm(reference.fit.covariance.root(reference.fit, directions), axis=1)
                rows = reference.rows(
                    directions, distances, std_error, {v: k for k, v in SIDES.items()}[side]
                )
                drawn = rows.curves[0].single(observed) if rows.curves else None
            if drawn is not None:
                yield term, drawn
        self.refusals |= reference.refusals

    def _draws(self, members: Ints, ask: Callable[..., Table]) -> Iterator[tuple[object, Floats]]:
        """Each test's statistic in every draw, or its largest over some responses."""
        fit, groups, done = self.parts.parts[0].fit, list(self._alike(members)), 0
        # Responses with other rows have other arrangements, so only random ones can be matched.
        self.settings = self.settings._replace(may_enumerate=len(groups) == 1)
        one_product = fit.covariance.spherical and not (fit.schema.offsets or fit.effects.absorbed)
        with progress("Permuting") as update:
            for some, values in groups:
                for member in some[: 1 if one_product else None].tolist():
                    yield from self._together(some, values, ask) if one_product else self._alone(member, ask)
                    update((done := done + (len(some) if one_product else 1)) / len(members))

    def adjusted(
        self, columns: Mapping[str, Any], models: Ints, ask: Callable[..., Table]
    ) -> tuple[Floats, list[str]]:
        """The adjusted p-values, and notes. `models` has each row's, and `ask` puts the question to one."""
        statistic, largest = columns["statistic"], dict[object, Floats]()
        ask = joint.test if self.overall else ask
        # Those with the most tests come first, since the first of some responses is asked for them all.
        tests = np.bincount(models[~np.isnan(statistic)])
        members = np.argsort(-tests, kind="stable")[: np.count_nonzero(tests)]
        for term, drawn in self._draws(members, ask) if len(members) else ():
            largest[term] = np.maximum(largest.get(term, drawn), drawn)
        if not largest:
            raise Error(next(iter(self.refusals), words.no_tests_across()))
        observed, p_value = (
            statistic * self.side if self.side else np.abs(statistic),
            np.full(len(models), np.nan),
        )
        for term, drawn in largest.items():
            rows = ~np.isnan(statistic)
            if "term" in columns:
                rows &= columns["term"].codes == list(columns["term"].labels).index(term)
            if abs(np.arctan(drawn[0]) - np.arctan(observed[rows].max())) > 1e-3:
                raise Error(fitting.rows_changed(self.parts.rows.source.origin, None, 0))
            below = np.searchsorted(np.sort(drawn), least_as_extreme(observed[rows]))
            p_value[rows] = np.maximum(len(drawn) - below, 1) / len(drawn)
        (runs, seed, blocks, _), draws = self.settings, min(map(len, largest.values()))
        note = words.largest_across(len(members), blocks, draws, draws <= runs, seed)
        return p_value, [note, *map(words.left_blank, self.refusals)]
