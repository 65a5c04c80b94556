"""The pass that sums the scores of each cluster, wherever in the data its rows are."""

from functools import partial
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Floats
from lminfer.covariance.coordinates import Coordinates
from lminfer.covariance.units import Grouping, UnitLabels
from lminfer.fitting.absorbed.level_scores import level_scores
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.memory import check_memory, merging, slices


class ClusterScores(NamedTuple):
    labels: UnitLabels  # in order
    scores: Floats  # clusters × rank, from residuals that are divided by √SSE
    totals: Floats  # of what was asked for beside them


class _Sums(NamedTuple):
    labels: UnitLabels
    values: Floats  # sums × clusters


def unit_residuals(rows: FittedRows, some: slice = slice(None)) -> Floats:
    """The weighted residuals over √SSE, whose squares neither overflow nor vanish."""
    norm = rows.fit.solution.residual_norm
    unit = rows.by_row(np.where(norm > 0, norm, 1.0))
    residual: Floats = rows.residual[some] / (unit[some] if unit.ndim else unit)
    if rows.weight is not None:
        residual *= np.sqrt(rows.weight[some])
    return residual


def check_size(numbers: float) -> None:
    """`numbers` is the peak, working copies included."""
    check_memory(numbers, "These robust errors", "Use fewer coefficients, or absorb the largest factor.")


def _of_batch(
    grouping: Grouping, coordinates: Coordinates, total: str | None, rows: FittedRows
) -> list[_Sums]:
    if not rows.size:
        return []
    units, width = grouping.units(rows), len(coordinates.mix) if coordinates.short else coordinates.width
    check_size(3 * width * units.size)
    sums = np.zeros((width + bool(total), units.size))
    leverage = rows.leverage - rows.absorbed_leverage if total == "leverage" else rows.leverage
    for some in slices(rows.size, 4 * coordinates.width):
        codes, times = units.codes[some], unit_residuals(rows, some)
        if rows.weight is not None:
            times *= np.sqrt(rows.weight[some])
        copies = 1.0 if rows.count is None else rows.count[some]
        values = rows.forms_at(coordinates.forms, rows.places_of(some)).T
        values *= times * copies
        for column, of_rows in zip(sums, values, strict=False):
            np.add.at(column, codes, of_rows)
        for monomial, cells, first in coordinates.split if coordinates.short else ():
            columns = first + rows.columns.feed.cells[cells, rows.places_of(some)].astype(np.intp)
            np.add.at(sums.reshape(-1), columns * units.size + codes, values[monomial])
        if total:
            np.add.at(sums[-1], codes, copies * leverage[some] if total == "leverage" else copies)
    return [_Sums(units.labels, sums)]


def _merged(grouping: Grouping, parts: list[_Sums]) -> _Sums:
    labels, places = grouping.united([part.labels for part in parts])
    check_size(3 * len(parts[0].values) * len(labels[0]))
    sums = np.zeros((len(parts[0].values), len(labels[0])))
    for part, own in zip(parts, places, strict=True):
        for column, values in zip(sums, part.values, strict=True):
            np.add.at(column, own, values)
    return _Sums(labels, sums)


def cluster_scores(fit: Estimates, grouping: Grouping, *, total: str | None = None) -> ClusterScores:
    """Read the model's rows again. `total` asks for each cluster's "leverage", or its number of "rows"."""
    if (
        total is None
        and grouping.columns in fit.dependence.clusters
        and (found := level_scores(fit, grouping.columns))
    ):
        return ClusterScores((found[0],), found[1], np.empty(0))
    coordinates, merged = Coordinates(fit), partial(_merged, grouping)
    work = partial(_of_batch, grouping, coordinates, total)
    labels, sums = merged(reduce_rows(fit, work, partial(merging, merged), leverage=total == "leverage"))
    if grouping.columns in fit.dependence.clusters:
        grouping.check_spellings(labels)
    scores = sums[: len(sums) - bool(total)].T
    return ClusterScores(
        labels, scores @ coordinates.mix if coordinates.short else scores, sums[-1] if total else np.empty(0)
    )
