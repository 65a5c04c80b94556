"""Data frames in R's .rds and .RData files."""

import re
import warnings
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from lminfer.errors import Error
from lminfer.readers.cells import Dtypes, tidy_cell
from lminfer.readers.local_file import LocalFile
from lminfer.readers.reader import Reader
from lminfer.readers.value_labels import ValueLabels
from lminfer.text.catalogue import formats

MOST_UNPACKED_BYTES = 1 << 30
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
_TEMPORAL_AND_CODED = ("factor", "Date", "POSIXct", "difftime", "integer64", "haven_labelled")
Attributes = Mapping[str, Any]


def is_r_data(source: LocalFile) -> bool:
    head = next(source.chunks(64), b"") if source.compression else source.magic
    return bool(re.match(rb"RD[XA][23]\r?\n[XA]\r?\n|X\n\0\0\0[\2\3]|A\n[23]\n\d{6}\n\d{6}\n", head))


class _Classed:
    """An R vector or list, with the attributes that say what it means."""

    def __init__(self, value: Any, attributes: Attributes) -> None:
        self.value, self.attributes = value, attributes
        self.classes = set(map(str, attributes["class"]))


class RDataReader(Reader):
    """Holds the data frame in memory, as the format allows nothing else."""

    def __init__(self, source: LocalFile, sheet: str | int | None, numeric: Container[str]) -> None:
        self.source, self._sheet, self._numeric = source, sheet, numeric
        self._notes: dict[str, list[str]] = {}
        self._loaded: list[pl.Series] | None = None
        self.names = tuple(column.name for column in self._columns())

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_loaded": None}  # a pickle holds no rows

    def blocks(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        yield [self._columns()[column] for column in columns]

    def notes(self, columns: Sequence[int]) -> list[str]:
        return [note for column in columns for note in self._notes.get(self.names[column], ())]

    def _columns(self) -> list[pl.Series]:
        if self._loaded is None:
            with self.source.failing_as("R data file"):
                frame = self._chosen(_objects(self.source))
                rows = _row_count(frame.attributes["row.names"])
                names = list(frame.attributes["names"])
                # The library keeps one vector a name, so none of those that share a name can be trusted.
                vectors = {name: frame.value[name] for name, count in Counter(names).items() if count == 1}
                self._loaded = [self._column(tidy_cell(str(name)), vectors.get(name), rows) for name in names]
        return self._loaded

    def _chosen(self, objects: Mapping[str, Any]) -> _Classed:
        frames = {
            str(name): value
            for name, value in objects.items()
            if isinstance(value, _Classed) and "data.frame" in value.classes
        }
        if not frames:
            raise Error(formats.no_data_frame(self.source.name))
        if self._sheet is None and len(frames) == 1:
            return next(iter(frames.values()))
        if self._sheet not in frames:
            raise Error(formats.which_data_frame(self.source.name, list(frames)))
        return frames[str(self._sheet)]

    def _column(self, name: str, vector: Any, rows: int) -> pl.Series:
        stored = vector.value if isinstance(vector, _Classed) else vector
        # A list or a matrix is refused only if a formula uses it. One from scale() is a plain column.
        if not hasattr(stored, "dtype") or stored.size != rows or stored.dtype.kind == "c":
            return pl.repeat(b"", rows, eager=True).alias(name)
        values = _series(stored)
        if not isinstance(vector, _Classed):
            return values.alias(name)
        if "haven_labelled" not in vector.classes:
            return _meant(values, vector).alias(name)
        for code in np.ravel(vector.attributes.get("na_values", ())).tolist():
            values = values.replace(code, None)
        if (span := vector.attributes.get("na_range")) is not None:
            values = values.set(values.is_between(*span.tolist()).fill_null(False), None)
        if name not in self._numeric and (codes := vector.attributes.get("labels")) is not None:
            labels = ValueLabels(name, dict(zip(codes.data.tolist(), codes["dim_0"].data, strict=True)))
            labels.see(values)
            values, self._notes[name] = labels.applied(values), labels.notes()
        return values.alias(name)


def _objects(source: LocalFile) -> Mapping[str, Any]:
    """Those of a workspace by name, or the one of an .rds file."""
    try:
        import rdata
    except ImportError:
        raise Error(formats.needs_rdata(source.name)) from None
    content = bytearray()
    for chunk in source.chunks(1 << 24):
        content += chunk
        if len(content) > MOST_UNPACKED_BYTES:
            raise Error(formats.unpacks_too_far(source.name, MOST_UNPACKED_BYTES >> 30))
    with warnings.catch_warnings(action="ignore"):  # of each class that has no constructor, such as tbl_df
        constructors: Any = dict.fromkeys(("data.frame", *_TEMPORAL_AND_CODED), _Classed)
        is_workspace = content.startswith(b"RD")
        parsed = rdata.parser.parse_data(bytes(content), extension=".rda" if is_workspace else ".rds")
        found = rdata.conversion.convert(parsed, constructors)
    return dict(found or {}) if is_workspace else {"": found}


def _row_count(row_names: Any) -> int:
    """R stores the names 1 to n as the pair NA, ±n."""
    return abs(int(row_names[1])) if np.ma.is_masked(row_names) else len(row_names)


def _series(stored: Any) -> pl.Series:
    array = np.ma.ravel(stored if isinstance(stored, np.ndarray) else stored.data)
    if array.dtype.kind in "OU":
        return pl.Series(array.tolist(), dtype=pl.String)
    values = pl.Series(array.data.astype(array.dtype.newbyteorder("=")))
    return values.scatter(np.flatnonzero(np.ma.getmaskarray(array)), None)


def _meant(values: pl.Series, vector: _Classed) -> pl.Series:
    if "factor" in vector.classes:
        levels = pl.Series(vector.attributes["levels"].tolist(), dtype=pl.String)
        return levels.cast(pl.Enum(levels.drop_nulls().unique(maintain_order=True))).gather(
            values.replace(0, None) - 1
        )
    if "integer64" in vector.classes:  # the bits of the floats are the integers
        return pl.Series(values.to_numpy().view(np.int64)).replace(np.iinfo(np.int64).min, None)
    if "Date" in vector.classes:
        return values.floor().cast(pl.Int32, strict=False).cast(pl.Date)
    unit = _SECONDS[vector.attributes["units"][0]] if "difftime" in vector.classes else 1
    ticks = (values * (unit * 1e6)).round().cast(pl.Int64, strict=False)
    if "difftime" in vector.classes:
        return ticks.cast(pl.Duration("us"))
    # With no zone, R shows an instant in that of the machine, which the file does not name.
    return ticks.cast(pl.Datetime("us", str(vector.attributes.get("tzone", [""])[0]) or "UTC"))
