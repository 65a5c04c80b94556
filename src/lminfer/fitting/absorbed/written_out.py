"""The same model on the same rows, with some absorbed factors written out as dummies before its terms."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from lminfer.data.source import Batch, Result, Source
from lminfer.errors import Error
from lminfer.fitting.absorbed import solve_absorbed
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.factors import Absorbed, factor_key
from lminfer.fitting.covariance import CLASSICAL
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.first_pass import gather
from lminfer.fitting.second_pass import own_source
from lminfer.formula.evaluation import Evaluation
from lminfer.formula.request import parsed
from lminfer.text.catalogue import absorbed as words

# Dummies, and rows × columns², up to which it is cheap.
MOST_DUMMIES, _MOST_PRODUCTS = 500, 2e9


def cheap_factors(fit: Estimates, first: Sequence[int], then: Sequence[int] = ()) -> list[int]:
    """Those that can be written out, smallest first: of some factors, and then of some more."""
    assert isinstance(fit.effects, AbsorbedEffects)
    absorbed, chosen, dummies = fit.effects.known().absorbed, list[int](), 0
    sizes = [len(some.levels) * some.factor.width for some in absorbed]
    for at in dict.fromkeys([*sorted(first, key=sizes.__getitem__), *sorted(then, key=sizes.__getitem__)]):
        more = dummies + sizes[at]
        if more <= MOST_DUMMIES and fit.rows * (more + fit.rank) ** 2 <= _MOST_PRODUCTS:
            chosen, dummies = [*chosen, at], more
    left = [some.factor.intercept for at, some in enumerate(absorbed) if at not in chosen]
    if left and not any(left):  # absorbed slopes need an absorbed intercept
        chosen.remove(next(at for at in reversed(chosen) if absorbed[at].factor.intercept))
    return chosen


def _on_kept_rows(absorbed: Sequence[Absorbed], work: Callable[[Batch], Result], batch: Batch) -> Result:
    evaluation = Evaluation(batch.column, batch.locate, {})
    batch.left_out = np.any([some.levels.find(some.factor.keys(evaluation)) < 0 for some in absorbed], axis=0)
    return work(batch)


class _KeptRows(Source):
    """A source without the singletons: the rows that have a level which was dropped."""

    def __init__(self, source: Source, absorbed: Sequence[Absorbed]) -> None:
        self.source, self.absorbed = source, absorbed
        self.names, self.origin, self.remote = source.names, source.origin, source.remote

    def sized_for(self, copied: float, *, stored: bool = False) -> Source:
        return _KeptRows(self.source.sized_for(copied, stored=stored), self.absorbed)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        return (
            _on_kept_rows(self.absorbed, lambda same: same, batch) for batch in self.source.batches(columns)
        )

    def map(self, columns: Sequence[str], work: Callable[[Batch], Result]) -> Iterator[Result]:
        return self.source.map(columns, partial(_on_kept_rows, self.absorbed, work))

    def reduce(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Result],
        combine: Callable[[list[Result]], Result],
    ) -> Result | None:
        return self.source.reduce(columns, partial(_on_kept_rows, self.absorbed, work), combine)


def written_out(fit: Estimates, chosen: Sequence[int]) -> Estimates:
    """With classical errors. Its last coefficients, and its last Q coordinates, are the model's."""
    assert isinstance(fit.effects, AbsorbedEffects)
    absorbed, source, terms = fit.effects.known().absorbed, own_source(fit), parsed(fit.formula).absorbed
    keys = {factor_key(absorbed[at].factor.nodes) for at in chosen}
    numbers = tuple(at for at, term in enumerate(terms) if factor_key(term.factors) in keys)
    request = fit.schema.request._replace(written_out=numbers)
    if fit.solved.sufficient.singletons:
        source = _KeptRows(source, absorbed)
    wide = Estimates(
        (solve_absorbed if len(chosen) < len(absorbed) else gather)(request, source), CLASSICAL, source
    )
    if (
        wide.n != fit.n
        or (wide.solution.pivots[len(wide.names) - len(fit.names) :] != fit.solution.pivots).any()
    ):
        raise Error(words.barely_varies())
    return wide
