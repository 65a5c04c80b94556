"""What tells the models apart: finding the groups, and naming and finding each model."""

import datetime
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from lminfer.arrays import AnyArray, Ints
from lminfer.columns import Column, Labels, as_labels, recode, relabel, tidy
from lminfer.errors import Error, listed, quoted, suggestion
from lminfer.numerics.numbering import paired, ranked
from lminfer.table import Coded
from lminfer.text.catalogue import many
from lminfer.times import clock_text, date_text, ticks


class UnknownKeyError(Error, KeyError):
    """There is no model with a key."""

    def __str__(self) -> str:
        return str(self.args[0])


def sorted_labels(column: Column) -> Labels:
    labels = as_labels(column)
    if labels is not column:  # sorted already; instants within one microsecond have one name
        return relabel(labels, labels.levels) if column.kind == "date" else labels
    if labels.ordered:
        return labels
    order = sorted(range(len(labels.levels)), key=labels.levels.__getitem__)
    levels = [labels.levels[at] for at in order]
    return labels._replace(codes=recode(labels.codes, np.argsort(order)), levels=levels)


def _spelt(value: Any) -> Any:
    """One form for all the ways of writing a key's value."""
    if type(value) is int:
        return value
    if isinstance(value, datetime.time | datetime.timedelta | np.timedelta64):
        return clock_text(ticks(value))
    if isinstance(value, datetime.date | np.datetime64):
        return date_text(ticks(value))
    if isinstance(value, np.float32 | Decimal) and abs(float(value)) < 2**53:
        return float(str(value))
    return tidy(value) if isinstance(value, str) else value


def _cells(labels: Labels) -> AnyArray | Coded:
    codes, levels = labels.codes, labels.levels
    missing = bool((labels.codes < 0).any())
    if levels and isinstance(levels[0], int | float):
        values = np.array([*levels, np.nan] if missing else levels)
        if values.dtype.kind in "bi" or not any(type(v) is int and abs(v) >= 2**53 for v in levels):
            return values[codes]
    levels = list(map(str, levels))  # floats could not hold long integers
    return Coded(codes % (len(levels) + 1), [*levels, None]) if missing else Coded(codes, levels)


class ModelKeys:
    """The key columns, with an entry a model."""

    def __init__(self, columns: dict[str, Labels]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        """With no column, there is one group."""
        return len(next(iter(self.columns.values())).codes) if self.columns else 1

    def crossed_with(self, name: str, levels: list[str]) -> "ModelKeys":
        """Each of these keys with each level of a further column."""
        count = len(self)
        columns = {n: c._replace(codes=np.repeat(c.codes, len(levels))) for n, c in self.columns.items()}
        while name in columns:
            name += "_"
        return ModelKeys(columns | {name: Labels(np.tile(np.arange(len(levels)), count), levels)})

    def _tuples(self, models: Ints | slice) -> Iterable[tuple[Any, ...]]:
        parts = ([c.levels[at] for at in c.codes[models].tolist()] for c in self.columns.values())
        return zip(*parts, strict=True)

    def values(self, models: Ints | slice = slice(None)) -> list[Any]:
        """Plain values for one key column, and tuples for several."""
        return [key if len(key) > 1 else key[0] for key in self._tuples(models)]

    def name(self, model: int) -> str:
        """For a sentence: "soil = 'loam'"."""
        [key] = self._tuples(slice(model, model + 1))
        parts = [
            f"{name} = {quoted(value) if isinstance(value, str) else value}"
            for name, value in zip(self.columns, key, strict=True)
        ]
        return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"

    def names(self, models: Ints, most: int = 5) -> str:
        shown = [self.name(model) for model in models[:most].tolist()]
        return listed(
            [*shown, f"{len(models) - most:,} more"] if len(models) > most else shown, most=most + 1
        )

    @cached_property
    def _places(self) -> dict[tuple[Any, ...], int]:
        return {tuple(map(_spelt, key)): at for at, key in enumerate(self._tuples(slice(None)))}

    def find(self, key: Any) -> int | None:
        parts = key if isinstance(key, tuple) else (key,)
        try:
            return self._places.get(tuple(map(_spelt, parts)))
        except (TypeError, ValueError, OverflowError):  # a list, a slice, or no possible date
            return None

    def of_rows(self, columns: Mapping[str, Column]) -> Ints:
        """The number of each row's key; −1 if it is missing, or not one of these."""
        given, codes = group_codes(columns)
        if len(given) == len(self) and all(
            known.levels == other.levels and np.array_equal(known.codes, other.codes)
            for known, other in zip(self.columns.values(), given.columns.values(), strict=True)
        ):
            return codes
        return recode(
            codes, [self._places.get(tuple(map(_spelt, key)), -1) for key in given._tuples(slice(None))]
        )

    def unknown(self, key: Any) -> Error:
        first = self.values(slice(3))
        hint: str = many.example_keys(list(self.columns), list(map(repr, first)))
        if isinstance(key, str) and isinstance(first[0], str):
            hint = suggestion(key, self.values(), "keys")
        shown = quoted(key) if isinstance(key, str) else repr(key)[:80]
        return UnknownKeyError(many.unknown_key(shown, hint))

    def in_front(self, results: Mapping[str, Any], by_row: Callable[[AnyArray], AnyArray]) -> dict[str, Any]:
        """A table's columns. `by_row` takes an array with an entry a key to one with an entry a row.

        A key that is named like a result gives way, with an underscore.
        """
        front: dict[str, Any] = {}
        for name, labels in self.columns.items():
            shown, cells = name, _cells(labels)
            while shown in results or shown in front or (shown != name and shown in self.columns):
                shown += "_"
            front[shown] = (
                Coded(by_row(cells.codes), cells.labels) if isinstance(cells, Coded) else by_row(cells)
            )
        return {**front, **results}


def group_codes(columns: Mapping[str, Column]) -> tuple[ModelKeys, Ints]:
    """The sorted keys that rows have, and each row's place among them; −1 if part of its key is missing."""
    keys: dict[str, Labels] = {}
    codes: Ints = np.empty(0, np.int32)
    count = 1
    for name, column in columns.items():
        labels = sorted_labels(column)
        width = max(len(labels.levels), 1)
        if keys or isinstance(column, Labels):
            distinct, codes = ranked(
                paired(codes, labels.codes, width) if keys else labels.codes, count * width
            )
        else:  # numbers have no unused level
            distinct, codes = np.arange(len(labels.levels)), labels.codes
        keys = {n: c._replace(codes=c.codes[distinct // width]) for n, c in keys.items()}
        keys[name], count = labels._replace(codes=distinct % width), len(distinct)
    return ModelKeys(keys), codes
