"""Many fitted models, as parts: stacks where they can be, and single models where they cannot."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import NamedTuple, Protocol

import numpy as np

from lminfer.arrays import Ints
from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.fitting.covariance import NoteOf
from lminfer.fitting.estimates import Estimates, PointEstimates, solve_statistics
from lminfer.fitting.many.group_sums import stack_statistics
from lminfer.fitting.many.grouped_rows import GroupedRows, numeric_values
from lminfer.fitting.many.responses import Projected, projected
from lminfer.fitting.sufficient import SufficientStatistics
from lminfer.formula.level_checks import check_factors
from lminfer.formula.request import Request, all_columns, formula_columns, parsed
from lminfer.formula.schema import schema_of
from lminfer.numerics.jit import begin_job
from lminfer.numerics.sorting import runs_of
from lminfer.passes import until_settled
from lminfer.stacks import Uneven
from lminfer.text.catalogue import fitting
from lminfer.threads import map_in_order

# A group this large is worth a fit of its own, which may take the fast tier.
_MANY_ROWS, _MANY_PRODUCTS = 30_000, 4e6

# One model's results may be beyond floating point. They show as such, and must not disturb the others.
quietly = np.errstate(over="ignore", invalid="ignore")


class FittedPart(NamedTuple):
    members: Ints  # the models' numbers, in order
    fit: Estimates
    notes: Sequence[NoteOf] = ()  # a stack's, about its covariance


class Fitting(Protocol):
    """How a model is fitted, once the options have been read."""

    @property
    def classical(self) -> bool: ...

    def fit(self, request: Request, source: Source) -> Estimates:
        """Any one model."""

    def finish(self, solved: PointEstimates, source: Source) -> Estimates:
        """What follows least squares, such as a robust covariance. It may be given a stack."""


def _can_stack(request: Request) -> bool:
    """Not with effects, nor if scaling the sampling weights would change another use of their column."""
    others = (*formula_columns(request), request.frequencies, *request.dependence.columns)
    weights_reused = request.dependence.sampling and request.weights in others
    return not (parsed(request.formula).grouping_columns or weights_reused)


def _pieces(uneven: Uneven, count: int) -> list[Ints | int]:
    """A piece of one model is a single model, and no stack."""
    if uneven.labels is None:
        return list(range(count))
    return [run if len(run) > 1 else int(run[0]) for run in runs_of(uneven.labels)]


class Parts:
    """The models with some numbers, or else all. `failures` has the cause for each that is in no part."""

    def __init__(self, rows: GroupedRows, fitter: Fitting, members: Ints | None = None) -> None:
        begin_job()
        self.rows, self.fitter, self.parts, self.failures = rows, fitter, list[FittedPart](), dict[int, str]()
        # Each model's part and its place there; -1 until it has one.
        self._part_of, self._place_of = np.full((2, len(rows.keys)), -1)
        wanted = np.arange(len(rows.keys)) if members is None else members
        if _can_stack(rows.request):
            if members is None:
                self._add([list(self._projections())])
            for alike in self._stackable(self._left(wanted)):
                stacks = self._statistics(alike)
                self._add(map_in_order(partial(self._solved, len(stacks)), stacks))
        alone = self._left(wanted).tolist()
        self._add(map_in_order(partial(self._alone, len(alone)), alone))
        self.failures = dict(sorted(self.failures.items()))

    def _statistics(self, members: Ints) -> list[tuple[Ints, SufficientStatistics]]:
        """Sampling weights are scaled to average 1 in each model, which takes a second pass."""
        rows = self.rows
        stacks = until_settled(partial(stack_statistics, rows, members))
        if not rows.request.dependence.sampling:
            return stacks
        if rows.weight_units is None:
            rows.weight_units = np.ones(len(rows.keys))
        for some, sufficient in stacks:
            assert sufficient.moments
            rows.weight_units[some] *= sufficient.moments.total_weight / sufficient.moments.count
        return stack_statistics(rows, members)

    def _statistics_of(
        self, sufficient: SufficientStatistics, members: Ints, some: Ints | int
    ) -> SufficientStatistics:
        """Those of some of a stack's models. A single model scales its sampling weights for itself."""
        taken, units = sufficient.take(some), self.rows.weight_units
        if units is None or not isinstance(some, int) or not taken.schema:
            return taken
        request = taken.schema.request
        request = request._replace(
            dependence=request.dependence._replace(weight_unit=float(units[members[some]]))
        )
        return taken._replace(schema=schema_of(request, tuple(taken.schema.kinds.items())))

    def _left(self, wanted: Ints) -> Ints:
        left: Ints = wanted[self._part_of[wanted] < 0]
        return np.setdiff1d(left, list(self.failures)) if self.failures else left

    def _add(self, found: Iterable[list[FittedPart]]) -> None:
        for part in chain.from_iterable(found):
            self._part_of[part.members] = len(self.parts)
            self._place_of[part.members] = np.arange(len(part.members))
            self.parts.append(part)

    def _projections(self) -> Iterator[FittedPart]:
        rows, held = self.rows, self.rows.held
        if not (held and self.fitter.classical and rows.width >= len(rows.groups)):
            return
        predictors = all_columns(rows.request)[1:]
        columns = (None if name in predictors else held.rows.columns[name] for name in rows.responses)
        values = {at: v for at, c in enumerate(columns) if c and (v := numeric_values(c)) is not None}
        for group in range(len(rows.groups) if len(values) > 1 else 0):
            design_rows = held.of_groups(np.array([group]), predictors)[0]
            span = slice(*held.bounds[group : group + 2])
            with suppress(Error):  # a response's missing rows may be just those at fault
                responses = [v[span] for v in values.values()] if rows.by else list(values.values())
                sound, fit = projected(rows.request, design_rows, responses)
                if sound.any():
                    yield FittedPart(group * rows.width + np.array(list(values))[sound], fit)

    def _stackable(self, members: Ints) -> list[Ints]:
        """The models that are worth stacking, by the precision of their response."""
        rows, held = self.rows, self.rows.held
        if held:
            sizes = np.diff(held.bounds)[members // rows.width]
            products = sizes * (len(all_columns(rows.request)) + 1) ** 2
            members = members[(sizes < _MANY_ROWS) & (products < _MANY_PRODUCTS)]
        if not (rows.responses and len(members)):
            return [members] if len(members) else []
        columns, predictors = next(rows.chunks(rows.columns)).rows.columns, all_columns(rows.request)[1:]
        values = (None if name in predictors else numeric_values(columns[name]) for name in rows.responses)
        sizes = np.array([-1 if v is None else v.itemsize if v.dtype.kind == "f" else 8 for v in values])
        return [members[run] for run in runs_of(sizes[members % rows.width]) if len(run)]

    @quietly
    def _solved(self, among: int, statistics: tuple[Ints, SufficientStatistics]) -> list[FittedPart]:
        """The statistics may be those of a single model."""
        members, sufficient = statistics
        stacked = np.ndim(sufficient.rows) > 0
        if not stacked and self.rows.responses:  # its statistics have the stand-in's name
            return self._alone(among, int(members[0]))
        try:
            if stacked and len(members) == 1:
                raise Uneven
            solved = solve_statistics(sufficient, whole=not self.fitter.classical)
            check_factors(solved.design)
            source = self.rows.source_of(members if stacked else int(members[0]), among)
            return self._by_notes(FittedPart(members, self.fitter.finish(solved, source)))
        except Uneven as uneven:
            pieces = _pieces(uneven, len(members))
            among += len(pieces) - 1
            return [
                part
                for some in pieces
                for part in self._solved(
                    among, (np.atleast_1d(members[some]), self._statistics_of(sufficient, members, some))
                )
            ]
        except Error as error:
            self.failures.update(dict.fromkeys(members.tolist(), error.message))
            return []

    def _by_notes(self, part: FittedPart) -> list[FittedPart]:
        """Models with other notes belong in other parts."""
        try:
            part.fit.notes  # noqa: B018
            notes = part.fit.covariance.notes_by_model(part.fit) if part.fit.stacked else []
        except Uneven as uneven:
            return [found for piece in self.split(part, uneven) for found in self._by_notes(piece)]
        return [part._replace(notes=notes)]

    @quietly
    def _alone(self, among: int, model: int) -> list[FittedPart]:
        try:
            fit = self.fitter.fit(self.rows.request_of(model), self.rows.source_of(model, among))
        except Error as error:
            self.failures[model] = error.message
            return []
        return [FittedPart(np.array([model]), fit)]

    def _check_same(self, old: Estimates, places: Ints | int, new: Estimates | None) -> Estimates:
        """A model that is fitted again reads rows that may be the user's own arrays, and may have changed."""
        if new and new.names == old.names:
            solution, before = new.solution, old.solution
            noise = np.asarray(10 * solution.residual_noise + 1e-8 * solution.residual_norm)
            allowed = np.nan_to_num(noise[..., None] * solution.unscaled_errors)
            same_norms = np.abs(solution.residual_norm - np.asarray(before.residual_norm)[places]) <= noise
            same = np.allclose(before.estimates[places], solution.estimates, 1e-12, allowed, equal_nan=True)
            if same and same_norms.all():
                return new
        raise Error(fitting.rows_changed(self.rows.source.origin, None, 0))

    @quietly
    def _taken(self, part: FittedPart, some: Ints | int, among: int) -> Estimates:
        fit, members = part.fit, int(part.members[some]) if isinstance(some, int) else part.members[some]
        source = self.rows.source_of(members, among)
        if isinstance(members, int) and self.rows.responses:
            return self._check_same(fit, some, self.fitter.fit(self.rows.request_of(members), source))
        solved = solve_statistics(self._statistics_of(fit.solved.sufficient, part.members, some))
        return replace(fit, solved=solved, covariance=fit.covariance.take(some), source=source)

    def split(self, part: FittedPart, uneven: Uneven) -> Iterator[FittedPart]:
        """Smaller parts, for a procedure that cannot take this one whole."""
        if isinstance(part.fit, Projected):
            refitted = Parts(self.rows, self.fitter, part.members)
            for new in refitted.parts:
                places = np.searchsorted(part.members, new.members)
                self._check_same(part.fit, places if new.fit.stacked else int(places[0]), new.fit)
                yield new
            if refitted.failures:
                self._check_same(part.fit, 0, None)
            return
        pieces = _pieces(uneven, len(part.members))
        for some in pieces:
            yield FittedPart(
                np.atleast_1d(part.members[some]), self._taken(part, some, len(self.parts) + len(pieces) - 1)
            )

    def model(self, at: int, among: int = 1) -> Estimates:
        """One model that has not failed, for a caller that wants `among` of them."""
        part, place = self.parts[int(self._part_of[at])], int(self._place_of[at])
        return self._taken(part, place, among) if part.fit.stacked else part.fit
