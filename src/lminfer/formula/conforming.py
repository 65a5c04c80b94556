"""Bringing new data into line with what a model was fitted to."""

import datetime
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lminfer.columns import Column, Kind, Labels, Numbers, as_labels, as_level, in_zone, recode, relabel
from lminfer.errors import Error, suggestion
from lminfer.formula.design import Design
from lminfer.formula.schema import Schema
from lminfer.text.catalogue import design as design_words
from lminfer.times import TICKS_PER_DAY, clock_ticks, ticks

_TRUTHS = {"false": 0, "true": 1, "0": 0, "1": 1}


def _value(level: Any, kind: Kind, zone: str | None) -> float:
    if kind == "boolean":
        return _TRUTHS[str(level).lower()]
    if kind == "date" and (clock := clock_ticks(level)) is not None:
        return clock
    return ticks(datetime.datetime.fromisoformat(level), zone) if kind == "date" else float(level)


def as_fitted(schema: Schema, name: str, column: Column, locate: Callable[[int], str]) -> Column:
    """A column of new data, with the kind and the time zone that it had in the fit."""
    if name not in schema.kinds:  # only the effects of groups use it
        return column
    return conformed(column, name, schema.kinds[name], locate, dict(schema.request.zones).get(name))


def conformed(
    column: Column, name: str, kind: Kind, locate: Callable[[int], str], zone: str | None = None
) -> Column:
    """A column as another kind. For a date, a number counts days since 1970."""
    if column.kind == kind:
        return in_zone(column, zone) if isinstance(column, Numbers) and column.zone != zone else column
    if isinstance(column, Numbers) and kind == "date":
        return Numbers(np.rint(np.asarray(column.values, float) * TICKS_PER_DAY), kind, zone=zone)
    labels = as_labels(column)
    if kind == "text":
        return relabel(labels._replace(kind=kind), list(map(str, labels.levels)))
    values = np.full(len(labels.levels) + 1, np.nan)
    for at, level in enumerate(labels.levels):
        try:
            values[at] = _value(level, kind, zone)
        except (KeyError, TypeError, ValueError):
            if len(rows := np.flatnonzero(labels.codes == at)):
                place = locate(int(rows[0]))
                raise Error(design_words.wrong_kind(name, level, place, kind)) from None
    if kind == "boolean":
        return Labels(
            recode(labels.codes, np.nan_to_num(values[:-1], nan=-1).astype(int)), (False, True), kind
        )
    return Numbers(values.take(labels.codes), kind, zone=zone)


def spelt_as_fitted(design: Design, factors: Sequence[Labels]) -> list[Labels]:
    """A category may be the number 20 in one source, and the text "20" in another."""
    renamed = []
    for known, given in zip(design.levels, factors, strict=True):
        if given.levels and isinstance(given.levels[0], str) != isinstance(known[0], str):
            fitted: dict[Any, Any] = {str(level): level for level in known}
            given = relabel(given, [fitted.get(str(level), level) for level in given.levels])
        elif given.kind == "date":  # a duration that came as a number, or was saved as a date in 1970
            with suppress(TypeError, ValueError):
                fitted = {_value(level, "date", None): level for level in known}
                given = relabel(given, [fitted.get(_value(v, "date", None), v) for v in given.levels])
        elif isinstance(known[-1], int | float):  # a model saved in format 1 has all of a level's digits
            rounded = {as_level(level): level for level in known if level != as_level(level)}
            exact = set(known)
            given = relabel(given, [v if v in exact else rounded.get(v, v) for v in given.levels])
        renamed.append(given)
    return renamed


def check_levels(design: Design, factors: Sequence[Labels], locate: Callable[[int], str]) -> None:
    """Refuse a level that the fit had no rows for."""
    for factor, known, given in zip(design.schema.factors, design.levels, factors, strict=True):
        if unseen := set(given.levels).difference(known):
            codes = [at for at, level in enumerate(given.levels) if level in unseen]
            row = int(np.argmax(np.isin(given.codes, codes)))
            level = str(given.levels[given.codes[row]])
            hint = suggestion(level, list(map(str, known)), "levels")
            raise Error(design_words.unseen_level(factor.name, level, locate(row), hint))
