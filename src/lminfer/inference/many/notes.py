"""The notes of many models: each model's own, pooled, and what only a comparison of them shows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lminfer.arrays import Ints
from lminfer.fitting.many.fitted_parts import FittedPart, Parts
from lminfer.formula.design import Design
from lminfer.formula.request import all_columns
from lminfer.text.catalogue import fitting, many
from lminfer.text.message import Message, without

_MOST_FAILURES_EXPLAINED, _MOST_OF_A_KIND = 10, 3


def among(parts: Parts, members: Sequence[Ints]) -> str:
    models, keys = np.unique(np.concatenate(members)), parts.rows.keys
    return many.among(keys.names(models), len(models), len(keys))


def pooled(parts: Parts, said: Iterable[tuple[Ints, Iterable[str]]]) -> Iterator[str]:
    """Each note once, with the models that it is about; of one kind, only the commonest."""
    kinds: dict[object, dict[str, list[Ints]]] = {}
    for members, notes in said:
        for note in notes:
            kind = note.kind if isinstance(note, Message) else None
            kinds.setdefault(kind, {}).setdefault(note, []).append(members)
    fitted = len(parts.rows.keys) - len(parts.failures)
    for holders in kinds.values():
        counts = Counter({note: len(np.unique(np.concatenate(some))) for note, some in holders.items()})
        everyone = [note for note, count in counts.items() if count == fitted]
        partial = [note for note, count in counts.most_common() if count < fitted]
        yield from everyone
        yield from (many.said_of(among(parts, holders[note]), note) for note in partial[:_MOST_OF_A_KIND])
        if rest := [members for note in partial[_MOST_OF_A_KIND:] for members in holders[note]]:
            yield many.more_notes(among(parts, rest))


def _failure_notes(parts: Parts) -> Iterator[str]:
    by_cause: dict[str, list[int]] = {}
    for model, cause in parts.failures.items():
        by_cause.setdefault(cause, []).append(model)
    causes, keys = list(by_cause.items()), parts.rows.keys
    for cause, models in causes[:_MOST_FAILURES_EXPLAINED]:
        yield many.not_fitted(keys.names(np.array(models), 20), cause)
    if rest := [model for _, models in causes[_MOST_FAILURES_EXPLAINED:] for model in models]:
        yield many.also_not_fitted(keys.names(np.sort(rest), 20))


def _dropped_notes(parts: Parts) -> Iterator[str]:
    rows, weightless, missing, short = 0.0, 0, Counter[str](), list[Ints]()
    for members, fit, _ in parts.parts:
        sufficient = fit.solved.sufficient
        if np.any(sufficient.dropped):
            dropped = np.broadcast_to(sufficient.dropped, len(members))
            rows += dropped.sum()
            weightless += np.broadcast_to(sufficient.weightless, len(members)).sum()
            for name, counts in sufficient.missing.items():
                shown = (
                    "the response"
                    if parts.rows.responses and name == all_columns(fit.schema.request)[0]
                    else name
                )
                missing[shown] += np.broadcast_to(counts, len(members)).sum()
            short.append(members[dropped > 0])
    if short:
        causes = fitting.causes_of_dropping(missing, weightless) or "with a frequency of zero"
        yield many.dropped_rows(rows, among(parts, short), causes)


def _level_notes(parts: Parts, fullest: Design) -> Iterator[str]:
    for at, factor in enumerate(fullest.schema.factors):
        reference = fullest.levels[at][0]
        levels = [(part.members, part.fit.design.levels[at]) for part in parts.parts]
        every = {level for _, some in levels for level in some}
        if fewer := [members for members, some in levels if len(some) < len(every)]:
            yield many.lacking_levels(factor.name, among(parts, fewer))
        if others := [members for members, some in levels if some[0] != reference]:
            yield many.other_reference(factor.name, reference, among(parts, others))


def _model_notes(parts: Parts) -> Iterator[tuple[Ints, Iterable[str]]]:
    for members, fit, notes in parts.parts:
        yield members, without(fit.notes, fitting.dropped)
        yield from ((members[some], [note]) for some, note in notes)


def fullest_part(parts: Parts) -> FittedPart:
    """The part whose coefficients stand for everyone's."""
    return max(parts.parts, key=lambda part: (len(part.fit.design.names), -part.members[0]))


def notes_on_fits(parts: Parts) -> tuple[str, ...]:
    rows = parts.rows
    return (
        *([many.keyless_rows(rows.keyless, rows.by)] if rows.keyless else []),
        *_failure_notes(parts),
        *_dropped_notes(parts),
        *_level_notes(parts, fullest_part(parts).fit.design),
        *pooled(parts, _model_notes(parts)),
    )
