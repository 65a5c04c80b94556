"""The regression table of a paper: a column a model."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lminfer.errors import Error, quoted, type_of
from lminfer.fitting.estimates import Estimates, HasEstimates, estimates_of
from lminfer.inference.stats import stats as stats_of
from lminfer.lineage import tracked
from lminfer.options import as_list, check_count, check_probability, check_text
from lminfer.report import paper_foot
from lminfer.report.paper_foot import PaperRow, Rounding
from lminfer.report.paper_terms import QUANTITIES, CoefficientEntry, PrintedNames, ShownCoefficients
from lminfer.table import Table, escape_text
from lminfer.table.columns import TableColumn
from lminfer.table.digits import DIGITS
from lminfer.table.office import ExcelSheet
from lminfer.table.printed import PrintedColumn, PrintedNumber, PrintedTable
from lminfer.text.catalogue import arguments, tables

_USUAL_STARS = (0.05, 0.01, 0.001)


class PaperTable(Table):
    """People see it laid out as in a paper. Its columns hold every digit."""

    def __init__(
        self, columns: Mapping[str, TableColumn], layout: PrintedTable, *, title: str, notes: Sequence[str]
    ) -> None:
        super().__init__(columns, title=title, notes=notes)
        self._paper = layout

    def _layout(self, digits: int = DIGITS, *, preview: bool = False) -> PrintedTable:
        return self._paper

    def _preview_notes(self) -> list[str]:
        return self.notes

    def _sheet(self) -> ExcelSheet:
        return ExcelSheet(self._paper.rows(), self._paper.rules, centred=True)


@tracked
def side_by_side(
    *models: HasEstimates,
    names: Sequence[str] | None = None,
    keep: str | Sequence[str] | None = None,
    omit: str | Sequence[str] = (),
    labels: Mapping[str, str] | None = None,
    stats: str | Sequence[str] | None = None,
    rows: Mapping[str, Sequence[Any]] | None = None,
    stars: bool | Sequence[float] = False,
    digits: int = 3,
    decimals: int | None = None,
    title: str = "",
) -> Table:
    """A column a model: each estimate, with its standard error beneath in brackets, and then the fit.

    `keep` names the terms or coefficients to show, and `omit` terms that get one row of "yes" or "no".
    `labels` maps names to what is printed. `stats` chooses among the columns of `stats()`, and `rows` maps a
    label of your own to a value for each model. `stars=True` marks p < 0.05, 0.01 and 0.001, or give your own
    thresholds. A standard error has `digits` significant digits, and its estimate ends at the same place,
    unless `decimals` fixes that place.

    >>> import lminfer as lm
    >>> small, large = (lm.fit(f, "examples/cars.csv") for f in ("mpg ~ weight", "mpg ~ weight + hp"))
    >>> lm.side_by_side(small, large, names=["Weight", "Both"]).columns
    ['term', 'quantity', 'Weight', 'Both']
    """
    fits = _checked_models(models)
    heads, thresholds = _checked_names(names, len(fits)), _checked_stars(stars)
    rounding = Rounding(
        check_count(digits, "digits", most=15),
        None if decimals is None else check_count(decimals, "decimals", least=0, most=15),
    )
    printed = PrintedNames(labels, fits)
    selection = ShownCoefficients(fits, None if keep is None else _listed(keep), _listed(omit))
    summaries = [stats_of(fit) for fit in fits]
    chosen = paper_foot.chosen_stats(summaries, None if stats is None else _listed(stats))

    body: list[PaperRow] = []
    for row in selection.rows:
        pairs = [
            _cells(fit, entry, thresholds, rounding) for fit, entry in zip(fits, row.entries, strict=True)
        ]
        body += map(PaperRow, (printed.of_coefficient(row.first), ""), zip(*pairs, strict=True))
    body += paper_foot.presence_rows(fits, selection.omitted, printed)
    body += _user_rows(rows, len(fits))
    foot = [
        *paper_foot.stats_rows(summaries, chosen, rounding, printed),
        *paper_foot.design_rows(fits, printed, name_classical=stats is None),
    ]
    response = PaperRow("Response", [printed(fit.schema.response_name) for fit in fits])

    columns: dict[str, TableColumn] = {
        "term": [*(row.first.name for row in selection.rows for _ in QUANTITIES), *[""] * len(chosen)],
        "quantity": [*QUANTITIES * len(selection.rows), *chosen],
    }
    for at, (name, summary) in enumerate(zip(heads, summaries, strict=True)):
        entries = (row.entries[at] for row in selection.rows)
        values = [getattr(entry, quantity, math.nan) for entry in entries for quantity in QUANTITIES]
        columns[name] = np.array([*values, *(paper_foot.stat(summary, stat) for stat in chosen)], float)
    return PaperTable(
        columns,
        _layout(heads, [[response], body, foot]),
        title=check_text(title, "title"),
        notes=list(paper_foot.notes(fits, heads, selection, thresholds, printed)),
    )


def _layout(heads: Sequence[str], groups: Sequence[Sequence[PaperRow]]) -> PrintedTable:
    lines = [line for group in groups for line in group]
    columns = [PrintedColumn("", [escape_text(line.label) for line in lines], numeric=False)]
    for at, head in enumerate(heads):
        words = [
            cell if isinstance(cell := line.cells[at], PrintedNumber) else escape_text(cell) for line in lines
        ]
        columns.append(PrintedColumn(escape_text(head), words, numeric=True))
    ends = np.cumsum([len(group) for group in groups if group]).tolist()
    return PrintedTable(columns, ends[:-1] or ends, centred=True)


def _cells(
    fit: Estimates, entry: CoefficientEntry | None, thresholds: Sequence[float], rounding: Rounding
) -> tuple[str, str]:
    if entry is None or math.isnan(entry.estimate):
        return "aliased" if entry else "", ""
    if fit.perfect:
        return rounding.figure(entry.estimate, 0.0), ""
    marks = "*" * sum(entry.p_value < threshold for threshold in thresholds)
    error = entry.std_error
    return rounding.figure(entry.estimate, error, stars=marks), rounding.figure(error, error, bracketed=True)


def _user_rows(rows: object, count: int) -> list[PaperRow]:
    if rows is not None and not isinstance(rows, Mapping):
        raise Error(arguments.not_a_mapping("rows", quoted(rows)))
    lines = []
    for label, given in (rows or {}).items():
        values = as_list(given)
        if len(values) != count:
            raise Error(tables.row_of_wrong_length(str(label), len(values), count))
        lines.append(PaperRow(str(label), list(map(paper_foot.user_cell, values))))
    return lines


def _listed(names: object) -> list[str]:
    return list(map(str, as_list(names)))


def _checked_models(models: Sequence[Any]) -> Sequence[Estimates]:
    if len(models) == 1 and isinstance(models[0], list | tuple):
        models = models[0]
    if not models:
        raise Error(tables.no_models())
    for number, model in enumerate(models, 1):
        if not isinstance(model, HasEstimates):
            raise Error(tables.not_a_model(number, type_of(model)))
    return [estimates_of(model) for model in models]


def _checked_names(names: object, count: int) -> list[str]:
    heads = [f"({at + 1})" for at in range(count)] if names is None else _listed(names)
    if not len(heads) == len(set(heads) - {"term", "quantity"}) == count:
        raise Error(tables.bad_headings(heads, count))
    return heads


def _checked_stars(stars: object) -> Sequence[float]:
    if isinstance(stars, bool | np.bool_):
        return _USUAL_STARS if stars else ()
    if isinstance(stars, str) or not isinstance(stars, Iterable):
        raise Error(tables.bad_stars(repr(stars)))
    return sorted({check_probability(value, "stars") for value in stars}, reverse=True)
