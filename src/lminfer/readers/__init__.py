"""Files as streams of typed polars frames."""

from lminfer.readers.loading import ReadWarning, describe_columns, open_table, open_tables, read
from lminfer.readers.options import ReadOptions
from lminfer.readers.table_file import TableFile

__all__ = [
    "ReadOptions",
    "ReadWarning",
    "TableFile",
    "describe_columns",
    "open_table",
    "open_tables",
    "read",
]
