"""Nested models whose columns cannot be matched by name, compared row by row.

A level may be renamed, a column rescaled, or x1 stand for another column in each call of `fit_arrays`.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.span import Span, read_span
from lminfer.fitting.submodels import added_directions
from lminfer.inference.anova.extra_squares import Extra
from lminfer.inference.wald import classical_f, f_test
from lminfer.memory import check_memory
from lminfer.numerics.matrices import row_norms

# A span holds another if it holds a few random vectors of it, but for this share of their length.
_PROBES, _OUTSIDE = 4, 1e-9


def extras_by_row(fits: Sequence[Estimates]) -> list[Extra] | None:
    """What each model adds to the one before; None unless their own rows show that they are nested."""
    try:
        check_memory(sum(fit.n * (fit.rank + 2 * _PROBES) for fit in fits), "Their rows", "")
        spans = [read_span(fit) for fit in fits]
    except Error:  # no rows to read, or too many to hold
        return None
    largest, outer, extras = fits[-1], spans[-1], []
    for (small, low), (large, high) in pairwise(zip(fits, spans, strict=True)):
        if not (_same_response(low, high) and _is_nested(low, small.rank, high)):
            return None
        change, df = low.residual - high.residual, large.rank - small.rank
        norm = float(row_norms(change)) if df else 0.0
        if not largest.covariance.own_df or not df:
            extras.append(Extra(norm, classical_f(norm, df, largest)))
        else:
            directions = added_directions(_inside(outer, low, small.rank), _inside(outer, high, large.rank))
            distances = directions @ outer.coordinates(change[None])[0]
            extras.append(Extra(norm, f_test(largest, directions, distances)))
    return extras


def _same_response(first: Span, second: Span) -> bool:
    one, other = (span.fitted + span.residual / span.root_weight for span in (first, second))
    same_weights = np.allclose(first.root_weight, second.root_weight, rtol=1e-12, atol=0)
    return same_weights and np.allclose(one, other, rtol=1e-15, atol=1e-12 * np.ptp(one))


def _is_nested(low: Span, rank: int, high: Span) -> bool:
    """The change in the residuals is a probe too, as it shows offsets that the larger model cannot fit."""
    probes = low.vectors(np.random.default_rng(0).standard_normal((_PROBES, rank)))
    probes = np.vstack([probes, (low.residual - high.residual) / (row_norms(low.residual) or 1.0)])
    return bool(row_norms(probes - high.vectors(high.coordinates(probes))).max() < _OUTSIDE)


def _inside(outer: Span, span: Span, rank: int) -> Floats:
    """A span's orthonormal columns, a row each, in the Q coordinates of one that holds it."""
    columns = [outer.coordinates(span.vectors(unit[None]))[0] for unit in np.eye(rank)]
    return np.reshape(columns, (rank, outer.rows(slice(1)).size))
