"""An open file as a stream of typed frames."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence

import polars as pl

from lminfer.errors import Error, NoRows, printable, quoted, suggestion
from lminfer.readers.deciding import ColumnFacts, Doubt
from lminfer.readers.evidence import Evidence
from lminfer.readers.formats import open_reader
from lminfer.readers.options import ReadOptions
from lminfer.readers.reading import DECLARED, Reading
from lminfer.readers.source import LocalFile
from lminfer.text.privacy import private


class TypesChanged(Exception):
    """A late block showed that earlier ones were typed wrongly. Start the pass again: it will not recur."""


class TableFile:
    """A table in a file. It is picklable, and safe to share between threads."""

    def __init__(self, source: LocalFile, options: ReadOptions) -> None:
        self._reader = open_reader(source, options)
        self.name, self.path = str(source.name), source.path
        self.names = self._reader.names
        self._decimal = options.decimal
        self._missing = None if options.missing is None else tuple(options.missing)
        self._types = dict(options.types or {})
        if not self.names:
            raise Error(f"{self.name} has no columns.")
        for name in self._types:
            if name not in self.names:
                raise self._unknown(name)
        # What whole passes have shown, by column.
        self._verdicts: dict[int, Reading | Doubt] = {}

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These columns in blocks, in file order. Raises `TypesChanged` where the pass must start again."""
        names = list(dict.fromkeys(columns))
        for block in self.blocks(self._indexes(names)):
            yield pl.DataFrame(dict(zip(names, block, strict=True)))

    def blocks(self, indexes: Sequence[int]) -> Iterator[list[pl.Series]]:
        """As `frames`, for columns given by position."""
        if not indexes:
            return
        if not (yield from self._typing_pass(indexes)):
            yield from self._typing_pass(indexes)

    def locate(self, row: int) -> str:
        """Where a row of data, counted from 0, lies in the file."""
        try:
            self._reader.source.check_unchanged()
            return self._reader.locate(int(row))
        except Error:
            return f"row {row + 1} of the data in {self.name}"

    def notes(self, columns: Sequence[str]) -> list[str]:
        """After a pass, a sentence for each guess about the file or these columns."""
        wanted = set(columns)
        indexes = [index for index, name in enumerate(self.names) if name in wanted]
        verdicts = [self._verdicts.get(index) for index in indexes]
        notes = [note for verdict in verdicts if isinstance(verdict, Reading) for note in verdict.notes]
        distinct = dict.fromkeys(self._reader.notes(indexes) + notes)
        return [private(printable(note), printable(getattr(note, "shareable", note))) for note in distinct]

    def progress(self, rows_read: int) -> float | None:
        """The rough share of the file that so many rows make up, where that is known."""
        return min(1.0, rows_read / self._reader.rows) if self._reader.rows else None

    def refusals(self) -> dict[int, Error]:
        """Read the whole file, and tell why each column that cannot be used is refused."""
        indexes = range(len(self.names))
        if untyped := [index for index in indexes if self._needs_typing(index)]:
            for _ in self._typing_pass(untyped, survey=True):
                pass
        doubts = {index: self._verdicts.get(index) for index in indexes}
        return {
            index: self._refusal(index, doubt) for index, doubt in doubts.items() if isinstance(doubt, Doubt)
        }

    def _unknown(self, name: str) -> Error:
        return Error(f"{self.name} has no column {quoted(name)}. {suggestion(name, self.names, 'columns')}")

    def _indexes(self, columns: Sequence[str]) -> list[int]:
        places, counts = {name: index for index, name in enumerate(self.names)}, Counter(self.names)
        for name in columns:
            if name not in places:
                raise self._unknown(name)
            if counts[name] > 1:
                raise Error(
                    f"{self.name} has {counts[name]} columns named {quoted(name)}. Rename all but one."
                )
        return [places[name] for name in columns]

    def _checked(self, indexes: Sequence[int], plain: set[int]) -> Iterator[list[pl.Series]]:
        source, empty = self._reader.source, True
        source.check_unchanged()
        try:
            for cells in self._reader.blocks(indexes, plain):
                source.check_unchanged()
                if len(cells[0]):
                    empty = False
                    yield cells
        except Error:
            source.check_unchanged()  # the likelier cause of a fault
            raise
        source.check_unchanged()
        if empty:
            raise NoRows(f"{self.name} has a header but no rows of data.")

    def _typing_pass(
        self, indexes: Sequence[int], *, survey: bool = False
    ) -> Generator[list[pl.Series], None, bool]:
        """Yield blocks while the readings hold. Once one fails, only gather evidence, to the end of the file.

        So the outcome is that of seeing the whole file at once. Returns whether every block was yielded.
        """
        untyped = [index for index in indexes if self._needs_typing(index)]
        settled = {index: self._verdicts[index] for index in indexes if index in self._verdicts}
        readings = (
            {} if survey else {index: self._accepted(index, verdict) for index, verdict in settled.items()}
        )
        seen = {index: Evidence(self._missing) for index in untyped if index not in settled}
        verdicts = dict(settled)
        plain = {index for index, reading in readings.items() if reading.plain}
        row, yielded, holding = 0, False, not survey
        for block in self._checked(indexes, plain):
            cells = dict(zip(indexes, block, strict=True))
            for index in untyped:
                if not cells[index].dtype.is_numeric():
                    with self._reader.source.failing_as("file"):
                        cells[index] = cells[index].cast(pl.String)
            for index, evidence in seen.items():
                parsed = evidence.add(cells[index], row)
                verdict = verdicts[index] = self._decide(index, evidence)
                plain.discard(index)
                if isinstance(verdict, Doubt) or not verdict.upholds(readings.get(index, verdict)):
                    holding = False
                    continue
                readings[index] = verdict
                if verdict.plain:
                    plain.add(index)
                if parsed is not None and verdict.kind == "number":
                    cells[index] = parsed
            row += len(block[0])
            if holding:
                yielded = True
                yield [
                    readings.get(index, DECLARED).convert(cells[index], self._missing) for index in indexes
                ]
        self._verdicts.update(verdicts)
        if not holding and not survey:
            for index in untyped:
                self._accepted(index, verdicts[index])
            if yielded:
                raise TypesChanged(self.name)
        return holding

    def _needs_typing(self, index: int) -> bool:
        return not self._reader.typed or self.names[index] in self._types

    def _decide(self, index: int, evidence: Evidence) -> Reading | Doubt:
        name = self.names[index]
        try:
            return ColumnFacts(name, self._types.get(name), self._decimal, self._reader.decimal).decide(
                evidence
            )
        except Doubt as doubt:
            return doubt.with_traceback(None)

    def _accepted(self, index: int, verdict: Reading | Doubt) -> Reading:
        if isinstance(verdict, Doubt):
            raise self._refusal(index, verdict)
        return verdict

    def _refusal(self, index: int, doubt: Doubt) -> Error:
        row, cell = doubt.example
        return Error(
            f"Column {quoted(self.names[index])} has {quoted(cell)} on {self.locate(row)}, {doubt.problem}"
        )
