"""Files as streams of typed polars frames."""

from lminfer.readers.data_rows import TypesChanged
from lminfer.readers.opening import ReadWarning, describe_columns, open_table, open_tables, read
from lminfer.readers.options import ReadOptions
from lminfer.readers.source import EmptyFile
from lminfer.readers.table import TableFile

__all__ = [
    "EmptyFile",
    "ReadOptions",
    "ReadWarning",
    "TableFile",
    "TypesChanged",
    "describe_columns",
    "open_table",
    "open_tables",
    "read",
]
