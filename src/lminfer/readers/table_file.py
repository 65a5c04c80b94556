"""An open file as a stream of typed columns."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import polars as pl

from lminfer.errors import Error
from lminfer.numerics.fills import CODES, Extremes
from lminfer.passes import StartAgain, until_settled
from lminfer.readers import bulk
from lminfer.readers.cells import EXACT, Example
from lminfer.readers.data_rows import DataRows
from lminfer.readers.deciding import ColumnFacts, Doubt
from lminfer.readers.evidence import Evidence
from lminfer.readers.finding.watch import Watch
from lminfer.readers.local_file import LocalFile
from lminfer.readers.options import ReadOptions
from lminfer.readers.reader import Reader
from lminfer.readers.reading import DECLARED, WRITTEN, Reading
from lminfer.text.catalogue import cells as cell_words
from lminfer.text.catalogue import data, opening


class TableFile:
    """A table in a file, or in several that are alike. It is picklable, and safe to share between threads."""

    def __init__(self, reader: Reader, options: ReadOptions, sources: Sequence[LocalFile] = ()) -> None:
        self._reader, self._rows = reader, DataRows(reader, options.decimal)
        self.sources = tuple(sources) or (reader.source,)
        self.name = reader.source.name
        self.names = self._reader.names
        self._places = {name: index for index, name in enumerate(self.names)}
        self._decimal = options.decimal
        self._missing = None if options.missing is None else tuple(options.missing)
        self._types = dict(options.types or {})
        if not self.names:
            raise Error(opening.no_table(self.name))
        if options.range is not None and reader.layout is None:
            raise Error(opening.no_lines(self.name))
        for name in self._types:
            if name not in self.names:
                raise Error(data.no_such_column(name, self.name, self.names))
        # What whole passes have shown, by column.
        self._verdicts: dict[int, Reading | Doubt] = {}
        self._extremes: dict[int, Extremes] = {}
        # Those whose values are not judged.
        self._kept = {index for index, name in enumerate(self.names) if name in self._types}

    def named_blocks(self, columns: Sequence[str]) -> Iterator[dict[str, pl.Series]]:
        """These columns in blocks, in file order. Raises `StartAgain` where the pass must start again."""
        names = list(dict.fromkeys(columns))
        for block in self.blocks([self._places[name] for name in names]):
            yield dict(zip(names, block, strict=True))

    def blocks(self, indexes: Sequence[int], *, lenient: bool = False) -> Iterator[list[pl.Series]]:
        """As `named_blocks`, for columns given by position. `lenient` lets fill values pass."""
        if not indexes:
            return
        while not (yield from self._typing_pass(indexes)):
            pass
        if not lenient and (refusals := self.fill_refusals(indexes)):
            raise refusals[min(refusals)]

    def locate(self, row: int) -> str:
        """Where a row of data, counted from 0, lies in the file."""
        try:
            self._reader.source.check_unchanged()
            return self._rows.locate(int(row))
        except Error:
            return opening.place("row", row + 1, f"the data in {self.name}")

    def notes(self, columns: Sequence[str]) -> list[str]:
        """After a pass, a sentence for each guess about the file or these columns."""
        wanted = set(columns)
        indexes = [index for index, name in enumerate(self.names) if name in wanted]
        verdicts = [self._verdicts.get(index) for index in indexes]
        notes = [note for verdict in verdicts if isinstance(verdict, Reading) for note in verdict.notes]
        if layout := self._reader.layout:
            units = {self.names[index]: layout.unit(index) for index in indexes}
            notes += [cell_words.unit_under_header(name, unit) for name, unit in units.items() if unit]
        return list(dict.fromkeys(self._rows.notes(indexes) + notes))

    def reading(self, column: str) -> Reading | None:
        """How a pass has read a column whose type had to be found."""
        verdict = self._verdicts.get(self._places[column])
        return verdict if isinstance(verdict, Reading) else None

    def restored(self, column: str, values: pl.Series) -> Any:
        return self._reader.restored(self._places[column], values)

    def extremes(self, column: str) -> Extremes:
        return self._extremes.get(self._places[column], Extremes())

    def survives_as_numbers(self, column: str) -> bool:
        """Whether the column would be printed as it is written, if it were read as numbers."""

        def survives() -> bool:
            fitting = {pl.Int64, pl.Float64}
            for (cells,) in self._rows.blocks([self._places[column]], {}):
                text = cells.cast(pl.String).str.strip_prefix(EXACT)
                if not (fitting := {dtype for dtype in fitting if _prints_as_written(text, dtype)}):
                    return False
            return True

        return self._reader.typed or until_settled(survives)

    def keep(self, column: str, *, as_text: bool) -> None:
        """From now on, pass a column through without judging its values."""
        index = self._places[column]
        self._kept.add(index)
        if as_text and not self._reader.typed and column not in self._types and index not in self._verdicts:
            self._verdicts[index] = WRITTEN

    def progress(self, rows_read: int) -> float | None:
        """The rough share of the file that so many rows make up, where that is known."""
        return min(1.0, rows_read / self._reader.rows) if self._reader.rows else None

    def refusals(self) -> dict[int, Error]:
        """Read the whole file, and tell why each column that cannot be used is refused."""
        indexes = range(len(self.names))
        if untyped := [index for index in indexes if self._needs_typing(index)]:
            until_settled(lambda: list(self._typing_pass(untyped, survey=True)))
        doubts = {index: self._verdicts.get(index) for index in indexes}
        return {
            index: self._refusal(index, doubt) for index, doubt in doubts.items() if isinstance(doubt, Doubt)
        }

    def fill_refusals(self, indexes: Sequence[int], whole: Extremes | None = None) -> dict[int, Error]:
        """After a pass, the columns that hold codes for a missing value. `whole` takes in other files."""
        refusals = {}
        for index in indexes:
            if index in self._extremes and (fills := self._extremes[index].fills(whole)):
                code, row = next(iter(fills.items()))
                problem = cell_words.fill_value(self.names[index], [*(self._missing or ()), *fills])
                refusals[index] = self._refusal(index, Doubt(Example(row, code), problem))
        return refusals

    def _typing_pass(
        self, indexes: Sequence[int], *, survey: bool = False
    ) -> Generator[list[pl.Series], None, bool]:
        """Yield blocks while the readings hold. Once one fails, only gather evidence, to the end of the file.

        So the outcome is that of seeing the whole file at once. Returns whether every block was yielded.
        """
        untyped = [index for index in indexes if self._needs_typing(index)]
        verdicts = {index: self._verdicts[index] for index in indexes if index in self._verdicts}
        readings = {} if survey else {at: self._accepted(at, verdict) for at, verdict in verdicts.items()}
        unsettled = [index for index in untyped if index not in verdicts]
        proofs = {index: proof for index in unsettled if (proof := self._proof(index))}
        dtypes = {at: pl.Int64 if proof.cell.isdigit() else pl.Float64 for at, proof in proofs.items()}
        dtypes |= {at: dtype for at, reading in readings.items() if (dtype := self._bare_dtype(reading))}
        readings |= dict.fromkeys(proofs, Reading("number"))  # as which the reader may already parse them
        seen: dict[int, Evidence] = {}
        extremes: dict[int, Extremes] = defaultdict(Extremes)
        watched = set(indexes) - self._extremes.keys() - self._kept
        row, yielded, holding, watch = 0, False, not survey, Watch()
        for block in self._rows.blocks(indexes, dtypes):
            cells = dict(zip(indexes, block, strict=True))
            for index in untyped if self._reader.typed else ():
                if not cells[index].dtype.is_numeric():
                    with self._reader.source.failing_as("file"):
                        cells[index] = cells[index].cast(pl.String)
            ready = {} if row else self._in_bulk(untyped, cells)
            for index in (index for index in unsettled if index not in ready):
                evidence = seen[index] = seen.get(index) or Evidence(self._missing, proofs.get(index))
                parsed = evidence.add(cells[index], row)
                verdict = verdicts[index] = self._decide(index, evidence)
                dtypes.pop(index, None)
                if isinstance(verdict, Doubt) or not verdict.upholds(readings.get(index, verdict)):
                    holding = False
                    continue
                readings[index] = verdict
                if dtype := self._bare_dtype(verdict):
                    dtypes[index] = dtype
                if parsed is not None and verdict.kind in ("number", "date", "datetime"):
                    cells[index] = parsed
            if holding:
                for index in cells.keys() - ready.keys():
                    values = ready[index] = readings.get(index, DECLARED).convert(cells[index], self._missing)
                    if index in watched and values.dtype.is_numeric():
                        _add_ends(extremes[index], values, row)
                if self._rows.finds_totals(watch, ready):
                    if yielded:
                        raise StartAgain
                    return False
                yielded = True
                yield [ready[index] for index in indexes]
            row += len(block[0])
        if holding:
            self._rows.settle(watch)
            self._extremes.update(extremes)
        self._verdicts.update(verdicts)
        if not holding and not survey:
            for index in verdicts:
                self._accepted(index, verdicts[index])
            if yielded:
                raise StartAgain
        return holding

    def _proof(self, index: int) -> Example | None:
        as_found = index not in self._kept and self._decimal in (None, self._reader.float_mark)
        return self._reader.proofs.get(index) if as_found else None

    def _bare_dtype(self, reading: Reading) -> type[pl.Float64 | pl.Int64] | None:
        """The type that the reader may parse a column as."""
        if reading.bare and reading.whole:
            return pl.Int64
        return pl.Float64 if reading.bare and reading.decimal == self._reader.float_mark else None

    def _in_bulk(self, indexes: Sequence[int], cells: dict[int, pl.Series]) -> dict[int, pl.Series]:
        """The values of the columns of bare numbers, if this block is the whole of a wide table."""
        indexes = [index for index in indexes if index not in self._kept and cells[index].dtype == pl.String]
        if len(indexes) < bulk.FEWEST_COLUMNS or self._missing is not None or not self._reader.in_one_block:
            return {}
        found = bulk.bare_numbers(
            [cells[at] for at in indexes], points=(self._decimal or self._reader.decimal) == "."
        )
        return {index: values for index, values in zip(indexes, found, strict=True) if values is not None}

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
        return Error(cell_words.refused(self.names[index], cell, self.locate(row), doubt.problem))


def _add_ends(extremes: Extremes, values: pl.Series, row: int) -> None:
    least, most = values.min(), values.max()
    if least in CODES or most in CODES:
        extremes.add(values.to_numpy(), row)
    elif isinstance(least, int | float) and isinstance(most, int | float):
        extremes.widen(least, most)


def _prints_as_written(text: pl.Series, dtype: type[pl.DataType]) -> bool:
    numbers = text.cast(dtype, strict=False)
    return numbers.cast(pl.String).equals(text) and not (dtype == pl.Int64 and text.has_nulls())
