"""The one loop that puts a procedure to many models: a stack at a time if it can, or else one by one."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Ints
from lminfer.data.frames import is_scalar
from lminfer.distributions.multiplicity import BY_P_VALUE
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.many.fitted_parts import FittedPart, Parts, quietly
from lminfer.formula.hypotheses import read_hypotheses
from lminfer.formula.vocabulary import vocabulary_of
from lminfer.inference.many.new_rows import BY_ROW, NewRows, check_prediction_size
from lminfer.inference.many.notes import among, fullest_part, notes_on_fits, pooled
from lminfer.inference.many.permutation import PermutationMaxT
from lminfer.inference.many.tables import TableRows, adjusted_across, gathered, places_of, with_adjusted
from lminfer.options import check_choice
from lminfer.stacks import Uneven, works_on_stacks
from lminfer.table import Coded, Step, Table
from lminfer.table.columns import numbers_or_text
from lminfer.table.table import given_columns
from lminfer.text.catalogue import fitting, many, prediction, testing
from lminfer.text.message import is_kind, without
from lminfer.threads import map_in_order

# In these, a model's own `adjust` gives way to an adjustment of p-values across the models.
_ADJUSTED_ACROSS = ("estimate", "predict")


class Answer(NamedTuple):
    members: Ints
    result: Any  # an `Error` if the procedure refused these models
    notes: Sequence[str] = ()  # beyond those of the fit
    places: slice | Ints | None = None  # in the table, if the rows are new ones
    counts: Ints | None = None  # of each model's rows in the table, if they are the fitted ones
    unanswered: int = 0  # new rows with a level that these models lack


class ManyEstimates:
    """What a user's `Models` holds."""

    def __init__(self, parts: Parts, source_notes: Sequence[str]) -> None:
        self.parts, self.keys, self._source_notes = parts, parts.rows.keys, tuple(source_notes)
        # One model stands for all in titles and explanations.
        members = fullest_part(parts).members[:1]
        self.example = FittedPart(members, parts.model(int(members[0])))

    @cached_property
    @quietly
    def notes(self) -> tuple[str, ...]:
        return (*self._source_notes, *notes_on_fits(self.parts))


def _matrix_for(fit: Estimates, example: Estimates, matrix: Any) -> Any:
    """A matrix whose columns follow the example's coefficients, for a model that has others."""
    given = read_hypotheses(vocabulary_of(example.design), (), matrix=matrix, null=None).matrix
    places, moved = {name: at for at, name in enumerate(fit.names)}, np.zeros((len(given), len(fit.names)))
    for at in np.flatnonzero(given.any(axis=0)):
        if (name := example.design.names[at]) not in places:
            raise Error(testing.unknown_coefficient(name))
        moved[:, places[name]] = given[:, at]
    return moved


