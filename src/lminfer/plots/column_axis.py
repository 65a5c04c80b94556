"""Any column of a model's data as the x axis: its numbers, its dates, or a place for each of its levels."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.axis import Axis as PlotAxis

from lminfer.arrays import Floats
from lminfer.columns import Labels, codes_among
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import own_source, reduce_rows
from lminfer.inference.marginal_means.section import Section
from lminfer.options import check_text
from lminfer.plots.canvas import name_places, step_notes
from lminfer.plots.cloud import jitter
from lminfer.text.catalogue import plotting
from lminfer.times import TICKS_PER_DAY


def date_shift() -> float:
    """Where Matplotlib puts day 0 of 1970."""
    return float(dates.date2num(np.datetime64(0, "D")))  # type: ignore[no-untyped-call]


def mark_dates(axis: PlotAxis) -> None:
    axis.axis_date()
    locator = dates.AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def shift_of(section: Section) -> float:
    """From a value to its place on the axis."""
    return date_shift() if section.is_date else 0.0


def _contents(name: str, rows: FittedRows) -> set[tuple[str, Any]]:
    """The column's kind in one batch, beside each level that it has there."""
    column = rows.column(name)
    if isinstance(column, Labels):
        return {(column.kind, column.levels[code]) for code in np.unique(column.codes).tolist() if code >= 0}
    return {(column.kind, None)} if np.isfinite(column.values).any() else set()


class ColumnAxis:
    def __init__(self, fit: Estimates, name: object) -> None:
        self.name = own_source(fit).header(check_text(name, "against"))
        found = reduce_rows(
            fit, partial(_contents, self.name), lambda parts: set().union(*parts), extra=[self.name]
        )
        if len(kinds := {kind for kind, _ in found}) != 1:
            raise Error(plotting.column_unusable(self.name, empty=not kinds))
        self.is_date = "date" in kinds
        self.levels = sorted(level for _, level in found if level is not None)

    def places(self, rows: FittedRows) -> Floats:
        """NaN where the value is missing."""
        column = rows.column(self.name)
        if isinstance(column, Labels):
            codes = codes_among(column, self.levels)
            return np.where(codes < 0, np.nan, codes + 0.4 * jitter(rows))
        values = np.asarray(column.values, float)
        return values / TICKS_PER_DAY + date_shift() if self.is_date else values

    def mark(self, ax: Axes, missing: int) -> list[str]:
        """Gives the notes that the axis needs."""
        notes: list[str] = [plotting.rows_lack(missing, self.name)] if missing else []
        if self.is_date:
            mark_dates(ax.xaxis)
        elif self.levels:
            notes += step_notes(name_places(ax, "x", self.levels)[0], len(self.levels), "level")
        return notes
