"""Reading a model's own rows again, and refusing rows that are no longer those of the fit."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from lminfer.arrays import Floats
from lminfer.columns import Column, unnamed
from lminfer.data.opening import Data, open_source
from lminfer.data.source import Batch, Source
from lminfer.data.streams import ExtendedSource
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.selected import selected
from lminfer.fitting.sufficient import copied_bytes
from lminfer.formula.conforming import as_fitted
from lminfer.formula.request import all_columns
from lminfer.formula.schema import Schema
from lminfer.numerics.tiles import SQUARES, SUM
from lminfer.stacks import PerModel
from lminfer.text.catalogue import fitting

Result = TypeVar("Result")

_ROW_BYTES = 32  # for a row's residual, its leverage, and what is worked from them


def _residual_unit(fit: Estimates) -> PerModel:
    """A size to divide residuals by, so that their squares cannot overflow, even in an exact fit."""
    norm, noise = fit.effects.residual_norm(fit), fit.solution.residual_noise
    return np.where(norm > 0, norm, np.where(noise > 0, noise, 1.0))


def _witness(rows: FittedRows) -> Floats:
    """Sums that any change to the rows would disturb."""
    scaled = rows.residual / rows.by_row(_residual_unit(rows.fit))
    weights = rows.encoding.arrays[rows.fit.schema.layout.weight_column]
    weighted = scaled if weights is None else scaled * rows.of_batch(weights)
    squares = rows.by_model(scaled * weighted) if rows.fit.stacked else np.einsum("i,i", scaled, weighted)
    return np.concatenate([*rows.summary[[SUM, SQUARES]], squares[..., None]], axis=-1)


def own_source(fit: Estimates, data: Data = None) -> Source:
    """Where the model's rows can be read: `data` if given, or else the model's source."""
    if data is not None and data is not fit.source:
        source, request = open_source(data), fit.schema.request
        source, own = source.beneath or source, fit.source and (fit.source.beneath or fit.source)
        if isinstance(own, ExtendedSource):
            source = ExtendedSource(source, own.extra)
        for role in ("weights", "frequencies", "cluster", "time", "strata"):
            if unnamed(role) in all_columns(request) and unnamed(role) not in source.names:
                raise Error(fitting.role_given_as_values(role))
        return selected(source, request.where, request.dependence.columns)
    if fit.source is None:
        raise Error(fitting.needs_rows())
    return fit.source


def _allowed_changes(squares: Floats, rows: Floats | float) -> tuple[Floats, Floats]:
    """How far rounding may move the sums, and the sums of squares, of columns that are read again."""
    return 1e-10 * np.sqrt(squares * rows), 1e-10 * squares


def check_witness(fit: Estimates, witness: Floats | None, source: Source) -> None:
    solution, (sums, squares) = fit.solution, fit.moments.summary[[SUM, SQUARES]]
    rows = np.zeros(1) if witness is None else witness[..., :1]
    if (rows != sums[..., :1]).any():
        raise Error(fitting.rows_changed(source.origin, round(rows.sum()), round(sums[..., 0].sum())))
    noise = np.asarray(solution.residual_noise / _residual_unit(fit))[..., None]
    noise = np.hypot(noise, fit.effects.residual_noise(fit))
    sizes = np.maximum(squares, 1e-4 * fit.effects.squares_read(fit))
    allowed = np.concatenate([*_allowed_changes(sizes, rows), 1e-8 + noise**2], axis=-1)
    expected = np.concatenate([sums, squares, np.asarray(solution.residual_norm > 0)[..., None]], axis=-1)
    if not (np.abs(witness - expected) <= allowed + 1e-300).all():
        raise Error(fitting.rows_changed(source.origin, None, 0))


def _witnessed(
    fit: Estimates, work: Callable[[FittedRows], Result], leverage: bool, batch: Batch
) -> tuple[Result, Floats]:
    rows = FittedRows(fit, batch, leverage)
    witness = _witness(rows)
    return work(rows), witness


def _columns(fit: Estimates, extra: Sequence[str]) -> list[str]:
    return list(dict.fromkeys((*all_columns(fit.schema.request), *extra)))


def reduce_rows(
    fit: Estimates,
    work: Callable[[FittedRows], Result],
    combine: Callable[[list[Result]], Result],
    *,
    data: Data = None,
    leverage: bool = False,
    extra: Sequence[str] = (),
    large_results: bool = False,
) -> Result:
    """Work on each batch of the model's own rows, on several threads, and combine the results in order.

    `extra` names further columns for `rows.batch`. Rows that are not those of the fit are refused. With
    `large_results`, smaller batches would save little memory, and cost much to combine.
    """
    copied = math.inf if fit.effects.absorbed else copied_bytes(fit.schema.request)
    source = own_source(fit, data).sized_for(copied if large_results else copied + _ROW_BYTES)
    found = source.reduce(
        _columns(fit, extra),
        partial(_witnessed, Estimates(fit.solved, fit.covariance), work, leverage),
        lambda parts: (combine([part[0] for part in parts]), np.sum([part[1] for part in parts], axis=0)),
    )
    check_witness(fit, found[1] if found else None, source)
    assert found is not None
    return found[0]


def summed_alone(fit: Estimates, name: str) -> bool:
    """Whether a column can be read without the others: it has a summary, and the fit used each row once."""
    request = fit.schema.request
    plain = not (request.where or request.weights or request.frequencies or fit.effects.absorbed)
    return plain and not fit.solved.sufficient.dropped and name in fit.schema.column_numbers


def reduce_column(
    fit: Estimates, name: str, work: Callable[[Column, Callable[[int], str]], Floats]
) -> Floats:
    """The sum of some work on each batch of a column that is `summed_alone`, and on what locates its rows."""
    source, number = own_source(fit).in_small_batches(), fit.schema.column_numbers[name]
    units = fit.row_moments.working_units[:, number]
    found = source.reduce([name], partial(_of_column, fit.schema, name, units, work), partial(np.sum, axis=0))
    rows, total, squares = np.zeros(3) if found is None else found[:3]
    if rows != fit.n:
        raise Error(fitting.rows_changed(source.origin, round(rows), fit.n))
    fitted_total, fitted_squares = fit.row_moments.summary[[SUM, SQUARES], number]
    allowed = _allowed_changes(fitted_squares, rows)
    if not (np.abs([total - fitted_total, squares - fitted_squares]) <= allowed).all():
        raise Error(fitting.rows_changed(source.origin, None, 0))
    assert found is not None
    return np.asarray(found[3:])


def _of_column(
    schema: Schema,
    name: str,
    units: Floats,
    work: Callable[[Column, Callable[[int], str]], Floats],
    batch: Batch,
) -> Floats:
    column = as_fitted(schema, name, batch.column(name), batch.locate)
    worked = np.subtract(column.entries, units[0], dtype=float)
    worked *= units[1]
    return np.append([batch.rows, worked.sum(), np.einsum("i,i", worked, worked)], work(column, batch.locate))


def map_rows(
    fit: Estimates,
    work: Callable[[FittedRows], Result],
    *,
    data: Data = None,
    leverage: bool = False,
    extra: Sequence[str] = (),
) -> Iterator[Result]:
    """As `reduce_rows`, but yields each batch's result as it comes; a change is refused after the last."""
    source, total = own_source(fit, data).in_small_batches(), None
    work_on_batch = partial(_witnessed, Estimates(fit.solved, fit.covariance), work, leverage)
    for result, witness in source.map(_columns(fit, extra), work_on_batch):
        total = witness if total is None else total + witness
        yield result
    check_witness(fit, total, source)
