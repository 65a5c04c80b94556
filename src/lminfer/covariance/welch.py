"""Welch's errors for a model of cell means, with Johansen's (1980) form of his F test for any hypothesis."""

import math
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from lminfer import saved_values
from lminfer.arrays import Floats, Ints
from lminfer.covariance.cluster_scores import unit_residuals
from lminfer.covariance.heteroskedastic import HC2
from lminfer.covariance.runs import chosen
from lminfer.covariance.sandwich import Meat, Meats, Sandwich
from lminfer.errors import Error
from lminfer.fitting.covariance import Refitting, RowMultiplier
from lminfer.fitting.directions import unit_rows
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import FittedRows
from lminfer.fitting.second_pass import reduce_rows
from lminfer.fitting.span import Span
from lminfer.numerics.doubles import widen
from lminfer.numerics.matrices import product
from lminfer.numerics.solution import Q_COORDS
from lminfer.stacks import Members, alone_if, per_model, shared
from lminfer.text.catalogue import covariance as words


class _WelchCells(NamedTuple):
    """Sets of rows that have the same Q coordinates."""

    key: Floats  # one irregular blend of those coordinates
    models: Ints  # in a stack
    q_coords: Floats
    sizes: Floats
    squares: Floats  # of the residuals


def _grouped(
    fit: Estimates, key: Floats, models: Ints, sizes: Floats, squares: Floats
) -> tuple[Ints, Floats, Floats]:
    """One entry's position for each cell, and the cells' sums."""
    order = np.lexsort((key, models)) if fit.stacked else np.argsort(key)
    apart = np.diff(key[order], prepend=-np.inf) > 1e-12 * np.abs(key).max(initial=0.0)
    if fit.stacked:
        apart |= np.diff(models[order], prepend=-1) > 0
    starts = np.flatnonzero(apart)
    cells = np.bincount(models[order[starts]], minlength=fit.shape[0]) if fit.stacked else len(starts)
    if shared(cells > fit.rank):
        raise Error(words.not_cell_means())
    return order[starts], np.add.reduceat(sizes[order], starts), np.add.reduceat(squares[order], starts)


def _of_batch(rows: FittedRows) -> _WelchCells:
    rank, forms = rows.fit.rank, rows.fit.solution.row_forms[..., Q_COORDS:, :]
    blend = np.random.default_rng(0).normal(size=(1, rank))
    key = rows.evaluate(product(widen(blend), forms))[0, 0]
    copies = rows.frequencies
    models = rows.models if rows.fit.stacked else np.broadcast_to(0, rows.size)
    first, sizes, squares = _grouped(rows.fit, key, models, copies, copies * unit_residuals(rows) ** 2)
    return _WelchCells(key[first], models[first], rows.q_coords_at(rows.places_of(first)), sizes, squares)


def _joined(fit: Estimates, parts: list[_WelchCells]) -> _WelchCells:
    key, models, q_coords, sizes, squares = map(np.concatenate, zip(*parts, strict=True))
    first, sizes, squares = _grouped(fit, key, models, sizes, squares)
    return _WelchCells(key[first], models[first], q_coords[first], sizes, squares)


