"""Tables as the page shows them: with readable headings, and cut to a length that can be read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from lminfer.fitting.estimates import Estimates
from lminfer.inference.overview import leading_coefficients
from lminfer.inference.variance_components import effect_name, variance_components
from lminfer.report.phrases import clipped, signed
from lminfer.table import Table
from lminfer.table.cells import Cells, Layout
from lminfer.table.digits import rounded
from lminfer.table.markup import html_body
from lminfer.text.catalogue import tables

_MOST_ROWS, _MOST_OF_A_TERM = 100, 10
_COEFFICIENTS = {
    "term": "Term",
    "estimate": "Estimate",
    "lower": "Lower",
    "upper": "Upper",
    "p_value": "p",
    "std_error": "Std. error",
    "statistic": "t",
    "df": "df",
}
_TERMS = {
    "term": "Term",
    "statistic": "F",
    "p_value": "p",
    "df": "df",
    "df_den": "Error df",
    "sum_sq": "Sum of squares",
}
_VARIANCES = {
    "term": "Source",
    "std_dev": "SD",
    "lower": "Lower",
    "upper": "Upper",
    "share": "Share",
    "correlation": "Correlation",
}


class Grid(NamedTuple):
    title: str
    rows: Markup
    longest_label: int
    notes: list[str]


def _words(table: Table, rows: Sequence[int]) -> dict[str, list[str]]:
    columns = table._taken(rows)._layout(digits=4).columns
    return {own.name: list(map(signed if own.numeric else clipped, own.words)) for own in columns}


def _grid(
    table: Table, words: Mapping[str, list[str]], headings: Mapping[str, str], notes: list[str]
) -> Grid:
    columns = [
        Cells(headings[name], words[name], numeric=name != "term") for name in headings if name in words
    ]
    return Grid(
        table.title, Markup(html_body(Layout(columns))), max(map(len, words["term"]), default=0), notes
    )


def coefficient_grid(fit: Estimates, table: Table) -> Grid:
    rows = leading_coefficients(fit, _MOST_ROWS, _MOST_OF_A_TERM)
    words = _words(table, rows)
    errors = [0.0] * len(rows) if fit.perfect else table["std_error"][rows].tolist()
    for name in ("estimate", "lower", "upper", "std_error"):
        cells = zip(words[name], table[name][rows].tolist(), errors, strict=True)
        words[name] = [word and signed(rounded(value, error, 3)) for word, value, error in cells]
    notes = [tables.some_coefficients(len(rows), len(table))] if len(rows) < len(table) else []
    return _grid(table, words, _COEFFICIENTS, list(notes))


def term_grid(fit: Estimates, table: Table) -> Grid:
    notes = [note for note in table.notes if note not in fit.notes]
    if len(table) > _MOST_ROWS + 1:
        notes.insert(0, tables.some_terms(_MOST_ROWS, len(table) - 1))
    rows = [*range(min(len(table) - 1, _MOST_ROWS)), len(table) - 1]  # the last is the error's
    return _grid(table, _words(table, rows), _TERMS, notes)


def variance_grid(fit: Estimates, level: float) -> Grid:
    table = variance_components(fit, level=level)
    words = _words(table, range(len(table)))
    words["term"] = [clipped(effect_name(*pair)) for pair in zip(table["group"], table["term"], strict=True)]
    return _grid(table, words, _VARIANCES, [note for note in table.notes if note not in fit.notes])


def labelled_stats(table: Table) -> list[tuple[str, str]]:
    """Those that apply."""
    words = {name: cells[0] for name, cells in _words(table, [0]).items() if name != "log_lik"}
    words |= {name: f"{table[name][0]:,}" for name in ("n", "rank", "df_resid")}
    labels = tables.STATISTICS | {"n": "Rows used"}
    return [(label, words[name]) for name, label in labels.items() if words.get(name)]
