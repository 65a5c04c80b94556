"""Absorbed fixed effects: take them out of every column, and the slopes and their tests are unchanged.

That is the Frisch-Waugh-Lovell theorem. The solved model's cross-products, and the rows that are read through
it, are those of the columns less their effects.
"""

from lminfer.data.source import Source
from lminfer.errors import Error
from lminfer.fitting.absorbed.effects import AbsorbedEffects
from lminfer.fitting.absorbed.factors import factors_of
from lminfer.fitting.absorbed.one_factor import read_means, solve_means
from lminfer.fitting.absorbed.panel import Panel
from lminfer.fitting.absorbed.several_factors import solve_panel
from lminfer.fitting.absorbed.within import check_response, loses_digits
from lminfer.fitting.estimates import PointEstimates
from lminfer.fitting.first_pass import with_learnt, with_mean_weight
from lminfer.fitting.knots import with_knots
from lminfer.fitting.sufficient import copied_bytes
from lminfer.formula.level_checks import check_factors
from lminfer.formula.request import Request
from lminfer.numerics.jit import begin_job
from lminfer.text.catalogue import absorbed as words


def _one_factor(request: Request, source: Source) -> PointEstimates:
    means = read_means(request, source, precise=False)
    if learnt := with_learnt(means.sufficient, source):
        request, means = learnt, read_means(learnt, source, precise=False)
    solved = solve_means(means)
    if loses_digits(solved, means.sufficient):
        return solve_means(read_means(request, source, precise=True))
    return solved


def _several_factors(request: Request, source: Source) -> PointEstimates:
    if source.remote:
        raise Error(words.needs_one_process())
    panel = Panel(request, source)
    if learnt := with_learnt(panel.sufficient, source):
        panel = Panel(learnt, source)
    return solve_panel(panel)


def solve_absorbed(request: Request, source: Source) -> PointEstimates:
    first, *others = factors_of(request)
    solve = _several_factors if others or first.slopes else _one_factor
    return solve(request, source.sized_for(copied_bytes(request), stored=True))


def absorb(request: Request, source: Source) -> PointEstimates:
    """Fit a formula that has a bar."""
    begin_job()
    solved = solve_absorbed(with_knots(request, source), source)
    if request.dependence.sampling:
        solved = solve_absorbed(with_mean_weight(solved.design.schema.request, solved.moments), source)
    check_factors(solved.design)
    assert isinstance(solved.effects, AbsorbedEffects)
    for absorbed in solved.effects.known().absorbed:
        absorbed.levels.check_spellings(absorbed.factor.nodes)
    return check_response(solved)
