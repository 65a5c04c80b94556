"""Stata, SPSS and SAS files, with their value labels and missing codes."""

import codecs
import io
import mmap
import os
import re
from collections.abc import Container, Iterator, Sequence
from typing import Any

import polars as pl

from lminfer.errors import Error
from lminfer.readers import reader
from lminfer.readers.calendars import with_calendar
from lminfer.readers.cells import Dtypes, tidy_cell
from lminfer.readers.local_file import LocalFile
from lminfer.readers.value_labels import ValueLabels, spelt_code
from lminfer.text.catalogue import formats

_FORMATS = {
    "dta": ("Stata", rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01[\x00-\x08]"),
    "sav": ("SPSS", rb"\$FL[23]@\(#\)"),
    "por": ("SPSS", rb"(?s).{0,100}SPSS PORT FILE"),
    "sas7bdat": ("SAS", rb"\x00{12}\xc2\xea\x81\x60"),
    "xport": ("SAS", rb"HEADER RECORD\*{7}LIB"),
}
_CARD = 80  # a transport file is made of cards of this many bytes
# pyreadstat takes iconv's names for encodings.
_ICONV = {"iso8859": "iso-8859", "mac-roman": "macintosh", "euc_": "euc-", "utf-8-sig": "utf-8"}


def labelled_format(source: LocalFile) -> str | None:
    return next((name for name, (_, magic) in _FORMATS.items() if re.match(magic, source.magic)), None)


class LabelledReader(reader.Reader):
    """`numeric` names the columns that keep their codes."""

    def __init__(
        self, source: LocalFile, format_name: str, encoding: str | None, numeric: Container[str]
    ) -> None:
        self.source, self._format, self._program = source, format_name, _FORMATS[format_name][0]
        self._options = {"encoding": _iconv_name(encoding)} if encoding and format_name != "por" else {}
        # Asked for the metadata alone, pyreadstat walks through a whole transport file.
        choices = {"row_limit": 1} if format_name == "xport" else {"metadataonly": True}
        _, about = self._read(
            source.path, **choices, **({"user_missing": True} if format_name == "sav" else {})
        )
        self._stored: list[str] = list(about.column_names)
        self.names = tuple(tidy_cell(str(name)) for name in self._stored)
        self.rows = None if format_name == "xport" else about.number_rows
        self._displays: dict[str, str | None] = about.original_variable_types
        self._types: dict[str, str] = about.readstat_variable_types
        self._row_bytes: int = sum(about.variable_storage_width.values())
        self._declared = {
            name: labels for name, labels in self._value_labels(about).items() if name not in numeric
        }
        self._missing = {name: _codes(ranges) for name, ranges in about.missing_ranges.items()}
        self._labels: dict[str, ValueLabels] = {}

    def blocks(self, columns: Sequence[int], dtypes: Dtypes) -> Iterator[list[pl.Series]]:
        names = [self._stored[column] for column in columns]
        with self.source.failing_as(f"{self._program} file"):
            self._learn_labels(
                [name for name in names if name in self._declared and name not in self._labels]
            )
            for frame in self._frames(names):
                yield [self._meant(frame.get_column(name)) for name in names]

    def notes(self, columns: Sequence[int]) -> list[str]:
        names = [self._stored[column] for column in columns]
        return [
            *(note for name in names if name in self._labels for note in self._labels[name].notes()),
            *(formats.declared_missing(name, self._missing[name]) for name in names if name in self._missing),
        ]

    def _value_labels(self, about: Any) -> dict[str, dict[Any, str]]:
        labels = dict(about.variable_value_labels)
        stem, folder = os.path.splitext(self.source.path)[0], os.path.dirname(self.source.path)
        catalogs = (f"{stem}.sas7bcat", os.path.join(folder, "formats.sas7bcat"))
        if self._format == "sas7bdat" and (catalog := next(filter(os.path.isfile, catalogs), None)):
            import pyreadstat

            with self.source.failing_as("SAS catalog beside it"):
                formats = pyreadstat.read_sas7bcat(catalog, output_format="dict")[1].value_labels
            labels |= {
                name: formats[form] for name, form in about.variable_to_label.items() if form in formats
            }
        return labels

    def _read(self, file: str | io.BytesIO, **choices: Any) -> tuple[pl.DataFrame, Any]:
        import pyreadstat

        with self.source.failing_as(f"{self._program} file"):
            # Its own conversion wraps a duration at 24 hours, and knows few formats.
            frame, about = getattr(pyreadstat, f"read_{self._format}")(
                file, output_format="polars", disable_datetime_conversion=True, **self._options, **choices
            )
        return frame, about

    def _frames(self, names: list[str]) -> Iterator[pl.DataFrame]:
        if self._format == "xport":
            yield from (self._read(part, usecols=names)[0] for part in self._transport_parts())
            return
        size, offset = max(100, reader.BLOCK_BYTES // 8 // len(names)), 0
        while self.rows is None or offset < self.rows:
            frame, _ = self._read(self.source.path, usecols=names, row_offset=offset, row_limit=size)
            yield frame
            if frame.height < size:
                return
            offset += size
            if self._format == "por":  # it is parsed from the top each time
                size *= 2

    def _transport_parts(self) -> Iterator[io.BytesIO]:
        """A transport file as short ones with the same header, since pyreadstat cannot seek in it."""
        if self.source.size % _CARD:
            raise EOFError("the last card is incomplete")
        width = self._row_bytes
        size = max(100, reader.BLOCK_BYTES // width) * width
        with open(self.source.path, "rb") as file:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                header = file.read(content.find(b"HEADER RECORD*******OBS") + _CARD)
                # Blanks fill the last card, and would be read as rows.
                filled = len(content) - _CARD + max(1, len(content[-_CARD:].rstrip(b" "))) - len(header)
            total = -(-filled // width) * width
            for start in range(0, total, size):
                if b"HEADER RECORD*******MEMB" in (rows := file.read(min(size, total - start))):
                    raise Error(formats.several_members(self.source.name))
                yield io.BytesIO(header + rows)

    def _learn_labels(self, names: list[str]) -> None:
        found = {name: ValueLabels(name, self._declared[name]) for name in names}
        for frame in self._frames(names) if names else ():
            for name, labels in found.items():
                labels.see(frame.get_column(name))
        self._labels |= found

    def _meant(self, values: pl.Series) -> pl.Series:
        name = values.name
        if self._types[name] != "string" and not values.dtype.is_numeric():  # no row has a value
            values = values.cast(pl.Float64)
        if name in self._labels:
            values = self._labels[name].applied(values)
        if not values.dtype.is_numeric():
            return values
        if self._types[name] == "float":
            values = values.cast(pl.Float32)
        return with_calendar(values, self._program, self._displays.get(name) or "")


def _iconv_name(encoding: str) -> str:
    name = codecs.lookup(encoding).name
    for python, iconv in _ICONV.items():
        name = name.replace(python, iconv)
    return name


def _codes(ranges: list[Any]) -> list[str]:
    ends = [(span["lo"], span["hi"]) if isinstance(span, dict) else (span, span) for span in ranges]
    return [" to ".join(map(spelt_code, dict.fromkeys(pair))) for pair in ends]
