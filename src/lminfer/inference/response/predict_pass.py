"""Predictions in one pass over new or fitted rows, whole or batch by batch."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from lminfer.columns import unnamed
from lminfer.data.frames import is_scalar
from lminfer.data.inputs import keep_as_written
from lminfer.data.opening import ColumnOrValues, Data, open_source, with_columns
from lminfer.data.source import Batch
from lminfer.errors import Error
from lminfer.fitting.effects import Effects
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows, new_rows
from lminfer.fitting.second_pass import map_rows, own_source, reduce_rows
from lminfer.fitting.whole_columns import whole_columns
from lminfer.formula.request import all_columns
from lminfer.inference.explanations.one_predictor import one_predictor
from lminfer.inference.kept_columns import Keep, keeping, kept_names, labelled_parts, with_kept_columns
from lminfer.inference.response import notes as response_notes
from lminfer.inference.response.bare_values import as_table
from lminfer.inference.response.intervals import (
    MEAN_ERROR,
    MULTIPLIERS,
    FamilyExtent,
    IntervalSpec,
    Simultaneous,
    finish,
    for_family,
    joined_extents,
)
from lminfer.inference.response.notes import Flagged, joined_flags
from lminfer.inference.response.points import At, rows_at
from lminfer.inference.response.predict_batch import BatchPredictor
from lminfer.inference.response.row_labels import MOST_LABELLED_ROWS, LabelledTable, label_names
from lminfer.inference.response.scale import scale_of
from lminfer.inference.response.steps import LeadingRow, ModelFacts, response_steps
from lminfer.options import as_number
from lminfer.passes import StartAgain
from lminfer.table import Table
from lminfer.text.catalogue import prediction

Result = TypeVar("Result")

_MOST_TERMS_SPELT = 6
_WEIGHTS, _NULL = "new weights", "null"


def _one_number(value: object, name: str, least: float) -> float:
    if least < (number := as_number(value)) < math.inf:
        return number
    raise Error(prediction.bad_value_for_rows(name, repr(value), positive=least == 0))


class ResponsePass:
    """A kind of interval, and the rows to give it for: `new`, or else the fitted ones.

    `joint` and `remarks` are a band's; `check` may refuse a batch.
    """

    def __init__(
        self,
        fit: Estimates,
        spec: IntervalSpec,
        new: Data,
        *,
        at: At | None = None,
        keep: Keep = None,
        weights: ColumnOrValues = None,
        null: ColumnOrValues = None,
        scale: str = "formula",
        joint: Simultaneous | None = None,
        remarks: Sequence[str] = (),
        check: Callable[[Rows], None] | None = None,
    ) -> None:
        self.scale = scale_of(Estimates(fit.solved, fit.covariance), scale)
        self.scale.check_mean_of(spec.mean_of)
        self.asked, spec = spec, spec._replace(alternative=self.scale.side(spec.alternative))
        self.fit, self.spec, self.remarks, self.check = fit, spec, remarks, check
        new, shown = rows_at(fit.schema, new, at, [weights, null, *kept_names(keep)])
        self.is_fitted, self.keep = new is None, kept_names([*kept_names(keep), *shown])
        self.joint = joint or (Simultaneous() if spec.adjust == "none" else None)
        self.source = own_source(fit) if new is None else open_source(as_table(fit, new)).in_small_batches()
        if not spec.about_cases:
            weights = None
        elif weights is None and new is not None:
            weights = self._weight_column()
        given = self._given(weights, _WEIGHTS, "weights", 0.0), self._given(null, _NULL, "null", -math.inf)
        self.extra = [name for name in given if isinstance(name, str)]
        self.effects = fit.effects.in_predictions(population=spec.interval == "band")
        self.groups = self.effects.columns_in(fit, self.source)
        if self.groups and spec.adjust == "scheffe" and not spec.about_cases:
            fit.require("scheffe for groups")
        if null is not None and spec.about_cases:
            fit.require("null beside a prediction")
        self.columns = list(dict.fromkeys((*fit.schema.predictor_columns, *self.groups, *self.extra)))
        self.predictor = BatchPredictor(self.scale, spec, *given, self.groups)

    def _weight_column(self) -> str | None:
        name = self.fit.schema.request.precision_weights
        if name is None or self.source.matches(name):
            return name
        raise Error(
            prediction.needs_weights(self.spec.interval, None if name == unnamed("weights") else name)
        )

    def _given(self, value: ColumnOrValues, role: str, option: str, least: float) -> str | float | None:
        if value is None or isinstance(value, str):
            return value
        if is_scalar(value):
            return _one_number(value, option, least)
        self.source, (name,) = with_columns(self.source, {role: value})
        return name

    def _run(self, work: Callable[[Any], Result]) -> Iterator[Result]:
        """`work` takes what `_on` has made of a function of rows."""
        used = [*all_columns(self.fit.schema.request), *self.extra] if self.is_fitted else self.columns
        if self.keep:
            keep_as_written(self.source, self.keep, used)
        if self.is_fitted:
            return map_rows(self.fit, work, data=self.source, extra=[*self.extra, *self.keep])
        return self.source.map(list(dict.fromkeys([*used, *self.keep])), work)

    def _answer(self, joint: Simultaneous | None) -> Callable[[Batch | Rows], dict[str, Any]]:
        return self._on(partial(keeping, self.keep, partial(self.predictor.answer, joint)))

    def _on(self, work: Callable[[Rows], Result]) -> Callable[[Batch | Rows], Result]:
        return partial(_work_on, self.predictor.fit, self.effects, self.check, work)

    def table(self) -> Table:
        fit, spec, joint = self.fit, self.spec, self.joint
        columns = whole_columns(self._run, self._answer(joint))
        if not columns:
            return self._empty()
        flagged, kept = joined_flags(columns.pop("flagged")), columns.pop("kept")
        points = [point for some in columns.pop("points")[:MOST_LABELLED_ROWS] for point in some]
        if joint is None:
            joint = for_family(fit, spec, joined_extents(columns.pop("extent")))
            columns = finish(fit, spec, joint, columns)
        else:
            columns[MULTIPLIERS] = [value for some in columns[MULTIPLIERS] for value in some]
        return with_kept_columns(
            self._table(columns, joint, points[:MOST_LABELLED_ROWS], flagged), self.keep, kept
        )

    def tables(self) -> Iterator[Table]:
        """A table a batch, and at least one. The last has the notes."""
        joint = self.joint
        if joint is None and not self.source.repeatable:
            yield self.table()  # a family's size is needed first, and the rows can be read only once
            return
        joint = joint or for_family(self.fit, self.spec, self._family_extent())
        last, flagged = None, joined_flags([])
        for part in _each_once(partial(self._run, self._answer(joint))):
            if last:
                yield from self._batch_tables(last, joint, None)
            flagged = joined_flags([flagged, part.pop("flagged")])
            last = part
        yield from self._batch_tables(last, joint, flagged) if last else [self._empty()]

    def _batch_tables(
        self, part: dict[str, Any], joint: Simultaneous, flagged: Flagged | None
    ) -> Iterator[Table]:
        points, kept = part.pop("points"), part.pop("kept")
        return labelled_parts(self._table(part, joint, points, flagged), kept)

    def _family_extent(self) -> FamilyExtent | None:
        work = self._on(self.predictor.extent)
        if self.is_fitted:
            return reduce_rows(self.fit, work, joined_extents, data=self.source, extra=self.extra)
        return self.source.reduce(self.columns, work, joined_extents)

    def _empty(self) -> Table:
        names = ["estimate", "std_error", "h", "scatter"]
        if self.predictor.null is not None:
            names += ["null", "difference"]
            if self.spec.interval == "prediction":
                names.append(MEAN_ERROR)
        if self.fit.covariance.own_df:
            names.append("df")
        joint = self.joint or Simultaneous()
        columns = finish(self.fit, self.spec, joint, dict.fromkeys(names, np.zeros(0)))
        return with_kept_columns(self._table(columns, joint, [], {}), self.keep, [])

    def _notes(self, flagged: Flagged, joint: Simultaneous) -> list[str]:
        notes = [] if self.is_fitted else self.source.notes(self.columns)
        if self.is_fitted and (dropped := float(np.sum(self.fit.solved.sufficient.dropped))):
            notes.append(prediction.leaves_out_dropped(dropped))
        notes += self.effects.prediction_notes(self.fit, self.columns)
        weighted = self.predictor.weights is not None or self.fit.schema.request.precision_weights is not None
        tested = self.predictor.null is not None
        general = response_notes.interval_notes(self.fit, self.spec, joint, tested, weighted)
        return [
            *notes,
            *response_notes.flag_notes(flagged),
            *general,
            *self.scale.notes(),
            *self.remarks,
        ]

    def _table(
        self, columns: dict[str, Any], joint: Simultaneous, points: list[LeadingRow], flagged: Flagged | None
    ) -> Table:
        fit, schema, multipliers = self.fit, self.fit.schema, columns.pop(MULTIPLIERS)
        names = label_names(schema.predictor_columns, self.groups)
        spelt = fit.rank == len(fit.design.names) <= _MOST_TERMS_SPELT and not (
            schema.offsets or self.groups or fit.stacked
        )
        coefficients = dict(zip(fit.names, fit.solution.estimates.tolist(), strict=True)) if spelt else {}
        model = ModelFacts(
            schema.response_name,
            names,
            coefficients,
            fit.covariance.method(fit),
            fit.sigma,
            fit.df_resid,
            fit.effects.one_error,
            one_predictor(fit),
        )
        table = LabelledTable(
            columns,
            names,
            [point.values for point in points],
            title=response_notes.title_of(self.scale.name, self.scale.centre, self.asked, "null" in columns),
            notes=[] if flagged is None else self._notes(flagged, joint),
            steps=partial(response_steps, model, self.spec, joint, columns, points, multipliers),
        )
        return self.scale.turned_back(table, null=self.predictor.null)


def _work_on(
    fit: Estimates,
    effects: Effects,
    check: Callable[[Rows], None] | None,
    work: Callable[[Rows], Result],
    item: Batch | Rows,
) -> Result:
    rows = item if isinstance(item, Rows) else new_rows(fit, item)
    rows.effects = effects
    if check:
        check(rows)
    return work(rows)


def _each_once(parts: Callable[[], Iterator[dict[str, Any]]]) -> Iterator[dict[str, Any]]:
    """A pass whose results cannot be taken back. If it starts again, those given must come out the same."""
    given: list[int] = []
    while True:
        try:
            for at, part in enumerate(parts()):
                mark = hash(part["lower"].tobytes() + part["estimate"].tobytes())
                if at == len(given):
                    given.append(mark)
                    yield part
                elif mark != given[at]:
                    raise Error(prediction.reread_differently())
        except StartAgain:
            continue
        return
