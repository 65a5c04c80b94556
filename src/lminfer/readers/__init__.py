"""Files as streams of typed polars frames."""

from lminfer.readers.opening import describe_columns, open_table, read
from lminfer.readers.options import ReadOptions
from lminfer.readers.source import EmptyFile
from lminfer.readers.table import TableFile, TypesChanged

__all__ = ["EmptyFile", "ReadOptions", "TableFile", "TypesChanged", "describe_columns", "open_table", "read"]
