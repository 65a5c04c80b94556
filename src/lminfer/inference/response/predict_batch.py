"""Predictions for one batch of rows."""

import math
from typing import Any

import numpy as np

from lminfer.arrays import Floats
from lminfer.errors import Error
from lminfer.fitting.rows import FittedRows, Rows
from lminfer.formula.conforming import conformed
from lminfer.inference.explanations.common import ROWS_EXPLAINED
from lminfer.inference.response import notes as response_notes
from lminfer.inference.response.extrapolation import Support
from lminfer.inference.response.intervals import (
    FamilyExtent,
    IntervalSpec,
    Simultaneous,
    extent_of,
    finish,
    measure,
)
from lminfer.inference.response.notes import flagged_rows
from lminfer.inference.response.row_labels import MOST_LABELLED_ROWS, first_values
from lminfer.inference.response.scale import FormulaScale
from lminfer.inference.response.steps import LeadingRow
from lminfer.text.catalogue import prediction


def _checked_column(rows: Rows, name: str, least: float) -> Floats:
    """A column of finite numbers above `least`, or NaN. It is a copy, so a table may keep it."""
    batch = rows.batch
    values = np.array(rows.of_batch(conformed(batch.column(name), name, "number", batch.locate)[0]), float)
    if (wrong := (values <= least) | (values == np.inf)).any():
        value, row = values[wrong][0], int(rows.places[wrong][0])
        raise Error(prediction.bad_row_value(name, float(value), batch.locate(row), weight=least == 0))
    return values


class BatchPredictor:
    """What is done to each batch. `weights` and `null` are a column's name, one number or None."""

    def __init__(
        self,
        scale: FormulaScale,
        spec: IntervalSpec,
        weights: str | float | None,
        null: str | float | None,
        groups: list[str],
    ) -> None:
        self.scale, fit = scale, scale.fit
        self.fit, self.spec, self.weights, self.null = fit, spec, weights, null
        self.groups = groups  # the columns that name each row's effects
        self.support = Support(fit)

    def _scatter(self, rows: Rows) -> Floats | float:
        weights: Any = self.weights
        if isinstance(weights, str):
            weights = _checked_column(rows, weights, 0.0)
        elif weights is None and rows.fit.schema.request.precision_weights:
            weights = rows.weight if isinstance(rows, FittedRows) and self.spec.about_cases else None
        scatter: Floats | float = 1 / self.spec.mean_of / (1.0 if weights is None else weights)
        return scatter

    def _null(self, rows: Rows) -> Floats | None:
        if isinstance(self.null, str):
            return self.scale.to_formula(_checked_column(rows, self.null, -math.inf), "null")
        if self.null is None:
            return None
        return self.scale.to_formula(np.full(len(rows.mean), self.null), "null")

    def extent(self, rows: Rows) -> FamilyExtent:
        return extent_of(self.spec, rows, measure(self.spec, rows, self._scatter(rows), None))

    def answer(self, joint: Simultaneous | None, rows: Rows) -> dict[str, Any]:
        """A batch's columns, flagged rows and first points. With no `joint` yet, they are left unfinished."""
        scatter, index = self._scatter(rows), rows.index if isinstance(rows, FittedRows) else None
        numbers = rows.batch.numbers if index is None else index
        columns = measure(self.spec, rows, scatter, self._null(rows))
        if index is not None:
            columns["row"] = index
        rest: dict[str, Any] = {
            "flagged": flagged_rows(self._flags(rows, columns, scatter), rows.batch.start, numbers),
            "points": self._leading_rows(rows, scatter, index),
        }
        if joint is None:
            return columns | rest | {"extent": extent_of(self.spec, rows, columns)}
        return finish(self.fit, self.spec, joint, columns, rows) | rest

    def _flags(self, rows: Rows, columns: dict[str, Any], scatter: Floats | float) -> dict[Any, Any]:
        flags: dict[Any, Any] = {}
        if math.isnan(rows.mean.max(initial=0.0)):
            flags = response_notes.unknown_means(rows)
        if isinstance(scatter, np.ndarray):
            flags[prediction.missing_weight] = np.isnan(scatter)
        if isinstance(self.null, str):
            flags[prediction.missing_null] = np.isnan(columns["null"])
        if "df" in columns and np.all(self.fit.df_resid):
            known = ~np.isnan(rows.mean + scatter)
            flags[prediction.undefined_error] = np.isnan(columns["std_error"]) & known
        if not isinstance(rows, FittedRows):
            flags |= self.support.beyond(rows)
            flags |= rows.effects.flags(rows)
        return flags

    def _leading_rows(self, rows: Rows, scatter: Floats | float, index: Any) -> list[LeadingRow]:
        # A later batch keeps enough to explain it, in case it is a table of its own.
        later = rows.batch.start >= MOST_LABELLED_ROWS and index is None
        count = min(len(rows.mean), ROWS_EXPLAINED + 1 if later else MOST_LABELLED_ROWS)
        scatters = scatter[:count].tolist() if isinstance(scatter, np.ndarray) else [scatter] * count
        unscaled_errors = np.sqrt(rows.variance[:count]).tolist()
        return list(map(LeadingRow, first_values(rows, count, self.groups), unscaled_errors, scatters))
