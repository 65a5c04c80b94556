"""The first pass: from a formula and a source to solved sufficient statistics."""

from collections.abc import Sequence
from functools import partial

from lminfer.data.source import Batch, Source, UnknownColumn
from lminfer.errors import Error, NoRows
from lminfer.fitting.estimates import PointEstimates, learnt_units, solve_statistics
from lminfer.fitting.knots import with_knots
from lminfer.fitting.selected import columns_behind
from lminfer.fitting.sufficient import SufficientStatistics, copied_bytes, merge_statistics, read_batch
from lminfer.formula.dependence import INDEPENDENT, Dependence
from lminfer.formula.level_checks import check_factors
from lminfer.formula.request import Request, all_columns, outline, parsed
from lminfer.formula.syntax import fault, normalized
from lminfer.formula.transforms import SPLINES
from lminfer.memory import merging
from lminfer.numerics.jit import begin_job
from lminfer.numerics.moments import Moments
from lminfer.numerics.solution import MOST_AMPLIFICATION
from lminfer.text.catalogue import fitting, formats
from lminfer.text.catalogue import formula as words
from lminfer.text.catalogue.grouping import fixed_terms_only
from lminfer.text.message import only


def request_for(
    formula: str,
    source: Source,
    weights: str | None = None,
    frequencies: str | None = None,
    dependence: Dependence = INDEPENDENT,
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
    aside = (*aside, *groups, *columns_behind(source))
    known = set(source.names)
    for name, at in names.mentioned.items():
        if name not in known:
            try:
                source.header(name)
            except UnknownColumn as error:
                raise fault(formula, at, words.unknown_column(name, error.message)) from None
    if not names.has_dot:
        return Request(formula, (), weights, frequencies, dependence, where=source.where)
    taken = {
        source.header(name)
        for name in (*names.response, weights, frequencies, *dependence.columns, *aside)
        if name
    }
    spelt = {source.header(name): name for name in names.mentioned}
    dot = tuple(spelt.get(header, header) for header in source.names if header not in taken)
    return Request(formula, dot, weights, frequencies, dependence, where=source.where)


def _of_batch(request: Request, precise: bool, batch: Batch) -> list[SufficientStatistics]:
    return [read_batch(request, batch, precise=precise)[0]]


def _cell_count(sufficient: SufficientStatistics) -> int:
    return len(sufficient.groups.cells) if sufficient.groups else 0


def source_statistics(request: Request, source: Source, *, precise: bool = False) -> SufficientStatistics:
    """One pass. What can be read only once takes the precise tier, since there would be no second try."""
    source = source.sized_for(copied_bytes(request), stored=True)
    work = partial(_of_batch, request, precise or not source.repeatable)
    parts = source.reduce(all_columns(request), work, partial(merging, merge_statistics, size=_cell_count))
    if parts is None:
        raise NoRows(fitting.no_rows(source.origin))
    sufficient = merge_statistics(parts) if len(parts) > 1 else parts[0]
    if not sufficient.rows and (causes := only(source.notes(all_columns(request)), formats.unsaved_formulas)):
        raise NoRows(causes[0])
    return sufficient


def with_learnt(sufficient: SufficientStatistics, source: Source) -> Request | None:
    """The request for another pass, if the formula's transforms had yet to learn from these rows."""
    schema, moments = sufficient.schema, sufficient.moments
    if not (schema and moments and moments.count and schema.inner_learning.keys() - schema.learnt.keys()):
        return None
    learnt = list(schema.request.learnt)
    for call, (function, variable) in schema.inner_learning.items():
        if call not in schema.learnt:
            if function in SPLINES:
                raise Error(words.too_few_for_knots(call))
            source.check_repeatable(f"{call} inside another expression")
            learnt.append((call, *learnt_units(schema, moments, function, variable)))
    return schema.request._replace(learnt=tuple(learnt))


def learnt_statistics(request: Request, source: Source) -> SufficientStatistics:
    """The statistics of the rows, after any passes that the formula's transforms need to learn from them."""
    sufficient = source_statistics(with_knots(request, source), source)
    again = with_learnt(sufficient, source)
    if request.dependence.sampling and sufficient.schema and sufficient.moments and sufficient.moments.count:
        again = with_mean_weight(again or sufficient.schema.request, sufficient.moments)
    return source_statistics(again, source) if again else sufficient


def with_mean_weight(request: Request, moments: Moments) -> Request:
    """Sampling weights are scaled to average 1, so that σ is on the response's scale."""
    unit = request.dependence.weight_unit * float(moments.total_weight) / moments.count
    return request._replace(dependence=request.dependence._replace(weight_unit=unit))


def gather(request: Request, source: Source) -> PointEstimates:
    """Read the rows, again if the formula or their conditioning calls for it, and solve."""
    begin_job()
    solved = solve_statistics(learnt_statistics(request, source))
    check_factors(solved.design)
    if not solved.moments.precise and solved.solution.amplification > MOST_AMPLIFICATION:
        solved = solve_statistics(source_statistics(solved.design.schema.request, source, precise=True))
    return solved
