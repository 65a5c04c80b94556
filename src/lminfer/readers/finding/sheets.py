"""The table in a sheet's cells."""

from typing import NamedTuple

import polars as pl

from lminfer.readers.finding.footer import TAIL_ROWS, find_footer
from lminfer.readers.finding.placement import HEAD_ROWS, TableLayout, find_layout
from lminfer.readers.finding.rows import Place, Row
from lminfer.readers.options import ReadOptions
from lminfer.text.catalogue import finding


class SheetTable(NamedTuple):
    layout: TableLayout
    cells: pl.DataFrame  # the rows of data
    lines: pl.Series
    notes: list[str]
    hints_at_totals: bool


def find_in_grid(cells: pl.DataFrame, place: Place, options: ReadOptions) -> SheetTable:
    """`cells` are trimmed text from A1 on, with "" for an empty one."""
    span = options.span
    numbered = cells.select(cells.columns[span.columns]).with_row_index("line", 1)[span.first - 1 : span.last]
    filled = pl.exclude("line") != ""
    numbered = numbered.filter(pl.any_horizontal(filled)) if numbered.width > 1 else numbered.clear()
    # Columns with nothing in their first rows must not pass for empty.
    firsts = numbered.select(filled.arg_max()).row(0) if numbered.height else ()
    layout = find_layout(
        _rows(numbered[sorted({*range(min(numbered.height, HEAD_ROWS)), *firsts})]), place, span
    )
    body = numbered.filter(pl.col("line").is_between(layout.start, layout.end or cells.height))
    footer = find_footer(_rows(body.tail(TAIL_ROWS)), layout)
    if footer.start is not None:
        body = body.filter(pl.col("line") < footer.start)
    first, last = pl.nth(1), pl.nth(layout.positions[-1] + 1)
    repeats = [cells[layout.positions[-1]] for cells in layout.headers]
    doubtful = _rows(body.filter(first.str.contains("^(?:#|---|===)") | last.is_in(repeats)))
    for above in _rows(body.filter(last.shift(-1).is_in(repeats) & (last.shift(-1) != ""))):
        layout.check_repeated_header(above)
    roles = {row.line: layout.role(row) for row in doubtful}
    notes = [*layout.notes, *footer.notes]
    for role in ("comment", "repeated header"):
        if found := [row for row in doubtful if roles[row.line] == role]:
            notes.append(finding.left_out_with_others(place.line(found[0]), role))
    body = body.filter(~pl.col("line").is_in([line for line, role in roles.items() if role != "data"]))
    hints = layout.hints_at_totals or footer.hints_at_totals
    return SheetTable(layout, body.drop("line"), body["line"], notes, hints)


def _rows(numbered: pl.DataFrame) -> list[Row]:
    return [Row(line, cells) for line, *cells in numbered.iter_rows()]