class ProcedureCall:
    """A procedure with its arguments, as each model is to be asked it."""

    def __init__(
        self,
        models: ManyEstimates,
        procedure: Callable[..., Any],
        args: Sequence[Any],
        options: dict[str, Any],
    ) -> None:
        self.models, self.procedure, self.name = models, procedure, procedure.__name__
        parameters = inspect.signature(procedure).parameters
        if "path" in parameters:
            raise Error(many.one_model_only(f"{self.name}(path)"))
        if options.get("data") is not None:
            raise Error(many.keeps_its_rows())
        self.max_t = None
        if str(options.get("adjust")).lower() == "permutation":
            del options["adjust"]
            self.max_t = PermutationMaxT(models.parts, self.name, options)
        self.adjust = self._across(options, has_adjust="adjust" in parameters)
        if args and list(parameters)[1] == "new":
            args, options = args[1:], {"new": args[0], **options}
        self.new = None
        if "new" in parameters and options.get("new") is not None:
            self.new = NewRows(models.parts, models.example.fit, options)
            options = self.new.options
        self.of_fitted_rows = self.name in ("predict", "band") and not self.new
        if self.of_fitted_rows:
            check_prediction_size(
                sum(np.sum(np.broadcast_to(f.rows, len(m))) for m, f, _ in models.parts.parts)
            )
            if stray := [name for name in BY_ROW if not is_scalar(options.get(name))]:
                raise Error(many.values_for_fitted_rows(stray[0]))
        self.args, self.options = args, options
        self.vectorised = works_on_stacks(procedure, options)

    def _across(self, options: dict[str, Any], *, has_adjust: bool) -> str | None:
        """Take `adjust` from the options, if it is to work across the models."""
        adjust = options.get("adjust")
        tested = self.name != "predict" or options.get("null") is not None
        if has_adjust and not (
            self.name in _ADJUSTED_ACROSS and tested and str(adjust).lower() in BY_P_VALUE
        ):
            return None
        if options.pop("adjust", None) is None:
            return None
        adjust = check_choice(adjust, "adjust", (*BY_P_VALUE, "permutation", "none"))
        return None if adjust == "none" else adjust

    def put(self, fit: Estimates, **more: Any) -> Any:
        options, example = self.options | more, self.models.example.fit
        if options.get("matrix") is not None and fit.design.names != example.design.names:
            options["matrix"] = _matrix_for(fit, example, options["matrix"])
        return self.procedure(fit, *self.args, **options)

    def _ask(self, part: FittedPart) -> Answer:
        (members, fit, _), options = part, dict[str, Any]()
        answer = Answer(members, None)
        if self.new:
            options["new"], places, unanswered = self.new.of_part(part)
            answer = answer._replace(places=places, unanswered=unanswered)
        elif self.of_fitted_rows:
            answer = answer._replace(counts=np.broadcast_to(fit.rows, len(members)))
        if self.of_fitted_rows or not self.vectorised:
            rows, which = self.models.parts.rows, members if fit.stacked else int(members[0])
            source = rows.source_of(which, len(rows.keys), numbered=True)
            source.whole |= fit.stacked  # or its rows would come chunk by chunk, and not model by model
            fit = replace(fit, source=source)
        result = self.put(fit, **options)
        notes = without(result.notes, prediction.leaves_out_dropped) if isinstance(result, Table) else []
        return answer._replace(result=result, notes=[note for note in notes if note not in part.fit.notes])

    @quietly
    def answers(self, part: FittedPart) -> list[Answer]:
        try:
            if part.fit.stacked and not self.vectorised:
                raise Uneven
            return [self._ask(part)]
        except Uneven as uneven:
            return [found for piece in self.models.parts.split(part, uneven) for found in self.answers(piece)]
        except Error as error:
            if self.name == "predict" or is_kind(error.message, fitting.rows_changed):
                raise
            return [Answer(part.members, error)]


def ask_each(models: ManyEstimates, procedure: Callable[..., Any], *args: Any, **options: Any) -> Any:
    """One table with the keys in front or, if the procedure gives something else, a dict by key."""
    call, parts = ProcedureCall(models, procedure, args, options), models.parts.parts
    mapped = map_in_order if call.vectorised else map
    answers = [answer for found in mapped(call.answers, parts) for answer in found]
    given = [answer for answer in answers if not isinstance(answer.result, Error)]
    first = models.example.members[0]
    example = next(answer for answer in answers if first in answer.members)
    if not given:
        raise example.result
    if isinstance(given[0].result, Table):
        if isinstance(example.result, Error):
            example = given[0]
        if len(example.members) > 1:  # a stack's table has no explanation
            alone = models.example
            if example.members[0] != first:
                alone = FittedPart(example.members[:1], models.parts.model(int(example.members[0])))
            [example] = call.answers(alone)
        return _table(call, answers, given, example)
    if len(given) < len(answers):
        refused = next(answer for answer in answers if isinstance(answer.result, Error))
        raise Error(many.not_answered(among(models.parts, [refused.members]), refused.result.message))
    given.sort(key=lambda answer: int(answer.members[0]))
    keys = models.keys.values(np.concatenate([answer.members for answer in given]))
    return {key: answer.result for key, answer in zip(keys, given, strict=True)}


