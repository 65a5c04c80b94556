"""The rows of many models: held in memory and sorted into groups, or read again a chunk at a time."""

import threading
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.columns import Column, Numbers, without_unused
from lminfer.data.frames import FrameSource, row_place
from lminfer.data.in_memory import Chunk, InMemorySource, chunks_of, hold, joined
from lminfer.data.source import Batch, Source
from lminfer.errors import Error
from lminfer.fitting.many.keys import ModelKeys, group_codes
from lminfer.formula.level_checks import check_option_levels
from lminfer.formula.request import Request, all_columns
from lminfer.formula.syntax import spelling
from lminfer.numerics.sorting import order_of, sort_codes
from lminfer.passes import until_settled
from lminfer.text.catalogue import many

# Numbers in a source that is held whole, and in a chunk of a larger one.
_MOST_HELD, _CHUNK = 1 << 23, 1 << 21
# Where each of more models than this would read the whole source for its own rows, it is held after all.
_MOST_PASSES = 16
_holding = threading.Lock()


class SortedRows:
    """Rows in the order of their groups. Those of no group come after the last of `bounds`."""

    def __init__(self, rows: InMemorySource, codes: Ints | None, groups: int, start: int = 0) -> None:
        self.rows, self._start, self._places = rows, start, None
        if codes is None:
            self.bounds = np.array([0, rows.rows])
        elif codes[0] >= 0 and (codes[1:] >= codes[:-1]).all():
            self.bounds = np.searchsorted(codes, np.arange(groups + 1, dtype=codes.dtype))
        else:
            self._places, self.bounds = sort_codes(codes, groups)
            self.rows = rows.sorted(self._places)

    @cached_property
    def numbers(self) -> Ints:
        """Each row's number in the data."""
        if self.rows.numbers is not None:
            return self.rows.numbers
        numbers = np.arange(self.rows.rows) if self._places is None else order_of(self._places)
        return numbers + self._start if self._start else numbers

    def of_groups(
        self, groups: Ints, columns: Sequence[str], *, numbered: bool = False
    ) -> tuple[InMemorySource, Ints]:
        """The rows of some groups, which may repeat, end to end; and where each starts and stops."""
        starts, stops = self.bounds[groups], self.bounds[groups + 1]
        bounds, rows = np.append(0, np.cumsum(stops - starts)), self.rows.only(columns)
        rows.numbers = self.numbers if numbered else None
        if (starts[1:] == stops[:-1]).all():
            return rows.take(slice(starts[0], stops[-1])), bounds
        return rows.take(np.arange(bounds[-1]) + np.repeat(starts - bounds[:-1], stops - starts)), bounds


def _one_group(chunk: Chunk) -> Ints | None:
    return None if chunk.excluded is None else -chunk.excluded.astype(np.int32)


def numeric_values(column: Column) -> AnyArray | None:
    """None if the column is neither numbers nor Booleans."""
    if column.kind == "boolean" and not isinstance(column, Numbers):
        return np.array([*column.levels, np.nan], float).take(column.codes)
    return column[0] if column.kind == "number" else None


