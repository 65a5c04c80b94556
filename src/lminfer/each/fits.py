"""The state of many fitted models, which every stacked table takes as its first argument."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.columns import absent
from lminfer.each.keys import Keys
from lminfer.each.stack import Stack, quietly
from lminfer.each.study import Study
from lminfer.errors import Error, counted, listed, quoted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.notes import level_notes, trend_notes
from lminfer.formula.request import all_columns
from lminfer.inference.totals import Totals
from lminfer.numerics import cholesky
from lminfer.text.catalogue import fitting

_MOST_FAILURES_EXPLAINED, _MOST_POOLED = 10, 5


@dataclass(frozen=True, eq=False, repr=False)
class Fits:
    _study: Study
    _keys: Keys
    _places: Ints | None  # of each of the source's rows among those held, if they were sorted
    _stacks: tuple[Stack, ...]
    _failures: dict[int, str]
    _source_notes: tuple[str, ...]

    def __len__(self) -> int:
        return self._study.groups * self._study.width

    @property
    def notes(self) -> list[str]:
        """What a careful analyst must know about these fits, in sentences."""
        return list(self._notes)

    @cached_property
    def _fullest(self) -> Stack:
        """The stack whose coefficients stand for everyone's."""
        return max(self._stacks, key=lambda stack: (len(stack.design.names), len(stack.members)))

    @cached_property
    def _sums(self) -> Floats:
        """Each model's `Work.totals`, then its rows and its Σ log w: a row each, and NaN for a failure."""
        sums = np.full((len(self), self._fullest.totals.shape[1] + 2), np.nan)
        for stack in self._stacks:
            sums[stack.members] = np.column_stack([stack.totals, stack.n, stack.log_weights])
        return np.ascontiguousarray(sums.T)

    @cached_property
    def _totals(self) -> Totals:
        sums = self._sums
        n, rank, centred = np.nan_to_num(sums[[-2, cholesky.RANK, cholesky.CENTRED]]).round().astype(np.int64)
        dropped = self._study.represented().round().astype(np.int64) - n
        norms = sums[cholesky.REGRESSION], sums[cholesky.RESIDUAL], sums[cholesky.TOTAL]
        return Totals(n, dropped, rank, centred > 0, *norms, sums[-1])

    @cached_property
    def _sigma(self) -> Floats:
        return self._totals.sigma

    @cached_property
    def _df(self) -> Floats:
        return np.where(self._totals.n > 0, self._totals.df_resid, np.nan)

    @cached_property
    def _robust(self) -> dict[int, Estimates]:
        return {int(stack.members[0]): stack.fit for stack in self._stacks if stack.fit}

    @cached_property
    def _homes(self) -> Ints:
        """Each model's stack, counted from 1, and its place there. A failure, and model −1, have stack 0."""
        homes = np.zeros((2, len(self) + 1), np.intp)
        for at, stack in enumerate(self._stacks):
            homes[0, stack.members], homes[1, stack.members] = at + 1, np.arange(len(stack.members))
        return homes

    @quietly
    def _model(self, at: int) -> Estimates:
        """Fitted afresh from rows that may be the user's own arrays, so a change to them is refused."""
        home, place = self._homes[:, at].tolist()
        stack: Stack = self._stacks[home - 1]
        if stack.fit is not None:
            return stack.fit
        model = self._study.fit_alone(at)
        solution = model.solution
        noise = 10 * solution.residual_noise + 1e-8 * solution.residual_norm
        same = (
            (model.n, model.names) == (stack.n[place], stack.design.names)
            and abs(solution.residual_norm - stack.totals[place, cholesky.RESIDUAL]) <= noise
            and np.allclose(
                stack.estimates[place],
                solution.estimates,
                1e-12,
                np.nan_to_num(noise * solution.unscaled_errors),
                True,
            )
        )
        if not same:
            raise Error(f"The rows for {self._keys.name(at)} have changed since the fit. Fit again.")
        return model

    def _among(self, models: AnyArray) -> str:
        """Some models, given by their numbers or a mask, as in "In ..., the fit is exact"."""
        models = np.flatnonzero(models) if models.dtype == np.bool_ else np.sort(models)
        if len(models) == len(self):
            return "every model"
        names = self._keys.names(models)
        return f"the model for {names}" if len(models) == 1 else f"{len(models):,} models ({names})"

    def _pooled(self, said: dict[str, list[int]]) -> Iterator[str]:
        """The commonest of some notes, each given with the models that it is about."""
        commonest, fitted = sorted(said, key=lambda note: -len(said[note])), len(self) - len(self._failures)
        for note in commonest[:_MOST_POOLED]:
            yield note if len(said[note]) == fitted else f"In {self._among(np.array(said[note]))}: {note}"
        if rest := [model for note in commonest[_MOST_POOLED:] for model in said[note]]:
            yield f"There are more notes in {self._among(np.unique(rest))}; see each one's own table."

    @cached_property
    @quietly
    def _notes(self) -> tuple[str, ...]:
        design = self._fullest.design
        return (
            *self._source_notes,
            *_failure_notes(self),
            *_dropped_notes(self),
            *trend_notes(design),
            *(level_notes(design, 0) if all(len(own) > 1 for own in design.levels) else ()),
            *_level_notes(self),
            *_rank_notes(self),
            *_covariance_notes(self),
        )


