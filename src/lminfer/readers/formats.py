"""Which reader a file needs. Its first bytes decide, not its name."""

import re

from lminfer.errors import Error
from lminfer.readers.columnar import ColumnarReader
from lminfer.readers.decoding import Text
from lminfer.readers.delimited import DelimitedReader
from lminfer.readers.labelled import LabelledReader, labelled_format
from lminfer.readers.options import ReadOptions
from lminfer.readers.reader import Reader
from lminfer.readers.records import RecordReader
from lminfer.readers.source import LocalFile

_FOREIGN = {
    rb"%PDF-": "a PDF document",
    rb"SQLite format 3": "an SQLite database",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"version https://git-lfs": "a Git LFS pointer to the data",
}


def open_reader(source: LocalFile, options: ReadOptions) -> Reader:
    magic = source.magic
    for pattern, kind in _FOREIGN.items():
        if re.match(pattern, magic):
            raise Error(f"{source.name} is {kind}, which cannot be read. Save the table as CSV or Parquet.")
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from lminfer.readers.workbook import WorkbookReader  # zipfile is slow to import

        _refuse(source, "a workbook", options, "separator", "encoding")
        return WorkbookReader(source, options)
    _refuse(source, "no workbook", options, "sheet")
    if re.match(rb"PAR1[\x00-\x1f]|ARROW1\x00|\xff\xff\xff\xff", magic):
        _refuse(source, "Parquet or Arrow", options, "separator", "skip")
        return ColumnarReader(source)
    if format_name := labelled_format(source):
        _refuse(source, "a Stata, SPSS or SAS file", options, "separator", "skip")
        return LabelledReader(source, format_name, options)
    head = next(Text(source, options.encoding).chunks(1 << 16), b"")
    if options.separator is None and re.match(rb'\s*(?:\{\s*["}]|\[\s*(?:[{\[]|\]\s*$))', head):
        _refuse(source, "JSON", options, "skip")
        return RecordReader(source, options)
    return DelimitedReader(source, options)


def _refuse(source: LocalFile, kind: str, options: ReadOptions, *names: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise Error(f"{source.name} is {kind}, so {name}= (--{name}) does not apply. Leave it out.")