def _blank(table: Table, models: int) -> dict[str, Any]:
    """The rows of models with no result: the example's terms and nulls, and no rows used."""
    columns, blank = given_columns(table), dict[str, Any]()
    for name, column in columns.items():
        values = numbers_or_text(column)
        if isinstance(values, Coded):
            if not blank and list(columns).index(name) < 2:
                blank[name] = Coded(np.tile(values.codes, models), values.labels)
        elif name in ("null", "n"):
            blank[name] = np.tile(values if name == "null" else np.zeros_like(values), models)
    return blank


def _pieces(call: ProcedureCall, given: list[Answer], example: Table) -> tuple[list[TableRows], Ints]:
    """Each answer's rows, in the order of the models; and how many each model has."""
    count = len(call.models.keys)
    counts, lacking = np.full(count, 0 if "row" in example else len(example)), np.ones(count, np.bool_)
    for answer in given:
        each = len(answer.result) // len(answer.members) if answer.counts is None else answer.counts
        counts[answer.members], lacking[answer.members] = each, False
    starts = np.cumsum(counts) - counts
    pieces = [
        TableRows(places_of(starts[a.members], counts[a.members]), given_columns(a.result)) for a in given
    ]
    if counts[lacking].any():
        blank = _blank(example, int(lacking.sum()))
        pieces.append(TableRows(places_of(starts[lacking], counts[lacking]), blank))
    return pieces, counts


def _refusal_notes(parts: Parts, answers: list[Answer]) -> Iterator[str]:
    causes: dict[object, list[Answer]] = {}
    for answer in answers:
        if isinstance(answer.result, Error):
            causes.setdefault(getattr(answer.result.message, "kind", None), []).append(answer)
    for alike in causes.values():
        yield many.not_answered(among(parts, [answer.members for answer in alike]), alike[0].result.message)
    if unanswered := sum(answer.unanswered for answer in answers):
        yield many.level_unknown_to_model(unanswered)


def _table(call: ProcedureCall, answers: list[Answer], given: list[Answer], example: Answer) -> Table:
    models, new, adjustment = call.models, call.new, list[str]()
    if new:
        rows = [TableRows(a.places, given_columns(a.result)) for a in given if a.places is not None]
        columns: dict[str, Any] = gathered(rows, new.size)
    else:
        pieces, counts = _pieces(call, given, example.result)
        columns = gathered(pieces, int(counts.sum()))
    if call.adjust:
        if new:  # a row that goes to every model is a family; rows with their own models are one together
            families = np.arange(new.size) % (1 if new.keyed else new.count)
        elif isinstance(columns.get("term"), Coded):
            families = columns["term"].codes
        else:
            families = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
            families *= not call.of_fitted_rows
        columns, note = adjusted_across(columns, families, call.adjust)
        adjustment.append(note)
    elif call.max_t:
        p_value, adjustment = call.max_t.adjusted(
            columns, np.repeat(np.arange(len(counts)), counts), call.put
        )
        columns = with_adjusted(columns, p_value)
    notes = pooled(models.parts, ((answer.members, answer.notes) for answer in given))
    return Table(
        new.labelled(columns) if new else models.keys.in_front(columns, lambda keys: keys.repeat(counts)),
        title=example.result.title,
        notes=[
            *models.notes,
            *(new.notes if new else ()),
            *_refusal_notes(models.parts, answers),
            *notes,
            *adjustment,
        ],
        steps=partial(_steps, models.keys.name(int(example.members[0])), example.result, adjustment),
    )


def _steps(name: str, example: Table, adjustment: Sequence[str]) -> list[Step]:
    return [
        Step(f"The model for {name}; the others are worked in the same way", ""),
        *example.explain().steps,
        *(Step("Adjustment", f"The decisions above are this model's own. {note}") for note in adjustment),
    ]
