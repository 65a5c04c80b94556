"""The first pass: from a formula and a source to solved sufficient statistics."""

from collections.abc import Sequence
from functools import partial

from lminfer.data.frames import FrameSource
from lminfer.data.source import Source, UnknownColumn
from lminfer.errors import Error, NoRows
from lminfer.fitting.estimates import Solved, learnt_units, solve_statistics
from lminfer.fitting.sufficient import SufficientStatistics, batch_statistics, merge_statistics
from lminfer.formula.numerals import check_stray_words
from lminfer.formula.request import Request, all_columns, outline, parsed
from lminfer.formula.syntax import fault, normalized
from lminfer.numerics.jit import begin_job
from lminfer.numerics.solution import MOST_AMPLIFICATION
from lminfer.text.catalogue.grouping import fixed_terms_only

_CONSTANTS = {"pi": "3.141592653589793", "true": "1", "false": "0"}


def _unknown(name: str, error: Error) -> str:
    number = _CONSTANTS.get(name.lower().removeprefix("np."))
    return f"{error} A formula has no named constants: for {name}, write {number}." if number else str(error)


def request_for(
    formula: str,
    source: Source,
    weights: str | None = None,
    frequencies: str | None = None,
    cluster: str | None = None,
    aside: Sequence[str] = (),
    *,
    grouped: bool = False,
) -> Request:
    """Check a formula against a source's columns. `.` leaves out those with a role, and those set `aside`.

    Absorbed and random terms are refused unless the caller fits them, which it says by `grouped`.
    """
    formula = normalized(formula)
    names = outline(formula)
    if (groups := parsed(formula).grouping_columns) and not grouped:
        raise Error(fixed_terms_only())
    aside = (*aside, *groups)
    known = set(source.names)
    for name, at in names.mentioned.items():
        if name not in known:
            try:
                source.header(name)
            except UnknownColumn as error:
                raise fault(formula, at, _unknown(name, error)) from None
    if not names.has_dot:
        return Request(formula, (), weights, frequencies, cluster)
    taken = {source.header(name) for name in (*names.response, weights, frequencies, cluster, *aside) if name}
    spelt = {source.header(name): name for name in names.mentioned}
    dot = tuple(spelt.get(header, header) for header in source.names if header not in taken)
    return Request(formula, dot, weights, frequencies, cluster)


def source_statistics(request: Request, source: Source, *, exact: bool = False) -> SufficientStatistics:
    """One pass. What can be read only once takes the exact tier, since there would be no second try."""
    if isinstance(source, FrameSource):
        source.transformed = outline(request.formula).has_calls
    work = partial(batch_statistics, request, exact=exact or not source.repeatable)
    sufficient = source.reduce(all_columns(request), work, merge_statistics)
    if sufficient is None:
        raise NoRows(f"There are no rows in {source.origin}.")
    return sufficient


def gather(request: Request, source: Source) -> Solved:
    """Read the rows, again if the formula or their conditioning calls for it, and solve."""
    begin_job()
    sufficient = source_statistics(request, source)
    if (
        sufficient.schema
        and sufficient.moments
        and sufficient.moments.count
        and sufficient.schema.inner_learning
        and not request.learnt
    ):
        calls = sufficient.schema.inner_learning
        if not source.repeatable:
            raise Error(
                f"{next(iter(calls))} is inside another expression, so the rows must be read twice, and an "
                "iterator can be read only once. Give a list, a file or a LazyFrame."
            )
        learnt = tuple(
            (call, *learnt_units(sufficient.schema, sufficient.moments, *calls[call])) for call in calls
        )
        request = request._replace(learnt=learnt)
        sufficient = source_statistics(request, source)
    solved = solve_statistics(sufficient)
    if solved.design.levels:
        check_stray_words(solved.design)
    if not solved.moments.exact and solved.solution.amplification > MOST_AMPLIFICATION:
        solved = solve_statistics(source_statistics(request, source, exact=True))
    return solved
