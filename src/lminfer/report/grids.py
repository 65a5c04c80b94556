"""Tables as the page shows them: with readable headings, and cut to a length that can be read."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lminfer.errors import counted
from lminfer.fitting.estimates import Estimates
from lminfer.report.phrases import clipped, signed
from lminfer.report.rounding import rounded
from lminfer.table import Table
from lminfer.table.cells import cells_of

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
_TERMS = {"term": "Term", "statistic": "F", "p_value": "p", "df": "df", "sum_sq": "Sum of squares"}
_STATS = {
    "n": "Rows used",
    "rank": "Coefficients",
    "df_resid": "Residual df",
    "sigma": "Residual SD",
    "r_squared": "R²",
    "adj_r_squared": "Adjusted R²",
    "statistic": "Overall F",
    "p_value": "Overall p",
    "aic": "AIC",
    "bic": "BIC",
}


class Grid(NamedTuple):
    title: str
    headings: list[str]
    rows: list[tuple[str, ...]]  # a label, then numbers
    notes: list[str]


def _words(table: Table, rows: Sequence[int]) -> dict[str, list[str]]:
    cells = cells_of({name: table[name][list(rows)] for name in table}, digits=4)
    return {own.name: [signed(word) if own.numeric else clipped(word) for word in own.words] for own in cells}


def _grid(
    table: Table, words: Mapping[str, list[str]], headings: Mapping[str, str], notes: list[str]
) -> Grid:
    rows = list(zip(*(words[name] for name in headings), strict=True))
    return Grid(table.title, list(headings.values()), rows, notes)


def coefficient_grid(fit: Estimates, table: Table) -> Grid:
    """In a long table, a factor of many levels must not crowd out the terms after it."""
    most = _MOST_ROWS if len(table) <= _MOST_ROWS else _MOST_OF_A_TERM
    rows = [j for span in fit.design.spans for j in span[:most]][:_MOST_ROWS]
    words, errors = _words(table, rows), table["std_error"][rows].tolist()
    sizes = [0.0] * len(rows) if fit.solution.nearly_exact else errors
    for name in ("estimate", "lower", "upper", "std_error"):
        words[name] = [signed(rounded(table[name][j], size, 3)) for j, size in zip(rows, sizes, strict=True)]
    cut = (
        f"These are {len(rows)} of {counted(len(table), 'coefficient')}: the first terms, with up to "
        f"{most} of each. model.coefficients() gives them all."
    )
    return _grid(table, words, _COEFFICIENTS, [cut] * (len(rows) < len(table)))


def term_grid(fit: Estimates, table: Table) -> Grid:
    terms = len(table) - 1  # the last row is the error's
    cut = f"These are the first {_MOST_ROWS} of {terms:,} terms. model.anova(type=2) gives them all."
    notes = [cut] * (terms > _MOST_ROWS) + [note for note in table.notes if note not in fit.notes]
    return _grid(table, _words(table, [*range(min(terms, _MOST_ROWS)), terms]), _TERMS, notes)


def labelled_stats(table: Table) -> list[tuple[str, str]]:
    """Those that are defined."""
    words = _words(table, [0]) | {name: [f"{table[name][0]:,}"] for name in ("n", "rank", "df_resid")}
    return [(label, words[name][0]) for name, label in _STATS.items() if words[name][0] != "NaN"]