class Welch(Sandwich):
    name = "welch"
    allows = frozenset()
    uniform = False
    joint_method = words.WELCH_FACTOR

    def __init__(self, means: Floats, variances: Floats, sizes: Floats) -> None:
        """`means` has the direction of each cell's mean in Q coordinates. They are orthonormal."""
        super().__init__(Meat(means.mT * np.sqrt(variances)[..., None, :], chosen(means, sizes == 1)))
        self.means, self.variances, self.sizes = means, variances, sizes

    @classmethod
    def estimate(cls, fit: Estimates) -> Self:
        cells = reduce_rows(fit, _of_batch, partial(_joined, fit))
        means, variances, sizes = (
            unit_rows(cells.q_coords),
            cells.squares / np.maximum(cells.sizes - 1, 1),
            cells.sizes,
        )
        if fit.stacked:
            alone_if(np.bincount(cells.models, minlength=fit.shape[0]) != fit.rank)
            means = means.reshape(-1, fit.rank, fit.rank)
            variances, sizes = variances.reshape(-1, fit.rank), sizes.reshape(-1, fit.rank)
        return cls(means, variances, sizes)

    def take(self, members: Members) -> Self:
        return type(self)(self.means[members], self.variances[members], self.sizes[members])

    def welch_df(self, q_coords: Floats, variances: Floats) -> Floats:
        """`variances` may have a leading axis of runs, or of a stack's models."""
        shares = (unit_rows(q_coords) @ self.means.mT) ** 2
        variances = variances / np.maximum(variances.max(axis=-1, keepdims=True), 1e-300)
        variances = np.maximum(variances, 1e-20)  # or rounding would decide the df of cells that do not vary
        squares = variances**2 / np.maximum(self.sizes - 1, 1)
        variance = (variances[..., None, :] @ shares.mT)[..., 0, :]
        uncertainty = (squares[..., None, :] @ shares.mT**2)[..., 0, :]
        df: Floats = variance**2 / np.where(uncertainty > 0, uncertainty, np.nan)
        return df

    def johansen(self, directions: Floats, variances: Floats) -> tuple[Floats, Floats]:
        count, roots = directions.shape[-2], self.means @ directions.mT * np.sqrt(variances)[..., None]
        shares = np.sum(np.linalg.qr(roots)[0] ** 2, axis=-1)
        uncertainty = np.sum(shares**2 / np.maximum(self.sizes - 1, 1), axis=-1)
        return count / (count + 2 * uncertainty - 6 * uncertainty / (count + 2)), count * (count + 2) / (
            3 * uncertainty
        )

    def df(self, fit: Estimates, q_coords: Floats) -> Floats:
        return np.where(self.rests_alone(q_coords), np.nan, self.welch_df(q_coords, self.variances))

    def joint(self, fit: Estimates, directions: Floats) -> tuple[float, float]:
        if not (directions.shape[-2] and self.has_errors(directions)):
            return math.nan, math.nan
        factor, df = self.johansen(directions, self.variances)
        return per_model(factor), per_model(df)

    def description(self, fit: Estimates) -> str:
        return words.welch(fit.rank)

    def row_multiplier(self) -> RowMultiplier:
        return HC2.multiplier

    def refitting(self, fit: Estimates, span: Span) -> Refitting:
        # A row of Q lies along its own cell's mean, so this ratio is that cell's number.
        above, below = span.vectors(
            np.stack([np.arange(fit.rank, dtype=float), np.ones(fit.rank)]) @ self.means
        )
        cells, df = np.rint(above / below).astype(np.intp), np.maximum(self.sizes - 1, 1)
        order, starts = np.argsort(cells), (np.cumsum(self.sizes) - self.sizes).astype(np.intp)
        return Refitting(
            lambda errors: _CellVariances(self, np.add.reduceat(errors[:, order] ** 2, starts, axis=1) / df),
            fit.n,
        )

    def saved(self, fit: Estimates) -> dict[str, Any]:
        return {"means": self.means, "variances": self.variances, "sizes": self.sizes}

    @classmethod
    def restored(cls, entries: Any, fit: Estimates) -> Self:
        variances, sizes = (
            saved_values.finite_array(entries[key], fit.rank) for key in ("variances", "sizes")
        )
        saved_values.require((variances >= 0).all() and (sizes >= 1).all(), "covariance")
        return cls(saved_values.finite_array(entries["means"], fit.rank, fit.rank), variances, sizes)


class _CellVariances(Meats):
    def __init__(self, covariance: Welch, variances: Floats) -> None:
        super().__init__(covariance.means.T * variances[:, None] @ covariance.means)
        self.covariance, self.variances = covariance, variances

    def df(self, q_coords: Floats) -> Floats:
        return self.covariance.welch_df(q_coords, self.variances)

    def joint(self, directions: Floats) -> tuple[Floats, Floats]:
        return self.covariance.johansen(directions, self.variances)
