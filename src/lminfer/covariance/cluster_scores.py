"""The pass that sums the scores of each cluster, wherever in the data its rows are."""

from functools import lru_cache, partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from lminfer.arrays import Floats, Ints
from lminfer.covariance.coordinates import Coordinates
from lminfer.covariance.roots import triangle_places
from lminfer.covariance.runs import counts_in, rows_or_zeros
from lminfer.covariance.units import Clustering, UnitLabels, faults_alone
from lminfer.fitting.absorbed.level_scores import level_scores
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.memory import check_memory, merging, slices
from lminfer.numerics.by_level import new_table
from lminfer.numerics.product_sums import add_products

# With more clusters than this, those of slight leverage are held as their scores alone.
MANY_CLUSTERS = 100_000

# What is summed beside the scores: the rows' leverages, or their number.
Total: TypeAlias = Literal["leverage", "rows"]


class ClusterScores(NamedTuple):
    """A stack's models come first in each array."""

    labels: UnitLabels
    scores: Floats  # clusters × rank, from residuals that are divided by √SSE
    totals: Floats
    clusters: int  # without a stack's padding
    products: Floats | None = None  # clusters × the lower triangle of Σ q·qᵀ

    def grams(self, some: slice = slice(None)) -> Floats:
        """Some clusters' Σ q·qᵀ, as rank × rank × … × clusters."""
        assert self.products is not None
        return np.moveaxis(self.products[..., some, :], -1, 0)[triangle_places(self.scores.shape[-1])]


class _ScoreTable(NamedTuple):
    labels: UnitLabels
    values: Floats  # a row a cluster: its score, its total, then any products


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


@lru_cache(maxsize=64)
def _pairs(width: int, grams: bool) -> Ints:
    """Among a row's coordinates, its residual, and two values whose product is its total."""
    scores, products = [(at, width) for at in range(width)], zip(*np.tril_indices(width * grams), strict=True)
    return np.array([*scores, (width + 1, width + 2), *products])


def _values(coordinates: Coordinates, total: Total | None, rows: FittedRows, some: slice) -> Floats:
    """What `_pairs` multiplies, a column a row."""
    width, forms = coordinates.width, rows.forms_at(coordinates.forms, rows.places_of(some)).T
    values = np.empty((width + 3, forms.shape[1]))
    np.multiply(forms, 1.0 if rows.weight is None else np.sqrt(rows.weight[some]), out=values[:width])
    values[width], values[-1] = unit_residuals(rows, some), 1.0 if rows.count is None else rows.count[some]
    if total != "leverage":
        values[-2] = 1.0
    elif coordinates.short:
        values[-2] = rows.leverage[some]
    else:
        np.einsum("ir,ir->r", values[:width], values[:width], out=values[-2])
    if rows.count is not None:
        values[: width + 1] *= np.sqrt(values[-1])
    return values


def _of_batch(
    grouping: Clustering, coordinates: Coordinates, total: Total | None, most: float, rows: FittedRows
) -> list[_ScoreTable]:
    if not rows.size:
        return []
    units, width = grouping.units(rows), coordinates.width
    pairs = _pairs(width, units.size <= most)
    columns = len(coordinates.mix) + 1 if coordinates.short else len(pairs)
    check_size(3 * columns * units.size)
    table = new_table(units.size, columns)
    for some in [slice(None)] if rows.fit.stacked else slices(rows.size, 8 * width):
        codes, values = units.codes[some], _values(coordinates, total, rows, some)
        add_products(values, pairs, codes, table)
        for monomial, cells, first in coordinates.split if coordinates.short else ():
            places = np.multiply(codes, table.shape[1], dtype=np.intp) + (first + 1)
            places += rows.columns.feed.cells[cells, rows.places_of(some)]
            np.add.at(table.reshape(-1), places, values[monomial] * values[width])
    return [_ScoreTable(units.labels, table[:, :columns])]


def _merged(grouping: Clustering, most: float, plain: int, parts: list[_ScoreTable]) -> _ScoreTable:
    """With over `most` clusters, only the first, `plain`, columns are kept."""
    if len(parts) == 1:
        return parts[0]
    labels, places = grouping.united([part.labels for part in parts])
    count = len(labels[0])
    columns = parts[0].values.shape[1] if count <= most else plain
    check_size(3 * columns * count)
    sums = np.zeros((count, columns))
    for part, at in zip(parts, places, strict=True):
        if len(at) == count and (at[1:] > at[:-1]).all():
            sums += part.values[:, :columns]
        else:
            for some in slices(len(at), 32 * columns):
                sums[at[some]] = sums.take(at[some], axis=0) + part.values[some, :columns]
    return _ScoreTable(labels, sums)


def cluster_scores(
    fit: Estimates, grouping: Clustering, *, total: Total | None = None, grams: bool = False
) -> ClusterScores:
    """Read the model's rows again. `grams` asks for `products`, unless there are `MANY_CLUSTERS`."""
    clustered = grouping.columns in fit.dependence.clusters
    if total is None and not grams and clustered and (found := level_scores(fit, grouping.columns)):
        return ClusterScores((found[0],), found[1], np.empty(0), len(found[1]))
    coordinates, most = Coordinates(fit), 0 if not grams else np.inf if fit.stacked else MANY_CLUSTERS
    width, short = coordinates.width, coordinates.short
    merged = partial(_merged, grouping, most, (len(coordinates.mix) if short else width) + 1)
    work = partial(_of_batch, grouping, coordinates, total, most)
    with faults_alone(fit):
        parts = reduce_rows(
            fit,
            work,
            partial(merging, merged),
            leverage=short and total == "leverage",
            large_results=grouping.are_many(fit),
        )
        labels, table = merged(parts)
        grouping.check_spellings(fit, labels)
    products, count = len(table) <= most, len(table)
    if fit.stacked:
        labels, index = grouping.by_model(fit, labels)
        table, count = rows_or_zeros(table, index), counts_in(index)
    scores = np.delete(table, width, axis=1) @ coordinates.mix if short else table[..., :width]
    return ClusterScores(
        labels, scores, table[..., width], count, table[..., width + 1 :] if products else None
    )
