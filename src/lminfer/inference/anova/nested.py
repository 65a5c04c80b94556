"""The F test of nested models."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from lminfer.data.opening import Data
from lminfer.errors import Error, quoted, type_of
from lminfer.fitting.between_groups import between_terms
from lminfer.fitting.common_basis import (
    Placed,
    UnmatchedError,
    absorbed_terms,
    block_of,
    offset_change,
    place_together,
)
from lminfer.fitting.estimates import Estimates, HasEstimates, estimates_of
from lminfer.fitting.submodels import coded_columns
from lminfer.formula.functions import unwrapped
from lminfer.formula.syntax import label
from lminfer.inference.anova.extra_squares import Extra, between
from lminfer.inference.anova.mixed_models import compare_mixed
from lminfer.inference.anova.paired_rows import extras_by_row
from lminfer.inference.anova.squares import f_columns, range_notes, squared, wald_notes
from lminfer.inference.anova.steps import comparison_steps
from lminfer.inference.given_rows import given_rows
from lminfer.inference.null_distribution import NullDistribution
from lminfer.inference.wald import classical_f
from lminfer.lineage import tracked
from lminfer.numerics.layout import BlockSpan
from lminfer.numerics.solution import Solution
from lminfer.options import check_probability
from lminfer.table import Table
from lminfer.text.catalogue import absorbed
from lminfer.text.catalogue import anova as words
from lminfer.text.message import affecting


@tracked
def compare(*models: HasEstimates, alpha: float = 0.05, data: Data = None) -> Table:
    """Test each model against the next smaller one: F = (drop in SSE / drop in df) / s² of the largest.

    The models may come in any order; the rows go from the smallest to the largest. They must be nested, as
    judged by what their columns span, and share their rows, response and weights. Where the largest model
    does not name the others' columns, the rows are read once more, from a model's source or from `data`.
    With random effects, fixed terms are tested by F and random terms by the likelihood ratio.

    >>> import lminfer as lm
    >>> small, large = (lm.fit(f, "examples/cars.csv") for f in ["mpg ~ weight", "mpg ~ weight + origin"])
    >>> lm.compare(small, large)["df"][1].item()
    2.0
    """
    alpha, fits = check_probability(alpha, "alpha"), _sorted(models)
    for fit in fits[:-1]:
        _check_alike(fit, fits[-1])
    if not all(fit.effects.one_error for fit in fits):
        return compare_mixed(fits, alpha, lambda pair: _extras_by_name(pair, pair[-1], data))
    largest = given_rows(fits[-1], data)
    try:
        if len({frozenset(absorbed_terms(fit)) for fit in fits}) > 1:
            extras = [_extra_with_effects(*pair, largest, data) for pair in pairwise(fits)]
        else:
            extras = _extras_by_name(fits, largest, data)
    except UnmatchedError:
        if any(fit.effects.absorbed for fit in fits) or (by_row := extras_by_row(fits)) is None:
            raise
        extras = by_row
    notes = _notes(fits, extras)
    for at, pair in enumerate(pairwise(fits)):
        if extras[at].test.df_num and (terms := _added_between_groups(*pair, largest)):
            extras[at] = extras[at].untested()
            notes.append(words.step_between_groups(terms, pair[0].formula, pair[1].formula))

    columns: dict[str, Any] = {
        "model": [fit.formula for fit in fits],
        "df_resid": np.array([fit.df_resid for fit in fits]),
        "rss": squared([fit.solution.residual_norm for fit in fits]),
        "df": np.array([math.nan, *(extra.test.df_num for extra in extras)]),
        "extra_ss": squared([math.nan, *(extra.norm for extra in extras)]),
        **f_columns(largest, [None, *(extra.test for extra in extras)], alpha),
    }
    steps = partial(comparison_steps, columns, alpha, largest.covariance.method(largest))
    return Table(columns, title="Comparison of nested models", notes=notes, steps=steps)


def _sorted(models: Sequence[object]) -> list[Estimates]:
    if len(models) == 1 and isinstance(models[0], Iterable):
        models = list(models[0])
    fits = [estimates_of(model) for model in models if isinstance(model, HasEstimates)]
    if len(fits) < len(models):
        kind = next(type_of(model) for model in models if not isinstance(model, HasEstimates))
        raise Error(words.not_a_model(kind))
    if len(fits) < 2:
        raise Error(words.one_model())
    return sorted(fits, key=lambda fit: fit.rank + fit.effects.rank)


def _check_alike(fit: Estimates, largest: Estimates) -> None:
    pair = fit.formula, largest.formula
    if label(unwrapped(fit.schema.response_node)) != label(unwrapped(largest.schema.response_node)):
        raise Error(words.different_responses(*pair))
    statistics = fit.solved.sufficient, largest.solved.sufficient
    if statistics[0].singletons != statistics[1].singletons and fit.n != largest.n:
        raise Error(absorbed.other_singletons(*pair))
    if fit.n != largest.n:
        role = None
        if fit.schema.request.frequencies != largest.schema.request.frequencies:
            role = "frequencies"
        elif statistics[0].weightless != statistics[1].weightless:
            role = "weights"
        raise Error(words.different_counts(*pair, fit.n, largest.n, role))
    if not math.isclose(
        statistics[0].log_weights, statistics[1].log_weights, rel_tol=1e-9, abs_tol=1e-9 * fit.n
    ):
        raise Error(words.different_weights(*pair))


def _added_between_groups(small: Estimates, large: Estimates, largest: Estimates) -> list[str]:
    """The terms of a step that vary only between the groups of a factor which a later step adds."""
    if large.solved is largest.solved:
        return []

    def parts(labels: Iterable[str]) -> set[frozenset[str]]:
        return {frozenset(label.split(":")) for label in labels}

    before, after = (parts(term.label for term in fit.schema.terms) for fit in (small, large))
    added = after - before - parts(between_terms(large.design, large.solution))
    return [term for term in between_terms(largest.design, largest.solution) if parts([term]) <= added]


def _extra_with_effects(small: Estimates, large: Estimates, largest: Estimates, data: Data) -> Extra:
    """For models that may absorb different effects. The smaller one is nested within those of the larger."""
    if largest.covariance.own_df:
        raise Error(absorbed.cannot_test_effects(largest.covariance.name))
    spans = absorbed_terms(large)
    for (factors, slope), name in absorbed_terms(small).items():
        if not any(factors <= finer and slope == other for finer, other in spans):
            raise Error(absorbed.not_within(small.formula, large.formula, name))
    inner, outer = _placed([small, large], large, data)
    host, blocks = outer.host, inner.span.blocks
    if change := offset_change(small, large):
        blocks.append(block_of(change, host))
    if (more := host.solve(host.columns(BlockSpan(outer.span.blocks + blocks))).rank - large.rank) > 0:
        raise Error(words.not_nested(small.formula, more, large.formula))
    before, after = small.solution.residual_norm, large.solution.residual_norm
    if before < after * (1 - 1e-9):
        raise Error(words.different_residuals(small.formula, large.formula))
    norm = math.sqrt(max(before - after, 0.0)) * math.sqrt(before + after)
    return Extra(norm, classical_f(norm, small.df_resid - large.df_resid, largest))


def _placed(fits: list[Estimates], largest: Estimates, data: Data) -> list[Placed]:
    placed = place_together(fits, data)
    host = placed[0].host
    for model in placed:
        if model.fit.moments is not host.moments and (difference := model.difference()):
            other = "the data" if fits[-1].moments is not host.moments else quoted(largest.formula)
            raise UnmatchedError(words.different_values(difference, model.fit.formula, other))
    return placed


def _extras_by_name(fits: list[Estimates], largest: Estimates, data: Data) -> list[Extra]:
    placed = _placed(fits, largest, data)
    host, outer = placed[0].host, largest.solution
    if largest.moments is not host.moments and largest.covariance.own_df:
        # The same columns in the same order give the same Q.
        columns = coded_columns(largest.design, np.flatnonzero(outer.kept).tolist())
        outer = host.solve(list(map(placed[-1].column, columns)))
    return [_extra(*pair, largest, outer) for pair in pairwise(placed)]


def _extra(small: Placed, large: Placed, largest: Estimates, outer: Solution) -> Extra:
    host, blocks = small.host, small.span.blocks
    if change := offset_change(small.fit, large.fit):
        blocks.append(block_of(change, host))
    own_basis = large.fit.moments is host.moments
    larger = large.fit.solution if own_basis else host.solve(host.columns(large.span), small.response)
    if not all(block in large.span for block in blocks):
        both = host.solve(host.columns(BlockSpan(large.span.blocks + blocks)))
        if (more := both.rank - large.fit.rank) > 0:
            raise Error(words.not_nested(small.fit.formula, more, large.fit.formula))
    smaller = host.solve(host.columns(small.span), small.response)
    if (smaller.rank, larger.rank) != (small.fit.rank, large.fit.rank):
        raise Error(words.rank_by_rounding(small.fit.formula, large.fit.formula))
    # Where groups lie far apart, a change within them can hide in the cross-products.
    low, high = sorted([smaller.residual_norm, small.fit.solution.residual_norm])
    if high > math.hypot(low * (1 + 1e-6), 2 * smaller.residual_noise):
        raise Error(words.different_residuals(small.fit.formula, largest.formula))
    return between(NullDistribution(largest), smaller, larger, outer, host)


def _notes(fits: list[Estimates], extras: list[Extra]) -> list[str]:
    largest = fits[-1]
    notes: list[str] = [
        words.same_model(small.formula, large.formula)
        for (small, large), extra in zip(pairwise(fits), extras, strict=True)
        if not extra.test.df_num
    ]
    if len(fits) > 2:
        notes.append(words.tested_in_turn())
    if len({fit.covariance.name for fit in fits}) > 1:
        notes.append(words.covariances_differ(largest.covariance.name))
    notes += wald_notes(largest, [extra.test for extra in extras])
    return [*notes, *range_notes(largest), *affecting(largest.notes, ())]