def _failure_notes(fits: Fits) -> Iterator[str]:
    by_cause: dict[str, list[int]] = {}
    for model, cause in fits._failures.items():
        by_cause.setdefault(cause, []).append(model)
    rest: list[int] = []
    for at, (cause, models) in enumerate(by_cause.items()):
        if at < _MOST_FAILURES_EXPLAINED:
            yield f"Not fitted, and so NaN: {fits._keys.names(np.array(models), 20)}. {cause}"
        else:
            rest += models
    if rest:
        yield f"Also not fitted: {fits._keys.names(np.sort(rest), 20)}. `failures` has the cause for each."


def _dropped_notes(fits: Fits) -> Iterator[str]:
    study, totals = fits._study, fits._totals
    if not (short := (totals.dropped > 0) & (totals.n > 0)).any():
        return
    columns, request = study.held.columns, study.request
    gaps = {name: int(absent(columns[name]).sum()) for name in all_columns(request) if name in columns}
    zeros = int((columns[request.weights][0] == 0).sum()) if request.weights else 0
    causes = fitting.causes_of_dropping(
        gaps, zeros, ["those that each response lacks"] * bool(study.responses)
    )
    rows = counted(totals.dropped[short].sum(), "row")
    yield f"Dropped {rows} from {fits._among(short)}. In all the data: {causes}."


def _level_notes(fits: Fits) -> Iterator[str]:
    for at, factor in enumerate(fits._fullest.design.schema.factors):
        reference = fits._fullest.design.levels[at][0]
        every = {level for stack in fits._stacks for level in stack.design.levels[at]}
        if fewer := [s.members for s in fits._stacks if len(s.design.levels[at]) < len(every)]:
            where = fits._among(np.concatenate(fewer))
            yield f"Some levels of {factor.name} have no rows, and so no coefficients, in {where}."
        if others := [s.members for s in fits._stacks if s.design.levels[at][0] != reference]:
            yield (
                f"The reference level of {factor.name} is not {quoted(reference)} in "
                f"{fits._among(np.concatenate(others))}, so coefficients of one name mean something else "
                f"there. With factor({factor.name}, ref=...), a model that lacks that level is NaN instead."
            )


def _rank_notes(fits: Fits) -> Iterator[str]:
    totals, deficient, aliased = fits._totals, np.zeros(len(fits), np.bool_), dict[str, None]()
    for stack in fits._stacks:
        if not (kept := stack.factors.kept).all():
            deficient[stack.members] = ~kept.all(axis=1)
            aliased |= {stack.design.names[j]: None for j in np.flatnonzero(~kept.all(axis=0))}
    fitted, spare = totals.n > 0, totals.df_resid > 0
    findings = {
        f"an aliased column ({listed(aliased, last='or')}) is NaN, and the other estimates are those of the "
        "model without it": deficient,
        "there are as many coefficients as rows, so errors and tests are undefined": fitted & ~spare,
        "the response is constant, so R² and the tests are undefined": spare & (totals.total_norm == 0),
        "the fit is exact, so the tests are undefined": spare
        & (totals.total_norm > 0)
        & (totals.residual_norm == 0),
        "the fit is exact but for rounding in the data, so errors and tests may mean nothing": spare
        & (totals.residual_norm > 0)
        & (fits._sums[cholesky.NEARLY_EXACT] > 0),
        "there is no constant, so R² and the overall F test are measured from zero, not the mean": fitted
        & ~totals.centred,
    }
    yield from (f"In {fits._among(models)}, {text}." for text, models in findings.items() if models.any())


def _covariance_notes(fits: Fits) -> Iterator[str]:
    said: dict[str, list[int]] = {}
    for model, fit in fits._robust.items():
        for note in fit.covariance.notes(fit):
            said.setdefault(note, []).append(model)
    return fits._pooled(said)
