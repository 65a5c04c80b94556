"""Parquet and Arrow files. pyarrow reads them, since polars loses the order of levels."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from lminfer.columns import merged_order
from lminfer.readers import arrow, reader
from lminfer.readers.cells import Dtypes, tidy_cell
from lminfer.readers.local_file import LocalFile
from lminfer.text.catalogue import formats

_SMALL_BYTES = 1 << 17  # not worth threads
_PANDAS_INDEX = "__index_level_"


def _is_pandas_bins(dtype: Any) -> bool:
    return getattr(getattr(dtype, "value_type", dtype), "extension_name", None) == "pandas.interval"


class ColumnarReader(reader.Reader):
    def __init__(self, source: LocalFile) -> None:
        self.source = source
        self._is_parquet = source.magic.startswith(b"PAR1")
        self._kind = "Parquet file" if self._is_parquet else "Arrow file"
        with source.failing_as(self._kind), pa.OSFile(source.path) as file:
            if self._is_parquet:
                parquet = pq.ParquetFile(file)
                self._schema, self.rows = parquet.schema_arrow, parquet.metadata.num_rows
            else:
                self._schema = self._open_arrow(file).schema
            for nested in (field for field in self._schema if field.type.num_fields):
                arrow.check_field_text(nested)
            # Parquet keeps categories that are not text as plain values, and only pandas's metadata tells.
            described = (self._schema.pandas_metadata or {}).get("columns", ())
            categories = {one["field_name"] for one in described if one["pandas_type"] == "categorical"}
            stored = self._schema.names
        self._places = [at for at, name in enumerate(stored) if not name.startswith(_PANDAS_INDEX)]
        self.names = tuple(tidy_cell(stored[at]) for at in self._places)
        self._factors = {
            at
            for at, field in enumerate(self._schema)
            if arrow.declares_levels(field) or field.name in categories
        }
        self._sorted = {at for at in self._factors if not pa.types.is_dictionary(self._schema.field(at).type)}
        self._levels: dict[int, pl.Enum] = {}

    def blocks(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        places = [self._places[column] for column in columns]
        with self.source.failing_as(self._kind):
            self._learn_levels([at for at in places if at in self._factors and at not in self._levels])
            for arrays in self._arrays(places):
                yield [self._series(at, values) for at, values in zip(places, arrays, strict=True)]

    def notes(self, columns: Sequence[int]) -> list[str]:
        return [
            formats.sorted_categories(self.names[at]) for at in columns if self._places[at] in self._sorted
        ]

    def restored(self, column: int, values: pl.Series) -> Any:
        dtype = self._schema.field(self._places[column]).type
        if arrow.has_offset(dtype) and values.dtype == pl.Datetime:
            return values.to_arrow().cast(dtype)
        level_type = getattr(dtype, "value_type", dtype)
        if isinstance(values.dtype, pl.Enum) and (
            pa.types.is_primitive(level_type) or pa.types.is_decimal(level_type)
        ):
            levels = values.dtype.categories.to_arrow()
            if pa.types.is_duration(level_type):  # spelt as a count of its unit
                levels = levels.cast(pa.int64())
            levels = levels.cast(level_type)
            return pa.DictionaryArray.from_arrays(values.to_physical().to_arrow(), levels)
        return values

    def _series(self, place: int, values: Any) -> pl.Series:
        if place not in self._factors:
            return arrow.to_series(values, self._schema.field(place).name)
        coded = values.dictionary_encode()
        levels = pl.Series(coded.dictionary.cast(pa.string())).cast(self._levels[place])
        return levels.gather(pl.Series(coded.indices))

    def _learn_levels(self, places: list[int]) -> None:
        """Each batch may have a dictionary of its own, so the levels take a pass."""
        found: dict[int, list[Any]] = {at: [] for at in places}
        for arrays in self._arrays(places) if places else ():
            for at, values in zip(places, arrays, strict=True):
                coded = isinstance(values, pa.DictionaryArray)
                levels = (values.dictionary if coded else values.unique().sort()).drop_null()
                spelt = zip(levels.to_pylist(), levels.cast(pa.string()).to_pylist(), strict=True)
                found[at] = merged_order(found[at], list(spelt))
        for at, levels in found.items():
            declared = arrow.enum_levels(self._schema.field(at))  # polars stores only those in use
            self._levels[at] = pl.Enum(declared or [text for _, text in levels])

    def _open_arrow(self, file: Any, fields: list[int] | None = None) -> Any:
        opener = pa.ipc.open_file if self.source.magic.startswith(b"ARROW1") else pa.ipc.open_stream
        options = pa.ipc.IpcReadOptions(included_fields=fields)
        # With pandas's type for bins registered, pyarrow fails here or, before version 27, at a batch.
        with suppress(TypeError):
            opened = opener(file, options=options)
            if not any(map(_is_pandas_bins, opened.schema.types)):
                return opened
        file.seek(0)
        with arrow.without_pandas_intervals():
            return opener(file, options=options)

    def _arrays(self, places: list[int]) -> Iterator[list[Any]]:
        size = max(100, reader.BLOCK_BYTES // 8 // len(places))
        stored = sorted(set(places))
        position = {at: number for number, at in enumerate(stored)}
        batches: Iterator[Any]
        with pa.OSFile(self.source.path) as file:
            if self._is_parquet:
                names = [self._schema.field(at).name for at in stored]
                parquet = pq.ParquetFile(
                    file, pre_buffer=False, page_checksum_verification=True, buffer_size=1 << 20
                )
                batches = (
                    batch.select(names)
                    for batch in parquet.iter_batches(
                        size, columns=names, use_threads=self.source.size > _SMALL_BYTES
                    )
                )
            else:
                batches = self._open_arrow(file, stored)
                if isinstance(batches, pa.ipc.RecordBatchFileReader):
                    batches = map(batches.get_batch, range(batches.num_record_batches))
            for batch in arrow.resized(self._checked(batches), size):
                yield [arrow.column_of(batch, position[at]) for at in places]

    def _checked(self, batches: Iterator[Any]) -> Iterator[Any]:
        rows = 0
        for batch in batches:
            batch.validate(full=True)  # polars trusts what it is given, and would crash
            rows += len(batch)
            yield batch
        if self.rows not in (None, rows):
            raise EOFError("rows are missing")
