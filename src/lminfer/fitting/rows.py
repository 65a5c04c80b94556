"""Batches seen through a fitted model: new rows, and the model's own rows read again."""

from functools import partial

import numpy as np

from lminfer.arrays import AnyArray, Floats, Ints
from lminfer.columns import Column, taken
from lminfer.data.source import Batch
from lminfer.fitting.effects import NO_EFFECTS, Effects, WorkedRows
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.sufficient import Weighting, encode
from lminfer.formula.conforming import as_fitted, check_levels, spelt_as_fitted
from lminfer.formula.encoding import Encoding
from lminfer.numerics.doubles import Doubles, add
from lminfer.numerics.forms import evaluate
from lminfer.numerics.moments import cross_products
from lminfer.numerics.scaling import powers_of_two_against
from lminfer.numerics.solution import Q_COORDS, SLACK, VALUE, Linear, is_estimable
from lminfer.numerics.spans import span_products
from lminfer.numerics.tiles import ABSENT, LEAST, MOST, SCALE, Columns
from lminfer.stacks import PerModel


class Rows:
    """One batch. Every array has an entry a row; a row that cannot be used is NaN.

    The rows of a stack come model after model, between the batch's `bounds`.
    """

    summary: Floats  # of the usable rows' columns (see `numerics/tiles.py`), once anything has been evaluated
    effects: Effects = NO_EFFECTS  # those in `mean`; with none, it is that of the population of groups
    _shown: Ints | slice = slice(None)
    _worked: WorkedRows | None = None
    _evaluated: tuple[Floats, Floats] | None = None

    def __init__(self, fit: Estimates, batch: Batch, encoding: Encoding) -> None:
        self.fit, self.batch, self.encoding = fit, batch, encoding

    @property
    def worked(self) -> WorkedRows:
        if self._worked is None:
            columns = self.encoding.with_cells(self.fit.design.places, self.batch.rows)
            self._worked = self.fit.effects.worked(self, columns)
        return self._worked

    @property
    def columns(self) -> Columns:
        return self.worked.columns

    @property
    def scaling(self) -> Floats:
        """That of `columns`."""
        return self.worked.scaling

    def evaluate(self, forms: Doubles, square: Doubles | None = None, *, low: bool = False) -> Floats:
        """Linear forms in the basis, then a folded quadratic one: parts × forms × rows."""
        fit = self.fit
        out, summary = evaluate(
            self.columns,
            self.scaling,
            forms,
            square,
            precise=fit.solution.delicate,
            low=low,
            bounds=self.batch.bounds,
        )
        self.summary = summary if self.worked.summary is None else self.worked.summary
        if self.summary[ABSENT, ..., 0].any() and (error := self.encoding.infinity()):
            raise error
        return out[:, :, self._shown]

    def values(self, column: int) -> Floats:
        """One of the layout's columns at these rows, before it is shifted and scaled."""
        values = self.encoding.arrays[column]
        assert values is not None
        return self.of_batch(values).astype(float, copy=False)

    def of_batch(self, values: AnyArray) -> AnyArray:
        """The entries for these rows, from an array over the whole batch."""
        return values[self._shown]

    @property
    def ranges(self) -> Floats:
        """As `Moments.ranges`, once anything has been evaluated."""
        return self.summary[[LEAST, MOST]]

    @property
    def counts(self) -> Ints:
        """How many of these rows each model of a stack has."""
        bounds = np.asarray(self.batch.bounds)
        return np.diff(bounds if isinstance(self._shown, slice) else np.searchsorted(self._shown, bounds))

    def by_row(self, values: PerModel) -> PerModel:
        """For each row, its model's entry."""
        stacked = self.batch.bounds is not None and np.ndim(values) > 0
        return np.repeat(values, self.counts, axis=0) if stacked else values

    @property
    def models(self) -> Ints:
        """Each row's model in a stack."""
        return np.repeat(np.arange(*self.fit.shape), self.counts)

    def by_model(self, values: Floats, reduction: np.ufunc = np.add) -> PerModel:
        """The sum, or another reduction from 0, of each model's values."""
        if self.batch.bounds is None:
            return reduction.reduce(values, initial=0.0)
        counts = self.counts
        found = np.zeros(len(counts))
        found[counts > 0] = reduction.reduceat(values, (np.cumsum(counts) - counts)[counts > 0])
        return found

    @property
    def places(self) -> Ints:
        """Each row's number in the batch."""
        return self.of_batch(np.arange(self.batch.rows))

    def places_of(self, chosen: Ints | slice) -> Ints | slice:
        """`places[chosen]`, without forming them all."""
        return chosen if isinstance(self._shown, slice) else self._shown[chosen]

    def forms_at(self, forms: Doubles, places: Ints | slice) -> Floats:
        """Linear forms at some rows, by their places in the batch (a stack's by model): rows × forms."""
        whole, fit = self.columns, self.fit
        arrays = [None if column is None else column[places] for column in whole.arrays]
        cells = (
            np.ascontiguousarray(whole.feed.cells[:, places]) if len(whole.feed.cells) else whole.feed.cells
        )
        count, bounds = len(range(self.batch.rows)[places] if isinstance(places, slice) else places), None
        if self.batch.bounds is not None:
            bounds = np.searchsorted(
                np.sort(np.arange(self.batch.rows)[places], stable=True), self.batch.bounds
            )
        columns = Columns(whole.basis, arrays, cells, count)
        values: Floats = evaluate(columns, self.scaling, forms, precise=fit.solution.delicate, bounds=bounds)[
            0
        ][0]
        return values.T

    def q_coords_at(self, places: Ints | slice) -> Floats:
        return self.forms_at(self.fit.solution.row_forms[..., Q_COORDS:, :], places)

    @property
    def offset(self) -> Floats | float:
        return self._shown_part(self.encoding.offset())

    @property
    def given(self) -> Floats | float:
        """The part of the mean that the forms do not give: the offset, and that of any absorbed effects."""
        return self.offset + self._shown_part(self.worked.level())

    def _shown_part(self, values: Floats | float) -> Floats | float:
        return values if isinstance(values, float) else self.of_batch(values)

    @property
    def _mean_and_variance(self) -> tuple[Floats, Floats]:
        # Not a cached_property, which in Python 3.11 has one lock for all batches, so threads take turns.
        if self._evaluated is None:
            self._evaluated = self._evaluate_means()
        return self._evaluated

    @property
    def has_errors(self) -> bool:
        """Whether the means have standard errors. Those of absorbed effects are known only in part."""
        return not self.fit.effects.absorbed or (self.worked.whole_variance and self.fit.covariance.spherical)

    def _evaluate_means(self) -> tuple[Floats, Floats]:
        solution = self.fit.solution
        deficient = not solution.kept.all()
        values = self.evaluate(solution.row_forms[..., : SLACK + deficient, :], solution.row_square())[0]
        mean, variance = values[VALUE], values[-1]
        if self.fit.schema.offsets or self.fit.effects.absorbed:
            mean += self.given
            variance += self._shown_part(self.worked.variance())
        if self.effects is not NO_EFFECTS:
            mean += self.effects.of_rows(self)
        if deficient:
            unknown = ~is_estimable(values[SLACK], np.sqrt(variance))
            mean[unknown] = variance[unknown] = np.nan
        return mean, variance

    @property
    def mean(self) -> Floats:
        """The estimated mean response, offset included; NaN where it is not estimable."""
        return self._mean_and_variance[0]

    @property
    def variance(self) -> Floats:
        """h(x), the classical variance of `mean` for σ = 1."""
        return self._mean_and_variance[1]

    @property
    def unscaled_error(self) -> Floats:
        """√h(x), the classical standard error of `mean` for σ = 1."""
        return np.sqrt(self.variance)

    def q_coords(self) -> Floats:
        """The Q coordinates of each row's mean response: rows × rank, so take care when the model is wide."""
        return self.evaluate(self.fit.solution.row_forms[..., Q_COORDS:, :])[0, :, :].T

    def linear(self) -> Linear:
        """Each row's mean response, offset included, as quantities that can be combined and tested."""
        forms = np.ascontiguousarray(self.evaluate(self.fit.solution.row_forms, low=True).transpose(0, 2, 1))
        forms[:, :, VALUE] = add(forms[:, :, VALUE], (self.given, 0.0))
        forms[:, :, SLACK] = add(forms[:, :, SLACK], (self.worked.open_level, 0.0))
        return Linear(forms)


