"""One pass over new or fitted rows that answers a question about the response, whole or batch by batch."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from lminfer.columns import unnamed
from lminfer.data.frames import is_scalar
from lminfer.data.inputs import keep_as_written
from lminfer.data.opening import ColumnOrValues, Data, open_source, with_columns
from lminfer.data.source import Batch, StartAgain
from lminfer.errors import Error
from lminfer.fitting.effects import Effects
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows, new_rows
from lminfer.fitting.second_pass import map_rows, own_source, reduce_rows
from lminfer.fitting.whole_columns import whole_columns
from lminfer.formula.request import all_columns
from lminfer.inference.explanations.one_predictor import one_predictor
from lminfer.inference.kept_columns import Keep, keeping, kept_names, labelled, labelled_parts
from lminfer.inference.response import notes as response_notes
from lminfer.inference.response.bare_values import as_table
from lminfer.inference.response.intervals import (
    MEAN_ERROR,
    Cover,
    Members,
    Question,
    family_cover,
    finish,
    joined_members,
)
from lminfer.inference.response.notes import Findings, joined_findings
from lminfer.inference.response.points import At, rows_at
from lminfer.inference.response.predict_batch import Asking
from lminfer.inference.response.row_labels import MOST_LABELLED_ROWS, LabelledTable, label_names
from lminfer.inference.response.scale import scale_of
from lminfer.inference.response.steps import Point, Setting, response_steps
from lminfer.options import as_number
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
    """A question about the response, and the rows to ask it of: `new`, or else the fitted ones.

    `cover` and `remarks` are a band's; `check` may refuse a batch.
    """

    def __init__(
        self,
        fit: Estimates,
        question: Question,
        new: Data,
        *,
        at: At | None = None,
        keep: Keep = None,
        weights: ColumnOrValues = None,
        null: ColumnOrValues = None,
        scale: str = "formula",
        cover: Cover | None = None,
        remarks: Sequence[str] = (),
        check: Callable[[Rows], None] | None = None,
    ) -> None:
        self.scale = scale_of(Estimates(fit.solved, fit.covariance), scale)
        self.scale.check_mean_of(question.mean_of)
        self.asked, question = question, question._replace(alternative=self.scale.side(question.alternative))
        self.fit, self.question, self.remarks, self.check = fit, question, remarks, check
        new, shown = rows_at(fit.schema, new, at, [weights, null, *kept_names(keep)])
        self.is_fitted, self.keep = new is None, kept_names([*kept_names(keep), *shown])
        self.cover = cover or (Cover() if question.adjust == "none" else None)
        self.source = own_source(fit) if new is None else open_source(as_table(fit, new)).in_small_batches()
        if not question.about_cases:
            weights = None
        elif weights is None and new is not None:
            weights = self._weight_column()
        given = self._given(weights, _WEIGHTS, "weights", 0.0), self._given(null, _NULL, "null", -math.inf)
        self.extra = [name for name in given if isinstance(name, str)]
        self.effects = fit.effects.in_predictions(population=question.interval == "band")
        self.groups = self.effects.columns_in(fit, self.source)
        if self.groups and question.adjust == "scheffe" and not question.about_cases:
            fit.require("scheffe for groups")
        if null is not None and question.about_cases:
            fit.require("null beside a prediction")
        self.columns = list(dict.fromkeys((*fit.schema.predictor_columns, *self.groups, *self.extra)))
        self.asking = Asking(self.scale, question, *given, self.groups)

    def _weight_column(self) -> str | None:
        name = self.fit.schema.request.precision_weights
        if name is None or self.source.matches(name):
            return name

        raise Error(
            prediction.needs_weights(self.question.interval, None if name == unnamed("weights") else name)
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

    def _answer(self, cover: Cover | None) -> Callable[[Batch | Rows], dict[str, Any]]:
        return self._on(partial(keeping, self.keep, partial(self.asking.answer, cover)))

    def _on(self, work: Callable[[Rows], Result]) -> Callable[[Batch | Rows], Result]:
        return partial(_work_on, self.asking.fit, self.effects, self.check, work)

    def table(self) -> Table:
        fit, question, cover = self.fit, self.question, self.cover
        columns = whole_columns(self._run, self._answer(cover))
        if not columns:
            return self._empty()
        findings, kept = joined_findings(columns.pop("findings")), columns.pop("kept")
        points = [point for some in columns.pop("points")[:MOST_LABELLED_ROWS] for point in some]
        if cover is None:
            cover = family_cover(fit, question, joined_members(columns.pop("members")))
            columns = finish(fit, question, cover, columns)
        return labelled(self._table(columns, cover, points[:MOST_LABELLED_ROWS], findings), self.keep, kept)

    def tables(self) -> Iterator[Table]:
        """A table a batch, and at least one. The last has the notes."""
        cover = self.cover
        if cover is None and not self.source.repeatable:
            yield self.table()  # a family's size is needed first, and the rows can be read only once
            return
        cover = cover or family_cover(self.fit, self.question, self._count_members())
        held, findings = None, joined_findings([])
        for part in _each_once(partial(self._run, self._answer(cover))):
            if held:
                yield from self._batch_tables(held, cover, None)
            findings = joined_findings([findings, part.pop("findings")])
            held = part
        yield from self._batch_tables(held, cover, findings) if held else [self._empty()]

    def _batch_tables(self, part: dict[str, Any], cover: Cover, findings: Findings | None) -> Iterator[Table]:
        points, kept = part.pop("points"), part.pop("kept")
        return labelled_parts(self._table(part, cover, points, findings), kept)

    def _count_members(self) -> Members | None:
        work = self._on(self.asking.members)
        if self.is_fitted:
            return reduce_rows(self.fit, work, joined_members, data=self.source, extra=self.extra)
        return self.source.reduce(self.columns, work, joined_members)

    def _empty(self) -> Table:
        names = ["estimate", "std_error", "h", "scatter"]
        if self.asking.null is not None:
            names += ["null", "difference"]
            if self.question.interval == "prediction":
                names.append(MEAN_ERROR)
        if self.fit.covariance.own_df:
            names.append("df")
        cover = self.cover or Cover()
        columns = finish(self.fit, self.question, cover, dict.fromkeys(names, np.zeros(0)))
        return labelled(self._table(columns, cover, [], {}), self.keep, [])

    def _notes(self, findings: Findings, cover: Cover) -> list[str]:
        notes = [] if self.is_fitted else self.source.notes(self.columns)
        if self.is_fitted and (dropped := float(np.sum(self.fit.solved.sufficient.dropped))):
            notes.append(prediction.leaves_out_dropped(dropped))
        notes += self.effects.prediction_notes(self.fit, self.columns)
        weighted = self.asking.weights is not None or self.fit.schema.request.precision_weights is not None
        tested = self.asking.null is not None
        general = response_notes.question_notes(self.fit, self.question, cover, tested, weighted)
        return [
            *notes,
            *response_notes.findings_notes(findings),
            *general,
            *self.scale.notes(),
            *self.remarks,
        ]

    def _table(
        self, columns: dict[str, Any], cover: Cover, points: list[Point], findings: Findings | None
    ) -> Table:
        fit, schema = self.fit, self.fit.schema
        names = label_names(schema.predictor_columns, self.groups)
        spelt = fit.rank == len(fit.design.names) <= _MOST_TERMS_SPELT and not (
            schema.offsets or self.groups or fit.stacked
        )
        coefficients = dict(zip(fit.names, fit.solution.estimates.tolist(), strict=True)) if spelt else {}
        setting = Setting(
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
            notes=[] if findings is None else self._notes(findings, cover),
            steps=partial(response_steps, setting, self.question, cover, columns, points),
        )
        return self.scale.turned_back(table, null=self.asking.null)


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
