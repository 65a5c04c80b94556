"""New rows for many models: each goes to the models of its own group or, if it names none, to all."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lminfer.arrays import Ints
from lminfer.columns import codes_among
from lminfer.data.frames import is_scalar
from lminfer.data.in_memory import InMemorySource, hold
from lminfer.data.opening import open_source, with_columns
from lminfer.errors import Error, counted
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.many.fitted_parts import FittedPart, Parts
from lminfer.fitting.many.grouped_rows import SortedRows
from lminfer.fitting.many.keys import ModelKeys, group_codes, sorted_labels
from lminfer.fitting.rows import new_encoding
from lminfer.fitting.selected import selected
from lminfer.formula.conforming import check_levels
from lminfer.formula.request import all_columns
from lminfer.inference.response.bare_values import as_table
from lminfer.memory import check_memory
from lminfer.text.catalogue import many

# The options that may have a value for each new row, and the columns that then hold them.
BY_ROW = {"weights": "new weights", "null": "null"}


def check_prediction_size(count: int) -> None:
    advice = "Give fewer rows, or fit fewer models."
    check_memory(12 * count, f"A table of {counted(count, 'prediction')}", advice)


def _check_levels(parts: Sequence[FittedPart], fullest: Estimates, rows: InMemorySource) -> None:
    """Refuse a level that no model has."""
    every = copy.copy(fullest.design)
    every.levels = [
        list(dict.fromkeys(level for part in parts for level in part.fit.design.levels[at]))
        for at in range(len(every.levels))
    ]
    check_levels(every, new_encoding(fullest, rows.batch(rows.names)).factors, rows.place)


class NewRows:
    """`options` are the procedure's, with any values for each row replaced by a column's name."""

    def __init__(self, parts: Parts, fullest: Estimates, options: dict[str, Any]) -> None:
        self.grouped = grouped = parts.rows
        given = {name: options[name] for name in BY_ROW if not is_scalar(options.get(name))}
        source, names = with_columns(
            open_source(as_table(fullest, options["new"])), {BY_ROW[name]: given[name] for name in given}
        )
        self.options = options | dict(zip(given, names, strict=True))
        with suppress(Error):  # by="lower(g)" is worked out again, if the new rows have g
            source = selected(source, None, grouped.by)
        by = [key for key in grouped.by if source.matches(key)]
        if by and by != grouped.by:
            raise Error(many.new_lacks_keys([key for key in grouped.by if key not in by]))
        named = [value for name in BY_ROW if isinstance(value := self.options.get(name), str)]
        others = [name for name in all_columns(grouped.request)[1:] if source.matches(name)]
        effects = fullest.effects.columns_in(fullest, source)
        columns = list(dict.fromkeys([*fullest.schema.predictor_columns, *effects, *named, *others]))
        rows, keys, _ = hold(source, columns, by)
        self.keyed, self.count, self.notes = bool(by), rows.rows, source.notes([*columns, *by])
        self.size = rows.rows * (grouped.width if by else len(grouped.keys))
        check_prediction_size(self.size)
        if fullest.design.levels and not (by and parts.failures):  # a failed model may have levels of its own
            _check_levels(parts.parts, fullest, rows)
        self._key_columns, self._codes = keys, grouped.groups.of_rows(keys) if by else None
        self._numbers = rows.numbers = np.arange(rows.rows)
        self.sorted = SortedRows(rows, self._codes, len(grouped.groups))
        self._strays = self._codes is not None and self.sorted.bounds[-1] < rows.rows
        if self._strays:
            found = group_codes(keys)[0]
            if len(unknown := np.flatnonzero(grouped.groups.of_rows(found.columns) < 0)):
                self.notes.append(many.no_model_for_rows(found.names(unknown)))

    def of_part(self, part: FittedPart) -> tuple[InMemorySource, slice | Ints, int]:
        """The rows that a part can answer for, their places in the table, and how many more it was given."""
        groups, responses = np.divmod(part.members, self.grouped.width)
        rows, bounds = self.sorted.of_groups(groups * self.keyed, self.sorted.rows.names, numbered=True)
        given = rows.rows
        if given and (part.fit.design.levels or part.fit.effects.absorbed):
            encoding = new_encoding(part.fit, rows.batch(rows.names))
            known = ~np.broadcast_to(part.fit.effects.unseen(encoding), given)
            for factor, levels in zip(encoding.factors, part.fit.design.levels, strict=True):
                known &= (factor.codes < 0) | (codes_among(factor, levels) >= 0)
            if not known.all():
                rows, bounds = rows.take(np.flatnonzero(known)), np.append(0, np.cumsum(known))[bounds]
        rows.bounds = bounds if part.fit.stacked else None
        places = np.asarray(rows.numbers)
        if not self.keyed:
            places = places + np.repeat(part.members * self.count, np.diff(bounds))
        elif self.grouped.responses:
            places = places * self.grouped.width + np.repeat(responses, np.diff(bounds))
        if len(places) and places[-1] - places[0] == len(places) - 1 and (places[1:] > places[:-1]).all():
            return rows, slice(int(places[0]), int(places[-1]) + 1), given - rows.rows
        return rows, places, given - rows.rows

    def labelled(self, columns: dict[str, Any]) -> dict[str, Any]:
        """The table's columns, behind those of the keys and the number of each new row."""
        grouped, rows = self.grouped, self._numbers
        if self._codes is None:
            columns = {"row": np.tile(rows, len(grouped.keys)), **columns}
            return grouped.keys.in_front(columns, lambda keys: keys.repeat(self.count))
        keys, entries = grouped.keys, self._codes
        if self._strays:  # each row is its own key, since some are those of no model
            keys, entries = ModelKeys({name: sorted_labels(c) for name, c in self._key_columns.items()}), rows
            keys = keys.crossed_with("response", grouped.responses) if grouped.responses else keys
        if grouped.responses:
            entries = (entries[:, None] * grouped.width + np.arange(grouped.width)).ravel()
            rows = rows.repeat(grouped.width)
        return keys.in_front({"row": rows, **columns}, lambda keys: keys.take(entries))