class FittedRows(Rows):
    """The rows of one batch that the fit used, and no others."""

    def __init__(self, fit: Estimates, batch: Batch, leverage: bool) -> None:
        encoding, (weights, counts, _) = fitted_encoding(fit, batch)
        super().__init__(fit, batch, encoding)
        solution, self.effects = fit.solution, fit.effects
        square = solution.row_square() if leverage else None
        values = self.evaluate(solution.residual_form[..., None, :], square)[0]
        if not self.columns.feed.used.all():
            self._shown = np.flatnonzero(self.columns.feed.used)
            values = values[:, self._shown]
        self.size = values.shape[1]
        if self.effects is not NO_EFFECTS and not self.effects.absorbed:
            values[0] -= self.effects.of_rows(self)
            if leverage:
                values[-1] = self.effects.leverage(self, values[-1])
        self.residual: Floats = values[0]  # y − fitted, not weighted
        self.weight = None if weights is None else self.of_batch(weights).astype(float, copy=False)
        self.count = None if counts is None else self.of_batch(counts).astype(float, copy=False)
        # The hat value of one copy of each row, if it was asked for.
        self.leverage: Floats = (
            values[-1] if self.weight is None or not leverage else values[-1] * self.weight
        )
        self.absorbed_leverage: Floats | float = 0.0  # the part of it that the largest absorbed factor gives
        if leverage and fit.effects.absorbed:
            variance = self._shown_part(self.worked.variance())
            self.absorbed_leverage = variance * (1.0 if self.weight is None else self.weight)
            self.leverage += self.absorbed_leverage

    @property
    def frequencies(self) -> Floats:
        """`count`, or ones if the model has none."""
        return np.ones(self.size) if self.count is None else self.count

    @property
    def weights(self) -> Floats:
        """`weight`, or ones if the model has none."""
        return np.ones(self.size) if self.weight is None else self.weight

    def column(self, name: str) -> Column:
        """One of the data's, at these rows; as the fit read it, if the formula uses it."""
        whole = (
            self.encoding.evaluation.column(name)
            if name in self.fit.schema.kinds
            else self.batch.column(name)
        )
        return whole if self.size == self.batch.rows else taken(whole, self.places)

    @property
    def averaging_weights(self) -> Floats | None:
        """What each row counts for in an average over the rows: its frequency, times any sampling weight."""
        if self.weight is None or not self.fit.dependence.sampling:
            return self.count
        return self.weight if self.count is None else self.weight * self.count

    @property
    def index(self) -> Ints:
        """Each row's number in the source, from 0."""
        batch = self.batch
        return self.of_batch(
            np.arange(batch.start, batch.start + batch.rows) if batch.numbers is None else batch.numbers
        )

    def cross_products(self, weights: Floats) -> Doubles:
        """Σ weight·zzᵀ over these rows of the basis, for `Solution.to_q_coords`; its own weights aside."""
        in_batch = weights
        if self.size < self.batch.rows:
            in_batch = np.full(self.batch.rows, np.nan)
            in_batch[self._shown] = weights
        column, scaling = self.columns.basis.layout.weight_column, self.scaling.copy()
        columns, precise = self.columns.with_column(column, in_batch), self.fit.solution.delicate
        scale = scaling[SCALE, ..., column] = powers_of_two_against(self.by_model(weights, np.maximum))
        if self.batch.bounds is None:
            gram = cross_products(columns, scaling, precise=precise)[1]
        else:
            gram = span_products(columns, self.batch.bounds, scaling, precise=precise)
        gram /= scale[..., None, None]
        return gram


def _conformed(fit: Estimates, batch: Batch, name: str) -> Column:
    return as_fitted(fit.schema, name, batch.column(name), batch.locate)


def fitted_encoding(fit: Estimates, batch: Batch) -> tuple[Encoding, Weighting]:
    encoding, weighting = encode(fit.schema, batch, partial(_conformed, fit, batch))
    encoding.factors = spelt_as_fitted(fit.design, encoding.factors)
    return encoding, weighting


def new_encoding(fit: Estimates, batch: Batch) -> Encoding:
    encoding = Encoding(fit.schema, partial(_conformed, fit, batch), batch.locate, response=False)
    encoding.factors = spelt_as_fitted(fit.design, encoding.factors)
    return encoding


def new_rows(fit: Estimates, batch: Batch) -> Rows:
    """A batch of the schema's `predictor_columns`. A level that the fit never saw is refused."""
    encoding = new_encoding(fit, batch)
    check_levels(fit.design, encoding.factors, batch.locate)
    return Rows(fit, batch, encoding)
