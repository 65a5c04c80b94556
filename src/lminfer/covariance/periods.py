"""The periods of a time column: their order, and their distances apart."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from lminfer.arrays import AnyArray, Ints
from lminfer.columns import Labels
from lminfer.covariance.units import Clustering, UnitLabels, Units, distinct
from lminfer.errors import Error
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.text.catalogue import covariance as words
from lminfer.text.catalogue import data

FEWEST_PERIODS = 3
# With a smaller share of the periods present, the times are more likely codes, such as 202412 and 202501.
_LEAST_FILLED = 0.75
_QUARTER, _MONTH = re.compile(r"(\d{4})[-: ]?[qQ]([1-4])"), re.compile(r"(\d{4})[-/mM](0?[1-9]|1[0-2])")


def _read_times(levels: list[str]) -> AnyArray | None:
    for pattern, in_a_year in (_QUARTER, 4), (_MONTH, 12):
        matches = [match for level in levels if (match := pattern.fullmatch(level))]
        if len(matches) == len(levels):
            return np.array([int(match[1]) * in_a_year + int(match[2]) for match in matches])
    with suppress(ValueError):
        if all(level.isdigit() for level in levels):
            return np.array(levels, np.int64)
        if all(re.match(r"\d{4}-\d\d-\d\d", level) for level in levels):
            return np.array(levels, "datetime64[us]")
    return None


def _in_order(times: AnyArray) -> Units:
    """As `np.unique`, without sorting the rows if the times are whole numbers or dates."""
    whole = times.dtype.kind != "f" or np.abs(times).max(initial=0.0) < 2.0**53
    if not (whole and np.array_equal((keys := times.astype(np.int64)).astype(times.dtype), times)):
        found, places = np.unique(times, return_inverse=True)
        return Units(places, (found,))
    codes, (found,) = distinct(keys)
    if (found[1:] < found[:-1]).any():
        found, ranks = np.unique(found, return_inverse=True)
        codes = ranks[codes]
    return Units(codes, (found.astype(times.dtype),))


def _within_models(models: Ints, periods: Units) -> Units:
    codes, (pairs,) = _in_order(models * periods.size + periods.codes)
    return Units(codes, (pairs // periods.size, periods.labels[0][pairs % periods.size]))


class Periods(Clustering):
    """Its labels are numbers or dates, in order of time."""

    def units(self, rows: FittedRows) -> Units:
        periods = self.of_column(rows, self.columns[0])
        return _within_models(rows.models, periods) if rows.fit.stacked else periods

    def of_column(self, rows: FittedRows, name: str) -> Units:
        column = rows.batch.column(name)
        values = rows.of_batch(column[0])
        if isinstance(column, Labels):
            codes, (used,) = distinct(values)
            levels = [str(column.levels[at]) for at in used.tolist()]
            times = _read_times(levels)
            if times is None and not column.ordered:
                raise Error(words.time_has_no_order(name, levels[0]))
            values = (used if times is None else times)[codes]
        elif not (finite := np.isfinite(values)).all():
            raise Error(words.no_usable_value(name, rows.batch.locate(int(rows.places[finite.argmin()]))))
        elif column.kind == "date":
            values = values.astype(np.int64).view("datetime64[us]")
        return _in_order(values)

    def united(self, parts: Sequence[UnitLabels]) -> tuple[UnitLabels, list[Ints]]:
        if len({part[-1].dtype.kind == "M" for part in parts}) > 1:
            raise Error(data.two_types(":".join(self.columns)))
        *models, times = map(np.concatenate, zip(*parts, strict=True))
        codes, labels = _within_models(models[0], _in_order(times)) if models else _in_order(times)
        return labels, np.split(codes, np.cumsum([len(part[0]) for part in parts])[:-1])


def periods_of(fit: Estimates) -> Periods:
    return Periods((str(fit.dependence.time),))


def check_periods(periods: Clustering, count: int) -> None:
    if count < FEWEST_PERIODS:
        raise Error(words.too_few_periods(periods.columns[0], count, FEWEST_PERIODS))


def _on_calendar(times: AnyArray) -> AnyArray:
    """Dates as counts of months, weekdays or days, whichever is the coarsest that tells them apart."""
    # From the first one's time of day, to the nearest day, which a change of the clocks does not disturb.
    since: AnyArray = (times - times[0]) / np.timedelta64(1, "D")
    if np.abs(since - since.round()).max() > 1.01 / 24 or np.diff(since).min() < 0.9:
        return since
    days = (times[0] + np.timedelta64(12, "h")).astype("datetime64[D]") + since.round().astype(np.int64)
    months: AnyArray = days.astype("datetime64[M]").astype(np.int64)
    if np.diff(months).min() > 0:
        return months
    return np.asarray(np.busday_count(days[0], days)) if np.is_busday(days).all() else since.round()


def grid_places(periods: Clustering, times: AnyArray) -> Ints:
    """Each period's number on an even grid, from 0, with room for those that have no row."""
    gaps = np.diff(_on_calendar(times) if times.dtype.kind == "M" else times).astype(float)
    steps = gaps / gaps.min()
    if np.abs(steps - steps.round()).max() > 0.05 or len(gaps) < _LEAST_FILLED * steps.sum():
        raise Error(words.uneven_times(periods.columns[0]))
    return np.append(0, np.cumsum(steps.round().astype(np.int64)))
