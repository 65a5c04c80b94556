"""Files as streams of typed polars frames."""

from lminfer.data.files.opening import describe_columns, open_table, read
from lminfer.data.files.options import ReadOptions
from lminfer.data.files.source import EmptyFile
from lminfer.data.files.table import TableFile, TypesChanged

__all__ = ["EmptyFile", "ReadOptions", "TableFile", "TypesChanged", "describe_columns", "open_table", "read"]
