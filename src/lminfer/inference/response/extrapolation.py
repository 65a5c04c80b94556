"""Which new rows lie beyond the data: outside a column's range, or far from the joint cloud."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from lminfer.arrays import Bools, Floats
from lminfer.columns import date_text
from lminfer.distributions.t_and_f import f_critical
from lminfer.fitting.estimates import Estimates
from lminfer.fitting.rows import Rows
from lminfer.formula.functions import names_in
from lminfer.formula.schema import Schema
from lminfer.inference.response.row_labels import value_text
from lminfer.numerics.tiles import LEAST, MOST, SCALE, SHIFT
from lminfer.text.catalogue import prediction

# The chance that any of n new rows, from the same normal law as the data, is called far.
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
        names = dict.fromkeys(name.value for name in names_in(schema.variables[variable].node))
        if not names.keys() & seen.keys():
            axes.append(schema.layout.variable_columns[variable])
        seen |= names
    numbers = schema.column_numbers
    return _Predictors({name: numbers[name] for name in seen if name in numbers}, axes)


def _range_text(fit: Estimates, column: str) -> str:
    least, most = fit.moments.summary[[LEAST, MOST], fit.schema.column_numbers[column]].tolist()
    spell = date_text if fit.schema.kinds[column] == "date" else value_text
    return f"{spell(least)} to {spell(most)}"


class Support:
    """Where a model has data."""

    def __init__(self, fit: Estimates) -> None:
        self.fit, (self.columns, self.axes) = fit, _predictors(fit.schema)
        self.least, self.most = fit.moments.summary[LEAST].tolist(), fit.moments.summary[MOST].tolist()
        self.has_ranges = all(self.least[column] > -np.inf for column in self.columns.values())

    def beyond(self, rows: Rows, widest: float) -> dict[str, Bools]:
        """The rows that extrapolate, under a phrase for how. `widest` is the largest of their spreads."""
        found: dict[str, Bools] = {}
        least, most = rows.summary[LEAST].tolist(), rows.summary[MOST].tolist()
        for name, column in self.columns.items():
            if least[column] < self.least[column] or most[column] > self.most[column]:
                values = np.asarray(rows.encoding.arrays[column], np.float64)
                outside = (values < self.least[column]) | (values > self.most[column])
                span = _range_text(self.fit, name)
                found[prediction.outside_range(name, span)] = outside & ~np.isnan(rows.mean)
        if widest > self._least_far_spread():
            far = self._far(rows)
            for outside in found.values():
                far &= ~outside

            found[prediction.far_from_data(within_ranges=self.has_ranges)] = far
        return found

    def beyond_along(self, column: str, estimates: Floats) -> dict[str, Bools]:
        """As `beyond`, for estimates of a line's one column."""
        spread = self.fit.column_summary(column)
        if not self.has_ranges:
            far = np.abs(estimates - spread.mean) > self._cutoff() ** 0.5 * spread.deviation
            return {prediction.estimate_far_from_data(): far}
        how = prediction.estimate_outside_range(column, _range_text(self.fit, column))
        return {how: (estimates < spread.least) | (estimates > spread.most)}

    def _cutoff(self) -> float:
        """The squared Mahalanobis distance that counts as far."""
        n, p = self.fit.n, len(self.axes)
        if p < 1 + self.has_ranges or n <= p:
            return np.inf
        return p * (n + 1) / (n - p) * float(f_critical(_FALSE_ALARMS / n, p, n - p))

    def _least_far_spread(self) -> float:
        """h is at least (1 + distance²) / Σw, so most rows need no distance."""
        moments = self.fit.row_moments
        weight = float(moments.gram[0, 0, 0] / moments.scaling[SCALE, moments.layout.weight_column])
        return float(((1 + self._cutoff()) / weight) ** 0.5)

    @cached_property
    def _cloud(self) -> tuple[Floats, Floats, Floats]:
        """The worked variables' means and inverse deviations, and a matrix that undoes their correlation."""
        gram = self.fit.row_moments.gram[0]
        mean = gram[0, self.axes] / gram[0, 0]
        covariance = gram[np.ix_(self.axes, self.axes)] / gram[0, 0] - np.outer(mean, mean)
        variance = np.diag(covariance)
        inverse = 1 / np.sqrt(np.where(variance > _LEAST_VARIANCE * mean**2, variance, np.inf))
        variances, directions = np.linalg.eigh(covariance * np.outer(inverse, inverse))
        varied = variances > _LEAST_VARIANCE
        return mean, inverse, directions[:, varied] / np.sqrt(variances[varied])

    def _far(self, rows: Rows) -> Bools:
        far = rows.variance > self._least_far_spread() ** 2
        (mean, inverse, whitening), scaling = self._cloud, self.fit.moments.scaling[:, self.axes]
        suspects = np.flatnonzero(far)
        points = np.array(
            [np.asarray(rows.encoding.arrays[column])[suspects] for column in self.axes], float
        ).T
        scores = ((points - scaling[SHIFT]) * scaling[SCALE] - mean) * inverse
        whitened = scores @ whitening
        distance, apart = np.einsum("ij,ij->i", whitened, whitened), np.einsum("ij,ij->i", scores, scores)
        far[suspects] = distance > np.maximum(self._cutoff(), _STRETCH * self.has_ranges * apart)
        return far
