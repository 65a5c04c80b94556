"""Tables as the page shows them: with readable headings, and cut to a length that can be read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from markupsafe import Markup

from lminfer.fitting.estimates import Estimates
from lminfer.inference.overview import leading_coefficients
from lminfer.inference.variance_components import effect_name, variance_components
from lminfer.report.phrases import clipped, signed
from lminfer.table import Table
from lminfer.table.derived import setting_columns, some_rows
from lminfer.table.digits import rounded
from lminfer.table.markup import html_body
from lminfer.table.printed import PrintedColumn, PrintedTable, printed_columns
from lminfer.table.table import given_columns
from lminfer.text.catalogue import marginal, tables
from lminfer.text.message import without, worded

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


class PageTable(NamedTuple):
    title: str
    rows: Markup
    longest_label: int
    notes: list[str]


def _words(table: Table, rows: Sequence[int]) -> dict[str, list[str]]:
    columns = printed_columns(given_columns(some_rows(table, rows)), digits=4)
    return {name: list(map(signed if numeric else clipped, words)) for name, words, numeric in columns}


def _page_table(
    table: Table, words: Mapping[str, list[str]], headings: Mapping[str, str], notes: list[str]
) -> PageTable:
    """The first heading is that of the rows' labels."""
    columns = [
        PrintedColumn(headings[name], words[name], numeric=name != "term" and table[name].dtype.kind in "if")
        for name in headings
        if any(words.get(name, ()))
    ]
    longest = max(map(len, words[next(iter(headings))]), default=0)
    return PageTable(table.title, Markup(html_body(PrintedTable(columns))), longest, notes)


def _estimate_words(fit: Estimates, table: Table, rows: Sequence[int]) -> dict[str, list[str]]:
    """Each estimate and its limits are rounded by its standard error."""
    words = _words(table, rows)
    errors = [0.0] * len(rows) if fit.perfect else table["std_error"][rows].tolist()
    for name in ("estimate", "lower", "upper", "std_error"):
        cells = zip(words[name], table[name][rows].tolist(), errors, strict=True)
        words[name] = [word and signed(rounded(value, error, 3)) for word, value, error in cells]
    return words


def coefficient_table(fit: Estimates, table: Table) -> PageTable:
    rows = leading_coefficients(fit, _MOST_ROWS, _MOST_OF_A_TERM)
    notes = [tables.some_coefficients(len(rows), len(table))] if len(rows) < len(table) else []
    return _page_table(table, _estimate_words(fit, table, rows), _COEFFICIENTS, list(notes))


def level_table(fit: Estimates, table: Table) -> PageTable:
    """Of `means` or `contrasts`."""
    labels = {name: clipped(name) for name in setting_columns(table)}
    headings = labels | {"estimate": "Mean", "lower": "Lower", "upper": "Upper", "letters": "Letters"}
    if "term" in labels:
        headings |= {"term": "Comparison", "estimate": "Difference", "p_value": "p"}
    said = (
        marginal.averaged_over,
        marginal.taken_at,
        marginal.averages_an_interaction,
        marginal.interacts_with_covariates,
    )
    notes = [worded(note, "page") for note in without(table.notes, *said) if note not in fit.notes]
    return _page_table(
        table, _estimate_words(fit, table, range(len(table))), headings, [" ".join(notes)] if notes else []
    )


def term_table(fit: Estimates, table: Table) -> PageTable:
    notes = [note for note in table.notes if note not in fit.notes]
    if len(table) > _MOST_ROWS + 1:
        notes.insert(0, tables.some_terms(_MOST_ROWS, len(table) - 1))
    rows = [*range(min(len(table) - 1, _MOST_ROWS)), len(table) - 1]  # the last is the error's
    return _page_table(table, _words(table, rows), _TERMS, notes)


def variance_table(fit: Estimates, level: float) -> PageTable:
    table = variance_components(fit, level=level)
    words = _words(table, range(len(table)))
    words["term"] = [clipped(effect_name(*pair)) for pair in zip(table["group"], table["term"], strict=True)]
    return _page_table(table, words, _VARIANCES, [note for note in table.notes if note not in fit.notes])


def labelled_stats(table: Table) -> list[tuple[str, str]]:
    """Those that apply."""
    words = {name: cells[0] for name, cells in _words(table, [0]).items() if name != "log_lik"}
    words |= {name: f"{table[name][0]:,}" for name in ("n", "rank", "df_resid")}
    labels = tables.STATISTICS | {"n": "Rows used"}
    return [(label, words[name]) for name, label in labels.items() if words.get(name)]
