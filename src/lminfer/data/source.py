"""What every source of rows has in common: named columns, read in batches."""

import math
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from lminfer.arrays import AnyArray, Bools, Ints
from lminfer.columns import Column, tidy
from lminfer.data.conversion import convert, missing_rows, numbers_and_gaps
from lminfer.data.polars_columns import FEW_ROWS
from lminfer.errors import Error
from lminfer.passes import until_settled
from lminfer.progress import progress
from lminfer.text.catalogue import data
from lminfer.threads import map_in_order

Result = TypeVar("Result")


class UnknownColumn(Error):
    """A column that the data lacks."""


class Batch:
    """Some rows. A column is converted when it is first asked for, on the thread that asks."""

    total: int | None = None  # the rows in the whole source, if this is one slice of a table in memory
    results: dict[str, AnyArray] | None = None  # columns of `total` rows that its results are gathered in
    bounds: Ints | None = None  # for a stack of models: where each one's rows start, and the last one's stop
    numbers: Ints | None = None  # each row's number in the user's data, if the rows have been sorted
    left_out: Bools | None = None  # rows that a fit must not use, though they are whole
    excluded: Bools | None = None  # the rows that `where` leaves out, whose values are all missing

    def __init__(
        self, raw: dict[str, Any], rows: int, start: int, place: Callable[[int], str], origin: str
    ) -> None:
        self.raw, self.rows, self.origin = raw, rows, origin
        self.start = start  # the first row's number in the whole source
        self._numbered_from, self.place = start, place
        self._converted: dict[str, Column] = {}
        self._stored: dict[str, tuple[Column, Bools | None]] = {}

    @property
    def excluded_count(self) -> int:
        return 0 if self.excluded is None else int(np.count_nonzero(self.excluded))

    def column(self, name: str) -> Column:
        if (column := self._converted.get(name)) is None:
            column = self._converted[name] = convert(self.raw[name], name)
        return column

    def stored(self, name: str) -> tuple[Column, Bools | None]:
        """A column, and any rows that are missing though it has numbers there: `column` without its copy."""
        if self.rows < FEW_ROWS:
            return self.column(name), None
        if name not in self._stored:
            gapped = None if name in self._converted else numbers_and_gaps(self.raw[name])
            self._stored[name] = gapped or (self.column(name), None)
        return self._stored[name]

    def missing(self, name: str) -> Bools:
        return missing_rows(self.raw[name], name)

    def release(self) -> None:
        """Let go of the columns; the rows can still be located."""
        self.raw, self._converted, self._stored = {}, {}, {}

    def numbered_from(self, start: int) -> None:
        """Have messages count this batch's rows from `start`."""
        self._numbered_from = start

    def locate(self, row: int) -> str:
        """Where one of this batch's rows is, for a message."""
        return self.place(self._numbered_from + row)


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "", tidy(name)).casefold()


class Source(ABC):
    names: Sequence[str]
    origin = "the data"
    repeatable = True  # whether it can be read more than once
    remote = False  # whether other processes read it, and send back only what they work out
    where: str | None = None  # the condition by which it chooses rows
    beneath: "Source | None" = None  # the source that it chooses them from
    _counted: tuple[Sequence[str], dict[str, int]] = (), {}

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """The rows in order, with these columns under these names. No batch is empty."""

    def notes(self, columns: Sequence[str]) -> list[str]:
        """What a finished pass had to guess."""
        return []

    def check_repeatable(self, needed_by: str) -> None:
        if not self.repeatable:
            raise Error(data.read_once(needed_by))

    def keeps_order(self) -> bool:
        """Whether the rows are sure to come in the same order on each run."""
        return True

    def sized_for(self, copied: float, *, stored: bool = False) -> "Source":
        """The same rows, in batches for work that holds `copied` bytes a row beside the columns themselves.

        Only a table in memory has the choice. `stored` says that the work takes `Batch.stored` columns.
        """
        return self

    def in_small_batches(self) -> "Source":
        """So small that the columns worked from one stay in the cache."""
        return self.sized_for(math.inf)

    def share_read(self, rows: int) -> float | None:
        return None

    def matches(self, name: str) -> list[str]:
        """The headers equal to a name or, failing that, equal but for letter case and spacing."""
        if self._counted[0] is not self.names:  # a search for each of thousands of columns would be slow
            self._counted = self.names, Counter(self.names)
        if count := self._counted[1].get(name):
            return [name] * count
        loose = _loose(name)
        return [h for h in self.names if tidy(h) == name] or [h for h in self.names if _loose(h) == loose]

    def header(self, name: str) -> str:
        """The one header that a name means."""
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        if not found:
            raise UnknownColumn(data.no_such_column(name, self.origin, list(self.names)))
        if len(set(found)) == 1:
            raise Error(data.shared_name(name, self.origin, len(found)))
        raise Error(data.ambiguous_name(name, self.origin, found))

    def map(self, columns: Sequence[str], work: Callable[[Batch], Result]) -> Iterator[Result]:
        """Work on each batch, side by side; the results come in order."""
        with progress("Reading") as update:
            for result, rows in map_in_order(lambda b: (work(b), b.start + b.rows), self.batches(columns)):
                update(self.share_read(rows))
                yield result

    def reduce(
        self,
        columns: Sequence[str],
        work: Callable[[Batch], Result],
        combine: Callable[[list[Result]], Result],
    ) -> Result | None:
        """Work on each batch and combine the results, holding only a few. None if there are no rows."""

        def attempt() -> "Result | None":
            results: list[Result] = []
            for result in self.map(columns, work):
                results.append(result)
                if len(results) > 4:
                    results = [combine(results)]
            return combine(results) if len(results) > 1 else next(iter(results), None)

        return until_settled(attempt)
