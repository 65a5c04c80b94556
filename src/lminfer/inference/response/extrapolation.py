"""Which new rows lie beyond the data: outside a column's range, or far from the joint cloud."""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.distributions.t_and_f import f_critical
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.formula.functions import columns_in
from lminfer.formula.schema import Schema
from lminfer.inference.response.row_labels import value_text
from lminfer.stacks import PerModel, shared
from lminfer.text.catalogue import prediction
from lminfer.times import date_text

# The chance that any of n new rows, from the same normal distribution as the data, is called far.
_FALSE_ALARMS = 0.05
# A long tail also gives a large distance, so correlation must have stretched its square by this much.
_STRETCH = 1.5
_LEAST_VARIANCE = 1e-12


class _Predictors(NamedTuple):
    columns: dict[str, int]  # the layout's numbers of the numeric columns that have coefficients
    axes: list[int]  # the numbers of variables that share no column, since x and log(x) make no cloud


@lru_cache(maxsize=256)
def _predictors(schema: Schema) -> _Predictors:
    used = dict.fromkeys(v for term in schema.terms for v in term.variables)
    seen: dict[str, None] = {}
    axes = []
    for variable in used:
        names = columns_in(schema.variables[variable].node)
        if seen.keys().isdisjoint(names):
            axes.append(schema.layout.variable_columns[variable])
        seen |= dict.fromkeys(names)
    numbers = schema.column_numbers
    return _Predictors({name: numbers[name] for name in seen if name in numbers}, axes)


def _range_text(fit: Estimates, column: str) -> str:
    if fit.stacked:
        return "which is each model's own"
    least, most = fit.moments.ranges[:, fit.schema.column_numbers[column]].tolist()
    spell = date_text if fit.schema.kinds[column] == "date" else value_text
    return f"{spell(least)} to {spell(most)}"


class Support:
    """Where a model has data."""

    def __init__(self, fit: Estimates) -> None:
        self.fit, (self.columns, self.axes) = fit, _predictors(fit.schema)
        self.least, self.most = fit.moments.ranges
        self.has_ranges = bool((self.least[..., list(self.columns.values())] > -np.inf).all())

    def beyond(self, rows: Rows) -> dict[str, Bools]:
        """The rows that extrapolate, under a phrase for how. Their means must have been evaluated."""
        found: dict[str, Bools] = {}
        exceeded = (rows.ranges[0] < self.least) | (rows.ranges[1] > self.most)
        for name, column in self.columns.items():
            if exceeded[..., column].any():
                values = rows.values(column)
                least, most = rows.by_row(self.least[..., column]), rows.by_row(self.most[..., column])
                outside = ((values < least) | (values > most)) & ~np.isnan(rows.mean)
                found[prediction.outside_range(name, _range_text(self.fit, name))] = outside
        if (suspect := rows.variance > rows.by_row(self._least_far_variance)).any():
            far = self._far(rows, suspect)
            for outside in found.values():
                far &= ~outside
            found[prediction.far_from_data(within_ranges=self.has_ranges)] = far
        return found

    def beyond_along(self, column: str, estimates: Floats) -> dict[str, Bools]:
        """As `beyond`, for estimates of a line's one column."""
        summary = self.fit.column_summary(column)
        if not self.has_ranges:
            far = np.abs(estimates - summary.mean) > self._cutoff**0.5 * summary.deviation
            return {prediction.estimate_far_from_data(): far}
        how = prediction.estimate_outside_range(column, _range_text(self.fit, column))
        return {how: (estimates < summary.least) | (estimates > summary.most)}

    @cached_property
    def _cutoff(self) -> PerModel:
        """The squared Mahalanobis distance that counts as far."""
        n, p = self.fit.n, len(self.axes)
        if p < 1 + self.has_ranges or shared(n <= p):
            return np.inf
        sizes, places = np.unique(n, return_inverse=True)
        critical = [f_critical(_FALSE_ALARMS / size, p, size - p) for size in sizes.tolist()]
        return (p * (sizes + 1) / (sizes - p) * critical)[places.reshape(np.shape(n))]

    @cached_property
    def _least_far_variance(self) -> PerModel:
        """h is at least (1 + distance²) / Σw, so most rows need no distance."""
        return (1 + self._cutoff) / self.fit.row_moments.total_weight

    def _cloud(self, gram: Floats) -> tuple[Floats, Floats, Floats]:
        """The worked variables' means and inverse deviations, and a matrix that undoes their correlation."""
        gram = gram[..., [0, *self.axes], :][..., [0, *self.axes]] / gram[..., :1, :1]
        mean = gram[..., 0, 1:]
        covariance = gram[..., 1:, 1:] - mean[..., None] * mean[..., None, :]
        variance = np.einsum("...ii->...i", covariance)
        inverse = 1 / np.sqrt(np.where(variance > _LEAST_VARIANCE * mean**2, variance, np.inf))
        variances, directions = np.linalg.eigh(covariance * inverse[..., None] * inverse[..., None, :])
        lengths = np.sqrt(np.where(variances > _LEAST_VARIANCE, variances, np.inf))
        return mean, inverse, directions / lengths[..., None, :]

    @cached_property
    def _own_cloud(self) -> tuple[Floats, Floats, Floats]:
        return self._cloud(self.fit.row_moments.gram[0])

    def _far(self, rows: Rows, far: Bools) -> Bools:
        """Of the rows that are suspected of being `far`, those that are."""
        suspects, fit = np.flatnonzero(far), self.fit
        if fit.stacked:  # few of its models have a suspect
            models: Any = rows.models[suspects]
            some, places = np.unique(models, return_inverse=True)
            mean, inverse, whitening = (part[places] for part in self._cloud(fit.row_moments.gram[0, some]))
        else:
            models, (mean, inverse, whitening) = ..., self._own_cloud
        shift, scale = (row[..., self.axes][models] for row in fit.moments.working_units)
        points = np.array([np.asarray(rows.encoding.arrays[axis])[suspects] for axis in self.axes], float).T
        scores = ((points - shift) * scale - mean) * inverse
        whitened = np.einsum("...i,...ij->...j", scores, whitening)
        distance, apart = np.einsum("ij,ij->i", whitened, whitened), np.einsum("ij,ij->i", scores, scores)
        cutoff = np.broadcast_to(self._cutoff, fit.shape)[models]
        far[suspects] = distance > np.maximum(cutoff, _STRETCH * self.has_ranges * apart)
        return far
