"""The F test of nested models."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from lminfer.data.opening import Data
from lminfer.errors import Error, counted, quoted, type_of
from lminfer.fitting.estimates import Estimates, HasEstimates, estimates_of
from lminfer.formula.functions import unwrapped
from lminfer.formula.syntax import label
from lminfer.inference.anova.common_basis import (
    Placed,
    UnmatchedError,
    block_of,
    offset_change,
    place_together,
)
from lminfer.inference.anova.paired_rows import extras_by_row
from lminfer.inference.anova.squares import f_columns, range_notes, squared, wald_notes
from lminfer.inference.anova.steps import comparison_steps
from lminfer.inference.anova.submodels import Extra, Span, between, coded_columns
from lminfer.inference.given_rows import given_rows
from lminfer.numerics.solution import Solution
from lminfer.options import check_probability
from lminfer.table import Table


def compare(*models: HasEstimates, alpha: float = 0.05, data: Data = None) -> Table:
    """Test each model against the next smaller one: F = (drop in SSE / drop in df) / s² of the largest.

    The models may come in any order; the rows go from the smallest to the largest. They must be nested, as
    judged by what their columns span, and share their rows, response and weights. Where the largest model
    does not name the others' columns, the rows are read once more, from a model's source or from `data`.

    >>> import lminfer as lm
    >>> small, large = (lm.fit(f, "examples/cars.csv") for f in ["mpg ~ weight", "mpg ~ weight + origin"])
    >>> lm.compare(small, large)["df"][1].item()
    2.0
    """
    alpha, fits = check_probability(alpha, "alpha"), _sorted(models)
    for fit in fits[:-1]:
        _check_alike(fit, fits[-1])
    largest = given_rows(fits[-1], data)
    try:
        extras = _extras_by_name(fits, largest, data)
    except UnmatchedError:
        if (by_row := extras_by_row(fits)) is None:
            raise
        extras = by_row

    columns: dict[str, Any] = {
        "model": [fit.formula for fit in fits],
        "df_resid": np.array([fit.df_resid for fit in fits]),
        "rss": squared([fit.solution.residual_norm for fit in fits]),
        "df": np.array([math.nan, *(extra.test.df_num for extra in extras)]),
        "extra_ss": squared([math.nan, *(extra.norm for extra in extras)]),
        **f_columns(largest, [None, *(extra.test for extra in extras)], alpha),
    }
    steps = partial(comparison_steps, columns, alpha, largest.covariance.name)
    return Table(columns, title="Comparison of nested models", notes=_notes(fits, extras), steps=steps)


def _sorted(models: Sequence[object]) -> list[Estimates]:
    if len(models) == 1 and isinstance(models[0], Iterable):
        models = list(models[0])
    fits = [estimates_of(model) for model in models if isinstance(model, HasEstimates)]
    if len(fits) < len(models):
        kind = next(type_of(model) for model in models if not isinstance(model, HasEstimates))
        raise Error(f"compare takes fitted models, as in lm.compare(small, large), not {kind}.")
    if len(fits) < 2:
        raise Error("compare needs at least two models. To test the terms of one, use model.anova(type=2).")
    return sorted(fits, key=lambda fit: fit.rank)


def _check_alike(fit: Estimates, largest: Estimates) -> None:
    pair = f"{quoted(fit.formula)} and {quoted(largest.formula)}"
    if label(unwrapped(fit.schema.response_node)) != label(unwrapped(largest.schema.response_node)):
        raise Error(f"{pair} have different responses, so their sums of squares cannot be compared.")
    tallies = fit.solved.sufficient, largest.solved.sufficient
    if fit.n != largest.n:
        advice = "Fit every model to the same table, with any rows that have missing values dropped first."
        if fit.schema.request.frequencies != largest.schema.request.frequencies:
            advice = "Give every model the same frequencies."
        elif tallies[0].weightless != tallies[1].weightless:
            advice = "Give every model the same weights."
        raise Error(f"{pair} were fitted to different rows: {fit.n:,} and {largest.n:,} of them. {advice}")
    if not math.isclose(tallies[0].log_weights, tallies[1].log_weights, rel_tol=1e-9, abs_tol=1e-9 * fit.n):
        raise Error(f"{pair} have different weights, or different rows. Give every model the same ones.")


def _extras_by_name(fits: list[Estimates], largest: Estimates, data: Data) -> list[Extra]:
    placed = place_together(fits, data)
    host = placed[0].host
    for model in placed:
        if model.fit.moments is not host.moments and (difference := model.difference()):
            other = "the data" if fits[-1].moments is not host.moments else quoted(largest.formula)
            raise UnmatchedError(
                f"The models were fitted to different rows: {difference} differ between "
                f"{quoted(model.fit.formula)} and {other}. Fit every model to the same table, with any "
                "incomplete rows dropped first."
            )
    outer = largest.solution
    if largest.moments is not host.moments and not largest.classical:
        # The same columns in the same order give the same Q.
        own = coded_columns(largest.design, np.flatnonzero(outer.kept).tolist())
        outer = host.solve(list(map(placed[-1].column, own)))
    return [_extra(*pair, largest, outer) for pair in pairwise(placed)]


def _extra(small: Placed, large: Placed, largest: Estimates, outer: Solution) -> Extra:
    host, blocks = small.host, small.span.blocks
    if change := offset_change(small.fit, large.fit):
        blocks.append(block_of(change, host))
    own_basis = large.fit.moments is host.moments
    larger = large.fit.solution if own_basis else host.solve(host.columns(large.span), small.response)
    if not all(block in large.span for block in blocks):
        both = host.solve(host.columns(Span(large.span.blocks + blocks)))
        if (more := both.rank - large.fit.rank) > 0:
            raise Error(
                f"The models are not nested: {quoted(small.fit.formula)} has {counted(more, 'direction')} "
                f"that {quoted(large.fit.formula)} cannot fit. Compare each with a model that holds both, or "
                "use the AIC in stats()."
            )
    smaller = host.solve(host.columns(small.span), small.response)
    if (smaller.rank, larger.rank) != (small.fit.rank, large.fit.rank):
        raise Error(
            f"{quoted(small.fit.formula)} and {quoted(large.fit.formula)} have columns so nearly collinear "
            "that rounding decides their ranks. Leave out the aliased terms, and compare again."
        )
    # Where groups lie far apart, a change within them can hide in the cross-products.
    low, high = sorted([smaller.residual_norm, small.fit.solution.residual_norm])
    if high > math.hypot(low * (1 + 1e-6), 2 * smaller.residual_noise):
        raise Error(
            f"The models were fitted to different rows: {quoted(small.fit.formula)} has other residuals on "
            f"the rows of {quoted(largest.formula)}. Fit every model to the same table."
        )
    return between(largest, smaller, larger, outer, host.moments)


def _notes(fits: list[Estimates], extras: list[Extra]) -> list[str]:
    largest = fits[-1]
    notes = [
        f"{quoted(small.formula)} and {quoted(large.formula)} are the same model; nothing is tested."
        for (small, large), extra in zip(pairwise(fits), extras, strict=True)
        if not extra.test.df_num
    ]
    if len(fits) > 2:
        notes.append("Each row is tested against the one above it, with the errors of the largest model.")
    if len({fit.covariance.name for fit in fits}) > 1:
        notes.append(
            f"The models' covariances differ; the tests use the largest one's ({largest.covariance.name})."
        )
    notes += wald_notes(largest, [extra.test for extra in extras])
    return [*notes, *range_notes(largest), *largest.notes]
