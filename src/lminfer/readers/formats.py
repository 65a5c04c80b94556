"""Which reader a file needs. Its first bytes decide, not its name."""

import re

from lminfer.errors import Error
from lminfer.readers.decoding import Text
from lminfer.readers.delimited import DelimitedReader
from lminfer.readers.labelled import LabelledReader, labelled_format
from lminfer.readers.local_file import LocalFile
from lminfer.readers.options import ReadOptions
from lminfer.readers.r_data import RDataReader, is_r_data
from lminfer.readers.reader import Reader
from lminfer.readers.records import RecordReader
from lminfer.text.catalogue import formats

_FOREIGN = {
    rb"%PDF-": "a PDF document",
    rb"SQLite format 3": "an SQLite database",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    rb"\x89HDF": "an HDF5 file",
    rb"\x93NUMPY": "a NumPy array",
    rb"version https://git-lfs": "a Git LFS pointer to the data",
}
# These are zip archives, XML or undocumented, so their names tell most.
_FOREIGN_SUFFIXES = {
    r"\.omv": "a jamovi file",
    r"\.jasp": "a JASP file",
    r"\.(mtw|mtp|mpj|mpx|mwx)": "a Minitab file",
    r"\.jmp": "a JMP file",
    r"\.gdtb?": "a gretl file",
}


def open_reader(source: LocalFile, options: ReadOptions) -> Reader:
    magic = source.magic
    foreign = [kind for pattern, kind in _FOREIGN.items() if re.match(pattern, magic)]
    foreign += [kind for end, kind in _FOREIGN_SUFFIXES.items() if re.search(f"(?i){end}$", source.path)]
    if foreign:
        raise Error(formats.foreign(source.name, foreign[0]))
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from lminfer.readers.workbook import WorkbookReader  # its libraries are slow to import

        _refuse(source, "a workbook", options, "separator", "encoding")
        return WorkbookReader(source, options)
    numeric = {name for name, kind in (options.types or {}).items() if kind == "number"}
    if is_r_data(source):
        _refuse(source, "an R data file", options, "separator", "skip", "encoding")
        return RDataReader(source, options.sheet, numeric)
    _refuse(source, "no workbook", options, "sheet")
    if re.match(rb"PAR1[\x00-\x1f]|ARROW1\x00|\xff\xff\xff\xff", magic):
        from lminfer.readers.columnar import ColumnarReader  # as is pyarrow

        _refuse(source, "Parquet or Arrow", options, "separator", "skip")
        return ColumnarReader(source)
    if format_name := labelled_format(source):
        _refuse(source, "a Stata, SPSS or SAS file", options, "separator", "skip")
        return LabelledReader(source, format_name, options.encoding, numeric)
    starts_with_a_name = magic[:1].isalpha() and not source.compression
    head = b"" if starts_with_a_name else next(Text(source, options.encoding).chunks(1 << 16), b"")
    if options.separator is None and re.match(rb'\s*(?:\{\s*["}]|\[\s*(?:[{\[]|\]\s*$))', head):
        _refuse(source, "JSON", options, "skip")
        return RecordReader(source, options)
    return DelimitedReader(source, options)


def _refuse(source: LocalFile, kind: str, options: ReadOptions, *names: str) -> None:
    for name in names:
        if getattr(options, name) is not None:
            raise Error(formats.option_does_not_apply(source.name, kind, name))
