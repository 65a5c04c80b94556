"""Stata, SPSS and SAS files, with their value labels and missing codes."""

import os
import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Any

import polars as pl

from lminfer.errors import listed, quoted
from lminfer.readers import reader
from lminfer.readers.cells import tidy
from lminfer.readers.options import ReadOptions, type_option
from lminfer.readers.source import LocalFile

_FORMATS = {
    "dta": ("Stata", rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01[\x00-\x08]"),
    "sav": ("SPSS", rb"\$FL[23]@\(#\)"),
    "por": ("SPSS", rb"(?s).{0,100}SPSS PORT FILE"),
    "sas7bdat": ("SAS", rb"\x00{12}\xc2\xea\x81\x60"),
    "xport": ("SAS", rb"HEADER RECORD\*{7}LIB"),
}


def labelled_format(source: LocalFile) -> str | None:
    return next((name for name, (_, magic) in _FORMATS.items() if re.match(magic, source.magic)), None)


class LabelledReader(reader.Reader):
    def __init__(self, source: LocalFile, format_name: str, options: ReadOptions) -> None:
        self.source, self._format = source, format_name
        self._options: dict[str, object] = {}
        if options.encoding and format_name != "por":
            self._options["encoding"] = options.encoding
        _, about = self._read(
            {"metadataonly": True} | ({"user_missing": True} if format_name == "sav" else {})
        )
        self._stored: list[str] = list(about.column_names)
        self.names, self.rows = tuple(tidy(str(name)) for name in self._stored), about.number_rows
        numeric = {name for name, kind in (options.types or {}).items() if kind == "number"}
        self._labels = {
            name: labels for name, labels in self._value_labels(about).items() if name not in numeric
        }
        self._missing = {name: _codes(ranges) for name, ranges in about.missing_ranges.items()}
        self._levels: dict[str, dict[Any, str]] = {}
        self._notes: dict[str, str] = {}

    def blocks(self, columns: Sequence[int], plain: Container[int]) -> Iterator[list[pl.Series]]:
        names = [self._stored[column] for column in columns]
        self._learn_levels([name for name in names if name in self._labels and name not in self._levels])
        for frame in self._frames(names):
            yield [self._labelled(frame.get_column(name)) for name in names]

    def notes(self, columns: Sequence[int]) -> list[str]:
        names = [self._stored[column] for column in columns]
        declared = [
            f"In column {quoted(name)}, the file declares {self._missing[name]} as missing."
            for name in names
            if name in self._missing
        ]
        return [self._notes[name] for name in names if name in self._notes] + declared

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

    def _read(self, choices: dict[str, Any]) -> tuple[pl.DataFrame, Any]:
        import pyreadstat

        with self.source.failing_as(f"{_FORMATS[self._format][0]} file"):
            read = getattr(pyreadstat, f"read_{self._format}")
            frame, about = read(self.source.path, output_format="polars", **self._options, **choices)
        return frame, about

    def _frames(self, names: list[str]) -> Iterator[pl.DataFrame]:
        size, offset = max(100, reader.BLOCK_BYTES // 8 // len(names)), 0
        while self.rows is None or offset < self.rows:
            frame, _ = self._read({"usecols": names, "row_offset": offset, "row_limit": size})
            yield frame
            if frame.height < size:
                return
            offset += size

    def _learn_levels(self, names: list[str]) -> None:
        """A column is a factor if all its codes have labels. A scale labelled at its ends stays numeric."""
        found: dict[str, set[Any]] = {name: set() for name in names}
        for frame in self._frames(names) if names else ():
            for name, codes in found.items():
                if codes <= self._labels[name].keys():
                    codes.update(frame.get_column(name).drop_nulls().unique().to_list())
                else:
                    codes.update(self._labels[name].keys() & set(frame.get_column(name).unique().to_list()))
        for name, codes in found.items():
            labels = {
                code: tidy(str(self._labels[name][code]))
                for code in sorted(codes & self._labels[name].keys())
            }
            if labels and len(labels) == len(codes):
                repeats = Counter(labels.values())
                self._notes[name] = (
                    f"Column {quoted(name)} is read by its value labels. "
                    f"For the codes, pass {type_option(name, 'number')}."
                )
                self._levels[name] = {
                    code: label if label and repeats[label] == 1 else f"{label} ({_code(code)})".strip()
                    for code, label in labels.items()
                }
                continue
            if labels:
                examples = listed(
                    (f"{_code(code)} is {quoted(label)}" for code, label in labels.items()), most=4
                )
                self._notes[name] = (
                    f"Column {quoted(name)} keeps its codes, as only some have labels: {examples}. "
                    "If such a code means missing, pass missing= (--missing)."
                )
            self._levels[name] = {}

    def _labelled(self, values: pl.Series) -> pl.Series:
        levels = self._levels.get(values.name)
        if not levels:
            return values
        dtype = pl.Enum(list(dict.fromkeys(levels.values())))
        if values.null_count() == len(values):
            return values.cast(pl.String).cast(dtype)
        return values.replace_strict(levels, default=None, return_dtype=dtype)


def _code(code: object) -> str:
    return str(code).removesuffix(".0")


def _codes(ranges: list[Any]) -> str:
    ends = [(span["lo"], span["hi"]) if isinstance(span, dict) else (span, span) for span in ranges]
    return listed(_code(low) if low == high else f"{_code(low)} to {_code(high)}" for low, high in ends)
