"""The pass that places the knots of splines. It holds each spline's column, and no other."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from lminfer.arrays import AnyArray
from lminfer.data.source import Batch, Source
from lminfer.errors import Error
from lminfer.fitting.sufficient import bind, positive_values
from lminfer.formula.evaluation import Evaluation, with_boundary
from lminfer.formula.request import Request, all_columns, outline
from lminfer.formula.settings import spline_settings
from lminfer.formula.syntax import Node, label
from lminfer.formula.transforms import learns
from lminfer.numerics.quantiles import quantiles
from lminfer.text.catalogue import formula as words


class _SplineColumn(NamedTuple):
    """One batch's share of a spline's column, over the rows that the fit will use."""

    call: Node
    inner: list[float]  # the knots that the call gives
    boundary: list[float]
    values: AnyArray
    counts: AnyArray | None
    ends: tuple[float, float]


def _pieces(request: Request, batch: Batch) -> list[_SplineColumn]:
    if (schema := bind(request, batch)) is None:
        return []
    unused = reduce(np.logical_or, map(batch.missing, all_columns(request)))
    counts = None
    for role, name in (("weights", request.weights), ("frequencies", request.frequencies)):
        if name:
            positive, zeros = positive_values(batch, name, role)
            unused = unused | np.isnan(positive) if zeros else unused
            counts = positive if role == "frequencies" else None
    evaluation, pieces = Evaluation(batch.column, batch.locate, schema.learnt), []
    for call in filter(learns, schema.splines):
        values, (inner, boundary) = (
            evaluation.numeric(call.children[0]).values,
            evaluation.written_knots(call),
        )
        outside = (values < boundary[0]) | (values > boundary[1]) if boundary else False
        rows = ~(unused | outside) if boundary or unused.any() else slice(None)
        if len(values := values[rows]):
            ends = float(values.min()), float(values.max())
            if not np.isfinite(ends).all():
                evaluation.finite(call.children[0])
            pieces.append(
                _SplineColumn(call, inner, boundary, values, None if counts is None else counts[rows], ends)
            )
    return pieces


def _joined(parts: list[list[_SplineColumn]]) -> list[_SplineColumn]:
    return [piece for part in parts for piece in part]


def _knots(pieces: list[_SplineColumn]) -> tuple[float, ...]:
    """R's: the boundary is the range, and the inner knots part the rows equally."""
    call, inner, boundary = pieces[0][:3]
    values, columns = [piece.values for piece in pieces], spline_settings(call).columns
    if (
        len(np.unique(values[0][:1000]))
        <= columns
        >= len(np.unique(np.concatenate(list(map(np.unique, values)))))
    ):
        raise Error(words.too_few_for_knots(label(call)))
    boundary = boundary or [min(piece.ends[0] for piece in pieces), max(piece.ends[1] for piece in pieces)]
    if not inner:
        counts = [piece.counts for piece in pieces if piece.counts is not None]
        inner = quantiles(values, counts, np.arange(1, columns) / columns).tolist()
        if len({*inner, *boundary}) <= columns:
            raise Error(words.too_few_for_knots(label(call)))
    return with_boundary(call, inner, boundary)


def with_knots(request: Request, source: Source) -> Request:
    """The request with the knots of its splines learnt, if any are not given in full."""
    known = {call for call, *_ in request.learnt}
    wanted = [call for call in outline(request.formula).learning_splines if call not in known]
    if not wanted:
        return request
    if not source.repeatable:
        raise Error(words.knots_need_rows(wanted[0]))
    work = partial(_pieces, request)
    pieces = source.reduce(all_columns(request), work, _joined)
    learnt = list(request.learnt)
    for name in wanted:
        if own := [piece for piece in pieces or () if label(piece.call) == name]:
            learnt.append((name, *_knots(own)))
    return request._replace(learnt=tuple(learnt))
