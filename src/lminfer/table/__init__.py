"""Result tables and their renderings."""

from lminfer.table.columns import Coded
from lminfer.table.digits import format_number, format_p
from lminfer.table.escape import escape_html, escape_latex, escape_markdown, escape_text
from lminfer.table.explanation import Explanation, Step
from lminfer.table.formats import FORMATS, OFFICE_FORMATS, office_stream, write_stream
from lminfer.table.table import Table, office_bytes
from lminfer.table.wrapping import wrap

__all__ = [
    "FORMATS",
    "OFFICE_FORMATS",
    "Coded",
    "Explanation",
    "Step",
    "Table",
    "escape_html",
    "escape_latex",
    "escape_markdown",
    "escape_text",
    "format_number",
    "format_p",
    "office_bytes",
    "office_stream",
    "wrap",
    "write_stream",
]