class GroupedRows:
    """Models are numbered group after group, and within a group by response.

    With `responses`, the request's formula starts with a stand-in for them.
    """

    def __init__(self, request: Request, source: Source, by: list[str], responses: list[str]) -> None:
        self.request, self.source, self.by, self.responses = request, source, by, responses
        self.width = max(len(responses), 1)
        self.stand_in = all_columns(request)[0] if responses else None
        self.columns = list(dict.fromkeys([*all_columns(request)[bool(responses) :], *responses]))
        self.held: SortedRows | None = None
        self.weight_units: Floats | None = None  # each model's mean sampling weight, once that is known
        in_memory = isinstance(source.beneath or getattr(source, "source", source), FrameSource)
        if (
            whole := hold(source, self.columns, by)
            if in_memory or not source.repeatable
            else self._if_small()
        ):
            self.groups, codes = group_codes(whole.keys) if by else (ModelKeys({}), _one_group(whole))
            self.held = SortedRows(whole.rows, codes, len(self.groups))
            self.keyless = whole.chosen - int(self.held.bounds[-1])
        else:
            self.groups, self.keyless = until_settled(self._find_groups) if by else (ModelKeys({}), 0)
        if not len(self.groups):
            raise Error(many.no_groups(by))
        for name, labels in self.groups.columns.items():
            if labels.kind == "text":
                check_option_levels("by", name, without_unused(labels).levels)
        self.keys = self.groups.crossed_with("response", responses) if responses else self.groups

    def _if_small(self) -> Chunk | None:
        chunk = until_settled(lambda: next(chunks_of(self.source, self.columns, self.by, _MOST_HELD)))
        return chunk if chunk.rows.rows * len({*self.columns, *self.by}) < _MOST_HELD else None

    def _find_groups(self) -> tuple[ModelKeys, int]:
        known, keyless = None, 0
        for chunk in chunks_of(self.source, [], self.by, _CHUNK):
            found, codes = group_codes(chunk.keys)
            keyless += chunk.chosen - int(np.count_nonzero(codes >= 0))
            if known and found:
                origins = [self.source.origin, chunk.rows.origin]
                both = {name: [known.columns[name], found.columns[name]] for name in self.by}
                found = group_codes({name: joined(name, parts, origins) for name, parts in both.items()})[0]
            known = found or known
        return known or found, keyless

    def let_go(self) -> None:
        """Forget what only the fitting needed: a stream, and the lines of a file that messages name."""
        if self.held:
            self.held.rows.place = row_place
            if not self.source.repeatable:
                self.source = InMemorySource(self.held.rows.columns, 0, self.source.origin)

    def _sorted(self, chunk: Chunk, start: int = 0) -> SortedRows:
        codes = self.groups.of_rows(chunk.keys) if chunk.keys else _one_group(chunk)
        return SortedRows(chunk.rows, codes, len(self.groups), start)

    def chunks(self, columns: Sequence[str], *, whole: bool = False) -> Iterator[SortedRows]:
        """All the rows, with at least these columns. Once they have been held `whole`, they stay so."""
        if not (whole or self.held):
            start = 0
            for chunk in chunks_of(self.source, columns, self.by, _CHUNK):
                yield self._sorted(chunk, start)
                start += chunk.rows.rows
            return
        if not self.held or not all(name in self.held.rows.columns for name in columns):
            with _holding:
                had = self.held.rows.names if self.held else []
                if not set(columns).issubset(had):
                    found = hold(self.source, list(dict.fromkeys([*self.columns, *had, *columns])), self.by)
                    found.rows.place = row_place
                    self.held = self._sorted(found)
        assert self.held
        yield self.held

    def request_of(self, model: int) -> Request:
        if not self.responses:
            return self.request
        formula, response = self.request.formula, self.responses[model % self.width]
        return self.request._replace(formula=f"{spelling(response)} {formula[formula.index('~') :]}")

    def needed(self, members: Ints, columns: Sequence[str]) -> list[str]:
        """The source's own columns that stand behind some models' columns."""
        plain = [name for name in columns if name != self.stand_in]
        if len(plain) == len(columns):
            return plain
        return list(dict.fromkeys([*plain, *(self.responses[at] for at in np.unique(members % self.width))]))

    def of_models(
        self, chunk: SortedRows, members: Ints | int, columns: Sequence[str], *, numbered: bool = False
    ) -> InMemorySource:
        """The rows in one chunk of a model or a stack, model after model, each with its own response."""
        groups, responses = np.divmod(np.atleast_1d(members), self.width)
        plain = [name for name in columns if name != self.stand_in]
        rows, bounds = chunk.of_groups(groups, plain, numbered=numbered)
        rows.origin = "the group" if self.by else rows.origin
        if not isinstance(members, int):
            rows.bounds, name = bounds, str(self.request.weights)
            if self.weight_units is not None and name in columns:
                weights, units = numeric_values(rows.columns[name]), self.weight_units[members]
                if weights is not None:
                    rows.columns[name] = Numbers(weights / np.repeat(units, np.diff(bounds)))
        if self.stand_in and self.stand_in in columns:
            values = {at: numeric_values(chunk.rows.columns[self.responses[at]]) for at in set(responses)}
            runs = zip(responses, chunk.bounds[groups], chunk.bounds[groups + 1], strict=True)
            pieces = [found[start:stop] for at, start, stop in runs if (found := values[at]) is not None]
            rows.columns[self.stand_in] = Numbers(np.concatenate(pieces))
        return rows

    def source_of(self, members: Ints | int, among: int = 1, *, numbered: bool = False) -> "ModelRows":
        """The rows of one model or of a stack, which is one `among` so many that may all want their rows."""
        return ModelRows(self, members, whole=among > _MOST_PASSES, numbered=numbered)


class ModelRows(Source):
    """One model's rows, or a stack's. They count from 0 unless they are `numbered` as in the data."""

    def __init__(
        self, grouped: GroupedRows, members: Ints | int, *, whole: bool, numbered: bool = False
    ) -> None:
        self.grouped, self.members, self.whole, self.numbered = grouped, members, whole, numbered
        self.names, self.origin = grouped.source.names, "the group" if grouped.by else grouped.source.origin

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        grouped, members, start = self.grouped, np.atleast_1d(self.members), 0
        for chunk in grouped.chunks(grouped.needed(members, columns), whole=self.whole):
            rows = grouped.of_models(chunk, self.members, columns, numbered=self.numbered)
            if rows.rows:
                batch = rows.batch(columns)
                batch.start, start = start, start + rows.rows
                yield batch
